use crate::folder::{Folder, bands, column, numbers};
use crate::widest;

#[test]
fn columns_come_in_order_and_agree_with_each_other() {
    let folder = Folder::with_model();
    let line = "predict sex.widest penguins.csv --keep island --scores --probabilities";
    let text = folder.text(line);
    assert!(text.starts_with("predicted,p_female,p_male,score_female,score_male,island\n"));
    assert_eq!(column(&text, "island"), column(&folder.read("penguins.csv"), "island"));
    let [female, male, towards_female, towards_male] =
        ["p_female", "p_male", "score_female", "score_male"].map(|name| numbers(&text, name));
    let object = folder.json(line);
    for (row, predicted) in column(&text, "predicted").iter().enumerate() {
        assert_eq!(predicted == "male", male[row] > female[row]);
        assert!((female[row] + male[row] - 1.0).abs() < 1e-12);
        assert_eq!(towards_female[row], -towards_male[row]);
        assert_eq!(object["predicted"][row], **predicted);
        assert_eq!(object["probabilities"][row][1], male[row]);
        assert_eq!(object["scores"][row][1], towards_male[row]);
    }
    folder.text(&format!("{line} --out saved.csv"));
    assert_eq!(folder.read("saved.csv"), text);
}

#[test]
fn a_stored_threshold_is_obeyed_until_it_is_overridden() {
    let folder = Folder::new();
    folder.text("train penguins.csv --target sex --model logistic --set C=1 --threshold 0.9");
    for (flags, class, threshold) in [
        ("", "female", 0.9),
        ("--threshold 0.2", "female", 0.2),
        ("--threshold 0.7 --positive male", "male", 0.7),
    ] {
        let text =
            folder.text(&format!("predict penguins.widest penguins.csv --probabilities {flags}"));
        for (predicted, p) in
            column(&text, "predicted").iter().zip(numbers(&text, &format!("p_{class}")))
        {
            assert_eq!(predicted == class, p >= threshold, "{flags}");
        }
    }
}

#[test]
fn columns_are_matched_by_name_and_a_new_category_is_counted() {
    let folder = Folder::new();
    folder.write("old.csv", format!("size,colour,y\n{}", "1.5,red,a\n2.5,blue,b\n".repeat(5)));
    folder.text("train old.csv --set C=10 --set gamma=0.5 --evaluate none");
    folder.write("new.csv", "colour,size\nblue,2.5\nred,1.5\ngreen,2.5\n");
    let output = folder.run("predict old.widest new.csv");
    assert_eq!(output.stdout, b"predicted\nb\na\nb\n");
    let warning = String::from_utf8(output.stderr).unwrap();
    assert!(warning.starts_with("warning: ") && warning.contains("green"), "{warning}");
    assert!(folder.run("predict old.widest new.csv --quiet").stderr.is_empty());
    folder.refuses("predict old.widest new.csv --strict", &["line 4", "green"]);
    folder.write("short.csv", "size,other\n2.5,1\n");
    folder.refuses("predict old.widest short.csv", &["short.csv", "colour"]);
}

#[test]
fn fractional_labels_in_a_table_stay_apart() {
    let folder = Folder::new();
    folder.write("d.csv", "x,y\n0,0.2\n1,0.2\n3,0.7\n4,0.7\n");
    folder.text("train d.csv --set kernel=linear --set C=10 --evaluate none");
    assert_eq!(folder.text("predict d.widest d.csv"), "predicted\n0.2\n0.2\n0.7\n0.7\n");
}

#[test]
fn rows_may_come_from_standard_input() {
    let folder = Folder::with_model();
    let mut command = widest();
    command.arg("predict").arg(folder.path("sex.widest")).arg("-");
    let piped = command.write_stdin(folder.read("penguins.csv")).assert().success();
    piped.stdout(folder.text("predict sex.widest penguins.csv"));
}

