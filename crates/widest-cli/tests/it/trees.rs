//! Trees on tables, whose columns reach them as they are.

use crate::folder::{Folder, column};

/// A row is kept if it is blue or red, or if its size is blank or above 1000.
fn folder() -> Folder {
    let row = |at: usize| {
        let colour = ["blue", "<b>green", "red", "grey", "black"][at % 5];
        let size = ["100", "900", "1100", "", "300", "500", "700"][at % 7];
        let kept = matches!(colour, "blue" | "red") || matches!(size, "" | "1100");
        format!("{colour},{size},{},{}\n", at % 3, if kept { "keep" } else { "drop" })
    };
    let folder = Folder::new();
    folder.write(
        "rows.csv",
        "colour,size,noise,fate\n".to_owned() + &String::from_iter((0..140).map(row)),
    );
    folder
}

#[test]
fn rules_name_columns_categories_and_classes_in_their_own_units() {
    let folder = folder();
    folder.text("train rows.csv --model tree --out tree.widest --report tree.html");
    let rules = "colour is blue or red: keep (100% of 56 rows)\n\
                 colour is not blue or red\n\
                 |  size <= 1000: drop (100% of 60 rows)\n\
                 |  size > 1000 or missing: keep (100% of 24 rows)\n";
    assert_eq!(folder.text("inspect tree.widest --rules"), rules);
    assert!(folder.text("inspect tree.widest").contains("  |  size > 1000 or missing: keep"));
    let (page, model) = (folder.read("tree.html"), folder.json("inspect tree.widest"));
    assert!(page.contains("|  size &lt;= 1000: drop") && !page.contains("<b>green"));
    assert_eq!(model["feature_names"], serde_json::json!(["colour", "size", "noise"]));
    assert_eq!(model["rules"][1]["condition"], "colour is blue or red");

    folder.write("new.csv", "noise,size,colour\n0,5,pink\n0,,pink\n0,5,red\n0,5,\n");
    let said = column(&folder.text("predict tree.widest new.csv"), "predicted");
    assert_eq!(said, ["drop", "keep", "keep", "drop"]);
}

#[test]
fn a_comparison_prepares_the_table_for_each_model() {
    let folder = folder();
    let compared =
        folder.json("compare rows.csv --model logistic:C=0.001 --model tree --out best.widest");
    assert_eq!(compared["models"][0]["name"], "tree");
    assert!(compared["models"][1]["error"].is_null());
    assert!(folder.text("inspect best.widest --rules").starts_with("colour is blue or red"));
}

#[test]
fn a_forest_has_importances_and_a_score_but_no_rules() {
    let folder = folder();
    let settings = "--set n_estimators=30 --set max_features=3 --set oob_score=true";
    let line =
        format!("train rows.csv --model forest {settings} --out forest.widest --report f.html");
    let importance = &folder.json(&line)["insights"]["importance"];
    assert!(importance[2]["column"] == "noise" && importance[2]["drop"] == 0.0);
    let description = &folder.json("inspect forest.widest")["description"];
    assert_eq!(description["facts"]["oob_score"], 1.0);
    assert_eq!(description["arrays"]["feature_importances"]["values"][2], 0.0);
    assert!(!folder.run("inspect forest.widest --rules").status.success());
}

#[test]
fn boosting_chooses_its_rounds_and_tells_of_them() {
    let folder = folder();
    let trained = folder
        .json("train rows.csv --model boosting --evaluate holdout --out b.widest --report b.html");
    assert_eq!(trained["evaluation"]["metrics"]["accuracy"]["value"], 1.0);
    let text = folder.text("inspect b.widest");
    assert!(text.contains("mixture") && text.contains("Fall in loss"), "{text}");
    assert!(folder.read("b.html").contains("Fall in loss"));

    let line =
        "train rows.csv --model boosting --set max_iter=1,40 --metric log_loss --evaluate none";
    assert_eq!(folder.json(line)["best"]["max_iter"], 40.0);
}
