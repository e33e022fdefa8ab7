//! Validates the members, blends them, and fits those that have weight.

use std::time::{Duration, Instant};

use super::blend::Blend;
use super::members::{BestOf, Candidate, Problem, Svm, Trees, Validated};
use super::portfolio::Portfolio;
use super::{AutoModel, Effort, Member, Part};
use crate::compute::Lazy;
use crate::data::pick;
use crate::learn::{
    CLASS_WEIGHT, Fingerprint, MAX_SECONDS, Memo, Settings, SharedProgress, Validation,
};
use crate::models::boosting::{GradientBoosting, Styles, TreeStyle};
use crate::models::shared::held_out::held_out_folds;
use crate::models::shared::held_out_loss::HeldOutLoss;
use crate::models::shared::labels::WeightedLabels;
use crate::{Context, Error, Examples, Learner, Matrix, Result, Warning, WarningKind};

/// The share of the progress that is validation.
const VALIDATING: f64 = 0.8;

/// Under a time limit, the linear member comes first, and may take this share of the time.
const FIRST_SHARE: f64 = 0.3;

/// Changes with anything that changes a member's validation, so that older checkpoints are not used.
const RECIPE: u32 = 1;

/// A member that has been validated.
struct Entry<'a> {
    candidate: &'a dyn Candidate,
    validated: Validated,
    member: Member,
    part: Option<Part>,
}

pub(super) fn fit(
    settings: &Settings,
    memo: Option<&dyn Memo>,
    data: &Examples,
    cx: &Context,
) -> Result<AutoModel> {
    let limit = settings.optional_number(MAX_SECONDS).map(Duration::try_from_secs_f64);
    let end = limit.and_then(Result::ok).and_then(|limit| Instant::now().checked_add(limit));
    let labels = WeightedLabels::of_raw(data, settings)?;
    let effort = Effort::named(settings.word("effort")).unwrap_or(Effort::Normal);
    let portfolio = Portfolio::new(effort, data, labels.rows.len(), labels.present.len());
    let mut folds = held_out_folds(data, &labels, portfolio.folds, cx.seed())?;
    folds.retain(|fold| leaves_two_classes(&labels, fold));
    let has_no_time = end.is_some_and(|end| Instant::now() >= end);
    if folds.is_empty() || has_no_time {
        let message = "to meet the time limit, auto fitted one plain model, and tried no other";
        let hurried = has_no_time.then(|| Warning::new(WarningKind::TimeLimit, message));
        return unvalidated(settings, &portfolio, data, Vec::from_iter(hurried), cx);
    }

    let boosting = weighted(GradientBoosting::new(), settings);
    let Portfolio { trees, pace, .. } = portfolio;
    let styles =
        Styles::new(boosting.settings(), data, labels.clone(), folds.clone(), trees, pace, cx);
    let held_out = HeldOutLoss::new(&labels, &folds.concat());
    let problem = Problem { scaled: data.scaled(), labels, folds, held_out };
    let candidates = candidates(settings, &portfolio, &problem, &styles);
    let memo = memo.map(|memo| (memo, fingerprint(settings, data, &problem.labels, cx)));
    let run = Run { problem: &problem, memo };

    let (mut entries, mut warnings) = match end {
        None => run.validate_together(&candidates, cx)?,
        Some(end) => run.fit_in_turn(&candidates, end, cx)?,
    };
    // A member may still fail on all the rows, and the others are then weighed again.
    let blend = loop {
        if entries.is_empty() {
            return unvalidated(settings, &portfolio, data, warnings, cx);
        }
        let losses = Vec::from_iter(entries.iter().filter_map(|entry| entry.member.log_loss));
        let blend = Blend::choose(&problem.held_out, &scores(&entries), &losses, cx);
        match fit_weighted(&mut entries, &blend.weights, &cx.part(VALIDATING, 1.0))? {
            Some((at, error)) => warnings.push(failure(entries.remove(at).candidate, &error)),
            None => break blend,
        }
    };

    let Problem { labels, folds, held_out, .. } = &problem;
    let blended = blend.scores(&scores(&entries));
    let log_loss = held_out.of(blended.iter().copied(), cx);
    let rows = pick(&labels.rows, &folds.concat());
    let blended = labels.spread(blended, f64::NEG_INFINITY);
    let blended = Matrix::new(rows.len(), blended.len() / rows.len(), blended)?;
    let validation = Validation { rows, prediction: AutoModel::prediction(blended, cx) };
    let mut members = Vec::new();
    let mut parts = Vec::new();
    for (Entry { member, part, .. }, &weight) in entries.into_iter().zip(&blend.weights) {
        members.push(Member { weight, ..member });
        parts.extend(part.filter(|_| weight > 0.0).map(|part| (blend.sharpness * weight, part)));
    }
    Ok(AutoModel::new(parts, members, Some((log_loss, validation)), warnings))
}

fn scores<'e>(entries: &'e [Entry]) -> Vec<&'e [f32]> {
    entries.iter().map(|entry| &entry.validated.scores[..]).collect()
}

