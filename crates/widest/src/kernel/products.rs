//! Dot products, or squared distances, between streamed points and a range of lanes.
//!
//! Each lane adds its terms in slot order wherever it sits in a tile, so a pair of rows always
//! gets the same bits. That is what lets a cache come and go without changing any result.

use std::ops::Range;

use super::Kernel;
use super::panels::{DENSE_VECTORS, PanelExtras, Panels, SPARSE_VECTORS};
use super::points::{PointRows, Points, SparseRows, to_dense};
use crate::compute::simd::{Real, Simd, dispatch};

// The terms that a pair of values a, b can add to a sum: ab, (a − b)², or their overlap.
const PRODUCT: u8 = 0;
const SQUARED_DIFFERENCE: u8 = 1;
const OVERLAP: u8 = 2;

impl Panels<f32> {
    /// Like [`Self::products`], for Manhattan distances. Just as (a − b)² = a² + b² − 2ab, so
    /// |a − b| = size(a) + size(b) − 2·overlap(a, b), and this sums the overlaps.
    ///
    /// In dense rows size(a) = a, and the overlap is min(a, b). In sparse rows a zero must add
    /// nothing, so size(a) = |a|, and the overlap is min(|a|, |b|) if the signs agree, else 0.
    pub(super) fn overlaps(
        &self,
        points: &Points<f32>,
        ids: &[u32],
        lanes: Range<usize>,
        out: &mut [f32],
    ) {
        let panels = &self.values[lanes.start * self.depth..lanes.end * self.depth];
        match &points.rows {
            PointRows::Dense { width, values } => {
                dispatch!(self.level, |simd| dense::<f32, _, 4, OVERLAP>(
                    simd, values, *width, ids, panels, out
                ));
            }
            PointRows::Sparse(rows) => self.sparse::<OVERLAP>(rows, ids, lanes, out),
            PointRows::Unconverted { .. } => unreachable!("a space of distances"),
        }
    }
}

impl<T: Real> Panels<T> {
    /// Writes a row of `lanes.len()` products to `out` for each of `ids`.
    pub(super) fn products(
        &self,
        points: &Points<T>,
        ids: &[u32],
        lanes: Range<usize>,
        out: &mut [T],
    ) {
        let panels = &self.values[lanes.start * self.depth..lanes.end * self.depth];
        match &points.rows {
            PointRows::Dense { width, values } if self.differences => {
                dispatch!(self.level, |simd| dense::<T, _, 4, SQUARED_DIFFERENCE>(
                    simd, values, *width, ids, panels, out
                ));
            }
            PointRows::Dense { width, values } => {
                dispatch!(self.level, |simd| dense::<T, _, 6, PRODUCT>(
                    simd, values, *width, ids, panels, out
                ));
            }
            PointRows::Sparse(rows) => self.sparse::<PRODUCT>(rows, ids, lanes, out),
            PointRows::Unconverted { features, rows } => {
                for (&id, out) in ids.iter().zip(out.chunks_exact_mut(lanes.len())) {
                    let row = rows[id as usize];
                    out.fill(T::ZERO);
                    match (&self.extras, &self.kernel) {
                        (PanelExtras::FullRows(others), Kernel::Custom(function)) => {
                            let row = to_dense(features, row, others[0].len());
                            let pairs = out.iter_mut().zip(&others[lanes.start..]);
                            pairs
                                .for_each(|(out, other)| *out = T::narrow(function.0(&row, other)));
                        }
                        (PanelExtras::Columns(columns), _) => {
                            let row = features.row(row);
                            let pairs = out.iter_mut().zip(&columns[lanes.start..]);
                            pairs.for_each(|(out, &column)| *out = T::narrow(row.get(column)));
                        }
                        _ => unreachable!("panels of the same space"),
                    }
                }
            }
        }
    }

    fn sparse<const TERM: u8>(
        &self,
        rows: &SparseRows<T>,
        ids: &[u32],
        lanes: Range<usize>,
        out: &mut [T],
    ) {
        let panels = &self.values[lanes.start * self.depth..lanes.end * self.depth];
        let count = lanes.len();
        dispatch!(self.level, |simd| frequent::<T, _, TERM>(simd, rows, ids, panels, count, out));
        let PanelExtras::Postings { starts, entries } = &self.extras else { return };
        for (&id, out) in ids.iter().zip(out.chunks_exact_mut(lanes.len())) {
            for &(slot, value) in rows.rare(id) {
                let mut list =
                    &entries[starts[slot as usize] as usize..starts[slot as usize + 1] as usize];
                if lanes.start > 0 {
                    list =
                        &list[list.partition_point(|&(lane, _)| (lane as usize) < lanes.start)..];
                }
                for &(lane, other) in list {
                    let Some(sum) = out.get_mut(lane as usize - lanes.start) else { break };
                    *sum += match TERM {
                        OVERLAP => {
                            let size = value.widen().abs();
                            let along = value.widen().signum() * other.widen();
                            T::narrow(along.max(0.0).min(size))
                        }
                        _ => value * other,
                    };
                }
            }
        }
    }
}

