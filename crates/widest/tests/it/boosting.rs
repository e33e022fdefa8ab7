//! Boosted trees, against searches that try everything and against the Newton step.

use std::ops::ControlFlow;
use std::sync::{Arc, Mutex};

use rand::{RngExt, SeedableRng};
use widest::catalog::AnyModel;
use widest::internal::{Node, Tree};
use widest::learn::{Split, Sweep, Value};
use widest::models::boosting::{BoostingModel, GradientBoosting};
use widest::{Cancel, Context, Error, Examples, Features, Learner, Matrix, Predictor};

/// Settings under which nothing is drawn at random.
const EXACT: &str = "subsample=1 max_features=1 category_penalty=0 max_bins=255 shared_trees=false";

fn learner(settings: &str) -> GradientBoosting {
    let mut learner = GradientBoosting::new();
    for (name, value) in settings.split_whitespace().map(|part| part.split_once('=').unwrap()) {
        learner.settings_mut().set(name, Value::parse(value)).unwrap();
    }
    learner
}

fn fit(settings: &str, data: &Examples) -> BoostingModel {
    learner(settings).fit(data, &Context::new()).unwrap()
}

fn scores(model: &BoostingModel, features: &Features) -> Matrix {
    model.predict(features, &Context::new()).unwrap().scores
}

/// Weighted rows of noisy classes, with blanks, and with six categories in column 0.
struct Table {
    rows: Vec<Vec<f64>>,
    classes: Vec<u32>,
    weights: Vec<f64>,
}

impl Table {
    /// A value is zero unless a draw falls within `filled`.
    fn new(rows: usize, columns: u32, classes: u32, filled: f64) -> Self {
        let mut random = rand_pcg::Pcg64::seed_from_u64(rows as u64);
        let codes = Vec::from_iter((0..rows).map(|_| random.random_range(0..classes)));
        let mut value = |class: u32, column: u32| match random.random_range(0..10) {
            _ if column % 5 != 1 && !random.random_bool(filled) => 0.0,
            0 if column.is_multiple_of(2) => f64::NAN,
            _ if column == 0 => f64::from((class + random.random_range(0..5)) * 5 % 6),
            _ => {
                f64::from(random.random_range(-20..20) + 7 * i32::from(column % classes == class))
                    / 10.0
            }
        };
        let row = |&class: &u32| Vec::from_iter((0..columns).map(|column| value(class, column)));
        let rows = Vec::from_iter(codes.iter().map(row));
        let weights = Vec::from_iter(codes.iter().map(|_| random.random_range(0.5..2.0)));
        Self { rows, classes: codes, weights }
    }

    fn with(&self, features: widest::Result<Features<'static>>) -> Examples<'static> {
        let features = features.unwrap().with_categories([0]).unwrap();
        let data = Examples::classified(features, &self.classes[..]).unwrap();
        data.with_weights(&self.weights[..]).unwrap()
    }

    fn dense(&self) -> Examples<'static> {
        self.with(Features::raw(self.rows.concat(), self.rows[0].len()))
    }

    fn sparse(&self) -> Examples<'static> {
        let (mut starts, mut indices, mut values) = (vec![0], vec![], vec![]);
        for row in &self.rows {
            for (&value, column) in row.iter().zip(0..).filter(|(value, _)| **value != 0.0) {
                indices.push(column);
                values.push(value);
            }
            starts.push(values.len());
        }
        self.with(Features::raw_sparse(starts, indices, values, self.rows[0].len()))
    }

    /// Each row's weighted (gradient, curvature) for one output, at these scores.
    fn derivatives(&self, scores: &[Vec<f64>], output: usize) -> Vec<[f64; 2]> {
        let derivatives = |row: usize| {
            let (probability, class) = match scores[row][..] {
                [score] => (1.0 / (1.0 + (-score).exp()), 1),
                ref all => (all[output].exp() / all.iter().map(|s| s.exp()).sum::<f64>(), output),
            };
            let gradient = probability - f64::from(self.classes[row] as usize == class);
            [gradient, probability * (1.0 - probability)].map(|value| value * self.weights[row])
        };
        (0..self.rows.len()).map(derivatives).collect()
    }
}

