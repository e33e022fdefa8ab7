//! The two nearest centres of narrow rows, from differences in `f64` with a row in each lane. With
//! so few terms, that costs less than finding the least of a row's lower bounds.

use crate::Matrix;
use crate::compute::prefetch::prefetch_at;
use crate::compute::simd::{Real, Simd};
use crate::data::Row;

/// Rows that are measured together.
pub(super) const ROWS: usize = 64;
const MOST_COLUMNS: usize = 12;
/// Operations for one row.
const MOST_TERMS: usize = 256;
/// Vectors of rows whose sums run interleaved.
const PARTS: usize = 2;
/// Values ahead of a row to ask for. Later runs take their rows from there.
const AHEAD: usize = 1024;

pub(super) fn suits(centres: &Matrix) -> bool {
    centres.columns() <= MOST_COLUMNS && centres.rows() * (centres.columns() + 2) <= MOST_TERMS
}

pub(super) struct Tile {
    columns: [[f64; ROWS]; MOST_COLUMNS],
    /// Each row's nearest centre, its squared distance, and that of the next nearest.
    pub(super) nearest: [f64; ROWS],
    pub(super) least: [f64; ROWS],
    pub(super) next: [f64; ROWS],
}

impl Tile {
    pub(super) fn new() -> Self {
        let zeros = [0.0; ROWS];
        Self { columns: [zeros; MOST_COLUMNS], nearest: zeros, least: zeros, next: zeros }
    }

    /// Measures up to [`ROWS`] of the dense rows that lie end to end in `values`.
    #[inline(always)]
    pub(super) fn measure<S: Simd>(&mut self, simd: S, values: Row, ids: &[u32], centres: &Matrix) {
        let lanes = f64::lanes::<S>();
        let width = centres.columns();
        match values {
            Row::Single(values) => gather(values, ids, &mut self.columns[..width]),
            Row::Double(values) => gather(values, ids, &mut self.columns[..width]),
            Row::Sparse(..) => unreachable!("dense rows"),
        }
        let zero = f64::splat(simd, 0.0);
        let far = f64::splat(simd, f64::INFINITY);
        for first in (0..ids.len()).step_by(PARTS * lanes) {
            let mut states = [[zero, far, far]; PARTS];
            let mut number = zero;
            for centre in centres.values().chunks_exact(width) {
                let mut sums = [zero; PARTS];
                for (column, &value) in self.columns.iter().zip(centre) {
                    for (part, sum) in sums.iter_mut().enumerate() {
                        let values = f64::load(simd, &column[first + part * lanes..]);
                        let gap = f64::minus(simd, values, f64::splat(simd, value));
                        *sum = f64::plus(simd, *sum, f64::times(simd, gap, gap));
                    }
                }
                for ([nearest, least, next], sum) in states.iter_mut().zip(sums) {
                    *nearest = f64::if_greater(simd, *least, sum, number, *nearest);
                    *next = f64::smaller(simd, *next, f64::larger(simd, *least, sum));
                    *least = f64::smaller(simd, *least, sum);
                }
                number = f64::plus(simd, number, f64::splat(simd, 1.0));
            }
            for (part, [nearest, least, next]) in states.into_iter().enumerate() {
                let at = first + part * lanes;
                f64::store(simd, &mut self.nearest[at..], nearest);
                f64::store(simd, &mut self.least[at..], least);
                f64::store(simd, &mut self.next[at..], next);
            }
        }
    }
}

/// A column at a time: a row at a time becomes AVX-512's scatter, which is several times slower.
fn gather<T: Real>(values: &[T], ids: &[u32], columns: &mut [[f64; ROWS]]) {
    let width = columns.len();
    for (column, out) in columns.iter_mut().enumerate() {
        for (out, &id) in out.iter_mut().zip(ids) {
            let at = id as usize * width + column;
            prefetch_at(values.as_ptr().wrapping_add(at + AHEAD));
            *out = values[at].widen();
        }
    }
}
