//! What each column of a training table is, and how a later table's columns match them.

mod conform;
mod content;
mod dates;
mod doubts;
mod encode;
mod infer;
mod roles;
mod stored_rows;
mod text;

use std::borrow::Cow;
use std::collections::HashMap;
use std::ops::Range;

use serde::{Deserialize, Serialize};

pub use dates::NO_DATES;
pub(crate) use dates::{days_in, is_blank_time, times_in};
pub(crate) use encode::{Cells, PooledColumn};
pub use encode::{Encoded, category_codes, pooled_positions};
pub(crate) use roles::matched;
pub use roles::{Reason, Role, Roles};
pub use text::WORD_ENDS;

use super::missing::MissingWords;
use super::record::{Record, Stored};
use super::table::name_key;
use super::{Column, Labels, Table};
use crate::error::ensure;
use crate::wording::{counted, listed, quoted};

use crate::{Error, Result, Warning, WarningKind};

/// The version of the rules by which cells are read. A model of format 1 stores none.
const RULES: u32 = 2;

/// The columns of a training table, each with its role, and the classes.
#[derive(Clone, Debug, PartialEq)]
pub struct Schema {
    fields: Vec<Field>,
    classes: Labels,
    /// Whether the columns' names came with the data.
    named: bool,
    /// Whether the training file wrote numbers with a decimal comma.
    pub(crate) decimal_comma: bool,
    /// The words that were missing values in training, if the user gave any.
    missing_words: Option<MissingWords>,
    /// Whether the model was trained when the types that a source declares were guessed again.
    is_format_1: bool,
    /// For a sparse table, the index that is feature 0.
    first_index: Option<usize>,
    /// The index of each feature, rising, if a sparse table left most of its indices unused.
    used_indices: Option<Vec<u32>>,
    /// One for each feature, with categories expanded.
    pub(crate) kinds: Vec<Kind>,
    /// Whether encoded rows are stored sparsely.
    pub(crate) sparse: bool,
    warnings: Vec<Warning>,
}

/// One column of a training table.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Field {
    /// Its name.
    pub name: String,
    /// The part that it plays.
    pub role: Role,
    /// Whether its numbers are lengths of time in days, which a later table may write as text.
    #[serde(default, rename = "duration", skip_serializing_if = "std::ops::Not::not")]
    is_duration: bool,
}

/// What a feature holds, which decides how it is scaled. The numbers are stored in model files.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    /// 0 or 1.
    Indicator = 0,
    /// A number.
    Dense = 1,
    /// A number that is nearly always zero.
    Sparse = 2,
    /// How often a word occurs.
    Word = 3,
}

impl Schema {
    /// The training table's columns, in its order. A sparse table has only its labels here.
    pub fn fields(&self) -> &[Field] {
        &self.fields
    }

    /// The name of the column of labels.
    pub fn target(&self) -> &str {
        self.field_with(&Role::Target).map_or("", |at| &self.fields[at].name)
    }

    /// The classes, sorted.
    pub fn classes(&self) -> &Labels {
        &self.classes
    }

    /// The number of features, with categories expanded.
    pub fn width(&self) -> usize {
        self.kinds.len()
    }

    /// If the training table was sparse, the index of its first feature: 1, unless it used 0.
    pub fn first_index(&self) -> Option<usize> {
        self.first_index
    }

    /// The index in a sparse table of each feature. They are consecutive unless the table left
    /// most of its indices unused, as hashing does.
    #[doc(hidden)]
    pub fn sparse_indices(&self) -> Option<Vec<usize>> {
        let first = self.first_index?;
        Some(match &self.used_indices {
            Some(used) => used.iter().map(|&index| index as usize).collect(),
            None => (first..first + self.width()).collect(),
        })
    }

    /// The feature that an index of a sparse table is, if training had it.
    fn feature_at(&self, index: usize) -> Option<usize> {
        match &self.used_indices {
            Some(used) => used.binary_search(&u32::try_from(index).ok()?).ok(),
            None => index.checked_sub(self.first_index?).filter(|&at| at < self.width()),
        }
    }

