//! Parquet, column by column.

use std::fs::File;
use std::path::Path;

use chrono::DateTime;
use parquet::basic::{ConvertedType, LogicalType, TimeUnit};
use parquet::column::reader::{ColumnReader, ColumnReaderImpl};
use parquet::data_type::DataType;
use parquet::errors::ParquetError;
use parquet::file::reader::{FileReader, SerializedFileReader};
use parquet::schema::types::ColumnDescriptor;
use widest::data::Table;
use widest::internal::{ColumnBuilder, Lines, Origin};
use widest::{Context, Error, Result};

use crate::guarded;
use crate::input::Input;
use crate::limits::check_cells;
use crate::names::{lists_left_out, unique_names};
use crate::reader::{Amount, Format};

const FORMAT: &str = "Parquet";
const NANOS: i64 = 1_000_000_000;

/// What a column's stored values stand for.
#[derive(Clone, Copy)]
enum Meaning {
    Plain,
    Unsigned,
    /// A whole number over this power of ten.
    Decimal(i32),
    Date,
    /// Ticks since 1970 or since midnight, so many to the second.
    Moment(i64),
    Time(i64),
    Half,
    Uuid,
}

/// A column that is read.
struct Leaf {
    index: usize,
    name: String,
    meaning: Meaning,
    /// The definition level of a value that is there.
    present: i16,
}

pub(crate) struct Parquet {
    name: String,
    stored: u64,
    file: Box<dyn FileReader>,
    leaves: Vec<Leaf>,
    origin: Origin,
    /// The readers of the present row group, the rows left in it, and the next group.
    readers: Vec<ColumnReader>,
    left: usize,
    group: usize,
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
        let (mut leaves, mut lists) = (Vec::new(), Vec::new());
        let mut notes = vec![FORMAT.to_owned()];
        for (index, column) in
            file.metadata().file_metadata().schema_descr().columns().iter().enumerate()
        {
            let name = column.path().string();
            if column.max_rep_level() > 0 {
                lists.extend(column.path().parts().first().cloned());
            } else if name.starts_with("__index_level_") {
                // pandas puts it last, where the target is looked for.
                notes.push("skipped a data frame's index".into());
            } else {
                leaves.push(Leaf {
                    index,
                    name,
                    meaning: meaning(column),
                    present: column.max_def_level(),
                });
            }
        }
        let given: Vec<_> = leaves.iter().map(|leaf| leaf.name.clone()).collect();
        let names = unique_names(Some(&given), given.len(), &mut notes);
        leaves.iter_mut().zip(names).for_each(|(leaf, name)| leaf.name = name);
        lists.dedup();
        let warnings = lists_left_out(lists.iter().map(String::as_str)).into_iter().collect();
        let origin = Origin {
            file: Some(name.clone()),
            by_row: true,
            typed: true,
            notes,
            warnings,
            ..Origin::default()
        };
        let stored = input.stored();
        Ok(Self {
            name,
            stored,
            file,
            leaves,
            origin,
            readers: Vec::new(),
            left: 0,
            group: 0,
            rows: 0,
        })
    }

    fn start_group(&mut self) -> Result<(), ParquetError> {
        let group = self.file.get_row_group(self.group)?;
        let readers = self.leaves.iter().map(|leaf| group.get_column_reader(leaf.index));
        self.readers = readers.collect::<Result<_, _>>()?;
        self.left = usize::try_from(group.metadata().num_rows())?;
        self.group += 1;
        Ok(())
    }
}

