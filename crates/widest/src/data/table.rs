//! Rows as people have them: named columns, or a sparse block with labels.

use std::collections::HashSet;

use super::cell;
use super::lines::Lines;
use super::missing::MissingWords;
use super::{Column, DateOrder, Features};
use crate::error::ensure;
use crate::wording::{counted, did_you_mean, listed, quoted};
use crate::{Error, Result, Warning};

/// Named columns of numbers or text, or sparse rows with a column of labels.
#[derive(Clone, Debug)]
pub struct Table {
    rows: usize,
    pub(super) columns: Vec<Column>,
    sparse: Option<Features<'static>>,
    pub(super) origin: Origin,
    /// Each row's line in the file, or else its position in the table that it was selected from.
    places: Option<Lines>,
}

/// Where a table came from, and what its reader made of it.
#[derive(Clone, Debug, Default)]
pub struct Origin {
    /// The file's name.
    pub file: Option<String>,
    /// Whether the columns' names are made up.
    pub headerless: bool,
    /// Whether the file has no lines, so that its rows are counted instead.
    pub by_row: bool,
    /// Whether the file stores numbers as such, so that no point in them separates thousands.
    pub typed: bool,
    /// Whether semicolons separate its cells, as is usual where the decimal mark is a comma.
    pub semicolons: bool,
    /// The decimal mark, if the user gave it or the file shows it.
    pub decimal_mark: Option<char>,
    /// The words that are missing values, if the user said.
    pub missing_words: Option<MissingWords>,
    /// Whether its cells have been read again by a model's rules.
    pub is_conformed: bool,
    /// How its dates are to be read, if the user said.
    pub date_order: Option<DateOrder>,
    /// What the reader assumed.
    pub notes: Vec<String>,
    /// What may be wrong.
    pub warnings: Vec<Warning>,
}

impl Table {
    /// A table of columns that have one length and different names.
    pub fn new(columns: Vec<Column>) -> Result<Self> {
        let rows = columns.first().map_or(0, Column::rows);
        let mut names = HashSet::new();
        for column in &columns {
            let name = quoted(column.name());
            let length = column.rows();
            ensure!(length == rows, Input, "column {name} has {length} rows, the first has {rows}");
            ensure!(names.insert(column.name()), Input, "two columns are named {name}: rename one");
        }
        Ok(Self { rows, columns, sparse: None, origin: Origin::default(), places: None })
    }

    /// A table of columns without names of their own, such as an array's. They are called
    /// `column1`, `column2` … and are matched with another table's by position.
    pub fn unnamed(mut columns: Vec<Column>) -> Result<Self> {
        for (at, column) in columns.iter_mut().enumerate() {
            column.name = format!("column{}", at + 1);
        }
        let origin = Origin { headerless: true, ..Origin::default() };
        Ok(Self { origin, ..Self::new(columns)? })
    }

    /// A table of sparse rows, whose columns are known by their index.
    pub fn sparse(features: Features<'static>, labels: Option<Column>) -> Result<Self> {
        let rows = features.rows();
        let count = labels.as_ref().map_or(rows, Column::rows);
        ensure!(features.is_sparse(), Input, "a sparse table needs sparse features");
        ensure!(count == rows, Input, "there are {rows} rows but {count} labels");
        Ok(Self { rows, sparse: Some(features), ..Self::new(labels.into_iter().collect())? })
    }

    /// Records the file that the rows came from, and each row's line in it.
    #[doc(hidden)]
    pub fn read_from(self, origin: Origin, lines: Lines) -> Self {
        Self { origin, places: (lines.rows() == self.rows).then_some(lines), ..self }
    }

    /// Says how to read dates such as `03/04/2024`. It holds for every column of dates, whatever
    /// order a model was trained on.
    pub fn with_date_order(mut self, order: Option<DateOrder>) -> Self {
        self.origin.date_order = order;
        self
    }

    /// Makes `words` the missing values, in place of the usual ones such as `NA`. They match in any
    /// letter case and in columns of any type, and an empty cell is always missing. A model keeps
    /// the words of its training table for the tables that have none of their own.
    pub fn with_missing<S: AsRef<str>>(self, words: impl IntoIterator<Item = S>) -> Self {
        self.with_missing_words(&MissingWords::new(words))
    }

    #[doc(hidden)]
    pub fn with_missing_words(mut self, words: &MissingWords) -> Self {
        self.columns.iter_mut().for_each(|column| column.set_missing_words(words));
        self.origin.missing_words = Some(words.clone());
        self
    }

