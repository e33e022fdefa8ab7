//! What every entry of the catalog must do. A new model is tested here by being listed there.

use std::ops::ControlFlow;
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};

use rand::{RngExt, SeedableRng};
use widest::catalog::{self, AnyLearner, AnyModel, Entry};
use widest::data::Target;
use widest::learn::{Fold, Split, Splitter, Sweep, Trial, Value};
use widest::{Cancel, Context, Error, Examples, Features, Learner, Prediction, Predictor};

use crate::damage;

const COLUMNS: usize = 6;

/// Their answers depend on the order of rows, so a weight only resembles a repeat.
const STOCHASTIC: &[&str] = &["perceptron", "mlp"];

/// Rows of overlapping classes, a third of whose values are zero.
#[derive(Clone)]
struct Sample {
    values: Vec<f64>,
    codes: Vec<u32>,
    classes: usize,
    classifies: bool,
}

impl Sample {
    fn new(entry: &Entry, rows: usize, classes: usize) -> Self {
        let mut random = rand_pcg::Pcg64::seed_from_u64((rows + classes) as u64);
        let codes: Vec<u32> = (0..rows).map(|row| (row % classes) as u32).collect();
        let mut value = |at: usize| {
            let shift = f64::from(at % COLUMNS == codes[at / COLUMNS] as usize);
            if random.random_bool(0.33) {
                0.0
            } else {
                random.random_range(-1.0..1.0) + 1.5 * shift
            }
        };
        let values = (0..rows * COLUMNS).map(&mut value).collect();
        Self { values, codes, classes, classifies: entry.classifies() }
    }

    fn select(&self, rows: &[usize]) -> Self {
        let values = rows.iter().flat_map(|row| &self.values[row * COLUMNS..][..COLUMNS]);
        let codes = rows.iter().map(|&row| self.codes[row]).collect();
        Self { values: values.copied().collect(), codes, ..*self }
    }

    fn dense(&self) -> Features<'static> {
        Features::dense(self.values.clone(), COLUMNS).unwrap()
    }

    fn sparse(&self) -> Features<'static> {
        let stored: Vec<_> = (0..self.values.len()).filter(|&at| self.values[at] != 0.0).collect();
        let start = |row: usize| stored.partition_point(|&at| at < row * COLUMNS);
        let starts = Vec::from_iter((0..=self.codes.len()).map(start));
        let indices = Vec::from_iter(stored.iter().map(|at| (at % COLUMNS) as u32));
        let values = Vec::from_iter(stored.iter().map(|&at| self.values[at]));
        Features::sparse(starts, indices, values, COLUMNS).unwrap()
    }

    fn with(&self, features: Features<'static>) -> Examples<'static> {
        let target = match self.classifies {
            true => Target::Classes { codes: self.codes.clone(), count: self.classes },
            false => Target::Values(self.codes.iter().map(|&code| code.into()).collect()),
        };
        Examples::new(features, target).unwrap()
    }

    fn examples(&self) -> Examples<'static> {
        self.with(self.dense())
    }
}

fn with(mut learner: AnyLearner, name: &str, value: impl Into<Value>) -> AnyLearner {
    if learner.settings().get(name).is_some() {
        learner.settings_mut().set(name, value).unwrap();
    }
    learner
}

/// An entry's learner, quick if it is stochastic and otherwise exact.
fn learner(entry: &Entry) -> AnyLearner {
    match STOCHASTIC.contains(&entry.name()) {
        true => with(with(entry.learner(), "max_iter", 15.0), "hidden_layer_sizes", 8.0),
        false if entry.name() == "forest" => with(entry.learner(), "n_estimators", 7.0),
        false if entry.name() == "boosting" => with(entry.learner(), "max_iter", 12.0),
        false if entry.name() == "mixture" => with(entry.learner(), "n_components", 3.0),
        false => with(with(entry.learner(), "tol", 1e-9), "max_iter", 100_000.0),
    }
}

