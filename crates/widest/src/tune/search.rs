//! A search's settings, and the study and tasks that follow from them.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use super::choose::run_studies;
use super::grid::{Grid, configured};
use super::leaderboard::Leaderboard;
use super::race::{self, RoundPlan};
use super::scorer::Scorer;
use super::study::{SearchSpace, Study, Unit};
use super::task::{Goal, Task};
use super::{
    Checkpoint, Dataset, Deadline, Decision, Experiment, Parameters, Policy, Pool, Strategy,
    Threads, Threshold, Tuned,
};
use crate::data::pick;
use crate::evaluate::{Metric, Scoring};
use crate::learn::{
    Axis, CLASS_WEIGHT, Fingerprint, Split, Splitter, Validation, Value, sharing_groups,
};
use crate::{Context, Error, Learner, Result};

/// The flag by which a learner fits probabilities at extra cost.
pub(crate) const PROBABILITY: &str = "probability";

/// A search for the best parameters. Unless told otherwise it tries all of the learner's default
/// grid on five stratified folds, by accuracy.
#[derive(Clone)]
pub struct Search<L> {
    pub(crate) learner: L,
    axes: Vec<Axis>,
    default_grid: bool,
    metric: Metric,
    scoring: Option<Scoring>,
    pub(super) splitter: Splitter,
    pub(super) training_scores: bool,
    threshold: Option<Threshold>,
    /// The metric that the decision rule is tuned for, unless there is a `threshold`.
    rule_metric: Option<Metric>,
    /// Whether a smoother metric chooses among the candidates that accuracy cannot tell apart.
    breaks_ties: bool,
    strategy: Strategy,
    pub(super) time_limit: Option<Duration>,
    checkpoint_path: Option<PathBuf>,
    checkpoint: Option<Arc<Checkpoint>>,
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
            rule_metric: None,
            breaks_ties: false,
            strategy: Strategy::Grid,
            time_limit: None,
            checkpoint_path: None,
            checkpoint: None,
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
        Self { checkpoint_path: Some(path.into()), ..self }
    }

    pub(crate) fn resuming(self, checkpoint: Option<Arc<Checkpoint>>) -> Self {
        Self { checkpoint, ..self }
    }

    /// Scores each candidate under the decision rule that this policy gives it.
    pub(crate) fn deciding_by(self, Policy { scoring, threshold, tuned_for, .. }: Policy) -> Self {
        Self { scoring: Some(scoring), threshold, rule_metric: tuned_for, ..self }
    }

    pub(crate) fn breaking_ties(self, breaks_ties: bool) -> Self {
        Self { breaks_ties, ..self }
    }

    /// Finds the best candidate. It fails only if every candidate does, or none ends in time.
    pub fn run(&self, data: &Dataset, cx: &Context) -> Result<Tuned<L>> {
        let deadline = Deadline::after(self.time_limit);
        let search = self.with_open_checkpoint(data, &[], cx)?;
        let experiment = Experiment { number: 0, search: &search, data };
        let mut selection = [experiment.begin(&data.all_rows(), true, deadline, cx)];
        run_studies(&mut selection, &mut Pool::new(&Threads), cx)?;
        let [selection] = selection;
        let study = selection?
            .study
            .ok_or_else(|| Error::Input("no split leaves two classes to learn from".into()))?;
        let mut tuning = study.result()?.ok_or_else(|| {
            Error::Parameter("no candidate was scored within the time limit; raise it".into())
        })?;
        tuning.warnings.extend(study.cut_short());
        Ok(Tuned { learner: configured(&self.learner, &tuning.candidates[0].parameters)?, tuning })
    }

    /// The same search with its checkpoint open, if it names one.
    pub(super) fn with_open_checkpoint(
        &self,
        data: &Dataset,
        outer: &[Split],
        cx: &Context,
    ) -> Result<Self> {
        let Some(path) = &self.checkpoint_path else { return Ok(self.clone()) };
        let inner = data.inner_splits(&self.splitter, &data.all_rows(), cx.seed())?;
        let settings =
            (self.fingerprint(data, Fingerprint::default()).splits(outer).splits(&inner))
                .given("candidate", Grid::new(&self.learner, &self.axes, None)?.points())
                .given("strategy", [format!("{:?}", self.strategy)])
                .word(self.default_grid.into())
                .word(cx.seed());
        let prepared = data.fingerprint()?;
        let checkpoint = Checkpoint::open(path, [prepared, settings], prepared)?;
        Ok(self.clone().resuming(Some(checkpoint.into())))
    }

    /// Adds all that a candidate's score depends on, beside its own values, the rows and the seed.
    fn fingerprint(&self, data: &Dataset, start: Fingerprint) -> Fingerprint {
        let scoring = self.policy(data).scoring;
        let set = Parameters::set_in(&self.learner);
        let mut set = Vec::from_iter(set.iter().map(|(name, value)| format!("{name}={value}")));
        set.sort_unstable();
        (start.text(self.learner.kind()).given("set", set).text(self.metric.key()))
            .given("positive", scoring.positive())
            .given("cost", scoring.costs().unwrap_or_default())
            .given("threshold", self.threshold.map(|threshold| format!("{threshold:?}")))
            .given("rule", self.rule_metric)
    }

    pub(crate) fn policy(&self, data: &Dataset) -> Policy {
        let scoring = self.scoring.clone().unwrap_or_else(|| Scoring::new(data.labels.class_count));
        Policy {
            scoring,
            threshold: self.threshold,
            tuned_for: self.rule_metric,
            is_calibrated: false,
        }
    }

    pub(super) fn grid(&self, data: &Dataset, rows: &[usize]) -> Result<Grid> {
        // A learner that chooses inside its own fit has no grid to prepare the rows for.
        let chooses_itself = self.learner.prefers_full_preparation()
            && self.learner.settings().default_grid().is_empty();
        let needs_rows = self.default_grid && !chooses_itself;
        let training = needs_rows.then(|| data.training(rows)).transpose()?;
        Grid::new(&self.learner, &self.axes, training.as_ref())
    }

    /// The number of candidates before any growth.
    pub(crate) fn size(&self, data: &Dataset) -> Result<usize> {
        Ok(self.grid(data, &data.all_rows())?.points().len())
    }

    /// Whether there are parameters or a rule to choose.
    pub(super) fn has_choices(&self, data: &Dataset) -> Result<bool> {
        Ok(self.tunes_rule_on_splits(data) || self.size(data)? > 1)
    }

    /// Whether the rule takes fits of its own. A model that validates itself spares those, unless
    /// there is a validation table to use.
    pub(crate) fn tunes_rule_on_splits(&self, data: &Dataset) -> bool {
        let is_spared = self.learner.validates_itself() && data.validation.is_empty();
        self.policy(data).is_tuned() && !is_spared
    }

    /// The rule from the `validation` of what `learner` fitted on `rows`, if it is found that way.
    pub(crate) fn rule_from(
        &self,
        data: &Dataset,
        learner: &L,
        rows: &[usize],
        validation: Option<&Validation>,
    ) -> Result<Option<Decision>> {
        // Class weights move the probabilities away from the true ones.
        let class_weights = learner.settings().get(CLASS_WEIGHT.name);
        let is_calibrated = class_weights.is_none_or(|weights| *weights == Value::None);
        let policy = Policy { is_calibrated, ..self.policy(data) };
        let tune = |validation: &Validation| {
            let split = Split::new(Vec::new(), pick(rows, &validation.rows));
            policy.tuned(data, &[split], [&validation.prediction])
        };
        validation.filter(|_| data.validation.is_empty()).map(tune).transpose()
    }

    /// Whether so many candidates race. It goes by all the rows, and not by a split's, so that an
    /// estimate is of the procedure that makes the final choice.
    pub(crate) fn races(&self, data: &Dataset, candidates: usize) -> bool {
        self.strategy.races(data.rows, candidates)
    }

    /// A study of the grid on these splits.
    pub(super) fn study(
        &self,
        data: &Dataset,
        grid: Grid,
        splits: &[Split],
        deadline: Deadline,
        seed: u64,
    ) -> Study {
        let candidates = grid.points().len();
        let (strategy, plan) = match self.races(data, candidates) {
            true => (Strategy::Race, race::schedule(&data.labels, splits, candidates, seed)),
            false => (Strategy::Grid, vec![RoundPlan { candidates, splits: splits.into() }]),
        };
        // A grid that is all the user's is ranked by the user's metric alone.
        let tie_breaker = self.tie_breaker(data).filter(|_| grid.has_default_axes());
        let board = Leaderboard::new(self.metric, tie_breaker);
        Study::new(grid, plan, strategy, board, deadline, self.checkpoint.clone())
    }

    /// Accuracy moves in whole rows, and with a rare class hardly at all, so many candidates tie.
    fn tie_breaker(&self, data: &Dataset) -> Option<Metric> {
        match self.learner.has_probabilities() {
            _ if !self.breaks_ties || self.metric != Metric::Accuracy => None,
            true => Some(Metric::LogLoss),
            false => (data.labels.class_count == 2).then_some(Metric::RocAuc),
        }
    }

    /// The learner at one point, with probabilities if the metric cannot do without them.
    fn candidate(&self, point: &Parameters) -> Result<L> {
        let mut learner = configured(&self.learner, point)?;
        let is_open =
            learner.settings().get(PROBABILITY).is_some() && point.get(PROBABILITY).is_none();
        if is_open && self.metric.needs_probabilities() {
            learner.settings_mut().set(PROBABILITY, true)?;
        }
        Ok(learner)
    }
}

