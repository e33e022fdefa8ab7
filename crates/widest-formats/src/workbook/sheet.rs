//! The cells of one sheet, and their text.

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};

use calamine::{CellErrorType, Data, ExcelDateTime, ExcelDateTimeType};
use widest::internal::formatted_number;
use widest::{Error, Result};

use crate::Reader;
use crate::formulas::ErrorCells;
use crate::limits::{allowance, check_cells};

/// The size of a sheet in Excel.
const MAX_ROWS: u32 = 1 << 20;
const MAX_COLUMNS: u32 = 1 << 14;
/// Excel counts days from 1900. A count below this, among times of day, is a time past midnight.
const FIRST_REAL_DATE: f64 = 60.0;
const YEAR_10000: f64 = 2_958_466.0;

#[derive(Clone)]
pub(super) struct Sheet<'a> {
    pub(super) file: &'a str,
    /// The file's size, which limits the memory that it may take.
    stored: u64,
    /// The cells that hold something.
    pub(super) cells: Vec<Cell>,
    text_bytes: usize,
}

#[derive(Clone)]
pub(super) struct Cell {
    /// Rows and columns count from 0.
    pub(super) row: u32,
    pub(super) column: u32,
    pub(super) value: Data,
}

impl<'a> Sheet<'a> {
    pub(super) fn new(file: &'a str, stored: u64) -> Self {
        Self { file, stored, cells: Vec::new(), text_bytes: 0 }
    }

    /// Adds a cell, unless it is empty.
    pub(super) fn push(&mut self, row: u32, column: u32, value: Data) -> Result<()> {
        match &value {
            Data::Empty => return Ok(()),
            Data::String(text) if text.trim().is_empty() => return Ok(()),
            Data::String(text) => self.text_bytes += text.len(),
            _ => {}
        }
        // Many cells can share one long string, and one merged range can cover a million.
        let size = self.text_bytes + self.cells.len() * size_of::<Cell>();
        if row >= MAX_ROWS || column >= MAX_COLUMNS || size as u64 > allowance(self.stored) {
            let problem = "has a sheet that expands past the limit; save it as CSV";
            return Err(Error::Input(format!("{} {problem}", self.file)));
        }
        self.cells.push(Cell { row, column, value });
        Ok(())
    }

    /// Puts the cells in reading order, which [`Self::rows`] relies on.
    pub(super) fn sort(&mut self) {
        self.cells.sort_unstable_by_key(|cell| (cell.row, cell.column));
        self.cells.dedup_by_key(|cell| (cell.row, cell.column));
    }

    pub(super) fn rows(&self) -> impl Iterator<Item = &[Cell]> {
        self.cells.chunk_by(|a, b| a.row == b.row)
    }

    /// Whether a row lacks a cell that another has.
    pub(super) fn has_gaps(&self) -> bool {
        let first = self.rows().next().unwrap_or_default();
        let same_columns =
            |row: &[Cell]| row.iter().map(|c| c.column).eq(first.iter().map(|c| c.column));
        !self.rows().all(same_columns)
    }

    /// The sheet with a line for each row, and the error values that became blanks in it.
    pub(super) fn to_csv(&self, reader: &Reader) -> Result<(String, ErrorCells)> {
        let columns = || self.cells.iter().map(|cell| cell.column);
        let left = columns().min().unwrap_or(0);
        let right = columns().max().unwrap_or(0);
        check_cells(self.file, self.stored, self.rows().count(), (right - left) as usize + 1)?;
        // Beside text such as `0,5`, a true 1.234 would pass for a thousand and more.
        let has_decimal_commas = reader.options.decimal == Some(',')
            || self.cells.iter().any(|cell| {
                matches!(&cell.value, Data::String(text)
                    if text.contains(',') && formatted_number(text.trim(), ',').is_some())
            });
        let time_columns = self.time_columns();
        let model_values = reader.model_values();
        let mut errors = ErrorCells::default();
        // The mark says that the text is UTF-8, and keeps a first cell from passing for a format.
        let mut csv = String::from('\u{feff}');
        let mut line = 0;
        for row in self.rows() {
            csv.extend((line..row[0].row).map(|_| '\n'));
            line = row[0].row;
            let only_errors = row.iter().all(|cell| matches!(cell.value, Data::Error(_)));
            let mut column = left;
            for cell in row {
                csv.extend((column..cell.column).map(|_| ','));
                column = cell.column;
                let mut text = cell_text(&cell.value, time_columns.contains(&column));
                match &cell.value {
                    Data::Error(CellErrorType::NA) => {}
                    Data::Error(_) if !model_values.contains(&*text) => {
                        errors.add(line as usize, || format!("cell {}", cell.address()), &text);
                        // A row of empty cells would be skipped, and get no prediction.
                        text = if only_errors { "#N/A" } else { "" }.into();
                    }
                    Data::Float(_) if has_decimal_commas && has_three_decimals(&text) => {
                        text += "0";
                    }
                    _ => {}
                }
                if text.contains([',', '"']) {
                    csv.extend(["\"", &text.replace('"', "\"\""), "\""]);
                } else {
                    csv += &text;
                }
            }
            csv.extend((column..right).map(|_| ','));
        }
        Ok((csv + "\n", errors))
    }

