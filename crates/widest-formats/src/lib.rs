//! Reads data files into [`Table`]s.
//!
//! [`read_table`] takes CSV and its relatives, xlsx, Parquet, ARFF, JSON Lines or LIBSVM's sparse
//! format, compressed or not, and tells them apart by content. [`Table::notes`] says what it
//! assumed. A [`Reader`] also chooses a sheet, follows a model's schema, and reads in batches.
//!
//! ```
//! let text = "Iris sample\nlength;species\n5,1;setosa\n6,3;virginica\n";
//! let table = widest_formats::ReadOptions::default().parse("iris.csv", text.as_bytes())?;
//! assert_eq!(table.column("length")?.as_numbers(), Some(&[5.1, 6.3][..]));
//! # Ok::<(), widest::Error>(())
//! ```

mod arff;
mod delimited;
mod input;
mod json;
#[doc(hidden)]
pub mod libsvm;
mod limits;
mod names;
#[doc(hidden)]
pub mod onnx;
#[cfg(feature = "parquet")]
mod parquet;
mod reader;
mod sparse;
mod text;
#[cfg(feature = "spreadsheets")]
mod xlsx;

use std::path::Path;

use widest::data::{DateOrder, Table};
use widest::{Error, Result};

pub use reader::{Batches, Reader};

/// Reads a data file, or standard input if `path` is `-`, and infers its layout.
pub fn read_table(path: impl AsRef<Path>) -> Result<Table> {
    Reader::default().read(path)
}

/// The layout of a delimited file, where it should not be inferred.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct ReadOptions {
    /// Whether the first row of the table names the columns.
    pub header: Option<bool>,
    /// The ASCII character between cells. A space stands for any run of spaces.
    pub separator: Option<u8>,
    /// The decimal mark: `.` or `,`.
    pub decimal: Option<char>,
    /// The order of day, month and year in dates such as `03/04/2024`.
    pub date_order: Option<DateOrder>,
}

impl ReadOptions {
    /// Reads a data file, or standard input if `path` is `-`.
    pub fn read(&self, path: impl AsRef<Path>) -> Result<Table> {
        Reader::new(*self).read(path)
    }

    /// Reads a data file's content. Messages call it `name`.
    pub fn parse(&self, name: &str, bytes: &[u8]) -> Result<Table> {
        Reader::new(*self).parse(name, bytes)
    }

    fn check(&self) -> Result<()> {
        if let Some(other) = self.decimal.filter(|mark| !matches!(mark, '.' | ',')) {
            return Err(Error::Parameter(format!("the decimal mark is . or , and not '{other}'")));
        }
        if self.separator.is_some_and(|byte| !byte.is_ascii() || b"\"\r\n".contains(&byte)) {
            let message = "the separator must be an ASCII character, and no quote or line end";
            return Err(Error::Parameter(message.into()));
        }
        Ok(())
    }
}

/// The error for a file of a `kind` that there is no reader for.
fn unreadable(name: &str, kind: &str) -> Error {
    let known = "CSV, TSV, xlsx, Parquet, ARFF, JSON Lines and LIBSVM's sparse format";
    Error::Input(format!("{name} is {kind}; widest reads {known}, so save it as one of those"))
}

/// Runs another crate's reader, which may panic on a damaged file, and names the file if it fails.
#[cfg(any(feature = "parquet", feature = "spreadsheets"))]
fn guarded<T, E: std::fmt::Display>(
    name: &str,
    format: &str,
    read: impl FnOnce() -> Result<T, E>,
) -> Result<T> {
    let cause = match std::panic::catch_unwind(std::panic::AssertUnwindSafe(read)) {
        Ok(Ok(found)) => return Ok(found),
        Ok(Err(error)) => format!(" ({})", error.to_string().replace(char::is_control, " ")),
        Err(_) => String::new(),
    };
    let remedy = "it is damaged, was cut short, or is another kind of file";
    Err(Error::Input(format!("{name} cannot be read as {format}{cause}; {remedy}")))
}
