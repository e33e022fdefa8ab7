//! The last fit of a job, put together with all that is known about it.

use std::sync::Arc;
use std::time::Duration;

use super::drift::Profile;
use super::explain::summarise;
use super::job::{Job, ModelSetup};
use super::outer_splits::OuterSplits;
use super::sketch::RowSketch;
use super::{Encoder, SimplerModel, Summary, TableModel, Training, insights, summary, warnings};
use crate::catalog::{AnyLearner, AnyModel};
use crate::evaluate::Evaluation;
use crate::tune::{Choice, Deadline, Parameters, Resampled, Threshold, out_of_time};
use crate::{Context, Examples, Learner, Prediction, Predictor, Result, Warning, WarningKind};

/// The model to be saved.
pub(super) struct Fitted {
    pub(super) choice: Choice<AnyLearner>,
    fixed: Parameters,
    pub(super) encoder: Encoder,
    pub(super) model: AnyModel,
    /// The number of its training rows, if there was no time for all.
    pub(super) sample: Option<usize>,
    /// Whether it is a [`Pilot`](super::limits::Pilot).
    pub(super) is_pilot: bool,
}

impl Fitted {
    /// Fits all the rows, or a stratified sample of this many.
    pub(super) fn new(
        job: &Job,
        setup: &ModelSetup,
        mut choice: Choice<AnyLearner>,
        sample: Option<usize>,
        deadline: Deadline,
        cx: &Context,
    ) -> Result<Self> {
        let all = job.data.all();
        let mut examples = setup.dataset.training(&all)?;
        if let Some(size) = sample {
            examples =
                zero_weights_except(examples, &job.data.labels.sample(&all, size, cx.seed()))?;
        }
        let model = deadline.granted_to(&choice.learner).fit(&examples, cx)?;
        let rule =
            setup.search.rule_from(&setup.dataset, &choice.learner, &all, model.validation())?;
        choice.decision = rule.unwrap_or(choice.decision);
        let (fixed, encoder) = (setup.fixed.clone(), setup.encoder.clone());
        Ok(Self { choice, fixed, encoder, model, sample, is_pilot: false })
    }

    /// Fits both the preparation and the model to these rows, so that the others can measure it.
    pub(super) fn pilot(
        job: &Job,
        setup: &ModelSetup,
        choice: Choice<AnyLearner>,
        rows: &[usize],
        cx: &Context,
    ) -> Result<Self> {
        let (data, Encoder { pipeline, gram }) = (&job.data, &setup.encoder);
        let encoder = Encoder::fit(pipeline.preparation(), gram.clone(), data, rows)?;
        let features = match gram {
            Some(_) => encoder.transform(&data.table, &data.encoded)?,
            None => {
                // The other rows keep their places, but their labels must have no say.
                let mut weights = vec![0.0; data.count()];
                rows.iter().for_each(|&row| weights[row] = data.labels.weight_of(&[row]));
                let mut labels = data.labels.supervision(data.count());
                labels.weights = Some(&weights);
                encoder.pipeline.transform_training(&data.encoded, &data.all(), labels)?
            }
        };
        let examples =
            zero_weights_except(data.labels.examples(&data.all(), features, false)?, rows)?;
        let model = quickest(&choice.learner).fit(&examples, cx)?;
        let sample = (rows.len() < data.count()).then_some(rows.len());
        Ok(Self { choice, fixed: setup.fixed.clone(), encoder, model, sample, is_pilot: true })
    }

    /// Predicts held-out rows of the job's dataset, by the model's rule.
    pub(super) fn predict(&self, job: &Job, rows: &[usize], cx: &Context) -> Result<Prediction> {
        let tested = job.tested();
        let mut features = self.encoder.transform(&tested.table, &tested.encoded)?;
        if job.test.is_none() {
            features = features.select(rows);
        }
        let mut prediction = self.model.predict(&features, cx)?;
        self.choice.decision.apply(&mut prediction);
        Ok(prediction)
    }
}

/// The learner with a time limit of zero, if it takes one, so that it fits its plainest model.
pub(super) fn quickest(learner: &AnyLearner) -> AnyLearner {
    Deadline::after(Some(Duration::ZERO)).granted_to(learner)
}

/// The other rows stay, without weight, so that the model numbers rows as the table does.
fn zero_weights_except<'a>(examples: Examples<'a>, rows: &[usize]) -> Result<Examples<'a>> {
    let mut weights = vec![0.0; examples.rows()];
    rows.iter().for_each(|&row| weights[row] = examples.weight(row));
    examples.with_weights(weights)
}

/// A model's estimate, and the predictions behind it.
pub(super) struct Measured {
    pub(super) resampled: Resampled,
    pub(super) evaluation: Evaluation,
    pub(super) baseline: Option<SimplerModel>,
}

