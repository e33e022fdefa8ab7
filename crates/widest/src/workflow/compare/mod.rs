//! Several models on the same splits, and whether the best is really better.

mod outside;
mod verdict;

use std::time::Instant;

use self::outside::Estimator;
use super::fitted::{Fitted, Measured, finish};
use super::job::{Job, ModelSetup};
use super::outer_splits::{FOR_COMPARING, OuterSplits};
use super::recipe::all_or_none;
use super::schedule::{GRACE, Stages, outer_fits_cost, search_cost};
use super::{Comparison, Options, Recipe, Standing, Tables, Training, limits, summary, warnings};
use crate::catalog::AnyLearner;
use crate::compute::Order;
use crate::error::ensure;
use crate::evaluate::Metric;
use crate::learn::{Fold, Split};
use crate::tune::{Choice, Deadline, Executor, NestedRun, Parameters, Pool, Threads, resample_all};
use crate::{Context, Error, Prediction, Result, Warning, WarningKind};

/// The other classifiers are variants of these, and each would weaken the corrected tests.
const DEFAULT_MODELS: [&str; 7] = ["svm", "linear-svm", "logistic", "mlp", "tree", "forest", "knn"];

/// Under a time limit a model may take this many times its share, since most will not use theirs.
const OVERBOOKING: f64 = 2.0;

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

/// A contender with its results.
struct Entry {
    standing: Standing,
    /// Absent if it failed.
    run: Option<NestedRun<AnyLearner>>,
    error: Option<Error>,
}

/// A contender that is ready to run.
enum Runner<'a> {
    Listed(Box<ModelSetup>),
    Outside(&'a Estimator<'a>),
    Refused(Error),
}

/// Tunes each contender inside the same outer splits, ranks them, and tests the best against the
/// rest. Without contenders it takes one classifier of each family.
pub fn compare(
    tables: Tables,
    contenders: &[Contender],
    options: &Options,
    cx: &Context,
) -> Result<Comparison> {
    compare_with(tables, contenders, options, &Threads, cx)
}

pub(super) fn compare_with(
    tables: Tables,
    contenders: &[Contender],
    options: &Options,
    executor: &dyn Executor<AnyLearner>,
    cx: &Context,
) -> Result<Comparison> {
    if contenders.is_empty() {
        let defaults = DEFAULT_MODELS.iter().map(|name| Recipe::new(name).map(Contender::from));
        return compare_with(tables, &defaults.collect::<Result<Vec<_>>>()?, options, executor, cx);
    }
    let started = Instant::now();
    let mut comparer = Comparer::prepare(tables, contenders, options, executor, cx)?;
    let mut entries = comparer.measure_all()?;

    let metric = comparer.job.metric;
    let loss = |e: &Entry| value(&e.standing, metric).map_or(f64::INFINITY, |v| -metric.sign() * v);
    entries.order_by(|a, b| loss(a).total_cmp(&loss(b)));
    if let Some(error) = entries[0].error.take() {
        return Err(error);
    }
    verdict::test_pairs(&comparer.job, &comparer.outer, &mut entries, cx)?;
    let (significant, verdict) = verdict::verdict(&entries, metric);

    let mut warnings = warnings::of_job(&comparer.job, &comparer.outer.splits, cx)?;
    for runner in &comparer.runners {
        if let Runner::Listed(setup) = runner {
            warnings.extend_from_slice(&setup.warnings);
        }
    }
    warnings.extend(warnings_of(&entries));
    let best = entries[0].standing.evaluation.iter();
    warnings.extend(
        best.filter_map(|best| {
            warnings::no_better_than_constant("even the best model", best, metric)
        }),
    );
    let (mut winner, mut outside_rule) = (None, None);
    if options.refit {
        winner = comparer.refit(&entries, &mut warnings)?;
        warnings.push(optimism(&entries));
    }
    let Comparer { job, runners, .. } = comparer;
    if let (Runner::Outside(estimator), true) =
        (&runners[entries[0].standing.contender], options.refit)
    {
        outside_rule = Some(job.rule(&outside::decision(&job, estimator, &job.data.all(), cx)?));
    }

    let mut data = summary::of_job(&job, &job.encoder);
    data.assumptions.extend(entries.iter().filter_map(|Entry { standing, run, .. }| {
        job.assumed_race(&standing.name, run.as_ref()?.choices.first()?.tuning.as_ref())
    }));
    cx.report(1.0);
    Ok(Comparison {
        data,
        metric,
        positive: job.positive(),
        models: entries.into_iter().map(|entry| entry.standing).collect(),
        significant,
        verdict,
        seed: cx.seed(),
        warnings,
        winner,
        encoder: job.encoder,
        outside_rule,
        seconds: started.elapsed().as_secs_f64(),
    })
}

/// What the steps of one comparison share. Its lists go by the contenders' positions.
struct Comparer<'a> {
    job: Job<'a>,
    outer: OuterSplits,
    names: Vec<String>,
    runners: Vec<Runner<'a>>,
    /// Of each contender on all outer splits, and of the winner's refit, for progress and time.
    costs: Vec<f64>,
    refit_cost: f64,
    stages: Stages<'a>,
    deadline: Deadline,
    pool: Pool<'a, AnyLearner>,
}

