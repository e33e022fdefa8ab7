//! Several models on the same splits, and whether the best is really better.

use std::time::Instant;

use super::fitted::{Fitted, Measured, finish};
use super::job::Job;
use super::paired::{self, LEVEL, in_words, p_in_words};
use super::plan::{FOR_COMPARING, Plan};
use super::progress::{Stages, plan_cost, search_cost};
use super::recipe::all_or_none;

use super::{Comparison, Options, Recipe, Standing, Tables, summary, warnings};
use crate::catalog::AnyLearner;
use crate::error::ensure;
use crate::evaluate::{Metric, holm};
use crate::learn::{Fold, Split};
use crate::tune::{Allowance, Choice, Deadline, Parameters, Resampled, Search};
use crate::{Context, Error, Prediction, Result, Warning, WarningKind};

/// The other classifiers are variants of these, and each would weaken the corrected tests.
const USUAL: [&str; 7] = ["svm", "linear-svm", "logistic", "mlp", "tree", "forest", "knn"];

type Estimator<'a> = dyn Fn(&Fold, &Split) -> Result<Prediction> + 'a;

/// One of the models in a comparison: a [`Recipe`], or an estimator from outside.
pub struct Contender<'a> {
    name: String,
    kind: Kind<'a>,
}

enum Kind<'a> {
    Listed(Recipe),
    Outside(Box<Estimator<'a>>),
}

impl std::fmt::Debug for Contender<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Contender").field("name", &self.name).finish_non_exhaustive()
    }
}

impl From<Recipe> for Contender<'_> {
    fn from(recipe: Recipe) -> Self {
        Self { name: recipe.to_string(), kind: Kind::Listed(recipe) }
    }
}

impl<'a> Contender<'a> {
    /// An estimator that `predict` fits to a fold's training rows and applies to its test rows. It
    /// is called on the caller's thread.
    ///
    /// The fold holds prepared features. The split numbers the same rows among the labelled ones
    /// of the data, then of the validation table, then of the test table. The scores may be empty.
    pub fn outside(
        name: impl Into<String>,
        predict: impl Fn(&Fold, &Split) -> Result<Prediction> + 'a,
    ) -> Self {
        Self { name: name.into(), kind: Kind::Outside(Box::new(predict)) }
    }

    /// Shows it under another name.
    pub fn named(self, name: impl Into<String>) -> Self {
        Self { name: name.into(), ..self }
    }
}

/// A contender's run.
struct Entry {
    standing: Standing,
    resampled: Option<Resampled>,
    choices: Vec<Choice<AnyLearner>>,
    error: Option<Error>,
}

