//! What counts when predictions are judged.

use crate::Result;
use crate::error::ensure;

/// The classes, which of them is positive, and what a mistake on each costs.
#[derive(Clone, Debug, PartialEq)]
pub struct Scoring {
    classes: usize,
    positive: Option<u32>,
    costs: Option<Vec<f64>>,
}

impl Scoring {
    /// Equal costs. Of two classes the second is positive. With more, none is, and the metrics
    /// that concern one class are averaged over all.
    pub fn new(classes: usize) -> Self {
        Self { classes, positive: (classes == 2).then_some(1), costs: None }
    }

    /// Makes precision, recall, F1, AUC, average precision and thresholds concern this class.
    pub fn with_positive(self, class: u32) -> Result<Self> {
        let classes = self.classes;
        let known = (class as usize) < classes;
        ensure!(known, Parameter, "the positive class {class} is not among the {classes} classes");
        Ok(Self { positive: Some(class), ..self })
    }

    /// Sets the cost of getting a row of each class wrong.
    pub fn with_costs(self, costs: impl Into<Vec<f64>>) -> Result<Self> {
        let (costs, classes) = (costs.into(), self.classes);
        let count = costs.len();
        ensure!(count == classes, Parameter, "there are {classes} classes but {count} costs");
        let valid = costs.iter().all(|cost| cost.is_finite() && *cost >= 0.0);
        ensure!(valid, Parameter, "costs must be finite and not negative");
        ensure!(costs.iter().any(|&cost| cost > 0.0), Parameter, "all costs are zero");
        Ok(Self { costs: Some(costs), ..self })
    }

    /// The number of classes.
    pub fn classes(&self) -> usize {
        self.classes
    }

    /// The positive class, if there is one.
    pub fn positive(&self) -> Option<u32> {
        self.positive
    }

    /// The costs, if any were given.
    pub fn costs(&self) -> Option<&[f64]> {
        self.costs.as_deref()
    }

    pub(super) fn cost(&self, class: usize) -> f64 {
        self.costs.as_ref().map_or(1.0, |costs| costs[class])
    }

    /// The classes that one-against-the-rest metrics concern.
    pub(super) fn concerned(&self) -> std::ops::Range<usize> {
        self.positive.map_or(0..self.classes, |class| class as usize..class as usize + 1)
    }
}
