//! Columns of Arrow's types. Parquet files and data frames both come this way, so they agree.

#[cfg(feature = "frames")]
mod batches;
pub(crate) mod numbers;
mod pandas;
mod times;
pub(crate) mod values;

use arrow_schema::{DataType, Fields, Schema};
use widest::data::Column;
use widest::internal::{ColumnBuilder, listed};
use widest::{Warning, WarningKind};

use crate::names::lists_left_out;
use pandas::Metadata;
use values::LogicalType;

/// Gathers the rows of one schema into columns.
pub struct ArrowColumns {
    /// The fields that hold one value to a row, in the schema's order.
    pub(crate) leaves: Vec<Leaf>,
    lists: Vec<String>,
    /// The fields of a type that has no meaning as a feature.
    unsupported: Vec<String>,
}

pub(crate) struct Leaf {
    name: String,
    /// Its place among all the fields that are no structs, depth first.
    pub(crate) position: usize,
    pub(crate) kind: LogicalType,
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
        columns.add_fields(schema.fields(), &[], &Metadata::of(schema), &mut 0);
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

    fn add_fields(
        &mut self,
        fields: &Fields,
        parents: &[String],
        metadata: &Metadata,
        next_position: &mut usize,
    ) {
        for field in fields {
            let path = [parents, std::slice::from_ref(field.name())].concat();
            if let DataType::Struct(inner) = field.data_type() {
                self.add_fields(inner, &path, metadata, next_position);
                continue;
            }
            let (name, position) = (path.join("."), *next_position);
            *next_position += 1;
            if pandas::is_unnamed_index(&name) {
                continue;
            }
            match (field.data_type(), LogicalType::of(field, metadata.is_duration(&name))) {
                (data_type, Some(kind)) => self.leaves.push(Leaf {
                    categorical: matches!(data_type, DataType::Dictionary(..))
                        || metadata.is_categorical(&name),
                    is_index: metadata.is_index(&path[0]),
                    builder: kind.builder(),
                    ticks: None,
                    name,
                    position,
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
    /// The columns that each stored value goes into, and what it means in each.
    pub(crate) fn builders(&mut self) -> impl Iterator<Item = (LogicalType, &mut ColumnBuilder)> {
        let ticks = self.ticks.as_mut().map(|ticks| (LogicalType::Integer, ticks));
        std::iter::once((self.kind, &mut self.builder)).chain(ticks)
    }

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

/// The note for a table that has a data frame's index among its columns.
pub fn index_note(columns: &[Column]) -> Option<String> {
    let names: Vec<_> = columns.iter().filter(|c| c.is_index()).map(Column::name).collect();
    (!names.is_empty()).then(|| {
        format!("a data frame's index, {}, is used only if an option names it", listed(names))
    })
}