/// The nodes that a row passes, from the root to its leaf.
fn path(tree: &Tree, row: &[f64]) -> Vec<usize> {
    let child = |&at: &usize| {
        let (value, passes, missing_left, left) = match tree.node(at) {
            Node::Leaf { .. } => return None,
            Node::Number { feature, threshold, missing_left, left, .. } => {
                (row[feature], row[feature] <= threshold, missing_left, left)
            }
            Node::Category { feature, codes, missing_left, left, .. } => {
                let is_listed = codes.iter().any(|&code| f64::from(code) == row[feature]);
                (row[feature], is_listed, missing_left, left)
            }
        };
        Some(left + usize::from(!if value.is_nan() { missing_left } else { passes }))
    };
    std::iter::successors(Some(0), child).collect()
}

fn add_leaf(tree: &Tree, row: &[f64], scores: &mut [f64]) {
    let Node::Leaf { classes, shares } = tree.node(*path(tree, row).last().unwrap()) else {
        panic!("a path ends in a leaf")
    };
    classes.iter().zip(shares).for_each(|(&column, value)| scores[column as usize] += value);
}

fn sum(derivatives: &[[f64; 2]], rows: &[usize]) -> [f64; 2] {
    [0, 1].map(|part| rows.iter().map(|&row| derivatives[row][part]).sum())
}

/// Calls `check(tree, node, its rows, derivatives by output)` for every node of every tree.
fn for_each_node(
    model: &BoostingModel,
    table: &Table,
    check: impl Fn(&Tree, usize, &[usize], &[Vec<[f64; 2]>]),
) {
    let mut scores = vec![model.baseline().to_vec(); table.rows.len()];
    for round in model.trees().chunks(model.trees().len() / model.rounds()) {
        let derivatives =
            Vec::from_iter((0..scores[0].len()).map(|k| table.derivatives(&scores, k)));
        for tree in round {
            let paths = Vec::from_iter(table.rows.iter().map(|row| path(tree, row)));
            for node in 0..tree.len() {
                let rows =
                    Vec::from_iter((0..paths.len()).filter(|&row| paths[row].contains(&node)));
                check(tree, node, &rows, &derivatives);
            }
            table
                .rows
                .iter()
                .zip(&mut scores)
                .for_each(|(row, scores)| add_leaf(tree, row, scores));
        }
    }
}

#[test]
fn each_split_gains_as_much_as_any() {
    for (classes, shared, penalty) in
        [(2, false, 0.0), (2, false, 3.0), (3, false, 1.0), (3, true, 1.0)]
    {
        let mut table = Table::new(400, 11, classes, 0.9);
        // Two categories leave nothing to the order in which they are sorted.
        table.rows.iter_mut().for_each(|row| row[0] = f64::from(row[0] > 2.0));
        let settings = format!(
            "{EXACT} max_iter=3 max_leaf_nodes=6 min_samples_leaf=9 shared_trees={shared} \
             l2_regularization={penalty}"
        );
        for_each_node(&fit(&settings, &table.dense()), &table, |tree, node, rows, derivatives| {
            let Node::Leaf { classes: outputs, .. } = tree.node(tree.len() - 1) else { panic!() };
            let score = |rows: &[usize]| {
                let sums = outputs.iter().map(|&output| sum(&derivatives[output as usize], rows));
                sums.map(|[gradient, curvature]| gradient.powi(2) / (curvature + penalty))
                    .sum::<f64>()
            };
            let gain = |goes_left: &dyn Fn(&[f64]) -> bool| {
                let (left, right): (Vec<_>, Vec<_>) =
                    rows.iter().partition(|&&row| goes_left(&table.rows[row]));
                (left.len().min(right.len()) >= 9)
                    .then(|| score(&left) + score(&right) - score(rows))
            };
            let (Node::Number { left, .. } | Node::Category { left, .. }) = tree.node(node) else {
                return;
            };
            let made = gain(&|row| path(tree, row).contains(&left)).expect("both sides have rows");
            let mut best = 0f64;
            for (column, edge) in
                (0..11).flat_map(|column| (-20..28).map(move |edge| (column, edge)))
            {
                for blanks in [false, true] {
                    let edge = f64::from(edge) / 10.0;
                    let test =
                        |row: &[f64]| row[column] <= edge || (blanks && row[column].is_nan());
                    best = best.max(gain(&test).unwrap_or(0.0));
                }
            }
            assert!((made - best).abs() < 1e-4 * best, "{settings}: {made} against {best}");
        });
    }
}

