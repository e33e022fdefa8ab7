//! The parts that a page is made of. All text in them is plain: the template escapes it.

use serde::Serialize;

use crate::figures::Figure;
use crate::phrases::{count, shorten};

/// A heading and what stands under it. One without blocks is left out.
#[derive(Clone, Debug, Serialize)]
pub(super) struct Section {
    pub title: String,
    pub lead: String,
    pub blocks: Vec<Block>,
    /// Whether the blocks stand three to a row, and not in two columns.
    pub thirds: bool,
    /// Whether it shows single rows of the data.
    #[serde(skip)]
    pub quotes_rows: bool,
}

impl Section {
    pub fn new(title: impl Into<String>, lead: impl Into<String>) -> Self {
        let (title, lead) = (title.into(), lead.into());
        Self { title, lead, blocks: Vec::new(), thirds: false, quotes_rows: false }
    }

    pub fn with<B: Into<Block>>(mut self, blocks: impl IntoIterator<Item = B>) -> Self {
        self.blocks.extend(blocks.into_iter().map(Into::into));
        self
    }
}

#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Block {
    Figure(Figure),
    Table(Table),
    Notes(Vec<String>),
    Listing(Listing),
}

/// Lines whose indentation matters.
#[derive(Clone, Debug, Serialize)]
pub(crate) struct Listing {
    pub title: String,
    pub lines: Vec<String>,
    pub caption: String,
}

impl From<Figure> for Block {
    fn from(figure: Figure) -> Self {
        Self::Figure(figure)
    }
}

impl From<Table> for Block {
    fn from(table: Table) -> Self {
        Self::Table(table)
    }
}

/// The most rows of a table, or items of a list, that a page shows.
const MAX_ROWS: usize = 200;

/// The first sentences of a list, each of a bounded length.
pub(super) fn sentences<T: AsRef<str>>(all: impl IntoIterator<Item = T>) -> Vec<String> {
    let mut all = all.into_iter().map(|sentence| shorten(sentence.as_ref(), 600));
    let mut shown: Vec<_> = all.by_ref().take(MAX_ROWS).collect();
    shown.extend(Some(all.count()).filter(|&rest| rest > 0).map(|rest| format!("and {rest} more")));
    shown
}

#[derive(Clone, Debug, Default, Serialize)]
pub(crate) struct Table {
    pub title: String,
    pub columns: Vec<Heading>,
    pub rows: Vec<Vec<String>>,
    pub caption: String,
    /// Whether it takes a row of the page to itself.
    wide: bool,
}

#[derive(Clone, Debug, Serialize)]
pub(crate) struct Heading {
    pub name: String,
    pub numeric: bool,
}

pub(crate) fn words(name: &str) -> Heading {
    Heading { name: shorten(name, 40), numeric: false }
}

pub(crate) fn numbers(name: &str) -> Heading {
    Heading { numeric: true, ..words(name) }
}

impl Table {
    pub fn new(
        title: &str,
        columns: impl IntoIterator<Item = Heading>,
        rows: impl IntoIterator<Item = Vec<String>>,
    ) -> Self {
        let mut rows = rows.into_iter();
        let bounded = |row: Vec<String>| row.iter().map(|cell| shorten(cell, 120)).collect();
        let shown = rows.by_ref().take(MAX_ROWS).map(bounded).collect();
        let caption = match rows.count() {
            0 => String::new(),
            rest => format!("Another {} rows are not shown. ", count(rest)),
        };
        let columns = columns.into_iter().collect();
        Self { title: title.into(), columns, rows: shown, caption, wide: false }
    }

    pub fn captioned(self, caption: &str) -> Self {
        Self { caption: self.caption + caption, ..self }
    }

    pub fn wide(self) -> Self {
        Self { wide: true, ..self }
    }

    /// Two tables to stand side by side.
    pub fn halves(mut self) -> [Self; 2] {
        let rows = self.rows.split_off(self.rows.len().div_ceil(2));
        let second = Self { title: format!("{}, continued", self.title), rows, ..self.clone() };
        [Self { caption: String::new(), ..self }, second]
    }

    /// `None` if it has no rows.
    pub fn if_any(self) -> Option<Self> {
        (!self.rows.is_empty()).then_some(self)
    }
}

/// One of the large figures at the top of a page.
#[derive(Clone, Debug, Serialize)]
pub(super) struct Headline {
    pub name: String,
    pub value: String,
    pub interval: String,
    pub baseline: String,
}
