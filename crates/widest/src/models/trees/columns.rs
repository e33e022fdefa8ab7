//! The training rows by column, coded once for all trees.

use super::bins::Bins;
use crate::data::Row;
use crate::{Context, Features, Result};

/// Dense columns are read this many at a time, to use all of each cache line.
const BLOCK: usize = 32;
const BLOCK_VALUES: usize = 1 << 22;

/// The bytes that stay in a core's own cache.
const CACHE: usize = 1 << 18;

/// Sparse rows with more than this share of their values stored are coded as dense ones.
const SPARSE_SHARE: f64 = 0.1;

/// One feature that is not constant.
pub(super) struct BinnedColumn {
    pub(super) feature: u32,
    pub(super) is_category: bool,
    pub(super) bins: Bins,
    pub(super) codes: Codes,
}

/// A code, and the row or the column that has it.
#[derive(Clone, Copy, Default)]
pub(super) struct Entry {
    pub(super) at: u32,
    pub(super) code: u32,
}

pub(super) enum Codes {
    Narrow(Vec<u8>),
    Wide(Vec<u32>),
    /// Rows that are not listed have the code `zero`.
    Sparse {
        entries: Vec<Entry>,
        zero: u32,
    },
}

pub(super) struct BinnedColumns {
    pub(super) columns: Vec<BinnedColumn>,
    /// If the columns are sparse, each row's entries by column. Otherwise it is empty.
    pub(super) by_row: Vec<Vec<Entry>>,
    /// The narrow codes again, row after row, if they are too many for the cache.
    row_major: Vec<u8>,
}

impl BinnedColumns {
    /// The narrow codes by row, if a node of so many rows reads those faster. By column, each of a
    /// small node's codes is in a cache line of its own. By row, its subtree shares the lines.
    #[inline(always)]
    pub(super) fn row_major_for(&self, rows: usize) -> Option<&[u8]> {
        let bytes = rows * self.columns.len();
        (!self.row_major.is_empty() && (bytes <= CACHE || 64 * bytes <= self.row_major.len()))
            .then_some(&self.row_major)
    }
}

fn row_major(columns: &[BinnedColumn], rows: usize, cx: &Context) -> Vec<u8> {
    let narrow = columns.iter().filter(|column| matches!(column.codes, Codes::Narrow(_))).count();
    if narrow * rows <= 2 * CACHE || 2 * narrow < columns.len() {
        return Vec::new();
    }
    let mut all = vec![0; columns.len() * rows];
    cx.for_each_chunk(&mut all, 256 * columns.len(), |block, all| {
        for (at, column) in columns.iter().enumerate() {
            if let Codes::Narrow(codes) = &column.codes {
                let cells = all[at..].iter_mut().step_by(columns.len());
                cells.zip(&codes[256 * block..]).for_each(|(cell, &code)| *cell = code);
            }
        }
    });
    all
}

/// The rows of `features` to code, which are numbered from 0 in the result.
pub(super) struct ColumnBinner<'a> {
    pub(super) features: &'a Features<'a>,
    pub(super) rows: &'a [usize],
    pub(super) weights: &'a [f64],
    pub(super) most_bins: usize,
}

