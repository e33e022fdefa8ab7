//! Training on tables, and the model that comes of it.

use serde_json::json;
use widest::data::{Column, Table};
use widest::evaluate::{Evaluation, Metric};
use widest::workflow::{Options, Resampling, TableModel, Threshold, Training, train};
use widest::{Context, Error, Features, Prediction};

use crate::damage;
use crate::fixtures::{Fixture, options, tables, trained};

fn evaluation(training: &Training) -> &Evaluation {
    training.model.summary().evaluation.as_ref().unwrap()
}

fn predict(model: &TableModel, table: &Table, options: &Options) -> Prediction {
    model.predict(table, options, &Context::new()).unwrap().prediction
}

fn reloaded(training: &Training) -> TableModel {
    TableModel::from_bytes(&training.model.to_bytes().unwrap()).unwrap()
}

fn refusal(table: &Table, recipe: &str, options: &Options) -> String {
    let result = recipe.parse().and_then(|own| train(table.into(), &own, options, &Context::new()));
    match result {
        Err(Error::Parameter(message) | Error::Input(message)) => message,
        _ => panic!("{recipe} with {options:?} was not refused"),
    }
}

#[test]
fn the_result_has_the_promised_keys() {
    let training = trained(&Fixture::new(90, &[0, 0, 1], 1).table(), "svm", &Options::default());
    let json = serde_json::to_value(&training).unwrap();
    assert_eq!((&json["rows"], &json["classes"]), (&json!(90), &json!(["a", "b"])));
    assert!(json["best"]["C"].is_number() && json["best"]["gamma"].is_number());
    assert!(json["warnings"].is_array() && json["logistic"]["metrics"]["accuracy"].is_number());
    let evaluation = &json["evaluation"];
    assert_eq!(
        (&evaluation["method"], &json["rule"]["positive"]),
        (&json!("nested-cv"), &json!("b"))
    );
    assert_eq!(evaluation["baseline"]["accuracy"], json!(60.0 / 90.0));
    let [low, value, high] =
        ["low", "value", "high"].map(|k| evaluation["metrics"]["accuracy"][k].as_f64());
    assert!(low < value && value < high && evaluation["metrics"]["log_loss"]["value"].is_number());
}

#[test]
fn each_method_holds_out_the_rows_that_it_should() {
    let (small, large) =
        (Fixture::new(40, &[0, 1], 1).table(), Fixture::new(2001, &[0, 1], 1).table());
    let cases = [
        (&small, "auto", None, "cv", 5, 40),
        (&large, "auto", None, "holdout", 1, 400),
        (&small, "holdout", Some(3), "repeated-holdout", 3, 24),
        (&small, "cv", Some(2), "cv", 10, 80),
        (&small, "loo", None, "loo", 40, 40),
        (&small, "5x2", None, "cv", 10, 200),
    ];
    for (table, method, repeats, name, splits, rows) in cases {
        let options = options(|o| (o.evaluate, o.repeats) = (method.parse().unwrap(), repeats));
        let training = trained(table, "logistic:C=1", &options);
        let found = evaluation(&training);
        assert_eq!((&*found.method, found.splits, found.rows), (name, splits, rows));
        assert_eq!(training.held_out.unwrap().rows.len(), rows);
    }
    let training =
        trained(&small, "logistic:C=1", &options(|o| o.evaluate = Resampling::Bootstrap));
    assert!(evaluation(&training).bootstrap.is_some());
    let training = trained(&small, "logistic", &options(|o| o.evaluate = Resampling::None));
    assert!(training.model.summary().evaluation.is_none() && training.search.is_some());
}

#[test]
fn the_estimate_on_a_test_table_is_the_saved_models_own() {
    let rules = [
        (vec![0, 0, 1], "svm", Options::default()),
        (vec![0, 0, 1], "svm", options(|o| o.costs = vec![("b".into(), 5.0)])),
        (vec![0, 1, 1], "linear-svm", options(|o| o.threshold = Some(Threshold::F1))),
        (vec![0, 1, 2], "svm:gamma=0.5", options(|o| o.costs = vec![("b".into(), 5.0)])),
    ];
    for (pattern, recipe, options) in rules {
        let [data, test] = [1, 2].map(|seed| Fixture::new(90, &pattern, seed).table());
        let training = trained(tables(&data, None, Some(&test)), recipe, &options);
        let (model, plain) = (reloaded(&training), Options::default());
        let assessment = model.evaluate(&test, &plain, &Context::new()).unwrap();
        assert_eq!(&assessment.evaluation, evaluation(&training), "{recipe}");
        assert_eq!(predict(&model, &test, &plain), training.held_out.unwrap().prediction);
    }
}

