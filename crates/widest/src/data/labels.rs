//! The distinct values of a column: a target's classes, or a feature's categories.

use std::cmp::Ordering;
use std::collections::HashMap;

use serde::{Deserialize, Serialize};

use super::cell::{self, listed, quoted};
use super::column::{Levels, MISSING};
use super::{Column, Table, ValueType};
use crate::{Error, Result};

/// Distinct labels, spelled as they first appeared. A label's position is its class code.
///
/// Numbers come first, by value, and then text. `1`, `+1` and `1.0` are one label.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Labels {
    names: Vec<String>,
    #[serde(rename = "type")]
    value_type: ValueType,
}

impl Labels {
    /// The sorted labels of a column of `table`, and each row's code. A missing label is an error.
    pub fn encode(table: &Table, column: &Column) -> Result<(Self, Vec<u32>)> {
        Self::of(column).extended(table, column)
    }

    /// The sorted labels of a column, without missing values.
    pub(crate) fn of(column: &Column) -> Self {
        Self::sorted(column.levels().names.clone(), column.value_type())
    }

    /// The sorted labels that occur in either. Where both have a label, this one's spelling holds.
    pub fn union(&self, other: &Self) -> Self {
        let finder = Finder::new(&self.names);
        let new = other.names.iter().filter(|name| finder.find(name).is_none());
        let same = self.value_type == other.value_type;
        let value_type = if same { self.value_type } else { ValueType::Text };
        Self::sorted(self.names.iter().chain(new).cloned().collect(), value_type)
    }

    fn sorted(names: Vec<String>, value_type: ValueType) -> Self {
        let numbers = matches!(value_type, ValueType::Integer | ValueType::Float);
        let mut keyed: Vec<_> = (names.into_iter())
            .filter(|name| !numbers || !cell::number(name).is_some_and(f64::is_nan))
            .map(|name| {
                let identity = cell::identity(&name).into_owned();
                let number = identity.replacen(',', ".", 1).parse::<f64>().ok();
                (number.filter(|number| number.is_finite()), identity, name)
            })
            .collect();
        keyed.sort_by(|a, b| match (a.0, b.0) {
            (Some(x), Some(y)) => x.total_cmp(&y).then_with(|| a.1.cmp(&b.1)),
            (None, None) => a.1.cmp(&b.1),
            (Some(_), None) => Ordering::Less,
            (None, Some(_)) => Ordering::Greater,
        });
        keyed.dedup_by(|later, first| later.1 == first.1);
        // Words such as `Yes` were compared in lower case, to bring their spellings together.
        let text = keyed.partition_point(|(number, ..)| number.is_some());
        keyed[text..].sort_by(|a, b| a.2.cmp(&b.2));
        Self { names: keyed.into_iter().map(|(.., name)| name).collect(), value_type }
    }

    /// Each row's code in a column of another table, and these labels followed by any new ones.
    /// A label also matches in another letter case or with a final full stop.
    pub fn extended(&self, table: &Table, column: &Column) -> Result<(Self, Vec<u32>)> {
        if let Some(row) = (0..column.rows()).find(|&row| column.is_missing(row)) {
            return Err(table.bad_cell(
                column,
                row,
                "is not a label; fill it in or remove the row",
            ));
        }
        let levels = column.levels();
        let finder = Finder::new(&self.names);
        let new = levels.names.iter().filter(|name| finder.find(name).is_none());
        let new = Self::sorted(new.cloned().collect(), ValueType::Text);
        let codes = self.codes_of(&levels).into_iter().zip(new.codes_of(&levels));
        let codes = codes.map(|(old, new)| old.or(new.map(|new| new + self.names.len() as u32)));
        let codes: Vec<u32> = codes.map(|code| code.unwrap_or(MISSING)).collect();
        let mut all = self.clone();
        if !new.names.is_empty() && column.value_type() != self.value_type {
            all.value_type = ValueType::Text;
        }
        all.names.extend(new.names);
        Ok((all, levels.spread(&codes, MISSING)))
    }

    /// The code of each level, where it is one of these labels.
    pub(super) fn codes_of(&self, levels: &Levels) -> Vec<Option<u32>> {
        let finder = Finder::new(&self.names);
        levels.names.iter().map(|name| finder.find(name)).collect()
    }

    /// The labels, in the order of their codes.
    pub fn names(&self) -> &[String] {
        &self.names
    }

    /// The type that the labels had in their table.
    pub fn value_type(&self) -> ValueType {
        self.value_type
    }

    /// The code of a label that a user names, or an error that lists the labels.
    pub fn code(&self, label: &str) -> Result<u32> {
        Finder::new(&self.names).find(label.trim()).ok_or_else(|| {
            let known = listed(self.names.iter().map(String::as_str));
            Error::Parameter(format!(
                "there is no class {}; the classes are {known}",
                quoted(label)
            ))
        })
    }

    /// Two labels that differ only in letter case or a final full stop, if there are such.
    pub(super) fn lookalikes(&self) -> Option<(&str, &str)> {
        let mut seen = HashMap::new();
        let mut names = self.names.iter().map(String::as_str);
        names.find_map(|name| Some((seen.insert(cell::likeness(name), name)?, name)))
    }
}

struct Finder {
    same: HashMap<String, u32>,
    /// `None` where several labels are alike.
    alike: HashMap<String, Option<u32>>,
}

impl Finder {
    fn new(names: &[String]) -> Self {
        let (mut same, mut alike) = (HashMap::new(), HashMap::new());
        for (code, name) in (0..).zip(names) {
            same.insert(cell::identity(name).into_owned(), code);
            alike.entry(cell::likeness(name)).and_modify(|one| *one = None).or_insert(Some(code));
        }
        Self { same, alike }
    }

    fn find(&self, name: &str) -> Option<u32> {
        let same = self.same.get(cell::identity(name).as_ref()).copied();
        same.or_else(|| *self.alike.get(&cell::likeness(name))?)
    }
}
