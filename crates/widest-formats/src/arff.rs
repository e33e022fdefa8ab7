//! Weka's ARFF: declared attributes, then dense or sparse rows.

use std::borrow::Cow;
use std::collections::HashSet;

use widest::data::Table;
use widest::internal::{ColumnBuilder, Lines, Origin, counted, is_missing, listed, quoted};
use widest::{Context, Error, Result};

use crate::limits::{check_cells, check_columns};
use crate::names::unique_names;
use crate::reader::{Amount, Format, starts_with_word};
use crate::text::{Block, Text};

pub(crate) fn recognises(text: &str) -> bool {
    let first = text.lines().map(str::trim).find(|line| has_content(line));
    first.is_some_and(|line| ["@relation", "@attribute "].iter().any(|w| starts_with_word(line, w)))
}

fn has_content(line: &str) -> bool {
    !line.is_empty() && !line.starts_with('%')
}

/// Text with single, ordinary spaces.
fn spaced(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

enum Kind {
    Numeric,
    /// The declared values, in order and as a set.
    Nominal(Vec<String>, HashSet<String>),
    /// Strings and dates.
    Text,
}

pub(crate) struct Arff {
    text: Text,
    names: Vec<String>,
    kinds: Vec<Kind>,
    notes: Vec<String>,
    /// The lines that were read with the header and follow it.
    rest: Option<Block>,
}

impl Arff {
    pub(crate) fn open(mut text: Text) -> Result<Self> {
        let (mut names, mut kinds, mut block) = (Vec::new(), Vec::new(), Block::default());
        while text.next_lines(&mut block)? {
            let mut length = 0;
            for (line, whole) in (block.line..).zip(block.text.split_inclusive('\n')) {
                length += whole.len();
                let content = whole.trim();
                if starts_with_word(content, "@attribute") {
                    let (name, kind) = attribute(&content["@attribute".len()..])
                        .map_err(|problem| text.error(line, problem))?;
                    names.push(name);
                    kinds.push(kind);
                    check_columns(text.name(), names.len())?;
                } else if starts_with_word(content, "@data") && !names.is_empty() {
                    let mut notes = vec!["ARFF".into()];
                    let names = unique_names(Some(&names), names.len(), &mut notes);
                    let rest = Some(Block { text: block.text[length..].into(), line: line + 1 });
                    return Ok(Self { text, names, kinds, notes, rest });
                } else if has_content(content) && !starts_with_word(content, "@relation") {
                    let expected = "an ARFF header has @relation, @attribute lines and then @data";
                    return Err(text.error(line, format!("found {}; {expected}", quoted(content))));
                }
            }
        }
        Err(Error::Input(format!("{} has no @data line; it may have been cut short", text.name())))
    }

    fn push_row(&self, line: &str, columns: &mut [ColumnBuilder]) -> Result<(), String> {
        let width = columns.len();
        let mut push = |at: usize, value: Option<&str>| {
            let value = match (&self.kinds[at], value) {
                (Kind::Numeric, None) => "0",
                (Kind::Nominal(values, _), None) => values.first().map_or("", String::as_str),
                (Kind::Text, None) | (_, Some("?")) => "",
                (Kind::Numeric, Some(text))
                    if text.parse::<f64>().is_err() && !is_missing(text) =>
                {
                    let (name, text) = (quoted(&self.names[at]), quoted(text));
                    return Err(format!("{text} is not a number, but {name} is declared numeric"));
                }
                (Kind::Nominal(values, set), Some(text))
                    if !set.contains(text) && !set.contains(&spaced(text)) && !is_missing(text) =>
                {
                    let (name, text) = (quoted(&self.names[at]), quoted(text));
                    let values = listed(values.iter().map(String::as_str));
                    return Err(format!(
                        "{text} is not among the declared values of {name}: {values}"
                    ));
                }
                (_, Some(text)) => text,
            };
            columns[at].push(value);
            Ok(())
        };
        let mut words = Words(line);
        if words.take('{') {
            let mut entries = words.entries(width)?.into_iter().peekable();
            words.end_of_row()?;
            return (0..width).try_for_each(|at| {
                push(at, entries.next_if(|entry| entry.0 == at).map(|entry| entry.1).as_deref())
            });
        }
        let values = words.list(line.contains(','))?;
        words.end_of_row()?;
        if values.len() != width {
            let (found, width) = (counted(values.len(), "value"), counted(width, "attribute"));
            let remedy = "write ? for a missing value, and put quotes around one with a comma";
            return Err(format!("this row has {found}, but the header has {width}; {remedy}"));
        }
        values.iter().enumerate().try_for_each(|(at, value)| push(at, Some(value)))
    }
}

impl Format for Arff {
    fn read(&mut self, amount: Amount, cx: &Context) -> Result<Table> {
        let mut columns: Vec<_> = self.names.iter().map(ColumnBuilder::new).collect();
        let (mut lines, mut block) = (Lines::default(), self.rest.take().unwrap_or_default());
        'blocks: loop {
            cx.check()?;
            let mut length = 0;
            for (line, whole) in (block.line..).zip(block.text.split_inclusive('\n')) {
                // A short sparse row still fills every column.
                if amount.is_met(lines.rows(), lines.rows() * columns.len()) {
                    self.rest = Some(Block { text: block.text[length..].into(), line });
                    break 'blocks;
                }
                length += whole.len();
                if has_content(whole.trim()) {
                    let stored = self.text.input.stored();
                    check_cells(self.text.name(), stored, lines.rows() + 1, columns.len())?;
                    let pushed = self.push_row(whole.trim(), &mut columns);
                    pushed.map_err(|problem| self.text.error(line, problem))?;
                    lines.push(line);
                }
            }
            if !self.text.next_lines(&mut block)? {
                break;
            }
        }
        let columns = columns.into_iter().zip(&self.kinds).map(|(column, kind)| match kind {
            // 0 and 1 make the same feature as numbers, and far sooner.
            Kind::Nominal(values, _) if values.iter().any(|value| value != "0" && value != "1") => {
                column.finish().into_categorical()
            }
            _ => column.finish(),
        });
        let notes = self.notes.iter().cloned().chain(self.text.encoding_note()).collect();
        let origin =
            Origin { file: Some(self.text.name().into()), typed: true, notes, ..Origin::default() };
        Ok(Table::new(columns.collect())?.read_from(origin, lines))
    }
}

