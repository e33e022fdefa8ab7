//! Each row's nearest centre, exactly, with the lowest number winning a tie.
//!
//! Bounds from the triangle inequality spare most distances once the centres move little. Wide
//! rows keep a lower bound for each centre (Elkan, 2003), and others one for all (Hamerly, 2010).
//! The bounds decide what is computed, never the answer.

use super::centres::{Centres, PointSet, RowBlock, squared_distance};
use super::narrow;
use crate::compute::simd::{Real, Simd, dispatch};
use crate::data::Row;
use crate::{Context, Matrix};

/// Multiplying an upper bound by `UP`, or a lower one by `DOWN`, makes up for its rounding.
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
pub(super) struct CentreShifts {
    /// The sum of the squared moves.
    pub(super) total: f64,
    /// Upper bounds on each centre's move, and on the largest move of any other centre.
    shift: Vec<f32>,
    largest_other_shift: Vec<f32>,
    /// For each centre, at most its distance to the others, laid out as a row's lower bounds.
    separation: Vec<f32>,
}

impl CentreShifts {
    pub(super) fn new(old: &Centres, new: &Centres, stride: usize, cx: &Context) -> Self {
        let count = new.count();
        let lanes = new.packed_rows.lanes();
        let mut shift = vec![0.0; lanes];
        let mut total = 0.0;
        dispatch!(cx.simd, |simd| {
            for (centre, shift) in shift.iter_mut().enumerate().take(count) {
                let (from, to) = (old.matrix.row(centre), new.matrix.row(centre));
                let squared = squared_distance(simd, Row::Double(from), to, 0.0);
                total += squared;
                *shift = (squared.sqrt() as f32 * UP + f32::MIN_POSITIVE).min(f32::MAX);
            }
        });
        let fastest = (0..count).max_by(|&a, &b| shift[a].total_cmp(&shift[b])).unwrap_or(0);
        let mut largest_other_shift = vec![shift[fastest]; count];
        let rest = shift.iter().enumerate().filter(|(centre, _)| *centre != fastest);
        largest_other_shift[fastest] = rest.map(|(_, moved)| *moved).fold(0.0, f32::max);

        let mut separation = vec![f32::MAX; count * stride];
        new.for_each_tile(
            &new.converted,
            &Vec::from_iter(0..count as u32),
            &mut |ids, lower_bounds| {
                for (&id, lower_bounds) in ids.iter().zip(lower_bounds.chunks_exact(lanes)) {
                    let separation = &mut separation[id as usize * stride..][..stride];
                    for other in (0..count).filter(|&other| other != id as usize) {
                        let bound = &mut separation[other.min(stride - 1)];
                        *bound = bound.min(lower_bounds[other].sqrt() * DOWN);
                    }
                }
            },
        );
        Self { total, shift, largest_other_shift, separation }
    }
}

impl Assignment {
    /// `stride` is 1, or the centres' number of lanes for a bound on each.
    pub(super) fn new(
        points: &PointSet,
        block: &RowBlock,
        centres: &Centres,
        stride: usize,
        cx: &Context,
    ) -> Self {
        let rows = block.lengths.len();
        let clusters = vec![0; rows];
        let upper = vec![0.0; rows];
        let lower = vec![0.0; rows * stride];
        let mut assignment = Self { clusters, moves: Vec::new(), upper, lower, stride };
        assignment.measure(points, block, centres, &block.ids(), cx);
        assignment
    }

    /// Gives a row to a cluster that may not be its nearest.
    pub(super) fn force(&mut self, id: usize, cluster: u32) {
        self.clusters[id] = cluster;
        self.upper[id] = f32::INFINITY;
        self.lower[id * self.stride..][..self.stride].fill(0.0);
    }

    pub(super) fn update(
        &mut self,
        points: &PointSet,
        block: &RowBlock,
        centres: &Centres,
        shifts: &CentreShifts,
        cx: &Context,
    ) {
        self.moves.clear();
        let undecided = match self.stride {
            1 => dispatch!(cx.simd, |_simd| self.loosen_one_bound(shifts)),
            _ => dispatch!(cx.simd, |simd| self.settle_by_bounds(simd, block, centres, shifts)),
        };
        self.measure(points, block, centres, &undecided, cx);
    }

