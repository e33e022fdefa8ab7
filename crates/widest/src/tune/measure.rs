//! Resampling: predictions of held-out rows, with every choice made inside each split.

use super::dataset::Request;
use super::{Choice, Dataset, HeldOut, Measurement, Search};
use crate::error::ensure;
use crate::evaluate::{Answers, Evaluation, Scoring};
use crate::learn::{Scheme, Split, Splitter};
use crate::{Context, Learner, Matrix, Prediction, Result, Warning, WarningKind};

/// Measures `learner`, with its settings as they are, on the splits that `splitter` draws.
pub fn cross_validate<L: Learner>(
    learner: &L,
    data: &Dataset,
    splitter: &Splitter,
    cx: &Context,
) -> Result<Measurement> {
    Search::new(learner.clone()).default_grid(false).measure(data, splitter, cx)
}

/// What one way of building a model predicted on some splits.
#[derive(Default)]
pub(crate) struct Resampled {
    /// For each split's test rows.
    pub(crate) predictions: Vec<Prediction>,
    /// For all rows, by a model fitted on them, which the .632 estimates need.
    pub(crate) apparent: Option<Prediction>,
    pub(crate) warnings: Vec<Warning>,
}

impl<L: Learner> Search<L> {
    /// Estimates how well the search's winner does on new rows. The whole search is repeated inside
    /// each of the `outer` splits, so their test rows influence nothing. A bootstrap also gives the
    /// .632 and .632+ estimates.
    pub fn measure(&self, data: &Dataset, outer: &Splitter, cx: &Context) -> Result<Measurement> {
        let splits = data.split(outer, &data.all_rows(), cx.seed())?;
        let (resampled, choices) = self.resample(data, &splits, outer.is_bootstrap(), cx)?;
        let method = method_name(outer, choices.iter().any(|choice| choice.tuning.is_some()));
        Ok(Measurement {
            evaluation: resampled.evaluation(
                data,
                &splits,
                method,
                &self.policy(data).scoring,
                cx,
            )?,
            held_out: resampled.held_out(data, &splits)?,
            chosen: choices.into_iter().map(|choice| choice.parameters).collect(),
            warnings: resampled.warnings,
        })
    }

    /// Makes a choice from each split's training rows, then predicts its test rows with it.
    pub(crate) fn resample(
        &self,
        data: &Dataset,
        splits: &[Split],
        with_apparent: bool,
        cx: &Context,
    ) -> Result<(Resampled, Vec<Choice<L>>)> {
        let whole = with_apparent.then(|| Split::new(data.all_rows(), data.all_rows()));
        let extended = whole.map(|whole| [splits, &[whole]].concat());
        let all = extended.as_deref().unwrap_or(splits);

        let chooses = self.size(data)? > 1 || self.policy(data).goal().is_some();
        let (share, mut choices) = (if chooses { 0.85 } else { 0.0 }, Vec::new());
        if chooses {
            // Only a lone split's search is ever shown.
            let search = self.clone().training_scores(self.training_scores && all.len() == 1);
            let step = share / all.len() as f64;
            for (at, split) in all.iter().enumerate() {
                let cx = cx.part(step * at as f64, step * (at + 1) as f64);
                choices.push(search.choose(data, &split.train, &cx)?);
            }
        } else {
            choices = vec![self.choose(data, &data.all_rows(), &cx.silent())?; all.len()];
        }

        // One sweep for all splits, so that the learner can share work between them.
        let (mut distinct, mut pairs) = (Vec::<&Choice<L>>::new(), Vec::new());
        let mut predictions = Vec::new();
        for (at, (split, choice)) in all.iter().zip(&choices).enumerate() {
            predictions.push(data.sole_answer(split));
            if predictions[at].is_none() {
                let known = distinct.iter().position(|own| own.parameters == choice.parameters);
                pairs.push((known.unwrap_or(distinct.len()), at));
                distinct.extend(known.is_none().then_some(choice));
            }
        }
        let candidates: Vec<L> = distinct.iter().map(|choice| choice.learner.clone()).collect();
        let request =
            Request { candidates: &candidates, splits: all, only: Some(pairs), training: false };
        let mut stopped_early = Vec::new();
        for (at, _, outcome) in data.sweep(request, &cx.part(share, 1.0), |trial| trial.outcome)? {
            let mut outcome = outcome?;
            choices[at].decision.apply(&mut outcome.test);
            predictions[at] = Some(outcome.test);
            let mut warnings = outcome.warnings.into_iter();
            stopped_early.extend(warnings.find(|w| w.kind == WarningKind::Convergence));
        }

        let predictions = predictions.into_iter().flatten().collect();
        let mut resampled = Resampled::new(data, splits, predictions);
        if let Some(first) = stopped_early.first() {
            let (count, all) = (stopped_early.len(), all.len());
            let message = format!("in {count} of the {all} fits behind the estimate, {first}");
            resampled.warnings.push(Warning::new(WarningKind::Convergence, message));
        }
        choices.truncate(splits.len());
        Ok((resampled, choices))
    }
}

impl Dataset<'_> {
    /// The prediction for a split whose training rows have one class, from which nothing is learnt.
    pub(crate) fn sole_answer(&self, split: &Split) -> Option<Prediction> {
        let [class] = self.labels.classes_among(&split.train)[..] else { return None };
        let (rows, count) = (split.test.len(), self.labels.class_count);
        let spread = |own: f64, other: f64| {
            let row = (0..count as u32).map(move |code| if code == class { own } else { other });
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
        Self { predictions, apparent, warnings: warning.into_iter().collect() }
    }

    pub(crate) fn answers(
        &self,
        data: &Dataset,
        splits: &[Split],
        scoring: &Scoring,
    ) -> Result<Vec<Answers<'_>>> {
        let each = splits.iter().zip(&self.predictions);
        each.map(|(split, own)| data.labels.answers(scoring, &split.test, own)).collect()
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
            Some(own) => Ok(evaluation.with_apparent(&data.labels.answers(
                scoring,
                &data.all_rows(),
                own,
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
pub(crate) fn concatenate(parts: &[Prediction]) -> Result<Prediction> {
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
    prediction.probabilities = prediction.probabilities.as_ref().map(|own| extend(own, 0.0));
}
