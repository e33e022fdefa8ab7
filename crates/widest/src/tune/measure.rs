//! Resampling: predictions of held-out rows, with every choice made inside each split.

use std::borrow::Cow;

use super::dataset::Request;
use super::{Choice, Dataset, Deadline, Measurement, Resampled, Search, method_name, out_of_time};
use crate::compute::random::{SliceRandom, generator};
use crate::learn::{Split, Splitter};
use crate::{Context, Learner, Prediction, Result, Warning, WarningKind};

/// Under a time limit, up to this many splits are always measured, on samples if need be. Any more
/// are measured while time lasts.
const SURE_SPLITS: usize = 15;

/// The share of a measurement's time that its searches may take.
const FOR_CHOOSING: f64 = 0.7;

/// Measures `learner`, with its settings as they are, on the splits that `splitter` draws.
pub fn cross_validate<L: Learner>(
    learner: &L,
    data: &Dataset,
    splitter: &Splitter,
    cx: &Context,
) -> Result<Measurement> {
    Search::new(learner.clone()).default_grid(false).measure(data, splitter, cx)
}

/// What a measurement may use.
#[derive(Clone, Copy, Default)]
pub(crate) struct Allowance {
    pub(crate) deadline: Deadline,
    /// The most training rows of a fit. More than the final model has would flatter it.
    pub(crate) rows: Option<usize>,
}

/// What was chosen and predicted on one split.
struct Answer<L> {
    choice: Choice<L>,
    prediction: Prediction,
    /// The training rows, if not all were used.
    sample: Option<usize>,
    stopped_early: Option<Warning>,
}