#[test]
fn a_split_of_categories_is_the_best_of_all_sets() {
    for rows in [3000, 3001, 3002] {
        let table = Table::new(rows, 1, 2, 1.0);
        let model = fit(
            &format!("{EXACT} max_iter=1 max_leaf_nodes=2 l2_regularization=0"),
            &table.dense(),
        );
        let derivatives = table.derivatives(&vec![model.baseline().to_vec(); rows], 0);
        let score = |goes_left: &dyn Fn(&[f64]) -> bool| {
            let (left, right): (Vec<_>, Vec<_>) =
                (0..rows).partition(|&row| goes_left(&table.rows[row]));
            let sums = [sum(&derivatives, &left), sum(&derivatives, &right)];
            sums.iter().map(|[gradient, curvature]| gradient.powi(2) / curvature).sum::<f64>()
        };
        let in_set = |set: u32| score(&|row| !row[0].is_nan() && set >> row[0] as u32 & 1 == 1);
        let best = (1..64).map(in_set).fold(0.0, f64::max);
        let made = score(&|row| path(&model.trees()[0], row) == [0, 1]);
        assert!((made - best).abs() < 1e-9 * best, "{made} against {best}");
    }
}

#[test]
fn each_leaf_takes_the_newton_step_of_all_its_rows() {
    let cases = [(2, "subsample=0.5"), (3, "shared_trees=false"), (12, "extra_trees=true")];
    for (classes, settings) in cases {
        // More rows than one segment has.
        let table = Table::new(4500, 6, classes, 0.8);
        let common = "max_iter=3 max_leaf_nodes=7 min_samples_leaf=25 learning_rate=0.3";
        let model = fit(&format!("{common} l2_regularization=2 {settings}"), &table.dense());
        for_each_node(&model, &table, |tree, node, rows, derivatives| {
            assert!(tree.len() == 13 && rows.len() >= 25, "{settings}");
            let Node::Leaf { classes, shares } = tree.node(node) else { return };
            for (&output, value) in classes.iter().zip(shares) {
                let [gradient, curvature] = sum(&derivatives[output as usize], rows);
                assert!((value + 0.3 * gradient / (curvature + 2.0)).abs() < 1e-6, "{settings}");
            }
        });
    }
}

#[test]
fn predictions_equal_a_plain_walk_of_the_trees() {
    let mut unseen = Table::new(601, 9, 3, 0.7);
    unseen.rows.iter_mut().step_by(7).for_each(|row| row[0] = 2000.0);
    let cases = [
        (2, "max_iter=30"),
        (3, "max_iter=9 shared_trees=false"),
        (5, "max_iter=9"),
        // Too many leaves to number by a byte.
        (2, "max_iter=2 max_leaf_nodes=none min_samples_leaf=1 l2_regularization=0"),
    ];
    for (classes, settings) in cases {
        let model = fit(settings, &Table::new(3000, 9, classes, 0.7).dense());
        let walked = |rows: &[Vec<f64>]| {
            let walk = |row: &Vec<f64>| {
                let mut scores = model.baseline().to_vec();
                model.trees().iter().for_each(|tree| add_leaf(tree, row, &mut scores));
                scores
            };
            Vec::from_iter(rows.iter().flat_map(walk))
        };
        for data in [unseen.dense(), unseen.sparse()] {
            assert_eq!(
                scores(&model, data.features()).values(),
                walked(&unseen.rows),
                "{settings}"
            );
        }
        // These lie on the thresholds, to within the rounding of single precision.
        let halfway = |(at, &value): (usize, &f64)| (value + 0.05 * f64::from(at % 9 > 0)) as f32;
        let singles = Vec::from_iter(unseen.rows.concat().iter().enumerate().map(halfway));
        let widened = singles.chunks(9).map(|row| row.iter().map(|&x| x.into()).collect());
        let expected = walked(&Vec::from_iter(widened));
        assert_eq!(scores(&model, &Features::raw_f32(singles, 9).unwrap()).values(), expected);
    }
}

