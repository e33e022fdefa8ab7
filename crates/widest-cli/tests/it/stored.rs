//! Files in each released format, which every later version must read. Never regenerate them.

use std::path::Path;

use widest::catalog;
use widest::workflow::ClusterRecipe;

use crate::folder::{Folder, column, numbers};

fn with_format_1() -> Folder {
    let folder = Folder::new();
    let kept = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/format-1");
    for file in kept.read_dir().unwrap().map(Result::unwrap) {
        std::fs::copy(file.path(), folder.path("").join(file.file_name())).unwrap();
    }
    folder
}

#[test]
fn a_model_of_each_kind_predicts_what_it_did() {
    let folder = with_format_1();
    // These began with format 2.
    folder.write("adaptive-svm.widest", include_bytes!("../format-2/adaptive-svm.widest"));
    folder.write("adaptive-svm.csv", include_bytes!("../format-2/adaptive-svm.csv"));
    folder.write("auto.widest", include_bytes!("../format-2/auto.widest"));
    folder.write("auto.csv", include_bytes!("../format-2/auto.csv"));
    folder.write("boosting.widest", include_bytes!("../format-2/boosting.widest"));
    folder.write("boosting.csv", include_bytes!("../format-2/boosting.csv"));
    for entry in catalog::entries() {
        let model = entry.name();
        // Regression and novelty models are stored only in pickles, which Python's tests keep.
        if !entry.classifies() && !ClusterRecipe::MODELS.contains(&model) {
            continue;
        }
        let then = folder.read(&format!("{model}.csv"));
        let flag = if then.contains(",p_") { "--probabilities" } else { "" };
        let now = folder.text(&format!("predict {model}.widest rows.csv --scores {flag}"));
        assert_eq!(column(&now, "predicted"), column(&then, "predicted"));
        let tolerance = if entry.classifies() { 1e-4 } else { 1e-8 };
        for name in then.lines().next().unwrap().split(',').skip(1) {
            let mut pairs = numbers(&now, name).into_iter().zip(numbers(&then, name));
            assert!(pairs.all(|(now, then)| (now - then).abs() < tolerance), "{model}: {name}");
        }
        let inspected = folder.json(&format!("inspect {model}.widest"));
        assert!(!entry.classifies() || inspected["evaluation"]["method"] == "holdout", "{model}");
    }
}

#[test]
fn a_model_of_format_2_keeps_its_summary_of_the_training_rows() {
    let folder = with_format_1();
    folder.write("auto.widest", include_bytes!("../format-2/auto.widest"));
    let then = include_str!("../format-2/auto-reasons.csv");
    let now = folder.text("predict auto.widest rows.csv --explain 1");
    assert_eq!(column(&now, "reason_1"), column(then, "reason_1"));
    folder.write("kilograms.csv", include_bytes!("../format-2/auto-kilograms.csv"));
    let warnings = &folder.json("predict auto.widest kilograms.csv")["warnings"];
    assert_eq!(warnings[0]["kind"], "drift");
}

#[test]
fn a_checkpoint_of_format_1_resumes_without_repeating_its_work() {
    let folder = with_format_1();
    let job =
        "train penguins.csv --target species --evaluate none --set C=1,8 --set gamma=0.01,0.1";
    let [afresh, resumed] =
        ["", "--checkpoint search.checkpoint"].map(|flag| folder.json(&format!("{job} {flag}")));
    assert_eq!(resumed["search"]["resumed"], 4);
    assert_eq!(resumed["best"], afresh["best"]);
}

#[test]
fn a_model_of_format_2_reads_codes_blanks_and_durations_as_it_did() {
    let folder = Folder::new();
    folder.write("model.widest", include_bytes!("../format-2/declared.widest"));
    folder.write("rows.csv", include_bytes!("../format-2/declared-rows.csv"));
    let then = include_str!("../format-2/declared.csv");
    let now = folder.text("predict model.widest rows.csv --scores --strict");
    assert_eq!(column(&now, "predicted"), column(then, "predicted"));
    for name in ["score_4.1", "score_4.10", "score_NA"] {
        let mut pairs = numbers(&now, name).into_iter().zip(numbers(then, name));
        assert!(pairs.all(|(now, then)| (now - then).abs() < 1e-9), "{name}");
    }
}

#[test]
fn models_of_format_2_keep_their_offsets_and_their_hashed_indices() {
    let kept = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/format-2");
    let read = |name: &str| std::fs::read(kept.join(name)).unwrap();
    for (model, rows, probability) in
        [("offsets", "offsets-rows.csv", "p_c"), ("hashed", "hashed-rows.svm", "p_1")]
    {
        let folder = Folder::new();
        folder.write("model.widest", read(&format!("{model}.widest")));
        folder.write(rows, read(rows));
        let then = String::from_utf8(read(&format!("{model}.csv"))).unwrap();
        let now = folder.text(&format!("predict model.widest {rows} --probabilities"));
        assert_eq!(column(&now, "predicted"), column(&then, "predicted"));
        let mut pairs = numbers(&now, probability).into_iter().zip(numbers(&then, probability));
        assert!(pairs.all(|(now, then)| (now - then).abs() < 1e-4), "{model}");
    }
}
