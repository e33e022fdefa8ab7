//! Small problems with known answers, and ones that other tools get wrong.

use widest::data::Target;
use widest::learn::Value;
use widest::models::svm::{Kernel, NuSvm, Svm, SvmModel, Svr};
use widest::{Context, Error, Examples, Features, Learner, Predictor, Result, WarningKind};

use super::{Sample, array, assert_close, fact, plain, with};

fn on_a_line(x: &[f64], y: &[u32]) -> Examples<'static> {
    Examples::classified(Features::dense(x.to_vec(), 1).unwrap(), y).unwrap()
}

fn four_rows() -> Examples<'static> {
    on_a_line(&[0.0, 1.0, 3.0, 4.0], &[0, 0, 1, 1])
}

fn linear() -> Svm {
    Svm::new().kernel(Kernel::Linear).c(10.0).tol(1e-8)
}

fn fit(learner: Svm, data: &Examples) -> Result<SvmModel> {
    learner.fit(data, &Context::new())
}

fn scores(model: &SvmModel, features: &Features) -> Vec<f64> {
    model.predict(features, &Context::new()).unwrap().scores.into_values()
}

fn line_of(model: &SvmModel) -> Vec<f64> {
    [array(model, "weights"), array(model, "intercepts")].concat()
}

#[test]
fn a_model_tells_its_line_margin_and_support_rows() {
    let model = fit(linear(), &four_rows()).unwrap();
    assert_close(&line_of(&model), &[1.0, -2.0], 1e-9);
    assert_eq!(model.parts().support_rows, [1, 2]);
    assert_close(
        &["margin", "dual_objective", "primal_objective"].map(|name| fact(&model, name)),
        &[2.0, -0.5, 0.5],
        1e-7,
    );
}

#[test]
fn rows_of_zero_weight_are_left_out_but_keep_their_numbers() {
    let data = on_a_line(&[9.0, 0.0, 1.0, 3.0, 4.0], &[0, 0, 0, 1, 1])
        .with_weights([0.0, 1.0, 1.0, 1.0, 1.0])
        .unwrap();
    let model = fit(linear(), &data).unwrap();
    assert_close(&line_of(&model), &[1.0, -2.0], 1e-9);
    assert_eq!(model.parts().support_rows, [2, 3]);
}

#[test]
fn a_weight_is_a_repeat_for_gamma_and_balance_too() {
    let learner = with(Svm::new().tol(1e-12), "class_weight", "balanced");
    let weighted =
        fit(learner.clone(), &four_rows().with_weights([3.0, 1.0, 1.0, 1.0]).unwrap()).unwrap();
    let repeated =
        fit(learner, &on_a_line(&[0.0, 0.0, 0.0, 1.0, 3.0, 4.0], &[0, 0, 0, 0, 1, 1])).unwrap();
    assert_eq!(array(&weighted, "class_weights"), [0.75, 1.5]);
    assert_close(
        &scores(&weighted, four_rows().features()),
        &scores(&repeated, four_rows().features()),
        1e-10,
    );
}

#[test]
fn unscaled_and_offset_data_is_solved_at_once() {
    for s in [1e3, 1e5] {
        let model = fit(
            Svm::new().kernel(Kernel::Linear),
            &on_a_line(&[s, 2.0 * s, 3.0 * s, 4.0 * s], &[0, 1, 0, 1]),
        )
        .unwrap();
        assert_close(&[line_of(&model)[0] * s, line_of(&model)[1]], &[2.0 / 3.0, -5.0 / 3.0], 1e-3);
        assert!(array(&model, "iterations")[0] < 100.0 && model.warnings().is_empty());
    }
    let model =
        fit(linear(), &on_a_line(&[1000.0, 1001.0, 1003.0, 1004.0], &[0, 0, 1, 1])).unwrap();
    assert_close(&line_of(&model), &[1.0, -1002.0], 1e-5);
    for offset in [0.0, 1e8] {
        let model = fit(
            Svm::new().kernel(Kernel::rbf(1.0)).c(10.0),
            &on_a_line(&[offset, offset + 1.0], &[0, 1]),
        )
        .unwrap();
        assert_close(
            &scores(&model, &Features::dense(vec![offset + 0.25], 1).unwrap()),
            &[-0.584746],
            1e-6,
        );
    }
}

#[test]
fn a_problem_out_of_reach_stops_and_advises_scaling() {
    let mut sample = Sample::new(400, 3, 2, 1.0, 1);
    sample.values.iter_mut().for_each(|value| *value *= 1e9);
    let model = fit(Svm::new().kernel(Kernel::Linear), &sample.classified()).unwrap();
    assert_eq!(model.describe().fact("converged"), Some(&Value::Flag(false)));
    assert!(model.warnings().iter().any(|w| w.kind == WarningKind::Convergence && w.message.contains("scale the features")));
    let overflow = fit(Svm::new().kernel(Kernel::polynomial(1.0, 0.0, 30)), &sample.classified());
    assert!(matches!(overflow, Err(Error::Numerical(message)) if message.contains("overflows")));
}

