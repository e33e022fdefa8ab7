//! `widest cluster`.

use std::ffi::OsString;
use std::ops::RangeInclusive;
use std::path::PathBuf;

use clap::Args;
use widest::Context;
use widest::workflow::{self, ClusterRecipe};
use widest_report::{Report, text};

use super::models;
use super::train::default_name;
use crate::documents::Documents;
use crate::failure::{Failure, Outcome};
use crate::flags::{Columns, Reading, Resources};
use crate::spreadsheet::{FormulaGuard, Spreadsheet};
use crate::terminal::Terminal;

/// Find groups of similar rows, and save them as a model
#[derive(Args)]
#[command(after_long_help = models::clustering_parameters())]
#[command(mut_arg("target", |flag| flag.help("A column of known labels, to leave out and show beside the clusters")))]
#[command(mut_arg("group", |flag| flag.hide(true)), mut_arg("lift", |flag| flag.hide(true)))]
#[command(mut_arg("derive", |flag| flag.hide(true)))]
pub(crate) struct Cluster {
    /// A table, as for train; - is standard input
    data: PathBuf,
    /// kmeans, chosen by silhouette, or mixture, chosen by BIC
    #[arg(long, value_name = "NAME", default_value = "kmeans")]
    model: String,
    /// The numbers of clusters to choose among, such as 3 or 2,4,8 or 2-20 [default: up to 10]
    #[arg(long, value_name = "K[,K...]", value_delimiter = ',', value_parser = counts)]
    clusters: Vec<RangeInclusive<usize>>,
    /// Fix a parameter at one value, or choose among several
    #[arg(long, value_name = "NAME=V[,V...]")]
    set: Vec<String>,
    #[command(flatten)]
    columns: Columns,
    #[command(flatten)]
    reading: Reading,
    /// Save the model here [default: DATA's name with .clusters.widest, in the current folder]
    #[arg(long, short, value_name = "MODEL", help_heading = "Output")]
    out: Option<PathBuf>,
    /// Write each row's cluster and responsibilities here [default: DATA's name with .clusters.csv]
    #[arg(long, value_name = "FILE.csv", help_heading = "Output")]
    assignments: Option<PathBuf>,
    /// Carry this column through to the assignments
    #[arg(long, value_name = "COL", help_heading = "Output")]
    keep: Vec<String>,
    #[command(flatten)]
    guard: FormulaGuard,
    #[command(flatten)]
    documents: Documents,
    #[command(flatten)]
    terminal: Terminal,
    #[command(flatten)]
    resources: Resources,
}

impl Cluster {
    pub(crate) fn run(self, args: &[OsString], cx: Context) -> Outcome {
        let mut recipe: ClusterRecipe = self.model.parse()?;
        if !self.clusters.is_empty() {
            recipe.clusters(self.clusters.into_iter().flatten())?;
        }
        self.set.iter().try_for_each(|assignment| recipe.set_text(assignment))?;
        let mut options = self.columns.options();
        options.insights = self.documents.wanted();
        let default_path = |ending: &str| default_name(&self.data).with_extension(ending);
        let out = self.out.unwrap_or_else(|| default_path("clusters.widest"));
        if out.extension().is_some_and(|ending| ending.eq_ignore_ascii_case("csv")) {
            return Err(Failure::usage("--out names the model; the CSV file is --assignments"));
        }
        let assignments = self.assignments.unwrap_or_else(|| default_path("clusters.csv"));
        let mut files =
            self.documents.checked(&[Some(&out), Some(&assignments)], vec![&self.data])?;

        let cx = self.resources.apply(cx);
        let wanted = self.columns.named().chain(&self.keep);
        let table = self.reading.reader(&cx).with_wanted_columns(wanted).read(&self.data)?;
        let kept = table.columns_matching(&self.keep)?;
        let found =
            self.terminal.watch(cx, |cx| workflow::cluster(&table, &recipe, &options, cx))?;

        let mut sheet = Spreadsheet::of_clustering(&found);
        kept.iter().for_each(|column| sheet.add_column(column));
        sheet.check_names()?;
        files.save("the model", &out, &found.model.to_bytes()?)?;
        files.save_sheet("the assignments", &assignments, &sheet, &self.guard, &self.terminal)?;
        files.save_report(args, || {
            Report::of_clustering(&found.model.inspect(), found.map.as_ref())
        })?;
        let summary = found.model.summary();
        let text = |width| files.listed_under(text::clustering(summary, width));
        self.terminal.show(&found, &summary.warnings, text)
    }
}

fn counts(text: &str) -> Result<RangeInclusive<usize>, &'static str> {
    let (low, high) = text.split_once('-').unwrap_or((text, text));
    match (low.trim().parse(), high.trim().parse()) {
        (Ok(low @ 1..), Ok(high)) if low <= high => Ok(low..=high),
        _ => Err("give whole numbers from 1 up, such as 3 or 2,4,8 or 2-20"),
    }
}
