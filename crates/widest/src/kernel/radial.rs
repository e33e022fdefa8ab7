//! Values of the RBF and exponential kernels, in two passes over a tile: distances, then their
//! exponentials.
//!
//! One fused pass is slower. Its chain of dependent operations is longer than the processor looks
//! ahead, and its constants do not fit in the registers.

use std::f64::consts::LOG2_E;
use std::ops::Range;

use bytemuck::{cast_slice, cast_slice_mut};

use super::Kernel;
use super::indicators::{PANEL_GROUPS, widen};
use super::panels::{DENSE_VECTORS, PanelExtras, Panels};
use super::points::{PointRows, Points};
use crate::compute::exponential::{exp2_above, exp2_less_one};
use crate::compute::simd::{Real, Simd, dispatch};

/// Vectors whose distances are summed together, so that their latencies overlap: two dense panels.
pub(super) const GROUP: usize = 2 * DENSE_VECTORS;

type Pair<T, S> = [<T as Real>::Vector<S>; 2];

impl<T: Real> Panels<T> {
    /// Turns a tile's products, which narrow panels do without, into what γ multiplies: squared
    /// distances or, for the exponential kernel, distances.
    pub(super) fn distances(
        &self,
        points: &Points<T>,
        ids: &[u32],
        lanes: Range<usize>,
        tile: &mut [T],
    ) {
        let tile = &mut tile[..ids.len() * lanes.len()];
        dispatch!(self.level, |simd| {
            match &points.rows {
                PointRows::Dense { width, values } if self.is_narrow => {
                    self.sum_differences(simd, (values, *width, &points.norms), ids, &lanes, tile);
                }
                _ => {
                    for (&id, row) in ids.iter().zip(tile.chunks_exact_mut(lanes.len())) {
                        self.add_norms(simd, (points, id), lanes.start, row);
                    }
                }
            }
            self.add_indicators(simd, points, ids, &lanes, tile);
            if matches!(self.kernel, Kernel::Exponential { .. }) {
                for squared in cast_slice_mut(tile) {
                    *squared = T::root(simd, *squared);
                }
            }
        });
    }

    /// The squared distances over a few numeric columns.
    #[inline(always)]
    fn sum_differences<S: Simd>(
        &self,
        simd: S,
        (values, width, norms): (&[T], usize, &[T]),
        ids: &[u32],
        lanes: &Range<usize>,
        tile: &mut [T],
    ) {
        let panels: &[T::Vector<S>] =
            cast_slice(&self.values[lanes.start * width..lanes.end * width]);
        let (lines, _) = panels.as_chunks::<DENSE_VECTORS>();
        let (groups, _) = cast_slice_mut::<T, T::Vector<S>>(tile).as_chunks_mut::<GROUP>();
        let rows = groups.chunks_exact_mut(lanes.len() / (GROUP * T::lanes::<S>()));
        for (&id, row) in ids.iter().zip(rows) {
            let norm = T::splat(simd, norms[id as usize]);
            if self.only_indicators {
                row.fill([norm; GROUP]);
                continue;
            }
            let point = &values[id as usize * width..][..width];
            let mut lines = lines;
            for out in row {
                let (left, right);
                (left, lines) = lines.split_at(width);
                (right, lines) = lines.split_at(width);
                let mut squared = [norm; GROUP];
                for ((&value, left), right) in point.iter().zip(left).zip(right) {
                    let value = T::splat(simd, value);
                    let others = [left[0], left[1], right[0], right[1]];
                    for part in 0..GROUP {
                        let difference = T::minus(simd, value, others[part]);
                        squared[part] = T::fma(simd, difference, difference, squared[part]);
                    }
                }
                *out = squared;
            }
        }
    }

    /// Makes a point's row of products its squared distances over the numeric columns.
    #[inline(always)]
    fn add_norms<S: Simd>(&self, simd: S, point: (&Points<T>, u32), first: usize, row: &mut [T]) {
        let (points, id) = point;
        let own = points.norms[id as usize];
        let norm = T::splat(simd, own);
        match (&points.rows, &self.kernel) {
            _ if self.differences => {
                for squared in cast_slice_mut(row) {
                    *squared = T::plus(simd, norm, *squared);
                }
            }
            (_, Kernel::Exponential { .. }) => self.measure_close_pairs(simd, point, first, row),
            // A point whose norm overflows has lost its values, and is far from all others.
            (PointRows::Dense { .. }, _) if own > self.far && (own + own).widen().is_finite() => {
                self.measure_far_pairs(simd, point, first, row);
            }
            _ => {
                let zero = T::splat(simd, T::ZERO);
                let minus_two = T::splat(simd, T::narrow(-2.0));
                let norms = cast_slice(&self.norms[first..][..row.len()]);
                for (product, &other) in cast_slice_mut(row).iter_mut().zip(norms) {
                    let rounded = T::fma(simd, minus_two, *product, T::plus(simd, norm, other));
                    *product = T::larger(simd, zero, rounded);
                }
            }
        }
    }