impl<L: Learner> Search<L> {
    /// Estimates how well the search's winner does on new rows. The whole search is repeated inside
    /// each of the `outer` splits, so their test rows influence nothing. A bootstrap also gives the
    /// .632 and .632+ estimates.
    pub fn measure(&self, data: &Dataset, outer: &Splitter, cx: &Context) -> Result<Measurement> {
        let allowed = Allowance { deadline: Deadline::after(self.time_limit), rows: None };
        let splits = data.split(outer, &data.all_rows(), cx.seed())?;
        let search = self.open(data, &splits, cx)?;
        let (mut resampled, choices) =
            search.resample(data, &splits, outer.is_bootstrap(), allowed, cx)?;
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

    /// Makes a choice from each split's training rows, then predicts its test rows with it.
    pub(crate) fn resample(
        &self,
        data: &Dataset,
        splits: &[Split],
        with_apparent: bool,
        allowed: Allowance,
        cx: &Context,
    ) -> Result<(Resampled, Vec<Choice<L>>)> {
        let whole = with_apparent.then(|| Split::new(data.all_rows(), data.all_rows()));
        let extended = whole.map(|whole| [splits, &[whole]].concat());
        let all = extended.as_deref().unwrap_or(splits);
        let chooses = self.size(data)? > 1 || self.policy(data).goal().is_some();
        // Only a lone split's search is ever shown.
        let search = self.clone().training_scores(self.training_scores && all.len() == 1);
        if !allowed.deadline.is_set() || all.len() <= SURE_SPLITS {
            return Ok(gather(data, splits, search.answer(data, all, chooses, allowed, cx)?));
        }

        // In a random order, since a table may be sorted; but the apparent fit comes first.
        let mut order = Vec::from_iter(0..splits.len());
        order.shuffle(&mut generator(cx.seed(), 0));
        order.splice(0..0, splits.len()..all.len());
        let mut answers: Vec<Answer<L>> = Vec::new();
        while answers.len() < all.len() {
            // Without searches, large batches are worth their risk: their splits share work.
            let (from, most) = (answers.len(), if chooses { 1 } else { answers.len() / 2 });
            let to = (from + most).clamp(SURE_SPLITS, all.len());
            let batch = Vec::from_iter(order[from..to].iter().map(|&at| all[at].clone()));
            let cx = cx.part(from as f64 / all.len() as f64, to as f64 / all.len() as f64);
            let more = match answers.first() {
                None => Some(search.answer(data, &batch, chooses, allowed, &cx)?),
                Some(first) => {
                    let alike = Allowance { rows: first.sample, ..Allowance::default() };
                    let answer = |cx: &Context| search.answer(data, &batch, chooses, alike, cx);
                    allowed.deadline.attempt(&cx, answer)?
                }
            };
            let Some(more) = more else { break };
            answers.extend(more);
        }
        let mut answers = Vec::from_iter(order.into_iter().zip(answers));
        answers.sort_by_key(|(at, _)| *at);
        let finished =
            Vec::from_iter(answers.iter().filter_map(|(at, _)| splits.get(*at)).cloned());
        let answers = answers.into_iter().map(|(_, answer)| answer).collect();
        let (mut resampled, choices) = gather(data, &finished, answers);
        if finished.len() < splits.len() {
            let (finished_count, all) = (finished.len(), splits.len());
            let consequence = format!("the estimate rests on {finished_count} of the {all} splits");
            resampled.warnings.push(out_of_time(consequence));
            resampled.finished = Some(finished);
        }
        Ok((resampled, choices))
    }

    fn answer(
        &self,
        data: &Dataset,
        splits: &[Split],
        chooses: bool,
        allowed: Allowance,
        cx: &Context,
    ) -> Result<Vec<Answer<L>>> {
        if !chooses {
            let only = self.choose(data, &data.all_rows(), Deadline::default(), &cx.silent())?;
            return predict(data, splits, vec![only; splits.len()], allowed, cx);
        }
        let (share, deadline) = (0.85, allowed.deadline.share(FOR_CHOOSING));
        let step = share / splits.len() as f64;
        let choose = |(at, split): (usize, &Split)| {
            let cx = cx.part(step * at as f64, step * (at + 1) as f64);
            self.choose(data, &split.train, deadline.share(1.0 / (splits.len() - at) as f64), &cx)
        };
        let choices = splits.iter().enumerate().map(choose).collect::<Result<_>>()?;
        predict(data, splits, choices, allowed, &cx.part(share, 1.0))
    }
}

impl<L: Learner> Choice<L> {
    /// Predicts the test rows of the split on whose training rows this choice was made.
    pub(crate) fn resample(
        &self,
        data: &Dataset,
        split: &Split,
        allowed: Allowance,
        cx: &Context,
    ) -> Result<Resampled> {
        let splits = std::slice::from_ref(split);
        Ok(gather(data, splits, predict(data, splits, vec![self.clone()], allowed, cx)?).0)
    }
}

/// Fits each split's choice, in one sweep, so that the learner can share work between splits.
fn predict<L: Learner>(
    data: &Dataset,
    splits: &[Split],
    choices: Vec<Choice<L>>,
    allowed: Allowance,
    cx: &Context,
) -> Result<Vec<Answer<L>>> {
    let (mut splits, mut sample) = (Cow::Borrowed(splits), None);
    if let Some((Split { train, test }, first)) = splits.first().zip(choices.first()) {
        let each = allowed.deadline.share(1.0 / splits.len() as f64);
        let affordable = data.affordable_rows(&first.learner, (train, test.len()), each, cx)?;
        let longest = splits.iter().map(|split| split.train.len()).max();
        sample = affordable.into_iter().chain(allowed.rows).min().filter(|&n| Some(n) < longest);
    }
    if let Some(size) = sample {
        data.cut_training(splits.to_mut(), size, cx.seed());
    }

    let (mut distinct, mut pairs) = (Vec::<&Choice<L>>::new(), Vec::new());
    let mut found = Vec::new();
    for (at, (split, choice)) in splits.iter().zip(&choices).enumerate() {
        found.push(data.sole_answer(split).map(|prediction| (prediction, None)));
        if found[at].is_none() {
            let known = distinct.iter().position(|own| own.parameters == choice.parameters);
            pairs.push((known.unwrap_or(distinct.len()), at));
            distinct.extend(known.is_none().then_some(choice));
        }
    }
    let candidates: Vec<L> = distinct.iter().map(|choice| choice.learner.clone()).collect();
    let request =
        Request { candidates: &candidates, splits: &splits, only: Some(pairs), training: false };
    for (at, _, outcome) in data.sweep(request, cx, |trial| trial.outcome)? {
        let mut outcome = outcome?;
        choices[at].decision.apply(&mut outcome.test);
        let mut warnings = outcome.warnings.into_iter();
        found[at] = Some((outcome.test, warnings.find(|w| w.kind == WarningKind::Convergence)));
    }
    let answer = |(choice, (prediction, stopped_early))| Answer {
        choice,
        prediction,
        sample,
        stopped_early,
    };
    Ok(choices.into_iter().zip(found.into_iter().flatten()).map(answer).collect())
}

/// From an answer for each split, and perhaps an apparent one after them.
fn gather<L>(
    data: &Dataset,
    splits: &[Split],
    mut answers: Vec<Answer<L>>,
) -> (Resampled, Vec<Choice<L>>) {
    let (all, mut warnings) = (answers.len(), Vec::new());
    let stopped_early = Vec::from_iter(answers.iter().filter_map(|a| a.stopped_early.as_ref()));
    if let Some(first) = stopped_early.first() {
        let count = stopped_early.len();
        let message = format!("in {count} of the {all} fits behind the estimate, {first}");
        warnings.push(Warning::new(WarningKind::Convergence, message));
    }
    let cut_short = Vec::from_iter(answers.iter().filter_map(|a| a.choice.cut_short.as_ref()));
    warnings.extend(cut_short.first().map(|&first| match (cut_short.len(), all) {
        (_, 1) => first.clone(),
        (count, _) => {
            out_of_time(format!("{count} of the {all} searches behind the estimate were cut short"))
        }
    }));
    let sample = answers.iter().find_map(|answer| answer.sample);
    if let Some(rows) = sample {
        warnings.push(out_of_time(format!("the estimate is that of a model of {rows} rows")));
        // A model of a sample has no apparent accuracy on all rows.
        answers.truncate(splits.len());
    }
    let (mut choices, predictions): (Vec<_>, _) =
        answers.into_iter().map(|answer| (answer.choice, answer.prediction)).unzip();
    choices.truncate(splits.len());
    let mut resampled = Resampled { sample, ..Resampled::new(data, splits, predictions) };
    resampled.warnings.extend(warnings);
    (resampled, choices)
}
