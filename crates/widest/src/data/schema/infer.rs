//! Works out a table's schema from its content.

use std::collections::HashSet;

use super::roles::matched;
use super::{Field, Kind, Reason, Role, Roles, Schema, without_unlabelled};
use crate::data::cell::{self, counted, quoted};
use crate::data::column::{Levels, Values};
use crate::data::formatted::formatted_number;
use crate::data::table::name_key;
use crate::data::{Column, Features, Labels, Table};
use crate::error::ensure;
use crate::{Error, Result, Warning, WarningKind};

/// Values are sparse when less than this share of them is not zero.
const SPARSE_SHARE: f64 = 0.1;
/// Narrower rows are stored densely, whatever they hold.
const SPARSE_WIDTH: usize = 64;
/// Preparation keeps a few numbers for each index up to the highest.
const MAX_SPARSE_INDEX: usize = 1 << 24;
/// Up to this many distinct values make plausible categories in a table of any length.
const FEW: usize = 20;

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
        let table = &*without_unlabelled(table, &table.columns()[target])?;
        let classes = classes(table, &table.columns()[target])?;

        let categorical = matched(table, &roles.categorical)?;
        let numeric = matched(table, &roles.numeric)?;
        let alone = given.iter().filter(|role| role.is_none()).count() == 1;
        let mut fields = Vec::new();
        for (at, (column, given)) in table.columns().iter().zip(given).enumerate() {
            let role = match (given, &column.values) {
                (Some(role), _) => role,
                _ if numeric[at] => number_role(&table.finite_numbers(column)?),
                _ if categorical[at] || column.categorical => category_role(column),
                (_, Values::Text(levels)) => text_role(table, column, levels)?,
                (_, Values::Numbers(numbers)) if !alone && identifies(column, numbers, at) => {
                    Role::Dropped(Reason::Identifier)
                }
                _ => number_role(&table.finite_numbers(column)?),
            };
            fields.push(Field { name: column.name().into(), role });
        }

        let (first_index, profiles) = match table.sparse_features() {
            Some(features) => sparse_profiles(table, features).map(|(at, p)| (Some(at), p))?,
            None => (None, column_profiles(table, &fields)?),
        };
        let (kinds, sparse) = layout(&profiles, table.rows());
        let warnings = lookalike_warnings(&classes, &fields);
        Ok(Self {
            fields,
            classes,
            named: table.has_header(),
            first_index,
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
    let free = || (0..given.len()).filter(|&at| given[at].is_none());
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

fn classes(table: &Table, target: &Column) -> Result<Labels> {
    let classes = Labels::of(target);
    let (count, rows) = (classes.names().len(), table.rows());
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
    let measured = count > FEW && (fractional || count > rows / 2);
    ensure!(
        !measured,
        Input,
        "{subject} has {count} different values in {rows} rows, so it looks like a measurement or \
         an identifier and not a class{remedy}"
    );
    if target.as_numbers().is_some() {
        table.finite_numbers(target)?;
    }
    Ok(classes)
}

fn number_role(numbers: &[f64]) -> Role {
    let mut present = numbers.iter().filter(|number| !number.is_nan());
    match present.next() {
        None => Role::Dropped(Reason::Empty),
        Some(first) if present.all(|number| number == first) => {
            // A mark or a blank, such as a ticked box: only the blank tells rows apart.
            let marks = numbers.iter().any(|number| number.is_nan());
            if marks {
                category_role(&Column::numbers("", numbers))
            } else {
                Role::Dropped(Reason::Constant)
            }
        }
        _ if numbers.iter().all(|&n| n == 0.0 || n == 1.0 || n.is_nan()) => Role::Binary,
        _ => Role::Number,
    }
}

fn category_role(column: &Column) -> Role {
    let (levels, missing) = (Labels::of(column), column.missing() > 0);
    match levels.names().len() {
        0 => Role::Dropped(Reason::Empty),
        1 if !missing => Role::Dropped(Reason::Constant),
        _ => Role::Category { levels, missing },
    }
}

fn text_role(table: &Table, column: &Column, levels: &Levels) -> Result<Role> {
    let counts = levels.counts();
    let (distinct, present) = (counts.len(), counts.iter().sum::<usize>());
    let named_as_id = is_named_as_identifier(column.name());
    if named_as_id && distinct * 2 > present && distinct > 2 {
        return Ok(Role::Dropped(Reason::Identifier));
    }
    if let Some(row) = stray_text(levels, &counts) {
        let problem = "is not a plain number, in a column of numbers; correct it or leave the \
                       cell empty, or name the column with --categorical or --ignore";
        return Err(table.bad_cell(column, row, problem));
    }
    if distinct > 1 && levels.names.iter().all(|name| is_date(name)) {
        return Ok(Role::Dropped(Reason::Date));
    }
    if (distinct > FEW && distinct * 2 > present) || (distinct >= 8 && distinct == table.rows()) {
        let words: usize = levels.names.iter().map(|name| name.split_whitespace().count()).sum();
        let phrases = words >= 3 * distinct;
        return Ok(Role::Dropped(if phrases { Reason::FreeText } else { Reason::Identifier }));
    }
    Ok(category_role(column))
}

/// The first row with text in what is plainly a column of numbers, unlike `0`, `1`, `2`, `3+`.
fn stray_text(levels: &Levels, counts: &[usize]) -> Option<usize> {
    let read = |name: &String| formatted_number(name, '.').or_else(|| formatted_number(name, ','));
    let numbers: Vec<_> = levels.names.iter().map(read).collect();
    let (mut numeric, mut numeric_rows, mut stray, mut stray_rows) = (0, 0, 0, 0);
    for (number, count) in numbers.iter().zip(counts) {
        match number {
            Some(number) if number.is_nan() => {}
            Some(_) => (numeric, numeric_rows) = (numeric + 1, numeric_rows + count),
            None => (stray, stray_rows) = (stray + 1, stray_rows + count),
        }
    }
    let measured = numeric > FEW / 2 || numbers.iter().flatten().any(|n| n.fract().abs() > 0.0);
    let slip = stray_rows == 1 && numeric_rows >= 1 && (numeric_rows >= 2 || measured);
    let few_strays = stray_rows * 10 <= numeric_rows || (stray <= 3 && numeric > stray);
    if !(slip || (measured && few_strays)) {
        return None;
    }
    // Without a word among them, the numbers are in formats that do not agree.
    let odd = |(name, number): (&String, &Option<f64>)| match stray {
        0 => cell::number(name).is_none(),
        _ => number.is_none(),
    };
    let odd: Vec<_> = levels.names.iter().zip(&numbers).map(odd).collect();
    levels.spread(&odd, false).iter().position(|&odd| odd)
}

/// Whether text is a date or a time of day in one of the usual spellings.
fn is_date(text: &str) -> bool {
    const MONTHS: [&str; 12] = [
        "january",
        "february",
        "march",
        "april",
        "may",
        "june",
        "july",
        "august",
        "september",
        "october",
        "november",
        "december",
    ];
    let text = text.to_lowercase();
    let runs = |keep: fn(char) -> bool| text.split(move |c| !keep(c)).filter(|run| !run.is_empty());
    let is_month = |word: &str| word.len() >= 3 && MONTHS.iter().any(|m| m.starts_with(word));
    let filler = ["t", "z", "am", "pm", "utc", "gmt", "st", "nd", "rd", "th"];
    if !runs(char::is_alphabetic).all(|word| is_month(word) || filler.contains(&word)) {
        return false;
    }
    let lengths: Vec<_> = runs(|c| c.is_ascii_digit()).map(str::len).collect();
    match lengths[..] {
        [1 | 2 | 4, 1 | 2 | 4, ..] if runs(char::is_alphabetic).any(is_month) => true,
        [4, 1 | 2, 1 | 2, ..] | [1 | 2, 1 | 2, 2 | 4, ..] => text.contains(['-', '/', '.', ':']),
        _ => false,
    }
}

fn is_named_as_identifier(name: &str) -> bool {
    let lower = name.to_lowercase();
    let mut words = lower.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty());
    let camel = name.strip_suffix("Id").or(name.strip_suffix("ID"));
    camel.is_some_and(|start| start.ends_with(char::is_lowercase))
        || matches!(name_key(name).as_str(), "index" | "row" | "rowid" | "rownumber" | "unnamed:0")
        || words.any(|word| matches!(word, "id" | "uuid" | "guid"))
}

/// Whether whole numbers name the rows: by the column's name, or by counting them in column one.
fn identifies(column: &Column, numbers: &[f64], position: usize) -> bool {
    if is_named_as_identifier(column.name()) && numbers.iter().all(|n| n.fract() == 0.0) {
        let distinct = numbers.iter().map(|n| n.to_bits()).collect::<HashSet<_>>().len();
        return distinct > 2 && distinct * 2 > numbers.len();
    }
    let counts = numbers.windows(2).all(|pair| pair[1] == pair[0] + 1.0);
    position == 0 && numbers.len() >= FEW && counts && (numbers[0] == 0.0 || numbers[0] == 1.0)
}

/// What one feature holds.
#[derive(Clone, Copy)]
struct Profile {
    nonzero: usize,
    indicator: bool,
}

fn column_profiles(table: &Table, fields: &[Field]) -> Result<Vec<Profile>> {
    let mut profiles = Vec::new();
    for (Field { role, .. }, column) in fields.iter().zip(table.columns()) {
        let nonzero = match (role, column.as_numbers()) {
            (Role::Number | Role::Binary, Some(all)) => all.iter().filter(|&&n| n != 0.0).count(),
            _ => table.rows().div_ceil(role.width().max(1)),
        };
        let profile = Profile { nonzero, indicator: *role != Role::Number };
        profiles.extend(std::iter::repeat_n(profile, role.width()));
    }
    if profiles.is_empty() {
        let dropped = fields.iter().filter_map(|Field { name, role }| match role {
            Role::Dropped(reason) => Some(format!("; column {} is {reason}", quoted(name))),
            _ => None,
        });
        let (title, dropped) = (table.title(), dropped.take(6).collect::<String>());
        return Err(Error::Input(format!(
            "{title} has no numbers or categories to learn from beside its target{dropped}"
        )));
    }
    Ok(profiles)
}

/// The index of the first feature, which is 1 unless 0 is used, and the features from it on.
fn sparse_profiles(table: &Table, features: &Features) -> Result<(usize, Vec<Profile>)> {
    let (title, highest) = (table.title(), features.columns().saturating_sub(1));
    ensure!(
        highest <= MAX_SPARSE_INDEX,
        Input,
        "{title} has the feature index {highest}, and the limit is {MAX_SPARSE_INDEX}; number \
         the features without gaps"
    );
    let mut profiles = vec![Profile { nonzero: 0, indicator: true }; features.columns()];
    for row in 0..features.rows() {
        features.row(row).for_each_nonzero(|column, value| {
            profiles[column].nonzero += 1;
            profiles[column].indicator &= value == 1.0;
        });
    }
    ensure!(profiles.iter().any(|p| p.nonzero > 0), Input, "{title} has labels but no features");
    let first = usize::from(profiles[0].nonzero == 0);
    Ok((first, profiles.split_off(first)))
}

/// Each feature's kind, and whether rows are stored sparsely. The numbers are judged together:
/// centring only the commonest words of a text would let them swamp the rest.
fn layout(profiles: &[Profile], rows: usize) -> (Vec<Kind>, bool) {
    let share = |nonzero: usize, columns: usize| nonzero as f64 / (rows * columns.max(1)) as f64;
    let all: usize = profiles.iter().map(|profile| profile.nonzero).sum();
    let numbers = || profiles.iter().filter(|profile| !profile.indicator);
    let (count, nonzero) = (numbers().count(), numbers().map(|p| p.nonzero).sum::<usize>());
    let among_sparse = share(all, profiles.len()) < SPARSE_SHARE;
    let sparse_numbers = share(nonzero, count) < if among_sparse { 0.5 } else { SPARSE_SHARE };
    let number = if sparse_numbers { Kind::Sparse } else { Kind::Dense };
    let kinds = profiles.iter().map(|p| if p.indicator { Kind::Indicator } else { number });
    let stored = if sparse_numbers { all } else { all - nonzero + count * rows };
    (
        kinds.collect(),
        profiles.len() >= SPARSE_WIDTH && share(stored, profiles.len()) < SPARSE_SHARE,
    )
}

fn lookalike_warnings(classes: &Labels, fields: &[Field]) -> Vec<Warning> {
    let found = fields.iter().filter_map(|Field { name, role }| {
        let labels = match role {
            Role::Target => classes,
            Role::Category { levels, .. } => levels,
            _ => return None,
        };
        let (a, b) = labels.lookalikes()?;
        let (name, a, b) = (quoted(name), quoted(a), quoted(b));
        let among = counted(labels.names().len(), "value");
        let message = format!(
            "column {name} has both {a} and {b} among its {among}, and they count as different; \
             if they mean the same, spell them alike"
        );
        Some(Warning::new(WarningKind::Data, message))
    });
    found.collect()
}
