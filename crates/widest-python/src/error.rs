//! The library's errors and warnings, as Python sees them.

use pyo3::exceptions::{PyKeyboardInterrupt, PyValueError};
use pyo3::prelude::*;
use widest::{Error, Warning, WarningKind};

pub(crate) fn exception(error: Error) -> PyErr {
    match error {
        Error::Cancelled => PyKeyboardInterrupt::new_err(()),
        Error::Io { kind, .. } => std::io::Error::new(kind, error.to_string()).into(),
        _ => PyValueError::new_err(error.to_string()),
    }
}

/// Each warning's message, and whether it concerns convergence.
pub(crate) fn warning_list(warnings: &[Warning]) -> Vec<(&str, bool)> {
    warnings.iter().map(|w| (w.message.as_str(), w.kind == WarningKind::Convergence)).collect()
}
