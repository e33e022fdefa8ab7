//! Rows between the header and the data that describe the columns: units, or types and roles.

use widest::internal::is_missing;

use super::layout::{is_total, number};
use super::records::Record;

const LONGEST_UNIT: usize = 12;
/// The types in Orange's second row. A list of a column's values may stand there too.
const ORANGE_TYPES: [&str; 9] =
    ["", "c", "d", "s", "t", "continuous", "discrete", "string", "time"];
/// The roles in its third row, which may also hold `key=value`.
const ORANGE_ROLES: [&str; 8] = ["c", "m", "i", "w", "class", "meta", "ignore", "weight"];
const TYPE_NAMES: &str = "continuous discrete string time numeric nominal categorical category \
    integer int int32 int64 float float32 float64 double real number text str character factor \
    object date datetime bool boolean logical";

#[derive(Default)]
pub(super) struct Annotations {
    pub(super) rows: Vec<Record>,
    /// What the rows are, for a note.
    pub(super) description: Option<&'static str>,
    /// The columns that are declared to hold categories.
    pub(super) categorical: Vec<usize>,
    /// The column that is declared to hold the classes.
    pub(super) target: Option<usize>,
    /// The columns that are declared to be no features.
    pub(super) set_aside: Vec<usize>,
}

impl Annotations {
    /// `rows` are those under the header.
    pub(super) fn find(rows: &[Record]) -> Self {
        let [first, below @ ..] = rows else { return Self::default() };
        let is_one_row = |description| Self {
            rows: vec![first.clone()],
            description: Some(description),
            ..Self::default()
        };
        Self::of_orange(first, below)
            .or_else(|| is_types(first, below).then(|| is_one_row("a row of types")))
            .or_else(|| is_units(first, below).then(|| is_one_row("a row of units")))
            .unwrap_or_default()
    }

    /// Orange's header has three rows: names, types, and roles, of which there may be none.
    fn of_orange(types: &Record, below: &[Record]) -> Option<Self> {
        let is_role = |word: &str| ORANGE_ROLES.contains(&word) || word.contains('=');
        let next = below.first()?;
        let roles = (next.line == types.line + 1).then_some(next);
        let data = &below[usize::from(roles.is_some())..];
        let lists_values = |text: &str| text.contains(' ');
        let fits = types.texts().all(|text| ORANGE_TYPES.contains(&text) || lists_values(text))
            && match roles {
                Some(roles) => roles.texts().flat_map(str::split_whitespace).all(is_role),
                None => !types.texts().all(|text| text.is_empty() || lists_values(text)),
            };
        // A table of single letters can start with such cells, but has them further down too.
        let is_data = |row: &Record| {
            row.filled() == row.len() && (0..row.len()).all(|at| recurs(row, at, data))
        };
        if !fits || data.is_empty() || is_data(types) {
            return None;
        }
        let with_role = |words: &[&str]| -> Vec<usize> {
            let has = |text: &str| text.split_whitespace().any(|word| words.contains(&word));
            roles.map_or(Vec::new(), |row| (0..row.len()).filter(|&at| has(row.cell(at))).collect())
        };
        let is_discrete = |text: &str| matches!(text, "d" | "discrete") || lists_values(text);
        Some(Self {
            rows: [types].into_iter().chain(roles).cloned().collect(),
            description: Some("Orange's rows of types and roles"),
            categorical: (0..types.len()).filter(|&at| is_discrete(types.cell(at))).collect(),
            target: with_role(&["c", "class"]).first().copied(),
            set_aside: with_role(&["m", "meta", "i", "ignore", "w", "weight"]),
        })
    }
}

fn recurs(row: &Record, column: usize, below: &[Record]) -> bool {
    below
        .iter()
        .any(|other| other.cell(column) == row.cell(column) && !other.texts().eq(row.texts()))
}

/// Whether a row names a type in every cell, and none of those words is a value of its column.
fn is_types(row: &Record, below: &[Record]) -> bool {
    let is_type = |text: &str| TYPE_NAMES.split(' ').any(|name| name.eq_ignore_ascii_case(text));
    let declares = |at: usize| is_type(row.cell(at)) && !recurs(row, at, below);
    below.len() > 1 && row.used_len() > 1 && (0..row.used_len()).all(declares)
}

/// Whether a row has only short words such as `kg`, and only above numbers.
fn is_units(row: &Record, below: &[Record]) -> bool {
    // A later section repeats the header and the units.
    let below = match below.iter().position(|other| other.texts().eq(row.texts())) {
        Some(repeat) => {
            let mut sections =
                below[..repeat.saturating_sub(1)].chunk_by(|a, b| b.line == a.line + 1);
            sections.next().unwrap_or_default()
        }
        None => below,
    };
    let is_unit = |(at, text): (usize, &str)| {
        let rows = below.iter().filter(|row| !is_total(row));
        let mut cells = rows.map(|row| row.cell(at)).filter(|cell| !is_missing(cell));
        let is_word =
            !is_missing(text) && number(text).is_none() && text.chars().count() <= LONGEST_UNIT;
        is_word
            && cells.next().and_then(number).is_some()
            && cells.all(|cell| number(cell).is_some())
    };
    below.len() > 1 && row.texts().enumerate().filter(|(_, text)| !text.is_empty()).all(is_unit)
}
