//! Reads data files into [`Table`]s.
//!
//! [`read_table`] takes CSV and its relatives, workbooks, Parquet, ARFF, JSON Lines or LIBSVM's sparse
//! format, compressed or not, and tells them apart by content. [`Table::notes`] says what it
//! assumed. A [`Reader`] also chooses a sheet, follows a model's schema, and reads in batches.
//!
//! From a CSV file to a saved model and its predictions:
//!
//! ```
//! use widest::Context;
//! use widest::evaluate::Metric;
//! use widest::workflow::{Options, Recipe, TableModel, train};
//! use widest_formats::read_table;
//!
//! # let folder = tempfile::tempdir()?;
//! # std::env::set_current_dir(&folder)?;
//! # let row = |n: usize| format!("{}.5,{}\n", n + n / 20 * 30, ["cherry", "apple"][n / 20]);
//! # std::fs::write("fruit.csv", format!("size,kind\n{}", String::from_iter((0..40).map(row))))?;
//! # std::fs::write("new.csv", "size\n60.5\n8.5\n")?;
//! let (mut options, cx) = (Options::default(), Context::new());
//! options.target = Some("kind".into());
//! let table = read_table("fruit.csv")?;
//! let model = train((&table).into(), &Recipe::new("svm")?, &options, &cx)?.model;
//! if let Some(evaluation) = &model.summary().evaluation {
//!     println!("accuracy: {:?}", evaluation.estimate(Metric::Accuracy).value);
//! }
//! model.save("fruit.widest")?;
//!
//! let model = TableModel::load("fruit.widest")?;
//! let codes = model.predict(&read_table("new.csv")?, &options, &cx)?.prediction.classes;
//! let labels: Vec<_> = codes.iter().map(|&code| &model.classes()[code as usize]).collect();
//! assert_eq!(labels, ["apple", "cherry"]);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod arff;
#[cfg(feature = "parquet")]
#[doc(hidden)]
pub mod arrow;
mod compression;
mod delimited;
mod formulas;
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
mod workbook;

use std::path::Path;

use widest::data::{DateOrder, Table};
use widest::{Error, Result};

#[doc(hidden)]
pub use formulas::looks_like_formula;
pub use reader::{Batches, Reader};

/// Reads a data file, or standard input if `path` is `-`, and infers its layout.
pub fn read_table(path: impl AsRef<Path>) -> Result<Table> {
    Reader::default().read(path)
}

/// The layout of a delimited file, where a [`Reader`] should not infer it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct ReadOptions {
    /// Whether the first row of the table names the columns.
    pub header: Option<bool>,
    /// The ASCII character between cells. A space stands for any run of spaces and tabs.
    pub separator: Option<u8>,
    /// The decimal mark: `.` or `,`.
    pub decimal: Option<char>,
    /// The order of day, month and year in dates such as `03/04/2024`.
    pub date_order: Option<DateOrder>,
}

impl ReadOptions {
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
    let known = "CSV, TSV, xlsx, xls, ods, Parquet, ARFF, JSON Lines and LIBSVM's sparse format";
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
