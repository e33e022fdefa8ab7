//! Prepare, tune, fit, measure.

use std::time::Instant;

use super::baseline;
use super::fitted::{Fitted, Measured, finish};
use super::job::{Job, ModelSetup};
use super::limits::{self, Pilot};
use super::outer_splits::{Design, FOR_TRAINING, OuterSplits};
use super::schedule::{GRACE, Schedule, Step};
use super::warnings::no_better_than_constant;
use super::{Options, Recipe, Tables, Training};
use crate::catalog::AnyLearner;
use crate::evaluate::Metric;
use crate::models::svm::forecast;
use crate::tune::{Choice, Deadline, Executor, NestedRun, Pool, Resampled, Threads, out_of_time};
use crate::{Context, Learner, Result, Warning};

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
    train_with(tables, recipe, options, &Threads, cx)
}

pub(super) fn train_with(
    tables: Tables,
    recipe: &Recipe,
    options: &Options,
    executor: &dyn Executor<AnyLearner>,
    cx: &Context,
) -> Result<Training> {
    let started = Instant::now();
    let mut trainer = Trainer::prepare(tables, recipe, options, executor, cx)?;
    let choice = trainer.tune()?;
    let fitted = trainer.fit(choice)?;
    let measured = trainer.measure(&fitted)?;

    let Trainer { job, outer, mut schedule, warnings, .. } = trainer;
    let (cx, deadline) = schedule.begin(Step::Explain);
    let mut training = finish(&job, &outer, fitted, measured, deadline, &cx)?;
    training.model.summary.warnings.extend(warnings);
    Ok(Training { seconds: started.elapsed().as_secs_f64(), ..training })
}

/// What the steps of one training share.
struct Trainer<'a> {
    job: Job<'a>,
    outer: OuterSplits,
    setup: ModelSetup,
    schedule: Schedule<'a>,
    pool: Pool<'a, AnyLearner>,
    /// Under a time limit, the model to fall back on.
    pilot: Option<Pilot>,
    /// Of the settings, and of the steps that a time limit left out.
    warnings: Vec<Warning>,
}

impl<'a> Trainer<'a> {
    /// Reads the tables, draws the outer splits, and refuses a model that cannot keep the limits.
    fn prepare(
        tables: Tables<'a>,
        recipe: &Recipe,
        options: &'a Options,
        executor: &'a dyn Executor<AnyLearner>,
        cx: &'a Context,
    ) -> Result<Self> {
        let deadline = Deadline::after(options.time_limit);
        let mut job = Job::new(tables, options, recipe.is_precomputed()?)?;
        let outer = OuterSplits::new(&job, FOR_TRAINING, cx.seed())?;
        job.resume(&[recipe], cx.seed())?;
        let setup = job.set_up(recipe)?;
        limits::check_memory(&job, &setup, cx)?;

        let rows = job.data.count();
        if rows >= forecast::MANY_ROWS && !deadline.is_set() {
            let sample = setup.dataset.training(&forecast::sample(rows, cx))?;
            setup.search.learner.warn_if_slow(&sample, rows, cx);
        }
        let deadline = deadline.with_grace(GRACE);
        let pilot = limits::pilot(&job, &outer, &setup, deadline, cx)?;
        let schedule = Schedule::new(&job, &outer, &setup, deadline, cx)?;
        let pool = Pool::new(executor);
        let warnings = setup.warnings.clone();
        Ok(Self { job, outer, setup, schedule, pool, pilot, warnings })
    }

    /// Chooses the parameters and the rule, unless there is time for no more than the pilot.
    fn tune(&mut self) -> Result<Option<Choice<AnyLearner>>> {
        let (cx, deadline) = self.schedule.begin(Step::Tune);
        if self.pilot.as_ref().is_some_and(|pilot| pilot.is_all_there_is_time_for) {
            return Ok(None);
        }
        // A holdout's training rows are most of the rows. One search on them serves both the saved
        // model and its estimate, where a second on all rows would add little.
        let rows = match self.outer.design() {
            Design::Holdout => self.outer.splits[0].train.clone(),
            _ => self.job.data.all(),
        };
        self.setup.experiment(0).choose(&rows, deadline, &mut self.pool, &cx).map(Some)
    }

