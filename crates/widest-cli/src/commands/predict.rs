//! `widest predict`.

use std::io::Write;
use std::path::PathBuf;

use clap::Args;
use serde_json::{Map, json};
use widest::data::{Column, Table};
use widest::internal::merge_warnings;
use widest::learn::Value;
use widest::models::neighbors::Neighbors;
use widest::workflow::{Options, Predictions, SavedModel, Threshold};
use widest::{Context, Warning};

use crate::batches;
use crate::failure::{Failure, Outcome};
use crate::flags::{Reading, Resources};
use crate::output;
use crate::spreadsheet::{self, FormulaGuard, Spreadsheet};
use crate::terminal::Terminal;

/// Predict the class or cluster of each row with a saved model, as CSV
#[derive(Args)]
pub(crate) struct Predict {
    /// A model that `train` or `cluster` saved
    model: PathBuf,
    /// The rows, whose columns are matched by name; - is standard input
    data: PathBuf,
    /// Add a column p_<class> for each class
    #[arg(long)]
    probabilities: bool,
    /// Add a column score_<class> for each class; with clusters one score, of how well the row fits
    #[arg(long)]
    scores: bool,
    /// For a knn model, add the row, class and distance of the N nearest training rows
    #[arg(long, alias = "neighbours", value_name = "N")]
    neighbors: Option<usize>,
    /// Carry this column through
    #[arg(long, value_name = "COL")]
    keep: Vec<String>,
    /// Predict the positive class from this probability up, or this score if there are none
    #[arg(long, value_name = "NUMBER", allow_negative_numbers = true)]
    threshold: Option<Threshold>,
    /// The class that --threshold concerns [default: the model's positive class]
    #[arg(long, value_name = "LABEL", allow_negative_numbers = true, requires = "threshold")]
    positive: Option<String>,
    /// Make a category that training never saw an error
    #[arg(long)]
    strict: bool,
    #[command(flatten)]
    reading: Reading,
    /// Write the CSV here, and not to standard output
    #[arg(long, short, value_name = "FILE.csv", help_heading = "Output")]
    out: Option<PathBuf>,
    #[command(flatten)]
    guard: FormulaGuard,
    #[command(flatten)]
    terminal: Terminal,
    #[command(flatten)]
    resources: Resources,
}

/// Some rows of the data, and the model's answers for them.
struct Batch {
    table: Table,
    found: Predictions,
    neighbors: Option<Neighbors>,
}

/// What the batches so far add up to.
#[derive(Default)]
struct Totals {
    rows: usize,
    warnings: Vec<Warning>,
}

impl Predict {
    pub(crate) fn run(self, cx: Context) -> Outcome {
        let inputs = [self.model.as_path(), &self.data];
        output::check_paths(self.out.as_deref().as_slice(), &inputs)?;
        output::check_stdout(&inputs)?;
        let model = SavedModel::load(&self.model)?;
        let cx = self.resources.apply(cx);
        let mut options = Options::default();
        options.threshold = self.threshold;
        options.strict = self.strict;
        options.positive.clone_from(&self.positive);
        let reader = self.reading.reader(&cx).with_schema(model.encoder().schema());
        let reader = reader.with_wanted_columns(&self.keep);

        let mut totals = Totals::default();
        let mut batches = batches::read_ahead(reader, &self.data, &cx).map(|table| {
            let table = table?;
            let found =
                self.terminal.watch(cx.clone(), |cx| model.predict(&table, &options, cx))?;
            totals.rows += table.rows();
            merge_warnings(&mut totals.warnings, found.warnings.clone());
            let nearest = |count| {
                let SavedModel::Classifier(model) = &model else {
                    return Err(Failure::usage("only a knn model has neighbours, not clusters"));
                };
                let find = |cx: &Context| model.neighbors(&table, Some(count), &options, cx);
                self.terminal.watch(cx.clone(), find)
            };
            let neighbors = self.neighbors.map(nearest).transpose()?;
            Ok(Batch { table, found, neighbors })
        });
        let mut lists = json!({});
        let mut guard = self.guard.clone();
        if self.terminal.json && self.out.is_none() {
            batches.try_for_each(|batch: Outcome<Batch>| {
                self.lists(&model, &batch?).map(|more| append(&mut lists, more))
            })?;
        } else {
            output::streamed(self.out.as_deref(), |out| {
                self.write(&model, batches, &mut guard, out)
            })?;
        }

        let Totals { rows, mut warnings } = totals;
        warnings.extend(guard.warning());
        if self.out.as_deref().is_none_or(output::is_stdout) && !self.terminal.json {
            self.terminal.warn(&warnings);
            return Ok(());
        }
        let mut object = json!({"rows": rows, "classes": model.classes(), "warnings": warnings});
        append(&mut object, lists);
        let out = self.out.unwrap_or_default();
        self.terminal
            .show(&object, &warnings, |_| format!("Saved the predictions to {}", out.display()))
    }

