//! A fitted nearest-neighbour classifier.

use std::ops::Range;
use std::sync::Arc;

use super::Vote;
use super::index::{Index, Queries};
use super::metric::FittedMetric;
use super::shortlist::Hit;
use super::vote::{Ballot, Neighborhoods, VoteRule, merge_by_class, prediction};
use crate::compute::Lazy;
use crate::compute::simd::{Level, Real};
use crate::data::Row;
use crate::error::ensure;
use crate::learn::{Description, Settings, Value};
use crate::models::shared::labels::WeightedLabels;
use crate::models::shared::rows::check_width;
use crate::wording::counted;
use crate::{Context, Examples, Features, Matrix, Prediction, Predictor, Result};
use crate::{Warning, WarningKind};

/// A fitted nearest-neighbour classifier, which holds its training rows.
///
/// A class's probability is its share of the vote, and so is its score; with two classes the score
/// is the second share less the first. For a metric with a matrix, the
/// [description](Predictor::describe) has that as the array `metric_matrix`.
#[derive(Clone)]
pub struct KnnModel {
    pub(super) training: TrainingRows,
    pub(super) metric: FittedMetric,
    pub(super) rule: VoteRule,
    pub(super) class_weights: Vec<f64>,
    /// Whether to search in a k-d tree. With `None` the data's size decides.
    pub(super) tree: Option<bool>,
    pub(super) warnings: Vec<Warning>,
    /// Built by the first search, so that fitting and loading only copy.
    pub(super) index: Arc<Lazy<Index>>,
}

/// The training rows that have weight.
#[derive(Clone)]
pub(super) struct TrainingRows {
    pub(super) features: Features<'static>,
    /// Each row's position in the training data.
    pub(super) positions: Vec<usize>,
    pub(super) codes: Vec<u32>,
    pub(super) weights: Vec<f64>,
    /// The weight of each class.
    pub(super) totals: Vec<f64>,
}

/// The training rows that lie nearest to some rows, the nearest first. Of rows at the same
/// distance, the earliest comes first.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Neighbors {
    /// A row of distances for each row that was asked about.
    pub distances: Matrix,
    /// The position in the training data of the row behind each distance.
    pub rows: Vec<usize>,
    /// The class of the row behind each distance.
    pub classes: Vec<u32>,
}

/// What an exporter needs beyond the description. It may change in any release.
#[doc(hidden)]
#[derive(Debug)]
#[non_exhaustive]
pub struct KnnParts<'a> {
    /// The training rows that have weight, before the metric.
    pub rows: &'a Features<'static>,
    pub codes: &'a [u32],
    pub weights: &'a [f64],
    pub class_weights: &'a [f64],
    /// The centre and the matrix P, with a row for each column, of the map x ↦ (x − centre) P.
    pub projection: Option<(&'a [f64], &'a [f64])>,
}

impl TrainingRows {
    pub(super) fn new(
        features: Features<'static>,
        positions: Vec<usize>,
        (codes, classes): (Vec<u32>, usize),
        weights: Vec<f64>,
    ) -> Result<Self> {
        fn moderate<T: Real>(values: &[T]) -> bool {
            values.iter().fold(true, |all, value| all & (value.widen().abs() < 1e140))
        }
        let rows = features.rows();
        ensure!(rows < u32::MAX as usize, Input, "knn takes fewer than {} rows", u32::MAX);
        ensure!(!features.is_gram(), Input, "knn needs features, not a precomputed kernel");
        for (row, position) in positions.iter().enumerate() {
            let fits = match features.row(row) {
                Row::Single(values) => moderate(values),
                Row::Double(values) | Row::Sparse(_, values) => moderate(values),
            };
            ensure!(fits, Numerical, "distances to row {position} overflow: scale the features");
        }
        let mut totals = vec![0.0; classes];
        codes.iter().zip(&weights).for_each(|(&code, weight)| totals[code as usize] += weight);
        let total: f64 = totals.iter().sum();
        ensure!(total.is_finite(), Numerical, "the weights overflow: scale them to a mean of 1");
        Ok(Self { features, positions, codes, weights, totals })
    }

    pub(super) fn ballot(&self, row: u32) -> Ballot {
        Ballot {
            distance: 0.0,
            weight: self.weights[row as usize],
            class: self.codes[row as usize],
        }
    }
}

