//! Parquet, column by column. The `parquet` crate decodes the pages, and checks their checksums.
//!
//! That crate's Arrow reader is left out: with the writer that comes with it, it would be a tenth
//! of a cold build.

mod cells;
mod schema;

use std::fs::File;
use std::path::Path;

use parquet::column::reader::ColumnReader;
use parquet::errors::ParquetError;
use parquet::file::reader::{FileReader, SerializedFileReader};
use widest::data::Table;
use widest::internal::{Lines, Origin};
use widest::{Context, Error, Result};

use crate::arrow::{ArrowColumns, index_note};
use crate::guarded;
use crate::input::Input;
use crate::limits::check_cells;
use crate::names::unique_names;
use crate::reader::{Amount, Format};

const FORMAT: &str = "Parquet";

pub(crate) struct Parquet {
    name: String,
    stored: u64,
    file: Box<dyn FileReader>,
    columns: ArrowColumns,
    /// For each of those, its number among the stored columns.
    sources: Vec<usize>,
    /// Their readers in the present row group, and the rows that are left in it.
    readers: Vec<ColumnReader>,
    rows_left: usize,
    next_group: usize,
    /// The rows that have been read.
    rows: usize,
}

impl Parquet {
    pub(crate) fn open(mut input: Input, path: Option<&Path>) -> Result<Self> {
        let name = input.name.clone();
        let file: Box<dyn FileReader> = match path.filter(|_| input.length().is_some()) {
            Some(path) => {
                let file = File::open(path).map_err(|error| Error::io(path, &error))?;
                Box::new(guarded(&name, FORMAT, || SerializedFileReader::new(file))?)
            }
            None => {
                let bytes = bytes::Bytes::from(input.read_all()?);
                Box::new(guarded(&name, FORMAT, || SerializedFileReader::new(bytes))?)
            }
        };
        let (schema, starts) =
            guarded(&name, FORMAT, || schema::read(file.metadata().file_metadata()))?;
        let columns = ArrowColumns::new(&schema).with_format_1();
        Ok(Self {
            name,
            stored: input.stored(),
            file,
            sources: columns.leaves.iter().map(|leaf| starts[leaf.position]).collect(),
            columns,
            readers: Vec::new(),
            rows_left: 0,
            next_group: 0,
            rows: 0,
        })
    }

    /// The rows that the file's footer promises.
    fn stated_rows(&self) -> usize {
        let groups = self.file.metadata().row_groups().iter();
        groups.map(|group| group.num_rows() as usize).fold(0, usize::saturating_add)
    }

    /// Adds the next rows to the columns, and returns their number, or 0 at the end.
    fn append_batch(&mut self) -> Result<usize, ParquetError> {
        while self.rows_left == 0 {
            if self.next_group == self.file.num_row_groups() {
                return Ok(0);
            }
            let group = self.file.get_row_group(self.next_group)?;
            let readers = self.sources.iter().map(|&source| group.get_column_reader(source));
            self.readers = readers.collect::<Result<_, _>>()?;
            self.rows_left = group.metadata().num_rows().try_into()?;
            self.next_group += 1;
        }
        let most_rows = (Amount::BATCH_BYTES / 8 / self.sources.len()).clamp(1, Amount::BATCH_ROWS);
        let rows = self.rows_left.min(most_rows);
        let schema = self.file.metadata().file_metadata().schema_descr();
        let stored = self.readers.iter_mut().zip(&self.sources);
        for ((reader, &source), leaf) in stored.zip(&mut self.columns.leaves) {
            cells::read(reader, &schema.column(source), rows, leaf)?;
        }
        self.rows_left -= rows;
        Ok(rows)
    }
}

impl Format for Parquet {
    fn read(&mut self, amount: Amount, cx: &Context) -> Result<Table> {
        let mut notes = vec![FORMAT.to_owned()];
        let given = self.columns.names();
        let names = unique_names(Some(&given), given.len(), &mut notes);
        let width = names.len();
        if amount == Amount::All {
            check_cells(&self.name, self.stored, self.stated_rows(), width.max(1))?;
            self.columns.reserve(self.stated_rows());
        }
        let mut lines = Lines::default();
        while width > 0 && !amount.is_met(lines.rows(), 16 * lines.rows() * width) {
            cx.check()?;
            let rows = guarded(&self.name.clone(), FORMAT, || self.append_batch())?;
            if rows == 0 {
                break;
            }
            lines.push_run(self.rows + 1, rows);
            self.rows += rows;
        }
        let columns = self.columns.take_named(names);
        notes.extend(index_note(&columns));
        let origin = Origin {
            file: Some(self.name.clone()),
            by_row: true,
            typed: true,
            notes,
            warnings: self.columns.warnings(),
            ..Origin::default()
        };
        Ok(Table::new(columns)?.read_from(origin, lines))
    }
}
