//! The search, the estimate and the saved model decide in the same way, also on rare classes.

use rand::{RngExt, SeedableRng};
use widest::data::{Column, Table};
use widest::evaluate::Metric;
use widest::learn::{Axis, Splitter};
use widest::models::svm::Svm;
use widest::tune::{Dataset, Search, cross_validate};
use widest::workflow::{Options, Resampling, TableModel, Training};
use widest::{Context, Examples, Features, Learner, Predictor};

use crate::fixtures::{Fixture, options, tables, trained};

/// One rare class in ten, and two among three.
const RARE: [usize; 10] = [0, 0, 0, 0, 0, 0, 0, 0, 0, 1];
const TWO_RARE: [usize; 10] = [0, 0, 0, 0, 1, 0, 0, 0, 0, 2];

fn estimate(training: &Training, metric: Metric) -> f64 {
    training.model.summary().evaluation.as_ref().unwrap().estimate(metric).value.unwrap()
}

fn measured(model: &TableModel, table: &Table, metric: Metric) -> f64 {
    let assessment = model.evaluate(table, &Options::default(), &Context::new()).unwrap();
    assessment.evaluation.estimate(metric).value.unwrap()
}

#[test]
fn on_a_validation_table_the_searchs_score_is_the_saved_models() {
    let recipes = ["svm:gamma=0.5:C=1,4", "logistic", "linear-svm", "forest:n_estimators=9", "knn"];
    for pattern in [RARE, TWO_RARE] {
        let [data, validation] = [1, 2].map(|seed| Fixture::new(200, &pattern, seed).table());
        for metric in [Metric::Accuracy, Metric::BalancedAccuracy, Metric::F1, Metric::Mcc] {
            for recipe in recipes {
                let given = options(|o| (o.metric, o.evaluate) = (Some(metric), Resampling::None));
                let training = trained(tables(&data, Some(&validation), None), recipe, &given);
                let Some(search) = &training.search else { panic!("{recipe} has a grid") };
                let saved = TableModel::from_bytes(&training.model.to_bytes().unwrap()).unwrap();
                let assessment = saved.evaluate(&validation, &Options::default(), &Context::new());
                let found = assessment.unwrap().evaluation.estimate(metric).value.unwrap_or(0.0);
                let searched = search.candidates[0].score.unwrap();
                // A sweep's SVM starts warm, so a row at the threshold may fall to the other side.
                let slack = if recipe.starts_with("svm") { 0.02 } else { 1e-9 };
                assert!((found - searched).abs() < slack, "{recipe} {metric}: {found}, {searched}");
            }
        }
    }
}

#[test]
fn a_search_on_folds_scores_the_most_probable_class_and_not_the_sign() {
    for pattern in [RARE, TWO_RARE] {
        let fixture = Fixture::new(1000, &pattern, 1);
        let features =
            Features::dense(Vec::from_iter(fixture.x.iter().map(|x| x / 10.0)), 1).unwrap();
        let codes = Vec::from_iter(pattern.iter().cycle().take(1000).map(|&class| class as u32));
        let examples = Examples::classified(features, codes).unwrap();
        let (data, cx) = (Dataset::new(&examples).unwrap(), Context::new());
        let mut learner = Svm::new().gamma(0.1).c(1.0);
        learner.settings_mut().set("class_weight", "balanced_margin").unwrap();
        let accuracy = |learner: &Svm| {
            let measured = cross_validate(learner, &data, &Splitter::folds(5), &cx).unwrap();
            measured.evaluation.estimate(Metric::Accuracy).value.unwrap()
        };
        let (by_sign, learner) = (accuracy(&learner), learner.probability(true));
        let search = Search::new(learner.clone()).axis(Axis::new("C", [1.0]));
        let searched = search.run(&data, &cx).unwrap().tuning.candidates[0].score.unwrap();
        let by_probability = accuracy(&learner);
        assert!(by_probability - by_sign > 0.1, "the two rules differ on this table");
        assert!((searched - by_probability).abs() < 0.01, "{searched} and {by_probability}");
    }
}

#[test]
fn a_tuned_threshold_is_the_best_of_all_for_its_metric() {
    let [data, validation] = [1, 2].map(|seed| Fixture::new(300, &RARE, seed).table());
    for metric in [Metric::BalancedAccuracy, Metric::F1, Metric::Mcc] {
        let given = options(|o| (o.metric, o.evaluate) = (Some(metric), Resampling::None));
        let model = trained(tables(&data, Some(&validation), None), "logistic:C=1", &given).model;
        let at = |threshold: f64| {
            let fixed = options(|o| o.threshold = threshold.to_string().parse().ok());
            let assessment = model.evaluate(&validation, &fixed, &Context::new()).unwrap();
            assessment.evaluation.estimate(metric).value.unwrap_or(0.0)
        };
        let tuned = measured(&model, &validation, metric);
        assert!((1..25).all(|step| at(f64::from(step) / 25.0) <= tuned + 1e-12), "{metric}");
        assert!(model.summary().rule.threshold.is_some());
    }
}

