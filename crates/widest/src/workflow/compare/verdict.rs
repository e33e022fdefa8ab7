//! Whether the best model is really better than the others.

use super::{Entry, value};
use crate::evaluate::{Metric, holm};
use crate::workflow::Standing;
use crate::workflow::job::Job;
use crate::workflow::outer_splits::OuterSplits;
use crate::workflow::paired::{self, LEVEL, in_words, p_in_words};
use crate::{Context, Result};

impl Entry {
    /// What a time limit took from it, if anything.
    fn handicap(&self) -> Option<String> {
        let (name, run) = (&self.standing.name, self.run.as_ref()?);
        let was_cut_short = run.choices.iter().any(|choice| choice.cut_short.is_some());
        match run.resampled.sample {
            Some(rows) => Some(format!("{name} learnt from only {rows} rows")),
            None => was_cut_short.then(|| format!("the search of {name} was cut short")),
        }
    }
}

/// Gives each entry its test against the first, unless a time limit held back either. The first
/// was picked after the fact, so any pair might have been the one reported, and the correction
/// covers them all.
pub(super) fn test_pairs(
    job: &Job,
    outer: &OuterSplits,
    entries: &mut [Entry],
    cx: &Context,
) -> Result<()> {
    let runs = entries.iter().filter_map(|entry| entry.run.as_ref());
    let answers: Vec<_> =
        runs.map(|run| outer.answers(job, &run.resampled)).collect::<Result<_>>()?;
    let mut tests = Vec::new();
    for first in 0..answers.len() {
        for second in first + 1..answers.len() {
            let is_fair = [first, second].iter().all(|&at| entries[at].handicap().is_none());
            let test = || paired::test(outer, job.metric, &answers[first], &answers[second], cx);
            tests.push(is_fair.then(test).transpose()?.flatten());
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

/// Whether the first of the ranked models beats every other, and the same in a sentence.
pub(super) fn verdict(entries: &[Entry], metric: Metric) -> (bool, String) {
    let handicaps = Vec::from_iter(entries.iter().filter_map(Entry::handicap));
    if !handicaps.is_empty() {
        let reasons = handicaps.join(", and ");
        let sentence = format!(
            "There is no verdict, since the models did not get the same chance: to meet the time \
             limit, {reasons}. Raise the limit to compare them."
        );
        return (false, sentence);
    }
    let models = Vec::from_iter(entries.iter().map(|entry| &entry.standing));
    let best = &models[0].name;
    let rivals = models[1..].iter().copied().filter(|rival| rival.evaluation.is_some());
    let (beaten, close): (Vec<_>, Vec<_>) =
        rivals.partition(|rival| rival.p_value.is_some_and(|p| p < LEVEL));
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
        figure(models[0]),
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