#[inline(always)]
fn dense<T: Real, S: Simd, const ROWS: usize, const TERM: u8>(
    simd: S,
    values: &[T],
    width: usize,
    ids: &[u32],
    panels: &[T],
    out: &mut [T],
) {
    let count = panels.len() / width;
    for (ids, out) in ids.chunks(ROWS).zip(out.chunks_mut(ROWS * count)) {
        let row = |at: usize| &values[ids[at] as usize * width..][..width];
        if ids.len() == ROWS {
            dense_rows::<T, S, ROWS, TERM>(simd, std::array::from_fn(row), panels, count, out);
        } else {
            for (at, out) in out.chunks_mut(count).enumerate().take(ids.len()) {
                dense_rows::<T, S, 1, TERM>(simd, [row(at)], panels, count, out);
            }
        }
    }
}

/// A register tile of `ROWS` points by one panel, for each panel.
#[inline(always)]
fn dense_rows<T: Real, S: Simd, const ROWS: usize, const TERM: u8>(
    simd: S,
    mut rows: [&[T]; ROWS],
    panels: &[T],
    count: usize,
    out: &mut [T],
) {
    let lanes = T::lanes::<S>();
    let width = rows[0].len();
    let across = DENSE_VECTORS * lanes;
    for row in &mut rows {
        *row = &row[..width];
    }
    for index in 0..count / across {
        let panel = &panels[index * across * width..][..across * width];
        let mut sums = [[T::splat(simd, T::ZERO); DENSE_VECTORS]; ROWS];
        for (slot, line) in (0..width).zip(panel.chunks_exact(across)) {
            let line = [T::load(simd, line), T::load(simd, &line[lanes..])];
            for row in 0..ROWS {
                let value = T::splat(simd, rows[row][slot]);
                for part in 0..DENSE_VECTORS {
                    sums[row][part] = match TERM {
                        SQUARED_DIFFERENCE => {
                            let difference = T::minus(simd, value, line[part]);
                            T::fma(simd, difference, difference, sums[row][part])
                        }
                        OVERLAP => {
                            T::plus(simd, T::smaller(simd, value, line[part]), sums[row][part])
                        }
                        _ => T::fma(simd, value, line[part], sums[row][part]),
                    };
                }
            }
        }
        for row in 0..ROWS {
            let out = &mut out[row * count + index * across..][..across];
            for part in 0..DENSE_VECTORS {
                T::store(simd, &mut out[part * lanes..], sums[row][part]);
            }
        }
    }
}

/// Runs down each point's frequent entries, with SIMD across a panel.
#[inline(always)]
fn frequent<T: Real, S: Simd, const TERM: u8>(
    simd: S,
    rows: &SparseRows<T>,
    ids: &[u32],
    panels: &[T],
    count: usize,
    out: &mut [T],
) {
    let lanes = T::lanes::<S>();
    let across = SPARSE_VECTORS * lanes;
    let depth = panels.len() / count;
    for first in (0..count).step_by(across) {
        let panel = &panels[first * depth..][..across * depth];
        for (at, &id) in ids.iter().enumerate() {
            let mut sums = [T::splat(simd, T::ZERO); SPARSE_VECTORS];
            for &(slot, value) in rows.frequent(id) {
                let line = &panel[slot as usize * across..][..across];
                // An overlap is the other value, held between zero and this one, with this sign.
                let (factor, low, high) = match TERM {
                    OVERLAP if value < T::ZERO => (-T::ONE, value, T::ZERO),
                    OVERLAP => (T::ONE, T::ZERO, value),
                    _ => (value, value, value),
                };
                let factor = T::splat(simd, factor);
                let low = T::splat(simd, low);
                let high = T::splat(simd, high);
                for (part, sum) in sums.iter_mut().enumerate() {
                    let mut other = T::load(simd, &line[part * lanes..]);
                    if TERM == OVERLAP {
                        other = T::larger(simd, low, T::smaller(simd, other, high));
                    }
                    *sum = T::fma(simd, factor, other, *sum);
                }
            }
            let out = &mut out[at * count + first..][..across];
            for (part, sum) in sums.into_iter().enumerate() {
                T::store(simd, &mut out[part * lanes..], sum);
            }
        }
    }
}
