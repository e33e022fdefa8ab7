//! The labels, weights and groups of a dataset's rows, and stratified samples of them.

use crate::compute::random::{SliceRandom, generator};
use crate::data::{Target, pick};
use crate::evaluate::{Answers, Scoring};
use crate::prepare::Supervision;
use crate::{Examples, Features, Prediction, Result};

/// A sample teaches little with fewer rows than this: in all, for each class, and outside the
/// largest class.
const FEWEST_ROWS: f64 = 400.0;
const FEWEST_EACH: f64 = 20.0;
const FEWEST_OTHERS: f64 = 30.0;

/// Everything about the rows but their features.
#[derive(Clone)]
pub(crate) struct RowLabels {
    pub(crate) codes: Vec<u32>,
    /// The classes that learners see. Rows that are only predicted may have codes past it.
    pub(crate) class_count: usize,
    pub(crate) weights: Option<Vec<f64>>,
    /// See [`Examples::weight_unit`].
    pub(crate) weight_unit: f64,
    pub(crate) groups: Option<Vec<u32>>,
    /// Of the training table's rows, if splits go by time.
    pub(crate) times: Option<Vec<f64>>,
}

impl RowLabels {
    /// The labels of the first `rows`, which are the training table's, as a preparation reads them.
    pub(crate) fn supervision(&self, rows: usize) -> Supervision<'_> {
        Supervision {
            codes: &self.codes[..rows],
            class_count: self.class_count,
            weights: self.weights.as_ref().map(|weights| &weights[..rows]),
            weight_unit: self.weight_unit,
            groups: self.groups.as_ref().map(|groups| &groups[..rows]),
        }
    }

    /// These rows with their `features`. Where `copies` occur, each row is a group of its own, so
    /// that a learner's inner splits keep them together.
    pub(crate) fn examples<'f>(
        &self,
        rows: &[usize],
        features: Features<'f>,
        copies: bool,
    ) -> Result<Examples<'f>> {
        let target = Target::Classes { codes: pick(&self.codes, rows), count: self.class_count };
        let mut examples = Examples::new(features, target)?;
        if let Some(weights) = &self.weights {
            examples =
                examples.with_weights(pick(weights, rows))?.with_weight_unit(self.weight_unit);
        }
        if let Some(times) = &self.times {
            examples = examples.with_times(pick(times, rows))?;
        }
        match &self.groups {
            Some(groups) => examples.with_groups(pick(groups, rows)),
            None if copies => examples.with_groups(Vec::from_iter(rows.iter().map(|&r| r as u32))),
            None => Ok(examples),
        }
    }

    /// A prediction of these rows beside their truth.
    pub(crate) fn answers<'p>(
        &self,
        scoring: &Scoring,
        rows: &[usize],
        prediction: &'p Prediction,
    ) -> Result<Answers<'p>> {
        let mut answers = Answers::new(scoring, pick(&self.codes, rows), prediction)?;
        if let Some(weights) = &self.weights {
            answers = answers.with_weights(pick(weights, rows))?;
        }
        match &self.groups {
            Some(groups) => answers.with_groups(pick(groups, rows)),
            None => Ok(answers),
        }
    }

    /// The number of classes, with those that only predicted rows have.
    pub(crate) fn all_classes(&self) -> usize {
        self.codes.iter().map(|&code| code as usize + 1).fold(self.class_count, usize::max)
    }

    pub(crate) fn weight_of(&self, rows: &[usize]) -> f64 {
        let total = |weights: &Vec<f64>| rows.iter().map(|&row| weights[row]).sum();
        self.weights.as_ref().map_or(rows.len() as f64, total)
    }

    /// The classes that have some weight among these training rows.
    pub(crate) fn classes_among(&self, rows: &[usize]) -> Vec<u32> {
        let mut present = vec![false; self.class_count];
        for &row in rows {
            present[self.codes[row] as usize] |= self.weight_of(&[row]) > 0.0;
        }
        (0..self.class_count as u32).filter(|&class| present[class as usize]).collect()
    }

    fn counts(&self, rows: &[usize]) -> Vec<usize> {
        let mut counts = vec![0; self.class_count];
        rows.iter().for_each(|&row| counts[self.codes[row] as usize] += 1);
        counts
    }

    /// The share of these rows that are not of their largest class, or 1 if there is no other.
    pub(super) fn non_majority_share(&self, rows: &[usize]) -> f64 {
        let others = rows.len() - self.counts(rows).into_iter().max().unwrap_or(0);
        if others == 0 { 1.0 } else { others as f64 / rows.len() as f64 }
    }

    /// The size of the smallest useful sample of these rows.
    pub(crate) fn smallest_sample(&self, rows: &[usize]) -> usize {
        let for_classes = FEWEST_EACH * self.class_count as f64;
        let for_others = FEWEST_OTHERS / self.non_majority_share(rows);
        (FEWEST_ROWS.max(for_classes).max(for_others) as usize).min(rows.len())
    }

    /// At most `size` of the rows, in their order. Each class keeps its share, and two rows at least.
    /// A sample holds all the smaller ones.
    pub(crate) fn sample(&self, rows: &[usize], size: usize, seed: u64) -> Vec<usize> {
        if size >= rows.len() {
            return rows.into();
        }
        let mut weighted = rows.to_vec();
        weighted.retain(|&row| self.weight_of(&[row]) > 0.0);
        let (counts, mut dealt) = (self.counts(&weighted), vec![0usize; self.class_count]);
        let mut positions = Vec::from_iter(0..weighted.len());
        positions.shuffle(&mut generator(seed, weighted.len() as u64));
        let turn = |position: usize| {
            let class = self.codes[weighted[position]] as usize;
            dealt[class] += 1;
            (dealt[class].saturating_sub(2) as f64 / counts[class] as f64, position)
        };
        let mut turns = Vec::from_iter(positions.into_iter().map(turn));
        if size < turns.len() {
            turns.select_nth_unstable_by(size, |a, b| a.0.total_cmp(&b.0).then(a.1.cmp(&b.1)));
            turns.truncate(size);
        }
        turns.sort_unstable_by_key(|&(_, position)| position);
        turns.into_iter().map(|(_, position)| weighted[position]).collect()
    }
}