    /// Returns the rows whose centre may have changed.
    #[inline(always)]
    fn loosen_one_bound(&mut self, shifts: &CentreShifts) -> Vec<u32> {
        const RUN: usize = 64;
        let mut undecided = vec![0; self.clusters.len()];
        let mut count = 0;
        let of_centre =
            |at: usize| [shifts.shift[at], shifts.largest_other_shift[at], shifts.separation[at]];
        let table = Vec::from_iter((0..shifts.largest_other_shift.len()).map(of_centre));
        let mut looked_up = [[0.0; RUN]; 3];
        let bounds = self.upper.chunks_mut(RUN).zip(self.lower.chunks_mut(RUN));
        for (run, (clusters, (upper, lower))) in self.clusters.chunks(RUN).zip(bounds).enumerate() {
            // The look-ups have a loop of their own, so that the arithmetic is vectorised.
            let [shift, largest_other_shift, separation] = &mut looked_up;
            for (at, &cluster) in (0..RUN).zip(clusters) {
                [shift[at], largest_other_shift[at], separation[at]] = table[cluster as usize];
            }
            let mut open = 0u64;
            for at in 0..RUN.min(upper.len()).min(lower.len()) {
                upper[at] = (upper[at] + shift[at]) * UP;
                let moved = lower[at] - largest_other_shift[at];
                let beyond = separation[at] - upper[at];
                lower[at] = if moved > beyond { moved } else { beyond } * DOWN;
                open |= u64::from(lower[at] <= upper[at]) << at;
            }
            while open != 0 {
                undecided[count] = (run * RUN) as u32 + open.trailing_zeros();
                count += 1;
                open = open & (open - 1);
            }
        }
        undecided.truncate(count);
        undecided
    }

    /// Measures the few centres that each row's bounds leave open. Returns the rows that have too
    /// many of them, or a near tie.
    #[inline(always)]
    fn settle_by_bounds<S: Simd>(
        &mut self,
        simd: S,
        block: &RowBlock,
        centres: &Centres,
        shifts: &CentreShifts,
    ) -> Vec<u32> {
        let count = centres.count();
        let rows = &block.converted;
        let mut undecided = Vec::new();
        let mut open = vec![0; count];
        for (id, lower) in self.lower.chunks_exact_mut(self.stride).enumerate() {
            let current = self.clusters[id] as usize;
            let upper = (self.upper[id] + shifts.shift[current]) * UP;
            let separation = &shifts.separation[current * self.stride..];
            let mut any = false;
            for ((lower, moved), separation) in lower.iter_mut().zip(&shifts.shift).zip(separation)
            {
                let moved = *lower - moved;
                let beyond = separation - upper;
                *lower = if moved > beyond { moved } else { beyond } * DOWN;
                any |= *lower <= upper;
            }
            self.upper[id] = upper;
            if !any {
                continue;
            }
            let upper_bound = |lower_bound: f32, centre: usize| {
                (lower_bound + rows.error_bounds[id] + centres.converted.error_bounds[centre])
                    .sqrt()
                    * UP
            };
            let lower_bound = rows.lower_bound(simd, id, &centres.converted, current);
            let mut best = current;
            let mut upper = upper_bound(lower_bound, current);
            let mut opened = 0;
            for (centre, &lower) in lower[..count].iter().enumerate() {
                open[opened] = centre;
                opened += usize::from(lower <= upper);
            }
            // A single distance costs about three times one that is computed in a tile.
            if 3 * opened > self.stride {
                undecided.push(id as u32);
                continue;
            }
            lower[current] = lower_bound.sqrt() * DOWN;
            for &centre in &open[..opened] {
                if lower[centre] <= upper {
                    let lower_bound = rows.lower_bound(simd, id, &centres.converted, centre);
                    lower[centre] = lower_bound.sqrt() * DOWN;
                    if upper_bound(lower_bound, centre) < upper {
                        best = centre;
                        upper = upper_bound(lower_bound, centre);
                    }
                }
            }
            lower[best] = f32::MAX;
            if open[..opened].iter().chain([&current]).any(|&centre| lower[centre] <= upper) {
                undecided.push(id as u32);
                continue;
            }
            if best != current {
                self.moves.push((id as u32, current as u32));
            }
            self.clusters[id] = best as u32;
            self.upper[id] = upper;
        }
        undecided
    }

