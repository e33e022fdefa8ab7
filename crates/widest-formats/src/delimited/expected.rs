//! What a model's schema says about the top of a file.

use std::collections::HashSet;

use widest::internal::{is_missing, name_key};

use super::layout::number;
use super::records::Record;
use crate::Reader;

pub(super) struct ModelHints {
    /// The names of the columns that the model uses.
    names: HashSet<String>,
    /// Its categories and classes.
    values: HashSet<String>,
    /// The widths that a table without a header may have.
    pub(super) widths: [usize; 3],
}

impl ModelHints {
    pub(super) fn of(reader: &Reader) -> Option<Self> {
        let schema = reader.schema.as_ref()?;
        let inputs = if schema.first_index().is_none() { schema.inputs() } else { Vec::new() };
        let all = schema.fields().len();
        Some(Self {
            names: inputs.iter().map(|(name, _)| name_key(name)).collect(),
            values: reader.model_values().iter().map(|value| name_key(value)).collect(),
            widths: [all, all.saturating_sub(1), inputs.len()],
        })
    }

    /// Whether a row has most of the names. Numbers and categories count only if all are there.
    pub(super) fn is_header(&self, record: &Record) -> bool {
        let found: HashSet<_> =
            record.texts().map(name_key).filter(|key| self.names.contains(key)).collect();
        let has_distinctive_name =
            found.iter().any(|key| number(key).is_none() && !self.values.contains(key));
        let all = found.len() == self.names.len() && found.len() > 2;
        all || (has_distinctive_name && found.len() * 2 > self.names.len())
    }

    /// Whether the model uses one column, and `line` is its name.
    pub(super) fn is_only_name(&self, line: &str) -> bool {
        let plain = !line.contains([',', ';', '\t', '|']);
        plain && self.names.len() == 1 && self.names.contains(&name_key(line.trim_matches('"')))
    }

    /// Whether most of a row's words are categories or classes.
    pub(super) fn is_data(&self, record: &Record) -> bool {
        let words = || record.texts().filter(|text| !is_missing(text) && number(text).is_none());
        words().filter(|word| self.values.contains(&name_key(word))).count() * 2 > words().count()
    }
}
