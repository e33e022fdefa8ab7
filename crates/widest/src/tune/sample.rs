//! Stratified samples of rows, each of which holds all the smaller ones.

use super::RowLabels;
use crate::compute::random::{SliceRandom, generator};

/// A sample teaches little with fewer rows than this: in all, for each class, and outside the
/// largest class.
const FEWEST_ROWS: f64 = 400.0;
const FEWEST_EACH: f64 = 20.0;
const FEWEST_OTHERS: f64 = 30.0;

impl RowLabels {
    fn counts(&self, rows: &[usize]) -> Vec<usize> {
        let mut counts = vec![0; self.class_count];
        rows.iter().for_each(|&row| counts[self.codes[row] as usize] += 1);
        counts
    }

    /// The share of these rows that are not of their largest class, or 1 if there is no other.
    pub(super) fn share_of_others(&self, rows: &[usize]) -> f64 {
        let others = rows.len() - self.counts(rows).into_iter().max().unwrap_or(0);
        if others == 0 { 1.0 } else { others as f64 / rows.len() as f64 }
    }

    /// The size of the smallest useful sample of these rows.
    pub(super) fn smallest_sample(&self, rows: &[usize]) -> usize {
        let for_classes = FEWEST_EACH * self.class_count as f64;
        let for_others = FEWEST_OTHERS / self.share_of_others(rows);
        (FEWEST_ROWS.max(for_classes).max(for_others) as usize).min(rows.len())
    }

    /// At most `size` of the rows, in their order. Each class keeps its share, and two rows at least.
    pub(crate) fn sample(&self, rows: &[usize], size: usize, seed: u64) -> Vec<usize> {
        if size >= rows.len() {
            return rows.into();
        }
        let mut weighty = rows.to_vec();
        weighty.retain(|&row| self.weight_of(&[row]) > 0.0);
        let (counts, mut dealt) = (self.counts(&weighty), vec![0usize; self.class_count]);
        let mut positions = Vec::from_iter(0..weighty.len());
        positions.shuffle(&mut generator(seed, weighty.len() as u64));
        let turn = |position: usize| {
            let class = self.codes[weighty[position]] as usize;
            dealt[class] += 1;
            (dealt[class].saturating_sub(2) as f64 / counts[class] as f64, position)
        };
        let mut turns = Vec::from_iter(positions.into_iter().map(turn));
        if size < turns.len() {
            turns.select_nth_unstable_by(size, |a, b| a.0.total_cmp(&b.0).then(a.1.cmp(&b.1)));
            turns.truncate(size);
        }
        turns.sort_unstable_by_key(|&(_, position)| position);
        turns.into_iter().map(|(_, position)| weighty[position]).collect()
    }
}
