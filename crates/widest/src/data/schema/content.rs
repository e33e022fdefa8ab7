//! What one column seems to be, by its name and its values.

use std::collections::HashSet;

use super::dates::{date_role, holds_dates, holds_durations};
use super::text::{holds_phrases, text_role};
use super::{Reason, Role};
use crate::Result;
use crate::data::column::Levels;
use crate::data::formatted::formatted_number;
use crate::data::table::name_key;
use crate::data::{Column, Labels, Table, cell};

/// Up to this many distinct values make plausible categories in a table of any length.
pub(super) const FEW: usize = 20;
/// The categories that a column keeps, unless the user says.
pub(super) const MOST_CATEGORIES: usize = 100;

pub(super) fn number_role(numbers: &[f64]) -> Role {
    let mut present = numbers.iter().filter(|number| !number.is_nan());
    match present.next() {
        None => Role::Dropped(Reason::Empty),
        Some(first) if present.all(|number| number == first) => {
            // A mark or a blank, such as a ticked box: only the blank tells rows apart.
            let marks = numbers.iter().any(|number| number.is_nan());
            if marks {
                category_role(&Column::numbers("", numbers), None)
            } else {
                Role::Dropped(Reason::Constant)
            }
        }
        _ if numbers.iter().all(|&n| n == 0.0 || n == 1.0 || n.is_nan()) => Role::Binary,
        _ => Role::Number,
    }
}

/// `are_codes` is what the user or the source said, if anything.
pub(super) fn category_role(column: &Column, are_codes: Option<bool>) -> Role {
    let levels = Labels::spelled(column, are_codes);
    let missing = column.missing() > 0;
    match levels.names().len() {
        0 => Role::Dropped(Reason::Empty),
        1 if !missing => Role::Dropped(Reason::Constant),
        _ => Role::Category { levels, missing, pooled: Vec::new() },
    }
}

/// The role of a column that is not all plain numbers.
pub(super) fn guessed_role(table: &Table, column: &Column, levels: &Levels) -> Result<Role> {
    let counts = levels.counts();
    let distinct = counts.len();
    let present = counts.iter().sum::<usize>();
    let named_as_id = is_named_as_identifier(column.name());
    if named_as_id && distinct * 2 > present && distinct > 2 {
        return Ok(Role::Dropped(Reason::Identifier));
    }
    if holds_durations(column) {
        return Ok(number_role(&table.numbers_or_days(column)?));
    }
    if holds_dates(column) {
        return date_role(table, column);
    }
    let varied =
        (distinct > FEW && distinct * 2 > present) || (distinct >= 8 && distinct == table.rows());
    let is_declared = column.is_declared_text();
    if is_declared && are_measurements(levels, varied) {
        return Ok(number_role(&table.finite_numbers(column)?));
    }
    // Words among declared text are no fault, unless they would have the column dropped.
    let may_be_numbers = !is_declared || (varied && !has_leading_zeros(levels));
    let has_own_blanks = column.missing_words.is_some() && !is_declared;
    if may_be_numbers && let Some(row) = stray_text(levels, &counts, has_own_blanks) {
        let problem = "is not a plain number, in a column of numbers; correct it or leave the \
                       cell empty, or name the column with --categorical or --ignore, or the word \
                       with --missing";
        return Err(table.bad_cell(column, row, problem));
    }
    if (varied || distinct > MOST_CATEGORIES) && holds_phrases(levels) {
        return Ok(text_role(column));
    }
    if varied {
        return Ok(Role::Dropped(Reason::Identifier));
    }
    Ok(category_role(column, None))
}

fn has_leading_zeros(levels: &Levels) -> bool {
    levels.names.iter().any(|name| cell::has_leading_zero(name))
}

/// Whether declared text is numbers that would be of no use as categories, as where one bad cell
/// has made a data frame hold a whole measurement as text.
fn are_measurements(levels: &Levels, varied: bool) -> bool {
    let Some(numbers) = levels.formatted_numbers() else { return false };
    let has_many_fractions = || {
        numbers.len() > FEW
            && numbers.iter().any(|number| number.fract().abs() > 0.0)
            && cell::two_spellings(&levels.names, cell::differ_as_codes).is_none()
    };
    !has_leading_zeros(levels) && (varied || has_many_fractions())
}

/// The first row with text in what is plainly a column of numbers, unlike `0`, `1`, `2`, `3+`.
/// If the column `has_own_blanks`, words such as `NA` are text too.
fn stray_text(levels: &Levels, counts: &[usize], has_own_blanks: bool) -> Option<usize> {
    let read = |name: &String| {
        if has_own_blanks && cell::is_blank_word(name) {
            return None;
        }
        // A few values such as `36 months` are categories, and many are measurements.
        let many = counts.len() > FEW;
        let with_unit = name.rsplit_once(' ').filter(|(_, unit)| many && unit.len() <= 7);
        let mut texts = [name.as_str()].into_iter().chain(with_unit.map(|(number, _)| number));
        texts.find_map(|text| formatted_number(text, '.').or_else(|| formatted_number(text, ',')))
    };
    let numbers: Vec<_> = levels.names.iter().map(read).collect();
    let mut numeric = 0;
    let mut numeric_rows = 0;
    let mut stray = 0;
    let mut stray_rows = 0;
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

pub(super) fn is_named_as_identifier(name: &str) -> bool {
    let lower = name.to_lowercase();
    let mut words = lower.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty());
    let camel = name.strip_suffix("Id").or(name.strip_suffix("ID"));
    // Without a mark before it, `id` also ends words such as `paid` and `lipid`.
    let things = [
        "account",
        "case",
        "client",
        "customer",
        "employee",
        "item",
        "loan",
        "member",
        "order",
        "passenger",
        "patient",
        "product",
        "record",
        "row",
        "sample",
        "student",
        "subject",
        "transaction",
        "user",
    ];
    camel.is_some_and(|start| start.ends_with(char::is_lowercase))
        || lower.strip_suffix("id").is_some_and(|start| things.contains(&start))
        || matches!(name_key(name).as_str(), "index" | "row" | "rownumber" | "unnamed:0")
        || words.any(|word| matches!(word, "id" | "uuid" | "guid"))
}

/// Whether whole numbers name the rows: by the column's name, or by numbering them.
pub(super) fn identifies(table: &Table, position: usize, numbers: &[f64]) -> bool {
    if numbers.iter().any(|number| number.fract() != 0.0) {
        return false;
    }
    let name = table.columns()[position].name();
    let rows = numbers.len();
    let distinct = || numbers.iter().map(|n| n.to_bits()).collect::<HashSet<_>>().len();
    if is_named_as_identifier(name) {
        return distinct() > 2.max(rows / 2);
    }
    // A data frame saves its index first, without a name. Some rows may have been removed since.
    let unnamed = table.has_header() && name == "column1";
    let counts = numbers[0] <= 1.0 && numbers[rows - 1] - numbers[0] < rows as f64 * 1.1;
    let numbered = counts && numbers[0] >= 0.0 && rows >= FEW && numbers.is_sorted();
    position == 0 && (unnamed || numbered) && distinct() == rows
}
