//! The training rows, arranged for the search.

use std::ops::Range;

use super::distance::Norm;
use super::metric::Geometry;
use super::model::Stock;
use super::scan::{Block, Scan};
use super::shortlist::{Hit, Masses, Shortlist};
use super::sketch::Sketch;
use super::tree::Tree;
use super::twins::Twins;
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
    pub(super) twins: Twins,
    /// The first row of each point.
    firsts: Vec<usize>,
    /// Each point's weight in each of its classes, from `tally_starts[point]` on.
    tallies: Vec<Ballot>,
    tally_starts: Vec<usize>,
    pub(super) by_weight: Masses,
    pub(super) by_rows: Masses,
    norm: Norm,
    tree: Option<Tree>,
    /// Without a tree, these are made by the first search that they suit.
    scan: Lazy<Scan>,
    sketch: Lazy<Option<Sketch>>,
}

/// Each finds the same points, and they are measured alike.
#[derive(Clone, Copy)]
enum Engine<'a> {
    Tree(&'a Tree),
    Scan(&'a Scan),
    Sketch(&'a Sketch),
}

/// Rows to find the neighbours of.
#[derive(Clone, Copy)]
pub(super) struct Queries<'a> {
    pub(super) features: &'a Features<'a>,
    pub(super) masses: &'a Masses,
    /// The mass of neighbours that each row wants.
    pub(super) wanted: &'a (dyn Fn(usize) -> f64 + Sync),
}

impl Index {
    /// `tree` says whether to search in a tree, unless the data's size is to decide.
    pub(super) fn new(
        stock: &Stock,
        geometry: &Geometry,
        tree: Option<bool>,
        cx: &Context,
    ) -> Result<Self> {
        let (mapped, norm) = (geometry.map(&stock.features, cx)?, geometry.norm());
        let features = mapped.as_ref().unwrap_or(&stock.features);
        let twins = Twins::new(features);
        let firsts = Vec::from_iter(twins.iter().map(|rows| rows[0] as usize));
        let (mut tallies, mut tally_starts, mut weights) = (Vec::new(), vec![0], Vec::new());
        for rows in twins.iter() {
            let start = tallies.len();
            tallies.extend(rows.iter().map(|&row| stock.ballot(row)));
            merge_by_class(&mut tallies, start);
            tally_starts.push(tallies.len());
            weights.push(tallies[start..].iter().map(|ballot| ballot.weight).sum());
        }
        let width = features.columns();
        let tree = tree.unwrap_or_else(|| Tree::suits(firsts.len(), width));
        let tree = (tree && width <= MOST_TREE_COLUMNS)
            .then(|| Tree::new(features, &firsts, norm, cx.simd));
        let (scan, sketch) = (Lazy::new(), Lazy::new());
        let by_rows = Masses::new(twins.iter().map(|rows| rows.len() as f64).collect());
        let by_weight = Masses::new(weights);
        Ok(Self {
            mapped,
            twins,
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
            let sum = hits.first()?.floor;
            let length =
                1 + hits[1..].iter().take_while(|h| h.floor <= self.norm.reach(sum)).count();
            Some((self.norm.distance(sum), hits.split_off(..length)?))
        })
    }

    /// Searches in parallel blocks of rows, and returns what `take` makes of each block and of the
    /// hits of its rows. A row's hits do not depend on its block.
    pub(super) fn search<R: Send>(
        &self,
        (stock, geometry): (&Stock, &Geometry),
        Queries { features, masses, wanted }: Queries,
        cx: &Context,
        take: impl Fn(Range<usize>, &[Vec<Hit>]) -> R + Sync,
    ) -> Result<Vec<R>> {
        let points = self.mapped.as_ref().unwrap_or(&stock.features);
        let count = features.rows();
        if count == 0 {
            return Ok(Vec::new());
        }
        let engine = self.engine(points, count, masses.points_in(wanted(0)), cx)?;
        let size = engine.block(count, cx);
        let blocks = count.div_ceil(size);
        cx.run_jobs(blocks, usize::MAX, |block| {
            let range = block * size..count.min((block + 1) * size);
            let mapped = geometry.map_rows(features, range.clone(), cx.simd)?;
            let (queries, rows) = match &mapped {
                Some(mapped) => (mapped, Vec::from_iter(0..range.len())),
                None => (features, Vec::from_iter(range.clone())),
            };
            let sum = |at: usize, point: u32| {
                self.norm.sum(
                    cx.simd,
                    queries.row(rows[at]),
                    points.row(self.firsts[point as usize]),
                )
            };
            let list = |row: usize| Shortlist::new(masses, self.norm, wanted(row));
            let mut lists = Vec::from_iter(range.clone().map(list));
            let own = Block { features: queries, rows: &rows, slacks: None, sum: &sum };
            match engine {
                Engine::Scan(scan) => scan.search(&own, &mut lists, cx)?,
                Engine::Sketch(sketch) => sketch.search(&own, &mut lists, cx)?,
                Engine::Tree(tree) => {
                    for (&row, list) in rows.iter().zip(&mut lists) {
                        cx.check()?;
                        tree.search(queries.row(row), list);
                    }
                }
            }
            let mut found = Vec::with_capacity(rows.len());
            for (at, (list, given)) in lists.into_iter().zip(range.clone()).enumerate() {
                let hits = list.finish(&|point| sum(at, point));
                ensure!(
                    hits.last().is_some_and(|farthest| farthest.floor.is_finite()),
                    Numerical,
                    "row {given} has features so large that its distances overflow"
                );
                found.push(hits);
            }
            cx.report(block as f64 / blocks as f64);
            Ok(take(range, &found))
        })
    }

    /// The engine for this many queries, each of which wants about `count` points.
    fn engine(
        &self,
        points: &Features,
        queries: usize,
        count: usize,
        cx: &Context,
    ) -> Result<Engine<'_>> {
        if let Some(tree) = &self.tree {
            return Ok(Engine::Tree(tree));
        }
        let repaid = self.sketch.get().is_some() || queries >= Sketch::LEAST_QUERIES;
        if repaid && self.norm != Norm::Manhattan && Sketch::suits(points, self.firsts.len(), count)
        {
            let sketch = self.sketch.get_or_try_init(|| Sketch::new(points, &self.firsts, cx))?;
            if let Some(sketch) = sketch {
                return Ok(Engine::Sketch(sketch));
            }
        }
        self.scan
            .get_or_try_init(|| Scan::new(points, &self.firsts, self.norm, cx))
            .map(Engine::Scan)
    }
}

impl Engine<'_> {
    /// The number of queries in a block: an equal share for each thread, if there is work for all.
    fn block(self, queries: usize, cx: &Context) -> usize {
        let (cost, best) = match self {
            Self::Tree(tree) => (tree.cost(), TREE_BLOCK),
            Self::Scan(scan) | Self::Sketch(Sketch { scan, .. }) => {
                (scan.cost(), scan.block_rows())
            }
        };
        let least = ((TASK_COST / cost) as usize).clamp(1, 1000);
        let blocks = queries.div_ceil(best).max(1).next_multiple_of(cx.threads());
        queries.div_ceil(blocks).max(least).next_multiple_of(6)
    }
}
