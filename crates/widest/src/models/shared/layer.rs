//! The affine map that is a whole linear model, or one layer of a network.

use super::loss::probabilities;
use super::rows::{check_width, copy_row, row_dot, sparse_times_matrix};
use crate::compute::linalg::{View, add_product};
use crate::compute::piece_length;
use crate::compute::simd::{Level, dispatch};
use crate::data::Row;
use crate::error::ensure;
use crate::learn::{Record, Stored};
use crate::models::shared::labels::WeightedLabels;
use crate::{Context, Features, Matrix, Prediction, Result};

/// Rows that pass through the layers together.
const BLOCK: usize = 96;

#[derive(Clone, Debug)]
pub(crate) struct Layer {
    /// Inputs × outputs.
    pub(crate) weights: Vec<f64>,
    /// −∞ for a class that training lacked.
    pub(crate) intercepts: Vec<f64>,
}

impl Layer {
    /// The layer that gives `Prediction::scores`, from one fitted to the classes present.
    pub(crate) fn scoring(
        labels: &WeightedLabels,
        weights: Vec<f64>,
        intercepts: Vec<f64>,
    ) -> Self {
        Self {
            weights: labels.spread(weights, 0.0),
            intercepts: labels.spread(intercepts, f64::NEG_INFINITY),
        }
    }

    /// Checks that a stored layer's outputs can be `Prediction::scores`.
    pub(crate) fn check_scoring(&self) -> Result<()> {
        let present = self.intercepts.iter().filter(|intercept| intercept.is_finite()).count();
        ensure!(self.outputs() != 2 && present > 0, Model, "its scores do not match its classes");
        Ok(())
    }

    pub(crate) fn inputs(&self) -> usize {
        self.weights.len() / self.outputs()
    }

    pub(crate) fn outputs(&self) -> usize {
        self.intercepts.len()
    }

    fn apply(&self, level: Level, inputs: &[f64]) -> Vec<f64> {
        let inputs = View::new(inputs, self.inputs());
        let weights = View::new(&self.weights, self.outputs());
        let mut out = self.intercepts.repeat(inputs.rows());
        add_product(level, &mut out, self.outputs(), inputs, weights);
        out
    }

    fn apply_to_rows(
        &self,
        level: Level,
        features: &Features,
        rows: std::ops::Range<usize>,
    ) -> Vec<f64> {
        let (inputs, outputs) = (self.inputs(), self.outputs());
        if outputs > 1 && !features.is_sparse() {
            let mut values = vec![0.0; rows.len() * inputs];
            rows.zip(values.chunks_exact_mut(inputs))
                .for_each(|(row, out)| copy_row(features.row(row), out));
            return self.apply(level, &values);
        }
        let mut out = vec![0.0; rows.len() * outputs];
        dispatch!(level, |simd| {
            for (row, out) in rows.zip(out.chunks_exact_mut(outputs)) {
                match features.row(row) {
                    Row::Sparse(columns, values) => {
                        // A feature that training never saw has no weight.
                        let known = columns.partition_point(|&column| (column as usize) < inputs);
                        sparse_times_matrix(
                            simd,
                            &columns[..known],
                            &values[..known],
                            &self.weights,
                            out,
                        );
                    }
                    row => out[0] = row_dot(simd, row, &self.weights),
                }
                out.iter_mut().zip(&self.intercepts).for_each(|(out, intercept)| *out += intercept);
            }
        });
        out
    }
}

/// Passes the rows through one or more layers, with `activate` between them.
pub(crate) fn predict(
    layers: &[Layer],
    activate: &(dyn Fn(&mut [f64]) + Sync),
    has_probabilities: bool,
    features: &Features,
    cx: &Context,
) -> Result<Prediction> {
    features.check_plain()?;
    let first = &layers[0];
    let last = &layers[layers.len() - 1];
    check_width(features, first.inputs())?;
    let outputs = last.outputs();
    let mut scores = Matrix::zeros(features.rows(), outputs);
    let cost: usize = layers.iter().map(|layer| layer.weights.len()).sum();
    let run = BLOCK * piece_length(features.rows().div_ceil(BLOCK), BLOCK * cost, 256);
    cx.for_each_chunk(scores.values_mut(), run * outputs, |piece, scores| {
        let blocks = (piece * run..).step_by(BLOCK).zip(scores.chunks_mut(BLOCK * outputs));
        for (start, scores) in blocks.take_while(|_| cx.check().is_ok()) {
            let mut values =
                first.apply_to_rows(cx.simd, features, start..start + scores.len() / outputs);
            for layer in &layers[1..] {
                activate(&mut values);
                values = layer.apply(cx.simd, &values);
            }
            scores.copy_from_slice(&values);
        }
    });
    cx.check()?;
    for (row, scores) in scores.values().chunks_exact(outputs).enumerate() {
        let sound =
            scores.iter().zip(&last.intercepts).all(|(score, b)| score.is_finite() || score == b);
        ensure!(sound, Numerical, "row {row} has features so large that its score overflows");
    }
    let probabilities = has_probabilities.then(|| probabilities(cx.simd, &scores));
    // Scores order the classes as probabilities do, and tell apart what those round to a tie.
    Ok(Prediction { probabilities, ..Prediction::decide(scores, None) })
}

impl Stored for Layer {
    fn to_record(&self) -> Result<Record> {
        let mut record = Record::default();
        record.put_array("weights", self.weights.clone());
        record.put_array("intercepts", self.intercepts.clone());
        Ok(record)
    }

    fn from_record(mut record: Record) -> Result<Self> {
        let weights: Vec<f64> = record.take_array("weights")?;
        let intercepts: Vec<f64> = record.take_array("intercepts")?;
        let shaped = !weights.is_empty() && weights.len().is_multiple_of(intercepts.len());
        ensure!(shaped, Model, "its weights and intercepts do not agree in shape");
        let finite =
            weights.iter().all(|w| w.is_finite()) && intercepts.iter().all(|&b| b < f64::INFINITY);
        ensure!(finite, Model, "its weights are not all finite");
        Ok(Self { weights, intercepts })
    }
}
