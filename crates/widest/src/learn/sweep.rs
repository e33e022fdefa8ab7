//! A request to try many candidates on many splits, and its answers.

use std::ops::ControlFlow;
use std::sync::Mutex;
use std::time::Instant;

use super::{Learner, PairScores, Prediction, Predictor, Split, Validation};
use crate::compute::Order;
use crate::compute::lock;
use crate::error::ensure;
use crate::{Context, Error, Examples, Features, Result, Warning};

/// Receives each trial of a sweep, and may stop it.
pub type Report<'a> = &'a (dyn Fn(Trial) -> ControlFlow<()> + Sync);

/// The (candidate, split) pairs to try, and the data for them.
pub struct Sweep<'a, L> {
    pub(crate) candidates: &'a [L],
    pub(crate) folds: Folds<'a>,
    /// Sorted (split, candidate) pairs, or `None` for all.
    chosen: Option<Vec<(usize, usize)>>,
    pub(crate) wants_training: bool,
    /// Whether a learner that calibrates by cross-validation is to leave that to the caller.
    pub(crate) wants_pair_scores: bool,
}

#[derive(Clone, Copy)]
pub(crate) enum Folds<'a> {
    /// Every split reads the same features, so a learner may share work between splits.
    Shared { data: &'a Examples<'a>, splits: &'a [Split] },
    /// Each split has features of its own, made on demand.
    Prepared { count: usize, prepare: &'a (dyn Fn(usize) -> Result<Fold> + Sync) },
}

/// One split's data, ready for a learner.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Fold {
    /// The rows to train on.
    pub train: Examples<'static>,
    /// The rows to predict.
    pub test: Features<'static>,
}

impl Fold {
    /// A fold from its two parts.
    pub fn new(train: Examples<'static>, test: Features<'static>) -> Self {
        Self { train, test }
    }
}

/// The result of one candidate on one split.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Trial {
    /// The candidate's position in the request.
    pub candidate: usize,
    /// The split's position in the request.
    pub split: usize,
    /// The time that it took, with shared work divided among its users.
    pub seconds: f64,
    /// What it predicted, or why it failed.
    pub outcome: Result<Outcome>,
}

/// What the model of one trial predicted.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Outcome {
    /// For the split's test rows, in their order.
    pub test: Prediction,
    /// For its training rows, if they were asked for.
    pub train: Option<Prediction>,
    /// The model's warnings.
    pub warnings: Vec<Warning>,
    /// For the test rows, in place of probabilities, if they were asked for.
    pub(crate) pair_scores: Option<PairScores>,
    /// See [`Predictor::validation`].
    pub(crate) validation: Option<Validation>,
}

impl Outcome {
    /// Of nothing but the test rows.
    pub(crate) fn new(test: Prediction) -> Self {
        Self { test, train: None, warnings: Vec::new(), pair_scores: None, validation: None }
    }
}

impl<'a, L> Sweep<'a, L> {
    /// Every candidate on every split of one data set.
    pub fn new(candidates: &'a [L], data: &'a Examples<'a>, splits: &'a [Split]) -> Result<Self> {
        let (rows, features) = (data.rows(), data.features());
        let square = !features.is_gram() || features.columns() == rows;
        ensure!(square, Input, "a precomputed kernel matrix must be square to be split");
        for Split { train, test } in splits {
            ensure!(!train.is_empty(), Input, "a split has no training rows");
            let inside = train.iter().chain(test).all(|&row| row < rows);
            ensure!(inside, Input, "a split names a row past the data's {rows} rows");
        }
        Ok(Self::over(candidates, Folds::Shared { data, splits }))
    }

    /// Every candidate on `count` folds that `prepare` makes on demand, from any thread. This is
    /// for preparation that is fitted inside each fold.
    pub fn prepared(
        candidates: &'a [L],
        count: usize,
        prepare: &'a (dyn Fn(usize) -> Result<Fold> + Sync),
    ) -> Self {
        Self::over(candidates, Folds::Prepared { count, prepare })
    }

    fn over(candidates: &'a [L], folds: Folds<'a>) -> Self {
        Self { candidates, folds, chosen: None, wants_training: false, wants_pair_scores: false }
    }

    /// Asks for these (candidate, split) pairs alone.
    pub fn only(self, pairs: impl IntoIterator<Item = (usize, usize)>) -> Self {
        let mut chosen: Vec<_> =
            pairs.into_iter().map(|(candidate, split)| (split, candidate)).collect();
        chosen.sort_unstable();
        Self { chosen: Some(chosen), ..self }
    }

    /// Asks for predictions of the training rows too.
    pub fn with_training_predictions(self, wanted: bool) -> Self {
        Self { wants_training: wanted, ..self }
    }

    pub(crate) fn with_pair_scores(self, wanted: bool) -> Self {
        Self { wants_pair_scores: wanted, ..self }
    }

    /// Runs the sweep, reports its progress, and returns what `keep` makes of each trial as
    /// (split, candidate, kept), in that order.
    pub(crate) fn collect<R: Send>(
        &self,
        cx: &Context,
        keep: impl Fn(Trial) -> R + Sync,
    ) -> Result<Vec<(usize, usize, R)>>
    where
        L: Learner,
    {
        let total = self.chosen.as_ref().map_or(self.candidates.len() * self.splits(), Vec::len);
        let kept = Mutex::new(Vec::with_capacity(total));
        L::sweep(self, &cx.silent(), &|trial| {
            let entry = (trial.split, trial.candidate, keep(trial));
            let mut kept = lock(&kept);
            kept.push(entry);
            cx.report(kept.len() as f64 / total as f64);
            ControlFlow::Continue(())
        })?;
        let mut kept = std::mem::take(&mut *lock(&kept));
        kept.order_by_key(|&(split, candidate, _)| (split, candidate));
        Ok(kept)
    }