/// What the user should know about `count` neighbours among `rows` of `total` weight.
pub(super) fn warnings(count: usize, rows: usize, total: f64) -> Vec<Warning> {
    let mean = total / rows as f64;
    let wanted = count as f64;
    let message = if mean < 0.25 || (count > 1 && mean >= 4.0 && mean >= wanted) {
        format!(
            "a row counts as many times as its weight, so n_neighbors = {count} spans about {}: \
             scale the weights to a mean of 1",
            counted(((wanted / mean).ceil() as usize).min(rows), "row")
        )
    } else if wanted > total * (1.0 + 1e-9) {
        format!("n_neighbors = {count} is more than the training rows, so all of them vote")
    } else {
        return Vec::new();
    };
    vec![Warning::new(WarningKind::Settings, message)]
}

impl KnnModel {
    pub(super) fn fit(settings: &Settings, data: &Examples, cx: &Context) -> Result<Self> {
        settings.check()?;
        cx.check()?;
        let WeightedLabels { rows, class_weights, .. } = WeightedLabels::new(data, settings)?;
        let (codes, classes) = data.classes()?;
        let codes = rows.iter().map(|&row| codes[row]).collect();
        let weights = rows.iter().map(|&row| data.copies(row)).collect();
        let training =
            TrainingRows::new(data.features().select(&rows), rows, (codes, classes), weights)?;
        let metric = FittedMetric::fit(settings, &training, cx)?;
        let tree = Some(settings.word("algorithm")).filter(|&name| name != "auto");
        let tree = tree.map(|name| name == "kd_tree");
        let rule = VoteRule::new(settings);
        let warnings = warnings(rule.count, training.codes.len(), training.totals.iter().sum());
        Ok(Self { training, metric, rule, class_weights, tree, warnings, index: Arc::default() })
    }

