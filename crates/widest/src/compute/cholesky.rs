//! Cholesky factorisation: a factor L Lᵀ whose rows and columns can enter and leave in O(size²),
//! and a pivoted one for matrices that are only semidefinite.

use super::aligned::Aligned;
use super::linalg::transpose;
use super::simd::{Level, Real, Simd, dispatch};
use super::vector::{add_scaled, dot};
use super::{Context, for_each_chunk_on};
use crate::Result;

/// Rows are added in batches, one row to a SIMD lane. A batch is this many vectors wide.
const BATCH: usize = 3;
/// Rows in a register tile.
const TILE: usize = 4;
/// Columns that are eliminated together.
const STRIP: usize = 16;
/// Rows that are factored or solved between checks for cancellation: whole batches at every level.
const BAND: usize = 96;
/// From this many slots on, the factor is too large for one core's cache, and worth threads.
const PARALLEL_SLOTS: usize = 384;
/// Columns that back substitution takes at once in parallel, and the entries of each task.
const PARALLEL_COLUMNS: usize = 128;
const TASK_ENTRIES: usize = 1 << 14;
/// Columns that it takes at once on one thread.
const GROUP: usize = 8;

/// Writes the matrix's entries between a slot and the first slots, as many as the row holds.
type Fill<'a> = dyn Fn(usize, &mut [f64]) + Sync + 'a;

/// L is stored by columns. A slot that has left keeps its place with an inverse pivot of zero,
/// which makes every solve skip it, so that leaving moves no memory.
pub(crate) struct Cholesky {
    level: Level,
    slots: usize,
    stride: usize,
    columns: Aligned<f64>,
    inverse_pivots: Vec<f64>,
}

impl Cholesky {
    pub(crate) fn new(level: Level) -> Self {
        Self { level, slots: 0, stride: 0, columns: Aligned::default(), inverse_pivots: Vec::new() }
    }

    /// The factor of a whole matrix, unless it is not definite enough. `least_pivot` and `fill` are
    /// as for [`Self::append`].
    pub(crate) fn of(
        size: usize,
        least_pivot: f64,
        fill: &Fill,
        cx: &Context,
    ) -> Result<Option<Self>> {
        let mut factor = Self::new(cx.simd);
        factor.make_room(size, 0);
        for first in (0..size).step_by(BAND) {
            cx.check()?;
            if !factor.append(BAND.min(size - first), least_pivot, fill, cx) {
                return Ok(None);
            }
        }
        Ok(Some(factor))
    }

    /// L⁻¹, by rows.
    pub(crate) fn inverse(&self, cx: &Context) -> Result<Vec<f64>> {
        Ok(transpose(&self.solve_diagonal(&vec![1.0; self.slots], cx)?, self.slots))
    }

    /// L⁻¹D for a diagonal matrix D, by columns.
    pub(crate) fn solve_diagonal(&self, diagonal: &[f64], cx: &Context) -> Result<Vec<f64>> {
        let size = self.slots;
        let column_of_d = |column: usize| {
            let mut values = vec![0.0; size];
            values[column] = diagonal[column];
            values
        };
        let bands = cx.run_jobs(size.div_ceil(BAND), usize::MAX, |band| {
            let mut columns = Vec::from_iter((band * BAND..size).take(BAND).map(column_of_d));
            self.solve_forward(&mut columns);
            Ok(columns.concat())
        })?;
        Ok(bands.concat())
    }

    pub(crate) fn clear(&mut self) {
        self.slots = 0;
        self.inverse_pivots.clear();
    }

    /// Closes the gaps that removed slots left, keeping the order.
    pub(crate) fn compact(&mut self) {
        let kept: Vec<usize> = (0..self.slots).filter(|&j| self.inverse_pivots[j] != 0.0).collect();
        let columns = &mut *self.columns;
        let stride = self.stride;
        for (new_j, &j) in kept.iter().enumerate() {
            for (new_i, &i) in kept.iter().enumerate().skip(new_j) {
                columns[new_j * stride + new_i] = columns[j * stride + i];
            }
        }
        self.inverse_pivots.retain(|&inverse| inverse != 0.0);
        self.slots = kept.len();
    }

