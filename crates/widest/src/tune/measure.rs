//! Resampling: predictions of held-out rows, with every choice made inside each split.

use super::choose::{choose_all, predict_all};
use super::{
    Choice, Dataset, Deadline, Experiment, Measurement, Pool, Resampled, Search, Threads,
    method_name, out_of_time,
};
use crate::compute::Order;
use crate::compute::random::{SliceRandom, generator};
use crate::learn::{Outcome, Split, Splitter};
use crate::{Context, Error, Learner, Prediction, Result, Warning, WarningKind};

/// Under a time limit, up to this many splits are always measured, on samples if need be. Any more
/// are measured while time lasts.
const LEAST_MEASURED_SPLITS: usize = 15;

/// The share of a measurement's time, and of its progress, that goes to its searches.
const TIME_FOR_CHOOSING: f64 = 0.7;
const PROGRESS_OF_CHOOSING: f64 = 0.85;

/// Measures `learner`, with its settings as they are, on the splits that `splitter` draws.
pub fn cross_validate<L: Learner>(
    learner: &L,
    data: &Dataset,
    splitter: &Splitter,
    cx: &Context,
) -> Result<Measurement> {
    Search::new(learner.clone()).default_grid(false).measure(data, splitter, cx)
}

/// What an experiment predicted on the outer splits, and what it chose inside each.
pub(crate) struct NestedRun<L> {
    pub(crate) resampled: Resampled,
    pub(crate) choices: Vec<Choice<L>>,
}

/// What was chosen and predicted on one split.
struct SplitResult<L> {
    choice: Choice<L>,
    prediction: Prediction,
    /// The number of training rows, if not all were used.
    sample: Option<usize>,
    unconverged: Option<Warning>,
}

/// One experiment's results on some splits, or `None` if the hard stop came first, or its error.
type Attempt<T> = Result<Option<T>>;

impl<L: Learner> Search<L> {
    /// Estimates how well the search's winner does on new rows. The whole search is repeated inside
    /// each of the `outer` splits, so their test rows influence nothing. A bootstrap also gives the
    /// .632 and .632+ estimates.
    pub fn measure(&self, data: &Dataset, outer: &Splitter, cx: &Context) -> Result<Measurement> {
        let deadline = Deadline::after(self.time_limit);
        let splits = data.split(outer, &data.all_rows(), cx.seed())?;
        let search = self.with_open_checkpoint(data, &splits, cx)?;
        let experiment = Experiment { number: 0, search: &search, data };
        let pool = &mut Pool::new(&Threads);
        let run = experiment.resample(&splits, outer.is_bootstrap(), None, deadline, pool, cx)?;
        // Without a hard stop, the fits are never dropped.
        let NestedRun { mut resampled, choices } = run.ok_or(Error::Cancelled)?;
        let splits = resampled.finished.take().unwrap_or(splits);
        let method = method_name(outer, choices.iter().any(|choice| choice.tuning.is_some()));
        let scoring = self.policy(data).scoring;
        Ok(Measurement {
            evaluation: resampled.evaluation(data, &splits, method, &scoring, cx)?,
            held_out: resampled.held_out(data, &splits)?,
            chosen: choices.into_iter().map(|choice| choice.parameters).collect(),
            warnings: resampled.warnings,
        })
    }
}

/// Makes a choice from each split's training rows, then predicts its test rows with it, for all
/// the experiments in one pool. `with_apparent` adds a fit of all rows that predicts them.
pub(crate) fn resample_all<L: Learner>(
    experiments: &[Experiment<L>],
    splits: &[Split],
    with_apparent: bool,
    pool: &mut Pool<L>,
    cx: &Context,
) -> Result<Vec<Attempt<NestedRun<L>>>> {
    let Some(first) = experiments.first() else { return Ok(Vec::new()) };
    let all = with_resubstitution_split(first.data, splits, with_apparent);
    let results = choose_and_predict(experiments, &all, None, Deadline::default(), pool, cx)?;
    let each = experiments.iter().zip(results);
    Ok(each.map(|(e, found)| Ok(found?.map(|found| gather(e.data, splits, found)))).collect())
}

