//! Grid search.

use super::dataset::Request;
use super::grid::{Edge, Grid, configured};
use super::{Candidate, Dataset, Decision, Parameters, Policy, Threshold, Tuned, Tuning};
use crate::error::ensure;
use crate::evaluate::{Metric, Scoring};
use crate::learn::{Axis, Outcome, Split, Splitter, Trial};
use crate::{Context, Error, Learner, Prediction, Result, Warning, WarningKind};

/// The flag by which a learner fits probabilities at extra cost.
pub(crate) const PROBABILITY: &str = "probability";

/// Scores closer than this are tied.
const TIE: f64 = 1e-12;

/// A grid search. Unless told otherwise it tries the learner's default grid on five stratified
/// folds, by accuracy.
#[derive(Clone)]
pub struct Search<L> {
    pub(super) learner: L,
    axes: Vec<Axis>,
    default_grid: bool,
    metric: Metric,
    scoring: Option<Scoring>,
    splitter: Splitter,
    pub(super) training_scores: bool,
    threshold: Option<Threshold>,
}

/// All that is settled before a model is fitted.
#[derive(Clone)]
pub(crate) struct Choice<L> {
    pub(crate) learner: L,
    pub(crate) parameters: Parameters,
    pub(crate) decision: Decision,
    /// Absent if there was nothing to choose, or no split to choose on.
    pub(crate) tuning: Option<Tuning>,
}

/// What is kept of a trial.
enum Kept {
    /// The metric on the test rows and on the training rows.
    Scores([Option<f64>; 2]),
    /// Everything, to be scored once a threshold is known.
    Whole(Box<Outcome>),
}

struct Tried {
    candidate: Candidate,
    error: Option<Error>,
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

    pub(crate) fn threshold(self, threshold: Option<Threshold>) -> Self {
        Self { threshold, ..self }
    }

