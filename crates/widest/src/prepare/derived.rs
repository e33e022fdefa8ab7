//! Derived features. Each kind is a look-up: a column's cell gives a key, and the key a row of a
//! table. They follow the columns' own features.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::Derive;
use super::calendar::DatePart;
use super::codes::{MANY_VALUES, code_columns, whole_numbers};
use super::shares::{Categorised, Supervision};
use crate::data::{Encoded, Field, Role, Schema};
use crate::error::ensure;
use crate::learn::{Record, Stored};
use crate::{Error, Features, Result};

/// What a cell is looked up by. The last key of each is for a blank, or for what training lacked.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Key {
    /// 0 if the cell has a value.
    Blank,
    /// A part of a date or a time.
    Date(DatePart),
    /// The category's code; after the codes a blank, and after that each of the pooled categories.
    Category,
    /// The number's position among these, which rise.
    Number(Vec<i64>),
}

/// The features that one key of one column gives.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct LookUp {
    /// The column's position among [`Schema::inputs`].
    pub input: usize,
    /// What its cells are looked up by.
    pub key: Key,
    /// What tells each feature from the column's others.
    pub names: Vec<String>,
    /// A row of features for each key.
    pub table: Vec<f64>,
}

/// A column in use, and its encoded features.
type Input<'a> = (&'a Field, Range<usize>);

fn inputs(schema: &Schema) -> Vec<Input<'_>> {
    // A sparse table has no columns to derive from.
    if schema.first_index().is_some() {
        return Vec::new();
    }
    let used = schema.fields().iter().filter(|field| field.role.width() > 0);
    used.zip(schema.inputs()).map(|(field, (_, span))| (field, span)).collect()
}

fn has_many_categories(role: &Role) -> bool {
    matches!(role, Role::Category { levels, pooled, .. }
        if levels.names().len() + pooled.len() > MANY_VALUES)
}

impl Key {
    /// How many keys a column of this role has, unless this kind of key does not suit it.
    fn count(&self, role: &Role) -> Option<usize> {
        match (self, role) {
            (Self::Blank, Role::Number | Role::Binary | Role::Date { .. } | Role::Time) => Some(2),
            (Self::Date(part), Role::Date { .. } | Role::Time) => Some(part.period() + 1),
            (Self::Category, Role::Category { levels, pooled, .. }) => {
                Some(levels.names().len() + pooled.len() + 2)
            }
            (Self::Number(values), Role::Number) => Some(values.len() + 1),
            _ => None,
        }
    }

    /// The key of each of `rows`.
    fn of_rows(&self, data: &Encoded, (field, span): &Input, rows: &[usize]) -> Vec<usize> {
        let last = self.count(&field.role).map_or(0, |count| count - 1);
        let value = |row: usize| data.row(row).get(span.start);
        let key = |&row: &usize| match self {
            Self::Blank => (!value(row).is_nan()).then_some(0),
            Self::Date(part) => part.of(value(row)),
            Self::Category => category(data, &field.role, span, row),
            Self::Number(values) => Some(value(row))
                .filter(|value| value.fract() == 0.0)
                .and_then(|value| values.binary_search(&(value as i64)).ok()),
        };
        rows.iter().map(|row| key(row).unwrap_or(last)).collect()
    }

    fn reads_labels(&self) -> bool {
        matches!(self, Self::Category | Self::Number(_))
    }
}

fn category(data: &Encoded, role: &Role, span: &Range<usize>, row: usize) -> Option<usize> {
    let Role::Category { levels, pooled, .. } = role else { return None };
    let count = levels.names().len();
    let mut code = None;
    if span.len() < count {
        // Two categories share one feature.
        code = Some(usize::from(data.row(row).get(span.start) > 0.5));
    } else {
        data.row(row).for_each_nonzero(|feature, _| {
            if span.contains(&feature) {
                code = Some(feature - span.start);
            }
        });
    }
    if pooled.is_empty() || code != Some(count - 1) {
        return code;
    }
    let column = data.pooled.iter().find(|column| column.feature == span.start)?;
    let position = column.positions[row] as usize;
    (position < pooled.len()).then_some(count + 1 + position)
}