/// Tunes each contender inside the same outer splits, ranks them, and tests the best against the
/// rest. Without contenders it takes one classifier of each family.
pub fn compare(
    tables: Tables,
    contenders: &[Contender],
    options: &Options,
    cx: &Context,
) -> Result<Comparison> {
    if contenders.is_empty() {
        let usual = USUAL.map(|name| Recipe::new(name).map(Contender::from));
        let all = usual.into_iter().collect::<Result<Vec<_>>>()?;
        return compare(tables, &all, options, cx);
    }
    let (started, deadline) = (Instant::now(), Deadline::after(options.time_limit));
    ensure!(contenders.len() >= 2, Parameter, "a comparison needs two models or more");
    let recipes = contenders.iter().filter_map(|contender| match &contender.kind {
        Kind::Listed(recipe) => Some(recipe),
        Kind::Outside(_) => None,
    });
    let recipes: Vec<_> = recipes.collect();
    let precomputed = recipes.iter().map(|recipe| recipe.is_precomputed());
    let mut job =
        Job::new(tables, options, all_or_none(precomputed.collect::<Result<Vec<_>>>()?)?)?;
    let plan = Plan::new(&job, FOR_COMPARING, cx.seed())?;
    ensure!(!plan.splits.is_empty(), Parameter, "a comparison needs held-out rows to measure on");
    job.resume(&recipes, cx.seed())?;

    // A search that cannot be set up fails as its contender's result, when that is run.
    let cost = |contender: &Contender| match &contender.kind {
        Kind::Listed(recipe) => job.search(recipe).and_then(|(s, _)| search_cost(&s, &job)),
        Kind::Outside(_) => Ok(0.0),
    };
    let costs: Vec<f64> = contenders.iter().map(|c| cost(c).unwrap_or(0.0) + 1.0).collect();
    let (splits, all) = (plan_cost(&plan, &job), costs.iter().sum::<f64>());
    let refitting = if options.refit { all / costs.len() as f64 } else { 0.0 };
    let mut stages = Stages::new(cx, splits * all + refitting);
    let mut entries = Vec::new();
    for (at, contender) in contenders.iter().enumerate() {
        let twins =
            contenders[..at].iter().filter(|earlier| earlier.name == contender.name).count();
        let suffix = if twins > 0 { format!(" ({})", twins + 1) } else { String::new() };
        let name = format!("{}{suffix}", contender.name);
        let cx = stages.next(&name, splits * costs[at]);
        // Up to twice its share of the time, since most contenders will not use theirs.
        let (own, later) = (2.0 * costs[at], costs[at + 1..].iter().sum::<f64>());
        let deadline = deadline.share(own / (own + later + refitting / splits));
        entries.push(run(&job, &plan, contender, (at, name), deadline, &cx)?);
    }
    let sign = -job.metric.sign();
    let place = |e: &Entry| value(&e.standing, job.metric).map_or(f64::INFINITY, |v| sign * v);
    entries.sort_by(|a, b| place(a).total_cmp(&place(b)));
    if let Some(error) = entries[0].error.take() {
        return Err(error);
    }
    test_pairs(&job, &plan, &mut entries, cx)?;

    let mut warnings = warnings::of_job(&job, &plan.splits);
    warnings.extend(warnings_of(&entries));
    let vain = |best| warnings::no_better_than_constant("even the best model", best, job.metric);
    warnings.extend(entries[0].standing.evaluation.as_ref().and_then(vain));
    let mut winner = None;
    if let (Kind::Listed(recipe), true) =
        (&contenders[entries[0].standing.contender].kind, options.refit)
    {
        let (search, fixed) = job.search(recipe)?;
        let cx = stages.next("refitting the best", refitting);
        let raw = job.raw_for(&recipe.learner)?;
        let refitted =
            refit(raw.as_ref().unwrap_or(&job), &plan, &search, fixed, &entries, deadline, &cx)?;
        let said = entries[0].resampled.as_ref().map_or(&[][..], |own| &own.warnings);
        let is_news = |w: &&Warning| w.kind == WarningKind::TimeLimit && !said.contains(w);
        warnings.extend(refitted.model.summary.warnings.iter().filter(is_news).cloned());
        winner = Some(refitted);
    }
    if options.refit {
        warnings.push(optimism(&entries));
    }
    let mut data = summary::of_job(&job);
    data.assumptions.extend(entries.iter().filter_map(|Entry { standing, choices, .. }| {
        job.assumed_race(&standing.name, choices.first()?.tuning.as_ref())
    }));
    cx.report(1.0);
    let models: Vec<_> = entries.into_iter().map(|entry| entry.standing).collect();
    let (significant, verdict) = verdict(&models, job.metric);
    Ok(Comparison {
        data,
        metric: job.metric,
        positive: job.positive(),
        models,
        significant,
        verdict,
        seed: cx.seed(),
        warnings,
        winner,
        encoder: job.encoder,
        seconds: started.elapsed().as_secs_f64(),
    })
}

fn value(standing: &Standing, metric: Metric) -> Option<f64> {
    standing.evaluation.as_ref()?.estimate(metric).value
}

