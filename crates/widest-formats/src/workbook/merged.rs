//! Gives each cell of a merged range the range's value, which a file stores in the first alone.

use std::collections::{BTreeMap, HashMap};

use calamine::Dimensions;
use widest::Result;

use super::sheet::{Cell, Sheet};

/// Titles and the headings of groups of columns are looked for in this many rows.
const HEADING_ROWS: usize = 50;

/// The last row and column of each range, by its first.
struct MergedRanges(HashMap<(u32, u32), (u32, u32)>);

impl MergedRanges {
    fn end(&self, cell: &Cell) -> (u32, u32) {
        let start = (cell.row, cell.column);
        self.0.get(&start).copied().unwrap_or(start)
    }

    fn spans_columns(&self, cell: &Cell) -> bool {
        self.end(cell).1 > cell.column
    }
}

/// Fills the empty cells of the `ranges`, in the rows that hold something else. Titles, footnotes
/// and the headings of groups of columns are not spread, since they would then pass for a header or
/// for data.
pub(super) fn fill(sheet: &mut Sheet, ranges: &[Dimensions]) -> Result<()> {
    if ranges.is_empty() {
        return Ok(());
    }
    let ranges = MergedRanges(ranges.iter().map(|range| (range.start, range.end)).collect());
    let Some(top) = table_top(sheet, &ranges) else { return Ok(()) };
    let right = sheet.cells.iter().map(|cell| cell.column).max().unwrap_or_default();

    let stored = std::mem::take(&mut sheet.cells);
    // For each column, the cell above that is merged downwards, and the last row that it covers.
    let mut open: BTreeMap<u32, (&Cell, u32)> = BTreeMap::new();
    for cells in stored.chunk_by(|a, b| a.row == b.row) {
        let row = cells[0].row;
        open.retain(|_, (_, last_row)| row <= *last_row);
        for (at, cell) in cells.iter().enumerate() {
            let (last_row, last_column) = ranges.end(cell);
            // A name beside a heading of two rows belongs in the lower, with the other names.
            if row >= top || last_row < top {
                sheet.cells.push(cell.clone());
            }
            let stays_single = row < top || (cells.len() == 1 && open.is_empty());
            let free_up_to = cells.get(at + 1).map_or(right, |next| next.column - 1);
            let last_column = if stays_single { cell.column } else { last_column.min(free_up_to) };
            open.extend((cell.column..=last_column).map(|column| (column, (cell, last_row))));
        }
        for (&column, &(first, _)) in open.iter().filter(|_| row >= top) {
            if (row, column) != (first.row, first.column) {
                sheet.push(row, column, first.value.clone())?;
            }
        }
    }
    sheet.sort();
    Ok(())
}

/// The first row that covers most of the sheet's width, and has no range across columns.
fn table_top(sheet: &Sheet, ranges: &MergedRanges) -> Option<u32> {
    let width = sheet.rows().map(<[Cell]>::len).max()?;
    let mut last_rows = Vec::new();
    for cells in sheet.rows().take(HEADING_ROWS) {
        last_rows.retain(|&last| last >= cells[0].row);
        last_rows.extend(cells.iter().map(|cell| ranges.end(cell).0));
        if 2 * last_rows.len() > width && !cells.iter().any(|cell| ranges.spans_columns(cell)) {
            return Some(cells[0].row);
        }
    }
    None
}
