//! ARFF, dense and sparse.

use widest::data::{Role, Roles, Schema};

use crate::{assert_refused, content, read};

const HEADER: &str = "% A remark\n@RELATION 'a shop'\n\n@attribute size REAL\n\
                      @attribute 'home town' { Bern, 'St. Gallen, SG', \"it's\"}\n\
                      @attribute note string\n@attribute grade{3,1,2}\n@data\n";

#[test]
fn dense_and_sparse_rows_give_the_same_table() {
    let dense = "1.5,'St. Gallen, SG','a \\'b\\'',1\n% between\n0, Bern, ?, 3 % after\n\n?\t\"it's\"\t5%\t2\n";
    let sparse =
        "{3 1, 0 1.5, 1 'St. Gallen, SG', 2 \"a 'b'\"}\n% between\n{}\n\n{0 ?,1 'it\\'s',2 5%,3 2}";
    for rows in [dense, sparse] {
        for end in ["\n", "\r\n"] {
            let table = read(format!("{HEADER}{rows}").replace('\n', end)).unwrap();
            assert_eq!(
                content(&table),
                "size=[1.5, 0.0, NaN] home town=St. Gallen, SG|Bern|it's note=a 'b'||5% \
                 grade=[1.0, 3.0, 2.0]"
            );
            assert_eq!([0, 1, 2].map(|row| table.line(row)), [9, 11, 13]);
        }
    }
}

#[test]
fn declared_values_are_categories_even_if_they_are_numbers() {
    let table = read(format!("{HEADER}1,Bern,a,1\n2,Bern,a,2\n3,Bern,b,3\n")).unwrap();
    let mut roles = Roles::default();
    roles.target = Some("note".into());
    let schema = Schema::infer(&table, &roles).unwrap();
    assert!(matches!(schema.fields()[3].role, Role::Category { .. }));
}

#[test]
fn faults_name_their_line() {
    for (row, expected) in [
        ("1,Bern,a", "this row has 3 values, but the header has 4"),
        ("1,5,Bern,a,1", "this row has 5 values"),
        ("big,Bern,a,1", "'big' is not a number, but 'size' is declared numeric"),
        ("1,Basel,a,1", "'Basel' is not among the declared values of 'home town'"),
        ("1,'Bern,a,1", "a quote is not closed"),
        ("1,Bern,a,1,{2}", "this row has a weight"),
        ("{4 1}", "'4' is not an index from 0 to 3"),
        ("{0 1,0 2}", "index 0 is given twice"),
        ("{0 1,3 2", "this sparse row lacks its closing brace"),
        ("{0}", "index 0 has no value"),
    ] {
        assert_refused(format!("{HEADER}{row}\n"), &format!("data, line 9: {expected}"));
    }
    assert_refused(
        "@relation r\n@attribute bag relational\n",
        "line 2: attribute 'bag' has the type",
    );
    assert_refused(HEADER, "has no rows");
}

#[test]
fn only_a_bare_question_mark_is_missing_among_declared_values() {
    let header = "@relation r\n@attribute a {NA,'?',null,4.1,4.10}\n@attribute s string\n@data\n";
    let table = read(format!("{header}NA,NA\n'?','?'\n?,?\n4.10,007\n")).unwrap();
    assert_eq!(content(&table), "a=NA|?||4.10 s=NA|?||007");
    assert!(table.columns().iter().all(|column| column.missing() == 1));
}

#[test]
fn a_comment_may_follow_anything() {
    let header = "@relation r%note\n@attribute x real%it's\n@attribute c {a,5%}%note\n\
                  @attribute s string % a, b\n@data%note\n";
    let rows = "1,a,b%note, more\n2,5%,'p%q'%note\n{0 3}%note\n4 a 7%\n5 a b %c,d\n";
    let table = read(format!("{header}{rows}")).unwrap();
    assert_eq!(content(&table), "x=[1.0, 2.0, 3.0, 4.0, 5.0] c=a|5%|a|a|a s=b|p%q||7%|b");
}

#[test]
fn a_date_is_read_in_its_declared_format() {
    let file = |format: &str, value: &str| {
        format!("@relation r\n@attribute when date \"{format}\"\n@data\n\"{value}\"\n")
    };
    for (format, value, expected) in [
        ("yy/MM/dd", "03/04/05", "2003-04-05"),
        ("dd.MM.yy", "03.04.05", "2005-04-03"),
        ("MMddyyyy", "03042005", "2005-03-04"),
        ("yyyy-dd-MM", "2005-03-04", "2005-04-03"),
        ("yyyy-mm-dd", "2005-03-04", "2005-03-04"),
        ("yyyy", "1987", "1987-01-01"),
        ("yyyy/DDD", "2024/061", "2024-03-01"),
        ("EEE, MMM d, ''yy", "Wed, Jul 4, '01", "2001-07-04"),
        ("d MMMM yyyy 'at' h:mm a", "4 July 2001 at 12:08 AM", "2001-07-04 00:08:00"),
        (
            "yyyy-MM-dd'T'HH:mm:ss.SSSXXX",
            "2001-07-04T12:08:56.235-07:00",
            "2001-07-04 19:08:56.235",
        ),
        ("HHmm", "0905", "09:05:00"),
    ] {
        assert_eq!(content(&read(file(format, value)).unwrap()), format!("when={expected}"));
    }
    assert_refused(file("yy/MM/dd", "03/14/05"), "line 4: '03/14/05' is not a date in the format");
    assert_refused(file("yyyy-ww", "2005-10"), "line 2: the date format 'yyyy-ww' has w");
}
