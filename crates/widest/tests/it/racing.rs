//! Races, time limits and checkpoints, mostly with a learner whose every score is known.

use std::collections::HashSet;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use widest::learn::{Axis, Description, Settings, Splitter, Value};
use widest::models::linear::Logistic;
use widest::models::svm::Svm;
use widest::tune::{Dataset, Search, Strategy, Tuning};
use widest::{
    Context, Error, Examples, Features, Learner, Matrix, Prediction, Predictor, Result, Warning,
    WarningKind,
};

use crate::linear::{noisy, table};

/// Gets a share of rows right that follows from log₂ C and its number of training rows. It fails
/// where that is NaN, and never ends where it is infinite.
#[derive(Clone)]
struct Runner {
    settings: Logistic,
    skill: fn(f64, usize) -> f64,
    log: Arc<Mutex<Vec<Fit>>>,
}

/// The log₂ C and the rows of one fit.
type Fit = (f64, Vec<usize>);

struct Skilled(f64);

fn row_numbers(features: &Features) -> Vec<usize> {
    (0..features.rows()).map(|row| features.row(row).get(0) as usize).collect()
}

fn class_of(row: usize) -> u32 {
    row.is_multiple_of(5).into()
}

fn power(settings: Option<&Value>) -> f64 {
    settings.and_then(Value::as_number).unwrap().log2()
}

impl Learner for Runner {
    type Model = Skilled;

    fn settings(&self) -> &Settings {
        self.settings.settings()
    }

    fn settings_mut(&mut self) -> &mut Settings {
        self.settings.settings_mut()
    }

    fn fit(&self, data: &Examples, cx: &Context) -> Result<Skilled> {
        let power = power(self.settings().get("C"));
        self.log.lock().unwrap().push((power, row_numbers(data.features())));
        let skill = (self.skill)(power, data.rows());
        while skill.is_infinite() {
            cx.check()?;
            std::thread::sleep(Duration::from_millis(5));
        }
        if skill.is_nan() { Err(Error::Numerical("no answer".into())) } else { Ok(Skilled(skill)) }
    }

    fn default_grid(&self, _: &Examples) -> Vec<Axis> {
        let mut axis = Axis::new("C", (0..27).map(|power| 2f64.powi(power)));
        axis.grows = true;
        vec![axis]
    }
}

impl Predictor for Skilled {
    fn predict(&self, features: &Features, _: &Context) -> Result<Prediction> {
        let score = |row: usize| {
            let right = ((row * 7919) % 1009) as f64 / 1009.0 < self.0;
            if right == (class_of(row) == 1) { 1.0 } else { -1.0 }
        };
        let scores = row_numbers(features).into_iter().map(score).collect();
        Ok(Prediction::decide(Matrix::new(features.rows(), 1, scores)?, None))
    }

    fn describe(&self) -> Description {
        Description::default()
    }

    fn warnings(&self) -> &[Warning] {
        &[]
    }
}

fn numbered(rows: usize) -> Examples<'static> {
    let values = Vec::from_iter((0..rows).map(|row| row as f64));
    table(&values, 1, &Vec::from_iter((0..rows).map(class_of)))
}

fn runner(skill: fn(f64, usize) -> f64) -> Runner {
    Runner { settings: Logistic::default(), skill, log: Arc::default() }
}

fn racing(runner: &Runner) -> Search<Runner> {
    Search::new(runner.clone()).strategy(Strategy::Race)
}

fn run<L: Learner>(search: &Search<L>, data: &Examples) -> Result<Tuning> {
    Ok(search.run(&Dataset::new(data)?, &Context::new())?.tuning)
}

fn best(tuning: &Tuning) -> f64 {
    power(tuning.candidates[0].parameters.get("C"))
}

fn peak(power: f64, at: f64) -> f64 {
    0.95 - 0.02 * (power - at).abs()
}

/// All that does not depend on the clock.
fn outcome(tuning: &Tuning) -> String {
    let each = tuning.candidates.iter().map(|c| (&c.parameters, c.score, c.round, &c.error));
    format!("{:?} {:?}", tuning.rounds, Vec::from_iter(each))
}

