//! One search, as ask and tell. A study hands out units of work and takes their scores. It alone
//! decides the rounds, the steps around the best candidate, the grid's growth, what a checkpoint
//! spares, and what a time limit leaves. It knows no learner and no features, and fits nothing.
//!
//! A grid search is a study of one round, in which every candidate takes part.

use std::sync::Arc;

use super::grid::{Edge, Grid};
use super::leaderboard::Leaderboard;
use super::race::RoundPlan;
use super::scorer::CandidateScore;
use super::{Checkpoint, Deadline, Fingerprint, Parameters, Strategy, Tuning, out_of_time};
use crate::compute::Order;
use crate::learn::Split;
use crate::wording::{counted, four_digits};
use crate::{Result, Warning, WarningKind};

/// What a study must know about the learner whose parameters it tries.
pub(super) trait SearchSpace {
    /// Sorts the points, by position, into groups that are faster to try together than apart.
    fn groups(&self, points: &[Parameters]) -> Result<Vec<Vec<usize>>>;

    /// Whether the parameter can take this value, which would continue its axis.
    fn allows(&self, name: &str, value: f64) -> bool;

    /// Stands for all that a unit's scores depend on, apart from its points.
    fn fingerprint(&self, splits: &[Split], is_last_round: bool) -> Fingerprint;
}

/// Points that share work, to be scored on all the splits of a round.
pub(super) struct Unit {
    /// Its position in the batch. Units nearer to the best point so far come first.
    pub(super) number: usize,
    pub(super) points: Vec<Parameters>,
    pub(super) splits: Arc<[Split]>,
    pub(super) is_last_round: bool,
    pub(super) deadline: Deadline,
}

/// The points that are tried before the next decision.
struct Batch {
    points: Vec<Parameters>,
    /// The positions of each unit's points, with the unit's key in the checkpoint.
    units: Vec<(Vec<usize>, Fingerprint)>,
    scores: Vec<Option<CandidateScore>>,
    /// Whether a race added the points for lying next to the best.
    are_neighbours: bool,
}

pub(super) struct Study {
    grid: Grid,
    plan: Vec<RoundPlan>,
    strategy: Strategy,
    board: Leaderboard,
    deadline: Deadline,
    checkpoint: Option<Arc<Checkpoint>>,
    /// How many rounds of the plan have begun.
    begun: usize,
    batch: Option<Batch>,
    /// How many points of the last batch there was no time for.
    missed: usize,
    /// The ends of axes that the best point lies on, once the grid has stopped growing.
    edges: Vec<Edge>,
}

impl Study {
    pub(super) fn new(
        grid: Grid,
        plan: Vec<RoundPlan>,
        strategy: Strategy,
        board: Leaderboard,
        deadline: Deadline,
        checkpoint: Option<Arc<Checkpoint>>,
    ) -> Self {
        let edges = Vec::new();
        Self {
            grid,
            plan,
            strategy,
            board,
            deadline,
            checkpoint,
            begun: 0,
            batch: None,
            missed: 0,
            edges,
        }
    }

    /// The next units, which may run in any order and anywhere; none once the study is over. A unit
    /// whose scores were not told since the last call counts as having run out of time.
    pub(super) fn ask(&mut self, space: &dyn SearchSpace) -> Result<Vec<Unit>> {
        loop {
            self.close_batch();
            let rounds_before = self.begun;
            let points = if self.missed > 0 { Vec::new() } else { self.next_points(space) };
            if points.is_empty() {
                return Ok(Vec::new());
            }
            let are_neighbours = self.strategy == Strategy::Race && self.begun == rounds_before;
            let units = self.open_batch(points, are_neighbours, space)?;
            if !units.is_empty() {
                return Ok(units);
            }
        }
    }

    /// Takes the scores of a unit's points.
    pub(super) fn tell(&mut self, unit: usize, scores: Vec<CandidateScore>) -> Result<()> {
        let Some(batch) = &mut self.batch else { return Ok(()) };
        let (members, key) = &batch.units[unit];
        if let Some(checkpoint) = &self.checkpoint {
            checkpoint.record(*key, Vec::from_iter(scores.iter().map(CandidateScore::saved)))?;
        }
        for (&member, score) in members.iter().zip(scores) {
            batch.scores[member] = Some(score);
        }
        Ok(())
    }

    /// Whether a time limit or a checkpoint makes use of a batch that is only partly scored.
    pub(super) fn is_interruptible(&self) -> bool {
        self.deadline.is_set() || self.checkpoint.is_some()
    }

    /// The round, from 0, that the latest units belong to.
    pub(super) fn round(&self) -> usize {
        self.begun - 1
    }

    /// The [cost](super::task::cost) of the work that is expected after the present batch.
    pub(super) fn later_cost(&self) -> f64 {
        // A race's steps around the best take about as long as its last round. A grid seldom grows.
        let refinement = if self.strategy == Strategy::Race { 1.0 } else { 0.1 };
        let last = self.plan.last().map_or(0.0, RoundPlan::cost);
        self.plan[self.begun..].iter().map(RoundPlan::cost).sum::<f64>() + refinement * last
    }

    /// The point that leads, the simplest among equals.
    pub(super) fn best(&self) -> Option<Parameters> {
        self.board.leaders(&self.grid.points()).into_iter().next()
    }

