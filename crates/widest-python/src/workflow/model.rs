//! Training, and the model that reads tables.

use std::path::PathBuf;

use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyDict};
use widest::data::{Labels, ValueType};
use widest::internal::train_on;
use widest::workflow::{self, Training};

use super::comparison::Encoder;
use super::findings::Found;
use super::options::{GivenTables, options};
use super::workers::JoblibWorkers;
use super::{Findings, Recipe};
use crate::arrays::{Answers, answers};
use crate::control::Control;
use crate::error::{exception, warning_list};
use crate::model::Model;
use crate::neighbors;
use crate::table::{Schema, Table};

#[pyfunction]
pub(crate) fn train(
    tables: GivenTables,
    recipe: &Recipe,
    keywords: &Bound<'_, PyDict>,
    control: Control,
    dispatch: Option<Py<PyAny>>,
) -> PyResult<(TableModel, Findings)> {
    let (tables, options) = (tables.tables(), options(keywords)?);
    let work = |cx: &_, caller: &_| match dispatch {
        Some(dispatch) => {
            train_on(&JoblibWorkers::new(caller, dispatch), tables, &recipe.0, &options, cx)
        }
        None => workflow::train(tables, &recipe.0, &options, cx),
    };
    control.run_attended(keywords.py(), work, || Ok(())).map(trained)
}

pub(super) fn trained(training: Training) -> (TableModel, Findings) {
    (TableModel(training.model.clone()), Findings(Found::Training(training.into())))
}

/// The labels as text, and the kind of value that they were.
pub(super) fn spelled(labels: &Labels) -> (Vec<String>, &'static str) {
    let kind = match labels.value_type() {
        ValueType::Integer => "integer",
        ValueType::Float => "float",
        ValueType::Boolean => "boolean",
        _ => "text",
    };
    (labels.names().to_vec(), kind)
}

#[pyclass(frozen, module = "widest._native")]
pub(crate) struct TableModel(pub(super) workflow::TableModel);

#[pymethods]
impl TableModel {
    fn schema(&self) -> Schema {
        Schema(self.0.encoder().schema().clone())
    }

    fn save(&self, py: Python<'_>, path: PathBuf) -> PyResult<()> {
        py.detach(|| self.0.save(path)).map_err(exception)
    }

    #[staticmethod]
    fn from_bytes(py: Python<'_>, bytes: &[u8]) -> PyResult<Self> {
        py.detach(|| workflow::TableModel::from_bytes(bytes)).map(Self).map_err(exception)
    }

    fn to_bytes<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyBytes>> {
        Ok(PyBytes::new(py, &py.detach(|| self.0.to_bytes()).map_err(exception)?))
    }

    fn export_onnx(&self, py: Python<'_>, path: PathBuf) -> PyResult<Vec<(String, bool)>> {
        let write = || {
            let export = widest_formats::onnx::export(&self.0)?;
            widest::internal::write_atomically(&path, |file| file.write_all(&export.bytes))?;
            Ok(warning_list(&export.warnings))
        };
        py.detach(write).map_err(exception)
    }

    fn encoder(&self) -> Encoder {
        Encoder(self.0.encoder().clone())
    }

    fn model(&self) -> Model {
        Model::of_unknown_size(self.0.model().clone())
    }

    fn labels(&self) -> (Vec<String>, &'static str) {
        spelled(self.0.encoder().schema().classes())
    }

    fn rules(&self, depth: Option<usize>) -> PyResult<String> {
        crate::trees::outline(self.0.inspect().rules, depth)
    }

    fn inspect(&self) -> Findings {
        Findings(Found::Model(self.0.inspect().into()))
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

    fn neighbors<'py>(
        &self,
        table: &Table,
        count: Option<usize>,
        keywords: &Bound<'py, PyDict>,
        control: Control,
    ) -> PyResult<neighbors::Found<'py>> {
        let (py, options) = (keywords.py(), options(keywords)?);
        neighbors::found(py, control.run(py, |cx| self.0.neighbors(&table.0, count, &options, cx))?)
    }

    fn evaluate(
        &self,
        table: &Table,
        keywords: &Bound<'_, PyDict>,
        control: Control,
    ) -> PyResult<Findings> {
        let options = options(keywords)?;
        let found = control.run(keywords.py(), |cx| self.0.evaluate(&table.0, &options, cx))?;
        Ok(Findings(Found::Assessment(found.into())))
    }
}
