//! Metrics, intervals and tests against worked cases. Python's tests compare them with peers.

use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64;
use widest::Context;
use widest::evaluate::{
    Answers, Curves, Evaluation, IntervalMethod, Metric, Scoring, ThresholdGoal, best_threshold,
    corrected_t_test, delong, mcnemar, paired_bootstrap,
};

fn rows(truth: &[u32]) -> Answers<'static> {
    Answers::of_truth(&Scoring::new(2), truth.to_vec()).unwrap()
}

fn decided(truth: &[u32], predicted: &[u32]) -> Answers<'static> {
    rows(truth).with_predicted(predicted.to_vec()).unwrap()
}

fn ranked(truth: &[u32], scores: &[f64]) -> Answers<'static> {
    rows(truth).with_scores(scores.to_vec()).unwrap()
}

/// Two classes whose scores overlap, cut at zero.
fn noisy(count: usize, seed: u64) -> Answers<'static> {
    let mut random = Pcg64::seed_from_u64(seed);
    let truth: Vec<u32> = (0..count).map(|_| u32::from(random.random_bool(0.3))).collect();
    let score = |&class: &u32| f64::from(class) - 0.5 + random.random_range(-1.0..1.0);
    let scores: Vec<_> = truth.iter().map(score).collect();
    let predicted: Vec<_> = scores.iter().map(|&score| u32::from(score > 0.0)).collect();
    ranked(&truth, &scores).with_predicted(predicted).unwrap()
}

fn evaluated(answers: &Answers) -> Evaluation {
    Evaluation::of_test_set("test", answers, &Context::new()).unwrap()
}

#[track_caller]
fn assert_near(found: Option<f64>, expected: f64) {
    assert!(found.is_some_and(|found| (found - expected).abs() < 1e-6), "{found:?} ≠ {expected}");
}

#[test]
fn five_positives_among_a_hundred() {
    for (ranks, auc, precision) in [
        ([1, 5, 8, 15, 20], 0.928421, 0.458333),
        ([3, 7, 11, 13, 15], 0.928421, 0.306560),
        ([17, 36, 45, 59, 66], 0.562105, 0.064920),
        ([1, 2, 3, 4, 5], 1.0, 1.0),
    ] {
        let truth: Vec<_> = (1..=100).map(|rank| u32::from(ranks.contains(&rank))).collect();
        let answers =
            ranked(&truth, &(1..=100).map(|rank| f64::from(50 - rank)).collect::<Vec<_>>());
        assert_near(Metric::RocAuc.value(&answers), auc);
        assert_near(Metric::AveragePrecision.value(&answers), precision);
    }
}

#[test]
fn ties_give_one_result_in_any_row_order() {
    let pairs = [(1, 0.3), (0, 0.7), (1, 0.7), (0, 0.3), (1, 0.9)];
    for mut code in 0..120_usize {
        let mut left = pairs.to_vec();
        let mut draw = |size: usize| {
            let at = code % size;
            code /= size;
            left.remove(at)
        };
        let (truth, scores): (Vec<_>, Vec<_>) = (1..=5).rev().map(&mut draw).unzip();
        assert_near(Metric::RocAuc.value(&ranked(&truth, &scores)), 2.0 / 3.0);
        assert_near(Metric::AveragePrecision.value(&ranked(&truth, &scores)), 34.0 / 45.0);
    }
    assert_eq!(Metric::RocAuc.value(&ranked(&[0, 1], &[-0.0, 0.0])), Some(0.5));
}

#[test]
fn one_class_in_the_test_rows_leaves_auc_and_mcc_undefined() {
    let evaluation = evaluated(&decided(&[1; 3], &[1; 3]).with_scores(vec![1.0; 3]).unwrap());
    assert_eq!(evaluation.confusion, [[0.0, 0.0], [0.0, 3.0]]);
    let json = serde_json::to_value(&evaluation).unwrap();
    assert_eq!(json["metrics"]["accuracy"]["value"], 1.0);
    assert!(json["metrics"]["roc_auc"]["value"].is_null());
    assert!(json["metrics"]["mcc"]["value"].is_null());
}

#[test]
fn mcnemar_at_its_edges() {
    for (wins, losses, p) in [(0, 0, 1.0), (3, 3, 1.0), (0, 5, 0.0625)] {
        let answer = |first: u32| [vec![first; wins], vec![1 - first; losses], vec![1]].concat();
        let truth = vec![1; wins + losses + 1];
        let test = mcnemar(&decided(&truth, &answer(1)), &decided(&truth, &answer(0))).unwrap();
        assert_near(Some(test.p_value), p);
    }
}

