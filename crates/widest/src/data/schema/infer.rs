//! Works out a table's schema from its content.

use std::collections::{BTreeMap, HashMap};

use super::content::{FEW, MOST_CATEGORIES, category_role, guessed_role, identifies, number_role};
use super::dates::{date_role, holds_dates, holds_durations};
use super::doubts::doubt;
use super::roles::matched;
use super::text::text_role;
use super::{Field, Kind, Reason, Role, Roles, Schema, without_unlabelled};
use crate::data::class_limit::{TO_REGRESSION, check_class_count};
use crate::data::column::{Declared, Values};
use crate::data::table::name_key;
use crate::data::{Column, Features, Labels, Table};
use crate::error::ensure;
use crate::wording::quoted;
use crate::{Error, Result};

/// Values are sparse when less than this share of them is not zero.
const SPARSE_SHARE: f64 = 0.1;
/// Narrower rows are stored densely, whatever they hold.
const SPARSE_WIDTH: usize = 64;
/// A sparse table's unused indices get no feature if its indices span more than `NARROW_SPAN`, and
/// more than `MOSTLY_UNUSED` times those in use. Otherwise features keep their places.
const NARROW_SPAN: usize = 1 << 14;
const MOSTLY_UNUSED: usize = 4;
const UNUSED: FeatureProfile = FeatureProfile { nonzero: 0, kind: Kind::Indicator };

impl Schema {
    /// Decides what each column of a training table is. Rows without a label play no part.
    pub fn infer(table: &Table, roles: &Roles) -> Result<Self> {
        ensure!(table.rows() > 0, Input, "{} has no rows", table.title());
        let mut given = given_roles(table, roles)?;
        let target = match given.iter().position(|role| *role == Some(Role::Target)) {
            Some(at) => at,
            None => default_target(table, &given)?,
        };
        given[target] = Some(Role::Target);
        let as_categories = matched(table, &roles.categorical)?[target];
        check_class_count(table, &table.columns()[target], as_categories)?;
        let table = &*without_unlabelled(table, &table.columns()[target])?;
        let column = &table.columns()[target];
        let as_numbers = matched(table, &roles.numeric)?[target];
        let are_codes = (as_numbers || as_categories || column.categorical).then_some(!as_numbers);
        let classes = classes(table, column, are_codes)?;
        Self::of_columns(table, roles, given, classes)
    }

    /// For work without classes. Every row counts, and a target, if one is named, is only left out.
    pub(crate) fn infer_unlabelled(table: &Table, roles: &Roles) -> Result<Self> {
        ensure!(table.rows() > 0, Input, "{} has no rows", table.title());
        let mut given = given_roles(table, roles)?;
        if table.sparse_features().is_some() {
            given.fill(Some(Role::Target));
        }
        let classes = Labels::of(&Column::numbers("", Vec::new()));
        Self::of_columns(table, roles, given, classes)
    }