    /// Fits the model to be saved: to all rows, or to as many as there is time for.
    fn fit(&mut self, choice: Option<Choice<AnyLearner>>) -> Result<Fitted> {
        let (cx, deadline) = self.schedule.begin(Step::Fit);
        let Self { job, setup, .. } = &*self;
        let fit = |choice: Choice<AnyLearner>| {
            let tested = job.test.as_ref().map_or(0, |test| test.count());
            let rows = (&job.data.all()[..], tested);
            let sample = setup.dataset.affordable_rows(&choice.learner, rows, deadline, &cx)?;
            let fit = |cx: &Context| Fitted::new(job, setup, choice, sample, deadline, cx);
            deadline.at_hard_stop().attempt(&cx, fit)
        };
        let fitted = choice.map(fit).transpose()?.flatten();
        let fallback = self.pilot.take().map(|pilot| pilot.fitted);
        fitted.or(fallback).ok_or_else(|| limits::too_slow(&self.job, &self.setup, &cx))
    }

    /// Estimates how good the model is, beside logistic regression.
    fn measure(&mut self, fitted: &Fitted) -> Result<Option<Measured>> {
        let (cx, deadline) = self.schedule.begin(Step::Measure);
        if self.outer.design() == Design::Unmeasured {
            return Ok(None);
        }
        let Some(NestedRun { mut resampled, choices }) =
            self.predict_held_out(fitted, deadline, &cx)?
        else {
            self.warnings.push(out_of_time("the model was not measured"));
            return Ok(None);
        };
        if let Some(finished) = resampled.finished.take() {
            self.outer.splits = finished;
        }

        let (cx, deadline) = self.schedule.begin(Step::Baseline);
        let Self { job, outer, .. } = &*self;
        let evaluation = outer.evaluation(job, &resampled, &choices, &cx)?;
        let mut measured = Measured { resampled, evaluation, baseline: None };
        if baseline::applies(job, &fitted.choice.learner) {
            let measure = |cx: &Context| baseline::measure(job, outer, fitted, &measured, cx);
            match deadline.attempt(&cx, measure)? {
                Some(baseline) => measured.baseline = baseline,
                None => {
                    let consequence = "logistic regression was not measured beside it";
                    measured.resampled.warnings.push(out_of_time(consequence));
                }
            }
        }
        let useless = no_better_than_constant("the model", &measured.evaluation, self.job.metric);
        // A threshold that was asked for gives up accuracy on purpose.
        let is_traded = self.job.policy.threshold.is_some() && self.job.metric == Metric::Accuracy;
        measured.resampled.warnings.extend(useless.filter(|_| !is_traded));
        Ok(Some(measured))
    }

    /// Predictions of the outer splits' test rows, unless the hard stop comes first.
    fn predict_held_out(
        &mut self,
        fitted: &Fitted,
        deadline: Deadline,
        cx: &Context,
    ) -> Result<Option<NestedRun<AnyLearner>>> {
        let Self { job, outer, setup, pool, .. } = self;
        let (splits, experiment) = (&outer.splits, setup.experiment(0));
        if outer.design() == Design::TestTable || fitted.is_pilot {
            // The saved model itself has not seen the first split's test rows.
            let predict = |cx: &Context| fitted.predict(job, &splits[0].test, cx);
            let Some(prediction) = deadline.at_hard_stop().attempt(&cx.silent(), predict)? else {
                return Ok(None);
            };
            let mut resampled = Resampled::new(&setup.dataset, &splits[..1], vec![prediction]);
            resampled.sample = fitted.sample;
            if splits.len() > 1 {
                let consequence = format!("the estimate rests on 1 of the {} splits", splits.len());
                resampled.warnings.push(out_of_time(consequence));
                resampled.finished = Some(splits[..1].into());
            }
            return Ok(Some(NestedRun { resampled, choices: vec![fitted.choice.clone()] }));
        }
        match outer.design() {
            Design::Holdout => experiment.resample_with(
                &fitted.choice,
                &splits[0],
                fitted.sample,
                deadline,
                pool,
                cx,
            ),
            _ => {
                experiment.resample(splits, outer.is_bootstrap(), fitted.sample, deadline, pool, cx)
            }
        }
    }
}
