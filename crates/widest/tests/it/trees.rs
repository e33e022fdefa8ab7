//! Trees and forests, against searches that try everything.

use std::ops::ControlFlow;
use std::sync::Mutex;

use rand::{RngExt, SeedableRng};
use widest::catalog::{self, AnyLearner, AnyModel};
use widest::learn::{Description, Split, Sweep, Value};
use widest::models::trees::{Criterion, DecisionTree, RandomForest};
use widest::{Context, Error, Examples, Features, Learner, Predictor};

fn random(seed: u64) -> rand_pcg::Pcg64 {
    rand_pcg::Pcg64::seed_from_u64(seed)
}

fn array<'a>(description: &'a Description, name: &str) -> &'a [f64] {
    &description.array(name).unwrap().values
}

fn learner(recipe: &str) -> AnyLearner {
    let mut parts = recipe.split(' ');
    let mut learner = catalog::find(parts.next().unwrap()).unwrap().learner();
    for (name, value) in parts.map(|part| part.split_once('=').unwrap()) {
        learner.settings_mut().set(name, Value::parse(value)).unwrap();
    }
    learner
}

/// Noisy classes on weighted rows, with blanks, and categories in column 0. A value is zero unless
/// a draw falls within `filled`. The same rows come dense, then sparse.
fn mixed(rows: usize, columns: usize, filled: f64) -> [Examples<'static>; 2] {
    let mut random = random(rows as u64);
    let codes = Vec::from_iter((0..rows).map(|_| random.random_range(0..6u32)));
    let (mut dense, mut starts, mut indices, mut values) = (vec![], vec![0], vec![], vec![]);
    for &class in &codes {
        for column in 0..columns as u32 {
            let value = match random.random_range(0..10) {
                _ if !random.random_bool(filled) => 0.0,
                0 => f64::NAN,
                _ if column == 0 => f64::from(class * 2 + random.random_range(0..4)),
                _ if column % 3 == 0 => f64::from(class % 2 + random.random_range(0..3)) - 1.0,
                _ => random.random_range(-2.0..2.0) + f64::from(class == column % 6),
            };
            dense.push(value);
            if value != 0.0 {
                indices.push(column);
                values.push(value);
            }
        }
        starts.push(values.len());
    }
    let weights = Vec::from_iter((0..rows).map(|_| random.random_range(0.5..2.0)));
    [Features::raw(dense, columns), Features::raw_sparse(starts, indices, values, columns)].map(
        |x| {
            let features = x.unwrap().with_categories([0]).unwrap();
            Examples::classified(features, codes.clone())
                .unwrap()
                .with_weights(&weights[..])
                .unwrap()
        },
    )
}

/// The impurity of some (class, weight) pairs, times their weight.
fn cost(rows: &[(u32, f64)], criterion: Criterion) -> f64 {
    let mut totals = [0.0; 16];
    rows.iter().for_each(|&(class, weight)| totals[class as usize] += weight);
    let all: f64 = totals.iter().sum();
    let term = |&own: &f64| match criterion {
        Criterion::Gini => own * (1.0 - own / all),
        _ => -own * (own / all).log2(),
    };
    totals.iter().filter(|&&own| own > 0.0).map(term).sum()
}

