//! Rows and centres in the kernel engine's layout, and their exact distances.

use crate::compute::simd::{Real, Simd, dispatch};
use crate::compute::vector::dot;
use crate::data::Row;
use crate::error::ensure;
use crate::kernel::{ConvertedRows, Distances, PackedRows};
use crate::models::shared::rows::copy_row;
use crate::{Context, Features, Matrix, Result};

/// Rows whose lower bounds stay in the cache while they are read.
const TILE_ROWS: usize = 24;

/// All rows of some features, to be measured against centres a block at a time.
pub(super) struct PointSet<'a> {
    pub(super) features: &'a Features<'a>,
    pub(super) distances: Distances,
    pub(super) block_rows: usize,
}

/// Consecutive rows of a [`PointSet`].
pub(super) struct RowBlock {
    pub(super) first: usize,
    pub(super) converted: ConvertedRows,
    /// Each row's distance from the origin.
    pub(super) lengths: Vec<f64>,
}

pub(super) struct Centres {
    pub(super) matrix: Matrix,
    /// Each centre's squared norm.
    pub(super) norms: Vec<f64>,
    pub(super) converted: ConvertedRows,
    pub(super) packed_rows: PackedRows,
}

impl<'a> PointSet<'a> {
    pub(super) fn new(features: &'a Features<'a>, cx: &Context) -> Result<Self> {
        cx.check()?;
        let distances = Distances::new(features, &Vec::from_iter(0..features.rows()), cx.simd)?;
        let block_rows = if distances.cost() < 64.0 { 3072 } else { 384 };
        Ok(Self { features, distances, block_rows })
    }

    pub(super) fn block_count(&self) -> usize {
        self.features.rows().div_ceil(self.block_rows)
    }

    pub(super) fn block(&self, index: usize, cx: &Context) -> Result<RowBlock> {
        cx.check()?;
        let first = index * self.block_rows;
        let rows = Vec::from_iter(first..self.features.rows().min(first + self.block_rows));
        let converted = self.distances.convert(self.features, &rows);
        let mut lengths = Vec::with_capacity(rows.len());
        dispatch!(cx.simd, |simd| {
            for &row in &rows {
                let norm = match self.features.row(row) {
                    Row::Single(values) => {
                        // Only the rough size matters, unless `f32` cannot hold it.
                        f64::from(dot(simd, values, values)).min(1e77)
                    }
                    Row::Double(values) | Row::Sparse(_, values) => dot(simd, values, values),
                };
                lengths.push(norm.sqrt());
            }
        });
        let bounded = lengths.iter().all(|&length| length < 1e140);
        ensure!(bounded, Numerical, "distances overflow on this data: scale the features");
        Ok(RowBlock { first, converted, lengths })
    }

    pub(super) fn blocks(&self, cx: &Context) -> Result<Vec<RowBlock>> {
        cx.map(self.block_count(), |index| self.block(index, cx)).into_iter().collect()
    }

    pub(super) fn centres(&self, matrix: Matrix, cx: &Context) -> Result<Centres> {
        let count = matrix.rows();
        let features = Features::dense(matrix.values(), matrix.columns())?;
        let converted = self.distances.convert(&features, &Vec::from_iter(0..count));
        let packed_rows = self.distances.pack(&converted, &Vec::from_iter(0..count as u32));
        Ok(Centres { norms: norms(&matrix, cx), matrix, converted, packed_rows })
    }

    /// Copies of some rows, with every column.
    pub(super) fn rows(&self, rows: &[usize]) -> Matrix {
        let mut matrix = Matrix::zeros(rows.len(), self.features.columns());
        for (at, &row) in rows.iter().enumerate() {
            copy_row(self.features.row(row), matrix.row_mut(at));
        }
        matrix
    }
}

impl RowBlock {
    /// Every row's position in the block.
    pub(super) fn ids(&self) -> Vec<u32> {
        (0..self.lengths.len() as u32).collect()
    }
}

impl Centres {
    pub(super) fn count(&self) -> usize {
        self.matrix.rows()
    }

    /// The squared distance from a row to one centre.
    #[inline(always)]
    pub(super) fn exact<S: Simd>(&self, simd: S, row: Row, centre: usize) -> f64 {
        squared_distance(simd, row, self.matrix.row(centre), self.norms[centre])
    }

    /// Calls `take(ids, lower_bounds)` on runs of `ids`, with a lower bound for each of them and
    /// each lane.
    pub(super) fn for_each_tile(
        &self,
        rows: &ConvertedRows,
        ids: &[u32],
        take: &mut dyn FnMut(&[u32], &[f32]),
    ) {
        let lanes = self.packed_rows.lanes();
        let mut lower_bounds = vec![0.0; TILE_ROWS.min(ids.len()) * lanes];
        for ids in ids.chunks(TILE_ROWS) {
            let lower_bounds = &mut lower_bounds[..ids.len() * lanes];
            self.packed_rows.lower_bounds(rows, ids, 0..lanes, lower_bounds);
            take(ids, lower_bounds);
        }
    }
}

/// Each row's squared norm.
pub(super) fn norms(matrix: &Matrix, cx: &Context) -> Vec<f64> {
    let norm = |row: &[f64]| dispatch!(cx.simd, |simd| dot(simd, row, row));
    (0..matrix.rows()).map(|row| norm(matrix.row(row))).collect()
}

/// ‖row − point‖² from differences, given the point's squared `norm`. A sparse row may be longer.
#[inline(always)]
pub(super) fn squared_distance<S: Simd>(simd: S, row: Row, point: &[f64], norm: f64) -> f64 {
    let (columns, values) = match row {
        Row::Single(values) => return squared_differences(simd, values, point),
        Row::Double(values) => return squared_differences(simd, values, point),
        Row::Sparse(columns, values) => (columns, values),
    };
    let mut stored = 0.0;
    let mut elsewhere = norm;
    for (&column, value) in columns.iter().zip(values) {
        let other = point.get(column as usize).copied().unwrap_or(0.0);
        stored += (value - other) * (value - other);
        elsewhere -= other * other;
    }
    if stored + elsewhere < 1e-4 * norm {
        // The subtraction has cancelled, so the other columns are added up instead.
        let mut start = 0;
        elsewhere = 0.0;
        for end in columns.iter().map(|&column| column as usize).chain([point.len()]) {
            let between = point.get(start..end.min(point.len())).unwrap_or_default();
            elsewhere += dot(simd, between, between);
            start = end + 1;
        }
    }
    stored + elsewhere
}

/// The compiler vectorises it, with the conversion from `f32`.
#[inline(always)]
fn squared_differences<T: Real, S: Simd>(_: S, values: &[T], point: &[f64]) -> f64 {
    let (wide, tail) = values.as_chunks::<16>();
    let (wide_point, tail_point) = point[..values.len()].as_chunks::<16>();
    let mut total = 0.0;
    if !wide.is_empty() {
        let mut sums = [0.0; 16];
        for (values, point) in wide.iter().zip(wide_point) {
            for lane in 0..16 {
                let difference = values[lane].widen() - point[lane];
                sums[lane] += difference * difference;
            }
        }
        total = sums.iter().sum();
    }
    for (value, other) in tail.iter().zip(tail_point) {
        total += (value.widen() - other) * (value.widen() - other);
    }
    total
}
