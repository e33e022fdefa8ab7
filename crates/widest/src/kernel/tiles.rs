//! Kernel values, a cache-sized tile at a time, and their weighted sums.

use std::f64::consts::LOG2_E;
use std::ops::Range;

use super::Kernel;
use super::panels::Panels;
use super::points::Points;
use crate::compute::aligned::Aligned;
use crate::compute::exponential::exp2_above;
use crate::compute::simd::{Real, Simd, dispatch};

/// Rows in a register tile of weighted sums.
const SUM_ROWS: usize = 4;

type TakeTile<'a, T> = dyn FnMut(Range<usize>, Range<usize>, &[T]) + 'a;

impl<T: Real> Panels<T> {
    /// Calls `take(points, lanes, tile)` until every one of `ids` has met every lane. `points` are
    /// positions in `ids`, and the tile has a row of `lanes.len()` kernel values for each.
    fn for_each_tile(&self, points: &Points<T>, ids: &[u32], take: &mut TakeTile<T>) {
        let tile_rows = self.tile_rows.min(ids.len().next_multiple_of(SUM_ROWS)).max(SUM_ROWS);
        let mut tile = Aligned::zeros(tile_rows * self.chunk);
        for start in (0..self.lanes).step_by(self.chunk) {
            let lanes = start..self.lanes.min(start + self.chunk);
            for (ids, first) in ids.chunks(tile_rows).zip((0..).step_by(tile_rows)) {
                self.products(points, ids, lanes.clone(), &mut tile);
                dispatch!(self.level, |simd| {
                    for (&id, row) in ids.iter().zip(tile.chunks_exact_mut(lanes.len())) {
                        if let Kernel::Exponential { gamma } = self.kernel {
                            self.exponential_values(simd, gamma, (points, id), lanes.start, row);
                            continue;
                        }
                        self.apply_kernel(
                            simd,
                            row,
                            points.norms[id as usize],
                            &self.norms[lanes.clone()],
                        );
                    }
                });
                take(first..first + ids.len(), lanes.clone(), &tile);
            }
        }
    }

    /// Turns one point's products into kernel values.
    #[inline(always)]
    fn apply_kernel<S: Simd>(&self, simd: S, row: &mut [T], norm: T, norms: &[T]) {
        let lanes = T::lanes::<S>();
        let norm = T::splat(simd, norm);
        let one = constant::<T, S>(simd, 1.0);
        match self.kernel {
            Kernel::Rbf { gamma } => {
                let scale = constant::<T, S>(simd, -gamma * LOG2_E);
                let (row, last) = row.split_at_mut(row.len() / (4 * lanes) * 4 * lanes);
                let last_norms = &norms[row.len()..];
                if self.differences {
                    rbf_values::<T, S, 4, true>(simd, row, norm, norms, scale);
                    rbf_values::<T, S, 2, true>(simd, last, norm, last_norms, scale);
                } else {
                    rbf_values::<T, S, 4, false>(simd, row, norm, norms, scale);
                    rbf_values::<T, S, 2, false>(simd, last, norm, last_norms, scale);
                }
            }
            Kernel::Polynomial { gamma, coef0, degree } => {
                let (gamma, coef0) = (constant::<T, S>(simd, gamma), constant::<T, S>(simd, coef0));
                for part in row.chunks_exact_mut(lanes) {
                    let base = T::fma(simd, gamma, T::load(simd, part), coef0);
                    let mut power = one;
                    for bit in (0..u32::BITS - degree.leading_zeros()).rev() {
                        power = T::times(simd, power, power);
                        if (degree >> bit) & 1 == 1 {
                            power = T::times(simd, power, base);
                        }
                    }
                    T::store(simd, part, power);
                }
            }
            Kernel::Sigmoid { gamma, coef0 } => {
                let gamma = constant::<T, S>(simd, 2.0 * LOG2_E * gamma);
                let coef0 = constant::<T, S>(simd, 2.0 * LOG2_E * coef0);
                let saturated = constant::<T, S>(simd, 60.0);
                for part in row.chunks_exact_mut(lanes) {
                    let exponent = T::fma(simd, gamma, T::load(simd, part), coef0);
                    let grown = T::exp2(simd, T::smaller(simd, exponent, saturated));
                    T::store(
                        simd,
                        part,
                        T::over(simd, T::minus(simd, grown, one), T::plus(simd, grown, one)),
                    );
                }
            }
            _ => {}
        }
    }

    /// Writes the kernel values of each of `ids` to its row of `out`, as far as the row reaches.
    pub(super) fn write_rows(&self, points: &Points<T>, ids: &[u32], out: &mut [&mut [T]]) {
        self.for_each_tile(points, ids, &mut |rows, lanes, tile| {
            for (out, values) in out[rows].iter_mut().zip(tile.chunks_exact(lanes.len())) {
                let end = lanes.end.min(out.len());
                out[lanes.start..end].copy_from_slice(&values[..end - lanes.start]);
            }
        });
    }