/// Puts a model together with all that is known about it.
pub(super) fn finish(
    job: &Job,
    outer: &OuterSplits,
    fitted: Fitted,
    measured: Option<Measured>,
    deadline: Deadline,
    cx: &Context,
) -> Result<Training> {
    let resampled = measured.as_ref().map(|measured| &measured.resampled);
    let mut warnings = warnings::of_job(job, &outer.splits, cx)?;
    warnings.extend(warnings::codes_as_numbers(job, &fitted.encoder));
    warnings.extend(warnings_of_fits(job, &fitted, resampled));
    let held_out = resampled.map(|resampled| resampled.held_out(&job.dataset, &outer.splits));
    let held_out = held_out.transpose()?.map(|held_out| job.as_given(held_out));

    let Fitted { choice, fixed, encoder, model, .. } = &fitted;
    let mut data = summary::of_job(job, encoder);
    data.assumptions.extend(job.assumed_race(model.name(), choice.tuning.as_ref()));
    let (evaluation, logistic) =
        measured.map_or((None, None), |m| (Some(m.evaluation), m.baseline));
    let summary = Summary {
        data,
        model: model.name().into(),
        best: Parameters([&fixed.0[..], &choice.parameters.0].concat()),
        metric: job.metric,
        rule: job.rule(&choice.decision),
        evaluation,
        logistic,
        drivers: Vec::new(),
        seed: cx.seed(),
        warnings,
    };
    let encoded = encoder.gram.is_none().then_some(&job.data.encoded);
    let weighted =
        || job.data.all().into_iter().filter(|&row| job.data.labels.weight_of(&[row]) > 0.0);
    let mut model = TableModel {
        encoder: encoder.clone(),
        parameters: Parameters::of(&choice.learner),
        summary,
        gaps: super::neighbors::gaps(model, &job.data.positions),
        sketch: Some(RowSketch::of(&job.data)),
        // Values that cannot be scaled are no reason to lose the model.
        background: encoded
            .and_then(|rows| summarise(rows, weighted().collect()).ok())
            .map(Arc::new),
        profile: encoded.map(|rows| Profile::of(rows).into()),
        model: model.clone(),
    };
    let drivers = deadline.attempt(cx, |cx| model.quick_drivers(&job.data, cx))?;
    model.summary.drivers = drivers.unwrap_or_default();

    let explain = |cx: &Context| {
        let found = insights::of_training(job, &fitted, held_out.as_ref(), &cx.part(0.0, 0.6))?;
        found.with_drivers(&model, &job.data, &cx.part(0.6, 1.0))
    };
    let insights = if job.options.insights { deadline.attempt(cx, explain)? } else { None };
    if job.options.insights && insights.is_none() {
        model.summary.warnings.push(out_of_time("the report has no importances, mistakes or map"));
    }
    cx.report(1.0);
    let (search, members) = (fitted.choice.tuning, model.members());
    Ok(Training { model, search, members, held_out, insights, seconds: 0.0 })
}

/// What went less than right in the search, the saved model, and the fits behind its estimate.
fn warnings_of_fits(job: &Job, fitted: &Fitted, resampled: Option<&Resampled>) -> Vec<Warning> {
    let Fitted { choice, model, sample, .. } = fitted;
    let mut warnings = Vec::from_iter(choice.cut_short.clone());
    let all = job.data.count();
    warnings
        .extend(sample.map(|n| out_of_time(format!("the model learnt from {n} of {all} rows"))));

    // If the saved model did not converge, that of the other fits is no news. Nor is a holdout's
    // search being cut short, since it is the saved model's search.
    let is_unconverged = |warning: &Warning| warning.kind == WarningKind::Convergence;
    let said_already = |warning: &&Warning| {
        Some(*warning) == choice.cut_short.as_ref()
            || is_unconverged(warning) && model.warnings().iter().any(is_unconverged)
    };
    let of_estimate = resampled.iter().flat_map(|resampled| &resampled.warnings);
    warnings.extend(of_estimate.filter(|warning| !said_already(warning)).cloned());
    warnings.extend(choice.tuning.iter().flat_map(|tuning| tuning.warnings.clone()));
    warnings.extend_from_slice(model.warnings());

    let wants_threshold = job.data.classes.len() == 2 && job.policy.is_tuned();
    let has_threshold = job.rule(&choice.decision).threshold.is_some();
    if wants_threshold && !has_threshold && choice.cut_short.is_none() {
        let message = match job.policy.threshold {
            Some(wanted @ Threshold::Precision(_)) => format!(
                "no threshold reaches {} on the validation rows, so the model predicts the likelier \
                 class; ask for less",
                wanted.spelling()
            ),
            _ => "no threshold was tuned, because the validation rows lack a class".into(),
        };
        warnings.push(Warning::new(WarningKind::Data, message));
    }
    warnings
}
