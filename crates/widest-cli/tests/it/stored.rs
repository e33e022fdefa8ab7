//! Files in each released format, which every later version must read. Never regenerate them.

use std::path::Path;

use crate::folder::{Folder, column, numbers};

#[test]
fn models_of_format_1_predict_what_they_did() {
    let (folder, kept) =
        (Folder::new(), Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/format-1"));
    std::fs::copy(kept.join("rows.csv"), folder.path("rows.csv")).unwrap();
    for model in ["svm", "nu-svm", "linear-svm", "logistic", "perceptron", "mlp"] {
        std::fs::copy(kept.join(format!("{model}.widest")), folder.path("model.widest")).unwrap();
        let then = std::fs::read_to_string(kept.join(format!("{model}.csv"))).unwrap();
        let flag = if then.contains("p_Adelie") { "--probabilities" } else { "" };
        let now = folder.text(&format!("predict model.widest rows.csv --scores {flag}"));
        assert_eq!(column(&now, "predicted"), column(&then, "predicted"));
        for name in then.lines().next().unwrap().split(',').skip(1) {
            let mut pairs = numbers(&now, name).into_iter().zip(numbers(&then, name));
            assert!(pairs.all(|(now, then)| (now - then).abs() < 1e-4), "{model}: {name}");
        }
        assert_eq!(folder.json("inspect model.widest")["evaluation"]["method"], "holdout");
    }
}