#[test]
fn a_step_limit_is_reported_as_not_converged() {
    let model =
        fit(with(Svm::new(), "max_iter", 5.0), &Sample::new(400, 3, 2, 1.0, 1).classified())
            .unwrap();
    assert_eq!(
        (array(&model, "iterations")[0], model.warnings()[0].kind),
        (5.0, WarningKind::Convergence)
    );
}

#[test]
fn a_three_way_tie_goes_to_the_first_class_or_the_highest_score() {
    let features =
        Features::dense(vec![0.0, 0.0, 1.0, 3.0, 4.0, 0.0, 5.0, 1.0, 2.0, 4.0, 6.0, 5.0], 2)
            .unwrap();
    let (data, query) = (
        Examples::classified(features, [0, 0, 1, 1, 2, 2]).unwrap(),
        Features::dense(vec![2.73, 2.29], 2).unwrap(),
    );
    for (break_ties, class) in [(false, 0), (true, 2)] {
        let model = fit(with(linear(), "break_ties", break_ties), &data).unwrap();
        assert_eq!(model.predict(&query, &Context::new()).unwrap().classes, [class]);
    }
}

#[test]
fn an_infeasible_nu_is_refused_with_its_limit() {
    let refusal = NuSvm::new()
        .nu(0.5)
        .fit(&on_a_line(&[0.0, 1.0, 2.0, 3.0, 9.0], &[0, 0, 0, 0, 1]), &Context::new());
    assert!(matches!(refusal, Err(Error::Parameter(message)) if message.contains("at most 0.4,")));
}

#[test]
fn probabilities_rise_with_the_score_and_decide_the_class() {
    let noise =
        Sample { codes: (0..200).map(|row| row / 100).collect(), ..Sample::new(200, 1, 2, 1.0, 4) };
    let queries =
        Features::dense((-10..50).map(|step| f64::from(step) / 10.0).collect::<Vec<_>>(), 1)
            .unwrap();
    for data in [four_rows(), noise.classified()] {
        let model = fit(Svm::new().kernel(Kernel::rbf(10.0)).probability(true), &data).unwrap();
        let prediction = model.predict(&queries, &Context::new()).unwrap();
        let second = prediction.probabilities.unwrap().column(1);
        assert!(
            second.iter().zip(&prediction.classes).all(|(&p, &class)| class == u32::from(p > 0.5))
        );
        let mut by_score: Vec<_> = prediction.scores.values().iter().zip(second).collect();
        by_score.sort_by(|a, b| a.0.total_cmp(b.0));
        assert!(by_score.is_sorted_by(|a, b| a.1 <= b.1));
    }
}

#[test]
fn a_feature_that_training_never_saw_counts_in_the_distance() {
    let data = Examples::classified(
        Features::sparse(vec![0, 1, 1], vec![0], vec![1.0], 1).unwrap(),
        [1, 0],
    )
    .unwrap();
    let model = fit(Svm::new().kernel(Kernel::rbf(1.0)).c(10.0), &data).unwrap();
    let wider = Features::sparse(vec![0, 1, 3], vec![0, 0, 1], vec![1.0; 3], 2).unwrap();
    assert_close(&scores(&model, &wider), &[1.0, 0.367879], 1e-6);
}

#[test]
fn the_hard_margin_is_the_widest_street_or_an_error() {
    // Two classes on either side of the strip 1 < x + y < 4, which is 3 / √2 wide.
    let mut sample = Sample::new(1500, 2, 2, 1.0, 8);
    for (row, &code) in sample.values.chunks_exact_mut(2).zip(&sample.codes) {
        let depth = (row[1].abs() - 0.3).max(0.0);
        row[1] = if code == 0 { 1.0 - depth } else { 4.0 + depth } - row[0];
    }
    let hard = Svm::new().kernel(Kernel::Linear).c(f64::INFINITY).tol(1e-8);
    assert_close(
        &[fact(&fit(hard.clone(), &sample.classified()).unwrap(), "margin")],
        &[3.0 / 2f64.sqrt()],
        1e-6,
    );

    let conflicting = on_a_line(&[0.0, 1.0, 1.0, 2.0], &[0, 0, 1, 1]);
    let overlapping = Sample::new(3000, 6, 2, 1.0, 9);
    let rbf = hard.clone().kernel(Kernel::rbf(1.0));
    for refusal in [fit(hard, &overlapping.classified()), fit(rbf, &conflicting)] {
        assert!(matches!(refusal, Err(Error::Numerical(message)) if message.contains("finite C")));
    }
}

#[test]
fn a_kernel_replaces_an_earlier_sigma() {
    let learner = Svm::new().sigma(2.0).kernel(Kernel::rbf(3.0));
    assert_eq!(fit(learner, &four_rows()).unwrap().parts().kernel, Kernel::rbf(3.0));
}