/// The learner with the blend's class weights.
fn weighted<L: Learner>(mut learner: L, settings: &Settings) -> L {
    if let Some(weights) = settings.get(CLASS_WEIGHT.name) {
        learner.settings_mut().put(CLASS_WEIGHT.name, weights.clone());
    }
    learner
}

fn leaves_two_classes(labels: &WeightedLabels, fold: &[usize]) -> bool {
    let training = (0..labels.codes.len()).filter(|at| fold.binary_search(at).is_err());
    let mut classes = training.map(|at| labels.codes[at]);
    classes.next().is_some_and(|first| classes.any(|class| class != first))
}

/// The members, with those first that give most for their time.
fn candidates<'a>(
    settings: &Settings,
    portfolio: &Portfolio,
    problem: &'a Problem<'a>,
    styles: &'a Result<Styles>,
) -> Vec<Box<dyn Candidate + 'a>> {
    fn all_weighted<L: Learner>(learners: &[L], settings: &Settings) -> Vec<L> {
        learners.iter().map(|learner| weighted(learner.clone(), settings)).collect()
    }
    let trees = |is_wanted: fn(TreeStyle) -> bool| {
        let numbered = portfolio.trees.iter().enumerate();
        numbered.filter(move |(_, style)| is_wanted(**style)).map(move |(position, &style)| {
            Box::new(Trees { problem, styles, style, position }) as Box<dyn Candidate>
        })
    };
    let mut candidates: Vec<Box<dyn Candidate>> = Vec::new();
    if !portfolio.logistic.is_empty() {
        let learners = all_weighted(&portfolio.logistic, settings);
        let into_part = Part::Logistic;
        candidates.push(Box::new(BestOf { problem, name: "logistic", learners, into_part }));
    }
    candidates.extend(trees(|style| style == TreeStyle::Greedy));
    if let Some(svm) = &portfolio.svm {
        let settings = weighted(svm.clone(), settings).settings().clone();
        candidates.push(Box::new(Svm { problem, settings, fit: Lazy::new() }));
    }
    candidates.extend(trees(|style| style != TreeStyle::Greedy));
    if !portfolio.networks.is_empty() {
        let learners = all_weighted(&portfolio.networks, settings);
        candidates.push(Box::new(BestOf {
            problem,
            name: "mlp",
            learners,
            into_part: Part::Network,
        }));
    }
    candidates
}

/// One plain model, where there are too few rows or too little time to validate any.
fn unvalidated(
    settings: &Settings,
    portfolio: &Portfolio,
    data: &Examples,
    warnings: Vec<Warning>,
    cx: &Context,
) -> Result<AutoModel> {
    let started = Instant::now();
    let (name, part) = match portfolio.logistic.get(portfolio.logistic.len() / 2) {
        Some(learner) => {
            let model = weighted(learner.clone(), settings).fit(&data.scaled(), cx)?;
            ("logistic", Part::Logistic(model.into()))
        }
        None => {
            let model = weighted(GradientBoosting::new(), settings).fit(data, cx)?;
            ("boosting", Part::Boosting(model.into()))
        }
    };
    let member = Member { weight: 1.0, ..Member::new(name, None, started.elapsed()) };
    Ok(AutoModel::new(vec![(1.0, part)], vec![member], None, warnings))
}

/// Stands for all that the members' validations depend on.
fn fingerprint(
    settings: &Settings,
    data: &Examples,
    labels: &WeightedLabels,
    cx: &Context,
) -> Fingerprint {
    let start = (Fingerprint::default().word(RECIPE.into()).word(cx.seed()))
        .text(settings.word("effort"))
        .list(labels.codes.iter().map(|&code| code.into()))
        .list(data.groups().unwrap_or_default().iter().map(|&group| group.into()));
    labels.rows.iter().zip(&labels.weights).fold(start, |hash, (&row, weight)| {
        hash.word(weight.to_bits())
            .row(data.features().row(row))
            .row(data.features().scaled().row(row))
    })
}

fn failure(candidate: &dyn Candidate, error: &Error) -> Warning {
    let message = format!("auto left out {}, which failed: {error}", candidate.name());
    Warning::new(WarningKind::Settings, message)
}

/// Tells a member's own failure from one that ends the whole fit.
fn survivable<T>(result: Result<T>, cx: &Context) -> Result<Result<T>> {
    cx.check()?;
    match result {
        Err(error @ Error::Io { .. }) => Err(error),
        result => Ok(result),
    }
}

struct Run<'a> {
    problem: &'a Problem<'a>,
    /// With the fingerprint of this fit.
    memo: Option<(&'a dyn Memo, Fingerprint)>,
}

type Entries<'c> = (Vec<Entry<'c>>, Vec<Warning>);