impl<'a, L: Learner> Experiment<'a, L> {
    /// The study's next units as tasks, in the order of their numbers.
    pub(super) fn ask(
        self,
        study: &mut Study,
        on_threads: bool,
        seed: u64,
    ) -> Result<Vec<Task<'a, L>>> {
        let Self { number: experiment, search, data } = self;
        let task = |Unit { number, points, splits, is_last_round, deadline }| {
            let candidates = points.iter().map(|point| search.candidate(point));
            let goal = Goal::Scores(Scorer {
                metric: search.metric,
                tie_breaker: search.tie_breaker(data),
                policy: search.policy(data),
                with_training: search.training_scores && is_last_round,
            });
            let candidates = candidates.collect::<Result<_>>()?;
            Ok(Task { experiment, data, candidates, splits, goal, deadline, rank: number })
        };
        // One sweep of a whole batch prepares each fold only once. But it ends all at once, and
        // would hold all the predictions that wait for calibration or for a rule.
        let ends_in_parts = study.is_interruptible();
        let waits = search.learner.settings().flag(PROBABILITY) || search.policy(data).is_tuned();
        let whole_batches = on_threads && !ends_in_parts && !waits;
        study
            .ask(&LearnerSpace { search, data, seed, whole_batches })?
            .into_iter()
            .map(task)
            .collect()
    }
}

struct LearnerSpace<'a, L> {
    search: &'a Search<L>,
    data: &'a Dataset<'a>,
    seed: u64,
    whole_batches: bool,
}

impl<L: Learner> SearchSpace for LearnerSpace<'_, L> {
    fn groups(&self, points: &[Parameters]) -> Result<Vec<Vec<usize>>> {
        if self.whole_batches {
            return Ok(vec![(0..points.len()).collect()]);
        }
        let candidates = points.iter().map(|point| self.search.candidate(point));
        let candidates = candidates.collect::<Result<Vec<L>>>()?;
        Ok(sharing_groups(&candidates, &Vec::from_iter(0..points.len())))
    }

    fn allows(&self, name: &str, value: f64) -> bool {
        self.search.learner.settings().clone().set(name, value).is_ok()
    }

    fn fingerprint(&self, splits: &[Split], is_last_round: bool) -> Fingerprint {
        let Self { search, data, seed, .. } = *self;
        let prepared = search.checkpoint.as_ref().map(|file| file.prepared).unwrap_or_default();
        let with_training = search.training_scores && is_last_round;
        search.fingerprint(data, prepared).splits(splits).word(seed).word(with_training.into())
    }
}
