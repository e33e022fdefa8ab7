//! Rows converted to a space's layout and one precision.

use super::Kernel;
use super::indicators::IndicatorRows;
use super::space::{PointLayout, Space};
use crate::Features;
use crate::compute::simd::{Level, Real, dispatch};
use crate::compute::vector::dot;

pub(super) struct Points<'a, T> {
    pub(super) rows: PointRows<'a, T>,
    /// Empty unless the space keeps its 0/1 columns apart.
    pub(super) indicators: IndicatorRows,
    /// What each row adds to its squared distances beyond its products with other rows: its squared
    /// norm or, where differences are used, that of its columns without a slot.
    pub(super) norms: Vec<T>,
    /// The part of that from columns which have no slot.
    pub(super) outside: Vec<T>,
}

pub(super) enum PointRows<'a, T> {
    Dense { width: usize, values: Vec<T> },
    Sparse(SparseRows<T>),
    Unconverted { features: &'a Features<'a>, rows: Vec<usize> },
}

pub(super) struct SparseRows<T> {
    /// Where each row's frequent entries start, then its rare ones, and so on.
    starts: Vec<usize>,
    entries: Vec<(u32, T)>,
}

impl<T> SparseRows<T> {
    #[inline(always)]
    pub(super) fn frequent(&self, point: u32) -> &[(u32, T)] {
        let at = 2 * point as usize;
        &self.entries[self.starts[at]..self.starts[at + 1]]
    }

    #[inline(always)]
    pub(super) fn rare(&self, point: u32) -> &[(u32, T)] {
        let at = 2 * point as usize;
        &self.entries[self.starts[at + 1]..self.starts[at + 2]]
    }

    pub(super) fn all(&self, point: u32) -> &[(u32, T)] {
        let at = 2 * point as usize;
        &self.entries[self.starts[at]..self.starts[at + 2]]
    }
}

impl<'a, T: Real> Points<'a, T> {
    pub(super) fn new(
        features: &'a Features<'a>,
        rows: &[usize],
        space: &Space,
        kernel: &Kernel,
        level: Level,
    ) -> Self {
        // A row whose norm overflows has radial values of zero, but its products could make them
        // NaN. So its values are dropped, and only its norm is kept.
        let is_radial = kernel.is_radial();
        let is_too_far = |norm: T| is_radial && (norm + norm).widen().is_infinite();
        let mut norms = Vec::with_capacity(rows.len());
        let mut indicators = IndicatorRows::default();
        let mut outside_norms = Vec::with_capacity(rows.len());
        let rows = match space.layout {
            PointLayout::Dense { .. } => {
                let width = space.width;
                let differences = space.uses_differences::<T>(kernel);
                let mut values = vec![T::ZERO; rows.len() * width];
                dispatch!(level, |simd| {
                    for (&row, out) in rows.iter().zip(values.chunks_exact_mut(width)) {
                        let row = features.row(row);
                        space.write_dense(row, out);
                        let outside = T::narrow(match &space.indicators {
                            Some(split) => split.write(row, &mut indicators),
                            None => space.squared_norm_outside(row),
                        });
                        let norm =
                            if differences { outside } else { outside + dot(simd, out, out) };
                        if is_too_far(norm) {
                            out.fill(T::ZERO);
                        }
                        norms.push(norm);
                        outside_norms.push(outside);
                    }
                });
                PointRows::Dense { width, values }
            }
            PointLayout::Sparse { frequent } => {
                let mut starts = vec![0];
                let mut entries = Vec::new();
                let mut rare = Vec::new();
                for &row in rows {
                    let mut norm = 0.0;
                    let mut outside = T::ZERO;
                    features.row(row).for_each_nonzero(|column, value| {
                        let value = T::narrow(value);
                        norm += value.widen() * value.widen();
                        if let Some(slot) = space.slot(column) {
                            if slot < frequent { &mut entries } else { &mut rare }
                                .push((slot as u32, value));
                        } else {
                            outside += value * value;
                        }
                    });
                    if is_too_far(T::narrow(norm)) {
                        entries.truncate(starts[starts.len() - 1]);
                        rare.clear();
                    }
                    starts.push(entries.len());
                    entries.append(&mut rare);
                    starts.push(entries.len());
                    norms.push(T::narrow(norm));
                    outside_norms.push(outside);
                }
                PointRows::Sparse(SparseRows { starts, entries })
            }
            PointLayout::Unconverted => {
                norms.resize(rows.len(), T::ZERO);
                PointRows::Unconverted { features, rows: rows.into() }
            }
        };
        Self { rows, indicators, norms, outside: outside_norms }
    }

    /// Every point's index.
    pub(super) fn ids(&self) -> Vec<u32> {
        (0..self.norms.len() as u32).collect()
    }

    pub(super) fn bytes(&self) -> usize {
        match &self.rows {
            PointRows::Dense { values, .. } => size_of_val(&values[..]) + self.indicators.bytes(),
            PointRows::Sparse(rows) => size_of_val(&rows.entries[..]),
            PointRows::Unconverted { .. } => 0,
        }
    }
}

/// A row with all its columns, as a user-supplied kernel takes it.
pub(super) fn to_dense(features: &Features, row: usize, width: usize) -> Vec<f64> {
    let row = features.row(row);
    (0..width).map(|column| row.get(column)).collect()
}
