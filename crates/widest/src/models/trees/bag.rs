//! The rows that each tree learns from.

use super::search::Sample;
use crate::compute::random::{Rng, RngExt};
use crate::learn::Settings;
use crate::models::shared::labels::WeightedLabels;
use crate::{Context, Examples, Result};

/// Draws the bootstrap samples of a forest. Without a bootstrap it hands out all rows.
pub(super) struct RowSampler {
    all: Vec<Sample>,
    /// The size of a bootstrap sample, if one is drawn.
    draws: Option<usize>,
    /// The running total of the weights, unless they are all equal.
    cumulative: Vec<f64>,
    /// The number of classes, if each sample's classes are to weigh the same.
    balances: Option<usize>,
}

impl RowSampler {
    pub(super) fn new(data: &Examples, labels: &WeightedLabels, settings: &Settings) -> Self {
        let rows = labels.rows.len();
        let draws =
            settings.flag("bootstrap").then(|| match settings.optional_number("max_samples") {
                Some(share) if share < 1.0 => ((share * rows as f64) as usize).max(1),
                given => given.map_or(rows, |count| count as usize),
            });
        let balances = draws.is_some() && settings.word("class_weight") == "balanced_subsample";
        let sample = |at: usize| Sample {
            row: at as u32,
            class: labels.present[labels.codes[at] as usize] as u32,
            weight: if balances { data.weight(labels.rows[at]) } else { labels.weights[at] },
        };
        let all = Vec::from_iter((0..rows).map(sample));
        let mut cumulative = Vec::new();
        if all.iter().any(|sample| sample.weight != all[0].weight) {
            for sample in &all {
                cumulative.push(cumulative.last().unwrap_or(&0.0) + sample.weight);
            }
        }
        Self { all, draws, cumulative, balances: balances.then_some(labels.class_weights.len()) }
    }

    /// A bootstrap draws each row in proportion to its weight, and then weighs it by its copies.
    pub(super) fn draw(&self, random: &mut Rng, cx: &Context) -> Result<Vec<Sample>> {
        let Some(draws) = self.draws else { return Ok(self.all.clone()) };
        let rows = self.all.len();
        let mut copies = vec![0u32; rows];
        for drawn in 0..draws {
            if drawn % (1 << 16) == 0 {
                cx.check()?;
            }
            let row = match self.cumulative.split_last() {
                None => random.random_range(0..rows as u32) as usize,
                Some((total, before)) => {
                    let point = random.random::<f64>() * total;
                    before.partition_point(|&sum| sum <= point)
                }
            };
            copies[row] += 1;
        }
        // Every sample is written, and only a drawn one is kept, so that no branch depends on chance.
        let mut samples = self.all.clone();
        let mut count = 0;
        for (&sample, copies) in self.all.iter().zip(copies) {
            samples[count] = Sample { weight: copies.into(), ..sample };
            count += usize::from(copies > 0);
        }
        samples.truncate(count);
        if let Some(classes) = self.balances {
            let mut totals = vec![0.0; classes];
            samples.iter().for_each(|sample| totals[sample.class as usize] += sample.weight);
            samples.iter_mut().for_each(|sample| sample.weight /= totals[sample.class as usize]);
        }
        Ok(samples)
    }
}
