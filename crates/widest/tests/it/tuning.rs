//! Search and resampling, mostly with a learner whose every answer is known.

use std::collections::HashSet;
use std::sync::{Arc, Mutex};

use widest::data::Target;
use widest::evaluate::Metric;
use widest::learn::{Axis, Description, Settings, Splitter, Value};
use widest::models::linear::Logistic;
use widest::tune::{Dataset, Search, Tuning, cross_validate};
use widest::{
    Cancel, Context, Error, Examples, Features, Learner, Matrix, Prediction, Predictor, Result,
    Warning,
};

use crate::linear::{codes, noisy, table};

/// The nearest neighbour on one feature, which logs what it is fitted to. It borrows logistic
/// regression's parameters, and with `skill` it gets that share of rows right at each C.
#[derive(Clone, Default)]
struct Probe {
    settings: Logistic,
    skill: Option<fn(f64) -> f64>,
    log: Arc<Mutex<Vec<Examples<'static>>>>,
}

struct Probed {
    rows: Vec<(f64, u32)>,
    classes: usize,
    skill: Option<f64>,
}

fn positions(features: &Features) -> Vec<f64> {
    (0..features.rows()).map(|row| features.row(row).get(0)).collect()
}

impl Learner for Probe {
    type Model = Probed;

    fn settings(&self) -> &Settings {
        self.settings.settings()
    }

    fn settings_mut(&mut self) -> &mut Settings {
        self.settings.settings_mut()
    }

    fn fit(&self, data: &Examples, _: &Context) -> Result<Probed> {
        let Target::Classes { codes, count } = data.target() else { unreachable!() };
        let mut copy = table(&positions(data.features()), 1, codes);
        if let Some(groups) = data.groups() {
            copy = copy.with_groups(groups)?;
        }
        self.log.lock().unwrap().push(copy);
        let c = self.settings().get("C").and_then(Value::as_number).unwrap();
        let skill = self.skill.map(|skill| skill(c));
        if skill.is_some_and(f64::is_nan) {
            return Err(Error::Numerical(format!("no answer at {c}")));
        }
        let rows = positions(data.features()).into_iter().zip(codes.iter().copied()).collect();
        Ok(Probed { rows, classes: *count, skill })
    }

    fn default_grid(&self, _: &Examples) -> Vec<Axis> {
        let mut axis = Axis::new("C", [0.25, 1.0, 4.0]);
        axis.grows = true;
        vec![axis]
    }
}

impl Predictor for Probed {
    fn predict(&self, features: &Features, _: &Context) -> Result<Prediction> {
        let mut probabilities = Matrix::zeros(features.rows(), self.classes);
        for (row, x) in positions(features).into_iter().enumerate() {
            let nearest =
                self.rows.iter().min_by(|a, b| (a.0 - x).abs().total_cmp(&(b.0 - x).abs()));
            let class = match self.skill {
                Some(skill) => (x as usize + usize::from(x >= 100.0 * skill)) % 2,
                None => nearest.unwrap().1 as usize,
            };
            probabilities.row_mut(row)[class] = 1.0;
        }
        let two = Matrix::new(features.rows(), 1, probabilities.column(1))?;
        let scores = if self.classes == 2 { two } else { probabilities.clone() };
        Ok(Prediction::decide(scores, Some(probabilities)))
    }

    fn describe(&self) -> Description {
        Description::default()
    }

    fn warnings(&self) -> &[Warning] {
        &[]
    }
}

/// Row i is at i, and its class is its parity.
fn alternating(rows: u32) -> Examples<'static> {
    table(
        &Vec::from_iter((0..rows).map(f64::from)),
        1,
        &Vec::from_iter((0..rows).map(|row| row % 2)),
    )
}

fn search_with(skill: fn(f64) -> f64, values: &[f64]) -> Result<Tuning> {
    let mut search = Search::new(Probe { skill: Some(skill), ..Probe::default() });
    if !values.is_empty() {
        search = search.axis(Axis::new("C", values.iter().copied()));
    }
    Ok(search.run(&Dataset::new(&alternating(100))?, &Context::new())?.tuning)
}

fn ranked(tuning: &Tuning) -> Vec<f64> {
    let c = |own: &widest::tune::Candidate| own.parameters.get("C")?.as_number();
    tuning.candidates.iter().filter_map(c).collect()
}