    /// If the storage must grow to hold `slots`, it gets `spare` more.
    fn make_room(&mut self, slots: usize, spare: usize) {
        if slots + TILE <= self.stride {
            return;
        }
        // An odd number of cache lines spreads a row of L over all cache sets.
        let stride = ((slots + spare + TILE).div_ceil(8) | 1) * 8;
        let mut columns = Aligned::zeros(stride * stride);
        for j in 0..self.slots {
            let old = &self.columns[j * self.stride..][j..self.slots];
            columns[j * stride..][j..self.slots].copy_from_slice(old);
        }
        self.columns = columns;
        self.stride = stride;
    }

    /// Adds `count` slots, whose entries come from `fill`. If a squared pivot falls below
    /// `least_pivot`, the matrix is not definite enough: the result is false, and the factor must
    /// be cleared.
    pub(crate) fn append(
        &mut self,
        count: usize,
        least_pivot: f64,
        fill: &Fill,
        cx: &Context,
    ) -> bool {
        let old = self.slots;
        let end = old + count;
        let width = BATCH * self.level.lanes::<f64>();
        self.make_room(end, end / 2);
        let mut batches = Vec::from_iter((old..end).step_by(width).map(|_| Aligned::default()));
        // Most of the work is with the old slots, where the batches do not depend on each other.
        let threads = (old >= PARALLEL_SLOTS).then_some(cx);
        for_each_chunk_on(threads, &mut batches, 1, &|index, batch| {
            let first = old + index * width;
            let mut row = vec![0.0; end.min(first + width)];
            batch[0] = Aligned::zeros((row.len() + TILE) * width);
            for slot in first..row.len() {
                fill(slot, &mut row);
                for (line, &value) in batch[0].chunks_exact_mut(width).zip(&row) {
                    line[slot - first] = value;
                }
            }
            self.eliminate(&mut batch[0], 0);
        });
        batches.iter_mut().all(|batch| {
            self.eliminate(batch, old);
            let new = width.min(end - self.slots);
            dispatch!(self.level, |simd| self.append_batch(simd, batch, new, least_pivot))
        })
    }

    /// Forward substitution on a batch of entering rows, which lie across the lanes. Their entries
    /// for the first `done` slots are already solved.
    fn eliminate(&self, batch: &mut [f64], done: usize) {
        if done < self.slots {
            dispatch!(self.level, |simd| self.eliminate_strips(simd, batch, done));
        }
    }

    #[inline(always)]
    fn eliminate_strips<S: Simd>(&self, simd: S, batch: &mut [f64], done: usize) {
        let old = self.slots;
        let stride = self.stride;
        let width = BATCH * S::F64_LANES;
        // A strip of columns at a time: few enough streams for the processor to fetch ahead.
        for first in (0..old).step_by(STRIP) {
            let end = old.min(first + STRIP);
            let strip = &self.columns[first * stride..end * stride];
            let (lines, later) = batch[first * width..].split_at_mut((end - first) * width);
            for row in first.max(done)..end {
                let (solved, rest) = lines.split_at_mut((row - first) * width);
                let mut sum = [f64::splat(simd, 0.0); BATCH];
                for (line, column) in solved.chunks_exact(width).zip(strip.chunks_exact(stride)) {
                    accumulate(simd, &mut sum, column[row], line);
                }
                subtract(simd, &mut rest[..width], sum);
                rest[..width].iter_mut().for_each(|value| *value *= self.inverse_pivots[row]);
            }
            let below = end.max(done);
            let tiles = later[(below - end) * width..].chunks_exact_mut(TILE * width);
            for (top, tile) in (below..old).step_by(TILE).zip(tiles) {
                let mut sums = [[f64::splat(simd, 0.0); BATCH]; TILE];
                for (line, column) in lines.chunks_exact(width).zip(strip.chunks_exact(stride)) {
                    for (sum, &factor) in sums.iter_mut().zip(&column[top..top + TILE]) {
                        accumulate(simd, sum, factor, line);
                    }
                }
                for (line, sum) in tile.chunks_exact_mut(width).zip(sums).take(old - top) {
                    subtract(simd, line, sum);
                }
            }
        }
    }

