//! Predictions as CSV.

use std::borrow::Cow;
use std::io::{self, Write};

use widest::data::Column;
use widest::internal::quoted;
use widest::models::neighbors::Neighbors;
use widest::tune::HeldOut;
use widest::workflow::{Clustering, Contribution};
use widest::{Prediction, Warning, WarningKind};
use widest_formats::looks_like_formula;

use crate::failure::{Failure, Outcome};

/// Named columns, each of which writes its own cells.
pub struct Spreadsheet<'a> {
    rows: usize,
    names: Vec<String>,
    cells: Vec<Cells<'a>>,
}

/// A column's value in each row.
enum Cells<'a> {
    Text(Box<dyn Fn(usize) -> Cow<'a, str> + 'a>),
    Numbers(Box<dyn Fn(usize) -> f64 + 'a>),
}

/// Puts an apostrophe before text that a spreadsheet would run as a formula.
#[derive(Clone, clap::Args)]
#[command(next_help_heading = "Output")]
pub struct FormulaGuard {
    /// Write text such as +ve to CSV unchanged, though a spreadsheet would run it as a formula
    #[arg(long)]
    verbatim: bool,
    /// The first text that got an apostrophe.
    #[arg(skip)]
    first_escaped: Option<String>,
}

impl FormulaGuard {
    /// If `verbatim`, it lets all text through.
    pub fn new(verbatim: bool) -> Self {
        Self { verbatim, first_escaped: None }
    }

    fn escape<'t>(&mut self, text: Cow<'t, str>) -> Cow<'t, str> {
        if self.verbatim || !looks_like_formula(&text) {
            return text;
        }
        self.first_escaped.get_or_insert_with(|| text.to_string());
        format!("'{text}").into()
    }

    /// Says so if any text has been changed.
    pub fn warning(&self) -> Option<Warning> {
        let message = format!(
            "text such as {} is written with an apostrophe in front, so that a spreadsheet does \
             not run it as a formula; --verbatim writes it unchanged",
            quoted(self.first_escaped.as_ref()?)
        );
        Some(Warning::new(WarningKind::Data, message))
    }
}

impl<'a> Spreadsheet<'a> {
    pub(crate) fn new(rows: usize) -> Self {
        Self { rows, names: Vec::new(), cells: Vec::new() }
    }

    /// Starts with the row, split and true class of each prediction. Rows and splits count from 1.
    pub(crate) fn of_held_out(held_out: &'a HeldOut, classes: &'a [String]) -> Self {
        let mut sheet = Self::new(held_out.rows.len());
        sheet.add("row", |at| (held_out.rows[at] + 1).to_string().into());
        sheet.add("split", |at| (held_out.splits[at] + 1).to_string().into());
        sheet.add_labels("truth", &held_out.truth, classes);
        sheet
    }

    /// The held-out predictions of one model, with all that it says about them.
    pub fn of_one_model(held_out: &'a HeldOut, classes: &'a [String]) -> Self {
        let mut sheet = Self::of_held_out(held_out, classes);
        sheet.add_labels("predicted", &held_out.prediction.classes, classes);
        sheet.add_probabilities("p", &held_out.prediction, classes);
        sheet.add_scores("score", &held_out.prediction, classes);
        sheet
    }

    /// Each row's cluster, and a mixture's responsibilities.
    pub fn of_clustering(Clustering { model, assignments, .. }: &'a Clustering) -> Self {
        let mut sheet = Self::new(assignments.classes.len());
        let names = &model.summary().data.classes;
        sheet.add_labels("cluster", &assignments.classes, names);
        sheet.add_probabilities("p", assignments, names);
        sheet
    }

    fn add(&mut self, name: &str, cell: impl Fn(usize) -> Cow<'a, str> + 'a) {
        self.names.push(name.into());
        self.cells.push(Cells::Text(Box::new(cell)));
    }

    fn add_number_column(&mut self, name: &str, value: impl Fn(usize) -> f64 + 'a) {
        self.names.push(name.into());
        self.cells.push(Cells::Numbers(Box::new(value)));
    }

    pub(crate) fn add_column(&mut self, column: &'a Column) {
        self.add(column.name(), |row| column.cell(row));
    }

    /// These rows of a column. If its name is taken, it gets a prefix.
    pub(crate) fn add_rows_of(&mut self, column: &'a Column, rows: &'a [usize]) {
        let prefix = if self.names.iter().any(|name| name == column.name()) { "kept_" } else { "" };
        self.add(&format!("{prefix}{}", column.name()), |at| column.cell(rows[at]));
    }

    pub(crate) fn add_row_numbers(&mut self, numbers: &'a [usize]) {
        self.add("row", |row| numbers[row].to_string().into());
    }

