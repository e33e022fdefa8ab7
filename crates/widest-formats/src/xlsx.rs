//! Excel workbooks. A sheet has titles, totals and gaps as a CSV file does, so it is read as one.

use std::io::Cursor;

use calamine::{DataRef, ExcelDateTime, Reader as _, SheetType, SheetVisible, Xlsx, XlsxError};
use widest::internal::{listed, quoted};
use widest::{Error, Result, Warning, WarningKind};

use crate::delimited::Delimited;
use crate::input::Input;
use crate::limits::check_cells;
use crate::text::{Text, no_rows};
use crate::{ReadOptions, Reader, guarded};

const FORMAT: &str = "an xlsx workbook";
/// The rows of a sheet in Excel.
const MAX_ROWS: u32 = 1 << 20;

type Workbook = Xlsx<Cursor<Vec<u8>>>;

/// The cells of a sheet that hold something.
#[derive(Default)]
struct Sheet {
    cells: Vec<Cell>,
    text: String,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Cell {
    /// The row and column, from 0.
    place: (u32, u32),
    span: (usize, usize),
    is_number: bool,
}

pub(crate) fn open(mut input: Input, reader: &Reader) -> Result<Delimited> {
    let bytes = input.read_all()?;
    let (name, stored) = (input.name.as_str(), input.stored());
    let mut workbook = guarded(name, FORMAT, || Xlsx::new(Cursor::new(bytes)))?;
    let sheets =
        workbook.sheets_metadata().iter().filter(|sheet| sheet.typ == SheetType::WorkSheet);
    let (all, shown): (Vec<_>, Vec<_>) =
        sheets.map(|sheet| (sheet.name.clone(), sheet.visible == SheetVisible::Visible)).unzip();
    let candidates = match &reader.sheet {
        Some(wanted) => vec![find(name, &all, wanted)?],
        None => all.iter().zip(shown).filter(|pair| pair.1).map(|pair| pair.0.as_str()).collect(),
    };
    let mut filled = Vec::new();
    for title in candidates {
        filled.push((guarded(name, FORMAT, || content(&mut workbook, title))?, title));
    }
    let best = filled.iter().map(|pair| pair.0).max().filter(|&best| best > Content::Nothing);
    filled.retain(|pair| Some(pair.0) == best);
    let filled: Vec<_> = filled.into_iter().map(|pair| pair.1).collect();
    let (&title, others) = filled.split_first().ok_or_else(|| no_rows(name))?;
    let sheet = guarded(name, FORMAT, || {
        Sheet::read(&mut workbook, title, |size| check_cells(name, stored, size / 8, 1).is_ok())
    })?;
    let text = sheet.into_csv(name, stored, reader.options.decimal)?;

    let options = ReadOptions { separator: Some(b','), ..reader.options };
    let text = Text::new(Input::of_bytes(name, text.into_bytes())?)?;
    let mut table = Delimited::open(text, options, reader.schema.as_ref())?;
    table.origin.notes.insert(0, format!("sheet {} of a workbook", quoted(title)));
    table.origin.by_row = true;
    if !others.is_empty() {
        let (title, others) = (quoted(title), listed(others.iter().copied()));
        let message =
            format!("read sheet {title} of {name}, and not {others}; choose with --sheet");
        table.origin.warnings.push(Warning::new(WarningKind::Data, message));
    }
    Ok(table)
}

/// The sheet that a user means: by name, else by name in another letter case, else by number.
fn find<'a>(file: &str, all: &'a [String], wanted: &str) -> Result<&'a str> {
    let folded = |name: &str| name.trim().to_lowercase();
    let found = all.iter().find(|name| *name == wanted);
    let found = found.or_else(|| all.iter().find(|name| folded(name) == folded(wanted)));
    let found = found.or_else(|| all.get(wanted.parse::<usize>().ok()?.checked_sub(1)?));
    found.map(String::as_str).ok_or_else(|| {
        let known = listed(all.iter().map(String::as_str));
        Error::Input(format!("{file} has no sheet {}; its sheets are {known}", quoted(wanted)))
    })
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Content {
    Nothing,
    /// Such as a cover or notes.
    Lines,
    /// Two rows of two cells, or more.
    Table,
}

fn content(workbook: &mut Workbook, title: &str) -> Result<Content, XlsxError> {
    let mut cells = workbook.worksheet_cells_reader(title)?;
    let (mut last_row, mut wide_row) = (None, None);
    while let Some(cell) = cells.next_cell()? {
        let row = cell.get_position().0;
        let is_filled = !cell_text(cell.get_value()).trim().is_empty();
        if is_filled && last_row.replace(row) == Some(row) && *wide_row.get_or_insert(row) != row {
            return Ok(Content::Table);
        }
    }
    Ok(last_row.map_or(Content::Nothing, |_| Content::Lines))
}

