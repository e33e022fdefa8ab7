//! What boosting offers beyond `fit` and `predict`.

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use widest::Learner as _;
use widest::models::boosting::{BoostingModel, GradientBoosting};

use crate::arrays::{Labels, PyMatrix, Rows, matrix};
use crate::control::Control;
use crate::model::{Learner, Model};

fn boosted(model: &Model) -> PyResult<&BoostingModel> {
    model.model.downcast().ok_or_else(|| PyValueError::new_err("the model is not boosted trees"))
}

fn wrapped(model: BoostingModel) -> Model {
    let size = model.trees().len();
    Model::of_size(model.into(), size)
}

/// Fits, perhaps on top of a `previous` model. Early stopping keeps groups together, and watches
/// the last rows if some are held out.
#[pyfunction]
pub(crate) fn boost(
    py: Python<'_>,
    learner: &Learner,
    data: (Rows, Labels),
    watched: (Option<Vec<u32>>, usize),
    previous: Option<&Model>,
    control: Control,
) -> PyResult<Model> {
    let (rows, labels) = data;
    let (groups, held_out) = watched;
    let rows = rows.slices()?;
    let previous = previous.map(boosted).transpose()?;
    let model = control.run(py, |cx| {
        let mut data = labels.examples(rows.features()?)?;
        if let Some(groups) = groups {
            data = data.with_groups(groups)?;
        }
        GradientBoosting::resume(learner.0.settings(), &data, previous, held_out, cx)
    })?;
    Ok(wrapped(model))
}

/// What one round adds to the scores of each row.
#[pyfunction]
pub(crate) fn round_scores<'py>(
    py: Python<'py>,
    model: &Model,
    round: usize,
    rows: Rows,
    control: Control,
) -> PyResult<PyMatrix<'py>> {
    let trees = boosted(model)?;
    matrix(py, model.query(py, &rows, &control, |rows, cx| trees.round_scores(round, rows, cx))?)
}

/// A model that predicts by the first rounds alone.
#[pyfunction]
pub(crate) fn first_rounds(model: &Model, rounds: usize) -> PyResult<Model> {
    Ok(wrapped(boosted(model)?.first_rounds(rounds)))
}
