//! Small awkward tables end in a model or a clear error, and limits hold on large awkward ones.

use std::time::Duration;

use rand::{RngExt, SeedableRng};
use widest::data::{Column, Table};
use widest::evaluate::Metric;
use widest::models::svm::Svm;
use widest::workflow::{Contender, Options, Recipe, Resampling, TableModel, compare, train};
use widest::{Context, Error, Examples, Features, Learner, Predictor, WarningKind, catalog};

use crate::fixtures::{Fixture, options, trained};

/// Few distinct rows, identical rows with different labels, tiny classes, groups and zero weights.
fn awkward(seed: u64) -> (Table, Options) {
    let mut random = rand_pcg::Pcg64::seed_from_u64(seed);
    let mut below = |limit: usize| random.random_range(0..limit);
    let rows = [3, 6, 11, 24, 60][below(5)];
    let (distinct, classes) = ([1, 2, 5, 12][below(4)], 2 + below(3));
    let patterns = Vec::from_iter((0..rows).map(|row| row % distinct));
    let mut labels = Vec::from_iter((0..rows).map(|row| match seed % 3 {
        0 => row / distinct % classes,
        1 => below(classes),
        _ => {
            if row < classes {
                row
            } else {
                0
            }
        }
    }));
    labels[0] = 1;
    let numbers = |name: &str, values: Vec<usize>| {
        Column::integers(name, values.iter().map(|&v| Some(v as i64)))
    };
    let mut columns = vec![
        Column::text("colour", patterns.iter().map(|&p| ["red", "blue", "green"].get(p % 4))),
        numbers("size", patterns.iter().map(|p| p / 2).collect()),
        Column::text("class", labels.iter().map(|&code| Some(["a", "b", "c", "d"][code]))),
    ];
    let mut given =
        options(|o| (o.target, o.insights) = (Some("class".into()), seed.is_multiple_of(4)));
    if below(3) == 0 {
        let groups = 1 + below(6);
        columns.push(numbers("group", (0..rows).map(|_| below(groups)).collect()));
        given.group = Some("group".into());
    }
    if below(3) == 0 {
        columns.push(numbers("weight", (0..rows).map(|_| below(3)).collect()));
        given.weight = Some("weight".into());
    }
    given.metric = Some(
        [Metric::Accuracy, Metric::BalancedAccuracy, Metric::F1, Metric::Mcc, Metric::RocAuc]
            [below(5)],
    );
    given.evaluate =
        [Resampling::Holdout, Resampling::Holdout, Resampling::Auto, Resampling::None][below(4)];
    given.time_limit = (below(4) == 0).then_some(Duration::from_secs(3600));
    (Table::new(columns).unwrap(), given)
}

#[test]
fn every_model_ends_in_a_model_or_a_clear_error() {
    let cx = Context::new().with_threads(1);
    for entry in catalog::entries().iter().filter(|entry| entry.classifies()) {
        let mut recipe = Recipe::new(entry.name()).unwrap();
        for quick in ["n_estimators=3", "hidden_layer_sizes=4"] {
            _ = recipe.set_text(quick);
        }
        let mut fitted = 0;
        for seed in 0..40 {
            let (table, options) = awkward(seed);
            match train((&table).into(), &recipe, &options, &cx) {
                Ok(training) => {
                    let model =
                        TableModel::from_bytes(&training.model.to_bytes().unwrap()).unwrap();
                    let said = model.predict(&table, &Options::default(), &cx).unwrap().prediction;
                    let mut chances = said.probabilities.iter().flat_map(|all| all.values());
                    assert!(
                        chances.all(|p| (0.0..=1.0 + 1e-9).contains(p)),
                        "{recipe}, seed {seed}"
                    );
                    assert!(!said.scores.values().iter().any(|score| score.is_nan()));
                    fitted += 1;
                }
                Err(Error::Input(cause) | Error::Parameter(cause)) => {
                    assert!(
                        !cause.contains("NaN") && !cause.contains("number"),
                        "{recipe}, seed {seed}: {cause}"
                    );
                }
                Err(other) => panic!("{recipe}, seed {seed}: {other}"),
            }
        }
        assert!(fitted >= 10, "{recipe} was refused {} times in 40", 40 - fitted);
    }
}

#[test]
fn identical_rows_with_different_labels_are_equally_likely() {
    let x = Features::dense([1.0, 2.0, 3.0, 4.0, 5.0].repeat(2), 1).unwrap();
    let examples = Examples::classified(x.view(), [0, 0, 0, 0, 0, 1, 1, 1, 1, 1]).unwrap();
    let model = Svm::new().probability(true).fit(&examples, &Context::new()).unwrap();
    let probabilities = model.predict(&x, &Context::new()).unwrap().probabilities.unwrap();
    assert!(probabilities.values().iter().all(|p| (p - 0.5).abs() < 1e-9));
}

#[test]
fn a_table_of_a_few_categories_is_calibrated_on_rows_like_its_own() {
    // A parity cannot be guessed for a combination that was held out, yet every one is in training.
    let bit = |row: usize, at: usize| row >> at & 1;
    let parity = |row: usize| (0..5).map(|at| bit(row, at)).sum::<usize>() % 2;
    let column =
        |at| Column::text(format!("x{at}"), (0..640).map(|row| Some(["p", "q"][bit(row, at)])));
    let class = Column::text("class", (0..640).map(|row| Some(["even", "odd"][parity(row)])));
    let table = Table::new((0..5).map(column).chain([class]).collect()).unwrap();
    let training = trained(&table, "svm", &options(|o| o.evaluate = Resampling::Holdout));
    let held_out = training.held_out.unwrap();
    assert_eq!(held_out.prediction.classes, held_out.truth);
}

