//! Tables, labels and the roles of columns.

use widest::data::{Column, Labels, Reason, Role, Roles, Schema, Table, ValueType};

/// A table from columns of cells that are separated by `|`.
pub fn table(columns: &[(&str, &str)]) -> Table {
    let column = |&(name, cells): &(&str, &str)| Column::text(name, cells.split('|').map(Some));
    Table::new(columns.iter().map(column).collect()).unwrap()
}

pub fn infer(table: &Table) -> Schema {
    Schema::infer(table, &Roles::default()).unwrap()
}

fn labels(cells: &str) -> (Vec<String>, Vec<u32>) {
    let table = table(&[("y", cells)]);
    let (labels, codes) = Labels::encode(&table, &table.columns()[0]).unwrap();
    (labels.names().to_vec(), codes)
}

fn error_of(table: &Table) -> String {
    Schema::infer(table, &Roles::default()).unwrap_err().to_string()
}

fn cells(rows: usize, cell: impl Fn(usize) -> String) -> String {
    (0..rows).map(cell).collect::<Vec<_>>().join("|")
}

#[test]
fn labels_sort_by_value_and_keep_their_spelling() {
    let (names, codes) = labels("10|+1|9|1.0|-2|1");
    assert_eq!(names, ["-2", "+1", "9", "10"]);
    assert_eq!(codes, [3, 1, 2, 1, 0, 1]);
    assert_eq!(labels("z|z|a|a"), (vec!["a".into(), "z".into()], vec![1, 1, 0, 0]));
    assert_eq!(labels("0.2|0.2|0.7|0.7").1, [0, 0, 1, 1]);
    assert_eq!(labels("9007199254740993|9007199254740992").1, [1, 0]);
    assert_eq!(labels("TRUE|false|True").1, labels("TRUE|false|TRUE").1);
    assert_eq!(labels("a|A").0, ["A", "a"]);
}

#[test]
fn labels_remember_their_type() {
    let columns = [
        (Column::integers("y", [i64::MAX, 3].map(Some)), ValueType::Integer, "9223372036854775807"),
        (Column::numbers("y", [2.5, 1.0]), ValueType::Float, "2.5"),
        (Column::booleans("y", [true, false].map(Some)), ValueType::Boolean, "True"),
        (Column::text("y", ["007", "01"].map(Some)), ValueType::Text, "007"),
    ];
    for (column, value_type, last) in columns {
        let table = Table::new(vec![column]).unwrap();
        let (labels, _) = Labels::encode(&table, &table.columns()[0]).unwrap();
        assert_eq!((labels.value_type(), &*labels.names()[1]), (value_type, last));
    }
}

#[test]
fn a_later_tables_labels_match_in_other_spellings() {
    let schema = infer(&table(&[("x", "1|2|4"), ("y", "<=50K|>50K|1.0")]));
    let (all, codes) = schema.targets(&table(&[("y", ">50K.|1|<=50k|new")])).unwrap();
    assert_eq!(all.names(), ["1.0", "<=50K", ">50K", "new"]);
    assert_eq!(codes, [2, 0, 1, 3]);
    let error = schema.targets(&table(&[("y", "p|q")])).unwrap_err().to_string();
    assert!(error.contains("the labels 'p', 'q', but the model's classes are"), "{error}");
}

#[test]
fn cells_come_back_as_written_after_a_selection() {
    let written = "007|1.50|NA|1e3|0.1|12345678901234567890|";
    let table = table(&[("numbers", written), ("text", &format!("{written}word"))]);
    let selected = table.select(&[5, 4, 3, 2, 1, 0]).unwrap().select(&[5, 4, 3, 2, 1, 0]).unwrap();
    for column in selected.columns() {
        assert_eq!(cells(6, |row| column.cell(row).into()) + "|", written);
    }
    assert_eq!(table.select(&[4, 2]).unwrap().select(&[1]).unwrap().line(0), 2);
    assert!(table.select(&[7]).is_err());
}

#[test]
fn columns_that_cannot_help_are_dropped_with_the_reason() {
    let rows = 40;
    let table = table(&[
        ("n", &cells(rows, |row| row.to_string())),
        ("CustomerID", &cells(rows, |row| (row * 37 % 101).to_string())),
        ("code", &cells(rows, |row| format!("A{row}"))),
        ("same", &cells(rows, |_| "7".into())),
        ("blank", &cells(rows, |_| "NA".into())),
        ("tmp_a", &cells(rows, |row| (row % 5).to_string())),
        ("paid", &cells(rows, |row| (row * 37 % 101).to_string())),
        ("flag", &cells(rows, |row| (row % 2).to_string())),
        ("Label", &cells(rows, |row| (row % 3).to_string())),
        ("children", &cells(rows, |row| ["0", "1", "2", "3+"][row % 4].into())),
    ]);
    let mut roles = Roles::default();
    roles.ignore = vec!["TMP_*".into()];
    let schema = Schema::infer(&table, &roles).unwrap();
    let found: Vec<_> = schema.fields().iter().map(|field| field.role.clone()).collect();
    use Reason::*;
    let dropped = [Identifier, Identifier, Identifier, Constant, Empty, Ignored];
    assert_eq!(found[..6], dropped.map(Role::Dropped));
    assert_eq!(found[6..9], [Role::Number, Role::Binary, Role::Target]);
    assert_eq!(schema.inputs().last(), Some(&("children".into(), 2..6)));

    (roles.numeric, roles.categorical) = (vec!["n".into()], vec!["code,paid".into()]);
    assert_eq!(Schema::infer(&table, &roles).unwrap().width(), 1 + 40 + 40 + 1 + 4);
    roles.ignore = vec!["none*".into()];
    assert!(Schema::infer(&table, &roles).unwrap_err().to_string().contains("no column 'none*'"));
}

