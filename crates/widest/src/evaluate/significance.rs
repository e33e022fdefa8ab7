//! Whether two sets of predictions really differ.

use serde::{Deserialize, Serialize};
use statrs::distribution::{ContinuousCDF, StudentsT};
use statrs::function::{beta::beta_reg, erf::erfc};

use super::interval::{Z, central_95, t_point};
use super::metric_cache::{MetricCache, bootstrap, units};
use super::{Answers, Metric, mean, ratio, variance};
use crate::compute::Order;
use crate::error::ensure;
use crate::{Context, Error, Result};

/// The result of a two-sided test.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Test {
    /// The test's name, for people.
    pub name: String,
    /// The first's figure less the second's.
    pub difference: f64,
    /// The test's statistic, where it has one.
    pub statistic: Option<f64>,
    /// The chance of so large a difference between equals.
    pub p_value: f64,
    /// The lower end of the difference's 95% interval, where the test gives one.
    pub low: Option<f64>,
    /// Its upper end.
    pub high: Option<f64>,
}

impl Test {
    fn new(name: &str, difference: f64, statistic: Option<f64>, p_value: f64) -> Self {
        let p_value = p_value.min(1.0);
        Self { name: name.into(), difference, statistic, p_value, low: None, high: None }
    }

    fn between(self, [low, high]: [f64; 2]) -> Self {
        Self { low: Some(low), high: Some(high), ..self }
    }

    /// For a difference that is the same in all of `count` observations. That gives no variance to
    /// divide by, and proves no more than the sign test says.
    fn unanimous(name: &str, difference: f64, count: usize) -> Self {
        let votes = if difference.abs() > NEGLIGIBLE { count } else { 0 };
        Self::new(name, difference, None, sign_test(votes, 0))
    }
}

/// A difference or a standard error below this is rounding.
const NEGLIGIBLE: f64 = 1e-14;

/// McNemar's exact test of two accuracies on the same rows, which must have no weights or groups.
/// The statistic is the smaller of the two counts of rows that only one gets right.
pub fn mcnemar(first: &Answers, second: &Answers) -> Result<Test> {
    check_paired(first, second)?;
    let plain = first.weights.is_none() && first.groups.is_none();
    ensure!(plain, Input, "McNemar's test takes no weights or groups; use the paired bootstrap");
    let (Some(a), Some(b)) = (&first.predicted, &second.predicted) else {
        return Err(Error::Input("McNemar's test needs predicted classes".into()));
    };
    let only = |right: &[u32], wrong: &[u32]| {
        let rows = first.truth.iter().zip(right).zip(wrong);
        rows.filter(|&((truth, right), wrong)| right == truth && wrong != truth).count()
    };
    let (wins, losses) = (only(a, b), only(b, a));
    let difference = (wins as f64 - losses as f64) / first.rows() as f64;
    let statistic = Some(wins.min(losses) as f64);
    Ok(Test::new("exact McNemar", difference, statistic, sign_test(wins, losses)))
}

/// DeLong's test of two AUCs on the same rows, which must have no groups.
pub fn delong(first: &Answers, second: &Answers) -> Result<Test> {
    const NAME: &str = "DeLong";
    check_paired(first, second)?;
    let independent = first.groups.is_none();
    ensure!(independent, Input, "DeLong's test takes no groups; use the paired bootstrap");
    let [a, b] = [first, second].map(|answers| MetricCache::new(answers, &[Metric::RocAuc]));
    let measure = |cache: &MetricCache| cache.read()[0].zip(cache.delong_errors());
    let Some(((auc_a, errors_a), (auc_b, errors_b))) = measure(&a).zip(measure(&b)) else {
        return Err(Error::Input("DeLong's test needs scores, and two rows of each class".into()));
    };
    let difference = auc_a - auc_b;
    let error = errors_a.iter().zip(errors_b).map(|(a, b)| (a - b).powi(2)).sum::<f64>().sqrt();
    if error < NEGLIGIBLE {
        let fewest = a.rankings.iter().flat_map(|ranking| ranking.sides(first)).min();
        return Ok(Test::unanimous(NAME, difference, fewest.unwrap_or(0)));
    }
    let z = difference / error;
    Ok(Test::new(NAME, difference, Some(z), erfc(z.abs() / std::f64::consts::SQRT_2))
        .between([difference - Z * error, difference + Z * error]))
}

