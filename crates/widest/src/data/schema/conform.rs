//! Reads a later table's cells by the rules that the training table was read by.

use std::borrow::Cow;
use std::collections::HashMap;

use super::{Role, Schema};
use crate::data::formatted::formatted_number;
use crate::data::missing::MissingWords;
use crate::data::{Column, Table, cell};

impl Schema {
    /// `table` with the blanks that training would have found in it, whatever its source.
    pub(crate) fn conform<'t>(&self, table: &'t Table) -> Cow<'t, Table> {
        self.conformed_copy(table).map_or(Cow::Borrowed(table), Cow::Owned)
    }

    /// The same, unless nothing changes. A table that does not fit is refused later, with the reason.
    pub(crate) fn conformed_copy(&self, table: &Table) -> Option<Table> {
        let located = self.locate(table).ok().filter(|_| !table.origin.is_conformed)?;
        let mut changed = HashMap::new();
        for (field, column) in self.fields.iter().zip(located) {
            let conformed = column.and_then(|column| self.conformed(&field.role, column, table));
            changed.extend(conformed.map(|column| (column.name().to_owned(), column)));
        }
        if changed.is_empty() {
            return None;
        }
        let column = |given: &Column| changed.remove(given.name()).unwrap_or_else(|| given.clone());
        let mut conformed = table.with_columns(table.columns().iter().map(column).collect());
        conformed.origin.is_conformed = true;
        Some(conformed)
    }

    /// The column as training would have read it, if that differs.
    fn conformed(&self, role: &Role, column: &Column, table: &Table) -> Option<Column> {
        if let Some(former) = column.format_1.as_deref().filter(|_| self.is_format_1) {
            return Some(former.clone());
        }
        // A frame has no reader to give it training's decimal comma.
        let is_frame = table.file().is_none() && table.origin.decimal_mark.is_none();
        if self.decimal_comma && is_frame && *role == Role::Number && column.is_declared_text() {
            let mut column = column.clone();
            self.missing_words.iter().for_each(|words| column.set_missing_words(words));
            let numbers = column.levels().read_each(|name| formatted_number(name, ','));
            if let Some(numbers) = numbers.ok().filter(|_| !self.is_format_1) {
                column.read_levels_as(&numbers);
                return Some(column);
            }
        }
        // Words that were given for this table hold, whatever training had.
        if table.origin.missing_words.is_some() || matches!(role, Role::Dropped(_)) {
            return None;
        }
        let (labels, pooled) = match role {
            Role::Target => (Some(&self.classes), &[][..]),
            Role::Category { levels, pooled, .. } => (Some(levels), &pooled[..]),
            _ => (None, &[][..]),
        };
        if self.is_format_1 {
            let has_blanks = || column.levels().names.iter().any(|name| cell::is_blank_word(name));
            return (column.is_declared_text() && has_blanks()).then(|| column.guessed(None));
        }
        if let Some(words) = &self.missing_words {
            let mut column = column.clone();
            column.set_missing_words(words);
            return Some(column);
        }
        // The words that look blank but were values in training, such as a declared class `NA`.
        let known = labels?.names().iter().chain(pooled).map(String::as_str);
        let known: Vec<_> = known.filter(|name| cell::is_blank_word(name)).collect();
        let words = MissingWords::defaults().without(&known);
        let differs = if column.is_declared_text() {
            // Only a declared label that is new, such as `NA`, is sure to be no blank.
            let keeps_new_words = *role == Role::Target && labels?.is_exact();
            !keeps_new_words && column.levels().names.iter().any(|name| words.contains(name))
        } else {
            let is_hidden = |row| column.is_missing(row) && known.contains(&&*column.cell(row));
            !known.is_empty() && (0..column.rows()).any(is_hidden)
        };
        differs.then(|| column.as_text_with(words))
    }
}
