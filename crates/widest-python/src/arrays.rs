//! NumPy arrays as the library's data, borrowed, and its results as NumPy arrays, moved.

use numpy::prelude::*;
use numpy::{Element, PyArray1, PyArray2, PyReadonlyArray1, PyReadonlyArray2};
use pyo3::IntoPyObjectExt;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::PyTuple;
use widest::data::{Row, Target};
use widest::{Examples, Features, Matrix, Prediction};

/// `(array, marks)`, or CSR as `(starts, indices, values, columns)`.
pub(crate) enum Rows<'py> {
    Single(PyReadonlyArray2<'py, f32>, Marks),
    Double(PyReadonlyArray2<'py, f64>, Marks),
    Sparse(
        PyReadonlyArray1<'py, usize>,
        PyReadonlyArray1<'py, u32>,
        PyReadonlyArray1<'py, f64>,
        usize,
    ),
}

/// [`Rows`] as slices, which another thread can check and read without the GIL.
#[derive(Clone, Copy)]
pub(crate) enum RowSlices<'a> {
    Single(&'a [f32], usize, &'a Marks),
    Double(&'a [f64], usize, &'a Marks),
    Sparse(&'a [usize], &'a [u32], &'a [f64], usize),
}

impl<'py> FromPyObject<'_, 'py> for Rows<'py> {
    type Error = PyErr;

    fn extract(object: Borrowed<'_, 'py, PyAny>) -> PyResult<Self> {
        if object.cast::<PyTuple>()?.len() != 2 {
            let (starts, indices, values, columns) = object.extract()?;
            return Ok(Self::Sparse(starts, indices, values, columns));
        }
        let (array, marks): (Bound<'py, PyAny>, Marks) = object.extract()?;
        Ok(match array.cast::<PyArray2<f32>>() {
            Ok(single) => Self::Single(single.try_readonly()?, marks),
            Err(_) => Self::Double(array.extract()?, marks),
        })
    }
}

impl Rows<'_> {
    pub(crate) fn slices(&self) -> PyResult<RowSlices<'_>> {
        fn by_rows<'a, T: Element>(array: &'a PyReadonlyArray2<T>) -> PyResult<&'a [T]> {
            if !array.is_c_contiguous() {
                return Err(PyValueError::new_err("the array is not stored by rows"));
            }
            Ok(array.as_slice()?)
        }
        Ok(match self {
            Self::Single(rows, marks) => RowSlices::Single(by_rows(rows)?, rows.shape()[1], marks),
            Self::Double(rows, marks) => RowSlices::Double(by_rows(rows)?, rows.shape()[1], marks),
            Self::Sparse(starts, indices, values, columns) => RowSlices::Sparse(
                starts.as_slice()?,
                indices.as_slice()?,
                values.as_slice()?,
                *columns,
            ),
        })
    }
}

impl<'a> RowSlices<'a> {
    pub(crate) fn rows(self) -> usize {
        match self {
            Self::Single(values, columns, _) => values.len() / columns.max(1),
            Self::Double(values, columns, _) => values.len() / columns.max(1),
            Self::Sparse(starts, ..) => starts.len().saturating_sub(1),
        }
    }

    pub(crate) fn stored_values(self) -> usize {
        match self {
            Self::Single(values, ..) => values.len(),
            Self::Double(values, ..) | Self::Sparse(_, _, values, _) => values.len(),
        }
    }

    pub(crate) fn features(self) -> widest::Result<Features<'a>> {
        match self {
            Self::Single(values, columns, marks) => {
                marks.of(values, columns, [Features::dense_f32, Features::raw_f32])
            }
            Self::Double(values, columns, marks) => {
                marks.of(values, columns, [Features::dense, Features::raw])
            }
            Self::Sparse(starts, indices, values, columns) => {
                Features::sparse(starts, indices, values, columns)
            }
        }
    }

    pub(crate) fn copied_features(self) -> widest::Result<Features<'static>> {
        match self {
            Self::Single(values, columns, marks) => {
                marks.of(values.to_vec(), columns, [Features::dense_f32, Features::raw_f32])
            }
            Self::Double(values, columns, marks) => {
                marks.of(values.to_vec(), columns, [Features::dense, Features::raw])
            }
            Self::Sparse(starts, indices, values, columns) => {
                Features::sparse(starts.to_vec(), indices.to_vec(), values.to_vec(), columns)
            }
        }
    }
}

