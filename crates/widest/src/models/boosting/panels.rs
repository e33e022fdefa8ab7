//! The codes by row, in the layout that histograms are filled from.
//!
//! Eight columns make a group. A row's codes in a group are one `u64`, and the group's histogram has
//! a cache line for each code, with a lane for each column. The search for splits then works on
//! eight columns at once. A few groups make a panel, which is one thread's task.

use super::columns::{CodedColumn, Codes};
use crate::Context;
use crate::compute::Order;

/// The columns of a group.
pub(super) const LANES: usize = 8;

/// A dense panel has at most this many groups, so that its part of a row is one cache line.
const MOST_GROUPS: usize = 8;

/// A sparse panel has about this many histogram lines, which stay in the second-level cache.
const SPARSE_LINES: usize = 1 << 12;

/// Rows are laid out this many at a time.
const BLOCK: usize = 1024;

pub(super) struct Group {
    /// Positions among the coded columns, one for each lane in use.
    pub(super) columns: Vec<usize>,
    /// Its lines among the panel's.
    pub(super) first_line: usize,
    pub(super) lines: usize,
    /// The lines that its columns of numbers reach, and those of categories.
    pub(super) number_lines: usize,
    pub(super) category_lines: usize,
}

pub(super) struct Panel {
    pub(super) groups: Vec<Group>,
    pub(super) lines: usize,
    pub(super) codes: PanelCodes,
}

pub(super) enum PanelCodes {
    /// For each row, a word for each group.
    Dense(Vec<u64>),
    /// For each row, the histogram entries (line × `LANES` + lane) of its values that are not zero.
    Sparse { starts: Vec<usize>, entries: Vec<u32> },
}

/// Columns with similar numbers of bins share a group, so that few lanes idle.
pub(super) fn panels(columns: &[CodedColumn], rows: usize, cx: &Context) -> Vec<Panel> {
    let mut order = Vec::from_iter(0..columns.len());
    order.order_by_key(|&at| std::cmp::Reverse(columns[at].coding.bins()));
    let (dense, sparse): (Vec<_>, Vec<_>) =
        order.iter().partition(|&&at| matches!(columns[at].codes, Codes::Dense(_)));

    let groups = dense.len().div_ceil(LANES);
    let sharers = if groups > MOST_GROUPS { cx.threads().min(groups / 2) } else { 1 };
    let count = groups.div_ceil(MOST_GROUPS).next_multiple_of(sharers);
    let parts = dense.chunks(LANES * groups.div_ceil(count.max(1)).max(1));
    let mut panels = Vec::from_iter(parts.map(|part| dense_panel(columns, part, rows, cx)));

    // Each sparse panel has a start for every row, so there are no more than its entries pay for.
    let mut first = 0;
    let (mut lines, mut entries) = (0, 0);
    for (group, end) in sparse.chunks(LANES).zip((LANES..).step_by(LANES)) {
        lines += columns[group[0]].coding.bins();
        entries += group.iter().map(|&at| sparse_entries(&columns[at]).len()).sum::<usize>();
        if (lines >= SPARSE_LINES && entries >= 2 * rows) || end >= sparse.len() {
            panels.push(sparse_panel(columns, &sparse[first..end.min(sparse.len())], rows));
            first = end;
            (lines, entries) = (0, 0);
        }
    }
    panels
}

fn sparse_entries(column: &CodedColumn) -> &[(u32, u8)] {
    match &column.codes {
        Codes::Sparse { entries, .. } => entries,
        Codes::Dense(_) => &[],
    }
}

/// The groups of these columns, and their lines in all.
fn groups(columns: &[CodedColumn], members: &[usize]) -> (Vec<Group>, usize) {
    let mut total = 0;
    let group = |members: &[usize]| {
        let lines = columns[members[0]].coding.bins();
        let [number_lines, category_lines] = [false, true].map(|is_category| {
            let mut columns = members.iter().map(|&at| &columns[at]);
            columns.find(|c| c.is_category() == is_category).map_or(0, |c| c.coding.bins())
        });
        total += lines;
        Group {
            columns: members.into(),
            first_line: total - lines,
            lines,
            number_lines,
            category_lines,
        }
    };
    (members.chunks(LANES).map(group).collect(), total)
}

fn dense_panel(columns: &[CodedColumn], members: &[usize], rows: usize, cx: &Context) -> Panel {
    let (groups, lines) = groups(columns, members);
    let mut words = vec![0u64; rows * groups.len()];
    cx.for_each_chunk(&mut words, BLOCK * groups.len(), |block, words| {
        for (place, &at) in members.iter().enumerate() {
            let Codes::Dense(codes) = &columns[at].codes else { continue };
            let words = words[place / LANES..].iter_mut().step_by(groups.len());
            for (word, &code) in words.zip(&codes.as_flattened()[block * BLOCK..]) {
                *word |= u64::from(code) << (8 * (place % LANES));
            }
        }
    });
    Panel { groups, lines, codes: PanelCodes::Dense(words) }
}

fn sparse_panel(columns: &[CodedColumn], members: &[usize], rows: usize) -> Panel {
    let (groups, lines) = groups(columns, members);
    // Counts become each row's end, which then moves down to its start as the row is filled.
    let mut starts = vec![0; rows + 1];
    for &(row, _) in members.iter().flat_map(|&at| sparse_entries(&columns[at])) {
        starts[row as usize] += 1;
    }
    (1..=rows).for_each(|row| starts[row] += starts[row - 1]);
    let mut entries = vec![0; starts[rows]];
    for (place, &at) in members.iter().enumerate() {
        for &(row, code) in sparse_entries(&columns[at]) {
            let line = groups[place / LANES].first_line + usize::from(code);
            starts[row as usize] -= 1;
            entries[starts[row as usize]] = (line * LANES + place % LANES) as u32;
        }
    }
    Panel { groups, lines, codes: PanelCodes::Sparse { starts, entries } }
}