    /// Writes the CSV. The inner error is a failure to write, and the outer one to read or predict.
    fn write(
        &self,
        model: &SavedModel,
        batches: impl Iterator<Item = Outcome<Batch>>,
        guard: &mut FormulaGuard,
        out: &mut dyn Write,
    ) -> Outcome<std::io::Result<()>> {
        for (at, batch) in batches.enumerate() {
            let batch = &batch?;
            let sheet = self.spreadsheet(model, &self.kept(&batch.table)?, batch)?;
            if let Err(error) = sheet.write_part(out, at == 0, guard) {
                return Ok(Err(error));
            }
        }
        Ok(Ok(()))
    }

    fn kept<'t>(&self, table: &'t Table) -> widest::Result<Vec<&'t Column>> {
        self.keep.iter().map(|name| table.column(name)).collect()
    }

    fn spreadsheet<'a>(
        &self,
        model: &'a SavedModel,
        kept: &[&'a Column],
        Batch { found: Predictions { prediction, .. }, neighbors, .. }: &'a Batch,
    ) -> Outcome<Spreadsheet<'a>> {
        let mut sheet = Spreadsheet::new(prediction.classes.len());
        sheet.add_labels("predicted", &prediction.classes, model.classes());
        if self.probabilities {
            if prediction.probabilities.is_none() {
                let name = model.name();
                let example = if has_clusters(model) { "mixture" } else { "logistic" };
                let remedy =
                    format!("ask for --scores, or fit a model that has them, such as {example}");
                return Err(Failure::usage(format!("this {name} has no probabilities; {remedy}")));
            }
            sheet.add_probabilities("p", prediction, model.classes());
        }
        if self.scores && has_clusters(model) {
            sheet.add_numbers("score", prediction.scores.values());
        } else if self.scores {
            sheet.add_scores("score", prediction, model.classes());
        }
        neighbors.iter().for_each(|nearest| sheet.add_neighbors(nearest, model.classes()));
        kept.iter().for_each(|column| sheet.add_column(column));
        sheet.check_names().map(|()| sheet)
    }

    /// The predictions as `--json` prints them: lists with an item for each row.
    fn lists(
        &self,
        model: &SavedModel,
        batch @ Batch { table, found, neighbors }: &Batch,
    ) -> Outcome<serde_json::Value> {
        let classes = model.classes();
        let prediction = &found.prediction;
        let kept = self.kept(table)?;
        // What the CSV refuses, JSON does too.
        self.spreadsheet(model, &kept, batch)?;
        let rows = || 0..prediction.classes.len();
        let mut object = json!({});
        object["predicted"] = prediction.classes.iter().map(|&c| &*classes[c as usize]).collect();
        if let Some(shares) = prediction.probabilities.as_ref().filter(|_| self.probabilities) {
            object["probabilities"] = rows().map(|row| shares.row(row)).collect();
        }
        if self.scores && has_clusters(model) {
            object["scores"] = prediction.scores.values().into();
        } else if self.scores {
            let score = |row, class| json!(Value::from(spreadsheet::score(prediction, row, class)));
            let of_row = |row| Vec::from_iter((0..classes.len()).map(|class| score(row, class)));
            object["scores"] = rows().map(of_row).collect();
        }
        if let Some(Neighbors { distances, rows: found, classes: codes, .. }) = neighbors {
            let count = distances.columns();
            let distances = distances.values();
            let one = |at: usize| {
                let class = &classes[codes[at] as usize];
                json!({"row": found[at].saturating_add(1), "class": class, "distance": distances[at]})
            };
            let of_row = |row| Vec::from_iter((row * count..(row + 1) * count).map(one));
            object["neighbors"] = rows().map(of_row).collect();
        }
        if !kept.is_empty() {
            let cells = |column: &Column| rows().map(|row| column.cell(row)).collect();
            let columns = kept.iter().map(|column| (column.name().to_owned(), cells(column)));
            object["kept"] = Map::from_iter(columns).into();
        }
        Ok(object)
    }
}

/// Adds the items of each list in `more` to the list in the same place in `all`.
fn append(all: &mut serde_json::Value, more: serde_json::Value) {
    use serde_json::Value::{Array, Object};
    match (all, more) {
        (Array(all), Array(more)) => all.extend(more),
        (all @ Object(_), Object(more)) => {
            more.into_iter().for_each(|(key, value)| append(&mut all[key], value));
        }
        (all, more) => *all = more,
    }
}

fn has_clusters(model: &SavedModel) -> bool {
    matches!(model, SavedModel::Clusters(_))
}
