//! What searches and resampling return.

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::Strategy;
use crate::evaluate::{Evaluation, Metric};
use crate::learn::Value;
use crate::{Learner, Prediction, Warning};

/// Parameter values by name, in order. It serialises as an object.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Parameters(pub(crate) Vec<(String, Value)>);

impl Parameters {
    /// Every parameter of a learner, set or not.
    pub(crate) fn of(learner: &impl Learner) -> Self {
        let all = learner.settings().iter();
        Self(all.map(|(parameter, value)| (parameter.name().into(), value.clone())).collect())
    }

    /// The parameters that a learner was given values for.
    pub(super) fn set_in(learner: &impl Learner) -> Self {
        let mut set = Self::of(learner);
        set.0.retain(|(name, _)| learner.settings().is_set(name));
        set
    }

    /// The value of a parameter, if it is here.
    pub fn get(&self, name: &str) -> Option<&Value> {
        self.iter().find(|(other, _)| *other == name).map(|(_, value)| value)
    }

    /// Each name with its value.
    pub fn iter(&self) -> impl Iterator<Item = (&str, &Value)> {
        self.0.iter().map(|(name, value)| (name.as_str(), value))
    }
}

/// Such as `C=8, gamma=0.5`.
impl std::fmt::Display for Parameters {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let assignments: Vec<_> = self.iter().map(|(name, v)| format!("{name}={v}")).collect();
        f.write_str(&assignments.join(", "))
    }
}

impl Serialize for Parameters {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.iter())
    }
}

impl<'de> Deserialize<'de> for Parameters {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let entries = serde_json::Map::deserialize(deserializer)?.into_iter();
        let typed = entries.map(|(name, json)| Ok((name, serde_json::from_value(json)?)));
        typed.collect::<serde_json::Result<_>>().map(Self).map_err(serde::de::Error::custom)
    }
}

/// The result of [`Search::run`](super::Search::run).
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Tuned<L> {
    /// The learner with the best parameters set, ready to fit.
    pub learner: L,
    /// How every candidate did.
    pub tuning: Tuning,
}

/// The outcome of a search. The best score was chosen for being the best, so it is optimistic and
/// is no estimate of how the model will do.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Tuning {
    /// What the candidates are ranked by.
    pub metric: Metric,
    /// What chose among the candidates whose accuracy was within one standard error of the best.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tie_breaker: Option<Metric>,
    /// Whether it was a grid or a race.
    pub strategy: Strategy,
    /// The number of splits that the last round's candidates were tried on.
    pub splits: usize,
    /// A grid's one round, or a race's several.
    pub rounds: Vec<Round>,
    /// How many scores, over all rounds, were taken from a checkpoint.
    pub resumed: usize,
    /// The parameters that vary.
    pub axes: Vec<String>,
    /// Every candidate that was tried: the winner, then later rounds first, best first within a
    /// round, and those that failed last.
    pub candidates: Vec<Candidate>,
    /// What the user should know, such as a best value on the grid's edge.
    #[serde(skip)]
    pub warnings: Vec<Warning>,
}

/// Candidates that were tried on the same rows, so that their scores can be compared.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Round {
    /// How many were tried.
    pub candidates: usize,
    /// How many of those a race added for lying next to the best.
    pub neighbors: usize,
    /// The mean number of training rows in a split.
    pub rows: usize,
    /// The number of splits.
    pub splits: usize,
}

/// One point of a search.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Candidate {
    /// Its values of the searched parameters.
    pub parameters: Parameters,
    /// The metric on validation rows, averaged over the splits.
    pub score: Option<f64>,
    /// The same on training rows, if that was asked for.
    pub training_score: Option<f64>,
    /// Its value of [`Tuning::tie_breaker`] on validation rows.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tie_break: Option<f64>,
    /// The last of [`Tuning::rounds`] that it took part in, from 0. Its scores are from there.
    pub round: usize,
    /// Why it failed.
    pub error: Option<String>,
    /// The time that it took on all splits, in all rounds.
    pub seconds: f64,
}

/// Predictions of rows that the predicting model never saw, split after split.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct HeldOut {
    /// The row of each prediction, from 0. A row appears once for each split that tests it.
    pub rows: Vec<usize>,
    /// The split that made each.
    pub splits: Vec<usize>,
    /// The true class code of each.
    pub truth: Vec<u32>,
    /// The predictions.
    pub prediction: Prediction,
}

/// The outcome of resampling.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Measurement {
    /// The metrics, with intervals that allow for the overlap between splits.
    pub evaluation: Evaluation,
    /// The predictions behind them.
    pub held_out: HeldOut,
    /// The parameters chosen inside each split.
    pub chosen: Vec<Parameters>,
    /// What the user should know, such as a split that lacked a class.
    pub warnings: Vec<Warning>,
}
