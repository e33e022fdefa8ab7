//! From the contributions of many rows to what drives a model, in the columns' own units.

use std::collections::BTreeMap;
use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::Matrix;
use crate::compute::Order;
use crate::data::date::shown;
use crate::data::{Encoded, Role};
use crate::wording::four_digits;

/// A curve has at most this many points, each of this many rows where there are enough.
const MOST_POINTS: usize = 10;
const ROWS_A_POINT: usize = 30;

/// A category or a word is shown from this share of the rows up, and from two rows.
const LEAST_SHARE: f64 = 0.02;

/// A curve rises or falls if it correlates with the order of its points by this much.
const LEAST_CORRELATION: f64 = 0.8;

/// How one column moves a model's answers.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Driver {
    /// Its name.
    pub column: String,
    /// The mean size of its contributions.
    pub importance: f64,
    /// The values that speak most for the explained class, such as `below 12` or `Monthly`. There
    /// are none where rows are explained for different classes.
    pub raises: Option<String>,
    /// The values that speak most against it.
    pub lowers: Option<String>,
    /// The mean contribution by value.
    pub curve: Vec<Effect>,
}

/// A column's mean contribution where it has some values.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Effect {
    /// The values in words: a range, a category, a word, or `(blank)`.
    pub label: String,
    /// Their median, if they are plain numbers.
    pub value: Option<f64>,
    /// The share of the rows that have them.
    pub share: f64,
    /// The mean contribution in those rows.
    pub contribution: f64,
}

/// The `most` columns with the largest contributions, largest first. `inputs` has the position
/// among the schema's inputs of each column of `contributions`. They have curves if all rows are
/// explained for one class.
pub(super) fn drivers(
    table: &Encoded,
    contributions: &Matrix,
    inputs: &[usize],
    is_one_class: bool,
    most: usize,
) -> Vec<Driver> {
    let mut sizes = vec![0.0; inputs.len()];
    for row in 0..table.rows() {
        let each = sizes.iter_mut().zip(contributions.row(row));
        each.for_each(|(size, value)| *size += value.abs() / table.rows() as f64);
    }
    let mut order = Vec::from_iter((0..inputs.len()).filter(|&at| sizes[at].is_normal()));
    order.order_by(|&a, &b| sizes[b].total_cmp(&sizes[a]));
    let (names, fields) = (table.schema.inputs(), table.schema.input_fields());
    let driver = |at: usize| {
        let (column, span) = names[inputs[at]].clone();
        let mut driver =
            Driver { column, importance: sizes[at], raises: None, lowers: None, curve: Vec::new() };
        if is_one_class {
            let role = fields.get(inputs[at]).map_or(&Role::Number, |field| &field.role);
            Column { table, span, role, contributions: contributions.column(at) }
                .describe(&mut driver);
        }
        driver
    };
    order.into_iter().take(most).map(driver).collect()
}

struct Column<'a> {
    table: &'a Encoded,
    span: Range<usize>,
    role: &'a Role,
    contributions: Vec<f64>,
}

