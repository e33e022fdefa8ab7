//! `widest train`.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use clap::Args;
use widest::Context;
use widest::workflow::{self, Recipe, Resampling};
use widest_report::{Report, text};

use super::models;
use crate::documents::{Documents, HELD_OUT};
use crate::failure::{Failure, Outcome};
use crate::flags::{Experiment, Resources};
use crate::spreadsheet::{FormulaGuard, Spreadsheet};
use crate::terminal::Terminal;

/// Tune a classifier, measure it on rows that tuning never saw, and save it
#[derive(Args)]
#[command(after_help = models::summaries(), after_long_help = models::parameters())]
pub(crate) struct Train {
    /// A CSV, TSV, Excel, ods, Parquet, ARFF, JSON Lines or LIBSVM file; - is standard input
    data: PathBuf,
    /// The kind of model
    #[arg(long, value_name = "NAME", default_value = "svm")]
    model: String,
    /// Fix a parameter at one value, or search several
    #[arg(long, value_name = "NAME=V[,V...]")]
    set: Vec<String>,
    #[command(flatten)]
    experiment: Experiment,
    /// Save the model here [default: DATA's name with .widest, in the current folder]
    #[arg(long, short, value_name = "MODEL", help_heading = "Output")]
    out: Option<PathBuf>,
    /// Write the predictions behind the estimate
    #[arg(long, value_name = "FILE.csv", help_heading = "Output")]
    held_out: Option<PathBuf>,
    #[command(flatten)]
    guard: FormulaGuard,
    #[command(flatten)]
    documents: Documents,
    #[command(flatten)]
    terminal: Terminal,
    #[command(flatten)]
    resources: Resources,
}

impl Train {
    pub(crate) fn run(self, args: &[OsString], cx: Context) -> Outcome {
        let mut recipe: Recipe = self.model.parse()?;
        self.set.iter().try_for_each(|assignment| recipe.set_text(assignment))?;
        let mut options = self.experiment.options();
        options.insights = self.documents.wanted();
        if self.held_out.is_some() && options.evaluate == Resampling::None {
            return Err(Failure::usage("--evaluate none holds no rows out, so drop --held-out"));
        }
        let out = self.out.unwrap_or_else(|| default_name(&self.data));
        let outputs =
            [Some(out.as_path()), self.held_out.as_deref(), options.checkpoint.as_deref()];
        let mut files = self.documents.checked(&outputs, self.experiment.inputs(&self.data))?;

        let cx = self.resources.apply(cx);
        let training = self.experiment.on_tables(&self.data, options, &cx, |tables, options| {
            self.terminal.watch_within(options.time_limit, cx.clone(), |cx| {
                workflow::train(tables, &recipe, options, cx)
            })
        })?;

        let summary = training.model.summary();
        files.save("the model", &out, &training.model.to_bytes()?)?;
        if let Some((path, held_out)) = self.held_out.as_ref().zip(training.held_out.as_ref()) {
            let sheet = Spreadsheet::of_one_model(held_out, &summary.data.classes);
            files.save_sheet(HELD_OUT, path, &sheet, &self.guard, &self.terminal)?;
        }
        files.save_report(args, || Report::of_training(&training, &training.model.inspect()))?;
        let text = |width| files.listed_under(text::training(&training, width));
        self.terminal.show(&training, &summary.warnings, text)
    }
}

/// `data/churn.csv.gz` gives `churn.widest`. An unknown ending stays, so that `a9a` and `a9a.t` differ.
pub(super) fn default_name(data: &Path) -> PathBuf {
    const ENDINGS: &[&str] = &[
        "gz", "bz2", "xz", "zst", "csv", "tsv", "txt", "data", "xlsx", "parquet", "arff", "jsonl",
        "ndjson", "xls", "xlsb", "ods",
    ];
    let named = data.file_name().filter(|_| data.is_file());
    let mut name = PathBuf::from(named.unwrap_or("model".as_ref()));
    while name
        .extension()
        .is_some_and(|ending| ENDINGS.iter().any(|e| ending.eq_ignore_ascii_case(e)))
    {
        name.set_extension("");
    }
    name.with_added_extension("widest")
}
