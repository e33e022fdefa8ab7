//! Errors and warnings.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::wording::counted;

/// The result of every fallible call in this crate.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a call failed. Messages name the cause and, where there is one, the remedy.
#[derive(Debug, Clone, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The data cannot be used as given.
    #[error("{0}")]
    Input(String),
    /// A setting is unknown, out of range or at odds with another.
    #[error("{0}")]
    Parameter(String),
    /// Stored bytes are not a model that this version can load.
    #[error("not a usable widest model: {0}")]
    Model(String),
    /// The problem has no answer that floating point can reach, such as after an overflow.
    #[error("{0}")]
    Numerical(String),
    /// A file could not be read or written.
    #[error("{}: {message}", path.display())]
    Io {
        /// The file.
        path: PathBuf,
        /// The operating system's category for the failure.
        kind: std::io::ErrorKind,
        /// The operating system's words for it.
        message: String,
    },
    /// The context was cancelled.
    #[error("interrupted")]
    Cancelled,
}

impl Error {
    /// An I/O failure on `path`.
    pub fn io(path: impl Into<PathBuf>, source: &std::io::Error) -> Self {
        Self::Io { path: path.into(), kind: source.kind(), message: source.to_string() }
    }

    /// Bad input that came out of a model file is damage to that file.
    pub(crate) fn in_model(self) -> Self {
        if let Self::Input(cause) = self { Self::Model(cause) } else { self }
    }
}

/// Returns early with the named [`Error`] variant unless the condition holds.
macro_rules! ensure {
    ($condition:expr, $variant:ident, $($message:tt)+) => {
        let holds: bool = $condition;
        if !holds {
            return Err($crate::Error::$variant(format!($($message)+)));
        }
    };
}
pub(crate) use ensure;

/// Something that did not stop the work, but that the user should know.
#[derive(Debug, Clone, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Warning {
    /// What it concerns.
    pub kind: WarningKind,
    /// A sentence for the user.
    pub message: String,
    /// If the message counts rows: the text before the count, the count, and the text after it.
    #[serde(skip)]
    tally: Option<Box<(String, usize, String)>>,
}

impl PartialEq for Warning {
    fn eq(&self, other: &Self) -> bool {
        (self.kind, &self.message) == (other.kind, &other.message)
    }
}

/// What a [`Warning`] concerns.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum WarningKind {
    /// A solver stopped before it reached its tolerance.
    Convergence,
    /// The data has a property that can mislead.
    Data,
    /// The settings have a property that can mislead.
    Settings,
    /// Something was left out to meet a time limit.
    TimeLimit,
    /// New rows are unlike the training rows.
    Drift,
}

impl Warning {
    /// A warning of the given kind.
    pub fn new(kind: WarningKind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into(), tally: None }
    }

    /// A warning about data: `before`, a count such as "3 rows", and `after`.
    #[doc(hidden)]
    pub fn about_rows(before: String, rows: usize, after: String) -> Self {
        let message = format!("{before}{}{after}", counted(rows, "row"));
        Self { kind: WarningKind::Data, message, tally: Some(Box::new((before, rows, after))) }
    }
}

/// Adds the warnings about a later part of a table to those so far. Counts of rows add up.
pub fn merge_warnings(all: &mut Vec<Warning>, later: Vec<Warning>) {
    for warning in later {
        let sum = all.iter().enumerate().find_map(|(at, earlier)| {
            let (before, rows, after) = earlier.tally.as_deref()?;
            let (_, more, _) = warning.tally.as_deref().filter(|tally| tally.0 == *before)?;
            Some((at, Warning::about_rows(before.clone(), rows + more, after.clone())))
        });
        match sum {
            Some((at, sum)) => all[at] = sum,
            None if all.contains(&warning) => {}
            None => all.push(warning),
        }
    }
}

impl std::fmt::Display for Warning {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.message)
    }
}
