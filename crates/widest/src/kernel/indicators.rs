//! Columns that hold only 0 and 1, as one-hot categories do, at a byte for each value.
//!
//! Their share of a squared distance is the Hamming distance: ones(a) + ones(b) − 2·common(a, b).
//! That is exact, and a vector counts four times as many lanes in bytes as in `f32`.

use bytemuck::cast;

use super::columns::ColumnPositions;
use super::radial::GROUP;
use crate::compute::aligned::Aligned;
use crate::compute::for_each_chunk_on;
use crate::compute::simd::{Level, Real, Simd, dispatch};
use crate::data::Row;
use crate::{Context, Features};

/// The groups of vectors in a panel, which share the cost of running down a row's ones.
pub(super) const PANEL_GROUPS: usize = 4;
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

/// A byte for each lane of a panel.
type Line<S> = [<S as Simd>::u32s; PANEL_GROUPS];

/// A data set's columns, split into the indicators and the rest.
pub(super) struct Indicators {
    slots: ColumnPositions,
    /// The column in each slot.
    columns: Vec<u32>,
    /// The other columns that hold a non-zero, rising.
    pub(super) numeric: Vec<u32>,
    /// Multiply-adds for one distance over all columns, roughly.
    pub(super) cost: f64,
    /// The mean Hamming distance between two rows.
    pub(super) mean_distance: f64,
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
        let share = |&column: &u32| f64::from(ones[column as usize]) / rows;
        let mean_distance = indicators.iter().map(share).map(|p| 2.0 * p * (1.0 - p)).sum();
        (pays && most_ones as usize <= MOST_ONES).then(|| Self {
            slots: ColumnPositions::new(&indicators),
            columns: indicators,
            numeric,
            unused,
            cost,
            mean_distance,
        })
    }

    pub(super) fn count(&self) -> usize {
        self.columns.len()
    }

    /// Adds a row's indicator columns to `out` as a point. Returns the squared norm of the row's
    /// columns that are neither indicators nor numeric.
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
                Some(slot) => out.push(slot, value),
                None if self.numeric.binary_search(&(column as u32)).is_ok() => {}
                None => outside += value * value,
            });
        }
        out.finish_point();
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
    /// Adds a non-zero to the point in hand.
    #[inline(always)]
    fn push(&mut self, slot: usize, value: f64) {
        let slot = slot as u16;
        if value == 1.0 && self.ones.len() - self.start(self.ends.len()) < MOST_ONES {
            self.ones.push(slot);
        } else {
            self.irregular.push(IrregularEntry { point: self.ends.len() as u32, slot, value });
        }
    }

    fn finish_point(&mut self) {
        self.ends.push(self.ones.len());
    }

    /// Adds the points of `later` after these.
    pub(super) fn append(&mut self, later: Self) {
        if self.ends.is_empty() {
            *self = later;
            return;
        }
        let (points, ones) = (self.ends.len() as u32, self.ones.len());
        let renumbered =
            |entry: IrregularEntry| IrregularEntry { point: points + entry.point, ..entry };
        self.irregular.extend(later.irregular.into_iter().map(renumbered));
        self.ends.extend(later.ends.iter().map(|end| ones + end));
        self.ones.extend(later.ones);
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

    /// A point's Hamming distances to the lanes of a [panel](IndicatorPanels::panel), as bytes.
    #[inline(always)]
    pub(super) fn distances<S: Simd>(&self, simd: S, point: u32, panel: &[Line<S>]) -> Line<S> {
        let ones = self.ones(point);
        let own = simd.splat_u32s(u32::from_ne_bytes([ones.len() as u8; 4]));
        let mut distances = panel[panel.len() - 1];
        for distance in &mut distances {
            *distance = simd.add_u32s(*distance, own);
        }
        for &slot in ones {
            let line = &panel[usize::from(slot)];
            for group in 0..PANEL_GROUPS {
                distances[group] = simd.sub_u32s(distances[group], line[group]);
            }
        }
        distances
    }

    #[inline(always)]
    pub(super) fn has_irregular(&self) -> bool {
        !self.irregular.is_empty()
    }

    fn irregular(&self, point: u32) -> &[IrregularEntry] {
        let first = self.irregular.partition_point(|entry| entry.point < point);
        let end = self.irregular.partition_point(|entry| entry.point <= point);
        &self.irregular[first..end]
    }
}

