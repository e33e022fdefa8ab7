//! 95% intervals, for one test set and for several splits.

use std::fmt;

use serde::{Deserialize, Serialize};
use statrs::distribution::{ContinuousCDF, StudentsT};

use super::metric_cache::{MetricCache, bootstrap, units};
use super::{Answers, Metric, mean, ratio, variance};
use crate::{Context, Result};

/// The normal distribution's 97.5% point.
pub(super) const Z: f64 = 1.959_963_984_540_054;

/// The bootstrap can only redraw the mistakes that it has seen, so with fewer it is too sure.
const FEWEST_MISTAKES: f64 = 5.0;

/// A metric's value and its 95% interval. What is undefined is `None`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Estimate {
    /// The value.
    pub value: Option<f64>,
    /// The interval's lower end.
    pub low: Option<f64>,
    /// Its upper end.
    pub high: Option<f64>,
    /// How it was found.
    pub interval: Option<IntervalMethod>,
}

/// How an interval was found.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum IntervalMethod {
    /// Wilson's score interval, on the effective number of rows.
    Wilson,
    /// The normal interval with DeLong's variance.
    Delong,
    /// Percentiles over resampled rows or groups.
    Bootstrap,
    /// From the variance between splits, with Nadeau and Bengio's correction for their overlap.
    NadeauBengio,
    /// That of the rows, widened by how much more the periods differ than their rows explain.
    Periods,
}

impl fmt::Display for IntervalMethod {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Wilson => "Wilson",
            Self::Delong => "DeLong",
            Self::Bootstrap => "bootstrap",
            Self::NadeauBengio => "Nadeau-Bengio",
            Self::Periods => "between-period",
        })
    }
}

impl Estimate {
    fn new(value: f64, interval: Option<([f64; 2], IntervalMethod)>) -> Self {
        let interval = interval.filter(|(ends, _)| ends.iter().all(|end| end.is_finite()));
        Self {
            value: Some(value),
            low: interval.map(|([low, _], _)| low.min(value)),
            high: interval.map(|([_, high], _)| high.max(value)),
            interval: interval.map(|(_, method)| method),
        }
    }
}

/// An estimate of each of the cache's metrics, from rows that one model predicted.
pub(super) fn of_test_set(cache: &MetricCache, cx: &Context) -> Result<Vec<Estimate>> {
    let answers = cache.answers;
    let count = cache.affordable_readings().clamp(200, 1000);
    let resamples = bootstrap(answers, count, cx, |weights| cache.read_weighted(weights))?;
    let (independent, units) = (answers.groups.is_none(), units(answers).1 as f64);
    let estimate = |at: usize, metric: Metric, value: f64| {
        let rows = effective_rows(metric, answers).map(|rows| rows.min(units));
        let by_wilson = || Some((wilson(metric, value, rows?), IntervalMethod::Wilson));
        let share = to_share(metric, value);
        let nearly_flawless = rows.is_some_and(|rows| rows * (1.0 - share) < FEWEST_MISTAKES);
        let interval = match metric {
            Metric::RocAuc if independent => cache.delong_errors().map(|errors| {
                let reach = Z * errors.iter().map(|error| error * error).sum::<f64>().sqrt();
                ([(value - reach).max(0.0), (value + reach).min(1.0)], IntervalMethod::Delong)
            }),
            _ if nearly_flawless || (independent && is_share(metric, answers)) => by_wilson(),
            _ => central_95(resamples.iter().filter_map(|values| values[at]).collect())
                .map(|ends| (ends, IntervalMethod::Bootstrap)),
        };
        // Flawless answers do not vary when resampled, yet few rows prove little.
        let has_width = |([low, high], _): &([f64; 2], _)| high - low > 1e-12;
        Estimate::new(value, interval.filter(has_width).or_else(by_wilson))
    };
    let readings = cache.metrics.iter().zip(cache.read()).enumerate();
    Ok(readings
        .map(|(at, (&metric, value))| value.map(|v| estimate(at, metric, v)).unwrap_or_default())
        .collect())
}

