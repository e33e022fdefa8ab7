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
use super::{Checkpoint, Deadline, Parameters, Strategy, Tuning, out_of_time};
use crate::compute::Order;
use crate::learn::{Fingerprint, Split, Value};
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
    /// The best point when its neighbours were last handed out.
    stepped_from: Option<Parameters>,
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
            stepped_from: None,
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
            let rivals = self.board.rivals(&self.grid.points());
            let best = self.best();
            let (mut untried, has_stalled) = match &best {
                Some(best) if self.strategy == Strategy::Race => self.steps_from(best, &rivals),
                _ => (self.grid.points(), false),
            };
            untried.retain(|point| !self.board.is_in_latest_round(point));
            let Some(best) = best.clone().filter(|_| untried.is_empty()) else {
                self.stepped_from = best;
                return untried;
            };
            let mut edges = self.grid.edges(&best, |point| rivals.contains(point));
            edges.retain(|edge| space.allows(&edge.name, edge.next));
            if has_stalled || edges.iter().filter(|edge| self.grid.grow(edge)).count() == 0 {
                self.edges = edges;
                return Vec::new();
            }
        }
    }

    /// The neighbours of a race's best point that are worth fits of all rows, and whether the steps
    /// have stopped paying. `rivals` are the points that validation cannot tell from the best.
    fn steps_from(&self, best: &Parameters, rivals: &[Parameters]) -> (Vec<Parameters>, bool) {
        let mut neighbours = self.grid.neighbours(best);
        if !self.board.has_tie_breaker() || rivals.len() < 2 {
            return (neighbours, false);
        }
        if self.stepped_from.as_ref().is_some_and(|from| from != best && rivals.contains(from)) {
            return (Vec::new(), true);
        }
        // More rows favour larger values of C, gamma and their like, so the samples may have
        // dropped those unfairly. A rival that is already larger shows that they did not.
        let is_above = |point: &Parameters, name: &str| {
            let number = |point: &Parameters| point.get(name).and_then(Value::as_number);
            number(point) > number(best)
        };
        neighbours.retain(|point| {
            let is_open = |name: &str| !rivals.iter().any(|rival| is_above(rival, name));
            !self.board.has_score(point)
                || best.iter().any(|(name, _)| is_above(point, name) && is_open(name))
        });
        (neighbours, false)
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

#[cfg(test)]
mod tests {
    use super::super::scorer::MetricValues;
    use super::*;
    use crate::evaluate::Metric;
    use crate::learn::Axis;
    use crate::models::svm::Svm;

    struct AnyPoints;

    impl SearchSpace for AnyPoints {
        fn groups(&self, points: &[Parameters]) -> Result<Vec<Vec<usize>>> {
            Ok(vec![(0..points.len()).collect()])
        }

        fn allows(&self, _: &str, _: f64) -> bool {
            true
        }

        fn fingerprint(&self, _: &[Split], _: bool) -> Fingerprint {
            Fingerprint::default()
        }
    }

    /// The winning gamma, and the neighbours that were tried, of a race in which C makes no
    /// difference, and a sample favours gamma = 1.
    fn race(accuracy_on_all_rows: fn(f64) -> f64) -> (f64, usize) {
        let axes = [Axis::new("gamma", [1.0, 2.0, 3.0, 4.0, 5.0]), Axis::new("C", [1.0, 2.0, 3.0])];
        let grid = Grid::new(&Svm::new(), &axes, None).unwrap();
        let splits = || [Split::new(vec![0], (1..5000).collect())].into();
        let plan = [15, 3].map(|candidates| RoundPlan { candidates, splits: splits() });
        let board = Leaderboard::new(Metric::Accuracy, Some(Metric::LogLoss));
        let deadline = Deadline::after(None);
        let mut study = Study::new(grid, plan.into(), Strategy::Race, board, deadline, None);
        let gamma = |point: &Parameters| point.get("gamma").and_then(Value::as_number).unwrap();
        while let Some(unit) = study.ask(&AnyPoints).unwrap().pop() {
            let score = |point: &Parameters| {
                let accuracy = match unit.is_last_round {
                    true => accuracy_on_all_rows(gamma(point)),
                    false => 0.6 - 0.05 * gamma(point),
                };
                let tie_break = Some(1.0 - accuracy);
                let values = MetricValues { validation: Some(accuracy), training: None, tie_break };
                CandidateScore { values: Ok(values), seconds: 0.0, resumed: false }
            };
            study.tell(unit.number, unit.points.iter().map(score).collect()).unwrap();
        }
        let tuning = study.result().unwrap().unwrap();
        (gamma(&tuning.candidates[0].parameters), tuning.rounds[1].neighbors)
    }

    #[test]
    fn a_tie_along_one_axis_does_not_end_the_steps_along_another() {
        assert_eq!(race(|gamma| 0.9 - 0.05 * (gamma - 4.0).abs()).0, 4.0);
    }

    #[test]
    fn the_steps_end_once_validation_cannot_tell_their_gain() {
        assert_eq!(race(|gamma| 0.7 + 0.002 * gamma), (2.0, 1));
    }
}
