//! Values of the RBF and exponential kernels.
//!
//! With few columns, passes over memory would cost more than the arithmetic. So a group of vectors
//! stays in registers from the first term of its distances until its values are stored or summed.

use std::f64::consts::LOG2_E;
use std::ops::Range;

use bytemuck::cast_slice;

use super::Kernel;
use super::indicators::{PANEL_GROUPS, widen};
use super::panels::{DENSE_VECTORS, PanelExtras, Panels};
use super::points::{PointRows, Points};
use crate::compute::exponential::{exp2_above, exp2_less_one};
use crate::compute::simd::{Real, Simd};

/// Vectors that are worked on together, so that their latencies overlap: two dense panels.
pub(super) const GROUP: usize = 2 * DENSE_VECTORS;

type Group<T, S> = [<T as Real>::Vector<S>; GROUP];

/// What becomes of one point's kernel values.
pub(super) trait Destination<T: Real, S: Simd> {
    /// Takes the values from lane `at` of the tile on.
    fn take(&mut self, simd: S, at: usize, values: Group<T, S>);
}

/// Keeps the values, as far as the row reaches.
pub(super) struct Stored<'a, T>(pub(super) &'a mut [T]);

impl<T: Real, S: Simd> Destination<T, S> for Stored<'_, T> {
    #[inline(always)]
    fn take(&mut self, simd: S, at: usize, values: Group<T, S>) {
        let lanes = T::lanes::<S>();
        if let Some(out) = self.0.get_mut(at..at + GROUP * lanes) {
            for part in 0..GROUP {
                T::store(simd, &mut out[part * lanes..], values[part]);
            }
        } else if let Some(out) = self.0.get_mut(at..) {
            // A copy, so that the values themselves need no address and can stay in registers.
            let copy = [values[0], values[1], values[2], values[3]];
            out.copy_from_slice(&cast_slice(&copy)[..out.len()]);
        }
    }
}

/// Adds up coefficient × value.
pub(super) struct Summed<'a, T: Real, S: Simd> {
    coefficients: &'a [T],
    sums: T::Vector<S>,
}

impl<'a, T: Real, S: Simd> Summed<'a, T, S> {
    #[inline(always)]
    pub(super) fn new(simd: S, coefficients: &'a [T]) -> Self {
        Self { coefficients, sums: T::splat(simd, T::ZERO) }
    }

    #[inline(always)]
    pub(super) fn total(&self, simd: S) -> f64 {
        T::sum(simd, self.sums).widen()
    }
}

impl<T: Real, S: Simd> Destination<T, S> for Summed<'_, T, S> {
    #[inline(always)]
    fn take(&mut self, simd: S, at: usize, values: Group<T, S>) {
        let coefficients = load_group::<T, S>(simd, self.coefficients, at);
        for part in 0..GROUP {
            self.sums = T::fma(simd, values[part], coefficients[part], self.sums);
        }
    }
}

