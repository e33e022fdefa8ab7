//! One stored column's values, as cells.

use num_bigint::BigInt;
use parquet::basic::ConvertedType;
use parquet::column::reader::{ColumnReader, ColumnReaderImpl};
use parquet::data_type::{AsBytes, DataType};
use parquet::errors::{ParquetError, Result};
use parquet::schema::types::ColumnDescriptor;
use widest::internal::ColumnBuilder;

use crate::arrow::Leaf;
use crate::arrow::numbers::{as_printed, long_decimal};
use crate::arrow::values::{LogicalType, push_decimal, push_integer, push_truth};

/// The widest decimals have 256 bits.
const MOST_DECIMAL_BYTES: usize = 32;
/// How many values of a dictionary are remembered at once. A prime spreads their addresses.
const REMEMBERED: usize = 251;

/// Adds the next `rows` rows of a stored column to its field.
pub(super) fn read(
    reader: &mut ColumnReader,
    column: &ColumnDescriptor,
    rows: usize,
    leaf: &mut Leaf,
) -> Result<()> {
    use ColumnReader::*;
    let is_unsigned =
        matches!(column.converted_type(), ConvertedType::UINT_32 | ConvertedType::UINT_64);
    match reader {
        BoolColumnReader(reader) => {
            Cells::read(reader, column, rows)?.push(leaf, |_, to, &truth| push_truth(to, truth));
        }
        Int32ColumnReader(reader) => {
            Cells::read(reader, column, rows)?.push(leaf, |kind, to, &n| {
                kind.push_whole(to, if is_unsigned { n.cast_unsigned().into() } else { n.into() });
            });
        }
        Int64ColumnReader(reader) => {
            Cells::read(reader, column, rows)?.push(leaf, |kind, to, &n| match is_unsigned {
                true => push_integer(to, n.cast_unsigned()),
                false => kind.push_whole(to, n),
            });
        }
        Int96ColumnReader(reader) => Cells::read(reader, column, rows)?
            .push(leaf, |kind, to, stamp| kind.push_whole(to, stamp.to_micros())),
        FloatColumnReader(reader) => Cells::read(reader, column, rows)?
            .push(leaf, |_, to, &number| to.push_number(as_printed(number))),
        DoubleColumnReader(reader) => match Cells::read(reader, column, rows)? {
            Cells { values, .. } if values.len() == rows => {
                leaf.builders().for_each(|(_, to)| to.push_numbers(&values));
            }
            cells => cells.push(leaf, |_, to, &number| to.push_number(number)),
        },
        ByteArrayColumnReader(reader) => Cells::read(reader, column, rows)?.push_bytes(leaf)?,
        FixedLenByteArrayColumnReader(reader) => {
            Cells::read(reader, column, rows)?.push_bytes(leaf)?;
        }
    }
    Ok(())
}

/// Some rows of a stored column.
struct Cells<T> {
    /// Each row's definition level, unless the column can have no nulls.
    levels: Vec<i16>,
    /// The level of a row that has a value.
    present: i16,
    values: Vec<T>,
}

impl<T> Cells<T> {
    fn read<D: DataType<T = T>>(
        reader: &mut ColumnReaderImpl<D>,
        column: &ColumnDescriptor,
        rows: usize,
    ) -> Result<Self> {
        let (mut levels, mut values) = (Vec::new(), Vec::new());
        if reader.read_records(rows, Some(&mut levels), None, &mut values)?.0 != rows {
            return Err(ParquetError::General("a column ends early".into()));
        }
        Ok(Self { levels, present: column.max_def_level(), values })
    }

    /// Adds a blank for each null, and calls `push` with each other row's value.
    fn push<'a>(
        &'a self,
        leaf: &mut Leaf,
        mut push: impl FnMut(LogicalType, &mut ColumnBuilder, &'a T),
    ) {
        for (kind, builder) in leaf.builders() {
            let mut values = self.values.iter();
            for row in 0..self.levels.len().max(self.values.len()) {
                let is_present = self.levels.get(row).is_none_or(|&level| level == self.present);
                match is_present.then(|| values.next()).flatten() {
                    Some(value) => push(kind, builder, value),
                    None => builder.push_number(f64::NAN),
                }
            }
        }
    }

    fn push_bytes(&self, leaf: &mut Leaf) -> Result<()>
    where
        T: AsBytes,
    {
        let is_too_long = |value: &T| value.as_bytes().len() > MOST_DECIMAL_BYTES;
        if matches!(leaf.kind, LogicalType::Decimal(_)) && self.values.iter().any(is_too_long) {
            return Err(ParquetError::General("a decimal has more than 256 bits".into()));
        }
        // Rows that take the same entry of a dictionary point to the same bytes.
        let mut first_rows = [None; REMEMBERED];
        self.push(leaf, |kind, builder, value| match (kind, value.as_bytes()) {
            (LogicalType::Decimal(scale), bytes) => push_big_endian(builder, bytes, scale),
            (LogicalType::Float, &[low, high]) => {
                builder.push_number(half::f16::from_le_bytes([low, high]).to_f64());
            }
            // Polars stores its integers of 128 bits so.
            (LogicalType::Integer, bytes) if let Ok(bytes) = bytes.try_into() => {
                push_integer(builder, i128::from_le_bytes(bytes));
            }
            (_, bytes) => match &mut first_rows[bytes.as_ptr().addr() % REMEMBERED] {
                Some((earlier, row)) if std::ptr::eq(*earlier, bytes) => builder.repeat(*row),
                slot => {
                    *slot = Some((bytes, builder.rows()));
                    kind.push_bytes(builder, bytes);
                }
            },
        });
        Ok(())
    }
}

/// Adds a decimal whose digits are a signed number, with the most significant byte first.
fn push_big_endian(builder: &mut ColumnBuilder, bytes: &[u8], scale: i8) {
    let sign = if bytes.first().is_some_and(|&first| first >= 0x80) { -1 } else { 0 };
    let shift_in = |digits: i128, &byte: &u8| digits.checked_mul(256)?.checked_add(byte.into());
    match bytes.iter().try_fold(sign, shift_in) {
        Some(digits) => push_decimal(builder, digits, scale),
        None => builder.push_number(long_decimal(BigInt::from_signed_bytes_be(bytes), scale)),
    }
}
