//! One named column of a table.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};

use super::builder::ColumnBuilder;
use super::numeral::Style;

/// The code of a missing value among text.
pub(super) const MISSING: u32 = u32::MAX;

/// The type that a column's values had where they came from, so that labels can return in it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ValueType {
    /// Whole numbers.
    Integer,
    /// Any numbers.
    Float,
    /// `False` and `True`.
    Boolean,
    /// Text.
    Text,
}

/// Numbers or text under a name. Any value may be missing.
#[derive(Clone, Debug)]
pub struct Column {
    pub(super) name: String,
    pub(super) values: Values,
    /// How each number was written. It is empty if none needs a style.
    pub(super) styles: Vec<Style>,
    pub(super) spellings: Spellings,
    /// `None` for a file's column, whose type follows from its content.
    pub(super) declared: Option<ValueType>,
    pub(super) categorical: bool,
}

#[derive(Clone, Debug)]
pub(super) enum Values {
    /// NaN is missing.
    Numbers(Vec<f64>),
    Text(Levels),
}

/// Text stored as its distinct values, in order of appearance, and a code for each row.
#[derive(Clone, Debug, Default)]
pub(super) struct Levels {
    pub(super) names: Vec<String>,
    pub(super) codes: Vec<u32>,
}

impl Levels {
    pub(super) fn counts(&self) -> Vec<usize> {
        let mut counts = vec![0; self.names.len()];
        self.codes.iter().filter(|&&code| code != MISSING).for_each(|&c| counts[c as usize] += 1);
        counts
    }

    /// `of_level[code]` for each row, and `missing` for a row without a value.
    pub(super) fn spread<T: Copy>(&self, of_level: &[T], missing: T) -> Vec<T> {
        self.codes.iter().map(|&c| of_level.get(c as usize).copied().unwrap_or(missing)).collect()
    }
}

/// The text of the cells that their value and style would not print back as, such as `007`.
#[derive(Clone, Debug, Default)]
pub(super) struct Spellings {
    /// Rising rows, each with the end of its text.
    ends: Vec<(usize, usize)>,
    text: String,
}

impl Spellings {
    pub(super) fn texts(&self) -> impl Iterator<Item = &str> {
        let mut start = 0;
        self.ends.iter().map(move |&(_, end)| &self.text[std::mem::replace(&mut start, end)..end])
    }

    pub(super) fn push(&mut self, row: usize, text: &str) {
        self.text.push_str(text);
        self.ends.push((row, self.text.len()));
    }

    pub(super) fn is_empty(&self) -> bool {
        self.ends.is_empty()
    }

    /// Moves in the spellings of `other`, whose rows follow the first `rows`.
    pub(super) fn append(&mut self, rows: usize, other: &mut Self) {
        let length = self.text.len();
        self.ends.extend(other.ends.drain(..).map(|(row, end)| (rows + row, length + end)));
        self.text.push_str(&other.text);
        other.text.clear();
    }

    fn get(&self, row: usize) -> Option<&str> {
        let at = self.ends.binary_search_by_key(&row, |&(row, _)| row).ok()?;
        let start = at.checked_sub(1).map_or(0, |before| self.ends[before].1);
        Some(&self.text[start..self.ends[at].1])
    }
}

impl Column {
    /// A column of numbers, in which NaN is missing.
    pub fn numbers(name: impl Into<String>, values: impl Into<Vec<f64>>) -> Self {
        Self {
            name: name.into(),
            values: Values::Numbers(values.into()),
            styles: Vec::new(),
            spellings: Spellings::default(),
            declared: Some(ValueType::Float),
            categorical: false,
        }
    }

    /// A column of whole numbers. As labels they keep every digit.
    pub fn integers(
        name: impl Into<String>,
        values: impl IntoIterator<Item = Option<i64>>,
    ) -> Self {
        let mut spellings = Spellings::default();
        let numbers = values.into_iter().enumerate().map(|(row, value)| {
            if let Some(long) = value.filter(|value| value.unsigned_abs() >= 1 << 53) {
                spellings.push(row, &long.to_string());
            }
            value.map_or(f64::NAN, |value| value as f64)
        });
        let column = Self::numbers(name, numbers.collect::<Vec<_>>());
        Self { spellings, declared: Some(ValueType::Integer), ..column }
    }

