//! A sweep must give what refitting gives.

use std::ops::ControlFlow;
use std::sync::Mutex;

use widest::data::Target;
use widest::learn::{Split, Sweep};
use widest::models::svm::{Kernel, NuSvm, NuSvr, Svm, Svr};
use widest::{Context, Examples, Features, Learner, Prediction, Predictor};

use super::{Sample, assert_close, with};

fn swept<L: Learner>(
    candidates: &[L],
    data: &Examples,
    splits: &[Split],
    threads: usize,
) -> Vec<Prediction> {
    let trials = Mutex::new(Vec::new());
    let report = |trial| {
        trials.lock().unwrap().push(trial);
        ControlFlow::Continue(())
    };
    L::sweep(
        &Sweep::new(candidates, data, splits).unwrap(),
        &Context::new().with_threads(threads),
        &report,
    )
    .unwrap();
    let mut trials = trials.into_inner().unwrap();
    trials.sort_by_key(|trial| (trial.split, trial.candidate));
    assert_eq!(trials.len(), candidates.len() * splits.len());
    trials.into_iter().map(|trial| trial.outcome.unwrap().test).collect()
}

fn check<L: Learner>(
    candidates: &[L],
    sample: &Sample,
    target: Target,
    splits: &[Split],
    tolerance: f64,
) {
    let data = sample.with_target(target.clone());
    let predictions = swept(candidates, &data, splits, 2);
    assert_eq!(predictions, swept(candidates, &data, splits, 1));
    let pick = |rows: &[usize]| {
        Features::dense(
            rows.iter().flat_map(|&row| sample.row(row)).copied().collect::<Vec<_>>(),
            sample.columns,
        )
        .unwrap()
    };
    for (Split { train, test, .. }, predictions) in
        splits.iter().zip(predictions.chunks(candidates.len()))
    {
        let target = match &target {
            Target::Values(values) => {
                Target::Values(train.iter().map(|&row| values[row]).collect())
            }
            Target::Classes { codes, count } => Target::Classes {
                codes: train.iter().map(|&row| codes[row]).collect(),
                count: *count,
            },
            _ => Target::None,
        };
        let weights: Vec<f64> = train.iter().map(|&row| sample.weights[row]).collect();
        let train = Examples::new(pick(train), target).unwrap().with_weights(weights).unwrap();
        for (candidate, got) in candidates.iter().zip(predictions) {
            let wanted = candidate
                .fit(&train, &Context::new())
                .unwrap()
                .predict(&pick(test), &Context::new())
                .unwrap();
            assert_close(got.scores.values(), wanted.scores.values(), tolerance);
            let probabilities =
                |p: &Prediction| p.probabilities.clone().unwrap_or_default().into_values();
            assert_close(&probabilities(got), &probabilities(&wanted), tolerance);
        }
    }
}

fn folds(rows: usize, count: usize) -> Vec<Split> {
    let fold = |fold| {
        let (test, train) = (0..rows).partition(|row| row / 6 % count == fold);
        Split::new(train, test)
    };
    (0..count).map(fold).collect()
}

fn classes(sample: &Sample, count: usize) -> Target {
    Target::Classes { codes: sample.codes.clone(), count }
}

#[test]
fn warm_starts_along_c_reach_each_optimum_at_the_usual_tolerance() {
    let sample = Sample::new(900, 3, 2, 1.0, 1);
    let at =
        |gamma| [4096.0, 0.1, 1.0, 16.0, 256.0].map(|c| Svm::new().kernel(Kernel::rbf(gamma)).c(c));
    check(&[0.01, 0.3, 40.0].map(at).concat(), &sample, classes(&sample, 2), &folds(900, 3), 0.03);
}

#[test]
fn every_kind_of_candidate_matches_its_refit() {
    let sample = Sample::new(150, 4, 3, 1.0, 2);
    let base = Svm::new().tol(1e-9).kernel(Kernel::rbf(0.4));
    let candidates = [
        base.clone().c(30.0),
        base.clone().lam(0.01),
        base.clone().c(2.0).probability(true),
        base.clone().c(8.0).probability(true),
        with(base.clone(), "class_weight", "balanced"),
        with(base.clone(), "gamma", "scale"),
        base.clone().kernel(Kernel::Linear),
        base.kernel(Kernel::polynomial(0.5, 1.0, 2)),
    ];
    let mut splits = folds(150, 3);
    splits.push(Split::new((0..150).map(|row| row * row % 149).collect(), vec![2, 3, 3]));
    splits.push(Split::new((0..150).filter(|row| row % 3 != 1).collect(), vec![0, 1, 2]));
    check(&candidates, &sample, classes(&sample, 3), &splits, 1e-5);

    let (kernel, values) = (Kernel::rbf(0.4), Target::Values(sample.targets()));
    check(
        &[0.4, 0.5].map(|nu| NuSvm::new().tol(1e-9).kernel(kernel.clone()).nu(nu)),
        &sample,
        classes(&sample, 3),
        &splits[..3],
        1e-5,
    );
    check(
        &[0.5, 2.0, 50.0].map(|c| Svr::new().tol(1e-9).kernel(kernel.clone()).c(c)),
        &sample,
        values.clone(),
        &splits,
        1e-5,
    );
    check(
        &[0.5, 2.0, 50.0].map(|c| NuSvr::new().tol(1e-9).kernel(kernel.clone()).c(c)),
        &sample,
        values,
        &splits,
        1e-5,
    );
}

#[test]
fn leaving_one_out_from_the_whole_solution_matches_refits() {
    let sample = Sample::new(60, 3, 3, 1.0, 3);
    let splits: Vec<_> = (0..60)
        .map(|out| Split::new((0..60).filter(|&row| row != out).collect(), vec![out]))
        .collect();
    let candidates = [0.01, 1.0, 100.0].map(|c| Svm::new().tol(1e-9).kernel(Kernel::rbf(0.5)).c(c));
    check(&candidates, &sample, classes(&sample, 3), &splits, 1e-6);
}

#[test]
fn a_long_way_along_c_does_not_magnify_rounding() {
    let sample = Sample::new(120, 3, 2, 1.0, 4);
    let candidates =
        [1e-20, 1e-9, 1.0, 100.0].map(|c| Svm::new().tol(1e-8).kernel(Kernel::rbf(0.1)).c(c));
    check(&candidates, &sample, classes(&sample, 2), &folds(120, 2), 1e-5);
}
