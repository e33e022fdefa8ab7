//! Choosing parameters and a decision rule on many sets of rows at once. Each has a study of its
//! own, and the units of all the studies go to one pool.

use std::sync::Mutex;

use super::grid::configured;
use super::study::Study;
use super::task::{Goal, Output, Task, splits_per_task};
use super::{Dataset, Deadline, Decision, Parameters, Pool, Search, Tuning, out_of_time, race};
use crate::compute::lock;
use crate::learn::{Outcome, Split};
use crate::{Context, Error, Learner, Result, Warning};

/// The share of a choice's time that goes to the search, if a rule is to be tuned after it.
const SEARCH_TIME_SHARE: f64 = 0.75;

/// Choices are made side by side until their rows add up to this many, since each holds its splits.
const MOST_ROWS_AT_ONCE: usize = 1 << 21;

/// A search with its data: one model of a job.
pub(crate) struct Experiment<'a, L> {
    /// Tells it from the job's other experiments.
    pub(crate) number: usize,
    pub(crate) search: &'a Search<L>,
    pub(crate) data: &'a Dataset<'a>,
}

impl<L> Clone for Experiment<'_, L> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<L> Copy for Experiment<'_, L> {}

/// All that is settled before a model is fitted.
#[derive(Clone)]
pub(crate) struct Choice<L> {
    pub(crate) learner: L,
    pub(crate) parameters: Parameters,
    pub(crate) decision: Decision,
    /// Absent if there was nothing to choose, or no split or no time to choose on.
    pub(crate) tuning: Option<Tuning>,
    /// What the time limit left out.
    pub(crate) cut_short: Option<Warning>,
}

/// One running search with its inner splits.
pub(super) struct PendingChoice<'a, L> {
    experiment: Experiment<'a, L>,
    inner_splits: Vec<Split>,
    /// The middle of the grid, for when there is no winner.
    centre: Parameters,
    races: bool,
    pub(super) study: Option<Study>,
}

impl<'a, L: Learner> Experiment<'a, L> {
    /// Chooses for a model that will be fitted on `rows`, from those rows and any validation rows
    /// alone.
    pub(crate) fn choose(
        self,
        rows: &[usize],
        deadline: Deadline,
        pool: &mut Pool<L>,
        cx: &Context,
    ) -> Result<Choice<L>> {
        choose_all(&[(self, rows)], deadline, pool, cx)?.remove(0)
    }

    /// The middle of the grid, under the rule that needs no tuning.
    pub(crate) fn untuned(self, rows: &[usize]) -> Result<Choice<L>> {
        let parameters = self.search.grid(self.data, rows)?.centre();
        Ok(Choice {
            learner: configured(&self.search.learner, &parameters)?,
            parameters,
            decision: self.search.policy(self.data).fixed(),
            tuning: None,
            cut_short: None,
        })
    }

    /// With `scores_lone_candidate`, even a grid of one candidate is scored.
    pub(super) fn begin(
        self,
        rows: &[usize],
        scores_lone_candidate: bool,
        deadline: Deadline,
        cx: &Context,
    ) -> Result<PendingChoice<'a, L>> {
        let Self { search, data, .. } = self;
        let grid = search.grid(data, rows)?;
        let size = grid.points().len();
        let searches = scores_lone_candidate || size > 1;
        let inner_splits = match searches || search.tunes_rule_on_splits(data) {
            true => data.inner_splits(&search.splitter, rows, cx.seed())?,
            false => Vec::new(),
        };
        let centre = grid.centre();
        let study = (searches && !inner_splits.is_empty())
            .then(|| search.study(data, grid, &inner_splits, deadline, cx.seed()));
        Ok(PendingChoice {
            experiment: self,
            inner_splits,
            centre,
            races: search.races(data, size),
            study,
        })
    }

    /// Tasks that fit `choices[at]` on `splits[at]` and predict its test rows, in the splits' order.
    pub(super) fn prediction_tasks(
        self,
        choices: &[&Choice<L>],
        splits: &[Split],
        deadline: Deadline,
        threads: usize,
    ) -> Vec<Task<'a, L>> {
        let each = deadline.share(1.0 / splits.len().div_ceil(threads) as f64);
        // On shared features a learner can share work between splits.
        let size = splits_per_task(splits.len(), self.data.shared_by(splits).is_some());
        let task = |(choices, splits): (&[&Choice<L>], &[Split])| {
            let mut distinct: Vec<&Choice<L>> = Vec::new();
            let mut candidate_of_split = Vec::new();
            for &choice in choices {
                let known = distinct.iter().position(|other| other.parameters == choice.parameters);
                candidate_of_split.push(known.unwrap_or(distinct.len()));
                distinct.extend(known.is_none().then_some(choice));
            }
            Task {
                experiment: self.number,
                data: self.data,
                candidates: distinct
                    .iter()
                    .map(|choice| each.granted_to(&choice.learner))
                    .collect(),
                splits: splits.into(),
                goal: Goal::Predictions(candidate_of_split),
                deadline: deadline.at_hard_stop(),
                rank: 0,
            }
        };
        choices.chunks(size).zip(splits.chunks(size)).map(task).collect()
    }
}

