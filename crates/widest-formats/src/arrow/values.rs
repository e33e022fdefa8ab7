//! What each Arrow type becomes in a column.

use arrow_array::cast::AsArray;
use arrow_array::types::{Decimal256Type, Float16Type, Float32Type, Float64Type};
use arrow_array::{Array, ArrayRef};
use arrow_buffer::{ArrowNativeType, NullBuffer};
use arrow_schema::{DataType, Field, TimeUnit};
use widest::data::{Column, ValueType};
use widest::internal::ColumnBuilder;

use super::numbers::{EXACT_INTEGERS, as_printed, decimal, long_decimal};
use super::pandas::Period;
use super::times::{SECONDS_A_DAY, days, iso_8601, moment};

/// What a field's values mean, whatever their width or encoding.
#[derive(Clone, Copy)]
pub(super) enum LogicalType {
    Null,
    Boolean,
    Integer,
    Float,
    /// A whole number over ten to this power.
    Decimal(i8),
    Text,
    /// Text if it is UTF-8, and otherwise its hexadecimal digits.
    Bytes,
    Uuid,
    /// Days since 1970.
    Date,
    Timestamp,
    Time(TimeUnit),
    Duration(TimeUnit),
    Period(Period),
}

/// One field's part of a batch.
pub(super) struct NullableArray<'a> {
    pub(super) array: &'a ArrayRef,
    pub(super) nulls: Option<NullBuffer>,
}

impl LogicalType {
    /// `None` for a type that is not read. `is_duration` overrules a time of day.
    pub(super) fn of(field: &Field, is_duration: bool) -> Option<Self> {
        use DataType as T;
        let data_type = match field.data_type() {
            T::Dictionary(_, values) => values,
            plain => plain,
        };
        let extension = field.extension_type_name();
        Some(match *data_type {
            T::Null => Self::Null,
            T::Boolean => Self::Boolean,
            T::Int64 if extension == Some("pandas.period") => Self::Period(Period::of(field)?),
            _ if data_type.is_integer() => Self::Integer,
            _ if data_type.is_floating() => Self::Float,
            T::Decimal32(_, scale) | T::Decimal64(_, scale) => Self::Decimal(scale),
            T::Decimal128(_, scale) | T::Decimal256(_, scale) => Self::Decimal(scale),
            T::Utf8 | T::LargeUtf8 | T::Utf8View => Self::Text,
            T::FixedSizeBinary(16) if extension == Some("arrow.uuid") => Self::Uuid,
            T::Binary | T::LargeBinary | T::BinaryView | T::FixedSizeBinary(_) => Self::Bytes,
            T::Date32 => Self::Date,
            T::Date64 | T::Timestamp(..) => Self::Timestamp,
            T::Time32(unit) | T::Time64(unit) if !is_duration => Self::Time(unit),
            T::Time32(unit) | T::Time64(unit) | T::Duration(unit) => Self::Duration(unit),
            _ => return None,
        })
    }

    pub(super) fn was_read_as_ticks(self) -> bool {
        matches!(self, Self::Duration(_) | Self::Period(_))
    }

    pub(super) fn builder(self) -> ColumnBuilder {
        match self {
            Self::Null | Self::Integer | Self::Float | Self::Decimal(_) | Self::Duration(_) => {
                ColumnBuilder::new("")
            }
            _ => ColumnBuilder::strings(""),
        }
    }

    /// Marks a finished column with its type, so that nothing guesses it again.
    pub(super) fn declare(self, column: Column) -> Column {
        match self {
            Self::Text | Self::Bytes | Self::Uuid => column,
            Self::Boolean => column.into_booleans(),
            Self::Integer | Self::Decimal(0) => column.with_value_type(ValueType::Integer),
            Self::Null | Self::Float | Self::Decimal(_) => column.with_value_type(ValueType::Float),
            Self::Duration(_) => column.with_value_type(ValueType::Float).into_durations(),
            Self::Date | Self::Timestamp | Self::Time(_) | Self::Period(_) => column.into_dates(),
        }
    }

