//! Codes, declared values and the words for a blank, in each command.

use serde_json::{Value, json};

use crate::folder::{Folder, accuracy, bands, column};

const QUICK: &str = "--model logistic --set C=100 --evaluate none --out m.widest";

fn warnings(result: &Value) -> String {
    result["warnings"].to_string()
}

#[test]
fn codes_in_a_csv_stay_apart_as_labels() {
    let folder = Folder::new();
    for codes in [["0071", "071", "V12"], ["4.1", "4.10", "4.2"], ["1000", "1E3", "2000"]] {
        folder.write("t.csv", bands(&codes, 6));
        let trained = folder.json(&format!("train t.csv {QUICK}"));
        assert_eq!(trained["classes"], json!(codes));
        assert!(warnings(&trained).contains("count as different"), "{trained}");
        assert_eq!(column(&folder.text("predict m.widest t.csv"), "predicted")[..3], codes);
        assert_eq!(accuracy(&folder.json("evaluate m.widest t.csv")), 1.0);
        let compared = folder.json("compare t.csv --model logistic,tree --folds 2");
        assert_eq!(compared["classes"], json!(codes));

        let [a, b, c] = codes;
        folder.write("s.csv", format!("truth,said\n{a},{b}\n{b},{a}\n{c},{c}\n{c},{c}\n"));
        assert_eq!(accuracy(&folder.json("score s.csv --truth truth --predicted said")), 0.5);
    }
}

#[test]
fn spellings_that_count_as_one_number_are_warned_of() {
    let folder = Folder::new();
    folder.write("t.csv", bands(&["1", "1.0", "2"], 6));
    let merged = "'1' and '1.0' count as one in column 'y'";
    let trained = folder.json(&format!("train t.csv {QUICK}"));
    assert_eq!(warnings(&trained).matches(merged).count(), 1, "{trained}");
    assert!(warnings(&folder.json("evaluate m.widest t.csv")).contains(merged));
    assert!(warnings(&folder.json("score t.csv --truth y --predicted y")).contains(merged));
    assert_eq!(folder.json("inspect t.csv --categorical y")["classes"], json!(["1", "1.0", "2"]));

    folder.write("t.csv", bands(&["4.1", "4.10", "4.2"], 6));
    assert_eq!(folder.json("inspect t.csv --numeric y")["classes"], json!(["4.1", "4.2"]));
    let clusters = "cluster t.csv --model kmeans --clusters 2 --ignore x";
    assert!(warnings(&folder.json(clusters)).contains("both '4.1' and '4.10'"));
    assert_eq!(folder.json(&format!("{clusters} --categorical y"))["features"], 3);
}

#[test]
fn a_code_that_training_lacked_is_not_taken_for_an_equal_number() {
    let folder = Folder::new();
    folder.write("t.csv", format!("code,y\n{}", "4.1,a\n4.2,b\n5,b\n".repeat(3)));
    folder.text(&format!("train t.csv --categorical code {QUICK}"));
    folder.write("new.csv", "code\n4.1\n5.0\n4.10\n");
    folder.refuses("predict m.widest new.csv --strict", &["line 4", "'4.10' is not a category"]);
}

#[test]
fn the_words_for_a_blank_replace_the_usual_ones_and_stay_with_the_model() {
    let folder = Folder::new();
    let rows = "1.5;NA\n2,5;NA\n-999;EU\nunknown;EU\n7,5;AS\n8,5;AS\n3,5;Unknown\n";
    folder.write("t.csv", format!("x;y\n{}", rows.replace('.', ",")));
    folder.refuses("inspect t.csv", &["'unknown' is not a plain number", "--missing"]);
    let trained = folder.json(&format!("train t.csv --missing -999,unknown {QUICK}"));
    assert_eq!((&trained["classes"], &trained["rows"]), (&json!(["AS", "EU", "NA"]), &json!(6)));
    assert_eq!(trained["columns"][0]["detail"], "1.5 to 8.5");
    assert_eq!(folder.json("evaluate m.widest t.csv")["rows"], 6);
    folder.write("new.csv", "x,z\n-999.0,1\nUNKNOWN,1\n,1\n5,1\n");
    let scores = column(&folder.text("predict m.widest new.csv --scores"), "score_NA");
    assert!(scores.iter().all(|score| *score == scores[3]), "{scores:?}");

    folder.write("t.csv", bands(&["NA", "EU", "AS"], 4));
    assert!(warnings(&folder.json("inspect t.csv")).contains("if 'NA' is a label"));
    assert_eq!(folder.json("score t.csv --truth y --predicted y --missing=")["rows"], 12);
    folder.write("t.csv", bands(&["a", "b"], 4) + "NA,a\n");
    folder.refuses("inspect t.csv --missing ?", &["line 10", "'NA' is not a plain number"]);
}

#[test]
fn a_class_that_arff_declares_is_found_again_in_a_csv() {
    let folder = Folder::new();
    let csv = bands(&["NA", "EU", "AS"], 4);
    let header = "@relation r\n@attribute x real\n@attribute y {NA,EU,AS}\n@data\n";
    folder.write("t.arff", csv.replace("x,y\n", header));
    folder.write("t.csv", csv);
    assert_eq!(folder.json(&format!("train t.arff {QUICK}"))["classes"], json!(["AS", "EU", "NA"]));
    let result = folder.json("evaluate m.widest t.csv");
    assert_eq!((accuracy(&result), &result["rows"]), (1.0, &json!(12)));
}
