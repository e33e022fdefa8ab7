//! How good predictions are: metrics, curves, intervals and significance tests.
//!
//! [`Answers`] puts predictions beside the truth. A [`Metric`] measures them, and an
//! [`Evaluation`] holds every metric with its 95% interval and the trivial baseline.
//!
//! ```
//! use widest::evaluate::{Answers, Metric, Scoring};
//!
//! let answers = Answers::of_truth(&Scoring::new(2), vec![1, 0, 1, 0, 1])?
//!     .with_scores(vec![0.3, 0.7, 0.7, 0.3, 0.9])?;
//! assert_eq!(Metric::RocAuc.value(&answers), Some(2.0 / 3.0));
//! # Ok::<(), widest::Error>(())
//! ```

mod answers;
mod baseline;
mod curves;
mod evaluation;
mod gains;
mod interval;
mod metric;
mod metric_cache;
mod offsets;
mod ranking;
mod scoring;
mod significance;
mod tally;
mod threshold;

pub use answers::Answers;
pub use baseline::Cost;
pub use curves::{Calibration, Curves, PrecisionRecall, Roc};
pub use evaluation::{BootstrapAccuracy, ClassFigures, Evaluation};
pub use gains::Gain;
pub use interval::{Estimate, IntervalMethod};
pub use metric::Metric;
pub(crate) use offsets::best_offsets;
pub use scoring::Scoring;
pub use significance::{
    Test, corrected_t_test, delong, five_by_two, holm, mcnemar, paired_bootstrap,
};
pub use threshold::{ThresholdGoal, best_threshold};
pub(crate) use threshold::{
    best_threshold_for, steadied, threshold_for_precision, threshold_for_recall,
    threshold_for_share,
};

/// `part / whole`, or `None` where that is not a number.
fn ratio(part: f64, whole: f64) -> Option<f64> {
    Some(part / whole).filter(|ratio| ratio.is_finite())
}

/// The mean, or `None` of no values.
fn mean(values: impl IntoIterator<Item = f64>) -> Option<f64> {
    let (sum, count) = values.into_iter().fold((0.0, 0.0), |(s, n), value| (s + value, n + 1.0));
    ratio(sum, count)
}

/// The unbiased variance, or `None` of fewer than two values.
fn variance(values: &[f64]) -> Option<f64> {
    let centre = mean(values.iter().copied())?;
    ratio(values.iter().map(|value| (value - centre).powi(2)).sum(), values.len() as f64 - 1.0)
}