#[test]
fn held_out_rows_influence_nothing() {
    let options = options(|o| {
        (o.no_stratify, o.evaluate, o.costs) = (true, Resampling::Holdout, vec![("b".into(), 3.0)]);
    });
    let mut fixture = Fixture::new(100, &[0, 0, 0, 1], 1);
    let before = trained(&fixture.table(), "svm", &options).held_out.unwrap();
    // Every held-out label is reversed, and one held-out row would upset any scaling that saw it.
    before.rows.iter().for_each(|&row| fixture.labels[row] = ["b", "a"][usize::from(row % 4 == 3)]);
    fixture.x[before.rows[0]] = 1e6;
    let after = trained(&fixture.table(), "svm", &options).held_out.unwrap();
    assert_eq!(before.prediction.classes[1..], after.prediction.classes[1..]);
    assert_eq!(before.prediction.scores.values()[1..], after.prediction.scores.values()[1..]);
}

#[test]
fn the_bytes_do_not_depend_on_the_threads() {
    let table = Fixture::new(90, &[0, 1, 2], 1).table();
    let [one, two] = [1, 2].map(|threads| {
        let cx = Context::new().with_threads(threads).with_seed(3);
        let training = train((&table).into(), &"svm".parse().unwrap(), &Options::default(), &cx);
        training.unwrap().model.to_bytes().unwrap()
    });
    assert!(one == two);
}

#[test]
fn a_validation_table_chooses_the_threshold_of_least_cost() {
    let [data, validation] = [1, 2].map(|seed| Fixture::new(120, &[0, 0, 1], seed).table());
    let given = options(|o| (o.costs, o.evaluate) = (vec![("b".into(), 8.0)], Resampling::None));
    let training = trained(tables(&data, Some(&validation), None), "logistic", &given);
    assert_eq!(
        training.search.as_ref().map(|s| (s.splits, s.metric)),
        Some((1, Metric::CostAccuracy))
    );
    let cost = |threshold: Option<f64>| {
        let options = options(|o| o.threshold = threshold.map(Threshold::At));
        let assessment = training.model.evaluate(&validation, &options, &Context::new()).unwrap();
        assessment.evaluation.cost.unwrap().per_row
    };
    assert!((0..=50).all(|step| cost(None) <= cost(Some(f64::from(step) / 50.0))));
    assert!(cost(None) < cost(Some(0.5)));
}

#[test]
fn a_threshold_concerns_the_positive_class_and_can_be_overridden() {
    let table = Fixture::new(90, &[0, 1, 1], 1).table();
    let training =
        trained(&table, "logistic:C=1", &options(|o| o.threshold = Some(Threshold::At(0.2))));
    let model = reloaded(&training);
    assert_eq!(model.summary().rule.positive.as_deref(), Some("a"));
    let other =
        options(|o| (o.threshold, o.positive) = (Some(Threshold::At(0.9)), Some("b".into())));
    for (options, class, threshold) in [(Options::default(), 0, 0.2), (other, 1, 0.9)] {
        let held_out = training.held_out.as_ref().map(|own| own.prediction.clone());
        let own = predict(&model, &table, &options);
        for prediction in held_out.filter(|_| class == 0).into_iter().chain([own]) {
            let chances = prediction.probabilities.unwrap().column(class as usize);
            let mut rows = chances.iter().zip(prediction.classes);
            assert!(rows.all(|(&p, predicted)| (p >= threshold) == (predicted == class)));
        }
    }
    for threshold in [Threshold::F1, Threshold::At(1.5)] {
        let result =
            model.predict(&table, &options(|o| o.threshold = Some(threshold)), &Context::new());
        assert!(matches!(result, Err(Error::Parameter(_))));
    }
}

