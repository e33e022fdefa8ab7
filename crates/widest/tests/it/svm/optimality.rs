//! The optimality conditions, checked in f64 without the engine.

use widest::data::Target;
use widest::models::svm::{Kernel, NuSvm, NuSvr, OneClassSvm, Svm, SvmModel, Svr};
use widest::{Context, Learner, Predictor};

use super::{Sample, array, assert_close, fact, plain, with};

/// Each row's coefficient, and the kernel sum at each row.
fn expand(sample: &Sample, model: &SvmModel) -> (Vec<f64>, Vec<f64>) {
    let (parts, mut beta) = (model.parts(), vec![0.0; sample.codes.len()]);
    let terms = || parts.support_rows.iter().zip(parts.coefficients.values());
    terms().for_each(|(&row, &coefficient)| beta[row] = coefficient);
    let sum = |row| {
        terms()
            .map(|(&other, c)| c * plain(&parts.kernel, sample.row(row), sample.row(other)))
            .sum()
    };
    (beta, (0..sample.codes.len()).map(sum).collect())
}

/// The gap of variables given as (β, low, high, gradient).
fn gap(variables: impl Iterator<Item = [f64; 4]>) -> f64 {
    let (mut rising, mut falling) = (f64::NEG_INFINITY, f64::INFINITY);
    for [beta, low, high, gradient] in variables {
        let rounding = 1e-12 * (high - low);
        assert!(low - rounding <= beta && beta <= high + rounding);
        rising = if beta < high - rounding { rising.max(gradient) } else { rising };
        falling = if beta > low + rounding { falling.min(gradient) } else { falling };
    }
    (rising - falling).max(0.0)
}

/// Checks that a two-class model solves the soft-margin problem at this C, and returns its gap.
fn check_soft_margin(sample: &Sample, model: &SvmModel, c: f64, tol: f64) -> f64 {
    let (beta, sums) = expand(sample, model);
    let sign = |row: usize| if sample.codes[row] == 0 { 1.0 } else { -1.0 };
    let rows = || 0..beta.len();
    let bound = |row: usize| sign(row) * c * sample.weights[row];
    let gap = gap(rows()
        .map(|row| [beta[row], bound(row).min(0.0), bound(row).max(0.0), sign(row) - sums[row]]));
    assert!(gap < tol, "gap {gap} at C = {c} with {:?}", model.parts().kernel);
    assert!(beta.iter().sum::<f64>().abs() < 1e-9 * c);
    let norm: f64 = rows().map(|row| beta[row] * sums[row]).sum();
    let hinge = |row: usize| (1.0 - sign(row) * (sums[row] + model.parts().intercepts[0])).max(0.0);
    let primal = norm / 2.0 + rows().map(|row| bound(row).abs() * hinge(row)).sum::<f64>();
    assert_close(&[fact(model, "primal_objective") / primal], &[1.0], 1e-4);
    let slacks: Vec<f64> = model.parts().support_rows.iter().map(|&row| hinge(row)).collect();
    assert_close(&array(model, "slacks"), &slacks, 2.0 * tol);
    gap
}

