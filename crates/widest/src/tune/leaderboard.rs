//! The scores of a study, and the order that they put its candidates in.

use std::cmp::Reverse;
use std::collections::HashMap;

use super::scorer::{CandidateScore, MetricValues};
use super::{Candidate, Parameters, Round, Strategy, Tuning};
use crate::compute::Order;
use crate::evaluate::Metric;
use crate::learn::Split;
use crate::{Error, Warning, WarningKind};

/// Scores closer than this are equal.
const EQUAL: f64 = 1e-12;

/// Two candidates tie, and the simpler wins, if their losses, summed over the validation rows,
/// differ by less than this. In log loss, a few needless parameters gain that much by chance.
const TIED_TOTAL_LOSS: f64 = 3.0;

/// Within this share of the best loss, plus this amount, there is nothing to gain by searching on.
const CLOSE_SHARE: f64 = 0.01;
const CLOSE_AMOUNT: f64 = 0.002;

pub(super) struct Leaderboard {
    metric: Metric,
    /// A smoother metric, which orders the candidates that accuracy cannot tell from the best.
    tie_breaker: Option<Metric>,
    /// Each point's latest round and its score there, by the point's spelling.
    scores: HashMap<String, (usize, CandidateScore)>,
    rounds: Vec<Round>,
    /// The distinct rows that the latest round validates on.
    validation_rows: usize,
    resumed: usize,
}

/// A point's place in the latest round: first by `merit`, highest first, and then by `loss`.
#[derive(Clone, Copy)]
struct Rank {
    merit: f64,
    loss: f64,
}

impl Rank {
    fn order(&self, other: &Self) -> std::cmp::Ordering {
        other.merit.total_cmp(&self.merit).then(self.loss.total_cmp(&other.loss))
    }

    fn is_level_with(&self, best: &Self, loss_margin: f64) -> bool {
        self.merit >= best.merit - EQUAL && self.loss <= best.loss + loss_margin
    }
}

impl Leaderboard {
    pub(super) fn new(metric: Metric, tie_breaker: Option<Metric>) -> Self {
        let (scores, rounds) = Default::default();
        Self { metric, tie_breaker, scores, rounds, validation_rows: 0, resumed: 0 }
    }

    pub(super) fn enter(
        &mut self,
        point: &Parameters,
        mut score: CandidateScore,
        round: usize,
        splits: &[Split],
        is_neighbour: bool,
    ) {
        if self.rounds.len() == round {
            let rows = splits.iter().map(|split| split.train.len()).sum::<usize>() / splits.len();
            self.rounds.push(Round { candidates: 0, neighbors: 0, rows, splits: splits.len() });
            let mut tested = Vec::from_iter(splits.iter().flat_map(|split| &split.test));
            tested.sort_unstable();
            tested.dedup();
            self.validation_rows = tested.len();
        }
        self.rounds[round].candidates += 1;
        self.rounds[round].neighbors += usize::from(is_neighbour);
        self.resumed += usize::from(score.resumed);
        score.seconds += self.scores.get(&point.to_string()).map_or(0.0, |(_, old)| old.seconds);
        self.scores.insert(point.to_string(), (round, score));
    }

    pub(super) fn has_tie_breaker(&self) -> bool {
        self.tie_breaker.is_some()
    }

    pub(super) fn latest_round(&self) -> Option<&Round> {
        self.rounds.last()
    }

    pub(super) fn is_in_latest_round(&self, point: &Parameters) -> bool {
        self.latest_score(point).is_some()
    }

    pub(super) fn has_score(&self, point: &Parameters) -> bool {
        self.scores.contains_key(&point.to_string())
    }

    fn latest_score(&self, point: &Parameters) -> Option<&CandidateScore> {
        let (round, score) = self.scores.get(&point.to_string())?;
        (round + 1 == self.rounds.len()).then_some(score)
    }

    /// The rank of each point that has a score in the latest round. With a tie-breaker, all within
    /// one standard error of the best accuracy count as having that accuracy.
    fn ranks(&self, points: &[Parameters]) -> Vec<Option<Rank>> {
        let merit_and_tie_break = |point| {
            let values = self.latest_score(point)?.values.as_ref().ok()?;
            let merit = self.metric.sign() * values.validation?;
            (merit > f64::NEG_INFINITY).then_some((merit, values.tie_break))
        };
        let scored: Vec<_> = points.iter().map(merit_and_tie_break).collect();
        let top = scored.iter().flatten().map(|score| score.0).fold(f64::MIN, f64::max);
        let error = (top * (1.0 - top) / self.validation_rows as f64).max(0.0).sqrt();
        let is_close = |merit: f64| merit >= top - error - EQUAL;
        // An older checkpoint has no tie-breaks, and nor has a split of one class.
        let complete = scored.iter().flatten().all(|score| !is_close(score.0) || score.1.is_some());
        let tie_breaker = self.tie_breaker.filter(|_| complete);
        let rank = |(merit, tie_break): (f64, Option<f64>)| match tie_breaker.zip(tie_break) {
            Some((metric, value)) if is_close(merit) => Rank {
                merit: top,
                loss: if metric.higher_is_better() { 1.0 - value } else { value },
            },
            _ => Rank { merit, loss: 0.0 },
        };
        scored.into_iter().map(|score| score.map(rank)).collect()
    }

