//! A data frame's record batches.

use arrow_array::cast::AsArray;
use arrow_array::types::{Decimal256Type, Float16Type, Float32Type, Float64Type};
use arrow_array::{Array, ArrayRef, RecordBatch};
use arrow_buffer::{ArrowNativeType, NullBuffer};
use arrow_schema::DataType;
use widest::internal::ColumnBuilder;

use super::ArrowColumns;
use super::numbers::{as_printed, long_decimal};
use super::values::{LogicalType, push_decimal, push_integer, push_truth};

impl ArrowColumns {
    /// Adds the rows of a batch, which must be of these columns' schema.
    pub fn append(&mut self, batch: &RecordBatch) {
        let mut arrays = Vec::new();
        flatten(batch.columns(), None, &mut arrays);
        for leaf in &mut self.leaves {
            append(leaf.kind, &arrays[leaf.position], &mut leaf.builder);
        }
    }
}

/// One field's part of a batch.
struct NullableArray<'a> {
    array: &'a ArrayRef,
    nulls: Option<NullBuffer>,
}

/// Lists the arrays that are no structs. A row is null in each field of a struct that is null there.
fn flatten<'a>(
    arrays: &'a [ArrayRef],
    parent_nulls: Option<&NullBuffer>,
    found: &mut Vec<NullableArray<'a>>,
) {
    for array in arrays {
        let nulls = NullBuffer::union(parent_nulls, array.logical_nulls().as_ref());
        match array.as_struct_opt() {
            Some(inner) => flatten(inner.columns(), nulls.as_ref(), found),
            None => found.push(NullableArray { array, nulls }),
        }
    }
}

fn append(kind: LogicalType, source: &NullableArray, builder: &mut ColumnBuilder) {
    let dictionary = source.array.as_any_dictionary_opt();
    let values = dictionary.map_or(source.array, |dictionary| dictionary.values());
    let keys = dictionary.filter(|_| !values.is_empty()).map(|d| d.normalized_keys());
    let rows = Appender { source, values, keys, builder };
    match kind {
        LogicalType::Null => rows.each(|builder, _| builder.push_number(f64::NAN)),
        LogicalType::Boolean => {
            let truths = values.as_boolean();
            rows.each(|builder, at| push_truth(builder, truths.value(at)));
        }
        LogicalType::Integer => rows.integers(),
        LogicalType::Float => rows.floats(),
        LogicalType::Decimal(scale) => rows.decimals(scale),
        LogicalType::Text if values.data_type().is_string() => rows.strings(),
        LogicalType::Text | LogicalType::Uuid => rows.bytes(kind),
        _ => rows.ticks(|builder, ticks| kind.push_whole(builder, ticks)),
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
        let push = |builder: &mut ColumnBuilder, digits| push_decimal(builder, digits, scale);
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

    fn bytes(self, kind: LogicalType) {
        let values = self.values;
        let value = |at| match values.data_type() {
            DataType::Binary => values.as_binary::<i32>().value(at),
            DataType::LargeBinary => values.as_binary::<i64>().value(at),
            DataType::BinaryView => values.as_binary_view().value(at),
            _ => values.as_fixed_size_binary().value(at),
        };
        self.each_text(|builder, at| kind.push_bytes(builder, value(at)));
    }
}