impl ColumnBinner<'_> {
    pub(super) fn coded(&self, cx: &Context) -> Result<BinnedColumns> {
        let columns =
            if self.features.is_sparse() { self.of_sparse(cx)? } else { self.of_dense(cx)? };
        let mut by_row = Vec::new();
        for (column, at) in columns.iter().zip(0..) {
            if let Codes::Sparse { entries, .. } = &column.codes {
                by_row.resize(self.rows.len(), Vec::new());
                entries
                    .iter()
                    .for_each(|entry| by_row[entry.at as usize].push(Entry { at, ..*entry }));
            }
        }
        Ok(BinnedColumns { row_major: row_major(&columns, self.rows.len(), cx), columns, by_row })
    }

    fn of_dense(&self, cx: &Context) -> Result<Vec<BinnedColumn>> {
        let width = self.features.columns();
        let count = self.rows.len();
        let size = BLOCK.min(width.div_ceil(cx.threads())).min(BLOCK_VALUES.div_ceil(count));
        let blocks = cx.run_jobs(width.div_ceil(size), usize::MAX, |block| {
            let span = block * size..width.min((block + 1) * size);
            let mut values = vec![0.0; span.len() * count];
            for (at, &row) in self.rows.iter().enumerate() {
                let mut put = |column: usize, value: f64| values[column * count + at] = value;
                match self.features.row(row) {
                    Row::Single(row) => {
                        row[span.clone()].iter().enumerate().for_each(|(c, &x)| put(c, x.into()));
                    }
                    Row::Double(row) => {
                        row[span.clone()].iter().enumerate().for_each(|(c, &x)| put(c, x));
                    }
                    row => span.clone().enumerate().for_each(|(c, at)| put(c, row.get(at))),
                }
            }
            let each = span.zip(values.chunks(count));
            each.map(|(feature, values)| cx.check().map(|()| self.dense(feature, values))).collect()
        })?;
        Ok(blocks.into_iter().flat_map(|block: Vec<_>| block).flatten().collect())
    }

    fn of_sparse(&self, cx: &Context) -> Result<Vec<BinnedColumn>> {
        let mut cells = Vec::new();
        for (&row, at) in self.rows.iter().zip(0u32..) {
            self.features.row(row).for_each_nonzero(|column, x| cells.push((column as u32, at, x)));
        }
        cells.sort_by_key(|cell| cell.0);
        let columns: Vec<_> = cells.chunk_by(|a, b| a.0 == b.0).collect();
        let stores_densely =
            cells.len() as f64 > SPARSE_SHARE * (columns.len() * self.rows.len()) as f64;
        let total: f64 = self.weights.iter().sum();
        let code = |cells: &&[(u32, u32, f64)]| {
            if !stores_densely {
                return self.sparse(cells, total);
            }
            let mut values = vec![0.0; self.rows.len()];
            cells.iter().for_each(|&(_, row, value)| values[row as usize] = value);
            self.dense(cells[0].0 as usize, &values)
        };
        let blocks: Vec<_> = columns.chunks(BLOCK).collect();
        let code_block = |block: usize| Ok(Vec::from_iter(blocks[block].iter().filter_map(code)));
        Ok(cx.run_jobs(blocks.len(), usize::MAX, code_block)?.into_iter().flatten().collect())
    }

    fn dense(&self, feature: usize, values: &[f64]) -> Option<BinnedColumn> {
        self.column(feature, values, self.weights, |bins, codes| match bins.count() {
            ..=256 => Codes::Narrow(codes.iter().map(|&code| code as u8).collect()),
            _ => Codes::Wide(codes),
        })
    }

    fn sparse(&self, cells: &[(u32, u32, f64)], total: f64) -> Option<BinnedColumn> {
        let each = cells.iter().map(|&(_, row, value)| (value, self.weights[row as usize]));
        let (mut values, mut weights): (Vec<_>, Vec<_>) = each.unzip();
        if cells.len() < self.rows.len() {
            values.push(0.0);
            weights.push((total - weights.iter().sum::<f64>()).max(0.0));
        }
        self.column(cells[0].0 as usize, &values, &weights, |_, codes| Codes::Sparse {
            entries: cells.iter().zip(&codes).map(|(c, &code)| Entry { at: c.1, code }).collect(),
            zero: codes[codes.len() - 1],
        })
    }

    fn column(
        &self,
        feature: usize,
        values: &[f64],
        weights: &[f64],
        store: impl FnOnce(&Bins, Vec<u32>) -> Codes,
    ) -> Option<BinnedColumn> {
        let is_category = self.features.categories().binary_search(&feature).is_ok();
        let most = if is_category { usize::MAX } else { self.most_bins };
        let (bins, codes) = Bins::of(values, weights, most);
        (bins.count() > 1).then(|| BinnedColumn {
            feature: feature as u32,
            is_category,
            codes: store(&bins, codes),
            bins,
        })
    }
}
