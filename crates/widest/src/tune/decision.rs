//! Thresholds, offsets and costs: how scores become a class.

use std::str::FromStr;

use super::{Dataset, concatenate};
use crate::error::ensure;
use crate::evaluate::{
    Metric, Scoring, best_offsets, best_threshold_for, steadied, threshold_for_precision,
    threshold_for_recall, threshold_for_share,
};
use crate::learn::{Split, first_largest};
use crate::{Error, Prediction, Result};

/// How the threshold between two classes is found.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Threshold {
    /// The one of least cost on validation rows.
    Cost,
    /// The one of highest F1 on validation rows.
    F1,
    /// This probability of the positive class, or this score if the model has no probabilities.
    At(f64),
    /// The highest that catches this share of the positive validation rows.
    Recall(f64),
    /// The one that catches most while this share of its positive answers is right.
    Precision(f64),
    /// The one that calls this share of the validation rows positive.
    Share(f64),
}

impl Threshold {
    /// No row reaches NaN, and a model file cannot hold it or infinity.
    pub(crate) fn check(self) -> Result<()> {
        if let Self::At(at) = self {
            ensure!(at.is_finite(), Parameter, "a threshold must be a finite number, not {at}");
        }
        if let Self::Recall(share) | Self::Precision(share) | Self::Share(share) = self {
            let given = self.spelling();
            let is_share = share > 0.0 && share <= 1.0;
            ensure!(is_share, Parameter, "{given} needs a share above 0 and up to 1, such as 0.8");
        }
        Ok(())
    }

    /// The text that [`str::parse`] reads it from.
    pub(crate) fn spelling(self) -> String {
        match self {
            Self::Cost => "cost".into(),
            Self::F1 => "f1".into(),
            Self::At(at) => at.to_string(),
            Self::Recall(recall) => format!("recall={recall}"),
            Self::Precision(precision) => format!("precision={precision}"),
            Self::Share(share) => format!("share={share}"),
        }
    }
}

impl FromStr for Threshold {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let lower = text.to_lowercase();
        let (name, number) = lower.split_once('=').unwrap_or(("", &lower));
        let threshold = match (name.trim(), number.trim(), number.trim().parse::<f64>()) {
            ("", "cost", _) => Self::Cost,
            ("", "f1", _) => Self::F1,
            ("", _, Ok(number)) if number.is_finite() => Self::At(number),
            ("recall", _, Ok(recall)) => Self::Recall(recall),
            ("precision", _, Ok(precision)) => Self::Precision(precision),
            ("share", _, Ok(share)) => Self::Share(share),
            _ => {
                return Err(Error::Parameter(format!(
                    "a threshold is cost, f1 or a number, or the like of recall=0.8, precision=0.6 \
                     or share=0.1, not '{text}'"
                )));
            }
        };
        threshold.check().map(|()| threshold)
    }
}

/// How a [`Decision`] is to be found.
#[derive(Clone)]
pub(crate) struct Policy {
    pub(crate) scoring: Scoring,
    /// With more than two classes, `Cost` means the class of least expected cost.
    pub(crate) threshold: Option<Threshold>,
    /// The metric that a threshold, or class offsets, are tuned for in the absence of `threshold`.
    pub(crate) tuned_for: Option<Metric>,
    /// Whether the probabilities are fitted to be the true ones.
    pub(crate) is_calibrated: bool,
}

impl Policy {
    /// A threshold that was asked for decides. Without one, a metric that the most probable class
    /// serves badly gets a rule of its own. Precision and recall get none, since a rule that
    /// answers nearly never, or always, would be best by them.
    pub(crate) fn new(scoring: Scoring, threshold: Option<Threshold>, metric: Metric) -> Self {
        let needs_rule = matches!(metric, Metric::BalancedAccuracy | Metric::F1 | Metric::Mcc);
        Self {
            scoring,
            threshold,
            tuned_for: (needs_rule && threshold.is_none()).then_some(metric),
            is_calibrated: false,
        }
    }

    /// What the rule is tuned for, if it is.
    fn goal(&self) -> Option<Metric> {
        match self.threshold {
            Some(Threshold::Cost) if self.scoring.classes() == 2 => Some(Metric::CostAccuracy),
            Some(Threshold::F1) => Some(Metric::F1),
            Some(Threshold::Recall(_) | Threshold::Share(_)) => Some(Metric::Recall),
            Some(Threshold::Precision(_)) => Some(Metric::Precision),
            Some(_) => None,
            None => self.tuned_for,
        }
    }

