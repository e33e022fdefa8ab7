//! The fast way through ordinary lines: cells are cut and numbers read in one pass.

use memchr::{memchr, memchr2};
use widest::internal::{ColumnBuilder, Numeral};

use super::quotes::Dialect;

/// A tile holds up to this many rows, or fewer if they would not stay in the processor's cache.
const TILE_ROWS: usize = 32;
const TILE_CELLS: usize = 1 << 14;

/// Where a cell is, and its number if it plainly holds one.
#[derive(Clone, Copy)]
pub(super) struct CellSpan {
    pub(super) numeral: Numeral,
    start: u32,
    end: u32,
}

impl CellSpan {
    #[inline]
    fn new(numeral: Numeral, start: usize, end: usize) -> Self {
        Self { numeral, start: start as u32, end: end as u32 }
    }

    pub(super) fn of(self, text: &str) -> &str {
        &text[self.start as usize..self.end as usize]
    }
}

/// A few rows, which go to their columns together.
pub(super) struct Tile<'a> {
    text: &'a str,
    dialect: Dialect,
    /// Each column's decimal mark.
    marks: &'a [u8],
    cells: Vec<CellSpan>,
    filled: usize,
}

impl<'a> Tile<'a> {
    pub(super) fn new(text: &'a str, dialect: Dialect, marks: &'a [u8]) -> Self {
        let rows = (TILE_CELLS / marks.len().max(1)).clamp(1, TILE_ROWS);
        let cells = vec![CellSpan::new(Numeral::NONE, 0, 0); rows * marks.len()];
        Self { text, dialect, marks, cells, filled: 0 }
    }

    /// Cuts the line at `at` into a cell for each column, and gives them with the next line's
    /// start. A line that needs the general parser gives `None`.
    pub(super) fn split(&mut self, mut at: usize) -> Option<(&[CellSpan], usize)> {
        let bytes = self.text.as_bytes();
        let separator = self.dialect.separator;
        if separator.is_ascii_alphanumeric() || b".+-".contains(&separator) {
            return None;
        }
        let row = &mut self.cells[self.filled..][..self.marks.len()];
        let mut ended = false;
        for (cell, &mark) in row.iter_mut().zip(self.marks) {
            if let Some(window) = bytes[at..].first_chunk()
                && let Some((numeral, length)) = Numeral::scan_window(window, mark)
                && window[length] == separator
                && !ended
            {
                *cell = CellSpan::new(numeral, at, at + length);
                at += length + 1;
            } else {
                let after = any_cell(bytes, at, self.dialect, mark, cell).filter(|_| !ended)?;
                ended = bytes.get(after) != Some(&separator);
                at = after + usize::from(!ended);
            }
        }
        while bytes.get(at) == Some(&separator) {
            at += 1;
        }
        match bytes[at..] {
            [b'\n', ..] => Some((row, at + 1)),
            [b'\r', b'\n', ..] => Some((row, at + 2)),
            _ => None,
        }
    }

    /// Keeps the row that was split last.
    pub(super) fn keep(&mut self, columns: &mut [ColumnBuilder]) {
        self.filled += self.marks.len();
        if self.filled == self.cells.len() {
            self.flush(columns);
        }
    }

    /// Moves the rows that were kept to their columns.
    pub(super) fn flush(&mut self, columns: &mut [ColumnBuilder]) {
        if self.filled == 0 {
            return;
        }
        let rows = self.cells[..std::mem::take(&mut self.filled)].chunks_exact(self.marks.len());
        for (at, column) in columns.iter_mut().enumerate() {
            if column.extend(rows.clone().map(|row| row[at].numeral)) {
                continue;
            }
            for cell in rows.clone().map(|row| row[at]) {
                if !column.extend(std::iter::once(cell.numeral)) {
                    column.push(cell.of(self.text));
                }
            }
        }
    }
}

/// Reads a cell with spaces before it, with simple quotes, with text or at the end of its line,
/// and returns the position after it.
#[inline(never)]
fn any_cell(
    bytes: &[u8],
    first: usize,
    dialect: Dialect,
    mark: u8,
    cell: &mut CellSpan,
) -> Option<usize> {
    let ends_cell = |byte: &u8| dialect.ends_cell(*byte);
    let at = first + bytes[first..].iter().position(|&byte| byte != b' ')?;
    let rest = &bytes[at..];
    let numeral =
        Numeral::scan(rest, mark).filter(|found| rest.get(found.1).is_some_and(ends_cell));
    let (start, end, after) = match numeral {
        Some((_, length)) => (at, at + length, at + length),
        None if dialect.quoting && rest[0] == b'"' => {
            let inside = &rest[1..1 + memchr2(b'"', b'\n', &rest[1..])?];
            let simple = rest[1 + inside.len()] == b'"'
                && (at == first || dialect.separator == b' ')
                && !(dialect.backslash && memchr(b'\\', inside).is_some());
            simple.then_some((at + 1, at + 1 + inside.len(), at + 2 + inside.len()))?
        }
        None => {
            let end = at + rest.iter().position(ends_cell)?;
            (at, end, end)
        }
    };
    *cell = CellSpan::new(numeral.map_or(Numeral::NONE, |found| found.0), start, end);
    (start < end || dialect.separator != b' ').then_some(after)
}
