//! The splitters.

use std::collections::HashSet;

use widest::learn::{Split, Splitter};
use widest::{Context, Error, Examples, Features};

fn rows_of(codes: impl IntoIterator<Item = u32>) -> Examples<'static> {
    let codes = Vec::from_iter(codes);
    Examples::classified(Features::dense(vec![0.0; codes.len()], 1).unwrap(), codes).unwrap()
}

fn split(splitter: Splitter, data: &Examples) -> Vec<Split> {
    splitter.split(data, &Context::new()).unwrap()
}

fn tests(splits: &[Split]) -> Vec<Vec<usize>> {
    splits.iter().map(|split| split.test.clone()).collect()
}

/// Classes of 61, 29, 10 and 3 rows, in that order.
fn class_of(row: usize) -> u32 {
    [61, 90, 100].iter().filter(|&&start| row >= start).count() as u32
}

#[test]
fn folds_test_each_row_once_and_share_out_each_class() {
    let data = rows_of((0..103).map(class_of));
    for count in [2, 3, 5, 10, 103] {
        let splits = split(Splitter::folds(count).repeats(2), &data);
        for repeat in splits.chunks(count) {
            let mut tested = tests(repeat).concat();
            tested.sort();
            assert_eq!(tested, Vec::from_iter(0..103));
            for Split { train, test, .. } in repeat {
                assert!(train.len() + test.len() == 103 && test.iter().all(|r| !train.contains(r)));
                assert!((test.len() as f64 - 103.0 / count as f64).abs() < 1.0);
                for (class, size) in (0..).zip([61.0, 29.0, 10.0, 3.0]) {
                    let own = test.iter().filter(|&&row| class_of(row) == class).count();
                    assert!((own as f64 - size / count as f64).abs() < 1.0, "{count} folds");
                }
            }
        }
        assert_ne!(splits[..count], splits[count..]);
    }
}

#[test]
fn a_holdout_takes_its_share_of_each_class() {
    let data = rows_of((0..100).map(class_of));
    for Split { test, .. } in split(Splitter::holdout(0.2).repeats(3), &data) {
        let count = |class| test.iter().filter(|&&row| class_of(row) == class).count();
        assert_eq!([0, 1, 2].map(count), [12, 6, 2]);
    }
    for (share, rows) in [(0.001, 1), (0.999, 99)] {
        assert_eq!(split(Splitter::holdout(share), &data)[0].test.len(), rows);
    }
}

#[test]
fn unshuffled_splits_are_runs_of_rows() {
    let data = rows_of([0, 0, 1, 1, 2, 2]);
    let plain =
        |splitter: Splitter| tests(&split(splitter.stratified(false).shuffled(false), &data));
    assert_eq!(plain(Splitter::folds(3)), [[0, 1], [2, 3], [4, 5]]);
    assert_eq!(plain(Splitter::holdout(0.33)), [[4, 5]]);
    assert_eq!(plain(Splitter::leave_one_out()), [[0], [1], [2], [3], [4], [5]]);
}

#[test]
fn the_seed_decides_the_splits() {
    let data = rows_of((0..103).map(class_of));
    let draw =
        |seed| Splitter::five_by_two().split(&data, &Context::new().with_seed(seed)).unwrap();
    assert_eq!(draw(1).len(), 10);
    assert_eq!(draw(1), draw(1));
    assert_ne!(draw(1), draw(2));
}

#[test]
fn every_splitter_keeps_groups_whole() {
    let groups = Vec::from_iter((0..103u32).map(|row| row.isqrt() * 7 % 11));
    let data = rows_of((0..103).map(class_of)).with_groups(groups.clone()).unwrap();
    let splitters = [
        Splitter::holdout(0.3).repeats(5),
        Splitter::folds(4),
        Splitter::folds(11).stratified(false),
        Splitter::leave_one_out(),
        Splitter::bootstrap(5),
    ];
    for Split { train, test, .. } in splitters.into_iter().flat_map(|own| split(own, &data)) {
        let [train, test] =
            [train, test].map(|rows| HashSet::<u32>::from_iter(rows.iter().map(|&r| groups[r])));
        assert!(!test.is_empty() && !train.is_empty() && train.is_disjoint(&test));
        assert_eq!(train.len() + test.len(), 11);
    }
}

