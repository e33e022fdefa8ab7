//! Each feature's values as one-byte codes. Code 0 is a blank.

use crate::compute::Order;
use crate::compute::bytes::Bytes;
use crate::compute::random::scramble;
use crate::data::Row;
use crate::models::trees::bins::Bins;
use crate::{Context, Features, Result};

/// The edges of the bins come from about this many rows at most.
const SAMPLE_ROWS: usize = 1 << 16;

/// Dense features are read this many at a time, to use all of each cache line.
const BLOCK: usize = 16;

/// A feature of sparse rows is stored densely if over this share of its values are not zero.
const DENSE_SHARE: f64 = 0.15;

/// The commonest categories, up to this many, get codes. The others count as blanks.
const MOST_CATEGORIES: usize = 255;

/// What the codes from 1 up stand for.
pub(super) enum Coding {
    /// Rising edges. A value's code is 1 more than the number of edges below it.
    Edges(Vec<f64>),
    /// Rising categories. A value's code is 1 more than its position, and 0 if it has none.
    Categories(Vec<u32>),
}

impl Coding {
    /// The number of codes, with that of a blank.
    pub(super) fn bins(&self) -> usize {
        match self {
            Self::Edges(edges) => edges.len() + 2,
            Self::Categories(categories) => categories.len() + 1,
        }
    }

    #[inline]
    pub(super) fn code(&self, value: f64) -> u8 {
        match self {
            _ if value.is_nan() => 0,
            Self::Edges(edges) => 1 + edges.partition_point(|&edge| edge < value) as u8,
            Self::Categories(categories) => match categories.binary_search(&(value as u32)) {
                Ok(at) if f64::from(categories[at]) == value => 1 + at as u8,
                _ => 0,
            },
        }
    }
}

/// One feature that is not constant.
pub(super) struct CodedColumn {
    pub(super) feature: u32,
    pub(super) coding: Coding,
    pub(super) codes: Codes,
}

pub(super) enum Codes {
    /// Every row's, padded to whole lines.
    Dense(Vec<Bytes>),
    /// (row, code) by rising row. The other rows have the code `zero`.
    Sparse { entries: Vec<(u32, u8)>, zero: u8 },
}

impl CodedColumn {
    pub(super) fn is_category(&self) -> bool {
        matches!(self.coding, Coding::Categories(_))
    }
}

/// Codes some rows of `features`, which are numbered from 0 in the result.
pub(super) struct ColumnCoder<'a> {
    pub(super) features: &'a Features<'a>,
    pub(super) rows: &'a [usize],
    /// The weight of each of those rows in placing the edges.
    pub(super) weights: &'a [f32],
    pub(super) most_bins: usize,
    /// A sparse feature with fewer values than this cannot be split on, and is left out.
    pub(super) least_values: usize,
}

