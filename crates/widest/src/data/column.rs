//! One named column of a table.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};

use super::builder::ColumnBuilder;
use super::formatted::formatted_number;
use super::missing::MissingWords;
use super::numeral::NumberStyle;
use super::pick;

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
    pub(super) styles: Vec<NumberStyle>,
    pub(super) spellings: Spellings,
    /// `None` where the source has no types, and the type follows from the content.
    pub(super) value_type: Option<ValueType>,
    pub(super) declared: Option<Declared>,
    pub(crate) categorical: bool,
    pub(super) is_index: bool,
    /// `None` for the usual words. Declared text has no words at all, unless the user gives some.
    pub(super) missing_words: Option<MissingWords>,
    /// What a model of format 1 reads in this column's place.
    pub(super) format_1: Option<Box<Column>>,
}

/// What a source says that a column holds, where the values alone would leave it to a guess.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Declared {
    Text,
    /// Dates or times of day, held as ISO 8601 text.
    Dates,
    /// Lengths of time, held as numbers of days.
    Durations,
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

    /// What `read` makes of each level, or else the first level that it cannot read.
    pub(super) fn read_each(&self, read: impl Fn(&str) -> Option<f64>) -> Result<Vec<f64>, usize> {
        self.names.iter().enumerate().map(|(level, name)| read(name).ok_or(level)).collect()
    }

    /// Each level's number, if all are numbers or blanks with one decimal mark or the other.
    pub(super) fn formatted_numbers(&self) -> Option<Vec<f64>> {
        let with_mark = |mark| self.read_each(|name| formatted_number(name, mark)).ok();
        with_mark('.').or_else(|| with_mark(','))
    }

    pub(super) fn first_row(&self, level: usize) -> usize {
        self.codes.iter().position(|&code| code as usize == level).unwrap_or(0)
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

    pub(super) fn get(&self, row: usize) -> Option<&str> {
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
            value_type: Some(ValueType::Float),
            declared: None,
            categorical: false,
            is_index: false,
            missing_words: None,
            format_1: None,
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
        Self { spellings, value_type: Some(ValueType::Integer), ..column }
    }

    /// A column of `False` and `True`.
    pub fn booleans(
        name: impl Into<String>,
        values: impl IntoIterator<Item = Option<bool>>,
    ) -> Self {
        let words = values.into_iter().map(|v| v.map(|v| if v { "True" } else { "False" }));
        Self { value_type: Some(ValueType::Boolean), ..Self::text(name, words) }
    }

    /// A column of text, read as a file's cells are: trimmed, with `NA` and the like missing, and
    /// as numbers if it holds nothing else.
    pub fn text<S: AsRef<str>>(
        name: impl Into<String>,
        values: impl IntoIterator<Item = Option<S>>,
    ) -> Self {
        let mut builder = ColumnBuilder::new(name);
        values.into_iter().for_each(|v| builder.push(v.as_ref().map_or("", |v| v.as_ref())));
        builder.finish().with_value_type(ValueType::Text)
    }

    /// A column that is declared as text, as a data frame's is. Values that differ stay apart, as
    /// `4.1` and `4.10` do, and `NA` is a value like any other. Only outer spaces are removed, and
    /// only `None` and empty text are missing.
    pub fn strings<S: AsRef<str>>(
        name: impl Into<String>,
        values: impl IntoIterator<Item = Option<S>>,
    ) -> Self {
        let mut builder = ColumnBuilder::strings(name);
        values.into_iter().for_each(|v| builder.push(v.as_ref().map_or("", |v| v.as_ref())));
        builder.finish()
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
        self.value_type.unwrap_or_else(|| match &self.values {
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

    pub(super) fn has_decimal_comma(&self) -> bool {
        self.styles.iter().any(|style| style.has_comma())
    }

    /// These values, with all that was declared of `other`.
    pub(super) fn declared_like(self, other: &Self) -> Self {
        let Self { value_type, declared, categorical, is_index, .. } = *other;
        Self { value_type, declared, categorical, is_index, ..self }
    }

    pub(super) fn select(&self, rows: &[usize]) -> Self {
        let column = match &self.values {
            Values::Numbers(numbers) => {
                let mut spellings = Spellings::default();
                for (at, &row) in rows.iter().enumerate() {
                    self.spellings.get(row).into_iter().for_each(|text| spellings.push(at, text));
                }
                let styles = rows.iter().filter_map(|&row| self.styles.get(row).copied()).collect();
                Self { styles, spellings, ..Self::numbers(&self.name, pick(numbers, rows)) }
            }
            Values::Text(_) => {
                // Unless they are declared as text, the chosen rows may hold only numbers.
                let builder = match self.declared {
                    Some(_) => ColumnBuilder::strings(&self.name),
                    None => ColumnBuilder::new(&self.name),
                };
                let mut builder = builder.with_missing_words(self.missing_words.clone());
                rows.iter().for_each(|&row| builder.push(&self.cell(row)));
                builder.finish()
            }
        };
        Self {
            missing_words: self.missing_words.clone(),
            format_1: self.format_1.as_ref().map(|former| Box::new(former.select(rows))),
            ..column.declared_like(self)
        }
    }
}
