//! Weka's ARFF: declared attributes, then dense or sparse rows.

mod dates;
mod tokens;

use std::borrow::Cow;
use std::collections::HashSet;

use widest::data::{Column, Schema, Table};
use widest::internal::{ColumnBuilder, Lines, Origin, counted, is_missing, listed, number, quoted};
use widest::{Context, Error, Result};

use crate::limits::{check_cells, check_columns};
use crate::names::unique_names;
use crate::reader::{Amount, Format, starts_with_word};
use crate::text::{Block, Text};
use dates::DateFormat;
use tokens::{Tokens, before_comment};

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

enum AttributeType {
    Numeric,
    /// The declared values, in order and as a set.
    Nominal(Vec<String>, HashSet<String>),
    Text,
    /// Without a format, its values are read as a CSV's dates are, which covers ISO 8601.
    Date(Option<DateFormat>),
}

/// A cell as it was written, and as ISO 8601 text if it is a date with a format.
struct ArffValue<'a> {
    text: Cow<'a, str>,
    date: Option<String>,
}

/// The cells of one attribute.
struct AttributeBuilder {
    written: ColumnBuilder,
    dates: ColumnBuilder,
}

impl AttributeType {
    /// A builder that keeps the declared values as they are.
    fn builder(&self, name: &str) -> ColumnBuilder {
        let is_number = |value: &String| number(value).is_some_and(|number| !number.is_nan());
        match self {
            Self::Text => ColumnBuilder::strings(name),
            Self::Nominal(values, _) if !values.iter().all(is_number) => {
                ColumnBuilder::strings(name)
            }
            _ => ColumnBuilder::new(name),
        }
    }

    fn finish(&self, cells: AttributeBuilder) -> Column {
        let written = cells.written.finish();
        match self {
            // 0 and 1 make the same feature as numbers, and far sooner.
            Self::Nominal(values, _) if values.iter().any(|value| value != "0" && value != "1") => {
                written.into_categorical()
            }
            Self::Date(Some(_)) => cells.dates.finish().into_dates().with_format_1(written),
            _ => written,
        }
    }
}

pub(crate) struct Arff {
    text: Text,
    names: Vec<String>,
    kinds: Vec<AttributeType>,
    notes: Vec<String>,
    /// Whether the rows are for a model of format 1, which took a bare `a%b` as one value.
    is_for_format_1: bool,
    /// The lines that were read with the header and follow it.
    rest: Option<Block>,
}

impl Arff {
    pub(crate) fn open(mut text: Text, schema: Option<&Schema>) -> Result<Self> {
        let is_for_format_1 = schema.is_some_and(Schema::is_format_1);
        let mut names = Vec::new();
        let mut kinds = Vec::new();
        let mut block = Block::default();
        while text.next_lines(&mut block)? {
            let mut length = 0;
            for (line, whole) in (block.line..).zip(block.text.split_inclusive('\n')) {
                length += whole.len();
                let content = whole.trim();
                if starts_with_word(content, "@attribute") {
                    let (name, kind) =
                        with_comment(&content["@attribute".len()..], true, attribute)
                            .map_err(|problem| text.error(line, problem))?;
                    let kind = match kind {
                        AttributeType::Date(_) if is_for_format_1 => AttributeType::Date(None),
                        kind => kind,
                    };
                    names.push(name);
                    kinds.push(kind);
                    check_columns(text.name(), names.len())?;
                } else if starts_with_word(content, "@data") && !names.is_empty() {
                    let mut notes = vec!["ARFF".into()];
                    let names = unique_names(Some(&names), names.len(), &mut notes);
                    let rest = Some(Block { text: block.text[length..].into(), line: line + 1 });
                    return Ok(Self { text, names, kinds, notes, is_for_format_1, rest });
                } else if has_content(content) && !starts_with_word(content, "@relation") {
                    let expected = "an ARFF header has @relation, @attribute lines and then @data";
                    return Err(text.error(line, format!("found {}; {expected}", quoted(content))));
                }
            }
        }
        Err(Error::Input(format!("{} has no @data line; it may have been cut short", text.name())))
    }

    /// The values on a line, each checked against its attribute.
    fn row<'a>(&'a self, line: &'a str) -> Result<Vec<ArffValue<'a>>, String> {
        let width = self.kinds.len();
        let mut tokens = Tokens(line);
        if tokens.take('{') {
            let mut entries = tokens.entries(width)?.into_iter().peekable();
            tokens.end_of_row()?;
            let value = |at| self.value(at, entries.next_if(|entry| entry.0 == at).map(|e| e.1));
            return (0..width).map(value).collect();
        }
        let values = tokens.list(line.contains(','))?;
        tokens.end_of_row()?;
        if values.len() != width {
            let found = counted(values.len(), "value");
            let width = counted(width, "attribute");
            let remedy = "write ? for a missing value, and put quotes around one with a comma";
            return Err(format!("this row has {found}, but the header has {width}; {remedy}"));
        }
        values.into_iter().enumerate().map(|(at, value)| self.value(at, Some(value))).collect()
    }

