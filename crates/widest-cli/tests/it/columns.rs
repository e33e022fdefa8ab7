//! Dates, free text and pooled categories in a saved model.

use crate::folder::{Folder, numbers};

const ROWS: &str = include_str!("../format-1/columns-rows.csv");

fn with_kept_model() -> Folder {
    let folder = Folder::new();
    folder.write("model.widest", include_bytes!("../format-1/columns.widest"));
    folder
}

fn scores(text: &str) -> Vec<f64> {
    numbers(text, "score_y")
}

#[test]
fn a_model_of_format_1_reads_its_columns_as_it_did() {
    let folder = with_kept_model();
    folder.write("rows.csv", ROWS);
    let now = scores(&folder.text("predict model.widest rows.csv --scores"));
    let then = scores(include_str!("../format-1/columns.csv"));
    assert_eq!(now.len(), then.len());
    assert!(now.iter().zip(then).all(|(now, then)| (now - then).abs() < 1e-9));
}

#[test]
fn dates_are_read_in_the_stored_order_unless_a_flag_gives_another() {
    let folder = with_kept_model();
    let predict = |day: &str, flag: &str| {
        folder.write("row.csv", format!("day,hour,note,shop\n{day},9:00,late,a\n"));
        format!("predict model.widest row.csv --scores {flag}")
    };
    let march = folder.text(&predict("2024-03-05", ""));
    assert_eq!(folder.text(&predict("05/03/2024", "")), march);
    assert_eq!(folder.text(&predict("3/5/24", "--date-order mdy")), march);
    assert_ne!(folder.text(&predict("3/5/24", "")), march);
    folder.refuses(&predict("3/25/2024", ""), &["line 2, column 'day'", "--date-order"]);
    folder.refuses("export model.widest --format libsvm --out m", &["cannot express"]);
}
