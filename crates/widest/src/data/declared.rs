//! What a typed source, or the user, declares about a column's values.

use super::builder::ColumnBuilder;
use super::column::{Declared, Values};
use super::formatted::formatted_number;
use super::missing::MissingWords;
use super::{Column, ValueType, cell};

/// What the readers of typed sources mark their columns with.
#[doc(hidden)]
impl Column {
    /// The cells as declared text, whatever they look like.
    pub fn into_strings(self) -> Self {
        let column = self.rebuilt(ColumnBuilder::strings(self.name()));
        Self { declared: Some(Declared::Text), value_type: Some(ValueType::Text), ..column }
    }

    /// For strings from a source whose writers often quote numbers. They stay numbers if that
    /// loses nothing, and are otherwise declared text.
    pub fn into_strings_unless_numbers(self) -> Self {
        if self.holds_quoted_numbers() { self } else { self.into_strings() }
    }

    /// Whether all the cells are numbers or blanks, and none is spelled as a code is.
    pub fn holds_quoted_numbers(&self) -> bool {
        let levels = self.levels();
        let read = |name: &str| formatted_number(name, '.').or_else(|| formatted_number(name, ','));
        let numbers = levels.read_each(read).unwrap_or_default();
        let are_numbers = numbers.iter().any(|number| !number.is_nan());
        let are_codes = || {
            levels.names.iter().any(|name| cell::has_leading_zero(name))
                || cell::two_spellings(&levels.names, |_, _| true).is_some()
        };
        are_numbers && !are_codes()
    }

    /// Marks the words `False` and `True` as truth values.
    pub fn into_booleans(self) -> Self {
        Self { declared: None, value_type: Some(ValueType::Boolean), ..self }
    }

    /// Marks ISO 8601 text as the dates or times that a source declared.
    pub fn into_dates(self) -> Self {
        Self { declared: Some(Declared::Dates), ..self }
    }

    /// Marks numbers of days as the durations that a source declared.
    pub fn into_durations(self) -> Self {
        Self { declared: Some(Declared::Durations), ..self }
    }

    /// Says in which type the values return as labels.
    pub fn with_value_type(self, value_type: ValueType) -> Self {
        Self { value_type: Some(value_type), ..self }
    }

    /// Marks the column as a data frame's index, which is used only if the user names it.
    pub fn into_index(self) -> Self {
        Self { is_index: true, ..self }
    }

    /// Whether the column is a data frame's index.
    pub fn is_index(&self) -> bool {
        self.is_index
    }

    /// Adds what a model of format 1 was trained to find in this column, where that differs.
    pub fn with_format_1(self, former: Self) -> Self {
        Self { format_1: Some(Box::new(Self { name: self.name.clone(), ..former })), ..self }
    }
}

impl Column {
    /// Whether the source declared the values as text.
    pub(super) fn is_declared_text(&self) -> bool {
        self.declared == Some(Declared::Text)
    }

    /// Whether the source holds numbers or truth values, which have no spelling to keep apart.
    pub(super) fn has_no_spelling(&self) -> bool {
        self.value_type.is_some_and(|value_type| value_type != ValueType::Text)
    }

    /// The cells as they would be read from a file without types.
    pub(super) fn guessed(&self, words: Option<&MissingWords>) -> Self {
        let builder = ColumnBuilder::new(self.name()).with_missing_words(words.cloned());
        Self { declared: None, ..self.rebuilt(builder) }
    }

    /// The cells as text, in which only `words` are missing.
    pub(super) fn as_text_with(&self, words: MissingWords) -> Self {
        self.rebuilt(ColumnBuilder::strings(self.name()).with_missing_words(Some(words)))
    }

    /// Makes `words` the missing values, in place of those that were.
    pub(super) fn set_missing_words(&mut self, words: &MissingWords) {
        let numbers = words.numbers();
        let is_affected = match &self.values {
            Values::Numbers(values) => (0..values.len()).any(|row| match values[row] {
                value if value.is_nan() => !words.contains(&self.cell(row)),
                value => numbers.contains(&value),
            }),
            Values::Text(levels) => {
                levels.names.iter().any(|name| words.contains(name))
                    || self.spellings.texts().any(|text| !words.contains(text))
            }
        };
        if !is_affected {
            self.missing_words = Some(words.clone());
        } else if matches!(self.declared, Some(Declared::Text | Declared::Dates)) {
            *self = self.as_text_with(words.clone());
        } else {
            let mark = if self.has_decimal_comma() { b',' } else { b'.' };
            let builder = ColumnBuilder::new(self.name()).with_mark(mark);
            *self = self.rebuilt(builder.with_missing_words(Some(words.clone())));
        }
    }

    /// The column that `builder` makes of these cells, with all that was declared of this one.
    fn rebuilt(&self, mut builder: ColumnBuilder) -> Self {
        (0..self.rows()).for_each(|row| builder.push(&self.cell(row)));
        Self { format_1: self.format_1.clone(), ..builder.finish().declared_like(self) }
    }
}
