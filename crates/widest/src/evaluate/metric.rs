//! The metrics, by name.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use super::Answers;
use super::metric_cache::MetricCache;
use crate::Error;
use crate::wording::did_you_mean;

/// One figure of merit. All obey row weights. Those that concern a class concern the positive
/// one; where there is none they are the plain mean over classes, each against the rest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Metric {
    /// The share of rows that are right.
    Accuracy,
    /// The mean recall of the classes that have rows.
    BalancedAccuracy,
    /// Accuracy with each row weighted by the cost of its class.
    CostAccuracy,
    /// The share of the rows called positive that are.
    Precision,
    /// The share of the positive rows that are called so.
    Recall,
    /// The harmonic mean of precision and recall.
    F1,
    /// Matthews' correlation between truth and prediction.
    Mcc,
    /// The chance that a positive row outranks a negative one, with ties counting half.
    RocAuc,
    /// The mean, over positive rows, of the precision at that row's score.
    AveragePrecision,
    /// The mean of −ln p, for the probability p of the true class.
    LogLoss,
    /// The mean squared error of the probabilities: of one with two classes, else summed over all.
    Brier,
}

impl Metric {
    /// Every metric, in the order in which to show them.
    pub const ALL: &[Self] = &[
        Self::Accuracy,
        Self::BalancedAccuracy,
        Self::CostAccuracy,
        Self::Precision,
        Self::Recall,
        Self::F1,
        Self::Mcc,
        Self::RocAuc,
        Self::AveragePrecision,
        Self::LogLoss,
        Self::Brier,
    ];

    fn names(self) -> (&'static str, &'static str) {
        match self {
            Self::Accuracy => ("accuracy", "accuracy"),
            Self::BalancedAccuracy => ("balanced_accuracy", "balanced accuracy"),
            Self::CostAccuracy => ("cost_accuracy", "cost-weighted accuracy"),
            Self::Precision => ("precision", "precision"),
            Self::Recall => ("recall", "recall"),
            Self::F1 => ("f1", "F1"),
            Self::Mcc => ("mcc", "MCC"),
            Self::RocAuc => ("roc_auc", "ROC AUC"),
            Self::AveragePrecision => ("average_precision", "average precision"),
            Self::LogLoss => ("log_loss", "log loss"),
            Self::Brier => ("brier", "Brier score"),
        }
    }

    /// Its name in JSON and on the command line.
    pub fn key(self) -> &'static str {
        self.names().0
    }

    /// Its name in a sentence.
    pub fn title(self) -> &'static str {
        self.names().1
    }

    /// Whether more is better, which is so for all but the two losses.
    pub fn higher_is_better(self) -> bool {
        !self.needs_probabilities()
    }

    /// The factor that turns its value into one of which more is better.
    pub(crate) fn sign(self) -> f64 {
        if self.higher_is_better() { 1.0 } else { -1.0 }
    }

    /// Whether it is undefined without probabilities.
    pub fn needs_probabilities(self) -> bool {
        matches!(self, Self::LogLoss | Self::Brier)
    }

    /// Whether it measures a ranking, by scores or probabilities, and ignores the decisions.
    pub fn needs_ranking(self) -> bool {
        matches!(self, Self::RocAuc | Self::AveragePrecision)
    }

    /// Whether it measures the predicted classes, and so depends on the decision rule.
    pub(crate) fn needs_classes(self) -> bool {
        !self.needs_ranking() && !self.needs_probabilities()
    }

    /// Its value, or `None` where it is undefined, such as AUC on rows of one class.
    pub fn value(self, answers: &Answers) -> Option<f64> {
        MetricCache::new(answers, &[self]).read()[0]
    }
}

impl fmt::Display for Metric {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.key())
    }
}

impl FromStr for Metric {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self, Error> {
        let key = name.trim().to_lowercase().replace('-', "_");
        let key = match key.as_str() {
            "auc" => "roc_auc",
            "logloss" => "log_loss",
            key => key,
        };
        Self::ALL.iter().copied().find(|metric| metric.key() == key).ok_or_else(|| {
            let keys: Vec<_> = Self::ALL.iter().map(|metric| metric.key()).collect();
            let nearest = did_you_mean(name, keys.iter().copied());
            let keys = keys.join(", ");
            Error::Parameter(format!("unknown metric '{name}'{nearest}; choose from {keys}"))
        })
    }
}