#[test]
fn a_default_grid_grows_past_an_edge_until_the_best_is_inside() {
    let tuning = search_with(|c| 0.9 - 0.05 * (c.log2() - 4.0).abs(), &[]).unwrap();
    assert_eq!(ranked(&tuning), [16.0, 4.0, 64.0, 1.0, 0.25]);
    assert!((tuning.candidates[0].score.unwrap() - 0.9).abs() < 1e-12);
    assert_eq!((tuning.axes, tuning.splits, tuning.warnings), (vec!["C".into()], 5, vec![]));
}

#[test]
fn growth_ends_with_a_warning() {
    let tuning = search_with(|c| 0.5 - 0.02 * c.log2(), &[]).unwrap();
    assert_eq!((ranked(&tuning)[0], tuning.candidates.len()), (1.0 / 256.0, 6));
    assert!(tuning.warnings[0].message.contains("C, 0.003906, is the smallest"));
}

#[test]
fn given_values_never_grow_but_warn_at_an_edge() {
    let tuning = search_with(|c| 0.5 + 0.02 * c.log2(), &[100.0, 1.0, 10.0, 10.0]).unwrap();
    assert_eq!(ranked(&tuning), [100.0, 10.0, 1.0]);
    assert!(tuning.warnings[0].message.contains("C=1000"), "{}", tuning.warnings[0]);
}

#[test]
fn ties_go_to_the_simpler_model_and_a_plateau_does_not_grow() {
    let tuning = search_with(|_| 0.8, &[]).unwrap();
    assert_eq!((ranked(&tuning), tuning.warnings), (vec![0.25, 1.0, 4.0], vec![]));
    assert_eq!(ranked(&search_with(|_| 0.8, &[8.0, 0.5, 2.0]).unwrap()), [0.5, 2.0, 8.0]);
}

#[test]
fn failed_candidates_are_reported_and_ranked_last() {
    let tuning = search_with(|c| if c < 1.0 { f64::NAN } else { 0.0 }, &[]).unwrap();
    assert_eq!(ranked(&tuning), [1.0, 4.0, 0.25]);
    assert_eq!(tuning.candidates[2].error.as_deref(), Some("no answer at 0.25"));
    assert!(tuning.warnings[0].message.starts_with("1 of 3 candidates failed"));
    assert!(matches!(search_with(|_| f64::NAN, &[]), Err(Error::Numerical(_))));
    assert!(matches!(search_with(|_| 0.5, &[1.0, -1.0]), Err(Error::Parameter(_))));
}

#[test]
fn a_loss_is_minimised_and_equals_that_of_cross_validation() {
    let (examples, cx) = (noisy(120, 5, 3, 1.0), Context::new());
    let (data, splitter) = (Dataset::new(&examples).unwrap(), Splitter::folds(4).shuffled(false));
    let search = Search::new(Logistic::default()).metric(Metric::LogLoss).splitter(splitter);
    let tuned = search.training_scores(true).run(&data, &cx).unwrap();
    let candidates = &tuned.tuning.candidates;
    assert!(candidates.is_sorted_by_key(|candidate| candidate.score));
    assert!(candidates[0].training_score.unwrap() < candidates[0].score.unwrap());
    let evaluation = cross_validate(&tuned.learner, &data, &splitter, &cx).unwrap().evaluation;
    let loss = evaluation.estimate(Metric::LogLoss).value.unwrap();
    assert!((loss - candidates[0].score.unwrap()).abs() < 1e-3);
    assert_eq!(evaluation.method, "cv");
}

#[test]
fn a_fold_that_lacks_a_class_stays_aligned() {
    let examples = table(&[0.0, 1.0, 4.0, 5.0, 8.0, 9.0], 1, &[0, 0, 1, 1, 2, 2]);
    let (data, folds) = (Dataset::new(&examples).unwrap(), Splitter::folds(3));
    let folds = folds.stratified(false).shuffled(false);
    let measured = cross_validate(&Probe::default(), &data, &folds, &Context::new()).unwrap();
    assert_eq!(measured.held_out.prediction.classes, [1, 1, 0, 2, 1, 1]);
    let probabilities = measured.held_out.prediction.probabilities.unwrap();
    assert_eq!((probabilities.rows(), probabilities.columns()), (6, 3));
    assert!((0..6).all(|row| probabilities.row(row)[row / 2] == 0.0));
    assert!(measured.warnings[0].message.contains("3 of 3 splits lack a class"));
}

