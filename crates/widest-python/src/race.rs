//! The engine's race, for searches whose candidates Python fits.

use numpy::PyArray1;
use pyo3::prelude::*;
use widest::internal::{ExternalRace, GridPosition};
use widest::learn::Split;

use crate::arrays::copy;
use crate::error::exception;
use crate::sweep::copy_splits;

/// The round, its candidates, and its `(train, test)` splits.
type Batch<'py> = (usize, Vec<GridPosition>, Vec<[Bound<'py, PyArray1<usize>>; 2]>);

#[pyclass(module = "widest._native")]
pub(crate) struct Race(ExternalRace);

#[pymethods]
impl Race {
    #[new]
    fn new(
        grids: Vec<Vec<Vec<Option<f64>>>>,
        strata: &Bound<'_, PyAny>,
        splits: Vec<(Bound<'_, PyAny>, Bound<'_, PyAny>)>,
        seed: u64,
    ) -> PyResult<Self> {
        let (codes, splits) = (copy(strata)?, copy_splits(&splits)?);
        Ok(Self(strata.py().detach(|| ExternalRace::new(&grids, codes, &splits, seed))))
    }

    fn ask<'py>(&mut self, py: Python<'py>) -> PyResult<Option<Batch<'py>>> {
        let arrays =
            |split: &Split| [&split.train, &split.test].map(|rows| PyArray1::from_slice(py, rows));
        let batch = self.0.ask().map_err(exception)?;
        Ok(batch.map(|batch| {
            (batch.round, batch.candidates, batch.splits.iter().map(arrays).collect())
        }))
    }

    fn tell(&mut self, scores: Vec<f64>) -> PyResult<()> {
        self.0.tell(&scores).map_err(exception)
    }

    fn best(&self) -> Option<GridPosition> {
        self.0.best()
    }
}