impl<L: Learner> Experiment<'_, L> {
    /// Like [`resample_all`] for one experiment, within a time limit. No fit takes more than
    /// `most_rows`, since more than the final model has would flatter it.
    pub(crate) fn resample(
        self,
        splits: &[Split],
        with_apparent: bool,
        most_rows: Option<usize>,
        deadline: Deadline,
        pool: &mut Pool<L>,
        cx: &Context,
    ) -> Attempt<NestedRun<L>> {
        let all = with_resubstitution_split(self.data, splits, with_apparent);
        let mut run = |splits: &[Split], most_rows, deadline, cx: &Context| {
            choose_and_predict(&[self], splits, most_rows, deadline, pool, cx)?.remove(0)
        };
        if !deadline.is_set() || all.len() <= LEAST_MEASURED_SPLITS {
            let found = run(&all, most_rows, deadline, cx)?;
            return Ok(found.map(|found| gather(self.data, splits, found)));
        }

        // In a random order, since a table may be sorted; but the apparent fit comes first.
        let mut order = Vec::from_iter(0..splits.len());
        order.shuffle(&mut generator(cx.seed(), 0));
        order.splice(0..0, splits.len()..all.len());
        let chooses = self.search.has_choices(self.data)?;
        let mut results: Vec<SplitResult<L>> = Vec::new();
        while results.len() < all.len() {
            // Without searches, large batches are worth their risk: their splits share work.
            let from = results.len();
            let to =
                (from + if chooses { 1 } else { from / 2 }).clamp(LEAST_MEASURED_SPLITS, all.len());
            let batch = Vec::from_iter(order[from..to].iter().map(|&at| all[at].clone()));
            let cx = cx.part(from as f64 / all.len() as f64, to as f64 / all.len() as f64);
            let more = match results.first().map(|first| first.sample) {
                None => run(&batch, most_rows, deadline, &cx)?,
                // Later splits take as many rows as the first did, and are finished or dropped.
                Some(sample) => {
                    let whole = |cx: &Context| run(&batch, sample, Deadline::default(), cx);
                    deadline.attempt(&cx, whole)?.flatten()
                }
            };
            let Some(more) = more else { break };
            results.extend(more);
        }
        if results.is_empty() {
            return Ok(None);
        }
        let mut results = Vec::from_iter(order.into_iter().zip(results));
        results.order_by_key(|(at, _)| *at);
        let finished =
            Vec::from_iter(results.iter().filter_map(|(at, _)| splits.get(*at)).cloned());
        let results = results.into_iter().map(|(_, result)| result).collect();
        let mut found = gather(self.data, &finished, results);
        if finished.len() < splits.len() {
            let (some, all) = (finished.len(), splits.len());
            let consequence = format!("the estimate rests on {some} of the {all} splits");
            found.resampled.warnings.push(out_of_time(consequence));
            found.resampled.finished = Some(finished);
        }
        Ok(Some(found))
    }

    /// Predicts the test rows of the split on whose training rows `choice` was made.
    pub(crate) fn resample_with(
        self,
        choice: &Choice<L>,
        split: &Split,
        most_rows: Option<usize>,
        deadline: Deadline,
        pool: &mut Pool<L>,
        cx: &Context,
    ) -> Attempt<NestedRun<L>> {
        let splits = std::slice::from_ref(split);
        let choices = vec![Ok(vec![choice.clone()])];
        let found = predict(&[self], choices, splits, most_rows, deadline, pool, cx)?.remove(0)?;
        Ok(found.map(|found| gather(self.data, splits, found)))
    }
}

/// The splits and, if it is `wanted`, one more that trains and tests on all rows.
fn with_resubstitution_split(data: &Dataset, splits: &[Split], wanted: bool) -> Vec<Split> {
    let whole = wanted.then(|| Split::new(data.all_rows(), data.all_rows()));
    splits.iter().cloned().chain(whole).collect()
}

fn choose_and_predict<L: Learner>(
    experiments: &[Experiment<L>],
    splits: &[Split],
    most_rows: Option<usize>,
    deadline: Deadline,
    pool: &mut Pool<L>,
    cx: &Context,
) -> Result<Vec<Attempt<Vec<SplitResult<L>>>>> {
    // The search of one split among several is never shown, so it needs no training scores.
    let searches = experiments.iter().map(|Experiment { search, .. }| {
        Search::clone(search).training_scores(search.training_scores && splits.len() == 1)
    });
    let searches: Vec<_> = searches.collect();
    let choosing: Vec<_> = experiments.iter().map(|e| e.search.has_choices(e.data)).collect();
    let mut wanted = Vec::new();
    for ((&experiment, search), chooses) in experiments.iter().zip(&searches).zip(&choosing) {
        if matches!(chooses, Ok(true)) {
            let experiment = Experiment { search, ..experiment };
            wanted.extend(splits.iter().map(|split| (experiment, &split.train[..])));
        }
    }
    let chosen = if wanted.is_empty() { 0.0 } else { PROGRESS_OF_CHOOSING };
    let choosing_cx = cx.part(0.0, chosen);
    let mut made =
        choose_all(&wanted, deadline.share(TIME_FOR_CHOOSING), pool, &choosing_cx)?.into_iter();
    let choices = experiments.iter().zip(choosing).map(|(experiment, chooses)| match chooses? {
        true => made.by_ref().take(splits.len()).collect::<Vec<_>>().into_iter().collect(),
        false => Ok(vec![experiment.untuned(&experiment.data.all_rows())?; splits.len()]),
    });
    predict(
        experiments,
        choices.collect(),
        splits,
        most_rows,
        deadline,
        pool,
        &cx.part(chosen, 1.0),
    )
}