    /// A column of `False` and `True`.
    pub fn booleans(
        name: impl Into<String>,
        values: impl IntoIterator<Item = Option<bool>>,
    ) -> Self {
        let words = values.into_iter().map(|v| v.map(|v| if v { "True" } else { "False" }));
        Self { declared: Some(ValueType::Boolean), ..Self::text(name, words) }
    }

    /// A column of text, read as a file's cells are: trimmed, with `NA` and the like missing, and
    /// as numbers if it holds nothing else.
    pub fn text<S: AsRef<str>>(
        name: impl Into<String>,
        values: impl IntoIterator<Item = Option<S>>,
    ) -> Self {
        let mut builder = ColumnBuilder::new(name);
        values.into_iter().for_each(|v| builder.push(v.as_ref().map_or("", |v| v.as_ref())));
        Self { declared: Some(ValueType::Text), ..builder.finish() }
    }

    /// Marks the values as categories, even if they are numbers or all different.
    pub fn into_categorical(self) -> Self {
        Self { categorical: true, ..self }
    }

    /// The name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The number of rows.
    pub fn rows(&self) -> usize {
        match &self.values {
            Values::Numbers(numbers) => numbers.len(),
            Values::Text(levels) => levels.codes.len(),
        }
    }

    /// The values if all are numbers, with NaN for a missing one.
    pub fn as_numbers(&self) -> Option<&[f64]> {
        if let Values::Numbers(numbers) = &self.values { Some(numbers) } else { None }
    }

    /// Whether a row has no value. Panics if there is no such row.
    pub fn is_missing(&self, row: usize) -> bool {
        match &self.values {
            Values::Numbers(numbers) => numbers[row].is_nan(),
            Values::Text(levels) => levels.codes[row] == MISSING,
        }
    }

    /// The number of rows without a value.
    pub fn missing(&self) -> usize {
        (0..self.rows()).filter(|&row| self.is_missing(row)).count()
    }

    /// A cell as it was written, without outer spaces. Panics if there is no such row.
    pub fn cell(&self, row: usize) -> Cow<'_, str> {
        match (self.spellings.get(row), &self.values) {
            (Some(text), _) => text.into(),
            (_, Values::Numbers(numbers)) => {
                self.styles.get(row).copied().unwrap_or_default().print(numbers[row]).into()
            }
            _ if self.is_missing(row) => "".into(),
            (_, Values::Text(levels)) => levels.names[levels.codes[row] as usize].as_str().into(),
        }
    }

    /// The type of the values.
    pub fn value_type(&self) -> ValueType {
        let whole = |row| self.is_missing(row) || self.cell(row).parse::<i64>().is_ok();
        self.declared.unwrap_or_else(|| match &self.values {
            Values::Numbers(_) if (0..self.rows()).all(whole) => ValueType::Integer,
            Values::Numbers(_) => ValueType::Float,
            Values::Text(_) => ValueType::Text,
        })
    }

    /// The cells as text, whatever they hold. Among numbers, `None` is then no longer missing.
    pub(super) fn levels(&self) -> Cow<'_, Levels> {
        if let Values::Text(levels) = &self.values {
            return Cow::Borrowed(levels);
        }
        match ColumnBuilder::as_text(self).finish().values {
            Values::Text(levels) => Cow::Owned(levels),
            Values::Numbers(_) => Cow::default(),
        }
    }

    /// Makes each of [`Self::levels`] the number in its place. The cells keep their spelling.
    pub(super) fn read_levels_as(&mut self, numbers: &[f64]) {
        let mut spellings = Spellings::default();
        (0..self.rows()).for_each(|row| spellings.push(row, &self.cell(row)));
        self.values = Values::Numbers(self.levels().spread(numbers, f64::NAN));
        (self.spellings, self.styles) = (spellings, Vec::new());
    }

    pub(super) fn select(&self, rows: &[usize]) -> Self {
        let (declared, categorical) = (self.declared, self.categorical);
        let Values::Numbers(numbers) = &self.values else {
            // The chosen rows may hold only numbers.
            let column = Self::text(&self.name, rows.iter().map(|&row| Some(self.cell(row))));
            return Self { declared, categorical, ..column };
        };
        let mut spellings = Spellings::default();
        for (at, &row) in rows.iter().enumerate() {
            self.spellings.get(row).into_iter().for_each(|text| spellings.push(at, text));
        }
        let values = Values::Numbers(rows.iter().map(|&row| numbers[row]).collect());
        let styles = rows.iter().filter_map(|&row| self.styles.get(row).copied()).collect();
        Self { name: self.name.clone(), values, styles, spellings, declared, categorical }
    }
}
