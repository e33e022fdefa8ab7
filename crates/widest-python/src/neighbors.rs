//! The neighbours that a nearest-neighbour model finds.

use numpy::PyArray2;
use numpy::prelude::*;
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use widest::models::neighbors::{KnnModel, Neighbors};

use crate::arrays::{PyMatrix, Rows, matrix};
use crate::control::Control;
use crate::model::Model;

/// Distances, training rows and their class codes, each with a column for each neighbour.
pub(crate) type Found<'py> =
    (PyMatrix<'py>, Bound<'py, PyArray2<usize>>, Bound<'py, PyArray2<u32>>);

pub(crate) fn found(py: Python<'_>, neighbors: Neighbors) -> PyResult<Found<'_>> {
    let Neighbors { distances, rows, classes, .. } = neighbors;
    let shape = [distances.rows(), distances.columns()];
    let rows = rows.into_pyarray(py).reshape(shape)?;
    Ok((matrix(py, distances)?, rows, classes.into_pyarray(py).reshape(shape)?))
}

/// Without `rows`, each training row's nearest others.
#[pyfunction]
pub(crate) fn nearest<'py>(
    py: Python<'py>,
    model: &Model,
    rows: Option<Rows>,
    count: usize,
    control: Control,
) -> PyResult<Found<'py>> {
    let knn: &KnnModel =
        model.model.downcast().ok_or_else(|| PyTypeError::new_err("not a knn model"))?;
    let neighbors = match rows {
        Some(rows) => {
            model.query(py, &rows, &control, |rows, cx| knn.neighbors(rows, count, cx))?
        }
        None => control.run(py, |cx| knn.neighbors_of_training(count, cx))?,
    };
    found(py, neighbors)
}
