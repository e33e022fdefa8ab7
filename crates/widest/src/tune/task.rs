//! One sweep with its data: what a thread or a cluster's worker runs.

use std::sync::Arc;

use super::scorer::{CandidateScore, Scorer, waiting_bytes};
use super::{Dataset, Deadline};
use crate::learn::{Outcome, Split};
use crate::{Context, Learner, Result};

/// Splits that share no work are divided among at most this many tasks.
const MOST_SPLIT_BATCHES: usize = 16;

pub(crate) struct Task<'a, L> {
    /// The number of the [`Experiment`](super::Experiment) that it serves.
    pub(super) experiment: usize,
    pub(crate) data: &'a Dataset<'a>,
    pub(super) candidates: Vec<L>,
    pub(super) splits: Arc<[Split]>,
    pub(super) goal: Goal,
    pub(super) deadline: Deadline,
    /// Under a time limit, tasks start from the lowest rank up.
    pub(super) rank: usize,
}

#[derive(Clone)]
pub(super) enum Goal {
    /// Every candidate's score over all the splits.
    Scores(Scorer),
    /// Each split's test rows, predicted by the candidate at this position.
    Predictions(Vec<usize>),
}

pub(crate) enum Output {
    /// One for each candidate.
    Scores(Vec<CandidateScore>),
    /// One for each split.
    Predictions(Vec<Outcome>),
    OutOfTime,
}

/// The work of fitting so many candidates on these splits, in no particular unit. Most learners'
/// time grows faster than the rows, and no faster than their square.
pub(super) fn cost(candidates: usize, splits: &[Split]) -> f64 {
    candidates as f64 * splits.iter().map(|split| (split.train.len() as f64).powf(1.5)).sum::<f64>()
}

pub(super) fn splits_per_task(splits: usize, share_work: bool) -> usize {
    splits.div_ceil(if share_work { 1 } else { MOST_SPLIT_BATCHES }).max(1)
}

impl<L: Learner> Task<'_, L> {
    pub(super) fn run(&self, cx: &Context) -> Result<Output> {
        let Self { data, candidates, splits, .. } = self;
        let output = self.deadline.attempt(cx, |cx| match &self.goal {
            Goal::Scores(scorer) => scorer.score(data, candidates, splits, cx).map(Output::Scores),
            Goal::Predictions(candidate_of_split) => {
                let pairs = candidate_of_split.iter().copied().zip(0..);
                let trials = data.with_sweep(candidates, splits, |sweep| {
                    sweep.only(pairs).collect(cx, |trial| trial.outcome)
                })?;
                let outcomes = trials.into_iter().map(|(_, _, outcome)| outcome);
                outcomes.collect::<Result<_>>().map(Output::Predictions)
            }
        })?;
        Ok(output.unwrap_or(Output::OutOfTime))
    }

    pub(crate) fn cost(&self) -> f64 {
        match self.goal {
            Goal::Scores(_) => cost(self.candidates.len(), &self.splits),
            Goal::Predictions(_) => cost(1, &self.splits),
        }
    }

    /// About how much memory it needs apart from caches, with so many folds in hand at once.
    pub(super) fn bytes(&self, folds: usize) -> usize {
        let Self { data, candidates, splits, .. } = self;
        let rows = splits.iter().map(|split| split.train.len()).max().unwrap_or(0);
        let models = candidates.iter().map(|c| c.least_memory(rows, data.labels.class_count));
        let fold = rows * data.bytes_per_row() + models.sum::<usize>();
        fold * folds.min(splits.len()) + waiting_bytes(data, candidates, splits)
    }
}