/// All the derived features of a pipeline.
#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Derived(pub(super) Vec<LookUp>);

impl Derived {
    /// Whether some rows of this table could give a derived feature.
    pub(super) fn may_apply(derive: Derive, data: &Encoded) -> bool {
        let applies = |(field, span): &Input| {
            (derive.blanks && data.incomplete[span.start])
                || (derive.dates && matches!(field.role, Role::Date { .. } | Role::Time))
                || (derive.categories && has_many_categories(&field.role))
        };
        inputs(&data.schema).iter().any(applies)
            || (derive.categories && !whole_numbers(data, 0..data.rows()).is_empty())
    }

    /// `rows` are the training rows that have weight. Features for trees are `raw`.
    pub(super) fn fit(
        derive: Derive,
        raw: bool,
        data: &Encoded,
        rows: &[usize],
        labels: Option<Supervision>,
    ) -> Result<Self> {
        let reason = "class shares need labels, which only a classifier's training gives";
        ensure!(labels.is_some() || !derive.categories, Parameter, "{reason}");
        let labels = labels.filter(|_| derive.categories);
        let codes = labels.map_or(Vec::new(), |labels| code_columns(data, rows, labels));
        let classes = labels.map_or(Vec::new(), |labels| labels.encoded_classes(rows));
        let mut look_ups = Vec::new();
        for (at, input) in inputs(&data.schema).iter().enumerate() {
            let (Field { role, .. }, span) = input;
            let mut add =
                |key, (names, table)| look_ups.push(LookUp { input: at, key, names, table });
            let varies = |key: &Key| {
                key.count(role).is_some() && {
                    let mut keys = key.of_rows(data, input, rows);
                    keys.retain(|&one| !matches!(key, Key::Date(part) if one == part.period()));
                    keys.iter().any(|&one| one != keys[0])
                }
            };
            // Trees learn a side for blanks, and can cut a time of day where they like.
            if derive.blanks && !raw && data.incomplete[span.start] && varies(&Key::Blank) {
                add(Key::Blank, (vec!["is blank".into()], vec![0.0, 1.0]));
            }
            for part in DatePart::ALL {
                if derive.dates && !(raw && *role == Role::Time) && varies(&Key::Date(part)) {
                    add(Key::Date(part), part.features(raw));
                }
            }
            let Some(labels) = labels.filter(|_| !classes.is_empty()) else { continue };
            let key = if has_many_categories(role) {
                Key::Category
            } else if codes.iter().any(|&(_, feature)| feature == span.start) {
                Key::Number(distinct_values(data, span.start, rows))
            } else {
                continue;
            };
            let table = categorised(&key, data, input, rows, labels, &classes).table();
            let class_names = data.schema.classes().names();
            let names = classes.iter().map(|&class| format!("share of {}", class_names[class]));
            add(key, (names.collect(), table));
        }
        Ok(Self(look_ups))
    }

    pub(super) fn width(&self) -> usize {
        self.0.iter().map(|look_up| look_up.names.len()).sum()
    }

    /// Each feature's column and name, such as `placed` and `placed (Monday)`.
    pub(super) fn names(&self, schema: &Schema) -> Vec<(String, String)> {
        let inputs = inputs(schema);
        let mut names = Vec::new();
        for look_up in &self.0 {
            let column = &inputs[look_up.input].0.name;
            let named = |name| (column.clone(), format!("{column} ({name})"));
            names.extend(look_up.names.iter().map(named));
        }
        names
    }

