//! What a user says about a table's columns, and what each column turns out to be.

use serde::{Deserialize, Serialize};

use crate::data::{Column, DateOrder, Labels, Table};
use crate::{Error, Result};

/// The columns that a user has given a part. Everything else is inferred.
///
/// A column is given by its name or its number from 1. A pattern may also hold `*` and `?`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Roles {
    /// The labels. By default the one column named `target`, `label` or `class`, else the last.
    pub target: Option<String>,
    /// The rows' weights.
    pub weight: Option<String>,
    /// The rows' groups.
    pub group: Option<String>,
    /// Patterns for columns to leave out.
    pub ignore: Vec<String>,
    /// Patterns for columns to use as categories, whatever they look like.
    pub categorical: Vec<String>,
    /// Patterns for columns to use as numbers, even if they look like identifiers.
    pub numeric: Vec<String>,
    /// Patterns for columns to use as dates or times.
    pub date: Vec<String>,
    /// Patterns for columns to use as free text.
    pub text: Vec<String>,
    /// The most categories that a column keeps, by default 100. If it has more, the rarest are
    /// pooled as the last one.
    pub max_categories: Option<usize>,
}

/// The part that a column plays.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Role {
    /// The labels.
    Target,
    /// The rows' weights.
    Weight,
    /// The rows' groups.
    Group,
    /// A feature that is a number.
    Number,
    /// A feature that is 0 or 1.
    Binary,
    /// A feature that is one of some categories.
    #[non_exhaustive]
    Category {
        /// The categories.
        levels: Labels,
        /// Whether having no value is one more category.
        missing: bool,
        /// The rare values that the last category, `(other)`, stands for, if any were pooled.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        pooled: Vec<String>,
    },
    /// A feature that is a date, with or without a time, in days since 1970.
    #[non_exhaustive]
    Date {
        /// The order of day, month and year, if the column needed one.
        order: Option<DateOrder>,
    },
    /// A feature that is a time of day, in days since midnight.
    Time,
    /// Free text, with a feature for each word.
    #[non_exhaustive]
    Text {
        /// The words, in lower case and sorted.
        words: Vec<String>,
    },
    /// Not used.
    Dropped(Reason),
}

/// Why a column is not used.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Reason {
    /// The user said so.
    Ignored,
    /// It has no values.
    Empty,
    /// It has one value.
    Constant,
    /// It names or numbers the rows.
    Identifier,
}

impl std::fmt::Display for Reason {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(match self {
            Self::Ignored => "ignored",
            Self::Empty => "empty",
            Self::Constant => "constant",
            Self::Identifier => "an identifier",
        })
    }
}

impl Role {
    /// Whether the column is kept from every model, whatever it holds.
    #[doc(hidden)]
    pub fn is_set_apart(&self) -> bool {
        matches!(self, Self::Target | Self::Weight | Self::Group | Self::Dropped(Reason::Ignored))
    }

    /// The number of features that the column becomes. Two categories need only one.
    #[doc(hidden)]
    pub fn width(&self) -> usize {
        match self {
            Self::Number | Self::Binary | Self::Date { .. } | Self::Time => 1,
            Self::Text { words } => words.len(),
            Self::Category { levels, missing: false, .. } if levels.names().len() == 2 => 1,
            Self::Category { levels, missing, .. } => levels.names().len() + usize::from(*missing),
            _ => 0,
        }
    }
}

/// Whether each column matches one of the patterns. A pattern that matches none is an error.
pub(crate) fn matched(table: &Table, patterns: &[String]) -> Result<Vec<bool>> {
    let mut matched = vec![false; table.columns().len()];
    for pattern in patterns {
        for at in positions(table, pattern)? {
            matched[at] = true;
        }
    }
    Ok(matched)
}

impl Table {
    /// The columns that these names, patterns and lists with commas mean, in their order, each once.
    #[doc(hidden)]
    pub fn columns_matching(&self, patterns: &[String]) -> Result<Vec<&Column>> {
        let mut is_taken = vec![false; self.columns().len()];
        let mut columns = Vec::new();
        for pattern in patterns {
            let all = positions(self, pattern)?.into_iter();
            let fresh = all.filter(|&at| !std::mem::replace(&mut is_taken[at], true));
            columns.extend(fresh.map(|at| &self.columns()[at]));
        }
        Ok(columns)
    }
}

fn positions(table: &Table, pattern: &str) -> Result<Vec<usize>> {
    let unknown: Error = match table.position(pattern) {
        Ok(at) => return Ok(vec![at]),
        Err(error) => error,
    };
    if pattern.contains(',') {
        let parts = pattern.split(',').map(|part| positions(table, part.trim()));
        return Ok(parts.collect::<Result<Vec<_>>>()?.concat());
    }
    let letters = |text: &str| text.to_lowercase().chars().collect::<Vec<_>>();
    let pattern = letters(pattern);
    let columns = table.columns();
    let found: Vec<_> =
        (0..columns.len()).filter(|&at| fits(&pattern, &letters(columns[at].name()))).collect();
    if found.is_empty() { Err(unknown) } else { Ok(found) }
}

fn fits(pattern: &[char], name: &[char]) -> bool {
    // reached[i]: the pattern so far fits the first i letters.
    let mut reached: Vec<bool> = (0..=name.len()).map(|length| length == 0).collect();
    for &symbol in pattern {
        if symbol == '*' {
            (1..reached.len()).for_each(|i| reached[i] |= reached[i - 1]);
            continue;
        }
        for i in (1..reached.len()).rev() {
            reached[i] = reached[i - 1] && (symbol == '?' || symbol == name[i - 1]);
        }
        reached[0] = false;
    }
    reached[name.len()]
}
