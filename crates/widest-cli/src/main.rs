//! The `widest` command.

fn main() -> std::process::ExitCode {
    widest_cli::run(std::env::args_os()).into()
}
