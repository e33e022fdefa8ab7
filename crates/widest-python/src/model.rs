//! Any learner and model of the catalog.

use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyDict, PyString};
use widest::catalog::{self, AnyLearner, AnyModel};
use widest::{Context, Features, Learner as _, Predictor};

use crate::arrays::{Answers, Labels, Rows, answers};
use crate::control::Control;
use crate::error::{exception, warning_list};
use crate::values::{Described, described, value};

/// Up to this many rows, and this many products, a prediction is over in a blink.
const BRIEF_ROWS: usize = 1024;
const BRIEF_PRODUCTS: usize = 1 << 27;

/// The names of a model's parameters.
#[pyfunction]
pub(crate) fn parameter_names(model: &str) -> PyResult<Vec<&'static str>> {
    let learner = catalog::find(model).map_err(exception)?.learner();
    Ok(learner.settings().iter().map(|(parameter, _)| parameter.name()).collect())
}

/// A kind of model, with checked settings.
#[pyclass(frozen, module = "widest._native")]
pub(crate) struct Learner(pub(crate) AnyLearner);

#[pymethods]
impl Learner {
    #[new]
    fn new(model: &str, settings: &Bound<'_, PyDict>) -> PyResult<Self> {
        let mut learner = catalog::find(model).map_err(exception)?.learner();
        for (name, object) in settings {
            let name = name.cast::<PyString>()?.to_str()?;
            learner.settings_mut().set(name, value(name, &object)?).map_err(exception)?;
        }
        Ok(Self(learner))
    }

    fn has_probabilities(&self) -> bool {
        self.0.has_probabilities()
    }

    fn fit(&self, py: Python<'_>, rows: Rows, labels: Labels, control: Control) -> PyResult<Model> {
        let rows = rows.slices()?;
        let model = control.run(py, |cx| self.0.fit(&labels.examples(rows.features()?)?, cx))?;
        Ok(Model { model, size: rows.stored_values() })
    }
}

/// A fitted model.
#[pyclass(frozen, module = "widest._native")]
pub(crate) struct Model {
    pub(crate) model: AnyModel,
    /// A rough count of the products that predicting one row takes.
    size: usize,
}

impl Model {
    /// A model whose cost is not known, so that every prediction can be interrupted.
    pub(crate) fn of_unknown_size(model: AnyModel) -> Self {
        Self { model, size: BRIEF_PRODUCTS }
    }

    /// A model that takes about so many steps for a row.
    pub(crate) fn of_size(model: AnyModel, size: usize) -> Self {
        Self { model, size }
    }

    /// Runs `answer` on the rows, starting no thread if they are few.
    pub(crate) fn query<R: Send>(
        &self,
        py: Python<'_>,
        rows: &Rows,
        control: &Control,
        answer: impl FnOnce(&Features, &Context) -> widest::Result<R> + Send,
    ) -> PyResult<R> {
        let rows = rows.slices()?;
        let work = |cx: &Context| answer(&rows.features()?, cx);
        if rows.rows() <= (BRIEF_PRODUCTS / self.size.max(1)).clamp(1, BRIEF_ROWS) {
            control.run_briefly(py, work)
        } else {
            control.run(py, work)
        }
    }
}

#[pymethods]
impl Model {
    #[staticmethod]
    fn from_bytes(py: Python<'_>, bytes: &[u8]) -> PyResult<Self> {
        let model = py.detach(|| AnyModel::from_bytes(bytes)).map_err(exception)?;
        Ok(Self { model, size: bytes.len() / 4 })
    }

    fn to_bytes<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyBytes>> {
        Ok(PyBytes::new(py, &py.detach(|| self.model.to_bytes()).map_err(exception)?))
    }

    fn predict<'py>(
        &self,
        py: Python<'py>,
        rows: Rows,
        control: Control,
    ) -> PyResult<Answers<'py>> {
        answers(py, self.query(py, &rows, &control, |rows, cx| self.model.predict(rows, cx))?)
    }

    fn describe<'py>(&self, py: Python<'py>) -> PyResult<Described<'py>> {
        described(py, py.detach(|| self.model.describe()))
    }

    fn warnings(&self) -> Vec<(String, bool)> {
        warning_list(self.model.warnings())
    }
}