#[test]
fn a_split_is_the_best_of_all_thresholds_and_all_sets() {
    for seed in 0..240 {
        let mut random = random(seed);
        let (is_category, classes) = (seed % 2 == 0, [2, 3, 7, 14][random.random_range(0..4)]);
        let criterion = [Criterion::Gini, Criterion::Entropy][random.random_range(0..2)];
        // Many categories are divided exactly for two classes only.
        let many = is_category && classes == 2 && random.random_bool(0.5);
        let (levels, least) = if many { (9, 1) } else { (7, [1, 9][random.random_range(0..2)]) };
        let (count, levels) =
            (random.random_range(30..90), if seed % 4 == 1 { 1000 } else { levels });
        let mut draw = |row: u32| {
            let value = f64::from(random.random_range(0..levels));
            let value = if seed % 3 == 0 && random.random_bool(0.2) { f64::NAN } else { value };
            (value, (row % classes, random.random_range(0.1..3.0)))
        };
        let (values, rows): (Vec<f64>, Vec<_>) = (0..count).map(&mut draw).unzip();

        let cost_of = |goes_left: &dyn Fn(f64) -> bool| {
            let side = |left: bool| {
                let own = values.iter().zip(&rows).filter(|(x, _)| goes_left(**x) == left);
                Vec::from_iter(own.map(|(_, row)| *row))
            };
            let sides = [side(true), side(false)];
            let allowed = sides.iter().all(|side| side.len() >= least);
            if allowed { sides.iter().map(|side| cost(side, criterion)).sum() } else { f64::MAX }
        };
        let mut best = f64::MAX;
        for blank in [false, true] {
            for set in 0..if is_category { 1 << levels } else { 0 } {
                best = best
                    .min(cost_of(&|x| if x.is_nan() { blank } else { set >> x as u32 & 1 == 1 }));
            }
            for &threshold in &values[..if is_category { 0 } else { values.len() }] {
                best = best.min(cost_of(&|x| if x.is_nan() { blank } else { x <= threshold }));
            }
        }

        let features = Features::raw(&values[..], 1).unwrap();
        let features = features.with_categories(is_category.then_some(0)).unwrap();
        let (codes, weights): (Vec<_>, Vec<_>) = rows.iter().copied().unzip();
        let data = Examples::classified(features, codes).unwrap().with_weights(weights).unwrap();
        let stump = DecisionTree::new().criterion(criterion).max_depth(1).min_samples_leaf(least);
        let cx = Context::new().with_threads(1);
        let model = stump.fit(&data, &cx).unwrap();
        // The leaves are told apart by what the model predicts, so prediction is checked too.
        let said = |x: f64| model.predict(&Features::raw(vec![x], 1).unwrap(), &cx).unwrap();
        let first = said(values[0]);
        let found = cost_of(&|x| said(x) == first);
        assert!((found - best).abs() < 1e-9, "seed {seed}: {found} against {best}");
    }
}

#[test]
fn what_training_never_saw_goes_with_most_of_the_weight() {
    let cx = Context::new();
    for heavy in [0, 1] {
        for categories in [None, Some(0)] {
            let features = Features::raw(vec![0.0, 1.0], 1).unwrap().with_categories(categories);
            let data = Examples::classified(features.unwrap(), [0, 1]).unwrap();
            let data = data.with_weights([[3.0, 1.0], [1.0, 3.0]][heavy as usize]).unwrap();
            let model = DecisionTree::new().fit(&data, &cx).unwrap();
            let unseen = vec![f64::NAN, if categories.is_some() { 7.0 } else { f64::NAN }];
            let said = model.predict(&Features::raw(unseen, 1).unwrap(), &cx).unwrap();
            assert_eq!(said.classes, [heavy; 2]);
        }
    }
}

#[test]
fn sparse_rows_give_the_trees_of_dense_ones() {
    let cx = Context::new();
    for (data, recipe) in [
        (mixed(700, 60, 0.06), "tree"),
        (mixed(700, 60, 0.06), "tree criterion=entropy min_samples_leaf=3"),
        (mixed(700, 60, 0.06), "forest n_estimators=4 max_bins=8 oob_score=true"),
        (mixed(300, 9, 0.7), "forest n_estimators=4 max_bins=none"),
        // Enough codes to be kept by row as well.
        (mixed(2000, 300, 0.05), "forest n_estimators=2"),
    ] {
        let [dense, sparse] = data.each_ref().map(|own| learner(recipe).fit(own, &cx).unwrap());
        let said = dense.predict(data[0].features(), &cx).unwrap();
        assert!(said == sparse.predict(data[1].features(), &cx).unwrap(), "{recipe}");
        assert_eq!(dense.describe().facts, sparse.describe().facts, "{recipe}");
    }
}