    fn of_columns(
        table: &Table,
        roles: &Roles,
        given: Vec<Option<Role>>,
        mut classes: Labels,
    ) -> Result<Self> {
        let categorical = matched(table, &roles.categorical)?;
        let numeric = matched(table, &roles.numeric)?;
        let date = matched(table, &roles.date)?;
        let text = matched(table, &roles.text)?;
        let most = roles.max_categories.unwrap_or(MOST_CATEGORIES);
        ensure!(most >= 2, Parameter, "a column must keep 2 categories or more, not {most}");
        let free =
            given.iter().zip(table.columns()).filter(|(role, c)| role.is_none() && !c.is_index);
        let is_only_feature = free.count() == 1;
        let mut fields = Vec::new();
        let mut warnings = Vec::new();
        for (at, (column, given)) in table.columns().iter().zip(given).enumerate() {
            let is_categorical = categorical[at] || column.categorical;
            let is_settled = numeric[at] || date[at] || text[at] || is_categorical;
            let mut role = match (given, &column.values) {
                (Some(role), _) => role,
                _ if numeric[at] => number_role(&table.numbers_or_days(column)?),
                _ if date[at] => date_role(table, column)?,
                _ if text[at] => text_role(column),
                _ if column.is_index && !categorical[at] => Role::Dropped(Reason::Identifier),
                _ if is_categorical => category_role(column, Some(true)),
                _ if column.declared == Some(Declared::Dates) => date_role(table, column)?,
                _ if column.declared == Some(Declared::Durations) => {
                    number_role(&table.finite_numbers(column)?)
                }
                (_, Values::Text(levels)) => guessed_role(table, column, levels)?,
                (_, Values::Numbers(numbers))
                    if !is_only_feature && identifies(table, at, numbers) =>
                {
                    Role::Dropped(Reason::Identifier)
                }
                _ if holds_dates(column) => date_role(table, column)?,
                _ => number_role(&table.finite_numbers(column)?),
            };
            if !is_settled && !column.is_index {
                warnings.extend(doubt(column, &role));
            }
            let labels = match &mut role {
                _ if is_categorical || numeric[at] => None,
                Role::Target if !classes.names().is_empty() => Some(&mut classes),
                Role::Category { levels, .. } => Some(levels),
                _ => None,
            };
            if let Some(labels) = labels {
                warnings.extend(labels.spelling_warning(column));
                warnings.extend(labels.merge_lookalikes(column));
            }
            if let Role::Category { levels, pooled, .. } = &mut role {
                *pooled = levels.pool(column, most);
            }
            let is_duration = matches!(role, Role::Number | Role::Binary)
                && (column.declared == Some(Declared::Durations)
                    || holds_durations(column)
                    || (numeric[at] && table.finite_numbers(column).is_err()));
            fields.push(Field { name: column.name().into(), role, is_duration });
        }
        // An index that is not used is no part of the schema, so that later tables need none.
        while let Some(at) = fields.len().checked_sub(1)
            && table.columns()[at].is_index
            && matches!(fields[at].role, Role::Dropped(_))
        {
            fields.pop();
        }

        let (mut first_index, mut used_indices) = (None, None);
        let profiles = match table.sparse_features() {
            Some(features) => {
                let used = sparse_profiles(table, features)?;
                let first = usize::from(!used.contains_key(&0));
                let span = features.columns() - first;
                first_index = Some(first);
                if span > NARROW_SPAN && span > MOSTLY_UNUSED * used.len() {
                    used_indices = Some(used.keys().copied().collect());
                    used.into_values().collect()
                } else {
                    let profile = |index| used.get(&(index as u32)).copied().unwrap_or(UNUSED);
                    (first..features.columns()).map(profile).collect()
                }
            }
            None => column_profiles(table, &fields)?,
        };
        let (kinds, sparse) = kinds_and_storage(&profiles, table.rows());
        Ok(Self {
            fields,
            classes,
            named: table.has_header(),
            decimal_comma: table.origin.decimal_mark == Some(','),
            missing_words: table.origin.missing_words.clone(),
            is_format_1: false,
            first_index,
            used_indices,
            kinds,
            sparse,
            warnings,
        })
    }
}

fn given_roles(table: &Table, roles: &Roles) -> Result<Vec<Option<Role>>> {
    let mut given = vec![None; table.columns().len()];
    let parts =
        [(&roles.target, Role::Target), (&roles.weight, Role::Weight), (&roles.group, Role::Group)];
    for (name, role) in parts {
        let Some(name) = name else { continue };
        let free = given[table.position(name)?].replace(role).is_none();
        ensure!(
            free,
            Parameter,
            "column {} can be only one of target, weight and group",
            quoted(name)
        );
    }
    for (role, _) in given.iter_mut().zip(matched(table, &roles.ignore)?).filter(|pair| pair.1) {
        role.get_or_insert(Role::Dropped(Reason::Ignored));
    }
    Ok(given)
}

fn default_target(table: &Table, given: &[Option<Role>]) -> Result<usize> {
    let free =
        || (0..given.len()).filter(|&at| given[at].is_none() && !table.columns()[at].is_index);
    let named = |&at: &usize| {
        matches!(name_key(table.columns()[at].name()).as_str(), "target" | "label" | "class")
    };
    match free().filter(named).collect::<Vec<_>>()[..] {
        [at] => Ok(at),
        _ => free().next_back().ok_or_else(|| {
            Error::Input(format!("{} has no column of labels to learn from", table.title()))
        }),
    }
}

