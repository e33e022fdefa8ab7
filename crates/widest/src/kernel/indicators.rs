//! Columns that hold only 0 and 1, as one-hot categories do, at a byte for each value.
//!
//! Their share of a squared distance is the Hamming distance: ones(a) + ones(b) − 2·common(a, b).
//! That is exact, and a vector counts four times as many lanes in bytes as in `f32`.

use std::ops::Range;

use super::columns::ColumnPositions;
use crate::Features;
use crate::compute::aligned::Aligned;
use crate::compute::simd::{Level, Real, Simd, dispatch};
use crate::data::Row;

/// The lanes of a panel: a few vectors of bytes at any instruction set.
pub(super) const PANEL_LANES: usize = 128;
/// Two rows with at most this many ones each have a distance that fits a byte.
const MOST_ONES: usize = 127;
/// With more columns a panel outgrows the processor's caches, and an inverted index is quicker.
const MOST_COLUMNS: usize = 2048;
/// In multiply-adds: counting one of a row's ones, and turning the counts into distances.
const COST_PER_ONE: f64 = 0.4;
const WIDENING_COST: f64 = 5.0;
/// Running down a sparse row costs this many multiply-adds for each non-zero.
pub(super) const SPARSE_ENTRY_COST: f64 = 1.5;
/// Most tables without such columns show it in a sample this small.
const SAMPLE_ROWS: usize = 64;

/// A data set's columns, split into the indicators and the rest.
pub(super) struct Indicators {
    slots: ColumnPositions,
    /// The column in each slot.
    columns: Vec<u32>,
    /// The other columns that hold a non-zero, rising.
    pub(super) numeric: Vec<u32>,
    /// Multiply-adds for one distance over all columns, roughly.
    pub(super) cost: f64,
    /// The columns that hold only zeros.
    unused: Vec<u32>,
}

impl Indicators {
    /// The split, if it makes distances quicker. It looks at every row, so that any may be packed.
    pub(super) fn find(features: &Features, level: Level) -> Option<Self> {
        if features.columns() > MOST_COLUMNS {
            return None;
        }
        if features.rows() > 2 * SAMPLE_ROWS {
            Self::from_rows(features, features.rows() / SAMPLE_ROWS, level)?;
        }
        Self::from_rows(features, 1, level)
    }

    fn from_rows(features: &Features, step: usize, level: Level) -> Option<Self> {
        let mut ones = vec![0u32; features.columns()];
        let mut nonzeros = ones.clone();
        let mut most_ones = 0;
        dispatch!(level, |_simd| {
            for row in (0..features.rows()).step_by(step) {
                let row_ones = match features.row(row) {
                    Row::Single(row) => count_dense(row, &mut ones, &mut nonzeros),
                    Row::Double(row) => count_dense(row, &mut ones, &mut nonzeros),
                    sparse => count_sparse(sparse, &mut ones, &mut nonzeros),
                };
                most_ones = most_ones.max(row_ones);
            }
        });
        let (used, unused): (Vec<u32>, Vec<u32>) =
            (0..features.columns() as u32).partition(|&column| nonzeros[column as usize] > 0);
        let (indicators, numeric): (Vec<u32>, Vec<u32>) = used
            .into_iter()
            .partition(|&column| ones[column as usize] == nonzeros[column as usize]);
        let rows = features.rows().div_ceil(step) as f64;
        let per_row = |columns: &[u32]| {
            columns.iter().map(|&column| f64::from(nonzeros[column as usize])).sum::<f64>() / rows
        };
        let cost = numeric.len() as f64 + COST_PER_ONE * per_row(&indicators) + WIDENING_COST;
        let dense_cost = (numeric.len() + indicators.len()) as f64;
        let sparse_cost = SPARSE_ENTRY_COST * (per_row(&numeric) + per_row(&indicators));
        let pays = cost < dense_cost && cost < sparse_cost + WIDENING_COST;
        (pays && most_ones as usize <= MOST_ONES).then(|| Self {
            slots: ColumnPositions::new(&indicators),
            columns: indicators,
            numeric,
            unused,
            cost,
        })
    }

