//! What answering without looking at the row achieves.

use serde::{Deserialize, Serialize};

use super::tally::Tally;
use super::{Metric, Scoring, mean, ratio};
use crate::learn::first_largest;

/// What the mistakes cost, beside the cheapest constant answer.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Cost {
    /// The mean cost of a row.
    pub per_row: f64,
    /// The same, when every row gets the cheapest constant answer.
    pub constant_per_row: f64,
    /// That answer.
    pub constant_class: u32,
}

impl Cost {
    /// `None` unless costs were given.
    pub(super) fn new(tally: &Tally, scoring: &Scoring) -> Option<Self> {
        let costs = scoring.costs()?;
        let per_row = |tally: &Tally| {
            let missed = |class: usize| costs[class] * (tally.actual[class] - tally.right[class]);
            ratio((0..costs.len()).map(missed).sum(), tally.actual.iter().sum())
        };
        let at_stake: Vec<_> = costs.iter().zip(&tally.actual).map(|(c, rows)| c * rows).collect();
        let cheapest = first_largest(&at_stake);
        Some(Self {
            per_row: per_row(tally)?,
            constant_per_row: per_row(&Tally::constant(&tally.actual, cheapest))?,
            constant_class: cheapest as u32,
        })
    }
}

/// The best value that one answer for all rows reaches, on classes of the given weights. For the
/// losses that answer is the classes' shares.
pub(super) fn best_constant(metric: Metric, weights: &[f64], scoring: &Scoring) -> Option<f64> {
    let total: f64 = weights.iter().sum();
    let share = |class: usize| ratio(weights[class], total).filter(|&share| share > 0.0);
    let shares = || (0..weights.len()).filter_map(share);
    match metric {
        Metric::Mcc => (shares().count() > 1).then_some(0.0),
        Metric::RocAuc => scoring.concerned().filter_map(share).any(|s| s < 1.0).then_some(0.5),
        Metric::AveragePrecision => mean(scoring.concerned().filter_map(share)),
        Metric::LogLoss => Some(shares().map(|share| share * (1.0 / share).ln()).sum()),
        Metric::Brier => {
            let squares: f64 = shares().map(|share| share * (1.0 - share)).sum();
            Some(if weights.len() == 2 { squares / 2.0 } else { squares })
        }
        _ => (0..weights.len())
            .filter_map(|class| Tally::constant(weights, class).value(metric, scoring))
            .reduce(f64::max),
    }
}
