//! The LIBSVM tools and `export`. python/tests compares them with LIBSVM itself.

use crate::folder::{Folder, numbers};

/// x = 0, 1, 3, 4. The widest margin has w = 1 and b = −2.
const FOUR: &str = "-1\n-1 1:1\n+1 1:3\n+1 1:4\n";

fn folder(train: &str, test: &str) -> Folder {
    let folder = Folder::new();
    folder.write("train", train);
    folder.write("test", test);
    folder
}

#[track_caller]
fn assert_close(found: &[f64], expected: &[f64]) {
    let close = found.iter().zip(expected).all(|(a, b)| (a - b).abs() < 1e-5);
    assert!(close && found.len() == expected.len(), "{found:?} is not {expected:?}");
}

/// Decision values from a model file, which a regression model prints as they are.
fn tool_scores(folder: &Folder, options: &str) -> Vec<f64> {
    folder.text(&format!("svm-train -e 1e-8 {options} train model"));
    folder.write("model", folder.read("model").replace("c_svc", "epsilon_svr"));
    folder.text("svm-predict test model out");
    folder.read("out").lines().map(|line| line.parse().unwrap()).collect()
}

fn native_scores(folder: &Folder, settings: &str) -> Vec<f64> {
    let fixed = "--set tol=1e-8 --set probability=false --scale none --evaluate none";
    folder.text(&format!("train train {settings} {fixed} --out native"));
    let text = folder.text("predict native test --scores");
    numbers(&text, text.lines().next().unwrap().rsplit(',').next().unwrap())
}

#[test]
fn the_tools_print_and_write_what_libsvm_does() {
    let folder = folder(FOUR, "1 1:2.5\n-1 1:2.1\n-1 1:1.5\n");
    let said = folder.text("svm-train -t 0 -c 10 -e 1e-8 train");
    let lines =
        "nu = 0.025000\nobj = -0.500000, rho = 2.000000\nnSV = 2, nBSV = 0\nTotal nSV = 2\n";
    assert!(said.ends_with(lines), "{said}");
    let model = folder.read("train.model");
    assert!(model.starts_with("svm_type c_svc\nkernel_type linear\nnr_class 2\ntotal_sv 2\nrho "));
    assert!(model.contains("\nlabel 1 -1\nnr_sv 1 1\nSV\n"), "{model}");
    let said = folder.text("svm-predict test train.model out");
    assert_eq!(said, "Accuracy = 66.6667% (2/3) (classification)\n");
    assert_eq!(folder.read("out"), "1\n1\n-1\n");
    assert_eq!(
        folder.text("svm-train -q train") + &folder.text("svm-predict -q test train.model out"),
        ""
    );
    assert_eq!(
        folder.text("svm-train -t 0 -c 10 -v 9 train"),
        "Cross Validation Accuracy = 100%\n"
    );
}

#[test]
fn labels_keep_their_order_of_appearance() {
    let folder = folder("5 1:9\n-1 1:1\n1.0 1:5\n1 1:4\n", "0 1:9\n");
    folder.text("svm-train -b 1 train model");
    folder.text("svm-predict -b 1 test model out");
    assert!(folder.read("model").contains("\nlabel 5 -1 1\n"));
    assert!(folder.read("out").starts_with("labels 5 -1 1\n"));
}

#[test]
fn training_on_one_class_gives_a_model_that_predicts_it() {
    let folder = folder("3 1:1\n3 1:2\n", "3 1:5\n4 1:6\n");
    assert_eq!(folder.text("svm-train train model"), "Total nSV = 0\n");
    assert!(folder.text("svm-predict test model out").starts_with("Accuracy = 50% (1/2)"));
    assert_eq!(folder.text("svm-train -v 2 train"), "Cross Validation Accuracy = 100%\n");
    assert_eq!(folder.text("svm-train -v 2 test"), "Cross Validation Accuracy = 0%\n");
}

#[test]
fn a_regression_without_support_vectors_predicts_a_constant() {
    let folder = folder("1 1:1\n2 1:2\n", "0 1:7\n");
    folder.text("svm-train -s 3 -p 5 train model");
    folder.text("svm-predict test model out");
    assert_eq!(folder.read("out"), "1.5\n");
}

