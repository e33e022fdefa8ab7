//! The rows of a delimited file, with their line numbers and with broken quoting caught.

use std::io::Cursor;

use csv::StringRecord;

use super::quotes::Dialect;
use crate::text::line_ends;

/// What is wrong on a line.
pub(super) struct LineError {
    pub(super) line: usize,
    pub(super) problem: String,
}

/// One row that is not empty.
#[derive(Clone, Default)]
pub(super) struct Record {
    pub(super) line: usize,
    /// Where the next row may start.
    pub(super) end: usize,
    pub(super) cells: StringRecord,
}

impl Record {
    /// A cell without outer spaces, which is empty past the row's end.
    pub(super) fn cell(&self, at: usize) -> &str {
        let raw = self.cells.get(at).unwrap_or_default();
        let text = raw.trim();
        // The parser sees no quoting after a separator and a space.
        let inner = || text.strip_prefix('"')?.strip_suffix('"');
        if raw.starts_with(' ') { inner().map_or(text, str::trim) } else { text }
    }

    pub(super) fn len(&self) -> usize {
        self.cells.len()
    }

    pub(super) fn texts(&self) -> impl Iterator<Item = &str> {
        (0..self.len()).map(|at| self.cell(at))
    }

    /// The number of cells that are not empty.
    pub(super) fn filled(&self) -> usize {
        self.texts().filter(|text| !text.is_empty()).count()
    }

    /// The number of cells up to the last that is not empty.
    pub(super) fn used_len(&self) -> usize {
        (0..self.len()).rfind(|&at| !self.cell(at).is_empty()).map_or(0, |last| last + 1)
    }

    pub(super) fn is_comment(&self) -> bool {
        self.cell(0).starts_with('#')
    }
}

pub(super) struct Records<'a> {
    text: &'a str,
    dialect: Dialect,
    /// Made when it is first needed, which takes longer than reading many plain rows.
    reader: Option<csv::Reader<Cursor<&'a str>>>,
    /// The next row's start and line. A caller that reads a row itself moves them on.
    pub(super) at: usize,
    pub(super) line: usize,
}

impl<'a> Records<'a> {
    pub(super) fn new(text: &'a str, line: usize, dialect: Dialect) -> Self {
        Self { text, dialect, reader: None, at: 0, line }
    }

    /// Reads the next row that is not empty, or returns false at the end.
    pub(super) fn read(&mut self, record: &mut Record) -> Result<bool, LineError> {
        let Self { text, dialect, .. } = *self;
        let reader = self.reader.get_or_insert_with(|| {
            let mut builder = csv::ReaderBuilder::new();
            builder.delimiter(dialect.separator).has_headers(false).flexible(true);
            builder.quoting(dialect.quoting).escape(dialect.backslash.then_some(b'\\'));
            builder.buffer_capacity(1024).from_reader(Cursor::new(text))
        });
        loop {
            let mut position = csv::Position::new();
            position.set_byte(self.at as u64);
            let read = reader.seek(position).and_then(|()| reader.read_record(&mut record.cells));
            if !read.map_err(|error| LineError { line: self.line, problem: error.to_string() })? {
                return Ok(false);
            }
            let mut end = reader.position().byte() as usize;
            end += usize::from(text[..end].ends_with('\r') && text[end..].starts_with('\n'));
            let raw = &text[self.at..end];
            let body = raw.trim_start_matches(['\r', '\n']);
            record.line = self.line + line_ends(&raw[..raw.len() - body.len()]);
            record.end = end;
            self.at = end;
            self.line = record.line + line_ends(body);
            // The parser lets a stray quote swallow the lines after it.
            if record.cells.as_slice().contains('\n') && dialect.is_broken(body) {
                let problem = "a quote opens here and is not closed at the end of a cell; close \
                               it, or write \"\" for a quote inside a quoted cell";
                return Err(LineError { line: record.line, problem: problem.into() });
            }
            if dialect.separator == b' ' {
                record.cells = record.cells.iter().filter(|cell| !cell.is_empty()).collect();
            }
            if record.used_len() > 0 {
                return Ok(true);
            }
        }
    }

    /// The first rows of `text`, up to any that cannot be read.
    pub(super) fn sample(text: &'a str, dialect: Dialect) -> Vec<Record> {
        const ROWS: usize = 500;
        const BYTES: usize = 1 << 20;
        let mut records = Self::new(text, 1, dialect);
        let mut record = Record::default();
        let mut sample = Vec::new();
        while sample.len() < ROWS
            && (sample.len() < 8 || records.at < BYTES)
            && matches!(records.read(&mut record), Ok(true))
        {
            sample.push(record.clone());
        }
        sample
    }
}