/// Measures one contender. Only a cancellation is an error: any other failure is in the entry.
fn run(
    job: &Job,
    plan: &Plan,
    contender: &Contender,
    (at, name): (usize, String),
    deadline: Deadline,
    cx: &Context,
) -> Result<Entry> {
    let started = Instant::now();
    let standing = Standing {
        name,
        contender: at,
        best: Parameters::default(),
        evaluation: None,
        error: None,
        test: None,
        p_value: None,
        seconds: 0.0,
        held_out: None,
    };
    let mut entry = Entry { standing, resampled: None, choices: Vec::new(), error: None };
    let mut measure = || {
        let resampled = match &contender.kind {
            Kind::Listed(recipe) => {
                let (search, fixed) = job.search(recipe)?;
                let (raw, allowed) =
                    (job.raw_for(&recipe.learner)?, Allowance { deadline, rows: None });
                let data = &raw.as_ref().unwrap_or(job).dataset;
                let (resampled, choices) =
                    search.resample(data, &plan.splits, plan.is_bootstrap(), allowed, cx)?;
                let (whole, remedy) = (resampled.finished.is_none(), "raise it, or take fewer");
                ensure!(whole, Parameter, "the time limit left some splits unmeasured; {remedy}");
                entry.standing.best = Parameters([fixed.0, commonest(&choices).0].concat());
                entry.choices = choices;
                resampled
            }
            Kind::Outside(estimator) => resample_outside(job, plan, estimator, cx)?,
        };
        entry.standing.seconds = started.elapsed().as_secs_f64();
        let evaluation = plan.evaluation(job, &resampled, &entry.choices, cx)?;
        let defined = evaluation.estimate(job.metric).value.is_some();
        ensure!(defined, Input, "{} is undefined for its predictions", job.metric.title());
        entry.standing.held_out =
            Some(job.as_given(resampled.held_out(&job.dataset, &plan.splits)?));
        (entry.standing.evaluation, entry.resampled) = (Some(evaluation), Some(resampled));
        Ok(())
    };
    match measure() {
        Ok(()) => {}
        Err(Error::Cancelled) => return Err(Error::Cancelled),
        Err(error) => (entry.standing.error, entry.error) = (Some(error.to_string()), Some(error)),
    }
    Ok(entry)
}

fn commonest(choices: &[Choice<AnyLearner>]) -> Parameters {
    let votes =
        |own: &&Choice<_>| choices.iter().filter(|c| c.parameters == own.parameters).count();
    choices.iter().rev().max_by_key(votes).map(|c| c.parameters.clone()).unwrap_or_default()
}

fn resample_outside(
    job: &Job,
    plan: &Plan,
    estimator: &Estimator,
    cx: &Context,
) -> Result<Resampled> {
    let data = &job.dataset;
    let predict = |split: &Split| {
        cx.check()?;
        let prediction = estimator(&data.fold(split)?, split)?;
        let (rows, count) = (split.test.len(), data.labels.class_count);
        let fits = prediction.fits(rows, count);
        ensure!(fits, Input, "its predictions do not fit {rows} rows of {count} classes");
        Ok(prediction)
    };
    let whole = plan.is_bootstrap().then(|| Split::new(data.all_rows(), data.all_rows()));
    let mut predictions = Vec::new();
    for split in plan.splits.iter().chain(&whole) {
        let mut prediction = data.sole_answer(split).map_or_else(|| predict(split), Ok)?;
        let inner = data.inner_splits(&job.inner_splitter(), &split.train, cx.seed())?;
        let decision = job.policy().decide(data, &inner, || inner.iter().map(predict).collect())?;
        decision.apply(&mut prediction);
        predictions.push(prediction);
        cx.report(predictions.len() as f64 / plan.splits.len() as f64);
    }
    Ok(Resampled::new(data, &plan.splits, predictions))
}

/// Gives each entry its test against the first. The first was picked after the fact, so any pair
/// might have been the one reported, and the correction covers them all.
fn test_pairs(job: &Job, plan: &Plan, entries: &mut [Entry], cx: &Context) -> Result<()> {
    let measured = entries.iter().filter_map(|entry| entry.resampled.as_ref());
    let answers: Vec<_> = measured.map(|own| plan.answers(job, own)).collect::<Result<_>>()?;
    let mut tests = Vec::new();
    for (at, first) in answers.iter().enumerate() {
        for second in &answers[at + 1..] {
            tests.push(paired::test(plan, job.metric, first, second, cx)?);
        }
    }
    let rivals = answers.len() - 1;
    let p_values =
        Vec::from_iter(tests.iter().map(|test| test.as_ref().map_or(1.0, |t| t.p_value)));
    let tests = tests.into_iter().zip(holm(&p_values)).take(rivals);
    for (entry, (test, p_value)) in entries[1..].iter_mut().zip(tests) {
        entry.standing.p_value = test.as_ref().map(|_| p_value);
        entry.standing.test = test;
    }
    Ok(())
}