#[test]
fn lam_and_sigma_are_other_spellings_of_c_and_gamma() {
    let sample = Sample::new(90, 3, 3, 1.0, 2);
    let c = 1.0 / (2.0 * 0.01 * sample.weights.iter().sum::<f64>());
    let spelled = fit(Svm::new().lam(0.01).sigma(2.0).tol(1e-10), &sample.classified()).unwrap();
    let usual =
        fit(Svm::new().c(c).kernel(Kernel::rbf(0.125)).tol(1e-10), &sample.classified()).unwrap();
    assert_close(&scores(&spelled, &sample.features()), &scores(&usual, &sample.features()), 1e-8);
}

#[test]
fn precomputed_and_supplied_kernels_match_the_built_in_one() {
    let (sample, kernel) = (Sample::new(400, 3, 3, 1.0, 3), Kernel::rbf(0.5));
    let cells = (0..400 * 400).map(|at| plain(&kernel, sample.row(at / 400), sample.row(at % 400)));
    let gram = Features::dense(cells.collect::<Vec<_>>(), 400).unwrap().into_gram();
    let as_gram = Examples::classified(gram.view(), sample.codes.clone())
        .unwrap()
        .with_weights(sample.weights.clone())
        .unwrap();
    let learner = |kernel| Svm::new().kernel(kernel).tol(1e-9);
    let wanted = scores(&fit(learner(kernel), &sample.classified()).unwrap(), &sample.features());
    let precomputed = fit(learner(Kernel::Precomputed), &as_gram).unwrap();
    let supplied =
        fit(learner(Kernel::custom(|a, b| plain(&Kernel::rbf(0.5), a, b))), &sample.classified())
            .unwrap();
    assert_close(&scores(&precomputed, &gram), &wanted, 1e-6);
    assert_close(&scores(&supplied, &sample.features()), &wanted, 1e-6);
    assert!(precomputed.warnings().is_empty() && supplied.warnings().is_empty());
}

#[test]
fn a_kernel_that_breaks_mercers_condition_is_warned_of() {
    let sample = Sample::new(60, 3, 2, 1.0, 3);
    let faulty = [
        (Kernel::sigmoid(1.0, -1.0), "not positive semidefinite"),
        (Kernel::custom(|a, b| (a[0] - b[0]).abs()), "not positive semidefinite"),
        (Kernel::custom(|a, b| a[0] * b[0] + 0.1 * a[1]), "not symmetric"),
    ];
    for (kernel, fault) in faulty {
        let model = fit(Svm::new().kernel(kernel), &sample.classified()).unwrap();
        assert!(model.warnings()[0].message.contains(fault));
    }
}

#[test]
fn rare_far_rows_are_scored_as_exactly_as_the_rest() {
    for (columns, density, offset) in [(60, 0.05, 2000.0), (12, 1.0, 1e6)] {
        let mut sample = Sample::new(900, columns, 2, density, 5);
        (0..900).step_by(61).for_each(|row| sample.values[row * columns] += offset);
        let model = fit(Svm::new().kernel(Kernel::rbf(0.2)), &sample.classified()).unwrap();
        let (parts, got) = (model.parts(), scores(&model, &sample.features()));
        for row in (0..900).step_by(61) {
            let terms = parts.support_rows.iter().zip(parts.coefficients.values());
            let sum: f64 = terms
                .map(|(&other, c)| c * plain(&parts.kernel, sample.row(row), sample.row(other)))
                .sum();
            assert_close(&[got[row]], &[-sum - parts.intercepts[0]], 2.5e-4);
        }
    }
}

#[test]
fn a_query_too_large_for_f32_is_far_from_everything() {
    for (columns, density) in [(12, 1.0), (60, 0.05)] {
        let model = fit(
            Svm::new().kernel(Kernel::rbf(0.05)),
            &Sample::new(1500, columns, 2, density, 6).classified(),
        )
        .unwrap();
        for huge in [3.4e38, -1e39, 1e200] {
            let query = Features::dense(vec![huge; columns], columns).unwrap();
            assert_eq!(scores(&model, &query), array(&model, "intercepts"));
        }
    }
}

#[test]
fn a_large_mean_in_the_targets_only_moves_the_intercept() {
    let sample = Sample::new(300, 3, 2, 1.0, 7);
    let [near, far] = [0.0, 1e6].map(|mean| {
        let targets = Target::Values(sample.targets().iter().map(|target| target + mean).collect());
        Svr::new().tol(1e-12).fit(&sample.with_target(targets), &Context::new()).unwrap()
    });
    assert!(far.warnings().is_empty());
    let moved: Vec<f64> =
        scores(&near, &sample.features()).iter().map(|score| score + 1e6).collect();
    assert_close(&scores(&far, &sample.features()), &moved, 1e-6);
}
