//! Comparing models.

use std::cell::RefCell;

use widest::data::Table;
use widest::evaluate::{Metric, corrected_t_test};
use widest::learn::{Fold, Split};
use widest::workflow::{Comparison, Contender, Options, Recipe, Tables, compare};
use widest::{Context, Error, Matrix, Prediction};

use crate::fixtures::{Fixture, options, tables, trained};

fn listed(recipe: &str) -> Contender<'static> {
    recipe.parse::<Recipe>().unwrap().into()
}

/// Knows that row i is of class i mod 2, and errs on the rows that `errs` picks.
fn oracle(name: &str, errs: fn(usize) -> bool) -> Contender<'static> {
    Contender::outside(name, move |_: &Fold, split: &Split| {
        let scores =
            split.test.iter().map(|&row| if (row % 2 == 1) != errs(row) { 1.0 } else { -1.0 });
        Ok(Prediction::decide(Matrix::new(split.test.len(), 1, scores.collect())?, None))
    })
}

fn table() -> Table {
    Fixture::new(200, &[0, 1], 1).table()
}

fn compared<'a>(
    tables: impl Into<Tables<'a>>,
    contenders: &[Contender],
    options: &Options,
) -> Comparison {
    compare(tables.into(), contenders, options, &Context::new()).unwrap()
}

fn names(comparison: &Comparison) -> Vec<&str> {
    comparison.models.iter().map(|model| model.name.as_str()).collect()
}

#[test]
fn models_are_ranked_and_tested_with_holms_correction_over_every_pair() {
    let contenders = [
        oracle("poor", |row| row % 3 == 0),
        oracle("close", |row| row % 19 == 0),
        oracle("best", |row| row % 23 == 1),
    ];
    let comparison = compared(&table(), &contenders, &Options::default());
    assert_eq!(names(&comparison), ["best", "close", "poor"]);
    assert_eq!(Vec::from_iter(comparison.models.iter().map(|model| model.contender)), [2, 1, 0]);

    let by_fold = |model: usize| {
        let own = comparison.models[model].held_out.as_ref().unwrap();
        let right = own.truth.iter().zip(&own.prediction.classes).map(|(a, b)| f64::from(a == b));
        Vec::from_iter(Vec::from_iter(right).chunks(40).map(|fold| fold.iter().sum::<f64>() / 40.0))
    };
    let p = |a: usize, b: usize| {
        let differences = Vec::from_iter(by_fold(a).iter().zip(by_fold(b)).map(|(a, b)| a - b));
        corrected_t_test(&differences, 0.25).unwrap().p_value
    };
    let expected = widest::evaluate::holm(&[p(0, 1), p(0, 2), p(1, 2)]);
    for rival in [1, 2] {
        assert!((comparison.models[rival].p_value.unwrap() - expected[rival - 1]).abs() < 1e-12);
    }
    let verdict = &comparison.verdict;
    assert!(!comparison.significant && verdict.contains("really better than close"), "{verdict}");
    assert!(
        verdict.starts_with("best ranks first, but") && verdict.ends_with("It does beat poor.")
    );
}

#[test]
fn the_test_suits_the_splits_and_the_metric() {
    let contenders = [oracle("poor", |row| row % 3 == 0), oracle("best", |row| row % 23 == 1)];
    let cases = [
        ("holdout", Metric::Accuracy, "McNemar"),
        ("holdout", Metric::RocAuc, "DeLong"),
        ("holdout", Metric::Mcc, "paired bootstrap"),
        ("5x2", Metric::Accuracy, "5×2"),
        ("bootstrap", Metric::F1, "corrected"),
        ("loo", Metric::Accuracy, "corrected"),
        ("loo", Metric::BalancedAccuracy, "paired bootstrap"),
    ];
    for (method, metric, name) in cases {
        let given = options(|o| (o.evaluate, o.metric) = (method.parse().unwrap(), Some(metric)));
        let comparison = compared(&table(), &contenders, &given);
        assert!(
            comparison.models[1].test.as_ref().unwrap().name.contains(name),
            "{method} {metric}"
        );
        assert!(comparison.significant && comparison.verdict.starts_with("best is really better"));
    }
}

#[test]
fn a_model_is_no_better_than_itself() {
    let comparison =
        compared(&table(), &[listed("logistic"), listed("logistic")], &Options::default());
    assert_eq!(names(&comparison), ["logistic", "logistic (2)"]);
    assert_eq!((comparison.significant, comparison.models[1].p_value), (false, Some(1.0)));
}

#[test]
fn an_outside_estimator_gets_the_same_splits_prepared_inside_each() {
    let seen = RefCell::new(Vec::new());
    let spy = Contender::outside("spy", |fold: &Fold, split: &Split| {
        let features = fold.train.features();
        assert!((0..160).map(|row| features.row(row).get(0)).sum::<f64>().abs() < 1e-9);
        seen.borrow_mut().extend(split.test.clone());
        let mut prediction = Prediction::default();
        prediction.classes = vec![0; fold.test.rows()];
        Ok(prediction)
    });
    let comparison = compared(&table(), &[spy, listed("logistic")], &Options::default());
    assert_eq!(comparison.models[0].held_out.as_ref().unwrap().rows, *seen.borrow());
    assert_eq!(comparison.encoder.examples(&table()).unwrap().rows(), 200);
}

#[test]
fn a_failure_ranks_last_and_a_cancellation_ends_it_all() {
    let failing =
        |error: Error| Contender::outside("broken", move |_: &Fold, _: &Split| Err(error.clone()));
    let misshapen =
        Contender::outside("misshapen", |_: &Fold, _: &Split| Ok(Prediction::default()));
    let contenders =
        [failing(Error::Numerical("overflow".into())), misshapen, listed("logistic:C=1")];
    let comparison = compared(&table(), &contenders, &Options::default());
    assert_eq!(names(&comparison), ["logistic:C=1", "broken", "misshapen"]);
    assert!(comparison.warnings.iter().any(|warning| warning.message == "broken failed: overflow"));
    assert!(!comparison.significant && comparison.verdict.starts_with("Only logistic"));

    let run = |contenders: &[Contender]| {
        compare((&table()).into(), contenders, &Options::default(), &Context::new()).err()
    };
    assert!(matches!(run(&contenders[..2]), Some(Error::Numerical(_))));
    assert!(matches!(run(&contenders[2..]), Some(Error::Parameter(_))));
    assert!(matches!(
        run(&[listed("logistic"), failing(Error::Cancelled)]),
        Some(Error::Cancelled)
    ));
}

#[test]
fn the_winner_is_the_model_that_training_gives() {
    let (data, test, given) =
        (table(), Fixture::new(60, &[0, 1], 2).table(), options(|o| o.refit = true));
    for tables in [(&data).into(), tables(&data, None, Some(&test))] {
        let comparison =
            compared(tables, &[oracle("poor", |row| row % 4 < 2), listed("svm")], &given);
        let (winner, alone) =
            (comparison.winner.unwrap().model, trained(tables, "svm", &given).model);
        assert!(winner.model().to_bytes().unwrap() == alone.model().to_bytes().unwrap());
        assert_eq!(winner.summary().evaluation, comparison.models[0].evaluation);
        assert!(
            winner.summary().warnings.iter().any(|w| w.message.contains("slightly optimistic"))
        );
    }
}
