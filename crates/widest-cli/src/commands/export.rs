//! `widest export`.

use std::path::PathBuf;

use widest::workflow::TableModel;
use widest_formats::onnx;

use crate::failure::Outcome;
use crate::{libsvm, output};

/// The inputs that are listed by name.
const SHOWN: usize = 30;

/// Write a saved model for another program: as ONNX, or in LIBSVM's format
#[derive(clap::Args)]
pub(crate) struct Export {
    /// A model that `widest train` saved
    model: PathBuf,
    /// The format to write
    #[arg(long, value_enum)]
    format: Format,
    /// The file to write. For LIBSVM, FILE.range is written too if the model scales its features
    #[arg(long, short, value_name = "FILE")]
    out: PathBuf,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    /// Any classifier, with its preparation and its decision rule
    Onnx,
    /// An SVM for svm-predict, with ranges for svm-scale -r
    Libsvm,
}

impl Export {
    pub(crate) fn run(self) -> Outcome {
        let saved = TableModel::load(&self.model)?;
        if let Format::Libsvm = self.format {
            return libsvm::export(&saved, &self.model, &self.out);
        }
        output::check_paths(&[&self.out], &[&self.model])?;
        let onnx::Export { bytes, inputs, outputs, warnings } = onnx::export(&saved)?;
        output::to_file(&self.out, |out| out.write_all(&bytes))?;
        warnings.iter().for_each(|warning| output::note(format_args!("warning: {warning}")));
        // The listing would become part of the file.
        if output::is_stdout(&self.out) {
            return Ok(());
        }
        let inputs = listing(&inputs);
        let outputs = listing(&outputs);
        output::print(format!(
            "Wrote {}.\n\nInputs{inputs}\n\nOutputs{outputs}",
            self.out.display()
        ))
    }
}

fn listing(tensors: &[(String, String)]) -> String {
    let (shown, rest) = tensors.split_at(tensors.len().min(SHOWN));
    let line = |(name, kind): &(String, String)| {
        format!("\n  {kind:<18} {}", name.replace(char::is_control, " "))
    };
    let more = (!rest.is_empty()).then(|| format!("\n  and {} more", rest.len()));
    shown.iter().map(line).chain(more).collect()
}
