//! The course of one search: its rounds, its steps around the best candidate, and its ranking.
//!
//! A grid is a contest of one round, in which every candidate takes part.

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};

use super::grid::{Edge, Grid};
use super::race::{self, Heat};
use super::trials::Scored;
use super::{
    Candidate, Dataset, Deadline, Parameters, Round, Search, Strategy, Tuning, out_of_time,
};
use crate::learn::Split;
use crate::wording::{counted, four_digits};
use crate::{Context, Error, Learner, Result, Warning, WarningKind};

/// Scores closer than this are tied.
const TIE: f64 = 1e-12;

pub(super) struct Contest<'a, L> {
    search: &'a Search<L>,
    data: &'a Dataset<'a>,
    grid: Grid,
    deadline: Deadline,
    races: bool,
    /// Each point's last round and its scores there, by the point's spelling.
    latest: HashMap<String, (usize, Scored)>,
    rounds: Vec<Round>,
    resumed: usize,
    /// How many points of the round in hand there was no time for.
    missed: usize,
}

impl<'a, L: Learner> Contest<'a, L> {
    pub(super) fn new(
        search: &'a Search<L>,
        data: &'a Dataset<'a>,
        grid: Grid,
        deadline: Deadline,
    ) -> Self {
        let (races, latest) = (search.races(data, grid.points().len()), HashMap::new());
        Self { search, data, grid, deadline, races, latest, rounds: vec![], resumed: 0, missed: 0 }
    }

    /// The ranking, unless there was no time to score anything, and what the time limit left out.
    pub(super) fn run(
        mut self,
        splits: &[Split],
        cx: &Context,
    ) -> Result<(Option<Tuning>, Option<Warning>)> {
        let mut entrants = self.grid.points();
        let heats = match self.races {
            true => race::schedule(&self.data.labels, splits, entrants.len(), cx.seed()),
            false => vec![Heat { entrants: entrants.len(), splits: splits.into() }],
        };
        let (ends, last) = (progress_marks(&heats, self.races), heats.len() - 1);
        let early = self.search.clone().training_scores(false);
        let mut edges = Vec::new();
        for (round, Heat { entrants: places, splits }) in heats.iter().enumerate() {
            if round > 0 {
                entrants = self.survivors(entrants, *places, round < last);
            }
            let search = if round == last { self.search } else { &early };
            self.enter(search, &entrants, round, splits, &cx.part(ends[round], ends[round + 1]))?;
            if self.missed == 0 && round == last {
                edges = self.refine(splits, &cx.part(ends[round + 1], 1.0))?;
            }
            if self.missed > 0 {
                let cut_short = Some(self.cut_short(round, heats.len()));
                return Ok((self.best().first().map(|best| self.ranked(best, &[])), cut_short));
            }
        }
        cx.report(1.0);
        let best = self.best().into_iter().next().ok_or_else(|| self.why_none())?;
        Ok((Some(self.ranked(&best, &edges)), None))
    }

    /// Scores the points in a round. If time ends before the leader has a score there, the others'
    /// scores say nothing about who is best, and are dropped.
    fn enter(
        &mut self,
        search: &Search<L>,
        points: &[Parameters],
        round: usize,
        splits: &[Split],
        cx: &Context,
    ) -> Result<()> {
        let leader = self.best().first().and_then(|best| points.iter().position(|p| p == best));
        let favourite = leader.unwrap_or(points.len() / 2);
        let scored = search.try_all(self.data, (points, favourite), splits, self.deadline, cx)?;
        let scored_well = |at: usize| scored[at].as_ref().is_some_and(|s| s.scores.is_ok());
        let cut = scored.iter().any(Option::is_none);
        if cut && leader.is_some_and(|leader| !scored_well(leader)) {
            self.missed = points.len();
            return Ok(());
        }
        for (point, scored) in points.iter().zip(scored) {
            let Some(mut scored) = scored else {
                self.missed += 1;
                continue;
            };
            if self.rounds.len() == round {
                let rows =
                    splits.iter().map(|split| split.train.len()).sum::<usize>() / splits.len();
                self.rounds.push(Round { candidates: 0, neighbors: 0, rows, splits: splits.len() });
            }
            self.rounds[round].candidates += 1;
            self.resumed += usize::from(scored.resumed);
            scored.seconds += self.latest.get(&point.to_string()).map_or(0.0, |old| old.1.seconds);
            self.latest.insert(point.to_string(), (round, scored));
        }
        Ok(())
    }