#[test]
fn a_race_drops_candidates_on_nested_stratified_samples() {
    let runner = runner(|power, _| peak(power, 9.0));
    let search = racing(&runner);
    let data = numbered(9000);
    let cx = Context::new().with_threads(1);
    let tuning = search.run(&Dataset::new(&data).unwrap(), &cx).unwrap().tuning;
    let rounds = Vec::from_iter(tuning.rounds.iter().map(|r| (r.candidates, r.rows, r.splits)));
    assert_eq!(rounds, [(27, 800, 1), (9, 2400, 2), (3, 7200, 3)]);
    assert_eq!((best(&tuning), tuning.strategy, tuning.splits), (9.0, Strategy::Race, 3));
    let reached = Vec::from_iter(tuning.candidates.iter().map(|c| c.round));
    assert_eq!(reached, [vec![2; 3], vec![1; 6], vec![0; 18]].concat());

    let log = runner.log.lock().unwrap();
    assert_eq!(log.len(), 27 + 9 * 2 + 3 * 3);
    let first_split = [800, 2400, 7200].map(|size| {
        let (_, rows) = log.iter().find(|(_, rows)| rows.len() == size).unwrap();
        let rare = rows.iter().filter(|&&row| class_of(row) == 1).count();
        assert!(rare.abs_diff(size / 5) <= 1, "{rare} of {size}");
        HashSet::<_>::from_iter(rows)
    });
    assert!(first_split.windows(2).all(|pair| pair[0].is_subset(&pair[1])));
}

#[test]
fn the_refinement_follows_an_optimum_that_moves_with_the_rows() {
    let moving = |power, rows| peak(power, if rows < 7200 { 20.0 } else { 28.0 });
    let tuning = run(&racing(&runner(moving)), &numbered(9000)).unwrap();
    assert_eq!((best(&tuning), tuning.rounds[2].neighbors), (28.0, 8));

    // Values that are given never grow, and are neighbours by size and not by their order.
    let given = Axis::new("C", (0..27).map(|at| 2f64.powi(at * 10 % 27)));
    let tuning = run(&racing(&runner(moving)).axis(given), &numbered(9000)).unwrap();
    assert_eq!((best(&tuning), tuning.candidates.len()), (26.0, 27));
    assert!(tuning.warnings[0].message.contains("is the largest that was tried"));
}

#[test]
fn a_sample_that_says_nothing_drops_no_candidate() {
    let needs_rows = |power: f64, rows: usize| match power == 20.0 {
        true if rows < 7200 => f64::NAN,
        true => 0.99,
        false => peak(power, 3.0),
    };
    let all_alike =
        |power: f64, rows: usize| if rows < 2400 { 0.5 } else { peak(power, 20.0).max(0.9) };
    for skill in [needs_rows as fn(f64, usize) -> f64, all_alike] {
        let tuning = run(&racing(&runner(skill)), &numbered(9000)).unwrap();
        assert_eq!((best(&tuning), tuning.warnings), (20.0, vec![]));
    }
}

#[test]
fn a_race_whose_finalists_all_fail_gives_their_error() {
    let always = run(&racing(&runner(|_, _| f64::NAN)), &numbered(9000)).unwrap_err();
    let on_all_rows = |power, rows| if rows < 7200 { peak(power, 9.0) } else { f64::NAN };
    let late = run(&racing(&runner(on_all_rows)), &numbered(9000)).unwrap_err();
    assert_eq!(late.to_string(), always.to_string());
}

#[test]
fn auto_goes_by_rows_times_candidates() {
    let search = Search::new(runner(|power, _| peak(power, 9.0))).strategy(Strategy::Auto);
    let strategy = |rows| run(&search, &numbered(rows)).unwrap().strategy;
    assert_eq!([strategy(6666), strategy(6667)], [Strategy::Grid, Strategy::Race]);
}