    /// Three columns for each of `count` reasons, which are empty where a row has fewer.
    pub(crate) fn add_reasons(&mut self, reasons: &'a [Vec<Contribution>], count: usize) {
        for rank in 0..count {
            let name = format!("reason_{}", rank + 1);
            let reason = move |row: usize| reasons[row].get(rank);
            self.add(&name, move |row| reason(row).map_or("", |one| &one.column).into());
            self.add(&format!("{name}_value"), move |row| {
                reason(row).map_or("", |one| &one.value).into()
            });
            self.add_number_column(&format!("{name}_contribution"), move |row| {
                reason(row).map_or(0.0, |one| one.contribution)
            });
        }
    }

    pub(crate) fn add_numbers(&mut self, name: &str, values: &'a [f64]) {
        self.add_number_column(name, |row| values[row]);
    }

    pub(crate) fn add_labels(&mut self, name: &str, codes: &'a [u32], classes: &'a [String]) {
        self.add(name, |row| classes[codes[row] as usize].as_str().into());
    }

    /// A column for each class, if the model has probabilities.
    pub(crate) fn add_probabilities(
        &mut self,
        prefix: &str,
        of: &'a Prediction,
        classes: &[String],
    ) {
        let Some(probabilities) = &of.probabilities else { return };
        for (at, class) in classes.iter().enumerate().take(probabilities.columns()) {
            self.add_number_column(&format!("{prefix}_{class}"), move |row| {
                probabilities.row(row)[at]
            });
        }
    }

    /// A column for each class. With two classes, one is the other's negative.
    pub(crate) fn add_scores(&mut self, prefix: &str, of: &'a Prediction, classes: &[String]) {
        for (at, class) in classes.iter().enumerate() {
            self.add_number_column(&format!("{prefix}_{class}"), move |row| score(of, row, at));
        }
    }

    /// Three columns for each neighbour. Rows count from 1.
    pub(crate) fn add_neighbors(&mut self, of: &'a Neighbors, classes: &'a [String]) {
        let count = of.distances.columns();
        for rank in 0..count {
            let name = format!("neighbor_{}", rank + 1);
            let at = move |row: usize| row * count + rank;
            let place = move |row| of.rows[at(row)].saturating_add(1).to_string().into();
            let class = move |row| classes[of.classes[at(row)] as usize].as_str().into();
            self.add(&format!("{name}_row"), place);
            self.add(&format!("{name}_class"), class);
            self.add_number_column(&format!("{name}_distance"), move |row| {
                of.distances.row(row)[rank]
            });
        }
    }

    /// A name that two columns have.
    pub(crate) fn repeated_name(&self) -> Option<&String> {
        let mut seen = std::collections::HashSet::new();
        self.names.iter().find(|name| !seen.insert(*name))
    }

    /// Refuses kept columns that repeat a name.
    pub(crate) fn check_names(&self) -> Outcome {
        self.repeated_name().map_or(Ok(()), |name| {
            Err(Failure::usage(format!(
                "the output would have two columns named {name:?}; leave one out of --keep"
            )))
        })
    }

    /// Writes it as CSV.
    pub fn write(&self, out: &mut dyn Write, guard: &mut FormulaGuard) -> io::Result<()> {
        self.write_part(out, true, guard)
    }

    /// Writes the rows, under the header if they are the `first`.
    pub(crate) fn write_part(
        &self,
        out: &mut dyn Write,
        first: bool,
        guard: &mut FormulaGuard,
    ) -> io::Result<()> {
        self.write_rows((0..self.rows).map(|row| (self, row)), out, first, guard)
    }

    /// Writes rows of any sheets that have this one's columns.
    pub(crate) fn write_rows<'s>(
        &'s self,
        rows: impl Iterator<Item = (&'s Self, usize)>,
        out: &mut dyn Write,
        first: bool,
        guard: &mut FormulaGuard,
    ) -> io::Result<()> {
        // csv's own conversion loses the error's kind, by which a closed pipe is known.
        let unwrapped = |error: csv::Error| match error.into_kind() {
            csv::ErrorKind::Io(error) => error,
            other => io::Error::other(format!("{other:?}")),
        };
        let mut writer = csv::Writer::from_writer(out);
        if first {
            let names = self.names.iter().map(|name| guard.escape(name.into()).into_owned());
            writer.write_record(names).map_err(unwrapped)?;
        }
        for (sheet, row) in rows {
            for cells in &sheet.cells {
                let text = match cells {
                    Cells::Text(text) => guard.escape(text(row)),
                    // The shortest text that reads back as the same number.
                    Cells::Numbers(value) => format!("{:?}", value(row)).into(),
                };
                writer.write_field(text.as_bytes()).map_err(unwrapped)?;
            }
            writer.write_record(None::<&[u8]>).map_err(unwrapped)?;
        }
        writer.flush()
    }
}

/// A row's score for one class.
pub(crate) fn score(prediction: &Prediction, row: usize, class: usize) -> f64 {
    prediction.evidence(row, class as u32)[1]
}
