//! What a report shows beyond the metrics: importance, mistakes and a map of the rows.

mod importance;
mod map;
mod mistakes;
mod types;

pub(super) use importance::promising;
pub(super) use map::{MOST_POINTS, projection};
pub(super) use mistakes::{MISTAKE_COLUMNS, MOST_MISTAKES};
pub use types::{Boundary, Importance, Insights, Map, Mistake, Point};

use super::fitted::Fitted;
use super::job::Job;
use super::rows::{LabelledRows, sample};
use super::{Encoder, TableModel};
use crate::catalog::AnyModel;
use crate::data::Encoded;
use crate::evaluate::{Metric, Scoring};
use crate::learn::Splitter;
use crate::models::auto::{Auto, Effort};
use crate::prepare::Pipeline;
use crate::tune::{Decision, HeldOut};
use crate::{Context, Error, Learner, Prediction, Predictor, Result};

/// The held-out rows on which importance is measured.
const IMPORTANCE_ROWS: usize = 1_000;

/// All that turns encoded rows into classes.
#[derive(Clone)]
struct Classifier<'a> {
    pipeline: Pipeline,
    model: AnyModel,
    decision: &'a Decision,
}

impl<'a> Classifier<'a> {
    fn new(encoder: &Encoder, model: &AnyModel, decision: &'a Decision) -> Self {
        Self { pipeline: encoder.pipeline.clone(), model: model.clone(), decision }
    }

    fn predict(&self, encoded: &Encoded, cx: &Context) -> Result<Prediction> {
        let features = self.pipeline.transform(encoded, &Vec::from_iter(0..encoded.rows()))?;
        let mut prediction = self.model.predict(&features, &cx.silent())?;
        self.decision.apply(&mut prediction);
        Ok(prediction)
    }
}

pub(super) fn of_training(
    job: &Job,
    fitted: &Fitted,
    held_out: Option<&HeldOut>,
    cx: &Context,
) -> Result<Insights> {
    let classifier = Classifier::new(&fitted.encoder, &fitted.model, &fitted.choice.decision);
    let tested = job.tested();
    let metric = smooth_metric(job.options.metric, fitted.choice.learner.has_probabilities());
    let (mut importance, mut map) = (Vec::new(), None);
    if job.encoder.gram.is_none() {
        let parts = match &job.test {
            Some(test) => {
                vec![(classifier.clone(), sample(test.all(), IMPORTANCE_ROWS, cx.seed()))]
            }
            None => refits(job, fitted, &cx.part(0.0, 0.4))?,
        };
        let by = (metric, &job.test_scoring()?);
        importance = importance::of(&parts, tested, by, &cx.part(0.4, 0.95))?;
        map = map::of(&classifier, &job.data, true, cx)?;
    }
    let (mistakes, mistake_columns) =
        mistakes::of(job.encoder.schema(), tested, held_out, &importance)?;
    Ok(Insights {
        metric,
        importance,
        unit: None,
        drivers: Vec::new(),
        mistakes,
        mistake_columns,
        map,
    })
}

/// What importances are measured in. Accuracy moves only when a row changes class, and so hides a
/// column that shifts the odds of many.
pub(super) fn smooth_metric(asked: Option<Metric>, has_probabilities: bool) -> Metric {
    asked.unwrap_or(if has_probabilities { Metric::LogLoss } else { Metric::RocAuc })
}

impl Insights {
    pub(super) fn with_drivers(
        self,
        model: &TableModel,
        rows: &LabelledRows,
        cx: &Context,
    ) -> Result<Self> {
        let (unit, drivers) = model.report_drivers(rows, cx)?.unzip();
        Ok(Self { unit, drivers: drivers.unwrap_or_default(), ..self })
    }
}

pub(super) fn of_assessment(
    model: &TableModel,
    decision: &Decision,
    rows: &LabelledRows,
    by: (Metric, &Scoring),
    held_out: &HeldOut,
    cx: &Context,
) -> Result<Insights> {
    let (mut importance, mut map) = (Vec::new(), None);
    if model.encoder.gram.is_none() {
        let classifier = Classifier::new(&model.encoder, &model.model, decision);
        map = map::of(&classifier, rows, false, cx)?;
        let parts = [(classifier, sample(rows.all(), IMPORTANCE_ROWS, cx.seed()))];
        importance = importance::of(&parts, rows, by, cx)?;
    }
    let (mistakes, mistake_columns) =
        mistakes::of(model.encoder.schema(), rows, Some(held_out), &importance)?;
    let drivers = Vec::new();
    let found =
        Insights { metric: by.0, importance, unit: None, drivers, mistakes, mistake_columns, map };
    found.with_drivers(model, rows, &cx.silent())
}

/// The saved model has seen every row, so importance is measured on models like it, each with rows
/// that it has not seen: as many of five folds as it takes to have enough.
fn refits<'a>(
    job: &Job,
    Fitted { choice, encoder, .. }: &'a Fitted,
    cx: &Context,
) -> Result<Vec<(Classifier<'a>, Vec<usize>)>> {
    let LabelledRows { encoded, labels, .. } = &job.data;
    let rows = job.data.all();
    let Some(folds) = Splitter::folds(5).within(&rows, labels.groups.as_deref()) else {
        return Ok(Vec::new());
    };
    let mut learner = choice.learner.clone();
    // A quick blend goes by the same columns, at a fraction of the time.
    if let Some(auto) = learner.downcast_mut::<Auto>() {
        *auto = auto.clone().effort(Effort::Quick);
    }
    let mut parts = Vec::new();
    let mut wanted = IMPORTANCE_ROWS;
    for split in job.dataset.split(&folds, &rows, cx.seed())? {
        // Another fit is not worth a few more rows.
        if wanted < IMPORTANCE_ROWS / 2 {
            break;
        }
        let preparation = encoder.pipeline.preparation();
        let fit = || {
            let supervision = labels.supervision(encoded.rows());
            let pipeline = preparation.fit_labelled(encoded, &split.train, supervision)?;
            let features = pipeline.transform_training(encoded, &split.train, supervision)?;
            let examples = labels.examples(&split.train, features, false)?;
            let model = learner.fit(&examples, &cx.silent())?;
            Ok(Classifier { pipeline, model, decision: &choice.decision })
        };
        match fit() {
            Ok(classifier) => parts.push((classifier, sample(split.test, wanted, cx.seed()))),
            Err(Error::Cancelled) => return Err(Error::Cancelled),
            Err(_) => continue,
        }
        wanted -= parts.last().map_or(0, |(_, rows)| rows.len());
        cx.report(1.0 - wanted as f64 / IMPORTANCE_ROWS as f64);
    }
    Ok(parts)
}
