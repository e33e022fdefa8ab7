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

#[test]
fn the_help_lists_every_parameter_of_every_classifier() {
    use widest::Learner;
    let help =
        String::from_utf8(widest().args(["train", "--help"]).output().unwrap().stdout).unwrap();
    for entry in widest::catalog::entries().iter().filter(|entry| entry.classifies()) {
        let heading = format!("\n  {}: ", entry.name());
        let (_, own) = help.split_once(&heading).expect(&heading);
        let own = own.split("\n\n").next().unwrap();
        for (parameter, default) in entry.learner().settings().iter() {
            assert!(own.contains(&format!(" {}={default} ", parameter.name())), "{own}");
        }
    }
}
