//! Predictions beside the truth.

use std::borrow::Cow;

use super::Scoring;
use crate::error::ensure;
use crate::{Error, Prediction, Result};

/// The true classes of some rows, and what was said about them: any of classes, scores and
/// probabilities. A metric that needs a part that is absent is undefined.
///
/// Rows are ranked by their probabilities if there are any, and otherwise by their scores.
#[derive(Clone, Debug)]
pub struct Answers<'a> {
    pub(super) scoring: Scoring,
    pub(super) truth: Cow<'a, [u32]>,
    pub(super) predicted: Option<Cow<'a, [u32]>>,
    scores: Option<Cow<'a, [f64]>>,
    probabilities: Option<Cow<'a, [f64]>>,
    pub(super) weights: Option<Cow<'a, [f64]>>,
    pub(super) groups: Option<Cow<'a, [u32]>>,
}

impl<'a> Answers<'a> {
    /// All that a model predicted for rows of the given classes.
    pub fn new(
        scoring: &Scoring,
        truth: impl Into<Cow<'a, [u32]>>,
        prediction: &'a Prediction,
    ) -> Result<Self> {
        let answers = Self::of_truth(scoring, truth)?.with_predicted(&prediction.classes[..])?;
        match &prediction.probabilities {
            Some(probabilities) => answers.with_probabilities(probabilities.values()),
            None if prediction.scores.values().is_empty() => Ok(answers),
            None => answers.with_scores(prediction.scores.values()),
        }
    }

    /// Rows of the given classes, about which nothing has been said yet.
    pub fn of_truth(scoring: &Scoring, truth: impl Into<Cow<'a, [u32]>>) -> Result<Self> {
        let truth = truth.into();
        ensure!(!truth.is_empty(), Input, "there are no rows to measure");
        ensure!(u32::try_from(truth.len()).is_ok(), Input, "at most 2³² rows can be measured");
        check_codes(&truth, scoring)?;
        Ok(Self {
            scoring: scoring.clone(),
            truth,
            predicted: None,
            scores: None,
            probabilities: None,
            weights: None,
            groups: None,
        })
    }

    /// Sets the predicted class of each row.
    pub fn with_predicted(self, classes: impl Into<Cow<'a, [u32]>>) -> Result<Self> {
        let classes = classes.into();
        self.check_length(classes.len(), 1, "predictions")?;
        check_codes(&classes, &self.scoring)?;
        Ok(Self { predicted: Some(classes), ..self })
    }

    /// Sets the scores, row after row: with two classes one for each row, higher for the second
    /// class, and otherwise one for each class.
    pub fn with_scores(self, scores: impl Into<Cow<'a, [f64]>>) -> Result<Self> {
        let (scores, classes) = (scores.into(), self.scoring.classes());
        self.check_length(scores.len(), if classes == 2 { 1 } else { classes }, "scores")?;
        ensure!(!scores.iter().any(|score| score.is_nan()), Input, "a score is not a number");
        Ok(Self { scores: Some(scores), ..self })
    }

    /// Sets the probabilities, row after row, with one for each class.
    pub fn with_probabilities(self, probabilities: impl Into<Cow<'a, [f64]>>) -> Result<Self> {
        let probabilities = probabilities.into();
        self.check_length(probabilities.len(), self.scoring.classes(), "probabilities")?;
        // The slack is for rounding in single precision.
        let valid = probabilities.iter().all(|p| (-1e-6..=1.0 + 1e-6).contains(p));
        ensure!(valid, Input, "probabilities must lie between 0 and 1");
        Ok(Self { probabilities: Some(probabilities), ..self })
    }

    /// Weights the rows. Metrics and intervals depend on the weights' proportions alone.
    pub fn with_weights(self, weights: impl Into<Cow<'a, [f64]>>) -> Result<Self> {
        let weights = weights.into();
        self.check_length(weights.len(), 1, "weights")?;
        let valid = weights.iter().all(|&w| w >= 0.0) && weights.iter().sum::<f64>().is_finite();
        ensure!(valid, Input, "weights must be finite and not negative");
        Ok(Self { weights: Some(weights), ..self })
    }

