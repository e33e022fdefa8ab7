//! A Parquet file's columns as Arrow's types.
//!
//! Parquet has no type for a category, a duration or a period. Writers that know Arrow therefore
//! add the table's Arrow schema to the file, and its fields serve as hints.

use std::collections::{HashMap, VecDeque};

use arrow_schema::{DataType, Field, Fields, Schema, TimeUnit};
use base64::prelude::{BASE64_STANDARD, Engine};
use parquet::basic::{self, ConvertedType, LogicalType, Repetition, Type as PhysicalType};
use parquet::file::metadata::FileMetaData;
use parquet::schema::types::Type;
use polars_arrow_format::ipc::planus::{self, ReadAsRoot, Vector};
use polars_arrow_format::ipc::{self, FieldRef, KeyValueRef, MessageHeaderRef, TypeRef};

type Parsed<T> = Result<T, Box<dyn std::error::Error>>;
type List<'a, T> = Option<Vector<'a, planus::Result<T>>>;

/// The file's schema, and the number of the first stored column of each field that is no struct.
pub(super) fn read(file: &FileMetaData) -> Parsed<(Schema, Vec<usize>)> {
    let entry = |key: &str| {
        let found = file.key_value_metadata()?.iter().find(|entry| entry.key == key);
        found?.value.clone()
    };
    let bytes = entry("ARROW:schema").map(|text| BASE64_STANDARD.decode(text)).transpose()?;
    let (hints, mut metadata) = match bytes.as_deref().map(arrow_schema).transpose()? {
        Some(schema) => (schema.fields()?, entries(schema.custom_metadata()?)?),
        None => Default::default(),
    };
    metadata.extend(entry("pandas").map(|json| ("pandas".to_owned(), json)));
    let mut starts = vec![0];
    let fields = fields(file.schema(), hints, &mut starts)?;
    Ok((Schema::new_with_metadata(fields, metadata), starts))
}

fn arrow_schema(bytes: &[u8]) -> Parsed<ipc::SchemaRef<'_>> {
    // A marker and the message's length may come first.
    let message = bytes.strip_prefix(&[0xff; 4]).and_then(|rest| rest.get(4..)).unwrap_or(bytes);
    match ipc::MessageRef::read_as_root(message)?.header()? {
        Some(MessageHeaderRef::Schema(schema)) => Ok(schema),
        _ => Err("its Arrow schema is another kind of message".into()),
    }
}

fn entries(list: List<KeyValueRef>) -> Parsed<HashMap<String, String>> {
    let mut entries = HashMap::new();
    for entry in list.into_iter().flatten() {
        let entry = entry?;
        entries.extend(entry.key()?.map(String::from).zip(entry.value()?.map(String::from)));
    }
    Ok(entries)
}

/// Hints go by name, since a program that rewrites a file may keep them and change the columns.
fn fields(group: &Type, hints: List<FieldRef>, starts: &mut Vec<usize>) -> Parsed<Fields> {
    let mut by_name = HashMap::<_, VecDeque<_>>::new();
    for hint in hints.into_iter().flatten() {
        let hint = hint?;
        by_name.entry(hint.name()?.unwrap_or_default()).or_default().push_back(hint);
    }
    let mut all = Vec::new();
    for stored in group.get_fields() {
        let hint = by_name.get_mut(stored.name()).and_then(VecDeque::pop_front);
        all.push(field(stored, hint, starts)?);
    }
    Ok(all.into())
}

fn field(stored: &Type, hint: Option<FieldRef>, starts: &mut Vec<usize>) -> Parsed<Field> {
    let info = stored.get_basic_info();
    let named = |data_type| Field::new(stored.name(), data_type, true);
    let is_list = (info.has_repetition() && info.repetition() == Repetition::REPEATED)
        || matches!(info.converted_type(), ConvertedType::LIST | ConvertedType::MAP);
    if stored.is_group() && !is_list {
        let hints = hint.map(|hint| hint.children()).transpose()?.flatten();
        return Ok(named(DataType::Struct(fields(stored, hints, starts)?)));
    }
    starts.push(starts[starts.len() - 1] + column_count(stored));
    if is_list {
        return Ok(named(DataType::new_list(DataType::Null, true)));
    }
    let mut data_type = stored_type(stored)?;
    let mut metadata = HashMap::new();
    if let Some(hint) = hint {
        data_type = hinted_type(data_type, hint.type_()?)?;
        if hint.dictionary()?.is_some() {
            data_type = DataType::Dictionary(DataType::Int32.into(), data_type.into());
        }
        metadata = entries(hint.custom_metadata()?)?;
    }
    if info.logical_type_ref() == Some(&LogicalType::Uuid) {
        metadata.insert("ARROW:extension:name".into(), "arrow.uuid".into());
    }
    Ok(named(data_type).with_metadata(metadata))
}

