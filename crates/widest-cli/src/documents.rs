//! The files that show a result: its report, its figures and its held-out predictions.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use clap::Args;
use widest::Error;
use widest_report::Report;

use crate::failure::{Failure, Outcome};
use crate::output;
use crate::spreadsheet::{FormulaGuard, Spreadsheet};
use crate::terminal::Terminal;

#[derive(Args)]
#[command(next_help_heading = "Output")]
pub(crate) struct Documents {
    /// Write a report: one HTML page that needs no network
    #[arg(long, value_name = "FILE.html")]
    report: Option<PathBuf>,
    /// Write the report's figures into this folder, as SVG
    #[arg(long, value_name = "DIR")]
    plots: Option<PathBuf>,
    /// Leave single rows of the data out of the report and its figures
    #[arg(long)]
    no_rows: bool,
}

/// The files that a command writes, and the lines that tell the user of them.
pub(crate) struct Files<'a> {
    documents: &'a Documents,
    inputs: Vec<&'a Path>,
    lines: String,
}

impl Documents {
    pub(crate) fn wanted(&self) -> bool {
        self.report.is_some() || self.plots.is_some()
    }

    /// Checks these documents and a command's `other` outputs, before any long work.
    pub(crate) fn checked<'a>(
        &'a self,
        other: &[Option<&Path>],
        inputs: Vec<&'a Path>,
    ) -> Outcome<Files<'a>> {
        let mut outputs: Vec<_> = other.iter().flatten().copied().collect();
        outputs.extend(self.report.as_deref());
        if let Some(folder) = &self.plots {
            let existing = |path: &&Path| path.exists() || path.as_os_str().is_empty();
            let nearest = folder.ancestors().find(existing).unwrap_or(folder);
            let usable = tempfile::tempfile_in(Path::new(".").join(nearest));
            let refuse = |why: String| {
                Failure::usage(format!("cannot write figures into {}: {why}", folder.display()))
            };
            usable.map_err(|error| refuse(error.kind().to_string()))?;
            if outputs.contains(&folder.as_path()) {
                return Err(refuse("another output has that name".into()));
            }
        }
        output::check_paths(&outputs, &inputs)?;
        Ok(Files { documents: self, inputs, lines: String::new() })
    }
}

impl Files<'_> {
    pub(crate) fn save(&mut self, what: &str, path: &Path, bytes: &[u8]) -> Outcome {
        output::to_file(path, |file| file.write_all(bytes))?;
        self.record(what, path);
        Ok(())
    }

    pub(crate) fn save_sheet(
        &mut self,
        what: &str,
        path: &Path,
        sheet: &Spreadsheet,
        guard: &FormulaGuard,
        terminal: &Terminal,
    ) -> Outcome {
        let mut guard = guard.clone();
        output::to_file(path, |file| sheet.write(file, &mut guard))?;
        terminal.warn(guard.warning().as_slice());
        self.record(what, path);
        Ok(())
    }

    /// Writes the report and the figures, if they are wanted. `args` are the command's own.
    pub(crate) fn save_report(&mut self, args: &[OsString], make: impl Fn() -> Report) -> Outcome {
        if !self.documents.wanted() {
            return Ok(());
        }
        let report = make().with_command(command(args));
        let report = if self.documents.no_rows { report.without_rows() } else { report };
        if let Some(path) = &self.documents.report {
            self.save("the report", path, report.page().as_bytes())?;
        }
        if let Some(folder) = &self.documents.plots {
            std::fs::create_dir_all(folder).map_err(|error| Error::io(folder, &error))?;
            for (name, svg) in report.figures() {
                let path = folder.join(format!("{name}.svg"));
                output::check_paths(&[&path], &self.inputs)?;
                output::to_file(&path, |file| file.write_all(svg.as_bytes()))?;
            }
            self.record("the figures", folder);
        }
        Ok(())
    }

    fn record(&mut self, what: &str, path: &Path) {
        self.lines += &format!("\nSaved {what} to {}", path.display());
    }

    /// `text`, and under it a line for each file.
    pub(crate) fn listed_under(&self, text: String) -> String {
        if self.lines.is_empty() { text } else { format!("{text}\n{}", self.lines) }
    }
}

/// The command with these arguments, as a shell would take it.
pub(crate) fn command(args: impl IntoIterator<Item: AsRef<OsStr>>) -> String {
    let words: Vec<_> =
        args.into_iter().map(|arg| arg.as_ref().to_string_lossy().into_owned()).collect();
    format!("widest {}", shlex::try_join(words.iter().map(AsRef::as_ref)).unwrap_or_default())
}
