//! The `widest` command, as a library so that the Python package can install it too.
//! The command line is the supported interface; this crate's Rust items are not.

mod batches;
mod commands;
mod documents;
mod failure;
mod flags;
mod held_out;
mod interrupt;
mod libsvm;
mod output;
mod panics;
mod spreadsheet;
mod terminal;
mod top;

use std::ffi::OsString;
use std::path::Path;

use clap::{CommandFactory, Parser, Subcommand};
use widest::Context;

use failure::Outcome;
// The Python package's keywords mean what the flags do.
pub use commands::compare::held_out as compared_predictions;
pub use flags::{bytes as parse_size, seconds as parse_seconds};
pub use libsvm::export_files as libsvm_files;
pub use spreadsheet::{FormulaGuard, Spreadsheet};

/// The subcommands that the program also answers to as its own name, through a link.
const LIBSVM_TOOLS: [&str; 3] = ["svm-train", "svm-predict", "svm-scale"];

const EXAMPLES: &str = "Start with:
  widest train churn.csv --target Churn --model auto
  widest predict churn.widest new.csv";

/// From a labelled table to a tuned classifier and an honest measure of how good it is.
#[derive(Parser)]
#[command(name = "widest", bin_name = "widest", version, after_help = EXAMPLES)]
struct Program {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    Train(commands::Train),
    Predict(commands::Predict),
    Explain(commands::Explain),
    Evaluate(commands::Evaluate),
    Compare(commands::Compare),
    Score(commands::Score),
    Cluster(commands::Cluster),
    Inspect(commands::Inspect),
    Export(commands::Export),
    /// LIBSVM's svm-train, with its arguments and files
    SvmTrain(libsvm::Arguments),
    /// LIBSVM's svm-predict
    SvmPredict(libsvm::Arguments),
    /// LIBSVM's svm-scale
    SvmScale(libsvm::Arguments),
    Completions(commands::Completions),
}

impl Command {
    /// `args` are those after the program's name, which a report shows.
    fn run(self, args: &[OsString], cx: Context) -> Outcome {
        match self {
            Self::Train(train) => train.run(args, cx),
            Self::Predict(predict) => predict.run(cx),
            Self::Explain(explain) => explain.run(cx),
            Self::Evaluate(evaluate) => evaluate.run(args, cx),
            Self::Compare(compare) => compare.run(args, cx),
            Self::Score(score) => score.run(args, cx),
            Self::Cluster(cluster) => cluster.run(args, cx),
            Self::Inspect(inspect) => inspect.run(cx),
            Self::Export(export) => export.run(),
            Self::SvmTrain(arguments) => libsvm::train(arguments, cx),
            Self::SvmPredict(arguments) => libsvm::predict(arguments, cx),
            Self::SvmScale(arguments) => libsvm::scale(arguments),
            Self::Completions(completions) => completions.run(Program::command()),
        }
    }
}

/// Runs the command and returns its exit code. `args` starts with the program's name.
///
/// It takes over Ctrl-C and panics for the whole process, so call it only as a program's main function.
pub fn run(args: impl IntoIterator<Item = impl Into<OsString>>) -> u8 {
    let mut args: Vec<OsString> = args.into_iter().map(Into::into).collect();
    let called = args.first().and_then(|program| Path::new(program).file_stem());
    if let Some(tool) = LIBSVM_TOOLS.into_iter().find(|&tool| called == Some(tool.as_ref())) {
        args.insert(1, tool.into());
    }
    match Program::try_parse_from(&args) {
        Ok(program) => {
            let cx = Context::new().with_cancel(interrupt::watch());
            let outcome = panics::caught(|| program.command.run(&args[1..], cx));
            outcome.map_or_else(|failure| failure.announce(), |()| 0)
        }
        Err(usage) => {
            // Help into a closed pipe is no failure.
            let _ = usage.print();
            if usage.use_stderr() { failure::BAD_INPUT } else { 0 }
        }
    }
}