    /// The entrants of the next round or, in the last, the untried points near the best. When
    /// there are none, an axis that the best point ends may grow.
    fn next_points(&mut self, space: &dyn SearchSpace) -> Vec<Parameters> {
        if let Some(round) = self.plan.get(self.begun) {
            self.begun += 1;
            let is_last = self.begun == self.plan.len();
            return match self.begun {
                1 => self.grid.points(),
                _ => self.board.survivors(&self.grid.points(), round.candidates, !is_last),
            };
        }
        loop {
            // A race's steps are fits of all rows, which are wasted where validation cannot tell the
            // best from another.
            let rivals = self.board.rivals(&self.grid.points());
            let is_settled =
                self.strategy == Strategy::Race && self.board.has_tie_breaker() && rivals.len() > 1;
            let best = self.best();
            let mut untried = match best.as_ref().filter(|_| self.strategy == Strategy::Race) {
                Some(best) => self.grid.neighbours(best),
                None => self.grid.points(),
            };
            untried.retain(|point| !is_settled && !self.board.is_in_latest_round(point));
            let Some(best) = best.filter(|_| untried.is_empty()) else { return untried };
            let mut edges = self.grid.edges(&best, |point| rivals.contains(point));
            edges.retain(|edge| space.allows(&edge.name, edge.next));
            if is_settled || edges.iter().filter(|edge| self.grid.grow(edge)).count() == 0 {
                self.edges = edges;
                return Vec::new();
            }
        }
    }

    /// Divides the points into units, and returns those that the checkpoint has no scores for.
    fn open_batch(
        &mut self,
        points: Vec<Parameters>,
        are_neighbours: bool,
        space: &dyn SearchSpace,
    ) -> Result<Vec<Unit>> {
        let splits = &self.plan[self.round()].splits;
        let is_last_round = self.begun == self.plan.len();
        // If time runs out, the points that were tried should be the most promising ones.
        let centre = self.leader_among(&points).unwrap_or(points.len() / 2);
        let mut groups = space.groups(&points)?;
        groups.order_by_key(|group| group.iter().map(|at| at.abs_diff(centre)).min());
        let round_key = self.checkpoint.as_ref().map(|_| space.fingerprint(splits, is_last_round));

        let scores = vec![None; points.len()];
        let mut batch = Batch { points, units: Vec::new(), scores, are_neighbours };
        let mut units = Vec::new();
        for members in groups {
            let points = Vec::from_iter(members.iter().map(|&at| batch.points[at].clone()));
            let key = round_key.unwrap_or_default().given("candidate", &points);
            if let Some(saved) =
                self.checkpoint.as_ref().and_then(|file| file.recall::<Vec<_>>(key))
            {
                for (&member, saved) in members.iter().zip(saved) {
                    batch.scores[member] = Some(CandidateScore::from_saved(saved, true));
                }
                continue;
            }
            let (number, deadline) = (batch.units.len(), self.deadline);
            units.push(Unit { number, points, splits: splits.clone(), is_last_round, deadline });
            batch.units.push((members, key));
        }
        self.batch = Some(batch);
        Ok(units)
    }

    /// Enters the batch's scores. If time ended before the leader had one, the others' scores say
    /// nothing about who is best, and are dropped.
    fn close_batch(&mut self) {
        let Some(Batch { points, scores, are_neighbours, .. }) = self.batch.take() else { return };
        self.missed = scores.iter().filter(|score| score.is_none()).count();
        let is_unscored = |at: usize| scores[at].as_ref().is_none_or(|s| s.values.is_err());
        if self.missed > 0 && self.leader_among(&points).is_some_and(is_unscored) {
            self.missed = points.len();
            return;
        }
        let round = self.round();
        for (point, score) in points.iter().zip(scores) {
            if let Some(score) = score {
                self.board.enter(point, score, round, &self.plan[round].splits, are_neighbours);
            }
        }
    }

    fn leader_among(&self, points: &[Parameters]) -> Option<usize> {
        let best = self.best()?;
        points.iter().position(|point| *point == best)
    }

    /// The ranking, unless there was no time to score anything. It fails if every candidate did.
    pub(super) fn result(&self) -> Result<Option<Tuning>> {
        let points = self.grid.points();
        let Some(best) = self.best() else {
            return if self.missed > 0 { Ok(None) } else { Err(self.board.why_no_leader(&points)) };
        };
        let mut tuning = self.board.tuning(points, &best, self.strategy);
        tuning.warnings.splice(0..0, self.edges.iter().map(edge_warning));
        Ok(Some(tuning))
    }

    /// What the time limit left out.
    pub(super) fn cut_short(&self) -> Option<Warning> {
        let missed = (self.missed > 0).then(|| counted(self.missed, "candidate"))?;
        Some(out_of_time(match self.best().and(self.board.latest_round()) {
            None => "the search scored no candidate, so the parameters are untuned".into(),
            Some(round) if self.strategy == Strategy::Race => format!(
                "the race stopped in round {} of {}, with {missed} still to try there; the \
                 parameters are the best on {} training rows",
                self.begun,
                self.plan.len(),
                round.rows
            ),
            Some(_) => format!("the search left out {missed} of {}", self.grid.points().len()),
        }))
    }
}

fn edge_warning(Edge { name, value, next, .. }: &Edge) -> Warning {
    let side = if next > value { "largest" } else { "smallest" };
    let message = format!(
        "the best {name}, {}, is the {side} that was tried, so a better one may lie beyond it: try \
         values such as {name}={}",
        four_digits(*value),
        four_digits(*next)
    );
    Warning::new(WarningKind::Settings, message)
}
