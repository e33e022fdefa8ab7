//! A column as the numbers that a feature, a weight or a score needs.

use super::column::{Levels, Values};
use super::formatted::{formatted_number, suggests_thousands};
use super::schema::is_blank_time;
use super::{Column, Table, cell, duration};
use crate::Result;

impl Table {
    /// A column's values, with NaN for missing ones. Text or infinity is an error that names its line.
    pub(crate) fn finite_numbers(&self, column: &Column) -> Result<Vec<f64>> {
        let numbers = match &column.values {
            Values::Numbers(numbers) => numbers.clone(),
            Values::Text(levels) => levels.spread(&self.level_numbers(column, levels)?, f64::NAN),
        };
        let problem = "is not a finite number; correct it, or leave the cell empty";
        match numbers.iter().position(|number| number.is_infinite()) {
            Some(row) => Err(self.bad_cell(column, row, problem)),
            None => Ok(numbers),
        }
    }

    /// The same for a column that may also hold durations as text, which become days.
    pub(crate) fn numbers_or_days(&self, column: &Column) -> Result<Vec<f64>> {
        let Values::Text(levels) = &column.values else { return self.finite_numbers(column) };
        if !levels.names.iter().any(|name| duration::days(name).is_some()) {
            return self.finite_numbers(column);
        }
        let read = |name: &str| duration::days(name).or(is_blank_time(name).then_some(f64::NAN));
        let problem = "is not a duration, in a column of durations; correct it, or leave the cell \
                       empty";
        match levels.read_each(read) {
            Ok(days) => Ok(levels.spread(&days, f64::NAN)),
            Err(level) => Err(self.bad_cell(column, levels.first_row(level), problem)),
        }
    }

    fn level_numbers(&self, column: &Column, levels: &Levels) -> Result<Vec<f64>> {
        let plain = levels.read_each(|name| {
            cell::number(name).or_else(|| match cell::likeness(name).as_str() {
                truth @ ("0" | "1") => cell::number(truth),
                _ => None,
            })
        });
        // A reader turns `$12` and `0,5` into numbers only in columns whose type it guesses.
        let may_be_formatted = column.missing_words.is_some();
        let with_mark = |mark| levels.read_each(|name| formatted_number(name, mark));
        let points_may_group = || match self.origin.decimal_mark {
            Some(mark) => mark == ',' && with_mark(',').is_ok(),
            None => with_mark(',').is_ok() && suggests_thousands(column, false),
        };
        let mut bad_level = match plain {
            Ok(numbers) if !(may_be_formatted && points_may_group()) => return Ok(numbers),
            Ok(_) => 0,
            Err(level) => level,
        };
        if may_be_formatted {
            match (with_mark('.'), with_mark(','), self.origin.decimal_mark) {
                (Ok(numbers), _, Some('.')) | (_, Ok(numbers), Some(',')) => return Ok(numbers),
                (Ok(point), Ok(comma), _) => {
                    return self.refuse_if_ambiguous(column, &point, &comma).map(|()| point);
                }
                (Ok(numbers), ..) | (_, Ok(numbers), _) => return Ok(numbers),
                (Err(point), Err(comma), _) => bad_level = point.max(comma),
            }
        }
        let problem = "is not a number; correct it, or leave the cell empty";
        Err(self.bad_cell(column, levels.first_row(bad_level), problem))
    }
}
