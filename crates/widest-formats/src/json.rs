//! JSON Lines: an object on each line, whose keys name the columns.

use std::borrow::Cow;
use std::collections::{BTreeSet, HashMap};

use serde_json::{Map, Value};
use widest::data::Table;
use widest::internal::{ColumnBuilder, Lines, Origin, quoted};
use widest::{Context, Result};

use crate::limits::check_cells;
use crate::names::{lists_left_out, unique_names};
use crate::reader::{Amount, Format};
use crate::text::{Block, Text};
use crate::unreadable;

/// Whether a line is more than a blank, a comment or a Markdown fence.
fn has_content(line: &str) -> bool {
    let line = line.trim_start();
    !line.is_empty() && !["#", "//", "```"].iter().any(|mark| line.starts_with(mark))
}

fn first_line(text: &str) -> &str {
    text.lines().map(str::trim).find(|line| has_content(line)).unwrap_or_default()
}

/// Whether the text is JSON of any kind.
pub(crate) fn recognises(text: &str) -> bool {
    let line = first_line(text);
    let after = |bracket: char| line.strip_prefix(bracket).map(str::trim_start);
    after('{').is_some_and(|rest| rest.is_empty() || rest.starts_with(['"', '}']))
        || after('[').is_some_and(|rest| rest.is_empty() || rest.starts_with(['{', '[']))
        || (line.starts_with('[') && serde_json::from_str::<Value>(line).is_ok())
}

pub(crate) struct JsonLines {
    text: Text,
    keys: Keys,
}

/// The keys so far. A nested object's are joined to its own by a dot.
#[derive(Default)]
struct Keys {
    names: Vec<String>,
    position: HashMap<String, usize>,
    /// The columns' order, as a linked list. A new key goes after the one before it in its row.
    first: Option<usize>,
    next: Vec<Option<usize>>,
    /// Those that held a list.
    lists: BTreeSet<String>,
    /// Whether the lines are arrays, whose items go by number.
    numbered: bool,
}

/// One value of a line.
struct JsonCell {
    column: usize,
    text: String,
    /// Whether it is a number or a truth value.
    is_bare: bool,
}

impl JsonLines {
    pub(crate) fn open(text: Text) -> Result<Self> {
        let first = first_line(text.head());
        let alone = text.head().trim().len() == first.len();
        let numbered = match parse(first) {
            Ok(Value::Array(items)) if items.iter().all(is_scalar) => Some(true),
            // pandas writes a whole table as one object of columns by default.
            Ok(Value::Object(fields)) if alone && !fields.values().any(is_scalar) => None,
            Ok(Value::Object(_)) => Some(false),
            _ if first.starts_with('{') && first.len() > 1 => Some(false),
            _ => None,
        };
        let kind = "one JSON document, and not JSON Lines with an object on each line";
        let numbered = numbered.ok_or_else(|| unreadable(text.name(), kind))?;
        Ok(Self { text, keys: Keys { numbered, ..Keys::default() } })
    }
}

impl Format for JsonLines {
    fn read(&mut self, amount: Amount, cx: &Context) -> Result<Table> {
        let Self { text, keys } = self;
        let mut cells: Vec<Vec<JsonCell>> = Vec::new();
        let mut columns: Vec<ColumnBuilder> = Vec::new();
        // For each column, whether any value was not a string.
        let mut has_bare_values = Vec::new();
        let mut lines = Lines::default();
        let mut block = Block::default();
        let mut bytes = 0;
        while !amount.is_met(lines.rows(), bytes) && text.next_lines(&mut block)? {
            cx.check()?;
            bytes += block.text.len();
            for (line, row) in block.lines().filter(|(_, row)| has_content(row)) {
                cells.push(keys.cells(row).map_err(|problem| text.error(line, problem))?);
                lines.push(line);
            }
            check_cells(text.name(), text.input.stored(), lines.rows(), keys.names.len())?;
            columns.resize_with(keys.names.len(), || ColumnBuilder::new(""));
            has_bare_values.resize(columns.len(), false);
            for (row, cells) in (lines.rows() - cells.len()..).zip(cells.drain(..)) {
                for JsonCell { column, text, is_bare } in cells {
                    pad(&mut columns[column], row);
                    columns[column].push(&text);
                    has_bare_values[column] |= is_bare;
                }
            }
        }
        let mut origin =
            Origin { file: Some(text.name().into()), typed: true, ..Origin::default() };
        origin.notes.extend(["JSON Lines".into()].into_iter().chain(text.encoding_note()));
        origin.warnings.extend(lists_left_out(keys.lists.iter().map(String::as_str)));
        origin.headerless = keys.numbered;
        let order = std::iter::successors(keys.first, |&at| keys.next[at]);
        let order: Vec<_> = order
            .filter(|&at| at < columns.len() && !keys.lists.contains(&keys.names[at]))
            .collect();
        let given: Vec<_> = order.iter().map(|&at| keys.names[at].clone()).collect();
        let names = unique_names(Some(&given), given.len(), &mut origin.notes);
        let columns = order.into_iter().zip(names).map(|(at, name)| {
            let mut column = std::mem::replace(&mut columns[at], ColumnBuilder::new(""));
            pad(&mut column, lines.rows());
            let column = column.named(name).finish();
            if has_bare_values[at] { column } else { column.into_strings_unless_numbers() }
        });
        Ok(Table::new(columns.collect())?.read_from(origin, lines))
    }
}

