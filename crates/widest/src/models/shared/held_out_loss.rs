//! The log loss of scores on held-out rows.

use super::labels::WeightedLabels;
use super::loss::probabilities;
use crate::data::pick;
use crate::{Context, Matrix};

/// No row costs more than one whose class was given this probability.
const LEAST_PROBABILITY: f64 = 1e-12;

/// The classes and weights of some rows.
pub(crate) struct HeldOutLoss {
    codes: Vec<u32>,
    /// They add up to 1.
    shares: Vec<f64>,
    outputs: usize,
}

impl HeldOutLoss {
    pub(crate) fn new(labels: &WeightedLabels, rows: &[usize]) -> Self {
        let weights = pick(&labels.weights, rows);
        let total: f64 = weights.iter().sum();
        Self {
            codes: pick(&labels.codes, rows),
            shares: weights.iter().map(|weight| weight / total).collect(),
            outputs: labels.outputs(),
        }
    }

    /// How many equally weighted rows would say as much (Kish's effective size).
    pub(crate) fn effective_rows(&self) -> f64 {
        self.shares.iter().map(|share| share * share).sum::<f64>().recip()
    }

    /// The mean loss of log odds, which have a value for each output in each row.
    pub(crate) fn of(&self, scores: impl Iterator<Item = f64>, cx: &Context) -> f64 {
        let scores = Matrix::new(self.codes.len(), self.outputs, scores.collect());
        let probabilities = probabilities(cx.simd, &scores.expect("scores for each held-out row"));
        let loss = |(row, (&code, share)): (usize, (&u32, &f64))| {
            -share * probabilities.row(row)[code as usize].max(LEAST_PROBABILITY).ln()
        };
        self.codes.iter().zip(&self.shares).enumerate().map(loss).sum()
    }
}