    /// The words that were missing values in training, if the user gave any.
    #[doc(hidden)]
    pub fn missing_words(&self) -> Option<&[String]> {
        self.missing_words.as_ref().map(MissingWords::words)
    }

    /// Whether the model reads cells by the rules of format 1.
    #[doc(hidden)]
    pub fn is_format_1(&self) -> bool {
        self.is_format_1
    }

    /// What may be wrong with the training table's values. They are not stored with a model.
    pub fn warnings(&self) -> &[Warning] {
        &self.warnings
    }

    /// The name of each column in use, and the features that it becomes.
    pub fn inputs(&self) -> Vec<(String, Range<usize>)> {
        if self.first_index.is_some() {
            return self.feature_names().into_iter().zip((0..).map(|at| at..at + 1)).collect();
        }
        let mut end = 0;
        let used = self.fields.iter().filter(|field| field.role.width() > 0);
        used.map(|field| {
            end += field.role.width();
            (field.name.clone(), end - field.role.width()..end)
        })
        .collect()
    }

    /// The field of each of [`Self::inputs`]. A sparse table has none.
    pub(crate) fn input_fields(&self) -> Vec<&Field> {
        self.fields.iter().filter(|field| field.role.width() > 0).collect()
    }

    /// The position among [`Self::inputs`] of each feature's column.
    pub(crate) fn input_of_features(&self) -> Vec<usize> {
        if self.first_index.is_some() {
            return (0..self.width()).collect();
        }
        let fields = self.input_fields().into_iter().enumerate();
        fields.flat_map(|(at, field)| std::iter::repeat_n(at, field.role.width())).collect()
    }

    pub(crate) fn feature_names(&self) -> Vec<String> {
        if let Some(indices) = self.sparse_indices() {
            return indices.iter().map(|index| format!("feature {index}")).collect();
        }
        let mut names = Vec::new();
        for Field { name, role, .. } in &self.fields {
            match role {
                Role::Text { words } => {
                    names.extend(words.iter().map(|word| format!("{name}:{word}")))
                }
                Role::Category { levels, missing, .. } => {
                    let blank = missing.then_some("(missing)");
                    let all: Vec<_> = levels.names().iter().map(|l| &**l).chain(blank).collect();
                    let used = &all[all.len() - role.width()..];
                    names.extend(used.iter().map(|level| format!("{name}={level}")));
                }
                _ => names.extend(std::iter::repeat_n(name.clone(), role.width())),
            }
        }
        names
    }

    fn field_with(&self, role: &Role) -> Option<usize> {
        self.fields.iter().position(|field| field.role == *role)
    }

