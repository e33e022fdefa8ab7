//! The rows of a delimited file, with their line numbers and with broken quoting caught.

use csv::StringRecord;
use widest::Result;

use crate::source::Source;

/// How a line is cut into cells.
#[derive(Clone, Copy)]
pub(super) struct Dialect {
    pub(super) separator: u8,
    pub(super) quoting: bool,
}

/// One row that is not empty.
#[derive(Clone, Default)]
pub(super) struct Record {
    pub(super) line: usize,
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
    pub(super) fn reach(&self) -> usize {
        (0..self.len()).rfind(|&at| !self.cell(at).is_empty()).map_or(0, |last| last + 1)
    }

    pub(super) fn is_comment(&self) -> bool {
        self.cell(0).starts_with('#')
    }
}

pub(super) struct Records<'a> {
    source: &'a Source,
    reader: csv::Reader<&'a [u8]>,
    aligned: bool,
    /// The line that the reader has come to.
    line: usize,
}

impl<'a> Records<'a> {
    pub(super) fn new(source: &'a Source, Dialect { separator, quoting }: Dialect) -> Self {
        let mut builder = csv::ReaderBuilder::new();
        builder.delimiter(separator).quoting(quoting).has_headers(false).flexible(true);
        let reader = builder.from_reader(source.text.as_bytes());
        Self { source, reader, aligned: separator == b' ', line: 1 }
    }

    /// Reads the next row that is not empty, or returns false at the end.
    pub(super) fn read(&mut self, record: &mut Record) -> Result<bool> {
        loop {
            let start = self.reader.position().byte() as usize;
            let read = self.reader.read_record(&mut record.cells);
            if !read.map_err(|error| self.source.error(self.line, error))? {
                return Ok(false);
            }
            let raw = &self.source.text[start..self.reader.position().byte() as usize];
            let body = raw.trim_start_matches(['\r', '\n']);
            record.line = self.line + raw[..raw.len() - body.len()].matches('\n').count();
            self.line = self.reader.position().line() as usize;
            // The parser lets a stray quote swallow the lines after it.
            let whole = |cell: &str| body.contains(&format!("\"{}\"", cell.replace('"', "\"\"")));
            if record.cells.as_slice().contains('\n')
                && !record.cells.iter().filter(|cell| cell.contains('\n')).all(whole)
            {
                let problem = "a quote opens here and is not closed at the end of a cell; close \
                               it, or write \"\" for a quote inside a quoted cell";
                return Err(self.source.error(record.line, problem));
            }
            if self.aligned {
                record.cells = record.cells.iter().filter(|cell| !cell.is_empty()).collect();
            }
            if record.reach() > 0 {
                return Ok(true);
            }
        }
    }

    /// The first rows, up to any that cannot be read.
    pub(super) fn sample(mut self) -> Vec<Record> {
        const ROWS: usize = 500;
        const BYTES: u64 = 1 << 20;
        let (mut sample, mut record) = (Vec::new(), Record::default());
        while sample.len() < ROWS
            && (sample.len() < 8 || self.reader.position().byte() < BYTES)
            && matches!(self.read(&mut record), Ok(true))
        {
            sample.push(record.clone());
        }
        sample
    }

    /// Whether every quote that opens a cell is closed.
    pub(super) fn all_well_quoted(mut self) -> bool {
        let mut record = Record::default();
        let mut results = std::iter::repeat_with(|| self.read(&mut record));
        matches!(results.find(|result| !matches!(result, Ok(true))), Some(Ok(_)))
    }
}