#[test]
fn grouped_splits_are_stratified_and_of_the_right_size() {
    let data = rows_of((0..300).map(|row| u32::from(row >= 240)));
    let data = data.with_groups(Vec::from_iter((0..300).map(|row| row / 3))).unwrap();
    for splitter in [Splitter::folds(5), Splitter::holdout(0.2)] {
        for Split { test, .. } in split(splitter.repeats(3), &data) {
            assert_eq!((test.len(), test.iter().filter(|&&row| row >= 240).count()), (60, 12));
        }
    }
}

#[test]
fn a_bootstrap_draws_every_row_count_and_tests_the_rest() {
    let splits = split(Splitter::bootstrap(20), &rows_of((0..1000).map(|row| row % 2)));
    for Split { train, test, .. } in &splits {
        let drawn = HashSet::<&usize>::from_iter(train);
        assert_eq!((train.len(), drawn.len() + test.len()), (1000, 1000));
        assert!(test.iter().all(|row| !drawn.contains(row)));
    }
    let left_out = tests(&splits).concat().len() as f64 / 20_000.0;
    assert!((left_out - (-1.0f64).exp()).abs() < 0.01, "{left_out}");
    assert!(split(Splitter::bootstrap(20), &rows_of([0, 1])).iter().all(|s| s.test.len() == 1));
}

#[test]
fn impossible_splits_are_refused() {
    let refuse =
        |splitter: Splitter| splitter.split(&rows_of([0, 1, 0, 1]), &Context::new()).unwrap_err();
    for share in [0.0, 1.0, f64::NAN] {
        assert!(matches!(refuse(Splitter::holdout(share)), Error::Parameter(_)));
    }
    for splitter in
        [Splitter::folds(1), Splitter::bootstrap(0), Splitter::folds(2).repeats(usize::MAX)]
    {
        assert!(matches!(refuse(splitter), Error::Parameter(_)));
    }
    assert_eq!(refuse(Splitter::folds(5)).to_string(), "4 rows are too few for 5 folds");
}

#[test]
fn splits_in_time_train_on_the_past_and_keep_ties_and_groups_apart() {
    let rows = 60;
    let times = Vec::from_iter((0..rows).map(|row| f64::from(row * 37 % 20)));
    let groups = Vec::from_iter((0..rows).map(|row| row / 2));
    let features = Features::dense(vec![0.0; rows as usize], 1).unwrap();
    let data =
        Examples::classified(features, Vec::from_iter((0..rows).map(|row| row % 2))).unwrap();
    let data = data.with_times(times.clone()).unwrap();
    let cx = Context::new();
    for (splitter, first_tested) in [(Splitter::folds(5), 10.0), (Splitter::holdout(0.2), 16.0)] {
        let splits = splitter.split(&data, &cx).unwrap();
        let mut tested = Vec::from_iter(splits.iter().flat_map(|split| split.test.clone()));
        tested.sort_unstable();
        assert_eq!(tested, Vec::from_iter((0..60).filter(|&row| times[row] >= first_tested)));
        for split in splits {
            let start = split.test.iter().map(|&row| times[row]).fold(f64::MAX, f64::min);
            assert_eq!(split.train, Vec::from_iter((0..60).filter(|&row| times[row] < start)));
        }
    }
    let grouped = data.clone().with_groups(groups.clone()).unwrap();
    for split in Splitter::folds(3).split(&grouped, &cx).unwrap() {
        assert!(split.test.iter().all(|&a| split.train.iter().all(|&b| groups[a] != groups[b])));
    }
    assert!(Splitter::bootstrap(3).split(&data, &cx).is_err());
}