fn column_count(stored: &Type) -> usize {
    match stored.is_group() {
        true => stored.get_fields().iter().map(|inner| column_count(inner)).sum(),
        false => 1,
    }
}

/// An Arrow type of the same meaning. Its width need not be the stored one.
fn stored_type(stored: &Type) -> Parsed<DataType> {
    use {ConvertedType as Converted, DataType as T, TimeUnit::*};
    let unit = |unit: &basic::TimeUnit| match unit {
        basic::TimeUnit::MILLIS => Millisecond,
        basic::TimeUnit::MICROS => Microsecond,
        basic::TimeUnit::NANOS => Nanosecond,
    };
    let info = stored.get_basic_info();
    Ok(match (info.logical_type_ref(), info.converted_type()) {
        (Some(LogicalType::Unknown), _) => T::Null,
        (Some(LogicalType::Timestamp(stamp)), _) => T::Timestamp(unit(&stamp.unit), None),
        (Some(LogicalType::Time(time)), _) => T::Time64(unit(&time.unit)),
        (Some(LogicalType::Float16), _) => T::Float16,
        (_, Converted::TIMESTAMP_MILLIS) => T::Timestamp(Millisecond, None),
        (_, Converted::TIMESTAMP_MICROS) => T::Timestamp(Microsecond, None),
        (_, Converted::TIME_MILLIS) => T::Time64(Millisecond),
        (_, Converted::TIME_MICROS) => T::Time64(Microsecond),
        (_, Converted::DATE) => T::Date32,
        (_, Converted::DECIMAL) => T::Decimal256(76, stored.get_scale().try_into()?),
        (_, Converted::INTERVAL) => T::Interval(arrow_schema::IntervalUnit::DayTime),
        _ => match *stored {
            Type::PrimitiveType { physical_type, type_length, .. } => match physical_type {
                PhysicalType::BOOLEAN => T::Boolean,
                PhysicalType::INT32 | PhysicalType::INT64 => T::Int64,
                // As nanoseconds, Spark's timestamps would wrap round after the year 2262.
                PhysicalType::INT96 => T::Timestamp(Microsecond, None),
                PhysicalType::FLOAT | PhysicalType::DOUBLE => T::Float64,
                PhysicalType::BYTE_ARRAY => T::Binary,
                PhysicalType::FIXED_LEN_BYTE_ARRAY => T::FixedSizeBinary(type_length),
            },
            Type::GroupType { .. } => T::Null,
        },
    })
}

/// A hint counts only where the file itself gives no meaning, since a writer may change the unit.
fn hinted_type(stored: DataType, hint: Option<TypeRef>) -> Parsed<DataType> {
    use DataType as T;
    let unit = |unit| match unit {
        ipc::TimeUnit::Second => TimeUnit::Second,
        ipc::TimeUnit::Millisecond => TimeUnit::Millisecond,
        ipc::TimeUnit::Microsecond => TimeUnit::Microsecond,
        ipc::TimeUnit::Nanosecond => TimeUnit::Nanosecond,
    };
    Ok(match (stored, hint) {
        (T::Int64, Some(TypeRef::Duration(span))) => T::Duration(unit(span.unit()?)),
        (T::Int64, Some(TypeRef::Timestamp(stamp))) => T::Timestamp(unit(stamp.unit()?), None),
        (T::Int64, Some(TypeRef::Time(time))) => T::Time64(unit(time.unit()?)),
        (T::Int64, Some(TypeRef::Date(date))) if date.unit()? != ipc::DateUnit::Day => T::Date64,
        (T::FixedSizeBinary(16), Some(TypeRef::Int(int))) if int.is_signed()? => T::Int64,
        (stored, _) => stored,
    })
}
