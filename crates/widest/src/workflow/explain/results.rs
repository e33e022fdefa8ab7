//! What explanations return.

use serde::{Serialize, Serializer};

use super::Driver;
use crate::catalog::AnyModel;
use crate::{Matrix, Prediction, Warning};

/// What contributions are measured in.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Unit {
    /// The log of the odds of the explained class, of two.
    LogOdds,
    /// Its probability.
    Probability,
    /// Its score.
    Score,
}

impl Unit {
    /// That in which the model's answer is a sum, or else the plainest that it has.
    pub(super) fn of(model: &AnyModel, said: &Prediction) -> Self {
        let is_pair = said.scores.columns() == 1;
        match model.name() {
            "logistic" | "mlp" | "boosting" | "adaptive-svm" | "auto" if is_pair => Self::LogOdds,
            "tree" | "forest" | "knn" => Self::Probability,
            // With many classes, their scores count votes.
            "svm" | "nu-svm" if !is_pair && said.probabilities.is_some() => Self::Probability,
            _ => Self::Score,
        }
    }

    fn matrix(self, said: &Prediction) -> &Matrix {
        said.probabilities.as_ref().filter(|_| self == Self::Probability).unwrap_or(&said.scores)
    }

    /// The column that holds a class's answers, and their sign there.
    pub(super) fn output(self, said: &Prediction, class: u32) -> (usize, f64) {
        match self.matrix(said).columns() {
            1 => (0, if class == 1 { 1.0 } else { -1.0 }),
            _ => (class as usize, 1.0),
        }
    }

    /// Each row's answer for its class.
    pub(super) fn answers(self, said: &Prediction, class: impl Fn(usize) -> u32) -> Vec<f64> {
        let answer = |row: usize| {
            let (output, sign) = self.output(said, class(row));
            sign * self.matrix(said).row(row)[output]
        };
        (0..said.classes.len()).map(answer).collect()
    }
}

/// The result of [`TableModel::explain`](crate::workflow::TableModel::explain): Shapley values. A
/// row's contributions and its base add up to its answer.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Explanation {
    /// The columns that the model reads.
    pub columns: Vec<String>,
    /// What the base, the contributions and the answers are in.
    pub unit: Unit,
    /// The class that all rows are explained for, unless each is for its predicted class.
    pub positive: Option<String>,
    /// For each row, the class that it is explained for.
    pub explained: Vec<String>,
    /// For each row, the mean answer over the background rows. JSON has one number if all agree.
    #[serde(serialize_with = "one_or_each")]
    pub base: Vec<f64>,
    /// A row for each row, and a column for each column.
    #[serde(serialize_with = "as_rows")]
    pub contributions: Matrix,
    /// The model's answer for each row.
    pub answers: Vec<f64>,
    /// Whether no contribution was sampled.
    pub exact: bool,
    /// The columns that move the answers, most first.
    pub drivers: Vec<Driver>,
    /// What the user should know.
    pub warnings: Vec<Warning>,
}

fn one_or_each<S: Serializer>(values: &[f64], serializer: S) -> Result<S::Ok, S::Error> {
    match values.first().filter(|&first| values.iter().all(|value| value == first)) {
        Some(one) => one.serialize(serializer),
        None => values.serialize(serializer),
    }
}

fn as_rows<S: Serializer>(matrix: &Matrix, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_seq((0..matrix.rows()).map(|row| matrix.row(row)))
}

/// One of a row's reasons.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Contribution {
    /// The column's name.
    pub column: String,
    /// The row's cell, as it was written.
    pub value: String,
    /// What it adds to the answer.
    pub contribution: f64,
}