    /// `given` is `None` if a sparse row leaves it out, and owned if it was in quotes.
    fn value<'a>(
        &'a self,
        at: usize,
        given: Option<Cow<'a, str>>,
    ) -> Result<ArffValue<'a>, String> {
        let plain = |text| Ok(ArffValue { text, date: None });
        let name = || quoted(&self.names[at]);
        let text = match (&self.kinds[at], given) {
            (AttributeType::Numeric, None) => return plain("0".into()),
            (AttributeType::Nominal(values, _), None) => {
                return plain(values.first().map_or("", |v| v).into());
            }
            (_, None | Some(Cow::Borrowed("?"))) => return plain("".into()),
            (_, Some(text)) => text,
        };
        match &self.kinds[at] {
            AttributeType::Nominal(_, set) if set.contains(text.as_ref()) => plain(text),
            AttributeType::Nominal(_, set) if set.contains(&spaced(&text)) => {
                plain(spaced(&text).into())
            }
            AttributeType::Nominal(..) if is_missing(&text) => plain("".into()),
            AttributeType::Nominal(values, _) => {
                let text = quoted(&text);
                let values = listed(values.iter().map(String::as_str));
                Err(format!("{text} is not among the declared values of {}: {values}", name()))
            }
            AttributeType::Numeric if text.parse::<f64>().is_err() && !is_missing(&text) => Err(
                format!("{} is not a number, but {} is declared numeric", quoted(&text), name()),
            ),
            AttributeType::Date(Some(format)) if !is_missing(&text) => match format.iso_8601(&text)
            {
                Some(date) => Ok(ArffValue { text, date: Some(date) }),
                None => {
                    let text = quoted(&text);
                    let pattern = quoted(&format.pattern);
                    Err(format!("{text} is not a date in the format of {}, {pattern}", name()))
                }
            },
            _ => plain(text),
        }
    }

    fn push_row(&self, line: &str, columns: &mut [AttributeBuilder]) -> Result<(), String> {
        let values = with_comment(line, !self.is_for_format_1, |line| self.row(line))?;
        for ((cells, kind), value) in columns.iter_mut().zip(&self.kinds).zip(values) {
            cells.written.push(&value.text);
            if let AttributeType::Date(Some(_)) = kind {
                cells.dates.push(value.date.as_deref().unwrap_or_default());
            }
        }
        Ok(())
    }
}

/// Reads a line in which a percent sign may start a comment, as the format says, or be part of a
/// bare value such as `5%`, as people write. The preferred reading holds unless only the other fits.
fn with_comment<'a, T>(
    line: &'a str,
    prefers_comment: bool,
    read: impl Fn(&'a str) -> Result<T, String>,
) -> Result<T, String> {
    let Some(content) = before_comment(line) else { return read(line) };
    let [first, second] = if prefers_comment { [content, line] } else { [line, content] };
    read(first).or_else(|problem| read(second).map_err(|_| problem))
}

impl Format for Arff {
    fn read(&mut self, amount: Amount, cx: &Context) -> Result<Table> {
        let cells = |(name, kind): (&String, &AttributeType)| AttributeBuilder {
            written: kind.builder(name),
            dates: ColumnBuilder::strings(name),
        };
        let mut columns: Vec<_> = self.names.iter().zip(&self.kinds).map(cells).collect();
        let mut lines = Lines::default();
        let mut block = self.rest.take().unwrap_or_default();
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
        let columns = columns.into_iter().zip(&self.kinds).map(|(cells, kind)| kind.finish(cells));
        let notes = self.notes.iter().cloned().chain(self.text.encoding_note()).collect();
        let origin =
            Origin { file: Some(self.text.name().into()), typed: true, notes, ..Origin::default() };
        Ok(Table::new(columns.collect())?.read_from(origin, lines))
    }
}

/// The name and type that follow `@attribute`.
fn attribute(declaration: &str) -> Result<(String, AttributeType), String> {
    let mut tokens = Tokens(declaration);
    let name = tokens.next(|c| c.is_whitespace() || c == '{')?.into_owned();
    if tokens.take('{') {
        let values: Vec<String> =
            tokens.list(tokens.0.contains(','))?.into_iter().map(Into::into).collect();
        if !tokens.take('}') {
            return Err(format!("the values of {} lack their closing brace", quoted(&name)));
        }
        let set = values.iter().map(|value| spaced(value)).collect();
        return Ok((name, AttributeType::Nominal(values, set)));
    }
    let kind = tokens.next(|c| !c.is_alphabetic())?.to_lowercase();
    match kind.as_str() {
        "numeric" | "real" | "integer" => Ok((name, AttributeType::Numeric)),
        "string" => Ok((name, AttributeType::Text)),
        "date" => {
            let pattern = tokens.next(|c| c == '%')?;
            let format = (!pattern.is_empty()).then(|| DateFormat::new(&pattern)).transpose()?;
            Ok((name, AttributeType::Date(format)))
        }
        _ => Err(format!(
            "attribute {} has the type {}; give numeric, string, date or {{values}}, and put quotes \
             around a name with spaces",
            quoted(&name),
            quoted(&kind)
        )),
    }
}