/// Calls `check` for each entry on two classes and on three.
fn for_each_case(rows: usize, check: impl Fn(&str, AnyLearner, Sample)) {
    assert!(!catalog::entries().is_empty());
    for entry in catalog::entries() {
        for classes in [2, 3] {
            let case = format!("{} on {classes} classes", entry.name());
            check(&case, learner(entry), Sample::new(entry, rows, classes));
        }
    }
}

fn fit_predict(learner: &AnyLearner, data: &Examples, test: &Features) -> Prediction {
    let cx = Context::new();
    learner.fit(data, &cx).unwrap().predict(test, &cx).unwrap()
}

#[track_caller]
fn assert_close(case: &str, a: &Prediction, b: &Prediction) {
    let numbers = |p: &Prediction| {
        let probabilities = p.probabilities.iter().flat_map(|matrix| matrix.values());
        p.scores.values().iter().chain(probabilities).copied().collect::<Vec<_>>()
    };
    assert_eq!(numbers(a).len(), numbers(b).len(), "{case}");
    for (x, y) in numbers(a).into_iter().zip(numbers(b)) {
        assert!(x == y || (x - y).abs() <= 1e-4 * (1.0 + x.abs()), "{case}: {x} against {y}");
    }
}

fn run(request: &Sweep<AnyLearner>, cx: &Context) -> Vec<Trial> {
    let trials = Mutex::new(Vec::new());
    let keep = |trial| {
        trials.lock().unwrap().push(trial);
        ControlFlow::Continue(())
    };
    AnyLearner::sweep(request, cx, &keep).unwrap();
    let mut trials = trials.into_inner().unwrap();
    trials.sort_by_key(|trial| (trial.split, trial.candidate));
    trials
}

/// Three values of the last default axis by two of each other, which is where work is shared.
fn candidates(learner: &AnyLearner, data: &Examples) -> Vec<AnyLearner> {
    let mut candidates = vec![learner.clone()];
    for (at, axis) in learner.default_grid(data).iter().rev().enumerate() {
        let middle = axis.values.len().saturating_sub(2) / 2;
        let values = axis.values[middle..].iter().take(if at == 0 { 3 } else { 2 });
        let set =
            |own: AnyLearner| values.clone().map(move |v| with(own.clone(), &axis.name, v.clone()));
        candidates = candidates.into_iter().flat_map(set).collect();
    }
    candidates
}

fn splits(data: &Examples) -> Vec<Split> {
    let cx = Context::new();
    let [folds, resample] =
        [Splitter::folds(2), Splitter::bootstrap(1)].map(|s| s.split(data, &cx));
    let mut splits = [folds.unwrap(), resample.unwrap()].concat();
    splits.extend(Splitter::leave_one_out().split(data, &cx).unwrap().into_iter().take(3));
    splits
}

#[test]
fn a_sweep_equals_refitting() {
    for_each_case(60, |case, learner, sample| {
        let (data, cx) = (sample.examples(), Context::new());
        let (candidates, splits) = (candidates(&learner, &data), splits(&data));
        let parts = |at: usize| [&splits[at].train, &splits[at].test].map(|r| sample.select(r));
        let prepare = |at: usize| Ok(Fold::new(parts(at)[0].examples(), parts(at)[1].dense()));
        let shared = Sweep::new(&candidates, &data, &splits).unwrap();
        let prepared = Sweep::prepared(&candidates, splits.len(), &prepare);
        let [shared, prepared] =
            [shared, prepared].map(|r| run(&r.with_training_predictions(true), &cx));
        assert_eq!([shared.len(), prepared.len()], [candidates.len() * splits.len(); 2], "{case}");
        for (shared, prepared) in shared.into_iter().zip(prepared) {
            let case = format!("{case}, candidate {}, split {}", shared.candidate, shared.split);
            let [train, test] = parts(shared.split);
            let model = candidates[shared.candidate].fit(&train.examples(), &cx).unwrap();
            let [on_train, on_test] =
                [train, test].map(|s| model.predict(&s.dense(), &cx).unwrap());
            for outcome in [shared.outcome.unwrap(), prepared.outcome.unwrap()] {
                assert_close(&case, &outcome.test, &on_test);
                assert_close(&case, &outcome.train.unwrap(), &on_train);
            }
        }
    });
}