    /// For each column of [`Self::to_csv`], the last line with a number, a date or a truth value,
    /// or 0. Below that line the column holds only text.
    pub(super) fn last_typed_lines(&self) -> Vec<usize> {
        let columns = || self.cells.iter().map(|cell| cell.column as usize);
        let left = columns().min().unwrap_or(0);
        let mut lines = vec![0; columns().max().map_or(0, |right| right + 1 - left)];
        for cell in &self.cells {
            if !matches!(cell.value, Data::String(_) | Data::Error(_)) {
                lines[cell.column as usize - left] = cell.row as usize + 1;
            }
        }
        lines
    }

    /// The columns of times of day. A file stores 24:00 as it does 1 January 1900, and ods stores
    /// times as it does durations, so only the rest of a column tells them apart.
    fn time_columns(&self) -> HashSet<u32> {
        let mut columns = HashMap::new();
        for cell in &self.cells {
            let (days, limit) = match &cell.value {
                Data::DateTime(moment) if !moment.is_duration() => {
                    (moment.as_f64(), FIRST_REAL_DATE)
                }
                Data::DurationIso(text) => (iso_duration_days(text).unwrap_or(f64::NAN), 1.0),
                _ => continue,
            };
            let (has_time, all_fit) = columns.entry(cell.column).or_insert((false, true));
            *has_time |= days <= 1.0;
            *all_fit &= (0.0..=limit).contains(&days);
        }
        columns.retain(|_, (has_time, all_fit)| *has_time && *all_fit);
        columns.into_keys().collect()
    }
}

impl Cell {
    /// Its name in a spreadsheet, such as `B7`.
    fn address(&self) -> String {
        let mut address = (self.row + 1).to_string();
        let mut rest = self.column + 1;
        while rest > 0 {
            address.insert(0, char::from(b'A' + ((rest - 1) % 26) as u8));
            rest = (rest - 1) / 26;
        }
        address
    }
}

fn has_three_decimals(number: &str) -> bool {
    number.split_once('.').is_some_and(|(_, decimals)| decimals.len() == 3)
}

/// A cell's text, on one line so that rows keep their numbers. A duration is a number of days.
fn cell_text(value: &Data, is_time: bool) -> Cow<'_, str> {
    let text: Cow<str> = match value {
        Data::Int(number) => return number.to_string().into(),
        Data::Float(number) => return number.to_string().into(),
        Data::String(text) => text.trim().into(),
        Data::Bool(truth) => if *truth { "TRUE" } else { "FALSE" }.into(),
        Data::DateTime(moment) if moment.is_duration() => moment.as_f64().to_string().into(),
        Data::DateTime(moment) if is_time => time_of_day(moment.as_f64()).into(),
        Data::DateTime(moment) => iso_8601(moment).into(),
        Data::DateTimeIso(text) => text.trim_end_matches("T00:00:00").replace('T', " ").into(),
        Data::DurationIso(text) => match iso_duration_days(text) {
            Some(days) if is_time => time_of_day(days).into(),
            Some(days) => days.to_string().into(),
            None => text.into(),
        },
        Data::Error(error) => error.to_string().into(),
        Data::Empty => "".into(),
    };
    const BREAKS: [char; 3] = ['\r', '\n', '\0'];
    if text.contains(BREAKS) { text.replace(BREAKS, " ").into() } else { text }
}

/// The time that a clock shows so many days after midnight.
fn time_of_day(days: f64) -> String {
    let moment = ExcelDateTime::new(days, ExcelDateTimeType::DateTime, false);
    let (.., hour, minute, second, milli) = moment.to_ymd_hms_milli();
    let fraction = if milli > 0 { format!(".{milli:03}") } else { String::new() };
    format!("{hour:02}:{minute:02}:{second:02}{fraction}")
}

/// A date, a time of day or both.
fn iso_8601(moment: &ExcelDateTime) -> String {
    let days = moment.as_f64();
    let (year, month, day, ..) = moment.to_ymd_hms_milli();
    let date = format!("{year:04}-{month:02}-{day:02}");
    match () {
        () if !(0.0..YEAR_10000).contains(&days) => days.to_string(),
        () if days < 1.0 => time_of_day(days),
        () if days.fract() == 0.0 => date,
        () => format!("{date} {}", time_of_day(days)),
    }
}

/// The days in a duration such as `PT36H05M00.5S`, as ods stores it.
fn iso_duration_days(text: &str) -> Option<f64> {
    let sign = if text.starts_with('-') { -1.0 } else { 1.0 };
    let mut rest = text.trim_start_matches('-').strip_prefix('P')?;
    let mut seconds = 0.0;
    for (unit, length) in [('D', 86_400.0), ('H', 3600.0), ('M', 60.0), ('S', 1.0)] {
        if let Some((number, after)) = rest.split_once(unit) {
            seconds += length * number.trim_start_matches('T').parse::<f64>().ok()?;
            rest = after;
        }
    }
    rest.is_empty().then_some(sign * seconds / 86_400.0)
}
