//! A search's settings, and the choices that it makes.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use super::contest::Contest;
use super::dataset::Request;
use super::grid::{Grid, configured};
use super::{
    Checkpoint, Dataset, Deadline, Decision, Fingerprint, Parameters, Policy, Strategy, Threshold,
    Tuned, Tuning, out_of_time, race,
};
use crate::error::ensure;
use crate::evaluate::{Metric, Scoring};
use crate::learn::{Axis, Split, Splitter};
use crate::{Context, Error, Learner, Result, Warning};

/// The flag by which a learner fits probabilities at extra cost.
pub(crate) const PROBABILITY: &str = "probability";

/// The share of a choice's time that goes to the search, if a threshold is to be tuned after it.
const BEFORE_THRESHOLD: f64 = 0.75;

/// A search for the best parameters. Unless told otherwise it tries all of the learner's default
/// grid on five stratified folds, by accuracy.
#[derive(Clone)]
pub struct Search<L> {
    pub(crate) learner: L,
    axes: Vec<Axis>,
    default_grid: bool,
    pub(super) metric: Metric,
    scoring: Option<Scoring>,
    splitter: Splitter,
    pub(super) training_scores: bool,
    threshold: Option<Threshold>,
    strategy: Strategy,
    pub(super) time_limit: Option<Duration>,
    checkpoint: Option<PathBuf>,
    pub(super) opened: Option<Arc<Checkpoint>>,
}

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

impl<L: std::fmt::Debug> std::fmt::Debug for Search<L> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Search")
            .field("learner", &self.learner)
            .field("axes", &self.axes)
            .field("metric", &self.metric)
            .field("splitter", &self.splitter)
            .field("strategy", &self.strategy)
            .finish_non_exhaustive()
    }
}

impl<L: Learner> Search<L> {
    /// A search over the parameters that `learner` leaves unset.
    pub fn new(learner: L) -> Self {
        Self {
            learner,
            axes: Vec::new(),
            default_grid: true,
            metric: Metric::Accuracy,
            scoring: None,
            splitter: Splitter::folds(5),
            training_scores: false,
            threshold: None,
            strategy: Strategy::Grid,
            time_limit: None,
            checkpoint: None,
            opened: None,
        }
    }

    /// Tries these values of a parameter, in place of its default ones.
    pub fn axis(mut self, axis: Axis) -> Self {
        self.axes.retain(|earlier| earlier.name != axis.name);
        self.axes.push(axis);
        self
    }

    /// Whether parameters without a value or an axis take their default grid.
    pub fn default_grid(self, default_grid: bool) -> Self {
        Self { default_grid, ..self }
    }

    /// Ranks candidates by this metric.
    pub fn metric(self, metric: Metric) -> Self {
        Self { metric, ..self }
    }

    /// Gives the metrics a positive class or costs.
    pub fn scoring(self, scoring: Scoring) -> Self {
        Self { scoring: Some(scoring), ..self }
    }

    /// Tries candidates on these splits.
    pub fn splitter(self, splitter: Splitter) -> Self {
        Self { splitter, ..self }
    }

    /// Whether candidates are also scored on their training rows, which shows overfitting.
    pub fn training_scores(self, training_scores: bool) -> Self {
        Self { training_scores, ..self }
    }

    /// Whether to try the whole grid, or to race.
    pub fn strategy(self, strategy: Strategy) -> Self {
        Self { strategy, ..self }
    }

    /// Ends after about this long with the best so far, and a warning of what was left out.
    pub fn time_limit(self, limit: Duration) -> Self {
        Self { time_limit: Some(limit), ..self }
    }

    /// Keeps finished scores in this file, and takes up those that are there. A file from other
    /// data or settings is refused, but a custom kernel's function is not among those checked.
    pub fn checkpoint(self, path: impl Into<PathBuf>) -> Self {
        Self { checkpoint: Some(path.into()), ..self }
    }

    pub(crate) fn resuming(self, opened: Option<Arc<Checkpoint>>) -> Self {
        Self { opened, ..self }
    }

    pub(crate) fn threshold(self, threshold: Option<Threshold>) -> Self {
        Self { threshold, ..self }
    }

    /// Finds the best candidate. It fails only if every candidate does, or none ends in time.
    pub fn run(&self, data: &Dataset, cx: &Context) -> Result<Tuned<L>> {
        let (deadline, rows) = (Deadline::after(self.time_limit), data.all_rows());
        let splits = data.inner_splits(&self.splitter, &rows, cx.seed())?;
        ensure!(!splits.is_empty(), Input, "no split leaves two classes to learn from");
        let (search, grid) = (self.open(data, &[], cx)?, self.grid(data, &rows)?);
        let (tuning, cut_short) = Contest::new(&search, data, grid, deadline).run(&splits, cx)?;
        let mut tuning = tuning.ok_or_else(|| {
            Error::Parameter("no candidate was scored within the time limit; raise it".into())
        })?;
        tuning.warnings.extend(cut_short);
        Ok(Tuned { learner: configured(&self.learner, &tuning.candidates[0].parameters)?, tuning })
    }