#[test]
fn the_reported_gap_and_objective_are_true_of_the_model() {
    let cx = Context::new();
    // Whole, decomposed, cached for its size or its cost, and sparse with an inverted index.
    for (rows, columns, density) in
        [(60, 3, 1.0), (700, 5, 1.0), (2600, 2, 1.0), (600, 60, 1.0), (600, 500, 0.01)]
    {
        let sample = Sample::new(rows, columns, 2, density, rows as u64);
        let gamma = 1.0 / (2.0 + density * columns as f64);
        let settings = [
            (Kernel::rbf(gamma), 1.0, 1e-3),
            (Kernel::rbf(gamma / 30.0), 30_000.0, 1e-3),
            (Kernel::rbf(gamma * 200.0), 10.0, 1e-3),
            (Kernel::rbf(gamma), 20.0, 1e-9),
            (Kernel::Linear, 5.0, 1e-3),
            (Kernel::polynomial(gamma, 1.0, 3), 2.0, 1e-3),
            (Kernel::sigmoid(gamma / 2.0, -0.5), 1.0, 1e-3),
        ];
        for (kernel, c, tol) in settings {
            let model =
                Svm::new().kernel(kernel).c(c).tol(tol).fit(&sample.classified(), &cx).unwrap();
            let gap = check_soft_margin(&sample, &model, c, tol);
            assert_close(&[fact(&model, "gap")], &[gap], 1e-3 * tol + 1e-12 * c);
            let (beta, sums) = expand(&sample, &model);
            let dual: f64 =
                beta.iter().zip(&sums).map(|(beta, sum)| beta * sum / 2.0 - beta.abs()).sum();
            assert_close(&[fact(&model, "dual_objective") / dual], &[1.0], 1e-6);
            let scores: Vec<f64> =
                sums.iter().map(|sum| -sum - model.parts().intercepts[0]).collect();
            assert_close(
                model.predict(&sample.features(), &cx).unwrap().scores.values(),
                &scores,
                tol,
            );
        }
    }
}

#[test]
fn neither_threads_nor_a_spent_cache_change_a_bit() {
    let sample = Sample::new(1500, 150, 3, 1.0, 1);
    let fit = |cx: Context| Svm::new().probability(true).fit(&sample.classified(), &cx).unwrap();
    let alone = fit(Context::new().with_threads(1));
    for cx in [Context::new().with_threads(3), Context::new().with_threads(2).with_memory(2 << 20)]
    {
        let other = fit(cx);
        assert_eq!(alone.parts().coefficients, other.parts().coefficients);
        assert_eq!(alone.parts().sigmoids, other.parts().sigmoids);
    }
}

#[test]
fn a_narrow_kernel_is_solved_on_its_cached_rows_whatever_room_they_have() {
    // Most variables are free, and the rows are dense, then mostly zeros.
    let sample = Sample::new(1300, 30, 2, 1.0, 4);
    for gamma in [0.15, 0.75] {
        let svm = Svm::new().kernel(Kernel::rbf(gamma)).c(1.5);
        let [alone, cramped] = [(1, 1 << 30), (3, 3 << 20)].map(|(threads, memory)| {
            let cx = Context::new().with_threads(threads).with_memory(memory);
            svm.fit(&sample.classified(), &cx).unwrap()
        });
        assert_eq!(alone.parts().coefficients, cramped.parts().coefficients);
        let gap = check_soft_margin(&sample, &alone, 1.5, 1e-3);
        assert_close(&[fact(&alone, "gap")], &[gap], 1e-6);
    }
}

#[test]
fn calibration_folds_end_where_they_would_from_a_cold_start() {
    let sample = Sample::new(900, 3, 3, 1.0, 5);
    let cx = Context::new();
    // Under a step limit every fold starts from zero.
    let starts = [-1.0, 1e9];
    for (gamma, c) in [(0.01, 300.0), (0.5, 2.0), (30.0, 2.0)] {
        let svm = Svm::new().kernel(Kernel::rbf(gamma)).c(c).tol(1e-6).probability(true);
        let [warm, cold] = starts.map(|limit| {
            let model = with(svm.clone(), "max_iter", limit).fit(&sample.classified(), &cx);
            model.unwrap().parts().sigmoids.concat()
        });
        assert_close(&warm, &cold, 1e-3);
    }
    let data = sample.with_target(Target::Values(sample.targets()));
    let svr = with(Svr::new().tol(1e-6), "probability", true);
    let [warm, cold] = starts.map(|limit| {
        let model = with(svr.clone(), "max_iter", limit).fit(&data, &cx);
        model.unwrap().parts().laplace_scale.unwrap()
    });
    assert_close(&[warm], &[cold], 1e-5);
}

