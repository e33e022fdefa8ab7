//! Dot products, or squared distances, between streamed points and a range of lanes.
//!
//! Each lane adds its terms in slot order wherever it sits in a tile, so a pair of rows always
//! gets the same bits. That is what lets a cache come and go without changing any result.

use std::ops::Range;

use super::Kernel;
use super::panels::{DENSE_VECTORS, Panels, Rest, SPARSE_VECTORS};
use super::points::{Points, Rows, SparseRows, spread_out};
use crate::compute::simd::{Real, Simd, dispatch};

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
            Rows::Dense { width, values } if self.differences => {
                dispatch!(self.level, |simd| dense::<T, _, 4, true>(
                    simd, values, *width, ids, panels, out
                ));
            }
            Rows::Dense { width, values } => {
                dispatch!(self.level, |simd| dense::<T, _, 6, false>(
                    simd, values, *width, ids, panels, out
                ));
            }
            Rows::Sparse(rows) => {
                dispatch!(self.level, |simd| frequent(simd, rows, ids, panels, lanes.len(), out));
                self.add_rare(rows, ids, lanes, out);
            }
            Rows::Untouched { features, rows } => {
                for (&id, out) in ids.iter().zip(out.chunks_exact_mut(lanes.len())) {
                    let row = rows[id as usize];
                    out.fill(T::ZERO);
                    match (&self.rest, &self.kernel) {
                        (Rest::Whole(others), Kernel::Custom(function)) => {
                            let row = spread_out(features, row, others[0].len());
                            let pairs = out.iter_mut().zip(&others[lanes.start..]);
                            pairs
                                .for_each(|(out, other)| *out = T::narrow(function.0(&row, other)));
                        }
                        (Rest::Columns(columns), _) => {
                            let (row, pairs) =
                                (features.row(row), out.iter_mut().zip(&columns[lanes.start..]));
                            pairs.for_each(|(out, &column)| *out = T::narrow(row.get(column)));
                        }
                        _ => unreachable!("panels of the same space"),
                    }
                }
            }
        }
    }

    fn add_rare(&self, rows: &SparseRows<T>, ids: &[u32], lanes: Range<usize>, out: &mut [T]) {
        let Rest::Postings { starts, entries } = &self.rest else { return };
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
                    *sum += value * other;
                }
            }
        }
    }
}

#[inline(always)]
fn dense<T: Real, S: Simd, const ROWS: usize, const DIFFERENCES: bool>(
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
            dense_rows::<T, S, ROWS, DIFFERENCES>(
                simd,
                std::array::from_fn(row),
                panels,
                count,
                out,
            );
        } else {
            for (at, out) in out.chunks_mut(count).enumerate().take(ids.len()) {
                dense_rows::<T, S, 1, DIFFERENCES>(simd, [row(at)], panels, count, out);
            }
        }
    }
}

/// A register tile of `ROWS` points by one panel, for each panel.
#[inline(always)]
fn dense_rows<T: Real, S: Simd, const ROWS: usize, const DIFFERENCES: bool>(
    simd: S,
    mut rows: [&[T]; ROWS],
    panels: &[T],
    count: usize,
    out: &mut [T],
) {
    let (lanes, width) = (T::lanes::<S>(), rows[0].len());
    let across = DENSE_VECTORS * lanes;
    for row in &mut rows {
        *row = &row[..width];
    }
    for (index, panel) in panels.chunks_exact(across * width).enumerate() {
        let mut sums = [[T::splat(simd, T::ZERO); DENSE_VECTORS]; ROWS];
        for (slot, line) in (0..width).zip(panel.chunks_exact(across)) {
            let line = [T::load(simd, line), T::load(simd, &line[lanes..])];
            for row in 0..ROWS {
                let value = T::splat(simd, rows[row][slot]);
                for part in 0..DENSE_VECTORS {
                    sums[row][part] = if DIFFERENCES {
                        let difference = T::minus(simd, value, line[part]);
                        T::fma(simd, difference, difference, sums[row][part])
                    } else {
                        T::fma(simd, value, line[part], sums[row][part])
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
fn frequent<T: Real, S: Simd>(
    simd: S,
    rows: &SparseRows<T>,
    ids: &[u32],
    panels: &[T],
    count: usize,
    out: &mut [T],
) {
    let lanes = T::lanes::<S>();
    let (across, depth) = (SPARSE_VECTORS * lanes, panels.len() / count);
    for first in (0..count).step_by(across) {
        let panel = &panels[first * depth..][..across * depth];
        for (at, &id) in ids.iter().enumerate() {
            let mut sums = [T::splat(simd, T::ZERO); SPARSE_VECTORS];
            for &(slot, value) in rows.frequent(id) {
                let (line, value) =
                    (&panel[slot as usize * across..][..across], T::splat(simd, value));
                for (part, sum) in sums.iter_mut().enumerate() {
                    *sum = T::fma(simd, value, T::load(simd, &line[part * lanes..]), *sum);
                }
            }
            let out = &mut out[at * count + first..][..across];
            for (part, sum) in sums.into_iter().enumerate() {
                T::store(simd, &mut out[part * lanes..], sum);
            }
        }
    }
}
