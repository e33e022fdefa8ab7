//! Finding out early whether a model can keep the memory budget and the time limit.

use std::time::{Duration, Instant};

use super::Recipe;
use super::fitted::{Fitted, quickest};
use super::job::{Job, ModelSetup};
use super::outer_splits::OuterSplits;
use super::schedule::GRACE;
use crate::data::Target;
use crate::learn::Split;
use crate::tune::{Deadline, out_of_time};
use crate::{Context, Error, Examples, Learner, Predictor, Result};

/// A need below this is never refused: the budget is mostly for caches, and may be set very low.
const SMALL_NEED: usize = 64 << 20;

/// The pilot may take this share of the time, and the grace after it.
const TIME_FOR_PILOT: f64 = 0.7;

/// Tuning, fitting and measuring take some ten fits at the least. Where the pilot took more than
/// this share of the time that is left, and more than these seconds, it is the model.
const SLOW_PILOT_SHARE: f64 = 0.15;
const SLOW_PILOT_SECONDS: f64 = 0.25;

/// With this many classes even the smallest sample is large, so its time is projected first.
const MANY_CLASSES: usize = 64;

/// The models that a refusal may name, best first, and how long each may take to prove quick.
const ALTERNATIVES: [&str; 3] = ["logistic", "knn", "tree"];
const ALTERNATIVE_SHARE: f64 = 0.2;
const LONGEST_TRIAL: Duration = Duration::from_secs(1);

/// A model of the smallest useful sample, with the middle of the grid for its parameters.
pub(super) struct Pilot {
    pub(super) fitted: Fitted,
    pub(super) is_all_there_is_time_for: bool,
}

pub(super) fn fits_memory_budget(bytes: usize, cx: &Context) -> bool {
    bytes <= SMALL_NEED || cx.could_hold(bytes)
}

fn least_memory(job: &Job, setup: &ModelSetup) -> usize {
    setup.search.learner.least_memory(job.data.count(), job.data.classes.len())
}

/// Refuses a model that would pass the memory budget.
pub(super) fn check_memory(job: &Job, setup: &ModelSetup, cx: &Context) -> Result<()> {
    let bytes = least_memory(job, setup);
    if fits_memory_budget(bytes, cx) {
        return Ok(());
    }
    Err(Error::Parameter(format!(
        "{} needs about {} MB for {}, and the memory budget is {} MB; raise it{}",
        setup.search.learner.name(),
        bytes >> 20,
        size_in_words(job),
        cx.memory() >> 20,
        alternative(job, setup, cx)
    )))
}

/// The refusal of a model that cannot be fitted within the time limit.
pub(super) fn too_slow(job: &Job, setup: &ModelSetup, cx: &Context) -> Error {
    Error::Parameter(format!(
        "{} cannot learn from {} within the time limit, even from the smallest useful sample; \
         raise the limit{}",
        setup.search.learner.name(),
        size_in_words(job),
        alternative(job, setup, cx)
    ))
}

fn size_in_words(job: &Job) -> String {
    format!("{} rows of {} classes", job.data.count(), job.data.classes.len())
}

/// Under a time limit, fits a model to fall back on, or refuses the job if not even that can be
/// done in time. It leaves out the first outer split's test rows, which can then measure it.
pub(super) fn pilot(
    job: &Job,
    outer: &OuterSplits,
    setup: &ModelSetup,
    deadline: Deadline,
    cx: &Context,
) -> Result<Option<Pilot>> {
    if !deadline.is_set() {
        return Ok(None);
    }
    let all = job.data.all();
    let available = outer.splits.first().map_or(&all, |split| &split.train);
    let rows = smallest_sample(job, available, cx);
    let allowed = deadline.share(TIME_FOR_PILOT).with_grace(GRACE).at_hard_stop();
    let started = Instant::now();
    let fit = |cx: &Context| {
        if is_projected_past(job, setup, &rows, allowed.seconds_left(), cx)? {
            return Ok(None);
        }
        let mut choice = setup.experiment(0).untuned(&rows)?;
        choice.cut_short = Some(out_of_time("nothing was tuned"));
        Fitted::pilot(job, setup, choice, &rows, cx).map(Some)
    };
    let mut fitted = match allowed.attempt(&cx.silent(), fit) {
        Ok(fitted) => fitted.flatten().ok_or_else(|| too_slow(job, setup, cx))?,
        Err(Error::Cancelled) => return Err(Error::Cancelled),
        // Other parameters or more rows may do, and if not, the real fit says why.
        Err(_) => return Ok(None),
    };
    let seconds = started.elapsed().as_secs_f64();
    let is_all_there_is_time_for =
        seconds > SLOW_PILOT_SECONDS.max(SLOW_PILOT_SHARE * deadline.seconds_left());
    if is_all_there_is_time_for {
        // The time that is left goes into more rows, whose cost may grow with their square.
        let allowed = deadline.share(TIME_FOR_PILOT);
        let size = (rows.len() as f64 * (allowed.seconds_left() / seconds).sqrt()) as usize;
        let more = job.data.labels.sample(available, size, cx.seed());
        if more.len() > rows.len() {
            let refit = |cx: &Context| Fitted::pilot(job, setup, fitted.choice.clone(), &more, cx);
            fitted = allowed.attempt(&cx.silent(), refit)?.unwrap_or(fitted);
        }
    }
    Ok(Some(Pilot { fitted, is_all_there_is_time_for }))
}

