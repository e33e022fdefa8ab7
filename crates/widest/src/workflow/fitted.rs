//! The last fit of a job, put together with all that is known about it.

use super::job::Job;
use super::plan::Plan;
use super::{SimplerModel, Summary, TableModel, Training, insights, summary, warnings};
use crate::catalog::{AnyLearner, AnyModel};
use crate::evaluate::Evaluation;
use crate::tune::{Choice, Deadline, Parameters, Resampled, out_of_time};
use crate::{Context, Learner, Predictor, Result, Warning, WarningKind};

/// A model of all the data.
pub(super) struct Fitted {
    pub(super) choice: Choice<AnyLearner>,
    fixed: Parameters,
    pub(super) model: AnyModel,
    /// Its training rows, if there was no time for all.
    sample: Option<usize>,
}

impl Fitted {
    pub(super) fn new(
        job: &Job,
        choice: Choice<AnyLearner>,
        fixed: Parameters,
        sample: Option<usize>,
        cx: &Context,
    ) -> Result<Self> {
        let (labels, rows) = (&job.dataset.labels, job.data.all());
        let mut examples = job.dataset.training(&rows)?;
        if let Some(size) = sample {
            // The other rows stay, without weight, so that the model numbers rows as the table does.
            let mut weights = vec![0.0; rows.len()];
            let kept = labels.sample(&rows, size, cx.seed());
            kept.into_iter().for_each(|row| weights[row] = examples.weight(row));
            examples = examples.with_weights(weights)?;
        }
        Ok(Self { model: choice.learner.fit(&examples, cx)?, choice, fixed, sample })
    }
}

pub(super) struct Measured<'a> {
    pub(super) resampled: &'a Resampled,
    pub(super) evaluation: Evaluation,
    pub(super) simpler: Option<SimplerModel>,
}

/// Puts a model together with all that is known about it.
pub(super) fn finish(
    job: &Job,
    plan: &Plan,
    Fitted { choice, fixed, model, sample }: Fitted,
    measured: Option<Measured>,
    deadline: Deadline,
    cx: &Context,
) -> Result<Training> {
    let mut warnings = warnings::of_job(job, &plan.splits);
    warnings.extend(choice.cut_short.clone());
    let all = job.data.count();
    warnings
        .extend(sample.map(|n| out_of_time(format!("the model learnt from {n} of {all} rows"))));
    let mut held_out = None;
    if let Some(Measured { resampled, .. }) = &measured {
        // The saved model's own trouble says the same as that of the fits behind the estimate.
        let repeats = |w: &Warning| model.warnings().iter().any(|own| own.kind == w.kind);
        let news = |w: &&Warning| w.kind != WarningKind::Convergence || !repeats(w);
        let others = resampled.warnings.iter().filter(|&w| Some(w) != choice.cut_short.as_ref());
        warnings.extend(others.filter(news).cloned());
        held_out = Some(job.as_given(resampled.held_out(&job.dataset, &plan.splits)?));
    }
    warnings.extend(choice.tuning.iter().flat_map(|tuning| tuning.warnings.clone()));
    warnings.extend_from_slice(model.warnings());
    let rule = job.rule(&choice.decision);
    if job.data.classes.len() == 2 && job.threshold.is_some() && rule.threshold.is_none() {
        let message = "no threshold was tuned, because the validation rows lack a class";
        warnings.push(Warning::new(WarningKind::Data, message));
    }

    let explain = |cx: &Context| insights::of_training(job, &choice, &model, held_out.as_ref(), cx);
    let insights = if job.options.insights { deadline.attempt(cx, explain)? } else { None };
    if job.options.insights && insights.is_none() {
        warnings.push(out_of_time("the report has no importances, mistakes or map"));
    }
    let mut data = summary::of_job(job);
    data.assumptions.extend(job.assumed_race(model.name(), choice.tuning.as_ref()));
    let (evaluation, logistic) = measured.map_or((None, None), |m| (Some(m.evaluation), m.simpler));
    let summary = Summary {
        data,
        model: model.name().into(),
        best: Parameters([fixed.0, choice.parameters.0].concat()),
        metric: job.metric,
        rule,
        evaluation,
        logistic,
        seed: cx.seed(),
        warnings,
    };
    let parameters = Parameters::of(&choice.learner);
    cx.report(1.0);
    let gaps = super::neighbors::gaps(&model, &job.data.positions);
    let model = TableModel { encoder: job.encoder.clone(), model, parameters, summary, gaps };
    Ok(Training { model, search: choice.tuning, held_out, insights, seconds: 0.0 })
}