/// The choice of each experiment on its rows, or why it has none. Only a cancellation, or a
/// checkpoint that cannot be written, fails them all.
pub(super) fn choose_all<L: Learner>(
    wanted: &[(Experiment<L>, &[usize])],
    deadline: Deadline,
    pool: &mut Pool<L>,
    cx: &Context,
) -> Result<Vec<Result<Choice<L>>>> {
    let most_rows = wanted.iter().map(|(_, rows)| rows.len()).max().unwrap_or(0);
    let batches: Vec<_> = wanted.chunks((MOST_ROWS_AT_ONCE / most_rows.max(1)).max(1)).collect();
    let mut choices = Vec::new();
    for (at, batch) in batches.iter().enumerate() {
        let deadline = deadline.share(1.0 / (batches.len() - at) as f64);
        let cx = cx.part(at as f64 / batches.len() as f64, (at + 1) as f64 / batches.len() as f64);
        let tunes_rule = batch.iter().any(|(e, _)| e.search.tunes_rule_on_splits(e.data));
        let share = if tunes_rule { SEARCH_TIME_SHARE } else { 1.0 };
        let search_deadline = deadline.share(share);
        let mut pending = cx.run_jobs(batch.len(), usize::MAX, |at| {
            let (experiment, rows) = batch[at];
            Ok(experiment.begin(rows, false, search_deadline, &cx))
        })?;
        let searches = pending.iter().flatten().any(|search| search.study.is_some());
        let searched = if searches { share } else { 0.0 };
        run_studies(&mut pending, pool, &cx.part(0.0, searched))?;
        choices.extend(tune_rules(pending, deadline, pool, &cx.part(searched, 1.0))?);
    }
    Ok(choices)
}

/// Asks every study for its units, runs them all, and tells each its scores, until none asks for
/// more. A choice whose work fails as a whole becomes that error.
pub(super) fn run_studies<L: Learner>(
    pending: &mut [Result<PendingChoice<L>>],
    pool: &mut Pool<L>,
    cx: &Context,
) -> Result<()> {
    let mut done = 0.0;
    loop {
        let mut tasks = Vec::new();
        // The pending choice and the unit that each task serves.
        let mut origins = Vec::new();
        let mut later_cost = 0.0;
        for (at, slot) in pending.iter_mut().enumerate() {
            let Ok(PendingChoice { experiment, study: Some(study), .. }) = slot else { continue };
            match experiment.ask(study, pool.executor.shares_threads(), cx.seed()) {
                Ok(asked) => {
                    later_cost += if asked.is_empty() { 0.0 } else { study.later_cost() };
                    origins.extend((0..asked.len()).map(|unit| (at, unit)));
                    tasks.extend(asked);
                }
                Err(error) => *slot = Err(error),
            }
        }
        if tasks.is_empty() {
            cx.report(1.0);
            return Ok(());
        }
        let cost: f64 = tasks.iter().map(Task::cost).sum();
        let done_after = done + (1.0 - done) * cost / (cost + later_cost);
        let pending = Mutex::new(&mut *pending);
        pool.run(&tasks, &cx.part(done, done_after), &|task, output| {
            let (at, unit) = origins[task];
            match (&mut lock(&pending)[at], output) {
                (Ok(PendingChoice { study: Some(study), .. }), Ok(Output::Scores(scores))) => {
                    study.tell(unit, scores)?;
                }
                (slot, Err(error)) => *slot = Err(error),
                _ => {}
            }
            Ok(())
        })?;
        done = done_after;
    }
}

