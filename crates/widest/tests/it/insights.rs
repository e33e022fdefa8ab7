//! The warnings about a table, and what a report shows.

use widest::Context;
use widest::data::{Column, Table};
use widest::workflow::{Insights, Options, Tables, Training, inspect};

use crate::fixtures::{Fixture, options, tables, trained};

fn warnings<'a>(tables: impl Into<Tables<'a>>, options: &Options) -> String {
    let training = trained(tables, "logistic:C=1", options);
    training.model.summary().warnings.iter().map(|warning| format!("{warning}\n")).collect()
}

fn explained(table: &Table, recipe: &str) -> (Insights, Training) {
    let training = trained(table, recipe, &options(|o| o.insights = true));
    (training.insights.clone().unwrap(), training)
}

#[test]
fn an_ordinary_table_gets_no_warning() {
    let fixture =
        Fixture::new(300, &[0, 1, 2], 1).with("strong", |row| (row % 3 + row % 25 / 24) as f64);
    assert_eq!(warnings(&fixture.table(), &Options::default()), "");
}

#[test]
fn a_column_that_gives_away_the_target_is_named() {
    let fixture = Fixture::new(300, &[0, 0, 1], 1);
    let positive = |row: usize| row % 3 == 2;
    let reason =
        |row: usize| Some(if positive(row) { ["moved", "cost"][row % 2] } else { "stayed" });
    let leaks = [
        Column::numbers(
            "leak",
            Vec::from_iter((0..300).map(|r| f64::from(positive(r)) * 400.0 + r as f64)),
        ),
        Column::numbers(
            "leak",
            Vec::from_iter((0..300).map(|r| if positive(r) { fixture.y[r] } else { f64::NAN })),
        ),
        Column::booleans("leak", (0..300).map(|row| Some(positive(row) && row > 2))),
        Column::text("leak", (0..300).map(reason)),
    ];
    for leak in leaks {
        let table = Fixture { more: vec![leak], ..fixture.clone() }.table();
        assert!(warnings(&table, &Options::default()).contains("column 'leak' alone gives away"));
        assert_eq!(warnings(&table, &options(|o| o.ignore = vec!["leak".into()])), "");
    }
}

#[test]
fn duplicates_across_a_split_are_counted_unless_grouped() {
    let once = Fixture::new(100, &[0, 1], 1).with("source", |row| row as f64).table();
    let twice = once.select(&Vec::from_iter((0..200).map(|row| row / 2))).unwrap();
    assert!(warnings(&twice, &Options::default()).contains("have a duplicate"));
    assert_eq!(warnings(&twice, &options(|o| o.group = Some("source".into()))), "");
    let [data, test] = [0..80, 75..95].map(|rows| once.select(&Vec::from_iter(rows)).unwrap());
    assert!(warnings(tables(&data, None, Some(&test)), &Options::default()).starts_with("25% of"));
    let grouped = options(|o| o.group = Some("source".into()));
    assert!(warnings(tables(&data, Some(&test), None), &grouped).contains("shares 5 groups"));
    let inspection = inspect(&twice, &Options::default(), &Context::new()).unwrap();
    assert!(inspection.warnings[0].message.starts_with("100 of 200 rows duplicate"));
}

#[test]
fn a_rare_class_is_named() {
    let one_in = |count: usize, rows| {
        Fixture::new(rows, &Vec::from_iter((0..count).map(|at| usize::from(at == 0))), 1)
    };
    assert!(
        warnings(&one_in(10, 50).table(), &Options::default()).contains("'b' is rare, with 5 rows")
    );
    let table = one_in(30, 600).table();
    assert!(warnings(&table, &Options::default()).contains("accuracy hardly notices"));
    assert_eq!(warnings(&table, &options(|o| o.metric = "recall".parse().ok())), "");
}