    /// Factors the corner of a batch that is otherwise solved, and makes its rows slots.
    #[inline(always)]
    fn append_batch<S: Simd>(
        &mut self,
        simd: S,
        batch: &mut [f64],
        new: usize,
        least_pivot: f64,
    ) -> bool {
        let old = self.slots;
        let stride = self.stride;
        let width = BATCH * S::F64_LANES;
        let columns = &mut *self.columns;
        for entering in 0..new {
            let (solved, rest) = batch.split_at_mut((old + entering) * width);
            let mut sum = [f64::splat(simd, 0.0); BATCH];
            for line in solved.chunks_exact(width) {
                accumulate(simd, &mut sum, line[entering], line);
            }
            let line = &mut rest[..width];
            subtract(simd, line, sum);
            if line[entering] < least_pivot || !line[entering].is_finite() {
                return false;
            }
            let inverse = line[entering].sqrt().recip();
            line.iter_mut().for_each(|value| *value *= inverse);
            self.inverse_pivots.push(inverse);
        }
        self.slots += new;
        for (column, line) in
            columns.chunks_exact_mut(stride).zip(batch.chunks_exact(width)).take(self.slots)
        {
            column[old..old + new].copy_from_slice(&line[..new]);
        }
        true
    }

    /// Removes a slot. Each of `solved` is some L⁻¹b, and stays so for the smaller factor.
    pub(crate) fn remove(&mut self, slot: usize, solved: &mut [Vec<f64>]) {
        dispatch!(self.level, |simd| self.rotate_out(simd, slot, solved));
        self.inverse_pivots[slot] = 0.0;
        solved.iter_mut().for_each(|vector| vector[slot] = 0.0);
    }

    /// One Givens rotation for each later column absorbs the leaving one.
    #[inline(always)]
    fn rotate_out<S: Simd>(&mut self, simd: S, slot: usize, solved: &mut [Vec<f64>]) {
        let slots = self.slots;
        let stride = self.stride;
        let lanes = S::F64_LANES;
        let (leaving, later) = self.columns[slot * stride..].split_at_mut(stride);
        for (j, column) in (slot + 1..slots).zip(later.chunks_exact_mut(stride)) {
            if self.inverse_pivots[j] == 0.0 {
                continue;
            }
            let inverse = (column[j] * column[j] + leaving[j] * leaving[j]).sqrt().recip();
            let cos = column[j] * inverse;
            let sin = leaving[j] * inverse;
            self.inverse_pivots[j] = inverse;
            for vector in solved.iter_mut() {
                let stays = vector[j];
                let leaves = vector[slot];
                vector[j] = cos * stays + sin * leaves;
                vector[slot] = cos * leaves - sin * stays;
            }
            // Whole vectors: what lies above the diagonal or past the last slot is never read.
            let span = j / lanes * lanes..slots.next_multiple_of(lanes);
            let cos = f64::splat(simd, cos);
            let minus_sin = f64::splat(simd, -sin);
            let sin = f64::splat(simd, sin);
            let pairs = column[span.clone()]
                .chunks_exact_mut(lanes)
                .zip(leaving[span].chunks_exact_mut(lanes));
            for (stays, leaves) in pairs {
                let a = f64::load(simd, stays);
                let b = f64::load(simd, leaves);
                f64::store(simd, stays, f64::fma(simd, sin, b, f64::times(simd, cos, a)));
                f64::store(simd, leaves, f64::fma(simd, minus_sin, a, f64::times(simd, cos, b)));
            }
        }
    }

    /// b ← L⁻¹b for each vector.
    pub(crate) fn solve_forward(&self, vectors: &mut [Vec<f64>]) {
        dispatch!(self.level, |simd| {
            for (j, column) in
                self.columns.chunks_exact(self.stride.max(1)).take(self.slots).enumerate()
            {
                for vector in vectors.iter_mut() {
                    let value = vector[j] * self.inverse_pivots[j];
                    vector[j] = value;
                    if value != 0.0 {
                        add_scaled(simd, &mut vector[j + 1..self.slots], -value, &column[j + 1..]);
                    }
                }
            }
        });
    }

