//! Splits in time, which train on the past and test on what follows.

use std::collections::HashSet;

use super::{Scheme, Split};
use crate::Result;
use crate::error::ensure;

/// Folds test on this latest share of the rows, so that every fit has the earlier half at least.
const TESTED_SHARE: f64 = 0.5;

/// The splits of `rows`, with the latest period first. Rows of one time stay on one side, so there
/// may be fewer splits than folds. A test row whose group is among the training rows is left out.
pub(super) fn splits(
    scheme: Scheme,
    rows: &[usize],
    times: &[f64],
    groups: Option<&[u32]>,
) -> Result<Vec<Split>> {
    let (tested_share, periods) = match scheme {
        Scheme::Holdout(share) => (share, 1),
        Scheme::Folds(count) => (TESTED_SHARE, count),
        Scheme::LeaveOneOut | Scheme::Bootstrap => (0.0, 0),
    };
    ensure!(periods > 0, Parameter, "splits in time are a holdout or folds, and no other kind");
    let starts = period_starts(rows.iter().map(|&row| times[row]), tested_share, periods);
    let split = |(at, &start): (usize, &f64)| {
        let end = starts.get(at + 1).copied().unwrap_or(f64::INFINITY);
        let during = |from: f64, to: f64| {
            Vec::from_iter(rows.iter().copied().filter(|&row| (from..to).contains(&times[row])))
        };
        let train = during(f64::NEG_INFINITY, start);
        let mut test = during(start, end);
        if let Some(groups) = groups {
            let seen = HashSet::<u32>::from_iter(train.iter().map(|&row| groups[row]));
            test.retain(|&row| !seen.contains(&groups[row]));
        }
        Split::new(train, test)
    };
    let splits = starts.iter().enumerate().rev().map(split);
    Ok(splits.filter(|split| !split.test.is_empty()).collect())
}

/// The rising times at which the periods start that divide the latest `share` of the rows evenly.
/// Unless that share is 1, the earliest time is in none of them.
pub(crate) fn period_starts(
    times: impl Iterator<Item = f64>,
    share: f64,
    periods: usize,
) -> Vec<f64> {
    let mut sorted = Vec::from_iter(times);
    sorted.sort_unstable_by(f64::total_cmp);
    let earliest = if share < 1.0 { sorted.partition_point(|&time| time == sorted[0]) } else { 0 };
    let start = |period: usize| {
        let later = share * (periods - period) as f64 / periods as f64;
        let position = ((1.0 - later) * sorted.len() as f64).round() as usize;
        sorted.get(position.min(sorted.len() - 1).max(earliest)).copied()
    };
    let mut starts = Vec::from_iter((0..periods).filter_map(start));
    starts.dedup();
    starts
}
