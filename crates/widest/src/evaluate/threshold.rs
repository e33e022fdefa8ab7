//! Choosing where to cut a ranking.

use super::ranking::{Ranking, Step};
use super::{Answers, Metric};

/// What a threshold is chosen for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ThresholdGoal {
    /// The highest F1.
    F1,
    /// The least cost. Without costs, that is the fewest mistakes.
    Cost,
}

/// The best threshold for two classes, on answers that must not be the test rows.
///
/// A row is positive when its probability of the positive class (without probabilities, its score,
/// signed towards that class) is at least the threshold. The threshold lies midway between two
/// rows, and is the middle one of those that are equally good. `None` if nothing ranks the rows,
/// or unless there are two classes and both have rows.
pub fn best_threshold(answers: &Answers, goal: ThresholdGoal) -> Option<f64> {
    match goal {
        ThresholdGoal::F1 => best_threshold_for(answers, Metric::F1),
        ThresholdGoal::Cost => best_threshold_for(answers, Metric::CostAccuracy),
    }
}

/// Like [`best_threshold`], for F1, balanced accuracy or MCC, and otherwise for the least cost.
pub(crate) fn best_threshold_for(answers: &Answers, goal: Metric) -> Option<f64> {
    let scoring = &answers.scoring;
    let positive = scoring.positive()? as usize;
    threshold_at(answers, |steps, total| {
        // Each rises with its metric, and is 0 when no row is called positive.
        let merit = |&Step { hits, false_alarms, .. }: &Step| {
            let informedness = hits / total.hits - false_alarms / total.false_alarms;
            match goal {
                Metric::F1 => hits / (hits + false_alarms + total.hits),
                Metric::BalancedAccuracy => informedness,
                Metric::Mcc => {
                    let called = (hits + false_alarms) / total.called();
                    super::ratio(informedness, (called * (1.0 - called)).sqrt()).unwrap_or(0.0)
                }
                _ => scoring.cost(positive) * hits - scoring.cost(1 - positive) * false_alarms,
            }
        };
        let merits: Vec<_> = std::iter::once(0.0).chain(steps.iter().map(merit)).collect();
        let best = merits.iter().copied().reduce(f64::max)?;
        let cuts: Vec<_> = (0..merits.len()).filter(|&cut| merits[cut] == best).collect();
        cuts.get(cuts.len() / 2).copied()
    })
}

/// For the least cost or the best balanced accuracy, the threshold that true probabilities would
/// need, unless these rows clearly favour the `tuned` one. Near the best threshold the metric is
/// level, so the tuned one wanders far by chance.
pub(crate) fn steadied(answers: &Answers, goal: Metric, tuned: f64) -> Option<f64> {
    /// The tuned threshold is the best of many, so its lead must be large.
    const STANDARD_ERRORS: f64 = 3.0;
    let positive = answers.scoring.positive()? as usize;
    let worth = match goal {
        Metric::CostAccuracy => [0, 1].map(|class| answers.scoring.cost(class)),
        Metric::BalancedAccuracy => [0, 1].map(|class| answers.class_weights()[class].recip()),
        _ => return None,
    };
    let in_theory = worth[1 - positive] / (worth[0] + worth[1]);
    let mut lead = 0.0;
    let mut variance = 0.0;
    for (row, probabilities) in answers.probabilities()?.enumerate() {
        let class = answers.truth[row] as usize;
        let is_right = |at: f64| f64::from((probabilities[positive] >= at) == (class == positive));
        let gain = answers.weight(row) * worth[class] * (is_right(tuned) - is_right(in_theory));
        lead += gain;
        variance += gain * gain;
    }
    (lead <= STANDARD_ERRORS * variance.sqrt()).then_some(in_theory)
}

/// The highest threshold that catches this share of the positive rows.
pub(crate) fn threshold_for_recall(answers: &Answers, recall: f64) -> Option<f64> {
    threshold_at(answers, |steps, total| {
        Some(1 + steps.iter().position(|step| step.hits / total.hits >= recall)?)
    })
}

/// The threshold that catches most while this share of its positive answers is right, if any does.
pub(crate) fn threshold_for_precision(answers: &Answers, precision: f64) -> Option<f64> {
    threshold_at(answers, |steps, _| {
        let last = steps.iter().rfind(|step| step.hits / step.called() >= precision)?;
        Some(1 + steps.iter().position(|step| step.hits == last.hits)?)
    })
}

/// The threshold at which the share of positive answers is nearest to this one.
pub(crate) fn threshold_for_share(answers: &Answers, share: f64) -> Option<f64> {
    threshold_at(answers, |steps, total| {
        let miss = |at: usize| (steps[at].called() / total.called() - share).abs();
        Some(1 + (0..steps.len()).min_by(|&a, &b| miss(a).total_cmp(&miss(b)))?)
    })
}

/// The threshold that calls the first `cut(steps, total)` steps positive.
fn threshold_at(answers: &Answers, cut: impl Fn(&[Step], Step) -> Option<usize>) -> Option<f64> {
    let scoring = &answers.scoring;
    let positive = scoring.positive().filter(|_| scoring.classes() == 2)? as usize;
    let evidence = answers.evidence(positive)?;
    let steps = Ranking::new(answers, positive)?.steps(answers);
    let total = *steps.last().filter(|total| total.hits > 0.0 && total.false_alarms > 0.0)?;
    let cut = cut(&steps, total)?;
    let level = |step: &Step| evidence(step.row).clamp(f64::MIN / 2.0, f64::MAX / 2.0);
    let has_probabilities = answers.probabilities().is_some();
    Some(match (steps[..cut].last().map(level), steps.get(cut).map(level)) {
        (Some(above), Some(below)) => above.midpoint(below).max(below.next_up()),
        (None, Some(below)) if has_probabilities => below.midpoint(1.0).max(below.next_up()),
        (Some(above), None) if has_probabilities => above / 2.0,
        (None, below) => below?.next_up(),
        (Some(above), None) => above,
    })
}
