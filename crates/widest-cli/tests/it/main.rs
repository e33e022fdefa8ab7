//! Tests that drive the real program.

mod bad_input;
mod clustering;
mod columns;
mod comparing;
mod declared;
mod exporting;
mod folder;
#[cfg(unix)]
mod large_jobs;
mod libsvm;
mod predicting;
#[cfg(unix)]
mod process;
mod slips;
mod stored;
#[cfg(unix)]
mod streaming;
mod training;
mod trees;
mod usage;

use assert_cmd::Command;

fn widest() -> Command {
    Command::new(env!("CARGO_BIN_EXE_widest"))
}
