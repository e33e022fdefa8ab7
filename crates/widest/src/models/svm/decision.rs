//! From each pair's score to classes, scores and probabilities.

use super::Formulation;
use super::formulation::pairs;
use super::probability::density;
use crate::learn::{Coupling, first_largest};
use crate::{Matrix, Prediction};

/// The part of a model that turns kernel sums into classes, scores and probabilities.
pub(super) struct ScoreDecoder {
    pub(super) formulation: Formulation,
    pub(super) class_count: usize,
    pub(super) present: Vec<u32>,
    pub(super) intercepts: Vec<f64>,
    pub(super) sigmoids: Vec<[f64; 2]>,
    pub(super) density_marks: Vec<f64>,
    pub(super) break_ties: bool,
    /// Whether a score of exactly zero between two classes goes to the second, as in LIBSVM.
    pub(super) zero_is_second: bool,
}

impl ScoreDecoder {
    /// Decides each row of `sums`, whose columns from `first` on are this model's pairs.
    pub(super) fn decide(&self, sums: &Matrix, first: usize) -> Prediction {
        let rows = sums.rows();
        let calibrated = !self.sigmoids.is_empty() || !self.density_marks.is_empty();
        let classes = if self.formulation.classifies() { self.class_count } else { 2 };
        let mut out = Prediction {
            classes: Vec::with_capacity(rows),
            scores: Matrix::zeros(rows, if classes == 2 { 1 } else { classes }),
            probabilities: calibrated.then(|| Matrix::zeros(rows, classes)),
        };
        let pairs = pairs(self.present.len());
        let mut scores = Vec::new();
        let mut votes = vec![0.0; self.present.len()];
        let mut confidence = vec![0.0; self.present.len()];
        let mut coupling = (!self.sigmoids.is_empty()).then(|| Coupling::new(self.present.len()));
        for row in 0..rows {
            scores.clear();
            scores.extend(
                sums.row(row)[first..].iter().zip(&self.intercepts).map(|(sum, b)| sum + b),
            );
            if !self.formulation.classifies() {
                self.decide_without_classes(scores[0], row, &mut out);
                continue;
            }
            votes.fill(0.0);
            confidence.fill(0.0);
            let zero_is_first = classes == 2 && !self.zero_is_second;
            for (&(i, j), &score) in pairs.iter().zip(&scores) {
                votes[if score > 0.0 || (score == 0.0 && zero_is_first) { i } else { j }] += 1.0;
                confidence[i] += score;
                confidence[j] -= score;
            }
            let mut winner = first_largest(&votes);
            if let [score] = out.scores.row_mut(row) {
                *score = -scores[0];
            } else {
                // Confidence is squeezed into ±⅓, so that it orders only classes with equal votes.
                votes
                    .iter_mut()
                    .zip(&confidence)
                    .for_each(|(votes, c)| *votes += c / (3.0 * (c.abs() + 1.0)));
                self.spread(&votes, f64::NEG_INFINITY, out.scores.row_mut(row));
                winner = if self.break_ties { first_largest(&votes) } else { winner };
            }
            if let (Some(probabilities), Some(coupling)) = (&mut out.probabilities, &mut coupling) {
                let coupled = coupling.probabilities(&scores, &self.sigmoids);
                self.spread(coupled, 0.0, probabilities.row_mut(row));
                winner = first_largest(coupled);
            }
            out.classes.push(self.present[winner]);
        }
        out
    }

    /// Each row's score for each of this model's pairs, from the same `sums`.
    pub(super) fn pair_scores(&self, sums: &Matrix, first: usize) -> Vec<f64> {
        let rows = (0..sums.rows()).map(|row| sums.row(row)[first..].iter().zip(&self.intercepts));
        rows.flatten().map(|(sum, intercept)| sum + intercept).collect()
    }

    /// The predictions of consecutive blocks of rows, as one.
    pub(super) fn join(&self, blocks: Vec<Prediction>) -> Prediction {
        let mut blocks = blocks.into_iter();
        let mut all = blocks.next().unwrap_or_else(|| self.decide(&Matrix::default(), 0));
        for block in blocks {
            all.classes.extend(block.classes);
            all.scores.append_rows(&block.scores);
            all.probabilities
                .iter_mut()
                .zip(&block.probabilities)
                .for_each(|(all, more)| all.append_rows(more));
        }
        all
    }

    /// Regression, and one class.
    fn decide_without_classes(&self, score: f64, row: usize, out: &mut Prediction) {
        out.scores.row_mut(row)[0] = score;
        if self.formulation == Formulation::OneClass {
            out.classes.push(u32::from(score > 0.0));
        }
        if let Some(probabilities) = &mut out.probabilities {
            let inlier = density(score, &self.density_marks);
            probabilities.row_mut(row).copy_from_slice(&[1.0 - inlier, inlier]);
        }
    }

    /// Writes the values of the classes present to their places among all classes.
    fn spread(&self, values: &[f64], absent: f64, out: &mut [f64]) {
        out.fill(absent);
        self.present.iter().zip(values).for_each(|(&class, &value)| out[class as usize] = value);
    }
}
