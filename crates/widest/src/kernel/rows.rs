//! Rows of kernel values, wherever they are kept, for a solver that reads one at a time.

use crate::compute::aligned::Aligned;
use crate::compute::simd::Real;

/// A dense row is padded with finite values to a multiple of this length.
pub(crate) const ROW_PADDING: usize = 16;
/// Without their baseline, the values of equal rows are all zero. They count as this large.
const LEAST_MAGNITUDE: f64 = 1e-9;

#[derive(Clone, Copy)]
pub(crate) enum RowValues<'a, T> {
    Dense(&'a [T]),
    /// The non-zeros, by rising column.
    Sparse(&'a [(u32, T)]),
}

impl<T: Real> RowValues<'_, T> {
    pub(crate) fn get(&self, column: usize) -> T {
        match self {
            Self::Dense(values) => values[column],
            Self::Sparse(entries) => entries
                .binary_search_by_key(&(column as u32), |entry| entry.0)
                .map_or(T::ZERO, |at| entries[at].1),
        }
    }
}

/// The size of the values among the `chosen` rows and columns as they are held, less `baseline`.
/// Their rounding is relative to it.
pub(super) fn magnitude<T: Real>(
    rows: &[RowValues<T>],
    mut chosen: impl Iterator<Item = usize>,
    baseline: f64,
) -> f64 {
    if baseline == 0.0 {
        return chosen.map(|at| rows[at].get(at).widen().abs()).fold(0.0, f64::max);
    }
    let first = chosen.next().unwrap_or(0);
    chosen.map(|at| -rows[first].get(at).widen()).fold(LEAST_MAGNITUDE, f64::max)
}

/// Gives any of some rows densely.
pub(crate) struct RowReader<'a, T> {
    rows: &'a [RowValues<'a, T>],
    /// The sparse row that was read last, and its dense form.
    entries: &'a [(u32, T)],
    expanded: Aligned<T>,
}

impl<'a, T: Real> RowReader<'a, T> {
    pub(crate) fn new(rows: &'a [RowValues<'a, T>], length: usize) -> Self {
        Self { rows, entries: &[], expanded: Aligned::zeros(length) }
    }

    #[inline(always)]
    pub(crate) fn read(&mut self, row: usize) -> &[T] {
        match self.rows[row] {
            RowValues::Dense(values) => values,
            RowValues::Sparse(entries) => {
                if !std::ptr::eq(entries, self.entries) {
                    self.expand(entries);
                }
                &self.expanded
            }
        }
    }

    #[inline(always)]
    fn expand(&mut self, entries: &'a [(u32, T)]) {
        let expanded = &mut *self.expanded;
        if self.entries.len() * ROW_PADDING > expanded.len() {
            expanded.fill(T::ZERO);
        } else {
            self.entries.iter().for_each(|&(at, _)| expanded[at as usize] = T::ZERO);
        }
        entries.iter().for_each(|&(at, value)| expanded[at as usize] = value);
        self.entries = entries;
    }
}
