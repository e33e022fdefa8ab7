//! A panic as an ordinary exception.

use pyo3::exceptions::PyRuntimeError;
use pyo3::panic::PanicException;
use pyo3::prelude::*;

use crate::control::Control;

/// Makes the exception that PyO3 raises for a panic a `RuntimeError`, which asks for a report.
///
/// PyO3 catches panics at every entry point, but derives their class from `BaseException`, so that
/// it passes `except Exception` and ends a server's worker. Each extension module has a class of
/// its own, so this changes no other package's. Its new name lets it be pickled by a worker process.
pub(crate) fn define_exception(module: &Bound<'_, PyModule>) -> PyResult<()> {
    let py = module.py();
    let class = py.get_type::<PanicException>();
    class.setattr("__bases__", (py.get_type::<PyRuntimeError>(),))?;
    class.setattr("__module__", "widest._native")?;
    class.setattr("__name__", "InternalError")?;
    class.setattr("__qualname__", "InternalError")?;
    class.setattr("__doc__", "A bug in widest.")?;
    let text =
        c"lambda error: f'widest has a bug ({RuntimeError.__str__(error)}); please report it'";
    class.setattr("__str__", py.eval(text, Some(&pyo3::types::PyDict::new(py)), None)?)?;
    module.add("InternalError", class)
}

/// Panics, on a worker thread if there is a `control`. The tests have no other way to cause one.
#[pyfunction]
pub(crate) fn panic_for_tests(py: Python<'_>, control: Option<Control>) -> PyResult<()> {
    match control {
        Some(control) => control.run(py, |_| panic!("on a worker")),
        None => panic!("on the caller's thread"),
    }
}