#[test]
fn with_many_classes_costs_pick_the_least_expected_cost() {
    let (table, costs) = (Fixture::new(90, &[0, 1, 2], 1).table(), [1.0, 4.0, 1.0]);
    let given = options(|o| o.costs = vec![("b".into(), 4.0)]);
    let prediction =
        predict(&reloaded(&trained(&table, "logistic", &given)), &table, &Options::default());
    let probabilities = prediction.probabilities.unwrap();
    for (row, &class) in prediction.classes.iter().enumerate() {
        let saved = |class: usize| costs[class] * probabilities.row(row)[class];
        assert!((0..3).all(|other| saved(other) <= saved(class as usize)));
    }
    let without_probabilities = trained(&table, "linear-svm:C=1", &given).model;
    assert_eq!(
        without_probabilities.summary().best.get("class_weight"),
        Some(&costs.to_vec().into())
    );
}

#[test]
fn a_weight_column_equals_repeats_and_a_group_column_stays_whole() {
    let fixture = Fixture::new(60, &[0, 1], 1).with("w", |row| (row % 3) as f64);
    let rows = Vec::from_iter((0..60).flat_map(|row| std::iter::repeat_n(row, row % 3)));
    let (table, recipe) = (fixture.table(), "logistic:C=1:tol=1e-12");
    let weighted = trained(&table, recipe, &options(|o| o.weight = Some("w".into())));
    let repeated =
        trained(&table.select(&rows).unwrap(), recipe, &options(|o| o.ignore = vec!["w".into()]));
    let [a, b] =
        [weighted, repeated].map(|own| predict(&own.model, &table, &Options::default()).scores);
    assert!(a.values().iter().zip(b.values()).all(|(a, b)| (a - b).abs() < 1e-8));

    let held_out =
        trained(&table, recipe, &options(|o| o.group = Some("w".into()))).held_out.unwrap();
    let pairs = held_out.rows.iter().map(|row| row % 3).zip(held_out.splits);
    assert_eq!(std::collections::HashSet::<_>::from_iter(pairs).len(), 3);
}

#[test]
fn rows_without_a_label_keep_their_numbers_and_new_labels_count_as_wrong() {
    let (mut fixture, mut test) = (Fixture::new(40, &[0, 1], 1), Fixture::new(10, &[0, 1], 2));
    (fixture.labels[3], test.labels[0], test.labels[9]) = ("", "", "z");
    let (data, test) = (fixture.table(), test.table());
    let mut rows = trained(&data, "logistic", &Options::default()).held_out.unwrap().rows;
    rows.sort();
    assert_eq!(rows, Vec::from_iter((0..40).filter(|&row| row != 3)));

    let training =
        trained(tables(&data, None, Some(&test)), "svm", &options(|o| o.insights = true));
    assert_eq!(training.held_out.as_ref().unwrap().rows, Vec::from_iter(1..10));
    let model = reloaded(&training);
    assert_eq!((model.classes().len(), &model.summary().data.classes[2][..]), (2, "z"));
    let assessment = model.evaluate(&test, &Options::default(), &Context::new()).unwrap();
    assert_eq!(assessment.evaluation.per_class[2].recall, Some(0.0));
    assert!(assessment.warnings.iter().any(|w| w.message.contains("class that training lacked")));
}

#[test]
fn the_smallest_tables_train() {
    for labels in [&["a", "b"][..], &["a", "a", "b"], &["a", "a", "b", "b"], &["a", "b", "c"]] {
        let fixture = Fixture { labels: labels.into(), ..Fixture::new(labels.len(), &[0], 1) };
        for recipe in ["svm", "logistic", "perceptron"] {
            let given = options(|o| (o.insights, o.costs) = (true, vec![("b".into(), 2.0)]));
            for options in [Options::default(), given] {
                assert_eq!(
                    evaluation(&trained(&fixture.table(), recipe, &options)).rows,
                    labels.len()
                );
            }
        }
    }
}

