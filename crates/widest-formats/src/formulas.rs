//! Text that a spreadsheet would run as a formula, and the values of formulas that failed.

use widest::Warning;
use widest::internal::quoted;

/// Whether a spreadsheet would run `text` from a CSV file, unless an apostrophe precedes it. Signed
/// numbers and the bare signs that some data sets use as labels are no formulas.
pub fn looks_like_formula(text: &str) -> bool {
    let is_number = || text.replace(',', ".").parse::<f64>().is_ok_and(f64::is_finite);
    text.starts_with(['=', '+', '-', '@', '\t', '\r']) && text != "+" && text != "-" && !is_number()
}

/// The text without its apostrophe, if it has one to keep it from being run.
pub(crate) fn unescaped(text: &str) -> Option<&str> {
    text.strip_prefix('\'').filter(|rest| looks_like_formula(rest))
}

/// Whether `text` is what Excel exports for a formula that failed. `#N/A` is an ordinary blank.
pub(crate) fn is_error_value(text: &str) -> bool {
    let errors = ["#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#NULL!", "#SPILL!", "#CALC!"];
    errors.contains(&text)
}

/// The cells with such errors that were read as blanks.
#[derive(Default)]
pub(crate) struct ErrorCells {
    rows: usize,
    last_row: Option<usize>,
    /// The place and the text of the first.
    first: Option<String>,
}

impl ErrorCells {
    pub(crate) fn add(&mut self, row: usize, place: impl FnOnce() -> String, text: &str) {
        self.rows += usize::from(self.last_row.replace(row) != Some(row));
        self.first.get_or_insert_with(|| format!("{}, {}", place(), quoted(text)));
    }

    pub(crate) fn append(&mut self, later: Self) {
        self.rows += later.rows;
        self.first = self.first.take().or(later.first);
    }

    pub(crate) fn warning(&self, file: &str) -> Option<Warning> {
        let before = format!("{file} has the error of a formula in ");
        let after = format!(", and it is read as a blank (the first: {})", self.first.as_ref()?);
        Some(Warning::about_rows(before, self.rows, after))
    }
}
