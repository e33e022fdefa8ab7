//! The rows that a fit learns from, and their folds.

use crate::compute::Order;
use crate::compute::random::scramble;
use crate::data::{Target, pick};
use crate::learn::{Split, Splitter};
use crate::models::shared::labels::WeightedLabels;
use crate::{Examples, Features, Result};

const FOLDS: usize = 5;

/// The distinct rows, in an order that follows from their content alone. Neither the order of a
/// table nor a weight in place of copies can then change a fit, and any first rows are a random
/// sample.
pub(super) struct TrainingRows {
    /// Each row's position in the data.
    pub(super) positions: Vec<usize>,
    /// Among the classes present.
    pub(super) codes: Vec<u32>,
    pub(super) class_count: usize,
    /// Their mean is 1.
    pub(super) weights: Vec<f64>,
    /// Rows that stay in one fold have the same number here.
    units: Vec<u32>,
    times: Option<Vec<f64>>,
    /// For each row of the labels, the row here that stands for it.
    pub(super) merged_into: Vec<usize>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct RowKey {
    content: u64,
    group: u32,
    /// The bits of its time, or its given fold. Rows that differ in it are not merged.
    part: u64,
    class: u32,
}

impl TrainingRows {
    /// The `given` folds, if there are any, list positions in `labels`.
    pub(super) fn new(
        data: &Examples,
        labels: &WeightedLabels,
        given: &[Vec<usize>],
        seed: u64,
    ) -> Self {
        let time = |&row: &usize| data.times().map_or(0, |times| times[row].to_bits());
        let mut parts = Vec::from_iter(labels.rows.iter().map(time));
        for (fold, number) in given.iter().zip(1..) {
            fold.iter().for_each(|&at| parts[at] = number);
        }
        let key = |at: usize| {
            let row = labels.rows[at];
            let mut content = scramble(seed);
            data.features().row(row).for_each_nonzero(|column, value| {
                content = scramble(scramble(content ^ column as u64) ^ value.to_bits());
            });
            let group = data.groups().map_or(0, |groups| groups[row]);
            (RowKey { content, group, part: parts[at], class: labels.codes[at] }, at)
        };
        let mut keyed = Vec::from_iter((0..labels.rows.len()).map(key));
        keyed.sort_unstable();

        // In a table of a few categories most rows occur many times. New rows will be repeats too,
        // and holding out all the copies of a row would calibrate for a harder task than that.
        let copies = keyed.chunk_by(|a, b| a.0.content == b.0.content).map(<[_]>::len);
        let mostly_repeats =
            2 * copies.filter(|&count| count >= FOLDS).sum::<usize>() > keyed.len();
        if mostly_repeats {
            keyed.iter_mut().zip(0..).for_each(|(row, at)| row.0.content = scramble(at));
            keyed.sort_unstable();
        }

        let merged = Vec::from_iter(keyed.chunk_by(|a, b| a.0 == b.0));
        let total: f64 = labels.weights.iter().sum();
        let weight = |copies: &&[(RowKey, usize)]| {
            copies.iter().map(|row| labels.weights[row.1]).sum::<f64>() / total
                * merged.len() as f64
        };
        let unit = |copies: &&[(RowKey, usize)]| match data.groups() {
            Some(_) => copies[0].0.group,
            None => merged.partition_point(|other| other[0].0.content < copies[0].0.content) as u32,
        };
        let mut merged_into = vec![0; keyed.len()];
        for (row, copies) in merged.iter().enumerate() {
            copies.iter().for_each(|&(_, at)| merged_into[at] = row);
        }
        let positions = Vec::from_iter(merged.iter().map(|copies| labels.rows[copies[0].1]));
        Self {
            times: data.times().map(|times| pick(times, &positions)),
            merged_into,
            positions,
            codes: merged.iter().map(|copies| copies[0].0.class).collect(),
            class_count: labels.present.len(),
            weights: merged.iter().map(weight).collect(),
            units: merged.iter().map(unit).collect(),
        }
    }

    pub(super) fn count(&self) -> usize {
        self.codes.len()
    }

    pub(super) fn all(&self) -> Vec<usize> {
        (0..self.count()).collect()
    }

    /// The folds of a cross-validation that leave two classes to learn from.
    pub(super) fn folds(&self, seed: u64) -> Result<Vec<Split>> {
        let all = self.all();
        let Some(splitter) = Splitter::folds(FOLDS).within(&all, Some(&self.units)) else {
            return Ok(Vec::new());
        };
        let mut folds = splitter.split_rows(
            &all,
            Some(&self.codes),
            Some(&self.units),
            self.times.as_deref(),
            seed,
        )?;
        folds.retain(|Split { train, .. }| {
            train.iter().any(|&row| self.codes[row] != self.codes[train[0]])
        });
        Ok(folds)
    }

    /// The split that holds out these positions in the labels, which are one of the given folds.
    pub(super) fn split_holding_out(&self, fold: &[usize]) -> Split {
        let mut is_held_out = vec![false; self.count()];
        fold.iter().for_each(|&at| is_held_out[self.merged_into[at]] = true);
        let (test, train) = (0..self.count()).partition(|&row| is_held_out[row]);
        Split::new(train, test)
    }

    /// About `size` of `rows`, with the classes as even as they can be, so that a rare one keeps
    /// all its rows. Each `draw` takes other rows of the large classes.
    pub(super) fn even_sample(&self, rows: &[usize], size: usize, draw: usize) -> Vec<usize> {
        let mut by_class = vec![Vec::new(); self.class_count];
        rows.iter().for_each(|&row| by_class[self.codes[row] as usize].push(row));
        by_class.order_by_key(Vec::len);
        let mut sample = Vec::new();
        for (done, members) in by_class.iter().enumerate() {
            let share = size.saturating_sub(sample.len()) / (self.class_count - done);
            let count = share.max(1).min(members.len());
            sample.extend(members.iter().cycle().skip(draw * count).take(count));
        }
        sample.sort_unstable();
        sample
    }

    /// These rows with their `features`.
    pub(super) fn examples(
        &self,
        rows: &[usize],
        features: Features<'static>,
    ) -> Result<Examples<'static>> {
        let target = Target::Classes { codes: pick(&self.codes, rows), count: self.class_count };
        Examples::new(features, target)?.with_weights(pick(&self.weights, rows))
    }
}
