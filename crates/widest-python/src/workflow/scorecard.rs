//! Scoring any system's predictions.

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::PyDict;
use widest::workflow::{self, ScoreOptions, Threshold};

use super::Findings;
use super::findings::Found;
use super::options::options;
use crate::control::Control;
use crate::table::Table;

/// `columns` names the truth, the predicted labels and the scores.
#[pyfunction]
pub(crate) fn score(
    table: &Table,
    columns: (String, Vec<String>, Vec<String>),
    keywords: &Bound<'_, PyDict>,
    control: Control,
) -> PyResult<Findings> {
    let (given, mut options) = (options(keywords)?, ScoreOptions::default());
    (options.truth, options.predicted, options.scores) = columns;
    (options.positive, options.costs, options.metric) = (given.positive, given.costs, given.metric);
    (options.weight, options.group) = (given.weight, given.group);
    options.threshold = match given.threshold {
        None => None,
        Some(Threshold::At(at)) => Some(at),
        Some(_) => return Err(PyValueError::new_err("scoring takes a number as its threshold")),
    };
    let found = control.run(keywords.py(), |cx| workflow::score(&table.0, &options, cx))?;
    Ok(Findings(Found::Scorecard(found.into())))
}