    /// The column of `table` for each field: by name, or by position if either has no header.
    pub(crate) fn locate<'t>(&self, table: &'t Table) -> Result<Vec<Option<&'t Column>>> {
        let title = table.title();
        let columns = table.columns();
        match (self.first_index, table.sparse_features()) {
            (Some(_), Some(_)) => return Ok(vec![columns.first()]),
            (None, None) => {}
            (trained, _) => {
                let forms = ["a table of columns", "sparse rows of index:value"];
                let [was, is] =
                    [trained.is_some(), trained.is_none()].map(|s| forms[usize::from(s)]);
                return Err(Error::Input(format!(
                    "the model was trained on {was}, but {title} holds {is}; use the same format"
                )));
            }
        }
        if self.named && table.has_header() {
            if let Some(located) = self.locate_in_order(columns) {
                return Ok(located);
            }
            let exact: HashMap<_, _> = columns.iter().map(|c| (c.name(), c)).collect();
            let mut spare = exact.clone();
            self.fields.iter().for_each(|field| _ = spare.remove(field.name.as_str()));
            let mut alike = HashMap::new();
            for (name, column) in spare {
                alike.entry(name_key(name)).and_modify(|one| *one = None).or_insert(Some(column));
            }
            let find = |Field { name, .. }: &Field| {
                exact.get(name.as_str()).copied().or_else(|| alike.remove(&name_key(name))?)
            };
            return Ok(self.fields.iter().map(find).collect());
        }
        let is_data = |column: &&Column| {
            let is_field = || self.fields.iter().any(|field| field.name == column.name());
            !column.is_index || self.is_format_1 || is_field()
        };
        let columns: Vec<_> = columns.iter().filter(is_data).collect();
        let layouts: [fn(&Role) -> bool; 3] =
            [|_| true, |role| *role != Role::Target, |role| role.width() > 0];
        let count = |has: fn(&Role) -> bool| self.fields.iter().filter(|f| has(&f.role)).count();
        let has = layouts.into_iter().find(|&has| count(has) == columns.len()).ok_or_else(|| {
            let found = counted(columns.len(), "column");
            let all = self.fields.len();
            Error::Input(format!(
                "{title} has {found}, but the training data had {all}, or {} without the target; \
                 columns are matched by position unless both have a header",
                all - 1
            ))
        })?;
        let mut columns = columns.into_iter();
        Ok(self.fields.iter().map(|f| if has(&f.role) { columns.next() } else { None }).collect())
    }

    /// The quick way, for columns that have their fields' exact names and order.
    fn locate_in_order<'t>(&self, columns: &'t [Column]) -> Option<Vec<Option<&'t Column>>> {
        let mut columns = columns.iter().peekable();
        let find = |field: &Field| columns.next_if(|column| column.name() == field.name);
        let located = self.fields.iter().map(find).collect();
        columns.next().is_none().then_some(located)
    }

    pub(crate) fn column_with<'t>(
        &self,
        role: &Role,
        table: &'t Table,
    ) -> Result<Option<&'t Column>> {
        self.field_with(role).map_or(Ok(None), |at| Ok(self.locate(table)?[at]))
    }

    /// The column of `table` that holds its labels.
    pub fn target_column<'t>(&self, table: &'t Table) -> Result<&'t Column> {
        self.column_with(&Role::Target, table)?.ok_or_else(|| {
            let title = table.title();
            let target = quoted(self.target());
            Error::Input(format!("{title} has no labels to compare with: it lacks column {target}"))
        })
    }

    /// `table` without its rows that have no label, and with a warning if there were such.
    pub fn labelled<'t>(&self, table: &'t Table) -> Result<Cow<'t, Table>> {
        let table = self.conform(table);
        match without_unlabelled(&table, self.target_column(&table)?)? {
            Cow::Owned(labelled) => Ok(Cow::Owned(labelled)),
            Cow::Borrowed(_) => Ok(table),
        }
    }

    /// Each row's class code, and the classes followed by any that only `table` has.
    pub fn targets(&self, table: &Table) -> Result<(Labels, Vec<u32>)> {
        let table = &*self.conform(table);
        self.targets_in(table, self.target_column(table)?)
    }

    pub(crate) fn targets_in(&self, table: &Table, column: &Column) -> Result<(Labels, Vec<u32>)> {
        let (all, codes) = self.classes.extended(table, column)?;
        let (known, new) = all.names().split_at(self.classes.names().len());
        ensure!(
            codes.is_empty() || codes.iter().any(|&code| (code as usize) < known.len()),
            Input,
            "{} has the labels {}, but the model's classes are {}; spell them alike",
            table.title(),
            listed(new.iter().map(String::as_str)),
            listed(known.iter().map(String::as_str))
        );
        Ok((all, codes))
    }

    /// Each row's weight, if there is a column of weights and `table` has it.
    pub fn weights(&self, table: &Table) -> Result<Option<Vec<f64>>> {
        let column = self.column_with(&Role::Weight, table)?;
        column.map(|column| weights_in(table, column)).transpose()
    }

    /// Each row's group as a code, if there is a column of groups and `table` has it.
    pub fn groups(&self, table: &Table) -> Result<Option<Vec<u32>>> {
        let column = self.column_with(&Role::Group, table)?;
        column.map(|column| groups_in(table, column)).transpose()
    }
}

pub(crate) fn weights_in(table: &Table, column: &Column) -> Result<Vec<f64>> {
    let weights = table.finite_numbers(column)?;
    match weights.iter().position(|weight| weight.is_nan() || *weight < 0.0) {
        Some(row) => Err(table.bad_cell(column, row, "is not a weight; give 0 or more")),
        None => Ok(weights),
    }
}

