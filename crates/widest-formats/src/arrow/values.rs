//! What each Arrow type becomes in a column.

use arrow_schema::{DataType, Field, TimeUnit};
use widest::data::{Column, ValueType};
use widest::internal::ColumnBuilder;

use super::numbers::{EXACT_INTEGERS, decimal};
use super::pandas::Period;
use super::times::{SECONDS_A_DAY, days, iso_8601, moment};

/// What a field's values mean, whatever their width or encoding.
#[derive(Clone, Copy)]
pub(crate) enum LogicalType {
    Null,
    Boolean,
    Integer,
    Float,
    /// A whole number over ten to this power.
    Decimal(i8),
    /// Bytes that are not UTF-8 become their hexadecimal digits.
    Text,
    Uuid,
    /// Days since 1970.
    Date,
    Timestamp(TimeUnit),
    Time(TimeUnit),
    Duration(TimeUnit),
    Period(Period),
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
            T::Binary | T::LargeBinary | T::BinaryView | T::FixedSizeBinary(_) => Self::Text,
            T::Date32 => Self::Date,
            T::Date64 => Self::Timestamp(TimeUnit::Millisecond),
            T::Timestamp(unit, _) => Self::Timestamp(unit),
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
            Self::Text | Self::Uuid => column,
            Self::Boolean => column.into_booleans(),
            Self::Integer | Self::Decimal(0) => column.with_value_type(ValueType::Integer),
            Self::Null | Self::Float | Self::Decimal(_) => column.with_value_type(ValueType::Float),
            Self::Duration(_) => column.with_value_type(ValueType::Float).into_durations(),
            Self::Date | Self::Timestamp(_) | Self::Time(_) | Self::Period(_) => {
                column.into_dates()
            }
        }
    }

    /// Adds a value that is stored as a whole number.
    #[inline]
    pub(crate) fn push_whole(self, builder: &mut ColumnBuilder, whole: i64) {
        let text = match self {
            Self::Null => return builder.push_number(f64::NAN),
            Self::Decimal(scale) => return push_decimal(builder, whole.into(), scale),
            Self::Duration(unit) => return builder.push_number(days(whole, unit)),
            Self::Date => moment(whole * SECONDS_A_DAY, TimeUnit::Second).map(iso_8601),
            Self::Timestamp(unit) => moment(whole, unit).map(iso_8601),
            Self::Time(unit) => moment(whole, unit).map(|moment| moment.time().to_string()),
            Self::Period(period) => period.start(whole).map(iso_8601),
            _ => return push_integer(builder, whole),
        };
        // A moment that has no date stays a number, which is then refused with its row.
        builder.push(&text.unwrap_or_else(|| whole.to_string()));
    }

    /// Adds text or a UUID.
    pub(crate) fn push_bytes(self, builder: &mut ColumnBuilder, bytes: &[u8]) {
        match std::str::from_utf8(bytes) {
            Ok(text) if !matches!(self, Self::Uuid) => builder.push(text),
            _ => builder.push(&hexadecimal(bytes)),
        }
    }
}

pub(crate) fn push_truth(builder: &mut ColumnBuilder, truth: bool) {
    builder.push(if truth { "True" } else { "False" });
}

#[inline]
pub(crate) fn push_decimal(builder: &mut ColumnBuilder, digits: i128, scale: i8) {
    match scale {
        0 => push_integer(builder, digits),
        _ => builder.push_number(decimal(digits, scale)),
    }
}

/// A long one keeps its digits, since it may be a label or a code.
#[inline]
pub(crate) fn push_integer<T: Into<i128>>(builder: &mut ColumnBuilder, value: T) {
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
