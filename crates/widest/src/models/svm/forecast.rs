//! Says early when an exact fit will take very long.

use super::{Machine, fit};
use crate::compute::random::{SliceRandom, generator};
use crate::kernel::{Kernel, Space};
use crate::wording::counted;
use crate::{Context, Examples, Warning, WarningKind};

/// No fit of fewer rows is looked at.
pub(crate) const MANY_ROWS: usize = 20_000;
/// The rows of the trial fit, which finds the share of support vectors.
const SAMPLE: usize = 3000;
const LONG_SECONDS: f64 = 120.0;
/// These three fit the benchmarks' single fits to within a factor of about three.
const VALUES_PER_VECTOR_AND_ROW: f64 = 2.5;
const MULTIPLY_ADDS_PER_FINISH: f64 = 30.0;
const MULTIPLY_ADDS_PER_THREAD_SECOND: f64 = 35e9;

/// The rows that a forecast is made from.
pub(crate) fn sample(rows: usize, cx: &Context) -> Vec<usize> {
    let mut all = Vec::from_iter(0..rows);
    all.partial_shuffle(&mut generator(cx.seed(), 0), SAMPLE).0.to_vec()
}

/// For a fit of `rows` rows that are like `data`.
pub(super) fn warn_if_slow(machine: &Machine, data: &Examples, rows: usize, cx: &Context) {
    if rows < MANY_ROWS || !machine.formulation.classifies() || data.features().is_gram() {
        return;
    }
    cx.warn_early(&|cx| {
        machine.settings.check().ok()?;
        let sample = data.select(&sample(data.rows(), cx));
        let kernel = machine.kernel(&sample).ok()?;
        let all = Vec::from_iter(0..sample.rows());
        let space = Space::new(sample.features(), &all, &kernel, cx.simd).ok()?;
        let at_worst = VALUES_PER_VECTOR_AND_ROW
            * (rows as f64).powi(2)
            * (space.cost() + MULTIPLY_ADDS_PER_FINISH)
            / (MULTIPLY_ADDS_PER_THREAD_SECOND * cx.threads() as f64);
        if at_worst < LONG_SECONDS {
            return None;
        }
        let mut trial = machine.clone();
        trial.settings.put("probability", false);
        let vectors = fit::fit(&trial, &sample, cx).ok()?.parts.support_rows.len();
        let seconds = at_worst * vectors as f64 / sample.rows() as f64;
        (seconds >= LONG_SECONDS).then(|| warning(rows, seconds, &kernel))
    });
}

fn warning(rows: usize, seconds: f64, kernel: &Kernel) -> Warning {
    let time = match seconds < 7200.0 {
        true => counted((seconds / 60.0).round() as usize, "minute"),
        false => counted((seconds / 3600.0).round() as usize, "hour"),
    };
    let other = match kernel {
        Kernel::Linear => "the linear SVM (--model linear-svm, or LinearSVC in Python)",
        _ => "the approximate SVM (--model approximate-svm, or ApproximateSVC in Python)",
    };

    let message = format!(
        "an exact SVM on {rows} rows is projected to take roughly {time} for each fit; {other} takes \
         time in proportion to the rows"
    );
    Warning::new(WarningKind::Settings, message)
}
