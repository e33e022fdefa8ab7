//! `widest predict`.

use std::io::Write;
use std::path::PathBuf;

use clap::{ArgGroup, Args, value_parser};
use serde_json::{Map, json};
use widest::data::{Column, Table};
use widest::internal::merge_warnings;
use widest::learn::Value;
use widest::models::neighbors::Neighbors;
use widest::workflow::{
    Contribution, DriftMonitor, Options, Predictions, SavedModel, TableModel, Threshold,
};
use widest::{Context, Warning};

use super::explain::Background;
use crate::batches;
use crate::failure::{Failure, Outcome};
use crate::flags::{Reading, Resources};
use crate::output;
use crate::spreadsheet::{self, FormulaGuard, Spreadsheet};
use crate::terminal::Terminal;
use crate::top::Top;

/// Predict the class or cluster of each row with a saved model, as CSV
#[derive(Args)]
#[command(group = ArgGroup::new("uses_positive").args(["threshold", "top", "explain"]).multiple(true))]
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
    /// Add each row's K main reasons: a column's name, its value and its contribution
    #[arg(long, value_name = "K", value_parser = value_parser!(u32).range(1..))]
    explain: Option<u32>,
    #[command(flatten)]
    background: Background,
    /// Write only the N rows likeliest to be positive, likeliest first, with their row numbers
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..))]
    top: Option<u32>,
    /// Carry these columns through; * and ? are wildcards
    #[arg(long, value_name = "PATTERN[,...]")]
    keep: Vec<String>,
    /// Predict the positive class from this probability up, or this score if there are none
    #[arg(long, value_name = "NUMBER", allow_negative_numbers = true)]
    threshold: Option<Threshold>,
    /// The class that --threshold, --top and --explain concern [default: the model's positive class]
    #[arg(long, value_name = "LABEL", allow_negative_numbers = true, requires = "uses_positive")]
    positive: Option<String>,
    /// Make drift, or a category that training never saw, an error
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
    reasons: Option<Vec<Vec<Contribution>>>,
    /// The rows' numbers, if they were picked out of the data.
    numbers: Option<Vec<usize>>,
}

/// What the batches so far add up to.
#[derive(Default)]
struct Totals {
    rows: usize,
    warnings: Vec<Warning>,
    drift: DriftMonitor,
}