fn smallest_sample(job: &Job, rows: &[usize], cx: &Context) -> Vec<usize> {
    let labels = &job.data.labels;
    labels.sample(rows, labels.smallest_sample(rows), cx.seed())
}

/// Whether a fit of these rows of many classes, and a prediction of a fifth as many, would take
/// more than `seconds`. It times a sixteenth of the classes, then a quarter. Four times the classes
/// have four times the rows, and take at least that much longer.
fn is_projected_past(
    job: &Job,
    setup: &ModelSetup,
    rows: &[usize],
    seconds: f64,
    cx: &Context,
) -> Result<bool> {
    let classes = job.data.classes.len();
    if classes < MANY_CLASSES {
        return Ok(false);
    }
    let time = |count: usize, seconds: f64| {
        let codes = &job.data.labels.codes;
        let train =
            Vec::from_iter(rows.iter().copied().filter(|&row| (codes[row] as usize) < count));
        let split = Split::new(train.clone(), train.iter().copied().step_by(5).collect());
        let learner = quickest(&setup.experiment(0).untuned(&train)?.learner);
        let fold = setup.dataset.fold(&split)?;
        let target = Target::Classes { codes: crate::data::pick(codes, &train), count };
        let examples = Examples::new(fold.train.features().view(), target)?;
        let started = Instant::now();
        let work = |cx: &Context| learner.fit(&examples, cx)?.predict(&fold.test, cx);
        let finished =
            Deadline::after(Duration::try_from_secs_f64(seconds).ok()).attempt(cx, work)?;
        Ok::<_, Error>(finished.map(|_| started.elapsed().as_secs_f64()))
    };
    let Some(sixteenth) = time(classes / 16, seconds / 16.0)? else { return Ok(true) };
    let Some(quarter) = time(classes / 4, seconds / 4.0)? else { return Ok(true) };
    Ok(quarter * (quarter / sixteenth).clamp(4.0, 16.0) > seconds)
}

/// The end of a refusal: another model that keeps both limits on this table, if one is found.
fn alternative(job: &Job, refused: &ModelSetup, cx: &Context) -> String {
    let rows = smallest_sample(job, &job.data.all(), cx);
    let keeps_limits = |name: &str| {
        let setup = job.set_up(&Recipe::new(name)?)?;
        if !fits_memory_budget(least_memory(job, &setup), cx) {
            return Ok(false);
        }
        let Some(limit) = job.options.time_limit else { return Ok(true) };
        let allowed = limit.mul_f64(ALTERNATIVE_SHARE);
        let fit = |cx: &Context| match job.data.classes.len() {
            MANY_CLASSES.. => {
                Ok(!is_projected_past(job, &setup, &rows, allowed.as_secs_f64(), cx)?)
            }
            _ => Fitted::pilot(job, &setup, setup.experiment(0).untuned(&rows)?, &rows, cx)
                .map(|_| true),
        };
        let found = Deadline::after(Some(allowed.min(LONGEST_TRIAL))).attempt(&cx.silent(), fit)?;
        Ok::<_, Error>(found == Some(true))
    };
    let is_other =
        |name: &&str| *name != refused.search.learner.name() && job.encoder.gram.is_none();
    let found =
        ALTERNATIVES.into_iter().filter(is_other).find(|name| keeps_limits(name).unwrap_or(false));
    found.map_or(String::new(), |name| format!(", or use the model {name}, which would fit"))
}