impl<'a> Comparer<'a> {
    fn prepare(
        tables: Tables<'a>,
        contenders: &'a [Contender<'a>],
        options: &'a Options,
        executor: &'a dyn Executor<AnyLearner>,
        cx: &'a Context,
    ) -> Result<Self> {
        let deadline = Deadline::after(options.time_limit);
        ensure!(contenders.len() >= 2, Parameter, "a comparison needs two models or more");
        let recipes =
            Vec::from_iter(contenders.iter().filter_map(|contender| match &contender.kind {
                Kind::Listed(recipe) => Some(recipe),
                Kind::Outside(_) => None,
            }));
        let precomputed = recipes.iter().map(|recipe| recipe.is_precomputed());
        let precomputed = all_or_none(precomputed.collect::<Result<Vec<_>>>()?)?;
        let mut job = Job::new(tables, options, precomputed)?;
        let outer = OuterSplits::new(&job, FOR_COMPARING, cx.seed())?;
        ensure!(
            !outer.splits.is_empty(),
            Parameter,
            "a comparison needs held-out rows to measure on"
        );
        job.resume(&recipes, cx.seed())?;

        let set_up = |recipe| {
            let setup = job.set_up(recipe)?;
            limits::check_memory(&job, &setup, cx)?;
            Ok(Runner::Listed(setup.into()))
        };
        let runners = Vec::from_iter(contenders.iter().map(|contender| match &contender.kind {
            Kind::Listed(recipe) => set_up(recipe).unwrap_or_else(Runner::Refused),
            Kind::Outside(estimator) => Runner::Outside(estimator),
        }));
        let search_and_fit = Vec::from_iter(runners.iter().map(|runner| match runner {
            Runner::Listed(setup) => search_cost(&job, setup).unwrap_or(0.0) + 1.0,
            _ => 1.0,
        }));
        let mean = search_and_fit.iter().sum::<f64>() / runners.len() as f64;
        let refit_cost = if options.refit { mean } else { 0.0 };
        let outer_fits = outer_fits_cost(&job, &outer);
        let costs = Vec::from_iter(search_and_fit.iter().map(|cost| outer_fits * cost));
        Ok(Self {
            stages: Stages::new(cx, costs.iter().sum::<f64>() + refit_cost),
            deadline: deadline.with_grace(GRACE),
            pool: Pool::new(executor),
            names: distinct_names(contenders),
            job,
            outer,
            runners,
            costs,
            refit_cost,
        })
    }

    /// The catalog's models run together, in one pool. Under a time limit they take turns instead,
    /// so that a slow one cannot use up the others' time.
    fn measure_all(&mut self) -> Result<Vec<Entry>> {
        let Self { job, outer, names, runners, costs, stages, pool, .. } = self;
        let (splits, with_apparent) = (&outer.splits, outer.is_bootstrap());
        let mut pooled = Vec::new().into_iter();
        if !self.deadline.is_set() {
            let listed = runners.iter().enumerate().filter_map(|(at, runner)| match runner {
                Runner::Listed(setup) => Some(setup.experiment(at)),
                _ => None,
            });
            let experiments = Vec::from_iter(listed);
            let cx = stages.next("comparing", experiments.iter().map(|e| costs[e.number]).sum());
            pooled = resample_all(&experiments, splits, with_apparent, pool, &cx)?.into_iter();
        }

        let mut entries = Vec::new();
        for (at, runner) in runners.iter().enumerate() {
            let was_pooled = matches!(runner, Runner::Listed(_)) && !self.deadline.is_set();
            let cx = stages.next(&names[at], if was_pooled { 0.0 } else { costs[at] });
            let started = Instant::now();
            let run = match runner {
                Runner::Listed(setup) => pooled.next().unwrap_or_else(|| {
                    let booked = OVERBOOKING * costs[at];
                    let later = costs[at + 1..].iter().sum::<f64>() + self.refit_cost;
                    let deadline = self.deadline.share(booked / (booked + later)).with_grace(GRACE);
                    setup.experiment(at).resample(splits, with_apparent, None, deadline, pool, &cx)
                }),
                Runner::Outside(estimator) => outside::resample(job, outer, estimator, &cx)
                    .map(|resampled| Some(NestedRun { resampled, choices: Vec::new() })),
                Runner::Refused(error) => Err(error.clone()),
            };
            let mut standing = Standing {
                name: names[at].clone(),
                contender: at,
                best: Parameters::default(),
                evaluation: None,
                error: None,
                test: None,
                p_value: None,
                seconds: if was_pooled {
                    pool.seconds(at)
                } else {
                    started.elapsed().as_secs_f64()
                },
                held_out: None,
            };
            let evaluated =
                run.and_then(|run| evaluate(job, outer, runner, run, &mut standing, &cx));
            entries.push(match evaluated {
                Ok(run) => Entry { standing, run: Some(run), error: None },
                Err(Error::Cancelled) => return Err(Error::Cancelled),
                Err(error) => {
                    standing.error = Some(error.to_string());
                    Entry { standing, run: None, error: Some(error) }
                }
            });
        }
        Ok(entries)
    }

    /// Fits the first entry to all rows, if it is from the catalog, and adds to the `warnings` what
    /// a time limit took from that.
    fn refit(
        &mut self,
        entries: &[Entry],
        warnings: &mut Vec<Warning>,
    ) -> Result<Option<Training>> {
        let Self { job, outer, runners, deadline, pool, .. } = self;
        let Entry { standing, run, .. } = &entries[0];
        let (Runner::Listed(setup), Some(run), Some(evaluation)) =
            (&runners[standing.contender], run, standing.evaluation.clone())
        else {
            return Ok(None);
        };
        let cx = self.stages.next("refitting the best", self.refit_cost);
        let rows = job.data.all();
        let experiment = setup.experiment(standing.contender);
        let choice = match &run.choices[..] {
            [of_holdout] => of_holdout.clone(),
            _ => experiment.choose(&rows, deadline.share(0.6), pool, &cx.part(0.0, 0.8))?,
        };
        // With fewer rows than the fits behind its estimate, it would be worse than they say.
        let least = run.resampled.sample.unwrap_or(outer.splits[0].train.len());
        let sample =
            setup.dataset.affordable_rows(&choice.learner, (&rows, 0), deadline.share(0.9), &cx)?;
        let sample = sample.map(|size| size.max(least)).filter(|&size| size < rows.len());
        let fitted =
            Fitted::new(job, setup, choice, sample, deadline.share(0.9), &cx.part(0.8, 0.9))?;
        let measured = Measured { resampled: run.resampled.clone(), evaluation, baseline: None };
        let mut training =
            finish(job, outer, fitted, Some(measured), *deadline, &cx.part(0.9, 1.0))?;

        let said = &run.resampled.warnings;
        let is_news = |w: &&Warning| w.kind == WarningKind::TimeLimit && !said.contains(w);
        warnings.extend(training.model.summary.warnings.iter().filter(is_news).cloned());
        training.model.summary.warnings.push(optimism(entries));
        Ok(Some(Training { seconds: standing.seconds, ..training }))
    }
}

