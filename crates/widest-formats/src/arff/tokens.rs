//! The names and values on a line, with their quotes and escapes.

use std::borrow::Cow;

use widest::internal::quoted;

use super::has_content;

/// The line up to its first percent sign outside quotes, if text follows that sign.
pub(super) fn before_comment(line: &str) -> Option<&str> {
    if !line.contains('%') {
        return None;
    }
    let mut open_quote = None;
    let mut starts_value = true;
    let mut letters = line.char_indices();
    while let Some((at, letter)) = letters.next() {
        match (open_quote, letter) {
            (None, '%') => return (at + 1 < line.len()).then(|| line[..at].trim_end()),
            (None, '\'' | '"') if starts_value => open_quote = Some(letter),
            (Some(_), '\\') => _ = letters.next(),
            (Some(quote), _) if letter == quote => open_quote = None,
            _ => {}
        }
        starts_value = letter.is_whitespace() || matches!(letter, ',' | '{');
    }
    None
}

/// The rest of a line.
pub(super) struct Tokens<'a>(pub(super) &'a str);

impl<'a> Tokens<'a> {
    pub(super) fn take(&mut self, symbol: char) -> bool {
        self.0 = self.0.trim_start();
        self.0.strip_prefix(symbol).map(|rest| self.0 = rest).is_some()
    }

    /// A quoted word, or else the text up to a character that `ends` it.
    pub(super) fn next(&mut self, ends: impl Fn(char) -> bool) -> Result<Cow<'a, str>, String> {
        let Some(quote) = ['\'', '"'].into_iter().find(|&quote| self.take(quote)) else {
            let (word, rest) = self.0.split_at(self.0.find(ends).unwrap_or(self.0.len()));
            self.0 = rest;
            return Ok(word.trim_end().into());
        };
        let mut word = String::new();
        let mut letters = self.0.chars();
        while let Some(letter) = letters.next() {
            if letter == quote {
                self.0 = letters.as_str();
                return Ok(word.trim().to_owned().into());
            }
            word.extend(match letter {
                '\\' => letters.next().map(|escaped| match escaped {
                    'n' => '\n',
                    'r' => '\r',
                    't' => '\t',
                    other => other,
                }),
                other => Some(other),
            });
        }
        Err(format!("a quote is not closed; close it, or write \\{quote} for one inside a value"))
    }

    /// Values up to a brace, a comment or the line's end, between `commas` or else between spaces.
    pub(super) fn list(&mut self, commas: bool) -> Result<Vec<Cow<'a, str>>, String> {
        let mut values = Vec::new();
        let mut after_comma = false;
        loop {
            self.0 = self.0.trim_start();
            if self.0.starts_with(['{', '}', '%']) || (self.0.is_empty() && !after_comma) {
                return Ok(values);
            }
            values.push(self.value(commas)?);
            after_comma = self.take(',');
        }
    }

    /// A bare value may end in a percent sign, so only one after a space starts a comment.
    fn value(&mut self, commas: bool) -> Result<Cow<'a, str>, String> {
        let line = self.0.trim_start();
        let value =
            self.next(|c| matches!(c, ',' | '{' | '}') || (!commas && c.is_whitespace()))?;
        let comment = value.find(" %").or_else(|| value.find("\t%"));
        match comment.filter(|_| matches!(value, Cow::Borrowed(_))) {
            Some(at) => {
                self.0 = &line[at..];
                Ok(line[..at].trim_end().into())
            }
            None => Ok(value),
        }
    }

    /// The indices and values of a sparse row, in order, and its closing brace.
    pub(super) fn entries(&mut self, width: usize) -> Result<Vec<(usize, Cow<'a, str>)>, String> {
        let mut entries = Vec::new();
        while !self.take('}') {
            if self.0.is_empty() {
                return Err("this sparse row lacks its closing brace".into());
            }
            let index = self.next(|c| c.is_whitespace() || c == ',' || c == '}')?;
            let Some(at) = index.parse().ok().filter(|&at: &usize| at < width) else {
                return Err(format!("{} is not an index from 0 to {}", quoted(&index), width - 1));
            };
            let value = self.value(true)?;
            if value.is_empty() && matches!(value, Cow::Borrowed(_)) {
                return Err(format!("index {at} has no value; write ? for a missing one"));
            }
            entries.push((at, value));
            self.take(',');
        }
        entries.sort_unstable();
        match entries.windows(2).find(|pair| pair[0].0 == pair[1].0) {
            Some(pair) => Err(format!("index {} is given twice; keep one", pair[0].0)),
            None => Ok(entries),
        }
    }

    pub(super) fn end_of_row(&mut self) -> Result<(), String> {
        self.take(',');
        if self.take('{') {
            return Err(
                "this row has a weight in braces; make it an attribute, and name that with \
                        --weight"
                    .into(),
            );
        }
        match has_content(self.0) {
            true => Err(format!("{} follows the end of the row", quoted(self.0))),
            false => Ok(()),
        }
    }
}