impl Sheet {
    /// `allows` says whether so many bytes of text may be held: many cells can share a long string.
    fn read(
        workbook: &mut Workbook,
        title: &str,
        allows: impl Fn(usize) -> bool,
    ) -> Result<Self, XlsxError> {
        let (mut sheet, mut cells) = (Self::default(), workbook.worksheet_cells_reader(title)?);
        while let Some(cell) = cells.next_cell()? {
            let (start, place, value) = (sheet.text.len(), cell.get_position(), cell.get_value());
            // A line of text for each row keeps the rows' numbers.
            sheet.text += cell_text(value).replace(['\r', '\n', '\0'], " ").trim();
            if place.0 >= MAX_ROWS || !allows(sheet.text.len()) {
                return Err(XlsxError::Unexpected("a sheet expands past the limit"));
            }
            if sheet.text.len() > start {
                let is_number = matches!(value, DataRef::Float(_));
                sheet.cells.push(Cell { place, span: (start, sheet.text.len()), is_number });
            }
        }
        sheet.cells.sort_unstable();
        sheet.cells.dedup_by_key(|cell| cell.place);
        Ok(sheet)
    }

    fn into_csv(self, name: &str, stored: u64, decimal: Option<char>) -> Result<String> {
        let columns = || self.cells.iter().map(|cell| cell.place.1 as usize);
        let (left, right) = (columns().min().unwrap_or(0), columns().max().unwrap_or(0));
        let rows = || self.cells.chunk_by(|a, b| a.place.0 == b.place.0);
        check_cells(name, stored, rows().count(), right - left + 1)?;
        // Beside text such as `0,5`, a true 1.234 would pass for a thousand and more.
        let guard_points = decimal == Some(',')
            || self.cells.iter().any(|cell| {
                let text = &self.text[cell.span.0..cell.span.1];
                text.contains(',') && widest::internal::formatted_number(text, ',').is_some()
            });
        // The mark says that the text is UTF-8, and keeps a first cell from passing for a format.
        let (mut csv, mut line) = (String::from('\u{feff}'), 0);
        for row in rows() {
            csv.extend((line..row[0].place.0).map(|_| '\n'));
            let mut column = left;
            for cell in row {
                csv.extend((column..cell.place.1 as usize).map(|_| ','));
                let text = &self.text[cell.span.0..cell.span.1];
                if text.contains([',', '"']) {
                    csv.extend(["\"", &text.replace('"', "\"\""), "\""]);
                } else {
                    let three = text.split_once('.').is_some_and(|(_, rest)| rest.len() == 3);
                    csv.extend([
                        text,
                        if cell.is_number && guard_points && three { "0" } else { "" },
                    ]);
                }
                column = cell.place.1 as usize;
            }
            csv.extend((column..right).map(|_| ','));
            line = row[0].place.0;
        }
        Ok(csv + "\n")
    }
}

fn cell_text(value: &DataRef) -> String {
    match value {
        DataRef::Int(number) => number.to_string(),
        DataRef::Float(number) => number.to_string(),
        DataRef::String(text) | DataRef::DateTimeIso(text) | DataRef::DurationIso(text) => {
            text.clone()
        }
        DataRef::SharedString(text) => (*text).into(),
        DataRef::Bool(truth) => if *truth { "TRUE" } else { "FALSE" }.into(),
        DataRef::DateTime(moment) => iso_8601(moment),
        DataRef::Error(error) => error.to_string(),
        DataRef::Empty => String::new(),
    }
}

/// A date, a time of day or both. A duration stays the number of days that Excel holds.
fn iso_8601(moment: &ExcelDateTime) -> String {
    const YEAR_10000: f64 = 2_958_466.0;
    let days = moment.as_f64();
    if moment.is_duration() || !(0.0..YEAR_10000).contains(&days) {
        return days.to_string();
    }
    let (year, month, day, hour, minute, second, milli) = moment.to_ymd_hms_milli();
    let date = format!("{year:04}-{month:02}-{day:02}");
    let fraction = if milli > 0 { format!(".{milli:03}") } else { String::new() };
    let time = format!("{hour:02}:{minute:02}:{second:02}{fraction}");
    match () {
        () if days < 1.0 => time,
        () if days.fract() == 0.0 => date,
        () => format!("{date} {time}"),
    }
}
