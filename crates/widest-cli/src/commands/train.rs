//! `widest train`.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use clap::Args;
use widest::Context;
use widest::workflow::{self, Recipe, Resampling, Summary};
use widest_report::{Report, text};

use super::models;
use crate::documents::{Documents, command};
use crate::failure::{Failure, Outcome};
use crate::flags::{Experiment, Resources};
use crate::held_out::HeldOutFile;
use crate::output;
use crate::spreadsheet::Spreadsheet;
use crate::terminal::Terminal;

/// Tune a classifier, measure it on rows that tuning never saw, and save it
#[derive(Args)]
#[command(after_help = models::summaries(), after_long_help = models::parameters())]
pub(crate) struct Train {
    /// A CSV, TSV, Excel, ods, Parquet, ARFF, JSON Lines or LIBSVM file; - is standard input
    data: PathBuf,
    /// The kind of model; auto finds the best for the table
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
    #[command(flatten)]
    held_out: HeldOutFile,
    #[command(flatten)]
    documents: Documents,
    /// Show all columns, the search, every metric and the confusion matrix
    #[arg(long, short, help_heading = "Output")]
    verbose: bool,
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
        if self.held_out.path().is_some() && options.evaluate == Resampling::None {
            return Err(Failure::usage("--evaluate none holds no rows out, so drop --held-out"));
        }
        let out = self.out.unwrap_or_else(|| default_name(&self.data));
        let outputs = [Some(out.as_path()), self.held_out.path(), options.checkpoint.as_deref()];
        let mut files = self.documents.checked(&outputs, self.experiment.inputs(&self.data))?;

        let cx = self.resources.apply(cx);
        let mut kept = Vec::new();
        let training = self.experiment.on_tables(&self.data, options, &cx, |tables, options| {
            kept = self.held_out.kept(tables.test.unwrap_or(tables.data))?;
            self.terminal.watch_within(options.time_limit, cx.clone(), |cx| {
                workflow::train(tables, &recipe, options, cx)
            })
        })?;

        let summary = training.model.summary();
        files.save("the model", &out, &training.model.to_bytes()?)?;
        if let Some(held_out) = &training.held_out {
            let sheet = Spreadsheet::of_one_model(held_out, &summary.data.classes);
            self.held_out.save(sheet, (held_out, &kept), &mut files, &self.terminal)?;
        }
        files.save_report(args, || Report::of_training(&training, &training.model.inspect()))?;
        // The text would become part of the model.
        if output::is_stdout(&out) {
            self.terminal.warn(&summary.warnings);
            return Ok(());
        }
        let text = |width| match self.verbose {
            true => files.listed_under(text::training_in_full(&training, width)),
            false => files.listed_under(text::training(&training, width)),
        } + "\n" + &next_step(args, &self.data, &out, summary);
        self.terminal.show(&training, &summary.warnings, text)
    }
}

/// The command to go on with: `auto`, if a simpler model did as well, and else `explain`.
fn next_step(args: &[OsString], data: &Path, out: &Path, summary: &Summary) -> String {
    let is_beaten = summary.logistic.as_ref().is_some_and(|simpler| simpler.verdict.is_some());
    if !is_beaten || summary.model == "auto" {
        let explain = command([OsStr::new("explain"), out.as_os_str(), data.as_os_str()]);
        return format!("Next, predict new rows, or see the reasons: {explain}");
    }
    // These concern the present model alone.
    const FLAGS: [&str; 3] = ["--model", "--set", "--checkpoint"];
    let mut words = Vec::new();
    let mut args = args.iter();
    while let Some(arg) = args.next() {
        let text = arg.to_string_lossy();
        match text.split_once('=') {
            None if FLAGS.contains(&&*text) => _ = args.next(),
            Some((flag, _)) if FLAGS.contains(&flag) => {}
            _ => words.push(arg.as_os_str()),
        }
    }
    words.extend(["--model", "auto"].map(OsStr::new));
    format!("Next, for the best model: {}", command(words))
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
