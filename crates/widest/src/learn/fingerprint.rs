//! Short stand-ins for data and settings. Checkpoints store them, so they must never change.

use std::fmt::Display;

use super::Split;
use crate::Features;
use crate::data::{Row, Table};

/// A hash of a sequence of words. It guards against accidents, not against forgery.
#[derive(Clone, Copy, Default)]
pub(crate) struct Fingerprint(pub(crate) u64);

impl Fingerprint {
    pub(crate) fn word(self, word: u64) -> Self {
        let mixed = (self.0 ^ word).wrapping_add(0x9E37_79B9_7F4A_7C15);
        let mixed = (mixed ^ (mixed >> 32)).wrapping_mul(0xD6E8_FEB8_6659_FD93);
        Self(mixed ^ (mixed >> 29))
    }

    pub(crate) fn list(self, words: impl ExactSizeIterator<Item = u64>) -> Self {
        let start = self.word(words.len() as u64);
        words.fold(start, Self::word)
    }

    pub(crate) fn text(self, text: &str) -> Self {
        self.list(text.bytes().map(u64::from))
    }

    /// A setting that was not given leaves no trace, so adding one later changes no fingerprint.
    pub(crate) fn given<T: Display>(self, name: &str, values: impl IntoIterator<Item = T>) -> Self {
        values.into_iter().fold(self, |hash, value| hash.text(name).text(&value.to_string()))
    }

    pub(crate) fn splits(self, splits: &[Split]) -> Self {
        let sides = splits.iter().flat_map(|split| [&split.train, &split.test]);
        sides.fold(self, |hash, rows| hash.list(rows.iter().map(|&row| row as u64)))
    }

    /// Its values, with all blanks alike.
    pub(crate) fn row(mut self, row: Row) -> Self {
        row.for_each_nonzero(|feature, value| {
            let bits = if value.is_nan() { u64::MAX } else { value.to_bits() };
            self = self.word(feature as u64).word(bits);
        });
        self
    }

    pub(crate) fn features(mut self, features: &Features) -> Self {
        for row in 0..features.rows() {
            self = self.word(u64::MAX);
            features.row(row).for_each_nonzero(|column, value| {
                self = self.word(column as u64).word(value.to_bits());
            });
        }
        self
    }

    /// Its cells as they were given, before any preparation.
    pub(crate) fn table(mut self, table: &Table) -> Self {
        for column in table.columns() {
            self = self.text(column.name());
            let bits = |number: &f64| if number.is_nan() { u64::MAX } else { number.to_bits() };
            self = match column.as_numbers() {
                Some(numbers) => self.list(numbers.iter().map(bits)),
                None => (0..column.rows()).fold(self, |hash, row| hash.text(&column.cell(row))),
            };
        }
        table.sparse_features().map_or(self, |features| self.features(features))
    }
}