    /// The same rows with other columns.
    pub(super) fn with_columns(&self, columns: Vec<Column>) -> Self {
        Self {
            rows: self.rows,
            columns,
            sparse: self.sparse.clone(),
            origin: self.origin.clone(),
            places: self.places.clone(),
        }
    }

    /// The number of rows.
    pub fn rows(&self) -> usize {
        self.rows
    }

    /// The columns. A sparse table has at most one, its labels.
    pub fn columns(&self) -> &[Column] {
        &self.columns
    }

    /// The rows of a sparse table. A feature's column is its index in the file.
    pub fn sparse_features(&self) -> Option<&Features<'static>> {
        self.sparse.as_ref()
    }

    /// The name of the file that the table was read from.
    pub fn file(&self) -> Option<&str> {
        self.origin.file.as_deref()
    }

    /// Whether the columns' names came with the data.
    pub fn has_header(&self) -> bool {
        !self.origin.headerless
    }

    /// What the reader assumed, such as the separator or a skipped title, in short phrases.
    pub fn notes(&self) -> &[String] {
        &self.origin.notes
    }

    /// What may be wrong with the table, such as rows that were left out.
    pub fn warnings(&self) -> &[Warning] {
        &self.origin.warnings
    }

    /// A row's line in its file, from 1. Without a file, its position in the original table, from 0.
    pub fn line(&self, row: usize) -> usize {
        self.places.as_ref().and_then(|places| places.get(row)).unwrap_or(row)
    }

    /// A row's place for a message: `a.csv, line 3`, or `row 1`.
    pub(crate) fn place(&self, row: usize) -> String {
        match self.file() {
            Some(file) if self.origin.by_row => format!("{file}, row {}", self.line(row)),
            Some(file) => format!("{file}, line {}", self.line(row)),
            None => format!("row {}", self.line(row)),
        }
    }

    /// The table's name for a message.
    pub(crate) fn title(&self) -> &str {
        self.file().unwrap_or("the table")
    }

    /// An error about one cell. `problem` continues a sentence that begins with the cell's text.
    pub(crate) fn bad_cell(&self, column: &Column, row: usize, problem: &str) -> Error {
        let text = if column.cell(row).is_empty() {
            "an empty cell".into()
        } else {
            quoted(&column.cell(row))
        };
        let place = self.place(row);
        let name = quoted(column.name());
        Error::Input(format!("{place}, column {name}: {text} {problem}"))
    }

    /// The position of the column that a user means: by its name, else by its name in another
    /// letter case or spacing, else by its number from 1.
    pub fn position(&self, name: &str) -> Result<usize> {
        let names = || self.columns.iter().map(Column::name);
        let key = name_key(name);
        let alike: Vec<_> = names().enumerate().filter(|(_, n)| name_key(n) == key).collect();
        let number = name.parse::<usize>().ok().filter(|n| (1..=self.columns.len()).contains(n));
        let found = names().position(|other| other == name);
        let found = found.or(if let [(at, _)] = alike[..] { Some(at) } else { None });
        found.or(number.map(|number| number - 1)).ok_or_else(|| {
            let known = match (&self.sparse, self.has_header()) {
                (Some(_), _) => {
                    "it is a sparse file, with only a label and numbered features".into()
                }
                (_, true) => format!("its columns are {}", listed(names())),
                _ => format!("it has no header: give a number from 1 to {}", self.columns.len()),
            };
            let nearest = did_you_mean(name, names().filter(|_| self.has_header()));
            Error::Input(format!(
                "{} has no column {}{nearest}; {known}",
                self.title(),
                quoted(name)
            ))
        })
    }

    /// The column that a user means, as [`Self::position`] finds it.
    pub fn column(&self, name: &str) -> Result<&Column> {
        Ok(&self.columns[self.position(name)?])
    }

    /// A copy of the given rows, which remember their lines.
    pub fn select(&self, rows: &[usize]) -> Result<Self> {
        let inside = rows.iter().all(|&row| row < self.rows);
        ensure!(inside, Input, "{} has only {}", self.title(), counted(self.rows, "row"));
        let mut places = Lines::default();
        rows.iter().for_each(|&row| places.push(self.line(row)));
        Ok(Self {
            rows: rows.len(),
            columns: self.columns.iter().map(|column| column.select(rows)).collect(),
            sparse: self.sparse.as_ref().map(|features| features.select(rows)),
            origin: self.origin.clone(),
            places: Some(places),
        })
    }
}

/// Equal for names that differ only in letter case, spaces, dots, dashes and underscores.
pub fn name_key(name: &str) -> String {
    cell::folded(name).replace([' ', '_', '-', '.'], "")
}
