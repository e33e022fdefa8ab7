//! Which features are derived from a table's columns, beside the columns' own.

use serde::{Deserialize, Serialize};

use crate::{Error, Result};

/// The kinds of feature to add to those of the columns. The default is none of them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Derive {
    /// A 0/1 feature for each number or date that has blanks in training.
    pub blanks: bool,
    /// A date's weekday, month and hour, where they vary.
    pub dates: bool,
    /// Smoothed class shares for each column of many categories, or of whole numbers that behave
    /// like codes. A training row's shares come from other rows.
    pub categories: bool,
}

impl Derive {
    /// Every kind.
    pub const ALL: Self = Self { blanks: true, dates: true, categories: true };
}

/// As [`str::parse`] reads it.
impl std::fmt::Display for Derive {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let kinds =
            [("blanks", self.blanks), ("dates", self.dates), ("categories", self.categories)];
        let chosen = Vec::from_iter(kinds.iter().filter(|kind| kind.1).map(|kind| kind.0));
        if chosen.is_empty() { f.write_str("none") } else { f.write_str(&chosen.join(",")) }
    }
}

/// Reads `all`, `none`, or some of `blanks`, `dates` and `categories` with commas between.
impl std::str::FromStr for Derive {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let mut derive = Self::default();
        for word in text.split(',') {
            match word.trim().to_lowercase().as_str() {
                "all" => derive = Self::ALL,
                "none" => {}
                "blanks" => derive.blanks = true,
                "dates" => derive.dates = true,
                "categories" => derive.categories = true,
                _ => {
                    return Err(Error::Parameter(format!(
                        "derive takes all, none, or some of blanks, dates and categories, not \
                         '{word}'"
                    )));
                }
            }
        }
        Ok(derive)
    }
}
