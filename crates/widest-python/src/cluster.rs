//! What the clustering estimators need beyond any learner and model: starts, labels and distances.

use numpy::{IntoPyArray, PyArray1};
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use widest::models::cluster::{KMeans, KMeansModel, Mixture, MixtureStart};
use widest::{Learner as _, Matrix};

use crate::arrays::{PyMatrix, Rows, matrix};
use crate::control::Control;
use crate::error::exception;
use crate::model::{Learner, Model};

/// Rows, columns, and the values row after row.
type Points = (usize, usize, Vec<f64>);

fn points((rows, columns, values): Points) -> PyResult<Matrix> {
    Matrix::new(rows, columns, values).map_err(exception)
}

fn kmeans(model: &Model) -> PyResult<&KMeansModel> {
    model.model.downcast().ok_or_else(|| PyTypeError::new_err("not a k-means model"))
}

/// `learner` is a k-means.
#[pyfunction]
pub(crate) fn kmeans_from(learner: &Learner, centres: Points) -> PyResult<Learner> {
    let mut started = KMeans::new().starting_at(points(centres)?);
    started.settings_mut().clone_from(learner.0.settings());
    Ok(Learner(started.into()))
}

/// `learner` is a mixture.
#[pyfunction]
pub(crate) fn mixture_from(
    learner: &Learner,
    shares: Option<Vec<f64>>,
    means: Option<Points>,
    precisions: Option<Vec<f64>>,
) -> PyResult<Learner> {
    let mut start = MixtureStart::default();
    (start.shares, start.precisions) = (shares, precisions);
    start.means = means.map(points).transpose()?;
    let mut started = Mixture::new().starting_at(start);
    started.settings_mut().clone_from(learner.0.settings());
    Ok(Learner(started.into()))
}

#[pyfunction]
pub(crate) fn training_clusters<'py>(
    py: Python<'py>,
    model: &Model,
) -> PyResult<Bound<'py, PyArray1<u32>>> {
    Ok(kmeans(model)?.training_clusters().to_vec().into_pyarray(py))
}

#[pyfunction]
pub(crate) fn centre_distances<'py>(
    py: Python<'py>,
    model: &Model,
    rows: Rows,
    control: Control,
) -> PyResult<PyMatrix<'py>> {
    let fitted = kmeans(model)?;
    matrix(py, model.query(py, &rows, &control, |rows, cx| fitted.distances(rows, cx))?)
}