#[test]
fn class_offsets_reach_the_balanced_accuracy_of_the_bayes_rule() {
    // The classes lie 15 apart along x with the same spread, so equal priors cut midway.
    let [data, test] = [1, 2].map(|seed| Fixture::new(3000, &TWO_RARE, seed));
    let by_bayes = |x: f64| ["a", "b", "c"][usize::from(x > 107.5) + usize::from(x > 122.5)];
    let recall = |label: &str| {
        let rows = test.x.iter().zip(&test.labels).filter(|(_, truth)| **truth == label);
        rows.clone().filter(|(x, _)| by_bayes(**x) == label).count() as f64 / rows.count() as f64
    };
    let best = (recall("a") + recall("b") + recall("c")) / 3.0;
    let (data, test) = (data.table(), test.table());
    let given = options(|o| o.metric = Some(Metric::BalancedAccuracy));
    let training = trained(tables(&data, None, Some(&test)), "logistic:C=1", &given);
    let plain = trained(tables(&data, None, Some(&test)), "logistic:C=1", &Options::default());
    assert!((estimate(&training, Metric::BalancedAccuracy) - best).abs() < 0.02);
    assert!(estimate(&plain, Metric::BalancedAccuracy) < best - 0.05);
    assert_eq!(training.model.summary().rule.offsets.as_ref().map(Vec::len), Some(3));
    assert_eq!(plain.model.summary().rule.offsets, None);
}

/// The rare class is nowhere the likelier one, so a constant is best by accuracy.
fn faintly_rare(rows: usize, seed: u64) -> Table {
    let mut random = rand_pcg::Pcg64::seed_from_u64(seed);
    let mut draw = || Vec::from_iter((0..rows).map(|_| random.random_range(-1.0..1.0)));
    let [x, y, z, luck]: [Vec<f64>; 4] = [draw(), draw(), draw(), draw()];
    let is_rare = |row: usize| luck[row].abs() < 0.06 * (1.2 * x[row]).exp();
    let class = Column::booleans("class", (0..rows).map(|row| Some(is_rare(row))));
    let columns =
        [("x", x), ("y", y), ("z", z)].map(|(name, values)| Column::numbers(name, values));
    Table::new([&columns[..], &[class]].concat()).unwrap()
}

#[test]
fn the_default_svm_ranks_a_rare_class_as_logistic_regression_does() {
    let [data, test] = [1, 2].map(|seed| faintly_rare(1500, seed));
    let training = trained(tables(&data, None, Some(&test)), "svm", &Options::default());
    let logistic = &training.model.summary().logistic.as_ref().unwrap().metrics;
    for (metric, slack) in
        [(Metric::RocAuc, 0.03), (Metric::Accuracy, 0.001), (Metric::LogLoss, 0.01)]
    {
        let lead = estimate(&training, metric) - logistic[&metric].unwrap();
        assert!(if metric.higher_is_better() { lead } else { -lead } > -slack, "{metric}: {lead}");
    }
    assert_eq!(training.search.unwrap().tie_breaker, Some(Metric::LogLoss));
}

#[test]
fn only_a_balanced_margin_keeps_the_true_class_shares() {
    let data = faintly_rare(1000, 1);
    let mean_probability = |weights: &str| {
        let recipe = format!("svm:C=1:gamma=0.1:class_weight={weights}");
        let model = trained(&data, &recipe, &options(|o| o.evaluate = Resampling::None)).model;
        let features = model.encoder().features(&data, false).unwrap().0;
        let probabilities =
            model.model().predict(&features, &Context::new()).unwrap().probabilities;
        let share = model.summary().data.class_counts[1] as f64 / 1000.0;
        (probabilities.unwrap().column(1).iter().sum::<f64>() / 1000.0, share)
    };
    let (mean, share) = mean_probability("balanced_margin");
    assert!((mean - share).abs() < 0.01, "{mean} for {share}");
    assert!(mean_probability("balanced").0 > 0.4);

    // A class weight that is given, and a fit that is all given, are left alone.
    for recipe in ["svm:class_weight=none:gamma=0.1", "svm:C=1:gamma=0.1"] {
        let model = trained(&data, recipe, &options(|o| o.evaluate = Resampling::None)).model;
        assert_eq!(model.inspect().parameters.get("class_weight").unwrap().to_string(), "none");
    }
}

#[test]
fn the_unit_of_the_weights_changes_no_prediction() {
    let recipes = ["svm", "nu-svm", "logistic", "linear-svm", "perceptron", "knn", "tree"];
    let fixture = Fixture::new(120, &[0, 1], 1);
    let given = options(|o| (o.weight, o.evaluate) = (Some("w".into()), Resampling::Holdout));
    for recipe in recipes.into_iter().chain(["approximate-svm:n_components=20", "mlp:max_iter=10"])
    {
        // Powers of two, so that rounding is the same too.
        let [plain, small, large] = [0, -40, 40].map(|power| {
            let weighted =
                fixture.clone().with("w", |row| [0.5, 1.5, 1.0][row % 3] * 2f64.powi(power));
            trained(&weighted.table(), recipe, &given)
        });
        for other in [small, large] {
            let [a, b] = [&plain, &other].map(|one| &one.held_out.as_ref().unwrap().prediction);
            assert_eq!(a.classes, b.classes, "{recipe}");
            let mut scores = a.scores.values().iter().zip(b.scores.values());
            assert!(scores.all(|(a, b)| (a - b).abs() < 1e-2), "{recipe}");
            let [a, b] = [&plain, &other].map(|one| one.model.summary().logistic.clone());
            assert_eq!(
                a.map(|l| l.metrics[&Metric::Accuracy]),
                b.map(|l| l.metrics[&Metric::Accuracy])
            );
        }
    }
}
