//! Scoring a list of candidates on a list of splits.

use std::sync::atomic::{AtomicUsize, Ordering};

use serde::{Deserialize, Serialize};

use super::dataset::Request;
use super::grid::configured;
use super::{Dataset, Deadline, Decision, Fingerprint, PROBABILITY, Parameters, Search};
use crate::learn::{Outcome, Split, Trial, sharing_groups};
use crate::{Context, Error, Learner, Prediction, Result};

/// How one candidate did on all the splits.
#[derive(Clone)]
pub(super) struct Scored {
    /// The metric on validation rows and on training rows.
    pub(super) scores: Result<[Option<f64>; 2]>,
    pub(super) seconds: f64,
    /// Whether it comes from a checkpoint.
    pub(super) resumed: bool,
}

/// A [`Scored`] in a checkpoint. Scores are kept as bits, since JSON has no infinity.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Saved {
    Scores([Option<u64>; 2]),
    Input(String),
    Parameter(String),
    Numerical(String),
}

impl Scored {
    fn saved(&self) -> (Saved, f64) {
        let saved = match &self.scores {
            Ok(scores) => Saved::Scores(scores.map(|score| score.map(f64::to_bits))),
            Err(Error::Input(message)) => Saved::Input(message.clone()),
            Err(Error::Parameter(message)) => Saved::Parameter(message.clone()),
            Err(other) => Saved::Numerical(other.to_string()),
        };
        (saved, self.seconds)
    }

    fn resumed((saved, seconds): (Saved, f64)) -> Self {
        let scores = match saved {
            Saved::Scores(scores) => Ok(scores.map(|score| score.map(f64::from_bits))),
            Saved::Input(message) => Err(Error::Input(message)),
            Saved::Parameter(message) => Err(Error::Parameter(message)),
            Saved::Numerical(message) => Err(Error::Numerical(message)),
        };
        Self { scores, seconds, resumed: true }
    }
}

/// What is kept of a trial.
enum Kept {
    /// The metric on the test rows and on the training rows.
    Scores([Option<f64>; 2]),
    /// Everything, to be scored once a threshold is known.
    Whole(Box<Outcome>),
}

impl<L: Learner> Search<L> {
    /// Scores each point on every split, or as many as there is time for, from the `favourite`
    /// outwards. Points that share work are finished, and saved, together.
    pub(super) fn try_all(
        &self,
        data: &Dataset,
        (points, favourite): (&[Parameters], usize),
        splits: &[Split],
        deadline: Deadline,
        cx: &Context,
    ) -> Result<Vec<Option<Scored>>> {
        let candidates = points.iter().map(|point| self.candidate(data, point));
        let candidates = candidates.collect::<Result<Vec<L>>>()?;
        if self.opened.is_none() && !deadline.is_set() {
            return Ok(self.score(data, &candidates, splits, cx)?.into_iter().map(Some).collect());
        }
        let mut groups = sharing_groups(&candidates, &Vec::from_iter(0..points.len()));
        groups.sort_by_key(|group| group.iter().map(|at| at.abs_diff(favourite)).min());
        let prepared = self.opened.as_ref().map(|file| file.prepared).unwrap_or_default();
        let round = self.judging(data, prepared).splits(splits).word(cx.seed());
        let round = round.word(self.training_scores.into());
        let (finished, quiet) = (AtomicUsize::new(0), cx.silent());
        let scored = cx.run_jobs(groups.len(), usize::MAX, |group| {
            let members = groups[group].iter();
            let work = round.given("candidate", members.clone().map(|&at| &points[at]));
            let own = Vec::from_iter(members.map(|&at| candidates[at].clone()));
            let score = || deadline.attempt(&quiet, |cx| self.score(data, &own, splits, cx));
            let scored = self.recall_or(work, score)?;
            let finished = finished.fetch_add(own.len(), Ordering::Relaxed) + own.len();
            cx.report(finished as f64 / points.len() as f64);
            Ok(scored)
        })?;
        let mut all = vec![None; points.len()];
        for (group, scored) in groups.iter().zip(scored) {
            group.iter().zip(scored.into_iter().flatten()).for_each(|(&at, s)| all[at] = Some(s));
        }
        Ok(all)
    }

    /// What the checkpoint has for this work, or else what `score` gives, which it then keeps.
    fn recall_or(
        &self,
        work: Fingerprint,
        score: impl FnOnce() -> Result<Option<Vec<Scored>>>,
    ) -> Result<Option<Vec<Scored>>> {
        let Some(checkpoint) = &self.opened else { return score() };
        if let Some(saved) = checkpoint.recall::<Vec<_>>(work) {
            return Ok(Some(saved.into_iter().map(Scored::resumed).collect()));
        }
        let scored = score()?;
        if let Some(scored) = &scored {
            checkpoint.record(work, Vec::from_iter(scored.iter().map(Scored::saved)))?;
        }
        Ok(scored)
    }

