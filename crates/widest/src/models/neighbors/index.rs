//! The training rows, arranged for the search.

use std::ops::Range;

use super::distance::Norm;
use super::duplicates::Duplicates;
use super::metric::FittedMetric;
use super::model::TrainingRows;
use super::scan::{QueryBlock, Scan};
use super::shortlist::{Hit, PointWeights, Shortlist};
use super::sketch::Sketch;
use super::tree::KdTree;
use super::vote::{Ballot, merge_by_class};
use crate::compute::Lazy;
use crate::error::ensure;
use crate::{Context, Features, Result};

/// Queries that a tree takes at a time.
const TREE_BLOCK: usize = 240;
/// Multiply-adds that repay handing work to a thread.
const TASK_COST: f64 = 4e6;
/// A tree holds its points densely, so it takes no more columns even when it is asked for.
const MOST_TREE_COLUMNS: usize = 256;

pub(super) struct Index {
    /// The training rows where the metric puts them, if it moves them.
    mapped: Option<Features<'static>>,
    pub(super) duplicates: Duplicates,
    /// The first row of each point.
    firsts: Vec<usize>,
    /// Each point's weight in each of its classes, from `tally_starts[point]` on.
    tallies: Vec<Ballot>,
    tally_starts: Vec<usize>,
    pub(super) by_weight: PointWeights,
    pub(super) by_rows: PointWeights,
    norm: Norm,
    tree: Option<KdTree>,
    /// Without a tree, these are made by the first search that they suit.
    scan: Lazy<Scan>,
    sketch: Lazy<Option<Sketch>>,
}

