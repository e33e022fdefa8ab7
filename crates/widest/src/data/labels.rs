//! The distinct values of a column: a target's classes, or a feature's categories.

use std::borrow::Cow;
use std::cmp::{Ordering, Reverse};
use std::collections::{BTreeMap, HashMap, HashSet};

use serde::{Deserialize, Serialize};

use super::cell;
use super::column::{Levels, MISSING};
use super::{Column, Table, ValueType};
use crate::compute::Order;
use crate::wording::{did_you_mean, listed, quoted};
use crate::{Error, Result, Warning, WarningKind};

/// The category that stands for the rare ones.
const OTHER: &str = "(other)";

/// Distinct labels, spelled as they first appeared. A label's position is its class code.
///
/// Numbers come first, by value, and then text. `1`, `+1` and `1.0` are one label, unless their
/// column holds codes: it is declared as text or as categories, or has both `4.1` and `4.10`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Labels {
    names: Vec<String>,
    #[serde(rename = "type")]
    value_type: ValueType,
    /// Whether they are codes, so that every spelling of a number is a label of its own.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    exact: bool,
}

impl Labels {
    /// The sorted labels of a column of `table`, and each row's code. A missing label is an error.
    pub fn encode(table: &Table, column: &Column) -> Result<(Self, Vec<u32>)> {
        Self::of(column).extended(table, column)
    }

    /// The sorted labels of a column, without missing values.
    pub(crate) fn of(column: &Column) -> Self {
        Self::spelled(column, column.categorical.then_some(true))
    }

    /// The same, where the user may have said whether they are codes.
    pub(super) fn spelled(column: &Column, are_codes: Option<bool>) -> Self {
        let names = column.levels().names.clone();
        let has_twice = |matters| cell::two_spellings(&names, matters).is_some();
        let seem_codes = || {
            column.is_declared_text() || has_twice(cell::differ_as_codes as fn(&str, &str) -> bool)
        };
        let exact = !column.has_no_spelling() && are_codes.unwrap_or_else(seem_codes);
        // Codes that a number could not give back return as text.
        let need_text =
            || has_twice(|_, _| true) || names.iter().any(|n| cell::has_leading_zero(n));
        let value_type = if exact && need_text() { ValueType::Text } else { column.value_type() };
        Self::sorted(names, value_type, exact)
    }

    pub(super) fn is_exact(&self) -> bool {
        self.exact
    }

    /// The sorted labels that occur in either. Where both have a label, this one's spelling holds.
    pub fn union(&self, other: &Self) -> Self {
        // Either's two spellings of a number stay apart, but `1` here is still `1.0` there.
        let has_twice = cell::two_spellings(&other.names, cell::differ_as_codes).is_some();
        let exact = self.exact || has_twice;
        let index = LabelIndex::new(&self.names, exact);
        let new = other.names.iter().filter(|name| index.find(name).is_none());
        let same = self.value_type == other.value_type;
        let value_type = if same { self.value_type } else { ValueType::Text };
        Self::sorted(self.names.iter().chain(new).cloned().collect(), value_type, exact)
    }

