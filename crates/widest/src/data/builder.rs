//! Makes a column from a file's cells.

use std::collections::HashMap;

use super::column::{Declared, Levels, MISSING, Values};
use super::missing::MissingWords;
use super::numeral::{NumberStyle, Numeral};
use super::{Column, ValueType, cell};

/// Makes a [`Column`] cell by cell. It holds numbers until the first cell that is not one.
pub struct ColumnBuilder {
    column: Column,
    code_of: HashMap<String, u32>,
    mark: u8,
    drops_long_digits: bool,
    /// The missing words that are numbers.
    missing_numbers: Vec<f64>,
}

impl ColumnBuilder {
    /// An empty column.
    pub fn new(name: impl Into<String>) -> Self {
        let column = Column { value_type: None, ..Column::numbers(name, Vec::new()) };
        Self {
            column,
            code_of: HashMap::new(),
            mark: b'.',
            drops_long_digits: false,
            missing_numbers: Vec::new(),
        }
    }

    /// An empty column of declared text, in which no cell is a number and no word is missing.
    pub fn strings(name: impl Into<String>) -> Self {
        let mut builder = Self::new(name).with_missing_words(Some(MissingWords::default()));
        builder.column.values = Values::Text(Levels::default());
        builder.column.value_type = Some(ValueType::Text);
        builder.column.declared = Some(Declared::Text);
        builder
    }

    /// Takes these words as missing in [`Self::push`], or the usual ones for `None`.
    pub(super) fn with_missing_words(mut self, words: Option<MissingWords>) -> Self {
        self.missing_numbers = words.as_ref().map(MissingWords::numbers).unwrap_or_default();
        self.column.missing_words = words;
        self
    }

    /// Takes `mark` as the decimal mark. A cell with the other one makes the column text.
    pub fn with_mark(self, mark: u8) -> Self {
        Self { mark, ..self }
    }

    /// Whether to forget the text of a fraction of over 15 digits, which then prints from its value.
    pub fn set_drops_long_digits(&mut self, drops_long_digits: bool) {
        self.drops_long_digits = drops_long_digits;
    }

    /// Gives the column another name.
    pub fn named(mut self, name: String) -> Self {
        self.column.name = name;
        self
    }

    /// The number of cells so far.
    pub fn rows(&self) -> usize {
        self.column.rows()
    }

    /// Makes room for `rows` more cells, if the memory is there.
    pub fn reserve(&mut self, rows: usize) {
        let _grows_later = match &mut self.column.values {
            Values::Numbers(numbers) => {
                numbers.try_reserve_exact(rows).and(self.column.styles.try_reserve_exact(rows))
            }
            Values::Text(levels) => levels.codes.try_reserve_exact(rows),
        };
    }

    /// Adds a cell.
    pub fn push(&mut self, text: &str) {
        let text = text.trim();
        let Column { values, styles, spellings, missing_words, .. } = &mut self.column;
        let Values::Numbers(numbers) = values else { return self.push_level(text) };
        let numeral = Numeral::scan(text.as_bytes(), self.mark).filter(|n| n.1 == text.len());
        if let Some(words) = missing_words.as_ref().filter(|_| !text.is_empty()) {
            let is_missing = match numeral {
                Some((numeral, _)) => self.missing_numbers.contains(&numeral.value),
                None => words.contains(text),
            };
            if is_missing {
                spellings.push(numbers.len(), text);
                return self.push_number(f64::NAN);
            }
            // `NaN` is a floating-point number, and the other usual words are now only words.
            if numeral.is_none() && text.parse::<f64>().is_err() {
                self.become_text();
                return self.push_level(text);
            }
        }
        let (value, style) = match (numeral, NumberStyle::of_blank(text)) {
            (Some((numeral, _)), _) => {
                if numeral.tag & Numeral::LONG != 0 && !self.drops_long_digits {
                    spellings.push(numbers.len(), text);
                }
                (numeral.value, numeral.style())
            }
            (_, Some(style)) => (f64::NAN, style),
            _ => {
                let other_mark = self.mark != b'.' && text.len() > 1 && text.contains('.');
                let Some(value) = cell::number(text).filter(|_| !other_mark) else {
                    self.become_text();
                    return self.push_level(text);
                };
                spellings.push(numbers.len(), text);
                (value, NumberStyle::default())
            }
        };
        numbers.push(value);
        styles.push(style);
    }