/// Fills a column with blanks, for the rows that lacked its key.
fn pad(column: &mut ColumnBuilder, rows: usize) {
    (column.rows()..rows).for_each(|_| column.push_number(f64::NAN));
}

fn is_scalar(value: &Value) -> bool {
    !value.is_array() && !value.is_object()
}

impl Keys {
    /// The column and text of each value on a line.
    fn cells(&mut self, line: &str) -> Result<Vec<JsonCell>, String> {
        let fields = match parse(line)? {
            Value::Object(fields) if !self.numbered => fields,
            Value::Array(items) if self.numbered => {
                if !self.names.is_empty() && items.len() != self.names.len() + self.lists.len() {
                    return Err(
                        "this array is not as long as the first; write null for a missing \
                                value"
                            .into(),
                    );
                }
                (1..).map(|at| format!("column{at}")).zip(items).collect()
            }
            _ if self.numbered => return Err("this line is not an array, as the first is".into()),
            _ => return Err("this line is not an object, such as {\"age\": 30}".into()),
        };
        let mut cells = Vec::with_capacity(fields.len());
        self.flatten("", fields, &mut cells);
        let mut used: Vec<_> = cells.iter().map(|cell| cell.column).collect();
        used.sort_unstable();
        match used.windows(2).find(|pair| pair[0] == pair[1]) {
            Some(pair) => {
                Err(format!("two values are named {}; rename one", quoted(&self.names[pair[0]])))
            }
            None => Ok(cells),
        }
    }

    fn flatten(&mut self, prefix: &str, fields: Map<String, Value>, cells: &mut Vec<JsonCell>) {
        for (key, value) in fields {
            let name = if prefix.is_empty() { key } else { format!("{prefix}.{key}") };
            let is_bare = value.is_number() || value.is_boolean();
            let text = match value {
                Value::Object(inner) => {
                    self.flatten(&name, inner, cells);
                    continue;
                }
                Value::Array(_) => {
                    self.lists.insert(name);
                    continue;
                }
                Value::Null => String::new(),
                Value::String(text) => text,
                other => other.to_string(),
            };
            let column = self.column(name, cells.last().map(|cell| cell.column));
            cells.push(JsonCell { column, text, is_bare });
        }
    }

    fn column(&mut self, name: String, after: Option<usize>) -> usize {
        *self.position.entry(name).or_insert_with_key(|name| {
            let link = after.map_or(&mut self.first, |before| &mut self.next[before]);
            let following = link.replace(self.names.len());
            self.next.push(following);
            self.names.push(name.clone());
            self.names.len() - 1
        })
    }
}

fn parse(line: &str) -> Result<Value, String> {
    serde_json::from_str(&with_specials_mended(line)).map_err(|error| {
        let message = error.to_string();
        let cause = message.split(" at line ").next().unwrap_or_default();
        format!(
            "this is not JSON ({cause} at character {}); put one whole object on each line",
            error.column()
        )
    })
}

/// Python writes `NaN` and `Infinity` bare, which JSON does not allow.
fn with_specials_mended(line: &str) -> Cow<'_, str> {
    const SPECIALS: [&str; 3] = ["NaN", "Infinity", "-Infinity"];
    if !line.contains(SPECIALS[0]) && !line.contains(SPECIALS[1]) {
        return line.into();
    }
    let mut mended = String::new();
    let mut rest = line;
    let mut inside = false;
    let mut escaped = false;
    while let Some(letter) = rest.chars().next() {
        if let Some(word) = SPECIALS.into_iter().find(|word| !inside && rest.starts_with(word)) {
            mended.extend(if word == "NaN" { ["", "null", ""] } else { ["\"", word, "\""] });
            rest = &rest[word.len()..];
            continue;
        }
        inside ^= letter == '"' && !escaped;
        escaped = letter == '\\' && !escaped;
        mended.push(letter);
        rest = &rest[letter.len_utf8()..];
    }
    mended.into()
}