/// The name and type that follow `@attribute`.
fn attribute(declaration: &str) -> Result<(String, Kind), String> {
    let mut words = Words(declaration);
    let name = words.next(|c| c.is_whitespace() || c == '{')?.into_owned();
    if words.take('{') {
        let values: Vec<String> =
            words.list(words.0.contains(','))?.into_iter().map(Into::into).collect();
        if !words.take('}') {
            return Err(format!("the values of {} lack their closing brace", quoted(&name)));
        }
        let set = values.iter().map(|value| spaced(value)).collect();
        return Ok((name, Kind::Nominal(values, set)));
    }
    let kind = words.next(|c| !c.is_alphabetic())?.to_lowercase();
    match kind.as_str() {
        "numeric" | "real" | "integer" => Ok((name, Kind::Numeric)),
        "string" | "date" => Ok((name, Kind::Text)),
        _ => Err(format!(
            "attribute {} has the type {}; give numeric, string, date or {{values}}, and put quotes \
             around a name with spaces",
            quoted(&name),
            quoted(&kind)
        )),
    }
}

/// The rest of a line.
struct Words<'a>(&'a str);

impl<'a> Words<'a> {
    fn take(&mut self, symbol: char) -> bool {
        self.0 = self.0.trim_start();
        self.0.strip_prefix(symbol).map(|rest| self.0 = rest).is_some()
    }

    /// A quoted word, or else the text up to a character that `ends` it.
    fn next(&mut self, ends: impl Fn(char) -> bool) -> Result<Cow<'a, str>, String> {
        let Some(quote) = ['\'', '"'].into_iter().find(|&quote| self.take(quote)) else {
            let (word, rest) = self.0.split_at(self.0.find(ends).unwrap_or(self.0.len()));
            self.0 = rest;
            return Ok(word.trim_end().into());
        };
        let (mut word, mut letters) = (String::new(), self.0.chars());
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
    fn list(&mut self, commas: bool) -> Result<Vec<Cow<'a, str>>, String> {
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
    fn entries(&mut self, width: usize) -> Result<Vec<(usize, Cow<'a, str>)>, String> {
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

    fn end_of_row(&mut self) -> Result<(), String> {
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