    #[doc(hidden)]
    pub fn parts(&self) -> KnnParts<'_> {
        let Self { training: TrainingRows { features, codes, weights, .. }, class_weights, .. } =
            self;
        let projection = match &self.metric {
            FittedMetric::Projected(_, map) => Some((&map.centre[..], &map.matrix[..])),
            _ => None,
        };
        KnnParts { rows: features, codes, weights, class_weights, projection }
    }

    /// How many neighbours vote.
    pub fn n_neighbors(&self) -> usize {
        self.rule.count
    }

    /// The number of rows that it holds: the training rows, less those of no weight.
    pub fn stored_rows(&self) -> usize {
        self.training.codes.len()
    }

    /// The `count` nearest training rows of each row, whatever they weigh.
    pub fn neighbors(&self, features: &Features, count: usize, cx: &Context) -> Result<Neighbors> {
        self.list(features, count, false, cx)
    }

    /// The `count` nearest other rows of each [stored row](Self::stored_rows).
    pub fn neighbors_of_training(&self, count: usize, cx: &Context) -> Result<Neighbors> {
        self.list(&self.training.features, count, true, cx)
    }

    fn list(
        &self,
        of: &Features,
        count: usize,
        excludes_self: bool,
        cx: &Context,
    ) -> Result<Neighbors> {
        let most = self.stored_rows() - usize::from(excludes_self);
        let wanted = count.saturating_add(usize::from(excludes_self));
        ensure!(
            (1..=most).contains(&count),
            Parameter,
            "the number of neighbours must be from 1 to {most}, the training rows, not {count}"
        );
        let index = self.index(of, cx)?;
        let weight = |_| wanted as f64;
        let queries = Queries { features: of, point_weights: &index.by_rows, wanted: &weight };
        let found = index.search((&self.training, &self.metric), queries, cx, |rows, hits| {
            let mut found: Vec<(f64, u32)> = Vec::with_capacity(rows.len() * count);
            for (row, hits) in rows.zip(hits) {
                let end = found.len() + count;
                for (distance, tie) in index.ties(hits) {
                    let start = found.len();
                    let duplicates =
                        tie.iter().flat_map(|h| index.duplicates.of(h.point).iter().take(wanted));
                    let others =
                        duplicates.filter(|&&other| !excludes_self || other as usize != row);
                    found.extend(others.map(|&other| (distance, other)));
                    found[start..].sort_unstable_by_key(|(_, other)| *other);
                    if found.len() >= end {
                        break;
                    }
                }
                found.truncate(end);
            }
            found
        })?;
        let found = || found.iter().flatten();
        Ok(Neighbors {
            distances: Matrix::new(of.rows(), count, found().map(|pair| pair.0).collect())?,
            rows: found().map(|pair| self.training.positions[pair.1 as usize]).collect(),
            classes: found().map(|pair| self.training.codes[pair.1 as usize]).collect(),
        })
    }

    /// The index, if it can be searched for these features.
    fn index(&self, features: &Features, cx: &Context) -> Result<&Index> {
        features.check_plain()?;
        check_width(features, self.training.features.columns())?;
        self.index.get_or_try_init(|| Index::new(&self.training, &self.metric, self.tree, cx))
    }

    /// What `take` makes of each block's ballots, which serve any rule of up to `count` neighbours.
    /// Without `features` the rows are the stored ones, and each is left out of its own vote.
    pub(super) fn neighborhoods<R: Send>(
        &self,
        features: Option<&Features>,
        count: usize,
        cx: &Context,
        take: impl Fn(Neighborhoods) -> R + Sync,
    ) -> Result<Vec<R>> {
        let training = &self.training;
        let excludes_self = features.is_none();
        let features = features.unwrap_or(&training.features);
        let index = self.index(features, cx)?;
        let wanted =
            |row: usize| count as f64 + if excludes_self { training.weights[row] } else { 0.0 };
        let queries = Queries { features, point_weights: &index.by_weight, wanted: &wanted };
        index.search((training, &self.metric), queries, cx, |rows: Range<usize>, hits| {
            let mut neighborhoods = Neighborhoods::default();
            for (row, hits) in rows.zip(hits) {
                self.add_ballots(
                    index,
                    hits,
                    excludes_self.then_some(row as u32),
                    count,
                    &mut neighborhoods.ballots,
                );
                neighborhoods.ends.push(neighborhoods.ballots.len());
            }
            take(neighborhoods)
        })
    }

    fn add_ballots(
        &self,
        index: &Index,
        hits: &[Hit],
        left_out: Option<u32>,
        count: usize,
        ballots: &mut Vec<Ballot>,
    ) {
        let mut weight = 0.0;
        for (distance, tie) in index.ties(hits) {
            let start = ballots.len();
            for &Hit { point, .. } in tie {
                match left_out.filter(|row| index.duplicates.of(point).binary_search(row).is_ok()) {
                    None => ballots.extend_from_slice(index.tally(point)),
                    Some(left_out_row) => {
                        let others =
                            index.duplicates.of(point).iter().filter(|&&row| row != left_out_row);
                        ballots.extend(others.map(|&row| self.training.ballot(row)));
                    }
                }
            }
            merge_by_class(ballots, start);
            for ballot in &mut ballots[start..] {
                (ballot.distance, weight) = (distance, weight + ballot.weight);
            }
            if weight >= count as f64 {
                break;
            }
        }
    }

    /// Predicts by any rule.
    pub(super) fn predict_by(
        &self,
        rule: VoteRule,
        rows: &Features,
        cx: &Context,
    ) -> Result<Prediction> {
        let blocks = self.neighborhoods(Some(rows), rule.count, cx, |neighborhoods| {
            let mut shares =
                Vec::with_capacity(neighborhoods.ends.len() * self.class_weights.len());
            rule.count_votes(&neighborhoods, &self.class_weights, &mut shares);
            shares
        })?;
        Ok(prediction(blocks.concat(), &self.training.totals))
    }
}

impl Predictor for KnnModel {
    fn predict(&self, features: &Features, cx: &Context) -> Result<Prediction> {
        self.predict_by(self.rule, features, cx)
    }

    fn describe(&self) -> Description {
        let mut description = Description::default();
        description.add_fact("n_neighbors", self.rule.count);
        let vote = self.rule.vote;
        description.add_fact("vote", vote);
        if vote == Vote::Gaussian {
            let bandwidth = self.rule.bandwidth.map_or(Value::word("auto"), Value::Number);
            description.add_fact("bandwidth", bandwidth);
        }
        description.add_fact("metric", self.metric.name());
        description.add_fact("stored_rows", self.stored_rows());
        if let FittedMetric::Projected(_, projection) = &self.metric {
            if let Some(shrinkage) = projection.shrinkage {
                description.add_fact("shrinkage", shrinkage);
            }
            let shape = [projection.centre.len(); 2];
            let matrix = projection.metric_matrix(Level::best());
            description.add_array("metric_matrix", &shape, matrix);
        }
        description
    }

    fn warnings(&self) -> &[Warning] {
        &self.warnings
    }
}

impl std::fmt::Debug for KnnModel {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        (f.debug_struct("KnnModel").field("rule", &self.rule))
            .field("metric", &self.metric.name())
            .field("stored_rows", &self.stored_rows())
            .finish_non_exhaustive()
    }
}
