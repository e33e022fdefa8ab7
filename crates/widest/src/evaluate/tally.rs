//! The metrics of decisions, which need only a confusion matrix's diagonal and margins.

use super::{Metric, Scoring, mean, ratio};

/// For each class, the weight of the rows that are of it, were called it, and both.
pub(super) struct Tally {
    pub actual: Vec<f64>,
    pub called: Vec<f64>,
    pub right: Vec<f64>,
}

impl Tally {
    pub fn new(
        classes: usize,
        truth: &[u32],
        predicted: &[u32],
        weight: impl Fn(usize) -> f64,
    ) -> Self {
        let zeros = || vec![0.0; classes];
        let mut tally = Self { actual: zeros(), called: zeros(), right: zeros() };
        for (row, (&truth, &predicted)) in truth.iter().zip(predicted).enumerate() {
            let weight = weight(row);
            tally.actual[truth as usize] += weight;
            tally.called[predicted as usize] += weight;
            tally.right[truth as usize] += weight * f64::from(truth == predicted);
        }
        tally
    }

    /// The tally of answering `class` to every row.
    pub fn constant(actual: &[f64], class: usize) -> Self {
        let (mut called, mut right) = (vec![0.0; actual.len()], vec![0.0; actual.len()]);
        (called[class], right[class]) = (actual.iter().sum(), actual[class]);
        Self { actual: actual.into(), called, right }
    }

    pub fn precision(&self, class: usize) -> Option<f64> {
        ratio(self.right[class], self.called[class])
    }

    pub fn recall(&self, class: usize) -> Option<f64> {
        ratio(self.right[class], self.actual[class])
    }

    pub fn f1(&self, class: usize) -> Option<f64> {
        ratio(2.0 * self.right[class], self.actual[class] + self.called[class])
    }

    pub fn value(&self, metric: Metric, scoring: &Scoring) -> Option<f64> {
        let classes = 0..self.actual.len();
        // A class that occurs on either side counts in a mean, as 0 where its figure is undefined.
        let of_classes = |figure: fn(&Self, usize) -> Option<f64>| match scoring.positive() {
            Some(class) => figure(self, class as usize),
            None => {
                let occurring = classes.clone().filter(|&c| self.actual[c] + self.called[c] > 0.0);
                mean(occurring.map(|class| figure(self, class).unwrap_or(0.0)))
            }
        };
        let priced = |weights: &[f64]| classes.clone().map(|c| scoring.cost(c) * weights[c]).sum();
        match metric {
            Metric::Accuracy => ratio(self.right.iter().sum(), self.actual.iter().sum()),
            Metric::BalancedAccuracy => mean(classes.clone().filter_map(|c| self.recall(c))),
            Metric::CostAccuracy => ratio(priced(&self.right), priced(&self.actual)),
            Metric::Precision => of_classes(Self::precision),
            Metric::Recall => of_classes(Self::recall),
            Metric::F1 => of_classes(Self::f1),
            Metric::Mcc => self.mcc(),
            Metric::RocAuc | Metric::AveragePrecision | Metric::LogLoss | Metric::Brier => None,
        }
    }

    fn mcc(&self) -> Option<f64> {
        // The chance that two rows, one drawn by each set of weights, differ in class.
        let disagreement = |a: &[f64], b: &[f64]| {
            let (total_a, total_b): (f64, f64) = (a.iter().sum(), b.iter().sum());
            a.iter().zip(b).map(|(a, b)| a / total_a * ((total_b - b) / total_b)).sum::<f64>()
        };
        let (actual, called) = (&self.actual, &self.called);
        let wrong: f64 = actual.iter().zip(&self.right).map(|(all, right)| all - right).sum();
        let covariance = disagreement(actual, called) - wrong / actual.iter().sum::<f64>();
        let spread = (disagreement(actual, actual) * disagreement(called, called)).sqrt();
        ratio(covariance, spread).map(|mcc| mcc.clamp(-1.0, 1.0))
    }
}