impl Run<'_> {
    /// Validates a member, unless the memo has that already.
    fn validate<'c>(
        &self,
        candidate: &'c dyn Candidate,
        end: Option<Instant>,
        cx: &Context,
    ) -> Result<Entry<'c>> {
        let started = Instant::now();
        let Problem { labels, folds, held_out, .. } = self.problem;
        let memo =
            self.memo.map(|(memo, fingerprint)| (memo, fingerprint.text(candidate.name()).0));
        let length = folds.iter().map(Vec::len).sum::<usize>() * labels.outputs();
        let recalled = memo
            .and_then(|(memo, key)| serde_json::from_value::<Validated>(memo.recall(key)?).ok())
            .filter(|recalled| recalled.scores.len() == length);
        let resumed = recalled.is_some();
        let validated = recalled.map_or_else(|| candidate.validate(end, cx), Ok)?;
        if !validated.scores.iter().all(|score| score.is_finite()) {
            return Err(Error::Numerical("its scores are not all finite".into()));
        }
        if let Some((memo, key)) = memo.filter(|_| !resumed && !validated.is_cut_short) {
            memo.record(key, serde_json::json!(validated))?;
        }
        let loss = held_out.of(validated.scores.iter().map(|&score| score.into()), cx);
        let member = Member::new(candidate.name(), Some(loss), started.elapsed());
        Ok(Entry { candidate, validated, member: Member { resumed, ..member }, part: None })
    }

    fn validate_together<'c>(
        &self,
        candidates: &'c [Box<dyn Candidate + 'c>],
        cx: &Context,
    ) -> Result<Entries<'c>> {
        let count = candidates.len();
        let progress = SharedProgress::new((0..count).map(|_| 1.0), &cx.part(0.0, VALIDATING));
        // The first is the quickest, so it runs last.
        let mut results = cx.run_jobs(count, usize::MAX, |job| {
            let at = (job + 1) % count;
            survivable(self.validate(&*candidates[at], None, &progress.part(at)), cx)
        })?;
        results.rotate_right(1);
        let (mut entries, mut warnings) = Entries::default();
        for (result, candidate) in results.into_iter().zip(candidates) {
            match result {
                Ok(entry) => entries.push(entry),
                Err(error) => warnings.push(failure(&**candidate, &error)),
            }
        }
        Ok((entries, warnings))
    }

    /// Validates and fits one member after another, so that there is a model whenever time ends.
    fn fit_in_turn<'c>(
        &self,
        candidates: &'c [Box<dyn Candidate + 'c>],
        end: Instant,
        cx: &Context,
    ) -> Result<Entries<'c>> {
        let (mut entries, mut warnings) = Entries::default();
        let mut left_out = Vec::new();
        let mut cut_short = Vec::new();
        for (at, candidate) in candidates.iter().enumerate() {
            let now = Instant::now();
            let share = if at == 0 && candidates.len() > 1 { FIRST_SHARE } else { 1.0 };
            let own_end = now + end.saturating_duration_since(now).mul_f64(share);
            let position = |at: usize| VALIDATING * at as f64 / candidates.len() as f64;
            let part = cx.part(position(at), position(at + 1));
            let whole = cx.until(own_end).check().and_then(|()| {
                let mut entry = self.validate(&**candidate, Some(own_end), &part)?;
                entry.fit(Some(end), &cx.silent())?;
                Ok(entry)
            });
            match survivable(whole, cx)? {
                Ok(entry) => {
                    let is_late = entry.validated.is_cut_short || Instant::now() >= end;
                    cut_short.extend(is_late.then(|| candidate.name()));
                    entries.push(entry);
                }
                Err(Error::Cancelled) => left_out.push(candidate.name()),
                Err(error) => warnings.push(failure(&**candidate, &error)),
            }
        }
        // With no member left, a plain model is fitted after all, and only its validation is lost.
        let missed = if entries.is_empty() { "did not validate" } else { "left out" };
        for (verb, names) in [("cut short", cut_short), (missed, left_out)] {
            let message = format!("to meet the time limit, auto {verb} {}", names.join(", "));
            warnings
                .extend((!names.is_empty()).then(|| Warning::new(WarningKind::TimeLimit, message)));
        }
        Ok((entries, warnings))
    }
}

impl Entry<'_> {
    fn fit(&mut self, end: Option<Instant>, cx: &Context) -> Result<()> {
        let started = Instant::now();
        self.part = Some(self.candidate.fit(&self.validated, end, cx)?);
        self.member.seconds = self.member.seconds.map(|s| s + started.elapsed().as_secs_f64());
        Ok(())
    }
}

/// Fits the entries that have weight and no model yet. It returns the first that fails, and why.
fn fit_weighted(
    entries: &mut [Entry],
    weights: &[f64],
    cx: &Context,
) -> Result<Option<(usize, Error)>> {
    let numbered = entries.iter_mut().enumerate();
    let wanted = numbered.filter(|(at, entry)| weights[*at] > 0.0 && entry.part.is_none());
    let mut jobs = Vec::from_iter(wanted.map(|(at, entry)| (at, entry, None)));
    let progress = SharedProgress::new(jobs.iter().map(|_| 1.0), cx);
    cx.for_each_chunk(&mut jobs, 1, |number, job| {
        let (_, entry, error) = &mut job[0];
        *error = entry.fit(None, &progress.part(number)).err();
    });
    cx.check()?;
    Ok(jobs.into_iter().find_map(|(at, _, error)| Some((at, error?))))
}
