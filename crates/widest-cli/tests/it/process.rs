//! Signals, pipes and links.

use std::io::Write;
use std::process::{Child, Command, Stdio};

use crate::folder::{Folder, bands};

pub fn start(folder: &Folder, line: &str) -> Child {
    let mut command = Command::new(env!("CARGO_BIN_EXE_widest"));
    command.current_dir(folder.path("")).args(line.split_whitespace());
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()
}

#[test]
fn ctrl_c_exits_with_130_and_leaves_the_files_as_they_were() {
    for while_reading in [false, true] {
        let folder = Folder::new();
        folder.write("old.widest", "the old model");
        let mut child = start(&folder, "train - --evaluate cv --repeats 50 --out old.widest");
        let mut input = child.stdin.take().unwrap();
        // More than a pipe holds, so the program is under way once this returns.
        input.write_all(bands(&["a", "b"], 10_000).as_bytes()).unwrap();
        let _still_open = while_reading.then_some(input);
        let signal = format!("kill -INT {}", child.id());
        assert!(Command::new("sh").args(["-c", &signal]).status().unwrap().success());
        let output = child.wait_with_output().unwrap();
        assert_eq!(output.status.code(), Some(130));
        assert!(output.stdout.is_empty());
        assert_eq!(folder.read("old.widest"), "the old model");
        assert_eq!(folder.names(), ["old.widest", "penguins.csv"]);
    }
}

#[test]
fn a_closed_pipe_ends_quietly_and_loses_no_file() {
    let folder = Folder::new();
    // The bands draw a warning, and --quiet would still let an error through.
    let train = "train - --set C=1 --set gamma=1 --evaluate none --quiet";
    for line in [train, "predict model.widest - --scores", "predict model.widest - --json"] {
        let mut child = start(&folder, line);
        drop(child.stdout.take());
        child.stdin.take().unwrap().write_all(bands(&["a", "b"], 400).as_bytes()).unwrap();
        let output = child.wait_with_output().unwrap();
        assert_eq!(String::from_utf8_lossy(&output.stderr), "", "{line}");
        assert_eq!(output.status.code(), Some(0), "{line}");
    }
}

#[test]
#[cfg(target_os = "linux")]
fn a_full_disk_is_a_failure_but_not_bad_input() {
    let output = Folder::with_model().run("predict sex.widest penguins.csv --out /dev/full");
    assert_eq!(output.status.code(), Some(1));
    assert!(String::from_utf8_lossy(&output.stderr).starts_with("error: /dev/full: "));
}

#[test]
fn a_link_to_an_input_is_not_overwritten() {
    let folder = Folder::new();
    std::os::unix::fs::symlink("penguins.csv", folder.path("link")).unwrap();
    folder.refuses("train penguins.csv --out link", &["also an input"]);
}
