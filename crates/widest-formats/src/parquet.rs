//! Parquet, through the `parquet` crate's Arrow reader, which also checks the pages' checksums.

use std::fs::File;
use std::path::Path;
use std::sync::Arc;

use arrow_schema::{ArrowError, DataType, FieldRef, Fields, Schema, TimeUnit};
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::{
    ArrowReaderMetadata, ArrowReaderOptions, ParquetRecordBatchReader,
    ParquetRecordBatchReaderBuilder,
};
use parquet::basic::Type as PhysicalType;
use parquet::errors::ParquetError;
use parquet::file::reader::ChunkReader;
use parquet::schema::types::Type;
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
    batches: ParquetRecordBatchReader,
    columns: ArrowColumns,
    /// The rows that the file's footer promises, and those that have been read.
    stated_rows: usize,
    rows: usize,
}

impl Parquet {
    pub(crate) fn open(mut input: Input, path: Option<&Path>) -> Result<Self> {
        let name = input.name.clone();
        let (batches, metadata) = match path.filter(|_| input.length().is_some()) {
            Some(path) => {
                let file = File::open(path).map_err(|error| Error::io(path, &error))?;
                guarded(&name, FORMAT, || start(file))?
            }
            None => {
                let bytes = bytes::Bytes::from(input.read_all()?);
                guarded(&name, FORMAT, || start(bytes))?
            }
        };
        let groups = metadata.metadata().row_groups().iter();
        let stated_rows =
            groups.map(|group| group.num_rows() as usize).fold(0, usize::saturating_add);
        let columns = ArrowColumns::new(metadata.schema()).with_format_1();
        Ok(Self { name, stored: input.stored(), batches, columns, stated_rows, rows: 0 })
    }
}

/// A reader of every column that is not inside a list.
fn start(
    file: impl ChunkReader + 'static,
) -> Result<(ParquetRecordBatchReader, ArrowReaderMetadata), ParquetError> {
    let metadata = ArrowReaderMetadata::load(&file, ArrowReaderOptions::new())?;
    let schema = metadata.parquet_schema();
    let is_flat = |&leaf: &usize| schema.column(leaf).max_rep_level() == 0;
    let leaves: Vec<_> = (0..schema.num_columns()).filter(is_flat).collect();
    let rows = (Amount::BATCH_BYTES / 8 / leaves.len().max(1)).clamp(1, Amount::BATCH_ROWS);
    let batches =
        ParquetRecordBatchReaderBuilder::new_with_metadata(file, with_safe_types(&metadata)?)
            .with_projection(ProjectionMask::leaves(schema, leaves))
            .with_batch_size(rows)
            .build()?;
    Ok((batches, metadata))
}

/// Asks for each field in a type that means the same, and that the reader can always deliver.
fn with_safe_types(metadata: &ArrowReaderMetadata) -> Result<ArrowReaderMetadata, ParquetError> {
    let fields = safe_fields(metadata.schema().fields(), metadata.parquet_schema().root_schema());
    let options = ArrowReaderOptions::new().with_schema(Arc::new(Schema::new(fields)));
    ArrowReaderMetadata::try_new(metadata.metadata().clone(), options)
}

fn safe_fields(fields: &Fields, group: &Type) -> Fields {
    let safe = |(field, stored): (&FieldRef, &Arc<Type>)| {
        field.as_ref().clone().with_data_type(safe_type(field.data_type(), stored))
    };
    fields.iter().zip(group.get_fields()).map(safe).collect()
}

fn safe_type(data_type: &DataType, stored: &Type) -> DataType {
    match data_type {
        DataType::Struct(fields) => DataType::Struct(safe_fields(fields, stored)),
        // As nanoseconds, Spark's timestamps would wrap round after the year 2262.
        DataType::Timestamp(_, zone) if stored.get_physical_type() == PhysicalType::INT96 => {
            DataType::Timestamp(TimeUnit::Microsecond, zone.clone())
        }
        // The reader cannot rebuild every dictionary: not of truth values, nor past its keys' range.
        DataType::Dictionary(_, values) => safe_type(values, stored),
        // Views do not copy a long value for each row that repeats it.
        DataType::Utf8 | DataType::LargeUtf8 => DataType::Utf8View,
        DataType::Binary | DataType::LargeBinary => DataType::BinaryView,
        other => other.clone(),
    }
}

impl Format for Parquet {
    fn read(&mut self, amount: Amount, cx: &Context) -> Result<Table> {
        let mut notes = vec![FORMAT.to_owned()];
        let given = self.columns.names();
        let names = unique_names(Some(&given), given.len(), &mut notes);
        let width = names.len();
        if amount == Amount::All {
            check_cells(&self.name, self.stored, self.stated_rows, width.max(1))?;
            self.columns.reserve(self.stated_rows);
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

impl Parquet {
    /// Adds the next batch to the columns, and returns its number of rows, or 0 at the end.
    fn append_batch(&mut self) -> Result<usize, ArrowError> {
        let Some(batch) = self.batches.next().transpose()? else {
            let cut = || ArrowError::ParquetError("its columns end early".into());
            return if self.rows == self.stated_rows { Ok(0) } else { Err(cut()) };
        };
        self.columns.append(&batch)?;
        Ok(batch.num_rows())
    }
}
