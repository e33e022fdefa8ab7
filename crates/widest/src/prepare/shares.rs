//! Target encoding: each category becomes the shares of the classes among its rows (Micci-Barreca,
//! 2001).

use crate::compute::Order;
use crate::compute::random::scramble;

/// A training row gets the shares of the rows outside its fold.
const FOLDS: usize = 5;
/// With more classes, only the commonest get a feature.
const MOST_CLASSES: usize = 10;
/// Bounds on how many rows of the overall shares each category is smoothed with.
const SMOOTHING: (f64, f64) = (1.0, 1e4);
/// Makes a column that says much about the class vary about as much as a scaled number.
const GAIN: f64 = 2.0;

/// The labels of a training table, by row.
#[derive(Clone, Copy)]
pub(crate) struct Supervision<'a> {
    pub(crate) codes: &'a [u32],
    pub(crate) class_count: usize,
    pub(crate) weights: Option<&'a [f64]>,
    /// The weight of an ordinary row.
    pub(crate) weight_unit: f64,
    pub(crate) groups: Option<&'a [u32]>,
}

impl Supervision<'_> {
    /// In ordinary rows.
    pub(super) fn weight(&self, row: usize) -> f64 {
        self.weights.map_or(1.0, |weights| weights[row] / self.weight_unit)
    }

    /// A group's rows share a fold, and so do the copies of a row in a resample.
    fn fold(&self, row: usize) -> usize {
        let unit = self.groups.map_or(row as u64, |groups| groups[row].into());
        (scramble(unit) % FOLDS as u64) as usize
    }

    /// The classes that get a feature. Of two, the second says all.
    pub(super) fn encoded_classes(&self, rows: &[usize]) -> Vec<usize> {
        let mut totals = vec![0.0; self.class_count];
        rows.iter().for_each(|&row| totals[self.codes[row] as usize] += self.weight(row));
        let mut classes = Vec::from_iter((0..self.class_count).filter(|&at| totals[at] > 0.0));
        if classes.len() <= 2 {
            return classes.into_iter().skip(1).collect();
        }
        classes.order_by(|&a, &b| totals[b].total_cmp(&totals[a]));
        classes.truncate(MOST_CLASSES);
        classes.sort_unstable();
        classes
    }
}

/// One column's categories in some training rows.
pub(super) struct Categorised<'a> {
    pub(super) labels: Supervision<'a>,
    pub(super) rows: &'a [usize],
    /// The category of each of `rows`. The last, `key_count - 1`, is for the unknown.
    pub(super) keys: Vec<usize>,
    pub(super) key_count: usize,
    pub(super) classes: &'a [usize],
}

impl Categorised<'_> {
    /// The features of each category, for rows that training has not seen.
    pub(super) fn table(&self) -> Vec<f64> {
        self.table_without(None)
    }

    /// The features of each of the training rows, from the rows outside its fold. A row's own label
    /// would make the column look far better in training than it is.
    pub(super) fn out_of_fold(&self) -> Vec<f64> {
        let tables = Vec::from_iter((0..FOLDS).map(|fold| self.table_without(Some(fold))));
        let width = self.classes.len();
        let of_row = |(&row, &key): (&usize, &usize)| {
            tables[self.labels.fold(row)][key * width..][..width].iter().copied()
        };
        self.rows.iter().zip(&self.keys).flat_map(of_row).collect()
    }

    /// Each category's smoothed share of each class, less the overall share, in units of the
    /// class's standard deviation. A category without rows therefore gets 0.
    fn table_without(&self, fold: Option<usize>) -> Vec<f64> {
        let width = self.classes.len();
        let mut sizes = vec![0.0; self.key_count];
        let mut hits = vec![vec![0.0; self.key_count]; width];
        for (&row, &key) in self.rows.iter().zip(&self.keys) {
            if fold == Some(self.labels.fold(row)) || key + 1 == self.key_count {
                continue;
            }
            let weight = self.labels.weight(row);
            sizes[key] += weight;
            if let Ok(at) = self.classes.binary_search(&(self.labels.codes[row] as usize)) {
                hits[at][key] += weight;
            }
        }
        let total: f64 = sizes.iter().sum();
        let mut table = vec![0.0; self.key_count * width];
        for (at, hits) in hits.iter().enumerate() {
            let overall = hits.iter().sum::<f64>() / total;
            let variance = overall * (1.0 - overall);
            if variance.is_nan() || variance < 1e-12 {
                continue;
            }
            let smoothing = smoothing(&sizes, hits, overall);
            for (key, (size, hits)) in sizes.iter().zip(hits).enumerate() {
                let excess = (hits - size * overall) / (size + smoothing);
                table[key * width + at] = GAIN * excess / variance.sqrt();
            }
        }
        table
    }
}

/// The variance within categories over that between them, by the method of moments. It is large
/// where the categories differ by no more than chance, which then shrinks their shares to nothing.
fn smoothing(sizes: &[f64], hits: &[f64], overall: f64) -> f64 {
    let used = || sizes.iter().zip(hits).filter(|(size, _)| **size > 0.0);
    let total: f64 = sizes.iter().sum();
    let squares: f64 = used().map(|(size, hits)| (hits - size * overall).powi(2) / size).sum();
    let chi_square = squares / (overall * (1.0 - overall));
    let degrees = used().count() as f64 - 1.0;
    let concentration = sizes.iter().map(|size| size * size).sum::<f64>() / total;
    let share_between = (chi_square - degrees) / (total - concentration - degrees);
    match chi_square > degrees && share_between > 0.0 {
        true => (1.0 / share_between - 1.0).clamp(SMOOTHING.0, SMOOTHING.1),
        false => SMOOTHING.1,
    }
}
