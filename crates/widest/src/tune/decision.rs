//! Thresholds and costs: how scores become a class.

use std::str::FromStr;

use super::{Dataset, concatenate};
use crate::error::ensure;
use crate::evaluate::{Scoring, ThresholdGoal, best_threshold};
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
}

impl Threshold {
    /// No row reaches NaN, and a model file cannot hold it or infinity.
    pub(crate) fn check(self) -> Result<()> {
        if let Self::At(at) = self {
            ensure!(at.is_finite(), Parameter, "a threshold must be a finite number, not {at}");
        }
        Ok(())
    }
}

impl FromStr for Threshold {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        match (text.trim().to_lowercase().as_str(), text.trim().parse::<f64>()) {
            ("cost", _) => Ok(Self::Cost),
            ("f1", _) => Ok(Self::F1),
            (_, Ok(number)) if number.is_finite() => Ok(Self::At(number)),
            _ => {
                Err(Error::Parameter(format!("a threshold is cost, f1 or a number, not '{text}'")))
            }
        }
    }
}

/// How a [`Decision`] is to be found.
pub(crate) struct Policy {
    pub(crate) scoring: Scoring,
    /// With more than two classes, `Cost` means the class of least expected cost.
    pub(crate) threshold: Option<Threshold>,
}

impl Policy {
    /// What a threshold is tuned for, if one is.
    pub(crate) fn goal(&self) -> Option<ThresholdGoal> {
        match self.threshold.filter(|_| self.scoring.classes() == 2)? {
            Threshold::Cost => Some(ThresholdGoal::Cost),
            Threshold::F1 => Some(ThresholdGoal::F1),
            Threshold::At(_) => None,
        }
    }

    /// The decision, where it takes no tuning.
    pub(super) fn fixed(&self) -> Decision {
        match (self.threshold, self.scoring.positive(), self.scoring.costs()) {
            (Some(Threshold::At(at)), Some(positive), _) => Decision::Threshold { positive, at },
            (Some(Threshold::Cost), _, Some(costs @ [_, _, _, ..])) => {
                Decision::LeastCost(costs.into())
            }
            _ => Decision::Own,
        }
    }

    /// The decision, with any threshold tuned on what `predict` says of the splits' test rows.
    pub(crate) fn decide(
        &self,
        data: &Dataset,
        splits: &[Split],
        predict: impl FnOnce() -> Result<Vec<Prediction>>,
    ) -> Result<Decision> {
        let tuned = self.goal().zip(self.scoring.positive()).filter(|_| !splits.is_empty());
        let Some((goal, positive)) = tuned else { return Ok(self.fixed()) };
        let rows: Vec<usize> = splits.iter().flat_map(|split| &split.test).copied().collect();
        let pooled = concatenate(&predict()?)?;
        let at = best_threshold(&data.labels.answers(&self.scoring, &rows, &pooled)?, goal);
        Ok(at.map_or(Decision::Own, |at| Decision::Threshold { positive, at }))
    }
}

/// A rule that is ready to apply.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) enum Decision {
    /// The model's own prediction.
    #[default]
    Own,
    /// Of two classes, the positive one from this probability or score up.
    Threshold { positive: u32, at: f64 },
    /// The class of least expected cost, given the cost of missing each.
    LeastCost(Vec<f64>),
}

impl Decision {
    pub(crate) fn apply(&self, prediction: &mut Prediction) {
        let Prediction { classes, scores, probabilities } = prediction;
        if probabilities.is_none() && scores.values().is_empty() {
            return;
        }
        for (row, class) in classes.iter_mut().enumerate() {
            match (self, &probabilities) {
                (&Self::Threshold { positive, at }, _) => {
                    let evidence = match &probabilities {
                        Some(probabilities) => probabilities.row(row)[positive as usize],
                        None if positive == 1 => scores.row(row)[0],
                        None => -scores.row(row)[0],
                    };
                    *class = if evidence >= at { positive } else { 1 - positive };
                }
                (Self::LeastCost(costs), Some(probabilities)) => {
                    let at_stake = probabilities.row(row).iter().zip(costs).map(|(p, c)| p * c);
                    *class = first_largest(&at_stake.collect::<Vec<_>>()) as u32;
                }
                _ => return,
            }
        }
    }
}
