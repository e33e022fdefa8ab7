//! Reads data files into [`Table`]s.
//!
//! [`read_table`] takes CSV and its relatives or LIBSVM's sparse format, compressed or not, and
//! tells them apart by content. [`Table::notes`] says what it assumed.
//!
//! ```
//! let text = "Iris sample\nlength;species\n5,1;setosa\n6,3;virginica\n";
//! let table = widest_formats::ReadOptions::default().parse("iris.csv", text.as_bytes())?;
//! assert_eq!(table.column("length")?.as_numbers(), Some(&[5.1, 6.3][..]));
//! # Ok::<(), widest::Error>(())
//! ```

mod delimited;
#[doc(hidden)]
pub mod libsvm;
mod source;
mod sparse;

use std::path::Path;

use widest::data::Table;
use widest::{Error, Result};

use source::Source;

/// Reads a data file, or standard input if `path` is `-`, and infers its layout.
pub fn read_table(path: impl AsRef<Path>) -> Result<Table> {
    ReadOptions::default().read(path)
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
}

impl ReadOptions {
    /// Reads a data file, or standard input if `path` is `-`.
    pub fn read(&self, path: impl AsRef<Path>) -> Result<Table> {
        self.table(&Source::open(path.as_ref())?)
    }

    /// Reads a data file's content. Messages call it `name`.
    pub fn parse(&self, name: &str, bytes: &[u8]) -> Result<Table> {
        self.table(&Source::new(name.into(), bytes.to_vec())?)
    }

    fn table(&self, source: &Source) -> Result<Table> {
        if let Some(other) = self.decimal.filter(|mark| !matches!(mark, '.' | ',')) {
            return Err(Error::Parameter(format!("the decimal mark is . or , and not '{other}'")));
        }
        if self.separator.is_some_and(|byte| !byte.is_ascii() || b"\"\r\n".contains(&byte)) {
            let message = "the separator must be an ASCII character, and no quote or line end";
            return Err(Error::Parameter(message.into()));
        }
        if self.separator.is_none() && sparse::recognises(&source.text) {
            sparse::read(source)
        } else {
            delimited::read(source, self)
        }
    }
}
