//! Prepare, tune, measure, refit.

use std::time::Instant;

use super::fitted::{Fitted, Measured, finish};
use super::job::Job;
use super::paired::{self, LEVEL, in_words, p_in_words};
use super::plan::{FOR_TRAINING, Plan};
use super::progress::{Stages, plan_cost, search_cost};
use super::warnings::no_better_than_constant;
use super::{Options, Recipe, SimplerModel, Tables, Threshold, Training};
use crate::catalog::{self, AnyLearner};
use crate::evaluate::{Evaluation, Metric};
use crate::models::svm::forecast;
use crate::tune::{Allowance, Deadline, Resampled, out_of_time};
use crate::{Context, Error, Learner, Predictor, Result};

const SIMPLER_MODEL: &str = "logistic";
/// Models that are no harder to explain than that one.
const READABLE: [&str; 3] = ["tree", "linear-svm", "perceptron"];

/// The simpler model does as well if it is no further behind than this, and not significantly.
const SMALL_GAP: f64 = 0.02;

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
        resampled.warnings.extend(no_better_than_constant("the model", &evaluation, job.metric));
        measured = Some(Measured { resampled, evaluation, simpler: simpler.flatten() });
    }
    let cx = stages.next("explaining", explaining);
    let training = finish(job, &plan, fitted, measured, deadline, &cx)?;
    Ok(Training { seconds: started.elapsed().as_secs_f64(), ..training })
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
        let gap = metric.sign() * (own - simpler);
        let chance = p_value.is_none_or(|p| p >= LEVEL);
        let how = match () {
            () if gap < 0.0 && !chance => "better",
            () if gap < -SMALL_GAP => "at least as well",
            () => "as well",
        };
        let praise = match READABLE.contains(&trained.name()) {
            true => "",
            false => ", and it is simpler, faster and easier to explain",
        };
        (gap <= 0.0 || (gap <= SMALL_GAP && chance)).then(|| {
            format!(
                "Logistic regression does {how} here ({} {} against {}{}){praise}.",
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
