//! What a model says about some rows.

use crate::Matrix;
use crate::data::pick;

/// A model's answers, a row for each row of input.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Prediction {
    /// The predicted class codes; empty for regression.
    pub classes: Vec<u32>,
    /// Raw scores. With two classes there is one column, positive for the second class; with more
    /// there is one for each, and −∞ for a class that training lacked. For regression the one
    /// column is the predicted value.
    pub scores: Matrix,
    /// A column for each class, if the model has probabilities; 0 for a class that training lacked.
    pub probabilities: Option<Matrix>,
}

impl Prediction {
    /// Decides each row by its most probable class or, without probabilities, by its scores.
    ///
    /// # Panics
    /// If `probabilities` has fewer rows than `scores`.
    pub fn decide(scores: Matrix, probabilities: Option<Matrix>) -> Self {
        let decide = |row| match (&probabilities, scores.row(row)) {
            (Some(probabilities), _) => first_largest(probabilities.row(row)) as u32,
            (None, &[score]) => u32::from(score > 0.0),
            (None, scores) => first_largest(scores) as u32,
        };
        Self { classes: (0..scores.rows()).map(decide).collect(), scores, probabilities }
    }

    /// The answers of a vote, whose shares are the probabilities. They are also the scores; with
    /// two classes, their difference is. `present` tells whether training had a class.
    pub(crate) fn of_shares(shares: Matrix, present: impl Fn(usize) -> bool) -> Self {
        let classes = shares.columns();
        let mut scores = Matrix::zeros(shares.rows(), if classes == 2 { 1 } else { classes });
        for row in 0..shares.rows() {
            match (scores.row_mut(row), shares.row(row)) {
                ([score], [first, second]) => *score = second - first,
                (scores, shares) => {
                    for (class, (score, &share)) in scores.iter_mut().zip(shares).enumerate() {
                        *score = if present(class) { share } else { f64::NEG_INFINITY };
                    }
                }
            }
        }
        Self::decide(scores, Some(shares))
    }

    /// The `count` rows likeliest to be of a class, likeliest first, and of equals the earlier.
    pub fn top(&self, class: u32, count: usize) -> Vec<usize> {
        let mut rows = Vec::from_iter(0..self.classes.len());
        rows.sort_by(|&a, &b| {
            let [a, b] = [a, b].map(|row| self.evidence(row, class));
            b[0].total_cmp(&a[0]).then(b[1].total_cmp(&a[1]))
        });
        rows.truncate(count);
        rows
    }

    /// A row's probability of a class, then its score, which tells apart what rounds to a tie.
    #[doc(hidden)]
    pub fn evidence(&self, row: usize, class: u32) -> [f64; 2] {
        let of_class = |row: &[f64]| row.get(class as usize).copied().unwrap_or(f64::NEG_INFINITY);
        let score = match (self.scores.row(row), class) {
            (&[towards_second], 0) => 0.0 - towards_second,
            (&[towards_second], 1) => towards_second,
            (scores, _) => of_class(scores),
        };
        [self.probabilities.as_ref().map_or(0.0, |all| of_class(all.row(row))), score]
    }

    /// A copy of some rows.
    pub(crate) fn select(&self, rows: &[usize]) -> Self {
        let select = |matrix: &Matrix| match matrix.values().is_empty() {
            true => Matrix::default(),
            false => matrix.select(rows),
        };
        Self {
            classes: pick(&self.classes, rows),
            scores: select(&self.scores),
            probabilities: self.probabilities.as_ref().map(select),
        }
    }

    /// Takes away the rows from `at` on, and returns them.
    pub(crate) fn split_off(&mut self, at: usize) -> Self {
        Self {
            classes: self.classes.split_off(at),
            scores: self.scores.split_off(at),
            probabilities: self.probabilities.as_mut().map(|matrix| matrix.split_off(at)),
        }
    }

    /// Whether it has the shape of a classifier's answers for these numbers of rows and classes.
    pub(crate) fn fits(&self, rows: usize, classes: usize) -> bool {
        let shaped =
            |matrix: &Matrix, columns| (matrix.rows(), matrix.columns()) == (rows, columns);
        self.classes.len() == rows
            && self.classes.iter().all(|&class| (class as usize) < classes)
            && (self.scores.values().is_empty()
                || shaped(&self.scores, if classes == 2 { 1 } else { classes }))
            && self.probabilities.as_ref().is_none_or(|matrix| shaped(matrix, classes))
    }
}

/// The position of the largest value, the earliest among equals.
pub(crate) fn first_largest(values: &[f64]) -> usize {
    (1..values.len()).fold(0, |best, at| if values[at] > values[best] { at } else { best })
}