impl Column<'_> {
    fn describe(&self, driver: &mut Driver) {
        let trend;
        (driver.curve, trend) = match self.role {
            Role::Category { levels, .. } => (self.by_level(levels.names()), None),
            Role::Text { words } => (self.by_level(words), None),
            _ => self.by_number(),
        };
        let effects = || driver.curve.iter();
        let by_size = |a: &&Effect, b: &&Effect| a.contribution.total_cmp(&b.contribution);
        let label = |effect: Option<&Effect>| effect.map(|effect| effect.label.clone());
        if driver.curve.len() > 1 {
            let extremes = [label(effects().max_by(by_size)), label(effects().min_by(by_size))];
            let of_blank = |label: &Option<String>| label.as_deref() == Some("(blank)");
            let trend = trend.filter(|_| !extremes.iter().any(of_blank));
            [driver.raises, driver.lowers] = trend.map_or(extremes, |sides| sides.map(Some));
        }
    }

    fn effect(&self, label: String, value: Option<f64>, rows: &[usize]) -> Effect {
        let sum: f64 = rows.iter().map(|&row| self.contributions[row]).sum();
        let share = rows.len() as f64 / self.table.rows() as f64;
        Effect { label, value, share, contribution: sum / rows.len() as f64 }
    }

    /// For the categories or words that move the answer most, from the highest contribution down.
    fn by_level(&self, names: &[String]) -> Vec<Effect> {
        let mut rows_of = BTreeMap::<usize, Vec<usize>>::new();
        for row in 0..self.table.rows() {
            let mut add = |level: usize| rows_of.entry(level).or_default().push(row);
            // Two categories share one feature, which is a half for neither.
            if self.span.len() < names.len() {
                let value = self.table.row(row).get(self.span.start);
                add(if value == 0.5 { names.len() } else { value as usize });
                continue;
            }
            self.table.row(row).for_each_nonzero(|feature, _| {
                self.span.contains(&feature).then(|| add(feature - self.span.start));
            });
        }
        let least = (LEAST_SHARE * self.table.rows() as f64).max(2.0);
        let common = rows_of.into_iter().filter(|(_, rows)| rows.len() as f64 >= least);
        let mut effects = Vec::from_iter(common.map(|(level, rows)| {
            self.effect(names.get(level).map_or("(blank)", String::as_str).into(), None, &rows)
        }));
        effects.order_by(|a, b| b.contribution.total_cmp(&a.contribution));
        if effects.len() > MOST_POINTS {
            effects.drain(MOST_POINTS / 2..effects.len() - MOST_POINTS / 2);
        }
        effects
    }

    /// For ranges of about equally many rows and, if the curve has a simple shape, the part of it
    /// that raises the answer and the part that lowers it.
    fn by_number(&self) -> (Vec<Effect>, Option<[String; 2]>) {
        let value = |row: usize| self.table.row(row).get(self.span.start);
        let (blank, mut rows): (Vec<_>, Vec<_>) =
            (0..self.table.rows()).partition(|&row| value(row).is_nan());
        rows.order_by(|&a, &b| value(a).total_cmp(&value(b)));
        let size = rows.len() / (rows.len() / ROWS_A_POINT).clamp(2, MOST_POINTS);
        let mut bins: Vec<Vec<usize>> = Vec::new();
        for equal in rows.chunk_by(|&a, &b| value(a) == value(b)) {
            match bins.last_mut().filter(|last| last.len() < size && equal.len() < size) {
                Some(last) => last.extend(equal),
                None => bins.push(equal.into()),
            }
        }
        let is_moment = matches!(self.role, Role::Date { .. } | Role::Time);
        let in_words = |row: usize| match is_moment {
            true => shown(value(row), *self.role == Role::Time),
            false => four_digits(value(row)).to_string(),
        };
        let mut effects = Vec::from_iter(bins.iter().map(|bin| {
            let [low, high] = [bin[0], bin[bin.len() - 1]].map(in_words);
            let label = if low == high { low } else { format!("{low} to {high}") };
            self.effect(label, (!is_moment).then(|| value(bin[bin.len() / 2])), bin)
        }));

        let correlation = correlation_with_order(&effects);
        let has_trend = correlation.abs() >= LEAST_CORRELATION
            && effects.iter().any(|e| e.label.contains(" to "));
        let mean = self.effect(String::new(), None, &rows).contribution;
        let is_past = |effect: &Effect| (effect.contribution - mean) * correlation > 0.0;
        let turn = effects.iter().position(is_past).filter(|&turn| has_trend && turn > 0);
        let trend = turn.map(|turn| {
            let edge = in_words(bins[turn][0]);
            let [low, high] = [format!("below {edge}"), format!("from {edge} up")];
            if correlation > 0.0 { [high, low] } else { [low, high] }
        });
        let bend = bend(&effects, mean).map(|(middle, ends_raise)| {
            let last = &bins[middle.end - 1];
            let [low, high] = [bins[middle.start][0], last[last.len() - 1]].map(in_words);
            match ends_raise {
                true => [format!("outside {low} to {high}"), "inside".into()],
                false => [format!("{low} to {high}"), "outside that".into()],
            }
        });
        let trend = trend.or(bend);
        effects.extend((blank.len() > 1).then(|| self.effect("(blank)".into(), None, &blank)));
        (effects, trend)
    }
}

/// If the curve crosses its `mean` just twice, as a U or an arch does: the effects between the
/// crossings, and whether the ends are the higher.
fn bend(effects: &[Effect], mean: f64) -> Option<(Range<usize>, bool)> {
    let is_above = |effect: &Effect| effect.contribution > mean;
    let runs = Vec::from_iter(effects.chunk_by(|a, b| is_above(a) == is_above(b)));
    let [first, middle, _] = runs[..] else { return None };
    Some((first.len()..first.len() + middle.len(), is_above(&first[0])))
}

/// Weighted by the effects' rows. It is NaN for fewer than two.
fn correlation_with_order(effects: &[Effect]) -> f64 {
    let total: f64 = effects.iter().map(|effect| effect.share).sum();
    let mean = |of: &dyn Fn(f64, f64) -> f64| {
        let terms =
            effects.iter().enumerate().map(|(at, e)| e.share * of(at as f64, e.contribution));
        terms.sum::<f64>() / total
    };
    let (x_mean, y_mean) = (mean(&|x, _| x), mean(&|_, y| y));
    let spreads = mean(&|x, _| (x - x_mean).powi(2)) * mean(&|_, y| (y - y_mean).powi(2));
    mean(&|x, y| (x - x_mean) * (y - y_mean)) / spreads.sqrt()
}
