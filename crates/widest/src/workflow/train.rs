//! Prepare, tune, measure, refit.

use std::time::Instant;

use super::job::Job;
use super::paired::{self, in_words, p_in_words};
use super::plan::{FOR_TRAINING, Plan, Stages};
use super::{
    Options, Recipe, SimplerModel, Summary, TableModel, Tables, Threshold, Training, insights,
    summary, warnings,
};
use crate::catalog::{self, AnyLearner, AnyModel};
use crate::evaluate::{Evaluation, Metric};
use crate::tune::{Choice, Parameters, Resampled, Search};
use crate::{Context, Error, Learner, Predictor, Result, Warning, WarningKind};

const SIMPLER_MODEL: &str = "logistic";

/// The simpler model does as well if it is no further behind than this, and not significantly.
const SMALL_GAP: f64 = 0.02;

/// The costs that progress goes by, in fits of all rows with probabilities. A candidate shares most
/// of its work with the others, and fits no probabilities.
const CANDIDATE_COST: f64 = 0.25;

/// Tunes a model by cross-validation, measures it on rows that tuning never saw, and refits it on
/// all the data.
///
/// ```
/// use widest::data::{Column, Table};
/// use widest::workflow::{Options, Recipe, train};
///
/// let size = Column::numbers("size", Vec::from_iter((0..40).map(|row| f64::from(row) / 4.0)));
/// let kind = Column::text("kind", (0..40).map(|row| Some(["small", "big"][row / 20])));
/// let (table, cx) = (Table::new(vec![size, kind])?, widest::Context::new());
/// let trained = train((&table).into(), &Recipe::new("svm")?, &Options::default(), &cx)?;
/// assert_eq!(trained.model.classes(), ["big", "small"]);
/// # Ok::<(), widest::Error>(())
/// ```
pub fn train(tables: Tables, recipe: &Recipe, options: &Options, cx: &Context) -> Result<Training> {
    let started = Instant::now();
    let usual = Job::new(tables, options, recipe.is_precomputed()?)?;
    let raw = usual.raw_for(&recipe.learner)?;
    let job = raw.as_ref().unwrap_or(&usual);
    let plan = Plan::new(job, FOR_TRAINING, cx.seed())?;
    let (search, fixed) = job.search(recipe)?;
    let (data, rows) = (&job.dataset, job.data.all());

    let choosing = search_cost(&search, job)?;
    let resamples = plan.splitter.is_some();
    let measuring = if resamples { plan_cost(&plan, job) * (choosing + 1.0) } else { 0.0 };
    // A lone holdout's search has seen most rows, so repeating it on all would add little.
    let reuses = resamples && plan.splits.len() == 1;
    let (choosing, beside) = (if reuses { 0.0 } else { choosing }, 0.1 * plan_cost(&plan, job));
    let explaining = if options.insights { 2.0 } else { 0.0 };
    let mut stages = Stages::new(cx, measuring + choosing + 1.0 + beside + explaining);

    let (mut resampled, mut choices) = (None, Vec::new());
    if resamples {
        let cx = stages.next(if reuses { "tuning" } else { "measuring" }, measuring);
        let measured = search.resample(data, &plan.splits, plan.is_bootstrap(), &cx)?;
        (resampled, choices) = (Some(measured.0), measured.1);
    }
    let choice = match &choices[..] {
        [only] => only.clone(),
        _ => search.choose(data, &rows, &stages.next("tuning", choosing))?,
    };
    let model = choice.learner.fit(&data.training(&rows)?, &stages.next("fitting", 1.0))?;
    let cx = stages.next("measuring", beside);
    if let Some(test) = &job.test {
        let features = job.encoder.transform(&test.table, &test.encoded)?;
        let mut prediction = model.predict(&features, &cx.silent())?;
        choice.decision.apply(&mut prediction);
        resampled = Some(Resampled::new(data, &plan.splits, vec![prediction]));
    }

    let mut measured = None;
    if let Some(resampled) = &resampled {
        let evaluation = plan.evaluation(job, resampled, &choices, &cx)?;
        let simpler = simpler_model(&usual, &plan, &choice.learner, resampled, &evaluation, &cx)?;
        measured = Some(Measured { resampled, evaluation, simpler });
    }
    let fitted = Fitted { choice, fixed, model };
    let training = finish(job, &plan, fitted, measured, &stages.next("explaining", explaining))?;
    Ok(Training { seconds: started.elapsed().as_secs_f64(), ..training })
}

/// Of choosing parameters and a threshold on all rows.
pub(super) fn search_cost(search: &Search<AnyLearner>, job: &Job) -> Result<f64> {
    let (size, tunes_threshold) = (search.size(&job.dataset)?, job.policy().goal().is_some());
    let candidates = if size > 1 { size as f64 * CANDIDATE_COST } else { 0.0 };
    let splits =
        if job.validation.is_some() { 0.3 } else { job.options.folds.unwrap_or(5) as f64 / 5.0 };
    Ok(splits * (candidates + 3.0 * f64::from(tunes_threshold)))
}