    /// Adds the rows of `source`, whose type is the one that gave this kind.
    pub(super) fn append(self, source: &NullableArray, builder: &mut ColumnBuilder) {
        let dictionary = source.array.as_any_dictionary_opt();
        let values = dictionary.map_or(source.array, |dictionary| dictionary.values());
        let keys = dictionary.filter(|_| !values.is_empty()).map(|d| d.normalized_keys());
        let rows = Appender { source, values, keys, builder };
        // A moment that has no date stays a number, which is then refused with its row.
        let push_time = |builder: &mut ColumnBuilder, ticks: i64, text: Option<String>| {
            builder.push(&text.unwrap_or_else(|| ticks.to_string()));
        };
        match self {
            Self::Null => rows.each(|builder, _| builder.push_number(f64::NAN)),
            Self::Boolean => {
                let truths = values.as_boolean();
                rows.each(|builder, at| {
                    builder.push(if truths.value(at) { "True" } else { "False" })
                });
            }
            Self::Integer => rows.integers(),
            Self::Float => rows.floats(),
            Self::Decimal(scale) => rows.decimals(scale),
            Self::Text => rows.strings(),
            Self::Bytes => rows.bytes(|bytes| match std::str::from_utf8(bytes) {
                Ok(text) => text.into(),
                Err(_) => hexadecimal(bytes),
            }),
            Self::Uuid => rows.bytes(hexadecimal),
            Self::Date => rows.ticks(|builder, day| {
                push_time(
                    builder,
                    day,
                    moment(day * SECONDS_A_DAY, TimeUnit::Second).map(iso_8601),
                );
            }),
            Self::Timestamp => {
                // A Parquet file's batches need not have the unit that its schema names.
                let unit = match *values.data_type() {
                    DataType::Timestamp(unit, _) => unit,
                    _ => TimeUnit::Millisecond,
                };
                rows.ticks(|builder, ticks| {
                    push_time(builder, ticks, moment(ticks, unit).map(iso_8601));
                });
            }
            Self::Time(unit) => rows.ticks(|builder, ticks| {
                push_time(builder, ticks, moment(ticks, unit).map(|m| m.time().to_string()));
            }),
            Self::Period(period) => rows.ticks(|builder, count| {
                push_time(builder, count, period.start(count).map(iso_8601));
            }),
            Self::Duration(unit) => {
                rows.ticks(|builder, ticks| builder.push_number(days(ticks, unit)))
            }
        }
    }
}

/// Adds the rows of one array to a column.
struct Appender<'a> {
    source: &'a NullableArray<'a>,
    /// The array, or its dictionary.
    values: &'a ArrayRef,
    /// Each row's place in the dictionary.
    keys: Option<Vec<usize>>,
    builder: &'a mut ColumnBuilder,
}

