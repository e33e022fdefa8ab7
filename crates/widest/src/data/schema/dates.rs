//! A column of dates or of times of day, as numbers.

use std::collections::HashSet;

use super::content::FEW;
use super::{Reason, Role};
use crate::Result;
use crate::data::column::{Levels, Values};
use crate::data::date::{ParsedDate, shown};
use crate::data::{Column, DateOrder, Table, cell, duration};

/// How pandas and MySQL, too, write that there is no date.
pub const NO_DATES: [&str; 3] = ["nat", "0000-00-00", "0000-00-00 00:00:00"];

/// Whether text stands for no value among dates, times or durations.
pub(crate) fn is_blank_time(text: &str) -> bool {
    cell::is_blank_word(text) || NO_DATES.iter().any(|no| no.eq_ignore_ascii_case(text))
}

/// What `text` says, if that is a date or a time in some order of its parts.
fn parsed(text: &str) -> Option<ParsedDate> {
    ParsedDate::parse(text)
        .filter(|date| DateOrder::ALL.iter().any(|&order| date.days(order).is_some()))
}

/// Whether a column plainly holds dates or times, though perhaps with a stray word.
pub(super) fn holds_dates(column: &Column) -> bool {
    let levels = match &column.values {
        Values::Text(levels) => levels,
        Values::Numbers(numbers) => {
            let is_date = |n: &f64| (1e7..1e8).contains(n) && parsed(&n.to_string()).is_some();
            let mut present = numbers.iter().filter(|number| !number.is_nan()).peekable();
            return present.peek().is_some() && present.all(is_date);
        }
    };
    let mut dates = 0;
    let mut date_rows = 0;
    let mut strays = 0;
    let mut stray_rows = 0;
    for (name, rows) in
        levels.names.iter().zip(levels.counts()).filter(|(name, _)| !is_blank_time(name))
    {
        match parsed(name) {
            Some(_) => (dates, date_rows) = (dates + 1, date_rows + rows),
            None if strays > 3 && stray_rows * 10 > column.rows() => return false,
            None => (strays, stray_rows) = (strays + 1, stray_rows + rows),
        }
    }
    let few_strays = stray_rows * 10 <= date_rows || strays <= 3;
    dates > 1 && (strays == 0 || (stray_rows == 1 && dates > 2) || (dates > FEW / 2 && few_strays))
}

/// Whether a column holds lengths of time as text. Times of day look alike, but end at 24 hours.
pub(super) fn holds_durations(column: &Column) -> bool {
    let Values::Text(levels) = &column.values else { return false };
    let present = || levels.names.iter().filter(|name| !is_blank_time(name));
    // A few values such as `30 days` are categories, and so are codes such as `P1D`.
    let has_clock = || present().any(|name| name.contains([':', 'T']));
    present().all(|name| duration::days(name).is_some())
        && present().any(|name| parsed(name).is_none())
        && (has_clock() || levels.names.len() > FEW)
}

pub(super) fn date_role(table: &Table, column: &Column) -> Result<Role> {
    let levels = column.levels();
    let times = levels.names.iter().find_map(|name| parsed(name)).is_some_and(ParsedDate::is_time);
    let (days, order) = DateColumn::read(table, column, &levels, times, true)?.settled(None)?;
    let mut present = days.iter().filter(|day| !day.is_nan());
    Ok(match present.next() {
        None => Role::Dropped(Reason::Empty),
        Some(first) if present.all(|day| day == first) => Role::Dropped(Reason::Constant),
        _ if times => Role::Time,
        _ => Role::Date { order },
    })
}

/// Each row's number in a column that has the role of dates or times, with NaN for a blank.
pub(crate) fn days_in(table: &Table, column: &Column, role: &Role) -> Result<Vec<f64>> {
    let levels = column.levels();
    let trained = if let Role::Date { order } = role { *order } else { None };
    let dates = DateColumn::read(table, column, &levels, *role == Role::Time, false)?;
    Ok(levels.spread(&dates.settled(trained)?.0, f64::NAN))
}

/// Each row's place in time, from a column of dates, of times of day or of numbers.
pub(crate) fn times_in(table: &Table, column: &Column) -> Result<Vec<f64>> {
    let times = match column.as_numbers().is_some() && !holds_dates(column) {
        true => {
            let numbers = table.finite_numbers(column)?;
            let starts: Option<Vec<_>> = numbers.iter().map(|&n| before_year(n)).collect();
            // A counter may pass through such numbers, but their start would stay the same.
            if starts.is_some_and(|starts| starts.iter().any(|&start| start != starts[0])) {
                let problem = "looks like a date with its year last, which as a number is out of \
                               order; write the column's dates as 2024-12-31";
                return Err(table.bad_cell(column, 0, problem));
            }
            numbers
        }
        false => match date_role(table, column)? {
            Role::Dropped(Reason::Constant) => vec![0.0; table.rows()],
            role => days_in(table, column, &role)?,
        },
    };
    match times.iter().position(|time| time.is_nan()) {
        Some(row) => Err(table.bad_cell(column, row, "is not a time; give every row one")),
        None => Ok(times),
    }
}