/// Of one fit on each split, whose time grows with the square of the rows.
pub(super) fn plan_cost(plan: &Plan, job: &Job) -> f64 {
    let share = |rows: usize| rows as f64 / job.data.count() as f64;
    plan.splits.iter().map(|split| share(split.train.len()).powi(2)).sum()
}

/// A model of all the data.
pub(super) struct Fitted {
    pub(super) choice: Choice<AnyLearner>,
    pub(super) fixed: Parameters,
    pub(super) model: AnyModel,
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
    Fitted { choice, fixed, model }: Fitted,
    measured: Option<Measured>,
    cx: &Context,
) -> Result<Training> {
    let mut warnings = warnings::of_job(job, &plan.splits);
    let mut held_out = None;
    if let Some(Measured { resampled, .. }) = &measured {
        // The saved model's own trouble says the same as that of the fits behind the estimate.
        let repeats = |w: &Warning| model.warnings().iter().any(|own| own.kind == w.kind);
        let news = |w: &&Warning| w.kind != WarningKind::Convergence || !repeats(w);
        warnings.extend(resampled.warnings.iter().filter(news).cloned());
        held_out = Some(job.as_given(resampled.held_out(&job.dataset, &plan.splits)?));
    }
    warnings.extend(choice.tuning.iter().flat_map(|tuning| tuning.warnings.clone()));
    warnings.extend_from_slice(model.warnings());
    let rule = job.rule(&choice.decision);
    if job.data.classes.len() == 2 && job.threshold.is_some() && rule.threshold.is_none() {
        let message = "no threshold was tuned, because the validation rows lack a class";
        warnings.push(Warning::new(WarningKind::Data, message));
    }

    let explain = || insights::of_training(job, &choice, &model, held_out.as_ref(), cx);
    let insights = job.options.insights.then(explain).transpose()?;
    let (evaluation, logistic) = measured.map_or((None, None), |m| (Some(m.evaluation), m.simpler));
    let summary = Summary {
        data: summary::of_job(job),
        model: model.name().into(),
        best: Parameters([fixed.0, choice.parameters.0].concat()),
        metric: job.metric,
        rule,
        evaluation,
        logistic,
        seed: cx.seed(),
        warnings,
    };
    let settings = choice.learner.settings().iter();
    let parameters =
        Parameters(settings.map(|(p, value)| (p.name().into(), value.clone())).collect());
    cx.report(1.0);
    let model = TableModel { encoder: job.encoder.clone(), model, parameters, summary };
    Ok(Training { model, search: choice.tuning, held_out, insights, seconds: 0.0 })
}

/// Logistic regression with its default settings, on the same splits and under the same rule.
fn simpler_model(
    job: &Job,
    plan: &Plan,
    trained: &AnyLearner,
    own: &Resampled,
    evaluation: &Evaluation,
    cx: &Context,
) -> Result<Option<SimplerModel>> {
    let applies = trained.name() != SIMPLER_MODEL && job.encoder.gram.is_none();
    let Some(entry) = catalog::find(SIMPLER_MODEL).ok().filter(|_| applies) else {
        return Ok(None);
    };
    // A threshold on another model's raw scores means nothing to this one.
    let carries = |own: &Threshold| !matches!(own, Threshold::At(_)) || trained.has_probabilities();
    let search = job.search_of(entry.learner()).default_grid(false);
    let search = search.threshold(job.threshold.filter(carries));
    let simpler = match search.resample(&job.dataset, &plan.splits, false, cx) {
        Ok((simpler, _)) => simpler,
        Err(Error::Cancelled) => return Err(Error::Cancelled),
        // It is only a yardstick, and its failure is no reason to lose the model.
        Err(_) => return Ok(None),
    };
    let estimates = plan.evaluation::<AnyLearner>(job, &simpler, &[], cx)?;
    let (metric, answers) = (job.metric, plan.answers(job, own)?);
    let test = paired::test(plan, metric, &answers, &plan.answers(job, &simpler)?, cx)?;
    let p_value = test.map(|test| test.p_value);
    let values = evaluation.estimate(metric).value.zip(estimates.estimate(metric).value);
    let verdict = values.and_then(|(own, simpler)| {
        let gap = if metric.higher_is_better() { own - simpler } else { simpler - own };
        let chance = p_value.is_none_or(|p| p >= 0.05);
        let how = if gap < 0.0 && !chance { "better" } else { "as well" };
        (gap <= 0.0 || (gap <= SMALL_GAP && chance)).then(|| {
            format!(
                "Logistic regression does {how} here ({} {} against {}{}), and it is simpler, \
                 faster and easier to explain.",
                metric.title(),
                in_words(metric, simpler),
                in_words(metric, own),
                p_value.map_or(String::new(), |p| format!(", {}", p_in_words(p)))
            )
        })
    });
    let metrics = Metric::ALL.iter().map(|&metric| (metric, estimates.estimate(metric).value));
    Ok(Some(SimplerModel { metrics: metrics.collect(), p_value, verdict }))
}
