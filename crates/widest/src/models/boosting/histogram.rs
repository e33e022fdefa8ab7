//! Sums of packed gradients, by column and code.

use super::columns::{CodedColumn, Codes};
use super::panels::{Group, LANES, Panel, PanelCodes};
use super::row_set::{Word, list_rows};
use crate::compute::aligned::Aligned;
use crate::compute::prefetch::prefetch_at;

/// One code's sums in the eight columns of a group.
pub(super) type Line = [u64; LANES];

/// Rows are gathered this many at a time, and then added to one group after another. At a power of
/// two, the groups' runs would compete for the same places in the cache.
const CHUNK: usize = 2008;

/// Gathering asks for a row's codes and gradient this many rows ahead, unless the panel has so few
/// bytes that it stays in the cache.
const AHEAD: usize = 48;
const CACHE: usize = 1 << 18;

/// The codes that a byte can hold.
const CODES: usize = 256;

/// One node's sums in one panel. A tree that fits several outputs at once has a plane for each.
///
/// Once it is [cumulated](Self::cumulate), a line holds the sums up to and including its code.
#[derive(Default)]
pub(super) struct Histogram {
    /// It ends in spare lines, so that any byte can index any group without a check.
    storage: Aligned<f64>,
    lines: usize,
    /// The sum of all rows, in each plane.
    pub(super) totals: Vec<u64>,
}

/// Working storage for filling histograms.
#[derive(Default)]
pub(super) struct Gathered {
    rows: Vec<u32>,
    gradients: Vec<u64>,
    /// `CHUNK` words for each group.
    words: Vec<u64>,
}

impl Histogram {
    pub(super) fn bytes(panel: &Panel, planes: usize) -> usize {
        size_of::<Line>() * (planes * panel.lines + CODES)
    }

    pub(super) fn clear(&mut self, panel: &Panel, planes: usize) {
        self.storage.reuse(Self::bytes(panel, planes) / size_of::<u64>());
        self.storage[..planes * panel.lines * LANES].fill(0.0);
        self.lines = panel.lines;
        self.totals.clear();
        self.totals.resize(planes, 0);
    }

    #[inline(always)]
    pub(super) fn lines(&self, plane: usize, group: &Group) -> &[Line] {
        let all: &[Line] = bytemuck::cast_slice(&self.storage);
        &all[plane * self.lines + group.first_line..][..group.lines]
    }

    /// The lines from one on.
    #[inline(always)]
    fn lines_from(&mut self, plane: usize, first: usize) -> &mut [Line] {
        &mut bytemuck::cast_slice_mut(&mut self.storage)[plane * self.lines + first..]
    }

    /// Adds the rows of `words` that `sample` has. `packed` has each plane's gradients.
    #[inline(always)]
    pub(super) fn add_rows(
        &mut self,
        panel: &Panel,
        (words, sample): (&[Word], &[u64]),
        packed: &[Vec<u64>],
        gathered: &mut Gathered,
    ) {
        gathered.rows.resize(CHUNK + 8, 0);
        gathered.gradients.resize(CHUNK, 0);
        let mut count = 0;
        for (at, &Word { index, bits }) in words.iter().enumerate() {
            let bits = bits & sample[index as usize];
            count += list_rows(64 * index, bits, &mut gathered.rows[count..]);
            if count > CHUNK - 64 || at + 1 == words.len() {
                self.add_chunk(panel, packed, gathered, std::mem::take(&mut count));
            }
        }
    }

    #[inline(always)]
    fn add_chunk(
        &mut self,
        panel: &Panel,
        packed: &[Vec<u64>],
        gathered: &mut Gathered,
        count: usize,
    ) {
        let Gathered { rows, gradients, words } = gathered;
        let (rows, gradients) = (&rows[..count], &mut gradients[..count]);
        if let PanelCodes::Dense(codes) = &panel.codes {
            words.resize(words.len().max(panel.groups.len() * CHUNK), 0);
            let words = words.as_chunks_mut().0;
            match panel.groups.len() {
                1 => gather::<1>(codes, &packed[0], rows, words),
                2 => gather::<2>(codes, &packed[0], rows, words),
                3 => gather::<3>(codes, &packed[0], rows, words),
                4 => gather::<4>(codes, &packed[0], rows, words),
                5 => gather::<5>(codes, &packed[0], rows, words),
                6 => gather::<6>(codes, &packed[0], rows, words),
                7 => gather::<7>(codes, &packed[0], rows, words),
                _ => gather::<8>(codes, &packed[0], rows, words),
            }
        }
        for (plane, packed) in packed.iter().enumerate() {
            let mut total = self.totals[plane];
            for (gradient, &row) in gradients.iter_mut().zip(rows) {
                *gradient = packed[row as usize];
                total = total.wrapping_add(*gradient);
            }
            self.totals[plane] = total;
            match &panel.codes {
                PanelCodes::Dense(_) => self.add_dense(plane, panel, words, gradients),
                PanelCodes::Sparse { starts, entries } => {
                    let sums = self.lines_from(plane, 0).as_flattened_mut();
                    for (&row, &gradient) in rows.iter().zip(&*gradients) {
                        for &entry in &entries[starts[row as usize]..starts[row as usize + 1]] {
                            sums[entry as usize] = sums[entry as usize].wrapping_add(gradient);
                        }
                    }
                }
            }
        }
    }

