//! An SVM's stored form.

use serde::{Deserialize, Serialize};

use super::describe::{Diagnostics, STATISTICS};
use super::formulation::PairStatistics;
use super::{Formulation, SvmModel, SvmParts};
use crate::error::ensure;
use crate::kernel::Kernel;
use crate::learn::{Record, Stored, VectorLayout};
use crate::{Error, Matrix, Result, Warning};

#[derive(Serialize, Deserialize)]
struct Header {
    formulation: Formulation,
    kernel: String,
    gamma: Option<f64>,
    coef0: Option<f64>,
    degree: Option<u32>,
    columns: usize,
    layout: VectorLayout,
    class_count: usize,
    classes: Vec<u32>,
    support_counts: Vec<usize>,
    laplace_scale: Option<f64>,
    tolerance: f64,
    break_ties: bool,
    /// Absent for a model that was built from parts.
    training: Option<FitSummary>,
    warnings: Vec<Warning>,
}

#[derive(Serialize, Deserialize)]
struct FitSummary {
    converged: bool,
    kernel_values: u64,
}

impl Stored for SvmModel {
    fn to_record(&self) -> Result<Record> {
        let parts = &self.parts;
        let mut record = Record::default();
        let storable = !matches!(parts.kernel, Kernel::Custom(_));
        ensure!(
            storable,
            Parameter,
            "a model with a user-supplied kernel cannot be saved; train on its Gram matrix with kernel=precomputed"
        );
        let (gamma, coef0, degree) = parts.kernel.numbers();
        let header = Header {
            formulation: parts.formulation,
            kernel: parts.kernel.name().into(),
            gamma,
            coef0,
            degree,
            columns: parts.support_vectors.columns(),
            layout: record.put_vectors(&parts.support_vectors),
            class_count: parts.class_count,
            classes: parts.classes.clone(),
            support_counts: parts.support_counts.clone(),
            laplace_scale: parts.laplace_scale,
            tolerance: parts.tolerance,
            break_ties: parts.break_ties,
            training: self
                .diagnostics
                .as_ref()
                .map(|d| FitSummary { converged: d.converged, kernel_values: d.kernel_values }),
            warnings: self.warnings.clone(),
        };
        record.put("svm", header);
        record.put_array(
            "support_rows",
            parts.support_rows.iter().map(|&row| row as u64).collect::<Vec<_>>(),
        );
        record.put_array("coefficients", parts.coefficients.values().to_vec());
        record.put_array("intercepts", parts.intercepts.clone());
        record.put_array("sigmoids", parts.sigmoids.concat());
        record.put_array("density_marks", parts.density_marks.clone());
        if let Some(diagnostics) = &self.diagnostics {
            STATISTICS
                .into_iter()
                .for_each(|(name, field)| record.put_array(name, diagnostics.column(field)));
            record.put_array("slacks", diagnostics.slacks.clone());
            record.put_array("class_weights", diagnostics.class_weights.clone());
        }
        Ok(record)
    }

    fn from_record(mut record: Record) -> Result<Self> {
        let header: Header = record.take("svm")?;
        let (gamma, coef0) = (header.gamma.unwrap_or(0.0), header.coef0.unwrap_or(0.0));
        let kernel = Kernel::named(&header.kernel, gamma, coef0, header.degree.unwrap_or(0));
        let kernel = kernel
            .ok_or_else(|| Error::Model(format!("its kernel, '{}', is unknown", header.kernel)))?;
        let support_vectors = record.take_vectors(header.layout, header.columns)?;
        let others = header.classes.len().max(2) - 1;
        let coefficients =
            Matrix::new(others, support_vectors.rows(), record.take_array("coefficients")?)
                .map_err(Error::in_model)?;
        let mut model = Self::from_parts(SvmParts {
            formulation: header.formulation,
            kernel,
            support_vectors,
            support_rows: record.take_indices("support_rows")?,
            class_count: header.class_count,
            classes: header.classes,
            support_counts: header.support_counts,
            coefficients,
            intercepts: record.take_array("intercepts")?,
            sigmoids: record.take_array::<f64>("sigmoids")?.as_chunks().0.to_vec(),
            laplace_scale: header.laplace_scale,
            density_marks: record.take_array("density_marks")?,
            tolerance: header.tolerance,
            break_ties: header.break_ties,
        })?;
        model.warnings = header.warnings;
        if let Some(FitSummary { converged, kernel_values }) = header.training {
            let mut pairs = vec![PairStatistics::default(); model.parts.intercepts.len()];
            for (name, field) in STATISTICS {
                let values: Vec<f64> = record.take_array(name)?;
                ensure!(
                    values.len() == pairs.len(),
                    Model,
                    "its array '{name}' has the wrong length"
                );
                pairs.iter_mut().zip(values).for_each(|(pair, value)| *field(pair) = value);
            }
            let slacks = record.take_array("slacks")?;
            let class_weights = record.take_array("class_weights")?;
            ensure!(
                slacks.len() == model.parts.coefficients.values().len(),
                Model,
                "its array 'slacks' has the wrong length"
            );
            model.diagnostics =
                Some(Diagnostics { pairs, slacks, class_weights, converged, kernel_values });
        }
        Ok(model)
    }
}