    /// Whether the metric reads only the predicted classes, and whether those wait for a threshold.
    fn needs(&self, data: &Dataset) -> (bool, bool) {
        let by_class = !self.metric.needs_ranking() && !self.metric.needs_probabilities();
        (by_class, by_class && self.policy(data).goal().is_some())
    }

    /// The learner at one point, with probabilities only if its score depends on them.
    fn candidate(&self, data: &Dataset, point: &Parameters) -> Result<L> {
        let (mut learner, (by_class, waits)) =
            (configured(&self.learner, point)?, self.needs(data));
        if learner.settings().get(PROBABILITY).is_some() && point.get(PROBABILITY).is_none() {
            let decides_by_them = by_class && !waits && self.policy(data).fixed() != Decision::Own;
            // Many classes' raw scores are mostly votes, which rank rows poorly.
            let ranks_by_them = !by_class && data.labels.class_count > 2;
            let kept = learner.settings().flag(PROBABILITY) && (decides_by_them || ranks_by_them);
            learner.settings_mut().set(PROBABILITY, kept || self.metric.needs_probabilities())?;
        }
        Ok(learner)
    }

    /// Scores each candidate on every split, in one sweep.
    fn score(
        &self,
        data: &Dataset,
        candidates: &[L],
        splits: &[Split],
        cx: &Context,
    ) -> Result<Vec<Scored>> {
        let (policy, (by_class, waits)) = (self.policy(data), self.needs(data));
        let fixed = policy.fixed();
        let score = |outcome: Outcome, split: &Split, decision: &Decision| {
            let on = |rows: &[usize], mut prediction: Prediction| {
                decision.apply(&mut prediction);
                let value =
                    self.metric.value(&data.labels.answers(&policy.scoring, rows, &prediction)?);
                // Precision and MCC are undefined for a constant answer, which must not win by it.
                Ok::<_, Error>(value.or(by_class.then_some(0.0)))
            };
            let training = outcome.train.map(|train| on(&split.train, train)).transpose()?;
            Ok([on(&split.test, outcome.test)?, training.flatten()])
        };
        let request = Request { candidates, splits, only: None, training: self.training_scores };
        let trials = data.sweep(request, cx, |Trial { split, seconds, outcome, .. }| {
            let keep = |outcome| match waits {
                true => Ok(Kept::Whole(Box::new(outcome))),
                false => score(outcome, &splits[split], &fixed).map(Kept::Scores),
            };
            (seconds, outcome.and_then(keep))
        })?;

        let mut by_candidate: Vec<_> = candidates.iter().map(|_| (0.0, Vec::new())).collect();
        for (_, candidate, (seconds, kept)) in trials {
            by_candidate[candidate].0 += seconds;
            by_candidate[candidate].1.push(kept);
        }
        let weights: Vec<_> =
            splits.iter().map(|split| data.labels.weight_of(&split.test)).collect();
        let averages = |kept: Vec<Result<Kept>>| {
            let kept = kept.into_iter().collect::<Result<Vec<_>>>()?;
            let tests = kept.iter().filter_map(|kept| match kept {
                Kept::Whole(outcome) => Some(outcome.test.clone()),
                Kept::Scores(_) => None,
            });
            let tuned = waits.then(|| policy.decide(data, splits, || Ok(tests.collect())));
            let decision = tuned.transpose()?.unwrap_or_default();
            let scores = kept.into_iter().zip(splits).map(|(kept, split)| match kept {
                Kept::Scores(scores) => Ok(scores),
                Kept::Whole(outcome) => score(*outcome, split, &decision),
            });
            let scores = scores.collect::<Result<Vec<_>>>()?;
            Ok([0, 1].map(|side| weighted_mean(scores.iter().map(|pair| pair[side]), &weights)))
        };
        let scored = |(seconds, kept)| Scored { scores: averages(kept), seconds, resumed: false };
        Ok(by_candidate.into_iter().map(scored).collect())
    }
}

/// Over the values that are defined.
fn weighted_mean(values: impl Iterator<Item = Option<f64>>, weights: &[f64]) -> Option<f64> {
    let defined = values.zip(weights).filter_map(|(value, weight)| Some((value?, weight)));
    let (sum, total) = defined.fold((0.0, 0.0), |(sum, total), (v, w)| (sum + v * w, total + w));
    (total > 0.0).then(|| sum / total)
}
