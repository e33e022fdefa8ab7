//! The training rows, laid out for the passes that the primal solvers make over them.

use std::sync::Mutex;

use super::dense::{Dense, Fill, centred};
use super::sparse::Sparse;
use crate::compute::simd::Real;
use crate::compute::{Reservation, lock, piece_length};
use crate::data::Row;
use crate::models::shared::rows::copy_row;
use crate::{Context, Features, Result};

/// Changes the scores of the rows from the given one on into derivatives, and returns their loss.
pub(super) type Differentiate<'a> = &'a (dyn Fn(usize, &mut [f64]) -> f64 + Sync);

/// The matrix [X 1]. Points and gradients have a row for each of its columns, so the intercepts
/// come last, and a column for each output.
pub(super) trait DesignMatrix: Sync + Send {
    /// Scores every row, lets `differentiate` change the scores in `derivatives`, and writes
    /// [X 1]ᵀ · derivatives to `gradient`. Returns the loss.
    fn pass(
        &self,
        point: &[f64],
        differentiate: Differentiate,
        derivatives: &mut [f64],
        gradient: &mut [f64],
        cx: &Context,
    ) -> f64;

    /// The lower triangle of [X 1]ᵀ · diag(weights) · [X 1].
    fn gram(&self, weights: &[f64], cx: &Context) -> Result<Vec<f64>>;

    /// Σ weight · x and Σ weight · x² for each column of X.
    fn moments(&self, weights: &[f64], cx: &Context) -> Vec<[f64; 2]>;

    /// The rough cost of a pass and of a Gram matrix, in dense multiplications.
    fn costs(&self, outputs: usize) -> (f64, f64);
}

pub(crate) struct Design<'a> {
    pub(super) rows: usize,
    pub(super) columns: usize,
    /// What was subtracted from each column; empty if nothing was.
    pub(super) centre: Vec<f64>,
    /// The relative rounding error of a product.
    pub(super) epsilon: f64,
    /// Set where the columns are so correlated that only a whole Hessian will do. It is measured
    /// on about this many rows.
    pub(super) hessian_rows: Option<usize>,
    pub(super) matrix: Box<dyn DesignMatrix + 'a>,
    _memory: Reservation,
}

/// Sparse storage pays below this share of non-zeros, whichever way the rows arrived.
const SPARSE_BELOW: f64 = 0.08;
/// Single precision is worth having from this many values.
pub(crate) const SINGLE_FROM: usize = 1 << 18;
/// A Hessian from this many is right to about a quarter in every direction.
const HESSIAN_ROWS_PER_COLUMN: usize = 64;

impl<'a> Design<'a> {
    /// `may_centre` says that a free intercept absorbs any shift. `may_round` says that the
    /// tolerance is far above the rounding error of `f32`.
    pub(super) fn new(
        features: Features<'a>,
        rows: &[usize],
        may_centre: bool,
        may_round: bool,
        cx: &Context,
    ) -> Self {
        let columns = features.columns();
        let cells = rows.len().saturating_mul(features.columns());
        let nonzeros = count_nonzeros(&features, rows, cx);
        let design = |centre, epsilon, bytes, matrix| Self {
            rows: rows.len(),
            columns,
            centre,
            epsilon,
            hessian_rows: None,
            matrix,
            _memory: cx.reserve(bytes),
        };
        if (nonzeros as f64) < SPARSE_BELOW * cells as f64 {
            let matrix = Box::new(Sparse::new(&features, rows, nonzeros));
            return design(Vec::new(), f64::EPSILON, 24 * nonzeros, matrix);
        }
        let summary = summarize(&features, rows, cx);
        let centre: Vec<f64> =
            summary.iter().map(|c| if may_centre { c.mean } else { 0.0 }).collect();
        let survives_rounding = |(column, centre): (&ColumnSummary, &f64)| {
            let size = (column.high - centre).max(centre - column.low);
            let spread = if column.high > column.low { column.high - column.low } else { size };
            size == 0.0 || ((1e-9..1e9).contains(&size) && size <= 16.0 * spread)
        };
        let shape = (rows.len(), columns);
        if may_round && cells >= SINGLE_FROM && summary.iter().zip(&centre).all(survives_rounding) {
            let fill = centred::<f32>(features, rows.into(), centre.clone());
            let matrix = Box::new(Dense::new(shape, fill, rows.len(), cx));
            design(centre, f32::EPSILON.into(), 4 * cells, matrix)
        } else {
            let fill = centred::<f64>(features, rows.into(), centre.clone());
            let matrix = Box::new(Dense::new(shape, fill, rows.len(), cx));
            design(centre, f64::EPSILON, 8 * cells, matrix)
        }
    }