/// The indicator columns of packed points.
///
/// A vector of bytes serves a group of vectors of numbers: byte k of each number's place belongs to
/// the group's vector k. Shifting and masking then turn the bytes into numbers. They are added as
/// whole words, since what one byte borrows from the next is paid back by the end.
pub(super) struct IndicatorPanels {
    /// Each panel has a line for each slot, with 2 in the lanes that hold a one, and then a line
    /// with each lane's number of ones.
    words: Aligned<u32>,
    slots: usize,
    /// The numbers in a vector, and the words in a number.
    vector_lanes: usize,
    number_words: usize,
}

impl IndicatorPanels {
    pub(super) fn new<T: Real>(
        rows: &IndicatorRows,
        ids: &[u32],
        slots: usize,
        level: Level,
        threads: Option<&Context>,
    ) -> Self {
        let (vector_lanes, number_words) = (level.lanes::<T>(), size_of::<T>() / size_of::<u32>());
        let mut panels = Self { words: Aligned::default(), slots, vector_lanes, number_words };
        let line = panels.line_words();
        let mut words = Aligned::filled(ids.len().div_ceil(panels.lanes()) * (slots + 1) * line, 0);
        for_each_chunk_on(threads, &mut words, (slots + 1) * line, &|index, panel| {
            for (lane, &id) in ids[index * panels.lanes()..].iter().take(panels.lanes()).enumerate()
            {
                let (word, shift) = panels.place(lane);
                let ones = rows.ones(id);
                ones.iter().for_each(|&slot| panel[usize::from(slot) * line + word] |= 2 << shift);
                panel[slots * line + word] |= (ones.len() as u32) << shift;
            }
        });
        panels.words = words;
        panels
    }

    /// The lanes of one panel.
    pub(super) fn lanes(&self) -> usize {
        PANEL_GROUPS * GROUP * self.vector_lanes
    }

    fn line_words(&self) -> usize {
        PANEL_GROUPS * self.vector_lanes * self.number_words
    }

    /// The word of a line that holds a lane of its panel, and the bit where the lane's byte starts.
    fn place(&self, lane: usize) -> (usize, usize) {
        let vector = lane >> self.vector_lanes.ilog2();
        let number = vector / GROUP * self.vector_lanes + (lane & (self.vector_lanes - 1));
        let low_word = if cfg!(target_endian = "big") { self.number_words - 1 } else { 0 };
        (number * self.number_words + low_word, 8 * (vector % GROUP))
    }

    pub(super) fn bytes(&self) -> usize {
        size_of_val(&self.words[..])
    }

    /// The lines of the panel that starts at lane `first`.
    #[inline(always)]
    pub(super) fn panel<T: Real, S: Simd>(&self, first: usize) -> &[Line<S>] {
        let (lines, _) = S::as_simd_u32s(&self.words).0.as_chunks();
        let index = first / (PANEL_GROUPS * GROUP * T::lanes::<S>());
        &lines[index * (self.slots + 1)..][..self.slots + 1]
    }

    /// If the point has irregular values, its squared distances over the indicator columns to the
    /// panel that starts at lane `first`.
    #[cold]
    pub(super) fn irregular_distances<T: Real>(
        &self,
        rows: &IndicatorRows,
        id: u32,
        first: usize,
    ) -> Option<Vec<T>> {
        let (ones, entries) = (rows.ones(id), rows.irregular(id));
        let line = self.line_words();
        let panel = &self.words[first / self.lanes() * (self.slots + 1) * line..];
        let distance = |lane: usize| {
            let (word, shift) = self.place(lane);
            let byte = |slot: usize| f64::from((panel[slot * line + word] >> shift) as u8);
            let twice_common: f64 = ones.iter().map(|&slot| byte(slot.into())).sum();
            let mut hamming = ones.len() as f64 + byte(self.slots) - twice_common;
            let mut squares = 0.0;
            for entry in entries {
                // The Hamming distance took the point to have a zero here.
                let other = byte(entry.slot.into()) / 2.0;
                hamming -= other;
                squares += (entry.value - other).powi(2);
            }
            T::narrow(hamming + squares)
        };
        (!entries.is_empty()).then(|| (0..self.lanes()).map(distance).collect())
    }
}

/// The bytes that belong to vector `part` of their group, as numbers.
#[inline(always)]
pub(super) fn widen<T: Real, S: Simd>(simd: S, bytes: S::u32s, part: usize) -> T::Vector<S> {
    // The lowest bit of this number is worth 1.
    let base = T::splat(simd, T::narrow(1.0 / T::EPSILON));
    let shifted = simd.wrapping_dyn_shr_u32s(bytes, simd.splat_u32s(8 * part as u32));
    let byte = simd.and_u32s(shifted, cast(T::splat(simd, T::from_index(0xFF))));
    T::minus(simd, cast(simd.or_u32s(byte, cast(base))), base)
}
