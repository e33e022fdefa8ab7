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
use crate::models::svm::forecast;
use crate::tune::{Allowance, Choice, Deadline, Parameters, Resampled, Search, out_of_time};
use crate::{Context, Error, Learner, Predictor, Result, Warning, WarningKind};

const SIMPLER_MODEL: &str = "logistic";

/// The simpler model does as well if it is no further behind than this, and not significantly.
const SMALL_GAP: f64 = 0.02;

/// The costs that progress goes by, in fits of all rows with probabilities. A candidate shares most
/// of its work with the others, and fits no probabilities.
const CANDIDATE_COST: f64 = 0.25;
const RACE_COST: f64 = 4.0;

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
    let (started, deadline) = (Instant::now(), Deadline::after(options.time_limit));
    let mut usual = Job::new(tables, options, recipe.is_precomputed()?)?;
    let mut plan = Plan::new(&usual, FOR_TRAINING, cx.seed())?;
    usual.resume(&[recipe], cx.seed())?;
    let raw = usual.raw_for(&recipe.learner)?;
    let job = raw.as_ref().unwrap_or(&usual);
    let (search, fixed) = job.search(recipe)?;
    let (data, rows) = (&job.dataset, job.data.all());

    if rows.len() >= forecast::MANY_ROWS {
        let sample = data.training(&forecast::sample(rows.len(), cx))?;
        search.learner.warn_if_slow(&sample, rows.len(), cx);
    }

    // A lone holdout's search sees most rows, so repeating it on all would add little.
    let lone = plan.splitter.is_some() && plan.splits.len() == 1 && !plan.is_bootstrap();
    let nested = plan.splitter.is_some() && !lone;
    let (choosing, splits) = (search_cost(&search, job)?, plan_cost(&plan, job));
    let (choosing, measuring) = match (lone, nested) {
        (true, _) => (splits * choosing, splits),
        (_, true) => (choosing, splits * (choosing + 1.0)),
        _ => (choosing, 0.0),
    };
    let (beside, explaining) = (0.1 * splits, if options.insights { 2.0 } else { 0.0 });
    let mut stages = Stages::new(cx, choosing + 1.0 + measuring + beside + explaining);

    // The model comes first, and each stage may take a share of the time that is then left.
    let [for_choosing, for_fitting] = match (lone, nested) {
        (true, _) => [0.5, 0.55],
        (_, true) => [0.35, 0.25],
        _ => [0.6, 0.8],
    };
    let (seen, cx) =
        (if lone { &plan.splits[0].train } else { &rows }, stages.next("tuning", choosing));
    let mut choices = vec![search.choose(data, seen, deadline.share(for_choosing), &cx)?];
    let cx = stages.next("fitting", 1.0);
    let sample =
        data.affordable_rows(&choices[0].learner, (&rows, 0), deadline.share(for_fitting), &cx)?;
    let fitted = Fitted::new(job, choices[0].clone(), fixed, sample, &cx)?;
    let Fitted { choice, model, .. } = &fitted;

    let cx = stages.next("measuring", measuring);
    let allowed = Allowance { deadline: deadline.share(0.9), rows: sample };
    let mut resampled = None;
    if let Some(test) = &job.test {
        let features = job.encoder.transform(&test.table, &test.encoded)?;
        let mut prediction = model.predict(&features, &cx.silent())?;
        choice.decision.apply(&mut prediction);
        resampled = Some(Resampled::new(data, &plan.splits, vec![prediction]));
    } else if lone {
        resampled = Some(choice.resample(data, &plan.splits[0], allowed, &cx)?);
    } else if nested {
        let (mut found, made) =
            search.resample(data, &plan.splits, plan.is_bootstrap(), allowed, &cx)?;
        plan.splits = found.finished.take().unwrap_or(plan.splits);
        (resampled, choices) = (Some(found), made);
    }

    let (cx, mut measured) = (stages.next("measuring", beside), None);
    if let Some(resampled) = &mut resampled {
        let evaluation = plan.evaluation(job, resampled, &choices, &cx)?;
        let simpler = |cx: &Context| {
            simpler_model(&usual, &plan, &choice.learner, resampled, &evaluation, cx)
        };
        let applies = choice.learner.name() != SIMPLER_MODEL && job.encoder.gram.is_none();
        let simpler = if applies { deadline.attempt(&cx, simpler)? } else { Some(None) };
        if simpler.is_none() {
            resampled.warnings.push(out_of_time("logistic regression was not measured beside it"));
        }
        measured = Some(Measured { resampled, evaluation, simpler: simpler.flatten() });
    }
    let cx = stages.next("explaining", explaining);
    let training = finish(job, &plan, fitted, measured, deadline, &cx)?;
    Ok(Training { seconds: started.elapsed().as_secs_f64(), ..training })
}

/// Of choosing parameters and a threshold on all rows.
pub(super) fn search_cost(search: &Search<AnyLearner>, job: &Job) -> Result<f64> {
    let (size, tunes_threshold) = (search.size(&job.dataset)?, job.policy().goal().is_some());
    if search.races(&job.dataset, size) {
        return Ok(RACE_COST + f64::from(tunes_threshold));
    }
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
    choice: Choice<AnyLearner>,
    fixed: Parameters,
    model: AnyModel,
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
    let settings = choice.learner.settings().iter();
    let parameters =
        Parameters(settings.map(|(p, value)| (p.name().into(), value.clone())).collect());
    cx.report(1.0);
    let gaps = super::neighbors::gaps(&model, &job.data.positions);
    let model = TableModel { encoder: job.encoder.clone(), model, parameters, summary, gaps };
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
    let entry = catalog::find(SIMPLER_MODEL)?;
    // A threshold on another model's raw scores means nothing to this one.
    let carries = |own: &Threshold| !matches!(own, Threshold::At(_)) || trained.has_probabilities();
    let search = job.search_of(entry.learner()).default_grid(false);
    let search = search.threshold(job.threshold.filter(carries));
    let simpler = match search.resample(&job.dataset, &plan.splits, false, Allowance::default(), cx)
    {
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