fn classes(table: &Table, target: &Column, are_codes: Option<bool>) -> Result<Labels> {
    let classes = Labels::spelled(target, are_codes);
    let count = classes.names().len();
    let rows = table.rows();
    let subject = format!("{}: the target, column {},", table.title(), quoted(target.name()));
    let remedy = match table.sparse_features() {
        Some(_) => "",
        None => "; choose another column with --target",
    };
    if let [only] = classes.names() {
        let only = quoted(only);
        let problem = format!("has only one class, {only}, and a classifier needs two or more");
        return Err(Error::Input(format!("{subject} {problem}{remedy}")));
    }
    let fractional = target.as_numbers().is_some_and(|n| n.iter().any(|n| n.fract() != 0.0));
    let measured = count > FEW && ((fractional && !classes.is_exact()) || count > rows / 2);
    ensure!(
        !measured,
        Input,
        "{subject} has {count} different values in {rows} rows, so it looks like a measurement or \
         an identifier and not a class{remedy}{}",
        if target.as_numbers().is_some() { TO_REGRESSION } else { "" }
    );
    if target.as_numbers().is_some() {
        table.finite_numbers(target)?;
    }
    Ok(classes)
}

/// What one feature holds.
#[derive(Clone, Copy)]
struct FeatureProfile {
    nonzero: usize,
    /// `Dense` for any number, until the numbers are judged together.
    kind: Kind,
}

fn column_profiles(table: &Table, fields: &[Field]) -> Result<Vec<FeatureProfile>> {
    let mut profiles = Vec::new();
    for (Field { role, .. }, column) in fields.iter().zip(table.columns()) {
        let nonzero = match (role, column.as_numbers()) {
            (Role::Number | Role::Binary, Some(all)) => all.iter().filter(|&&n| n != 0.0).count(),
            (Role::Number | Role::Binary, None) => {
                table.numbers_or_days(column)?.iter().filter(|&&n| n != 0.0).count()
            }
            _ => table.rows().div_ceil(role.width().max(1)),
        };
        let kind = match role {
            Role::Binary | Role::Category { .. } => Kind::Indicator,
            Role::Text { .. } => Kind::Word,
            _ => Kind::Dense,
        };
        let profile = FeatureProfile { nonzero, kind };
        profiles.extend(std::iter::repeat_n(profile, role.width()));
    }
    if profiles.is_empty() {
        let dropped = fields.iter().filter_map(|Field { name, role, .. }| match role {
            Role::Dropped(reason) => Some(format!("; column {} is {reason}", quoted(name))),
            _ => None,
        });
        let title = table.title();
        let dropped = dropped.take(6).collect::<String>();
        let has_target = fields.iter().any(|field| field.role == Role::Target);
        let beside = if has_target { " beside its target" } else { "" };
        return Err(Error::Input(format!("{title} has no column to learn from{beside}{dropped}")));
    }
    Ok(profiles)
}

/// The profile of each index that some row uses.
fn sparse_profiles(table: &Table, features: &Features) -> Result<BTreeMap<u32, FeatureProfile>> {
    let mut profiles = HashMap::new();
    for row in 0..features.rows() {
        features.row(row).for_each_nonzero(|index, value| {
            let profile = profiles.entry(index as u32).or_insert(UNUSED);
            profile.nonzero += 1;
            if value != 1.0 {
                profile.kind = Kind::Dense;
            }
        });
    }
    ensure!(!profiles.is_empty(), Input, "{} has labels but no features", table.title());
    Ok(profiles.into_iter().collect())
}

/// Each feature's kind, and whether rows are stored sparsely. The numbers are judged together:
/// centring only the commonest words of a text would let them swamp the rest. Free text has
/// no say in that, and always makes the rows sparse.
fn kinds_and_storage(profiles: &[FeatureProfile], rows: usize) -> (Vec<Kind>, bool) {
    let share = |nonzero: usize, columns: usize| nonzero as f64 / (rows * columns.max(1)) as f64;
    let plain = || profiles.iter().filter(|profile| profile.kind != Kind::Word);
    let has_text = plain().count() < profiles.len();
    let all: usize = plain().map(|profile| profile.nonzero).sum();
    let numbers = || profiles.iter().filter(|profile| profile.kind == Kind::Dense);
    let count = numbers().count();
    let nonzero = numbers().map(|p| p.nonzero).sum::<usize>();
    let among_sparse = share(all, plain().count()) < SPARSE_SHARE;
    let sparse_numbers = share(nonzero, count) < if among_sparse { 0.5 } else { SPARSE_SHARE };
    let number = if sparse_numbers { Kind::Sparse } else { Kind::Dense };
    let kinds = profiles.iter().map(|p| if p.kind == Kind::Dense { number } else { p.kind });
    let stored = if sparse_numbers { all } else { all - nonzero + count * rows };
    (
        kinds.collect(),
        has_text
            || (profiles.len() >= SPARSE_WIDTH && share(stored, profiles.len()) < SPARSE_SHARE),
    )
}