/// What one point's squared distances over the numeric columns come from.
#[derive(Clone, Copy)]
enum Numeric<'a, T> {
    /// The point's own values, to take from each lane's.
    Point(&'a [T]),
    DotProducts(&'a [T]),
    SquaredDistances(&'a [T]),
}

impl<T: Real> Panels<T> {
    /// Hands `out` one point's kernel values with `lanes`. `products` is its row of the tile of
    /// products, which narrow panels do without.
    #[inline(always)]
    pub(super) fn radial_values<S: Simd>(
        &self,
        simd: S,
        (points, id): (&Points<T>, u32),
        lanes: Range<usize>,
        products: &mut [T],
        out: &mut impl Destination<T, S>,
    ) {
        let (numeric, norm) = self.numeric_part(simd, (points, id), lanes.start, products);
        let norm = T::splat(simd, norm);
        let mut hamming = [simd.splat_u32s(0); PANEL_GROUPS];
        let mut irregular = None;
        let has_indicators = matches!(self.extras, PanelExtras::Indicators(_));
        if let PanelExtras::Indicators(panels) = &self.extras {
            hamming = panels.distances::<T, S>(simd, &points.indicators, id, lanes.start);
            if points.indicators.has_irregular() {
                irregular = panels.irregular_distances(&points.indicators, id, lanes.start);
            }
        }
        let (gamma, takes_root) = match self.kernel {
            Kernel::Exponential { gamma } => (gamma, true),
            Kernel::Rbf { gamma } => (gamma, false),
            _ => unreachable!("a radial kernel"),
        };
        let scale = T::splat(simd, T::narrow(-gamma * LOG2_E));
        // Values far below the rounding of those near 1 become zero, which lets rows be sparse.
        let floor = if T::IS_SINGLE { -30 } else { -64 };
        let width = T::lanes::<S>();
        let mut at = 0;
        while lanes.start + at < lanes.end.min(self.count) {
            let mut squared = self.squared_distances(simd, numeric, norm, lanes.start, at);
            if let Some(distances) = &irregular {
                let distances = load_group::<T, S>(simd, distances, at);
                for part in 0..GROUP {
                    squared[part] = T::plus(simd, squared[part], distances[part]);
                }
            } else if has_indicators {
                let bytes = hamming[at / (GROUP * width) % PANEL_GROUPS];
                for (part, squared) in squared.iter_mut().enumerate() {
                    *squared = T::plus(simd, *squared, widen::<T, S>(simd, bytes, part));
                }
            }
            if takes_root {
                for part in &mut squared {
                    *part = T::root(simd, *part);
                }
            }
            for part in &mut squared {
                *part = T::times(simd, scale, *part);
            }
            let values = match T::IS_SINGLE && self.less_one {
                true => exp2_less_one::<T, S, GROUP>(simd, squared, floor),
                false => exp2_above::<T, S, GROUP>(simd, squared, floor),
            };
            out.take(simd, at, values);
            at += GROUP * width;
        }
    }

    /// The source of a point's numeric distances, and what the point itself adds to them.
    #[inline(always)]
    fn numeric_part<'a, S: Simd>(
        &self,
        simd: S,
        (points, id): (&'a Points<T>, u32),
        first: usize,
        products: &'a mut [T],
    ) -> (Numeric<'a, T>, T) {
        let norm = points.norms[id as usize];
        match (&points.rows, &self.kernel) {
            (PointRows::Dense { width, values }, _) if self.is_narrow => {
                let used = if self.only_indicators { 0 } else { *width };
                (Numeric::Point(&values[id as usize * width..][..used]), norm)
            }
            _ if self.differences => (Numeric::SquaredDistances(products), norm),
            (_, Kernel::Exponential { .. }) => {
                self.measure_close_pairs(simd, (points, id), first, products);
                (Numeric::SquaredDistances(products), T::ZERO)
            }
            // A point whose norm overflows has lost its values, and is far from all others.
            (PointRows::Dense { .. }, _)
                if norm > self.far && (norm + norm).widen().is_finite() =>
            {
                self.measure_far_pairs(simd, (points, id), first, products);
                (Numeric::SquaredDistances(products), T::ZERO)
            }
            _ => (Numeric::DotProducts(products), norm),
        }
    }

    /// Those of the group at lane `at` of the tile that starts at lane `first`.
    #[inline(always)]
    fn squared_distances<S: Simd>(
        &self,
        simd: S,
        numeric: Numeric<T>,
        norm: T::Vector<S>,
        first: usize,
        at: usize,
    ) -> Group<T, S> {
        let mut squared = [norm; GROUP];
        match numeric {
            Numeric::Point(point) => {
                let lanes = T::lanes::<S>();
                let across = DENSE_VECTORS * lanes;
                let panels = &self.values[(first + at) * point.len()..][..2 * across * point.len()];
                let (lines, _) = cast_slice::<T, T::Vector<S>>(panels).as_chunks::<DENSE_VECTORS>();
                let (left, right) = lines.split_at(point.len());
                for ((&value, left), right) in point.iter().zip(left).zip(right) {
                    let value = T::splat(simd, value);
                    let others = [left[0], left[1], right[0], right[1]];
                    for part in 0..GROUP {
                        let difference = T::minus(simd, value, others[part]);
                        squared[part] = T::fma(simd, difference, difference, squared[part]);
                    }
                }
            }
            Numeric::DotProducts(products) => {
                let zero = T::splat(simd, T::ZERO);
                let minus_two = T::splat(simd, T::narrow(-2.0));
                let products = load_group::<T, S>(simd, products, at);
                let norms = load_group::<T, S>(simd, &self.norms, first + at);
                for part in 0..GROUP {
                    let norms = T::plus(simd, norm, norms[part]);
                    let rounded = T::fma(simd, minus_two, products[part], norms);
                    squared[part] = T::larger(simd, zero, rounded);
                }
            }
            Numeric::SquaredDistances(distances) => {
                let distances = load_group::<T, S>(simd, distances, at);
                for part in 0..GROUP {
                    squared[part] = T::plus(simd, norm, distances[part]);
                }
            }
        }
        squared
    }
}

#[inline(always)]
fn load_group<T: Real, S: Simd>(simd: S, values: &[T], at: usize) -> Group<T, S> {
    let lanes = T::lanes::<S>();
    let values = &values[at..at + GROUP * lanes];
    let mut group = [T::load(simd, values); GROUP];
    for part in 1..GROUP {
        group[part] = T::load(simd, &values[part * lanes..]);
    }
    group
}