fn warnings_of(entries: &[Entry]) -> Vec<Warning> {
    let mut warnings = Vec::new();
    for Entry { standing: Standing { name, error, .. }, resampled, choices, .. } in entries {
        let failure =
            |error| Warning::new(WarningKind::Settings, format!("{name} failed: {error}"));
        warnings.extend(error.as_ref().map(failure));
        // Of many searches, only what most of them say is worth repeating.
        let tunings: Vec<_> = choices.iter().filter_map(|choice| choice.tuning.as_ref()).collect();
        let warned: Vec<_> = tunings.iter().filter(|tuning| !tuning.warnings.is_empty()).collect();
        let usual = warned.first().filter(|_| 2 * warned.len() > tunings.len());
        let own = resampled.iter().flat_map(|resampled| &resampled.warnings);
        for warning in own.chain(usual.iter().flat_map(|tuning| &tuning.warnings)) {
            let warning = match warning.kind {
                WarningKind::Data => warning.clone(),
                kind => Warning::new(kind, format!("{name}: {warning}")),
            };
            warnings.extend((!warnings.contains(&warning)).then_some(warning));
        }
    }
    warnings
}

fn optimism(entries: &[Entry]) -> Warning {
    let (name, count) = (&entries[0].standing.name, entries.len());
    let message = format!(
        "{name} was chosen as the best of {count} on the rows that measured it, so its estimate \
         is slightly optimistic"
    );
    Warning::new(WarningKind::Settings, message)
}

fn refit(
    job: &Job,
    plan: &Plan,
    search: &Search<AnyLearner>,
    fixed: Parameters,
    entries: &[Entry],
    deadline: Deadline,
    cx: &Context,
) -> Result<super::Training> {
    let (Entry { standing, resampled, choices, .. }, rows) = (&entries[0], job.data.all());
    let choice = match &choices[..] {
        [only] => only.clone(),
        _ => search.choose(&job.dataset, &rows, deadline.share(0.6), &cx.part(0.0, 0.8))?,
    };
    // With fewer rows than the fits behind its estimate, it would be worse than they say.
    let least = resampled.as_ref().and_then(|own| own.sample).unwrap_or(plan.splits[0].train.len());
    let sample =
        job.dataset.affordable_rows(&choice.learner, (&rows, 0), deadline.share(0.9), cx)?;
    let sample = sample.map(|size| size.max(least)).filter(|&size| size < rows.len());
    let fitted = Fitted::new(job, choice, fixed, sample, &cx.part(0.8, 0.9))?;
    let measured = resampled.as_ref().zip(standing.evaluation.clone());
    let measured =
        measured.map(|(resampled, evaluation)| Measured { resampled, evaluation, simpler: None });
    let mut training = finish(job, plan, fitted, measured, deadline, &cx.part(0.9, 1.0))?;
    training.model.summary.warnings.push(optimism(entries));
    Ok(super::Training { seconds: standing.seconds, ..training })
}

/// Whether the first of the ranked models beats every other, and the same in a sentence.
fn verdict(models: &[Standing], metric: Metric) -> (bool, String) {
    let best = &models[0].name;
    let rivals = models[1..].iter().filter(|rival| rival.evaluation.is_some());
    let (beaten, close): (Vec<_>, Vec<_>) =
        rivals.clone().partition(|rival| rival.p_value.is_some_and(|p| p < LEVEL));
    let names = |models: &[&Standing], conjunction: &str| {
        let names: Vec<_> = models.iter().map(|model| model.name.as_str()).collect();
        match names.split_last() {
            Some((last, [])) => (*last).to_owned(),
            Some((last, rest)) => format!("{} {conjunction} {last}", rest.join(", ")),
            None => String::new(),
        }
    };
    let Some(nearest) = close.first().or(beaten.first()) else {
        return (false, format!("Only {best} could be measured, so there is nothing to compare."));
    };
    let figure = |model| value(model, metric).map_or(String::new(), |v| in_words(metric, v));
    let evidence = format!(
        "{} {} against {} for {}{}",
        metric.title(),
        figure(&models[0]),
        figure(nearest),
        nearest.name,
        nearest.p_value.map_or(String::new(), |p| format!(", {}", p_in_words(p)))
    );
    if close.is_empty() {
        let others = names(&beaten, "and");
        return (true, format!("{best} is really better than {others} ({evidence})."));
    }
    let mut sentence = format!(
        "{best} ranks first, but these rows do not show that it is really better than {} \
         ({evidence}).",
        names(&close, "or")
    );
    if !beaten.is_empty() {
        sentence += &format!(" It does beat {}.", names(&beaten, "and"));
    }
    (false, sentence)
}
