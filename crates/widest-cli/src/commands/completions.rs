//! `widest completions`.

use clap::builder::PossibleValuesParser;
use clap::{Args, Command};
use clap_complete::Shell;
use widest::evaluate::Metric;
use widest::workflow::ClusterRecipe;

use super::models;
use crate::failure::Outcome;
use crate::output;

/// Print a script that completes commands, flags and their values in a shell
#[derive(Args)]
pub(crate) struct Completions {
    /// The shell that will read the script
    shell: Shell,
}

impl Completions {
    pub(crate) fn run(self, program: Command) -> Outcome {
        let mut script = Vec::new();
        // It panics on a closed pipe, so it gets a buffer.
        clap_complete::generate(self.shell, &mut with_choices(program), "widest", &mut script);
        output::to_stdout(|out| out.write_all(&script))
    }
}

/// The library parses these flags' values, so clap does not know them.
fn with_choices(program: Command) -> Command {
    program.mut_subcommands(|command| {
        let clusters = command.get_name() == "cluster";
        command.mut_args(|flag| {
            let choices = match flag.get_long().unwrap_or_default() {
                "model" if clusters => ClusterRecipe::MODELS.to_vec(),
                "model" => models::classifiers().map(|entry| entry.name()).collect(),
                "metric" => Metric::ALL.iter().map(|metric| metric.key()).collect(),
                _ => return flag,
            };
            flag.value_parser(PossibleValuesParser::new(choices))
        })
    })
}