    /// b ← L⁻ᵀb.
    pub(crate) fn solve_backward(&self, vector: &mut [f64]) {
        self.substitute_backward(&mut vector[..self.slots], 0);
    }

    /// [`Self::solve_backward`] for one vector that others wait for.
    pub(crate) fn solve_backward_in_parallel(&self, vector: &mut [f64], cx: &Context) {
        if self.slots < 2 * PARALLEL_SLOTS {
            return self.solve_backward(vector);
        }
        for first in (0..self.slots).step_by(PARALLEL_COLUMNS).rev() {
            let end = self.slots.min(first + PARALLEL_COLUMNS);
            let (open, solved) = vector[..self.slots].split_at_mut(end);
            let size = (TASK_ENTRIES / solved.len().max(1)).max(1).next_multiple_of(GROUP);
            cx.for_each_chunk(&mut open[first..], size, |task, open| {
                dispatch!(self.level, |simd| self.subtract_solved(
                    simd,
                    open,
                    first + task * size,
                    (solved, end)
                ));
            });
            self.substitute_backward(open, first);
        }
    }

    /// Solves for the slots from `first` to the end of `vector`, as if they were the last.
    fn substitute_backward(&self, vector: &mut [f64], first: usize) {
        dispatch!(self.level, |simd| {
            // The dot products of a group are independent, so that their latencies overlap.
            for top in (first..vector.len()).step_by(GROUP).rev() {
                let end = vector.len().min(top + GROUP);
                let (open, solved) = vector.split_at_mut(end);
                self.subtract_solved(simd, &mut open[top..], top, (solved, end));
                for j in (top..end).rev() {
                    let column = &self.columns[j * self.stride..][..end];
                    let mut value = open[j];
                    for i in (j + 1..end).rev() {
                        value -= column[i] * open[i];
                    }
                    open[j] = value * self.inverse_pivots[j];
                }
            }
        });
    }

    /// Takes from `open`, which starts at slot `first`, what the `solved` slots from `start` on add.
    #[inline(always)]
    fn subtract_solved<S: Simd>(
        &self,
        simd: S,
        open: &mut [f64],
        first: usize,
        (solved, start): (&[f64], usize),
    ) {
        for (j, value) in (first..).zip(open) {
            if self.inverse_pivots[j] != 0.0 {
                *value -= dot(simd, solved, &self.columns[j * self.stride + start..]);
            }
        }
    }
}

/// For a symmetric matrix A with a unit diagonal: the columns of P with A = P Pᵀ, as many as A's
/// rank, one after another. `matrix` is left holding A − P Pᵀ, which is only rounding if A is
/// positive semidefinite.
pub(crate) fn pivoted_factor(matrix: &mut [f64], size: usize, cx: &Context) -> Result<Vec<f64>> {
    /// Beside a unit diagonal, a pivot below this is rounding.
    const LEAST_PIVOT: f64 = 1e-13;
    let mut columns = Vec::new();
    while columns.len() < matrix.len() {
        cx.check()?;
        let diagonal = |at: &usize| matrix[at * (size + 1)];
        let at = (0..size).max_by(|a, b| diagonal(a).total_cmp(&diagonal(b))).unwrap_or(0);
        let pivot = diagonal(&at);
        let row = &matrix[at * size..][..size];
        // In a semidefinite matrix no entry exceeds the largest on the diagonal.
        if pivot <= LEAST_PIVOT || row.iter().any(|value| value.abs() > 2.0 * pivot) {
            break;
        }
        let column = Vec::from_iter(row.iter().map(|value| value / pivot.sqrt()));
        dispatch!(cx.simd, |simd| {
            for (row, &factor) in matrix.chunks_exact_mut(size).zip(&column) {
                add_scaled(simd, row, -factor, &column);
            }
        });
        columns.extend(column);
    }
    Ok(columns)
}

#[inline(always)]
fn accumulate<S: Simd>(simd: S, sum: &mut [S::f64s; BATCH], factor: f64, line: &[f64]) {
    let factor = f64::splat(simd, factor);
    for (part, sum) in sum.iter_mut().enumerate() {
        *sum = f64::fma(simd, factor, f64::load(simd, &line[part * S::F64_LANES..]), *sum);
    }
}

