//! Squared Euclidean distances at the speed of an `f32` product, as bounds that always hold.
//!
//! A distance from norms and a dot product cancels where the norms are large. So rows are centred,
//! and the result is a lower bound: never above the true squared distance, and below it by at most
//! the two rows' error bounds. Callers rule out most pairs by that, and measure the rest from
//! differences in `f64`. Manhattan distances are bounded in the same way.

use std::ops::Range;

use super::panels::Panels;
use super::points::{PointRows, Points};
use super::space::PointLayout;
use super::{Kernel, Space};
use crate::compute::simd::{Level, Real, Simd, dispatch};
use crate::compute::vector::dot;
use crate::data::Row;
use crate::{Error, Features, Result};

/// The rows that suffice to find a centre.
const SAMPLE: usize = 512;
/// Squared norms from here up could overflow in `f32`.
const OUT_OF_RANGE: f32 = 1e37;
/// Added to every error bound, for the products that underflow.
const LEAST_ERROR: f32 = 1e-30;

/// A layout in which to measure distances to some rows.
pub(crate) struct Distances {
    space: Space,
    level: Level,
    manhattan: bool,
}

/// Rows converted to that layout, and numbered from zero.
pub(crate) struct ConvertedRows {
    points: Points<'static, f32>,
    /// A pair's lower bound falls short of its distance by at most the sum of the two rows' values
    /// here. Infinite beyond `f32`'s range.
    pub(crate) error_bounds: Vec<f32>,
}

/// Rows packed one to a SIMD lane.
pub(crate) struct PackedRows {
    panels: Panels<f32>,
    manhattan: bool,
}

impl Distances {
    /// One row of every pair that is measured must be among `rows`.
    pub(crate) fn new(features: &Features, rows: &[usize], level: Level) -> Result<Self> {
        // The layout for an RBF kernel centres dense rows. With a tiny γ it keeps sparse ones
        // sparse.
        let space = |rows: &[usize]| {
            let wide = Kernel::Rbf { gamma: f64::MIN_POSITIVE };
            Space::without_indicators(features, rows, &wide, level).map_err(|error| match error {
                Error::Numerical(_) => {
                    Error::Numerical("distances overflow on this data: scale the features".into())
                }
                other => other,
            })
        };
        if !features.is_sparse() && rows.len() > SAMPLE {
            let sample = Vec::from_iter(rows.iter().copied().step_by(rows.len() / SAMPLE));
            let space = space(&sample)?;
            if matches!(space.layout, PointLayout::Dense { .. }) {
                return Ok(Self { space, level, manhattan: false });
            }
        }
        Ok(Self { space: space(rows)?, level, manhattan: false })
    }

    /// Makes [`PackedRows::lower_bounds`] bound Manhattan distances.
    pub(crate) fn manhattan(self) -> Self {
        Self { manhattan: true, ..self }
    }

    /// Multiply-adds for one distance, roughly.
    pub(crate) fn cost(&self) -> f64 {
        self.space.cost
    }

    pub(crate) fn is_dense(&self) -> bool {
        matches!(self.space.layout, PointLayout::Dense { .. })
    }

    pub(crate) fn convert(&self, features: &Features, rows: &[usize]) -> ConvertedRows {
        let borrowing = Points::new(features, rows, &self.space, &Kernel::Linear, self.level, None);
        let owned = match borrowing.rows {
            PointRows::Dense { width, values } => PointRows::Dense { width, values },
            PointRows::Sparse(rows) => PointRows::Sparse(rows),
            PointRows::Unconverted { .. } => unreachable!("the space of an RBF kernel"),
        };
        let mut points = Points {
            rows: owned,
            indicators: borrowing.indicators,
            norms: borrowing.norms,
            outside: Vec::new(),
        };
        let mut error_bounds = Vec::with_capacity(rows.len());
        for (point, norm) in (0..).zip(&mut points.norms) {
            let terms = match &points.rows {
                PointRows::Sparse(rows) => rows.all(point).len(),
                _ => self.space.width,
            };
            let mut magnitude = *norm;
            if self.manhattan {
                let row = features.row(rows[point as usize]);
                (*norm, magnitude) = self.sizes(row, &points.rows, point as usize);
            }
            // Each term rounds once in the product and once in the norm.
            let error = (terms + 8) as f32 * f32::EPSILON * magnitude + LEAST_ERROR;
            let in_range = magnitude < OUT_OF_RANGE;
            error_bounds.push(if in_range { 2.0 * error } else { f32::INFINITY });
            *norm = if in_range { *norm - error } else { f32::NAN };
        }
        ConvertedRows { points, error_bounds }
    }

    /// The sum of a row's sizes, as [`Panels::overlaps`] means them, and of their magnitudes.
    fn sizes(&self, row: Row, converted: &PointRows<f32>, point: usize) -> (f32, f32) {
        let mut signed = 0.0;
        let mut magnitudes = 0.0;
        let mut others = 0.0;
        if let PointRows::Dense { width, values } = converted {
            for &value in &values[point * width..][..*width] {
                signed += f64::from(value);
                magnitudes += f64::from(value.abs());
            }
        }
        let dense = self.is_dense();
        row.for_each_nonzero(|column, value| {
            if !dense || self.space.slot(column).is_none() {
                others += value.abs();
            }
        });
        ((signed + others) as f32, (magnitudes + others) as f32)
    }

