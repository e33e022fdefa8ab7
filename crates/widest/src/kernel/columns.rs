//! Work on sparse rows that costs by the columns in use, however high their indices.
//!
//! Hashed features have a few thousand columns scattered among millions.

use std::collections::HashMap;

use crate::data::Row;
use crate::{Features, Result};

/// An array over this many columns costs too little to be worth avoiding.
const FEW_COLUMNS: usize = 1 << 12;
/// An array is much quicker to look up in than a hash table, so it may be this many times longer
/// than the list of columns that it holds.
const MOST_TABLE_WASTE: usize = 256;

/// The position of each column in a list of some columns.
pub(super) enum ColumnPositions {
    /// By column: one more than its position, or zero if it is not listed.
    Table(Vec<u32>),
    Hashed(HashMap<usize, u32>),
}

impl ColumnPositions {
    pub(super) fn new(columns: &[u32]) -> Self {
        let length = columns.iter().max().map_or(0, |&last| last as usize + 1);
        let columns = columns.iter().map(|&column| column as usize);
        if length > FEW_COLUMNS + MOST_TABLE_WASTE * columns.len() {
            return Self::Hashed(columns.zip(0..).collect());
        }
        let mut table = vec![0; length];
        columns.zip(1..).for_each(|(column, position)| table[column] = position);
        Self::Table(table)
    }

    #[inline(always)]
    pub(super) fn get(&self, column: usize) -> Option<usize> {
        let position = match self {
            Self::Table(table) => table.get(column)?.checked_sub(1)?,
            Self::Hashed(positions) => *positions.get(&column)?,
        };
        Some(position as usize)
    }

    /// Whether `count` listed columns are all those up to the last.
    pub(super) fn has_no_gaps(&self, count: usize) -> bool {
        matches!(self, Self::Table(table) if table.len() == count)
    }
}

/// The columns in which some of these sparse rows have a non-zero, rising, and how many each has.
pub(super) fn sparse_column_counts(features: &Features, rows: &[usize]) -> (Vec<u32>, Vec<u32>) {
    let stored = |&row: &usize| match features.row(row) {
        Row::Sparse(columns, _) => columns.len(),
        _ => features.columns(),
    };
    let entries: usize = rows.iter().map(stored).sum();
    // Sorting costs an entry about as much as a counter costs this many columns.
    const COLUMNS_PER_ENTRY: usize = 16;
    if features.columns() > FEW_COLUMNS + COLUMNS_PER_ENTRY * entries {
        let mut all = Vec::with_capacity(entries);
        for &row in rows {
            features.row(row).for_each_nonzero(|column, _| all.push(column as u32));
        }
        all.sort_unstable();
        return all.chunk_by(|a, b| a == b).map(|run| (run[0], run.len() as u32)).unzip();
    }
    let mut counts = vec![0u32; features.columns()];
    for &row in rows {
        features.row(row).for_each_nonzero(|column, _| counts[column] += 1);
    }
    (0..).zip(counts).filter(|&(_, count)| count > 0).unzip()
}

/// The columns that sparse rows use, for a learner that keeps a number for each column. It works
/// on the [narrowed](Self::narrow) rows, and [widens](Self::widen) its weights at the end.
pub(crate) struct UsedColumns {
    /// Rising. `None` if the rows are left as they are.
    used: Option<Vec<u32>>,
    all: usize,
}

impl UsedColumns {
    /// Drops no column unless the rows are sparse, and use at most half of many columns.
    pub(crate) fn of(features: &Features) -> Self {
        let all = features.columns();
        let used = (features.is_sparse() && all > FEW_COLUMNS).then(|| {
            let rows = Vec::from_iter(0..features.rows());
            let (used, _) = sparse_column_counts(features, &rows);
            // Learners need at least one column.
            if used.is_empty() { vec![0] } else { used }
        });
        Self { used: used.filter(|used| 2 * used.len() <= all), all }
    }

    /// The rows that [`Self::of`] was given, without the unused columns.
    pub(crate) fn narrow<'a>(&self, features: &'a Features) -> Result<Features<'a>> {
        let Some(used) = &self.used else { return Ok(features.view()) };
        let positions = ColumnPositions::new(used);
        let mut starts = vec![0];
        let mut indices = Vec::new();
        let mut values = Vec::new();
        for row in 0..features.rows() {
            features.row(row).for_each_nonzero(|column, value| {
                indices.extend(positions.get(column).map(|position| position as u32));
                values.push(value);
            });
            starts.push(values.len());
        }
        Features::sparse(starts, indices, values, used.len())
    }

    /// A matrix with a row for each used column, as one with a row for every column. The new rows
    /// are zero and never written, so the system gives them no memory.
    pub(crate) fn widen(&self, matrix: Vec<f64>) -> Vec<f64> {
        let Some(used) = &self.used else { return matrix };
        let width = matrix.len() / used.len();
        let mut wide = vec![0.0; self.all * width];
        for (&column, row) in used.iter().zip(matrix.chunks_exact(width)) {
            wide[column as usize * width..][..width].copy_from_slice(row);
        }
        wide
    }
}
