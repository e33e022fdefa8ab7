//! Rows in order of their evidence for one class: the ground of AUC, curves and thresholds.

use super::{Answers, ratio};

/// Sorted once, and then measured under any weights.
pub(super) struct Ranking {
    pub class: usize,
    entries: Vec<Entry>,
}

#[derive(Clone, Copy)]
struct Entry {
    row: u32,
    positive: bool,
    /// Whether the next row's evidence is lower, so that a threshold can part them.
    ends_tie: bool,
}

/// What is called positive when the threshold stands at one row's evidence.
#[derive(Clone, Copy, Default)]
pub(super) struct Step {
    pub row: usize,
    /// The weight of the positive rows at or above the threshold.
    pub hits: f64,
    /// The weight of the negative ones.
    pub false_alarms: f64,
}

impl Step {
    /// The weight of all the rows at or above the threshold.
    pub fn called(&self) -> f64 {
        self.hits + self.false_alarms
    }
}

/// The areas under the ROC and precision-recall curves.
#[derive(Clone, Copy, Default)]
pub(super) struct Areas {
    pub roc_auc: Option<f64>,
    pub average_precision: Option<f64>,
}

impl Ranking {
    /// `None` if the answers have neither scores nor probabilities.
    pub fn new(answers: &Answers, class: usize) -> Option<Self> {
        let evidence = answers.evidence(class)?;
        let keyed = |(row, &truth): (usize, &u32)| {
            (falling_key(evidence(row)), row as u32, truth as usize == class)
        };
        let mut sorted: Vec<_> = answers.truth.iter().enumerate().map(keyed).collect();
        sorted.sort_unstable_by_key(|&(key, ..)| key);
        let entry = |(at, &(key, row, positive)): (usize, &(u64, u32, bool))| Entry {
            row,
            positive,
            ends_tie: sorted.get(at + 1).is_none_or(|next| next.0 != key),
        };
        Some(Self { class, entries: sorted.iter().enumerate().map(entry).collect() })
    }

    /// Calls `visit(previous, step)` at each distinct evidence, from the highest, and returns the
    /// last step, which holds the totals.
    fn walk(&self, weight: impl Fn(usize) -> f64, mut visit: impl FnMut(Step, Step)) -> Step {
        let (mut previous, mut step) = (Step::default(), Step::default());
        for entry in &self.entries {
            step.row = entry.row as usize;
            let weight = weight(step.row);
            let hit = weight * f64::from(entry.positive);
            step.hits += hit;
            step.false_alarms += weight - hit;
            if entry.ends_tie {
                visit(previous, step);
                previous = step;
            }
        }
        step
    }

    /// A step for each distinct evidence that some weight has, from the highest.
    pub fn steps(&self, answers: &Answers) -> Vec<Step> {
        let mut steps = Vec::new();
        let keep = |previous: Step, step: Step| {
            if step.hits > previous.hits || step.false_alarms > previous.false_alarms {
                steps.push(step);
            }
        };
        self.walk(|row| answers.weight(row), keep);
        steps
    }

    pub fn areas(&self, weight: impl Fn(usize) -> f64) -> Areas {
        let (mut pairs, mut precisions) = (0.0, 0.0);
        let total = self.walk(weight, |previous, step| {
            pairs += (step.false_alarms - previous.false_alarms) * (step.hits + previous.hits);
            let called = (step.hits + step.false_alarms).max(f64::MIN_POSITIVE);
            precisions += (step.hits - previous.hits) * (step.hits / called);
        });
        Areas {
            roc_auc: ratio(pairs, 2.0 * total.hits * total.false_alarms).map(|a| a.min(1.0)),
            average_precision: ratio(precisions, total.hits).map(|a| a.min(1.0)),
        }
    }

    /// The numbers of negative and of positive rows that have weight.
    pub fn sides(&self, answers: &Answers) -> [usize; 2] {
        let mut sides = [0, 0];
        for entry in self.entries.iter().filter(|e| answers.weight(e.row as usize) > 0.0) {
            sides[usize::from(entry.positive)] += 1;
        }
        sides
    }

    /// Adds each row's share of the error of the AUC to `errors`. The squares of these shares sum
    /// to DeLong's variance. Does nothing, and returns false, where the AUC is undefined.
    pub fn add_delong_errors(&self, answers: &Answers, errors: &mut [f64]) -> bool {
        let weight = |row| answers.weight(row);
        let Some(auc) = self.areas(weight).roc_auc else { return false };
        let total = self.walk(weight, |_, _| {});
        let unbiased = self.sides(answers).map(|n| (n as f64 / (n.max(2) - 1) as f64).sqrt());
        let mut ties = self.entries.split_inclusive(|entry| entry.ends_tie);
        self.walk(weight, |previous, step| {
            let positives_above = (previous.hits + step.hits) / 2.0 / total.hits;
            let negatives_below =
                1.0 - (previous.false_alarms + step.false_alarms) / 2.0 / total.false_alarms;
            let error = [
                (positives_above - auc) / total.false_alarms * unbiased[0],
                (negatives_below - auc) / total.hits * unbiased[1],
            ];
            for entry in ties.next().unwrap_or_default() {
                let row = entry.row as usize;
                errors[row] += weight(row) * error[usize::from(entry.positive)];
            }
        });
        true
    }
}

/// An integer that falls as `value` rises. Integers sort faster than floats.
fn falling_key(value: f64) -> u64 {
    let bits = value.to_bits();
    if value.is_sign_negative() { bits } else { !bits & (u64::MAX >> 1) }
}
