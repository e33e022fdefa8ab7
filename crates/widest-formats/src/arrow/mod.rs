//! Arrow record batches as columns. Parquet files and data frames both come this way, so they agree.

mod numbers;
mod pandas;
mod times;
mod values;

use std::collections::HashMap;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, RecordBatch};
use arrow_buffer::NullBuffer;
use arrow_schema::{ArrowError, DataType, Fields, Schema};
use widest::data::Column;
use widest::internal::{ColumnBuilder, listed, quoted};
use widest::{Warning, WarningKind};

use crate::names::lists_left_out;
use pandas::Metadata;
use values::{LogicalType, NullableArray};

/// Gathers the record batches of one schema into columns.
pub struct ArrowColumns {
    /// The fields that hold one value to a row, in the schema's order.
    leaves: Vec<Leaf>,
    lists: Vec<String>,
    /// The fields of a type that has no meaning as a feature.
    unsupported: Vec<String>,
}

struct Leaf {
    name: String,
    /// The names that lead to it through the structs that hold it.
    path: Vec<String>,
    /// Which of the fields of that name it is, since names may repeat.
    occurrence: usize,
    kind: LogicalType,
    categorical: bool,
    is_index: bool,
    builder: ColumnBuilder,
    /// The stored whole numbers, where a model of format 1 was trained on those.
    ticks: Option<ColumnBuilder>,
}

impl ArrowColumns {
    /// No rows yet. The fields of a struct become columns such as `home.town`.
    pub fn new(schema: &Schema) -> Self {
        let mut columns = Self { leaves: Vec::new(), lists: Vec::new(), unsupported: Vec::new() };
        columns.add_fields(schema.fields(), &[], &Metadata::of(schema));
        // An index goes last, where it changes no column's number.
        columns.leaves.sort_by_key(|leaf| leaf.is_index);
        columns
    }

    /// Also keeps what format 1 read from a Parquet file: a duration or a period as its ticks.
    pub(crate) fn with_format_1(mut self) -> Self {
        for leaf in self.leaves.iter_mut().filter(|leaf| leaf.kind.was_read_as_ticks()) {
            leaf.ticks = Some(ColumnBuilder::new(""));
        }
        self
    }

    fn add_fields(&mut self, fields: &Fields, parents: &[String], metadata: &Metadata) {
        let mut occurrences = HashMap::new();
        for field in fields {
            let occurrence = *occurrences.entry(field.name()).and_modify(|n| *n += 1).or_insert(0);
            let path = [parents, std::slice::from_ref(field.name())].concat();
            let name = path.join(".");
            if pandas::is_unnamed_index(&name) {
                continue;
            }
            match (field.data_type(), LogicalType::of(field, metadata.is_duration(&name))) {
                (DataType::Struct(inner), _) if occurrence == 0 => {
                    self.add_fields(inner, &path, metadata);
                }
                (data_type, Some(kind)) => self.leaves.push(Leaf {
                    categorical: matches!(data_type, DataType::Dictionary(..))
                        || metadata.is_categorical(&name),
                    is_index: metadata.is_index(&path[0]),
                    builder: kind.builder(),
                    ticks: None,
                    name,
                    path,
                    occurrence,
                    kind,
                }),
                (DataType::Map(..), None) => self.lists.push(name),
                (data_type, None) if data_type.is_list() => self.lists.push(name),
                (_, None) => self.unsupported.push(name),
            }
        }
    }

    /// Makes room for `rows` more rows.
    pub fn reserve(&mut self, rows: usize) {
        self.leaves.iter_mut().for_each(|leaf| leaf.builder.reserve(rows));
    }

    /// Adds the rows of a batch, which may lack the fields that are left out.
    pub fn append(&mut self, batch: &RecordBatch) -> Result<(), ArrowError> {
        let mut arrays = HashMap::new();
        flatten(batch.schema_ref().fields(), batch.columns(), &[], None, &mut arrays);
        for leaf in &mut self.leaves {
            let found = arrays.get(&leaf.path).and_then(|all| all.get(leaf.occurrence));
            let lacking =
                || ArrowError::SchemaError(format!("{} has no values", quoted(&leaf.name)));
            let source = found.ok_or_else(lacking)?;
            leaf.kind.append(source, &mut leaf.builder);
            if let Some(ticks) = &mut leaf.ticks {
                LogicalType::Integer.append(source, ticks);
            }
        }
        Ok(())
    }

    /// The columns' names.
    pub(crate) fn names(&self) -> Vec<String> {
        self.leaves.iter().map(|leaf| leaf.name.clone()).collect()
    }

    /// What was left out, and why.
    pub fn warnings(&self) -> Vec<Warning> {
        let unsupported = (!self.unsupported.is_empty()).then(|| {
            let names = listed(self.unsupported.iter().map(String::as_str));
            let remedy = "convert them to numbers, text, dates or durations";
            let message = format!("left out {names}, of a type that is not read; {remedy}");
            Warning::new(WarningKind::Data, message)
        });
        let lists = lists_left_out(self.lists.iter().map(String::as_str));
        lists.into_iter().chain(unsupported).collect()
    }

    /// Takes the rows so far.
    pub fn take(&mut self) -> Vec<Column> {
        self.take_named(self.names())
    }

    pub(crate) fn take_named(&mut self, names: Vec<String>) -> Vec<Column> {
        self.leaves.iter_mut().zip(names).map(|(leaf, name)| leaf.take(name)).collect()
    }
}

impl Leaf {
    fn take(&mut self, name: String) -> Column {
        let builder = std::mem::replace(&mut self.builder, self.kind.builder());
        let mut column = self.kind.declare(builder.named(name).finish());
        if let Some(ticks) = &mut self.ticks {
            let ticks = std::mem::replace(ticks, ColumnBuilder::new(""));
            column = column.with_format_1(ticks.finish());
        }
        if self.categorical {
            column = column.into_categorical();
        }
        if self.is_index { column.into_index() } else { column }
    }
}

/// Lists the arrays by their path. A row is null in each field of a struct that is null there.
fn flatten<'a>(
    fields: &Fields,
    arrays: &'a [ArrayRef],
    parents: &[String],
    parent_nulls: Option<&NullBuffer>,
    found: &mut HashMap<Vec<String>, Vec<NullableArray<'a>>>,
) {
    for (field, array) in fields.iter().zip(arrays) {
        let path = [parents, std::slice::from_ref(field.name())].concat();
        let nulls = NullBuffer::union(parent_nulls, array.logical_nulls().as_ref());
        if let Some(inner) = array.as_struct_opt() {
            flatten(inner.fields(), inner.columns(), &path, nulls.as_ref(), found);
        }
        found.entry(path).or_default().push(NullableArray { array, nulls });
    }
}

/// The note for a table that has a data frame's index among its columns.
pub fn index_note(columns: &[Column]) -> Option<String> {
    let names: Vec<_> = columns.iter().filter(|c| c.is_index()).map(Column::name).collect();
    (!names.is_empty()).then(|| {
        format!("a data frame's index, {}, is used only if an option names it", listed(names))
    })
}
