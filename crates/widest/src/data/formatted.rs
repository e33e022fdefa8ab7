//! Numbers as spreadsheets show them: `0,25`, `1,234.50`, `$12`, `(3)` and `40%`.

use super::column::Values;
use super::{Column, Table};
use crate::Result;
use crate::data::cell;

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
    let Some(numbers) = column.as_numbers() else { return false };
    let mut fractional = (0..numbers.len()).filter(|&row| numbers[row].fract().abs() > 0.0);
    fractional.any(|row| formatted_number(&column.cell(row), ',').is_none())
}

impl Table {
    /// Reads the columns of formatted numbers. Unless `decimal` is given, a column that can be
    /// read only one way decides for those such as `1,234`, which can be read both ways.
    #[doc(hidden)]
    pub fn with_formatted_numbers(mut self, decimal: Option<char>) -> Result<Self> {
        let readings = self.columns().iter().map(|column| match &column.values {
            Values::Text(levels) => Readings {
                point: read_all(&levels.names, '.'),
                comma: read_all(&levels.names, ','),
            },
            Values::Numbers(_) => Readings { point: None, comma: None },
        });
        let readings: Vec<_> = readings.collect();
        let commas = readings.iter().any(|r| r.comma.is_some() && r.point.is_none());
        let points = readings.iter().any(|r| r.point.is_some() && r.comma.is_none())
            || self.columns().iter().any(has_decimal_point);
        let mark = decimal.or((commas != points).then_some(if commas { ',' } else { '.' }));

        for (at, Readings { point, comma }) in readings.into_iter().enumerate() {
            let column = &self.columns()[at];
            let numbers = match (point, comma, mark) {
                (_, Some(numbers), Some(',')) | (Some(numbers), _, Some('.')) => Some(numbers),
                (Some(point), Some(comma), _) => {
                    self.refuse_if_ambiguous(column, &point, &comma)?;
                    Some(point)
                }
                (None, None, Some(',')) if has_grouping_points(column) => {
                    read_all(&column.levels().names, ',')
                }
                (point, comma, _) => point.or(comma).filter(|_| decimal.is_none()),
            };
            if let Some(numbers) = numbers {
                self.columns[at].read_levels_as(&numbers);
            }
        }
        if commas && decimal.is_none() {
            self.origin.notes.push("numbers have a decimal comma".into());
        }
        Ok(self)
    }

    fn refuse_if_ambiguous(&self, column: &Column, point: &[f64], comma: &[f64]) -> Result<()> {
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
    let pointed = |row| column.cell(row).contains('.');
    column.as_numbers().is_some() && !has_decimal_point(column) && (0..column.rows()).any(pointed)
}
