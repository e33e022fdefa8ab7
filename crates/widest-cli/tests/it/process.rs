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

/// Runs a shell line in which `widest` is the program, and returns its exit code.
fn shell(folder: &Folder, line: &str) -> Option<i32> {
    let script = format!("widest() {{ \"$0\" \"$@\"; }}; {line}");
    let mut command = Command::new("sh");
    command.args(["-c", &script, env!("CARGO_BIN_EXE_widest")]).current_dir(folder.path(""));
    command.output().unwrap().status.code()
}

#[test]
fn output_to_a_descriptor_is_added_to_its_file() {
    let folder = Folder::with_model();
    let predict = "predict sex.widest penguins.csv --quiet";
    let expected = format!("before\n{}", folder.text(predict));
    std::os::unix::fs::symlink("/dev/stdout", folder.path("link")).unwrap();
    for ending in ["/dev/stdout >> log", "link >> log", "/dev/stderr 2>> log", "/dev/fd/3 3>> log"]
    {
        folder.write("log", "before\n");
        assert_eq!(shell(&folder, &format!("widest {predict} --out {ending}")), Some(0));
        assert_eq!(folder.read("log"), expected, "{ending}");
    }
    let report = "widest evaluate sex.widest penguins.csv --report /dev/stdout";
    assert_eq!(shell(&folder, &format!("(echo before; {report}) > log")), Some(0));
    let log = folder.read("log");
    assert!(log.starts_with("before\n<!") && log.ends_with("report to /dev/stdout\n"));
}

#[test]
fn an_input_is_spared_under_any_name() {
    let folder = Folder::with_model();
    folder.write("sparse", "1 1:1\n-1 1:2\n");
    folder.text("svm-train sparse m");
    let before = ["penguins.csv", "sparse"].map(|name| folder.read(name));
    for line in [
        "predict sex.widest - --out penguins.csv < penguins.csv",
        "predict sex.widest /dev/stdin --out penguins.csv < penguins.csv",
        "predict sex.widest penguins.csv >> penguins.csv",
        "predict sex.widest penguins.csv --out /dev/stdout >> penguins.csv",
        "train - --report penguins.csv < penguins.csv",
        "evaluate sex.widest - --held-out penguins.csv < penguins.csv",
        "svm-train - sparse < sparse",
        "svm-predict - m sparse < sparse",
        "svm-scale -s sparse - < sparse",
        "svm-scale sparse >> sparse",
    ] {
        assert_eq!(shell(&folder, &format!("widest {line}")), Some(2), "{line}");
        assert_eq!(["penguins.csv", "sparse"].map(|name| folder.read(name)), before, "{line}");
    }
}

#[test]
fn a_read_only_file_is_not_replaced() {
    let folder = Folder::with_model();
    folder.write("sparse", "1 1:1\n-1 1:2\n");
    folder.write("kept", "old");
    assert_eq!(shell(&folder, "chmod a-w kept"), Some(0));
    for line in [
        "train penguins.csv --out kept",
        "train penguins.csv --report kept",
        "compare penguins.csv --held-out kept",
        "predict sex.widest penguins.csv --out kept",
        "export sex.widest --format onnx --out kept",
        "svm-train sparse kept",
    ] {
        folder.refuses(line, &["kept", "read-only"]);
    }
    assert_eq!(folder.read("kept"), "old");
}

#[test]
fn a_link_to_a_file_that_is_not_there_yet_stays_a_link() {
    let folder = Folder::with_model();
    std::os::unix::fs::symlink("new.csv", folder.path("link")).unwrap();
    folder.text("predict sex.widest penguins.csv --out link");
    assert!(folder.path("link").is_symlink() && folder.read("new.csv").starts_with("predicted"));
}