#[test]
fn threads_memory_and_storage_do_not_change_the_trees() {
    let cases = [
        // So many rows that counts wrap, and gradients are rounded at random.
        (Table::new(70_000, 3, 2, 0.9), "max_iter=2"),
        (Table::new(70_001, 3, 2, 0.9), "max_iter=2 extra_trees=true"),
        (Table::new(2500, 150, 3, 0.05), "max_iter=3"),
        (Table::new(2500, 150, 3, 0.05), "max_iter=2 extra_trees=true shared_trees=false"),
        (Table::new(150, 5, 3, 0.5), ""),
    ];
    for (table, settings) in cases {
        let fitted = |data: Examples, cx: Context| {
            let model = learner(settings).early_stopping(false).fit(&data, &cx).unwrap();
            assert!(model.trees()[0].len() > 3, "{settings}");
            AnyModel::from(model).to_bytes().unwrap()
        };
        let expected = fitted(table.dense(), Context::new().with_threads(1));
        let tight = Context::new().with_memory(table.rows.len() * 64 + (1 << 20));
        assert!(fitted(table.dense(), Context::new().with_threads(3)) == expected, "{settings}");
        assert!(fitted(table.sparse(), tight.with_threads(2)) == expected, "{settings}");
    }
}

#[test]
fn a_leaf_has_its_fewest_rows_even_where_counts_wrap() {
    // The only pure leaf has 19 rows, and the other side a count that wraps to 20.
    let rows = 65_536 + 39;
    let features = Features::raw(Vec::from_iter((0..rows).map(|row| f64::from(row < 19))), 1);
    let classes = Vec::from_iter((0..rows).map(|row| u32::from(row < 19)));
    let data = Examples::classified(features.unwrap(), classes).unwrap();
    for (least, nodes) in [(19, 3), (20, 1)] {
        let settings = format!("{EXACT} max_iter=1 early_stopping=false min_samples_leaf={least}");
        assert_eq!(fit(&settings, &data).trees()[0].len(), nodes);
    }
}

#[test]
fn a_constrained_feature_moves_the_score_one_way() {
    let table = Table::new(900, 4, 2, 1.0);
    let is_monotonic = |model: &BoostingModel, column: usize, sign: f64| {
        table.rows[..40].iter().all(|row| {
            let moved = |step: i32| {
                let mut row = row.clone();
                row[column] = f64::from(step) / 10.0;
                row
            };
            let line = Features::raw(Vec::from_iter((-21..28).flat_map(moved)), 4).unwrap();
            let scores = scores(model, &line).into_values();
            scores.is_sorted_by(|a, b| sign * a <= sign * b)
        })
    };
    for settings in ["max_iter=40", "max_iter=40 extra_trees=true", ""] {
        let free = fit(settings, &table.dense());
        let bound = fit(&format!("{settings} monotonic_cst=0x1x-1x0"), &table.dense());
        assert!(!is_monotonic(&free, 1, 1.0) && !is_monotonic(&free, 2, -1.0), "{settings}");
        assert!(is_monotonic(&bound, 1, 1.0) && is_monotonic(&bound, 2, -1.0), "{settings}");
        assert!(!is_monotonic(&bound, 1, -1.0) && !is_monotonic(&bound, 2, 1.0), "{settings}");
    }
}

