//! A rising curve for each column, which puts the columns on one scale and then weights them.
//!
//! A number becomes mostly its rank, so that neither its unit nor a long tail decides a distance.
//! Every curve takes 0 to 0, which keeps sparse rows sparse.

use std::collections::BTreeMap;

use crate::error::ensure;
use crate::learn::{Record, Stored};
use crate::{Features, Result};

/// The curves are fitted to as many rows as hold this many non-zeros.
const MOST_VALUES: usize = 1 << 20;
/// A curve is straight between these many even steps in rank.
const SEGMENTS: usize = 16;
/// What a standard deviation adds to a rank, which spans 1. It keeps the gaps between far values.
const LINEAR_PART: f64 = 0.2;
/// Numbers with a smaller share of non-zeros are such as word counts, and stay as they are.
const SPARSE_SHARE: f64 = 0.1;

/// A line through points, level before the first and after the last.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Curve {
    /// The column that it reads.
    pub column: usize,
    /// Rising.
    pub xs: Vec<f64>,
    /// The height at each of `xs`.
    pub ys: Vec<f64>,
}

impl Curve {
    #[inline]
    fn at(&self, x: f64) -> f64 {
        let above = self.xs.partition_point(|&knot| knot <= x);
        if above == 0 || above == self.xs.len() {
            return self.ys[above.saturating_sub(1)];
        }
        let below = above - 1;
        // Halving is exact, and keeps the difference of any two numbers finite.
        let along =
            (0.5 * x - 0.5 * self.xs[below]) / (0.5 * self.xs[above] - 0.5 * self.xs[below]);
        self.ys[below] + along.min(1.0) * (self.ys[above] - self.ys[below])
    }

    /// `sorted` has all of a column's values, and more than one.
    fn of_ranks(column: usize, sorted: &[f64]) -> Self {
        let quantiles = |values: &[f64], steps: usize| {
            Vec::from_iter((0..=steps).map(|step| values[(values.len() - 1) * step / steps]))
        };
        let mut xs = quantiles(sorted, SEGMENTS);
        xs.dedup();
        // Where nearly all rows have one value, the others still need some points.
        if xs.len() <= SEGMENTS / 4 {
            let median = sorted[sorted.len() / 2];
            xs.extend(quantiles(
                &Vec::from_iter(sorted.iter().copied().filter(|&x| x != median)),
                4,
            ));
            xs.sort_unstable_by(f64::total_cmp);
            xs.dedup();
        }
        let magnitude = sorted[sorted.len() - 1].max(-sorted[0]);
        let deviation = variance(sorted.iter().map(|x| x / magnitude), sorted.len()).sqrt();
        let height = |&x: &f64| {
            let ends = sorted.partition_point(|&v| v < x) + sorted.partition_point(|&v| v <= x);
            let rank = ends as f64 / (2 * sorted.len()) as f64;
            rank + LINEAR_PART * (x / magnitude - xs[0] / magnitude) / deviation.max(f64::EPSILON)
        };
        Self { column, ys: xs.iter().map(height).collect(), xs }
    }
}

/// Of `count` values, of which `values` leaves out only zeros.
fn variance(values: impl ExactSizeIterator<Item = f64> + Clone, count: usize) -> f64 {
    let mean = values.clone().sum::<f64>() / count as f64;
    let of_zeros = (count - values.len()) as f64 * mean * mean;
    (values.map(|value| (value - mean).powi(2)).sum::<f64>() + of_zeros) / count as f64
}

/// The curves of the columns that vary. They are the features that the kernel sees.
#[derive(Clone, Debug)]
pub(super) struct Curves {
    /// By rising column.
    pub(super) curves: Vec<Curve>,
    /// The number of columns in the data.
    pub(super) columns: usize,
}

impl Curves {
    /// The curves for `rows`, which are in a random order, and the variance of each.
    pub(super) fn fit(features: &Features, rows: &[usize]) -> (Self, Vec<f64>) {
        let mut by_column = BTreeMap::<usize, Vec<f64>>::new();
        let mut stored = 0;
        let mut count = 0;
        while count < rows.len() && (stored < MOST_VALUES || count < 2 * SEGMENTS) {
            features.row(rows[count]).for_each_nonzero(|column, value| {
                by_column.entry(column).or_default().push(value);
                stored += 1;
            });
            count += 1;
        }
        by_column.values_mut().for_each(|values| values.sort_unstable_by(f64::total_cmp));
        let levels = |values: &[f64]| {
            values.chunk_by(|a, b| a == b).count() + usize::from(values.len() < count)
        };
        by_column.retain(|_, values| levels(values) > 1);
        let numbers = Vec::from_iter(by_column.values().filter(|values| levels(values) > 2));
        let nonzeros: usize = numbers.iter().map(|values| values.len()).sum();
        let are_sparse = (nonzeros as f64) < SPARSE_SHARE * (numbers.len() * count) as f64;

        // A sparse column has few values, and a new row's often lies beyond them. Were its curve
        // level there, new rows would be shorter than those that the calibration saw.
        let is_sparse = |values: &[f64]| are_sparse && 2 * values.len() < count;
        let of_sparse = by_column.values().filter(|values| is_sparse(values)).flatten();
        let sparse_ends = of_sparse.fold([0.0f64; 2], |[low, high], &x| [low.min(x), high.max(x)]);

        let mut curves = Vec::new();
        let mut variances = Vec::new();
        for (&column, values) in &by_column {
            let has_zero = values.len() < count;
            let mut ends = [values[0], values[values.len() - 1]];
            if has_zero {
                ends = [ends[0].min(0.0), ends[1].max(0.0)];
            }
            let mut curve = if is_sparse(values) {
                let scale = ends[1].max(-ends[0]).max(1.0);
                let ends = [0, 1].map(|side| sparse_ends[side].clamp(-scale, scale));
                Curve { column, xs: ends.into(), ys: ends.map(|end| end / scale).into() }
            } else if levels(values) == 2 {
                Curve { column, xs: ends.into(), ys: vec![0.0, 1.0] }
            } else {
                let (negative, positive) = values.split_at(values.partition_point(|&x| x < 0.0));
                Curve::of_ranks(
                    column,
                    &[negative, &vec![0.0; count - values.len()], positive].concat(),
                )
            };
            let at_zero = curve.at(0.0);
            curve.ys.iter_mut().for_each(|y| *y -= at_zero);
            variances.push(variance(values.iter().map(|&x| curve.at(x)), count));
            curves.push(curve);
        }
        // A kernel needs a feature, even where no column varies.
        if curves.is_empty() {
            curves.push(Curve { column: 0, xs: vec![0.0, 1.0], ys: vec![0.0; 2] });
            variances.push(0.0);
        }
        (Self { curves, columns: features.columns() }, variances)
    }

