//! The schedule of a race: successive halving (Jamieson and Talwalkar, 2016) over rows and splits.

use std::str::FromStr;
use std::sync::Arc;

use serde::Serialize;

use super::RowLabels;
use crate::learn::Split;
use crate::{Error, Result};

/// From one round to the next, rows grow by this factor, and candidates fall by no more.
const STEP: usize = 3;

/// No fewer candidates than this reach the last round.
const FINALISTS: usize = 3;

/// The last round takes enough splits to validate on this many rows, and on this many outside the
/// largest class.
const VALIDATION_ROWS: f64 = 4_500.0;
const VALIDATION_OTHERS: f64 = 200.0;

/// A round on a sample validates on no more rows of a split than this, or than it trains on.
const EARLY_VALIDATION_ROWS: usize = 10_000;

/// A grid is slow from this many rows, and this many rows times candidates.
const SLOW_ROWS: usize = 2_500;
const SLOW_WORK: usize = 180_000;

/// How a search goes through its candidates.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Strategy {
    /// A race where the numbers of rows and candidates make the grid slow.
    #[default]
    Auto,
    /// Every candidate on every split.
    Grid,
    /// All candidates on a small sample, the better ones on larger samples, a few on all rows, and
    /// then the winner's neighbours.
    Race,
}

impl Strategy {
    pub(super) fn races(self, rows: usize, candidates: usize) -> bool {
        let slow = rows >= SLOW_ROWS && rows.saturating_mul(candidates) >= SLOW_WORK;
        candidates > 1 && (self == Self::Race || self == Self::Auto && slow)
    }
}

impl FromStr for Strategy {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        match text.trim().to_lowercase().as_str() {
            "auto" => Ok(Self::Auto),
            "grid" => Ok(Self::Grid),
            "race" => Ok(Self::Race),
            _ => Err(Error::Parameter(format!("a search is auto, grid or race, not '{text}'"))),
        }
    }
}

/// One round, as planned.
pub(super) struct RoundPlan {
    /// How many candidates take part.
    pub(super) candidates: usize,
    /// The first of the search's splits, cut to a sample in all but the last round.
    pub(super) splits: Arc<[Split]>,
}

impl RoundPlan {
    pub(super) fn cost(&self) -> f64 {
        super::task::cost(self.candidates, &self.splits)
    }
}

/// The rounds of a race between `candidates` on `splits`.
pub(super) fn schedule(
    labels: &RowLabels,
    splits: &[Split],
    candidates: usize,
    seed: u64,
) -> Vec<RoundPlan> {
    let Some(Split { train, .. }) = splits.first() else { return Vec::new() };
    let smallest = labels.smallest_sample(train);
    let last_splits = enough_splits(labels, splits);
    let cuts_of_rows = (train.len() / smallest.max(1)).max(1).ilog(STEP);
    let cuts_of_candidates = (candidates / FINALISTS).max(1).ilog(STEP);
    let cuts = cuts_of_rows.max(cuts_of_candidates);

    // The training rows and the number of splits in each round.
    let mut sizes: Vec<_> = (0..=cuts)
        .map(|round| {
            let rows = (train.len() / STEP.pow(cuts - round)).max(smallest);
            let splits = (last_splits * (round as usize + 1)).div_ceil(cuts as usize + 1);
            (if rows < train.len() { rows } else { usize::MAX }, splits)
        })
        .collect();
    sizes.dedup();
    // With rounds to spare, the candidates fall by a smaller factor.
    let evenly = (candidates as f64 / FINALISTS as f64).powf(1.0 / (sizes.len() - 1).max(1) as f64);
    let fall = evenly.clamp(1.0, STEP as f64);
    let left_in = |round: usize| (candidates as f64 / fall.powi(round as i32)).round() as usize;

    // An early round that would drop no candidate is skipped.
    let decides = |&round: &usize| round + 1 == sizes.len() || left_in(round + 1) < left_in(round);
    let plan = |round: usize| {
        let (rows, count) = sizes[round];
        let sampled = |Split { train, test }: &Split| {
            let tested = labels.sample(test, rows.max(EARLY_VALIDATION_ROWS), seed);
            Split::new(labels.sample(train, rows, seed), tested)
        };
        RoundPlan {
            candidates: left_in(round),
            splits: splits[..count].iter().map(sampled).collect(),
        }
    };
    (0..sizes.len()).filter(decides).map(plan).collect()
}

/// How many of the splits it takes to tell close candidates apart.
pub(super) fn enough_splits(labels: &RowLabels, splits: &[Split]) -> usize {
    let others = splits.first().map_or(1.0, |split| labels.non_majority_share(&split.train));
    let wanted = VALIDATION_ROWS.max(VALIDATION_OTHERS / others);
    let mut tested = 0;
    let needed = |split: &&Split| {
        let short = (tested as f64) < wanted;
        tested += split.test.len();
        short
    };
    splits.iter().take_while(needed).count()
}