#[test]
fn a_shrunk_problem_is_optimal_for_every_kernel() {
    let sample = Sample::new(6400, 2, 2, 1.0, 2);
    let settings = [
        (Kernel::rbf(0.01), 30_000.0, 1e-3),
        (Kernel::rbf(50.0), 10.0, 1e-3),
        (Kernel::rbf(0.25), 20.0, 1e-9),
        (Kernel::polynomial(0.25, 1.0, 3), 2.0, 1e-3),
        (Kernel::sigmoid(0.125, -0.5), 1.0, 1e-3),
    ];
    for (kernel, c, tol) in settings {
        let svm = Svm::new().kernel(kernel).c(c).tol(tol);
        let model = svm.fit(&sample.classified(), &Context::new()).unwrap();
        check_soft_margin(&sample, &model, c, tol);
    }
}

#[test]
fn large_problems_are_optimal_and_the_same_on_any_threads() {
    // A sixth of the rows weigh nothing, which leaves just over 4,096, 8,192 and 16,384. From 101
    // columns on, rows are cached at any size if the budget allows.
    for (rows, columns) in [(5200, 3), (10_200, 3), (20_200, 3), (10_200, 101), (20_200, 101)] {
        let mut sample = Sample::new(rows, columns, 2, 1.0, rows as u64);
        // Little overlap and faint noise keep the support vectors, and so the plain check, small.
        for (row, &code) in sample.values.chunks_mut(columns).zip(&sample.codes) {
            row[0] += 0.6 - 1.2 * f64::from(code);
            row[2..].iter_mut().for_each(|value| *value /= 13.0);
        }
        let svm = Svm::new().kernel(Kernel::rbf(0.5)).c(4.0);
        for memory in [1 << 31, 8 << 20] {
            let [alone, together] = [1, 3].map(|threads| {
                let cx = Context::new().with_threads(threads).with_memory(memory);
                svm.fit(&sample.classified(), &cx).unwrap()
            });
            assert_eq!(alone.parts().coefficients, together.parts().coefficients);
            check_soft_margin(&sample, &alone, 4.0, 1e-3);
        }
    }
}

#[test]
fn a_wide_kernel_gives_the_same_models_of_every_kind_in_either_precision() {
    // In `f32` this kernel is held less 1. A tolerance this fine takes the solver to `f64`.
    let sample = Sample::new(900, 3, 2, 1.0, 9);
    let (kernel, cx) = (Kernel::rbf(0.02), Context::new());
    let targets = sample.with_target(Target::Values(sample.targets()));
    let [rounded, exact] = [1e-4, 1e-10].map(|tol| {
        let one_class = OneClassSvm::new().kernel(kernel.clone()).nu(0.3).tol(tol);
        [
            one_class.fit(&sample.with_target(Target::None), &cx),
            NuSvr::new().kernel(kernel.clone()).c(50.0).tol(tol).fit(&targets, &cx),
            Svm::new().kernel(kernel.clone()).c(500.0).tol(tol).fit(&sample.classified(), &cx),
        ]
        .map(|model| model.unwrap().pair_scores(&sample.features(), &cx).unwrap())
    });
    for (rounded, exact) in rounded.iter().zip(&exact) {
        assert_close(rounded.values(), exact.values(), 5e-3);
    }
}

#[test]
fn both_dual_solvers_reach_the_same_objective() {
    let cx = Context::new();
    for seed in 0..12 {
        let sample = Sample::new(20 + 7 * seed as usize, 4, 2 + seed as u32 % 2, 1.0, seed);
        let kernel = [Kernel::rbf(0.5), Kernel::Linear, Kernel::polynomial(0.3, 1.0, 2)]
            [seed as usize % 3]
            .clone();
        let smo = Svm::new().kernel(kernel).c(0.5 + seed as f64).tol(1e-6);
        let projected = with(smo.clone(), "solver", "projected-gradient");
        let [smo, projected] =
            [smo, projected].map(|svm| svm.fit(&sample.classified(), &cx).unwrap());
        assert!(projected.warnings().is_empty());
        assert_close(&array(&projected, "dual_objectives"), &array(&smo, "dual_objectives"), 1e-7);
    }
}

