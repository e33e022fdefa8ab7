//! The rows and classes that a fit learns from.

use crate::data::pick;
use crate::error::ensure;
use crate::learn::{Settings, Split, Splitter, class_weights};
use crate::{Examples, Result};

/// The rows that have weight, with their classes numbered among those that remain.
#[derive(Clone)]
pub(crate) struct WeightedLabels {
    pub(crate) rows: Vec<usize>,
    /// Each row's position in `present`.
    pub(crate) codes: Vec<u32>,
    /// Each row's weight times its class's.
    pub(crate) weights: Vec<f64>,
    /// The original codes of the classes that have weight.
    pub(crate) present: Vec<usize>,
    /// By original code.
    pub(crate) class_weights: Vec<f64>,
}

impl WeightedLabels {
    pub(crate) fn new(data: &Examples, settings: &Settings) -> Result<Self> {
        data.features().check_plain()?;
        Self::of_raw(data, settings)
    }

    /// Like [`Self::new`], for a learner that takes raw features.
    pub(crate) fn of_raw(data: &Examples, settings: &Settings) -> Result<Self> {
        let (codes, count) = data.classes()?;
        ensure!(data.features().columns() > 0, Input, "the data has no feature columns");
        let mut totals = vec![0.0; count];
        codes.iter().enumerate().for_each(|(row, &code)| totals[code as usize] += data.weight(row));
        let class_weights = class_weights(settings, &totals)?;
        let weight = |row: usize| data.weight(row) * class_weights[codes[row] as usize];
        let rows: Vec<usize> = (0..data.rows()).filter(|&row| weight(row) > 0.0).collect();
        let mut seen = vec![false; count];
        rows.iter().for_each(|&row| seen[codes[row] as usize] = true);
        let present: Vec<usize> = (0..count).filter(|&class| seen[class]).collect();
        ensure!(
            present.len() > 1,
            Input,
            "a classifier needs at least two classes, but the rows with weight have {} class",
            if present.is_empty() { "no" } else { "one" }
        );
        let position = |row: usize| present.partition_point(|&class| class < codes[row] as usize);
        Ok(Self {
            codes: rows.iter().map(|&row| position(row) as u32).collect(),
            weights: rows.iter().map(|&row| weight(row)).collect(),
            rows,
            present,
            class_weights,
        })
    }

    /// Splits of these rows, by their positions here, which respect the data's groups and times.
    pub(crate) fn splits(
        &self,
        data: &Examples,
        splitter: Splitter,
        seed: u64,
    ) -> Result<Vec<Split>> {
        let positions = Vec::from_iter(0..self.rows.len());
        let groups = data.groups().map(|groups| pick(groups, &self.rows));
        let times = data.times().map(|times| pick(times, &self.rows));
        let split = |times| {
            splitter.split_rows(&positions, Some(&self.codes), groups.as_deref(), times, seed)
        };
        // Where no new group comes later, only the groups can be kept apart.
        let splits = split(times.as_deref())?;
        if splits.is_empty() { split(None) } else { Ok(splits) }
    }

    /// The number of scores that are fitted: one for two classes, else one for each.
    pub(crate) fn outputs(&self) -> usize {
        if self.present.len() == 2 { 1 } else { self.present.len() }
    }

    /// The weight of each class that is present.
    pub(crate) fn totals(&self) -> Vec<f64> {
        let mut totals = vec![0.0; self.present.len()];
        self.codes.iter().zip(&self.weights).for_each(|(&code, w)| totals[code as usize] += w);
        totals
    }

    /// Each row's weight, signed for the two-class problem of one output. Against the rest, a
    /// class's weight counts only where it is the positive class, as in LIBLINEAR.
    pub(crate) fn signed_weights(&self, output: usize) -> Vec<f64> {
        let signed = |(&code, &weight): (&u32, &f64)| match (self.outputs(), code as usize) {
            (1, 0) => -weight,
            (1, _) => weight,
            (_, class) if class == output => weight,
            (_, class) => -weight / self.class_weights[self.present[class]],
        };
        self.codes.iter().zip(&self.weights).map(signed).collect()
    }

    /// Spreads a matrix with a column for each output over the columns of `Prediction::scores`.
    /// Classes that were absent get `absent`; a single output is shared between its two classes.
    pub(crate) fn spread(&self, values: Vec<f64>, absent: f64) -> Vec<f64> {
        let count = self.class_weights.len();
        let outputs = self.outputs();
        if self.present.len() == count {
            return values;
        }
        let mut spread = vec![absent; values.len() / outputs * count];
        for (to, from) in spread.chunks_exact_mut(count).zip(values.chunks_exact(outputs)) {
            let halves = [-0.5 * from[0], 0.5 * from[0]];
            let from = if outputs == 1 { &halves[..] } else { from };
            self.present.iter().zip(from).for_each(|(&class, &value)| to[class] = value);
        }
        spread
    }
}
