//! Training, and the model that reads tables.

use std::path::PathBuf;

use numpy::{IntoPyArray, PyArray2, PyArrayMethods};
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyDict};
use widest::data::{Labels, ValueType};
use widest::internal::train_on;
use widest::workflow::{self, Contribution, Training};
use widest_report::text;

use super::comparison::Encoder;
use super::findings::Found;
use super::options::{GivenTables, options};
use super::workers::JoblibWorkers;
use super::{Findings, Recipe};
use crate::arrays::{Answers, answers};
use crate::control::Control;
use crate::error::{exception, warning_list, with_keywords};
use crate::model::Model;
use crate::neighbors;
use crate::table::{Schema, Table};

const TEXT_WIDTH: usize = 100;

/// Each warning's message, and whether it concerns convergence.
type Notes = Vec<(String, bool)>;
/// An explanation's JSON without its contributions, those as an array, and its text.
type Explained<'py> = (String, Bound<'py, PyArray2<f64>>, String);
/// For each row, its main reasons as a column, its cell and its contribution.
type Reasons = Vec<Vec<(String, String, f64)>>;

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

    fn export_libsvm(&self, py: Python<'_>, path: PathBuf) -> PyResult<Vec<(String, bool)>> {
        let (_, warning) =
            py.detach(|| widest_cli::libsvm_files(&self.0, &path)).map_err(exception)?;
        Ok(warning_list(warning.as_slice()))
    }

    fn with_background(&self, table: &Table) -> PyResult<Self> {
        self.0.clone().with_background(&table.0).map(Self).map_err(exception)
    }

    fn explain<'py>(
        &self,
        table: &Table,
        keywords: &Bound<'py, PyDict>,
        control: Control,
    ) -> PyResult<(Explained<'py>, Notes)> {
        let (py, options) = (keywords.py(), options(keywords)?);
        let explain = |cx: &_| {
            let found = self.0.explain(&table.0, &options, cx)?;
            let shown = match table.0.rows() {
                1 => {
                    let main = self.0.reasons(&table.0, text::MOST_REASONS, &options, cx)?;
                    text::reasons(&found, None, &main[0], TEXT_WIDTH)
                }
                rows => text::drivers(&found, rows, TEXT_WIDTH),
            };
            Ok((found, shown))
        };
        let (mut found, shown) = control.run(py, explain)?;
        let values = std::mem::take(&mut found.contributions).into_values().into_pyarray(py);
        let contributions = values.reshape([table.0.rows(), found.columns.len()])?;
        let json = serde_json::json!(found).to_string();
        Ok(((json, contributions, with_keywords(&shown)), warning_list(&found.warnings)))
    }

    fn reasons(
        &self,
        table: &Table,
        count: usize,
        keywords: &Bound<'_, PyDict>,
        control: Control,
    ) -> PyResult<(Reasons, Notes)> {
        let options = options(keywords)?;
        let found =
            control.run(keywords.py(), |cx| self.0.reasons(&table.0, count, &options, cx))?;
        let plain = |one: Contribution| (one.column, one.value, one.contribution);
        Ok((
            found.into_iter().map(|row| row.into_iter().map(plain).collect()).collect(),
            Vec::new(),
        ))
    }

    fn top(
        &self,
        table: &Table,
        count: usize,
        keywords: &Bound<'_, PyDict>,
        control: Control,
    ) -> PyResult<(Vec<usize>, Notes)> {
        let options = options(keywords)?;
        let class = self.0.positive_class(&options).map_err(exception)?;
        let found = control.run(keywords.py(), |cx| self.0.predict(&table.0, &options, cx))?;
        Ok((found.prediction.top(class, count), warning_list(&found.warnings)))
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
        let predict = |cx: &_| self.0.predict(&table.0, &options, cx);
        // Handing one row to another thread takes longer than predicting it.
        let found = if table.0.rows() == 1 {
            control.run_briefly(py, predict)
        } else {
            control.run(py, predict)
        }?;
        Ok((answers(py, found.prediction)?, warning_list(&found.warnings).into_pyobject(py)?))
    }

    fn neighbors<'py>(
        &self,
        table: &Table,
        count: Option<usize>,
        keywords: &Bound<'py, PyDict>,
        control: Control,
    ) -> PyResult<(neighbors::Found<'py>, Notes)> {
        let (py, options) = (keywords.py(), options(keywords)?);
        let found = control.run(py, |cx| self.0.neighbors(&table.0, count, &options, cx))?;
        Ok((neighbors::found(py, found)?, Vec::new()))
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