#[test]
fn only_allowed_features_meet_on_a_path() {
    let table = Table::new(500, 6, 2, 1.0);
    type Rule = fn(u32) -> bool;
    let sets: [(&str, Rule); 3] = [
        ("no_interactions", |used| used.count_ones() == 1),
        ("pairwise", |used| used.count_ones() <= 2),
        ("1x2x0x2x3", |used| [0b11u32, 0b110, 0b111_000].iter().any(|set| used & !set == 0)),
    ];
    for (constraint, is_allowed) in sets {
        let model = fit(&format!("max_iter=20 interaction_cst={constraint}"), &table.dense());
        for (tree, row) in model.trees().iter().flat_map(|t| table.rows.iter().map(move |r| (t, r)))
        {
            let used = path(tree, row).into_iter().fold(0, |used, at| match tree.node(at) {
                Node::Number { feature, .. } | Node::Category { feature, .. } => {
                    used | 1 << feature
                }
                Node::Leaf { .. } => used,
            });
            assert!(is_allowed(used), "{constraint}: {used:b}");
        }
    }
}

#[test]
fn stopping_is_not_fooled_by_copies_within_a_group() {
    // Each group is ten copies of a row whose class is noise.
    let mut random = rand_pcg::Pcg64::seed_from_u64(0);
    let rows = Vec::from_iter((0..200).map(|_| [(); 3].map(|()| random.random::<f64>())));
    let features = Features::raw(Vec::from_iter((0..2000).flat_map(|row| rows[row / 10])), 3);
    let classes = Vec::from_iter((0..2000).map(|row| row / 10 % 2));
    let ungrouped = Examples::classified(features.unwrap(), classes).unwrap();
    let grouped = ungrouped.clone().with_groups(Vec::from_iter((0..2000).map(|row| row / 10)));
    let grouped = grouped.unwrap();
    for settings in
        ["max_iter=60 early_stopping=true", "max_leaf_nodes=30 extra_trees=false learning_rate=0.3"]
    {
        let loss =
            |data| fit(settings, data).describe().fact("validation_loss").unwrap().as_number();
        assert!(loss(&ungrouped).unwrap() < 0.2 && loss(&grouped).unwrap() > 0.6, "{settings}");
    }
}

#[test]
fn a_sweep_over_the_rounds_equals_refitting_bit_for_bit() {
    let table = Table::new(300, 5, 3, 0.8);
    let data = table.dense();
    let splits = [Split::new((0..300).collect(), (0..300).collect())];
    for settings in ["", "shared_trees=false early_stopping=true n_iter_no_change=2"] {
        let candidates = [40, 1, 7, 7].map(|rounds| learner(settings).max_iter(rounds));
        assert!(candidates[0].shares_work_with(&candidates[1]));
        let found = Mutex::new(Vec::new());
        let keep = |trial| {
            found.lock().unwrap().push(trial);
            ControlFlow::Continue(())
        };
        let request = Sweep::new(&candidates, &data, &splits).unwrap();
        GradientBoosting::sweep(&request, &Context::new(), &keep).unwrap();
        let trials = found.into_inner().unwrap();
        assert_eq!(trials.len(), 4);
        for trial in trials {
            let model = candidates[trial.candidate].fit(&data, &Context::new()).unwrap();
            assert!(trial.outcome.unwrap().test.scores == scores(&model, data.features()));
        }
    }
}

#[test]
fn the_commonest_of_very_many_categories_are_told_apart() {
    // Categories 0 to 99 have 20 rows each, and 900 others have one.
    let categories = Vec::from_iter((0..2000).map(|row| row % 100).chain(100..1000u32));
    let features = Features::raw(Vec::from_iter(categories.iter().map(|&c| f64::from(c))), 1);
    let classes = Vec::from_iter(categories.iter().map(|category| category % 2));
    let data = Examples::classified(features.unwrap().with_categories([0]).unwrap(), &classes[..]);
    let data = data.unwrap();
    let predicted = fit("max_iter=20", &data).predict(data.features(), &Context::new()).unwrap();
    assert_eq!(predicted.classes[..2000], classes[..2000]);
    assert!(
        predicted.scores.values()[2200..].iter().all(|&s| s == predicted.scores.values()[2899])
    );
}

