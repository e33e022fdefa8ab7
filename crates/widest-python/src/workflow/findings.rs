//! What any workflow returns: its JSON, its held-out predictions and its report.

use std::path::PathBuf;

use numpy::{IntoPyArray, PyArray1};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use widest::internal::write_atomically;
use widest::tune::HeldOut;
use widest_report::Report;

use crate::arrays::{Answers, answers};
use crate::error::exception;

#[pyclass(frozen, module = "widest._native")]
pub(crate) struct Findings {
    #[pyo3(get)]
    json: String,
    held_out: Option<HeldOut>,
    /// Drawing takes time, and many results are never shown.
    draw: Box<dyn Fn() -> Report + Send + Sync>,
}

impl Findings {
    pub(crate) fn new(
        json: serde_json::Result<String>,
        held_out: Option<HeldOut>,
        draw: impl Fn() -> Report + Send + Sync + 'static,
    ) -> PyResult<Self> {
        let json = json.map_err(|error| PyValueError::new_err(error.to_string()))?;
        Ok(Self { json, held_out, draw: Box::new(draw) })
    }

    fn report(&self, call: Option<String>) -> Report {
        call.into_iter().fold((self.draw)(), Report::with_command)
    }
}

type Numbers<'py, T> = Bound<'py, PyArray1<T>>;
/// The row, split and true class of each prediction, and the predictions.
type Predicted<'py> = (Numbers<'py, usize>, Numbers<'py, usize>, Numbers<'py, u32>, Answers<'py>);

#[pymethods]
impl Findings {
    fn held_out<'py>(&self, py: Python<'py>) -> PyResult<Option<Predicted<'py>>> {
        let Some(HeldOut { rows, splits, truth, prediction, .. }) = self.held_out.clone() else {
            return Ok(None);
        };
        let (rows, splits) = (rows.into_pyarray(py), splits.into_pyarray(py));
        Ok(Some((rows, splits, truth.into_pyarray(py), answers(py, prediction)?)))
    }

    fn fragment(&self, py: Python<'_>, call: Option<String>) -> String {
        py.detach(|| self.report(call).fragment())
    }

    fn write_page(&self, py: Python<'_>, path: PathBuf, call: Option<String>) -> PyResult<()> {
        let page = py.detach(|| self.report(call).page());
        write_atomically(&path, |file| file.write_all(page.as_bytes())).map_err(exception)
    }

    fn write_figures(&self, py: Python<'_>, folder: PathBuf) -> PyResult<()> {
        let report = py.detach(|| self.report(None));
        let write = |(name, svg): (String, &str)| {
            write_atomically(&folder.join(name + ".svg"), |file| file.write_all(svg.as_bytes()))
        };
        report.figures().try_for_each(write).map_err(exception)
    }
}
