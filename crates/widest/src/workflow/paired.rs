//! The significance test that suits a outer and a metric.

use super::outer_splits::OuterSplits;
use crate::evaluate::{
    Answers, Metric, Test, corrected_t_test, delong, five_by_two, mcnemar, paired_bootstrap,
};
use crate::tune::training_rows;
use crate::{Context, Error, Result};

/// A difference is significant below this p-value.
pub(super) const LEVEL: f64 = 0.05;

/// Tests the first model's answers on each split against the second's. `None` if the metric is
/// undefined on these rows.
pub(super) fn test(
    outer: &OuterSplits,
    metric: Metric,
    first: &[Answers],
    second: &[Answers],
    cx: &Context,
) -> Result<Option<Test>> {
    let difference = |(a, b)| Some(metric.value(a)? - metric.value(b)?);
    let differences: Option<Vec<f64>> = first.iter().zip(second).map(difference).collect();
    let tested = outer.splits.iter().map(|split| split.test.len()).sum::<usize>() as f64;
    // In a split of one row, every metric but accuracy and the losses loses its meaning.
    let by_row = metric == Metric::Accuracy || metric.needs_probabilities();
    let usable = outer.splits.len() > 1 && (by_row || tested > outer.splits.len() as f64);
    let result = match differences.filter(|_| usable) {
        Some(differences) => match differences.as_chunks().0.try_into() {
            Ok(pairs) if outer.is_five_by_two() => five_by_two(pairs),
            _ => {
                let ratio = tested / outer.splits.len() as f64 / training_rows(&outer.splits);
                corrected_t_test(&differences, ratio)
            }
        },
        // A row that is tested again is no new evidence, so only the first pass counts.
        None => {
            let mut seen = std::collections::HashSet::new();
            let is_new = |split: &&crate::learn::Split| split.test.iter().all(|&r| seen.insert(r));
            let pass = outer.splits.iter().take_while(is_new).count();
            let (first, second) =
                (Answers::pooled(&first[..pass])?, Answers::pooled(&second[..pass])?);
            let exact = match metric {
                Metric::Accuracy => mcnemar(&first, &second).ok(),
                Metric::RocAuc => delong(&first, &second).ok(),
                _ => None,
            };
            exact.map_or_else(|| paired_bootstrap(metric, &first, &second, cx), Ok)
        }
    };
    match result {
        Err(Error::Input(_)) => Ok(None),
        other => other.map(Some),
    }
}

/// Such as `p = 0.03` or `p < 0.001`.
pub(super) fn p_in_words(p_value: f64) -> String {
    match p_value {
        ..0.001 => "p < 0.001".into(),
        ..0.1 => format!("p = {p_value:.3}"),
        _ => format!("p = {p_value:.2}"),
    }
}

/// A metric's value as people read it: a percentage for a share of rows.
pub(super) fn in_words(metric: Metric, value: f64) -> String {
    match metric {
        Metric::Accuracy | Metric::BalancedAccuracy | Metric::CostAccuracy => {
            format!("{:.1}%", 100.0 * value)
        }
        _ => format!("{value:.3}"),
    }
}