    /// The same request for the same candidates as another type.
    pub(crate) fn with_candidates<'b, M>(&self, candidates: &'b [M]) -> Sweep<'b, M>
    where
        'a: 'b,
    {
        let Self { folds, wants_training, wants_pair_scores, .. } = *self;
        Sweep { candidates, folds, chosen: self.chosen.clone(), wants_training, wants_pair_scores }
    }

    pub(crate) fn splits(&self) -> usize {
        match self.folds {
            Folds::Shared { splits, .. } => splits.len(),
            Folds::Prepared { count, .. } => count,
        }
    }

    /// The candidates that are wanted on one split.
    pub(crate) fn candidates_on(&self, split: usize) -> Vec<usize> {
        let wanted = |&candidate: &usize| {
            self.chosen
                .as_ref()
                .is_none_or(|pairs| pairs.binary_search(&(split, candidate)).is_ok())
        };
        (0..self.candidates.len()).filter(wanted).collect()
    }

    /// Makes one split's data.
    pub(crate) fn fold(&self, split: usize) -> Result<Fold> {
        match self.folds {
            Folds::Shared { data, splits } => {
                let Split { train, test } = &splits[split];
                Ok(Fold::new(data.select(train), data.features().select_against(test, train)))
            }
            Folds::Prepared { prepare, .. } => prepare(split),
        }
    }

    /// The frame of a sweep that shares work within a split. It makes each fold once, and calls
    /// `run(fold, group, cx, finish)` in parallel for each group of candidates that share work;
    /// `run` passes each candidate's outcome to `finish`, and returns that call's error.
    pub(crate) fn for_each_group(
        &self,
        cx: &Context,
        report: Report,
        run: impl Fn(&Fold, &[usize], &Context, Finish) -> Result<()> + Sync,
    ) -> Result<()>
    where
        L: Learner,
    {
        let inner = cx.silent();
        let finished = cx.run_jobs(self.splits(), usize::MAX, |split| {
            let groups = self.groups(&self.candidates_on(split));
            if groups.is_empty() {
                return Ok(());
            }
            let fold = self.fold(split);
            let run_group = |group: usize| {
                let mut clock = Instant::now();
                let mut finish = |candidate, outcome| {
                    let seconds =
                        std::mem::replace(&mut clock, Instant::now()).elapsed().as_secs_f64();
                    Trial { candidate, split, seconds, outcome }.send(report)
                };
                match &fold {
                    Ok(fold) => run(fold, &groups[group], &inner, &mut finish),
                    Err(error) => {
                        groups[group].iter().try_for_each(|&c| finish(c, Err(error.clone())))
                    }
                }
            };
            cx.run_jobs(groups.len(), usize::MAX, run_group).map(drop)
        });
        Trial::end_of_sweep(finished.map(drop), cx)
    }

    /// Sorts candidates into groups that share work.
    pub(crate) fn groups(&self, candidates: &[usize]) -> Vec<Vec<usize>>
    where
        L: Learner,
    {
        sharing_groups(self.candidates, candidates)
    }

    /// What a fitted model answers on a fold.
    pub(crate) fn outcome(
        &self,
        model: &impl Predictor,
        fold: &Fold,
        cx: &Context,
    ) -> Result<Outcome> {
        let train = self.wants_training.then(|| model.predict(fold.train.features(), cx));
        Ok(Outcome {
            test: model.predict(&fold.test, cx)?,
            train: train.transpose()?,
            warnings: model.warnings().to_vec(),
            pair_scores: None,
            validation: model.validation().cloned(),
        })
    }
}

/// Sorts the `candidates`, which are positions in `all`, into groups that share work.
pub(crate) fn sharing_groups<L: Learner>(all: &[L], candidates: &[usize]) -> Vec<Vec<usize>> {
    let mut groups: Vec<Vec<usize>> = Vec::new();
    for &candidate in candidates {
        let learner = &all[candidate];
        match groups.iter_mut().find(|g| all[g[0]].shares_work_with(learner)) {
            Some(group) => group.push(candidate),
            None => groups.push(vec![candidate]),
        }
    }
    groups
}

/// Takes a candidate's position and its outcome.
pub(crate) type Finish<'a> = &'a mut dyn FnMut(usize, Result<Outcome>) -> Result<()>;

impl Trial {
    /// Reports the trial. A break unwinds the sweep as a cancellation does.
    pub(crate) fn send(self, report: Report) -> Result<()> {
        let stop = matches!(self.outcome, Err(Error::Cancelled)) || report(self).is_break();
        if stop { Err(Error::Cancelled) } else { Ok(()) }
    }

    /// Tells a sweep that `report` stopped, which is a success, from one that was cancelled.
    pub(crate) fn end_of_sweep(result: Result<()>, cx: &Context) -> Result<()> {
        if matches!(result, Err(Error::Cancelled)) { cx.check() } else { result }
    }
}

/// The sweep that any learner can do: fit each pair afresh.
pub(crate) fn refit_each<L: Learner>(
    request: &Sweep<L>,
    cx: &Context,
    report: Report,
) -> Result<()> {
    request.for_each_group(cx, report, |fold, group, cx, finish| {
        group.iter().try_for_each(|&candidate| {
            let model = request.candidates[candidate].fit(&fold.train, cx);
            finish(candidate, model.and_then(|model| request.outcome(&model, fold, cx)))
        })
    })
}

impl<L> std::fmt::Debug for Sweep<'_, L> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Sweep")
            .field("candidates", &self.candidates.len())
            .field("splits", &self.splits())
            .finish_non_exhaustive()
    }
}