/// Whether dense rows are a Gram matrix or, if they are raw, which columns are categories.
#[derive(FromPyObject)]
pub(crate) enum Marks {
    Gram(bool),
    Raw(Vec<usize>),
}

impl Marks {
    fn of<'a, V>(
        &self,
        values: V,
        columns: usize,
        [plain, raw]: [fn(V, usize) -> widest::Result<Features<'a>>; 2],
    ) -> widest::Result<Features<'a>> {
        match self {
            Self::Gram(false) => plain(values, columns),
            Self::Gram(true) => plain(values, columns).map(Features::into_gram),
            Self::Raw(categories) => raw(values, columns)?.with_categories(categories.clone()),
        }
    }
}

/// `(target, classes, weights)`. The target is class codes if there are classes, else numbers or
/// `None`.
pub(crate) struct Labels {
    target: Target,
    weights: Option<Vec<f64>>,
}

impl<'py> FromPyObject<'_, 'py> for Labels {
    type Error = PyErr;

    fn extract(object: Borrowed<'_, 'py, PyAny>) -> PyResult<Self> {
        type Array<'py> = Option<Bound<'py, PyAny>>;
        let (target, count, weights): (Array, usize, Array) = object.extract()?;
        let target = match (target, count) {
            (None, _) => Target::None,
            (Some(values), 0) => Target::Values(copy(&values)?),
            (Some(codes), _) => Target::Classes { codes: copy(&codes)?, count },
        };
        Ok(Self { target, weights: weights.as_ref().map(copy).transpose()? })
    }
}

impl Labels {
    pub(crate) fn examples<'a>(&self, features: Features<'a>) -> widest::Result<Examples<'a>> {
        let examples = Examples::new(features, self.target.clone())?;
        match &self.weights {
            Some(weights) => examples.with_weights(weights.as_slice()),
            None => Ok(examples),
        }
    }
}

pub(crate) fn copy<T: Element + Copy>(array: &Bound<'_, PyAny>) -> PyResult<Vec<T>> {
    Ok(array.extract::<PyReadonlyArray1<T>>()?.as_slice()?.to_vec())
}

pub(crate) type PyMatrix<'py> = Bound<'py, PyArray2<f64>>;

pub(crate) fn matrix(py: Python<'_>, matrix: Matrix) -> PyResult<PyMatrix<'_>> {
    let shape = [matrix.rows(), matrix.columns()];
    matrix.into_values().into_pyarray(py).reshape(shape)
}

/// A copy of `features`: an array, or CSR as `(starts, indices, values, columns)`.
pub(crate) fn exported(py: Python<'_>, features: &Features) -> PyResult<Py<PyAny>> {
    let (mut starts, mut indices, mut values) = (vec![0], Vec::new(), Vec::new());
    for row in 0..features.rows() {
        match features.row(row) {
            Row::Double(row) => values.extend_from_slice(row),
            Row::Sparse(row_indices, row) => {
                indices.extend(row_indices.iter().map(|&index| i64::from(index)));
                values.extend_from_slice(row);
                starts.push(values.len() as i64);
            }
            row => values.extend((0..features.columns()).map(|column| row.get(column))),
        }
    }
    let (values, columns) = (values.into_pyarray(py), features.columns());
    if features.is_sparse() {
        (starts.into_pyarray(py), indices.into_pyarray(py), values, columns).into_py_any(py)
    } else {
        values.reshape([features.rows(), columns])?.into_py_any(py)
    }
}

/// Class codes, scores, and probabilities or `None`.
pub(crate) type Answers<'py> = (Bound<'py, PyArray1<u32>>, PyMatrix<'py>, Option<PyMatrix<'py>>);

pub(crate) fn answers(py: Python<'_>, prediction: Prediction) -> PyResult<Answers<'_>> {
    let probabilities = prediction.probabilities.map(|p| matrix(py, p)).transpose()?;
    Ok((prediction.classes.into_pyarray(py), matrix(py, prediction.scores)?, probabilities))
}
