//! Each row's nearest centre, exactly, with the lowest number winning a tie.
//!
//! Bounds from the triangle inequality spare most distances once the centres move little. Wide
//! rows keep a lower bound for each centre (Elkan, 2003), and others one for all (Hamerly, 2010).
//! The bounds decide what is computed, never the answer.

use super::centres::{Block, Centres, Cloud, squared_distance};
use super::narrow;
use crate::compute::simd::{Real, Simd, dispatch};
use crate::data::Row;
use crate::{Context, Matrix};

/// These keep a bound true through its own rounding.
const UP: f32 = 1.0 + 4.0 * f32::EPSILON;
const DOWN: f32 = 1.0 - 4.0 * f32::EPSILON;
const LANE_NUMBERS: [f32; 16] =
    [0., 1., 2., 3., 4., 5., 6., 7., 8., 9., 10., 11., 12., 13., 14., 15.];

/// The nearest centres of one block's rows.
pub(super) struct Assignment {
    pub(super) clusters: Vec<u32>,
    /// The rows that the last call gave another cluster, each with its former one.
    pub(super) moves: Vec<(u32, u32)>,
    /// At least the distance to the row's own centre.
    upper: Vec<f32>,
    /// At most the distance to any other centre: `stride` values for each row.
    lower: Vec<f32>,
    stride: usize,
}

/// How the centres have moved since the rows were last assigned.
pub(super) struct Motion {
    /// The sum of the squared moves.
    pub(super) total: f64,
    /// At least each centre's move, and at least any other centre's.
    own: Vec<f32>,
    others: Vec<f32>,
    /// For each centre, at most its distance to the others, laid out as a row's lower bounds.
    apart: Vec<f32>,
}

impl Motion {
    pub(super) fn new(old: &Centres, new: &Centres, stride: usize, cx: &Context) -> Self {
        let (count, lanes) = (new.count(), new.targets.lanes());
        let (mut own, mut total) = (vec![0.0; lanes], 0.0);
        dispatch!(cx.simd, |simd| for (centre, own) in own.iter_mut().enumerate().take(count) {
            let (from, to) = (old.matrix.row(centre), new.matrix.row(centre));
            let squared = squared_distance(simd, Row::Double(from), to, 0.0);
            total += squared;
            *own = (squared.sqrt() as f32 * UP + f32::MIN_POSITIVE).min(f32::MAX);
        });
        let fastest = (0..count).max_by(|&a, &b| own[a].total_cmp(&own[b])).unwrap_or(0);
        let mut others = vec![own[fastest]; count];
        let rest = own.iter().enumerate().filter(|(centre, _)| *centre != fastest);
        others[fastest] = rest.map(|(_, moved)| *moved).fold(0.0, f32::max);

        let mut apart = vec![f32::MAX; count * stride];
        new.for_each_tile(&new.placed, &Vec::from_iter(0..count as u32), &mut |ids, floors| {
            for (&id, floors) in ids.iter().zip(floors.chunks_exact(lanes)) {
                let apart = &mut apart[id as usize * stride..][..stride];
                for other in (0..count).filter(|&other| other != id as usize) {
                    let bound = &mut apart[other.min(stride - 1)];
                    *bound = bound.min(floors[other].sqrt() * DOWN);
                }
            }
        });
        Self { total, own, others, apart }
    }
}

impl Assignment {
    /// `stride` is 1, or the centres' number of lanes for a bound on each.
    pub(super) fn new(
        cloud: &Cloud,
        block: &Block,
        centres: &Centres,
        stride: usize,
        cx: &Context,
    ) -> Self {
        let rows = block.lengths.len();
        let (clusters, upper, lower) = (vec![0; rows], vec![0.0; rows], vec![0.0; rows * stride]);
        let mut assignment = Self { clusters, moves: Vec::new(), upper, lower, stride };
        assignment.measure(cloud, block, centres, &block.ids(), cx);
        assignment
    }

    /// Gives a row to a cluster that may not be its nearest.
    pub(super) fn force(&mut self, id: usize, cluster: u32) {
        (self.clusters[id], self.upper[id]) = (cluster, f32::INFINITY);
        self.lower[id * self.stride..][..self.stride].fill(0.0);
    }

    pub(super) fn follow(
        &mut self,
        cloud: &Cloud,
        block: &Block,
        centres: &Centres,
        motion: &Motion,
        cx: &Context,
    ) {
        self.moves.clear();
        let doubtful = match self.stride {
            1 => dispatch!(cx.simd, |_simd| self.loosen_one_bound(motion)),
            _ => dispatch!(cx.simd, |simd| self.settle_by_bounds(simd, block, centres, motion)),
        };
        self.measure(cloud, block, centres, &doubtful, cx);
    }