    /// Whether the rule takes validation rows to find.
    pub(crate) fn is_tuned(&self) -> bool {
        self.goal().is_some()
    }

    /// The rule, where it takes no tuning.
    pub(crate) fn fixed(&self) -> Decision {
        match (self.threshold, self.scoring.positive(), self.scoring.costs()) {
            (Some(Threshold::At(at)), Some(positive), _) => Decision::Threshold { positive, at },
            (Some(Threshold::Cost), _, Some(costs @ [_, _, _, ..])) => {
                Decision::LeastCost(costs.into())
            }
            _ => Decision::Default,
        }
    }

    /// The rule, with any tuning done on these predictions of the splits' test rows.
    pub(crate) fn tuned<'p>(
        &self,
        data: &Dataset,
        splits: &[Split],
        predictions: impl IntoIterator<Item = &'p Prediction>,
    ) -> Result<Decision> {
        let Some(goal) = self.goal().filter(|_| !splits.is_empty()) else {
            return Ok(self.fixed());
        };
        let rows: Vec<usize> = splits.iter().flat_map(|split| &split.test).copied().collect();
        let pooled = concatenate(predictions)?;
        let answers = data.labels.answers(&self.scoring, &rows, &pooled)?;
        let tuned = match self.scoring.positive().filter(|_| self.scoring.classes() == 2) {
            Some(positive) => {
                let at = match self.threshold {
                    Some(Threshold::Recall(recall)) => threshold_for_recall(&answers, recall),
                    Some(Threshold::Precision(least)) => threshold_for_precision(&answers, least),
                    Some(Threshold::Share(share)) => threshold_for_share(&answers, share),
                    _ => best_threshold_for(&answers, goal).map(|at| {
                        steadied(&answers, goal, at).filter(|_| self.is_calibrated).unwrap_or(at)
                    }),
                };
                at.map(|at| Decision::Threshold { positive, at })
            }
            None => best_offsets(&answers, goal).map(Decision::Offsets),
        };
        Ok(tuned.unwrap_or_default())
    }
}

/// A rule that is ready to apply.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) enum Decision {
    /// The class that the model itself predicts.
    #[default]
    Default,
    /// Of two classes, the positive one from this probability or score up.
    Threshold { positive: u32, at: f64 },
    /// The class of least expected cost, given the cost of missing each.
    LeastCost(Vec<f64>),
    /// The class whose log probability, or else score, is largest with its offset added.
    Offsets(Vec<f64>),
}

impl Decision {
    pub(crate) fn apply(&self, prediction: &mut Prediction) {
        let Prediction { classes, scores, probabilities } = prediction;
        if probabilities.is_none() && scores.values().is_empty() {
            return;
        }
        let mut decide = |class_of: &dyn Fn(usize) -> u32| {
            classes.iter_mut().enumerate().for_each(|(row, class)| *class = class_of(row));
        };
        let largest = |row: &[f64], numbers: &[f64], combine: fn(f64, f64) -> f64| {
            let combined = row.iter().zip(numbers).map(|(&value, &number)| combine(value, number));
            first_largest(&combined.collect::<Vec<_>>()) as u32
        };
        match (self, &*probabilities) {
            (&Self::Threshold { positive, at }, _) => decide(&|row| {
                let evidence = match &*probabilities {
                    Some(probabilities) => probabilities.row(row)[positive as usize],
                    None if positive == 1 => scores.row(row)[0],
                    None => -scores.row(row)[0],
                };
                if evidence >= at { positive } else { 1 - positive }
            }),
            (Self::LeastCost(costs), Some(probabilities)) => {
                decide(&|row| largest(probabilities.row(row), costs, |p, cost| p * cost));
            }
            (Self::Offsets(offsets), Some(probabilities)) => {
                let factors = Vec::from_iter(offsets.iter().map(|offset| offset.exp()));
                decide(&|row| largest(probabilities.row(row), &factors, |p, factor| p * factor));
            }
            (Self::Offsets(offsets), None) => {
                decide(&|row| largest(scores.row(row), offsets, |score, offset| score + offset));
            }
            (Self::Default | Self::LeastCost(_), _) => {}
        }
    }
}
