//! The approximate SVM against its optimality conditions, and the warning that names it.

use std::sync::mpsc::channel;

use rand::{RngExt, SeedableRng};
use widest::models::approximate::{ApproximateModel, ApproximateSvm};
use widest::models::svm::Svm;
use widest::{Cancel, Context, Error, Examples, Features, Learner, Predictor};

const COLUMNS: usize = 5;

/// Rows inside a sphere against those outside, with the share `noise` of labels flipped.
fn sphere(rows: usize, noise: f64) -> Examples<'static> {
    let mut random = rand_pcg::Pcg64::seed_from_u64(rows as u64);
    let values: Vec<f64> = (0..rows * COLUMNS).map(|_| random.random_range(-1.0..1.0)).collect();
    let inside = |row: &[f64]| row.iter().map(|value| value * value).sum::<f64>() < 1.6;
    let codes =
        values.chunks(COLUMNS).map(|row| u32::from(inside(row) ^ random.random_bool(noise)));
    let codes: Vec<u32> = codes.collect();
    Examples::classified(Features::dense(values, COLUMNS).unwrap(), codes).unwrap()
}

fn rbf(gamma: f64, (a, i): (&Features, usize), (b, j): (&Features, usize)) -> f64 {
    let squares = (0..COLUMNS).map(|at| (a.row(i).get(at) - b.row(j).get(at)).powi(2));
    (-gamma * squares.sum::<f64>()).exp()
}

/// The objective, and the loss's pull 2·C·y·slack on each row.
fn objective(model: &ApproximateModel, data: &Examples, c: f64, gamma: f64) -> (f64, Vec<f64>) {
    let widest::data::Target::Classes { codes, .. } = data.target() else { unreachable!() };
    let (description, landmarks) = (model.describe(), model.landmarks());
    let beta = &description.array("coefficients").unwrap().values;
    let intercept = description.array("intercepts").unwrap().values[0];
    let function = |rows: &Features, row: usize| -> f64 {
        beta.iter().enumerate().map(|(at, b)| b * rbf(gamma, (landmarks, at), (rows, row))).sum()
    };
    let predicted = model.predict(data.features(), &Context::new()).unwrap().scores;
    let mut value =
        0.5 * beta.iter().enumerate().map(|(at, b)| b * function(landmarks, at)).sum::<f64>();
    let mut pulls = Vec::new();
    for (row, &code) in codes.iter().enumerate() {
        let (sign, score) =
            (2.0 * f64::from(code) - 1.0, function(data.features(), row) + intercept);
        assert!((score - predicted.row(row)[0]).abs() < 1e-7);
        let slack = (1.0 - sign * score).max(0.0);
        value += c * slack * slack;
        pulls.push(2.0 * c * sign * slack);
    }
    (value, pulls)
}

#[test]
fn at_full_rank_it_is_the_kernel_svm() {
    let data = sphere(120, 0.1);
    let learner = ApproximateSvm::new().c(3.0).gamma(0.7).tol(1e-10);
    let model = learner.fit(&data, &Context::new()).unwrap();
    let (description, pulls) = (model.describe(), objective(&model, &data, 3.0, 0.7).1);
    assert_eq!(description.fact("rank"), Some(&120.0.into()));
    for (beta, pull) in description.array("coefficients").unwrap().values.iter().zip(&pulls) {
        assert!((beta - pull).abs() < 1e-5, "{beta} against {pull}");
    }
    assert!(pulls.iter().sum::<f64>().abs() < 1e-6);
}

#[test]
fn at_low_rank_no_landmark_can_lower_the_objective() {
    // Over 64 rows to a landmark, so the Hessian comes from a sample.
    let data = sphere(2500, 0.1);
    let learner = ApproximateSvm::new().c(2.0).gamma(0.5).n_components(20).tol(1e-10);
    let model = learner.fit(&data, &Context::new()).unwrap();
    let (value, pulls) = objective(&model, &data, 2.0, 0.5);
    let (description, landmarks) = (model.describe(), model.landmarks());
    let beta = &description.array("coefficients").unwrap().values;
    for at in 0..20 {
        let sum = |rows: &Features, weights: &[f64]| -> f64 {
            weights
                .iter()
                .enumerate()
                .map(|(row, w)| w * rbf(0.5, (landmarks, at), (rows, row)))
                .sum()
        };
        assert!((sum(landmarks, beta) - sum(data.features(), &pulls)).abs() < 1e-5);
    }
    let reported = description.fact("objective").unwrap().as_number().unwrap();
    assert!((reported / value - 1.0).abs() < 1e-8);
}

#[test]
fn single_precision_reaches_the_same_objective() {
    let (data, cx) = (sphere(3000, 0.05), Context::new());
    for gamma in [0.01, 0.5, 8.0] {
        let learner = ApproximateSvm::new().c(10.0).gamma(gamma).n_components(100);
        let [single, double] = [1e-4, 1e-8].map(|tol| {
            let model = learner.clone().tol(tol).fit(&data, &cx).unwrap();
            assert!(model.warnings().is_empty());
            objective(&model, &data, 10.0, gamma).0
        });
        assert!((single / double - 1.0).abs() < 1e-4, "{gamma}: {single} against {double}");
    }
}

#[test]
fn the_memory_budget_changes_no_bit() {
    let (data, learner) = (sphere(3000, 0.1), ApproximateSvm::new().n_components(100));
    let [all, some, none] = [1 << 30, 700_000, 1]
        .map(|bytes| learner.fit(&data, &Context::new().with_memory(bytes)).unwrap().describe());
    assert!(all == some && all == none);
}

#[test]
fn a_rank_beyond_the_budget_is_refused() {
    let cx = Context::new().with_memory(1 << 20);
    let error = ApproximateSvm::new().n_components(2000).fit(&sphere(2000, 0.0), &cx).err();
    assert!(matches!(error, Some(Error::Parameter(text)) if text.contains("n_components")));
}

#[test]
fn a_very_long_exact_fit_is_announced_before_it_starts() {
    let (cancel, (send, heard)) = (Cancel::default(), channel());
    let cx = Context::new().with_threads(1).with_cancel(cancel.clone());
    let cx = cx.with_early_warning(move |warning| {
        send.send(warning.message).unwrap();
        cancel.cancel();
    });
    // Few support vectors make the same number of rows quick.
    Svm::new().c(100.0).warn_if_slow(&sphere(3000, 0.0), 400_000, &cx);
    assert!(heard.try_recv().is_err());
    assert!(matches!(Svm::new().fit(&sphere(400_000, 0.4), &cx), Err(Error::Cancelled)));
    assert!(heard.try_recv().unwrap().contains("--model approximate-svm"));
}
