//! What scikit-learn's support vector machines expose beyond a model's description.

use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use widest::models::approximate::ApproximateModel;
use widest::models::svm::{Kernel, SvmModel};

use crate::arrays::{PyMatrix, Rows, exported, matrix};
use crate::control::Control;
use crate::model::Model;

fn svm(model: &Model) -> PyResult<&SvmModel> {
    model.model.downcast().ok_or_else(|| PyTypeError::new_err("not a support vector machine"))
}

#[pyfunction]
pub(crate) fn pair_scores<'py>(
    py: Python<'py>,
    model: &Model,
    rows: Rows,
    control: Control,
) -> PyResult<PyMatrix<'py>> {
    let svm = svm(model)?;
    matrix(py, model.query(py, &rows, &control, |rows, cx| svm.pair_scores(rows, cx))?)
}

/// The support vectors, unless the kernel is precomputed.
#[pyfunction]
pub(crate) fn support_vectors(py: Python<'_>, model: &Model) -> PyResult<Option<Py<PyAny>>> {
    let parts = svm(model)?.parts();
    let stored = !matches!(parts.kernel, Kernel::Precomputed);
    stored.then(|| exported(py, &parts.support_vectors)).transpose()
}

#[pyfunction]
pub(crate) fn landmarks(py: Python<'_>, model: &Model) -> PyResult<Py<PyAny>> {
    let model = model.model.downcast::<ApproximateModel>();
    exported(py, model.ok_or_else(|| PyTypeError::new_err("not an approximate SVM"))?.landmarks())
}

/// The codes of the classes that had any weight in training.
#[pyfunction]
pub(crate) fn present_classes(model: &Model) -> PyResult<Vec<u32>> {
    Ok(svm(model)?.parts().classes.clone())
}

#[pyfunction]
pub(crate) fn sigmoids(model: &Model) -> PyResult<Vec<[f64; 2]>> {
    Ok(svm(model)?.parts().sigmoids.clone())
}