#[test]
fn an_unseen_feature_counts_in_the_distance() {
    let folder = folder("1 1:1\n-1\n", "1 1:1\n1 1:1 2:1\n-1\n");
    let expected = [1.0, 0.367879, -1.0];
    assert_close(&tool_scores(&folder, "-g 1 -c 10"), &expected);
    assert_close(&native_scores(&folder, "--set gamma=1 --set C=10"), &expected);
}

#[test]
fn index_zero_does_not_shift_the_other_features() {
    // The rows are (2, 1) and (0, 3), so the score is (x₀ − x₁ + 1) / 2.
    let folder = folder("1 0:2 1:1\n-1 1:3\n", "1 1:1\n1 1:5\n");
    assert_close(&tool_scores(&folder, "-t 0 -c 10"), &[0.0, -2.0]);
    assert_close(&native_scores(&folder, "--set kernel=linear --set C=10"), &[0.0, -2.0]);
}

#[test]
fn saving_keeps_every_digit() {
    let rows = "1 1:1000.00001\n-1 1:1000.00004\n";
    let folder = folder(rows, rows);
    assert_close(&tool_scores(&folder, "-g 1e8 -c 100"), &[1.0, -1.0]);
    assert!(folder.read("model").contains(" 1:1000.00001 \n"));
    assert_close(&native_scores(&folder, "--set gamma=1e8 --set C=100"), &[1.0, -1.0]);
}

#[test]
fn scaling_counts_absent_zeros_and_restores_ranges() {
    let folder = folder("2 1:4 2:7 3:1\n4 1:1 2:7\n8 1:2 2:7 3:3\n", "5 1:7 4:2\n");
    let scaled = folder.text("svm-scale -y 0 1 -s ranges train");
    assert_eq!(scaled, "0 1:1 3:-0.333333 \n0.33333333333333331 1:-1 3:-1 \n1 1:-0.333333 3:1 \n");
    assert_eq!(folder.read("ranges"), "y\n0 1\n2 8\nx\n-1 1\n1 1 4\n3 0 3\n");
    assert_eq!(folder.text("svm-scale -r ranges test"), "0.5 1:3 3:-1 \n");
    assert!(folder.text("svm-scale -l 0 -u 3 train").starts_with("2 1:3 3:1 \n4 \n"));
}

#[test]
fn bad_input_is_refused_and_leaves_the_output_whole() {
    let folder = folder(FOUR, FOUR);
    folder.text("svm-train train model");
    let model = folder.read("model");
    folder.write("out", "kept");
    let files = [
        ("comma", "1 1:1\n1 1:0,25\n", "svm-train comma out", "line 2"),
        ("halves", "0.2\n0.2 1:1\n0.7 1:3\n", "svm-train halves out", "-s 3"),
        ("table", "x,y\n1,a\n", "svm-train table out", "line 1"),
        (
            "gram",
            "1 0:1 1:1 2:0\n-1 0:2 2:1\n",
            "svm-train -t 4 gram out",
            "every value from 1: to 2:",
        ),
        ("cut", &model[..model.len() - 3], "svm-predict test cut out", "cut short"),
        ("head", &model[..40], "svm-predict test head out", "cut short"),
        ("sum", &model.replace("nr_sv 2 2", "nr_sv 2 9"), "svm-predict test sum out", "damaged"),
        ("ranges", "x\n-1 1\n1 2\n", "svm-scale -r ranges train", "line 3"),
    ];
    for (name, content, line, word) in files {
        folder.write(name, content);
        folder.refuses(line, &[word]);
    }
    let lines = [
        ("svm-predict test train out", "is not a LIBSVM model"),
        ("svm-predict -b 1 test model out", "train it with -b 1"),
        ("svm-predict test model model", "also an input"),
        ("svm-train", "a file name is missing"),
        ("svm-train -x 1 train out", "unknown option -x"),
        ("svm-train -s 5 train out", "from 0 to 4"),
        ("svm-train -c -1 train out", "C cannot be -1"),
        ("svm-train -t 4 train out", "0:serial"),
        ("svm-train train -c 5", "before the file names"),
        ("svm-scale -l 1 train", "lower limit"),
        ("svm-scale -s out -r ranges train", "not both"),
    ];
    lines.into_iter().for_each(|(line, word)| folder.refuses(line, &[word]));
    assert_eq!((folder.read("out"), folder.read("model")), ("kept".into(), model));
}

