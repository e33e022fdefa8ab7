//! Lloyd's algorithm: rows go to their nearest centres, and centres to their rows' means.

use super::assignment::{Assignment, CentreShifts};
use super::centres::{Centres, PointSet, RowBlock};
use super::sums::Sums;
use crate::compute::Order;
use crate::compute::simd::dispatch;
use crate::{Context, Features, Matrix, Result};

/// From this width up, a bound for each centre saves more than it costs.
const WIDE: f64 = 32.0;

/// Weighted rows, ready for any number of runs.
pub(super) struct WeightedPoints<'a> {
    pub(super) points: PointSet<'a>,
    pub(super) blocks: Vec<RowBlock>,
    pub(super) weights: &'a [f64],
}

/// Where one run ended.
pub(super) struct LloydResult {
    pub(super) centres: Matrix,
    pub(super) clusters: Vec<u32>,
    pub(super) inertia: f64,
    pub(super) rounds: usize,
    pub(super) converged: bool,
}

impl<'a> WeightedPoints<'a> {
    pub(super) fn new(features: &'a Features, weights: &'a [f64], cx: &Context) -> Result<Self> {
        let points = PointSet::new(features, cx)?;
        Ok(Self { blocks: points.blocks(cx)?, points, weights })
    }

    /// Runs until the centres' squared moves add up to at most `tol` times the features' mean
    /// variance, or for `most_rounds`.
    pub(super) fn run(
        &self,
        start: Matrix,
        most_rounds: usize,
        tol: f64,
        cx: &Context,
    ) -> Result<LloydResult> {
        let Self { points, blocks, weights } = self;
        let mut centres = points.centres(start, cx)?;
        let lanes = centres.packed_rows.lanes();
        let wide = points.distances.is_dense() && points.distances.cost() >= WIDE;
        let room = (wide && most_rounds > 0).then(|| cx.try_reserve(4 * lanes * weights.len()));
        let stride = if matches!(room, Some(Some(_))) { lanes } else { 1 };
        let assign = |at: usize| {
            cx.check().map(|()| Assignment::new(points, &blocks[at], &centres, stride, cx))
        };
        let mut assigned: Vec<_> =
            cx.map(blocks.len(), assign).into_iter().collect::<Result<_>>()?;
        let mut sums = Sums::of(self, &assigned, centres.count(), cx);
        let least_move = if tol > 0.0 { tol * self.mean_variance(&sums, cx)? } else { 0.0 };

        let mut rounds = 0;
        let mut converged = false;
        while rounds < most_rounds && !converged {
            rounds += 1;
            if sums.0.iter().any(|sum| sum.rows == 0) {
                self.fill_empty(&mut assigned, &mut sums, &centres, cx);
            }
            let moved = points.centres(sums.means(&centres.matrix), cx)?;
            let shifts = CentreShifts::new(&centres, &moved, stride, cx);
            centres = moved;
            converged = shifts.total <= least_move;
            cx.for_each_chunk(&mut assigned, 1, |at, assignment| {
                if cx.check().is_ok() {
                    assignment[0].update(points, &blocks[at], &centres, &shifts, cx);
                }
            });
            cx.check()?;
            sums.update(self, &assigned, cx);
            cx.report(rounds as f64 / most_rounds as f64);
        }
        converged |= assigned.iter().all(|assignment| assignment.moves.is_empty());
        let clusters =
            Vec::from_iter(assigned.into_iter().flat_map(|assignment| assignment.clusters));
        let inertia = self.weighted_sum(&self.distances(&centres, &|row| clusters[row], cx));
        Ok(LloydResult { centres: centres.matrix, clusters, inertia, rounds, converged })
    }

    /// Each row's squared distance to the centre that `of` names.
    fn distances(
        &self,
        to: &Centres,
        of: &(dyn Fn(usize) -> u32 + Sync),
        cx: &Context,
    ) -> Vec<f64> {
        let mut distances = vec![0.0; self.weights.len()];
        let size = self.points.block_rows;
        cx.for_each_chunk(&mut distances, size, |block, out| {
            dispatch!(cx.simd, |simd| {
                for (row, out) in (block * size..).zip(out) {
                    *out = to.exact(simd, self.points.features.row(row), of(row) as usize);
                }
            })
        });
        distances
    }

    fn weighted_sum(&self, values: &[f64]) -> f64 {
        values.iter().zip(self.weights).map(|(value, weight)| value * weight).sum()
    }

    fn mean_variance(&self, sums: &Sums, cx: &Context) -> Result<f64> {
        let width = self.points.features.columns();
        let total = self.weights.iter().sum::<f64>();
        let mut mean = Matrix::zeros(1, width);
        for sum in &sums.0 {
            mean.row_mut(0).iter_mut().zip(&sum.values).for_each(|(mean, v)| *mean += v / total);
        }
        let distances = self.distances(&self.points.centres(mean, cx)?, &|_| 0, cx);
        Ok(self.weighted_sum(&distances) / total / width as f64)
    }

    /// Gives each empty cluster one of the rows that are farthest from their centres.
    fn fill_empty(&self, assigned: &mut [Assignment], sums: &mut Sums, to: &Centres, cx: &Context) {
        let size = self.points.block_rows;
        let distances = self.distances(to, &|row| assigned[row / size].clusters[row % size], cx);
        // The mean of equal rows may differ from them by rounding, which is nothing to split.
        let is_apart = |&row: &usize| {
            let length = self.blocks[row / size].lengths[row % size];
            self.weights[row] > 0.0 && distances[row].sqrt() > 1e-13 * length
        };
        let mut rows = Vec::from_iter((0..distances.len()).filter(is_apart));
        rows.order_by(|&a, &b| distances[b].total_cmp(&distances[a]));
        let mut counts = Vec::from_iter(sums.0.iter().map(|sum| sum.rows));
        let mut empty = (0..).zip(&sums.0).filter(|(_, sum)| sum.rows == 0);
        for row in rows {
            let assignment = &mut assigned[row / size];
            let left = &mut counts[assignment.clusters[row % size] as usize];
            if *left > 1 {
                let Some((cluster, _)) = empty.next() else { break };
                assignment.force(row % size, cluster);
                *left -= 1;
            }
        }
        *sums = Sums::of(self, assigned, to.count(), cx);
    }
}
