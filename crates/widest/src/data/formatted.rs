//! Numbers as spreadsheets show them: `0,25`, `1,234.50`, `$12`, `(3)` and `40%`.

use std::collections::HashSet;

use super::column::Values;
use super::{Column, Role, Schema, Table, ValueType};
use crate::data::cell;
use crate::wording::quoted;
use crate::{Error, Result, Warning, WarningKind};

/// The number in trimmed text whose decimal mark is `decimal`, or NaN if it stands for none.
pub fn formatted_number(text: &str, decimal: char) -> Option<f64> {
    if !text.contains(|c: char| c.is_ascii_digit()) {
        return cell::number(text);
    }
    let bracketed = text.strip_prefix('(').and_then(|inner| inner.strip_suffix(')'));
    let ornament = |c: char| c.is_whitespace() || matches!(c, '$' | '€' | '£' | '¥' | '₹');
    let text = bracketed.unwrap_or(text).trim_matches(ornament);
    let negative = text.strip_prefix(['-', '−']).or(text.strip_suffix('-'));
    let text = negative.or(text.strip_prefix('+')).unwrap_or(text).trim_matches(ornament);
    let percent = text.strip_suffix('%').map(str::trim_end);
    let text = percent.unwrap_or(text);
    let (mantissa, exponent) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
    let exponent = exponent.parse::<i16>().ok()?.checked_sub(2 * i16::from(percent.is_some()))?;
    let (whole, fraction) = mantissa.split_once(decimal).unwrap_or((mantissa, ""));

    let groups: Vec<_> = whole.split([',', '.', '\'', '’', ' ', '\u{a0}', '\u{202f}']).collect();
    let grouped = match groups[..] {
        [first, ref middle @ .., last] => {
            // In India all groups but the last have two digits.
            let even = [2, 3].iter().any(|&size| middle.iter().all(|group| group.len() == size));
            (1..=3).contains(&first.len()) && !first.starts_with('0') && even && last.len() == 3
        }
        _ => true,
    };
    let whole = groups.concat();
    let digits = whole.bytes().chain(fraction.bytes()).all(|byte| byte.is_ascii_digit());
    let sign = if bracketed.is_some() || negative.is_some() { "-" } else { "" };
    format!("{sign}{whole}.{fraction}e{exponent}").parse().ok().filter(|_| grouped && digits)
}

/// A column of text as numbers, with a decimal point and with a decimal comma.
struct Readings {
    point: Option<Vec<f64>>,
    comma: Option<Vec<f64>>,
}

fn read_all(names: &[String], decimal: char) -> Option<Vec<f64>> {
    names.iter().map(|name| formatted_number(name, decimal)).collect()
}

/// Whether a column that parsed as numbers has a point that cannot separate thousands.
fn has_decimal_point(column: &Column) -> bool {
    let Some(numbers) = column.as_numbers().filter(|_| !column.has_decimal_comma()) else {
        return false;
    };
    let mut fractional = (0..numbers.len()).filter(|&row| numbers[row].fract().abs() > 0.0);
    fractional.any(|row| formatted_number(&column.cell(row), ',').is_none())
}

/// What is known of a file's decimal mark, over the parts of it that have been read.
///
/// Unless the mark is given, a column that can be read only one way decides for those such as
/// `1,234`, which can be read both ways.
#[derive(Default)]
pub struct DecimalMarks {
    given: Option<char>,
    commas: bool,
    points: bool,
    /// Where a number such as `1.234` was read with a decimal point, for want of any sign.
    assumed: Option<Error>,
}

impl DecimalMarks {
    /// Nothing is known but what the user said.
    pub fn new(given: Option<char>) -> Self {
        Self { given, ..Self::default() }
    }