impl Format for Parquet {
    fn read(&mut self, amount: Amount, cx: &Context) -> Result<Table> {
        let (name, width) = (self.name.clone(), self.leaves.len().max(1));
        if amount == Amount::All {
            let groups = self.file.metadata().row_groups().iter();
            let rows =
                groups.fold(0, |rows: usize, group| rows.saturating_add(group.num_rows() as usize));
            check_cells(&name, self.stored, rows, width)?;
        }
        let mut columns: Vec<_> =
            self.leaves.iter().map(|leaf| ColumnBuilder::new(&leaf.name)).collect();
        let step = (Amount::BATCH_BYTES / 8 / width).clamp(1, Amount::BATCH_ROWS);
        let mut lines = Lines::default();
        while !columns.is_empty() && !amount.is_met(lines.rows(), 16 * lines.rows() * width) {
            cx.check()?;
            if self.left == 0 {
                if self.group == self.file.num_row_groups() {
                    break;
                }
                guarded(&name, FORMAT, || self.start_group())?;
                continue;
            }
            let rows = self.left.min(step);
            for ((reader, leaf), column) in
                self.readers.iter_mut().zip(&self.leaves).zip(&mut columns)
            {
                guarded(&name, FORMAT, || leaf.read(reader, rows, column))?;
            }
            lines.push_run(self.rows + 1, rows);
            (self.left, self.rows) = (self.left - rows, self.rows + rows);
        }
        let columns = columns.into_iter().map(ColumnBuilder::finish).collect();
        Ok(Table::new(columns)?.read_from(self.origin.clone(), lines))
    }
}

fn meaning(column: &ColumnDescriptor) -> Meaning {
    let ticks = |unit: &TimeUnit| match unit {
        TimeUnit::MILLIS => 1000,
        TimeUnit::MICROS => 1_000_000,
        TimeUnit::NANOS => NANOS,
    };
    match (column.logical_type_ref(), column.converted_type()) {
        (Some(LogicalType::Timestamp(stamp)), _) => Meaning::Moment(ticks(&stamp.unit)),
        (Some(LogicalType::Time(time)), _) => Meaning::Time(ticks(&time.unit)),
        (Some(LogicalType::Float16), _) => Meaning::Half,
        (Some(LogicalType::Uuid), _) => Meaning::Uuid,
        (_, ConvertedType::TIMESTAMP_MILLIS) => Meaning::Moment(1000),
        (_, ConvertedType::TIMESTAMP_MICROS) => Meaning::Moment(1_000_000),
        (_, ConvertedType::TIME_MILLIS) => Meaning::Time(1000),
        (_, ConvertedType::TIME_MICROS) => Meaning::Time(1_000_000),
        (_, ConvertedType::DATE) => Meaning::Date,
        (_, ConvertedType::DECIMAL) => Meaning::Decimal(column.type_scale()),
        (_, ConvertedType::UINT_32 | ConvertedType::UINT_64) => Meaning::Unsigned,
        _ => Meaning::Plain,
    }
}

impl Leaf {
    fn read(
        &self,
        reader: &mut ColumnReader,
        rows: usize,
        column: &mut ColumnBuilder,
    ) -> Result<(), ParquetError> {
        let unsigned = matches!(self.meaning, Meaning::Unsigned);
        match reader {
            ColumnReader::BoolColumnReader(reader) => {
                self.each(reader, rows, column, |to, &truth| {
                    to.push(if truth { "True" } else { "False" });
                })
            }
            ColumnReader::Int32ColumnReader(reader) => self.each(reader, rows, column, |to, &n| {
                push_whole(to, if unsigned { (n as u32).into() } else { n.into() }, self.meaning);
            }),
            ColumnReader::Int64ColumnReader(reader) => self.each(reader, rows, column, |to, &n| {
                push_whole(to, if unsigned { (n as u64).into() } else { n.into() }, self.meaning);
            }),
            ColumnReader::Int96ColumnReader(reader) => {
                self.each(reader, rows, column, |to, stamp| {
                    push_whole(to, stamp.to_micros().into(), Meaning::Moment(1_000_000));
                })
            }
            ColumnReader::FloatColumnReader(reader) => {
                self.each(reader, rows, column, |to, &number| to.push_number(as_printed(number)))
            }
            ColumnReader::DoubleColumnReader(reader) => {
                self.each(reader, rows, column, |to, &number| to.push_number(number))
            }
            ColumnReader::ByteArrayColumnReader(reader) => {
                self.each(reader, rows, column, |to, bytes| {
                    push_bytes(to, bytes.data(), self.meaning)
                })
            }
            ColumnReader::FixedLenByteArrayColumnReader(reader) => {
                self.each(reader, rows, column, |to, bytes| {
                    push_bytes(to, bytes.data(), self.meaning)
                })
            }
        }
    }

