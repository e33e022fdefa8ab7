//! Dense matrix products.

use bytemuck::{cast_slice, cast_slice_mut};
use faer::linalg::matmul::matmul;
use faer::{Accum, MatMut, MatRef, Par};

use crate::compute::simd::{Level, Real};

/// A borrowed matrix stored by rows, or the transpose of one.
#[derive(Clone, Copy)]
pub(crate) struct View<'a, T> {
    values: &'a [T],
    rows: usize,
    columns: usize,
    stride: usize,
    transposed: bool,
}

impl<'a, T: Real> View<'a, T> {
    /// Rows of `columns` values that fill `values`.
    pub(crate) fn new(values: &'a [T], columns: usize) -> Self {
        Self::strided(values, values.len() / columns.max(1), columns, columns)
    }

    /// Rows that start `stride` values apart.
    pub(crate) fn strided(values: &'a [T], rows: usize, columns: usize, stride: usize) -> Self {
        Self { values, rows, columns, stride, transposed: false }
    }

    pub(crate) fn rows(self) -> usize {
        if self.transposed { self.columns } else { self.rows }
    }

    pub(crate) fn transpose(self) -> Self {
        Self { transposed: !self.transposed, ..self }
    }

    fn cast<U: Real>(self) -> MatRef<'a, U> {
        let Self { values, rows, columns, stride, transposed } = self;
        let stored =
            MatRef::from_row_major_slice_with_stride(cast_slice(values), rows, columns, stride);
        if transposed { stored.transpose() } else { stored }
    }
}

/// out += a · b, where the rows of `out` start `stride` values apart.
pub(crate) fn add_product<T: Real>(
    _level: Level,
    out: &mut [T],
    stride: usize,
    a: View<T>,
    b: View<T>,
) {
    fn run<U: faer::traits::ComplexField>(
        out: &mut [U],
        stride: usize,
        a: MatRef<U>,
        b: MatRef<U>,
        one: U,
    ) {
        let out =
            MatMut::from_column_major_slice_with_stride_mut(out, b.ncols(), a.nrows(), stride);
        matmul(out, Accum::Add, b.transpose(), a.transpose(), one, Par::Seq);
    }
    if T::IS_SINGLE {
        run::<f32>(cast_slice_mut(out), stride, a.cast(), b.cast(), 1.0);
    } else {
        run::<f64>(cast_slice_mut(out), stride, a.cast(), b.cast(), 1.0);
    }
}

/// The transpose of a matrix of `columns` columns, both stored by rows.
pub(crate) fn transpose<T: Real>(values: &[T], columns: usize) -> Vec<T> {
    let mut out = vec![T::ZERO; values.len()];
    transpose_into(values, columns, &mut out);
    out
}

pub(crate) fn transpose_into<T: Real>(values: &[T], columns: usize, out: &mut [T]) {
    const TILE: usize = 32;
    let rows = values.len() / columns.max(1);
    for top in (0..rows).step_by(TILE) {
        for left in (0..columns).step_by(TILE) {
            for column in left..columns.min(left + TILE) {
                for row in top..rows.min(top + TILE) {
                    out[column * rows + row] = values[row * columns + column];
                }
            }
        }
    }
}
