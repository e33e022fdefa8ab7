//! The words that stand for a missing value, where they are not the usual ones.

use std::sync::Arc;

use super::cell;

/// Words that mean no value, in any letter case. An empty cell is missing whatever they are.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct MissingWords(Arc<[String]>);

impl MissingWords {
    /// The given words, without their outer spaces.
    pub fn new<S: AsRef<str>>(words: impl IntoIterator<Item = S>) -> Self {
        let trimmed = words.into_iter().map(|word| word.as_ref().trim().to_owned());
        Self(trimmed.filter(|word| !word.is_empty()).collect())
    }

    /// The words that hold when the user names none.
    pub(super) fn defaults() -> Self {
        Self::new(cell::MISSING_WORDS)
    }

    pub(super) fn words(&self) -> &[String] {
        &self.0
    }

    /// Whether trimmed text means no value. The word `-999` also covers `-999.0`.
    pub(super) fn contains(&self, text: &str) -> bool {
        let matches = |word: &String| {
            word.eq_ignore_ascii_case(text)
                || cell::plain_spelling(word) == cell::plain_spelling(text)
        };
        text.is_empty() || self.0.iter().any(matches)
    }

    /// The words that are numbers.
    pub(super) fn numbers(&self) -> Vec<f64> {
        self.0.iter().filter_map(|word| word.parse().ok()).collect()
    }

    /// These words less the given values.
    pub(super) fn without(&self, values: &[&str]) -> Self {
        let is_value = |word: &str| values.iter().any(|value| value.eq_ignore_ascii_case(word));
        Self::new(self.0.iter().filter(|word| !is_value(word)))
    }
}