#[test]
fn the_rows_that_measure_a_race_take_no_part_in_it() {
    let (runner, data) = (runner(|power, _| peak(power, 9.0)), numbered(5000));
    let (data, outer) = (Dataset::new(&data).unwrap(), Splitter::holdout(0.2));
    let measured = racing(&runner).measure(&data, &outer, &Context::new()).unwrap();
    let held_out = HashSet::<_>::from_iter(measured.held_out.rows);
    let log = runner.log.lock().unwrap();
    assert!(log.iter().flat_map(|(_, rows)| rows).all(|row| !held_out.contains(row)));
}

#[test]
fn the_last_round_on_few_rows_scores_as_the_grid_does() {
    let (data, search) = (noisy(240, 4, 3, 1.0), Search::new(Svm::new().tol(1e-8)));
    let grid = run(&search, &data).unwrap();
    let race = run(&search.strategy(Strategy::Race), &data).unwrap();
    let finalists = race.candidates.iter().filter(|c| c.round + 1 == race.rounds.len());
    let in_grid = |own: &widest::tune::Candidate| {
        Some((own.score, grid.candidates.iter().find(|c| c.parameters == own.parameters)?.score))
    };
    let pairs = Vec::from_iter(finalists.filter_map(in_grid));
    assert!(pairs.len() >= 3 && pairs.iter().all(|(a, b)| a == b), "{pairs:?}");
}

#[test]
fn neither_threads_nor_a_generous_limit_nor_a_checkpoint_change_a_result() {
    fn check<L: Learner>(search: Search<L>) {
        let (data, folder) = (noisy(300, 4, 2, 1.0), tempfile::tempdir().unwrap());
        let plain = outcome(&run(&search, &data).unwrap());
        let alone = search.run(&Dataset::new(&data).unwrap(), &Context::new().with_threads(1));
        assert_eq!(outcome(&alone.unwrap().tuning), plain);
        let limited = run(&search.clone().time_limit(Duration::MAX / 1_000_000), &data).unwrap();
        assert_eq!(outcome(&limited), plain);
        let saving = search.checkpoint(folder.path().join("file"));
        for again in [false, true] {
            let tuning = run(&saving, &data).unwrap();
            assert_eq!((outcome(&tuning), tuning.resumed > 0), (plain.clone(), again));
        }
    }
    for strategy in [Strategy::Grid, Strategy::Race] {
        check(Search::new(Svm::new()).strategy(strategy));
        check(Search::new(Logistic::default()).strategy(strategy));
    }
}

#[test]
fn a_time_limit_keeps_the_last_round_that_its_leader_finished() {
    let stalls = runner(|power, rows| if rows > 800 { f64::INFINITY } else { peak(power, 9.0) });
    let tuning = run(&racing(&stalls).time_limit(Duration::from_secs(1)), &numbered(9000)).unwrap();
    assert_eq!((best(&tuning), tuning.rounds.len(), tuning.candidates.len()), (9.0, 1, 27));
    let [Warning { kind: WarningKind::TimeLimit, message, .. }] = &tuning.warnings[..] else {
        panic!("{:?}", tuning.warnings)
    };
    assert!(message.contains("round 2 of 3") && message.contains("800 training rows"), "{message}");
}

#[test]
fn a_grid_out_of_time_counts_what_it_left_out() {
    let stalls = runner(|power, _| if power == 26.0 { f64::INFINITY } else { peak(power, 9.0) });
    let (search, data) = (Search::new(stalls), numbered(100));
    let tuning = run(&search.clone().time_limit(Duration::from_secs(1)), &data).unwrap();
    assert_eq!(tuning.candidates.len(), 26);
    assert!(tuning.warnings[0].message.ends_with("left out 1 candidate of 27"));
    let error = run(&search.time_limit(Duration::ZERO), &data).unwrap_err();
    assert!(error.to_string().contains("time limit"));
}

