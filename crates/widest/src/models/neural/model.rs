//! A fitted network.

use super::Activation;
use crate::error::ensure;
use crate::learn::{Description, Record, Stored, Value};
use crate::models::shared::labels::WeightedLabels;
use crate::models::shared::layer::{Layer, predict};
use crate::{Context, Error, Features, Prediction, Predictor, Result, Warning, WarningKind};

/// A fitted multilayer network.
///
/// Its [description](Predictor::describe) has the arrays `layer_weights_0` (inputs × outputs),
/// `layer_intercepts_0` and so on, `loss_curve`, and after early stopping `validation_scores`.
#[derive(Clone, Debug)]
pub struct MlpModel {
    pub(super) layers: Vec<Layer>,
    pub(super) activation: Activation,
    pub(super) history: NetworkHistory,
}

/// How the fit went.
#[derive(Clone, Debug, Default)]
pub(super) struct NetworkHistory {
    pub(super) iterations: usize,
    pub(super) converged: bool,
    pub(super) loss_curve: Vec<f64>,
    pub(super) validation_scores: Vec<f64>,
    pub(super) warnings: Vec<Warning>,
}

pub(super) fn diverged(how: &str) -> String {
    format!("the network diverged: its loss {how}. Lower learning_rate_init, or scale the features")
}

impl NetworkHistory {
    /// Warns of a fit that ran out of iterations, that ended worse than it began, or that blew up
    /// and then settled at no better than a constant answer.
    pub(super) fn add_warnings(&mut self, labels: &WeightedLabels, first_loss: f64, unit: &str) {
        let totals = labels.totals();
        let total: f64 = totals.iter().sum();
        let constant: f64 = totals.iter().map(|part| -(part / total) * (part / total).ln()).sum();
        let start = first_loss.max((totals.len() as f64).ln());
        let (peak, last) =
            self.loss_curve.iter().fold((start, start), |(peak, _), &l| (peak.max(l), l));
        let message = if last > 1.5 * start || (peak > 3.0 * start && last > 0.95 * constant) {
            self.converged = false;
            diverged(&format!("rose from {first_loss:.2e} to {peak:.2e}"))
        } else if !self.converged {
            let count = self.iterations;
            format!(
                "the network did not converge in {count} {unit}: raise max_iter, or scale the features"
            )
        } else {
            return;
        };
        self.warnings.push(Warning::new(WarningKind::Convergence, message));
    }
}

impl Predictor for MlpModel {
    fn predict(&self, features: &Features, cx: &Context) -> Result<Prediction> {
        predict(&self.layers, &|values| self.activation.apply(cx.simd, values), true, features, cx)
    }

    fn describe(&self) -> Description {
        let mut description = Description::default();
        let history = &self.history;
        let widths = self.layers.iter().map(Layer::outputs);
        let widths = std::iter::once(self.layers[0].inputs()).chain(widths);
        description.add_fact("layers", widths.map(|width| width as f64).collect::<Vec<_>>());
        description.add_fact("activation", self.activation);
        let count: usize =
            self.layers.iter().map(|layer| layer.weights.len() + layer.outputs()).sum();
        description.add_fact("parameters", count);
        description.add_fact("iterations", history.iterations);
        description.add_fact("converged", history.converged);
        description
            .add_fact("loss", history.loss_curve.last().map_or(Value::None, |&loss| loss.into()));
        for (name, curve) in
            [("loss_curve", &history.loss_curve), ("validation_scores", &history.validation_scores)]
        {
            if !curve.is_empty() {
                description.add_array(name, &[curve.len()], curve.clone());
            }
        }
        for (at, layer) in self.layers.iter().enumerate() {
            let shape = [layer.inputs(), layer.outputs()];
            description.add_array(&format!("layer_weights_{at}"), &shape, layer.weights.clone());
            description.add_array(
                &format!("layer_intercepts_{at}"),
                &shape[1..],
                layer.intercepts.clone(),
            );
        }
        description
    }

    fn warnings(&self) -> &[Warning] {
        &self.history.warnings
    }
}

impl Stored for MlpModel {
    fn to_record(&self) -> Result<Record> {
        let mut record = Record::default();
        let history = &self.history;
        record.put("activation", Value::from(self.activation));
        record.put("layers", self.layers.len());
        for (at, layer) in self.layers.iter().enumerate() {
            record.put_part(&format!("layer_{at}"), layer.to_record()?);
        }
        record.put("iterations", history.iterations);
        record.put("converged", history.converged);
        record.put("warnings", &history.warnings);
        record.put_array("loss_curve", history.loss_curve.clone());
        record.put_array("validation_scores", history.validation_scores.clone());
        Ok(record)
    }

    fn from_record(mut record: Record) -> Result<Self> {
        let name: String = record.take("activation")?;
        let unknown = || Error::Model(format!("its activation, '{name}', needs a newer widest"));
        let activation = Activation::named(&name).ok_or_else(unknown)?;
        let mut layers: Vec<Layer> = Vec::new();
        for at in 0..record.take::<usize>("layers")? {
            let layer = Layer::from_record(record.take_part(&format!("layer_{at}"))?)?;
            let fits = layers.last().is_none_or(|below| {
                below.outputs() == layer.inputs() && below.intercepts.iter().all(|b| b.is_finite())
            });
            ensure!(fits, Model, "its layers do not fit together");
            layers.push(layer);
        }
        layers.last().ok_or_else(|| Error::Model("it has no layers".into()))?.check_scoring()?;
        let history = NetworkHistory {
            iterations: record.take("iterations")?,
            converged: record.take("converged")?,
            loss_curve: record.take_array("loss_curve")?,
            validation_scores: record.take_array("validation_scores")?,
            warnings: record.take("warnings")?,
        };
        Ok(Self { layers, activation, history })
    }
}