    pub(super) fn count(&self) -> usize {
        self.columns.len()
    }

    /// Adds a row's indicator columns to the point in hand. Returns what the row adds to a squared
    /// distance beyond its numeric columns and the Hamming distance.
    #[inline(always)]
    pub(super) fn write(&self, row: Row, out: &mut IndicatorRows) -> f64 {
        let is_written = match row {
            Row::Single(row) => self.write_regular(row, out),
            Row::Double(row) => self.write_regular(row, out),
            Row::Sparse(..) => false,
        };
        let mut outside = 0.0;
        if !is_written {
            row.for_each_nonzero(|column, value| match self.slots.get(column) {
                Some(slot) => outside += out.push(slot, value),
                None if self.numeric.binary_search(&(column as u32)).is_ok() => {}
                None => outside += value * value,
            });
        }
        outside
    }

    /// The same for a dense row like the data set's own, without the branches that zeros and ones
    /// would mispredict. Returns false, and adds nothing, for any other row.
    #[inline(always)]
    fn write_regular<T: Real>(&self, row: &[T], out: &mut IndicatorRows) -> bool {
        if row.len() != self.columns.len() + self.numeric.len() + self.unused.len() {
            return false;
        }
        let mut slots = [0; 256];
        let mut ones: u8 = 0;
        let mut nonzeros = 0;
        for (slot, &column) in (0..).zip(&self.columns) {
            let value = row[column as usize];
            slots[usize::from(ones)] = slot;
            ones = ones.wrapping_add(u8::from(value == T::ONE));
            nonzeros += usize::from(value != T::ZERO);
        }
        let is_regular = nonzeros == usize::from(ones)
            && nonzeros <= MOST_ONES
            && self.unused.iter().all(|&column| row[column as usize] == T::ZERO);
        if is_regular {
            out.ones.extend(&slots[..nonzeros]);
        }
        is_regular
    }
}

/// Adds a row to each column's counts, and returns its number of ones.
#[inline(always)]
fn count_dense<T: Real>(row: &[T], ones: &mut [u32], nonzeros: &mut [u32]) -> u32 {
    let mut row_ones = 0;
    for ((&value, ones), nonzeros) in row.iter().zip(ones).zip(nonzeros) {
        *ones += u32::from(value == T::ONE);
        *nonzeros += u32::from(value != T::ZERO);
        row_ones += u32::from(value == T::ONE);
    }
    row_ones
}

fn count_sparse(row: Row, ones: &mut [u32], nonzeros: &mut [u32]) -> u32 {
    let mut row_ones = 0;
    row.for_each_nonzero(|column, value| {
        ones[column] += u32::from(value == 1.0);
        nonzeros[column] += 1;
        row_ones += u32::from(value == 1.0);
    });
    row_ones
}

/// The indicator columns of some points.
#[derive(Default)]
pub(super) struct IndicatorRows {
    /// The slots that hold 1, point after point, and where each point's slots end.
    ones: Vec<u16>,
    ends: Vec<usize>,
    /// What does not fit the bytes, by rising point. Only a row from elsewhere has any: it may hold
    /// any value in an indicator's column, and any number of ones.
    irregular: Vec<IrregularEntry>,
}

struct IrregularEntry {
    point: u32,
    slot: u16,
    value: f64,
}

impl IndicatorRows {
    /// Adds a non-zero to the point in hand, and returns what it adds to that point's squared norm
    /// beyond the Hamming distance.
    #[inline(always)]
    fn push(&mut self, slot: usize, value: f64) -> f64 {
        let slot = slot as u16;
        if value == 1.0 && self.ones.len() - self.start(self.ends.len()) < MOST_ONES {
            self.ones.push(slot);
            return 0.0;
        }
        self.irregular.push(IrregularEntry { point: self.ends.len() as u32, slot, value });
        value * value
    }

    /// Forgets the irregular values of the point in hand.
    pub(super) fn drop_irregular(&mut self) {
        let point = self.ends.len() as u32;
        self.irregular.truncate(self.irregular.partition_point(|entry| entry.point < point));
    }

    pub(super) fn finish_point(&mut self) {
        self.ends.push(self.ones.len());
    }