/// The contenders' names, with a number after one that was taken already.
fn distinct_names(contenders: &[Contender]) -> Vec<String> {
    let name = |(at, Contender { name, .. }): (usize, &Contender)| match contenders[..at]
        .iter()
        .filter(|earlier| earlier.name == *name)
        .count()
    {
        0 => name.clone(),
        earlier => format!("{name} ({})", earlier + 1),
    };
    contenders.iter().enumerate().map(name).collect()
}

/// Fills in a contender's standing from its run, which must have finished every split.
fn evaluate(
    job: &Job,
    outer: &OuterSplits,
    runner: &Runner,
    run: Option<NestedRun<AnyLearner>>,
    standing: &mut Standing,
    cx: &Context,
) -> Result<NestedRun<AnyLearner>> {
    let run = run.filter(|run| run.resampled.finished.is_none()).ok_or_else(|| {
        Error::Parameter(
            "the time limit left some splits unmeasured; raise it, or take fewer".into(),
        )
    })?;
    if let Runner::Listed(setup) = runner {
        standing.best = Parameters([setup.fixed.0.clone(), commonest(&run.choices).0].concat());
    }
    let evaluation = outer.evaluation(job, &run.resampled, &run.choices, cx)?;
    let is_defined = evaluation.estimate(job.metric).value.is_some();
    ensure!(is_defined, Input, "{} is undefined for its predictions", job.metric.title());
    standing.held_out = Some(job.as_given(run.resampled.held_out(&job.dataset, &outer.splits)?));
    standing.evaluation = Some(evaluation);
    Ok(run)
}

fn value(standing: &Standing, metric: Metric) -> Option<f64> {
    standing.evaluation.as_ref()?.estimate(metric).value
}

fn commonest(choices: &[Choice<AnyLearner>]) -> Parameters {
    let votes =
        |one: &&Choice<_>| choices.iter().filter(|c| c.parameters == one.parameters).count();
    choices.iter().rev().max_by_key(votes).map(|c| c.parameters.clone()).unwrap_or_default()
}

fn warnings_of(entries: &[Entry]) -> Vec<Warning> {
    let mut warnings = Vec::new();
    for Entry { standing: Standing { name, error, .. }, run, .. } in entries {
        let failure =
            |error| Warning::new(WarningKind::Settings, format!("{name} failed: {error}"));
        warnings.extend(error.as_ref().map(failure));
        let Some(NestedRun { resampled, choices }) = run else { continue };
        // Of many searches, only what most of them say is worth repeating.
        let tunings: Vec<_> = choices.iter().filter_map(|choice| choice.tuning.as_ref()).collect();
        let warned: Vec<_> = tunings.iter().filter(|tuning| !tuning.warnings.is_empty()).collect();
        let typical = warned.first().filter(|_| 2 * warned.len() > tunings.len());
        for warning in resampled.warnings.iter().chain(typical.iter().flat_map(|t| &t.warnings)) {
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
