//! Dense matrix products for skinny shapes: a block of rows against a few hundred columns at most.
//! At those shapes an operand is used too few times to repay packing, so tiles read it in place.
//! Each call is sequential: callers run them side by side on fixed pieces.

use crate::compute::prefetch::prefetch_at;
use crate::compute::simd::{Level, Real, Simd, dispatch};

/// A borrowed matrix stored by rows, or the transpose of one. Every cell lies inside `values`.
#[derive(Clone, Copy)]
pub(crate) struct View<'a, T> {
    values: &'a [T],
    rows: usize,
    columns: usize,
    row_step: usize,
    column_step: usize,
}

impl<'a, T: Real> View<'a, T> {
    /// Rows of `columns` values that fill `values`.
    pub(crate) fn new(values: &'a [T], columns: usize) -> Self {
        Self::strided(values, values.len() / columns.max(1), columns, columns)
    }

    /// Rows that start `stride` values apart.
    pub(crate) fn strided(values: &'a [T], rows: usize, columns: usize, stride: usize) -> Self {
        assert!(rows == 0 || (rows - 1) * stride + columns <= values.len());
        Self { values, rows, columns, row_step: stride, column_step: 1 }
    }

    pub(crate) fn rows(self) -> usize {
        self.rows
    }

    pub(crate) fn transpose(self) -> Self {
        let Self { values, rows, columns, row_step, column_step } = self;
        Self { values, rows: columns, columns: rows, row_step: column_step, column_step: row_step }
    }

    /// Asks for a cell ahead of its use. Tiles walk down columns, which processors foresee badly.
    #[inline(always)]
    fn prefetch(self, row: usize, column: usize) {
        prefetch_at(self.values.as_ptr().wrapping_add(row * self.row_step + column));
    }

    /// Reads a `U`, a value or a vector, from this cell on. A bounds check for each read would
    /// take as long as the arithmetic.
    ///
    /// # Safety
    /// The cell must be in the matrix. For a vector, so must the cells after it in the row, and
    /// `column_step` must be 1.
    #[inline(always)]
    #[allow(unsafe_code)]
    unsafe fn read<U: bytemuck::Pod>(self, row: usize, column: usize) -> U {
        let at = row * self.row_step + column * self.column_step;
        // SAFETY: `strided` checked that every cell lies inside `values`.
        unsafe { self.values.as_ptr().add(at).cast::<U>().read_unaligned() }
    }
}

/// out += a · b, where the rows of `out` start `stride` values apart. At most one of the two may be
/// a transpose.
pub(crate) fn add_product<T: Real>(
    level: Level,
    out: &mut [T],
    stride: usize,
    a: View<T>,
    b: View<T>,
) {
    assert_eq!(a.columns, b.rows);
    let width = b.columns;
    let lanes = level.lanes::<T>();
    if b.column_step != 1 {
        dispatch!(level, |simd| add_dots(simd, out, stride, a, b.transpose()));
    } else if width >= lanes {
        add_broadcasts(level, out, stride, a, b, width);
    } else {
        let mut padded = vec![T::ZERO; b.rows * lanes];
        for (row, padded) in padded.chunks_exact_mut(lanes).enumerate() {
            padded[..width].copy_from_slice(&b.values[row * b.row_step..][..width]);
        }
        add_broadcasts(level, out, stride, a, View::new(&padded, lanes), width);
    }
}

/// Multiplies values of `a` by vectors along the rows of `b`, whose first `width` columns count.
fn add_broadcasts<T: Real>(
    level: Level,
    out: &mut [T],
    stride: usize,
    a: View<T>,
    b: View<T>,
    width: usize,
) {
    // As many rows of `b` at a time as stay in the first cache while all of `a` passes.
    let depth = (24_576 / (b.columns * size_of::<T>())).max(48);
    let depth = b.rows.div_ceil(b.rows.div_ceil(depth + depth / 8).max(1)).max(1);
    dispatch!(level, |simd| {
        // Local copies of what the closure borrows. Without them the innermost loop reads a stride
        // from the stack, and is a fifth slower in `f32`.
        let (a, b, width, stride, depth, out) = (a, b, width, stride, depth, out);
        for start in (0..b.rows).step_by(depth) {
            let mut band =
                Band { a, b, top: 0, inner: (start, b.rows.min(start + depth)), width, stride };
            while band.top < a.rows {
                band.top += match a.rows - band.top {
                    1 => band.add::<_, 1>(simd, out),
                    2 | 3 => band.add::<_, 2>(simd, out),
                    4 | 5 | 8 => band.add::<_, 4>(simd, out),
                    _ => band.add::<_, 6>(simd, out),
                };
            }
        }
    });
}