    /// The best of the entrants, in their order. A sample that cannot score a candidate says
    /// nothing against it, and nor does one on which it `ties` for the lead.
    fn survivors(&self, entrants: Vec<Parameters>, places: usize, ties: bool) -> Vec<Parameters> {
        let merits = Vec::from_iter(entrants.iter().map(|point| self.merit(point)));
        let mut ranking =
            Vec::from_iter((0..).zip(&merits).filter_map(|(at, m)| Some((at, (*m)?))));
        ranking.sort_by(|a, b| b.1.total_cmp(&a.1));
        let beaten = ranking.iter().skip(places).filter(|(_, m)| !ties || *m < ranking[0].1 - TIE);
        let beaten: HashSet<usize> = beaten.map(|&(at, _)| at).collect();
        (0..).zip(entrants).filter(|(at, _)| !beaten.contains(at)).map(|(_, p)| p).collect()
    }

    /// Goes on in the last round until nothing near the best is untried, and the grid grows no
    /// more. Returns the edges that the best then lies on.
    fn refine(&mut self, splits: &[Split], cx: &Context) -> Result<Vec<Edge>> {
        let (round, mut from) = (self.rounds.len() - 1, 0.0);
        while self.missed == 0 {
            let tied = self.best();
            let mut wanted = match tied.first().filter(|_| self.races) {
                Some(best) => self.grid.neighbours(best),
                None => self.grid.points(),
            };
            wanted.retain(|point| self.in_last_round(point).is_none());
            if !wanted.is_empty() {
                let (to, before) = (f64::midpoint(from, 1.0), self.rounds[round].candidates);
                self.enter(self.search, &wanted, round, splits, &cx.part(from, to))?;
                let added = self.rounds[round].candidates - before;
                self.rounds[round].neighbors += if self.races { added } else { 0 };
                from = to;
                continue;
            }
            let Some(best) = tied.first() else { break };
            let mut edges = self.grid.edges(best, |point| tied.contains(point));
            let settings = self.search.learner.settings();
            edges.retain(|edge| settings.clone().set(&edge.name, edge.next).is_ok());
            if edges.iter().filter(|edge| self.grid.grow(edge)).count() == 0 {
                return Ok(edges);
            }
        }
        Ok(Vec::new())
    }

    fn in_last_round(&self, point: &Parameters) -> Option<&Scored> {
        let (round, scored) = self.latest.get(&point.to_string())?;
        (round + 1 == self.rounds.len()).then_some(scored)
    }

    /// The score in the last round, turned so that more is better.
    fn merit(&self, point: &Parameters) -> Option<f64> {
        let [score, _] = self.in_last_round(point)?.scores.as_ref().ok()?;
        Some(self.search.metric.sign() * (*score)?).filter(|&merit| merit > f64::NEG_INFINITY)
    }

    /// The points that tie for the lead, in the order that settles ties.
    fn best(&self) -> Vec<Parameters> {
        let scored = self.grid.points().into_iter().filter_map(|p| Some((self.merit(&p)?, p)));
        let scored: Vec<_> = scored.collect();
        let top = scored.iter().map(|(merit, _)| *merit).fold(f64::MIN, f64::max);
        scored.into_iter().filter(|(merit, _)| *merit >= top - TIE).map(|(_, p)| p).collect()
    }

    fn why_none(&self) -> Error {
        let (metric, points) = (self.search.metric, self.grid.points());
        let errors = points.iter().map(|point| self.in_last_round(point)?.scores.clone().err());
        if let Some(mut errors) = errors.collect::<Option<Vec<_>>>() {
            return errors.swap_remove(0);
        }
        let cause = match metric.needs_probabilities() {
            true => "it needs a model with probabilities",
            false => "it is undefined on every validation split",
        };
        Error::Parameter(format!("cannot tune by {metric}: {cause}; choose another metric"))
    }

