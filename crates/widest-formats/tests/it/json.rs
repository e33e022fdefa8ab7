//! JSON Lines.

use crate::{assert_refused, content, read};

#[test]
fn keys_name_the_columns_wherever_they_stand() {
    let text = r#"{"size": 1.234, "kind": "a"}

{"size": NaN, "home": {"town": "NaN \"city\"", "own": true}, "kind": "b", "tags": ["x"]}
{"kind": "a", "size": 9007199254740993, "home": {"town": null, "own": false}}
{"share": "0,5"}
"#;
    let table = read(text).unwrap();
    assert_eq!(
        content(&table),
        "share=[NaN, NaN, NaN, 0.5] size=[1.234, NaN, 9007199254740992.0, NaN] \
         home.town=|NaN \"city\"|| home.own=|true|false| kind=a|b|a|"
    );
    assert_eq!(table.column("size").unwrap().cell(2), "9007199254740993");
    assert_eq!([0, 1, 3].map(|row| table.line(row)), [1, 3, 5]);
    assert!(table.warnings()[0].message.contains("lists in 'tags'"));
}

#[test]
fn arrays_are_rows_without_a_header() {
    let table = read("// exported\n[1, \"a\"]\n[null, \"b\"]\n").unwrap();
    assert_eq!(content(&table), "column1=[1.0, NaN] column2=a|b");
    assert!(!table.has_header());
}

#[test]
fn faults_name_their_line() {
    for (text, expected) in [
        ("{\"a\": 1}\n{\"a\": 2\n", "data, line 2: this is not JSON"),
        ("{\"a\": 1}\n7\n", "line 2: this line is not an object"),
        ("[1, 2]\n[3]\n", "line 2: this array is not as long"),
        ("{\"a.b\": 1, \"a\": {\"b\": 2}}\n", "line 1: two values are named 'a.b'"),
        ("{\"a\": {\"0\": 1, \"1\": 2}}\n", "is one JSON document"),
        ("{\n \"a\": 1\n}\n", "is one JSON document"),
    ] {
        assert_refused(text, expected);
    }
}

#[test]
fn quoted_numbers_are_numbers_unless_they_are_codes() {
    let text = r#"{"n": "1.5", "zip": "01234", "version": "4.1", "region": "NA", "mixed": 1}
{"n": "NA", "zip": "10001", "version": "4.10", "region": NaN, "mixed": "NA"}
"#;
    let table = read(text).unwrap();
    let expected = "n=[1.5, NaN] zip=01234|10001 version=4.1|4.10 region=NA| mixed=[1.0, NaN]";
    assert_eq!(content(&table), expected);
    assert!(!table.column("region").unwrap().is_missing(0));
}
