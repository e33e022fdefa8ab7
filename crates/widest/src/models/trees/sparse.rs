//! The entries that sparse columns have in one node.

use std::ops::Range;

use super::columns::{BinnedColumns, Entry};
use super::search::{Sample, in_batches};

/// A large node reads the columns that it draws and skips other nodes' rows. A small one, or one
/// that draws most columns, reads its own rows and sorts their entries by column.
#[derive(Default)]
pub(super) struct NodeEntries {
    /// Each row's position among the tree's samples.
    places: Vec<u32>,
    node: Range<usize>,
    by_row: bool,
    /// If the rows were read, the columns that they have, and each column's part of `entries`.
    pub(super) touched: Vec<u32>,
    spans: Vec<Range<u32>>,
    entries: Vec<Entry>,
}

impl NodeEntries {
    /// For dense columns it holds nothing and does nothing.
    pub(super) fn new(data: &BinnedColumns) -> Self {
        let (rows, columns) = (data.by_row.len(), data.columns.len());
        let spans = vec![0..0; if rows > 0 { columns } else { 0 }];
        Self { places: vec![u32::MAX; rows], spans, ..Self::default() }
    }

    /// Records that these samples are now at positions `start` and up among the tree's.
    pub(super) fn place(&mut self, samples: &[Sample], start: usize) {
        if !self.places.is_empty() {
            samples.iter().zip(start as u32..).for_each(|(s, at)| self.places[s.row as usize] = at);
        }
    }

    /// Starts on the node whose samples begin at position `start`, and tells whether it read the rows.
    pub(super) fn start(
        &mut self,
        data: &BinnedColumns,
        samples: &[Sample],
        start: usize,
        draws: usize,
    ) -> bool {
        if self.places.is_empty() {
            return false;
        }
        self.touched.drain(..).for_each(|column| self.spans[column as usize] = 0..0);
        self.node = start..start + samples.len();
        // An entry costs about four times as much by row as by column.
        self.by_row = 4 * samples.len() * data.columns.len() < draws * data.by_row.len();
        if !self.by_row {
            return false;
        }
        for entry in samples.iter().flat_map(|sample| &data.by_row[sample.row as usize]) {
            let span = &mut self.spans[entry.at as usize];
            if span.end == 0 {
                self.touched.push(entry.at);
            }
            span.end += 1;
        }
        let mut end = 0;
        for &column in &self.touched {
            end += std::mem::replace(&mut self.spans[column as usize], end..end).end;
        }
        self.entries.resize(self.entries.len().max(end as usize), Entry::default());
        for (sample, at) in samples.iter().zip(0..) {
            for entry in &data.by_row[sample.row as usize] {
                let span = &mut self.spans[entry.at as usize];
                self.entries[span.end as usize] = Entry { at, code: entry.code };
                span.end += 1;
            }
        }
        true
    }

    /// Whether a column is known, without reading it, to have no entry in the node.
    #[inline(always)]
    pub(super) fn lacks(&self, column: usize) -> bool {
        self.by_row && self.spans[column].is_empty()
    }

    /// The node's part of a column's `entries`, by position in the node.
    #[inline(always)]
    pub(super) fn of(&mut self, column: usize, entries: &[Entry]) -> &[Entry] {
        if self.by_row {
            let Range { start, end } = self.spans[column];
            return &self.entries[start as usize..end as usize];
        }
        self.entries.resize(self.entries.len().max(entries.len()), Entry::default());
        let (start, count) = (self.node.start as u32, self.node.len() as u32);
        let mut found = 0;
        let places = &self.places[..];
        let kept = &mut self.entries[..];
        let placed =
            |entry: &Entry| Entry { at: places[entry.at as usize].wrapping_sub(start), ..*entry };
        in_batches(entries.iter().map(placed), |entry| {
            kept[found] = entry;
            found += usize::from(entry.at < count);
        });
        &self.entries[..found]
    }
}
