//! A fitted linear model: scores = x · weights + intercepts.

use crate::error::ensure;
use crate::learn::{Description, Record, Stored};
use crate::models::shared::labels::WeightedLabels;
use crate::models::shared::layer::{Layer, predict};
use crate::{Context, Features, Prediction, Predictor, Result, Warning};

/// A fitted logistic regression, linear SVM or perceptron.
///
/// Its [description](Predictor::describe) has the arrays `weights`, `intercepts` and `loss_curve`,
/// and for a perceptron `mistakes`.
#[derive(Clone, Debug)]
pub struct LinearModel {
    pub(in crate::models) layer: Layer,
    /// Whether the scores are log odds.
    has_probabilities: bool,
    history: LinearHistory,
}

/// How the fit went.
#[derive(Clone, Debug)]
pub(super) struct LinearHistory {
    pub(super) iterations: usize,
    pub(super) converged: bool,
    pub(super) objective: Option<f64>,
    pub(super) loss_curve: Vec<f64>,
    pub(super) mistakes: Vec<f64>,
    pub(super) warnings: Vec<Warning>,
}

/// Refuses weights that could not be stored, as one huge feature index asks for.
pub(super) fn check_size(columns: usize, classes: usize, cx: &Context) -> Result<()> {
    let bytes = columns.saturating_mul(if classes > 2 { classes } else { 1 }).saturating_mul(8);
    ensure!(
        columns < u32::MAX as usize && (bytes <= 1 << 26 || cx.could_hold(bytes.saturating_mul(8))),
        Input,
        "the weights of {columns} features for {classes} classes do not fit in the memory budget: \
         raise it, or use fewer features"
    );
    Ok(())
}

impl LinearModel {
    /// `weights` is features × outputs.
    pub(super) fn new(
        labels: &WeightedLabels,
        weights: Vec<f64>,
        intercepts: Vec<f64>,
        has_probabilities: bool,
        history: LinearHistory,
    ) -> Self {
        Self { layer: Layer::scoring(labels, weights, intercepts), has_probabilities, history }
    }
}

impl Predictor for LinearModel {
    fn predict(&self, features: &Features, cx: &Context) -> Result<Prediction> {
        predict(std::slice::from_ref(&self.layer), &|_| (), self.has_probabilities, features, cx)
    }

    fn describe(&self) -> Description {
        let Layer { weights, intercepts } = &self.layer;
        let history = &self.history;
        let mut description = Description::default();
        description.add_fact("nonzero_weights", weights.iter().filter(|&&w| w != 0.0).count());
        description.add_fact("iterations", history.iterations);
        description.add_fact("converged", history.converged);
        if let Some(objective) = history.objective {
            description.add_fact("objective", objective);
        }
        let shape = [intercepts.len(), self.layer.inputs()];
        // Only non-zeros are written, so that the unused columns of hashed features take no memory.
        let mut by_output = vec![0.0; weights.len()];
        for (at, &weight) in weights.iter().enumerate().filter(|(_, w)| w.to_bits() != 0) {
            by_output[at % shape[0] * shape[1] + at / shape[0]] = weight;
        }
        description.add_array("weights", &shape, by_output);
        description.add_array("intercepts", &shape[..1], intercepts.clone());
        for (name, values) in [("loss_curve", &history.loss_curve), ("mistakes", &history.mistakes)]
        {
            if !values.is_empty() {
                description.add_array(name, &[values.len()], values.clone());
            }
        }
        description
    }

    fn warnings(&self) -> &[Warning] {
        &self.history.warnings
    }
}

impl Stored for LinearModel {
    fn to_record(&self) -> Result<Record> {
        let mut record = self.layer.to_record()?;
        let history = &self.history;
        record.put("probabilities", self.has_probabilities);
        record.put("iterations", history.iterations);
        record.put("converged", history.converged);
        record.put("objective", history.objective);
        record.put("warnings", &history.warnings);
        record.put_array("loss_curve", history.loss_curve.clone());
        record.put_array("mistakes", history.mistakes.clone());
        Ok(record)
    }

    fn from_record(mut record: Record) -> Result<Self> {
        let history = LinearHistory {
            iterations: record.take("iterations")?,
            converged: record.take("converged")?,
            objective: record.take("objective")?,
            loss_curve: record.take_array("loss_curve")?,
            mistakes: record.take_array("mistakes")?,
            warnings: record.take("warnings")?,
        };
        let has_probabilities = record.take("probabilities")?;
        let layer = Layer::from_record(record)?;
        layer.check_scoring()?;
        Ok(Self { layer, has_probabilities, history })
    }
}