    /// Multiplies each curve by its weight.
    pub(super) fn weighted(mut self, weights: &[f64]) -> Self {
        for (curve, weight) in self.curves.iter_mut().zip(weights) {
            curve.ys.iter_mut().for_each(|y| *y *= weight);
        }
        self
    }

    /// A feature for each curve, on these rows.
    pub(super) fn apply(&self, features: &Features, rows: &[usize]) -> Result<Features<'static>> {
        let width = self.curves.len();
        collect_rows(rows, width, features.is_sparse(), |row, put| {
            let mut next = 0;
            features.row(row).for_each_nonzero(|column, value| {
                if self.curves.get(next).is_some_and(|curve| curve.column < column) {
                    next += self.curves[next..].partition_point(|curve| curve.column < column);
                }
                if let Some(curve) = self.curves.get(next).filter(|curve| curve.column == column) {
                    put(next, curve.at(value));
                    next += 1;
                }
            });
        })
    }
}

/// These rows, with each column multiplied by its weight.
pub(super) fn scaled(
    features: &Features,
    rows: &[usize],
    weights: &[f64],
) -> Result<Features<'static>> {
    collect_rows(rows, weights.len(), features.is_sparse(), |row, put| {
        features.row(row).for_each_nonzero(|column, value| put(column, value * weights[column]));
    })
}

/// Features from `fill(row, put)`, which puts a row's (column, value) entries by rising column.
fn collect_rows(
    rows: &[usize],
    width: usize,
    sparse: bool,
    fill: impl Fn(usize, &mut dyn FnMut(usize, f64)),
) -> Result<Features<'static>> {
    if !sparse {
        let mut values = vec![0.0; rows.len() * width];
        for (&row, out) in rows.iter().zip(values.chunks_exact_mut(width)) {
            fill(row, &mut |column, value| out[column] = value);
        }
        return Features::dense(values, width);
    }
    let (mut starts, mut indices, mut values) = (vec![0], Vec::new(), Vec::new());
    for &row in rows {
        fill(row, &mut |column, value| {
            indices.push(column as u32);
            values.push(value);
        });
        starts.push(values.len());
    }
    Features::sparse(starts, indices, values, width)
}

impl Stored for Curves {
    fn to_record(&self) -> Result<Record> {
        let mut record = Record::default();
        let each =
            |of: fn(&Curve) -> usize| Vec::from_iter(self.curves.iter().map(|c| of(c) as u32));
        record.put("columns", self.columns);
        record.put_array("read", each(|curve| curve.column));
        record.put_array("points", each(|curve| curve.xs.len()));
        record.put_array("xs", Vec::from_iter(self.curves.iter().flat_map(|c| c.xs.clone())));
        record.put_array("ys", Vec::from_iter(self.curves.iter().flat_map(|c| c.ys.clone())));
        Ok(record)
    }

    fn from_record(mut record: Record) -> Result<Self> {
        let columns: usize = record.take("columns")?;
        let read: Vec<u32> = record.take_array("read")?;
        let points: Vec<u32> = record.take_array("points")?;
        let xs: Vec<f64> = record.take_array("xs")?;
        let ys: Vec<f64> = record.take_array("ys")?;
        let is_whole = read.len() == points.len()
            && read.is_sorted_by(|a, b| a < b)
            && read.last().is_some_and(|&last| (last as usize) < columns)
            && points.iter().all(|&count| (2..=2 * SEGMENTS as u32).contains(&count))
            && points.iter().map(|&count| count as usize).sum::<usize>() == xs.len()
            && xs.len() == ys.len()
            && xs.iter().chain(&ys).all(|value| value.is_finite());
        ensure!(is_whole, Model, "its columns' curves are damaged");
        let mut end = 0;
        let curve = |(&column, &count): (&u32, &u32)| {
            let span = end..end + count as usize;
            end = span.end;
            Curve { column: column as usize, xs: xs[span.clone()].into(), ys: ys[span].into() }
        };
        let curves = Vec::from_iter(read.iter().zip(&points).map(curve));
        let rise = curves.iter().all(|curve| curve.xs.is_sorted_by(|a, b| a < b));
        ensure!(rise, Model, "its columns' curves are out of order");
        Ok(Self { curves, columns })
    }
}