    /// For each of `ids`, and each row of `coefficients` (a value for each lane), adds
    /// Σ coefficient × kernel value to the row's `targets` column in `out`.
    pub(super) fn add_sums(
        &self,
        points: &Points<T>,
        ids: &[u32],
        coefficients: &[T],
        targets: &[usize],
        out: &mut [f64],
    ) {
        let width = out.len() / ids.len().max(1);
        self.for_each_tile(points, ids, &mut |rows, lanes, tile| {
            let of = |output: usize| &coefficients[output * self.lanes..][lanes.clone()];
            let outs = out[rows.start * width..rows.end * width].chunks_mut(SUM_ROWS * width);
            dispatch!(self.level, |simd| {
                for (out, tile) in outs.zip(tile.chunks_exact(SUM_ROWS * lanes.len())) {
                    let mut output = 0;
                    while output + 3 <= targets.len() {
                        let three = [of(output), of(output + 1), of(output + 2)];
                        add_tile_sums(simd, tile, three, &targets[output..], width, out);
                        output += 3;
                    }
                    for output in output..targets.len() {
                        add_tile_sums(simd, tile, [of(output)], &targets[output..], width, out);
                    }
                }
            });
        });
    }
}

/// RBF values from squared differences or from dot products, `N` vectors at a time.
#[inline(always)]
fn rbf_values<T: Real, S: Simd, const N: usize, const DIFFERENCES: bool>(
    simd: S,
    row: &mut [T],
    norm: T::Vector<S>,
    norms: &[T],
    scale: T::Vector<S>,
) {
    let lanes = T::lanes::<S>();
    let zero = constant::<T, S>(simd, 0.0);
    let minus_two = constant::<T, S>(simd, -2.0);
    let outside = T::times(simd, scale, norm);
    // Values far below the rounding of those near 1 become zero, which lets rows be sparse.
    let floor = if T::IS_SINGLE { -30 } else { -64 };
    for (row, norms) in row.chunks_exact_mut(N * lanes).zip(norms.chunks_exact(N * lanes)) {
        let mut exponents = [zero; N];
        for (part, exponent) in exponents.iter_mut().enumerate() {
            let product = T::load(simd, &row[part * lanes..]);
            *exponent = if DIFFERENCES {
                T::fma(simd, scale, product, outside)
            } else {
                let norms = T::plus(simd, norm, T::load(simd, &norms[part * lanes..]));
                T::times(
                    simd,
                    scale,
                    T::larger(simd, zero, T::fma(simd, minus_two, product, norms)),
                )
            };
        }
        for (part, value) in exp2_above::<T, S, N>(simd, exponents, floor).into_iter().enumerate() {
            T::store(simd, &mut row[part * lanes..], value);
        }
    }
}

#[inline(always)]
fn constant<T: Real, S: Simd>(simd: S, value: f64) -> T::Vector<S> {
    T::splat(simd, T::narrow(value))
}

/// `tile` has `SUM_ROWS` rows; those past the end of `out` are stale, and their sums are dropped.
#[inline(always)]
fn add_tile_sums<T: Real, S: Simd, const OUTPUTS: usize>(
    simd: S,
    tile: &[T],
    coefficients: [&[T]; OUTPUTS],
    targets: &[usize],
    width: usize,
    out: &mut [f64],
) {
    let lanes = T::lanes::<S>();
    let count = coefficients[0].len();
    let mut rows = [tile; SUM_ROWS].map(|row| row.chunks_exact(lanes));
    for (at, row) in rows.iter_mut().enumerate() {
        *row = tile[at * count..][..count].chunks_exact(lanes);
    }
    let mut coefficients = coefficients.map(|row| row[..count].chunks_exact(lanes));
    let zero = T::splat(simd, T::ZERO);
    let mut sums = [[zero; OUTPUTS]; SUM_ROWS];
    'lanes: loop {
        let mut factors = [zero; OUTPUTS];
        for output in 0..OUTPUTS {
            let Some(part) = coefficients[output].next() else { break 'lanes };
            factors[output] = T::load(simd, part);
        }
        for row in 0..SUM_ROWS {
            let Some(part) = rows[row].next() else { break 'lanes };
            let values = T::load(simd, part);
            for output in 0..OUTPUTS {
                sums[row][output] = T::fma(simd, values, factors[output], sums[row][output]);
            }
        }
    }
    for (sums, out) in sums.into_iter().zip(out.chunks_exact_mut(width)) {
        for (sum, &target) in sums.into_iter().zip(targets) {
            out[target] += T::sum(simd, sum).widen();
        }
    }
}