/// A few rows of a product from `top` on, over one span of the inner dimension.
struct Band<'a, T> {
    a: View<'a, T>,
    b: View<'a, T>,
    top: usize,
    inner: (usize, usize),
    width: usize,
    stride: usize,
}

impl<T: Real> Band<'_, T> {
    /// Adds `ROWS` rows of the product to `out`, and returns that number.
    #[inline(always)]
    fn add<S: Simd, const ROWS: usize>(&self, simd: S, out: &mut [T]) -> usize {
        let lanes = T::lanes::<S>();
        let mut left = 0;
        while left + 2 * lanes <= self.width {
            let sums = self.tile::<S, ROWS, 2>(simd, left);
            for (row, sums) in sums.into_iter().enumerate() {
                let out = &mut out[(self.top + row) * self.stride + left..][..2 * lanes];
                for (part, sum) in sums.into_iter().enumerate() {
                    let total = T::plus(simd, T::load(simd, &out[part * lanes..]), sum);
                    T::store(simd, &mut out[part * lanes..], total);
                }
            }
            left += 2 * lanes;
        }
        while left < self.width {
            // The last vector reaches back over columns that are done, and those lanes are dropped.
            let from = left.min(self.b.columns - lanes);
            for (row, sums) in self.tile::<S, ROWS, 1>(simd, from).iter().enumerate() {
                let sums: &[T] = &bytemuck::cast_slice(sums)[left - from..];
                let out = &mut out[(self.top + row) * self.stride..][left..self.width];
                out.iter_mut().zip(sums).for_each(|(out, &sum)| *out += sum);
            }
            left += lanes;
        }
        ROWS
    }

    #[inline(always)]
    #[allow(unsafe_code)]
    fn tile<S: Simd, const ROWS: usize, const VECTORS: usize>(
        &self,
        simd: S,
        left: usize,
    ) -> [[T::Vector<S>; VECTORS]; ROWS] {
        let &Self { a, b, top, inner: (start, end), .. } = self;
        let lanes = T::lanes::<S>();
        assert!(top + ROWS <= a.rows && end <= a.columns && end <= b.rows);
        assert!(left + VECTORS * lanes <= b.columns && b.column_step == 1);
        let zero = T::splat(simd, T::ZERO);
        let mut sums = [[zero; VECTORS]; ROWS];
        let mut vectors = [zero; VECTORS];
        // The first band fetches the next span. The others ask for what is already cached,
        // which is cheaper than a branch.
        let ahead = if top == 0 { end - start } else { 0 };
        for inner in start..end {
            b.prefetch(inner + ahead, left);
            for (part, vector) in vectors.iter_mut().enumerate() {
                // SAFETY: asserted above.
                *vector = unsafe { b.read(inner, left + part * lanes) };
            }
            for (row, sums) in sums.iter_mut().enumerate() {
                // SAFETY: asserted above.
                let value = T::splat(simd, unsafe { a.read(top + row, inner) });
                for (sum, &vector) in sums.iter_mut().zip(&vectors) {
                    *sum = T::fma(simd, value, vector, *sum);
                }
            }
        }
        sums
    }
}

/// out += a · bᵀ, as dot products of their rows.
#[inline(always)]
fn add_dots<T: Real, S: Simd>(simd: S, out: &mut [T], stride: usize, a: View<T>, b: View<T>) {
    let mut top = 0;
    while top < a.rows {
        let tall = top + 4 <= a.rows;
        let mut left = 0;
        while left < b.rows {
            let out = &mut out[top * stride + left..];
            left += match (tall, b.rows - left) {
                (true, 1) => dot_tile::<T, S, 4, 1>(simd, out, stride, (a, top), (b, left)),
                (true, 2 | 4) => dot_tile::<T, S, 4, 2>(simd, out, stride, (a, top), (b, left)),
                (true, _) => dot_tile::<T, S, 4, 3>(simd, out, stride, (a, top), (b, left)),
                (false, _) => dot_tile::<T, S, 1, 1>(simd, out, stride, (a, top), (b, left)),
            };
        }
        top += if tall { 4 } else { 1 };
    }
}

