//! Sweeps, whose trials go to a Python callable while the rest are still running.

use std::ops::ControlFlow;
use std::sync::Mutex;

use pyo3::prelude::*;
use widest::catalog::AnyLearner;
use widest::learn::{Fold, Report, Split, Sweep, Trial};
use widest::{Context, Learner as _};

use crate::arrays::{Labels, Rows, answers, copy};
use crate::control::{Control, lock};
use crate::error::{exception, warning_list};
use crate::model::Learner;

/// The candidates, and the callable that receives `(candidate, split, seconds, outcome)`. An
/// outcome is an exception, or `(answers, warnings)`.
#[derive(FromPyObject)]
pub(crate) struct Request<'py>(Vec<Bound<'py, Learner>>, Bound<'py, PyAny>);

/// Tries every candidate on every `(train, test)` split of one data set.
#[pyfunction]
pub(crate) fn sweep_splits(
    request: Request,
    rows: Rows,
    labels: Labels,
    splits: Vec<(Bound<'_, PyAny>, Bound<'_, PyAny>)>,
    control: Control,
) -> PyResult<()> {
    let rows = rows.slices()?;
    let splits = copy_splits(&splits)?;
    request.run(&control, |candidates, cx, report| {
        let data = labels.examples(rows.features()?)?;
        let sweep = Sweep::new(candidates, &data, &splits)?;
        AnyLearner::sweep(&sweep, cx, report)
    })
}

/// Tries every candidate on folds that each have their own `(train, labels, test)`.
#[pyfunction]
pub(crate) fn sweep_folds(
    request: Request,
    folds: Vec<(Rows, Labels, Rows)>,
    control: Control,
) -> PyResult<()> {
    let folds =
        folds.iter().map(|(train, labels, test)| Ok((train.slices()?, labels, test.slices()?)));
    let folds: Vec<_> = folds.collect::<PyResult<_>>()?;
    let prepare = |fold: usize| {
        let (train, labels, test) = folds[fold];
        Ok(Fold::new(labels.examples(train.copied_features()?)?, test.copied_features()?))
    };
    request.run(&control, |candidates, cx, report| {
        let sweep = Sweep::prepared(candidates, folds.len(), &prepare);
        AnyLearner::sweep(&sweep, cx, report)
    })
}

pub(crate) fn copy_splits(splits: &[(Bound<'_, PyAny>, Bound<'_, PyAny>)]) -> PyResult<Vec<Split>> {
    splits.iter().map(|(train, test)| Ok(Split::new(copy(train)?, copy(test)?))).collect()
}

/// The units in which a cluster gets these trials: candidates and splits, by position.
#[pyfunction]
pub(crate) fn work_units(
    candidates: Vec<Bound<'_, Learner>>,
    splits: usize,
    splits_share_work: bool,
) -> Vec<(Vec<usize>, Vec<usize>)> {
    let candidates: Vec<_> = candidates.iter().map(|learner| learner.get().0.clone()).collect();
    let units = widest::internal::work_units(&candidates, splits, splits_share_work);
    units.into_iter().map(|(members, splits)| (members, splits.collect())).collect()
}

impl Request<'_> {
    fn run(
        &self,
        control: &Control,
        sweep: impl FnOnce(&[AnyLearner], &Context, Report) -> widest::Result<()> + Send,
    ) -> PyResult<()> {
        let Self(candidates, receive) = self;
        let candidates: Vec<_> = candidates.iter().map(|learner| learner.get().0.clone()).collect();
        let waiting = Mutex::new(Vec::new());
        let report = |trial| {
            lock(&waiting).push(trial);
            ControlFlow::Continue(())
        };
        let deliver = || {
            let trials = std::mem::take(&mut *lock(&waiting));
            trials.into_iter().try_for_each(|trial| send(receive, trial))
        };
        control.run_attended(receive.py(), |cx, _| sweep(&candidates, cx, &report), deliver)?;
        deliver()
    }
}

fn send(receive: &Bound<'_, PyAny>, trial: Trial) -> PyResult<()> {
    let (py, Trial { candidate, split, seconds, outcome, .. }) = (receive.py(), trial);
    match outcome {
        Ok(outcome) => {
            let outcome = (answers(py, outcome.test)?, warning_list(&outcome.warnings));
            receive.call1((candidate, split, seconds, outcome))?
        }
        Err(error) => {
            receive.call1((candidate, split, seconds, exception(error).into_value(py)))?
        }
    };
    Ok(())
}