    /// Says which rows belong together, so that intervals and tests resample whole groups.
    pub fn with_groups(self, groups: impl Into<Cow<'a, [u32]>>) -> Result<Self> {
        let groups = groups.into();
        self.check_length(groups.len(), 1, "groups")?;
        Ok(Self { groups: Some(groups), ..self })
    }

    /// The rows of all `parts` in turn, with whatever was said about every one of them.
    pub fn pooled(parts: &[Answers]) -> Result<Answers<'static>> {
        fn join<'p, T: Clone + 'static>(
            parts: &'p [Answers],
            field: impl Fn(&'p Answers) -> Option<&'p [T]>,
        ) -> Option<Cow<'static, [T]>> {
            Some(parts.iter().map(field).collect::<Option<Vec<_>>>()?.concat().into())
        }
        let first = parts.first().ok_or_else(|| Error::Input("there are no splits".into()))?;
        let alike = |part: &Answers| {
            part.scoring == first.scoring && part.weights.is_some() == first.weights.is_some()
        };
        ensure!(parts.iter().all(alike), Input, "the splits differ in their classes or weighting");
        let truth = join(parts, |part| Some(&part.truth)).unwrap_or_default();
        Ok(Answers {
            predicted: join(parts, |part| part.predicted.as_deref()),
            scores: join(parts, |part| part.scores.as_deref()),
            probabilities: join(parts, |part| part.probabilities.as_deref()),
            weights: join(parts, |part| part.weights.as_deref()),
            groups: join(parts, |part| part.groups.as_deref()),
            ..Answers::of_truth(&first.scoring, truth)?
        })
    }

    /// The number of rows.
    pub fn rows(&self) -> usize {
        self.truth.len()
    }

    /// The weight of the rows of each true class (outer) and predicted class (inner). Empty if no
    /// classes were predicted.
    pub fn confusion(&self) -> Vec<Vec<f64>> {
        let Some(predicted) = &self.predicted else { return Vec::new() };
        let mut matrix = vec![vec![0.0; self.scoring.classes()]; self.scoring.classes()];
        for (row, (&truth, &predicted)) in self.truth.iter().zip(predicted.iter()).enumerate() {
            matrix[truth as usize][predicted as usize] += self.weight(row);
        }
        matrix
    }

    fn check_length(&self, length: usize, per_row: usize, what: &str) -> Result<()> {
        let rows = self.rows();
        let needed = rows.saturating_mul(per_row);
        ensure!(length == needed, Input, "{rows} rows need {needed} {what}, not {length}");
        Ok(())
    }

    pub(super) fn weight(&self, row: usize) -> f64 {
        self.weights.as_ref().map_or(1.0, |weights| weights[row])
    }

    /// The weight of each class's rows.
    pub(super) fn class_weights(&self) -> Vec<f64> {
        let mut totals = vec![0.0; self.scoring.classes()];
        for (row, &class) in self.truth.iter().enumerate() {
            totals[class as usize] += self.weight(row);
        }
        totals
    }

    /// Each row's probabilities.
    pub(super) fn probabilities(&self) -> Option<std::slice::ChunksExact<'_, f64>> {
        Some(self.probabilities.as_ref()?.chunks_exact(self.scoring.classes()))
    }

    /// For each row, the figure that is higher the more it looks like `class`.
    pub(super) fn evidence(&self, class: usize) -> Option<impl Fn(usize) -> f64> {
        let classes = self.scoring.classes();
        let (values, stride, offset, sign) = match (&self.probabilities, &self.scores) {
            (Some(probabilities), _) => (probabilities, classes, class, 1.0),
            (None, Some(scores)) if classes == 2 => (scores, 1, 0, [-1.0, 1.0][class]),
            (None, scores) => (scores.as_ref()?, classes, class, 1.0),
        };
        let values: &[f64] = values;
        // Adding zero turns −0 into 0, so that the two tie when sorted by their bits.
        Some(move |row: usize| sign * values[row * stride + offset] + 0.0)
    }
}

fn check_codes(codes: &[u32], scoring: &Scoring) -> Result<()> {
    let classes = scoring.classes();
    let known = codes.iter().all(|&code| (code as usize) < classes);
    ensure!(known, Input, "class codes must be below the number of classes, {classes}");
    Ok(())
}