#[inline(always)]
fn subtract<S: Simd>(simd: S, line: &mut [f64], sum: [S::f64s; BATCH]) {
    for (part, sum) in line.chunks_exact_mut(S::F64_LANES).zip(sum) {
        f64::store(simd, part, f64::minus(simd, f64::load(simd, part), sum));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn entry(i: usize, j: usize) -> f64 {
        (-((i as f64).sin() - (j as f64).sin()).powi(2)).exp() + if i == j { 0.1 } else { 0.0 }
    }

    #[test]
    fn solves_stay_right_as_slots_enter_and_leave() {
        for level in Level::available() {
            let mut factor = Cholesky::new(level);
            let mut members: Vec<Option<usize>> = Vec::new();
            for (round, count) in [1, 30, 7, 26, 13].into_iter().enumerate() {
                members.extend((0..count).map(|k| Some(100 * round + k)));
                let fill = |slot: usize, row: &mut [f64]| {
                    for (value, other) in row.iter_mut().zip(&members) {
                        *value = other.map_or(9.0, |other| entry(members[slot].unwrap(), other));
                    }
                };
                assert!(factor.append(count, 1e-9, &fill, &Context::new()));
                let mut solved =
                    [members.iter().map(|m| m.map_or(5.0, |m| (m as f64).cos())).collect()];
                factor.solve_forward(&mut solved);
                for slot in (round + 1..members.len()).step_by(5) {
                    if members[slot].take().is_some() {
                        factor.remove(slot, &mut solved);
                    }
                }
                factor.solve_backward(&mut solved[0]);
                for &i in members.iter().flatten() {
                    let terms = members
                        .iter()
                        .zip(&solved[0])
                        .filter_map(|(j, x)| Some(entry(i, (*j)?) * x));
                    assert!((terms.sum::<f64>() - (i as f64).cos()).abs() < 1e-11);
                }
                if round == 2 {
                    factor.compact();
                    members.retain(Option::is_some);
                }
            }
        }
    }

    #[test]
    fn the_inverse_factor_whitens_the_matrix() {
        let cx = Context::new();
        for size in [1, 5, BAND + 7] {
            let fill = |slot: usize, row: &mut [f64]| {
                row.iter_mut().enumerate().for_each(|(at, value)| *value = entry(slot, at));
            };
            let factor = Cholesky::of(size, 1e-9, &fill, &cx).unwrap().unwrap();
            let inverse = factor.inverse(&cx).unwrap();
            for (i, j) in [(0, 0), (size - 1, size / 2), (size - 1, size - 1)] {
                let term = |at: usize| {
                    let a = at / size;
                    let b = at % size;
                    inverse[i * size + a] * entry(a, b) * inverse[j * size + b]
                };
                let whitened: f64 = (0..size * size).map(term).sum();
                assert!((whitened - f64::from(i == j)).abs() < 1e-11);
            }
        }
    }

    #[test]
    fn a_large_factor_solves_with_the_same_bits_on_any_threads() {
        let size = 2 * PARALLEL_SLOTS + 45;
        let fill = |slot: usize, row: &mut [f64]| {
            row.iter_mut().enumerate().for_each(|(at, value)| *value = entry(slot, at));
        };
        let [alone, together] = [1, 3].map(|threads| {
            let cx = Context::new().with_threads(threads);
            let factor = Cholesky::of(size, 1e-9, &fill, &cx).unwrap().unwrap();
            let mut solved = [Vec::from_iter((0..size).map(|i| (i as f64).cos()))];
            factor.solve_forward(&mut solved);
            factor.solve_backward_in_parallel(&mut solved[0], &cx);
            solved.concat()
        });
        assert_eq!(alone, together);
        for i in 0..size {
            let product: f64 = (0..size).map(|j| entry(i, j) * alone[j]).sum();
            assert!((product - (i as f64).cos()).abs() < 1e-9);
        }
    }

    #[test]
    fn an_indefinite_matrix_is_refused() {
        let fill =
            |slot: usize, row: &mut [f64]| row.copy_from_slice(&[[1.0, 2.0], [2.0, 1.0]][slot]);
        assert!(!Cholesky::new(Level::best()).append(2, 0.0, &fill, &Context::new()));
    }
}