#[test]
fn shared_trees_are_cut_to_what_each_candidate_would_grow() {
    let ([data, _], cx) = (mixed(250, 8, 0.8), Context::new().with_seed(3));
    let splits = [Split::new((0..250).collect(), (0..250).collect())];
    let limits = "max_depth=3 max_depth=6 min_samples_split=20 min_impurity_decrease=0.004 \
                  ccp_alpha=0.006 ccp_alpha=0";
    for models in [
        &["tree", "tree max_features=3", "tree max_leaf_nodes=25"][..],
        &[
            "forest n_estimators=5",
            "forest n_estimators=2",
            "forest n_estimators=3 max_leaf_nodes=9",
        ],
    ] {
        let each = |model| limits.split(' ').map(move |limit| learner(&format!("{model} {limit}")));
        let (candidates, trials) =
            (Vec::from_iter(models.iter().flat_map(each)), Mutex::new(vec![]));
        assert!(candidates[0].shares_work_with(&candidates[5]));
        let keep = |trial| {
            trials.lock().unwrap().push(trial);
            ControlFlow::Continue(())
        };
        AnyLearner::sweep(&Sweep::new(&candidates, &data, &splits).unwrap(), &cx, &keep).unwrap();
        let trials = trials.into_inner().unwrap();
        assert_eq!(trials.len(), candidates.len());
        for trial in trials {
            let model = candidates[trial.candidate].fit(&data, &cx).unwrap();
            let refitted = model.predict(data.features(), &cx).unwrap();
            assert!(trial.outcome.unwrap().test == refitted, "candidate {}", trial.candidate);
        }
    }
}

#[test]
fn a_very_deep_tree_needs_no_stack() {
    // Classes that alternate along a line are peeled off a row at a time.
    let rows = 4000;
    let features = Features::dense(Vec::from_iter((0..rows).map(f64::from)), 1).unwrap();
    let codes = Vec::from_iter((0..rows).map(|row| row % 2));
    let data = Examples::classified(features, &codes[..]).unwrap();
    let work = move || {
        let cx = Context::new().with_threads(1);
        let tree = DecisionTree::new().fit(&data, &cx).unwrap();
        assert!(tree.rules(&[], &[], &[]).unwrap().to_string().contains("[3999] feature 0"));
        let model = AnyLearner::from(DecisionTree::new().ccp_alpha(1e-9)).fit(&data, &cx).unwrap();
        let model = AnyModel::from_bytes(&model.to_bytes().unwrap()).unwrap();
        assert_eq!(model.describe().fact("depth"), Some(&Value::Number(3999.0)));
        assert_eq!(model.predict(data.features(), &cx).unwrap().classes, codes);
    };
    std::thread::Builder::new().stack_size(96 << 10).spawn(work).unwrap().join().unwrap();
}

#[test]
fn duplicates_constants_and_extreme_numbers_give_a_tree() {
    let cx = Context::new();
    let fit = |values: &[f64], weight: f64| {
        let data = Examples::classified(Features::raw(values, 1).unwrap(), [0, 1, 1, 0]).unwrap();
        let data = data.with_weights([weight; 4]).unwrap();
        RandomForest::new().n_estimators(3).fit(&data, &cx)?;
        let model = DecisionTree::new().fit(&data, &cx)?;
        Ok(model.predict(data.features(), &cx)?.probabilities.unwrap().column(1))
    };
    for weight in [1e-300, 1.0, 1e300] {
        assert_eq!(fit(&[5.0; 4], weight).unwrap(), [0.5; 4]);
        assert_eq!(fit(&[f64::NAN; 4], weight).unwrap(), [0.5; 4]);
        assert_eq!(fit(&[0.0, -0.0, 1.0, 1.0], weight).unwrap(), [0.5; 4]);
        for values in
            [[f64::MIN, 0.0, f64::MAX.next_down(), f64::MAX], [0.0, 5e-324, 1.0, 1f64.next_up()]]
        {
            assert_eq!(fit(&values, weight).unwrap(), [0.0, 1.0, 1.0, 0.0]);
        }
    }
    assert!(matches!(fit(&[1.0; 4], f64::MAX), Err(Error::Input(_))));
}

