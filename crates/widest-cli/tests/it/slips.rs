//! Ordinary slips and odd tables, which must not mislead.

use crate::folder::{Folder, bands, column};

fn warnings(folder: &Folder, line: &str) -> String {
    folder.json(line)["warnings"].to_string()
}

fn with_text_model() -> Folder {
    let folder = Folder::new();
    let rows =
        (0..30).map(|at| format!("le {} est bon {at},{}\n", ["café", "thé"][at % 2], at % 2));
    folder.write("notes.csv", format!("note,y\n{}", String::from_iter(rows)));
    folder.text("train notes.csv --model logistic --set C=10 --evaluate none");
    folder
}

#[test]
fn an_empty_row_among_those_to_predict_is_warned_of() {
    let folder = Folder::new();
    folder.write("bands.csv", bands(&["a", "b"], 20));
    folder.text("train bands.csv --model logistic --set C=1 --evaluate none");
    for (rows, line) in [("x,id\n1,p\n,\n11,q\n", 3), ("x\n\n1\n11\n", 2), ("x\n1\n2\n\n11\n", 4)] {
        folder.write("new.csv", rows);
        let said = warnings(&folder, "predict bands.widest new.csv");
        assert!(said.contains(&format!("line {line} is empty")), "{said}");
    }
    folder.write("new.csv", "x,id\n1,p\n11,q\n,\n\n");
    assert_eq!(warnings(&folder, "predict bands.widest new.csv"), "[]");
}

#[test]
fn words_match_whether_or_not_their_accents_stand_apart() {
    let folder = with_text_model();
    folder.write("new.csv", "note\nle café\nle cafe\u{301}\nle thé\n");
    let shares = column(&folder.text("predict notes.widest new.csv --probabilities"), "p_0");
    assert!(shares[0] == shares[1] && shares[1] != shares[2], "{shares:?}");
}

#[test]
fn a_lone_column_of_text_may_have_bare_commas() {
    let folder = with_text_model();
    folder.write("new.csv", "note\nle café, bon\nle thé, bon\n\"oui, le café\"\n");
    assert_eq!(column(&folder.text("predict notes.widest new.csv"), "predicted"), ["0", "1", "0"]);
}

#[test]
fn codes_and_unread_dates_are_pointed_out_until_a_flag_settles_them() {
    let folder = Folder::new();
    let row = |at: usize| format!("{:05},{}. März 2024,{}\n", at * at * 97, at + 1, at % 2);
    folder.write("odd.csv", format!("zip,day,y\n{}", String::from_iter((0..30).map(row))));
    let said = warnings(&folder, "inspect odd.csv");
    assert!(said.contains("'00000' looks like a code") && said.contains("'1. März 2024' looks"));
    assert!(!warnings(&folder, "inspect odd.csv --numeric zip --text day").contains("looks like"));
}

#[test]
fn inspect_lists_the_columns_when_its_guess_of_the_target_fails() {
    let folder = Folder::new();
    let rows = (0..30).map(|at| format!("{},{at}.5\n", ["a", "b"][at % 2]));
    folder.write("last.csv", format!("kind,size\n{}", String::from_iter(rows)));
    let found = folder.json("inspect last.csv");
    assert_eq!([0, 1].map(|at| &found["columns"][at]["kind"]), ["category", "number"]);
    assert!(found["warnings"].to_string().contains("choose another column with --target"));
    folder.refuses("inspect last.csv --target size", &["a measurement"]);
}

#[test]
fn a_model_that_a_constant_equals_is_warned_of() {
    let folder = Folder::new();
    let job = "penguins.csv --target species --evaluate holdout";
    let stump = "tree:ccp_alpha=1";
    assert!(warnings(&folder, &format!("train {job} --model {stump}")).contains("no better"));
    assert!(!warnings(&folder, &format!("train {job} --model tree")).contains("no better"));
    let both = format!("compare {job} --model {stump} --model tree:ccp_alpha=2");
    assert!(warnings(&folder, &both).contains("even the best model does no better"));
}

#[test]
fn a_comparison_shows_the_parameters_of_the_model_that_it_saves() {
    let folder = Folder::new();
    let text =
        folder.text("compare penguins.csv --target sex --model logistic,tree --repeats 1 -o m");
    let line = text.lines().find(|line| line.starts_with("Refitted")).unwrap();
    assert!(folder.text("inspect m").contains(line["Refitted".len()..].trim()), "{text}");
}

#[test]
fn rules_show_dates_as_dates() {
    let folder = Folder::new();
    let rows = (1..=20).map(|at| format!("2024-03-{:02},{}\n", at + 3 * (at / 11), at / 11));
    folder.write("days.csv", format!("day,y\n{}", String::from_iter(rows)));
    folder.text("train days.csv --model tree --set ccp_alpha=0 --evaluate none");
    assert!(folder.text("inspect days.widest --rules").starts_with("day <= 2024-03-12: 0"));
}

#[test]
fn requests_that_cannot_be_met_are_bad_input() {
    let folder = Folder::with_model();
    folder.refuses("predict sex.widest penguins.csv --out p.xlsx", &["does not write that format"]);
    folder.refuses("train penguins.csv --validation penguins.csv", &["the training file"]);
    folder.refuses("train penguins.csv --model rf", &["the classifiers are", "forest"]);
    folder.write("mixed.csv", "x,y\n1.5,a\n2.5,b\n3.5,a\n4.5,b\n");
    let hard = "--set kernel=linear --set C=inf --set probability=false --evaluate none";
    folder.refuses(&format!("train mixed.csv {hard}"), &["cannot be separated"]);
    folder.text("cluster penguins.csv --clusters 2 --out groups");
    folder.refuses("evaluate groups penguins.csv", &["holds clusters", "a classifier"]);
}
