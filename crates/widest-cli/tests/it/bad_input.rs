use crate::folder::{Folder, bands};

#[test]
fn a_bad_table_is_named_and_leaves_the_old_outputs_whole() {
    let (folder, good) = (Folder::new(), bands(&["a", "b"], 30));
    folder.write("old.widest", "the old model");
    folder.write("old.html", "the old report");
    let cases: [(String, &[&str]); 10] = [
        (format!("{good}1.5,a,7\n"), &["line 62"]),
        (format!("{good}1.5\n2.5,a\n"), &["line 62"]),
        (format!("{good}12x,a\n"), &["line 62", "'x'", "12x"]),
        (format!("{good}inf,a\n"), &["line 62", "'x'", "finite"]),
        (bands(&["a"], 30), &["one class"]),
        ("x,y\n".into(), &["no rows"]),
        (String::new(), &["no rows"]),
        ("1 1:0.5\n-1 1:0,25\n".into(), &["line 2"]),
        ("1 1:0.5\n-1 1:abc\n".into(), &["line 2"]),
        ("1 1:0.5\n-1 1:inf\n".into(), &["line 2"]),
    ];
    for (table, words) in cases {
        folder.write("bad.csv", table);
        let words = [words, &["bad.csv"]].concat();
        folder.refuses("train bad.csv --out old.widest --report old.html", &words);
    }
    assert_eq!(
        [folder.read("old.widest"), folder.read("old.html")],
        ["the old model", "the old report"]
    );
    assert_eq!(folder.names(), ["bad.csv", "old.html", "old.widest", "penguins.csv"]);
}

#[test]
fn a_bad_argument_is_named_with_its_remedy() {
    let folder = Folder::new();
    let cases: [(&str, &[&str]); 14] = [
        ("--weight mass", &["'mass'", "body_mass_g"]),
        ("--ignore beak*", &["beak*"]),
        ("--model smv", &["'smv'", "svm, "]),
        ("--set gama=1", &["'gama'", "gamma"]),
        ("--set C=-1", &["C cannot be -1", "above 0"]),
        ("--set C", &["NAME=VALUE"]),
        ("--metric acuracy", &["'acuracy'", "balanced_accuracy"]),
        ("--positive Emperor", &["'Emperor'", "Adelie"]),
        ("--cost Adelie", &["yes=5"]),
        ("--folds 1", &["2 or more"]),
        ("--memory lots", &["500M"]),
        ("--test absent.csv", &["absent.csv"]),
        ("--evaluate none --held-out held.csv", &["--held-out"]),
        ("--threshold 0.5", &["two classes"]),
    ];
    for (flags, words) in cases {
        folder.refuses(&format!("train penguins.csv --target species {flags}"), words);
    }
    folder.refuses("train penguins.csv --target kind", &["'kind'", "species"]);
    folder.refuses("compare penguins.csv --model svm,logistic --set k=1", &["'k'"]);
    folder.refuses("score penguins.csv --truth sex", &["--predicted"]);
    assert_eq!(folder.names(), ["penguins.csv"]);
}

#[test]
fn a_damaged_model_is_refused_by_every_command() {
    let folder = Folder::with_model();
    let whole = std::fs::read(folder.path("sex.widest")).unwrap();
    let mut flipped = whole.clone();
    flipped[whole.len() - 20] ^= 1;
    folder.write("old.csv", "the old predictions");
    for damaged in [&whole[..whole.len() / 2], &whole[..5], &flipped, b"", b"x,y\n1,a\n"] {
        folder.write("bad.widest", damaged);
        let words = ["bad.widest", "not a usable widest model"];
        folder.refuses("predict bad.widest penguins.csv --out old.csv", &words);
        folder.refuses("evaluate bad.widest penguins.csv --held-out old.csv", &words);
        folder.refuses("inspect bad.widest", &words);
    }
    assert_eq!(folder.read("old.csv"), "the old predictions");
}

#[test]
fn what_a_model_cannot_give_is_refused() {
    let folder = Folder::new();
    folder.text("train penguins.csv --target sex --model perceptron --evaluate none");
    let line = "predict penguins.widest penguins.csv";
    folder.refuses(&format!("{line} --probabilities"), &["no probabilities", "--scores"]);
    let rows = folder.read("penguins.csv");
    folder.write(
        "clash.csv",
        String::from_iter(rows.lines().map(|row| format!("{row},predicted\n"))),
    );
    let clash = "predict penguins.widest clash.csv --keep predicted";
    folder.refuses(clash, &["two columns", "predicted"]);
    folder.refuses(&format!("{line} --threshold f1"), &["takes a number"]);
}

#[test]
fn outputs_are_checked_before_the_data_is_read() {
    let folder = Folder::new();
    folder.write("empty.csv", "");
    std::fs::create_dir(folder.path("sub")).unwrap();
    for (flags, cause) in [
        ("--out absent/model", "does not exist"),
        ("--out sub", "is a folder"),
        ("--out new/", "is a folder"),
        ("--out sub/../empty.csv", "also an input"),
        ("--test penguins.csv --held-out ./penguins.csv", "also an input"),
        ("--out same --report same", "two outputs"),
        ("--plots penguins.csv/figures", "cannot write figures"),
    ] {
        folder.refuses(&format!("train empty.csv {flags}"), &[cause]);
    }
    folder.refuses("predict model penguins.csv --out penguins.csv", &["also an input"]);
    assert_eq!(folder.names(), ["empty.csv", "penguins.csv", "sub"]);
}
