//! Clustering a table, and loading a model of either kind.

use std::path::PathBuf;

use pyo3::IntoPyObjectExt;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyDict};
use widest::internal::write_atomically;
use widest::workflow::{self, ClusterRecipe, SavedModel};
use widest_cli::{FormulaGuard, Spreadsheet};

use super::findings::Found;
use super::options::{options, parameter_values};
use super::{Findings, TableModel};
use crate::arrays::{Answers, answers};
use crate::control::Control;
use crate::error::{exception, warning_list};
use crate::table::{Schema, Table};

/// The model's name, the numbers of clusters, each parameter's values, and where to write the
/// assignments.
type Request<'py> =
    (String, Option<Vec<usize>>, Vec<(String, Vec<Bound<'py, PyAny>>)>, Option<PathBuf>);

#[pyfunction]
pub(crate) fn cluster<'py>(
    table: &Table,
    request: Request<'py>,
    keywords: &Bound<'py, PyDict>,
    control: Control,
) -> PyResult<(ClusterModel, Findings, Answers<'py>)> {
    let (model, counts, settings, assignments) = request;
    let (py, options) = (keywords.py(), options(keywords)?);
    let mut recipe: ClusterRecipe = model.parse().map_err(exception)?;
    counts.into_iter().try_for_each(|counts| recipe.clusters(counts)).map_err(exception)?;
    for (name, values) in settings {
        recipe.set(&name, parameter_values(&name, &values)?).map_err(exception)?;
    }
    let found = control.run(py, |cx| workflow::cluster(&table.0, &recipe, &options, cx))?;
    if let Some(path) = assignments {
        let sheet = Spreadsheet::of_clustering(&found);
        write_atomically(&path, |file| sheet.write(file, &mut FormulaGuard::new(false)))
            .map_err(exception)?;
    }
    let (model, assigned) =
        (ClusterModel(found.model.clone()), answers(py, found.assignments.clone())?);
    Ok((model, Findings(Found::Clustering(found.into())), assigned))
}

/// A `TableModel` or a `ClusterModel`, from a file's path or its bytes.
#[pyfunction]
pub(crate) fn load<'py>(source: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyAny>> {
    let py = source.py();
    let loaded = if let Ok(bytes) = source.cast::<PyBytes>() {
        let bytes = bytes.as_bytes();
        py.detach(|| SavedModel::from_bytes(bytes))
    } else {
        let path: PathBuf = source.extract()?;
        py.detach(|| SavedModel::load(path))
    };
    match loaded.map_err(exception)? {
        SavedModel::Classifier(model) => TableModel(*model).into_bound_py_any(py),
        SavedModel::Clusters(model) => ClusterModel(*model).into_bound_py_any(py),
        _ => Err(PyValueError::new_err("this kind of model has no class in Python")),
    }
}

#[pyclass(frozen, module = "widest._native")]
pub(crate) struct ClusterModel(workflow::ClusterModel);

#[pymethods]
impl ClusterModel {
    fn schema(&self) -> Schema {
        Schema(self.0.encoder().schema().clone())
    }

    fn save(&self, py: Python<'_>, path: PathBuf) -> PyResult<()> {
        py.detach(|| self.0.save(path)).map_err(exception)
    }

    fn to_bytes<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyBytes>> {
        Ok(PyBytes::new(py, &py.detach(|| self.0.to_bytes()).map_err(exception)?))
    }

    fn inspect(&self) -> Findings {
        Findings(Found::Clusters(self.0.inspect().into()))
    }

    fn predict<'py>(
        &self,
        table: &Table,
        keywords: &Bound<'py, PyDict>,
        control: Control,
    ) -> PyResult<(Answers<'py>, Bound<'py, PyAny>)> {
        let (py, options) = (keywords.py(), options(keywords)?);
        let found = control.run(py, |cx| self.0.predict(&table.0, &options, cx))?;
        Ok((answers(py, found.prediction)?, warning_list(&found.warnings).into_pyobject(py)?))
    }
}