    fn cut_short(&self, round: usize, planned: usize) -> Warning {
        let (missed, at) = (counted(self.missed, "candidate"), round + 1);
        out_of_time(match self.rounds.last().filter(|_| !self.best().is_empty()) {
            None => "the search scored no candidate, so the parameters are untuned".into(),
            Some(Round { rows, .. }) if self.races => format!(
                "the race stopped in round {at} of {planned}, with {missed} still to try there; \
                 the parameters are the best on {rows} training rows"
            ),
            Some(_) => format!("the search left out {missed} of {}", self.grid.points().len()),
        })
    }

    fn ranked(&self, best: &Parameters, edges: &[Edge]) -> Tuning {
        let candidate = |parameters: Parameters| {
            let (round, Scored { scores, seconds, .. }) =
                self.latest.get(&parameters.to_string())?;
            let [score, training_score] = scores.clone().unwrap_or_default();
            let (error, round, seconds) =
                (scores.as_ref().err().map(Error::to_string), *round, *seconds);
            Some(Candidate { parameters, score, training_score, round, error, seconds })
        };
        let mut candidates: Vec<_> = self.grid.points().into_iter().filter_map(candidate).collect();
        let mut axes: Vec<String> = Vec::new();
        for (name, value) in candidates.iter().flat_map(|c| c.parameters.iter()) {
            if best.get(name) != Some(value) && !axes.iter().any(|axis| axis == name) {
                axes.push(name.into());
            }
        }
        axes.sort_by_key(|axis| best.iter().position(|(name, _)| name == axis).ok_or(()));
        let key = |c: &Candidate| (c.parameters != *best, c.error.is_some(), Reverse(c.round));
        let merit = |c: &Candidate| {
            c.score.map_or(f64::NEG_INFINITY, |score| self.search.metric.sign() * score)
        };
        candidates.sort_by(|a, b| key(a).cmp(&key(b)).then(merit(b).total_cmp(&merit(a))));

        let mut messages =
            Vec::from_iter(edges.iter().map(|Edge { name, value, next, .. }| {
                let side = if next > value { "largest" } else { "smallest" };
                format!(
                    "the best {name}, {}, is the {side} that was tried, so a better one may lie \
                 beyond it: try values such as {name}={}",
                    four_digits(*value),
                    four_digits(*next)
                )
            }));
        let failed: Vec<_> = candidates.iter().filter(|c| c.error.is_some()).collect();
        if let Some(Candidate { parameters, error: Some(error), .. }) = failed.first() {
            let (failed, all) = (failed.len(), candidates.len());
            messages.push(format!("{failed} of {all} candidates failed; at {parameters}: {error}"));
        }
        let warnings = messages.into_iter().map(|m| Warning::new(WarningKind::Settings, m));
        Tuning {
            metric: self.search.metric,
            strategy: if self.races { Strategy::Race } else { Strategy::Grid },
            splits: self.rounds.last().map_or(0, |round| round.splits),
            rounds: self.rounds.clone(),
            resumed: self.resumed,
            axes,
            candidates,
            warnings: warnings.collect(),
        }
    }
}

/// The share of the work that is done at the start of each round, and at the end of the last.
fn progress_marks(heats: &[Heat], races: bool) -> Vec<f64> {
    // Most learners' time grows faster than the rows, and no faster than their square.
    let cost = |Heat { entrants, splits }: &Heat| {
        (entrants * splits.len()) as f64 * (splits[0].train.len() as f64).powf(1.5)
    };
    let afterwards = heats.last().map_or(0.0, cost) * if races { 1.0 } else { 0.1 };
    let (total, mut marks) = (heats.iter().map(cost).sum::<f64>() + afterwards, vec![0.0]);
    heats.iter().for_each(|heat| marks.push(marks[marks.len() - 1] + cost(heat) / total));
    marks
}
