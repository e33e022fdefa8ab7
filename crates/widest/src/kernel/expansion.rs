//! Weighted sums of kernel values against a fixed set of rows: the work of prediction.

use std::ops::Range;
use std::sync::Arc;

use super::panels::Panels;
use super::points::Points;
use super::{Kernel, KernelSource, Space};
use crate::compute::aligned::Aligned;
use crate::compute::simd::{Level, Real, dispatch};
use crate::compute::vector::{add_rows, dot};
use crate::data::Row;
use crate::error::ensure;
use crate::{Context, Features, Matrix, Result};

/// Terms that are converted and streamed together, and the most parallel tasks that share them.
const STREAMED_TERMS: usize = 24;
const MOST_TERM_TASKS: usize = 64;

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

    /// The functions' values on some of the source's own rows, in `f64`. It packs those rows and
    /// streams the terms past them, which spares packing the terms.
    pub(crate) fn evaluate_once(
        source: &KernelSource,
        terms: &[Terms],
        width: usize,
        rows: &[usize],
    ) -> Result<Matrix> {
        let cx = source.cx;
        if source.kernel == Kernel::Linear {
            let functions = Self::new(source, terms, width, false);
            let blocks = functions.map_blocks(source.features, rows, cx, Matrix::into_values)?;
            return Matrix::new(rows.len(), width, blocks.concat());
        }
        let queries = source.points::<f64>(rows);
        let panels = source.panels(&queries, &queries.ids());
        let mut out = Matrix::zeros(rows.len(), width);
        for terms in terms {
            let size = terms.rows.len().div_ceil(MOST_TERM_TASKS).next_multiple_of(STREAMED_TERMS);
            let tasks = terms.rows.len().div_ceil(size.max(1));
            let parts = cx.run_jobs(tasks, usize::MAX, |task| {
                let span = task * size..terms.rows.len().min((task + 1) * size);
                stream_terms(source, terms, span, &panels)
            })?;
            for part in parts {
                for (output, &target) in terms.targets.iter().enumerate() {
                    let column = out.values_mut().iter_mut().skip(target).step_by(width);
                    column.zip(part.row(output)).for_each(|(sum, part)| *sum += part);
                }
            }
        }
        Ok(out)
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
        let points = Points::new(features, rows, &self.space, &self.kernel, self.level, None);
        let ids = points.ids();
        for Packed { panels, coefficients, targets, baselines } in packed {
            panels.add_sums(&points, &ids, coefficients, targets, out);
            for (&target, baseline) in targets.iter().zip(baselines) {
                out.chunks_exact_mut(self.width).for_each(|row| row[target] += baseline);
            }
        }
    }
}

/// What a span of the terms adds to each of their outputs, at each lane: outputs × lanes.
fn stream_terms(
    source: &KernelSource,
    terms: &Terms,
    span: Range<usize>,
    panels: &Panels<f64>,
) -> Result<Matrix> {
    let level = source.cx.simd;
    let mut sums = Matrix::zeros(terms.targets.len(), panels.count);
    let mut values = vec![0.0; STREAMED_TERMS * panels.count];
    for first in span.clone().step_by(STREAMED_TERMS) {
        source.cx.check()?;
        let rows = &terms.rows[first..span.end.min(first + STREAMED_TERMS)];
        let points = Points::new(source.features, rows, &source.space, &source.kernel, level, None);
        let mut lines = Vec::from_iter(values.chunks_mut(panels.count.max(1)).take(rows.len()));
        panels.write_rows(&points, &points.ids(), &mut lines);
        for output in 0..terms.targets.len() {
            let factors = terms.coefficients.row(output)[first..].iter().copied();
            let lines = Vec::from_iter(lines.iter().map(|line| &**line).zip(factors));
            dispatch!(level, |simd| add_rows(simd, &lines, 0, sums.row_mut(output)));
        }
    }
    Ok(sums)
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