#[test]
fn out_of_bag_answers_come_from_trees_that_lack_the_row() {
    // A tree gives a row's class no share unless it drew that row, the only one of its class.
    let features = Features::dense(Vec::from_iter((0..40).map(f64::from)), 1).unwrap();
    let (data, cx) =
        (Examples::classified(features, Vec::from_iter(0..40)).unwrap(), Context::new());
    for (trees, warnings) in [(60, 0), (2, 1)] {
        let model =
            RandomForest::new().n_estimators(trees).oob_score(true).fit(&data, &cx).unwrap();
        let description = model.describe();
        assert_eq!(description.fact("oob_score"), Some(&Value::Number(0.0)));
        assert_eq!(model.warnings().len(), warnings);
        let drawn = model.predict(data.features(), &cx).unwrap().probabilities.unwrap();
        for (row, shares) in array(&description, "oob_probabilities").chunks(40).enumerate() {
            let total = f64::from(drawn.row(row)[row] < 1.0);
            assert!(shares[row] == 0.0 && (shares.iter().sum::<f64>() - total).abs() < 1e-12);
        }
    }
}

#[test]
fn a_bootstrap_draws_rows_in_proportion_to_their_weights() {
    let (features, cx) = (Features::dense(vec![1.0; 200], 1).unwrap(), Context::new());
    let data =
        Examples::classified(features, Vec::from_iter((0..200).map(|row| u32::from(row < 50))));
    let weights = Vec::from_iter((0..200).map(|row| if row < 50 { 12.0 } else { 1.0 }));
    let data = data.unwrap().with_weights(weights).unwrap();
    for (weighting, share) in
        [("none", 0.8), ("6x1", 0.4), ("balanced", 0.5), ("balanced_subsample", 0.5)]
    {
        let model = learner(&format!("forest class_weight={weighting}")).fit(&data, &cx).unwrap();
        let said = model.predict(data.features(), &cx).unwrap().probabilities.unwrap();
        // Over 20,000 draws the standard deviation is at most 0.0036.
        assert!((said.row(0)[1] - share).abs() < 0.015, "{weighting}");
    }
}

#[test]
fn settings_that_conflict_and_trees_past_the_budget_are_refused() {
    let [data, _] = mixed(250, 8, 0.8);
    for recipe in ["forest bootstrap=false oob_score=true", "tree min_weight_fraction_leaf=0.6"] {
        assert!(matches!(learner(recipe).fit(&data, &Context::new()), Err(Error::Parameter(_))));
    }
    for recipe in ["forest", "forest n_estimators=2e9"] {
        let refusal = learner(recipe).fit(&data, &Context::new().with_memory(1 << 18));
        assert!(matches!(refusal, Err(Error::Input(text)) if text.contains("memory budget")));
    }
}

#[test]
fn damaged_categories_and_out_of_bag_rows_are_refused_or_harmless() {
    let (data, cx) = (mixed(60, 2, 0.9), Context::new().with_threads(1));
    for recipe in ["tree", "forest n_estimators=3 oob_score=true"] {
        let bytes = learner(recipe).fit(&data[0], &cx).unwrap().to_bytes().unwrap();
        crate::damage::check(&bytes, AnyModel::from_bytes, |model| {
            model.describe();
            model
                .downcast()
                .map(|tree| widest::models::trees::TreeModel::rules(tree, &[], &[], &[]));
            _ = data.each_ref().map(|own| model.predict(own.features(), &cx));
        });
    }
}

#[test]
fn a_model_of_hashed_indices_is_as_small_as_its_columns_in_use() {
    let cx = Context::new().with_memory(1 << 22);
    let fit = |recipe: &str, first: u32| {
        let starts = Vec::from_iter((0..=50).map(|row| 2 * row));
        let indices = (0..50).flat_map(|row| [first + row % 7, first + 7 + row % 11]);
        let (indices, width) = (Vec::from_iter(indices), first as usize + 18);
        let features = Features::sparse(starts, indices, vec![1.0; 100], width).unwrap();
        let data = Examples::classified(features, Vec::from_iter((0..50).map(|row| row % 7 / 4)));
        let data = data.unwrap();
        let model = learner(recipe).fit(&data, &cx).unwrap();
        (model.to_bytes().unwrap().len(), model.predict(data.features(), &cx).unwrap())
    };
    for recipe in ["tree", "forest max_features=4"] {
        let [(low_bytes, low), (high_bytes, high)] = [0, 1 << 24].map(|first| fit(recipe, first));
        assert!(low == high && high_bytes <= low_bytes + 16, "{recipe}");
    }
}
