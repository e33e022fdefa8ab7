//! `widest predict`.

use std::path::PathBuf;

use clap::Args;
use serde_json::{Map, json};
use widest::Context;
use widest::data::Column;
use widest::learn::Value;
use widest::workflow::{Options, Predictions, TableModel, Threshold};

use crate::failure::{Failure, Outcome};
use crate::flags::{Reading, Resources};
use crate::output;
use crate::spreadsheet::{self, Spreadsheet};
use crate::terminal::Terminal;

/// Predict the class of each row with a saved model, as CSV
#[derive(Args)]
pub(crate) struct Predict {
    /// A model that `train` saved
    model: PathBuf,
    /// The rows, whose columns are matched by name; - is standard input
    data: PathBuf,
    /// Add a column p_<class> for each class
    #[arg(long)]
    probabilities: bool,
    /// Add a column score_<class> for each class
    #[arg(long)]
    scores: bool,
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
    terminal: Terminal,
    #[command(flatten)]
    resources: Resources,
}

impl Predict {
    pub(crate) fn run(self, cx: Context) -> Outcome {
        output::check_paths(self.out.as_deref().as_slice(), &[&self.model, &self.data])?;
        let (model, table) = (TableModel::load(&self.model)?, self.reading.read(&self.data)?);
        let kept = self.keep.iter().map(|name| table.column(name));
        let kept = kept.collect::<widest::Result<Vec<_>>>()?;
        let mut options = Options::default();
        (options.threshold, options.strict) = (self.threshold, self.strict);
        options.positive.clone_from(&self.positive);
        let cx = self.resources.apply(cx);
        let found = self.terminal.watch(cx, |cx| model.predict(&table, &options, cx))?;

        let sheet = self.spreadsheet(&model, &kept, &found)?;
        match &self.out {
            Some(path) => output::to_file(path, |file| sheet.write(file))?,
            None if self.terminal.json => {}
            None => {
                self.terminal.warn(&found.warnings);
                return output::to_stdout(|out| sheet.write(out));
            }
        }
        let object = self.object(&model, &kept, &found);
        let out = self.out.unwrap_or_default();
        self.terminal.show(&object, &found.warnings, |_| {
            format!("Saved the predictions to {}", out.display())
        })
    }

    fn spreadsheet<'a>(
        &self,
        model: &'a TableModel,
        kept: &[&'a Column],
        Predictions { prediction, .. }: &'a Predictions,
    ) -> Outcome<Spreadsheet<'a>> {
        let mut sheet = Spreadsheet::new(prediction.classes.len());
        sheet.add_labels("predicted", &prediction.classes, model.classes());
        if self.probabilities {
            if prediction.probabilities.is_none() {
                let name = &model.summary().model;
                let remedy = "ask for --scores, or train a model that has them, such as logistic";
                return Err(Failure::usage(format!("this {name} has no probabilities; {remedy}")));
            }
            sheet.add_probabilities("p", prediction, model.classes());
        }
        if self.scores {
            sheet.add_scores("score", prediction, model.classes());
        }
        kept.iter().for_each(|column| sheet.add_column(column));
        match sheet.repeated_name() {
            None => Ok(sheet),
            Some(name) => Err(Failure::usage(format!(
                "the output would have two columns named {name:?}; leave one out of --keep"
            ))),
        }
    }

    /// What `--json` prints. It holds the predictions unless they went to a file.
    fn object(
        &self,
        model: &TableModel,
        kept: &[&Column],
        found: &Predictions,
    ) -> serde_json::Value {
        let (classes, prediction) = (model.classes(), &found.prediction);
        let rows = || 0..prediction.classes.len();
        let mut object =
            json!({"rows": rows().end, "classes": classes, "warnings": found.warnings});
        if self.out.is_some() {
            return object;
        }
        object["predicted"] = prediction.classes.iter().map(|&c| &*classes[c as usize]).collect();
        if let Some(shares) = prediction.probabilities.as_ref().filter(|_| self.probabilities) {
            object["probabilities"] = rows().map(|row| shares.row(row)).collect();
        }
        if self.scores {
            let score = |row, class| json!(Value::from(spreadsheet::score(prediction, row, class)));
            let of_row = |row| Vec::from_iter((0..classes.len()).map(|class| score(row, class)));
            object["scores"] = rows().map(of_row).collect();
        }
        if !kept.is_empty() {
            let cells = |column: &Column| rows().map(|row| column.cell(row)).collect();
            let columns = kept.iter().map(|column| (column.name().to_owned(), cells(column)));
            object["kept"] = Map::from_iter(columns).into();
        }
        object
    }
}
