//! `widest compare`.

use std::ffi::OsString;
use std::path::PathBuf;

use clap::Args;
use widest::workflow::{self, Comparison, Contender, Recipe};
use widest::{Context, catalog};
use widest_report::{Report, text};

use super::models;
use crate::documents::Documents;
use crate::failure::{Failure, Outcome};
use crate::flags::{Experiment, Resources};
use crate::held_out::HeldOutFile;
use crate::spreadsheet::Spreadsheet;
use crate::terminal::Terminal;

/// Rank models on the same splits, and test whether the best is really better
#[derive(Args)]
#[command(after_help = models::summaries(), after_long_help = models::parameters())]
pub(crate) struct Compare {
    /// A CSV, TSV, Excel, ods, Parquet, ARFF, JSON Lines or LIBSVM file; - is standard input
    data: PathBuf,
    /// Models, each a name or the like of svm:kernel=poly:degree=2,3 [default: one of each family]
    #[arg(long, value_name = "A,B,...")]
    model: Vec<String>,
    /// Fix or search a parameter in every named model that has it
    #[arg(long, value_name = "NAME=V[,V...]", requires = "model")]
    set: Vec<String>,
    #[command(flatten)]
    experiment: Experiment,
    /// Refit the best model on all rows, and save it here
    #[arg(long, short, value_name = "MODEL", help_heading = "Output")]
    out: Option<PathBuf>,
    #[command(flatten)]
    held_out: HeldOutFile,
    #[command(flatten)]
    documents: Documents,
    #[command(flatten)]
    terminal: Terminal,
    #[command(flatten)]
    resources: Resources,
}

impl Compare {
    pub(crate) fn run(self, args: &[OsString], cx: Context) -> Outcome {
        let contenders = self.contenders()?;
        let mut options = self.experiment.options();
        options.insights = self.documents.wanted();
        options.refit = options.insights || self.out.is_some();
        let outputs = [self.out.as_deref(), self.held_out.path(), options.checkpoint.as_deref()];
        let mut files = self.documents.checked(&outputs, self.experiment.inputs(&self.data))?;

        let cx = self.resources.apply(cx);
        let mut kept = Vec::new();
        let found = self.experiment.on_tables(&self.data, options, &cx, |tables, options| {
            kept = self.held_out.kept(tables.test.unwrap_or(tables.data))?;
            self.terminal.watch_within(options.time_limit, cx.clone(), |cx| {
                workflow::compare(tables, &contenders, options, cx)
            })
        })?;

        if let Some((path, winner)) = self.out.as_ref().zip(found.winner.as_ref()) {
            files.save("the best model", path, &winner.model.to_bytes()?)?;
        }
        let rows = found.models.first().and_then(|best| best.held_out.as_ref());
        if let Some((sheet, rows)) = held_out(&found).zip(rows) {
            self.held_out.save(sheet, (rows, &kept), &mut files, &self.terminal)?;
        }
        files.save_report(args, || Report::of_comparison(&found))?;
        let text = |width| files.listed_under(text::comparison(&found, width));
        self.terminal.show(&found, &found.warnings, text)
    }

    fn contenders(&self) -> Outcome<Vec<Contender<'static>>> {
        let named = self.model.iter().flat_map(|list| split(list));
        let mut recipes = named.map(|text| text.parse()).collect::<Result<Vec<Recipe>, _>>()?;
        for assignment in &self.set {
            let name = assignment.split('=').next().unwrap_or_default().trim();
            if !recipes.iter().any(|recipe| recipe.has(name)) {
                let message = format!("none of these models has a parameter '{name}'; see --help");
                return Err(Failure::usage(message));
            }
            let mut concerned = recipes.iter_mut().filter(|recipe| recipe.has(name));
            concerned.try_for_each(|recipe| recipe.set_text(assignment))?;
        }
        Ok(recipes.into_iter().map(Contender::from).collect())
    }
}

/// Commas part both models and a parameter's values. In `mlp:activation=relu,logistic` the last
/// word could be either, and is a value.
fn split(list: &str) -> Vec<String> {
    let mut models: Vec<String> = Vec::new();
    for piece in list.split(',') {
        let is_model = catalog::find(piece.split(':').next().unwrap_or_default().trim()).is_ok();
        let continues = |last: &&mut String| {
            last.contains(':') && (!is_model || format!("{last},{piece}").parse::<Recipe>().is_ok())
        };
        match models.last_mut().filter(continues) {
            Some(last) => *last += &format!(",{piece}"),
            None => models.push(piece.into()),
        }
    }
    models
}

/// The models side by side, since they were tested on the same rows.
pub fn held_out(comparison: &Comparison) -> Option<Spreadsheet<'_>> {
    let classes = &comparison.data.classes;
    let mut sheet =
        Spreadsheet::of_held_out(comparison.models.first()?.held_out.as_ref()?, classes);
    for model in &comparison.models {
        let Some(held_out) = model.held_out.as_ref().map(|held_out| &held_out.prediction) else {
            continue;
        };
        sheet.add_labels(&model.name, &held_out.classes, classes);
        sheet.add_probabilities(&format!("{}_p", model.name), held_out, classes);
        sheet.add_scores(&format!("{}_score", model.name), held_out, classes);
    }
    Some(sheet)
}
