//! Cells of a few hundred nearby points. A scan skips those whose boxes are too far.

use super::distance::{Norm, term};
use super::projection::write_centred;
use crate::Features;
use crate::compute::simd::{Level, dispatch};

/// The most points in a cell.
const CELL: usize = 512;
/// The points from which a cut is chosen.
const SAMPLE: usize = 48;
/// Queries whose lower bounds are found together.
const ACROSS: usize = 16;

/// In more columns, a few cuts make no box small.
pub(super) fn suit(points: usize, columns: usize) -> bool {
    points >= 8 * CELL && columns <= 128
}

/// Divides the points, which are the given `rows`. Each cut is at the mean of the column that
/// varies most, which parts the values of a one-hot column where a median would not.
pub(super) fn divide(features: &Features, rows: &[usize]) -> Vec<Vec<u32>> {
    let mut open = vec![Vec::from_iter(0..rows.len() as u32)];
    let mut cells = Vec::new();
    while let Some(points) = open.pop() {
        if points.len() <= CELL {
            cells.push(points);
            continue;
        }
        let sample = points.iter().step_by(points.len() / SAMPLE).map(|&at| rows[at as usize]);
        let (column, mean) = most_varied(features, &Vec::from_iter(sample));
        let value = |&point: &u32| (features.row(rows[point as usize]).get(column), point);
        let mut valued = Vec::from_iter(points.iter().map(value));
        let below = valued.iter().filter(|(value, _)| *value <= mean).count();
        // Neither side is tiny, which bounds the depth.
        let least = (points.len() / 32).max(CELL / 8);
        let cut = below.clamp(least, points.len() - least);
        valued.select_nth_unstable_by(cut, |a, b| a.0.total_cmp(&b.0));
        let (low, high) = valued.split_at(cut);
        open.extend([high, low].map(|side| Vec::from_iter(side.iter().map(|(_, point)| *point))));
    }
    cells
}

/// The column of the largest variance, and its mean.
fn most_varied(features: &Features, rows: &[usize]) -> (usize, f64) {
    let width = features.columns();
    let origin = Vec::from_iter((0..width).map(|column| features.row(rows[0]).get(column)));
    let mut sums = vec![(0.0, 0.0); width];
    let mut values = vec![0.0; width];
    for &row in rows {
        write_centred(features.row(row), &origin, &mut values);
        for ((sum, squares), value) in sums.iter_mut().zip(&values) {
            *sum += value;
            *squares += value * value;
        }
    }
    let count = rows.len() as f64;
    let spread = |column: &usize| sums[*column].1 - sums[*column].0.powi(2) / count;
    let column = (0..width).max_by(|a, b| spread(a).total_cmp(&spread(b))).unwrap_or(0);
    (column, origin[column] + sums[column].0 / count)
}

/// The lowest and the highest value in each column.
pub(super) struct BoundingBox(Vec<[f64; 2]>);

impl BoundingBox {
    pub(super) fn around(features: &Features, rows: &[usize]) -> Self {
        let mut sides = vec![[f64::INFINITY, f64::NEG_INFINITY]; features.columns()];
        let zeros = vec![0.0; sides.len()];
        let mut values = vec![0.0; sides.len()];
        for &row in rows {
            write_centred(features.row(row), &zeros, &mut values);
            for ([low, high], &value) in sides.iter_mut().zip(&values) {
                *low = if value < *low { value } else { *low };
                *high = if value > *high { value } else { *high };
            }
        }
        Self(sides)
    }
}

/// Queries across SIMD lanes.
pub(super) struct PackedQueries {
    /// Group by group, then column by column.
    values: Vec<[f64; ACROSS]>,
    norm: Norm,
    level: Level,
}

impl PackedQueries {
    /// The `rows`, in the columns that boxes `like` this one have.
    pub(super) fn new(
        features: &Features,
        rows: &[usize],
        like: &BoundingBox,
        norm: Norm,
        level: Level,
    ) -> Self {
        let width = like.0.len();
        let mut values = vec![[0.0; ACROSS]; rows.len().div_ceil(ACROSS) * width];
        for (group, rows) in values.chunks_exact_mut(width).zip(rows.chunks(ACROSS)) {
            for (lane, &row) in rows.iter().enumerate() {
                features.row(row).for_each_nonzero(|column, value| {
                    group.get_mut(column).into_iter().for_each(|lanes| lanes[lane] = value);
                });
            }
        }
        Self { values, norm, level }
    }

    /// Writes the reduced distance from each query to a box, and some more for spare lanes.
    pub(super) fn lower_bounds(&self, bounds: &BoundingBox, out: &mut Vec<f64>) {
        out.clear();
        match self.norm {
            Norm::Manhattan => dispatch!(self.level, |_simd| self.append::<true>(bounds, out)),
            _ => dispatch!(self.level, |_simd| self.append::<false>(bounds, out)),
        }
    }

    #[inline(always)]
    fn append<const ABSOLUTE: bool>(&self, BoundingBox(sides): &BoundingBox, out: &mut Vec<f64>) {
        for group in self.values.chunks_exact(sides.len()) {
            let mut sums = [0.0; ACROSS];
            for (values, &side) in group.iter().zip(sides) {
                for lane in 0..ACROSS {
                    sums[lane] += term::<ABSOLUTE>(gap_to_interval(values[lane], side));
                }
            }
            out.extend_from_slice(&sums);
        }
    }
}

/// How far a value lies outside a box's side.
#[inline(always)]
pub(super) fn gap_to_interval(value: f64, [low, high]: [f64; 2]) -> f64 {
    let raised = if value > low { value } else { low };
    value - if raised < high { raised } else { high }
}