impl Predict {
    pub(crate) fn run(self, cx: Context) -> Outcome {
        let inputs = [self.model.as_path(), &self.data];
        output::check_paths(self.out.as_deref().as_slice(), &inputs)?;
        output::check_stdout(&inputs)?;
        let cx = self.resources.apply(cx);
        let model = match SavedModel::load(&self.model)? {
            SavedModel::Classifier(model) => {
                SavedModel::Classifier(self.background.apply(*model, &self.reading, &cx)?.into())
            }
            other => other,
        };
        let mut options = Options::default();
        options.threshold = self.threshold;
        options.strict = self.strict;
        options.positive.clone_from(&self.positive);
        let reader = self.reading.reader(&cx).with_schema(model.encoder().schema());
        let reader = reader.with_wanted_columns(&self.keep);

        let mut totals = Totals::default();
        let mut tables = batches::read_ahead(reader, &self.data, &cx).peekable();
        let predicted = std::iter::from_fn(|| {
            let table = tables.next()?;
            // Drift is judged on all rows. Before the last are written, an error still leaves a
            // file as it was, and a short table unprinted.
            let is_last = self.strict && tables.peek().is_none();
            Some(self.predict(&model, table, is_last, &mut totals, &options, &cx))
        });
        let mut lists = json!({});
        let mut guard = self.guard.clone();
        let is_listed = self.terminal.json && self.out.is_none();
        let complete = |table, found| self.complete(&model, table, found, &options, &cx);
        if let Some(size) = self.top {
            let classifier = classifier(&model, "classes rank rows")?;
            let mut top = Top::new(size as usize, classifier.positive_class(&options)?);
            for batch in predicted {
                let (table, found) = batch?;
                top.add(&table, &found.prediction)?;
            }
            let (parts, order) = top.finish()?;
            let parts = parts.into_iter().map(|(table, numbers)| {
                let found =
                    classifier.predict_batch(&table, &mut Default::default(), &options, &cx)?;
                Ok(Batch { numbers: Some(numbers), ..complete(table, found)? })
            });
            let parts = parts.collect::<Outcome<Vec<_>>>()?;
            if is_listed {
                lists = self.lists_in_order(&model, &parts, &order)?;
            } else {
                self.write_in_order(&model, &parts, &order, &mut guard)?;
            }
        } else {
            let mut batches =
                predicted.map(|batch| batch.and_then(|(table, found)| complete(table, found)));
            if is_listed {
                batches.try_for_each(|batch| {
                    self.lists(&model, &batch?).map(|more| append(&mut lists, more))
                })?;
            } else {
                output::streamed(self.out.as_deref(), |out| {
                    self.write(&model, batches, &mut guard, out)
                })?;
            }
        }

        let Totals { rows, mut warnings, drift } = totals;
        warnings.extend(drift.warnings(self.strict)?);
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

    /// Predicts a batch, and adds it to the totals. After the last, drift may be an error.
    fn predict(
        &self,
        model: &SavedModel,
        table: widest::Result<Table>,
        is_last: bool,
        totals: &mut Totals,
        options: &Options,
        cx: &Context,
    ) -> Outcome<(Table, Predictions)> {
        let table = table?;
        let found = self.terminal.watch(cx.clone(), |cx| match model {
            SavedModel::Classifier(model) => {
                model.predict_batch(&table, &mut totals.drift, options, cx)
            }
            other => other.predict(&table, options, cx),
        })?;
        totals.rows += table.rows();
        merge_warnings(&mut totals.warnings, found.warnings.clone());
        if is_last {
            totals.drift.warnings(self.strict)?;
        }
        Ok((table, found))
    }

    /// Adds the neighbours and the reasons that are asked for.
    fn complete(
        &self,
        model: &SavedModel,
        table: Table,
        found: Predictions,
        options: &Options,
        cx: &Context,
    ) -> Outcome<Batch> {
        let nearest = |count| {
            let model = classifier(model, "a knn model has neighbours")?;
            self.terminal.watch(cx.clone(), |cx| model.neighbors(&table, Some(count), options, cx))
        };
        let reasons = |count: u32| {
            let model = classifier(model, "a classifier gives reasons")?;
            self.terminal.watch(cx.clone(), |cx| model.reasons(&table, count as usize, options, cx))
        };
        let neighbors = self.neighbors.map(nearest).transpose()?;
        let reasons = self.explain.map(reasons).transpose()?;
        Ok(Batch { table, found, neighbors, reasons, numbers: None })
    }

    /// Writes rows of several batches, each given by its batch and its place there.
    fn write_in_order(
        &self,
        model: &SavedModel,
        batches: &[Batch],
        order: &[(usize, usize)],
        guard: &mut FormulaGuard,
    ) -> Outcome {
        let sheets =
            batches.iter().map(|batch| self.spreadsheet(model, &self.kept(&batch.table)?, batch));
        let sheets = sheets.collect::<Outcome<Vec<_>>>()?;
        let rows = order.iter().map(|&(batch, row)| (&sheets[batch], row));
        output::streamed(self.out.as_deref(), |out| {
            Ok(sheets.first().map_or(Ok(()), |first| first.write_rows(rows, out, true, guard)))
        })
    }

    fn lists_in_order(
        &self,
        model: &SavedModel,
        batches: &[Batch],
        order: &[(usize, usize)],
    ) -> Outcome<serde_json::Value> {
        let mut lists = json!({});
        let mut starts = vec![0];
        for batch in batches {
            append(&mut lists, self.lists(model, batch)?);
            starts.push(starts[starts.len() - 1] + batch.table.rows());
        }
        reorder(&mut lists, &Vec::from_iter(order.iter().map(|&(batch, row)| starts[batch] + row)));
        Ok(lists)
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
        table.columns_matching(&self.keep)
    }

    fn spreadsheet<'a>(
        &self,
        model: &'a SavedModel,
        kept: &[&'a Column],
        Batch { found: Predictions { prediction, .. }, neighbors, reasons, numbers, .. }: &'a Batch,
    ) -> Outcome<Spreadsheet<'a>> {
        let mut sheet = Spreadsheet::new(prediction.classes.len());
        numbers.iter().for_each(|numbers| sheet.add_row_numbers(numbers));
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
        if let Some((reasons, count)) = reasons.as_ref().zip(self.explain) {
            // Every batch needs the same columns, whatever new features it has.
            let columns = model.encoder().schema().inputs().len();
            sheet.add_reasons(reasons, columns.min(count as usize));
        }
        kept.iter().for_each(|column| sheet.add_column(column));
        sheet.check_names().map(|()| sheet)
    }

    /// The predictions as `--json` prints them: lists with an item for each row.
    fn lists(
        &self,
        model: &SavedModel,
        batch @ Batch { table, found, neighbors, reasons, numbers }: &Batch,
    ) -> Outcome<serde_json::Value> {
        let classes = model.classes();
        let prediction = &found.prediction;
        let kept = self.kept(table)?;
        // What the CSV refuses, JSON does too.
        self.spreadsheet(model, &kept, batch)?;
        let rows = || 0..prediction.classes.len();
        let mut object = json!({});
        numbers.iter().for_each(|numbers| object["row"] = json!(numbers));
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
        reasons.iter().for_each(|reasons| object["reasons"] = json!(reasons));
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

/// Puts the items of each list in `all` into this order.
fn reorder(all: &mut serde_json::Value, order: &[usize]) {
    match all {
        serde_json::Value::Array(items) => {
            *items = order.iter().map(|&at| items[at].take()).collect()
        }
        serde_json::Value::Object(lists) => {
            lists.values_mut().for_each(|list| reorder(list, order))
        }
        _ => {}
    }
}

/// The model, for a flag that clusters have no use for.
fn classifier<'m>(model: &'m SavedModel, what: &str) -> Outcome<&'m TableModel> {
    match model {
        SavedModel::Classifier(model) => Ok(model),
        _ => Err(Failure::usage(format!("only {what}, not clusters"))),
    }
}

fn has_clusters(model: &SavedModel) -> bool {
    matches!(model, SavedModel::Clusters(_))
}