#[test]
fn a_table_is_summarised_as_training_reads_it() {
    let table = Fixture::new(30, &[0, 0, 1], 1)
        .with("same", |_| 1.0)
        .with("gaps", |r| [1.0, 2.5, f64::NAN][r / 10]);
    let data = inspect(&table.table(), &Options::default(), &Context::new()).unwrap().data;
    assert_eq!(
        (&data.target[..], &data.class_counts[..], data.features),
        ("class", &[20, 10][..], 3)
    );
    let columns =
        Vec::from_iter(data.columns.iter().map(|c| (&c.kind[..], c.missing, &c.detail[..])));
    assert_eq!(
        columns[2..],
        [("target", 0, "2 classes"), ("dropped", 0, "constant"), ("number", 10, "1 to 2.5")]
    );
    assert_eq!(data.assumptions.len(), 2);
}

#[test]
fn importance_finds_the_column_that_matters_among_many() {
    let noise = |fixture: Fixture, n: usize| {
        fixture.with(&format!("n{n}"), |row| ((row / 2 * (n + 3)) % 101) as f64)
    };
    let mut fixture = (0..80).fold(Fixture::new(300, &[0, 1], 1), noise);
    fixture.more.push(Column::numbers("last", fixture.x.clone()));
    fixture.x.clone_from(&fixture.y);
    let importance = explained(&fixture.table(), "logistic:C=0.1").0.importance;
    assert_eq!((importance.len(), &importance[0].column[..]), (60, "last"));
    assert!(importance[0].drop > 0.1 && importance[1].drop < 0.05);
}

#[test]
fn the_worst_mistake_is_the_mislabelled_row() {
    let mut fixture = Fixture::new(200, &[0, 1], 1);
    (fixture.labels[0], fixture.x[10]) = ("", 160.0);
    let (insights, training) = explained(&fixture.table(), "logistic");
    let worst = &insights.mistakes[0];
    assert_eq!((worst.row, worst.truth, worst.predicted, &worst.cells[0][..]), (11, 0, 1, "160"));
    assert_eq!(
        (insights.mistakes.len(), insights.mistake_columns),
        (20, vec!["x".into(), "y".into()])
    );
    assert!(insights.mistakes.is_sorted_by(|a, b| a.confidence >= b.confidence));
    assert!(training.search.unwrap().candidates.iter().all(|own| own.training_score.is_some()));
}

#[test]
fn two_features_get_the_models_own_boundary() {
    let fixture = Fixture::new(80, &[0, 1], 1);
    let (insights, training) = explained(&fixture.table(), "svm:C=1:gamma=0.5");
    let (map, cx) = (insights.map.unwrap(), Context::new());
    let support = training.model.inspect().description.fact("support_vectors").cloned();
    assert_eq!(Some(map.points.iter().filter(|point| point.support).count().into()), support);
    assert_eq!(Vec::from_iter(map.points.iter().map(|point| point.x)), fixture.x);
    let grid = map.grid.unwrap();
    let corners =
        [("x", [grid.x[1], grid.x[0]]), ("y", grid.y)].map(|(n, v)| Column::numbers(n, v));
    let table = Table::new(corners.into()).unwrap();
    let scores =
        training.model.predict(&table, &Options::default(), &cx).unwrap().prediction.scores;
    for (at, score) in [grid.side - 1, grid.side * (grid.side - 1)].into_iter().zip(scores.values())
    {
        assert!(grid.margins && (grid.scores[at] - score).abs() < 1e-4);
    }
}

#[test]
fn more_features_are_projected_on_their_principal_components() {
    let fixture = Fixture::new(2500, &[0, 1], 1);
    let table = fixture.clone().with("twice", |row| 2.0 * fixture.x[row]).table();
    let map = explained(&table, "logistic:C=1").0.map.unwrap();
    assert!(map.projected && map.grid.is_none() && map.points.len() == 2000);
    // Two of three standardised columns are equal, and the third is unrelated.
    let variance = |of: fn(&widest::workflow::Point) -> f64| {
        map.points.iter().map(|p| of(p).powi(2)).sum::<f64>() / 2000.0
    };
    assert!((variance(|p| p.x) - 2.0).abs() < 0.06 && (variance(|p| p.y) - 1.0).abs() < 0.06);
    assert!(map.x_label.starts_with("first principal component (6"), "{}", map.x_label);
}
