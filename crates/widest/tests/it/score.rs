//! Scoring columns of predictions.

use widest::Context;
use widest::data::{Column, Table};
use widest::evaluate::Metric;
use widest::workflow::{ScoreOptions, Scorecard, score};

/// Scores a table given as (name, cells parted by spaces), whose truth is `y`.
fn scored(
    columns: &[(&str, &str)],
    predicted: &[&str],
    scores: &[&str],
    change: impl FnOnce(&mut ScoreOptions),
) -> widest::Result<Scorecard> {
    let column = |(name, cells): &(&str, &str)| Column::text(*name, cells.split(' ').map(Some));
    let table = Table::new(columns.iter().map(column).collect())?;
    let mut options = ScoreOptions::default();
    options.truth = "y".into();
    options.predicted = predicted.iter().map(|&name| name.into()).collect();
    options.scores = scores.iter().map(|&name| name.into()).collect();
    change(&mut options);
    score(&table, &options, &Context::new())
}

fn value(card: &Scorecard, metric: Metric) -> Option<f64> {
    card.evaluation.estimate(metric).value.map(|value| (value * 1e9).round() / 1e9)
}

#[test]
fn a_score_rises_towards_the_class_that_people_mean() {
    let auc = |truth, name, positive: Option<&str>| {
        let columns = [("y", truth), (name, "0.1 0.6 0.7 0.8 0.9")];
        let card = scored(&columns, &[], &[name], |o| o.positive = positive.map(Into::into));
        value(&card.unwrap(), Metric::RocAuc).unwrap()
    };
    assert_eq!(auc("0 1 1 1 1", "s", None), 1.0);
    assert_eq!(auc("No Yes Yes Yes Yes", "s", None), 1.0);
    assert_eq!(auc("False True True True True", "s", None), 1.0);
    assert_eq!(auc("ok ok ok ok fraud", "s", None), 1.0);
    assert_eq!(auc("fraud ok ok ok ok", "p_ok", None), 1.0);
    assert_eq!(auc("1 0 0 0 0", "s", Some("0")), 1.0);
}

#[test]
fn scores_that_point_the_wrong_way_are_warned_of() {
    let columns = [("y", &*["a b b"; 10].join(" ")), ("s", &*["-1 2 3"; 10].join(" "))];
    let card = scored(&columns, &[], &["s"], |_| {}).unwrap();
    assert_eq!(card.positive.as_deref(), Some("a"));
    assert!(card.warnings[0].message.contains("worse than chance"));
}

#[test]
fn scores_decide_only_where_they_have_a_natural_cut() {
    let accuracy = |cells, threshold| {
        let card =
            scored(&[("y", "0 0 1 1"), ("s", cells)], &[], &["s"], |o| o.threshold = threshold);
        value(&card.unwrap(), Metric::Accuracy)
    };
    assert_eq!(accuracy("0.1 0.6 0.7 0.9", None), Some(0.75));
    assert_eq!(accuracy("-2 -0.1 0.1 3", None), Some(1.0));
    assert_eq!(accuracy("10 60 70 90", None), None);
    assert_eq!(accuracy("10 60 70 90", Some(70.0)), Some(1.0));
}

#[test]
fn many_classes_have_a_column_each_in_any_order() {
    let columns = [
        ("y", "a b c c"),
        ("p_c", "0.25 0.25 0.5 0.25"),
        ("p_a", "0.5 0.25 0.25 0.5"),
        ("p_b", "0.25 0.5 0.25 0.25"),
    ];
    for names in [&["p"][..], &["p_"], &["p_b", "p_c", "p_a"]] {
        let card = scored(&columns, &[], names, |_| {}).unwrap();
        assert_eq!(card.models.len(), 1);
        assert_eq!(value(&card, Metric::Accuracy), Some(0.75));
        assert_eq!(value(&card, Metric::LogLoss), Some(0.866433976));
    }
    let error = scored(&columns, &[], &["p_a"], |_| {}).unwrap_err().to_string();
    assert!(error.contains("cannot rank 3 classes"), "{error}");
}

#[test]
fn two_systems_get_the_paired_tests() {
    let columns = [
        ("y", "1 1 1 0 0 0 0"),
        ("a", "1.0 1.0 1.0 0.0 0.0 0.0 0.0"),
        ("b", "0 0 0 1 1 0 0"),
        ("sa", "9 8 4 5 3 2 1"),
        ("sb", "3 2 6 9 8 1 1"),
        ("w", "1 2 1 2 1 2 1"),
    ];
    let names =
        |card: &Scorecard| card.tests.iter().map(|t| t.test.name.clone()).collect::<Vec<_>>();
    let card = scored(&columns, &["a", "b"], &["sa", "sb"], |_| {}).unwrap();
    assert_eq!(names(&card), ["exact McNemar", "DeLong"]);
    assert!((card.tests[0].test.p_value - 0.0625).abs() < 1e-12);
    assert!(card.verdict.unwrap().contains("cannot tell"));
    let weighted = scored(&columns, &["a", "b"], &[], |o| o.weight = Some("w".into())).unwrap();
    assert_eq!(names(&weighted), ["paired bootstrap"]);
}

#[test]
fn mistakes_keep_their_rows_when_unlabelled_ones_are_left_out() {
    let columns = [("y", "1 NA 0 1 0"), ("s", "0.4 0.5 0.2 0.9 0.95")];
    let card = scored(&columns, &[], &["s"], |_| {}).unwrap();
    let found: Vec<_> = card.mistakes.iter().map(|m| (m.row, m.confidence)).collect();
    assert_eq!(found, [(5, Some(0.95)), (1, Some(0.6))]);
    assert_eq!((card.rows, card.warnings.len()), (4, 1));
}

#[test]
fn columns_that_cannot_be_predictions_are_refused_by_name() {
    let columns = [("y", "0 1 1"), ("words", "no yes yes"), ("p", "0 0.7 1"), ("gap", "1 NA 0")];
    for (predicted, scores, expected) in [
        (&["words"][..], &[][..], "spell them alike"),
        (&["p"], &[], "as scores"),
        (&["gap"], &[], "is not a label"),
        (&[], &["gap"], "is not a score"),
        (&[], &["words"], "is not a number"),
        (&[], &["absent"], "has no column"),
        (&[], &["p", "p"], "named twice"),
        (&[], &[], "name a column"),
    ] {
        let error = scored(&columns, predicted, scores, |_| {}).unwrap_err().to_string();
        assert!(error.contains(expected), "{error}");
    }
}
