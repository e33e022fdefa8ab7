//! Weighted sums of kernel values against a fixed set of rows: the work of prediction.

use std::sync::Arc;

use super::panels::Panels;
use super::points::Points;
use super::{Kernel, KernelSource, Space};
use crate::compute::aligned::Aligned;
use crate::compute::simd::{Level, Real, dispatch};
use crate::compute::vector::dot;
use crate::data::Row;
use crate::error::ensure;
use crate::{Context, Features, Matrix, Result};

/// Rows that share their outputs, with a coefficient for each output and row.
pub(crate) struct Terms {
    pub(crate) rows: Vec<usize>,
    /// Outputs × rows.
    pub(crate) coefficients: Matrix,
    /// The column of the result that each output adds to.
    pub(crate) targets: Vec<usize>,
}

/// Functions of the form x ↦ Σ coefficient × K(x, row), evaluated together.
pub(crate) struct Expansion {
    space: Arc<Space>,
    kernel: Kernel,
    level: Level,
    /// Of the rows.
    columns: usize,
    width: usize,
    /// Multiply-adds for one query, roughly.
    cost: f64,
    form: ExpansionForm,
}

enum ExpansionForm {
    Single(Vec<Packed<f32>>),
    Double(Vec<Packed<f64>>),
    /// With a linear kernel each function is one weight vector.
    Weights(Matrix),
}

struct Packed<T> {
    panels: Panels<T>,
    coefficients: Aligned<T>,
    targets: Vec<usize>,
    /// What the kernel values' baseline adds to each output. Empty if they have none.
    baselines: Vec<f64>,
}

impl Expansion {
    /// `width` functions from `terms`, in `f32` if `single`.
    pub(crate) fn new(source: &KernelSource, terms: &[Terms], width: usize, single: bool) -> Self {
        let rows: usize = terms.iter().map(|terms| terms.rows.len()).sum();
        let mut cost = rows as f64 * (source.space.cost + 16.0);
        let weights = width.saturating_mul(source.features.columns());
        let form = if source.kernel == Kernel::Linear && weights as f64 <= cost.max(1e6) {
            cost = width as f64 * source.space.cost;
            ExpansionForm::Weights(Self::weights(source.features, terms, width))
        } else if single {
            ExpansionForm::Single(terms.iter().map(|terms| pack(source, terms)).collect())
        } else {
            ExpansionForm::Double(terms.iter().map(|terms| pack(source, terms)).collect())
        };
        let space = source.space.clone();
        let kernel = source.kernel.clone();
        let columns = source.features.columns();
        Self { space, kernel, level: source.cx.simd, columns, width, cost, form }
    }

    /// The functions' values on a few of the source's own rows, in `f64`. It packs those rows and
    /// streams the terms past them, which spares packing the terms.
    pub(crate) fn evaluate_once(
        source: &KernelSource,
        terms: &[Terms],
        width: usize,
        rows: &[usize],
    ) -> Matrix {
        let queries = source.points::<f64>(rows);
        let panels = source.panels(&queries, &queries.ids());
        let mut out = Matrix::zeros(rows.len(), width);
        for terms in terms {
            for (piece, first) in terms.rows.chunks(96).zip((0..).step_by(96)) {
                let points = source.points(piece);
                let mut values = vec![0.0; piece.len() * rows.len()];
                panels.write_rows(
                    &points,
                    &points.ids(),
                    &mut values.chunks_exact_mut(rows.len()).collect::<Vec<_>>(),
                );
                for query in 0..rows.len() {
                    let column: Vec<f64> =
                        values.iter().copied().skip(query).step_by(rows.len()).collect();
                    for (output, &target) in terms.targets.iter().enumerate() {
                        let coefficients = &terms.coefficients.row(output)[first..];
                        out.row_mut(query)[target] +=
                            dispatch!(source.cx.simd, |simd| dot(simd, &column, coefficients));
                    }
                }
            }
        }
        out
    }

    /// Σ coefficient × row for each function: functions × columns.
    pub(crate) fn weights(features: &Features, terms: &[Terms], width: usize) -> Matrix {
        let mut weights = Matrix::zeros(width, features.columns());
        for Terms { rows, coefficients, targets } in terms {
            for (output, &target) in targets.iter().enumerate() {
                let weights = weights.row_mut(target);
                for (&row, &factor) in
                    rows.iter().zip(coefficients.row(output)).filter(|(_, c)| **c != 0.0)
                {
                    features
                        .row(row)
                        .for_each_nonzero(|column, value| weights[column] += factor * value);
                }
            }
        }
        weights
    }

