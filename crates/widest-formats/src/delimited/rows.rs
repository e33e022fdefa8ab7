//! Reads one block of a delimited file into columns, independently of the other blocks.

use std::collections::HashSet;

use memchr::memchr2;
use widest::internal::{ColumnBuilder, Lines, counted};

use super::layout::{TableLayout, is_rule, is_total, is_total_heading};
use super::plain::{CellSpan, Tile};
use super::records::{LineError, Record, Records};
use super::separator_name;
use crate::formulas::{ErrorCells, is_error_value, unescaped};
use crate::text::Block;

/// How the marks of a spreadsheet are taken out of cells.
pub(super) struct Cleaning {
    pub(super) unescapes_formulas: bool,
    /// The cells that stay as they are.
    pub(super) model_values: HashSet<String>,
}

/// The state that one row leaves for the next, and one block for the next.
#[derive(Clone, Default)]
pub(super) struct PendingRows {
    /// Totals and lines of text, which are skipped if a header or the file's end follows them.
    pub(super) footer: Vec<Record>,
    /// The line after the last row.
    pub(super) next_line: usize,
}

/// A block of text, and what was read from it.
#[derive(Default)]
pub(super) struct ParsedBlock {
    pub(super) block: Block,
    /// Its place among the blocks that were read together.
    pub(super) order: usize,
    /// Whether to keep even the digits that a number cannot hold.
    pub(super) exact: bool,
    pub(super) columns: Vec<ColumnBuilder>,
    pub(super) lines: Lines,
    pub(super) repeats: usize,
    pub(super) errors: ErrorCells,
    /// The first empty line that has a row after it.
    pub(super) gap: Option<usize>,
    pub(super) pending: PendingRows,
    /// Whether it has a line of text, whose meaning depends on the lines before it.
    pub(super) has_text_line: bool,
    pub(super) fault: Option<LineError>,
}

impl ParsedBlock {
    /// Reads the block into the columns, which must be empty.
    pub(super) fn read(&mut self, layout: &TableLayout, cleaning: &Cleaning, pending: PendingRows) {
        self.lines = Lines::default();
        self.repeats = 0;
        self.has_text_line = false;
        self.errors = ErrorCells::default();
        self.pending = pending;
        self.gap = None;
        self.columns.iter_mut().for_each(|column| column.set_drops_long_digits(!self.exact));
        let block = std::mem::take(&mut self.block);
        self.fault = self.read_rows(&block, layout, cleaning).err();
        self.block = block;
    }

    fn read_rows(
        &mut self,
        block: &Block,
        layout: &TableLayout,
        cleaning: &Cleaning,
    ) -> Result<(), LineError> {
        let text = block.text.as_str();
        let dialect = layout.dialect_of(&block.text);
        let mut records = Records::new(text, block.line, dialect);
        let mut record = Record::default();
        let mut tile = Tile::new(text, dialect, &layout.marks);
        let escape = if cleaning.unescapes_formulas { b'\'' } else { b'#' };
        let has_marks = memchr2(b'#', escape, text.as_bytes()).is_some();
        let is_marked = |cell: &CellSpan| {
            !cell.numeral.is_some() && cell.of(text).starts_with(['#', char::from(escape)])
        };
        while records.at < text.len() {
            let row = tile.split(records.at).filter(|_| self.pending.footer.is_empty());
            let row = row.filter(|(cells, _)| !(has_marks && cells.iter().any(is_marked)));
            if let Some((_, end)) = row.filter(|(cells, _)| is_data(text, cells, layout)) {
                tile.keep(&mut self.columns);
                self.lines.push(records.line);
                (records.at, records.line) = (end, records.line + 1);
            } else if records.read(&mut record)? {
                tile.flush(&mut self.columns);
                self.take(&record, layout, cleaning)?;
            } else {
                break;
            }
            self.pending.next_line = records.line;
        }
        tile.flush(&mut self.columns);
        Ok(())
    }

