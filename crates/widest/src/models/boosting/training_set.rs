//! The rows that boosting learns from, coded once for all rounds, folds and candidates.

use super::columns::{CodedColumn, ColumnCoder};
use super::grow::Spares;
use super::panels::{Panel, panels};
use super::parameters::{limit, most_bins};
use crate::error::ensure;
use crate::learn::Settings;
use crate::models::shared::labels::WeightedLabels;
use crate::models::trees::tree::INDEX_LIMIT;
use crate::{Context, Features, Result};

/// The bytes that a fit holds for each row and output: a score, two derivatives, and a leaf.
pub(super) const BYTES_PER_SCORE: usize = 16;

pub(super) struct TrainingSet {
    pub(super) columns: Vec<CodedColumn>,
    pub(super) panels: Vec<Panel>,
    /// Each row's class, as a position among those that are present.
    pub(super) classes: Vec<u32>,
    /// In units of `weight_unit`, which keeps them within single precision.
    pub(super) weights: Vec<f32>,
    pub(super) weight_unit: f64,
    /// The total weight, if all weights are whole.
    pub(super) copies: Option<usize>,
    /// The column of `Prediction::scores` that each output is, and the number of those columns.
    pub(super) output_columns: Vec<u32>,
    pub(super) score_columns: usize,
    pub(super) spares: Spares,
}

impl TrainingSet {
    /// The `held_out` rows, which are positions in `labels`, have no say in the edges of the bins.
    pub(super) fn new(
        settings: &Settings,
        features: &Features,
        labels: WeightedLabels,
        held_out: &[usize],
        cx: &Context,
    ) -> Result<Self> {
        let WeightedLabels { rows, codes, weights, present, class_weights } = labels;
        let (count, width) = (rows.len(), features.columns());
        ensure!(
            count < INDEX_LIMIT && width < INDEX_LIMIT,
            Input,
            "{count} rows of {width} features are too many; boosting takes under {INDEX_LIMIT} of each"
        );
        let (output_columns, score_columns) = match class_weights.len() {
            2 => (vec![0], 1),
            classes => (present.iter().map(|&class| class as u32).collect(), classes),
        };
        let total: f64 = weights.iter().sum();
        ensure!(total.is_finite(), Input, "the weights are too large to add up; scale them down");
        let are_whole = total < f64::from(1 << 24) && weights.iter().all(|w| w.fract() == 0.0);
        let weight_unit = if are_whole { 1.0 } else { total / count as f64 };
        let single = |weight: &f64| ((weight / weight_unit) as f32).max(1e-12);
        let singles = Vec::from_iter(weights.iter().map(single));
        drop(weights);

        let mut edge_weights = singles.clone();
        held_out.iter().for_each(|&row| edge_weights[row] = 0.0);
        let coder = ColumnCoder {
            features,
            rows: &rows,
            weights: &edge_weights,
            most_bins: most_bins(settings, count, width),
            least_values: limit(settings, "min_samples_leaf"),
        };
        let columns = coder.columns(cx)?;
        drop((rows, edge_weights));
        Ok(Self {
            panels: panels(&columns, count, cx),
            columns,
            classes: codes,
            weights: singles,
            weight_unit,
            copies: are_whole.then_some(total as usize),
            output_columns,
            score_columns,
            spares: Spares::default(),
        })
    }

    /// Refuses so many fits side by side if their scores would pass the memory budget.
    pub(super) fn check_memory(&self, fits: usize, cx: &Context) -> Result<()> {
        ensure!(
            cx.could_hold(fits * BYTES_PER_SCORE * self.rows() * self.outputs()),
            Input,
            "boosting {} rows of {} classes does not fit in the memory budget: raise it, or use \
             fewer rows",
            self.rows(),
            self.outputs().max(2)
        );
        Ok(())
    }

    pub(super) fn rows(&self) -> usize {
        self.classes.len()
    }

    pub(super) fn outputs(&self) -> usize {
        self.output_columns.len()
    }

    /// The scores of the best constant model of the rows that are not held out.
    pub(super) fn baseline(&self, held_out: &[usize]) -> Vec<f64> {
        let mut totals = vec![0.0; self.outputs().max(2)];
        let mut held_out = held_out.iter().peekable();
        for (row, (&class, &weight)) in self.classes.iter().zip(&self.weights).enumerate() {
            if held_out.next_if_eq(&&row).is_none() {
                totals[class as usize] += f64::from(weight);
            }
        }
        // A class that is wholly held out counts as half of the lightest.
        let least = totals.iter().copied().filter(|&total| total > 0.0).fold(f64::MAX, f64::min);
        let logs = Vec::from_iter(totals.iter().map(|total| total.max(least / 2.0).ln()));
        if self.outputs() == 1 {
            return vec![logs[1] - logs[0]];
        }
        let mean = logs.iter().sum::<f64>() / logs.len() as f64;
        logs.iter().map(|log| log - mean).collect()
    }
}
