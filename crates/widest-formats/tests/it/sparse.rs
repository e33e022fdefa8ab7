//! LIBSVM's sparse format.

use crate::{assert_refused, read};

#[test]
fn features_stand_in_the_column_of_their_index() {
    let text = "# made by a script\r\n+1 qid:4\t3:1e-2  0:2 # remark\r\n\r\n-1\r\n1.0 1:-0.5 \r\n";
    let table = read(text).unwrap();
    let features = table.sparse_features().unwrap();
    let rows = [0, 1, 2].map(|row| [0, 1, 2, 3].map(|index| features.row(row).get(index)));
    assert_eq!(rows, [[2.0, 0.0, 0.0, 0.01], [0.0; 4], [0.0, -0.5, 0.0, 0.0]]);
    assert_eq!(table.columns()[0].as_numbers(), Some(&[1.0, -1.0, 1.0][..]));
    assert_eq!([0, 1, 2].map(|row| table.line(row)), [2, 4, 5]);
}

#[test]
fn labels_may_be_words_or_absent() {
    assert_eq!(read("spam 1:1\nham 2:1\n").unwrap().columns()[0].cell(1), "ham");
    let unlabelled = read("1:1 2:3\n2:1\n").unwrap();
    assert_eq!((unlabelled.rows(), unlabelled.columns().len()), (2, 0));
}

#[test]
fn times_do_not_make_a_table_sparse() {
    for text in
        ["2024-01-05 10:30,5,a\n", "10:30,5\n11:30,6\n", "1\t10:30\ta\n", "At 9:30\nx,y\n1,a\n"]
    {
        assert!(read(text).unwrap().sparse_features().is_none(), "{text:?}");
    }
}

#[test]
fn faults_name_their_line() {
    let cases = [
        ("1 1:0,25\n", "data, line 1: feature 1 has the value '0,25'"),
        ("1 1:1\n-1 1:inf\n", "line 2: feature 1 has the value 'inf', which is not a finite"),
        ("1 1:1\n-1 1:\n", "line 2: feature 1 has the value ''"),
        ("1 1:1\n-1 2:1 7\n", "line 2: '7' is not of the form index:value"),
        ("1 4000000000:1\n", "line 1: the index in '4000000000:1'"),
        ("1 -3:1\n", "line 1: the index in '-3:1'"),
        ("1 2:1 1:1 2:5\n", "line 1: feature 2 is given twice"),
        ("1 1:1\n2:1\n", "line 2: only some lines start with a label"),
        ("1,2 1:1\n", "line 1: the label is '1,2'"),
        ("1 1:1\n0 1:2\nl 1:3\n", "line 3: the label 'l' is not a number"),
    ];
    cases.into_iter().for_each(|(text, expected)| assert_refused(text, expected));
}
