//! The file of the predictions behind an estimate.

use std::path::{Path, PathBuf};

use clap::Args;
use widest::data::{Column, Table};
use widest::tune::HeldOut;

use crate::documents::Files;
use crate::failure::Outcome;
use crate::spreadsheet::{FormulaGuard, Spreadsheet};
use crate::terminal::Terminal;

#[derive(Args)]
#[command(next_help_heading = "Output")]
pub(crate) struct HeldOutFile {
    /// Write the predictions behind the figures
    #[arg(long, value_name = "FILE.csv")]
    held_out: Option<PathBuf>,
    /// Carry these columns into that file; * and ? are wildcards
    #[arg(long, value_name = "PATTERN[,...]", requires = "held_out")]
    keep: Vec<String>,
    #[command(flatten)]
    guard: FormulaGuard,
}

impl HeldOutFile {
    pub(crate) fn path(&self) -> Option<&Path> {
        self.held_out.as_deref()
    }

    /// The columns to carry through from the table that is predicted. Call it before long work, so
    /// that a mistyped name loses nothing.
    pub(crate) fn kept(&self, table: &Table) -> Outcome<Vec<Column>> {
        Ok(table.columns_matching(&self.keep)?.into_iter().cloned().collect())
    }

    /// Writes the file, if it is wanted. `sheet` has a row for each of `held_out`.
    pub(crate) fn save<'a>(
        &self,
        mut sheet: Spreadsheet<'a>,
        (held_out, kept): (&'a HeldOut, &'a [Column]),
        files: &mut Files,
        terminal: &Terminal,
    ) -> Outcome {
        let Some(path) = self.path() else { return Ok(()) };
        kept.iter().for_each(|column| sheet.add_rows_of(column, &held_out.rows));
        files.save_sheet("the held-out predictions", path, &sheet, &self.guard, terminal)
    }
}
