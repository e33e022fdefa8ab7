//! Rows converted to a space's layout and one precision.

use super::Kernel;
use super::indicators::IndicatorRows;
use super::space::{PointLayout, Space};
use crate::compute::for_each_chunk_on;
use crate::compute::simd::{Level, Real, dispatch};
use crate::compute::vector::dot;
use crate::{Context, Features};

/// Values that one parallel task converts or packs.
pub(super) const TASK_VALUES: usize = 1 << 14;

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

/// The dense rows that one task converts, and where they go.
struct DensePart<'a, T> {
    rows: &'a [usize],
    values: &'a mut [T],
    norms: &'a mut [T],
    outside: &'a mut [T],
    indicators: IndicatorRows,
}

impl<T: Real> DensePart<'_, T> {
    fn convert(&mut self, features: &Features, space: &Space, kernel: &Kernel, level: Level) {
        let differences = space.uses_differences::<T>(kernel);
        dispatch!(level, |simd| {
            for (at, out) in self.values.chunks_exact_mut(space.width).enumerate() {
                let row = features.row(self.rows[at]);
                space.write_dense(row, out);
                let outside = T::narrow(match &space.indicators {
                    Some(split) => split.write(row, &mut self.indicators),
                    None => space.squared_norm_outside(row),
                });
                let norm = if differences { outside } else { outside + dot(simd, out, out) };
                if is_too_far(kernel, norm) {
                    out.fill(T::ZERO);
                }
                self.norms[at] = norm;
                self.outside[at] = outside;
            }
        });
    }
}

/// A row whose norm overflows has radial values of zero, but its products could make them NaN. So
/// its values are dropped, and only its norm is kept.
#[inline(always)]
fn is_too_far<T: Real>(kernel: &Kernel, norm: T) -> bool {
    (norm + norm).widen().is_infinite() && kernel.is_radial()
}

impl<'a, T: Real> Points<'a, T> {
    /// With `threads`, dense rows are converted in parallel.
    pub(super) fn new(
        features: &'a Features<'a>,
        rows: &[usize],
        space: &Space,
        kernel: &Kernel,
        level: Level,
        threads: Option<&Context>,
    ) -> Self {
        let mut norms = vec![T::ZERO; rows.len()];
        let mut outside_norms = vec![T::ZERO; rows.len()];
        let mut indicators = IndicatorRows::default();
        let rows = match space.layout {
            PointLayout::Dense { .. } => {
                let width = space.width;
                let mut values = vec![T::ZERO; rows.len() * width];
                let read = width + space.indicators.as_ref().map_or(0, |split| split.count());
                let size = if threads.is_some() { TASK_VALUES / read } else { rows.len() }.max(1);
                let places = (values.chunks_mut(size * width))
                    .zip(norms.chunks_mut(size).zip(outside_norms.chunks_mut(size)));
                let part = |(rows, (values, (norms, outside)))| DensePart {
                    rows,
                    values,
                    norms,
                    outside,
                    indicators: IndicatorRows::default(),
                };
                let mut parts = Vec::from_iter(rows.chunks(size).zip(places).map(part));
                for_each_chunk_on(threads, &mut parts, 1, &|_, part| {
                    part[0].convert(features, space, kernel, level);
                });
                parts.into_iter().for_each(|part| indicators.append(part.indicators));
                PointRows::Dense { width, values }
            }
            PointLayout::Sparse { frequent } => {
                let mut starts = vec![0];
                let mut entries = Vec::new();
                let mut rare = Vec::new();
                for (at, &row) in rows.iter().enumerate() {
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
                    if is_too_far(kernel, T::narrow(norm)) {
                        entries.truncate(starts[starts.len() - 1]);
                        rare.clear();
                    }
                    starts.push(entries.len());
                    entries.append(&mut rare);
                    starts.push(entries.len());
                    norms[at] = T::narrow(norm);
                    outside_norms[at] = outside;
                }
                PointRows::Sparse(SparseRows { starts, entries })
            }
            PointLayout::Unconverted => PointRows::Unconverted { features, rows: rows.into() },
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
