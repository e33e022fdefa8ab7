//! From a row's neighbours to the shares of the classes.

use super::Vote;
use crate::learn::Settings;
use crate::{Matrix, Prediction};

/// Less than this share of the wanted weight is rounding, and brings in no further neighbour.
const ROUNDING: f64 = 1e-12;

/// The vote of one class's rows at one distance from a query: their total weight.
#[derive(Clone, Copy)]
pub(super) struct Ballot {
    pub(super) distance: f64,
    pub(super) weight: f64,
    pub(super) class: u32,
}

/// Leaves one ballot for each class among those from `start` on.
pub(super) fn merge_by_class(ballots: &mut Vec<Ballot>, start: usize) {
    if ballots.len() <= start + 1 {
        return;
    }
    ballots[start..].sort_by_key(|ballot| ballot.class);
    let mut last = start;
    for at in start + 1..ballots.len() {
        if ballots[at].class == ballots[last].class {
            ballots[last].weight += ballots[at].weight;
        } else {
            last += 1;
            ballots[last] = ballots[at];
        }
    }
    ballots.truncate(last + 1);
}

/// The ballots of some rows, each row's by rising distance.
#[derive(Default)]
pub(super) struct Neighborhoods {
    pub(super) ballots: Vec<Ballot>,
    /// Where each row's ballots end.
    pub(super) ends: Vec<usize>,
}

impl Neighborhoods {
    pub(super) fn rows(&self) -> impl Iterator<Item = &[Ballot]> {
        let starts = [0].into_iter().chain(self.ends.iter().copied());
        starts.zip(&self.ends).map(|(start, &end)| &self.ballots[start..end])
    }
}

/// Which neighbours vote, and what their votes count.
#[derive(Clone, Copy, Debug)]
pub(super) struct VoteRule {
    /// The weight of the rows that vote.
    pub(super) count: usize,
    pub(super) vote: Vote,
    /// Of Gaussian votes. Without one it is the distance of the farthest voter.
    pub(super) bandwidth: Option<f64>,
}

impl VoteRule {
    pub(super) fn new(settings: &Settings) -> Self {
        let vote = Vote::named(settings.word("weights")).expect("a checked word");
        let count = settings.number("n_neighbors") as usize;
        Self { count, vote, bandwidth: settings.optional_number("bandwidth") }
    }

    /// Appends the share of each class in each row's vote.
    pub(super) fn count_votes(
        &self,
        neighborhoods: &Neighborhoods,
        class_weights: &[f64],
        shares: &mut Vec<f64>,
    ) {
        neighborhoods.rows().for_each(|ballots| self.count_row(ballots, class_weights, shares));
    }

    /// Appends the share of each class in one row's vote.
    pub(super) fn count_row(&self, ballots: &[Ballot], class_weights: &[f64], out: &mut Vec<f64>) {
        let start = out.len();
        out.resize(start + class_weights.len(), 0.0);
        let shares = &mut out[start..];
        // The rows that tie for the last place share what is left of it.
        let wanted = self.count as f64;
        let mut voters = 0;
        let mut last_tie = 0;
        let mut part = 1.0;
        let mut left = wanted;
        for tie in ballots.chunk_by(|a, b| a.distance == b.distance) {
            let weight: f64 = tie.iter().map(|ballot| ballot.weight).sum();
            last_tie = voters;
            voters += tie.len();
            if weight > left {
                part = left / weight;
            }
            left -= weight;
            if left <= ROUNDING * wanted {
                break;
            }
        }
        let nearest = ballots[0].distance;
        let farthest = ballots[voters - 1].distance;
        let width = self.bandwidth.unwrap_or(farthest);
        for (at, &Ballot { distance, weight, class }) in ballots[..voters].iter().enumerate() {
            // Votes are relative to the nearest, so they cannot all underflow, and none overflows.
            let strength = match self.vote {
                Vote::Distance if distance > nearest => nearest / distance,
                Vote::Gaussian if distance > nearest => {
                    (-((distance - nearest) / width) * ((distance + nearest) / width)).exp()
                }
                _ => 1.0,
            };
            shares[class as usize] += strength * if at < last_tie { weight } else { part * weight };
        }
        shares.iter_mut().zip(class_weights).for_each(|(share, weight)| *share *= weight);
        let total: f64 = shares.iter().sum();
        shares.iter_mut().for_each(|share| *share /= total);
    }
}

/// The prediction from the shares of the classes, whose weights in training were `totals`.
pub(super) fn prediction(shares: Vec<f64>, totals: &[f64]) -> Prediction {
    let shares = Matrix::new(shares.len() / totals.len(), totals.len(), shares);
    Prediction::of_shares(shares.expect("whole rows"), |class| totals[class] > 0.0)
}