#[test]
fn a_sweep_reports_only_the_pairs_asked_for_and_stops_when_told() {
    for_each_case(40, |case, learner, sample| {
        let (data, cx) = (sample.examples(), Context::new().with_threads(1));
        let (candidates, splits) = (candidates(&learner, &data), splits(&data));
        let request = || Sweep::new(&candidates, &data, &splits).unwrap();
        let pairs = [(candidates.len() - 1, 0), (0, 2)];
        let trials = run(&request().only(pairs), &cx);
        assert_eq!(Vec::from_iter(trials.iter().map(|t| (t.candidate, t.split))), pairs, "{case}");

        let count = AtomicUsize::new(0);
        let stop = |_| ControlFlow::Break(_ = count.fetch_add(1, Ordering::Relaxed));
        AnyLearner::sweep(&request(), &cx, &stop).unwrap();
        assert_eq!(count.into_inner(), 1, "{case}");
    });
}

#[test]
fn the_bits_do_not_depend_on_the_threads() {
    for_each_case(300, |case, learner, sample| {
        let learner = with(with(learner, "tol", 1e-3), "probability", true);
        let data = sample.examples();
        let (candidates, splits) = (candidates(&learner, &data), splits(&data));
        let [one, two] = [1, 2].map(|threads| {
            let cx = Context::new().with_threads(threads).with_seed(7);
            let model = learner.fit(&data, &cx).unwrap();
            let few = &candidates[..candidates.len().min(2)];
            let trials = run(&Sweep::new(few, &data, &splits[..2]).unwrap(), &cx).into_iter();
            let swept: Vec<_> = trials.map(|trial| trial.outcome.unwrap().test).collect();
            (model.to_bytes().unwrap(), model.predict(data.features(), &cx).unwrap(), swept)
        });
        assert!(one == two, "{case}");
    });
}

#[test]
fn a_reloaded_model_is_the_same_model() {
    for_each_case(60, |case, learner, sample| {
        let (learner, cx) = (with(learner, "probability", true), Context::new());
        for features in [sample.dense(), sample.sparse()] {
            let model = learner.fit(&sample.with(features.clone()), &cx).unwrap();
            let bytes = model.to_bytes().unwrap();
            let reloaded = AnyModel::from_bytes(&bytes).unwrap();
            let [before, after] = [&model, &reloaded].map(|m| m.predict(&features, &cx).unwrap());
            assert!(before == after && reloaded.to_bytes().unwrap() == bytes, "{case}");
            let [before, after] = [&model, &reloaded].map(|m| format!("{:?}", m.describe()));
            assert_eq!(before, after, "{case}");
        }
    });
}

#[test]
fn damaged_bytes_are_refused_or_harmless() {
    for_each_case(24, |_, learner, sample| {
        let cx = Context::new().with_threads(1);
        for features in [sample.dense(), sample.sparse()] {
            let model = with(learner.clone(), "probability", true).fit(&sample.with(features), &cx);
            damage::check(&model.unwrap().to_bytes().unwrap(), AnyModel::from_bytes, |model| {
                model.describe();
                _ = [sample.dense(), sample.sparse()].map(|rows| model.predict(&rows, &cx));
            });
        }
    });
}

#[test]
fn dense_equals_sparse() {
    for_each_case(60, |case, learner, sample| {
        let expected = fit_predict(&learner, &sample.examples(), &sample.dense());
        for train in [sample.dense(), sample.sparse()] {
            for test in [sample.dense(), sample.sparse()] {
                assert_close(
                    case,
                    &fit_predict(&learner, &sample.with(train.clone()), &test),
                    &expected,
                );
            }
        }
    });
}

