//! `widest export --format onnx`. python/tests runs the files in onnxruntime.

use crate::folder::{Folder, bands};

#[test]
fn every_classifier_of_the_catalog_exports() {
    let folder = Folder::new();
    folder.write("bands.csv", bands(&["a", "b"], 6));
    for entry in widest::catalog::entries().iter().filter(|entry| entry.classifies()) {
        let model = entry.name();
        folder.text(&format!("train bands.csv --model {model} --evaluate none --folds 2 --out m"));
        let printed = folder.text("export m --format onnx --out m.onnx");
        assert!(printed.contains("Inputs\n  double [rows, 1]   x\n\n"), "{model}: {printed}");
        assert!(printed.contains("Outputs\n  string [rows]      label\n"), "{model}: {printed}");
    }
    folder.refuses("export m --format onnx --out m", &["also an input"]);
    folder.refuses("export bands.csv --format onnx --out other.onnx", &["not a usable"]);
    assert!(!folder.path("other.onnx").exists());
}
