//! One way to the cells and the merged ranges of all four kinds of workbook.

use std::io::{self, BufReader, Cursor, Read};

use calamine::{Data, DataRef, Dimensions, Reader as _, SheetType, SheetVisible, Sheets};
use quick_xml::events::Event;
use widest::{Error, Result};
use zip::ZipArchive;

use super::sheet::Sheet;
use crate::guarded;
use crate::limits::{allowance, check_expansion};

const FORMAT: &str = "a workbook";

/// The errors of calamine, zip and quick-xml, of which only the text is used.
type Parsed<T> = Result<T, Box<dyn std::error::Error>>;

pub(super) struct Workbook<'a> {
    file: &'a str,
    /// The file's size, which limits the memory that it may take.
    stored: u64,
    bytes: &'a [u8],
    sheets: Sheets<Cursor<&'a [u8]>>,
}

impl<'a> Workbook<'a> {
    pub(super) fn open(file: &'a str, stored: u64, bytes: &'a [u8]) -> Result<Self> {
        let is_zip = bytes.starts_with(crate::reader::ZIP_SIGNATURE);
        if is_zip {
            let size = guarded(file, FORMAT, || verify_checksums(bytes, allowance(stored)))?;
            check_expansion(file, stored, size)?;
        }
        let open = || calamine::open_workbook_auto_from_rs(Cursor::new(bytes));
        let sheets = guarded(file, FORMAT, open).map_err(|_| {
            let cause = match is_zip {
                true => "it has a password, or is a zip archive that must be unpacked first",
                false => "it has a password, is damaged, or is another kind of Office file",
            };
            Error::Input(format!("{file} cannot be read as {FORMAT}; {cause}"))
        })?;
        Ok(Self { file, stored, bytes, sheets })
    }

    pub(super) fn titles(&self, with_hidden: bool) -> Vec<String> {
        let sheets = self.sheets.sheets_metadata().iter();
        sheets
            .filter(|sheet| sheet.typ == SheetType::WorkSheet)
            .filter(|sheet| with_hidden || sheet.visible == SheetVisible::Visible)
            .map(|sheet| sheet.name.clone())
            .collect()
    }

    /// The first `rows` rows that hold something.
    pub(super) fn sheet(&mut self, title: &str, rows: usize) -> Result<Sheet<'a>> {
        let mut sheet = Sheet::new(self.file, self.stored);
        let mut outcome = Ok(());
        let mut rows_seen = 0;
        let visit = |row, column, value| {
            let last_row = sheet.cells.last().map(|cell| cell.row);
            outcome = sheet.push(row, column, value);
            rows_seen += usize::from(sheet.cells.last().map(|cell| cell.row) != last_row);
            outcome.is_ok() && rows_seen <= rows
        };
        guarded(self.file, FORMAT, || self.visit_cells(title, visit))?;
        outcome?;
        sheet.sort();
        Ok(sheet)
    }

    /// Calls `visit` with each cell's row, column and value, until it returns false.
    fn visit_cells(
        &mut self,
        title: &str,
        mut visit: impl FnMut(u32, u32, Data) -> bool,
    ) -> Parsed<()> {
        let mut visit_cell = |cell: calamine::Cell<DataRef>| {
            let (row, column) = cell.get_position();
            visit(row, column, cell.get_value().clone().into())
        };
        // A range holds every cell of its rectangle, so cells are streamed where the format allows.
        match &mut self.sheets {
            Sheets::Xlsx(book) => {
                let mut cells = book.worksheet_cells_reader(title)?;
                while cells.next_cell()?.is_some_and(&mut visit_cell) {}
            }
            Sheets::Xlsb(book) => {
                let mut cells = book.worksheet_cells_reader(title)?;
                while cells.next_cell()?.is_some_and(&mut visit_cell) {}
            }
            book => {
                let range = book.worksheet_range(title)?;
                let (top, left) = range.start().unwrap_or_default();
                for (row, column, value) in range.used_cells() {
                    if !visit(top + row as u32, left + column as u32, value.clone()) {
                        break;
                    }
                }
            }
        }
        Ok(())
    }

    pub(super) fn merged_ranges(&mut self, title: &str) -> Result<Vec<Dimensions>> {
        guarded(self.file, FORMAT, || -> Parsed<_> {
            Ok(match &mut self.sheets {
                Sheets::Xlsx(book) => book.merge_cells_by_sheet_name(title)?,
                Sheets::Xlsb(book) => book.merge_cells_by_sheet_name(title)?,
                Sheets::Xls(book) => book.merge_cells_by_sheet_name(title)?,
                Sheets::Ods(book) => {
                    let sheets = book.sheets_metadata();
                    ods_merged_ranges(self.bytes, sheets.iter().position(|s| s.name == title))?
                }
            })
        })
    }
}

/// Unpacks up to a little over `limit` bytes, and returns their number. The zip crate verifies a
/// part's checksum at its end, which calamine stops short of.
fn verify_checksums(bytes: &[u8], limit: u64) -> Parsed<u64> {
    let mut archive = ZipArchive::new(Cursor::new(bytes))?;
    let mut size = 0;
    for index in 0..archive.len() {
        let mut part = archive.by_index(index)?.take(limit + 1 - size);
        size += io::copy(&mut part, &mut io::sink())?;
    }
    Ok(size)
}

/// The merged ranges of the ods sheet at `position`, which calamine does not report.
fn ods_merged_ranges(bytes: &[u8], position: Option<usize>) -> Parsed<Vec<Dimensions>> {
    let mut archive = ZipArchive::new(Cursor::new(bytes))?;
    let mut xml = quick_xml::Reader::from_reader(BufReader::new(archive.by_name("content.xml")?));
    let mut buffer = Vec::new();
    let mut ranges = Vec::new();
    let mut sheet = None;
    let (mut row, mut next_row, mut column) = (0_u32, 0_u32, 0_u32);
    loop {
        buffer.clear();
        let element = match xml.read_event_into(&mut buffer)? {
            Event::Start(element) | Event::Empty(element) => element,
            Event::Eof => return Ok(ranges),
            _ => continue,
        };
        let count = |attribute| -> Parsed<u32> {
            let found = element.try_get_attribute(attribute)?;
            Ok(found.map_or(Ok(1), |found| found.value.parse())?.max(1))
        };
        match element.name().as_ref() {
            "table:table" => sheet = Some(sheet.map_or(0, |last| last + 1)),
            _ if sheet != position => {}
            "table:table-row" => {
                (row, column) = (next_row, 0);
                next_row = row.saturating_add(count("table:number-rows-repeated")?);
            }
            "table:table-cell" | "table:covered-table-cell" => {
                let end = (
                    row.saturating_add(count("table:number-rows-spanned")? - 1),
                    column.saturating_add(count("table:number-columns-spanned")? - 1),
                );
                if end != (row, column) {
                    ranges.push(Dimensions { start: (row, column), end });
                }
                column = column.saturating_add(count("table:number-columns-repeated")?);
            }
            _ => {}
        }
    }
}
