//! `widest score`.

use std::ffi::OsString;
use std::path::PathBuf;

use clap::{ArgGroup, Args};
use widest::Context;
use widest::workflow::{self, ScoreOptions};
use widest_report::{Report, text};

use crate::documents::Documents;
use crate::failure::Outcome;
use crate::flags::{Goal, Reading, Resources, Weighting};
use crate::terminal::Terminal;

/// Measure predictions from any system, and test several against each other
#[derive(Args)]
#[command(group(ArgGroup::new("answers").args(["predicted", "score"]).required(true).multiple(true)))]
pub(crate) struct Score {
    /// A table of true labels and predictions; - is standard input
    file: PathBuf,
    /// The column of true labels
    #[arg(long, value_name = "COL")]
    truth: String,
    /// A column of predicted labels; repeat it for each system
    #[arg(long, value_name = "COL")]
    predicted: Vec<String>,
    /// A column of scores or probabilities, or a prefix such as p for p_cat, p_dog and p_fox
    #[arg(long, value_name = "COL")]
    score: Vec<String>,
    #[command(flatten)]
    weighting: Weighting,
    #[command(flatten)]
    goal: Goal,
    /// Without --predicted, take scores from this value up as positive
    #[arg(
        long,
        value_name = "NUMBER",
        allow_negative_numbers = true,
        help_heading = "What counts"
    )]
    threshold: Option<f64>,
    #[command(flatten)]
    reading: Reading,
    #[command(flatten)]
    documents: Documents,
    #[command(flatten)]
    terminal: Terminal,
    #[command(flatten)]
    resources: Resources,
}

impl Score {
    pub(crate) fn run(self, args: &[OsString], cx: Context) -> Outcome {
        let mut files = self.documents.checked(&[], vec![&self.file])?;
        let cx = self.resources.apply(cx);
        let wanted = [&self.truth].into_iter().chain(&self.predicted).chain(&self.score);
        let table = (self.reading.reader(&cx).with_formulas_unescaped())
            .with_wanted_columns(wanted.chain(self.weighting.columns()))
            .read(&self.file)?;
        let mut options = ScoreOptions::default();
        options.truth = self.truth;
        options.predicted = self.predicted;
        options.scores = self.score;
        options.threshold = self.threshold;
        options.weight = self.weighting.weight;
        options.group = self.weighting.group;
        options.metric = self.goal.metric;
        options.positive = self.goal.positive;
        options.costs = self.goal.costs;

        let found = self.terminal.watch(cx, |cx| workflow::score(&table, &options, cx))?;

        files.save_report(args, || Report::of_scorecard(&found))?;
        let text = |width| files.listed_under(text::scorecard(&found, width));
        self.terminal.show(&found, &found.warnings, text)
    }
}
