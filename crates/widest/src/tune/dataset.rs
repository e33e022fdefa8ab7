//! Labelled rows that can be split, with their features shared or prepared for each split.

use std::ops::Range;
use std::sync::Arc;

use super::RowLabels;
use crate::data::Encoded;
use crate::learn::{Fingerprint, Fold, Split, Splitter, Sweep};
use crate::prepare::Preparation;
use crate::{Error, Examples, Features, Result};

/// Classified rows to search or measure on. [`Dataset::new`] takes numeric examples, and
/// [`workflow::dataset`](crate::workflow::dataset) a table, whose preparation is then fitted inside
/// each split.
pub struct Dataset<'a> {
    pub(crate) labels: Arc<RowLabels>,
    pub(crate) source: FeatureSource<'a>,
    /// The rows that splitters divide come first. Any after them are only ever predicted.
    pub(crate) rows: usize,
    /// Rows that stand in for every inner split's test rows, if there are any.
    pub(crate) validation: Range<usize>,
}

/// Where a dataset's features come from. In a list of tables, the training table is first.
#[derive(Clone)]
pub(crate) enum FeatureSource<'a> {
    /// Features that every split reads as they are.
    Given(Arc<Features<'a>>),
    /// Each table's kernel values against the training rows.
    Gram(Arc<[Features<'a>]>),
    /// Tables whose preparation is fitted on each split's training rows.
    Encoded {
        tables: Vec<Arc<Encoded>>,
        preparation: Preparation,
        /// The training table's features, if they come out the same in every split.
        shared: Option<Arc<Features<'a>>>,
    },
}

impl FeatureSource<'_> {
    pub(crate) fn encoded(
        tables: Vec<Arc<Encoded>>,
        preparation: Preparation,
        labels: &RowLabels,
    ) -> Result<Self> {
        let training = &tables[0];
        let mut shared = None;
        if !preparation.depends_on_rows(training) {
            let all = Split::new((0..training.rows()).collect(), Vec::new());
            let labels = labels.supervision(training.rows());
            shared = Some(Arc::new(preparation.split_labelled(training, &all, labels)?.0));
        }
        Ok(Self::Encoded { tables, preparation, shared })
    }
}

/// Splitters list the copies of a row side by side.
fn has_copies(rows: &[usize]) -> bool {
    rows.windows(2).any(|pair| pair[0] == pair[1])
}

/// Which of the tables with these numbers of rows holds `rows`, and their positions in it.
fn locate(sizes: impl Iterator<Item = usize>, rows: &[usize]) -> Result<(usize, Vec<usize>)> {
    let mut start = 0;
    for (table, size) in sizes.enumerate() {
        if rows.iter().all(|row| (start..start + size).contains(row)) {
            return Ok((table, rows.iter().map(|row| row - start).collect()));
        }
        start += size;
    }
    Err(Error::Input("a split names a row past the data's".into()))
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
            weight_unit: data.weight_unit(),
            groups: data.groups().map(Vec::from),
            times: data.times().map(Vec::from),
        };
        let source = FeatureSource::Given(data.features().view().into());
        Ok(Self { labels: labels.into(), source, rows: data.rows(), validation: 0..0 })
    }

    /// The same rows under another preparation. The encoded tables and the labels are shared.
    pub(crate) fn prepared_as(&self, wanted: Preparation) -> Result<Self> {
        let source = match &self.source {
            FeatureSource::Encoded { tables, preparation, .. } if *preparation != wanted => {
                FeatureSource::encoded(tables.clone(), wanted, &self.labels)?
            }
            source => source.clone(),
        };
        Ok(Self {
            labels: self.labels.clone(),
            source,
            validation: self.validation.clone(),
            ..*self
        })
    }

    /// Of all the rows that a search can see, as a learner gets them.
    pub(crate) fn fingerprint(&self) -> Result<Fingerprint> {
        let fold = self.fold(&Split::new(self.all_rows(), self.validation.clone().collect()))?;
        let labels = &self.labels;
        let seen = self.rows.max(self.validation.end);
        let groups = labels.groups.as_ref().map_or(&[][..], |all| &all[..seen]);
        let weights = labels.weights.as_ref().map_or(&[][..], |all| &all[..seen]);
        Ok(Fingerprint::default()
            .features(fold.train.features())
            .features(&fold.test)
            .list(labels.codes[..seen].iter().map(|&code| code.into()))
            .list(groups.iter().map(|&group| group.into()))
            .list(weights.iter().map(|weight| weight.to_bits())))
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
        let RowLabels { codes, groups, times, .. } = &*self.labels;
        let mut splits =
            splitter.split_rows(rows, Some(codes), groups.as_deref(), times.as_deref(), seed)?;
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
        for split in splits {
            split.train = self.labels.sample(&split.train, size, seed);
        }
    }

    /// The features of the first `rows`, if they are the same in all these splits, and are all that
    /// the splits need.
    pub(super) fn shared_by(&self, splits: &[Split]) -> Option<&Features<'a>> {
        let inside = splits.iter().flat_map(|split| &split.test).all(|&row| row < self.rows);
        match &self.source {
            _ if !inside => None,
            FeatureSource::Given(features) => Some(features),
            FeatureSource::Gram(tables) => tables.first(),
            FeatureSource::Encoded { shared, .. } => shared.as_deref(),
        }
    }

    /// About how many bytes a row takes in a fold, judging by the first rows.
    pub(super) fn bytes_per_row(&self) -> usize {
        let row = |at: usize| match &self.source {
            FeatureSource::Given(features) => features.row(at),
            FeatureSource::Gram(tables) => tables[0].row(at),
            FeatureSource::Encoded { tables, .. } => tables[0].row(at),
        };
        let sampled = self.rows.min(16);
        let mut values = 0;
        (0..sampled).for_each(|at| row(at).for_each_nonzero(|_, _| values += 1));
        values * (size_of::<u32>() + size_of::<f64>()) / sampled.max(1)
    }

    /// These rows, ready to train on.
    pub(crate) fn training(&self, rows: &[usize]) -> Result<Examples<'_>> {
        match self.shared_by(&[]) {
            Some(all) if rows.iter().copied().eq(0..self.rows) => {
                self.labels.examples(rows, all.view(), false)
            }
            _ => Ok(self.fold(&Split::new(rows.into(), Vec::new()))?.train),
        }
    }

    /// Makes one split's data.
    pub(crate) fn fold(&self, split: &Split) -> Result<Fold> {
        let (train, test) = self.features(split)?;
        Ok(Fold::new(self.labels.examples(&split.train, train, has_copies(&split.train))?, test))
    }

    /// A split's training and test features.
    fn features(&self, split: &Split) -> Result<(Features<'static>, Features<'static>)> {
        let Split { train, test } = split;
        let select = |tables: &[Features]| {
            let (table, test) = locate(tables.iter().map(Features::rows), test)?;
            Ok((tables[0].select_against(train, train), tables[table].select_against(&test, train)))
        };
        match (&self.source, self.shared_by(std::slice::from_ref(split))) {
            (_, Some(shared)) => select(std::slice::from_ref(shared)),
            (FeatureSource::Given(features), _) => select(std::slice::from_ref(features)),
            (FeatureSource::Gram(tables), _) => select(tables),
            (FeatureSource::Encoded { tables, preparation, .. }, _) => {
                let labels = self.labels.supervision(self.rows);
                let (table, test) = locate(tables.iter().map(|table| table.rows()), test)?;
                if table == 0 {
                    return preparation.split_labelled(&tables[0], split, labels);
                }
                let pipeline = preparation.fit_labelled(&tables[0], train, labels)?;
                Ok((
                    pipeline.transform_training(&tables[0], train, labels)?,
                    pipeline.transform(&tables[table], &test)?,
                ))
            }
        }
    }

    /// Calls `run` with a sweep of every candidate on every one of these splits.
    pub(super) fn with_sweep<L, R>(
        &self,
        candidates: &[L],
        splits: &[Split],
        run: impl FnOnce(Sweep<L>) -> Result<R>,
    ) -> Result<R> {
        let Some(features) = self.shared_by(splits) else {
            return run(Sweep::prepared(candidates, splits.len(), &|at| self.fold(&splits[at])));
        };
        let copies = splits.iter().any(|split| has_copies(&split.train));
        let examples = self.labels.examples(&self.all_rows(), features.view(), copies)?;
        run(Sweep::new(candidates, &examples, splits)?)
    }
}