/// All methods find the same points, with the same distances.
#[derive(Clone, Copy)]
enum SearchMethod<'a> {
    KdTree(&'a KdTree),
    Scan(&'a Scan),
    Sketch(&'a Sketch),
}

/// Rows to find the neighbours of.
#[derive(Clone, Copy)]
pub(super) struct Queries<'a> {
    pub(super) features: &'a Features<'a>,
    pub(super) point_weights: &'a PointWeights,
    /// The weight of neighbours that each row wants.
    pub(super) wanted: &'a (dyn Fn(usize) -> f64 + Sync),
}

impl Index {
    /// `tree` says whether to search in a k-d tree. With `None` the data's size decides.
    pub(super) fn new(
        training: &TrainingRows,
        metric: &FittedMetric,
        tree: Option<bool>,
        cx: &Context,
    ) -> Result<Self> {
        let mapped = metric.map(&training.features, cx)?;
        let norm = metric.norm();
        let features = mapped.as_ref().unwrap_or(&training.features);
        let duplicates = Duplicates::new(features);
        let firsts = Vec::from_iter(duplicates.iter().map(|rows| rows[0] as usize));
        let mut tallies = Vec::new();
        let mut tally_starts = vec![0];
        let mut weights = Vec::new();
        for rows in duplicates.iter() {
            let start = tallies.len();
            tallies.extend(rows.iter().map(|&row| training.ballot(row)));
            merge_by_class(&mut tallies, start);
            tally_starts.push(tallies.len());
            weights.push(tallies[start..].iter().map(|ballot| ballot.weight).sum());
        }
        let width = features.columns();
        let tree = tree.unwrap_or_else(|| KdTree::suits(firsts.len(), width));
        let tree = (tree && width <= MOST_TREE_COLUMNS)
            .then(|| KdTree::new(features, &firsts, norm, cx.simd));
        let (scan, sketch) = (Lazy::new(), Lazy::new());
        let by_rows = PointWeights::new(duplicates.iter().map(|rows| rows.len() as f64).collect());
        let by_weight = PointWeights::new(weights);
        Ok(Self {
            mapped,
            duplicates,
            firsts,
            tallies,
            tally_starts,
            by_weight,
            by_rows,
            norm,
            tree,
            scan,
            sketch,
        })
    }

    /// A point's weight in each of its classes.
    pub(super) fn tally(&self, point: u32) -> &[Ballot] {
        &self.tallies[self.tally_starts[point as usize]..self.tally_starts[point as usize + 1]]
    }

    /// Splits hits into the runs that tie, each with its distance.
    pub(super) fn ties<'h>(&self, mut hits: &'h [Hit]) -> impl Iterator<Item = (f64, &'h [Hit])> {
        std::iter::from_fn(move || {
            let reduced_distance = hits.first()?.lower_bound;
            let length = 1 + hits[1..]
                .iter()
                .take_while(|h| h.lower_bound <= self.norm.tie_limit(reduced_distance))
                .count();
            Some((self.norm.distance(reduced_distance), hits.split_off(..length)?))
        })
    }

    /// Searches in parallel blocks of rows, and returns what `take` makes of each block and of the
    /// hits of its rows. A row's hits do not depend on its block.
    pub(super) fn search<R: Send>(
        &self,
        (training, metric): (&TrainingRows, &FittedMetric),
        Queries { features, point_weights, wanted }: Queries,
        cx: &Context,
        take: impl Fn(Range<usize>, &[Vec<Hit>]) -> R + Sync,
    ) -> Result<Vec<R>> {
        let points = self.mapped.as_ref().unwrap_or(&training.features);
        let count = features.rows();
        if count == 0 {
            return Ok(Vec::new());
        }
        let method = self.method(points, count, point_weights.points_in(wanted(0)), cx)?;
        let size = method.block(count, cx);
        let blocks = count.div_ceil(size);
        cx.run_jobs(blocks, usize::MAX, |block| {
            let range = block * size..count.min((block + 1) * size);
            let mapped = metric.map_rows(features, range.clone(), cx.simd)?;
            let (queries, rows) = match &mapped {
                Some(mapped) => (mapped, Vec::from_iter(0..range.len())),
                None => (features, Vec::from_iter(range.clone())),
            };
            let reduced_distance = |at: usize, point: u32| {
                self.norm.reduced_distance(
                    cx.simd,
                    queries.row(rows[at]),
                    points.row(self.firsts[point as usize]),
                )
            };
            let list = |row: usize| Shortlist::new(point_weights, self.norm, wanted(row));
            let mut lists = Vec::from_iter(range.clone().map(list));
            let query_block = QueryBlock {
                features: queries,
                rows: &rows,
                slacks: None,
                reduced_distance: &reduced_distance,
            };
            match method {
                SearchMethod::Scan(scan) => scan.search(&query_block, &mut lists, cx)?,
                SearchMethod::Sketch(sketch) => sketch.search(&query_block, &mut lists, cx)?,
                SearchMethod::KdTree(tree) => {
                    for (&row, list) in rows.iter().zip(&mut lists) {
                        cx.check()?;
                        tree.search(queries.row(row), list);
                    }
                }
            }
            let mut found = Vec::with_capacity(rows.len());
            for (at, (list, given)) in lists.into_iter().zip(range.clone()).enumerate() {
                let hits = list.finish(&|point| reduced_distance(at, point));
                ensure!(
                    hits.last().is_some_and(|farthest| farthest.lower_bound.is_finite()),
                    Numerical,
                    "row {given} has features so large that its distances overflow"
                );
                found.push(hits);
            }
            cx.report(block as f64 / blocks as f64);
            Ok(take(range, &found))
        })
    }

    /// The method for this many queries, each of which wants about `count` points.
    fn method(
        &self,
        points: &Features,
        queries: usize,
        count: usize,
        cx: &Context,
    ) -> Result<SearchMethod<'_>> {
        if let Some(tree) = &self.tree {
            return Ok(SearchMethod::KdTree(tree));
        }
        let repaid = self.sketch.get().is_some() || queries >= Sketch::LEAST_QUERIES;
        if repaid && self.norm != Norm::Manhattan && Sketch::suits(points, self.firsts.len(), count)
        {
            let sketch = self.sketch.get_or_try_init(|| Sketch::new(points, &self.firsts, cx))?;
            if let Some(sketch) = sketch {
                return Ok(SearchMethod::Sketch(sketch));
            }
        }
        self.scan
            .get_or_try_init(|| Scan::new(points, &self.firsts, self.norm, cx))
            .map(SearchMethod::Scan)
    }
}

impl SearchMethod<'_> {
    /// The number of queries in a block: an equal share for each thread, if there is work for all.
    fn block(self, queries: usize, cx: &Context) -> usize {
        let (cost, best) = match self {
            Self::KdTree(tree) => (tree.cost(), TREE_BLOCK),
            Self::Scan(scan) | Self::Sketch(Sketch { scan, .. }) => {
                (scan.cost(), scan.block_rows())
            }
        };
        let least = ((TASK_COST / cost) as usize).clamp(1, 1000);
        let blocks = queries.div_ceil(best).max(1).next_multiple_of(cx.threads());
        queries.div_ceil(blocks).max(least).next_multiple_of(6)
    }
}
