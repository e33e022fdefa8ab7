//! Predictions of held-out rows, and the estimates that follow from them.

use super::{Dataset, HeldOut};
use crate::error::ensure;
use crate::evaluate::{Answers, Evaluation, Scoring};
use crate::learn::{Scheme, Split, Splitter};
use crate::{Context, Matrix, Prediction, Result, Warning, WarningKind};

/// What one way of building a model predicted on some splits.
#[derive(Clone, Default)]
pub(crate) struct Resampled {
    /// For each split's test rows.
    pub(crate) predictions: Vec<Prediction>,
    /// For all rows, by a model fitted on them, which the .632 estimates need.
    pub(crate) apparent: Option<Prediction>,
    /// The splits that there was time for, if not all.
    pub(crate) finished: Option<Vec<Split>>,
    /// The training rows of each fit, if there was no time for all.
    pub(crate) sample: Option<usize>,
    pub(crate) warnings: Vec<Warning>,
}

impl Dataset<'_> {
    /// The class of a split's training rows, if they have only one, from which nothing is learnt.
    pub(super) fn sole_class(&self, split: &Split) -> Option<u32> {
        let [class] = self.labels.classes_among(&split.train)[..] else { return None };
        Some(class)
    }

    /// The prediction for such a split.
    pub(crate) fn sole_answer(&self, split: &Split) -> Option<Prediction> {
        let class = self.sole_class(split)?;
        let (rows, count) = (split.test.len(), self.labels.class_count);
        let spread = |present: f64, absent: f64| {
            let row =
                (0..count as u32).map(move |code| if code == class { present } else { absent });
            Matrix::new(rows, count, row.cycle().take(rows * count).collect()).ok()
        };
        let scores = match count {
            2 => Matrix::new(rows, 1, vec![if class == 1 { 1.0 } else { -1.0 }; rows]).ok(),
            _ => spread(1.0, f64::NEG_INFINITY),
        };
        Some(Prediction::decide(scores?, spread(1.0, 0.0)))
    }
}

impl Resampled {
    /// From a prediction for each split, and perhaps an apparent one after them.
    pub(crate) fn new(data: &Dataset, splits: &[Split], mut predictions: Vec<Prediction>) -> Self {
        if predictions.iter().any(|prediction| prediction.probabilities.is_none()) {
            predictions.iter_mut().for_each(|prediction| prediction.probabilities = None);
        }
        if predictions.iter().any(|prediction| prediction.scores.values().is_empty()) {
            predictions.iter_mut().for_each(|prediction| prediction.scores = Matrix::default());
        }
        let (known, all) = (data.labels.class_count, data.labels.all_classes());
        predictions.iter_mut().for_each(|prediction| widen(prediction, known, all));
        let apparent = predictions.split_off(splits.len()).pop();
        let present = data.labels.classes_among(&data.all_rows()).len();
        let lacks = |split: &&Split| data.labels.classes_among(&split.train).len() < present;
        let (lacking, all) = (splits.iter().filter(lacks).count(), splits.len());
        let warning = (lacking > 0).then(|| {
            let message = format!(
                "the training rows of {lacking} of {all} splits lack a class, which is never \
                 predicted there; that class needs more rows"
            );
            Warning::new(WarningKind::Data, message)
        });
        Self { predictions, apparent, warnings: warning.into_iter().collect(), ..Self::default() }
    }

    pub(crate) fn answers(
        &self,
        data: &Dataset,
        splits: &[Split],
        scoring: &Scoring,
    ) -> Result<Vec<Answers<'_>>> {
        let each = splits.iter().zip(&self.predictions);
        each.map(|(split, said)| data.labels.answers(scoring, &split.test, said)).collect()
    }

    pub(crate) fn evaluation(
        &self,
        data: &Dataset,
        splits: &[Split],
        method: &str,
        scoring: &Scoring,
        cx: &Context,
    ) -> Result<Evaluation> {
        ensure!(!splits.is_empty(), Input, "no held-out row has any weight");
        let answers = self.answers(data, splits, scoring)?;
        let evaluation = Evaluation::of_splits(method, &answers, training_rows(splits), cx)?;
        match &self.apparent {
            Some(said) => Ok(evaluation.with_apparent(&data.labels.answers(
                scoring,
                &data.all_rows(),
                said,
            )?)),
            None => Ok(evaluation),
        }
    }

    pub(crate) fn held_out(&self, data: &Dataset, splits: &[Split]) -> Result<HeldOut> {
        let each = splits.iter().enumerate();
        let (splits, rows): (Vec<_>, Vec<_>) =
            each.flat_map(|(at, split)| split.test.iter().map(move |&row| (at, row))).unzip();
        let truth = rows.iter().map(|&row| data.labels.codes[row]).collect();
        Ok(HeldOut { rows, splits, truth, prediction: concatenate(&self.predictions)? })
    }
}

/// The mean number of distinct training rows.
pub(crate) fn training_rows(splits: &[Split]) -> f64 {
    let distinct = splits.iter().map(|split| split.train.chunk_by(|a, b| a == b).count());
    distinct.sum::<usize>() as f64 / splits.len() as f64
}

/// The `method` of an evaluation on these splits.
pub(crate) fn method_name(splitter: &Splitter, nested: bool) -> &'static str {
    match (splitter.scheme, nested) {
        (Scheme::Holdout(_), _) if splitter.repeats > 1 => "repeated-holdout",
        (Scheme::Holdout(_), _) => "holdout",
        (Scheme::Folds(_), true) => "nested-cv",
        (Scheme::Folds(_), false) => "cv",
        (Scheme::LeaveOneOut, true) => "nested-loo",
        (Scheme::LeaveOneOut, false) => "loo",
        (Scheme::Bootstrap, _) => "bootstrap",
    }
}

/// The rows of all the predictions, one after another.
pub(crate) fn concatenate<'p>(
    parts: impl IntoIterator<Item = &'p Prediction>,
) -> Result<Prediction> {
    let parts = Vec::from_iter(parts);
    let stack = |matrices: Vec<&Matrix>| {
        let rows = matrices.iter().map(|matrix| matrix.rows()).sum();
        let values = matrices.iter().flat_map(|matrix| matrix.values()).copied().collect();
        Matrix::new(rows, matrices.first().map_or(0, |matrix| matrix.columns()), values)
    };
    let probabilities: Option<Vec<_>> = parts.iter().map(|p| p.probabilities.as_ref()).collect();
    Ok(Prediction {
        classes: parts.iter().flat_map(|part| &part.classes).copied().collect(),
        scores: stack(parts.iter().map(|part| &part.scores).collect())?,
        probabilities: probabilities.map(stack).transpose()?,
    })
}

/// Extends a prediction over `known` classes to `count`, the rest of which it never predicts.
pub(crate) fn widen(prediction: &mut Prediction, known: usize, count: usize) {
    if count == known {
        return;
    }
    let extend = |matrix: &Matrix, absent: f64| {
        let mut wide = Matrix::zeros(matrix.rows(), count);
        for row in 0..matrix.rows() {
            wide.row_mut(row).fill(absent);
            match matrix.row(row) {
                &[score] => wide.row_mut(row)[..2].copy_from_slice(&[-score, score]),
                values => wide.row_mut(row)[..known].copy_from_slice(values),
            }
        }
        wide
    };
    prediction.scores = extend(&prediction.scores, f64::NEG_INFINITY);
    prediction.probabilities = prediction.probabilities.as_ref().map(|said| extend(said, 0.0));
}
