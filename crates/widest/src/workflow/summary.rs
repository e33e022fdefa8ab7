//! A table as a workflow reads it.

use super::job::Job;
use super::{ColumnSummary, DataInspection, DataSummary, Encoder, Options, warnings};
use crate::data::date::shown;
use crate::data::schema::days_in;
use crate::data::{Column, Field, Labels, Role, Schema, Table};
use crate::prepare::derived::Key;
use crate::wording::{counted, four_digits, listed, quoted};
use crate::{Context, Error, Result, Warning, WarningKind};

/// What training would make of a table, and what it would warn of.
pub fn inspect(table: &Table, options: &Options, cx: &Context) -> Result<DataInspection> {
    let job = match Job::new(table.into(), options, false) {
        Err(Error::Input(cause))
            if options.target.is_none() && table.sparse_features().is_none() =>
        {
            return without_target(table, options, &cause).map_err(|_| Error::Input(cause));
        }
        job => job?,
    };
    cx.check()?;
    let mut warnings = warnings::of_job(&job, &[], cx)?;
    warnings.extend(warnings::codes_as_numbers(&job, &job.encoder));
    warnings.extend(warnings::repeated_rows(&job.data));
    Ok(DataInspection { data: of_job(&job, &job.encoder), warnings })
}

/// The columns of a table whose guessed target will not do, so that the user can pick another.
fn without_target(table: &Table, options: &Options, cause: &str) -> Result<DataInspection> {
    let schema = Schema::infer_unlabelled(table, &options.roles())?;
    let fields = schema.fields().iter().zip(table.columns());
    let data = DataSummary {
        rows: table.rows(),
        target: String::new(),
        classes: Vec::new(),
        class_counts: Vec::new(),
        columns: fields.map(|(field, cells)| column(table, &field.role, cells, 0)).collect(),
        features: schema.width(),
        assumptions: table.notes().to_vec(),
    };
    let warnings = [table.warnings(), schema.warnings(), &[Warning::new(WarningKind::Data, cause)]];
    Ok(DataInspection { data, warnings: warnings.concat() })
}

pub(super) fn of_job(job: &Job, encoder: &Encoder) -> DataSummary {
    let (schema, table) = (encoder.schema(), &*job.data.table);
    let classes = job.tested().classes.clone();
    let mut class_counts = job.data.class_counts();
    class_counts.resize(classes.len(), 0);

    let mut assumptions = table.notes().to_vec();
    if job.options.target.is_none() && schema.first_index().is_none() {
        assumptions.push(format!("the target is column {}", quoted(schema.target())));
    }
    if let (None, Some(positive)) = (&job.options.positive, job.positive()) {
        let why = if class_counts[0] == class_counts[1] { "second" } else { "rarer" };
        assumptions
            .push(format!("the positive class is {}, the {why} of the two", quoted(&positive)));
    }
    assumptions.extend(pooled_categories(schema));
    assumptions.extend(derived_features(encoder));
    let mut columns = columns(encoder, table, job.data.classes.len());
    let time = job.options.time.as_ref().and_then(|name| table.column(name).ok());
    let is_time = |column: &&mut ColumnSummary| time.is_some_and(|time| time.name() == column.name);
    if let Some(column) = columns.iter_mut().find(is_time).filter(|c| c.kind == "dropped") {
        column.kind = "order".into();
        column.detail = "splits go by it, and it is no feature".into();
    }
    DataSummary {
        rows: table.rows(),
        target: schema.target().into(),
        classes,
        class_counts,
        columns,
        features: encoder.width(),
        assumptions,
    }
}