#[test]
fn a_gram_matrix_gives_the_model_of_its_kernel() {
    let [data, test] = [(50, 1), (20, 2)].map(|(rows, seed)| Fixture::new(rows, &[0, 1], seed));
    let dot =
        |own: &Fixture, i: usize, j: usize| (own.x[i] * data.x[j] + own.y[i] * data.y[j]) / 1e4;
    let labels = |own: &Fixture| Column::text("class", own.labels.iter().map(Some));
    let columns = |own: &Fixture| {
        let column = |j| {
            Column::numbers(
                format!("k{j}"),
                Vec::from_iter((0..own.x.len()).map(|i| dot(own, i, j))),
            )
        };
        Table::new((0..50).map(column).chain([labels(own)]).collect()).unwrap()
    };
    // As LIBSVM has it, with the serial numbers in reverse.
    let sparse = |own: &Fixture| {
        let row =
            |i| [50.0 - i as f64].into_iter().chain((0..50).rev().map(move |j| dot(own, i, j)));
        let (rows, values) = (own.x.len(), Vec::from_iter((0..own.x.len()).flat_map(row)));
        let starts = Vec::from_iter((0..=rows).map(|row| row * 51));
        let features = Features::sparse(starts, Vec::from_iter(0..51).repeat(rows), values, 51);
        Table::sparse(features.unwrap(), Some(labels(own))).unwrap()
    };
    let unscaled = options(|o| o.scale = "none".parse().unwrap());
    let linear = trained(&data.table(), "svm:kernel=linear:C=0.01:tol=1e-9", &unscaled);
    let expected = predict(&linear.model, &test.table(), &unscaled).scores;
    for [data, test] in [[&data, &test].map(columns), [&data, &test].map(sparse)] {
        let recipe = "svm:kernel=precomputed:C=100:tol=1e-9";
        let nested = trained(&data, recipe, &options(|o| o.insights = true));
        assert_eq!(evaluation(&nested).confusion, evaluation(&linear).confusion);
        let training =
            trained(tables(&data, Some(&test), Some(&test)), "svm:kernel=precomputed", &unscaled);
        assert_eq!(evaluation(&training).rows, 20);
        let scores = predict(&reloaded(&nested), &test, &unscaled).scores;
        assert!(scores.values().iter().zip(expected.values()).all(|(a, b)| (a - b).abs() < 1e-3));
    }
    assert!(refusal(&data.table(), "svm:kernel=precomputed", &unscaled).contains("each of its 50"));
}

#[test]
fn a_lift_lets_a_linear_model_draw_a_circle_and_the_baseline_says_when_it_suffices() {
    let mut fixture = Fixture::new(200, &[0], 1);
    let line = trained(&Fixture::new(200, &[0, 1], 1).table(), "svm", &Options::default()).model;
    assert!(
        line.summary().logistic.as_ref().unwrap().verdict.as_ref().unwrap().contains("as well")
    );
    let inside = |row: usize| ((fixture.x[row] - 100.0) / 10.0).hypot(fixture.y[row]) < 1.2;
    fixture.labels = (0..200).map(|row| if inside(row) { "in" } else { "out" }).collect();
    let circle = trained(&fixture.table(), "svm", &Options::default()).model;
    let simpler = circle.summary().logistic.as_ref().unwrap();
    assert!(simpler.verdict.is_none() && simpler.p_value.unwrap() < 0.01);
    let lifted = trained(&fixture.table(), "logistic", &options(|o| o.lift = "poly2".parse().ok()));
    let inspection = reloaded(&lifted).inspect();
    let weights = &inspection.description.array("weights").unwrap().values;
    let weight =
        |name: &str| weights[inspection.feature_names.iter().position(|n| n == name).unwrap()];
    assert!(["x^2", "y^2"].iter().all(|square| weight(square) > 3.0 * weight("x").abs()));
}

#[test]
fn each_kernel_has_its_own_grid() {
    let given = options(|o| o.evaluate = Resampling::None);
    let search =
        trained(&Fixture::new(40, &[0, 1], 1).table(), "svm:kernel=linear,rbf:C=1,2", &given)
            .search;
    let candidates = search.unwrap().candidates;
    let linear = candidates.iter().filter(|c| c.parameters.get("kernel") == Some(&"linear".into()));
    assert_eq!(Vec::from_iter(linear.map(|c| c.parameters.get("gamma"))), [None, None]);
    assert!(candidates.len() >= 2 + 2 * 6);
}