/// Fits each experiment's choice for each split, and predicts the split's test rows by its rule.
fn predict<L: Learner>(
    experiments: &[Experiment<L>],
    choices: Vec<Result<Vec<Choice<L>>>>,
    splits: &[Split],
    most_rows: Option<usize>,
    deadline: Deadline,
    pool: &mut Pool<L>,
    cx: &Context,
) -> Result<Vec<Attempt<Vec<SplitResult<L>>>>> {
    let (mut samples, mut tasks) = (Vec::new(), Vec::new());
    for (experiment, choices) in experiments.iter().zip(&choices) {
        let data = experiment.data;
        let choices = choices.as_deref().unwrap_or_default();
        let mut sample = None;
        if let Some((Split { train, test }, first)) = splits.first().zip(choices.first()) {
            let each = deadline.share(1.0 / splits.len() as f64);
            let affordable = data.affordable_rows(&first.learner, (train, test.len()), each, cx)?;
            let longest = splits.iter().map(|split| split.train.len()).max();
            sample = affordable.into_iter().chain(most_rows).min().filter(|&n| Some(n) < longest);
        }
        let learnable =
            choices.iter().zip(splits).filter(|(_, split)| data.sole_class(split).is_none());
        let (choices, mut fitted): (Vec<_>, Vec<_>) =
            learnable.map(|(choice, split)| (choice, split.clone())).unzip();
        if let Some(size) = sample {
            data.cut_training(&mut fitted, size, cx.seed());
        }
        samples.push(sample);
        tasks.push(experiment.prediction_tasks(&choices, &fitted, deadline, cx.threads()));
    }
    let outcomes = predict_all(tasks, pool, cx)?;

    let mut attempts = Vec::new();
    for (((experiment, choices), outcomes), sample) in
        experiments.iter().zip(choices).zip(outcomes).zip(samples)
    {
        let results = |choices, found| split_results(*experiment, splits, choices, found, sample);
        attempts.push(
            choices.and_then(|choices| outcomes?.map(|found| results(choices, found)).transpose()),
        );
    }
    Ok(attempts)
}

/// There is an outcome for each split that has more than one class to learn from.
fn split_results<L: Learner>(
    Experiment { search, data, .. }: Experiment<L>,
    splits: &[Split],
    choices: Vec<Choice<L>>,
    outcomes: Vec<Outcome>,
    sample: Option<usize>,
) -> Result<Vec<SplitResult<L>>> {
    let mut outcomes = outcomes.into_iter();
    let mut results = Vec::new();
    for (split, mut choice) in splits.iter().zip(choices) {
        if let Some(prediction) = data.sole_answer(split) {
            results.push(SplitResult { choice, prediction, sample, unconverged: None });
            continue;
        }
        let Some(Outcome { test: mut prediction, warnings, validation, .. }) = outcomes.next()
        else {
            break;
        };
        let rule = search.rule_from(data, &choice.learner, &split.train, validation.as_ref())?;
        choice.decision = rule.unwrap_or(choice.decision);
        choice.decision.apply(&mut prediction);
        if warnings.iter().any(|warning| warning.kind == WarningKind::TimeLimit) {
            choice.cut_short = Some(out_of_time("the fit behind the estimate was cut short"));
        }
        let unconverged = warnings.into_iter().find(|w| w.kind == WarningKind::Convergence);
        results.push(SplitResult { choice, prediction, sample, unconverged });
    }
    Ok(results)
}

/// From a result for each split, and perhaps an apparent one after them.
fn gather<L>(data: &Dataset, splits: &[Split], mut results: Vec<SplitResult<L>>) -> NestedRun<L> {
    let all = results.len();
    let mut warnings = Vec::new();
    let unconverged = Vec::from_iter(results.iter().filter_map(|r| r.unconverged.as_ref()));
    if let Some(first) = unconverged.first() {
        let count = unconverged.len();
        let message = format!("in {count} of the {all} fits behind the estimate, {first}");
        warnings.push(Warning::new(WarningKind::Convergence, message));
    }
    let cut_short = Vec::from_iter(results.iter().filter_map(|r| r.choice.cut_short.as_ref()));
    warnings.extend(cut_short.first().map(|&first| match (cut_short.len(), all) {
        (_, 1) => first.clone(),
        (count, _) => {
            out_of_time(format!("{count} of the {all} searches behind the estimate were cut short"))
        }
    }));
    let sample = results.iter().find_map(|result| result.sample);
    if let Some(rows) = sample {
        warnings.push(out_of_time(format!("the estimate is that of a model of {rows} rows")));
        // A model of a sample has no apparent accuracy on all rows.
        results.truncate(splits.len());
    }
    let (mut choices, predictions): (Vec<_>, _) =
        results.into_iter().map(|result| (result.choice, result.prediction)).unzip();
    choices.truncate(splits.len());
    let mut resampled = Resampled { sample, ..Resampled::new(data, splits, predictions) };
    resampled.warnings.extend(warnings);
    NestedRun { resampled, choices }
}