    /// Adds the distances over the columns of 0 and 1, if those are kept apart.
    #[inline(always)]
    fn add_indicators<S: Simd>(
        &self,
        simd: S,
        points: &Points<T>,
        ids: &[u32],
        lanes: &Range<usize>,
        tile: &mut [T],
    ) {
        let PanelExtras::Indicators(panels) = &self.extras else { return };
        let panel = panels.panel::<T, S>(lanes.start);
        let (groups, _) = cast_slice_mut::<T, T::Vector<S>>(tile).as_chunks_mut::<GROUP>();
        let rows = groups.chunks_exact_mut(lanes.len() / (GROUP * T::lanes::<S>()));
        let has_irregular = points.indicators.has_irregular();
        for (&id, row) in ids.iter().zip(rows) {
            if has_irregular
                && let Some(more) =
                    panels.irregular_distances::<T>(&points.indicators, id, lanes.start)
            {
                cast_slice_mut::<_, T>(row.as_flattened_mut())
                    .iter_mut()
                    .zip(more)
                    .for_each(|(sum, more)| *sum += more);
                continue;
            }
            let hamming: [_; PANEL_GROUPS] = points.indicators.distances(simd, id, panel);
            for (index, bytes) in hamming.into_iter().enumerate() {
                let Some(group) = row.get_mut(index) else { break };
                for (part, squared) in group.iter_mut().enumerate() {
                    *squared = T::plus(simd, *squared, widen::<T, S>(simd, bytes, part));
                }
            }
        }
    }

    /// Writes the kernel values of a row of [distances](Self::distances), as far as `out` reaches.
    #[inline(always)]
    pub(super) fn write_radial<S: Simd>(&self, simd: S, distances: &[T], out: &mut [T]) {
        let scale = self.exponent_scale(simd);
        let step = 2 * T::lanes::<S>();
        let (pairs, _) = cast_slice::<T, T::Vector<S>>(distances).as_chunks::<2>();
        let length = out.len().min(distances.len());
        let mut whole = out[..length].chunks_exact_mut(step);
        for (out, &pair) in (&mut whole).zip(pairs) {
            let [first, second] = self.exponentials(simd, scale, pair);
            T::store(simd, out, first);
            T::store(simd, &mut out[step / 2..], second);
        }
        let rest = whole.into_remainder();
        if !rest.is_empty() {
            let values = self.exponentials(simd, scale, pairs[length / step]);
            rest.copy_from_slice(&cast_slice(&values)[..rest.len()]);
        }
    }

    /// Adds Σ coefficient × kernel value of each row of a tile of [distances](Self::distances) to
    /// every `stride`th of `out`. The values are never stored.
    pub(super) fn add_radial_sums(
        &self,
        tile: &[T],
        coefficients: &[T],
        (out, stride): (&mut [f64], usize),
    ) {
        dispatch!(self.level, |simd| self.sum_exponentials(
            simd,
            tile,
            coefficients,
            (out, stride)
        ));
    }

    #[inline(always)]
    fn sum_exponentials<S: Simd>(
        &self,
        simd: S,
        tile: &[T],
        coefficients: &[T],
        (out, stride): (&mut [f64], usize),
    ) {
        let scale = self.exponent_scale(simd);
        let (coefficients, _) = cast_slice::<T, T::Vector<S>>(coefficients).as_chunks::<2>();
        let (pairs, _) = cast_slice::<T, T::Vector<S>>(tile).as_chunks::<2>();
        for (at, row) in pairs.chunks_exact(coefficients.len()).enumerate() {
            let mut sums = [T::splat(simd, T::ZERO); 2];
            for (&pair, coefficients) in row.iter().zip(coefficients) {
                let values = self.exponentials(simd, scale, pair);
                for part in 0..2 {
                    sums[part] = T::fma(simd, values[part], coefficients[part], sums[part]);
                }
            }
            out[at * stride] += T::sum(simd, T::plus(simd, sums[0], sums[1])).widen();
        }
    }

    /// What makes a distance a power of two.
    #[inline(always)]
    fn exponent_scale<S: Simd>(&self, simd: S) -> T::Vector<S> {
        let (Kernel::Exponential { gamma } | Kernel::Rbf { gamma }) = self.kernel else {
            unreachable!("a radial kernel")
        };
        T::splat(simd, T::narrow(-gamma * LOG2_E))
    }

    #[inline(always)]
    fn exponentials<S: Simd>(
        &self,
        simd: S,
        scale: T::Vector<S>,
        distances: Pair<T, S>,
    ) -> Pair<T, S> {
        let exponents = [T::times(simd, scale, distances[0]), T::times(simd, scale, distances[1])];
        // Values far below the rounding of those near 1 become zero, which lets rows be sparse.
        let floor = if T::IS_SINGLE { -30 } else { -64 };
        match T::IS_SINGLE && self.less_one {
            true => exp2_less_one::<T, S, 2>(simd, exponents, floor),
            false => exp2_above::<T, S, 2>(simd, exponents, floor),
        }
    }
}