#[test]
fn equal_predictions_never_differ_and_a_few_agreeing_splits_prove_nothing() {
    let (answers, cx) = (noisy(50, 0), Context::new());
    assert_eq!(delong(&answers, &answers).unwrap().p_value, 1.0);
    assert_eq!(paired_bootstrap(Metric::F1, &answers, &answers, &cx).unwrap().p_value, 1.0);
    assert_eq!(corrected_t_test(&[0.0; 5], 0.25).unwrap().p_value, 1.0);
    assert_near(Some(corrected_t_test(&[0.1; 5], 0.25).unwrap().p_value), 0.25);
    assert!(delong(&answers, &noisy(50, 1)).is_err());
}

#[test]
fn flawless_answers_still_have_an_interval() {
    let fold = ranked(&[0, 1].repeat(10), &[-1.0, 1.0].repeat(10));
    let fold = fold.with_predicted([0, 1].repeat(10)).unwrap();
    let folds = Evaluation::of_splits("cv", &vec![fold.clone(); 5], 80.0, &Context::new()).unwrap();
    // Wilson's lower end at a share of 1 is n / (n + z²), and the correction leaves 100 / 2.25.
    assert_near(folds.estimate(Metric::Accuracy).low, 1.0 / (1.0 + 3.841459 * 2.25 / 100.0));
    for (metric, estimate, _) in folds.shown().chain(evaluated(&fold).shown()) {
        assert_near(estimate.high, 1.0);
        assert!(estimate.low.is_some_and(|low| (0.6..0.95).contains(&low)), "{metric}");
    }
}

#[test]
fn folds_get_the_corrected_t_interval() {
    let fold = |right: usize| decided(&[1; 100], &[vec![1; right], vec![0; 100 - right]].concat());
    let folds = [60, 65, 70, 75, 80].map(fold);
    let found = Evaluation::of_splits("cv", &folds, 400.0, &Context::new()).unwrap();
    // The folds' variance is 0.00625, and t with four degrees of freedom is 2.776445.
    let reach = 2.776445 * (0.00625_f64 * (1.0 / 5.0 + 1.0 / 4.0)).sqrt();
    assert_near(found.estimate(Metric::Accuracy).low, 0.7 - reach);
    assert_near(found.estimate(Metric::Accuracy).high, 0.7 + reach);
}

#[test]
fn a_rare_class_without_mistakes_still_widens_balanced_accuracy() {
    let truth = [vec![0; 90], vec![1; 10]].concat();
    let predicted = [vec![0; 89], vec![1; 11]].concat();
    let estimate = evaluated(&decided(&truth, &predicted)).estimate(Metric::BalancedAccuracy);
    // A recall of 80% gets all ten right one time in nine, and means a balanced accuracy of 90%.
    assert!(estimate.low.is_some_and(|low| low < 0.9), "{estimate:?}");
}

#[test]
fn leave_one_out_pools_what_single_rows_cannot_define() {
    let score = |row: u32| f64::from(row % 2) - 0.5 + f64::from(row * 7 % 13) / 6.0 - 1.0;
    let one = |row: u32| {
        ranked(&[row % 2], &[score(row)]).with_predicted(vec![u32::from(score(row) > 0.0)]).unwrap()
    };
    let splits: Vec<_> = (0..200).map(one).collect();
    let found = Evaluation::of_splits("loo", &splits, 199.0, &Context::new()).unwrap();
    let pooled = evaluated(&Answers::pooled(&splits).unwrap());
    for (metric, single, _) in pooled.shown() {
        let estimate = found.estimate(metric);
        assert_eq!(estimate.value, single.value);
        // The correction doubles the variance.
        let width = |e: widest::evaluate::Estimate| e.high.unwrap() - e.low.unwrap();
        let widening = width(estimate) / width(single);
        assert!((1.25..2.4).contains(&widening), "{metric}: {widening}");
    }
}

#[test]
fn copies_of_a_row_in_one_group_add_no_certainty() {
    let truth = [0, 1, 1, 0, 1, 0, 0, 1].repeat(5);
    let predicted = [0, 1, 0, 0, 1, 1, 0, 1].repeat(5);
    let grouped = |copies: usize| {
        let groups = (0..40).collect::<Vec<u32>>().repeat(copies);
        let answers = decided(&truth.repeat(copies), &predicted.repeat(copies));
        evaluated(&answers.with_groups(groups).unwrap()).estimate(Metric::Accuracy)
    };
    assert_eq!(grouped(10), grouped(1));
    assert_eq!(grouped(1).interval, Some(IntervalMethod::Bootstrap));
}

