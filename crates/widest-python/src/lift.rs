//! Feature lifts, each named as on the command line.

use pyo3::prelude::*;
use widest::prepare::Lift;

use crate::arrays::{Rows, exported};
use crate::error::exception;

#[pyfunction]
pub(crate) fn lifted(py: Python<'_>, lift: &str, rows: Rows) -> PyResult<Py<PyAny>> {
    let rows = rows.slices()?;
    exported(py, &py.detach(|| rows.features()?.lifted(lift.parse()?)).map_err(exception)?)
}

#[pyfunction]
pub(crate) fn lift_names(lift: &str, names: Vec<String>) -> PyResult<Vec<String>> {
    let lift: Lift = lift.parse().map_err(exception)?;
    lift.width(names.len()).map_err(exception)?;
    Ok(lift.names(&names))
}
