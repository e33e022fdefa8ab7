//! The lines that LIBSVM prints, to the letter, since scripts parse them.

use std::io::{self, Write};

use widest::Predictor;
use widest::learn::Value;
use widest::models::svm::{Formulation, SvmModel};
use widest_formats::libsvm::significant;

/// What C prints for 0 / 0 on x86.
const OF_NO_ROWS: &str = "-nan";

/// C's `%g`.
pub(super) fn short(value: f64) -> String {
    significant(value, 6)
}

/// The number of equal pairs, and their share in per cent.
pub(super) fn accuracy(truth: &[f64], predicted: &[f64]) -> (usize, String) {
    let right = truth.iter().zip(predicted).filter(|(truth, predicted)| truth == predicted).count();
    if truth.is_empty() {
        return (0, OF_NO_ROWS.into());
    }
    (right, short(right as f64 / truth.len() as f64 * 100.0))
}

/// The mean squared error and the squared correlation.
pub(super) fn regression(truth: &[f64], predicted: &[f64]) -> (String, String) {
    if truth.is_empty() {
        return (OF_NO_ROWS.into(), OF_NO_ROWS.into());
    }
    let mean = |term: &dyn Fn(f64, f64) -> f64| {
        truth.iter().zip(predicted).map(|(&y, &f)| term(y, f)).sum::<f64>() / truth.len() as f64
    };
    let (y0, f0) = (mean(&|y, _| y), mean(&|_, f| f));
    let variances = mean(&|y, _| (y - y0).powi(2)) * mean(&|_, f| (f - f0).powi(2));
    let covariance = mean(&|y, f| (y - y0) * (f - f0));
    (short(mean(&|y, f| (y - f).powi(2))), short(covariance * covariance / variances))
}

pub(super) const LAPLACE: &str = "Prob. model for test data: target value = predicted value + z,\n\
                                  z: Laplace distribution e^(-|z|/sigma)/(2sigma),sigma=";

/// What the solver reached on each pair of classes.
pub(super) fn write_training(out: &mut dyn Write, model: &SvmModel) -> io::Result<()> {
    let parts = model.parts();
    let description = model.describe();
    let array = |name: &str| description.array(name).map_or(&[][..], |array| &array.values);
    let classes = parts.support_counts.len().max(2);
    let pairs =
        (0..classes).flat_map(|first| (first + 1..classes).map(move |second| (first, second)));
    if let Some(scale) = parts.laplace_scale {
        writeln!(out, "{LAPLACE} {}", short(scale))?;
    }
    for (pair, (first, second)) in pairs.enumerate() {
        let of_pair = |name: &str| array(name).get(pair).copied().unwrap_or(f64::NAN);
        writeln!(out, "*\noptimization finished, #iter = {}", of_pair("iterations"))?;
        let weights = array("class_weights");
        match parts.formulation {
            Formulation::CSvc if weights.get(first) != weights.get(second) => {}
            Formulation::CSvc | Formulation::EpsilonSvr => {
                writeln!(out, "nu = {:.6}", of_pair("pair_nu"))?;
            }
            Formulation::NuSvc => writeln!(out, "C = {:.6}", of_pair("pair_c"))?,
            Formulation::NuSvr => {
                let epsilon = description.fact("epsilon").and_then(Value::as_number);
                writeln!(out, "epsilon = {:.6}", epsilon.unwrap_or(f64::NAN))?;
            }
            _ => {}
        }
        let objective = of_pair("dual_objectives");
        let rho = -parts.intercepts[pair];
        writeln!(out, "obj = {objective:.6}, rho = {rho:.6}")?;
        writeln!(out, "nSV = {}, nBSV = {}", of_pair("pair_support"), of_pair("pair_bounded"))?;
    }
    if matches!(parts.formulation, Formulation::CSvc | Formulation::NuSvc) {
        writeln!(out, "Total nSV = {}", parts.support_vectors.rows())?;
    }
    Ok(())
}
