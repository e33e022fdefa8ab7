//! Tests of the readers through their public interface.

mod arff;
mod compression;
mod damage;
mod delimited;
mod fuzz;
mod json;
mod large;
mod sparse;

use widest::Result;
use widest::data::Table;
use widest_formats::Reader;

fn read(content: impl AsRef<[u8]>) -> Result<Table> {
    Reader::default().parse("data", content.as_ref())
}

/// Each column's name, and its numbers or else its cells.
fn content(table: &Table) -> String {
    let columns = table.columns().iter().map(|column| {
        let cells = Vec::from_iter((0..table.rows()).map(|row| column.cell(row))).join("|");
        let values = column.as_numbers().map_or(cells, |numbers| format!("{numbers:?}"));
        format!("{}={values}", column.name())
    });
    Vec::from_iter(columns).join(" ")
}

#[track_caller]
fn assert_refused(content: impl AsRef<[u8]>, expected: &str) {
    let message = read(content).expect_err(expected).to_string();
    assert!(message.contains(expected), "{message}");
}
