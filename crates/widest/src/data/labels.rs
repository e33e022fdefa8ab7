//! The distinct values of a column: a target's classes, or a feature's categories.

use std::cmp::{Ordering, Reverse};
use std::collections::{BTreeMap, HashMap, HashSet};

use serde::{Deserialize, Serialize};

use super::cell;
use super::column::{Levels, MISSING};
use super::{Column, Table, ValueType};
use crate::wording::{listed, quoted};
use crate::{Error, Result, Warning, WarningKind};

/// The category that stands for the rare ones.
const OTHER: &str = "(other)";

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
        self.codes_with(&[], &levels.names)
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

    /// If there are over `most` labels, puts `(other)` in place of the rarest, and returns those.
    pub(super) fn pool(&mut self, column: &Column, most: usize) -> Vec<String> {
        if self.names.len() <= most {
            return Vec::new();
        }
        let (levels, mut rows) = (column.levels(), vec![0; self.names.len()]);
        for (code, count) in self.codes_of(&levels).into_iter().zip(levels.counts()) {
            code.into_iter().for_each(|code| rows[code as usize] += count);
        }
        let mut ranked = Vec::from_iter(rows.iter().copied().map(Reverse).zip(0..rows.len()));
        ranked.retain(|&(_, code)| self.names[code] != OTHER);
        ranked.sort_unstable();
        let kept: HashSet<usize> = ranked.iter().take(most - 1).map(|own| own.1).collect();
        let mut pooled = Vec::new();
        for (code, name) in std::mem::take(&mut self.names).into_iter().enumerate() {
            if kept.contains(&code) { &mut self.names } else { &mut pooled }.push(name);
        }
        self.names.push(OTHER.into());
        pooled
    }

    /// The code of each text that is one of these labels, where the last stands for `pooled` too.
    pub(super) fn codes_with(&self, pooled: &[String], texts: &[String]) -> Vec<Option<u32>> {
        let finder = Finder::new(&[&self.names, pooled].concat());
        let last = self.names.len().saturating_sub(1) as u32;
        texts.iter().map(|text| finder.find(text).map(|code| code.min(last))).collect()
    }

    /// Keeps only the commonest of the spellings that are alike, such as `Male`, `male` and
    /// `MALE.`, unless letter case seems to mean something, as in `Aa` and `AA`.
    pub(super) fn merge_lookalikes(&mut self, column: &Column) -> Option<Warning> {
        let levels = column.levels();
        let rows: HashMap<_, _> = levels.names.iter().zip(levels.counts()).collect();
        let mut groups = BTreeMap::<_, Vec<_>>::new();
        self.names
            .iter()
            .for_each(|name| groups.entry(cell::likeness(name)).or_default().push(name));
        let count = groups.len();
        let mut groups: Vec<_> = groups.into_values().filter(|group| group.len() > 1).collect();
        groups.iter_mut().for_each(|group| group.sort_by_key(|name| Reverse(rows.get(name))));
        let (usual, other) = groups.first().map(|group| (quoted(group[0]), quoted(group[1])))?;

        let in_case_only = |group: &&Vec<&String>| {
            group.iter().any(|name| *name != group[0] && name.eq_ignore_ascii_case(group[0]))
        };
        let is_code = |name: &&String| {
            let mut pairs = name.chars().zip(name.chars().skip(1));
            name.len() < 3 || pairs.any(|(a, b)| a.is_lowercase() && b.is_uppercase())
        };
        let cased = groups.iter().filter(in_case_only).flatten().any(is_code);
        let name = quoted(column.name());
        let message = if cased || count < 2 {
            format!(
                "{usual} and {other} count as different in column {name}; if they mean the same, spell them alike"
            )
        } else {
            let rare: HashSet<_> =
                groups.iter().flat_map(|g| &g[1..]).map(|&n| n.clone()).collect();
            self.names.retain(|name| !rare.contains(name));
            format!(
                "{other} and the like count as {usual} in column {name}; to keep them apart, name the column with --categorical"
            )
        };
        Some(Warning::new(WarningKind::Data, message))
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
