//! `widest explain`.

use std::path::PathBuf;

use clap::Args;
use widest::Context;
use widest::data::Table;
use widest::workflow::{Options, TableModel};
use widest_report::text;

use crate::failure::{Failure, Outcome};
use crate::flags::{Reading, Resources};
use crate::terminal::Terminal;

/// The text sums up a longer table from this many of its rows. JSON has every row.
const SUMMARY_ROWS: usize = 500;

/// Show what drives a saved model's answers, or one row's reasons
#[derive(Args)]
pub(crate) struct Explain {
    /// A model that `train` saved
    model: PathBuf,
    /// The rows, whose columns are matched by name; - is standard input
    data: PathBuf,
    /// Explain this row alone, counted from 1 without the header
    #[arg(long, value_name = "N")]
    row: Option<usize>,
    /// The class to explain [default: the positive class, or among many each row's predicted one]
    #[arg(long, value_name = "LABEL", allow_negative_numbers = true)]
    positive: Option<String>,
    /// Make a category that training never saw an error
    #[arg(long)]
    strict: bool,
    #[command(flatten)]
    background: Background,
    #[command(flatten)]
    reading: Reading,
    #[command(flatten)]
    terminal: Terminal,
    #[command(flatten)]
    resources: Resources,
}

#[derive(Args)]
pub(super) struct Background {
    /// Explain against this file's rows, and not the model's summary of its training rows
    #[arg(long, value_name = "FILE")]
    background: Option<PathBuf>,
}

impl Background {
    pub(super) fn apply(
        &self,
        model: TableModel,
        reading: &Reading,
        cx: &Context,
    ) -> Outcome<TableModel> {
        let Some(path) = &self.background else { return Ok(model) };
        let rows = reading.reader(cx).with_schema(model.encoder().schema()).read(path)?;
        Ok(model.with_background(&rows)?)
    }
}

impl Explain {
    pub(crate) fn run(self, cx: Context) -> Outcome {
        let cx = self.resources.apply(cx);
        let model = self.background.apply(TableModel::load(&self.model)?, &self.reading, &cx)?;
        let all =
            self.reading.reader(&cx).with_schema(model.encoder().schema()).read(&self.data)?;
        let chosen = self.chosen(&all)?;
        let table = chosen.as_ref().unwrap_or(&all);
        let mut options = Options::default();
        options.strict = self.strict;
        options.positive.clone_from(&self.positive);

        let found = self.terminal.watch(cx.clone(), |cx| model.explain(table, &options, cx))?;
        if self.row.is_none() {
            let text = |width| text::drivers(&found, all.rows(), width);
            return self.terminal.show(&found, &found.warnings, text);
        }
        let reasons = model.reasons(table, text::MOST_REASONS, &options, &cx)?.remove(0);
        self.terminal
            .show(&found, &found.warnings, |width| text::reasons(&found, self.row, &reasons, width))
    }

    /// The rows to explain, if not all.
    fn chosen(&self, all: &Table) -> Outcome<Option<Table>> {
        let count = all.rows();
        let rows = match self.row {
            Some(row) if (1..=count).contains(&row) => vec![row - 1],
            Some(row) => {
                let message = format!("there is no row {row}; the rows count from 1 to {count}");
                return Err(Failure::usage(message));
            }
            None if self.terminal.json || count <= SUMMARY_ROWS => return Ok(None),
            None => (0..SUMMARY_ROWS).map(|at| at * count / SUMMARY_ROWS).collect(),
        };
        Ok(Some(all.select(&rows)?))
    }
}
