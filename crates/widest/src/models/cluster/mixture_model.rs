//! A fitted mixture of Gaussians.

use super::checks::{are_shares, stored_points};
use super::covariance::{Covariance, Gaussians};
use super::expectation::Responsibilities;
use crate::error::ensure;
use crate::learn::{Description, Record, Stored, Value, first_largest};
use crate::models::shared::rows::check_width;
use crate::{Context, Error, Features, Matrix, Prediction, Predictor, Result, Warning};

/// Gaussians with their shares. A row's probabilities are their responsibilities for it, its
/// cluster is the most responsible one, and its score is its log density.
#[derive(Clone, Debug)]
pub struct MixtureModel {
    pub(super) gaussians: Gaussians,
    /// The mean log likelihood at the start, and after each round.
    pub(super) curve: Vec<f64>,
    /// Of all training rows.
    pub(super) weight: f64,
    pub(super) converged: bool,
    pub(super) warnings: Vec<Warning>,
}

impl MixtureModel {
    /// Each component's share of the rows.
    pub fn shares(&self) -> &[f64] {
        &self.gaussians.shares
    }

    /// A row for each component.
    pub fn means(&self) -> &Matrix {
        &self.gaussians.means
    }

    /// By the kind of [`Covariance`]: a matrix for each component, one matrix, a variance for each
    /// component and feature, or a variance for each component.
    pub fn covariances(&self) -> &[f64] {
        &self.gaussians.covariances
    }

    /// The weighted mean of the training rows' log densities.
    pub fn log_likelihood(&self) -> f64 {
        self.curve[self.curve.len() - 1]
    }

    /// The Bayesian information criterion on the training rows, whose weights count as copies.
    /// Lower is better.
    pub fn bic(&self) -> f64 {
        let penalty = self.gaussians.parameter_count() as f64 * self.weight.ln();
        penalty - 2.0 * self.weight * self.log_likelihood()
    }
}

impl Predictor for MixtureModel {
    fn predict(&self, features: &Features, cx: &Context) -> Result<Prediction> {
        features.check_plain()?;
        check_width(features, self.means().columns())?;
        let rows = features.rows();
        let count = self.means().rows();
        let mut found = Responsibilities::zeros(rows, count);
        found.update(&self.gaussians, features, cx)?;
        let mut probabilities = Matrix::zeros(rows, count);
        let mut classes = Vec::with_capacity(rows);
        for row in 0..rows {
            let row_probabilities = probabilities.row_mut(row);
            row_probabilities
                .iter_mut()
                .enumerate()
                .for_each(|(at, p)| *p = found.values[found.place(row, at)]);
            classes.push(first_largest(row_probabilities) as u32);
        }
        let scores = Matrix::new(rows, 1, found.log_densities)?;
        Ok(Prediction { classes, scores, probabilities: Some(probabilities) })
    }

    fn describe(&self) -> Description {
        let Gaussians { kind, shares, means, covariances, .. } = &self.gaussians;
        let count = means.rows();
        let width = means.columns();
        let mut description = Description::default();
        description.add_fact("clusters", count);
        description.add_fact("covariance_type", *kind);
        description.add_fact("mean_log_likelihood", self.log_likelihood());
        description.add_fact("free_parameters", self.gaussians.parameter_count());
        description.add_fact("bic", self.bic());
        description.add_fact("iterations", self.curve.len() - 1);
        description.add_fact("converged", self.converged);
        description.add_array("shares", &[count], shares.clone());
        description.add_array("centres", &[count, width], means.values().into());
        description.add_array("covariances", &kind.shape(count, width), covariances.clone());
        description.add_array("likelihood_curve", &[self.curve.len()], self.curve.clone());
        description
    }

    fn warnings(&self) -> &[Warning] {
        &self.warnings
    }
}

impl Stored for MixtureModel {
    fn to_record(&self) -> Result<Record> {
        let mut record = Record::default();
        record.put("covariance_type", Value::from(self.gaussians.kind));
        record.put("weight", self.weight);
        record.put("converged", self.converged);
        record.put("warnings", &self.warnings);
        record.put_array("shares", self.shares().to_vec());
        record.put_array("means", self.means().values().to_vec());
        record.put_array("covariances", self.covariances().to_vec());
        record.put_array("likelihood_curve", self.curve.clone());
        Ok(record)
    }

    fn from_record(mut record: Record) -> Result<Self> {
        let damaged = |what: &str| Error::Model(format!("its covariances {what}"));
        let kind = Covariance::named(&record.take::<String>("covariance_type")?);
        let kind = kind.ok_or_else(|| damaged("are of an unknown type"))?;
        let shares: Vec<f64> = record.take_array("shares")?;
        let means = stored_points(&mut record, "means", shares.len())?;
        let covariances: Vec<f64> = record.take_array("covariances")?;
        let curve: Vec<f64> = record.take_array("likelihood_curve")?;
        let fits = covariances.len() == kind.length(means.rows(), means.columns());
        ensure!(fits && are_shares(&shares) && !curve.is_empty(), Model, "its arrays do not agree");
        let gaussians =
            Gaussians::new(kind, shares, means, covariances, &Context::new().with_threads(1));
        Ok(Self {
            gaussians: gaussians.ok_or_else(|| damaged("are not positive definite"))?,
            curve,
            weight: record.take("weight")?,
            converged: record.take("converged")?,
            warnings: record.take("warnings")?,
        })
    }
}