/// The month, or day and month, that a number such as 7.2021 or 31012021 has before a year.
fn before_year(number: f64) -> Option<f64> {
    let digits = if number.fract() == 0.0 { number } else { (number * 1e4).round() };
    let is_exact = number.fract() == 0.0 || (digits / 1e4 - number).abs() < 1e-9;
    let (before, year) = ((digits / 1e4).floor(), digits % 1e4);
    let is_date = (1.0..=3112.0).contains(&before) && (1950.0..=2099.0).contains(&year);
    (is_exact && is_date).then_some(before)
}

struct DateColumn<'a> {
    table: &'a Table,
    column: &'a Column,
    levels: &'a Levels,
    /// For each level; `None` is blank.
    parsed: Vec<Option<ParsedDate>>,
    /// Whether the column is all of a training table's, and not perhaps one batch of a later one.
    training: bool,
}

impl<'a> DateColumn<'a> {
    fn read(
        table: &'a Table,
        column: &'a Column,
        levels: &'a Levels,
        times: bool,
        training: bool,
    ) -> Result<Self> {
        let mut dates = Self { table, column, levels, parsed: Vec::new(), training };
        for (level, name) in levels.names.iter().enumerate() {
            let date = parsed(name).filter(|date| date.is_time() == times);
            if date.is_none() && !is_blank_time(name) {
                let (one, many) = if times { ("time of day", "times") } else { ("date", "dates") };
                let flags = ", or name the column with --categorical or --ignore";
                let problem = format!(
                    "is not a {one}, in a column of {many}; correct it or leave the cell empty{}",
                    if training { flags } else { "" }
                );
                return Err(dates.bad_level(level, &problem));
            }
            dates.parsed.push(date);
        }
        Ok(dates)
    }

    fn bad_level(&self, level: usize, problem: &str) -> crate::Error {
        self.table.bad_cell(self.column, self.levels.first_row(level), problem)
    }

    /// Each level's days, or else the first level that this order does not fit.
    fn days(&self, order: DateOrder) -> Result<Vec<f64>, usize> {
        let days = |date: &Option<ParsedDate>| date.map_or(Some(f64::NAN), |date| date.days(order));
        self.parsed.iter().enumerate().map(|(level, date)| days(date).ok_or(level)).collect()
    }

    /// Each level's days, and the order if there is one. It is the user's, else the training
    /// table's, else the only one that fits the whole column. So a part of a table is either read
    /// as the whole is, or refused.
    fn settled(&self, trained: Option<DateOrder>) -> Result<(Vec<f64>, Option<DateOrder>)> {
        let needs_order = self.parsed.iter().flatten().any(|date| date.needs_order());
        if let Some(order) = self.table.origin.date_order.or(trained) {
            let source = match self.table.origin.date_order {
                Some(_) => "--date-order says",
                None => "in the training data",
            };
            let remedy = "correct it, or give this table's order with --date-order";
            let problem = format!("is not a date with the {order}, as {source}; {remedy}");
            let days = self.days(order).map_err(|level| self.bad_level(level, &problem))?;
            // Only this order also changes how `24-Mar-05` is read.
            return Ok((days, (needs_order || order == DateOrder::YearFirst).then_some(order)));
        }
        let mut fitting = Vec::<(Vec<f64>, DateOrder)>::new();
        let mut misfit = 0;
        for order in DateOrder::ALL {
            match self.days(order) {
                Ok(days) if !needs_order => return Ok((days, None)),
                // Most dates with short years fit this order too, but then span too many years.
                Ok(days)
                    if self.training
                        && order == DateOrder::YearFirst
                        && fitting.iter().any(|(other, _)| years(other) <= years(&days)) => {}
                Ok(days) => fitting.push((days, order)),
                Err(level) => misfit = misfit.max(level),
            }
        }
        let Some((days, order)) = fitting.pop() else {
            let problem = "has its day and month in another order than the dates before it; \
                           write them all alike";
            return Err(self.bad_level(misfit, problem));
        };
        for (other, other_order) in &fitting {
            let Some(level) = days.iter().zip(other).position(|(a, b)| (a - b).abs() > 0.0) else {
                continue;
            };
            let problem = format!(
                "can be {} or {}, and no date in the column settles it; say which with \
                 --date-order {} or --date-order {}",
                shown(other[level], false),
                shown(days[level], false),
                other_order.name(),
                order.name()
            );
            return Err(self.bad_level(level, &problem));
        }
        Ok((days, fitting.is_empty().then_some(order)))
    }
}

/// Roughly how many years the days fall in.
fn years(days: &[f64]) -> usize {
    let year = |day: &f64| ((day + 0.5) / 365.25).floor() as i64;
    days.iter().filter(|day| !day.is_nan()).map(year).collect::<HashSet<_>>().len()
}
