//! Estimators from outside the catalog, which run on the caller's thread.

use crate::error::ensure;
use crate::learn::{Fold, Split};
use crate::tune::{Decision, Resampled};
use crate::workflow::job::Job;
use crate::workflow::outer_splits::OuterSplits;
use crate::{Context, Prediction, Result};

/// Fits a fold's training rows, and predicts its test rows.
pub(super) type Estimator<'a> = dyn Fn(&Fold, &Split) -> Result<Prediction> + 'a;

/// Its predictions of the outer splits, each under a rule from that split's training rows.
pub(super) fn resample(
    job: &Job,
    outer: &OuterSplits,
    estimator: &Estimator,
    cx: &Context,
) -> Result<Resampled> {
    let data = &job.dataset;
    let whole = outer.is_bootstrap().then(|| Split::new(data.all_rows(), data.all_rows()));
    let mut predictions = Vec::new();
    for split in outer.splits.iter().chain(&whole) {
        let mut prediction = match data.sole_answer(split) {
            Some(prediction) => prediction,
            None => predict(job, estimator, split, cx)?,
        };
        decision(job, estimator, &split.train, cx)?.apply(&mut prediction);
        predictions.push(prediction);
        cx.report(predictions.len() as f64 / outer.splits.len() as f64);
    }
    Ok(Resampled::new(data, &outer.splits, predictions))
}

/// The rule for a fit of these rows.
pub(super) fn decision(
    job: &Job,
    estimator: &Estimator,
    rows: &[usize],
    cx: &Context,
) -> Result<Decision> {
    if !job.policy.is_tuned() {
        return Ok(job.policy.fixed());
    }
    let inner = job.dataset.inner_splits(&job.inner_splitter(), rows, cx.seed())?;
    let predictions = inner.iter().map(|split| predict(job, estimator, split, cx));
    job.policy.tuned(&job.dataset, &inner, &predictions.collect::<Result<Vec<_>>>()?)
}

fn predict(job: &Job, estimator: &Estimator, split: &Split, cx: &Context) -> Result<Prediction> {
    cx.check()?;
    let prediction = estimator(&job.dataset.fold(split)?, split)?;
    let (rows, classes) = (split.test.len(), job.dataset.labels.class_count);
    let fits = prediction.fits(rows, classes);
    ensure!(fits, Input, "its predictions do not fit {rows} rows of {classes} classes");
    Ok(prediction)
}