#[test]
fn a_nu_classifier_is_the_soft_margin_at_its_own_c_and_keeps_its_bounds() {
    for (rows, nu) in [(80, 0.5), (900, 0.35), (2400, 0.6), (7000, 0.35)] {
        let sample = Sample::new(rows, 3, 2, 1.0, 5);
        let model = NuSvm::new()
            .kernel(Kernel::rbf(0.7))
            .nu(nu)
            .tol(1e-7)
            .fit(&sample.classified(), &Context::new())
            .unwrap();
        let c = array(&model, "pair_c")[0];
        let (beta, sums) = expand(&sample, &model);
        let total: f64 = sample.weights.iter().sum();
        assert_close(&[beta.iter().map(|beta| beta.abs()).sum::<f64>() / (c * total)], &[nu], 1e-9);
        let variable = |row: usize| {
            let sign = if sample.codes[row] == 0 { 1.0 } else { -1.0 };
            let bound: f64 = sign * c * sample.weights[row];
            [beta[row], bound.min(0.0), bound.max(0.0), sign - sums[row]]
        };
        assert!(gap((0..rows).map(variable)) < 3e-7 * c.max(1.0));
    }
}

#[test]
fn a_one_class_model_is_optimal() {
    for rows in [50, 2400, 7000] {
        let sample = Sample::new(rows, 3, 2, 1.0, 6);
        let model = OneClassSvm::new()
            .kernel(Kernel::rbf(0.3))
            .nu(0.2)
            .fit(&sample.with_target(Target::None), &Context::new())
            .unwrap();
        let (beta, sums) = expand(&sample, &model);
        assert!(gap((0..rows).map(|row| [beta[row], 0.0, sample.weights[row], -sums[row]])) < 1e-3);
        assert_close(&[beta.iter().sum()], &[0.2 * sample.weights.iter().sum::<f64>()], 1e-9);
    }
}

#[test]
fn both_regressions_are_optimal_for_their_tubes() {
    let cx = Context::new();
    for rows in [50, 1400] {
        let sample = Sample::new(rows, 3, 2, 1.0, 7);
        let (targets, kernel) = (sample.targets(), Kernel::rbf(0.4));
        let data = sample.with_target(Target::Values(targets.clone()));
        let by_share = NuSvr::new().kernel(kernel.clone()).c(8.0).nu(0.4).fit(&data, &cx).unwrap();
        let by_width = Svr::new().kernel(kernel).c(8.0).epsilon(0.05).fit(&data, &cx).unwrap();
        for (model, epsilon, tol) in
            [(&by_width, 0.05, 1e-3), (&by_share, fact(&by_share, "epsilon"), 2e-3)]
        {
            let (beta, sums) = expand(&sample, model);
            let twins = |row: usize| {
                let (bound, error) = (8.0 * sample.weights[row], targets[row] - sums[row]);
                [
                    [beta[row].max(0.0), 0.0, bound, error - epsilon],
                    [beta[row].min(0.0), -bound, 0.0, error + epsilon],
                ]
            };
            assert!(gap((0..rows).flat_map(twins)) < tol);
            assert!(beta.iter().sum::<f64>().abs() < 1e-9);
        }
        // The coefficients use all of their allowance, unless the tube has shrunk to nothing.
        let (unused, epsilon) = (0.4 - array(&by_share, "pair_nu")[0], fact(&by_share, "epsilon"));
        assert!(unused.abs() < 1e-9 || (rows == 50 && unused > 0.0 && epsilon.abs() < 1e-3));
    }
}
