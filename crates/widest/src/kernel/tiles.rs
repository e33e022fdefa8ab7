//! Kernel values, a cache-sized tile at a time, and their weighted sums.

use std::f64::consts::LOG2_E;
use std::ops::Range;

use super::Kernel;
use super::panels::Panels;
use super::points::Points;
use crate::compute::aligned::Aligned;
use crate::compute::simd::{Real, Simd, dispatch};

/// Rows in a register tile of weighted sums.
const SUM_ROWS: usize = 4;

type TakeTile<'a, T> = dyn FnMut(Range<usize>, Range<usize>, &mut [T]) + 'a;

impl<T: Real> Panels<T> {
    /// Calls `take(points, lanes, tile)` until every one of `ids` has met the first `reach` lanes.
    /// `points` are positions in `ids`, and the tile has a row of `lanes.len()` products for each
    /// or, for a radial kernel, of distances.
    fn for_each_tile(&self, points: &Points<T>, ids: &[u32], reach: usize, take: &mut TakeTile<T>) {
        let tile_rows = self.tile_rows.min(ids.len().next_multiple_of(SUM_ROWS)).max(SUM_ROWS);
        let mut tile = Aligned::zeros(tile_rows * self.chunk);
        let end = reach.next_multiple_of(self.whole).min(self.lanes);
        for start in (0..end).step_by(self.chunk) {
            let lanes = start..end.min(start + self.chunk);
            for (ids, first) in ids.chunks(tile_rows).zip((0..).step_by(tile_rows)) {
                if !self.is_narrow {
                    self.products(points, ids, lanes.clone(), &mut tile);
                }
                if self.kernel.is_radial() {
                    self.distances(points, ids, lanes.clone(), &mut tile);
                }
                take(first..first + ids.len(), lanes.clone(), &mut tile);
            }
        }
    }

    /// Turns a tile whose rows have this `length` into kernel values, in a row of `out` for each.
    /// Those rows hold the tile's lanes from column `first` on, as far as they reach.
    fn write_tile(&self, tile: &mut [T], length: usize, out: &mut [&mut [T]], first: usize) {
        let is_radial = self.kernel.is_radial();
        dispatch!(self.level, |simd| {
            for (products, out) in tile.chunks_exact_mut(length).zip(out) {
                let Some(out) = out.get_mut(first..) else { continue };
                if is_radial {
                    self.write_radial(simd, products, out);
                } else {
                    self.apply_kernel(simd, products);
                    let count = length.min(out.len());
                    out[..count].copy_from_slice(&products[..count]);
                }
            }
        });
    }

    /// Turns one point's dot products into the values of a kernel that is not radial.
    #[inline(always)]
    fn apply_kernel<S: Simd>(&self, simd: S, row: &mut [T]) {
        let lanes = T::lanes::<S>();
        let one = constant::<T, S>(simd, 1.0);
        match self.kernel {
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
        let reach = out.iter().map(|row| row.len()).max().unwrap_or(0);
        self.for_each_tile(points, ids, reach, &mut |rows, lanes, tile| {
            self.write_tile(tile, lanes.len(), &mut out[rows], lanes.start);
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
        if let (&[target], true) = (targets, self.kernel.is_radial()) {
            return self.for_each_tile(points, ids, self.lanes, &mut |rows, lanes, tile| {
                let out = (&mut out[rows.start * width + target..], width);
                self.add_radial_sums(&tile[..rows.len() * lanes.len()], &coefficients[lanes], out);
            });
        }
        let most_rows = self.tile_rows.min(ids.len().next_multiple_of(SUM_ROWS));
        let mut tile = Aligned::zeros(most_rows * self.chunk);
        self.for_each_tile(points, ids, self.lanes, &mut |rows, lanes, products| {
            let mut values = Vec::from_iter(tile.chunks_mut(lanes.len()).take(rows.len()));
            self.write_tile(products, lanes.len(), &mut values, 0);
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