impl Appender<'_> {
    /// Adds a blank for each null, and calls `push` with the place of each other row's value.
    #[inline]
    fn each(self, mut push: impl FnMut(&mut ColumnBuilder, usize)) {
        for row in 0..self.source.array.len() {
            if self.source.nulls.as_ref().is_some_and(|nulls| nulls.is_null(row)) {
                self.builder.push_number(f64::NAN);
            } else {
                push(self.builder, self.keys.as_ref().map_or(row, |keys| keys[row]));
            }
        }
    }

    /// The same for text, where each entry of a dictionary need be read only once.
    fn each_text(self, push: impl Fn(&mut ColumnBuilder, usize)) {
        let mut first_rows = vec![None; if self.keys.is_some() { self.values.len() } else { 0 }];
        self.each(|builder, at| match first_rows.get_mut(at) {
            Some(Some(row)) => builder.repeat(*row),
            Some(first) => {
                *first = Some(builder.rows());
                push(builder, at);
            }
            None => push(builder, at),
        });
    }

    /// Calls `push` with each stored value, whatever type the array gives to it.
    fn natives<T: ArrowNativeType>(self, push: impl Fn(&mut ColumnBuilder, T)) {
        let data = self.values.to_data();
        let values = data.buffer::<T>(0);
        self.each(|builder, at| push(builder, values[at]));
    }

    fn ticks(self, push: impl Fn(&mut ColumnBuilder, i64)) {
        match self.values.data_type().primitive_width() {
            Some(4) => self.natives(|builder, ticks: i32| push(builder, ticks.into())),
            _ => self.natives(push),
        }
    }

    fn integers(self) {
        match self.values.data_type() {
            DataType::Int8 => self.natives::<i8>(push_integer),
            DataType::Int16 => self.natives::<i16>(push_integer),
            DataType::UInt8 => self.natives::<u8>(push_integer),
            DataType::UInt16 => self.natives::<u16>(push_integer),
            DataType::UInt32 => self.natives::<u32>(push_integer),
            DataType::UInt64 => self.natives::<u64>(push_integer),
            _ => self.ticks(push_integer),
        }
    }

    fn floats(self) {
        let values = self.values;
        if let Some(halves) = values.as_primitive_opt::<Float16Type>() {
            self.each(|builder, at| builder.push_number(halves.value(at).to_f64()));
        } else if let Some(singles) = values.as_primitive_opt::<Float32Type>() {
            self.each(|builder, at| builder.push_number(as_printed(singles.value(at))));
        } else {
            let doubles = values.as_primitive::<Float64Type>();
            if self.keys.is_none() && self.source.nulls.is_none() {
                return self.builder.push_numbers(doubles.values());
            }
            self.each(|builder, at| builder.push_number(doubles.value(at)));
        }
    }

    fn decimals(self, scale: i8) {
        let push = |builder: &mut ColumnBuilder, digits: i128| match scale {
            0 => push_integer(builder, digits),
            _ => builder.push_number(decimal(digits, scale)),
        };
        let values = self.values;
        if let Some(wide) = values.as_primitive_opt::<Decimal256Type>() {
            return self.each(|builder, at| match wide.value(at).to_i128() {
                Some(digits) => push(builder, digits),
                None => builder.push_number(long_decimal(wide.value(at), scale)),
            });
        }
        match values.data_type() {
            DataType::Decimal128(..) => self.natives(push),
            _ => self.ticks(|builder, digits| push(builder, digits.into())),
        }
    }

    fn strings(self) {
        let values = self.values;
        if let Some(texts) = values.as_string_opt::<i32>() {
            self.each_text(|builder, at| builder.push(texts.value(at)));
        } else if let Some(texts) = values.as_string_opt::<i64>() {
            self.each_text(|builder, at| builder.push(texts.value(at)));
        } else {
            let texts = values.as_string_view();
            self.each_text(|builder, at| builder.push(texts.value(at)));
        }
    }

    fn bytes(self, as_text: impl Fn(&[u8]) -> String) {
        let values = self.values;
        let value = |at| match values.data_type() {
            DataType::Binary => values.as_binary::<i32>().value(at),
            DataType::LargeBinary => values.as_binary::<i64>().value(at),
            DataType::BinaryView => values.as_binary_view().value(at),
            _ => values.as_fixed_size_binary().value(at),
        };
        self.each_text(|builder, at| builder.push(&as_text(value(at))));
    }
}

/// A long one keeps its digits, since it may be a label or a code.
#[inline]
fn push_integer<T: Into<i128>>(builder: &mut ColumnBuilder, value: T) {
    let value: i128 = value.into();
    if value.unsigned_abs() < EXACT_INTEGERS {
        builder.push_number(value as i64 as f64);
    } else {
        builder.push_long_number(value as f64, &value.to_string());
    }
}

fn hexadecimal(bytes: &[u8]) -> String {
    format!("0x{}", bytes.iter().map(|byte| format!("{byte:02x}")).collect::<String>())
}