    /// Deals with a row of any kind.
    fn take(
        &mut self,
        record: &Record,
        layout: &TableLayout,
        cleaning: &Cleaning,
    ) -> Result<(), LineError> {
        let after_gap = record.line > self.pending.next_line;
        let set_apart = after_gap || !self.pending.footer.is_empty();
        let is_text = layout.width > 1 && is_text_line(record, layout);
        self.has_text_line |= is_text;
        if layout.is_repeated_header(record) {
            self.repeats += 1;
            // What was held back is the last section's total and this one's title.
            self.pending.footer.clear();
        } else if is_total(record)
            || is_row_count(record)
            || (set_apart && is_text)
            || layout.is_repeated_title(record)
        {
            self.pending.footer.push(record.clone());
        } else if !(is_rule(record)
            || (record.is_comment() && record.len() != layout.width)
            || layout.is_repeated_annotation(record))
        {
            if set_apart && layout.is_other_header(record) {
                let problem = "another table starts here, with other columns or in another order; \
                               save it as a file of its own";
                return Err(LineError { line: record.line, problem: problem.into() });
            }
            if after_gap {
                self.gap.get_or_insert(self.pending.next_line);
            }
            for held in std::mem::take(&mut self.pending.footer).iter().chain([record]) {
                if held.len() < layout.width || held.used_len() > layout.width {
                    return Err(ragged(layout, held, set_apart));
                }
                self.add(held, layout, cleaning);
            }
        }
        Ok(())
    }

    fn add(&mut self, record: &Record, layout: &TableLayout, cleaning: &Cleaning) {
        for (at, column) in self.columns.iter_mut().enumerate() {
            let cell = record.cell(at);
            let is_error = layout.numeric[at] && is_error_value(cell);
            let original = unescaped(cell).filter(|_| cleaning.unescapes_formulas);
            if !(is_error || original.is_some()) || cleaning.model_values.contains(cell) {
                column.push(cell);
                continue;
            }
            column.push(original.unwrap_or_default());
            if is_error {
                self.errors.add(record.line, || format!("line {}", record.line), cell);
            }
        }
        self.lines.push(record.line);
    }
}

/// Whether a full row is sure to be data, and no header, total, rule, phrase or empty row.
#[inline]
fn is_data(text: &str, cells: &[CellSpan], layout: &TableLayout) -> bool {
    let Some(&first) = cells.first() else { return false };
    let has_content = |cell: &CellSpan| {
        cell.numeral.is_some() || cell.of(text).starts_with(|c: char| c.is_alphanumeric())
    };
    let heading = first.of(text).trim();
    cells[usize::from(cells.len() > 1)..].iter().any(has_content)
        && (first.numeral.is_some() || !is_total_heading(heading))
        && !layout.may_repeat_heading(heading)
}

/// Whether a row has only words in its first cell. One word counts only in a file that has titles.
fn is_text_line(record: &Record, layout: &TableLayout) -> bool {
    let text = record.cell(0);
    let may_be_title = text.contains(' ') || (!layout.titles.is_empty() && layout.names.is_some());
    record.used_len() == 1 && may_be_title && text.contains(char::is_alphabetic)
}

/// Whether a row is a database's `(3 rows)` or `(3 rows affected)`.
fn is_row_count(record: &Record) -> bool {
    let inner = record.cell(0).strip_prefix('(').and_then(|text| text.strip_suffix(')'));
    let words = inner.and_then(|text| text.split_once(' ')).filter(|_| record.used_len() == 1);
    words.is_some_and(|(count, rest)| count.parse::<u64>().is_ok() && rest.starts_with("row"))
}

fn ragged(layout: &TableLayout, record: &Record, set_apart: bool) -> LineError {
    let separator = layout.dialect.separator;
    let separators = separator_name(separator);
    let mut remedy = if record.len() < layout.width {
        format!("keep the {separators} around empty cells")
    } else {
        format!("put quotes around a cell that holds {separators}")
    };
    if set_apart {
        remedy =
            format!("if a second table starts here, save it as a file of its own; else {remedy}");
    }
    if separator == b'\t' {
        remedy += ", or give --separator space to take any run of tabs and spaces as one separator";
    }
    let cells = counted(record.len(), "cell");
    let others = if layout.names.is_some() { "the table has" } else { "other rows have" };
    let width = counted(layout.width, "column");
    let problem = format!("this row has {cells}, but {others} {width}; {remedy}");
    LineError { line: record.line, problem }
}