/// Adds a tile of `ROWS` by `COLUMNS` dot products to `out`, and returns `COLUMNS`.
#[inline(always)]
#[allow(unsafe_code)]
fn dot_tile<T: Real, S: Simd, const ROWS: usize, const COLUMNS: usize>(
    simd: S,
    out: &mut [T],
    stride: usize,
    (a, top): (View<T>, usize),
    (b, left): (View<T>, usize),
) -> usize {
    assert!(top + ROWS <= a.rows && left + COLUMNS <= b.rows && a.columns == b.columns);
    assert!(a.column_step == 1 && b.column_step == 1);
    let lanes = T::lanes::<S>();
    let zero = T::splat(simd, T::ZERO);
    let mut sums = [[zero; COLUMNS]; ROWS];
    let mut vectors = [zero; COLUMNS];
    for step in 0..a.columns / lanes {
        for (column, vector) in vectors.iter_mut().enumerate() {
            // SAFETY: asserted above, and the loop takes whole vectors only.
            *vector = unsafe { b.read(left + column, step * lanes) };
        }
        for (row, sums) in sums.iter_mut().enumerate() {
            // SAFETY: likewise.
            let values = unsafe { a.read(top + row, step * lanes) };
            for (sum, &vector) in sums.iter_mut().zip(&vectors) {
                *sum = T::fma(simd, values, vector, *sum);
            }
        }
    }
    for (row, sums) in sums.into_iter().enumerate() {
        for (out, sum) in out[row * stride..][..COLUMNS].iter_mut().zip(sums) {
            *out += T::sum(simd, sum);
        }
    }
    for inner in a.columns / lanes * lanes..a.columns {
        for cell in 0..ROWS * COLUMNS {
            let row = cell / COLUMNS;
            let column = cell % COLUMNS;
            out[row * stride + column] += a.values[(top + row) * a.row_step + inner]
                * b.values[(left + column) * b.row_step + inner];
        }
    }
    COLUMNS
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

#[cfg(test)]
mod tests {
    use super::*;

    /// Small whole numbers make every order of summing exact.
    fn check<T: Real>(level: Level, rows: usize, inner: usize, columns: usize) {
        let fill = |count: usize, period: usize| {
            Vec::from_iter((0..count).map(|at| T::narrow((at % period) as f64 - 3.0)))
        };
        let a = fill(rows * inner, 7);
        let b = fill(inner * columns, 11);
        let stride = columns + 2;
        let mut expected = fill(rows * stride, 5);
        for cell in 0..rows * columns {
            let row = cell / columns;
            let column = cell % columns;
            (0..inner).for_each(|k| {
                expected[row * stride + column] += a[row * inner + k] * b[k * columns + column]
            });
        }
        let turned_a = transpose(&a, inner);
        let turned_b = transpose(&b, columns);
        let a = View::new(&a, inner);
        let b = View::new(&b, columns);
        for (a, b) in [
            (a, b),
            (View::new(&turned_a, rows).transpose(), b),
            (a, View::new(&turned_b, inner).transpose()),
        ] {
            let mut out = fill(rows * stride, 5);
            add_product(level, &mut out, stride, a, b);
            assert_eq!(out, expected, "{level:?} {rows} {inner} {columns}");
        }
    }

    #[test]
    fn products_match_plain_loops_at_awkward_shapes() {
        for level in Level::available() {
            for rows in 1..=14 {
                for (inner, columns) in
                    [(1, 1), (1, 9), (19, 2), (16, 4), (5, 16), (37, 23), (130, 131)]
                {
                    check::<f32>(level, rows, inner, columns);
                    check::<f64>(level, rows, inner, columns);
                }
            }
        }
    }
}
