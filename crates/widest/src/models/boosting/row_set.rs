//! The rows of a node, as bits. One comparison of 64 codes divides 64 rows.

use super::columns::Codes;
use crate::compute::bytes::{ByteSet, ByteTests};

/// Some of the 64 rows from 64 × `index` on.
#[derive(Clone, Copy, Default)]
pub(super) struct Word {
    pub(super) index: u32,
    pub(super) bits: u64,
}

/// The words that are not empty, by rising index.
pub(super) type RowSet = Vec<Word>;

/// Which codes go left.
#[derive(Clone, Copy, Debug)]
pub(super) enum CodeRule {
    /// Those from 1 to `last`, and perhaps a blank.
    UpTo { last: u8, missing_left: bool },
    /// These, of which none is a blank.
    Among(ByteSet),
}

impl CodeRule {
    fn goes_right(&self, code: u8) -> bool {
        match *self {
            Self::UpTo { missing_left, .. } if code == 0 => !missing_left,
            Self::UpTo { last, .. } => code > last,
            Self::Among(set) => !set.contains(code),
        }
    }
}

/// Moves the rows that go right from `rows` to `right`, and counts those that `sample` has.
#[inline(always)]
pub(super) fn divide(
    simd: impl ByteTests,
    rows: &mut RowSet,
    (codes, rule): (&Codes, &CodeRule),
    sample: &[u64],
    right: &mut RowSet,
) -> usize {
    right.resize(rows.len(), Word::default());
    let mut sides = Sides { rows, right, sample, lengths: [0, 0], sampled_right: 0 };
    match (codes, *rule) {
        (Codes::Dense(codes), CodeRule::UpTo { last, missing_left }) => {
            // Taking 1 off makes a blank the largest code.
            let shift = u8::from(!missing_left);
            for at in 0..sides.rows.len() {
                let codes = &codes[sides.rows[at].index as usize];
                sides.put(at, simd.bits(simd.above(codes, shift, last - shift)));
            }
        }
        (Codes::Dense(codes), CodeRule::Among(set)) => {
            for at in 0..sides.rows.len() {
                let codes = &codes[sides.rows[at].index as usize];
                sides.put(at, simd.bits(simd.outside(codes, &set)));
            }
        }
        (Codes::Sparse { entries, zero }, _) => {
            let zeros = if rule.goes_right(*zero) { u64::MAX } else { 0 };
            let mut entries = entries.iter().peekable();
            for at in 0..sides.rows.len() {
                let index = sides.rows[at].index;
                let mut bits = zeros;
                while let Some(&(row, code)) = entries.next_if(|entry| entry.0 / 64 <= index) {
                    let differs = row / 64 == index && rule.goes_right(code) != (zeros != 0);
                    bits ^= u64::from(differs) << (row % 64);
                }
                sides.put(at, bits);
            }
        }
    }
    let Sides { lengths, sampled_right, .. } = sides;
    rows.truncate(lengths[0]);
    right.truncate(lengths[1]);
    sampled_right
}

/// A division in progress. The left words overwrite those that have been read.
struct Sides<'a> {
    rows: &'a mut [Word],
    right: &'a mut [Word],
    sample: &'a [u64],
    lengths: [usize; 2],
    sampled_right: usize,
}

impl Sides<'_> {
    #[inline(always)]
    fn put(&mut self, at: usize, goes_right: u64) {
        let Word { index, bits } = self.rows[at];
        let (left, right) = (bits & !goes_right, bits & goes_right);
        self.rows[self.lengths[0]] = Word { index, bits: left };
        self.right[self.lengths[1]] = Word { index, bits: right };
        self.lengths[0] += usize::from(left != 0);
        self.lengths[1] += usize::from(right != 0);
        self.sampled_right += (right & self.sample[index as usize]).count_ones() as usize;
    }
}

/// Writes `first` plus the position of each bit to the start of `rows`, and returns their number.
/// It writes eight at a time to spare branches, so `rows` needs room for eight more.
#[inline(always)]
pub(super) fn list_rows(first: u32, mut bits: u64, rows: &mut [u32]) -> usize {
    let count = bits.count_ones() as usize;
    for batch in rows.as_chunks_mut::<8>().0 {
        for row in batch {
            *row = first + bits.trailing_zeros();
            bits &= bits.wrapping_sub(1);
        }
        if bits == 0 {
            break;
        }
    }
    count
}