    /// Puts the rows `ids` of `converted` in lanes 0, 1, 2 …
    pub(crate) fn pack(&self, converted: &ConvertedRows, ids: &[u32]) -> PackedRows {
        let mut panels =
            Panels::new(&converted.points, ids, &self.space, &Kernel::Linear, self.level, None);
        panels.norms[ids.len()..].fill(f32::INFINITY);
        PackedRows { panels, manhattan: self.manhattan }
    }
}

impl ConvertedRows {
    /// The lower bound of one pair, for use inside a SIMD dispatch. Sparse rows get only zero.
    #[inline(always)]
    pub(crate) fn lower_bound<S: Simd>(
        &self,
        simd: S,
        id: usize,
        others: &Self,
        other: usize,
    ) -> f32 {
        let (PointRows::Dense { width, values }, PointRows::Dense { values: other_values, .. }) =
            (&self.points.rows, &others.points.rows)
        else {
            return 0.0;
        };
        let product = dot(simd, &values[id * width..][..*width], &other_values[other * width..]);
        (self.points.norms[id] + others.points.norms[other] - 2.0 * product).max(0.0)
    }
}

impl PackedRows {
    /// The number of rows, rounded up to whole panels. The spare lanes' lower bounds mean nothing.
    pub(crate) fn lanes(&self) -> usize {
        self.panels.lanes
    }

    /// Ranges of lanes, each of which stays in the second-level cache while rows stream past it.
    pub(crate) fn chunks(&self) -> impl Iterator<Item = Range<usize>> + use<> {
        let Panels { lanes, chunk, .. } = self.panels;
        (0..lanes).step_by(chunk).map(move |start| start..lanes.min(start + chunk))
    }

    /// Writes a row of `lanes.len()` lower bounds to `out` for each of `ids`, best a multiple of
    /// six. `lanes` is one of [`Self::chunks`], or all lanes. No lower bound is negative or NaN.
    pub(crate) fn lower_bounds(
        &self,
        from: &ConvertedRows,
        ids: &[u32],
        lanes: Range<usize>,
        out: &mut [f32],
    ) {
        match self.manhattan {
            true => self.panels.overlaps(&from.points, ids, lanes.clone(), out),
            false => self.panels.products(&from.points, ids, lanes.clone(), out),
        }
        let others = &self.panels.norms[lanes];
        dispatch!(self.panels.level, |simd| {
            let (zero, minus_two) = (f32::splat(simd, 0.0), f32::splat(simd, -2.0));
            let width = size_of_val(&zero) / size_of::<f32>();
            for (&id, row) in ids.iter().zip(out.chunks_exact_mut(others.len())) {
                let norm = f32::splat(simd, from.points.norms[id as usize]);
                for (part, others) in row.chunks_exact_mut(width).zip(others.chunks_exact(width)) {
                    let norms = f32::plus(simd, norm, f32::load(simd, others));
                    let lower_bound = f32::fma(simd, minus_two, f32::load(simd, part), norms);
                    f32::store(
                        simd,
                        part,
                        f32::if_greater(simd, lower_bound, zero, lower_bound, zero),
                    );
                }
            }
        });
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::compute::random::{RngExt, generator};

    #[test]
    fn bounds_enclose_the_true_distances_at_any_scale_and_offset() {
        let count = 21;
        let mut random = generator(0, 0);
        for (width, filled) in [(1, 1.0), (7, 1.0), (130, 1.0), (900, 0.05)] {
            for (scale, offset) in [(1.0, 0.0), (1.0, 1e8), (1e-25, 0.0), (1e25, 0.0)] {
                let value = |at: usize| {
                    let drawn = random.random_range(-scale..scale) + offset * (at % 2) as f64;
                    if random.random_bool(filled) { drawn } else { 0.0 }
                };
                let values = Vec::from_iter((0..count * width).map(value));
                let features = Features::dense(&values[..], width).unwrap();
                let rows = Vec::from_iter(0..count);
                let ids = Vec::from_iter(0..count as u32);
                for level in Level::available() {
                    let distances = Distances::new(&features, &rows, level).unwrap();
                    let converted = distances.convert(&features, &rows);
                    let packed_rows = distances.pack(&converted, &ids);
                    let mut lower_bounds = vec![0.0; count * packed_rows.lanes()];
                    packed_rows.lower_bounds(
                        &converted,
                        &ids,
                        0..packed_rows.lanes(),
                        &mut lower_bounds,
                    );
                    for (a, b) in (0..count * count).map(|at| (at / count, at % count)) {
                        let gap = |at| values[a * width + at] - values[b * width + at];
                        let exact: f64 = (0..width).map(|at| gap(at).powi(2)).sum();
                        let lower_bound = f64::from(lower_bounds[a * packed_rows.lanes() + b]);
                        let error_bound =
                            f64::from(converted.error_bounds[a] + converted.error_bounds[b]);
                        assert!(
                            lower_bound <= exact && exact <= lower_bound + error_bound,
                            "{width} {scale}"
                        );
                    }
                }
            }
        }
    }
}