/// Gives each winner its rule. Where that is tuned, the winner predicts the inner splits as the
/// final model will predict, with probabilities of its own.
fn tune_rules<L: Learner>(
    pending: Vec<Result<PendingChoice<L>>>,
    deadline: Deadline,
    pool: &mut Pool<L>,
    cx: &Context,
) -> Result<Vec<Result<Choice<L>>>> {
    let share = 1.0 / pending.len() as f64;
    let mut winners = Vec::new();
    for search in pending {
        winners.push(match search.and_then(|found| found.winner(deadline.share(share), cx)) {
            Err(Error::Cancelled) => return Err(Error::Cancelled),
            winner => winner,
        });
    }
    let tasks = winners.iter().map(|winner| match winner {
        Ok((search, choice)) => {
            let splits = &search.inner_splits;
            let choices = vec![choice; splits.len()];
            search.experiment.prediction_tasks(&choices, splits, deadline, cx.threads())
        }
        Err(_) => Vec::new(),
    });
    let outcomes = predict_all(tasks.collect(), pool, cx)?;
    let with_rule = |winner: Result<(PendingChoice<L>, Choice<L>)>,
                     outcomes: Result<Option<Vec<Outcome>>>| {
        let (PendingChoice { experiment, inner_splits, .. }, mut choice) = winner?;
        let Experiment { search, data, .. } = experiment;
        match outcomes? {
            Some(outcomes) => {
                let predictions = outcomes.iter().map(|outcome| &outcome.test);
                choice.decision = search.policy(data).tuned(data, &inner_splits, predictions)?;
            }
            None => choice.cut_short = Some(out_of_time("the decision rule is untuned")),
        }
        Ok(choice)
    };
    Ok(winners
        .into_iter()
        .zip(outcomes)
        .map(|(winner, outcomes)| with_rule(winner, outcomes))
        .collect())
}

impl<L: Learner> PendingChoice<'_, L> {
    /// The study's winner, with the inner splits cut to those that its rule is to be tuned on.
    fn winner(mut self, deadline: Deadline, cx: &Context) -> Result<(Self, Choice<L>)> {
        let Experiment { search, data, .. } = self.experiment;
        let tuning = self.study.as_ref().map(Study::result).transpose()?.flatten();
        let best = tuning.as_ref().map(|tuning| &tuning.candidates[0].parameters);
        let parameters = best.unwrap_or(&self.centre).clone();
        let learner = configured(&search.learner, &parameters)?;
        let mut cut_short = self.study.take().and_then(|study| study.cut_short());

        let policy = search.policy(data);
        let splits = &mut self.inner_splits;
        if !search.tunes_rule_on_splits(data) {
            splits.clear();
        } else if self.races {
            splits.truncate(race::enough_splits(&data.labels, splits));
        }
        if let Some(Split { train, test }) = splits.first() {
            let each = deadline.share(1.0 / splits.len() as f64);
            if let Some(size) = data.affordable_rows(&learner, (train, test.len()), each, cx)? {
                data.cut_training(splits, size, cx.seed());
                let sampled = out_of_time(format!("the threshold comes from fits of {size} rows"));
                cut_short = cut_short.or(Some(sampled));
            }
        }
        Ok((self, Choice { learner, parameters, decision: policy.fixed(), tuning, cut_short }))
    }
}

/// Runs several lists of [prediction tasks](Experiment::prediction_tasks) in one pool. Each list
/// gives its splits' outcomes, or `None` if time ran out, or its first error.
pub(super) fn predict_all<L: Learner>(
    lists: Vec<Vec<Task<L>>>,
    pool: &mut Pool<L>,
    cx: &Context,
) -> Result<Vec<Result<Option<Vec<Outcome>>>>> {
    let lengths: Vec<usize> = lists.iter().map(Vec::len).collect();
    let tasks: Vec<_> = lists.into_iter().flatten().collect();
    let outputs = Mutex::new(Vec::from_iter(tasks.iter().map(|_| Ok(Output::OutOfTime))));
    pool.run(&tasks, cx, &|task, output| {
        lock(&outputs)[task] = output;
        Ok(())
    })?;
    let mut outputs = std::mem::take(&mut *lock(&outputs)).into_iter();
    let join = |length: usize| {
        let mut outcomes = Vec::new();
        for output in outputs.by_ref().take(length).collect::<Vec<_>>() {
            let Output::Predictions(more) = output? else { return Ok(None) };
            outcomes.extend(more);
        }
        Ok(Some(outcomes))
    };
    Ok(lengths.into_iter().map(join).collect())
}
