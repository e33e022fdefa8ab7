//! A joblib back end as the workers of a job.

use std::sync::{Arc, Mutex};

use pyo3::prelude::*;
use pyo3::types::PyBytes;
use widest::internal::Workers;

use crate::control::{Caller, Control, lock};

/// Calls `dispatch(data, tasks)` on the calling thread, where joblib's settings hold. It returns
/// an iterator of `(position, answer)`.
pub(super) struct JoblibWorkers<'a> {
    caller: &'a Caller,
    dispatch: Arc<Py<PyAny>>,
    /// The job's data as Python's bytes, which are made once.
    data: Arc<Mutex<Option<Py<PyBytes>>>>,
    answers: Arc<Mutex<Option<Py<PyAny>>>>,
}

impl<'a> JoblibWorkers<'a> {
    pub(super) fn new(caller: &'a Caller, dispatch: Py<PyAny>) -> Self {
        Self { caller, dispatch: dispatch.into(), data: Arc::default(), answers: Arc::default() }
    }
}

impl Workers for JoblibWorkers<'_> {
    fn start(&self, data: &Arc<[u8]>, tasks: Vec<Vec<u8>>) -> widest::Result<()> {
        let (data, kept_data) = (data.clone(), self.data.clone());
        let (dispatch, answers) = (self.dispatch.clone(), self.answers.clone());
        self.caller.call(move |py| {
            let mut kept_data = lock(&kept_data);
            let data = kept_data.get_or_insert_with(|| PyBytes::new(py, &data).unbind());
            *lock(&answers) = Some(dispatch.call1(py, (&*data, tasks))?);
            Ok(())
        })
    }

    fn next(&self) -> widest::Result<Option<(usize, Vec<u8>)>> {
        let answers = self.answers.clone();
        self.caller.call(move |py| {
            let Some(iterator) = lock(&answers).as_ref().map(|it| it.bind(py).clone()) else {
                return Ok(None);
            };
            iterator.try_iter()?.next().map(|answer| answer?.extract()).transpose()
        })
    }
}

/// What a worker calls.
#[pyfunction]
pub(crate) fn run_task(
    py: Python<'_>,
    data: &[u8],
    task: &[u8],
    control: Control,
) -> PyResult<Vec<u8>> {
    control.run(py, |cx| widest::internal::run_task(data, task, cx))
}