#[test]
fn awkward_tables_and_extreme_settings_give_finite_scores() {
    let settings = [
        "",
        "max_iter=30 learning_rate=1e300 l2_regularization=0 min_samples_leaf=1",
        "max_iter=3 l2_regularization=1e300 subsample=1e-9 max_features=1e-9 max_bins=2",
        "max_iter=3 min_samples_leaf=2e9 early_stopping=true extra_trees=true",
    ];
    for (rows, filled, scale) in [(4, 1.0, 1.0), (9, 0.0, 1e-200), (40, 0.5, 1e200), (65, 1.0, 1.0)]
    {
        let mut table = Table::new(rows, 3, 3, filled);
        table.classes[..2].copy_from_slice(&[0, 2]);
        table.weights.iter_mut().for_each(|weight| *weight *= scale);
        table.weights[2] *= 1e-30;
        let one_group = table.dense().with_groups(vec![0; rows]).unwrap();
        let cases = settings.iter().flat_map(|&s| [(s, table.dense()), (s, table.sparse())]);
        for (settings, data) in cases.chain([("", one_group)]) {
            let model = AnyModel::from(fit(settings, &data));
            let model = AnyModel::from_bytes(&model.to_bytes().unwrap()).unwrap();
            let predicted = model.predict(data.features(), &Context::new()).unwrap();
            let probabilities = predicted.probabilities.unwrap().into_values();
            assert!(probabilities.iter().all(|p| p.is_finite()), "{rows} rows, {settings}");
        }
    }
}

#[test]
fn progress_rises_to_the_end_and_cancellation_stops_a_fit_midway() {
    let data = Table::new(200, 4, 2, 1.0).dense();
    for settings in ["", "max_iter=50"] {
        let seen = Arc::new(Mutex::new(Vec::new()));
        let log = seen.clone();
        let cx = Context::new().with_threads(1);
        let cx = cx.with_progress(move |progress| log.lock().unwrap().push(progress.done));
        learner(settings).fit(&data, &cx).unwrap();
        let seen = seen.lock().unwrap();
        assert!(seen.len() > 10 && seen.is_sorted() && seen.last() == Some(&1.0), "{settings}");

        let cancel = Cancel::default();
        let cx = Context::new().with_cancel(cancel.clone()).with_progress(move |_| cancel.cancel());
        assert!(matches!(learner(settings).fit(&data, &cx), Err(Error::Cancelled)));
    }
}

#[test]
fn settings_that_do_not_suit_the_data_are_refused() {
    let cases = [
        (2, "max_bins=256", "255"),
        (2, "monotonic_cst=0x1", "3 features"),
        (2, "monotonic_cst=1x0x0", "categorical"),
        (3, "monotonic_cst=0x1x0", "two classes"),
        (2, "interaction_cst=1x4", "past"),
        (2, "max_iter=5 early_stopping=true validation_fraction=50", "none of the 50"),
    ];
    for (classes, settings, cause) in cases {
        let refusal =
            learner(settings).fit(&Table::new(50, 3, classes, 1.0).dense(), &Context::new());
        assert!(
            matches!(refusal, Err(Error::Parameter(text)) if text.contains(cause)),
            "{settings}"
        );
    }
    let data = Table::new(500, 3, 2, 1.0).dense();
    for (settings, bytes) in [("", 1000), ("max_iter=2e9", 20_000)] {
        let refusal = learner(settings).fit(&data, &Context::new().with_memory(bytes));
        assert!(matches!(refusal, Err(Error::Input(text)) if text.contains("memory budget")));
    }
}

#[test]
fn a_damaged_model_of_categories_is_refused_or_harmless() {
    let table = Table::new(80, 3, 3, 0.9);
    let bytes = AnyModel::from(fit("max_iter=2 max_leaf_nodes=5", &table.dense())).to_bytes();
    let cx = Context::new().with_threads(1);
    crate::damage::check(&bytes.unwrap(), AnyModel::from_bytes, |model| {
        model.describe();
        _ = [table.dense(), table.sparse()].map(|data| model.predict(data.features(), &cx));
    });
}