#[test]
fn a_weight_equals_repeats() {
    for_each_case(45, |case, learner, sample| {
        // The blend validates on folds, and copies of a row would fall into several.
        if STOCHASTIC.contains(&learner.name()) || learner.name() == "auto" {
            return;
        }
        // A bootstrap draws other rows when there are more of them.
        let learner = with(with(learner, "bootstrap", false), "subsample", 1.0);
        // The fewest rows in a leaf are counted, and not weighed.
        let learner = with(learner, "min_samples_leaf", 1.0);
        let copies = |row: usize| 1 + row * row % 4 + usize::from(sample.codes[row] == 0);
        let weights = Vec::from_iter((0..45).map(|row| copies(row) as f64));
        let rows = Vec::from_iter((0..45).flat_map(|row| std::iter::repeat_n(row, copies(row))));
        let weighted = sample.examples().with_weights(weights).unwrap();
        for learner in [learner.clone(), with(learner, "class_weight", "balanced")] {
            let repeated = fit_predict(&learner, &sample.select(&rows).examples(), &sample.dense());
            assert_close(case, &fit_predict(&learner, &weighted, &sample.dense()), &repeated);
        }
    });
}

#[test]
fn a_row_of_zero_weight_has_no_say() {
    for_each_case(50, |case, learner, sample| {
        let weights = Vec::from_iter((0..50).map(|row| f64::from(row % 5 != 0)));
        let fit = |own: &Sample| {
            fit_predict(
                &learner,
                &own.examples().with_weights(weights.clone()).unwrap(),
                &sample.dense(),
            )
        };
        let mut spoilt = sample.clone();
        for row in (0..50).step_by(5) {
            spoilt.codes[row] = 0;
            spoilt.values[row * COLUMNS..][..COLUMNS].fill(40.0);
        }
        assert_close(case, &fit(&spoilt), &fit(&sample));
        if !STOCHASTIC.contains(&learner.name()) {
            let kept = sample.select(&Vec::from_iter((0..50).filter(|row| row % 5 != 0)));
            assert_close(
                case,
                &fit(&sample),
                &fit_predict(&learner, &kept.examples(), &sample.dense()),
            );
        }
    });
}

#[test]
fn predictions_have_the_documented_shape() {
    for_each_case(45, |case, learner, sample| {
        let none = fit_predict(&learner, &sample.examples(), &sample.select(&[]).dense());
        assert_eq!(none.scores.rows(), 0, "{case}");
        for learner in [learner.clone(), with(learner, "probability", true)] {
            let prediction = fit_predict(&learner, &sample.examples(), &sample.dense());
            let columns = if sample.classifies && sample.classes > 2 { sample.classes } else { 1 };
            assert_eq!(
                (prediction.scores.rows(), prediction.scores.columns()),
                (45, columns),
                "{case}"
            );
            assert!(prediction.scores.values().iter().all(|score| score.is_finite()), "{case}");
            // A one-class SVM has probabilities only with five rows on each side of its boundary.
            if learner.name() != "one-class-svm" {
                let promised = learner.has_probabilities();
                assert_eq!(prediction.probabilities.is_some(), promised, "{case}");
            }
            if !sample.classifies {
                continue;
            }
            let Some(probabilities) = &prediction.probabilities else { continue };
            for (row, &class) in prediction.classes.iter().enumerate() {
                let row = probabilities.row(row);
                assert!((row.iter().sum::<f64>() - 1.0).abs() < 1e-6, "{case}");
                assert!(row.iter().all(|&p| (0.0..=row[class as usize]).contains(&p)), "{case}");
            }
        }
    });
}

#[test]
fn an_absent_class_keeps_its_column_and_is_never_predicted() {
    for entry in catalog::entries().iter().filter(|entry| entry.classifies()) {
        for (classes, absent) in [(3, 0), (3, 1), (4, 3)] {
            let case = format!("{} without class {absent} of {classes}", entry.name());
            let (sample, learner) =
                (Sample::new(entry, 48, classes), with(learner(entry), "probability", true));
            let present = |row: &usize| sample.codes[*row] != absent as u32;
            let without = sample.select(&Vec::from_iter((0..48).filter(present))).examples();
            let weights = Vec::from_iter((0..48).map(|row| f64::from(present(&row))));
            for data in [without, sample.examples().with_weights(weights).unwrap()] {
                let prediction = fit_predict(&learner, &data, &sample.dense());
                assert!(!prediction.classes.contains(&(absent as u32)), "{case}");
                assert_eq!(prediction.scores.columns(), classes, "{case}");
                assert_eq!(prediction.scores.column(absent), [f64::NEG_INFINITY; 48], "{case}");
                let probabilities = prediction.probabilities.map(|own| own.column(absent));
                assert!(probabilities.is_none_or(|own| own == [0.0; 48]), "{case}");
            }
        }
    }
}

