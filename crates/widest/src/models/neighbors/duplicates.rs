//! Equal rows, which the search treats as one point. A table of categories can have thousands.

use bytemuck::cast_slice;

use crate::Features;
use crate::data::Row;

/// The distinct rows, in the order of their first copies.
pub(super) struct Duplicates {
    starts: Vec<usize>,
    rows: Vec<u32>,
}

impl Duplicates {
    pub(super) fn new(features: &Features) -> Self {
        let count = features.rows();
        let bytes = |row: u32| -> [&[u8]; 2] {
            match features.row(row as usize) {
                Row::Single(values) => [cast_slice(values), &[]],
                Row::Double(values) => [cast_slice(values), &[]],
                Row::Sparse(columns, values) => [cast_slice(values), cast_slice(columns)],
            }
        };
        let blank = crc32fast::Hasher::new();
        let hash = |row: u32| {
            let mut hasher = blank.clone();
            bytes(row).into_iter().for_each(|part| hasher.update(part));
            u64::from(hasher.finalize()) << 32 | u64::from(row)
        };
        let mut hashed = Vec::from_iter((0..count as u32).map(hash));
        hashed.sort_unstable();
        // Equal rows that a collision leaves apart still tie in the search.
        let mut firsts = Vec::from_iter(0..count as u32);
        for run in hashed.chunk_by(|a, b| a >> 32 == b >> 32) {
            let first = run[0] as u32;
            let copies = run[1..].iter().map(|&key| key as u32);
            copies
                .filter(|&row| bytes(row) == bytes(first))
                .for_each(|r| firsts[r as usize] = first);
        }
        let mut rows = Vec::from_iter(0..count as u32);
        rows.sort_by_key(|&row| firsts[row as usize]);
        let begins = |at: &usize| rows.get(*at).is_none_or(|&row| firsts[row as usize] == row);
        Self { starts: (0..=count).filter(begins).collect(), rows }
    }

    pub(super) fn count(&self) -> usize {
        self.starts.len() - 1
    }

    /// The rows of one point, rising.
    pub(super) fn of(&self, point: u32) -> &[u32] {
        &self.rows[self.starts[point as usize]..self.starts[point as usize + 1]]
    }

    /// The rows of each point.
    pub(super) fn iter(&self) -> impl Iterator<Item = &[u32]> {
        self.starts.windows(2).map(|span| &self.rows[span[0]..span[1]])
    }
}
