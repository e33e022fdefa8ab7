//! CSV and its relatives.

mod layout;
mod records;

use std::collections::HashSet;

use widest::data::{Column, Table};
use widest::internal::{ColumnBuilder, Origin, counted, quoted};
use widest::{Error, Result};

use crate::ReadOptions;
use crate::source::Source;
use layout::{Layout, is_total};
use records::{Record, Records};

const MAX_COLUMNS: usize = 1 << 20;

pub(crate) fn read(source: &Source, options: &ReadOptions) -> Result<Table> {
    let layout = Layout::detect(source, options);
    let Layout { dialect, titles, ref names, units, width } = layout;
    if width > MAX_COLUMNS {
        let problem = format!("has {width} columns, and the limit is {MAX_COLUMNS}");
        return Err(Error::Input(format!("{} {problem}; use the sparse format", source.name)));
    }
    let mut notes = layout_notes(source, &layout);
    let (mut records, mut record) = (Records::new(source, dialect), Record::default());
    for _ in 0..titles + usize::from(names.is_some()) {
        records.read(&mut record)?;
    }
    let header = names.is_some().then(|| record.clone());
    if units {
        records.read(&mut record)?;
    }
    let unique = unique_names(names.as_deref(), width, &mut notes);
    let mut builders: Vec<_> = unique.iter().map(ColumnBuilder::new).collect();

    let (mut lines, mut repeats) = (Vec::new(), 0);
    // Totals and lone phrases are a footer if no row follows them.
    let mut footer: Vec<Record> = Vec::new();
    let mut add = |record: &Record| {
        if record.len() < width || record.reach() > width {
            return Err(ragged(source, &layout, record));
        }
        builders.iter_mut().enumerate().for_each(|(at, column)| column.push(record.cell(at)));
        lines.push(record.line);
        Ok(())
    };
    let mut last_line = record.line;
    while records.read(&mut record)? {
        let set_apart = record.line > last_line + 1 || !footer.is_empty();
        last_line = record.line;
        if header.as_ref().is_some_and(|header| header.texts().eq(record.texts())) {
            repeats += 1;
        } else if record.is_comment() && record.len() != width {
            continue;
        } else if is_total(&record) || (set_apart && width > 1 && is_phrase(&record)) {
            footer.push(record.clone());
        } else {
            footer.drain(..).try_for_each(|held| add(&held))?;
            add(&record)?;
        }
    }
    if lines.is_empty() {
        return Err(source.no_rows());
    }
    if repeats > 0 {
        notes.push(format!("skipped {} of the header", counted(repeats, "repeat")));
    }
    if let Some(first) = footer.first() {
        notes.push(format!("skipped a footer from line {}", first.line));
    }

    let mut columns: Vec<Column> = builders.into_iter().map(ColumnBuilder::finish).collect();
    if let Some(names) = names {
        let mut names = names.iter();
        columns.retain(|column| {
            names.next().is_some_and(|name| !name.is_empty()) || column.missing() < column.rows()
        });
    }
    let (file, headerless) = (Some(source.name.clone()), names.is_none());
    let origin = Origin { file, headerless, notes, ..Origin::default() };
    Table::new(columns)?.read_from(origin, lines).with_formatted_numbers(options.decimal)
}

fn is_phrase(record: &Record) -> bool {
    let text = record.cell(0);
    record.reach() == 1 && text.contains(' ') && text.contains(char::is_alphabetic)
}

fn separator_name(separator: u8) -> String {
    match separator {
        b',' => "commas".into(),
        b';' => "semicolons".into(),
        b'\t' => "tabs".into(),
        b' ' => "spaces".into(),
        other => format!("'{}'", char::from(other)),
    }
}

fn layout_notes(source: &Source, layout: &Layout) -> Vec<String> {
    let separator = layout.dialect.separator;
    let notes = [
        source.encoding.map(|name| format!("the encoding is {name}")),
        (separator != b',')
            .then(|| format!("cells are separated by {}", separator_name(separator))),
        (layout.titles > 0).then(|| format!("skipped {}", counted(layout.titles, "title line"))),
        layout.units.then(|| "skipped a row of units".into()),
        layout.names.is_none().then(|| "there is no header, so the columns are numbered".into()),
    ];
    notes.into_iter().flatten().collect()
}

/// A name for each column. One without a name is numbered, and a repeated name gets a suffix.
fn unique_names(given: Option<&[String]>, width: usize, notes: &mut Vec<String>) -> Vec<String> {
    let given = given.unwrap_or_default();
    let written: HashSet<_> = given.iter().collect();
    let (mut taken, mut repeated) = (HashSet::new(), None);
    let name = |at: usize| {
        let own = given.get(at).filter(|name| !name.is_empty());
        let mut name = match own {
            Some(name) => name.split_whitespace().collect::<Vec<_>>().join(" "),
            None => format!("column{}", at + 1),
        };
        while taken.contains(&name) || (own != Some(&name) && written.contains(&name)) {
            repeated = repeated.or(own);
            name = format!("{name}_{}", at + 1);
        }
        taken.insert(name.clone());
        name
    };
    let names = (0..width).map(name).collect();
    notes.extend(repeated.map(|name| {
        format!(
            "the name {} is repeated, so its repeats end in their column's number",
            quoted(name)
        )
    }));
    names
}

fn ragged(source: &Source, layout: &Layout, record: &Record) -> Error {
    let (cells, separators) =
        (counted(record.len(), "cell"), separator_name(layout.dialect.separator));
    let others = if layout.names.is_some() { "the table has" } else { "other rows have" };
    let remedy = if record.len() < layout.width {
        format!("keep the {separators} around empty cells")
    } else {
        format!("put quotes around a cell that holds {separators}")
    };
    let width = counted(layout.width, "column");
    source.error(record.line, format!("this row has {cells}, but {others} {width}; {remedy}"))
}