    /// The same search with its checkpoint open, if it names one.
    pub(super) fn open(&self, data: &Dataset, outer: &[Split], cx: &Context) -> Result<Self> {
        let Some(path) = &self.checkpoint else { return Ok(self.clone()) };
        let rows = data.all_rows();
        let inner = data.inner_splits(&self.splitter, &rows, cx.seed())?;
        let settings = (self.judging(data, Fingerprint::default()).splits(outer).splits(&inner))
            .given("candidate", Grid::new(&self.learner, &self.axes, None)?.points())
            .given("strategy", [format!("{:?}", self.strategy)])
            .word(self.default_grid.into())
            .word(cx.seed());
        let prepared = data.fingerprint()?;
        let opened = Checkpoint::open(path, [prepared, settings], prepared)?;
        Ok(self.clone().resuming(Some(opened.into())))
    }

    /// Adds all that a candidate's score depends on, beside its own values, the rows and the seed.
    pub(super) fn judging(&self, data: &Dataset, start: Fingerprint) -> Fingerprint {
        let (settings, scoring) = (self.learner.settings(), self.policy(data).scoring);
        let set = settings.iter().filter(|(parameter, _)| settings.is_set(parameter.name()));
        let mut set = Vec::from_iter(set.map(|(own, value)| format!("{}={value}", own.name())));
        set.sort_unstable();
        (start.text(self.learner.kind()).given("set", set).text(self.metric.key()))
            .given("positive", scoring.positive())
            .given("cost", scoring.costs().unwrap_or_default())
            .given("threshold", self.threshold.map(|own| format!("{own:?}")))
    }

    pub(super) fn policy(&self, data: &Dataset) -> Policy {
        let scoring = self.scoring.clone().unwrap_or_else(|| Scoring::new(data.labels.class_count));
        Policy { scoring, threshold: self.threshold }
    }

    fn grid(&self, data: &Dataset, rows: &[usize]) -> Result<Grid> {
        let training = self.default_grid.then(|| data.training(rows)).transpose()?;
        Grid::new(&self.learner, &self.axes, training.as_ref())
    }

    /// The number of candidates before any growth.
    pub(crate) fn size(&self, data: &Dataset) -> Result<usize> {
        Ok(self.grid(data, &data.all_rows())?.points().len())
    }

    /// Whether so many candidates race. It goes by all the rows, and not by a split's, so that an
    /// estimate is of the procedure that makes the final choice.
    pub(crate) fn races(&self, data: &Dataset, candidates: usize) -> bool {
        self.strategy.races(data.rows, candidates)
    }

    /// Chooses the parameters and the decision for a model that will be fitted on `rows`, from
    /// those rows and any validation rows alone.
    pub(crate) fn choose(
        &self,
        data: &Dataset,
        rows: &[usize],
        deadline: Deadline,
        cx: &Context,
    ) -> Result<Choice<L>> {
        let (grid, policy) = (self.grid(data, rows)?, self.policy(data));
        let (size, tunes_threshold) = (grid.points().len(), policy.goal().is_some());
        let mut splits = match size > 1 || tunes_threshold {
            true => data.inner_splits(&self.splitter, rows, cx.seed())?,
            false => Vec::new(),
        };
        let (mut parameters, mut tuning, mut cut_short, mut share) =
            (grid.centre(), None, None, 0.0);
        if size > 1 && !splits.is_empty() {
            share = if tunes_threshold { BEFORE_THRESHOLD } else { 1.0 };
            let contest = Contest::new(self, data, grid, deadline.share(share));
            (tuning, cut_short) = contest.run(&splits, &cx.part(0.0, share))?;
            parameters = tuning.as_ref().map_or(parameters, |t| t.candidates[0].parameters.clone());
        }
        let learner = configured(&self.learner, &parameters)?;

        if self.races(data, size) {
            splits.truncate(race::enough_splits(&data.labels, &splits));
        }
        if let Some(Split { train, test }) = splits.first().filter(|_| tunes_threshold) {
            let each = deadline.share(1.0 / splits.len() as f64);
            if let Some(size) = data.affordable_rows(&learner, (train, test.len()), each, cx)? {
                data.cut_training(&mut splits, size, cx.seed());
                let sampled = out_of_time(format!("the threshold comes from fits of {size} rows"));
                cut_short = cut_short.or(Some(sampled));
            }
        }
        let decision = policy.decide(data, &splits, || {
            let candidates = std::slice::from_ref(&learner);
            let request = Request { candidates, splits: &splits, only: None, training: false };
            let trials = data.sweep(request, &cx.part(share, 1.0), |trial| trial.outcome)?;
            trials.into_iter().map(|(_, _, outcome)| Ok(outcome?.test)).collect()
        })?;
        Ok(Choice { learner, parameters, decision, tuning, cut_short })
    }
}