#[test]
fn options_at_odds_are_refused_with_the_cause() {
    let (two, three) =
        (Fixture::new(30, &[0, 1], 1).table(), Fixture::new(30, &[0, 1, 2], 1).table());
    let plain = Options::default;
    let cases = [
        (&two, "svr", plain(), "not a classifier"),
        (&two, "svm:c=1", plain(), "unknown parameter"),
        (&two, "svm:C", plain(), "NAME=VALUE"),
        (&two, "svm:C=1:C=2", plain(), "set twice"),
        (&two, "svm:kernel=rbf,precomputed", plain(), "Gram matrix"),
        (&two, "perceptron", options(|o| o.metric = Some(Metric::Brier)), "needs probabilities"),
        (&two, "svm", options(|o| o.threshold = Some(Threshold::At(2.0))), "from 0 to 1"),
        (&three, "svm", options(|o| o.threshold = Some(Threshold::F1)), "two classes"),
        (&two, "svm", options(|o| o.positive = Some("c".into())), "no class 'c'"),
        (&two, "svm", options(|o| o.costs = vec![("a".into(), -1.0)]), "not negative"),
        (&two, "svm", options(|o| o.costs = vec![("a".into(), 1.0); 2]), "twice"),
        (&two, "svm", options(|o| o.folds = Some(31)), "too few"),
        (
            &two,
            "svm",
            options(|o| (o.evaluate, o.test_size) = (Resampling::LeaveOneOut, Some(0.1))),
            "only a holdout",
        ),
    ];
    for (table, recipe, options, cause) in cases {
        let message = refusal(table, recipe, &options);
        assert!(message.contains(cause), "{message}");
    }
}

#[test]
fn a_damaged_file_is_refused_or_harmless() {
    let mut fixture = Fixture::new(24, &[0, 1], 1);
    fixture
        .more
        .push(Column::text("colour", (0..24).map(|row| ["red", "blue", "green"].get(row % 4))));
    let (table, cx) = (fixture.table(), Context::new().with_threads(1));
    let training = trained(&table, "logistic:C=1", &options(|o| o.costs = vec![("b".into(), 2.0)]));
    let bytes = training.model.to_bytes().unwrap();
    assert!(TableModel::is_model(&bytes) && !TableModel::is_model(b"x,y,class\n1,2,a\n"));
    let few = table.select(&[0, 1]).unwrap();
    damage::check(&bytes, TableModel::from_bytes, |model| {
        serde_json::to_string(&model.inspect()).unwrap();
        _ = model.predict(&table, &Options::default(), &cx);
        _ = model.evaluate(&few, &Options::default(), &cx);
    });
    let mut newer = damage::Parts::of(&bytes);
    newer.header["format"] = json!(1000);
    assert!(TableModel::from_bytes(&newer.bytes()).is_err_and(|e| e.to_string().contains("newer")));
}

#[test]
fn a_threshold_that_is_not_finite_is_refused() {
    use widest::data::{Column, Table};
    use widest::workflow::{Options, Recipe, Threshold};

    let size = Column::numbers("size", Vec::from_iter((0..40).map(f64::from)));
    let kind = Column::text("kind", (0..40).map(|row| Some(["small", "big"][row / 20])));
    let (table, cx) = (Table::new(vec![size, kind]).unwrap(), widest::Context::new());
    let recipe: Recipe = "linear-svm:C=1".parse().unwrap();
    let fit = |options: &Options| widest::workflow::train((&table).into(), &recipe, options, &cx);
    let model = fit(&Options::default()).unwrap().model;
    for at in [f64::NAN, f64::INFINITY] {
        let mut options = Options::default();
        options.threshold = Some(Threshold::At(at));
        let predicting = model.predict(&table, &options, &cx).unwrap_err();
        for error in [fit(&options).unwrap_err(), predicting] {
            assert!(error.to_string().contains("must be a finite number"), "{error}");
        }
    }
}