#[test]
fn a_measurement_out_of_time_takes_samples_and_fewer_splits() {
    let (runner, data) = (runner(|power, _| peak(power, 9.0)), numbered(1000));
    let search = Search::new(runner.clone()).time_limit(Duration::ZERO);
    let (data, outer) = (Dataset::new(&data).unwrap(), Splitter::leave_one_out());
    let measured = search.measure(&data, &outer, &Context::new()).unwrap();
    assert_eq!((measured.evaluation.splits, measured.chosen.len()), (15, 15));
    assert!(measured.held_out.rows[14] > 500, "the splits are drawn from all of the table");
    assert!(runner.log.lock().unwrap().iter().all(|(_, rows)| rows.len() == 400));
    let said = format!("{:?}", measured.warnings);
    for words in ["15 of the 1000 splits", "a model of 400 rows", "15 of the 15 searches"] {
        assert!(said.contains(words), "{said}");
    }
}

#[test]
fn a_checkpoint_cut_anywhere_repeats_only_what_it_lost() {
    let runner = runner(|power, _| if power == 2.0 { f64::NAN } else { peak(power, 9.0) });
    let (data, folder) = (numbered(200), tempfile::tempdir().unwrap());
    let path = folder.path().join("file");
    let search = Search::new(runner.clone()).checkpoint(&path);
    let (whole, bytes) = (run(&search, &data).unwrap(), std::fs::read(&path).unwrap());
    let lines = |bytes: &[u8]| bytes.iter().filter(|&&byte| byte == b'\n').count();
    let mut damaged = bytes.clone();
    damaged[bytes.len() - 5] ^= 1;
    let cuts = (0..bytes.len()).step_by(37).map(|end| (&bytes[..end], lines(&bytes[..end])));
    for (content, sound) in cuts.chain([(&bytes[..], 28), (&damaged[..], 27)]) {
        std::fs::write(&path, content).unwrap();
        runner.log.lock().unwrap().clear();
        let (resumed, kept) = (run(&search, &data).unwrap(), sound.saturating_sub(1));
        assert_eq!((outcome(&resumed), resumed.resumed), (outcome(&whole), kept));
        assert_eq!(runner.log.lock().unwrap().len(), 5 * (27 - kept));
        assert_eq!(run(&search, &data).unwrap().resumed, 27);
    }
}

#[test]
fn a_checkpoint_of_anything_else_is_refused_and_left_alone() {
    let (data, folder) = (numbered(100), tempfile::tempdir().unwrap());
    let path = folder.path().join("file");
    let search = Search::new(runner(|power, _| peak(power, 9.0))).checkpoint(&path);
    run(&search, &data).unwrap();
    let refuses = |search: &Search<Runner>, data: &Examples, seed: u64, cause: &str| {
        let before = std::fs::read(&path).unwrap();
        let found = search.run(&Dataset::new(data).unwrap(), &Context::new().with_seed(seed));
        let message = found.err().unwrap().to_string();
        assert!(message.contains(cause), "{message}");
        assert_eq!(std::fs::read(&path).unwrap(), before);
    };
    let mut values = Vec::from_iter((0..100).map(f64::from));
    let mut codes = Vec::from_iter((0..100).map(class_of));
    values[99] += 1e-9;
    refuses(&search, &table(&values, 1, &codes), 0, "other data");
    (values[99], codes[99]) = (99.0, 1);
    refuses(&search, &table(&values, 1, &codes), 0, "other data");
    refuses(&search, &data.clone().with_weights(vec![2.0; 100]).unwrap(), 0, "other data");
    refuses(&search, &data, 1, "other settings");
    for other in [
        search.clone().strategy(Strategy::Race),
        search.clone().splitter(Splitter::folds(4)),
        search.clone().metric(widest::evaluate::Metric::F1),
        search.clone().axis(Axis::new("C", [1.0, 2.0])),
    ] {
        refuses(&other, &data, 0, "other settings");
    }
    let holder = std::fs::File::open(&path).unwrap();
    holder.lock().unwrap();
    refuses(&search, &data, 0, "another search is using it");
    drop(holder);
    std::fs::write(&path, "x,y\n1,2\n").unwrap();
    refuses(&search, &data, 0, "some other file");
}