    fn sorted(names: Vec<String>, value_type: ValueType, exact: bool) -> Self {
        let numbers = matches!(value_type, ValueType::Integer | ValueType::Float);
        let mut keyed: Vec<_> = (names.into_iter())
            .filter(|name| !numbers || !cell::is_blank_word(name))
            .map(|name| {
                let identity = cell::identity(&name).into_owned();
                let number = identity.replacen(',', ".", 1).parse::<f64>().ok();
                (number.filter(|number| number.is_finite()), identity, name)
            })
            .collect();
        keyed.order_by(|a, b| match (a.0, b.0) {
            (Some(x), Some(y)) => x.total_cmp(&y).then_with(|| a.1.cmp(&b.1)),
            (None, None) => a.1.cmp(&b.1),
            (Some(_), None) => Ordering::Less,
            (None, Some(_)) => Ordering::Greater,
        });
        if exact {
            // The order must not depend on which spelling came first.
            keyed
                .chunk_by_mut(|a, b| a.1 == b.1)
                .for_each(|same| same.order_by(|a, b| a.2.cmp(&b.2)));
        } else {
            keyed.dedup_by(|later, first| later.1 == first.1);
        }
        // Words such as `Yes` were compared in lower case, to bring their spellings together.
        let text = keyed.partition_point(|(number, ..)| number.is_some());
        keyed[text..].order_by(|a, b| a.2.cmp(&b.2));
        Self { names: keyed.into_iter().map(|(.., name)| name).collect(), value_type, exact }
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
        let index = self.index_for(Some(column), &[]);
        let new = levels.names.iter().filter(|name| index.find(name).is_none());
        let new = Self::sorted(new.cloned().collect(), ValueType::Text, self.exact);
        let codes = self.codes_of(column, &levels).into_iter().zip(new.codes_of(column, &levels));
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
    fn codes_of(&self, column: &Column, levels: &Levels) -> Vec<Option<u32>> {
        self.codes_with(&[], Some(column), &levels.names)
    }

    /// Codes match by their spelling, unless `column` holds true numbers, which have none.
    fn index_for(&self, column: Option<&Column>, pooled: &[String]) -> LabelIndex {
        let exact = self.exact && !column.is_some_and(Column::has_no_spelling);
        LabelIndex::new(&[&self.names, pooled].concat(), exact)
    }

    /// A warning if `column` writes one number in two ways that count as one label.
    pub(crate) fn spelling_warning(&self, column: &Column) -> Option<Warning> {
        if column.has_no_spelling() {
            return None;
        }
        let levels = column.levels();
        let index = self.index_for(Some(column), &[]);
        let are_merged = |a: &str, b: &str| index.find(a).is_some_and(|a| Some(a) == index.find(b));
        let [first, second] = cell::two_spellings(&levels.names, are_merged)?.map(quoted);
        let message = format!(
            "{first} and {second} count as one in column {}, since they are one number; if they \
             differ, rename one, or train with --categorical",
            quoted(column.name())
        );
        Some(Warning::new(WarningKind::Data, message))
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
        let spelled = self.names.iter().position(|name| name == label.trim()).map(|at| at as u32);
        spelled.or_else(|| LabelIndex::new(&self.names, false).find(label.trim())).ok_or_else(
            || {
                let known = listed(self.names.iter().map(String::as_str));
                let nearest = did_you_mean(label, self.names.iter().map(String::as_str));
                Error::Parameter(format!(
                    "there is no class {}{nearest}; the classes are {known}",
                    quoted(label)
                ))
            },
        )
    }

    /// If there are over `most` labels, puts `(other)` in place of the rarest, and returns those.
    pub(super) fn pool(&mut self, column: &Column, most: usize) -> Vec<String> {
        if self.names.len() <= most {
            return Vec::new();
        }
        let levels = column.levels();
        let mut rows = vec![0; self.names.len()];
        for (code, count) in self.codes_of(column, &levels).into_iter().zip(levels.counts()) {
            code.into_iter().for_each(|code| rows[code as usize] += count);
        }
        let mut ranked = Vec::from_iter(rows.iter().copied().map(Reverse).zip(0..rows.len()));
        ranked.retain(|&(_, code)| self.names[code] != OTHER);
        ranked.sort_unstable();
        let kept: HashSet<usize> = ranked.iter().take(most - 1).map(|&(_, code)| code).collect();
        let mut pooled = Vec::new();
        for (code, name) in std::mem::take(&mut self.names).into_iter().enumerate() {
            if kept.contains(&code) { &mut self.names } else { &mut pooled }.push(name);
        }
        self.names.push(OTHER.into());
        pooled
    }

    /// The code of each text that is one of these labels, where the last stands for `pooled` too.
    pub(super) fn codes_with(
        &self,
        pooled: &[String],
        column: Option<&Column>,
        texts: &[String],
    ) -> Vec<Option<u32>> {
        let last = self.names.len().saturating_sub(1) as u32;
        let found = self.positions_with(pooled, column, texts).into_iter();
        found.map(|position| Some(position?.min(last))).collect()
    }

    /// The position among `pooled` of each text that is one of those.
    pub(super) fn pooled_positions(
        &self,
        pooled: &[String],
        column: Option<&Column>,
        texts: &[String],
    ) -> Vec<Option<u32>> {
        let found = self.positions_with(pooled, column, texts).into_iter();
        found.map(|position| position?.checked_sub(self.names.len() as u32)).collect()
    }

    /// The position of each text among these labels and then `pooled`.
    fn positions_with(
        &self,
        pooled: &[String],
        column: Option<&Column>,
        texts: &[String],
    ) -> Vec<Option<u32>> {
        // For one row, an index takes far longer to make than a search.
        if let [text] = texts
            && let Some(position) = self.names.iter().chain(pooled).position(|name| name == text)
        {
            return vec![Some(position as u32)];
        }
        let index = self.index_for(column, pooled);
        texts.iter().map(|text| index.find(text)).collect()
    }

    /// Keeps only the commonest of the spellings that are alike, such as `Male`, `male` and
    /// `MALE.`, unless letter case seems to mean something, as in `Aa` and `AA`, or they are codes.
    pub(super) fn merge_lookalikes(&mut self, column: &Column) -> Option<Warning> {
        let levels = column.levels();
        let rows: HashMap<_, _> = levels.names.iter().zip(levels.counts()).collect();
        let mut groups = BTreeMap::<_, Vec<_>>::new();
        self.names
            .iter()
            .for_each(|name| groups.entry(cell::likeness(name)).or_default().push(name));
        let count = groups.len();
        let mut groups: Vec<_> = groups.into_values().filter(|group| group.len() > 1).collect();
        groups.iter_mut().for_each(|group| group.order_by_key(|name| Reverse(rows.get(name))));
        let (commonest, other) =
            groups.first().map(|group| (quoted(group[0]), quoted(group[1])))?;

        let in_case_only = |group: &&Vec<&String>| {
            group.iter().any(|name| *name != group[0] && name.eq_ignore_ascii_case(group[0]))
        };
        let is_code = |name: &&String| {
            let mut pairs = name.chars().zip(name.chars().skip(1));
            name.len() < 3 || pairs.any(|(a, b)| a.is_lowercase() && b.is_uppercase())
        };
        let cased = groups.iter().filter(in_case_only).flatten().any(is_code);
        let name = quoted(column.name());
        let message = if self.exact || cased || count < 2 {
            format!(
                "{commonest} and {other} count as different in column {name}; if they mean the same, spell them alike"
            )
        } else {
            let rare: HashSet<_> =
                groups.iter().flat_map(|g| &g[1..]).map(|&n| n.clone()).collect();
            self.names.retain(|name| !rare.contains(name));
            format!(
                "{other} and the like count as {commonest} in column {name}; to keep them apart, name the column with --categorical"
            )
        };
        Some(Warning::new(WarningKind::Data, message))
    }
}

/// Finds the label that a text means: by its spelling, else by its value, else by its likeness.
struct LabelIndex {
    exact: bool,
    /// For each of those three keys, the label that has it, or `None` if several do.
    codes: [HashMap<String, Option<u32>>; 3],
}

impl LabelIndex {
    /// If `exact`, numbers that are spelled as different codes do not match.
    fn new(names: &[String], exact: bool) -> Self {
        let mut codes = [(); 3].map(|()| HashMap::new());
        for (code, name) in (0..).zip(names) {
            for (step, codes) in codes.iter_mut().enumerate() {
                let entry = codes.entry(key(name, step, exact).into_owned());
                entry.and_modify(|one| *one = None).or_insert(Some(code));
            }
        }
        Self { exact, codes }
    }

    fn find(&self, text: &str) -> Option<u32> {
        let mut steps = self.codes.iter().enumerate();
        steps.find_map(|(step, codes)| *codes.get(key(text, step, self.exact).as_ref())?)
    }
}

fn key(text: &str, step: usize, exact: bool) -> Cow<'_, str> {
    let is_code = || exact && text.parse::<f64>().is_ok_and(f64::is_finite);
    match step {
        0 => text.into(),
        _ if is_code() => cell::plain_spelling(text),
        1 => cell::identity(text),
        _ => cell::likeness(text).into(),
    }
}