/// The paired bootstrap of any metric on the same rows. It resamples whole groups if there are any.
pub fn paired_bootstrap(
    metric: Metric,
    first: &Answers,
    second: &Answers,
    cx: &Context,
) -> Result<Test> {
    check_paired(first, second)?;
    let metrics = [metric];
    let [a, b] = [first, second].map(|answers| MetricCache::new(answers, &metrics));
    let undefined = || Error::Input(format!("{} is undefined on these rows", metric.title()));
    let difference = a.read()[0].zip(b.read()[0]).map(|(a, b)| a - b).ok_or_else(undefined)?;
    let count = a.affordable_readings().clamp(1000, 10_000) - 1;
    let differ =
        |weights: &[f64]| Some(a.read_weighted(weights)[0]? - b.read_weighted(weights)[0]?);
    let resampled: Vec<_> = bootstrap(first, count, cx, differ)?.into_iter().flatten().collect();
    let not_above = resampled.iter().filter(|&&d| d <= NEGLIGIBLE).count();
    let not_below = resampled.iter().filter(|&&d| d >= -NEGLIGIBLE).count();
    let p_value = 2.0 * (not_above.min(not_below) + 1) as f64 / (resampled.len() + 1) as f64;
    // However they are resampled, a few rows prove no more than their signs.
    let p_value = p_value.max(sign_test(units(first).1, 0));
    let ends = central_95(resampled).ok_or_else(undefined)?;
    Ok(Test::new("paired bootstrap", difference, None, p_value).between(ends))
}

/// Nadeau and Bengio's corrected resampled t-test, from the difference on each split and the ratio
/// of a split's test rows to its training rows.
pub fn corrected_t_test(differences: &[f64], test_to_training: f64) -> Result<Test> {
    const NAME: &str = "corrected resampled t-test";
    let valid = test_to_training.is_finite() && test_to_training >= 0.0;
    ensure!(valid, Input, "the ratio of test to training rows must be finite and not negative");
    let Some((difference, variance)) = mean(differences.iter().copied()).zip(variance(differences))
    else {
        return Err(Error::Input("a t-test needs finite differences on two splits or more".into()));
    };
    let splits = differences.len() as f64;
    let error = (variance * (1.0 / splits + test_to_training)).sqrt();
    if error < NEGLIGIBLE {
        let independent = splits / (1.0 + splits * test_to_training);
        return Ok(Test::unanimous(NAME, difference, independent.ceil() as usize));
    }
    let (t, reach) = (difference / error, t_point(splits - 1.0) * error);
    Ok(Test::new(NAME, difference, Some(t), t_tails(t, splits - 1.0))
        .between([difference - reach, difference + reach]))
}

/// Dietterich's 5×2 cross-validated t-test, from the differences on the two folds of five
/// shuffles. By its definition the statistic's numerator is the very first difference.
pub fn five_by_two(differences: &[[f64; 2]; 5]) -> Result<Test> {
    const NAME: &str = "5×2 cross-validated t-test";
    let difference = mean(differences.as_flattened().iter().copied())
        .ok_or_else(|| Error::Input("the differences must be finite".into()))?;
    let error = (differences.iter().map(|[a, b]| (a - b).powi(2) / 2.0).sum::<f64>() / 5.0).sqrt();
    Ok(match ratio(differences[0][0], error).filter(|_| error >= NEGLIGIBLE) {
        Some(t) => Test::new(NAME, difference, Some(t), t_tails(t, 5.0)),
        None => Test::unanimous(NAME, difference, 5),
    })
}

/// Holm's correction: p-values, in their order, that allow for there being several.
pub fn holm(p_values: &[f64]) -> Vec<f64> {
    let mut order: Vec<_> = (0..p_values.len()).collect();
    order.order_by(|&a, &b| p_values[a].total_cmp(&p_values[b]));
    let (mut corrected, mut highest) = (vec![0.0; order.len()], 0.0f64);
    for (rank, &at) in order.iter().enumerate() {
        highest = highest.max((p_values[at] * (order.len() - rank) as f64).min(1.0));
        corrected[at] = highest;
    }
    corrected
}

fn check_paired(first: &Answers, second: &Answers) -> Result<()> {
    let same = first.truth == second.truth
        && first.scoring == second.scoring
        && first.weights == second.weights
        && first.groups == second.groups;
    ensure!(same, Input, "a paired test needs two sets of predictions for the same rows");
    Ok(())
}

/// The chance that a fair coin splits this unevenly.
fn sign_test(heads: usize, tails: usize) -> f64 {
    let (fewer, more) = (heads.min(tails) as f64, heads.max(tails) as f64);
    if more - fewer <= 1.0 { 1.0 } else { 2.0 * beta_reg(more, fewer + 1.0, 0.5) }
}

fn t_tails(t: f64, freedom: f64) -> f64 {
    StudentsT::new(0.0, 1.0, freedom).map_or(1.0, |student| 2.0 * student.sf(t.abs()))
}