    /// Returns the rows whose centre may have changed.
    #[inline(always)]
    fn loosen_one_bound(&mut self, motion: &Motion) -> Vec<u32> {
        const RUN: usize = 64;
        let (mut doubtful, mut count) = (vec![0; self.clusters.len()], 0);
        let of_centre = |at: usize| [motion.own[at], motion.others[at], motion.apart[at]];
        let table = Vec::from_iter((0..motion.others.len()).map(of_centre));
        let mut looked_up = [[0.0; RUN]; 3];
        let bounds = self.upper.chunks_mut(RUN).zip(self.lower.chunks_mut(RUN));
        for (run, (clusters, (upper, lower))) in self.clusters.chunks(RUN).zip(bounds).enumerate() {
            // The look-ups have a loop of their own, so that the arithmetic is vectorised.
            let [own, others, apart] = &mut looked_up;
            for (at, &cluster) in (0..RUN).zip(clusters) {
                [own[at], others[at], apart[at]] = table[cluster as usize];
            }
            let mut open = 0u64;
            for at in 0..RUN.min(upper.len()).min(lower.len()) {
                upper[at] = (upper[at] + own[at]) * UP;
                let (moved, beyond) = (lower[at] - others[at], apart[at] - upper[at]);
                lower[at] = if moved > beyond { moved } else { beyond } * DOWN;
                open |= u64::from(lower[at] <= upper[at]) << at;
            }
            while open != 0 {
                doubtful[count] = (run * RUN) as u32 + open.trailing_zeros();
                (count, open) = (count + 1, open & (open - 1));
            }
        }
        doubtful.truncate(count);
        doubtful
    }

    /// Measures the few centres that each row's bounds leave open. Returns the rows that have too
    /// many of them, or a near tie.
    #[inline(always)]
    fn settle_by_bounds<S: Simd>(
        &mut self,
        simd: S,
        block: &Block,
        centres: &Centres,
        motion: &Motion,
    ) -> Vec<u32> {
        let (count, rows, mut doubtful) = (centres.count(), &block.placed, Vec::new());
        let mut open = vec![0; count];
        for (id, lower) in self.lower.chunks_exact_mut(self.stride).enumerate() {
            let own = self.clusters[id] as usize;
            let upper = (self.upper[id] + motion.own[own]) * UP;
            let (apart, mut any) = (&motion.apart[own * self.stride..], false);
            for ((lower, moved), apart) in lower.iter_mut().zip(&motion.own).zip(apart) {
                let (moved, beyond) = (*lower - moved, apart - upper);
                *lower = if moved > beyond { moved } else { beyond } * DOWN;
                any |= *lower <= upper;
            }
            self.upper[id] = upper;
            if !any {
                continue;
            }
            let ceiling = |floor: f32, centre: usize| {
                (floor + rows.doubts[id] + centres.placed.doubts[centre]).sqrt() * UP
            };
            let floor = rows.floor(simd, id, &centres.placed, own);
            let (mut best, mut upper, mut opened) = (own, ceiling(floor, own), 0);
            for (centre, &lower) in lower[..count].iter().enumerate() {
                open[opened] = centre;
                opened += usize::from(lower <= upper);
            }
            // A distance on its own costs about three of those in a tile.
            if 3 * opened > self.stride {
                doubtful.push(id as u32);
                continue;
            }
            lower[own] = floor.sqrt() * DOWN;
            for &centre in &open[..opened] {
                if lower[centre] <= upper {
                    let floor = rows.floor(simd, id, &centres.placed, centre);
                    lower[centre] = floor.sqrt() * DOWN;
                    if ceiling(floor, centre) < upper {
                        (best, upper) = (centre, ceiling(floor, centre));
                    }
                }
            }
            lower[best] = f32::MAX;
            if open[..opened].iter().chain([&own]).any(|&centre| lower[centre] <= upper) {
                doubtful.push(id as u32);
                continue;
            }
            if best != own {
                self.moves.push((id as u32, own as u32));
            }
            (self.clusters[id], self.upper[id]) = (best as u32, upper);
        }
        doubtful
    }

