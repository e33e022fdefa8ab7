//! A plain matrix of results.

use crate::Result;
use crate::error::ensure;

/// A dense matrix of `f64`, stored by rows.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Matrix {
    rows: usize,
    columns: usize,
    values: Vec<f64>,
}

impl Matrix {
    /// A matrix from its values, row after row.
    pub fn new(rows: usize, columns: usize, values: Vec<f64>) -> Result<Self> {
        let count = values.len();
        let fits = rows.checked_mul(columns) == Some(count);
        ensure!(fits, Input, "{count} values do not make {rows} rows of {columns}");
        Ok(Self { rows, columns, values })
    }

    /// A matrix of zeros.
    pub fn zeros(rows: usize, columns: usize) -> Self {
        Self { rows, columns, values: vec![0.0; rows * columns] }
    }

    /// The number of rows.
    pub fn rows(&self) -> usize {
        self.rows
    }

    /// The number of columns.
    pub fn columns(&self) -> usize {
        self.columns
    }

    /// One row. Panics if there is no such row.
    pub fn row(&self, row: usize) -> &[f64] {
        &self.values[row * self.columns..][..self.columns]
    }

    /// One row, to change. Panics if there is no such row.
    pub fn row_mut(&mut self, row: usize) -> &mut [f64] {
        &mut self.values[row * self.columns..][..self.columns]
    }

    /// A copy of one column. Panics if there is no such column.
    pub fn column(&self, column: usize) -> Vec<f64> {
        (0..self.rows).map(|row| self.row(row)[column]).collect()
    }

    /// All values, row after row.
    pub fn values(&self) -> &[f64] {
        &self.values
    }

    /// A copy of some rows.
    pub(crate) fn select(&self, rows: &[usize]) -> Self {
        let values = rows.iter().flat_map(|&row| self.row(row)).copied().collect();
        Self { rows: rows.len(), columns: self.columns, values }
    }

    /// Adds the rows of a matrix of the same width.
    pub(crate) fn append_rows(&mut self, more: &Self) {
        debug_assert_eq!(self.columns, more.columns);
        self.values.extend(&more.values);
        self.rows += more.rows;
    }

    /// Takes away the rows from `at` on, and returns them.
    pub(crate) fn split_off(&mut self, at: usize) -> Self {
        let at = at.min(self.rows);
        let values = self.values.split_off(at * self.columns);
        let rows = std::mem::replace(&mut self.rows, at) - at;
        Self { rows, columns: self.columns, values }
    }

    pub(crate) fn values_mut(&mut self) -> &mut [f64] {
        &mut self.values
    }

    /// All values, row after row.
    pub fn into_values(self) -> Vec<f64> {
        self.values
    }
}
