//! Finds columns of whole numbers that behave like codes, as postal codes and product numbers do.
//!
//! In a quantity, neighbouring values have about the same mix of classes. In a column of codes
//! they differ as much as any two.

use std::collections::{BTreeMap, HashSet};

use super::shares::Supervision;
use crate::compute::random::scramble;
use crate::data::{Encoded, Role};

/// A column with more different values has many. Fewer are learnt well enough as they are.
pub(super) const MANY_VALUES: usize = 32;
/// A longer table is judged by this many rows.
const MOST_ROWS: usize = 100_000;
/// One pair of neighbours counts as at most this many times chance, so that the steps of a
/// quantity, such as an age limit, are no evidence.
const MOST_FROM_ONE_PAIR: f64 = 8.0;
/// Neighbours of one class give no degree of freedom. A quantity without noise has so few that its
/// steps alone would pass the tests below.
const LEAST_DEGREES: f64 = 16.0;
/// The neighbours must differ more than chance by this factor, and by this many standard errors.
const LEAST_RATIO: f64 = 1.2;
const LEAST_STANDARD_ERRORS: f64 = 4.0;
/// Columns tell rows apart if, on average, no more rows than this agree in them.
const MOST_ROWS_ALIKE: usize = 8;

/// The features that are whole numbers in all of `rows`, each with its column's name.
pub(super) fn whole_numbers(
    data: &Encoded,
    rows: impl Iterator<Item = usize> + Clone,
) -> Vec<(String, usize)> {
    if data.schema.first_index().is_some() {
        return Vec::new();
    }
    let used = data.schema.fields().iter().filter(|field| field.role.width() > 0);
    let numbers = used.zip(data.schema.inputs()).filter(|(field, _)| field.role == Role::Number);
    let is_whole = |(_, feature): &(String, usize)| {
        rows.clone().map(|row| data.row(row).get(*feature)).all(|x| x.is_nan() || x.fract() == 0.0)
    };
    numbers.map(|(_, (name, span))| (name, span.start)).filter(is_whole).collect()
}

/// The features that behave like codes in these rows, each with its column's name.
pub(crate) fn code_columns(
    data: &Encoded,
    rows: &[usize],
    labels: Supervision,
) -> Vec<(String, usize)> {
    let mut rows = Vec::from_iter(rows.iter().copied().filter(|&row| labels.weight(row) > 0.0));
    // Copies of a row, and the rows of a group, agree on the class whatever the column means.
    let unit = |&row: &usize| labels.groups.map_or(row, |groups| groups[row] as usize);
    rows.sort_by_key(unit);
    rows.dedup_by_key(|row| unit(row));
    let sample = rows.iter().copied().step_by(rows.len().div_ceil(MOST_ROWS).max(1));
    let mut columns = whole_numbers(data, sample.clone());
    columns.retain(|&(_, feature)| {
        let cell = |row: usize| Cell {
            value: data.row(row).get(feature) as i64,
            class: labels.codes[row],
            row,
        };
        let present = sample.clone().filter(|&row| !data.row(row).get(feature).is_nan());
        let mut cells = Vec::from_iter(present.map(cell));
        cells.sort_unstable();
        neighbours_differ(&cells) && neighbours_differ(&without_repeats(cells, data, feature))
    });
    columns
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Cell {
    value: i64,
    class: u32,
    row: usize,
}

/// Leaves out the rows that repeat an earlier one, which would make any column look like codes.
/// Where the other columns hardly tell rows apart, equal rows are separate cases, and stay.
fn without_repeats(cells: Vec<Cell>, data: &Encoded, feature: usize) -> Vec<Cell> {
    let other_columns = |cell: &Cell| {
        let mut hash = 0;
        data.row(cell.row).for_each_nonzero(|at, value| {
            if at != feature {
                hash = scramble(scramble(hash ^ at as u64) ^ value.to_bits());
            }
        });
        hash
    };
    let hashes = Vec::from_iter(cells.iter().map(other_columns));
    if hashes.iter().collect::<HashSet<_>>().len() * MOST_ROWS_ALIKE < cells.len() {
        return cells;
    }
    let mut seen = HashSet::new();
    let is_new = |(cell, hash): &(Cell, u64)| seen.insert((cell.value, cell.class, *hash));
    cells.into_iter().zip(hashes).filter(is_new).map(|(cell, _)| cell).collect()
}

/// Sums Pearson's χ² over the pairs of neighbouring values. `cells` are sorted.
fn neighbours_differ(cells: &[Cell]) -> bool {
    let values = Vec::from_iter(cells.chunk_by(|a, b| a.value == b.value));
    if values.len() <= MANY_VALUES {
        return false;
    }
    let mut statistic = 0.0;
    let mut degrees = 0.0;
    for pair in values.windows(2).filter(|pair| pair[0].len() + pair[1].len() > 2) {
        let (chi_square, pair_degrees) = compare(pair[0], pair[1]);
        statistic += chi_square.min(MOST_FROM_ONE_PAIR * pair_degrees);
        degrees += pair_degrees;
    }
    // Each value is in two pairs, which raises the variance of the sum from 2 to 3 a degree.
    degrees >= LEAST_DEGREES
        && statistic > LEAST_RATIO * degrees
        && statistic - degrees > LEAST_STANDARD_ERRORS * (3.0 * degrees).sqrt()
}

/// χ² between two values' classes, scaled so that by chance its mean is exactly the degrees of
/// freedom, however few the rows are; and those degrees.
fn compare(first: &[Cell], second: &[Cell]) -> (f64, f64) {
    let mut counts = BTreeMap::<u32, [f64; 2]>::new();
    for (side, cells) in [first, second].into_iter().enumerate() {
        for class in cells.chunk_by(|a, b| a.class == b.class) {
            counts.entry(class[0].class).or_default()[side] = class.len() as f64;
        }
    }
    let sizes = [first.len() as f64, second.len() as f64];
    let total = sizes[0] + sizes[1];
    let term = |&[a, b]: &[f64; 2]| (a * sizes[1] - b * sizes[0]).powi(2) / (a + b);
    let chi_square = counts.values().map(term).sum::<f64>() / (sizes[0] * sizes[1]);
    (chi_square * (total - 1.0) / total, counts.len() as f64 - 1.0)
}