    /// Measures these rows against every centre.
    fn measure(&mut self, cloud: &Cloud, block: &Block, to: &Centres, ids: &[u32], cx: &Context) {
        let (count, lanes) = (to.count(), to.targets.lanes());
        if narrow::suits(&to.matrix)
            && let Some(values) = cloud.features.dense_from(block.first)
        {
            return dispatch!(cx.simd, |simd| self.measure_narrow(simd, values, &to.matrix, ids));
        }
        to.for_each_tile(&block.placed, ids, &mut |ids, floors| {
            dispatch!(cx.simd, |simd| for (&id, floors) in ids.iter().zip(floors.chunks(lanes)) {
                let (at, (mut best, least, mut next)) = (id as usize, two_least(simd, floors));
                let doubt = to.placed.doubts.get(best).copied().unwrap_or(f32::INFINITY);
                let ceiling = (least + doubt + block.placed.doubts[at]) * UP;
                if next <= ceiling {
                    let (row, mut nearest) = (cloud.features.row(block.first + at), f64::INFINITY);
                    (best, next) = (0, least);
                    for centre in (0..count).filter(|&centre| floors[centre] <= ceiling) {
                        let distance = to.exact(simd, row, centre);
                        if distance < nearest {
                            (best, nearest) = (centre, distance);
                        }
                    }
                }
                self.upper[at] = ceiling.sqrt() * UP;
                if self.stride == 1 {
                    self.lower[at] = next.sqrt().min(f32::MAX) * DOWN;
                } else {
                    let lower = &mut self.lower[at * lanes..][..lanes];
                    for (lower, floor) in lower.iter_mut().zip(floors) {
                        *lower = floor.sqrt() * DOWN;
                    }
                    lower[count..].fill(f32::MAX);
                    lower[best] = f32::MAX;
                }
                self.assign(id, best as u32);
            })
        });
    }

    /// Measures rows that [`narrow::suits`].
    #[inline(always)]
    fn measure_narrow<S: Simd>(&mut self, simd: S, values: Row, to: &Matrix, ids: &[u32]) {
        let (mut run, mut moves) = (narrow::Run::new(), [(0, 0); narrow::ROWS]);
        for ids in ids.chunks(narrow::ROWS) {
            run.measure(simd, values, ids, to);
            let (mut upper, mut lower) = ([0.0; narrow::ROWS], [0.0; narrow::ROWS]);
            for at in 0..narrow::ROWS {
                upper[at] = run.least[at].sqrt() as f32 * UP + f32::MIN_POSITIVE;
                lower[at] = (run.next[at].sqrt() as f32).min(f32::MAX) * DOWN;
            }
            // Whether a doubtful row moves is too hard to predict for a branch.
            let mut moved = 0;
            for (at, &id) in ids.iter().enumerate() {
                let (row, nearest) = (id as usize, run.nearest[at] as u32);
                (self.upper[row], self.lower[row]) = (upper[at], lower[at]);
                moves[moved] = (id, std::mem::replace(&mut self.clusters[row], nearest));
                moved += usize::from(moves[moved].1 != nearest);
            }
            self.moves.extend_from_slice(&moves[..moved]);
        }
    }

    #[inline(always)]
    fn assign(&mut self, id: u32, cluster: u32) {
        let former = std::mem::replace(&mut self.clusters[id as usize], cluster);
        if former != cluster {
            self.moves.push((id, former));
        }
    }
}

/// The place of a least value, that value, and the least of the others.
#[inline(always)]
fn two_least<S: Simd>(simd: S, values: &[f32]) -> (usize, f32, f32) {
    // Negated, because vectors reduce to their largest value.
    let (zero, lanes) = (f32::splat(simd, 0.0), f32::lanes::<S>());
    let (step, mut places) = (f32::splat(simd, lanes as f32), f32::load(simd, &LANE_NUMBERS));
    let lowest = f32::splat(simd, f32::NEG_INFINITY);
    let (mut first, mut second, mut place) = (lowest, lowest, places);
    for part in values.chunks_exact(lanes) {
        let part = f32::minus(simd, zero, f32::load(simd, part));
        place = f32::if_greater(simd, part, first, places, place);
        second = f32::larger(simd, second, f32::smaller(simd, first, part));
        first = f32::larger(simd, first, part);
        places = f32::plus(simd, places, step);
    }
    let top = f32::largest(simd, first);
    let tied = f32::if_greater(simd, f32::splat(simd, top), first, lowest, place);
    let best = f32::largest(simd, tied);
    let others = f32::if_greater(simd, f32::splat(simd, best), tied, first, second);
    (best as usize, 0.0 - top, 0.0 - f32::largest(simd, others))
}