    /// Columns that `fill` computes. Rows that the memory budget cannot hold are computed again in
    /// each pass, to the same bits.
    pub(crate) fn computed<T: Real + Into<f64>>(
        (rows, columns): (usize, usize),
        fill: Fill<'a, T>,
        cx: &Context,
    ) -> Self {
        let hold =
            |kept: usize| Some((kept, cx.try_reserve(kept * (columns + 1) * size_of::<T>())?));
        let held = (1..=16).rev().find_map(|sixteenths| hold(rows * sixteenths / 16));
        let (kept, _memory) = held.unwrap_or_else(|| (0, cx.reserve(0)));
        Self {
            rows,
            columns,
            centre: Vec::new(),
            epsilon: T::EPSILON,
            hessian_rows: Some(HESSIAN_ROWS_PER_COLUMN * columns),
            matrix: Box::new(Dense::new((rows, columns), fill, kept, cx)),
            _memory,
        }
    }

    /// The score of every row, for each output of `point`.
    pub(super) fn scores(&self, point: &[f64], cx: &Context) -> Vec<f64> {
        let mut scores = vec![0.0; self.rows * (point.len() / (self.columns + 1))];
        self.matrix.pass(point, &|_, _| 0.0, &mut scores, &mut vec![0.0; point.len()], cx);
        scores
    }
}

/// `work(index, chunk)` in parallel for each run of `size` values, with the results in order.
pub(super) fn map_chunks<R: Send>(
    values: &mut [f64],
    size: usize,
    cx: &Context,
    work: impl Fn(usize, &mut [f64]) -> R + Sync,
) -> Vec<R> {
    let chunks: Vec<_> = values.chunks_mut(size).map(Mutex::new).collect();
    cx.map(chunks.len(), |index| work(index, &mut lock(&chunks[index])))
}

/// Adds the pieces' parts to `total`, in order.
pub(super) fn add_up<T: Copy + Into<f64>>(total: &mut [f64], part: &[T]) {
    total.iter_mut().zip(part).for_each(|(total, &value)| *total += value.into());
}

fn count_nonzeros(features: &Features, rows: &[usize], cx: &Context) -> usize {
    let count = |&row: &usize| match features.row(row) {
        Row::Single(values) => values.iter().filter(|&&value| value != 0.0).count(),
        Row::Double(values) | Row::Sparse(_, values) => {
            values.iter().filter(|&&value| value != 0.0).count()
        }
    };
    let pieces: Vec<_> = rows.chunks(piece_length(rows.len(), features.columns(), 32)).collect();
    cx.map(pieces.len(), |piece| pieces[piece].iter().map(count).sum::<usize>()).iter().sum()
}

pub(super) struct ColumnSummary {
    pub(super) mean: f64,
    low: f64,
    high: f64,
}

pub(super) fn summarize(features: &Features, rows: &[usize], cx: &Context) -> Vec<ColumnSummary> {
    let columns = features.columns();
    let share = 1.0 / rows.len() as f64;
    let pieces: Vec<_> = rows.chunks(piece_length(rows.len(), columns, 32).max(64)).collect();
    let parts = cx.map(pieces.len(), |piece| {
        let [mut values, mut means, mut lows, mut highs] =
            [0.0, 0.0, f64::MAX, f64::MIN].map(|start| vec![start; columns]);
        for &row in pieces[piece] {
            copy_row(features.row(row), &mut values);
            for (((&value, mean), low), high) in
                values.iter().zip(&mut means).zip(&mut lows).zip(&mut highs)
            {
                *mean += share * value;
                *low = if value < *low { value } else { *low };
                *high = if value > *high { value } else { *high };
            }
        }
        (means, lows, highs)
    });
    let column = |at: usize| {
        let low = parts.iter().fold(f64::MAX, |low, part| low.min(part.1[at]));
        let high = parts.iter().fold(f64::MIN, |high, part| high.max(part.2[at]));
        // The clamp makes a constant column exactly zero once centred.
        ColumnSummary {
            mean: parts.iter().map(|part| part.0[at]).sum::<f64>().clamp(low, high),
            low,
            high,
        }
    };
    (0..columns).map(column).collect()
}