    /// `features`, which are those of `rows`, followed by the derived ones. With `labels`, these
    /// are the training rows, whose class shares are computed out of fold.
    pub(super) fn append(
        &self,
        features: Features<'static>,
        data: &Encoded,
        rows: &[usize],
        labels: Option<Supervision>,
    ) -> Result<Features<'static>> {
        if self.0.is_empty() {
            return Ok(features);
        }
        let inputs = inputs(&data.schema);
        let values_of = |LookUp { input, key, names, table }: &LookUp| match labels {
            Some(labels) if key.reads_labels() => {
                let classes = labels.encoded_classes(rows);
                categorised(key, data, &inputs[*input], rows, labels, &classes).out_of_fold()
            }
            _ => {
                let keys = key.of_rows(data, &inputs[*input], rows).into_iter();
                keys.flat_map(|key| &table[key * names.len()..][..names.len()]).copied().collect()
            }
        };
        let blocks = Vec::from_iter(self.0.iter().map(|one| (one.names.len(), values_of(one))));
        let first = features.columns();
        let width = first + self.width();
        let for_each_nonzero = |row: usize, visit: &mut dyn FnMut(usize, f64)| {
            features.row(row).for_each_nonzero(&mut *visit);
            let derived = blocks.iter().flat_map(|(count, all)| &all[row * count..][..*count]);
            (first..).zip(derived).filter(|cell| *cell.1 != 0.0).for_each(|(at, &x)| visit(at, x));
        };
        // These allow NaN, which only features for trees hold.
        let extended = if features.is_sparse() {
            let (mut starts, mut indices, mut values) = (vec![0], Vec::new(), Vec::new());
            for row in 0..rows.len() {
                for_each_nonzero(row, &mut |column, value| {
                    indices.push(column as u32);
                    values.push(value);
                });
                starts.push(values.len());
            }
            Features::raw_sparse(starts, indices, values, width)
        } else {
            let mut values = vec![0.0; rows.len() * width];
            for (row, out) in values.chunks_exact_mut(width).enumerate() {
                for_each_nonzero(row, &mut |column, value| out[column] = value);
            }
            Features::raw(values, width)
        };
        extended?.with_categories(features.categories().iter().copied())
    }

    /// Checks stored look-ups against the columns that they read.
    pub(super) fn check(&self, schema: &Schema) -> Result<()> {
        let inputs = inputs(schema);
        let fits = |LookUp { input, key, names, table }: &LookUp| {
            let count = inputs.get(*input).and_then(|(field, _)| key.count(&field.role));
            !names.is_empty()
                && count.is_some_and(|count| count * names.len() == table.len())
                && !table.iter().any(|value| value.is_infinite())
                && !matches!(key, Key::Number(values) if !values.is_sorted_by(|a, b| a < b))
        };
        ensure!(self.0.iter().all(fits), Model, "its derived features do not fit its columns");
        Ok(())
    }
}

fn categorised<'a>(
    key: &Key,
    data: &Encoded,
    input: &Input,
    rows: &'a [usize],
    labels: Supervision<'a>,
    classes: &'a [usize],
) -> Categorised<'a> {
    let key_count = key.count(&input.0.role).unwrap_or(1);
    Categorised { labels, rows, keys: key.of_rows(data, input, rows), key_count, classes }
}

fn distinct_values(data: &Encoded, feature: usize, rows: &[usize]) -> Vec<i64> {
    let values = rows.iter().map(|&row| data.row(row).get(feature));
    let mut values = Vec::from_iter(values.filter(|x| x.fract() == 0.0).map(|x| x as i64));
    values.sort_unstable();
    values.dedup();
    values
}

impl Stored for Derived {
    fn to_record(&self) -> Result<Record> {
        let mut record = Record::default();
        let heads = self.0.iter().map(|look_up| (look_up.input, &look_up.key, &look_up.names));
        record.put("look_ups", Vec::from_iter(heads));
        for (at, look_up) in self.0.iter().enumerate() {
            record.put_array(&format!("table_{at}"), look_up.table.clone());
        }
        Ok(record)
    }

    fn from_record(mut record: Record) -> Result<Self> {
        let heads: Vec<(usize, Key, Vec<String>)> = record.take("look_ups")?;
        let read = |(at, (input, key, names))| {
            let table = record.take_array(&format!("table_{at}"))?;
            Ok::<_, Error>(LookUp { input, key, names, table })
        };
        heads.into_iter().enumerate().map(read).collect::<Result<_>>().map(Self)
    }
}
