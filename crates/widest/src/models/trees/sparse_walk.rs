//! Sending a block of sparse rows down a tree.
//!
//! A tree on sparse rows is deep, and at nearly every node a row has a zero and follows the crowd.
//! So the rows travel together as a set of bits, and only those that have a value in a node's
//! feature are looked at one by one.

use super::tree::Tree;
use crate::Features;
use crate::compute::random::scramble;

/// The rows of one block.
pub(super) const BLOCK: usize = 64 * WORDS;
const WORDS: usize = 8;

/// A bit for each row of a block.
type RowSet = [u64; WORDS];

/// One feature's values in a block.
#[derive(Clone, Copy, Default)]
struct ColumnValues {
    rows: RowSet,
    /// For each word of `rows`, where its values start among the block's.
    starts: [u32; WORDS],
}

/// A block of rows by column. Its size follows the stored values, whatever their indices.
pub(super) struct SparseBlock {
    rows: usize,
    /// A hash table of (feature, position in `columns`), where position 0 marks a free slot.
    slots: Vec<(u32, u32)>,
    /// The first is empty, and stands for every feature that the block lacks.
    columns: Vec<ColumnValues>,
    values: Vec<f64>,
    waiting: Vec<(usize, RowSet)>,
}

impl SparseBlock {
    /// The rows from `first` on, at most [`BLOCK`] of them.
    pub(super) fn new(features: &Features, first: usize, rows: usize) -> Self {
        let mut entries = Vec::new();
        for row in 0..rows {
            let add = |feature: usize, value: f64| entries.push((feature as u32, row, value));
            features.row(first + row).for_each_nonzero(add);
        }
        let most_columns = entries.len().min(features.columns());
        let mut block = Self {
            rows,
            slots: vec![(0, 0); (2 * most_columns + 1).next_power_of_two()],
            columns: vec![ColumnValues::default()],
            values: vec![0.0; entries.len()],
            waiting: Vec::new(),
        };
        for (feature, row, _) in &mut entries {
            let slot = block.slot(*feature);
            if block.slots[slot].1 == 0 {
                block.slots[slot] = (*feature, block.columns.len() as u32);
                block.columns.push(ColumnValues::default());
            }
            *feature = block.slots[slot].1;
            block.columns[*feature as usize].rows[*row / 64] |= 1 << (*row % 64);
        }
        let mut stored = 0;
        for column in &mut block.columns {
            for (start, word) in column.starts.iter_mut().zip(column.rows) {
                *start = stored;
                stored += word.count_ones();
            }
        }
        for (column, row, value) in entries {
            block.values[block.columns[column as usize].position(row)] = value;
        }
        block
    }

    /// The slot that has this feature, or the free one where it belongs.
    #[inline(always)]
    fn slot(&self, feature: u32) -> usize {
        let mask = self.slots.len() - 1;
        let mut slot = scramble(feature.into()) as usize & mask;
        while self.slots[slot].1 != 0 && self.slots[slot].0 != feature {
            slot = (slot + 1) & mask;
        }
        slot
    }

    /// Writes the leaf that each row reaches.
    #[inline(always)]
    pub(super) fn descend(&mut self, tree: &Tree, leaves: &mut [u32]) {
        let mut all = [0; WORDS];
        for (word, first) in all.iter_mut().zip((0..self.rows).step_by(64)) {
            *word = u64::MAX >> (first + 64).saturating_sub(self.rows);
        }
        self.waiting.push((0, all));
        while let Some((mut at, mut rows)) = self.waiting.pop() {
            while let Some(left) = tree.left(at) {
                let node = tree.nodes[at];
                at = tree.child::<false>(node, 0.0);
                let column = &self.columns[self.slots[self.slot(node.feature)].1 as usize];
                let mut stored = rows;
                stored.iter_mut().zip(column.rows).for_each(|(word, has)| *word &= has);
                if is_empty(&stored) {
                    continue;
                }
                let mut others = [0; WORDS];
                for row in Members::of(&stored) {
                    let child = tree.child::<false>(node, self.values[column.position(row)]);
                    others[row / 64] |= u64::from(child != at) << (row % 64);
                }
                rows.iter_mut().zip(others).for_each(|(word, gone)| *word ^= gone);
                let sibling = 2 * left + 1 - at;
                if is_empty(&rows) {
                    (at, rows) = (sibling, others);
                } else if !is_empty(&others) {
                    self.waiting.push((sibling, others));
                }
            }
            for row in Members::of(&rows) {
                leaves[row] = at as u32;
            }
        }
    }
}

impl ColumnValues {
    /// Where the value of a row that has one is.
    #[inline(always)]
    fn position(&self, row: usize) -> usize {
        let earlier = self.rows[row / 64] & ((1 << (row % 64)) - 1);
        (self.starts[row / 64] + earlier.count_ones()) as usize
    }
}

#[inline(always)]
fn is_empty(rows: &RowSet) -> bool {
    rows.iter().fold(0, |any, word| any | word) == 0
}

/// The rows of a set, in order. It skips empty words without a branch for each.
struct Members<'a> {
    rows: &'a RowSet,
    /// A bit for each word that is still to be read.
    unread: u32,
    first: usize,
    word: u64,
}

impl<'a> Members<'a> {
    #[inline(always)]
    fn of(rows: &'a RowSet) -> Self {
        let unread = (0..WORDS).fold(0, |bits, at| bits | u32::from(rows[at] != 0) << at);
        Self { rows, unread, first: 0, word: 0 }
    }
}

impl Iterator for Members<'_> {
    type Item = usize;

    #[inline(always)]
    fn next(&mut self) -> Option<usize> {
        if self.word == 0 {
            let at = self.unread.trailing_zeros() as usize;
            self.word = *self.rows.get(at)?;
            self.first = 64 * at;
            self.unread &= self.unread - 1;
        }
        let row = self.first + self.word.trailing_zeros() as usize;
        self.word &= self.word - 1;
        Some(row)
    }
}