    pub(super) fn bytes(&self) -> usize {
        size_of_val(&self.ones[..]) + size_of_val(&self.ends[..])
    }

    #[inline(always)]
    fn start(&self, point: usize) -> usize {
        point.checked_sub(1).map_or(0, |before| self.ends[before])
    }

    #[inline(always)]
    fn ones(&self, point: u32) -> &[u16] {
        &self.ones[self.start(point as usize)..self.ends[point as usize]]
    }

    fn irregular(&self, point: u32) -> impl Iterator<Item = &IrregularEntry> {
        let first = self.irregular.partition_point(|entry| entry.point < point);
        self.irregular[first..].iter().take_while(move |entry| entry.point == point)
    }
}

/// The indicator columns of packed points.
pub(super) struct IndicatorPanels {
    /// Each panel has a line for each slot, with 2 in the lanes that hold a one, and then a line
    /// with each lane's number of ones.
    bytes: Aligned<u8>,
    slots: usize,
}

impl IndicatorPanels {
    pub(super) fn new(rows: &IndicatorRows, ids: &[u32], slots: usize) -> Self {
        let mut bytes = Aligned::filled(ids.len().next_multiple_of(PANEL_LANES) * (slots + 1), 0);
        for (panel, ids) in
            bytes.chunks_exact_mut(PANEL_LANES * (slots + 1)).zip(ids.chunks(PANEL_LANES))
        {
            for (lane, &id) in ids.iter().enumerate() {
                let ones = rows.ones(id);
                ones.iter().for_each(|&slot| panel[usize::from(slot) * PANEL_LANES + lane] = 2);
                panel[slots * PANEL_LANES + lane] = ones.len() as u8;
            }
        }
        Self { bytes, slots }
    }

    pub(super) fn bytes(&self) -> usize {
        self.bytes.len()
    }

    /// Writes `factor` × the Hamming distance to each of `lanes`, in a row of `out` for each of
    /// `ids`.
    pub(super) fn write_distances<T: Real>(
        &self,
        level: Level,
        rows: &IndicatorRows,
        ids: &[u32],
        lanes: Range<usize>,
        factor: T,
        out: &mut [T],
    ) {
        let (lines, _) = self.bytes.as_chunks::<PANEL_LANES>();
        let panels = lines.chunks_exact(self.slots + 1).skip(lanes.start / PANEL_LANES);
        for (panel, first) in panels.zip((0..lanes.len()).step_by(PANEL_LANES)) {
            dispatch!(level, |simd| {
                for (&id, out) in ids.iter().zip(out.chunks_exact_mut(lanes.len())) {
                    let distances = hamming_distances(simd, panel, rows.ones(id));
                    for (out, distance) in out[first..][..PANEL_LANES].iter_mut().zip(distances) {
                        *out = factor * T::from(distance);
                    }
                }
            });
            if rows.irregular.is_empty() {
                continue;
            }
            // Where the point has v and the lane b, (v − b)² = v² + b − 2vb. The norm holds v², and
            // the Hamming distance b.
            for (&id, out) in ids.iter().zip(out.chunks_exact_mut(lanes.len())) {
                for entry in rows.irregular(id) {
                    let line = &panel[usize::from(entry.slot)];
                    for (out, &twice) in out[first..].iter_mut().zip(line) {
                        *out -= factor * T::narrow(entry.value) * T::from(twice);
                    }
                }
            }
        }
    }
}

#[inline(always)]
fn hamming_distances<S: Simd>(
    simd: S,
    panel: &[[u8; PANEL_LANES]],
    ones: &[u16],
) -> [u8; PANEL_LANES] {
    let mut distances = panel[panel.len() - 1];
    let (parts, _) = S::as_mut_simd_u8s(&mut distances);
    for part in parts.iter_mut() {
        *part = simd.add_u8s(*part, simd.splat_u8s(ones.len() as u8));
    }
    for &slot in ones {
        let (line, _) = S::as_simd_u8s(&panel[usize::from(slot)]);
        for (part, &twice) in parts.iter_mut().zip(line) {
            *part = simd.sub_u8s(*part, twice);
        }
    }
    distances
}
