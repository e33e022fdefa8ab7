//! Warnings for a column whose guessed role may be wrong.

use std::collections::HashSet;

use super::content::{FEW, is_named_as_identifier};
use super::{Reason, Role};
use crate::data::column::{Levels, Values};
use crate::data::date::{MONTHS, ParsedDate};
use crate::data::{Column, cell};
use crate::wording::quoted;
use crate::{Warning, WarningKind};

/// A column with more different numbers than this is a measurement, however they are spelled.
const MOST_CODES: usize = 1000;
/// Longer text is no date.
const LONGEST_DATE: usize = 40;

/// Why a guessed role may be wrong, if the column has the look of something else.
pub(super) fn doubt(column: &Column, role: &Role) -> Option<Warning> {
    let problem = match (role, &column.values) {
        (Role::Number | Role::Binary, Values::Numbers(numbers)) => {
            let sign = sign_of_codes(column, numbers)?;
            format!("is read as quantities, but {sign}; settle it with --categorical or --numeric")
        }
        (Role::Number, Values::Text(levels)) if holds_numbers(levels) => {
            "is declared as text, but holds so many different numbers that it is read as \
             quantities; settle it with --numeric or --categorical"
                .into()
        }
        (Role::Category { .. }, Values::Text(levels))
            if levels.names.len() > 2 && holds_numbers(levels) && !has_codes(levels) =>
        {
            "holds numbers as text, so they count as categories; settle it with --numeric or \
             --categorical"
                .into()
        }
        (Role::Date { .. }, Values::Text(levels)) => {
            let could_be_day =
                |name: &String| ParsedDate::parse(name).map(ParsedDate::year_could_be_day);
            levels.names.iter().filter_map(could_be_day).all(|could| could).then_some(())?;
            format!(
                "is read as months, with the number in {} as a year; if it is a day, write the \
                 dates in full, and otherwise settle it with --date",
                quoted(&levels.names[0])
            )
        }
        (
            Role::Text { .. } | Role::Category { .. } | Role::Dropped(Reason::Identifier),
            Values::Text(levels),
        ) if (levels.names.len() > FEW || !matches!(role, Role::Category { .. }))
            && !is_named_as_identifier(column.name())
            && levels.names.iter().all(|name| resembles_date(name)) =>
        {
            format!(
                "is not read as dates, though {} looks like one; write them as 2024-03-05 14:05, \
                 or settle it with --text or --categorical",
                quoted(&levels.names[0])
            )
        }
        _ => return None,
    };
    Some(Warning::new(WarningKind::Data, format!("column {} {problem}", quoted(column.name()))))
}

fn holds_numbers(levels: &Levels) -> bool {
    levels.formatted_numbers().is_some_and(|all| all.iter().any(|number| !number.is_nan()))
}

fn has_codes(levels: &Levels) -> bool {
    levels.names.iter().any(|name| cell::has_leading_zero(name))
        || cell::two_spellings(&levels.names, cell::differ_as_codes).is_some()
}

/// What suggests that a column of numbers holds codes: a leading zero, or `4.1` beside `4.10`.
fn sign_of_codes(column: &Column, numbers: &[f64]) -> Option<String> {
    let is_code = |text: &&str| text.len() > 2 && cell::has_leading_zero(text);
    if let Some(code) = column.spellings.texts().take(FEW).find(is_code) {
        return Some(format!("{} looks like a code", quoted(code)));
    }
    if column.spellings.is_empty() && column.styles.is_sorted_by(|a, b| a == b) {
        return None;
    }
    let mut seen = HashSet::new();
    let mut texts = Vec::new();
    for row in (0..numbers.len()).filter(|&row| !numbers[row].is_nan()) {
        // Comparing styles spares printing every cell.
        if seen.insert((numbers[row].to_bits(), column.styles.get(row), column.spellings.get(row)))
        {
            texts.push(column.cell(row).into_owned());
        }
        if texts.len() > MOST_CODES {
            return None;
        }
    }
    let [first, second] = cell::two_spellings(&texts, cell::differ_as_codes)?.map(quoted);
    Some(format!("it has both {first} and {second}, which then count as one"))
}

/// Whether short text has the parts of a date or a time, as `14-Mar`, `2024Q1` and `45:30.5` have.
fn resembles_date(text: &str) -> bool {
    let numbers = || text.split(|c: char| !c.is_ascii_digit()).filter_map(|n| n.parse().ok());
    let has = |range: std::ops::Range<u32>| numbers().any(|number| range.contains(&number));
    let is_month = |word: &str| {
        word.len() >= 3 && MONTHS.iter().any(|month| month.starts_with(&word.to_lowercase()))
    };
    let has_month = || text.split(|c: char| !c.is_alphabetic()).any(is_month);
    let is_clock = || text.contains(':') && text.bytes().all(|b| b"0123456789:., -".contains(&b));
    let counts_days = || text.contains(" day");
    text.len() <= LONGEST_DATE
        && numbers().next().is_some()
        && ((has(1900..2100) && has(1..54)) || has_month() || is_clock() || counts_days())
}
