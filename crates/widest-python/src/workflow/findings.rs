//! What any workflow returns: its JSON, its text, its held-out predictions and its report.

use std::path::PathBuf;

use numpy::{IntoPyArray, PyArray1};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use widest::internal::write_atomically;
use widest::tune::HeldOut;
use widest::workflow::{
    Assessment, ClusterInspection, Clustering, Comparison, ModelInspection, Scorecard, Training,
};
use widest_cli::{FormulaGuard, Spreadsheet, compared_predictions};
use widest_report::{Report, text};

use crate::arrays::{Answers, answers};
use crate::error::{exception, warning_list, with_keywords};

pub(super) enum Found {
    Training(Box<Training>),
    Model(Box<ModelInspection>),
    Assessment(Box<Assessment>),
    Comparison(Box<Comparison>),
    Scorecard(Box<Scorecard>),
    Clustering(Box<Clustering>),
    Clusters(Box<ClusterInspection>),
}

impl Found {
    fn report(&self, call: Option<String>, rows: bool) -> Report {
        let report = match self {
            Self::Training(found) => Report::of_training(found, &found.model.inspect()),
            Self::Model(found) => Report::of_model(found),
            Self::Assessment(found) => Report::of_assessment(found),
            Self::Comparison(found) => Report::of_comparison(found),
            Self::Scorecard(found) => Report::of_scorecard(found),
            Self::Clustering(found) => {
                Report::of_clustering(&found.model.inspect(), found.map.as_ref())
            }
            Self::Clusters(found) => Report::of_clustering(found, None),
        };
        let report = if rows { report } else { report.without_rows() };
        call.into_iter().fold(report, Report::with_command)
    }

    /// The predictions behind the estimate, which in a comparison are the winner's, and the classes.
    fn held_out(&self) -> Option<(&HeldOut, &[String])> {
        match self {
            Self::Training(found) => {
                Some((found.held_out.as_ref()?, &found.model.summary().data.classes))
            }
            Self::Assessment(found) => Some((&found.held_out, &found.classes)),
            Self::Comparison(found) => {
                Some((found.models.first()?.held_out.as_ref()?, &found.data.classes))
            }
            Self::Model(_) | Self::Scorecard(_) | Self::Clustering(_) | Self::Clusters(_) => None,
        }
    }
}

#[pyclass(frozen, module = "widest._native")]
pub(crate) struct Findings(pub(super) Found);

type Numbers<'py, T> = Bound<'py, PyArray1<T>>;
/// The row, split and true class of each prediction, and the predictions.
type Predicted<'py> = (Numbers<'py, usize>, Numbers<'py, usize>, Numbers<'py, u32>, Answers<'py>);

#[pymethods]
impl Findings {
    fn json(&self) -> PyResult<String> {
        let json = match &self.0 {
            Found::Training(found) => serde_json::to_value(found),
            Found::Model(found) => serde_json::to_value(found),
            Found::Assessment(found) => serde_json::to_value(found),
            Found::Comparison(found) => serde_json::to_value(found),
            Found::Scorecard(found) => serde_json::to_value(found),
            Found::Clustering(found) => serde_json::to_value(found),
            Found::Clusters(found) => serde_json::to_value(found),
        };
        let mut json = json.map_err(|error| PyValueError::new_err(error.to_string()))?;
        let warnings = json.get_mut("warnings").and_then(serde_json::Value::as_array_mut);
        for warning in warnings.into_iter().flatten() {
            warning["message"] = warning["message"].as_str().map(with_keywords).into();
        }
        Ok(json.to_string())
    }

    fn text(&self, width: usize, verbose: bool) -> String {
        match &self.0 {
            Found::Training(found) if verbose => text::training_in_full(found, width),
            Found::Training(found) => text::training(found, width),
            Found::Model(found) => text::model(found, width),
            Found::Assessment(found) => text::assessment(found, width),
            Found::Comparison(found) => text::comparison(found, width),
            Found::Scorecard(found) => text::scorecard(found, width),
            Found::Clustering(found) => text::clustering(found.model.summary(), width),
            Found::Clusters(found) => text::cluster_model(found, width),
        }
    }

    fn held_out<'py>(&self, py: Python<'py>) -> PyResult<Option<Predicted<'py>>> {
        let Some((held_out, _)) = self.0.held_out() else { return Ok(None) };
        let HeldOut { rows, splits, truth, prediction, .. } = held_out.clone();
        let (rows, splits) = (rows.into_pyarray(py), splits.into_pyarray(py));
        Ok(Some((rows, splits, truth.into_pyarray(py), answers(py, prediction)?)))
    }

    fn write_held_out(&self, path: PathBuf, verbatim: bool) -> PyResult<Vec<(String, bool)>> {
        let sheet = match &self.0 {
            Found::Comparison(found) => compared_predictions(found),
            found => found
                .held_out()
                .map(|(held_out, classes)| Spreadsheet::of_one_model(held_out, classes)),
        };
        let sheet = sheet.ok_or_else(|| PyValueError::new_err("no rows were held out"))?;
        let mut guard = FormulaGuard::new(verbatim);
        write_atomically(&path, |file| sheet.write(file, &mut guard)).map_err(exception)?;
        Ok(warning_list(guard.warning().as_slice()))
    }

    fn fragment(&self, py: Python<'_>, call: Option<String>) -> String {
        py.detach(|| self.0.report(call, true).fragment())
    }

    fn write_page(
        &self,
        py: Python<'_>,
        path: PathBuf,
        call: Option<String>,
        rows: bool,
    ) -> PyResult<()> {
        let page = py.detach(|| self.0.report(call, rows).page());
        write_atomically(&path, |file| file.write_all(page.as_bytes())).map_err(exception)
    }

    fn write_figures(&self, py: Python<'_>, folder: PathBuf, rows: bool) -> PyResult<()> {
        let report = py.detach(|| self.0.report(None, rows));
        let write = |(name, svg): (String, &str)| {
            write_atomically(&folder.join(name + ".svg"), |file| file.write_all(svg.as_bytes()))
        };
        report.figures().try_for_each(write).map_err(exception)
    }
}
