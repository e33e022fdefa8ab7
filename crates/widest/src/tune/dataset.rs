//! Labelled rows that can be split, with their features shared or prepared for each split.

use std::ops::{ControlFlow, Range};
use std::sync::Mutex;

use crate::compute::lock;
use crate::data::{Target, pick};
use crate::evaluate::{Answers, Scoring};
use crate::learn::{Fold, Split, Splitter, Sweep, Trial};
use crate::{Context, Error, Examples, Features, Learner, Prediction, Result};

/// Classified rows to search or measure on. [`Dataset::new`] takes numeric examples, and
/// [`workflow::dataset`](crate::workflow::dataset) a table, whose preparation is then fitted inside
/// each split.
pub struct Dataset<'a> {
    pub(crate) labels: RowLabels,
    /// The features of the first `rows`, if they are the same in every split.
    pub(crate) shared: Option<Features<'a>>,
    /// For the splits that `shared` cannot serve.
    pub(crate) prepare: Option<Box<Prepare<'a>>>,
    /// The rows that splitters divide come first. Any after them are only ever predicted.
    pub(crate) rows: usize,
    /// Rows that stand in for every inner split's test rows, if there are any.
    pub(crate) validation: Range<usize>,
}

/// Everything about the rows but their features.
#[derive(Clone)]
pub(crate) struct RowLabels {
    pub(crate) codes: Vec<u32>,
    /// The classes that learners see. Rows that are only predicted may have codes past it.
    pub(crate) class_count: usize,
    pub(crate) weights: Option<Vec<f64>>,
    pub(crate) groups: Option<Vec<u32>>,
}

/// Makes a split's training and test features.
type Prepare<'a> = dyn Fn(&Split) -> Result<(Features<'static>, Features<'static>)> + Sync + 'a;

/// Splitters list the copies of a row side by side.
fn has_copies(rows: &[usize]) -> bool {
    rows.windows(2).any(|pair| pair[0] == pair[1])
}

impl RowLabels {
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
            examples = examples.with_weights(pick(weights, rows))?;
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
}

impl std::fmt::Debug for Dataset<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Dataset")
            .field("rows", &self.rows)
            .field("classes", &self.labels.class_count)
            .finish_non_exhaustive()
    }
}

impl<'a> Dataset<'a> {
    /// Examples with classes. Every split reads the same features, so they should not have been
    /// prepared with knowledge of the labels.
    pub fn new(data: &'a Examples) -> Result<Self> {
        let (codes, class_count) = data.classes()?;
        let labels = RowLabels {
            codes: codes.into(),
            class_count,
            weights: data.weights().map(Vec::from),
            groups: data.groups().map(Vec::from),
        };
        let shared = Some(data.features().view());
        Ok(Self { labels, shared, prepare: None, rows: data.rows(), validation: 0..0 })
    }

    pub(crate) fn all_rows(&self) -> Vec<usize> {
        (0..self.rows).collect()
    }

    /// Splits some of the rows. A split whose test rows have no weight measures nothing, and is
    /// left out.
    pub(crate) fn split(
        &self,
        splitter: &Splitter,
        rows: &[usize],
        seed: u64,
    ) -> Result<Vec<Split>> {
        let RowLabels { codes, groups, .. } = &self.labels;
        let mut splits = splitter.split_rows(rows, Some(codes), groups.as_deref(), seed)?;
        splits.retain(|split| self.labels.weight_of(&split.test) > 0.0);
        Ok(splits)
    }

    /// The splits on which to choose for a model that will be fitted on `rows`: none, if the rows
    /// are too few to leave two classes to learn from.
    pub(crate) fn inner_splits(
        &self,
        splitter: &Splitter,
        rows: &[usize],
        seed: u64,
    ) -> Result<Vec<Split>> {
        let mut splits = match splitter.within(rows, self.labels.groups.as_deref()) {
            _ if !self.validation.is_empty() => {
                vec![Split::new(rows.into(), self.validation.clone().collect())]
            }
            // Another stream than the outer splits', and than a learner's own.
            Some(splitter) => self.split(&splitter, rows, !seed)?,
            None => Vec::new(),
        };
        splits.retain(|split| self.labels.classes_among(&split.train).len() >= 2);
        Ok(splits)
    }

    /// Cuts each split's training rows to a sample of `size`.
    pub(super) fn cut_training(&self, splits: &mut [Split], size: usize, seed: u64) {
        splits.iter_mut().for_each(|own| own.train = self.labels.sample(&own.train, size, seed));
    }

    fn shared_by(&self, splits: &[Split]) -> Option<&Features<'a>> {
        let inside = splits.iter().flat_map(|split| &split.test).all(|&row| row < self.rows);
        self.shared.as_ref().filter(|_| inside)
    }

    /// These rows, ready to train on.
    pub(crate) fn training(&self, rows: &[usize]) -> Result<Examples<'_>> {
        match &self.shared {
            Some(all) if rows.iter().copied().eq(0..self.rows) => {
                self.labels.examples(rows, all.view(), false)
            }
            _ => Ok(self.fold(&Split::new(rows.into(), Vec::new()))?.train),
        }
    }

    /// Makes one split's data.
    pub(crate) fn fold(&self, split: &Split) -> Result<Fold> {
        let Split { train: rows, test } = split;
        let (train, test) = match (self.shared_by(std::slice::from_ref(split)), &self.prepare) {
            (Some(all), _) => (all.select_against(rows, rows), all.select_against(test, rows)),
            (None, Some(prepare)) => prepare(split)?,
            (None, None) => return Err(Error::Input("a split names a row past the data's".into())),
        };
        Ok(Fold::new(self.labels.examples(rows, train, has_copies(rows))?, test))
    }

    /// Runs one sweep, reports its progress, and returns what `keep` makes of each trial as
    /// (split, candidate, kept), in that order.
    pub(crate) fn sweep<L: Learner, R: Send>(
        &self,
        request: Request<L>,
        cx: &Context,
        keep: impl Fn(Trial) -> R + Sync,
    ) -> Result<Vec<(usize, usize, R)>> {
        let Request { candidates, splits, only, training } = request;
        let prepare = |split: usize| self.fold(&splits[split]);
        let shared;
        let mut sweep = match self.shared_by(splits) {
            Some(features) => {
                let copies = splits.iter().any(|split| has_copies(&split.train));
                shared = self.labels.examples(&self.all_rows(), features.view(), copies)?;
                Sweep::new(candidates, &shared, splits)?
            }
            None => Sweep::prepared(candidates, splits.len(), &prepare),
        };
        let total = only.as_ref().map_or(candidates.len() * splits.len(), Vec::len);
        if let Some(pairs) = only {
            sweep = sweep.only(pairs);
        }
        let kept = Mutex::new(Vec::with_capacity(total));
        L::sweep(&sweep.with_training_predictions(training), &cx.silent(), &|trial| {
            let entry = (trial.split, trial.candidate, keep(trial));
            let mut kept = lock(&kept);
            kept.push(entry);
            cx.report(kept.len() as f64 / total as f64);
            ControlFlow::Continue(())
        })?;
        let mut kept = std::mem::take(&mut *lock(&kept));
        kept.sort_by_key(|&(split, candidate, _)| (split, candidate));
        Ok(kept)
    }
}

/// A sweep, apart from its data.
pub(crate) struct Request<'r, L> {
    pub(crate) candidates: &'r [L],
    pub(crate) splits: &'r [Split],
    /// The (candidate, split) pairs, if not all are wanted.
    pub(crate) only: Option<Vec<(usize, usize)>>,
    pub(crate) training: bool,
}
