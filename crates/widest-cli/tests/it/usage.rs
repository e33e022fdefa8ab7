use crate::widest;

#[test]
fn the_version_is_printed() {
    let version = format!("widest {}\n", env!("CARGO_PKG_VERSION"));
    widest().arg("--version").assert().success().stdout(version);
}

#[test]
fn an_unknown_subcommand_is_bad_usage() {
    widest().arg("trian").assert().code(2).stdout("");
}
