//! The gains table: what acting on the likeliest rows would catch.

use serde::{Deserialize, Serialize};

use super::Answers;
use super::ranking::{Ranking, Step};

const PARTS: usize = 10;

/// What a share of the rows holds, if they are those likeliest to be positive. Rows that tie at
/// its edge count in proportion.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Gain {
    /// The share of all rows.
    pub share: f64,
    /// The share of all positive rows that are among them.
    pub recall: f64,
    /// The share of them that are positive.
    pub precision: f64,
    /// How many times as many positive rows they hold as a random choice would.
    pub lift: f64,
}

/// For each tenth more of the rows; none if the ranking has no positive row.
pub(super) fn gains(answers: &Answers, ranking: &Ranking) -> Vec<Gain> {
    let steps = ranking.steps(answers);
    let Some(&total) = steps.last().filter(|total| total.hits > 0.0) else { return Vec::new() };
    let gain = |part: usize| {
        let share = part as f64 / PARTS as f64;
        let called = share * total.called();
        let at = steps.partition_point(|step| step.called() < called).min(steps.len() - 1);
        let before = at.checked_sub(1).map_or(Step::default(), |at| steps[at]);
        let along = (called - before.called()) / (steps[at].called() - before.called());
        let hits = before.hits + along.min(1.0) * (steps[at].hits - before.hits);
        let recall = hits / total.hits;
        Gain { share, recall, precision: hits / called, lift: recall / share }
    };
    (1..=PARTS).map(gain).filter(|gain| gain.precision.is_finite()).collect()
}
