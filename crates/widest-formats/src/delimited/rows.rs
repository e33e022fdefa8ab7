//! Reads one block of a delimited file into columns, independently of the other blocks.

use widest::internal::{ColumnBuilder, Lines, counted};

use super::layout::{Layout, is_rule, is_total, is_total_heading};
use super::plain::{Cell, Tile};
use super::records::{Fault, Record, Records};
use super::separator_name;
use crate::text::Block;

/// What the rows so far mean for the next one.
#[derive(Clone, Default)]
pub(super) struct Trail {
    /// Totals and lone phrases, which are a footer if no row follows them.
    pub(super) footer: Vec<Record>,
    /// The line after the last row.
    pub(super) next_line: usize,
}

/// A block of text, and what was read from it.
#[derive(Default)]
pub(super) struct Part {
    pub(super) block: Block,
    /// Its place among the blocks that were read together.
    pub(super) order: usize,
    /// Whether to keep even the digits that a number cannot hold.
    pub(super) exact: bool,
    pub(super) columns: Vec<ColumnBuilder>,
    pub(super) lines: Lines,
    pub(super) repeats: usize,
    /// The first empty line that has a row after it.
    pub(super) gap: Option<usize>,
    pub(super) trail: Trail,
    /// Whether it has a lone phrase, whose meaning depends on the lines before it.
    pub(super) has_phrase: bool,
    pub(super) fault: Option<Fault>,
}

impl Part {
    /// Reads the block into the columns, which must be empty.
    pub(super) fn read(&mut self, layout: &Layout, trail: Trail) {
        (self.lines, self.repeats, self.has_phrase) = (Lines::default(), 0, false);
        (self.trail, self.gap) = (trail, None);
        self.columns.iter_mut().for_each(|column| column.set_lean(!self.exact));
        let block = std::mem::take(&mut self.block);
        self.fault = self.read_rows(&block, layout).err();
        self.block = block;
    }

    fn read_rows(&mut self, block: &Block, layout: &Layout) -> Result<(), Fault> {
        let (text, dialect) = (block.text.as_str(), layout.dialect_of(&block.text));
        let (mut records, mut record) =
            (Records::new(text, block.line, dialect), Record::default());
        let mut tile = Tile::new(text, dialect, &layout.marks);
        while records.at < text.len() {
            let row = tile.split(records.at).filter(|_| self.trail.footer.is_empty());
            if let Some((_, end)) = row.filter(|(cells, _)| is_data(text, cells, layout)) {
                tile.keep(&mut self.columns);
                self.lines.push(records.line);
                (records.at, records.line) = (end, records.line + 1);
            } else if records.read(&mut record)? {
                tile.flush(&mut self.columns);
                self.take(&record, layout)?;
            } else {
                break;
            }
            self.trail.next_line = records.line;
        }
        tile.flush(&mut self.columns);
        Ok(())
    }

    /// Deals with a row of any kind.
    fn take(&mut self, record: &Record, layout: &Layout) -> Result<(), Fault> {
        let set_apart = record.line > self.trail.next_line || !self.trail.footer.is_empty();
        let phrase = layout.width > 1 && is_phrase(record);
        self.has_phrase |= phrase;
        if layout.is_repeated_header(record) {
            self.repeats += 1;
        } else if is_total(record) || is_row_count(record) || (set_apart && phrase) {
            self.trail.footer.push(record.clone());
        } else if !(is_rule(record) || (record.is_comment() && record.len() != layout.width)) {
            if record.line > self.trail.next_line {
                self.gap.get_or_insert(self.trail.next_line);
            }
            for held in std::mem::take(&mut self.trail.footer) {
                self.add(&held, layout)?;
            }
            self.add(record, layout)?;
        }
        Ok(())
    }

    fn add(&mut self, record: &Record, layout: &Layout) -> Result<(), Fault> {
        if record.len() < layout.width || record.reach() > layout.width {
            return Err(ragged(layout, record));
        }
        self.columns.iter_mut().enumerate().for_each(|(at, column)| column.push(record.cell(at)));
        self.lines.push(record.line);
        Ok(())
    }
}

/// Whether a full row is sure to be data, and no header, total, rule, phrase or empty row.
#[inline]
fn is_data(text: &str, cells: &[Cell], layout: &Layout) -> bool {
    let Some(&first) = cells.first() else { return false };
    let has_content = |cell: &Cell| {
        cell.numeral.is_some() || cell.of(text).starts_with(|c: char| c.is_alphanumeric())
    };
    let heading = first.of(text).trim();
    cells[usize::from(cells.len() > 1)..].iter().any(has_content)
        && (first.numeral.is_some() || !is_total_heading(heading))
        && !layout.may_repeat_header(heading)
}

fn is_phrase(record: &Record) -> bool {
    let text = record.cell(0);
    record.reach() == 1 && text.contains(' ') && text.contains(char::is_alphabetic)
}

/// Whether a row is a database's `(3 rows)` or `(3 rows affected)`.
fn is_row_count(record: &Record) -> bool {
    let inner = record.cell(0).strip_prefix('(').and_then(|text| text.strip_suffix(')'));
    let words = inner.and_then(|text| text.split_once(' ')).filter(|_| record.reach() == 1);
    words.is_some_and(|(count, rest)| count.parse::<u64>().is_ok() && rest.starts_with("row"))
}

fn ragged(layout: &Layout, record: &Record) -> Fault {
    let (cells, separators) =
        (counted(record.len(), "cell"), separator_name(layout.dialect.separator));
    let others = if layout.names.is_some() { "the table has" } else { "other rows have" };
    let remedy = if record.len() < layout.width {
        format!("keep the {separators} around empty cells")
    } else {
        format!("put quotes around a cell that holds {separators}")
    };
    let width = counted(layout.width, "column");
    let problem = format!("this row has {cells}, but {others} {width}; {remedy}");
    Fault { line: record.line, problem }
}
