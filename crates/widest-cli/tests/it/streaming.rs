//! `predict` on more rows than one batch holds, and saves that do not finish.

use std::io::{BufRead, BufReader, Write};
use std::os::unix::process::ExitStatusExt;
use std::process::{Command, Output};

use crate::folder::{Folder, column};
use crate::process::start;

const ROWS: usize = 40_000;

/// It holds `m.widest`, which predicts `a` for a small `x` and `b` for a large one.
fn folder() -> Folder {
    let folder = Folder::new();
    folder.write("m.csv", "x,colour,y\n1.5,red,a\n9.5,red,b\n1.5,blue,a\n9.5,blue,b\n");
    folder.text("train m.csv --model logistic --set C=100 --evaluate none");
    folder
}

/// Every thousandth row has a new colour.
fn rows() -> String {
    let row = |at: usize| {
        let colour = if at % 1000 == 999 { "green" } else { "red" };
        format!("{at:060},{colour},{}\n", [1, 9][at % 2])
    };
    format!("id,colour,x\n{}", (0..ROWS).map(row).collect::<String>())
}

#[test]
fn batches_add_up_to_the_whole_file() {
    let folder = folder();
    folder.write("rows.csv", rows());
    let output = folder.run("predict m.widest rows.csv --keep id");
    let text = String::from_utf8(output.stdout).unwrap();
    assert!(column(&text, "predicted").iter().eq(["a", "b"].iter().cycle().take(ROWS)));
    assert_eq!(column(&text, "id"), column(&rows(), "id"));
    let warning = String::from_utf8(output.stderr).unwrap();
    assert!(warning.contains("in 40 rows") && warning.contains("line 1001,"), "{warning}");
    // Half the training rows were blue, and none of these is.
    let [_, drift] = Vec::from_iter(warning.lines())[..] else { panic!("{warning}") };
    assert!(drift.contains("'colour'") && drift.contains("in training"), "{drift}");

    let object = folder.json("predict m.widest rows.csv --keep id");
    assert_eq!(object["rows"], ROWS);
    assert_eq!(object["predicted"], serde_json::json!(column(&text, "predicted")));
    assert_eq!(object["kept"]["id"], serde_json::json!(column(&text, "id")));
}

#[test]
fn predictions_come_before_the_input_ends() {
    let folder = folder();
    let mut child = start(&folder, "predict m.widest - --keep id --quiet");
    let mut input = child.stdin.take().unwrap();
    let writer = std::thread::spawn(move || input.write_all(rows().as_bytes()).map(|()| input));
    let mut lines = BufReader::new(child.stdout.take().unwrap()).lines();
    assert_eq!(lines.nth(1).unwrap().unwrap(), format!("a,{:060}", 0));
    let rest = std::thread::spawn(move || lines.count());
    drop(writer.join().unwrap().unwrap());
    assert_eq!(rest.join().unwrap(), ROWS - 1);
    assert!(child.wait().unwrap().success());
}

#[test]
fn a_late_fault_leaves_the_old_predictions() {
    let folder = folder();
    folder.write("rows.csv", rows() + "7,red,big\n");
    folder.write("old.csv", "old");
    folder.refuses("predict m.widest rows.csv --out old.csv", &["line 40002", "'big'"]);
    assert_eq!(folder.read("old.csv"), "old");
    assert_eq!(folder.names(), ["m.csv", "m.widest", "old.csv", "penguins.csv", "rows.csv"]);
}

#[test]
fn a_signal_in_mid_stream_leaves_the_old_predictions() {
    for signal in ["INT", "KILL"] {
        let folder = folder();
        folder.write("old.csv", "old");
        let names = folder.names();
        let mut child = start(&folder, "predict m.widest - --out old.csv");
        let mut input = child.stdin.take().unwrap();
        input.write_all(rows().as_bytes()).unwrap();
        let kill = format!("kill -{signal} {}", child.id());
        assert!(Command::new("sh").args(["-c", &kill]).status().unwrap().success());
        assert_eq!(child.wait().unwrap().code(), (signal == "INT").then_some(130));
        assert_eq!(folder.read("old.csv"), "old");
        assert!(signal == "KILL" || folder.names() == names);
    }
}

/// Runs the program where no file may pass 512 bytes. The write that would is either refused, as
/// on a full disk, or kills the program.
fn with_little_room(folder: &Folder, line: &str, killed: bool) -> Output {
    let trap = if killed { "" } else { "trap '' XFSZ;" };
    let script = format!("{trap} ulimit -c 0; ulimit -f 1; exec \"$0\" {line}");
    let mut shell = Command::new("sh");
    shell.current_dir(folder.path("")).args(["-c", &script, env!("CARGO_BIN_EXE_widest")]);
    shell.output().unwrap()
}

#[test]
fn a_full_disk_or_a_kill_during_a_save_leaves_the_old_file_whole() {
    let folder = Folder::with_model();
    folder.write("sparse", String::from_iter((0..200).map(|at| format!("{} 1:{at}\n", at % 2))));
    folder.write("old", "the old file");
    let names = folder.names();
    for killed in [false, true] {
        for line in [
            "train penguins.csv --model logistic --set C=1 --evaluate none --out old",
            "predict sex.widest penguins.csv --out old",
            "evaluate sex.widest penguins.csv --held-out old",
            "svm-train -q sparse old",
        ] {
            let output = with_little_room(&folder, line, killed);
            assert_eq!(folder.read("old"), "the old file", "{line}");
            if killed {
                assert!(output.status.signal().is_some(), "{line}");
            } else {
                assert_eq!(output.status.code(), Some(1), "{line}");
                assert!(output.stderr.starts_with(b"error: old: "), "{line}");
                assert_eq!(folder.names(), names);
            }
        }
    }
}
