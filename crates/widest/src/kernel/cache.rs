//! Whole rows of a kernel matrix, kept from their first use for as long as the budget has room.

use std::sync::OnceLock;

use super::RowValues;
use super::panels::Panels;
use crate::Context;
use crate::compute::Reservation;
use crate::compute::simd::{Level, Real, dispatch};
use crate::compute::vector::add_rows;

pub(super) struct Cache<T> {
    /// Every position of the matrix, to compute rows against.
    pub(super) panels: Panels<T>,
    rows: Vec<OnceLock<(KernelRow<T>, Reservation)>>,
    _memory: Reservation,
}

impl<T: Real> Cache<T> {
    pub(super) fn new(panels: Panels<T>, size: usize, cx: &Context) -> Self {
        let _memory = cx.reserve(panels.bytes());
        Self { panels, rows: (0..size).map(|_| OnceLock::new()).collect(), _memory }
    }

    pub(super) fn get(&self, position: u32) -> Option<&KernelRow<T>> {
        self.rows[position as usize].get().map(|(row, _)| row)
    }

    /// Keeps the row, or hands it back if the budget is spent.
    pub(super) fn keep(
        &self,
        position: u32,
        row: KernelRow<T>,
        cx: &Context,
    ) -> Option<KernelRow<T>> {
        let Some(memory) = cx.try_reserve(row.bytes()) else { return Some(row) };
        // Another thread may have computed the same row meanwhile.
        let _ = self.rows[position as usize].set((row, memory));
        None
    }
}

/// With a narrow RBF kernel most values are zero, and reading them would be most of the work.
pub(super) enum KernelRow<T> {
    Dense(Vec<T>),
    Sparse(Vec<(u32, T)>),
}

impl<T: Real> KernelRow<T> {
    pub(super) fn new(values: Vec<T>, level: Level) -> Self {
        let count =
            dispatch!(level, |_simd| values.iter().map(|&v| u32::from(v != T::ZERO)).sum::<u32>())
                as usize;
        if 4 * count > values.len() {
            return Self::Dense(values);
        }
        let mut entries = vec![(0, T::ZERO); count + 1];
        let mut filled = 0;
        for (position, value) in (0..).zip(values) {
            entries[filled] = (position, value);
            filled += usize::from(value != T::ZERO);
        }
        entries.truncate(count);
        Self::Sparse(entries)
    }

    pub(super) fn values(&self) -> RowValues<'_, T> {
        match self {
            Self::Dense(values) => RowValues::Dense(values),
            Self::Sparse(entries) => RowValues::Sparse(entries),
        }
    }

    fn bytes(&self) -> usize {
        match self {
            Self::Dense(values) => size_of_val(&values[..]),
            Self::Sparse(entries) => size_of_val(&entries[..]),
        }
    }

    /// Writes the values at `positions`. `zeros` is a row of zeros, and is left so.
    pub(super) fn gather(&self, positions: &[u32], zeros: &mut [T], out: &mut [T]) {
        let mut pick = |row: &[T]| {
            out.iter_mut().zip(positions).for_each(|(out, &at)| *out = row[at as usize])
        };
        match self {
            Self::Dense(values) => pick(values),
            Self::Sparse(entries) => {
                entries.iter().for_each(|&(at, value)| zeros[at as usize] = value);
                pick(zeros);
                entries.iter().for_each(|&(at, _)| zeros[at as usize] = T::ZERO);
            }
        }
    }

    /// out += Σ factor × row, over the columns from `first` on.
    pub(super) fn add_all(rows: &[(&Self, f64)], first: usize, out: &mut [f64], level: Level) {
        let mut dense = Vec::with_capacity(rows.len());
        for &(row, factor) in rows {
            match row {
                Self::Dense(values) => dense.push((&values[..], factor)),
                Self::Sparse(entries) => {
                    let skipped = if first == 0 {
                        0
                    } else {
                        entries.partition_point(|entry| (entry.0 as usize) < first)
                    };
                    for &(at, value) in &entries[skipped..] {
                        let Some(sum) = out.get_mut(at as usize - first) else { break };
                        *sum += factor * value.widen();
                    }
                }
            }
        }
        dispatch!(level, |simd| add_rows(simd, &dense, first, out));
    }
}