impl ColumnCoder<'_> {
    /// The columns, by rising feature.
    pub(super) fn columns(&self, cx: &Context) -> Result<Vec<CodedColumn>> {
        let sample = (0..self.rows.len()).filter(|&at| self.is_sampled(at));
        let sample = Vec::from_iter(sample);
        let blocks = match self.features.is_sparse() {
            true => self.of_sparse(&sample, cx)?,
            false => self.of_dense(&sample, cx)?,
        };
        Ok(blocks.into_iter().flatten().collect())
    }

    fn is_sampled(&self, at: usize) -> bool {
        let rows = self.rows.len();
        self.weights[at] > 0.0
            && (rows <= SAMPLE_ROWS || scramble(at as u64) as usize % rows < SAMPLE_ROWS)
    }

    fn of_dense(&self, sample: &[usize], cx: &Context) -> Result<Vec<Vec<CodedColumn>>> {
        let width = self.features.columns();
        let weights = Vec::from_iter(sample.iter().map(|&at| f64::from(self.weights[at])));
        let size = width.div_ceil(width.div_ceil(BLOCK).next_multiple_of(cx.threads()));
        cx.run_jobs(width.div_ceil(size), usize::MAX, |block| {
            let span = block * size..width.min((block + 1) * size);
            let mut values = vec![0.0; span.len() * sample.len()];
            for (place, &at) in sample.iter().enumerate() {
                let row = self.features.row(self.rows[at]);
                for (offset, feature) in span.clone().enumerate() {
                    values[offset * sample.len() + place] = row.get(feature);
                }
            }
            let mut columns = Vec::new();
            for (offset, feature) in span.enumerate() {
                let values = &values[offset * sample.len()..][..sample.len()];
                let Some((coding, sampled)) = self.coding(feature, values, &weights) else {
                    continue;
                };
                let mut codes = vec![[0; 64]; self.rows.len().div_ceil(64)];
                let flat = codes.as_flattened_mut();
                sample.iter().zip(sampled).for_each(|(&at, code)| flat[at] = code);
                columns.push((feature, coding, codes));
            }
            if sample.len() < self.rows.len() {
                self.code_unsampled(&mut columns, cx)?;
            }
            let column = |(feature, coding, codes): (usize, _, _)| CodedColumn {
                feature: feature as u32,
                coding,
                codes: Codes::Dense(codes),
            };
            Ok(columns.into_iter().map(column).collect())
        })
    }

    fn code_unsampled(
        &self,
        columns: &mut [(usize, Coding, Vec<Bytes>)],
        cx: &Context,
    ) -> Result<()> {
        let mut rows: Vec<(usize, Row)> = Vec::new();
        for (line, part) in self.rows.chunks(64).enumerate() {
            cx.check()?;
            let unsampled = (0..part.len()).filter(|at| !self.is_sampled(64 * line + at));
            rows.clear();
            rows.extend(unsampled.map(|at| (at, self.features.row(part[at]))));
            for (feature, coding, codes) in &mut *columns {
                rows.iter().for_each(|&(at, row)| codes[line][at] = coding.code(row.get(*feature)));
            }
        }
        Ok(())
    }

    fn of_sparse(&self, sample: &[usize], cx: &Context) -> Result<Vec<Vec<CodedColumn>>> {
        let mut cells = Vec::new();
        for (&row, at) in self.rows.iter().zip(0u32..) {
            self.features.row(row).for_each_nonzero(|column, x| cells.push((column as u32, at, x)));
        }
        cells.sort_by_key(|cell| cell.0);
        let columns = cells.chunk_by(|a, b| a.0 == b.0);
        let columns = Vec::from_iter(columns.filter(|cells| cells.len() >= self.least_values));
        let total = sample.iter().map(|&at| f64::from(self.weights[at])).sum();
        let blocks = Vec::from_iter(columns.chunks(BLOCK));
        cx.run_jobs(blocks.len(), usize::MAX, |block| {
            let code = |cells: &&[_]| self.sparse_column(cells, sample.len(), total);
            Ok(blocks[block].iter().filter_map(code).collect())
        })
    }

    /// `cells` are (feature, row, value). The sample has `sampled` rows, of weight `total`.
    fn sparse_column(
        &self,
        cells: &[(u32, u32, f64)],
        sampled: usize,
        total: f64,
    ) -> Option<CodedColumn> {
        let feature = cells[0].0;
        let sample = cells.iter().filter(|cell| self.is_sampled(cell.1 as usize));
        let (mut values, mut weights): (Vec<_>, Vec<_>) =
            sample.map(|&(_, row, value)| (value, f64::from(self.weights[row as usize]))).unzip();
        if values.len() < sampled {
            values.push(0.0);
            weights.push((total - weights.iter().sum::<f64>()).max(0.0));
        }
        let (coding, _) = self.coding(feature as usize, &values, &weights)?;
        let zero = coding.code(0.0);
        let entries = cells.iter().map(|&(_, row, value)| (row, coding.code(value)));
        let codes = if cells.len() as f64 > DENSE_SHARE * self.rows.len() as f64 {
            let mut codes = vec![[zero; 64]; self.rows.len().div_ceil(64)];
            entries.for_each(|(row, code)| codes.as_flattened_mut()[row as usize] = code);
            Codes::Dense(codes)
        } else {
            Codes::Sparse { entries: entries.filter(|&(_, code)| code != zero).collect(), zero }
        };
        Some(CodedColumn { feature, coding, codes })
    }

    /// The coding of a feature with these values, and their codes, unless it is constant.
    fn coding(&self, feature: usize, values: &[f64], weights: &[f64]) -> Option<(Coding, Vec<u8>)> {
        let is_category = self.features.categories().binary_search(&feature).is_ok();
        let blanks =
            usize::from(self.features.is_incomplete() && values.iter().any(|x| x.is_nan()));
        let most = if is_category { usize::MAX } else { self.most_bins + blanks };
        let (bins, ranks) = Bins::of(values, weights, most);
        if bins.count() < 2 {
            return None;
        }
        let count = bins.missing();
        let mut codes = vec![0; count as usize + 1];
        let mut kept = Vec::from_iter(0..count);
        if kept.len() > MOST_CATEGORIES {
            let mut masses = vec![0.0; codes.len()];
            ranks.iter().zip(weights).for_each(|(&rank, weight)| masses[rank as usize] += weight);
            kept.order_by(|&a, &b| masses[b as usize].total_cmp(&masses[a as usize]));
            kept.truncate(MOST_CATEGORIES);
            kept.sort_unstable();
        }
        kept.iter().zip(1..=u8::MAX).for_each(|(&rank, code)| codes[rank as usize] = code);
        let coding = match is_category {
            true => Coding::Categories(kept.iter().map(|&rank| bins.low(rank) as u32).collect()),
            false => Coding::Edges((1..count).map(|rank| bins.between(rank - 1, rank)).collect()),
        };
        Some((coding, ranks.iter().map(|&rank| codes[rank as usize]).collect()))
    }
}