    #[inline(always)]
    fn add_dense(&mut self, plane: usize, panel: &Panel, words: &[u64], gradients: &[u64]) {
        for (group, words) in panel.groups.iter().zip(words.chunks_exact(CHUNK)) {
            let lines = self.lines_from(plane, group.first_line).first_chunk_mut();
            let lines = lines.expect("the spare lines follow the last group");
            match group.columns.len() {
                1 => add_to_group::<1>(lines, words, gradients),
                2 => add_to_group::<2>(lines, words, gradients),
                3 => add_to_group::<3>(lines, words, gradients),
                4 => add_to_group::<4>(lines, words, gradients),
                5 => add_to_group::<5>(lines, words, gradients),
                6 => add_to_group::<6>(lines, words, gradients),
                7 => add_to_group::<7>(lines, words, gradients),
                _ => add_to_group::<8>(lines, words, gradients),
            }
        }
    }

    /// Adds the sums of other rows.
    #[inline(always)]
    pub(super) fn add(&mut self, other: &Self) {
        let length = self.totals.len() * self.lines * LANES;
        let more: &[u64] = bytemuck::cast_slice(&other.storage[..length]);
        let sums = self.lines_from(0, 0).as_flattened_mut();
        sums.iter_mut().zip(more).for_each(|(sum, &more)| *sum = sum.wrapping_add(more));
        self.totals.iter_mut().zip(&other.totals).for_each(|(a, &b)| *a = a.wrapping_add(b));
    }

    /// Turns a group's sums into running sums, and takes those off the `parent`'s, which leaves
    /// the sibling's there.
    #[inline(always)]
    pub(super) fn cumulate(
        &mut self,
        group: &Group,
        columns: &[CodedColumn],
        mut parent: Option<&mut Self>,
    ) {
        for plane in 0..self.totals.len() {
            let total = self.totals[plane];
            let lines = &mut self.lines_from(plane, group.first_line)[..group.lines];
            if matches!(columns[group.columns[0]].codes, Codes::Sparse { .. }) {
                // What a sparse column does not list belongs to its zero.
                let listed = lines.iter().fold([0; LANES], plus);
                for (lane, &at) in group.columns.iter().enumerate() {
                    if let Codes::Sparse { zero, .. } = columns[at].codes {
                        lines[usize::from(zero)][lane] = total.wrapping_sub(listed[lane]);
                    }
                }
            }
            let mut running = [0; LANES];
            if let Some(parent) = &mut parent {
                for (line, rest) in lines.iter_mut().zip(parent.lines_from(plane, group.first_line))
                {
                    running = plus(running, line);
                    *line = running;
                    *rest = minus(*rest, &running);
                }
            } else {
                for line in lines {
                    running = plus(running, line);
                    *line = running;
                }
            }
        }
    }
}

#[inline(always)]
fn plus(mut a: Line, b: &Line) -> Line {
    for lane in 0..LANES {
        a[lane] = a[lane].wrapping_add(b[lane]);
    }
    a
}

#[inline(always)]
pub(super) fn minus(mut a: Line, b: &Line) -> Line {
    for lane in 0..LANES {
        a[lane] = a[lane].wrapping_sub(b[lane]);
    }
    a
}

/// Copies the rows' words, from `GROUPS` to a row into a run for each group.
#[inline(never)]
fn gather<const GROUPS: usize>(
    codes: &[u64],
    packed: &[u64],
    rows: &[u32],
    runs: &mut [[u64; CHUNK]],
) {
    let ahead = if size_of_val(codes) > CACHE { AHEAD } else { CHUNK };
    let codes = codes.as_chunks::<GROUPS>().0;
    let runs = &mut runs[..GROUPS];
    for (at, &row) in rows.iter().enumerate().take(CHUNK) {
        if let Some(&later) = rows.get(at + ahead) {
            prefetch_at(packed.as_ptr().wrapping_add(later as usize));
            prefetch_at(codes.as_ptr().wrapping_add(later as usize));
        }
        for (run, word) in runs.iter_mut().zip(codes[row as usize]) {
            run[at] = word;
        }
    }
}

/// The innermost loop of training: one addition for each row and column.
#[inline(never)]
fn add_to_group<const COLUMNS: usize>(lines: &mut [Line; CODES], words: &[u64], gradients: &[u64]) {
    for (&word, &gradient) in words.iter().zip(gradients) {
        for (lane, &code) in word.to_le_bytes()[..COLUMNS].iter().enumerate() {
            let sum = &mut lines[usize::from(code)][lane];
            *sum = sum.wrapping_add(gradient);
        }
    }
}
