use serde_json::json;

use crate::folder::{Folder, accuracy, agreement, bands, column};

const QUICK: &str = "train penguins.csv --target species --set C=1,4 --set gamma=0.1";

#[test]
fn the_example_trains_with_default_settings() {
    let folder = Folder::new();
    let result = folder.json("train penguins.csv --target species --held-out held.csv");
    assert_eq!(result["rows"], 344);
    assert_eq!(result["classes"], json!(["Adelie", "Chinstrap", "Gentoo"]));
    assert!(result["best"]["C"].is_number() && result["best"]["gamma"].is_number());
    assert!(result["warnings"].is_array());
    let evaluation = &result["evaluation"];
    assert_eq!(evaluation["method"], "nested-cv");
    assert_eq!(evaluation["baseline"]["accuracy"], 152.0 / 344.0);
    let end = |name: &str| evaluation["metrics"]["accuracy"][name].as_f64().unwrap();
    assert!(end("low") < end("value") && end("value") <= end("high"));

    let held = folder.read("held.csv");
    assert_eq!(agreement(&column(&held, "truth"), &column(&held, "predicted")), accuracy(&result));
    let species = column(&folder.read("penguins.csv"), "species");
    let truth_of = |row: &String| species[row.parse::<usize>().unwrap() - 1].clone();
    assert_eq!(Vec::from_iter(column(&held, "row").iter().map(truth_of)), column(&held, "truth"));
    assert_eq!(folder.names(), ["held.csv", "penguins.csv", "penguins.widest"]);
}

#[test]
fn the_text_says_what_was_assumed_chosen_and_measured() {
    let folder = Folder::new();
    let line = "train penguins.csv --ignore year --set C=1,4 --set gamma=0.1 --verbose";
    let (text, result) = (folder.text(line), folder.json(line));
    let text = text.split_whitespace().collect::<Vec<_>>().join(" ");
    let counts = &result["evaluation"]["confusion"];
    let count = |truth: usize, said: usize| counts[truth][said].as_f64().unwrap();
    for expected in [
        "the target is column 'sex'".to_owned(),
        "Categories species, island".into(),
        "Dropped year".into(),
        format!("C = {}", result["best"]["C"].as_f64().unwrap()),
        format!("Accuracy is {:.1}% (95% interval", 100.0 * accuracy(&result)),
        format!("Always answering male gets {:.1}%", 100.0 * 168.0 / 333.0),
        format!("female {} {} male {} {}", count(0, 0), count(0, 1), count(1, 0), count(1, 1)),
        "Saved the model to penguins.widest".into(),
    ] {
        assert!(text.contains(&expected), "{expected} is not in {text}");
    }
}

#[test]
fn predict_and_evaluate_repeat_the_accuracy_on_a_sparse_test_file() {
    let folder = Folder::new();
    let label = |row: u32| if (row * 7 % 11 > 5) != row.is_multiple_of(9) { "1" } else { "-1" };
    let line = |row| format!("{} 1:{} 3:{}\n", label(row), row * 7 % 11, f64::from(row % 5) / 4.0);
    folder.write("train", (0..120).map(line).collect::<String>());
    folder.write("test", (120..200).map(line).collect::<String>());
    let trained = folder.json("train train --test test --positive -1 --cost -1=1.5");
    let truth: Vec<_> = (120..200).map(|row| label(row).to_owned()).collect();
    let predicted = column(&folder.text("predict train.widest test"), "predicted");
    assert_eq!(agreement(&predicted, &truth), accuracy(&trained));
    assert_eq!(folder.json("evaluate train.widest test")["evaluation"], trained["evaluation"]);
}

#[test]
fn the_model_file_depends_on_the_seed_and_not_on_threads() {
    let folder = Folder::new();
    let model = |flags: &str| {
        folder.text(&format!("{QUICK} {flags}"));
        std::fs::read(folder.path("penguins.widest")).unwrap()
    };
    assert!(model("--threads 1") == model("--threads 2"));
    assert!(model("--seed 0") != model("--seed 1"));
}

#[test]
fn each_way_of_measuring_is_reached() {
    let folder = Folder::new();
    folder.write("other.csv", folder.read("penguins.csv"));
    for (flags, method, rows) in [
        ("--evaluate holdout --test-size 0.25", "holdout", 86),
        ("--evaluate cv --folds 3 --repeats 2 --no-stratify", "cv", 688),
        ("--evaluate loo --group year", "loo", 344),
        ("--evaluate 5x2", "cv", 1720),
        ("--test penguins.csv --validation other.csv", "test", 344),
    ] {
        let line =
            format!("train penguins.csv --target species --model logistic --set C=1 {flags}");
        let evaluation = &folder.json(&line)["evaluation"];
        assert!(evaluation["method"].as_str().unwrap().contains(method), "{flags}");
        assert_eq!(evaluation["rows"], rows, "{flags}");
    }
    assert!(folder.json(&format!("{QUICK} --evaluate none"))["evaluation"].is_null());
    let text = folder.text(&format!("{QUICK} --evaluate bootstrap --repeats 3 --verbose"));
    assert!(text.contains(".632+"), "{text}");
}

#[test]
fn inspect_tells_the_margin_weights_and_support_rows() {
    let folder = Folder::new();
    folder.write("line.csv", "x,y\n0,a\n1,a\n3,b\n4,b\n");
    folder.text("train line.csv --set kernel=linear --set C=inf --set tol=1e-8 --scale none --evaluate none");
    let model = folder.json("inspect line.widest");
    assert_eq!(model["best"]["C"], "inf");
    let arrays = &model["description"]["arrays"];
    assert_eq!(arrays["support_rows"]["values"], json!([1.0, 2.0]));
    let text = folder.text("inspect line.widest").split_whitespace().collect::<Vec<_>>().join(" ");
    for expected in ["margin 2 ", "feature weight x 1 ", "row class α slack", "2 a 0.5", "3 b 0.5"]
    {
        assert!(text.contains(expected), "{expected} is not in {text}");
    }
}

#[test]
fn inspect_shows_a_table_as_the_flags_have_it_read() {
    let folder = Folder::new();
    folder.write("odd.txt", "1,5|7|a\n2,5|8|b\n3,5|7|a\n4,5|9|b\n");
    let line = "inspect odd.txt --no-header --separator | --decimal , --categorical 2 --target 3";
    let table = folder.json(line);
    let kinds: Vec<_> = table["columns"].as_array().unwrap().iter().map(|c| &c["kind"]).collect();
    assert_eq!(kinds, ["number", "category", "target"]);
    assert!(folder.text(line).contains("1.5 to 4.5"));
}

#[test]
fn many_classes_stay_within_the_width() {
    for (classes, shown) in [(26, "Confusion matrix"), (40, "Commonest confusions")] {
        let (folder, labels) =
            (Folder::new(), Vec::from_iter((0..classes).map(|n| format!("class number {n}"))));
        folder.write("many.csv", bands(&Vec::from_iter(labels.iter().map(String::as_str)), 6));
        let text = folder.text("train many.csv --model logistic --set C=0.01 --folds 2 --verbose");
        assert!(text.contains(shown), "{text}");
        assert!(text.lines().all(|line| line.chars().count() <= 120), "{text}");
    }
}

#[test]
fn a_report_and_its_figures_are_written_with_the_command() {
    let folder = Folder::new();
    folder.text(&format!("{QUICK} --report report.html --plots figures/new"));
    assert!(folder.read("report.html").contains("widest train penguins.csv --target species"));
    assert!(folder.read("figures/new/roc.svg").contains("<svg"));
}