#[test]
fn cancellation_stops_a_fit_and_a_sweep() {
    for_each_case(60, |case, learner, sample| {
        let (data, cancel) = (sample.examples(), Cancel::default());
        let cx = Context::new().with_threads(1).with_cancel(cancel.clone());
        let (candidates, splits) = (candidates(&learner, &data), splits(&data));
        let request = Sweep::new(&candidates, &data, &splits).unwrap();
        let swept = AnyLearner::sweep(&request, &cx, &|_| {
            cancel.cancel();
            ControlFlow::Continue(())
        });
        assert!(matches!(swept, Err(Error::Cancelled)), "{case}");
        assert!(matches!(learner.fit(&data, &cx), Err(Error::Cancelled)), "{case}");
    });
}

#[test]
fn bad_parameters_are_refused_by_name() {
    for entry in catalog::entries() {
        let mut settings = entry.learner().settings().clone();
        let unknown = settings.set("no_such_thing", 1.0).unwrap_err();
        assert!(matches!(&unknown, Error::Parameter(text) if text.contains("no_such_thing")));
        for (parameter, _) in entry.learner().settings().iter() {
            let name = parameter.name();
            assert!(!parameter.help().is_empty(), "{name}");
            settings.set(name, parameter.default().clone()).unwrap();
            for bad in [Value::from("nonsense"), f64::NAN.into(), vec![-1.0, 2.0].into()] {
                let error = settings.set(name, bad).unwrap_err();
                assert!(matches!(&error, Error::Parameter(text) if text.contains(name)), "{error}");
            }
        }
    }
}

#[test]
fn bad_data_is_an_error() {
    for_each_case(30, |case, learner, sample| {
        let cx = Context::new();
        let model = learner.fit(&sample.examples(), &cx).unwrap();
        let narrow = Features::dense(vec![0.0; COLUMNS - 1], COLUMNS - 1).unwrap();
        assert!(matches!(model.predict(&narrow, &cx), Err(Error::Input(_))), "{case}");
        let mut values = sample.values.clone();
        values[7] = f64::NAN;
        let (blank, takes) =
            (Features::raw(values, COLUMNS).unwrap(), learner.takes_raw_features());
        // A blend that was fitted to plain features may have members that take no others.
        match model.predict(&blank, &cx) {
            Ok(_) => assert!(takes, "{case}"),
            Err(error) => {
                assert!(matches!(error, Error::Input(_)), "{case}");
                assert!(!takes || learner.name() == "auto", "{case}");
            }
        }
        assert_eq!(learner.fit(&sample.with(blank), &cx).is_ok(), takes, "{case}");
        if sample.classifies {
            let unlabelled = Examples::new(sample.dense(), Target::None).unwrap();
            assert!(matches!(learner.fit(&unlabelled, &cx), Err(Error::Input(_))), "{case}");
            let too_many = with(learner, "class_weight", vec![1.0; 5]).fit(&sample.examples(), &cx);
            assert!(matches!(too_many, Err(Error::Parameter(_))), "{case}");
        }
    });
}

#[test]
fn a_fold_whose_test_rows_are_too_narrow_fails_its_trial() {
    for_each_case(30, |case, learner, sample| {
        let narrow = Features::dense(vec![0.0; COLUMNS - 1], COLUMNS - 1).unwrap();
        let prepare = |_| Ok(Fold::new(sample.with(sample.dense()), narrow.clone()));
        let (candidates, trials) = ([learner], Mutex::new(Vec::new()));
        let keep = |trial: Trial| {
            trials.lock().unwrap().push(trial.outcome);
            ControlFlow::Continue(())
        };
        let request = Sweep::prepared(&candidates, 1, &prepare);
        AnyLearner::sweep(&request, &Context::new(), &keep).unwrap();
        assert!(matches!(trials.into_inner().unwrap()[..], [Err(Error::Input(_))]), "{case}");
    });
}
