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

#[cfg(unix)]
#[test]
fn bash_completes_commands_flags_and_models() {
    let completed = |before: &str, word: &str| {
        let script = format!(
            r#"eval "$("$0" completions bash)"; COMP_WORDS=({before} {word})
            COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1))
            _widest widest {word} "${{COMP_WORDS[COMP_CWORD - 1]}}"; echo "${{COMPREPLY[@]}}""#
        );
        let mut bash = assert_cmd::Command::new("bash");
        bash.args(["-c", &script]);
        String::from_utf8(bash.arg(env!("CARGO_BIN_EXE_widest")).output().unwrap().stdout).unwrap()
    };
    assert_eq!(completed("widest", "tr"), "train\n");
    assert_eq!(completed("widest train", "--tar"), "--target\n");
    assert_eq!(completed("widest train --model", "l"), "linear-svm logistic\n");
    assert_eq!(completed("widest cluster --model", "m"), "mixture\n");
}
