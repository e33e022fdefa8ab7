//! The library's errors and warnings, as Python sees them.

use pyo3::exceptions::{PyKeyboardInterrupt, PyValueError};
use pyo3::prelude::*;
use widest::{Error, Warning, WarningKind};

/// The flags that the library's messages name, and that are keywords in Python.
const FLAGS: &[&str] = &[
    "background",
    "categorical",
    "date",
    "date-order",
    "decimal",
    "derive",
    "group",
    "ignore",
    "missing",
    "numeric",
    "positive",
    "separator",
    "sheet",
    "target",
    "text",
    "time",
    "verbatim",
    "weight",
];
/// The values that follow a flag in those messages.
const VALUES: [&str; 7] = [".", ",", "categories", "dmy", "mdy", "ymd", "space"];

pub(crate) fn exception(error: Error) -> PyErr {
    match error {
        Error::Cancelled => PyKeyboardInterrupt::new_err(()),
        Error::Io { kind, .. } => std::io::Error::new(kind, error.to_string()).into(),
        _ => PyValueError::new_err(with_keywords(&error.to_string())),
    }
}

/// Each warning's message, and whether it concerns convergence.
pub(crate) fn warning_list(warnings: &[Warning]) -> Vec<(String, bool)> {
    warnings
        .iter()
        .map(|w| (with_keywords(&w.message), w.kind == WarningKind::Convergence))
        .collect()
}

/// The message with `date_order="dmy"` for `--date-order dmy`. The user's own text, which messages
/// put in single quotes, stays as it is.
pub(crate) fn with_keywords(message: &str) -> String {
    let (mut words, mut spelled, mut in_quotes) =
        (message.split(' ').peekable(), Vec::new(), false);
    while let Some(word) = words.next() {
        let bare = word.trim_end_matches([',', ';', ':', '.', ')']);
        let flag = bare.strip_prefix("--").filter(|flag| !in_quotes && FLAGS.contains(flag));
        let Some(flag) = flag else {
            let opened = bare.trim_start_matches('(').strip_prefix('\'').filter(|_| !in_quotes);
            in_quotes = (in_quotes || opened.is_some()) && !opened.unwrap_or(bare).ends_with('\'');
            spelled.push(word.to_owned());
            continue;
        };
        // A column's name in quotes is already as Python writes it.
        if let Some(name) = words.next_if(|next| next.starts_with('\'')) {
            in_quotes = !name.trim_end_matches([',', ';', ':', '.', ')']).ends_with('\'');
            spelled.push(format!("{}={name}", flag.replace('-', "_")));
            continue;
        }
        let value = match words.next_if(|next| VALUES.contains(next)) {
            Some("space") => Some("\" \"".into()),
            None if flag == "verbatim" => Some("True".into()),
            value => value.map(|value| format!("{value:?}")),
        };
        let (keyword, rest) = (flag.replace('-', "_"), &word[bare.len()..]);
        spelled.push(format!("{keyword}={}{rest}", value.unwrap_or_default()));
    }
    spelled.join(" ")
}
