//! Predictions as CSV.

use std::borrow::Cow;
use std::io::{self, Write};

use widest::Prediction;
use widest::data::Column;
use widest::models::neighbors::Neighbors;
use widest::tune::HeldOut;
use widest::workflow::Clustering;

use crate::failure::{Failure, Outcome};

/// Named columns, each of which writes its own cells.
pub struct Spreadsheet<'a> {
    rows: usize,
    names: Vec<String>,
    cells: Vec<Box<dyn Fn(usize) -> Cow<'a, str> + 'a>>,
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
        let (mut sheet, names) =
            (Self::new(assignments.classes.len()), &model.summary().data.classes);
        sheet.add_labels("cluster", &assignments.classes, names);
        sheet.add_probabilities("p", assignments, names);
        sheet
    }

    fn add(&mut self, name: &str, cell: impl Fn(usize) -> Cow<'a, str> + 'a) {
        self.names.push(as_text(name.into()).into());
        self.cells.push(Box::new(cell));
    }

    pub(crate) fn add_column(&mut self, column: &'a Column) {
        self.add(column.name(), |row| as_text(column.cell(row)));
    }

    pub(crate) fn add_numbers(&mut self, name: &str, values: &'a [f64]) {
        self.add(name, |row| number(values[row]));
    }

    pub(crate) fn add_labels(&mut self, name: &str, codes: &'a [u32], classes: &'a [String]) {
        self.add(name, |row| as_text(classes[codes[row] as usize].as_str().into()));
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
            self.add(&format!("{prefix}_{class}"), move |row| number(probabilities.row(row)[at]));
        }
    }

    /// A column for each class. With two classes, one is the other's negative.
    pub(crate) fn add_scores(&mut self, prefix: &str, of: &'a Prediction, classes: &[String]) {
        for (at, class) in classes.iter().enumerate() {
            self.add(&format!("{prefix}_{class}"), move |row| number(score(of, row, at)));
        }
    }

    /// Three columns for each neighbour. Rows count from 1.
    pub(crate) fn add_neighbors(&mut self, of: &'a Neighbors, classes: &'a [String]) {
        let count = of.distances.columns();
        for rank in 0..count {
            let (name, at) =
                (format!("neighbor_{}", rank + 1), move |row: usize| row * count + rank);
            let place = move |row| of.rows[at(row)].saturating_add(1).to_string().into();
            let class = move |row| as_text(classes[of.classes[at(row)] as usize].as_str().into());
            self.add(&format!("{name}_row"), place);
            self.add(&format!("{name}_class"), class);
            self.add(&format!("{name}_distance"), move |row| number(of.distances.row(row)[rank]));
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
    pub fn write(&self, out: &mut dyn Write) -> io::Result<()> {
        self.write_part(out, true)
    }

    /// Writes the rows, under the header if they are the `first`.
    pub(crate) fn write_part(&self, out: &mut dyn Write, first: bool) -> io::Result<()> {
        // csv's own conversion loses the error's kind, by which a closed pipe is known.
        let unwrapped = |error: csv::Error| match error.into_kind() {
            csv::ErrorKind::Io(error) => error,
            other => io::Error::other(format!("{other:?}")),
        };
        let mut writer = csv::Writer::from_writer(out);
        if first {
            writer.write_record(&self.names).map_err(unwrapped)?;
        }
        for row in 0..self.rows {
            for cell in &self.cells {
                writer.write_field(cell(row).as_bytes()).map_err(unwrapped)?;
            }
            writer.write_record(None::<&[u8]>).map_err(unwrapped)?;
        }
        writer.flush()
    }
}

/// A row's score for one class.
pub(crate) fn score(prediction: &Prediction, row: usize, class: usize) -> f64 {
    match (prediction.scores.row(row), class) {
        ([towards_second], 0) => 0.0 - towards_second,
        ([towards_second], 1) => *towards_second,
        (scores, _) => scores.get(class).copied().unwrap_or(f64::NEG_INFINITY),
    }
}

/// The shortest text that reads back as the same number.
fn number(value: f64) -> Cow<'static, str> {
    format!("{value:?}").into()
}

/// Puts an apostrophe before text that a spreadsheet would run as a formula. Signed numbers and
/// the bare signs that some data sets use as labels are no formulas.
fn as_text(text: Cow<'_, str>) -> Cow<'_, str> {
    let harmless = || {
        let is_number = text.replace(',', ".").parse::<f64>().is_ok_and(f64::is_finite);
        is_number || text == "+" || text == "-"
    };
    let runs = text.starts_with(['=', '+', '-', '@', '\t', '\r']) && !harmless();
    if runs { format!("'{text}").into() } else { text }
}