    /// Adds cells that were read as numerals. If it needs the text of one, it adds none and
    /// returns false.
    #[inline]
    pub fn extend(&mut self, numerals: impl Iterator<Item = Numeral> + Clone) -> bool {
        let needs_text = Numeral::ABSENT | if self.drops_long_digits { 0 } else { Numeral::LONG };
        let Values::Numbers(numbers) = &mut self.column.values else { return false };
        if numerals.clone().fold(0, |tags, numeral| tags | numeral.tag) & needs_text != 0 {
            return false;
        }
        numbers.extend(numerals.clone().map(|numeral| numeral.value));
        self.column.styles.extend(numerals.map(Numeral::style));
        true
    }

    /// Adds a number that has no text of its own. NaN is missing.
    #[inline]
    pub fn push_number(&mut self, value: f64) {
        match &mut self.column.values {
            Values::Numbers(numbers) => {
                numbers.push(value);
                self.column.styles.push(NumberStyle::default());
            }
            Values::Text(_) => self.push_level(&NumberStyle::default().print(value)),
        }
    }

    /// Adds such numbers all at once.
    pub fn push_numbers(&mut self, values: &[f64]) {
        let Values::Numbers(numbers) = &mut self.column.values else {
            return values.iter().for_each(|&value| self.push_number(value));
        };
        numbers.extend_from_slice(values);
        self.column.styles.resize(numbers.len(), NumberStyle::default());
    }

    /// Adds a number that has more digits than `value` holds.
    pub fn push_long_number(&mut self, value: f64, text: &str) {
        self.column.spellings.push(self.rows(), text);
        self.push_number(value);
    }

    /// Adds the cell of an earlier row again, which is faster than adding its text.
    pub fn repeat(&mut self, row: usize) {
        match &mut self.column.values {
            Values::Text(levels) if levels.codes[row] != MISSING => {
                levels.codes.push(levels.codes[row]);
            }
            _ => {
                let text = self.column.cell(row).into_owned();
                self.push(&text);
            }
        }
    }

    fn push_level(&mut self, text: &str) {
        let Values::Text(Levels { names, codes }) = &mut self.column.values else { return };
        let is_missing = || match &self.column.missing_words {
            Some(words) => words.contains(text),
            None => cell::is_missing(text),
        };
        match self.code_of.get(text) {
            Some(&code) => codes.push(code),
            None if is_missing() => {
                if !text.is_empty() {
                    self.column.spellings.push(codes.len(), text);
                }
                codes.push(MISSING);
            }
            None => {
                self.code_of.insert(text.into(), names.len() as u32);
                codes.push(names.len() as u32);
                names.push(text.into());
            }
        }
    }

    /// The cells of `column` as text, whatever they hold.
    pub(super) fn as_text(column: &Column) -> Self {
        let mut builder = Self::new(column.name()).with_missing_words(column.missing_words.clone());
        builder.column.values = Values::Text(Levels::default());
        (0..column.rows()).for_each(|row| builder.push_level(&column.cell(row)));
        builder
    }

    fn become_text(&mut self) {
        if self.column.as_numbers().is_some() {
            *self = Self {
                mark: self.mark,
                drops_long_digits: self.drops_long_digits,
                ..Self::as_text(&self.column)
            };
        }
    }

    /// Moves the cells of `other` to the end of these, as if they had been added one by one.
    pub fn append(&mut self, other: &mut Self) {
        let rows = self.rows();
        if self.column.as_numbers().is_none() || other.column.as_numbers().is_none() {
            self.become_text();
            other.become_text();
        }
        self.column.spellings.append(rows, &mut other.column.spellings);
        self.column.styles.append(&mut other.column.styles);
        match (&mut self.column.values, &mut other.column.values) {
            (Values::Numbers(numbers), Values::Numbers(more)) => numbers.append(more),
            (Values::Text(Levels { names, codes }), Values::Text(more)) => {
                let code = |name: String| {
                    *self.code_of.entry(name).or_insert_with_key(|name| {
                        names.push(name.clone());
                        names.len() as u32 - 1
                    })
                };
                let new_codes: Vec<_> = more.names.drain(..).map(code).collect();
                codes.extend(more.spread(&new_codes, MISSING));
                other.column.values = Values::Numbers(Vec::new());
                other.code_of.clear();
            }
            _ => {}
        }
    }

    /// The column.
    pub fn finish(mut self) -> Column {
        if !NumberStyle::any_in(&self.column.styles) {
            self.column.styles = Vec::new();
        }
        self.column
    }
}