    /// Adds the next rows to `column`: a blank for each null, and the others through `push`.
    fn each<T: DataType>(
        &self,
        reader: &mut ColumnReaderImpl<T>,
        rows: usize,
        column: &mut ColumnBuilder,
        push: impl Fn(&mut ColumnBuilder, &T::T),
    ) -> Result<(), ParquetError> {
        let (mut levels, mut values) = (Vec::new(), Vec::new());
        if reader.read_records(rows, Some(&mut levels), None, &mut values)?.0 != rows {
            return Err(ParquetError::General("a column ends early".into()));
        }
        let mut values = values.iter();
        for row in 0..rows {
            let is_there = levels.get(row).is_none_or(|&level| level == self.present);
            match is_there.then(|| values.next()).flatten() {
                Some(value) => push(column, value),
                None => column.push_number(f64::NAN),
            }
        }
        Ok(())
    }
}

/// The `f64` that a CSV of this number would give: 5.1, and not 5.099999904632568.
fn as_printed(number: f32) -> f64 {
    let whole = number.abs() < 1e7 && number == number as i32 as f32;
    if whole { number.into() } else { format!("{number:e}").parse().unwrap_or(f64::NAN) }
}

fn push_whole(column: &mut ColumnBuilder, whole: i128, meaning: Meaning) {
    let print = |ticks: i128, per_second: i64, form: &str| {
        let seconds = i64::try_from(ticks.div_euclid(per_second.into())).ok()?;
        let nanos = ticks.rem_euclid(per_second.into()) as i64 * (NANOS / per_second);
        Some(DateTime::from_timestamp(seconds, nanos as u32)?.format(form).to_string())
    };
    let text = match meaning {
        Meaning::Decimal(scale @ 1..) => {
            return column.push_number(format!("{whole}e-{scale}").parse().unwrap_or(f64::NAN));
        }
        Meaning::Date => print(whole.saturating_mul(86_400), 1, "%F"),
        Meaning::Moment(ticks) if whole % (86_400 * i128::from(ticks)) == 0 => {
            print(whole, ticks, "%F")
        }
        Meaning::Moment(ticks) => print(whole, ticks, "%F %T%.f"),
        Meaning::Time(ticks) => print(whole, ticks, "%T%.f"),
        _ if whole.unsigned_abs() < 1 << 53 => return column.push_number(whole as i64 as f64),
        _ => None,
    };
    column.push(&text.unwrap_or_else(|| whole.to_string()));
}

fn push_bytes(column: &mut ColumnBuilder, bytes: &[u8], meaning: Meaning) {
    match (meaning, bytes) {
        (Meaning::Decimal(scale), [first, ..]) => {
            // The bytes are a signed number with the most significant first.
            let sign = if *first >= 0x80 { -1 } else { 0 };
            let exact = bytes
                .iter()
                .try_fold(sign, |n: i128, &b| n.checked_mul(256)?.checked_add(b.into()));
            match exact {
                Some(whole) => push_whole(column, whole, meaning),
                None => {
                    let whole =
                        bytes.iter().fold(sign as f64, |n, &byte| n * 256.0 + f64::from(byte));
                    column.push_number(whole / 10f64.powi(scale));
                }
            }
        }
        (Meaning::Half, &[low, high]) => {
            let (exponent, fraction) =
                (i32::from(high >> 2 & 31), f64::from(u16::from_le_bytes([low, high & 3])));
            let size = match exponent {
                0 => fraction * 2f64.powi(-24),
                31 if fraction == 0.0 => f64::INFINITY,
                31 => f64::NAN,
                _ => (1024.0 + fraction) * 2f64.powi(exponent - 25),
            };
            column.push_number(if high >= 0x80 { -size } else { size });
        }
        _ => match std::str::from_utf8(bytes).ok().filter(|_| !matches!(meaning, Meaning::Uuid)) {
            Some(text) => column.push(text),
            None => {
                let digits = bytes.iter().map(|byte| format!("{byte:02x}"));
                column.push(&format!("0x{}", digits.collect::<String>()));
            }
        },
    }
}