    /// Measures these rows against every centre.
    fn measure(
        &mut self,
        points: &PointSet,
        block: &RowBlock,
        to: &Centres,
        ids: &[u32],
        cx: &Context,
    ) {
        let count = to.count();
        let lanes = to.packed_rows.lanes();
        if narrow::suits(&to.matrix)
            && let Some(values) = points.features.dense_from(block.first)
        {
            return dispatch!(cx.simd, |simd| self.measure_narrow(simd, values, &to.matrix, ids));
        }
        to.for_each_tile(&block.converted, ids, &mut |ids, lower_bounds| {
            dispatch!(cx.simd, |simd| {
                for (&id, lower_bounds) in ids.iter().zip(lower_bounds.chunks(lanes)) {
                    let at = id as usize;
                    let (mut best, least, mut next) = two_least(simd, lower_bounds);
                    let error_bound =
                        to.converted.error_bounds.get(best).copied().unwrap_or(f32::INFINITY);
                    let upper_bound = (least + error_bound + block.converted.error_bounds[at]) * UP;
                    if next <= upper_bound {
                        let row = points.features.row(block.first + at);
                        let mut nearest = f64::INFINITY;
                        best = 0;
                        next = least;
                        for centre in
                            (0..count).filter(|&centre| lower_bounds[centre] <= upper_bound)
                        {
                            let distance = to.exact(simd, row, centre);
                            if distance < nearest {
                                best = centre;
                                nearest = distance;
                            }
                        }
                    }
                    self.upper[at] = upper_bound.sqrt() * UP;
                    if self.stride == 1 {
                        self.lower[at] = next.sqrt().min(f32::MAX) * DOWN;
                    } else {
                        let lower = &mut self.lower[at * lanes..][..lanes];
                        for (lower, lower_bound) in lower.iter_mut().zip(lower_bounds) {
                            *lower = lower_bound.sqrt() * DOWN;
                        }
                        lower[count..].fill(f32::MAX);
                        lower[best] = f32::MAX;
                    }
                    self.assign(id, best as u32);
                }
            })
        });
    }

    /// Measures rows that [`narrow::suits`].
    #[inline(always)]
    fn measure_narrow<S: Simd>(&mut self, simd: S, values: Row, to: &Matrix, ids: &[u32]) {
        let mut run = narrow::Tile::new();
        let mut moves = [(0, 0); narrow::ROWS];
        for ids in ids.chunks(narrow::ROWS) {
            run.measure(simd, values, ids, to);
            let (mut upper, mut lower) = ([0.0; narrow::ROWS], [0.0; narrow::ROWS]);
            for at in 0..narrow::ROWS {
                upper[at] = run.least[at].sqrt() as f32 * UP + f32::MIN_POSITIVE;
                lower[at] = (run.next[at].sqrt() as f32).min(f32::MAX) * DOWN;
            }
            // Whether a row moves is too hard to predict for a branch.
            let mut moved = 0;
            for (at, &id) in ids.iter().enumerate() {
                let row = id as usize;
                let nearest = run.nearest[at] as u32;
                self.upper[row] = upper[at];
                self.lower[row] = lower[at];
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
    let zero = f32::splat(simd, 0.0);
    let lanes = f32::lanes::<S>();
    let step = f32::splat(simd, lanes as f32);
    let mut places = f32::load(simd, &LANE_NUMBERS);
    let lowest = f32::splat(simd, f32::NEG_INFINITY);
    let mut first = lowest;
    let mut second = lowest;
    let mut place = places;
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
