//! The weighted sum of each cluster's rows, updated from the rows that change cluster.

use super::assignment::Assignment;
use super::lloyd::WeightedPoints;
use crate::compute::prefetch::prefetch;
use crate::compute::simd::dispatch;
use crate::models::shared::rows::{add_row, prefetch_row};
use crate::{Context, Matrix};

/// Subtracting rows loses digits, so the sums are computed afresh once this many times their size
/// has been taken out of them.
const MOST_CHURN: f64 = 1e3;
/// Up to this many values, each block has sums of its own. Beyond, threads share out the clusters.
const SMALL: usize = 1024;
/// A row of up to this many values is added at once. Longer ones are queued for a SIMD loop.
const SHORT_ROW: usize = 16;

pub(super) struct Sums(pub(super) Vec<Sum>);

#[derive(Clone, Default)]
pub(super) struct Sum {
    pub(super) values: Vec<f64>,
    /// The number of rows that have weight.
    pub(super) rows: isize,
    /// The rows' weight and their weighted length; and the same of the rows that have left.
    totals: [f64; 2],
    removed: [f64; 2],
    /// Rows that `values` has yet to take in, each with a weight that is negative if it leaves.
    pending: Vec<(usize, f64)>,
}

impl Sum {
    #[inline(always)]
    fn record(&mut self, weighted: &WeightedPoints, row: usize, weight: f64, length: f64) {
        if weight == 0.0 {
            return;
        }
        if self.values.len() <= SHORT_ROW {
            add_row(pulp::Scalar, &mut self.values, weight, weighted.points.features.row(row));
        } else {
            self.pending.push((row, weight));
        }
        self.totals = [self.totals[0] + weight, self.totals[1] + weight * length];
        if weight > 0.0 {
            self.rows += 1;
        } else {
            self.rows -= 1;
            self.removed = [self.removed[0] - weight, self.removed[1] - weight * length];
        }
    }

    fn add_pending(&mut self, weighted: &WeightedPoints, cx: &Context) {
        dispatch!(cx.simd, |simd| {
            for (row, weight) in self.pending.drain(..) {
                add_row(simd, &mut self.values, weight, weighted.points.features.row(row));
            }
        });
    }

    fn add(&mut self, other: &Self) {
        self.values.iter_mut().zip(&other.values).for_each(|(value, other)| *value += other);
        self.rows += other.rows;
        for at in 0..2 {
            self.totals[at] += other.totals[at];
            self.removed[at] += other.removed[at];
        }
    }
}

impl Sums {
    fn zeros(weighted: &WeightedPoints, count: usize) -> Self {
        Self(vec![
            Sum { values: vec![0.0; weighted.points.features.columns()], ..Sum::default() };
            count
        ])
    }

    pub(super) fn of(
        weighted: &WeightedPoints,
        assigned: &[Assignment],
        count: usize,
        cx: &Context,
    ) -> Self {
        let mut sums = Self::zeros(weighted, count);
        sums.change(weighted, cx, &|at, sums| {
            let block = &weighted.blocks[at];
            let clusters = &assigned[at].clusters;
            for ((row, &cluster), &length) in (block.first..).zip(clusters).zip(&block.lengths) {
                sums[cluster as usize].record(weighted, row, weighted.weights[row], length);
            }
        });
        sums
    }

    pub(super) fn update(
        &mut self,
        weighted: &WeightedPoints,
        assigned: &[Assignment],
        cx: &Context,
    ) {
        self.change(weighted, cx, &|at, sums| {
            // The order of the moves depends on the kind of bounds, and the sums must not.
            let block = &weighted.blocks[at];
            let mut moves = assigned[at].moves.clone();
            moves.sort_unstable();
            // The rows are scattered in memory, so all are prefetched before any is read.
            for id in moves.iter().map(|&(id, _)| id as usize) {
                prefetch(&block.lengths[id..], 1);
                prefetch(&weighted.weights[block.first + id..], 1);
                prefetch_row(weighted.points.features.row(block.first + id), 1);
            }
            for (id, former) in moves.into_iter().map(|(id, former)| (id as usize, former)) {
                let row = block.first + id;
                let length = block.lengths[id];
                sums[former as usize].record(weighted, row, -weighted.weights[row], length);
                sums[assigned[at].clusters[id] as usize].record(
                    weighted,
                    row,
                    weighted.weights[row],
                    length,
                );
            }
        });
        let has_lost_precision =
            |sum: &Sum| (0..2).any(|at| sum.removed[at] > MOST_CHURN * sum.totals[at]);
        if self.0.iter().any(has_lost_precision) {
            *self = Self::of(weighted, assigned, self.0.len(), cx);
        }
    }

    /// Applies the changes that `record(block, sums)` records for each block.
    fn change(
        &mut self,
        weighted: &WeightedPoints,
        cx: &Context,
        record: &(dyn Fn(usize, &mut [Sum]) + Sync),
    ) {
        let count = self.0.len();
        let blocks = weighted.blocks.len();
        if count * (weighted.points.features.columns() + 8) <= SMALL {
            let of_block = |block: usize| {
                let Self(mut sums) = Self::zeros(weighted, count);
                record(block, &mut sums);
                for sum in &mut sums {
                    sum.add_pending(weighted, cx);
                    sum.pending = Vec::new();
                }
                sums
            };
            for part in cx.map(blocks, of_block) {
                self.0.iter_mut().zip(&part).for_each(|(sum, part)| sum.add(part));
            }
            return;
        }
        (0..blocks).for_each(|block| record(block, &mut self.0));
        let rows: usize = self.0.iter().map(|sum| sum.pending.len()).sum();
        let tasks = (rows as f64 * (weighted.points.distances.cost() + 16.0) / 1e5) as usize + 1;
        cx.for_each_chunk(&mut self.0, count.div_ceil(tasks), |_, sums| {
            sums.iter_mut().for_each(|sum| sum.add_pending(weighted, cx));
        });
    }

    /// An empty cluster keeps its centre.
    pub(super) fn means(&self, old: &Matrix) -> Matrix {
        let mut means = old.clone();
        for (centre, sum) in self.0.iter().enumerate().filter(|(_, sum)| sum.rows > 0) {
            let pairs = means.row_mut(centre).iter_mut().zip(&sum.values);
            pairs.for_each(|(mean, value)| *mean = value / sum.totals[0]);
        }
        means
    }
}