#[test]
fn bad_training_tables_are_refused_with_the_place() {
    let y = ("y", "a|b|a|b");
    let cases = [
        (table(&[("x", "1|2|oops|4"), y]), "row 2, column 'x': 'oops' is not a plain number"),
        (table(&[("x", "1|-inf|3|4"), y]), "row 1, column 'x': '-inf' is not a finite number"),
        (table(&[("x", "1.5|2,5|3|4"), y]), "row 1, column 'x': '2,5'"),
        (table(&[("x", "1|2"), ("y", "1|1.0")]), "has only one class, '1'"),
        (table(&[("x", "1|2"), ("y", "|")]), "has no labels"),
        (table(&[("x", "1|1|1|1"), y]), "column 'x' is constant"),
        (table(&[("y", &cells(50, |row| format!("{row}.5")))]), "looks like a measurement"),
    ];
    for (table, expected) in cases {
        assert!(error_of(&table).contains(expected), "{}", error_of(&table));
    }
}

#[test]
fn rows_without_a_label_are_left_out_and_counted() {
    let table = table(&[("colour", "red|green|blue|red"), ("y", "a||b|?")]);
    let schema = infer(&table);
    let labelled = schema.labelled(&table).unwrap();
    assert_eq!((labelled.rows(), labelled.line(1), schema.width()), (2, 2, 1));
    assert!(labelled.warnings()[0].message.starts_with("left out 2 rows with no label"));
}

#[test]
fn weights_and_groups_are_read_and_are_no_features() {
    let rows = |weights| table(&[("x", "1|2|4"), ("w", weights), ("g", "q|p|q"), ("y", "a|b|a")]);
    let mut roles = Roles::default();
    (roles.weight, roles.group) = (Some("W".into()), Some("3".into()));
    let schema = Schema::infer(&rows("2|0|1"), &roles).unwrap();
    assert_eq!(schema.width(), 1);
    assert_eq!(schema.weights(&rows("2|0|1")).unwrap(), Some(vec![2.0, 0.0, 1.0]));
    assert_eq!(schema.groups(&rows("2|0|1")).unwrap(), Some(vec![1, 0, 1]));
    assert!(schema.weights(&rows("2|-1|1")).unwrap_err().to_string().starts_with("row 1"));
}

#[test]
fn spellings_of_one_word_are_merged_unless_case_carries_meaning() {
    let y = ("y", "cat|Cat|dog|cat.|cat|dog");
    let places = "Zürich|Zu\u{308}rich|New York|new  york|New York|ＮＥＷ York";
    let table = table(&[("place", places), ("gene", "AA|Aa|aa|AA|Aa|aa"), y]);
    let schema = infer(&table);
    assert_eq!(schema.classes().names(), ["cat", "dog"]);
    assert_eq!(schema.targets(&table).unwrap().1, [0, 0, 1, 0, 0, 1]);
    assert_eq!(schema.inputs(), [("place".into(), 0..1), ("gene".into(), 1..4)]);
    assert!(schema.encode(&table, true).is_ok());
    let warnings: Vec<_> = schema.warnings().iter().map(|warning| &warning.message).collect();
    assert!(warnings[1].contains("count as different") && warnings[2].contains("count as 'cat'"));

    let mut roles = Roles::default();
    roles.categorical = vec!["y".into()];
    assert_eq!(Schema::infer(&table, &roles).unwrap().classes().names().len(), 4);
}

#[test]
fn a_row_of_units_does_not_turn_numbers_into_text() {
    let x = cells(30, |row| if row == 0 { "kg".into() } else { format!("{row}.5") });
    let y = cells(30, |row| if row == 0 { String::new() } else { (row % 2).to_string() });
    assert_eq!(infer(&table(&[("x", &x), ("y", &y)])).fields()[0].role, Role::Number);
    let in_cells = cells(30, |row| format!("{row}.5 kg"));
    assert!(error_of(&table(&[("x", &in_cells), ("y", &y)])).contains("is not a plain number"));
}

#[test]
fn declared_text_keeps_every_value_through_a_selection() {
    let y = Column::strings("y", [Some("4.10"), None, Some("NA"), Some("4.1"), Some("4.10")]);
    let table = Table::new(vec![Column::numbers("x", [1.0, 2.0, 4.0, 3.0, 9.0]), y]).unwrap();
    assert_eq!(infer(&table).classes().names(), ["4.1", "4.10", "NA"]);
    assert_eq!(infer(&table.select(&[0, 3]).unwrap()).classes().names(), ["4.1", "4.10"]);
}

#[test]
fn a_schema_applies_its_missing_words_to_a_table_without_any() {
    let rows = table(&[("x", "1|-9|3|5"), ("y", "NA|b|none given|b")]);
    let schema = infer(&rows.clone().with_missing(["-9", "None given"]));
    let labelled = schema.labelled(&rows).unwrap();
    assert_eq!(schema.targets(&labelled).unwrap().1, [0, 1, 1]);
    assert_eq!((labelled.columns()[0].missing(), &*labelled.columns()[0].cell(1)), (1, "-9"));
}