/// An estimate of each metric from `splits`, whose rows `pooled` holds in turn.
pub(super) fn of_splits(
    pooled: &MetricCache,
    splits: &[Answers],
    training_rows: f64,
    cx: &Context,
) -> Result<Vec<Estimate>> {
    // Nadeau and Bengio's s²(1/J + n_test/n_train), as a multiple of the naive s²/J.
    let inflation = 1.0 + pooled.answers.rows() as f64 / training_rows;
    let without_each = leave_splits_out(pooled, splits, cx)?;
    let by_split = rank_each_split(pooled, splits, cx)?;
    let estimate = |(at, (&metric, value)): (usize, (&Metric, Option<f64>))| {
        let column = |rows: &[Vec<Option<f64>>], at: usize| -> Vec<f64> {
            rows.iter().filter_map(|values| values[at]).collect()
        };
        let ranked = RANKED.iter().position(|&ranked| ranked == metric);
        let (value, naive, count) = match ranked.zip(by_split.as_ref()) {
            Some((at, by_split)) => {
                let values = column(by_split, at);
                let count = values.len() as f64;
                (mean(values.iter().copied())?, variance(&values).map(|v| v / count), count)
            }
            None => {
                let values = column(&without_each, at);
                let count = values.len() as f64;
                (value?, variance(&values).map(|v| v * (count - 1.0).powi(2) / count), count)
            }
        };
        let reach = naive.map_or(0.0, |naive| t_point(count - 1.0) * (naive * inflation).sqrt());
        let (low, high) = (value - reach, value + reach);
        let ends = match effective_rows(metric, pooled.answers) {
            // A handful of splits can agree by luck, so a rate's interval also covers Wilson's on
            // the rows that the correction leaves.
            Some(rows) => {
                let [least, most] = wilson(metric, value, rows / inflation);
                let floor = if metric == Metric::Mcc { -1.0 } else { 0.0 };
                [low.min(least).max(floor), high.max(most).min(1.0)]
            }
            None => [low.max(0.0), high],
        };
        Some(Estimate::new(value, Some((ends, IntervalMethod::NadeauBengio))))
    };
    let readings = pooled.metrics.iter().zip(pooled.read()).enumerate();
    Ok(readings.map(|reading| estimate(reading).unwrap_or_default()).collect())
}

/// An estimate of each metric in a further period like these, whose rows `pooled` holds in turn.
/// This is a random-effects prediction interval (Higgins, Thompson and Spiegelhalter, 2009).
///
/// If each period had a model of its own, as the next will, a trend over them may go on. The
/// interval then reaches further on that side, by as much as the trend would move the next period.
pub(super) fn of_periods(
    pooled: &MetricCache,
    periods: &[Answers],
    are_refitted: bool,
    cx: &Context,
) -> Result<Vec<Estimate>> {
    let read = |at: usize| Ok(MetricCache::new(&periods[at], pooled.metrics).read());
    let by_period = cx.run_jobs(periods.len(), usize::MAX, read)?;
    let widened = |at: usize, of_rows: Estimate| {
        let (value, low, high) = (of_rows.value?, of_rows.low?, of_rows.high?);
        let values = Vec::from_iter(by_period.iter().filter_map(|values| values[at]));
        let count = values.len() as f64;
        let within = count * ((high - low) / (2.0 * Z)).powi(2);
        let between = (variance(&values)? - within).max(0.0);
        let reach = t_point(count - 1.0) * (between * (1.0 + 1.0 / count)).sqrt();
        let metric = pooled.metrics[at];
        let floor = if metric == Metric::Mcc { -1.0 } else { 0.0 };
        let ceiling = if metric.needs_probabilities() { f64::INFINITY } else { 1.0 };
        let trend = if are_refitted { next_less_mean(&values) } else { 0.0 };
        let low = (value - reach.hypot(value - low) + trend.min(0.0)).max(floor);
        let high = (value + reach.hypot(high - value) + trend.max(0.0)).min(ceiling);
        Some(Estimate::new(value, Some(([low, high], IntervalMethod::Periods))))
    };
    let estimates = of_test_set(pooled, cx)?.into_iter().enumerate();
    Ok(estimates.map(|(at, of_rows)| widened(at, of_rows).unwrap_or(of_rows)).collect())
}

/// How far the least-squares line through `values` lies from their mean, one step after the last.
fn next_less_mean(values: &[f64]) -> f64 {
    let middle = (values.len() - 1) as f64 / 2.0;
    let steps = (0..values.len()).map(|at| at as f64 - middle);
    let rise: f64 = steps.clone().zip(values).map(|(step, value)| step * value).sum();
    (middle + 1.0) * rise / steps.map(|step| step * step).sum::<f64>()
}

const RANKED: [Metric; 2] = [Metric::RocAuc, Metric::AveragePrecision];

