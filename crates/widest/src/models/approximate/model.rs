//! A fitted approximate SVM.

use std::sync::Arc;

use crate::compute::Lazy;
use crate::compute::linalg::transpose;
use crate::error::ensure;
use crate::kernel::{Expansion, Kernel, KernelSource, Terms};
use crate::learn::{Description, Record, Stored};
use crate::models::linear::LinearModel;
use crate::{Context, Error, Features, Matrix, Prediction, Predictor, Result, Warning};

/// Scores are K(x, landmarks) · coefficientsᵀ + intercepts.
///
/// Its [description](Predictor::describe) has the arrays `coefficients`, `intercepts` and
/// `loss_curve`.
#[derive(Clone)]
pub struct ApproximateModel {
    kernel: Kernel,
    landmarks: Features<'static>,
    /// On the kernel values.
    linear: LinearModel,
    /// The landmarks, packed at the first prediction.
    expansion: Arc<Lazy<Expansion>>,
}

impl ApproximateModel {
    pub(super) fn new(kernel: Kernel, landmarks: Features<'static>, linear: LinearModel) -> Self {
        Self { kernel, landmarks, linear, expansion: Arc::default() }
    }

    /// The kernel function.
    pub fn kernel(&self) -> &Kernel {
        &self.kernel
    }

    /// The training rows that stand for all.
    pub fn landmarks(&self) -> &Features<'static> {
        &self.landmarks
    }

    fn coefficients(&self) -> Vec<f64> {
        transpose(&self.linear.layer.weights, self.linear.layer.outputs())
    }

    /// In `f64`, because the coefficients are large and cancel.
    fn pack(&self, cx: &Context) -> Result<Expansion> {
        let outputs = self.linear.layer.outputs();
        let rows = Vec::from_iter(0..self.landmarks.rows());
        let source = KernelSource::new(&self.landmarks, &rows, self.kernel.clone(), cx)?;
        let coefficients = Matrix::new(outputs, rows.len(), self.coefficients())?;
        let terms = Terms { rows, coefficients, targets: (0..outputs).collect() };
        Ok(Expansion::new(&source, &[terms], outputs, false))
    }
}

impl Predictor for ApproximateModel {
    fn predict(&self, features: &Features, cx: &Context) -> Result<Prediction> {
        let expansion = self.expansion.get_or_try_init(|| self.pack(cx))?;
        let blocks = expansion.map_rows(features, cx, Matrix::into_values)?;
        let intercepts = &self.linear.layer.intercepts;
        let scores = blocks.iter().flatten().zip(intercepts.iter().cycle()).map(|(sum, b)| sum + b);
        let scores = Matrix::new(features.rows(), intercepts.len(), scores.collect())?;
        Ok(Prediction::decide(scores, None))
    }

    fn describe(&self) -> Description {
        let linear = self.linear.describe();
        let rank = self.landmarks.rows();
        let mut description = Description::default();
        description.add_fact("approximate", true);
        description.add_fact("rank", rank);
        self.kernel.numbers().0.inspect(|&gamma| description.add_fact("gamma", gamma));
        description
            .facts
            .extend(linear.facts.into_iter().filter(|fact| fact.name != "nonzero_weights"));
        description.add_array(
            "coefficients",
            &[self.linear.layer.outputs(), rank],
            self.coefficients(),
        );
        description
            .arrays
            .extend(linear.arrays.into_iter().filter(|array| array.name != "weights"));
        description
    }

    fn warnings(&self) -> &[Warning] {
        self.linear.warnings()
    }
}

impl Stored for ApproximateModel {
    fn to_record(&self) -> Result<Record> {
        let mut record = Record::default();
        let (gamma, coef0, degree) = self.kernel.numbers();
        record.put("kernel", self.kernel.name());
        record.put("gamma", gamma);
        record.put("coef0", coef0);
        record.put("degree", degree);
        record.put_part("landmarks", self.landmarks.to_record()?);
        record.put_part("linear", self.linear.to_record()?);
        Ok(record)
    }

    fn from_record(mut record: Record) -> Result<Self> {
        let (name, gamma): (String, f64) = (record.take("kernel")?, record.take("gamma")?);
        let kernel = match (&*name, record.take("coef0")?, record.take("degree")?) {
            ("rbf", None, None) => Kernel::rbf(gamma),
            ("exponential", None, None) => Kernel::exponential(gamma),
            ("poly", Some(coef0), Some(degree)) => Kernel::polynomial(gamma, coef0, degree),
            _ => return Err(Error::Model(format!("its kernel, '{name}', is unknown or damaged"))),
        };
        let landmarks = Features::from_record(record.take_part("landmarks")?)?;
        let linear = LinearModel::from_record(record.take_part("linear")?)?;
        ensure!(gamma >= 0.0, Model, "its gamma is negative");
        ensure!(
            landmarks.rows() == linear.layer.inputs(),
            Model,
            "its coefficients do not match its landmarks"
        );
        Ok(Self::new(kernel, landmarks, linear))
    }
}

impl std::fmt::Debug for ApproximateModel {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("ApproximateModel")
            .field("kernel", &self.kernel)
            .field("rank", &self.landmarks.rows())
            .finish_non_exhaustive()
    }
}