    /// Finds the best candidate. It fails only if every candidate does.
    pub fn run(&self, data: &Dataset, cx: &Context) -> Result<Tuned<L>> {
        let rows = data.all_rows();
        let splits = data.inner_splits(&self.splitter, &rows, cx.seed())?;
        ensure!(!splits.is_empty(), Input, "no split leaves two classes to learn from");
        let tuning = self.search(data, self.grid(data, &rows)?, &splits, cx)?;
        Ok(Tuned { learner: configured(&self.learner, &tuning.candidates[0].parameters)?, tuning })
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

    /// Chooses the parameters and the decision for a model that will be fitted on `rows`, from
    /// those rows and any validation rows alone.
    pub(crate) fn choose(&self, data: &Dataset, rows: &[usize], cx: &Context) -> Result<Choice<L>> {
        let (grid, policy) = (self.grid(data, rows)?, self.policy(data));
        let (searches, tunes_threshold) = (grid.points().len() > 1, policy.goal().is_some());
        let splits = match searches || tunes_threshold {
            true => data.inner_splits(&self.splitter, rows, cx.seed())?,
            false => Vec::new(),
        };
        let share = if searches { 1.0 - 0.25 * f64::from(tunes_threshold) } else { 0.0 };
        let (parameters, tuning) = if searches && !splits.is_empty() {
            let tuning = self.search(data, grid, &splits, &cx.part(0.0, share))?;
            (tuning.candidates[0].parameters.clone(), Some(tuning))
        } else {
            (grid.centre(), None)
        };
        let learner = configured(&self.learner, &parameters)?;
        let decision = policy.decide(data, &splits, || {
            let candidates = std::slice::from_ref(&learner);
            let request = Request { candidates, splits: &splits, only: None, training: false };
            let trials = data.sweep(request, &cx.part(share, 1.0), |trial| trial.outcome)?;
            trials.into_iter().map(|(_, _, outcome)| Ok(outcome?.test)).collect()
        })?;
        Ok(Choice { learner, parameters, decision, tuning })
    }

    fn search(
        &self,
        data: &Dataset,
        mut grid: Grid,
        splits: &[Split],
        cx: &Context,
    ) -> Result<Tuning> {
        let mut tried: Vec<Tried> = Vec::new();
        let (mut from, mut to) = (0.0, 0.9);
        loop {
            // Growth only adds points, so those that were tried keep their order among them.
            let (points, mut old) = (grid.points(), tried.into_iter().peekable());
            let known: Vec<_> =
                points.iter().map(|p| old.next_if(|t| t.candidate.parameters == *p)).collect();
            let new = points.into_iter().zip(&known).filter(|(_, known)| known.is_none());
            let new: Vec<_> = new.map(|(point, _)| point).collect();
            let mut new = self.try_all(data, new, splits, &cx.part(from, to))?.into_iter();
            tried = known.into_iter().filter_map(|known| known.or_else(|| new.next())).collect();

            let top = tried.iter().map(|t| self.merit(&t.candidate)).fold(f64::MIN, f64::max);
            let tied = tried.iter().map(|t| &t.candidate).filter(|c| self.merit(c) >= top - TIE);
            let tied: Vec<_> = tied.map(|candidate| &candidate.parameters).collect();
            let Some(&best) = tied.first() else { return Err(self.why_none(&tried)) };
            let mut edges = grid.edges(best, |point| tied.contains(&point));
            edges.retain(|edge| self.learner.settings().clone().set(&edge.name, edge.next).is_ok());
            if edges.iter().filter(|edge| grid.grow(edge)).count() == 0 {
                cx.report(1.0);
                let best = best.clone();
                return Ok(self.ranked(tried, &best, &edges, splits.len()));
            }
            (from, to) = (to, to.midpoint(1.0));
        }
    }

    /// The score, turned so that more is better; −∞ without one.
    fn merit(&self, candidate: &Candidate) -> f64 {
        let sign = if self.metric.higher_is_better() { 1.0 } else { -1.0 };
        candidate.score.map_or(f64::NEG_INFINITY, |score| sign * score)
    }

    fn why_none(&self, tried: &[Tried]) -> Error {
        if let Some(error) = tried.iter().map(|t| t.error.clone()).collect::<Option<Vec<_>>>() {
            return error[0].clone();
        }
        let cause = match self.metric.needs_probabilities() {
            true => "it needs a model with probabilities",
            false => "it is undefined on every validation split",
        };
        Error::Parameter(format!("cannot tune by {}: {cause}; choose another metric", self.metric))
    }

    fn ranked(
        &self,
        tried: Vec<Tried>,
        best: &Parameters,
        edges: &[Edge],
        splits: usize,
    ) -> Tuning {
        let mut candidates: Vec<_> = tried.into_iter().map(|tried| tried.candidate).collect();
        let mut axes: Vec<String> = Vec::new();
        for (name, value) in candidates.iter().flat_map(|c| c.parameters.iter()) {
            if best.get(name) != Some(value) && !axes.iter().any(|axis| axis == name) {
                axes.push(name.into());
            }
        }
        axes.sort_by_key(|axis| best.iter().position(|(name, _)| name == axis).ok_or(()));
        let key = |c: &Candidate| (c.parameters != *best, c.error.is_some());
        candidates
            .sort_by(|a, b| key(a).cmp(&key(b)).then(self.merit(b).total_cmp(&self.merit(a))));

        let mut messages =
            Vec::from_iter(edges.iter().map(|Edge { name, value, next, .. }| {
                let side = if next > value { "largest" } else { "smallest" };
                format!(
                    "the best {name}, {}, is the {side} that was tried, so a better one may lie \
                 beyond it: try values such as {name}={}",
                    four_digits(*value),
                    four_digits(*next)
                )
            }));
        let failed: Vec<_> = candidates.iter().filter(|c| c.error.is_some()).collect();
        if let Some(Candidate { parameters, error: Some(error), .. }) = failed.first() {
            let (failed, all) = (failed.len(), candidates.len());
            messages.push(format!("{failed} of {all} candidates failed; at {parameters}: {error}"));
        }
        let warnings = messages.into_iter().map(|m| Warning::new(WarningKind::Settings, m));
        Tuning { metric: self.metric, splits, axes, candidates, warnings: warnings.collect() }
    }

    /// Scores each point on every split, in one sweep.
    fn try_all(
        &self,
        data: &Dataset,
        points: Vec<Parameters>,
        splits: &[Split],
        cx: &Context,
    ) -> Result<Vec<Tried>> {
        let policy = self.policy(data);
        let by_class = !self.metric.needs_ranking() && !self.metric.needs_probabilities();
        let waits = by_class && policy.goal().is_some();
        let fixed = policy.fixed();
        let candidates = points.iter().map(|point| {
            let mut learner = configured(&self.learner, point)?;
            let decides_by_them = by_class && !waits && fixed != Decision::Own;
            if learner.settings().get(PROBABILITY).is_some() && point.get(PROBABILITY).is_none() {
                // Many classes' raw scores are mostly votes, which rank rows poorly.
                let ranks_by_them = !by_class && data.labels.class_count > 2;
                let kept =
                    learner.settings().flag(PROBABILITY) && (decides_by_them || ranks_by_them);
                learner
                    .settings_mut()
                    .set(PROBABILITY, kept || self.metric.needs_probabilities())?;
            }
            Ok(learner)
        });
        let candidates = candidates.collect::<Result<Vec<L>>>()?;

        let score = |outcome: Outcome, split: &Split, decision: &Decision| {
            let on = |rows: &[usize], mut prediction: Prediction| {
                decision.apply(&mut prediction);
                let value =
                    self.metric.value(&data.labels.answers(&policy.scoring, rows, &prediction)?);
                // Precision and MCC are undefined for a constant answer, which must not win by it.
                Ok::<_, Error>(value.or(by_class.then_some(0.0)))
            };
            let training = outcome.train.map(|train| on(&split.train, train)).transpose()?;
            Ok([on(&split.test, outcome.test)?, training.flatten()])
        };
        let request =
            Request { candidates: &candidates, splits, only: None, training: self.training_scores };
        let trials = data.sweep(request, cx, |Trial { split, seconds, outcome, .. }| {
            let keep = |outcome| match waits {
                true => Ok(Kept::Whole(Box::new(outcome))),
                false => score(outcome, &splits[split], &fixed).map(Kept::Scores),
            };
            (seconds, outcome.and_then(keep))
        })?;

        let mut by_candidate: Vec<_> = points.iter().map(|_| (0.0, Vec::new())).collect();
        for (_, candidate, (seconds, kept)) in trials {
            by_candidate[candidate].0 += seconds;
            by_candidate[candidate].1.push(kept);
        }
        let weights: Vec<_> =
            splits.iter().map(|split| data.labels.weight_of(&split.test)).collect();
        let averages = |kept: Vec<Result<Kept>>| {
            let kept = kept.into_iter().collect::<Result<Vec<_>>>()?;
            let tests = kept.iter().filter_map(|kept| match kept {
                Kept::Whole(outcome) => Some(outcome.test.clone()),
                Kept::Scores(_) => None,
            });
            let tuned = waits.then(|| policy.decide(data, splits, || Ok(tests.collect())));
            let decision = tuned.transpose()?.unwrap_or_default();
            let scores = kept.into_iter().zip(splits).map(|(kept, split)| match kept {
                Kept::Scores(scores) => Ok(scores),
                Kept::Whole(outcome) => score(*outcome, split, &decision),
            });
            let scores = scores.collect::<Result<Vec<_>>>()?;
            Ok([0, 1].map(|side| weighted_mean(scores.iter().map(|pair| pair[side]), &weights)))
        };
        let tried = points.into_iter().zip(by_candidate).map(|(parameters, (seconds, kept))| {
            let ([score, training_score], error): (_, Option<Error>) = match averages(kept) {
                Ok(scores) => (scores, None),
                Err(error) => ([None; 2], Some(error)),
            };
            let message = error.as_ref().map(Error::to_string);
            let candidate =
                Candidate { parameters, score, training_score, error: message, seconds };
            Tried { candidate, error }
        });
        Ok(tried.collect())
    }
}

/// Over the values that are defined.
fn weighted_mean(values: impl Iterator<Item = Option<f64>>, weights: &[f64]) -> Option<f64> {
    let defined = values.zip(weights).filter_map(|(value, weight)| Some((value?, weight)));
    let (sum, total) = defined.fold((0.0, 0.0), |(sum, total), (v, w)| (sum + v * w, total + w));
    (total > 0.0).then(|| sum / total)
}

/// Rounded for a message, unless it is whole.
pub(crate) fn four_digits(number: f64) -> f64 {
    let rounded = format!("{number:.3e}").parse().unwrap_or(number);
    if number.fract() == 0.0 { number } else { rounded }
}
