//! Tests that drive the real program.

mod usage;

use assert_cmd::Command;

fn widest() -> Command {
    Command::new(env!("CARGO_BIN_EXE_widest"))
}