#[test]
fn evaluating_on_training_rows_is_warned_of_with_their_count() {
    let said = |model: &TableModel, table: &Table| {
        let model = TableModel::from_bytes(&model.to_bytes().unwrap()).unwrap();
        let warnings =
            model.evaluate(table, &Options::default(), &Context::new()).unwrap().warnings;
        warnings.iter().find(|w| w.message.contains("training saw")).map(|w| w.message.clone())
    };
    let fit = |table: &Table| {
        trained(table, "logistic:C=1", &options(|o| o.evaluate = Resampling::None)).model
    };
    let rows =
        |table: &Table, span: std::ops::Range<usize>| table.select(&Vec::from_iter(span)).unwrap();
    let all = Fixture::new(30_000, &[0, 1], 1).table();

    let model = fit(&rows(&all, 0..300));
    assert!(said(&model, &rows(&all, 0..300)).unwrap().contains("saw 300 of the 300 rows"));
    assert!(said(&model, &rows(&all, 260..400)).unwrap().contains("saw 40 of the 140 rows"));
    assert_eq!(said(&model, &rows(&all, 300..900)), None);

    // Of a large table only a sample is kept.
    let model = fit(&rows(&all, 0..20_000));
    let message = said(&model, &rows(&all, 10_000..30_000)).unwrap();
    let count: f64 = message.split(' ').nth(3).unwrap().parse().unwrap();
    assert!((count - 10_000.0).abs() < 500.0 && message.contains("about"), "{message}");
    assert!(model.to_bytes().unwrap().len() < 30_000);

    // Where rows repeat by coincidence, new rows do too.
    let coarse = |seed| {
        let mut fixture = Fixture::new(500, &[0, 1], seed);
        fixture
            .x
            .iter_mut()
            .chain(&mut fixture.y)
            .for_each(|value| *value = (*value / 2.0).round());
        fixture.table()
    };
    assert_eq!(said(&fit(&coarse(1)), &rows(&coarse(2), 0..400)), None);
}

#[test]
fn a_comparison_that_the_time_limit_made_unequal_has_no_verdict() {
    let table = Fixture::new(1000, &[0, 1], 1).table();
    let recipes = ["logistic:C=1", "tree:max_depth=1:ccp_alpha=1"];
    let contenders = recipes.map(|recipe| Contender::from(recipe.parse::<Recipe>().unwrap()));
    let run = |limit| {
        let given = options(|o| (o.evaluate, o.time_limit) = (Resampling::Holdout, limit));
        compare((&table).into(), &contenders, &given, &Context::new()).unwrap()
    };
    assert!(run(None).significant);
    let hurried = run(Some(Duration::ZERO));
    assert!(!hurried.significant && hurried.models[1].p_value.is_none());
    assert!(hurried.verdict.contains("no verdict") && hurried.verdict.contains("only 400 rows"));
    assert!(hurried.warnings.iter().any(|warning| warning.kind == WarningKind::TimeLimit));
}

#[test]
fn cost_and_answers_follow_the_sparse_indices_in_use() {
    let table = |step: u32| {
        let indices =
            Vec::from_iter((0..50u32).flat_map(|row| [1 + row % 2, 3 + row]).map(|i| i * step));
        let starts = Vec::from_iter((0..=50).map(|row| 2 * row));
        let features = Features::sparse(starts, indices, vec![1.0; 100], 52 * step as usize + 1);
        let labels = Column::integers("label", (0..50).map(|row| Some(row % 2)));
        Table::sparse(features.unwrap(), Some(labels)).unwrap()
    };
    let (consecutive, hashed) = (table(1), table(40_000_000));
    for recipe in ["svm", "logistic", "knn", "tree"] {
        let [plain, spread] = [&consecutive, &hashed].map(|table| {
            let model = trained(table, recipe, &options(|o| o.evaluate = Resampling::None)).model;
            let bytes = model.to_bytes().unwrap();
            let model = TableModel::from_bytes(&bytes).unwrap();
            let said = model.predict(table, &Options::default(), &Context::new()).unwrap();
            (bytes.len(), said.prediction, model.inspect().feature_names.remove(1))
        });
        assert!(spread.0 < plain.0 + 1000 && spread.1 == plain.1, "{recipe}");
        assert_eq!(spread.2, "feature 80000000");
    }
}

#[test]
fn a_model_that_cannot_keep_a_limit_is_refused_with_one_that_can() {
    let x = Column::numbers(
        "x",
        Vec::from_iter((0..5000).map(|row| f64::from(row % 1000) + f64::from(row) / 1e4)),
    );
    let labels = Column::text("class", (0..5000).map(|row| Some(format!("class {}", row % 1000))));
    let table = Table::new(vec![x, labels]).unwrap();
    let cx = Context::new().with_memory(200 << 20);
    let refused = train((&table).into(), &"svm".parse().unwrap(), &Options::default(), &cx);
    let message = refused.unwrap_err().to_string();
    assert!(
        message.contains("1000 classes") && message.contains("use the model logistic"),
        "{message}"
    );

    // No number of threads ends a million passes over the smallest sample in time.
    let endless =
        "mlp:hidden_layer_sizes=500x500:alpha=0:tol=0:max_iter=1000000:n_iter_no_change=1000000";
    let given = options(|o| o.time_limit = Some(Duration::ZERO));
    let refused = train(
        (&Fixture::new(500, &[0, 1], 1).table()).into(),
        &endless.parse().unwrap(),
        &given,
        &cx,
    );
    assert!(refused.unwrap_err().to_string().contains("within the time limit"));
}