#[test]
fn text_stays_text_in_a_spreadsheet_and_numbers_stay_numbers() {
    let folder = Folder::new();
    let labels = ["=1+1", "@home", "-2+3", "+x", "-1", "+", "a,\"b\""];
    let safe = ["'=1+1", "'@home", "'-2+3", "'+x", "-1", "+", "a,\"b\""];
    folder.write("odd.csv", bands(&labels, 6).replacen("x,y", "x,=y", 1));
    folder.text(
        "train odd.csv --set C=100 --set gamma=4 --set probability=false --held-out held.csv",
    );
    let text = folder.text("predict odd.widest odd.csv --keep =y");
    assert_eq!(column(&text, "predicted")[..7], safe);
    assert_eq!(column(&text, "'=y")[..7], safe);
    assert!(column(&folder.read("held.csv"), "truth").iter().all(|cell| safe.contains(&&**cell)));
}

#[test]
fn control_characters_never_reach_the_terminal() {
    let folder = Folder::new();
    let table = bands(&["\u{1b}[31mred", "bell\u{7}"], 4).replacen("x,y", "\u{1b}[2Jx,y", 1);
    folder.write("odd.csv", table);
    for line in [
        "train odd.csv --set C=1",
        "inspect odd.widest",
        "inspect odd.csv",
        "train odd.csv --target z",
    ] {
        let output = folder.run(line);
        let shown = [output.stdout, output.stderr].concat();
        assert!(shown.len() > 20 && !shown.contains(&0x1b) && !shown.contains(&7), "{line}");
    }
}

#[test]
fn neighbours_are_named_by_their_rows_in_the_training_file() {
    let folder = Folder::with_model();
    folder.write("line.csv", "x,y\n0.5,=a\n1.5,\n4.5,=a\n8.5,b\n9.5,b\n");
    folder.write("new.csv", "x\n4.75\n9.5\n");
    let fixed = "--set n_neighbors=1 --set metric=matrix --set metric_matrix=4";
    folder.text(&format!("train line.csv --model knn {fixed} --scale none --evaluate none -o knn"));
    let text = folder.text("predict knn new.csv --neighbors 2");
    let heading = |rank| ["row", "class", "distance"].map(|part| format!("neighbor_{rank}_{part}"));
    let heading = [heading(1), heading(2)].concat().join(",");
    assert_eq!(text, format!("predicted,{heading}\n'=a,3,'=a,0.5,4,b,7.5\nb,5,b,0.0,4,b,2.0\n"));
    let nearest = &folder.json("predict knn new.csv --neighbors 2")["neighbors"][0][0];
    assert_eq!(*nearest, serde_json::json!({"row": 3, "class": "=a", "distance": 0.5}));
    folder.refuses("predict knn new.csv --neighbors 5", &["from 1 to 4"]);
    folder.refuses("predict sex.widest penguins.csv --neighbors 1", &["only a knn model"]);
}

#[test]
fn altered_labels_are_warned_of_and_read_back() {
    let folder = Folder::new();
    folder.write("t.csv", bands(&["+ve", "-ve"], 6).replacen("x,y", "x,=y", 1));
    let warns =
        |line: &str| String::from_utf8_lossy(&folder.run(line).stderr).contains("--verbatim");
    let train = "train t.csv --model logistic --set C=10 --held-out held.csv";
    for line in [train, "predict t.widest t.csv", "evaluate t.widest t.csv --held-out held.csv"] {
        assert!(!warns(&format!("{line} --verbatim")) && warns(line), "{line}");
    }
    let verbatim = folder.text("predict t.widest t.csv --verbatim");
    assert_eq!(column(&verbatim, "predicted")[..2], ["+ve", "-ve"]);

    folder.text("predict t.widest t.csv --keep x --keep =y --out kept.csv");
    for line in [
        "score held.csv --truth truth --predicted predicted --score p --positive +ve",
        "score kept.csv --truth =y --predicted predicted",
        "evaluate t.widest kept.csv",
    ] {
        let found = folder.json(line);
        assert_eq!(found["classes"], serde_json::json!(["+ve", "-ve"]), "{line}");
        assert_eq!(crate::folder::accuracy(&found), 1.0, "{line}");
    }
}