    /// Evaluates the functions on `rows`, a block at a time in parallel, and returns what `take`
    /// makes of each block's rows × functions. A row's values do not depend on its block.
    pub(crate) fn map_blocks<R: Send>(
        &self,
        features: &Features,
        rows: &[usize],
        cx: &Context,
        take: impl Fn(Matrix) -> R + Sync,
    ) -> Result<Vec<R>> {
        // Enough work to repay a thread's start, and enough rows to repay reading the panels.
        let size = ((2e7 / (self.cost + 100.0)) as usize).clamp(192, 8192).next_multiple_of(48);
        // With hundreds of classes, a block's sums would otherwise take hundreds of megabytes.
        let size = size.min(((1 << 20) / self.width.max(1)).max(6));
        let blocks: Vec<_> = rows.chunks(size).collect();
        let work = |block: usize| cx.check().map(|()| take(self.evaluate(features, blocks[block])));
        cx.map(blocks.len(), work).into_iter().collect()
    }

    /// Checks that the functions can be evaluated on these rows.
    pub(crate) fn check_rows(&self, features: &Features) -> Result<()> {
        features.check_plain()?;
        let given = features.columns();
        let known = self.columns;
        let any_width = features.is_sparse() && self.kernel != Kernel::Precomputed;
        ensure!(
            given == known || any_width,
            Input,
            "the rows have {given} columns, but the model was trained on {known}"
        );
        Ok(())
    }

    /// [`Self::map_blocks`] on all of a user's rows, which may be of the wrong width or overflow.
    pub(crate) fn map_rows<R: Send>(
        &self,
        features: &Features,
        cx: &Context,
        take: impl Fn(Matrix) -> R + Sync,
    ) -> Result<Vec<R>> {
        self.check_rows(features)?;
        let rows: Vec<usize> = (0..features.rows()).collect();
        let blocks = self.map_blocks(features, &rows, cx, |sums| {
            ensure!(
                sums.values().iter().all(|sum| sum.is_finite()),
                Numerical,
                "the kernel overflows on these rows: scale them as the training rows were"
            );
            Ok(take(sums))
        })?;
        blocks.into_iter().collect()
    }

    /// The functions' values on `rows`, on the calling thread.
    pub(crate) fn evaluate(&self, features: &Features, rows: &[usize]) -> Matrix {
        let mut out = Matrix::zeros(rows.len(), self.width);
        match &self.form {
            ExpansionForm::Single(packed) => {
                self.add_packed(packed, features, rows, out.values_mut())
            }
            ExpansionForm::Double(packed) => {
                self.add_packed(packed, features, rows, out.values_mut())
            }
            ExpansionForm::Weights(weights) => {
                let mut widened = Vec::new();
                for (at, &row) in rows.iter().enumerate() {
                    let mut row = features.row(row);
                    if let Row::Single(values) = row {
                        widened.clear();
                        widened.extend(values.iter().map(|&value| f64::from(value)));
                        row = Row::Double(&widened);
                    }
                    for (function, out) in out.row_mut(at).iter_mut().enumerate() {
                        let weights = weights.row(function);
                        match row {
                            Row::Double(row) if row.len() == weights.len() => {
                                *out = dispatch!(self.level, |simd| dot(simd, row, weights));
                            }
                            _ => row.for_each_nonzero(|c, v| {
                                *out += v * weights.get(c).unwrap_or(&0.0)
                            }),
                        }
                    }
                }
            }
        }
        out
    }

    fn add_packed<T: Real>(
        &self,
        packed: &[Packed<T>],
        features: &Features,
        rows: &[usize],
        out: &mut [f64],
    ) {
        let points = Points::new(features, rows, &self.space, &self.kernel, self.level);
        let ids = points.ids();
        for Packed { panels, coefficients, targets, baselines } in packed {
            panels.add_sums(&points, &ids, coefficients, targets, out);
            for (&target, baseline) in targets.iter().zip(baselines) {
                out.chunks_exact_mut(self.width).for_each(|row| row[target] += baseline);
            }
        }
    }
}

fn pack<T: Real>(source: &KernelSource, terms: &Terms) -> Packed<T> {
    let points = source.points(&terms.rows);
    let panels = source.panels(&points, &points.ids());
    let mut coefficients = Aligned::zeros(terms.targets.len() * panels.lanes);
    for (output, out) in coefficients.chunks_exact_mut(panels.lanes.max(1)).enumerate() {
        out.iter_mut()
            .zip(terms.coefficients.row(output))
            .for_each(|(out, &c)| *out = T::narrow(c));
    }
    let shifted = if source.baseline::<T>() == 0.0 { 0 } else { terms.targets.len() };
    let baselines =
        (0..shifted).map(|output| terms.coefficients.row(output).iter().sum()).collect();
    Packed { panels, coefficients, targets: terms.targets.clone(), baselines }
}