/// A line for each kind of derived feature, with the columns that give it.
fn derived_features(encoder: &Encoder) -> Vec<String> {
    let look_ups = encoder.pipeline.look_ups();
    let inputs = if look_ups.is_empty() { Vec::new() } else { encoder.schema().inputs() };
    let line = |what: &str, is_of_kind: fn(&Key) -> bool| {
        let of_kind = look_ups.iter().filter(|look_up| is_of_kind(&look_up.key));
        let mut columns = Vec::from_iter(of_kind.map(|look_up| &*inputs[look_up.input].0));
        columns.dedup();
        (!columns.is_empty()).then(|| format!("{what} {}", listed(columns)))
    };
    let lines = [
        line("a feature marks the blanks of", |key| *key == Key::Blank),
        line("the weekday, month and hour count too, where they vary, for", |key| {
            matches!(key, Key::Date(_))
        }),
        line("each category's class shares count too, for", |key| *key == Key::Category),
        line("the numbers behave like codes, so each one's class shares count too, for", |key| {
            matches!(key, Key::Number(_))
        }),
    ];
    lines.into_iter().flatten().collect()
}

pub(super) fn pooled_categories(schema: &Schema) -> Vec<String> {
    let mut assumptions = Vec::new();
    for Field { name, role, .. } in schema.fields() {
        if let Role::Category { pooled, .. } = role
            && !pooled.is_empty()
        {
            let (count, name) = (pooled.len(), quoted(name));
            assumptions
                .push(format!("the {count} rarest categories of column {name} count as one"));
        }
    }
    assumptions
}

pub(super) fn columns(encoder: &Encoder, table: &Table, classes: usize) -> Vec<ColumnSummary> {
    let schema = encoder.schema();
    let fields = schema.fields().iter().zip(table.columns());
    let is_gram = encoder.gram.is_some();
    let shown = fields
        .filter(|(f, _)| !is_gram || matches!(f.role, Role::Target | Role::Weight | Role::Group));
    let mut columns: Vec<_> =
        shown.map(|(field, cells)| column(table, &field.role, cells, classes)).collect();
    let block = match schema.sparse_indices() {
        _ if is_gram => {
            Some(("kernel values", format!("against {}", counted(table.rows(), "row"))))
        }
        Some(indices) => {
            let (first, last) = (indices[0], indices[indices.len() - 1]);
            let in_use = match indices.len() {
                count if count <= last - first => format!(", of which {count} are in use"),
                _ => String::new(),
            };
            Some(("features", format!("indices {first} to {last}{in_use}")))
        }
        None => None,
    };
    columns.extend(block.map(|(name, detail)| ColumnSummary {
        name: name.into(),
        kind: "number".into(),
        missing: 0,
        detail,
    }));
    columns
}

fn column(table: &Table, role: &Role, column: &Column, classes: usize) -> ColumnSummary {
    let range = || {
        let numbers = table.numbers_or_days(column).unwrap_or_default().into_iter();
        let ends = numbers.clone().reduce(f64::min).zip(numbers.reduce(f64::max));
        ends.map_or(String::new(), |(low, high)| {
            format!("{} to {}", four_digits(low), four_digits(high))
        })
    };
    let period = || {
        let days = days_in(table, column, role).unwrap_or_default();
        let end = |pick: fn(f64, f64) -> f64| {
            shown(days.iter().copied().fold(f64::NAN, pick), *role == Role::Time)
        };
        format!("{} to {}", end(f64::min), end(f64::max))
    };
    let (kind, detail) = match role {
        Role::Target => ("target", format!("{classes} classes")),
        Role::Weight => ("weight", range()),
        Role::Group => ("group", counted(Labels::of(column).names().len(), "group")),
        Role::Number => ("number", range()),
        Role::Binary => ("binary", "0 or 1".into()),
        Role::Category { levels, pooled, .. } => {
            let names = listed(levels.names().iter().map(String::as_str));
            match pooled.len() {
                0 => ("category", names),
                rare => ("category", format!("the {rare} rarest pooled as one; {names}")),
            }
        }
        Role::Date { order: None } => ("date", period()),
        Role::Date { order: Some(order) } => ("date", format!("{}, read {order}", period())),
        Role::Time => ("time", period()),
        Role::Text { words } => ("text", counted(words.len(), "word")),
        Role::Dropped(reason) => ("dropped", reason.to_string()),
    };
    ColumnSummary {
        name: column.name().into(),
        kind: kind.into(),
        missing: column.missing(),
        detail,
    }
}