pub(crate) fn groups_in(table: &Table, column: &Column) -> Result<Vec<u32>> {
    match (0..table.rows()).find(|&row| column.is_missing(row)) {
        Some(row) => Err(table.bad_cell(column, row, "is not a group; give every row one")),
        None => Ok(Labels::encode(table, column)?.1),
    }
}

pub(crate) fn without_unlabelled<'t>(table: &'t Table, target: &Column) -> Result<Cow<'t, Table>> {
    let (blank, kept): (Vec<_>, Vec<_>) = (0..table.rows()).partition(|&r| target.is_missing(r));
    let Some(&first) = blank.first() else { return Ok(Cow::Borrowed(table)) };
    let title = table.title();
    let name = quoted(target.name());
    ensure!(!kept.is_empty(), Input, "{title} has no labels: its target, column {name}, is empty");
    let mut labelled = table.select(&kept)?;
    let rows = counted(blank.len(), "row");
    let place = table.place(first);
    let mut message =
        format!("left out {rows} with no label in column {name} (the first: {place})");
    if let Some(word) = blank.iter().map(|&row| target.cell(row)).find(|text| !text.is_empty()) {
        let word = quoted(&word);
        message += &format!("; if {word} is a label, give the words for a blank with --missing");
    }
    labelled.origin.warnings.push(Warning::new(WarningKind::Data, message));
    Ok(Cow::Owned(labelled))
}

impl Stored for Schema {
    fn to_record(&self) -> Result<Record> {
        let mut record = Record::default();
        record.put("fields", &self.fields);
        record.put("classes", &self.classes);
        record.put("named", self.named);
        if self.decimal_comma {
            record.put("decimal_comma", true);
        }
        if let Some(words) = &self.missing_words {
            record.put("missing", words.words());
        }
        if !self.is_format_1 {
            record.put("rules", RULES);
        }
        record.put("first_index", self.first_index);
        if let Some(used) = &self.used_indices {
            record.put_array("used_indices", used.clone());
        }
        record.put("sparse", self.sparse);
        record.put_array("kinds", self.kinds.iter().map(|&kind| kind as u32).collect::<Vec<_>>());
        Ok(record)
    }

    fn from_record(mut record: Record) -> Result<Self> {
        let known = [Kind::Indicator, Kind::Dense, Kind::Sparse, Kind::Word];
        let kinds = record.take_array::<u32>("kinds")?;
        let kinds: Option<_> =
            kinds.iter().map(|&kind| known.get(kind as usize).copied()).collect();
        let schema = Self {
            fields: record.take("fields")?,
            classes: record.take("classes")?,
            named: record.take("named")?,
            decimal_comma: record.fields.contains_key("decimal_comma")
                && record.take("decimal_comma")?,
            missing_words: record.take::<Option<Vec<String>>>("missing")?.map(MissingWords::new),
            is_format_1: record.take::<Option<u32>>("rules")?.is_none(),
            first_index: record.take("first_index")?,
            used_indices: record.take_optional_array("used_indices")?,
            kinds: kinds.unwrap_or_default(),
            sparse: record.take("sparse")?,
            warnings: Vec::new(),
        };
        let widths = schema.fields.iter().map(|field| field.role.width());
        let fits = match schema.first_index {
            Some(first) => first <= 1 && schema.fields.len() <= 1,
            None => widths.sum::<usize>() == schema.width(),
        };
        let fits = fits && (schema.sparse || !schema.kinds.contains(&Kind::Word));
        let indexes_all = |used: &Vec<u32>| {
            used.len() == schema.width() && used.is_sorted_by(|lower, higher| lower < higher)
        };
        let fits = fits && schema.used_indices.as_ref().is_none_or(indexes_all);
        let targeted = schema.field_with(&Role::Target).is_some();
        let usable = schema.width() > 0 && (targeted || schema.classes.names().is_empty());
        ensure!(fits && usable, Model, "its columns and features do not agree");
        Ok(schema)
    }
}
