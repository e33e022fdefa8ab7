//! The sizes past which a file is refused, so that no small input asks for a huge allocation.

use widest::{Error, Result};

pub(crate) const MAX_COLUMNS: usize = 1 << 20;
/// The bytes of a line, or of a row with line ends in its quoted cells.
pub(crate) const MAX_LINE: usize = 64 << 20;
/// A file may expand this many times, or to `ALWAYS_ALLOWED` if that is more.
const MAX_EXPANSION: u64 = 1000;
const ALWAYS_ALLOWED: u64 = 256 << 20;

pub(crate) fn check_columns(name: &str, columns: usize) -> Result<()> {
    if columns <= MAX_COLUMNS {
        return Ok(());
    }
    let problem = format!("has {columns} columns, and the limit is {MAX_COLUMNS}");
    Err(Error::Input(format!("{name} {problem}; use the sparse format")))
}

/// The bytes of memory that a file of `stored` bytes may expand to.
pub(crate) fn allowance(stored: u64) -> u64 {
    ALWAYS_ALLOWED.max(stored.saturating_mul(MAX_EXPANSION))
}

/// Refuses compressed bytes that have expanded too far.
pub(crate) fn check_expansion(name: &str, stored: u64, expanded: u64) -> Result<()> {
    if expanded <= allowance(stored) {
        return Ok(());
    }
    let problem = format!("expands to more than {MAX_EXPANSION} times its size");
    Err(Error::Input(format!("{name} {problem}; decompress it first")))
}

/// Refuses a table far larger than its file, in a format that need not store every cell. A cell
/// counts as the eight bytes that it takes in memory.
pub(crate) fn check_cells(name: &str, stored: u64, rows: usize, columns: usize) -> Result<()> {
    check_columns(name, columns)?;
    if (rows as u64).saturating_mul(8 * columns as u64) <= allowance(stored) {
        return Ok(());
    }
    Err(Error::Input(format!(
        "{name} expands to {rows} rows of {columns} columns, more than {MAX_EXPANSION} times its \
         size; save it as CSV, or in LIBSVM's sparse format if it is mostly zeros"
    )))
}