#[test]
fn groups_stay_whole_at_both_levels_of_nested_splits() {
    let examples = alternating(12).with_groups(Vec::from_iter((0..12).map(|row| row / 2))).unwrap();
    let probe = Probe { skill: Some(|_| 1.0), ..Probe::default() };
    let search = Search::new(probe.clone()).splitter(Splitter::folds(2));
    let data = Dataset::new(&examples).unwrap();
    let measured = search.measure(&data, &Splitter::folds(3), &Context::new()).unwrap();
    assert_eq!((measured.evaluation.method.as_str(), measured.chosen.len()), ("nested-cv", 3));
    let log = probe.log.lock().unwrap();
    let sizes = |rows| log.iter().filter(|fitted| fitted.rows() == rows).count();
    assert_eq!((sizes(4), sizes(8), log.len()), (3 * 2 * 3, 3, 21));
    for rows in log.iter().map(|fitted| positions(fitted.features())) {
        assert!(rows.iter().all(|&x| rows.contains(&f64::from(x as u32 ^ 1))), "{rows:?}");
    }
}

#[test]
fn a_bootstrap_keeps_copies_together_and_corrects_for_memorising() {
    let (examples, probe) = (alternating(200), Probe::default());
    let search = Search::new(probe.clone()).axis(Axis::new("C", [1.0, 2.0]));
    let search = search.splitter(Splitter::folds(2));
    let cx = Context::new().with_threads(1);
    let measured = search.measure(&Dataset::new(&examples).unwrap(), &Splitter::bootstrap(1), &cx);
    let log = probe.log.lock().unwrap();
    let [first, second] = [&log[0], &log[2]].map(|fitted| positions(fitted.features()));
    assert_eq!(first.len() + second.len(), 200);
    assert!(first.iter().all(|x| !second.contains(x)));
    // The learner's own inner splits can tell the copies by their groups.
    let (groups, distinct) = (log[0].groups().unwrap(), first.chunk_by(|a, b| a == b).count());
    assert!(HashSet::<&u32>::from_iter(groups).len() == distinct && distinct < first.len());

    // Each neighbour is of the other class, so the out-of-bag rows do worse than chance.
    let found = measured.unwrap().evaluation.bootstrap.unwrap();
    assert!(found.apparent == 1.0 && found.out_of_bag < 0.5);
    assert!((found.point_632 - (0.368 + 0.632 * found.out_of_bag)).abs() < 1e-12);
    assert!(found.point_632_plus < found.point_632 - 0.15);
}

#[test]
fn held_out_labels_cannot_change_a_prediction() {
    let (examples, cx) = (noisy(90, 4, 3, 1.0), Context::new());
    let search = Search::new(Logistic::default());
    let measure = |examples: &Examples| {
        let outer = Splitter::folds(3).stratified(false);
        search.measure(&Dataset::new(examples).unwrap(), &outer, &cx).unwrap()
    };
    let before = measure(&examples);
    let mut changed = codes(&examples).to_vec();
    before.held_out.rows[..30].iter().for_each(|&row| changed[row] = (changed[row] + 1) % 3);
    let after = measure(&Examples::classified(examples.features().clone(), changed).unwrap());
    let [before, after] = [before, after].map(|own| own.held_out.prediction.scores.into_values());
    assert_eq!(before[..90], after[..90]);
    assert_ne!(before[90..], after[90..]);
}

#[test]
fn progress_rises_to_the_end_and_cancellation_stops_it() {
    let (examples, search) = (noisy(90, 4, 2, 1.0), Search::new(Logistic::default()));
    let (data, outer) = (Dataset::new(&examples).unwrap(), Splitter::folds(3));
    let seen = Arc::new(Mutex::new(Vec::new()));
    let log = seen.clone();
    let cx = Context::new().with_progress(move |progress| log.lock().unwrap().push(progress.done));
    search.measure(&data, &outer, &cx).unwrap();
    let seen = seen.lock().unwrap();
    assert!(seen.windows(2).all(|pair| (-1e-12..0.1).contains(&(pair[1] - pair[0]))), "{seen:?}");
    assert!((seen.last().unwrap() - 1.0).abs() < 1e-12);

    let cancel = Cancel::default();
    let cx = Context::new().with_cancel(cancel.clone());
    let cx = cx.with_progress(move |progress| _ = (progress.done > 0.4).then(|| cancel.cancel()));
    assert!(matches!(search.measure(&data, &outer, &cx), Err(Error::Cancelled)));
}
