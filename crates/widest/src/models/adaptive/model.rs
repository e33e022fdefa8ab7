//! A fitted adaptive SVM.

use super::calibration::{MARGINS, margins};
use super::columns::{Curve, Curves};
use super::machine::Machine;
use super::search::Candidate;
use crate::compute::linalg::transpose;
use crate::error::ensure;
use crate::learn::{Description, Record, Stored};
use crate::models::shared::layer::{self, Layer};
use crate::models::shared::rows::check_width;
use crate::{Context, Features, Matrix, Prediction, Predictor, Result, Warning};

/// The rows that are predicted together hold about this many features and pair scores.
const BLOCK_VALUES: usize = 1 << 22;
/// A description of wider data has no arrays with a value for each feature.
const MOST_DESCRIBED: usize = 1 << 24;

/// A fitted [`AdaptiveSvm`](super::AdaptiveSvm). Its scores are calibrated log odds.
///
/// Its [description](Predictor::describe) has the chosen `C`, `width` and `weight_power`, and the
/// arrays `feature_weights` and `distance_shares`.
#[derive(Clone, Debug)]
pub struct AdaptiveModel {
    /// With their weights in them.
    pub(super) curves: Curves,
    /// Each curve's weight, and its variance without that.
    pub(super) weights: Vec<f64>,
    pub(super) variances: Vec<f64>,
    pub(super) machine: Machine,
    /// From the classes' margins to log odds.
    pub(super) calibration: Layer,
    pub(super) candidate: Candidate,
    pub(super) warnings: Vec<Warning>,
}

impl AdaptiveModel {
    /// How much each feature counts in the kernel, once the features are on one scale. The largest
    /// is 1, and a feature that was constant has 0.
    pub fn feature_weights(&self) -> Vec<f64> {
        let largest = self.weights.iter().copied().fold(f64::MIN_POSITIVE, f64::max);
        self.by_feature(self.weights.iter().map(|weight| weight / largest))
    }

    /// Each feature's share of the mean squared distance between training rows.
    fn distance_shares(&self) -> Vec<f64> {
        let parts = self.weights.iter().zip(&self.variances).map(|(w, variance)| w * w * variance);
        let total = parts.clone().sum::<f64>().max(f64::MIN_POSITIVE);
        self.by_feature(parts.map(|part| part / total))
    }

    fn by_feature(&self, by_curve: impl Iterator<Item = f64>) -> Vec<f64> {
        let mut values = vec![0.0; self.curves.columns];
        self.curves.curves.iter().zip(by_curve).for_each(|(curve, x)| values[curve.column] = x);
        values
    }

    /// What makes the kernel's features, the SVM on those, and the number of classes that it knows.
    #[doc(hidden)]
    pub fn parts(&self) -> (&[Curve], &Machine, usize) {
        (&self.curves.curves, &self.machine, self.calibration.inputs() / MARGINS)
    }
}

impl Predictor for AdaptiveModel {
    fn predict(&self, features: &Features, cx: &Context) -> Result<Prediction> {
        features.check_plain()?;
        check_width(features, self.curves.columns)?;
        let (curves, machine, classes) = self.parts();
        let pairs = classes * (classes - 1) / 2;
        let values_a_row = pairs + if features.is_sparse() { 0 } else { curves.len() };
        let mut all = Matrix::zeros(0, MARGINS * classes);
        for rows in Vec::from_iter(0..features.rows()).chunks(BLOCK_VALUES.div_ceil(values_a_row)) {
            let scores = machine.pair_scores(&self.curves.apply(features, rows)?, cx)?;
            ensure!(scores.columns() == pairs, Model, "its scores do not match its calibration");
            all.append_rows(&margins(&scores, classes));
        }
        let margins = Features::dense(all.into_values(), MARGINS * classes)?;
        layer::predict(std::slice::from_ref(&self.calibration), &|_| (), true, &margins, cx)
    }

    fn describe(&self) -> Description {
        let mut description = Description::default();
        let Candidate { weight_power, width, c } = self.candidate;
        let is_approximate = matches!(self.machine, Machine::Approximate(_));
        description.add_fact("C", c);
        description.add_fact("width", width);
        description.add_fact("weight_power", weight_power);
        description.add_fact("approximate", is_approximate);
        let vectors = if is_approximate { "rank" } else { "support_vectors" };
        description.add_fact(vectors, self.machine.vectors().rows());
        let columns = self.curves.columns;
        if columns <= MOST_DESCRIBED {
            description.add_array("feature_weights", &[columns], self.feature_weights());
            description.add_array("distance_shares", &[columns], self.distance_shares());
        }
        let Layer { weights, intercepts } = &self.calibration;
        let shape = [intercepts.len(), self.calibration.inputs()];
        description.add_array("calibration_slopes", &shape, transpose(weights, shape[0]));
        description.add_array("intercepts", &shape[..1], intercepts.clone());
        description
    }

    fn warnings(&self) -> &[Warning] {
        &self.warnings
    }
}

impl Stored for AdaptiveModel {
    fn to_record(&self) -> Result<Record> {
        let mut record = self.machine.to_record()?;
        record.put("chosen", self.candidate);
        record.put("warnings", &self.warnings);
        record.put_part("curves", self.curves.to_record()?);
        record.put_part("calibration", self.calibration.to_record()?);
        record.put_array("weights", self.weights.clone());
        record.put_array("variances", self.variances.clone());
        Ok(record)
    }

    fn from_record(mut record: Record) -> Result<Self> {
        let model = Self {
            candidate: record.take("chosen")?,
            warnings: record.take("warnings")?,
            curves: Curves::from_record(record.take_part("curves")?)?,
            calibration: Layer::from_record(record.take_part("calibration")?)?,
            weights: record.take_array("weights")?,
            variances: record.take_array("variances")?,
            machine: Machine::from_record(record)?,
        };
        model.calibration.check_scoring()?;
        let (curves, machine, classes) = model.parts();
        let lengths = [model.weights.len(), model.variances.len(), machine.vectors().columns()];
        let fits = lengths == [curves.len(); 3]
            && classes >= 2
            && classes * MARGINS == model.calibration.inputs();
        ensure!(fits, Model, "its columns, its SVM and its calibration do not agree");
        Ok(model)
    }
}