    /// Reads the columns of formatted numbers in the next part of the file. With a schema, only
    /// its numbers are read. `more` says whether other parts may follow.
    pub fn read(&mut self, mut table: Table, schema: Option<&Schema>, more: bool) -> Result<Table> {
        if let Some(conformed) = schema.and_then(|schema| schema.conformed_copy(&table)) {
            table = conformed;
        }
        let mut wanted = numbers_of(schema, &table);
        for (column, wanted) in table.columns.iter_mut().zip(&mut wanted) {
            match schema {
                Some(_) if *wanted && column.is_declared_text() => {
                    *column = column.guessed(table.origin.missing_words.as_ref());
                }
                Some(_) => {}
                None => *wanted = column.declared.is_none() && !has_ousted_blank(column),
            }
        }
        let readings = table.columns().iter().map(|column| match &column.values {
            Values::Text(levels) => Readings {
                point: read_all(&levels.names, '.'),
                comma: read_all(&levels.names, ','),
            },
            Values::Numbers(_) => Readings { point: None, comma: None },
        });
        let readings: Vec<_> = readings.collect();
        self.commas |= readings.iter().any(|r| r.comma.is_some() && r.point.is_none())
            || table.columns().iter().any(Column::has_decimal_comma);
        // A typed source's true numbers have no thousands, but the numbers in its text may.
        let reads_text = schema.is_some_and(|schema| !schema.is_format_1());
        let grouped = |column: &Column| {
            let was_text = reads_text && column.value_type == Some(ValueType::Text);
            (!table.origin.typed || was_text) && has_grouping_points(column)
        };
        let grouped: Vec<_> = table.columns().iter().map(grouped).collect();
        let in_doubt =
            self.commas || grouped.contains(&true) || readings.iter().any(|r| r.comma.is_some());
        self.points = self.points
            || readings.iter().any(|r| r.point.is_some() && r.comma.is_none())
            || ((in_doubt || more) && table.columns().iter().any(has_decimal_point));
        let shown = (self.commas != self.points).then_some(if self.commas { ',' } else { '.' });
        let mark = self.given.or(shown);
        if let Some(error) = self.assumed.take_if(|_| mark == Some(',')) {
            return Err(error);
        }
        table.origin.decimal_mark = mark;
        // A few rows may show no mark, and then training's is likelier than the usual one.
        let inherited = mark.is_none() && !self.commas && schema.is_some_and(|s| s.decimal_comma);
        let mark = mark.or(inherited.then_some(','));

        for (at, Readings { point, comma }) in readings.into_iter().enumerate() {
            let column = &table.columns()[at];
            let numbers = match (point, comma, mark) {
                _ if !wanted[at] => None,
                (_, Some(numbers), Some(',')) | (Some(numbers), _, Some('.')) => Some(numbers),
                (Some(point), Some(comma), _) => {
                    table.refuse_if_ambiguous(column, &point, &comma)?;
                    Some(point)
                }
                (None, None, Some(',')) if grouped[at] => read_all(&column.levels().names, ','),
                (None, None, None) if grouped[at] => {
                    let suspect = suggests_thousands(column, table.origin.semicolons);
                    if suspect || (more && self.assumed.is_none()) {
                        let names = &column.levels().names;
                        let both = read_all(names, '.').zip(read_all(names, ','));
                        let doubt = both.map(|(p, c)| table.refuse_if_ambiguous(column, &p, &c));
                        match doubt.and_then(Result::err) {
                            Some(error) if suspect => return Err(error),
                            doubt => self.assumed = self.assumed.take().or(doubt),
                        }
                    }
                    None
                }
                (point, comma, _) => point.or(comma).filter(|_| self.given.is_none()),
            };
            if let Some(numbers) = numbers {
                if inherited
                    && read_all(&column.levels().names, '.').is_some_and(|p| differ(&p, &numbers))
                {
                    let message = format!(
                        "read column {} with a decimal comma, as in training; to read a decimal \
                         point, give --decimal .",
                        quoted(column.name())
                    );
                    table.origin.warnings.push(Warning::new(WarningKind::Data, message));
                }
                table.columns[at].read_levels_as(&numbers);
            }
        }
        if self.commas && self.given.is_none() {
            table.origin.notes.push("numbers have a decimal comma".into());
        }
        Ok(table)
    }
}

/// Whether text has a word such as `NA`, which the user's missing words have made a value.
fn has_ousted_blank(column: &Column) -> bool {
    let Values::Text(levels) = &column.values else { return false };
    let is_blank_word = |name: &String| cell::is_blank_word(name);
    column.missing_words.is_some() && levels.names.iter().any(is_blank_word)
}

fn differ(first: &[f64], second: &[f64]) -> bool {
    first.iter().zip(second).any(|(a, b)| (a - b).abs() > 0.0)
}

/// Whether each column may hold numbers. What a model does not use as one is left as written.
fn numbers_of(schema: Option<&Schema>, table: &Table) -> Vec<bool> {
    let Some((schema, Ok(located))) = schema.map(|schema| (schema, schema.locate(table))) else {
        return vec![true; table.columns().len()];
    };
    let roles = schema.fields().iter().map(|field| &field.role).zip(located);
    let numeric =
        roles.filter(|(role, _)| matches!(role, Role::Number | Role::Binary | Role::Weight));
    let names: HashSet<_> = numeric.filter_map(|(_, column)| column.map(Column::name)).collect();
    table.columns().iter().map(|column| names.contains(column.name())).collect()
}

impl Table {
    pub(super) fn refuse_if_ambiguous(
        &self,
        column: &Column,
        point: &[f64],
        comma: &[f64],
    ) -> Result<()> {
        let levels = column.levels();
        let (point, comma) = (levels.spread(point, 0.0), levels.spread(comma, 0.0));
        let Some(row) = (0..point.len()).find(|&row| (point[row] - comma[row]).abs() > 0.0) else {
            return Ok(());
        };
        let (point, comma) = (point[row], comma[row]);
        let problem =
            format!("can be {point} or {comma}; say which with --decimal . or --decimal ,");
        Err(self.bad_cell(column, row, &problem))
    }
}

/// Whether a column that parsed as numbers has points, and all may separate thousands.
fn has_grouping_points(column: &Column) -> bool {
    // Looking at styles spares printing the cells.
    let styled = column.styles.iter().any(|style| style.decimals() == 3);
    let pointed = |row| column.cell(row).contains('.');
    column.as_numbers().is_some()
        && (styled || !column.spellings.is_empty())
        && !has_decimal_point(column)
        && !column.has_decimal_comma()
        && (0..column.rows()).any(pointed)
}

/// Whether such points are too likely to separate thousands to be taken as decimal points: among
/// semicolons, or where `1.250` stands beside `307`, which no way of printing fractions gives.
pub(super) fn suggests_thousands(column: &Column, semicolons: bool) -> bool {
    let cells =
        || (0..column.rows()).filter(|&row| !column.is_missing(row)).map(|row| column.cell(row));
    let pointed = || cells().filter(|cell| cell.contains('.'));
    let has_bare = || cells().any(|cell| !cell.contains('.') && cell != "0");
    (semicolons && pointed().nth(1).is_some())
        || (pointed().any(|c| c.ends_with('0')) && has_bare())
}
