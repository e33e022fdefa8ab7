//! The engine's decisions for searches that another program runs, such as scikit-learn's: the
//! course of a race, and the units that a cluster gets.

use std::ops::Range;
use std::sync::Arc;

use super::grid::Grid;
use super::leaderboard::Leaderboard;
use super::scorer::{CandidateScore, MetricValues};
use super::study::{SearchSpace, Study};
use super::{Deadline, Parameters, RowLabels, Strategy, race};
use crate::compute::Order;
use crate::evaluate::Metric;
use crate::learn::{Axis, Fingerprint, Split, Value, sharing_groups};
use crate::{Learner, Result};

/// Divides the trials of `candidates` on so many `splits` into units that lose no shared work by
/// running apart. Each has the positions of its candidates and of its splits.
pub fn work_units<L: Learner>(
    candidates: &[L],
    splits: usize,
    splits_share_work: bool,
) -> Vec<(Vec<usize>, Range<usize>)> {
    let groups = sharing_groups(candidates, &Vec::from_iter(0..candidates.len()));
    let size = super::task::splits_per_task(splits, splits_share_work);
    let batches = (0..splits).step_by(size).map(|start| start..splits.min(start + size));
    groups.iter().flat_map(|group| batches.clone().map(|lot| (group.clone(), lot))).collect()
}

/// One of the grids, and a position on each of its axes.
pub type GridPosition = (usize, Vec<usize>);

/// A study that is asked and told in the caller's terms. Higher scores are better.
pub struct ExternalRace {
    study: Study,
    /// Each grid's axes, with the values that stand for the caller's.
    grids: Vec<Vec<Axis>>,
}

/// Candidates to score on some splits.
pub struct ExternalBatch {
    /// The round, from 0.
    pub round: usize,
    /// The candidates.
    pub candidates: Vec<GridPosition>,
    /// The round's splits.
    pub splits: Arc<[Split]>,
}

/// The caller gets each batch whole, and shares work within it as it can.
struct WholeBatches;

impl SearchSpace for WholeBatches {
    fn groups(&self, points: &[Parameters]) -> Result<Vec<Vec<usize>>> {
        Ok(vec![(0..points.len()).collect()])
    }

    fn allows(&self, _: &str, _: f64) -> bool {
        false
    }

    fn fingerprint(&self, _: &[Split], _: bool) -> Fingerprint {
        Fingerprint::default()
    }
}

impl ExternalRace {
    /// `grids[grid][axis][position]` is a value if it is a number. Samples are stratified by `codes`.
    pub fn new(
        grids: &[Vec<Vec<Option<f64>>>],
        codes: Vec<u32>,
        splits: &[Split],
        seed: u64,
    ) -> Self {
        let axes = |grid: &Vec<Vec<_>>| Vec::from_iter(grid.iter().enumerate().map(stand_in_axis));
        let grids: Vec<_> = grids.iter().map(axes).collect();
        let grid = Grid::of_blocks(grids.clone());
        let class_count = codes.iter().max().map_or(0, |&last| last as usize + 1);
        let labels = RowLabels {
            times: None,
            codes,
            class_count,
            weights: None,
            weight_unit: 1.0,
            groups: None,
        };
        let plan = race::schedule(&labels, splits, grid.points().len(), seed);
        // Of the metric, only its direction counts.
        let board = Leaderboard::new(Metric::Accuracy, None);
        Self {
            study: Study::new(grid, plan, Strategy::Race, board, Deadline::default(), None),
            grids,
        }
    }

    /// What to score next, or nothing once the race is over.
    pub fn ask(&mut self) -> Result<Option<ExternalBatch>> {
        Ok(self.study.ask(&WholeBatches)?.pop().map(|unit| ExternalBatch {
            round: self.study.round(),
            candidates: unit.points.iter().map(|point| self.position(point)).collect(),
            splits: unit.splits,
        }))
    }

    /// Takes the scores of the latest batch, with NaN for a candidate that has none.
    pub fn tell(&mut self, scores: &[f64]) -> Result<()> {
        let score = |&value: &f64| {
            let validation = (!value.is_nan()).then_some(value.max(f64::MIN));
            let values = Ok(MetricValues { validation, ..MetricValues::default() });
            CandidateScore { values, seconds: 0.0, resumed: false }
        };
        self.study.tell(0, scores.iter().map(score).collect())
    }

    /// The winner, unless no candidate of the last round has a score.
    pub fn best(&self) -> Option<GridPosition> {
        self.study.best().map(|point| self.position(&point))
    }

    fn position(&self, point: &Parameters) -> GridPosition {
        let grid = Grid::block_of(point);
        let position =
            |axis: &Axis| axis.values.iter().position(|v| Some(v) == point.get(&axis.name));
        (grid, self.grids[grid].iter().filter_map(position).collect())
    }
}

/// Numbers become their ranks, which keeps their order and tells equal ones apart. Anything else
/// becomes a word.
fn stand_in_axis((axis, values): (usize, &Vec<Option<f64>>)) -> Axis {
    let mut numbers =
        Vec::from_iter(values.iter().zip(0..).filter_map(|(v, at)| Some(((*v)?, at))));
    numbers.order_by(|a, b| a.0.total_cmp(&b.0));
    let mut stand_ins = Vec::from_iter((0..values.len()).map(|at| Value::from(&*format!("#{at}"))));
    for (rank, (_, at)) in numbers.into_iter().enumerate() {
        stand_ins[at] = rank.into();
    }
    Axis::new(&axis.to_string(), stand_ins)
}
