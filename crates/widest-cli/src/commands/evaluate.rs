//! `widest evaluate`.

use std::ffi::OsString;
use std::path::PathBuf;

use clap::Args;
use widest::Context;
use widest::workflow::{Options, TableModel, Threshold};
use widest_report::{Report, text};

use crate::documents::Documents;
use crate::failure::Outcome;
use crate::flags::{Goal, Reading, Resources, Weighting};
use crate::held_out::HeldOutFile;
use crate::spreadsheet::Spreadsheet;
use crate::terminal::Terminal;

/// Measure a saved model on labelled rows
#[derive(Args)]
pub(crate) struct Evaluate {
    /// A model that `train` saved
    model: PathBuf,
    /// The labelled rows; - is standard input
    data: PathBuf,
    /// The column of true labels, if it is not named as in training
    #[arg(long, value_name = "COL", help_heading = "Columns")]
    target: Option<String>,
    /// Make drift, or a category that training never saw, an error
    #[arg(long, help_heading = "Columns")]
    strict: bool,
    #[command(flatten)]
    weighting: Weighting,
    #[command(flatten)]
    goal: Goal,
    /// Predict the positive class from this probability up, or this score if there are none
    #[arg(
        long,
        value_name = "NUMBER",
        allow_negative_numbers = true,
        help_heading = "What counts"
    )]
    threshold: Option<Threshold>,
    #[command(flatten)]
    reading: Reading,
    #[command(flatten)]
    held_out: HeldOutFile,
    #[command(flatten)]
    documents: Documents,
    #[command(flatten)]
    terminal: Terminal,
    #[command(flatten)]
    resources: Resources,
}

impl Evaluate {
    pub(crate) fn run(self, args: &[OsString], cx: Context) -> Outcome {
        let inputs = vec![self.model.as_path(), &self.data];
        let mut files = self.documents.checked(&[self.held_out.path()], inputs)?;
        let model = TableModel::load(&self.model)?;
        let cx = self.resources.apply(cx);
        let schema = model.encoder().schema();
        let reader = (self.reading.reader(&cx).with_formulas_unescaped())
            .with_wanted_columns([self.target.as_deref().unwrap_or(schema.target())])
            .with_wanted_columns(self.weighting.columns());
        // The schema does not know that a newly named column of weights holds numbers.
        let table = match self.weighting.weight {
            Some(_) => reader
                .with_wanted_columns(schema.inputs().into_iter().map(|(name, _)| name))
                .read(&self.data)?,
            None => reader.with_schema(schema).read(&self.data)?,
        };
        let mut options = Options::default();
        options.weight = self.weighting.weight;
        options.group = self.weighting.group;
        options.target = self.target;
        options.threshold = self.threshold;
        options.strict = self.strict;
        options.insights = self.documents.wanted();
        self.goal.apply(&mut options);

        let kept = self.held_out.kept(&table)?;
        let found = self.terminal.watch(cx, |cx| model.evaluate(&table, &options, cx))?;

        let sheet = Spreadsheet::of_one_model(&found.held_out, &found.classes);
        self.held_out.save(sheet, (&found.held_out, &kept), &mut files, &self.terminal)?;
        files.save_report(args, || Report::of_assessment(&found))?;
        let text = |width| files.listed_under(text::assessment(&found, width));
        self.terminal.show(&found, &found.warnings, text)
    }
}
