//! `widest inspect`.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use clap::Args;
use widest::Context;
use widest::workflow::{self, SavedModel, TableModel};
use widest_report::text;

use crate::failure::{Failure, Outcome};
use crate::flags::{Columns, Reading};
use crate::terminal::Terminal;

/// Show what a saved model holds, or how training would read a table
#[derive(Args)]
pub(crate) struct Inspect {
    /// A model or a table; the flags for columns and reading concern a table
    #[arg(value_name = "MODEL|DATA")]
    file: PathBuf,
    /// Print all the rules of a decision tree, and nothing else
    #[arg(long)]
    rules: bool,
    #[command(flatten)]
    columns: Columns,
    #[command(flatten)]
    reading: Reading,
    #[command(flatten)]
    terminal: Terminal,
}

impl Inspect {
    pub(crate) fn run(self, cx: Context) -> Outcome {
        if self.rules {
            let model = TableModel::load(&self.file)?.inspect();
            let lacking =
                format!("only a tree has rules, and this model is {}", model.summary.model);
            let rules = model.rules.ok_or(widest::Error::Parameter(lacking))?;
            return self
                .terminal
                .show(&serde_json::json!({"rules": rules}), &[], |_| rules.to_string());
        }
        if is_model(&self.file) {
            return self.show(&SavedModel::load(&self.file)?);
        }
        let table =
            self.reading.reader(&cx).with_wanted_columns(self.columns.named()).read(&self.file)?;
        let data = workflow::inspect(&table, &self.columns.options(), &cx)?;
        self.terminal.show(&data, &data.warnings, |width| text::data(&data, width))
    }

    fn show(&self, saved: &SavedModel) -> Outcome {
        match saved {
            SavedModel::Classifier(model) => {
                let model = model.inspect();
                let text = |width| text::model(&model, width);
                self.terminal.show(&model, &model.summary.warnings, text)
            }
            SavedModel::Clusters(model) => {
                let model = model.inspect();
                let text = |width| text::cluster_model(&model, width);
                self.terminal.show(&model, &model.summary.warnings, text)
            }
            _ => Err(Failure::usage("this kind of model cannot be inspected")),
        }
    }
}

/// By its name too, so that a damaged model is reported as one. A pipe can be read only once.
fn is_model(path: &Path) -> bool {
    let mut start = [0; 32];
    let has_start =
        path.is_file() && File::open(path).and_then(|mut f| f.read_exact(&mut start)).is_ok();
    (has_start && TableModel::is_model(&start)) || path.extension() == Some("widest".as_ref())
}
