//! Work on rows of features, however they are stored. What is inlined suits a SIMD dispatch.

use crate::compute::prefetch::prefetch;
use crate::compute::simd::{Level, Real, Simd, dispatch};
use crate::compute::vector::{add_scaled, dot};
use crate::data::Row;
use crate::error::ensure;
use crate::{Features, Result};

/// Checks rows for a model that was fitted on `wanted` features. Sparse rows may have any number.
pub(crate) fn check_width(features: &Features, wanted: usize) -> Result<()> {
    let given = features.columns();
    ensure!(
        given == wanted || features.is_sparse(),
        Input,
        "the data has {given} features, but the model was fitted on {wanted}"
    );
    Ok(())
}

/// The row without the sparse features from `width` on, which training never saw.
#[inline(always)]
pub(crate) fn known_part(row: Row, width: usize) -> Row {
    let Row::Sparse(columns, values) = row else { return row };
    let known = columns.partition_point(|&column| (column as usize) < width);
    Row::Sparse(&columns[..known], &values[..known])
}

/// row · weights.
#[inline(always)]
pub(crate) fn row_dot<S: Simd>(simd: S, row: Row, weights: &[f64]) -> f64 {
    match row {
        Row::Double(values) => dot(simd, values, weights),
        Row::Single(values) => {
            let (wide, tail) = values.as_chunks::<16>();
            let (wide_weights, tail_weights) = weights[..values.len()].as_chunks::<16>();
            let mut sums = [0.0; 16];
            for (values, weights) in wide.iter().zip(wide_weights) {
                for lane in 0..16 {
                    sums[lane] += f64::from(values[lane]) * weights[lane];
                }
            }
            let tail =
                tail.iter().zip(tail_weights).map(|(&value, weight)| f64::from(value) * weight);
            sums.iter().sum::<f64>() + tail.sum::<f64>()
        }
        Row::Sparse(columns, values) => sparse_dot(columns, values, weights, 1),
    }
}

/// weights += scale · row.
#[inline(always)]
pub(crate) fn add_row<S: Simd>(simd: S, weights: &mut [f64], scale: f64, row: Row) {
    match row {
        Row::Double(values) => add_scaled(simd, &mut weights[..values.len()], scale, values),
        Row::Single(values) => {
            for (weight, &value) in weights.iter_mut().zip(values) {
                *weight += scale * f64::from(value);
            }
        }
        Row::Sparse(columns, values) => {
            for (&column, value) in columns.iter().zip(values) {
                weights[column as usize] += scale * value;
            }
        }
    }
}

/// Writes every column of a row, zeros included.
#[inline(always)]
pub(crate) fn copy_row<T: Real>(row: Row, out: &mut [T]) {
    match row {
        Row::Single(values) => {
            out.iter_mut().zip(values).for_each(|(o, &v)| *o = T::narrow(v.into()))
        }
        Row::Double(values) => out.iter_mut().zip(values).for_each(|(o, &v)| *o = T::narrow(v)),
        Row::Sparse(columns, values) => {
            out.fill(T::ZERO);
            columns.iter().zip(values).for_each(|(&c, &v)| out[c as usize] = T::narrow(v));
        }
    }
}

/// Gathers scattered rows, fetching the start of later ones meanwhile.
pub(crate) fn copy_rows<T: Real>(level: Level, features: &Features, rows: &[usize], out: &mut [T]) {
    dispatch!(level, |_simd| {
        for (at, out) in out.chunks_exact_mut(features.columns()).enumerate() {
            if let Some(&later) = rows.get(at + 2) {
                prefetch_row(features.row(later), 64);
            }
            copy_row(features.row(rows[at]), out);
        }
    });
}

/// Asks for up to `lines` cache lines of a dense row.
#[inline(always)]
pub(crate) fn prefetch_row(row: Row, lines: usize) {
    match row {
        Row::Single(values) => prefetch(values, values.len().div_ceil(16).min(lines)),
        Row::Double(values) => prefetch(values, values.len().div_ceil(8).min(lines)),
        Row::Sparse(..) => {}
    }
}

/// out = row · matrix, for a sparse row and a matrix of `out.len()` columns.
#[inline(always)]
pub(crate) fn sparse_times_matrix<T: Real, S: Simd>(
    simd: S,
    columns: &[u32],
    values: &[f64],
    matrix: &[T],
    out: &mut [T],
) {
    let width = out.len();
    let lanes = T::lanes::<S>();
    if width < lanes {
        for (at, out) in out.iter_mut().enumerate() {
            *out = sparse_dot(columns, values, matrix.get(at..).unwrap_or_default(), width);
        }
        return;
    }
    let mut at = 0;
    while at + 4 * lanes <= width {
        sparse_times_strip::<T, S, 4>(simd, columns, values, matrix, at, out);
        at += 4 * lanes;
    }
    while at < width {
        // The last vector overlaps the one before it, and writes the same values there.
        sparse_times_strip::<T, S, 1>(simd, columns, values, matrix, at.min(width - lanes), out);
        at += lanes;
    }
}

#[inline(always)]
fn sparse_times_strip<T: Real, S: Simd, const VECTORS: usize>(
    simd: S,
    columns: &[u32],
    values: &[f64],
    matrix: &[T],
    at: usize,
    out: &mut [T],
) {
    let width = out.len();
    let lanes = T::lanes::<S>();
    let mut sums = [T::splat(simd, T::ZERO); VECTORS];
    for (&column, &value) in columns.iter().zip(values) {
        let strip = &matrix[column as usize * width + at..][..VECTORS * lanes];
        let value = T::splat(simd, T::narrow(value));
        for (part, sum) in sums.iter_mut().enumerate() {
            *sum = T::fma(simd, value, T::load(simd, &strip[part * lanes..]), *sum);
        }
    }
    for (part, sum) in sums.into_iter().enumerate() {
        T::store(simd, &mut out[at + part * lanes..], sum);
    }
}

/// Four running sums hide the latency of the additions.
#[inline(always)]
fn sparse_dot<T: Real>(columns: &[u32], values: &[f64], dense: &[T], stride: usize) -> T {
    let (wide_columns, tail_columns) = columns.as_chunks::<4>();
    let (wide_values, tail_values) = values.as_chunks::<4>();
    let mut sums = [T::ZERO; 4];
    for (columns, values) in wide_columns.iter().zip(wide_values) {
        for lane in 0..4 {
            sums[lane] += T::narrow(values[lane]) * dense[columns[lane] as usize * stride];
        }
    }
    for (&column, &value) in tail_columns.iter().zip(tail_values) {
        sums[0] += T::narrow(value) * dense[column as usize * stride];
    }
    (sums[0] + sums[1]) + (sums[2] + sums[3])
}