/// The ranking metrics of each split, since the scores of different models need not share a
/// scale. `None` if a split lacks a class, as in leave-one-out: the pooled rows must then serve.
fn rank_each_split(
    pooled: &MetricCache,
    splits: &[Answers],
    cx: &Context,
) -> Result<Option<Vec<Vec<Option<f64>>>>> {
    let present = |answers: &Answers| answers.class_weights().iter().filter(|&&w| w > 0.0).count();
    let classes = present(pooled.answers);
    if splits.iter().any(|split| present(split) < classes) {
        return Ok(None);
    }
    cx.run_jobs(splits.len(), usize::MAX, |at| Ok(MetricCache::new(&splits[at], &RANKED).read()))
        .map(Some)
}

/// The jackknife: the metrics without each split in turn, or without each run of splits where
/// they are many. Its variance is the usual s²/J for a mean, and exists even where single splits
/// are too small to define the metric.
fn leave_splits_out(
    pooled: &MetricCache,
    splits: &[Answers],
    cx: &Context,
) -> Result<Vec<Vec<Option<f64>>>> {
    let mut starts = vec![0];
    for split in splits {
        starts.push(starts[starts.len() - 1] + split.rows());
    }
    let runs = splits.len().min(pooled.affordable_readings().max(20));
    let start = |run: usize| starts[run * splits.len() / runs];
    cx.run_jobs(runs, usize::MAX, |run| {
        let answers = pooled.answers;
        let mut weights: Vec<_> = (0..answers.rows()).map(|row| answers.weight(row)).collect();
        weights[start(run)..start(run + 1)].fill(0.0);
        Ok(pooled.read_weighted(&weights))
    })
}

/// Whether the metric is the share of some rows that are right, which is Wilson's own case.
fn is_share(metric: Metric, answers: &Answers) -> bool {
    match metric {
        Metric::Accuracy | Metric::CostAccuracy => true,
        Metric::Precision | Metric::Recall => answers.scoring.positive().is_some(),
        _ => false,
    }
}

/// How many equally weighted rows the metric rests on (Kish's effective size). `None` for the
/// losses, which are not rates.
fn effective_rows(metric: Metric, answers: &Answers) -> Option<f64> {
    let (scoring, class_weights) = (&answers.scoring, answers.class_weights());
    let total: f64 = class_weights.iter().sum();
    let positive = scoring.positive();
    let importance = |row: usize| {
        let truth = answers.truth[row];
        let is_positive = Some(truth) == positive;
        let called = answers.predicted.as_ref().is_some_and(|p| Some(p[row]) == positive);
        match (metric, positive) {
            (Metric::Accuracy, _) => 1.0,
            (Metric::CostAccuracy, _) => scoring.cost(truth as usize),
            (Metric::Precision, Some(_)) => f64::from(called),
            (Metric::Recall | Metric::AveragePrecision, Some(_)) => f64::from(is_positive),
            (Metric::F1, Some(_)) => f64::from(is_positive || called),
            (Metric::RocAuc, Some(class)) if !is_positive => {
                total / (total - class_weights[class as usize])
            }
            _ => total / class_weights[truth as usize],
        }
    };
    let weighted = (0..answers.rows()).filter(|&row| answers.weight(row) > 0.0);
    let (sum, squares) = weighted
        .map(|row| answers.weight(row) / total * importance(row))
        .fold((0.0, 0.0), |(sum, squares), weight| (sum + weight, squares + weight * weight));
    ratio(sum * sum, squares).filter(|_| !metric.needs_probabilities())
}

/// Puts a metric on the scale from 0 to 1.
fn to_share(metric: Metric, value: f64) -> f64 {
    if metric == Metric::Mcc { (value + 1.0) / 2.0 } else { value }
}

fn wilson(metric: Metric, value: f64, rows: f64) -> [f64; 2] {
    let (share, prior) = (to_share(metric, value), Z * Z / rows);
    let reach = (prior * (share * (1.0 - share) + prior / 4.0)).sqrt();
    [-reach, reach].map(|reach| {
        let end = ((share + prior / 2.0 + reach) / (1.0 + prior)).clamp(0.0, 1.0);
        if metric == Metric::Mcc { 2.0 * end - 1.0 } else { end }
    })
}

/// The 97.5% point of Student's t.
pub(super) fn t_point(freedom: f64) -> f64 {
    StudentsT::new(0.0, 1.0, freedom).map_or(f64::INFINITY, |t| t.inverse_cdf(0.975))
}

/// The 2.5% and 97.5% points, interpolated. `None` of no values.
pub(super) fn central_95(mut values: Vec<f64>) -> Option<[f64; 2]> {
    values.sort_unstable_by(f64::total_cmp);
    let last = values.len().checked_sub(1)?;
    Some([0.025, 0.975].map(|share| {
        let at = share * last as f64;
        let (below, above) = (values[at as usize], values[at.ceil() as usize]);
        below + (above - below) * at.fract()
    }))
}
