//! Principal components, by subspace iteration (Golub and Van Loan, 2013, section 8.2.4).

use super::rows::{add_row, copy_row, row_dot};
use crate::compute::linalg::{View, add_product};
use crate::compute::random::{RngExt, generator};
use crate::compute::simd::{Level, dispatch};
use crate::compute::vector::{add_scaled, dot};
use crate::{Context, Features, Result};

/// Directions that one parallel task multiplies.
const TASK_DIRECTIONS: usize = 24;

/// The directions in which some rows vary most, and their mean.
pub(crate) struct PrincipalComponents {
    pub(crate) mean: Vec<f64>,
    /// Orthonormal, one after another. Those beyond the rows' rank are zero.
    pub(crate) directions: Vec<f64>,
}

impl PrincipalComponents {
    /// The first `count` directions of `rows`, which come closer to the true ones with each of the
    /// `steps`. Sparse rows are never centred, so they stay sparse.
    pub(crate) fn new(
        features: &Features,
        rows: &[usize],
        count: usize,
        steps: usize,
        cx: &Context,
    ) -> Result<Self> {
        let width = features.columns();
        let mut mean = vec![0.0; width];
        // Each direction starts as a random mix of its share of the centred rows.
        let mut directions = vec![0.0; count * width];
        let mut random = generator(0, 0);
        let weights = Vec::from_iter(rows.iter().map(|_| random.random_range(-1.0..1.0)));
        dispatch!(cx.simd, |simd| {
            for &row in rows {
                add_row(simd, &mut mean, 1.0 / rows.len() as f64, features.row(row));
            }
            for (at, (&row, &weight)) in rows.iter().zip(&weights).enumerate() {
                let direction = &mut directions[at % count * width..][..width];
                add_row(simd, direction, weight, features.row(row));
            }
            for (first, direction) in directions.chunks_exact_mut(width).enumerate() {
                let total: f64 = weights.iter().skip(first).step_by(count).sum();
                add_scaled(simd, direction, -total, &mean);
            }
        });
        let centred = (!features.is_sparse()).then(|| centred_copy(features, rows, &mean));
        for _ in 0..steps {
            cx.check()?;
            cx.for_each_chunk(&mut directions, TASK_DIRECTIONS * width, |_, directions| {
                match &centred {
                    Some(centred) => times_dense_scatter(directions, centred, width, cx.simd),
                    None => times_sparse_scatter(directions, features, rows, &mean, cx.simd),
                }
            });
            orthonormalise(&mut directions, width, cx.simd);
        }
        Ok(Self { mean, directions })
    }

    /// Each row's position along one direction, from the mean.
    pub(crate) fn positions(
        &self,
        features: &Features,
        direction: usize,
        level: Level,
    ) -> Vec<f64> {
        let direction = &self.directions[direction * self.mean.len()..][..self.mean.len()];
        let mut positions = vec![0.0; features.rows()];
        dispatch!(level, |simd| {
            let origin = dot(simd, &self.mean, direction);
            for (row, position) in positions.iter_mut().enumerate() {
                *position = row_dot(simd, features.row(row), direction) - origin;
            }
        });
        positions
    }
}

fn centred_copy(features: &Features, rows: &[usize], mean: &[f64]) -> Vec<f64> {
    let mut values = vec![0.0; rows.len() * mean.len()];
    for (&row, out) in rows.iter().zip(values.chunks_exact_mut(mean.len())) {
        copy_row(features.row(row), out);
        out.iter_mut().zip(mean).for_each(|(value, mean)| *value -= mean);
    }
    values
}

/// Multiplies each direction by XᵀX, for the `centred` rows X.
fn times_dense_scatter(directions: &mut [f64], centred: &[f64], width: usize, level: Level) {
    let centred = View::new(centred, width);
    let rows = centred.rows();
    let mut positions = vec![0.0; directions.len() / width * rows];
    add_product(level, &mut positions, rows, View::new(directions, width), centred.transpose());
    directions.fill(0.0);
    add_product(level, directions, width, View::new(&positions, rows), centred);
}

/// The same for sparse rows. Centred positions sum to zero, so they can weight uncentred rows.
fn times_sparse_scatter(
    directions: &mut [f64],
    features: &Features,
    rows: &[usize],
    mean: &[f64],
    level: Level,
) {
    let mut positions = vec![0.0; rows.len()];
    dispatch!(level, |simd| {
        for direction in directions.chunks_exact_mut(mean.len()) {
            let origin = dot(simd, mean, direction);
            for (&row, position) in rows.iter().zip(&mut positions) {
                *position = row_dot(simd, features.row(row), direction) - origin;
            }
            direction.fill(0.0);
            for (&row, &position) in rows.iter().zip(&positions) {
                add_row(simd, direction, position, features.row(row));
            }
        }
    });
}

/// By Gram and Schmidt, twice over. A direction that the earlier ones nearly span becomes zero.
fn orthonormalise(directions: &mut [f64], width: usize, level: Level) {
    dispatch!(level, |simd| {
        for start in (0..directions.len()).step_by(width) {
            let (earlier, rest) = directions.split_at_mut(start);
            let direction = &mut rest[..width];
            let before = dot(simd, direction, direction);
            for other in earlier.chunks_exact(width).chain(earlier.chunks_exact(width)) {
                let along = dot(simd, direction, other);
                add_scaled(simd, direction, -along, other);
            }
            let after = dot(simd, direction, direction);
            // What is left must be more than rounding, and have a square that keeps its digits.
            if after > 1e-16 * before && after > 1e-200 {
                direction.iter_mut().for_each(|value| *value /= after.sqrt());
            } else {
                direction.fill(0.0);
            }
        }
    });
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn dense_and_sparse_rows_give_the_axes_of_an_ellipse() {
        // Around (5, 0, 0), with half-axes of 3 along (0.6, 0.8, 0) and of 1 along (0, 0, 1).
        let point = |step: u32| {
            let (sin, cos) = (f64::from(step) * std::f64::consts::TAU / 20.0).sin_cos();
            [5.0 + 1.8 * cos, 2.4 * cos, sin]
        };
        let values = Vec::from_iter((0..20).flat_map(point));
        let starts = Vec::from_iter((0..=20).map(|row| 3 * row));
        let sparse = Features::sparse(starts, [0, 1, 2].repeat(20), &values[..], 3).unwrap();
        let cx = Context::new();
        for features in [Features::dense(&values[..], 3).unwrap(), sparse] {
            let rows = Vec::from_iter(0..20);
            let found = PrincipalComponents::new(&features, &rows, 3, 30, &cx).unwrap();
            let expected = [0.6, 0.8, 0.0, 0.0, 0.0, 1.0];
            for (found, expected) in found.directions.iter().zip(expected) {
                assert!((found.abs() - expected).abs() < 1e-12, "{found} {expected}");
            }
            assert!((found.positions(&features, 0, cx.simd)[0].abs() - 3.0).abs() < 1e-12);
        }
    }
}