#[cfg(unix)]
#[test]
fn a_link_named_after_a_tool_is_that_tool() {
    let folder = folder(FOUR, FOUR);
    std::os::unix::fs::symlink(env!("CARGO_BIN_EXE_widest"), folder.path("svm-scale")).unwrap();
    let mut link = assert_cmd::Command::new(folder.path("svm-scale"));
    link.args(["-l", "0"]).arg(folder.path("train"));
    link.assert().success().stdout("-1 \n-1 1:0.25 \n1 1:0.75 \n1 1:1 \n");
}

#[test]
fn export_numbers_text_labels_and_refuses_what_libsvm_cannot_express() {
    let folder = folder("", "1 1:0.5 2:30\n2 1:3.5 2:10\n");
    let rows = "0,30,1,p,a\n1,20,,q,a\n3,20,5,p,b\n4,10,2,q,b\n".repeat(3);
    folder.write("table.csv", format!("x,z,gaps,colour,y\n{rows}"));
    let train = |options: &str| {
        folder.text(&format!("train table.csv --set C=1 --evaluate none --out native {options}"));
    };
    let export = "export native --format libsvm --out model";
    let cases = [
        ("--ignore gaps", "categories of column 'colour'"),
        ("--ignore colour", "blanks of column 'gaps'"),
        ("--ignore colour,gaps --lift poly2", "--lift poly2"),
        ("--ignore colour,gaps --threshold 0.3", "threshold"),
        ("--ignore colour,gaps --model logistic", "'logistic'"),
    ];
    for (options, word) in cases {
        train(options);
        folder.refuses(export, &[word]);
        assert!(!folder.path("model").exists());
    }
    train("--ignore colour,gaps");
    assert!(folder.text(export).ends_with("Features: 1 = x, 2 = z\nLabels: 1 = a, 2 = b\n"));
    folder.write("scaled", folder.text("svm-scale -r model.range test"));
    assert!(folder.text("svm-predict -b 1 scaled model out").starts_with("Accuracy = 100%"));
}

#[test]
fn a_file_to_predict_may_be_empty_or_have_unknown_labels() {
    let folder = folder(FOUR, "nan 1:4\n1 1:4\n-inf 1:0\n");
    folder.write("empty", "");
    folder.text("svm-train -t 0 -c 10 -b 1 train model");
    assert!(folder.text("svm-predict test model out").ends_with("(1/3) (classification)\n"));
    assert_eq!(folder.read("out"), "1\n1\n-1\n");
    assert_eq!(folder.text("svm-scale test"), "nan 1:1 \n1 1:1 \n-inf 1:-1 \n");
    let said = folder.text("svm-predict -b 1 empty model out");
    assert_eq!(said, "Accuracy = -nan% (0/0) (classification)\n");
    assert_eq!(folder.read("out"), "labels 1 -1\n");
    assert_eq!(folder.text("svm-scale empty"), "");
    folder.refuses("svm-train empty", &["no rows"]);
    folder.refuses("svm-train -s 3 test", &["line 1", "finite"]);
}

#[test]
fn feature_zero_without_a_saved_range_is_scaled_by_its_own() {
    let folder = folder(FOUR, "1 0:2 1:4\n1 0:3 1:0\n1 0:6 1:3\n1 1:4\n");
    folder.write("ranges", "x\n-1 1\n1 0 4\n");
    let scaled = folder.text("svm-scale -r ranges test");
    assert_eq!(scaled, "1 0:-1 1:1 \n1 0:-0.5 1:-1 \n1 0:1 1:0.5 \n1 1:1 \n");
}