    /// The points whose loss is within `margin(best loss)` of the best's, at the same merit.
    fn level_with_best(
        &self,
        points: &[Parameters],
        margin: impl Fn(f64) -> f64,
    ) -> Vec<Parameters> {
        let ranks = self.ranks(points);
        let Some(best) = ranks.iter().flatten().copied().min_by(Rank::order) else {
            return Vec::new();
        };
        let is_level =
            |rank: &Option<Rank>| rank.is_some_and(|r| r.is_level_with(&best, margin(best.loss)));
        points
            .iter()
            .zip(&ranks)
            .filter(|(_, rank)| is_level(rank))
            .map(|(p, _)| p.clone())
            .collect()
    }

    fn tied_loss(&self) -> f64 {
        TIED_TOTAL_LOSS / self.validation_rows as f64
    }

    /// The points that tie for the lead, in the order given.
    pub(super) fn leaders(&self, points: &[Parameters]) -> Vec<Parameters> {
        self.level_with_best(points, |_| self.tied_loss())
    }

    /// The points that do as well as the best, or so nearly that the difference means nothing.
    pub(super) fn rivals(&self, points: &[Parameters]) -> Vec<Parameters> {
        self.level_with_best(points, |loss| {
            (CLOSE_SHARE * loss + CLOSE_AMOUNT).max(self.tied_loss())
        })
    }

    /// The points of the latest round that take the `places` of the next, in the order given. A
    /// sample that cannot score a candidate says nothing against it, so it goes on as well. With
    /// `keep_ties`, so do all that tie for the lead.
    pub(super) fn survivors(
        &self,
        points: &[Parameters],
        places: usize,
        keep_ties: bool,
    ) -> Vec<Parameters> {
        let ranks = self.ranks(points).into_iter().enumerate();
        let mut ranking = Vec::from_iter(ranks.filter_map(|(at, rank)| Some((at, rank?))));
        ranking.order_by(|a, b| a.1.order(&b.1));
        let mut goes_on = Vec::from_iter(points.iter().map(|p| self.is_in_latest_round(p)));
        for &(at, rank) in ranking.iter().skip(places) {
            goes_on[at] = keep_ties && rank.is_level_with(&ranking[0].1, EQUAL);
        }
        points.iter().zip(goes_on).filter(|(_, on)| *on).map(|(p, _)| p.clone()).collect()
    }

    /// Why none of the points has a score.
    pub(super) fn why_no_leader(&self, points: &[Parameters]) -> Error {
        // Points that a race dropped earlier have no score in its latest round.
        let scores = points.iter().filter_map(|point| self.latest_score(point));
        let errors: Option<Vec<_>> = scores.map(|score| score.values.clone().err()).collect();
        if let Some(error) = errors.and_then(|errors| errors.into_iter().next()) {
            return error;
        }
        let cause = match self.metric.needs_probabilities() {
            true => "it needs a model with probabilities",
            false => "it is undefined on every validation split",
        };
        Error::Parameter(format!("cannot tune by {}: {cause}; choose another metric", self.metric))
    }

    /// The record of a study whose winner is `best`.
    pub(super) fn tuning(
        &self,
        points: Vec<Parameters>,
        best: &Parameters,
        strategy: Strategy,
    ) -> Tuning {
        let candidate = |parameters: Parameters| {
            let (round, CandidateScore { values, seconds, .. }) =
                self.scores.get(&parameters.to_string())?;
            let MetricValues { validation, training, tie_break } =
                values.clone().unwrap_or_default();
            Some(Candidate {
                parameters,
                score: validation,
                training_score: training,
                tie_break: self.tie_breaker.and(tie_break),
                round: *round,
                error: values.as_ref().err().map(Error::to_string),
                seconds: *seconds,
            })
        };
        let mut candidates: Vec<_> = points.into_iter().filter_map(candidate).collect();
        let mut axes: Vec<String> = Vec::new();
        for (name, value) in candidates.iter().flat_map(|c| c.parameters.iter()) {
            if best.get(name) != Some(value) && !axes.iter().any(|axis| axis == name) {
                axes.push(name.into());
            }
        }
        axes.order_by_key(|axis| best.iter().position(|(name, _)| name == axis).ok_or(()));
        let tier = |c: &Candidate| (c.parameters != *best, c.error.is_some(), Reverse(c.round));
        let merit = |c: &Candidate| c.score.map_or(f64::NEG_INFINITY, |s| self.metric.sign() * s);
        candidates.order_by(|a, b| tier(a).cmp(&tier(b)).then(merit(b).total_cmp(&merit(a))));

        let failed: Vec<_> = candidates.iter().filter(|c| c.error.is_some()).collect();
        let mut warnings = Vec::new();
        if let Some(Candidate { parameters, error: Some(error), .. }) = failed.first() {
            let (failed, all) = (failed.len(), candidates.len());
            let message = format!("{failed} of {all} candidates failed; at {parameters}: {error}");
            warnings.push(Warning::new(WarningKind::Settings, message));
        }
        Tuning {
            metric: self.metric,
            tie_breaker: self.tie_breaker.filter(|_| candidates[0].tie_break.is_some()),
            strategy,
            splits: self.rounds.last().map_or(0, |round| round.splits),
            rounds: self.rounds.clone(),
            resumed: self.resumed,
            axes,
            candidates,
            warnings,
        }
    }
}
