//! Workbooks in xlsx, xlsb, xls and ods. A sheet has titles, totals and gaps as a CSV file does,
//! so it is read as one.

mod book;
mod merged;
mod sheet;

use widest::internal::{listed, name_key, quoted};
use widest::{Error, Result, Warning, WarningKind};

use crate::Reader;
use crate::delimited::Delimited;
use crate::input::Input;
use crate::text::{Text, no_rows};
use book::Workbook;
use sheet::Sheet;

/// The rows of each sheet that are read to choose among several.
const PREVIEW_ROWS: usize = 60;

pub(crate) fn open(mut input: Input, reader: &Reader) -> Result<Delimited> {
    let bytes = input.read_all()?;
    let file = input.name.as_str();
    let mut workbook = Workbook::open(file, input.stored(), &bytes)?;
    let candidates = match &reader.sheet {
        Some(wanted) => vec![find(file, &workbook.titles(true), wanted)?],
        None => best_sheets(&mut workbook, reader)?,
    };
    let (title, others) = candidates.split_first().ok_or_else(|| no_rows(file))?;

    let mut sheet = workbook.sheet(title, usize::MAX)?;
    if sheet.cells.is_empty() {
        return Err(no_rows(file));
    }
    // Finding the merged ranges takes a second pass over the sheet.
    if sheet.has_gaps() {
        merged::fill(&mut sheet, &workbook.merged_ranges(title)?)?;
    }
    let mut table = as_table(sheet, reader)?;
    table.origin.notes.insert(0, format!("sheet {} of a workbook", quoted(title)));
    if !others.is_empty() {
        let others = listed(others.iter().map(String::as_str));
        let message = format!(
            "read sheet {} of {file}, and not {others}; choose with --sheet",
            quoted(title)
        );
        table.origin.warnings.push(Warning::new(WarningKind::Data, message));
    }
    Ok(table)
}

fn as_table(sheet: Sheet, reader: &Reader) -> Result<Delimited> {
    let (csv, errors) = sheet.to_csv(reader)?;
    let file = sheet.file;
    let last_typed_lines = sheet.last_typed_lines();
    drop(sheet);
    let mut reader = reader.clone();
    reader.options.separator = Some(b',');
    let mut table = Delimited::open(Text::new(Input::of_bytes(file, csv.into_bytes())?)?, &reader)?;
    let is_text = |&at: &usize| last_typed_lines[at] < table.next_line();
    table.text_columns = (0..last_typed_lines.len()).filter(is_text).collect();
    table.is_all_text = table.text_columns.len() == last_typed_lines.len();
    table.origin.by_row = true;
    table.origin.warnings.extend(errors.warning(file));
    Ok(table)
}

/// The sheet that a user means: by name, else by name in another letter case, else by number.
fn find(file: &str, all: &[String], wanted: &str) -> Result<String> {
    let folded = |name: &str| name.trim().to_lowercase();
    let found = all.iter().find(|name| *name == wanted);
    let found = found.or_else(|| all.iter().find(|name| folded(name) == folded(wanted)));
    let found = found.or_else(|| all.get(wanted.parse::<usize>().ok()?.checked_sub(1)?));
    found.cloned().ok_or_else(|| {
        let known = listed(all.iter().map(String::as_str));
        Error::Input(format!("{file} has no sheet {}; its sheets are {known}", quoted(wanted)))
    })
}

/// The visible sheets whose headers have the most of the wanted columns. Among those, a table goes
/// before lines of text such as a cover.
fn best_sheets(workbook: &mut Workbook, reader: &Reader) -> Result<Vec<String>> {
    let visible = workbook.titles(false);
    if visible.len() == 1 {
        return Ok(visible);
    }
    let wanted = reader.wanted_keys();
    let mut ranked = Vec::new();
    for title in visible {
        let preview = workbook.sheet(&title, PREVIEW_ROWS)?;
        if preview.cells.is_empty() {
            continue;
        }
        let is_table = preview.rows().filter(|row| row.len() > 1).count() > 1;
        let matches = |reader: &Reader| -> Result<usize> {
            let table = as_table(preview.clone(), reader)?;
            Ok(table.header().iter().filter(|name| wanted.contains(&name_key(name))).count())
        };
        // A model takes any row with its names for the header, even a line of notes about a column.
        let rank = (matches(reader)?, matches(&Reader::new(reader.options))?, is_table);
        ranked.push((rank, title));
    }
    let best = ranked.iter().map(|(rank, _)| *rank).max();
    Ok(ranked.into_iter().filter(|(rank, _)| Some(*rank) == best).map(|(_, title)| title).collect())
}