#[test]
fn intervals_depend_on_neither_threads_nor_the_scale_of_weights() {
    let answers = noisy(300, 2);
    let on = |threads| Evaluation::of_test_set("", &answers, &Context::new().with_threads(threads));
    assert_eq!(on(1).unwrap(), on(2).unwrap());
    let heavy = evaluated(&answers.clone().with_weights(vec![1000.0; 300]).unwrap());
    for (metric, estimate, _) in evaluated(&answers).shown() {
        assert_near(heavy.estimate(metric).low, estimate.low.unwrap());
    }
}

#[test]
fn costs_stand_beside_the_cheapest_constant_answer() {
    let scoring = Scoring::new(2).with_costs([1.0, 5.0]).unwrap();
    let answers = Answers::of_truth(&scoring, vec![0, 0, 0, 0, 0, 0, 1, 1]).unwrap();
    let evaluation = evaluated(&answers.with_predicted(vec![0, 0, 0, 0, 1, 1, 1, 0]).unwrap());
    let cost = evaluation.cost.unwrap();
    assert_eq!((cost.per_row, cost.constant_per_row, cost.constant_class), (7.0 / 8.0, 0.75, 1));
    assert_near(evaluation.estimate(Metric::CostAccuracy).value, 9.0 / 16.0);
    assert_near(evaluation.baseline[&Metric::CostAccuracy], 10.0 / 16.0);
    assert_near(evaluation.baseline[&Metric::Accuracy], 0.75);
    assert_near(evaluation.baseline[&Metric::F1], 0.4);
    assert_near(evaluation.baseline[&Metric::Brier], 3.0 / 16.0);
}

#[test]
fn no_cut_beats_the_chosen_threshold() {
    let mut random = Pcg64::seed_from_u64(3);
    for case in 0..200 {
        let truth: Vec<u32> = (0..12).map(|row| row % 3 / 2).collect();
        let scores: Vec<_> = (0..12).map(|_| f64::from(random.random_range(-3..4))).collect();
        let (positive, costs) = (case % 2, [random.random_range(0.1..9.0), 1.0]);
        let scoring = Scoring::new(2).with_positive(positive).unwrap().with_costs(costs).unwrap();
        let answers = Answers::of_truth(&scoring, &truth).unwrap().with_scores(&scores).unwrap();
        for (goal, metric) in
            [(ThresholdGoal::F1, Metric::F1), (ThresholdGoal::Cost, Metric::CostAccuracy)]
        {
            let at = |threshold: f64| {
                let sign = if positive == 1 { 1.0 } else { -1.0 };
                let class =
                    |score: &f64| if sign * score >= threshold { positive } else { 1 - positive };
                let predicted: Vec<_> = scores.iter().map(class).collect();
                metric.value(&answers.clone().with_predicted(predicted).unwrap()).unwrap()
            };
            let best = (-3..=4).map(|cut| at(cut.into())).fold(0.0, f64::max);
            assert_near(best_threshold(&answers, goal).map(at), best);
        }
    }
}

#[test]
fn the_632_plus_estimate_sees_through_a_model_that_memorises() {
    let truth = [0, 0, 1, 1];
    let by_chance = evaluated(&decided(&truth, &[0, 1, 0, 1]));
    let found = by_chance.with_apparent(&decided(&truth, &truth)).bootstrap.unwrap();
    assert_near(Some(found.point_632), 0.684);
    assert_near(Some(found.point_632_plus), 0.5);
}

#[test]
fn thinned_curves_keep_their_shape_and_survive_json() {
    let answers = noisy(5000, 4);
    let evaluation = evaluated(&answers);
    let (thin, full) = (&evaluation.curves.roc[0], &Curves::new(&answers, 10).roc[0]);
    assert!(thin.thresholds.len() <= 301 && full.thresholds.len() == 5001);
    let points: Vec<_> = thin.false_positive_rate.iter().zip(&thin.true_positive_rate).collect();
    let area: f64 = points.windows(2).map(|p| (p[1].0 - p[0].0) * (p[1].1 + p[0].1) / 2.0).sum();
    assert!((area - Metric::RocAuc.value(&answers).unwrap()).abs() < 1e-3);

    let json = serde_json::to_string(&evaluation).unwrap();
    assert!(json.contains(r#""thresholds":["inf","#));
    let read: Evaluation = serde_json::from_str(&json).unwrap();
    assert_eq!(read, evaluation);
    assert!(read.check(2).is_ok() && read.check(3).is_err());
}
