//! Squared distances that are measured again by differences, because their norms cancel.
//!
//! A squared distance that comes from norms and a dot product is off by the rounding of the norms.
//! For the RBF kernel that matters only between two *far* rows, whose norms dwarf the kernel's
//! width: if only one is far, its norm is near the limit or their kernel value is tiny.
//! The exponential kernel's square root
//! magnifies it for any *close* pair: in `f32`, a row would be 0.001 of its length away from itself.

use super::panels::{DENSE_VECTORS, Panels};
use super::points::{PointRows, Points};
use crate::compute::simd::{Real, Simd};

/// A pair is close if its squared distance is below this share of the sum of its squared norms.
const CLOSE: f64 = 1.0 / 256.0;

/// A row is far if γ‖x‖² is above this.
pub(super) fn far_exponent<T: Real>() -> f64 {
    if T::IS_SINGLE { 8.0 } else { 100.0 }
}

impl<T: Real> Panels<T> {
    /// Turns a far point's dot products with the lanes from `first` on into squared distances.
    /// Those to far lanes are measured again.
    #[inline(always)]
    pub(super) fn measure_far_pairs<S: Simd>(
        &self,
        simd: S,
        (points, id): (&Points<T>, u32),
        first: usize,
        row: &mut [T],
    ) {
        let lanes = T::lanes::<S>();
        let norm = T::splat(simd, points.norms[id as usize]);
        let zero = T::splat(simd, T::ZERO);
        let minus_two = T::splat(simd, T::narrow(-2.0));
        for (at, part) in row.chunks_exact_mut(lanes).enumerate() {
            let norms = T::load(simd, &self.norms[first + at * lanes..]);
            let rounded = T::fma(simd, minus_two, T::load(simd, part), T::plus(simd, norm, norms));
            let mut squared = T::larger(simd, zero, rounded);
            if T::largest(simd, norms) > self.far {
                let exact = self.differences_from(simd, (points, id), first + at * lanes, part);
                squared = T::if_greater(simd, norms, T::splat(simd, self.far), exact, squared);
            }
            T::store(simd, part, squared);
        }
    }

    /// Turns a point's dot products with the lanes from `first` on into squared distances. Close
    /// pairs are measured again.
    #[inline(always)]
    pub(super) fn measure_close_pairs<S: Simd>(
        &self,
        simd: S,
        (points, id): (&Points<T>, u32),
        first: usize,
        row: &mut [T],
    ) {
        let lanes = T::lanes::<S>();
        let norm = T::splat(simd, points.norms[id as usize]);
        let minus_two = T::splat(simd, T::narrow(-2.0));
        let close = T::splat(simd, T::narrow(CLOSE));
        let norms = &self.norms[first..][..row.len()];
        let mut shortfall = T::splat(simd, T::ZERO);
        for (part, norms) in row.chunks_exact_mut(lanes).zip(norms.chunks_exact(lanes)) {
            let sum = T::plus(simd, norm, T::load(simd, norms));
            let squared = T::fma(simd, minus_two, T::load(simd, part), sum);
            shortfall =
                T::larger(simd, shortfall, T::minus(simd, T::times(simd, close, sum), squared));
            T::store(simd, part, squared);
        }
        if T::largest(simd, shortfall) <= T::ZERO {
            return;
        }
        for (at, part) in row.chunks_exact_mut(lanes).enumerate() {
            let sum = T::plus(simd, norm, T::load(simd, &norms[at * lanes..]));
            let limit = T::times(simd, close, sum);
            let rounded = T::load(simd, part);
            if T::largest(simd, T::minus(simd, limit, rounded)) > T::ZERO {
                let exact = self.differences_from(simd, (points, id), first + at * lanes, part);
                T::store(simd, part, T::if_greater(simd, limit, rounded, exact, rounded));
            }
        }
    }

    /// The sums of squared differences between a point and one vector of lanes.
    #[inline(always)]
    fn differences_from<S: Simd>(
        &self,
        simd: S,
        (points, id): (&Points<T>, u32),
        first: usize,
        scratch: &mut [T],
    ) -> T::Vector<S> {
        let outside = points.outside[id as usize];
        match &points.rows {
            PointRows::Dense { width, values } => {
                let across = DENSE_VECTORS * T::lanes::<S>();
                let panel = &self.values[first / across * across * width..][..across * width];
                let mut sums = T::splat(simd, outside);
                let point = &values[id as usize * width..][..*width];
                for (&value, line) in point.iter().zip(panel.chunks_exact(across)) {
                    let others = T::load(simd, &line[first % across..]);
                    let difference = T::minus(simd, T::splat(simd, value), others);
                    sums = T::fma(simd, difference, difference, sums);
                }
                sums
            }
            PointRows::Sparse(rows) => {
                let norm = points.norms[id as usize];
                for (lane, squared) in (first..).zip(scratch.iter_mut()) {
                    if *squared < T::narrow(CLOSE) * (norm + self.norms[lane]) {
                        let other = self.sparse_lanes.get(lane).map_or(&[][..], |row| row);
                        *squared = outside + sparse_squared_distance(rows.all(id), other);
                    }
                }
                T::load(simd, scratch)
            }
            PointRows::Unconverted { .. } => unreachable!("a space of distances"),
        }
    }
}

/// Both rows' entries are by rising slot.
fn sparse_squared_distance<T: Real>(first: &[(u32, T)], second: &[(u32, T)]) -> T {
    let mut others = second.iter().peekable();
    let mut sum = T::ZERO;
    for &(slot, value) in first {
        while let Some(&(_, unmatched)) = others.next_if(|other| other.0 < slot) {
            sum += unmatched * unmatched;
        }
        let difference = value - others.next_if(|other| other.0 == slot).map_or(T::ZERO, |o| o.1);
        sum += difference * difference;
    }
    others.fold(sum, |sum, &(_, unmatched)| sum + unmatched * unmatched)
}
