//! Growing one tree.

use std::cell::Cell;
use std::collections::BinaryHeap;
use std::ops::Range;

use super::columns::{BinnedColumn, BinnedColumns, Codes};
use super::gain::SplitScorer;
use super::parameters::{GrowthSettings, Limits};
use super::search::{BinSplit, Sample, SplitSearch, in_batches};
use super::sparse::NodeEntries;
use super::tree::{Condition, SplitRule};
use crate::compute::random::scramble;
use crate::compute::simd::dispatch;
use crate::{Context, Result};

/// What a node held in training.
#[derive(Clone, Copy, Debug)]
pub(super) struct NodeStatistics {
    pub(super) rows: u32,
    pub(super) weight: f64,
    pub(super) impurity: f64,
}

pub(super) struct GrownNode {
    pub(super) statistics: NodeStatistics,
    pub(super) depth: u32,
    /// Its part of the tree's `classes` and `shares`.
    pub(super) span: Range<usize>,
    pub(super) rule: Option<SplitRule>,
    /// The fall in impurity, times the node's share of all weight.
    pub(super) decrease: f64,
    /// The right child follows the left. It is 0 for a node that was never divided.
    pub(super) left: usize,
}

/// A tree before pruning. Children follow their parents.
#[derive(Default)]
pub(super) struct GrownTree {
    pub(super) nodes: Vec<GrownNode>,
    pub(super) classes: Vec<u32>,
    pub(super) shares: Vec<f64>,
}

/// A node whose split is known, and whose children are still to be added. The greatest goes first.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct PendingSplit {
    priority: u64,
    node: usize,
    /// Where the left child's samples start, where the right child's do, and where those end.
    bounds: [usize; 3],
    seed: u64,
}

struct Grower<'a> {
    data: &'a BinnedColumns,
    growth: &'a GrowthSettings,
    limits: &'a Limits,
    cx: &'a Context,
    /// Each node's samples stand together, by rising row.
    samples: Vec<Sample>,
    total: f64,
    tree: GrownTree,
    pending: BinaryHeap<PendingSplit>,
    search: SplitSearch,
    node_entries: NodeEntries,
    /// By class: its weight in the node, and its position among the node's classes.
    class_weights: Vec<f64>,
    class_places: Vec<u32>,
    /// The columns. Each node shuffles some to the front, and undoes its `swaps`.
    order: Vec<u32>,
    swaps: Vec<usize>,
    goes_left: Vec<bool>,
}

/// A node's draws follow from `seed` and its path alone, so a tree grown under tighter limits is
/// the top of one grown under looser ones.
pub(super) fn grow(
    data: &BinnedColumns,
    samples: Vec<Sample>,
    (growth, limits): (&GrowthSettings, &Limits),
    seed: u64,
    cx: &Context,
) -> Result<GrownTree> {
    let mut grower = Grower {
        data,
        growth,
        limits,
        cx,
        total: samples.iter().map(|sample| sample.weight).sum(),
        samples,
        tree: GrownTree::default(),
        pending: BinaryHeap::new(),
        search: SplitSearch::new(SplitScorer::new(growth.criterion, growth.least_rows)),
        node_entries: NodeEntries::new(data),
        class_weights: vec![0.0; growth.classes],
        class_places: vec![0; growth.classes],
        order: (0..data.columns.len() as u32).collect(),
        swaps: Vec::new(),
        goes_left: Vec::new(),
    };
    grower.node_entries.place(&grower.samples, 0);
    grower.add_node(0..grower.samples.len(), 0, seed)?;
    let mut reported = 0.0;
    for _ in 1..growth.most_leaves {
        let Some(PendingSplit { node, bounds, seed, .. }) = grower.pending.pop() else { break };
        let [start, middle, end] = bounds;
        let depth = grower.tree.nodes[node].depth + 1;
        grower.tree.nodes[node].left = grower.tree.nodes.len();
        grower.add_node(start..middle, depth, mix(seed, u64::MAX))?;
        grower.add_node(middle..end, depth, mix(seed, u64::MAX - 1))?;
        // The left child is divided last, so the rows from `end` on are finished.
        let done = 1.0 - end as f64 / grower.samples.len() as f64;
        if done > reported + 0.01 {
            reported = done;
            cx.report(done);
        }
    }
    Ok(grower.tree)
}

#[inline(always)]
fn mix(seed: u64, number: u64) -> u64 {
    scramble(seed.wrapping_add(number.wrapping_mul(0x9E37_79B9_7F4A_7C15)))
}

impl Grower<'_> {
    /// Counts a node's classes and, if it may be divided, finds its split and sorts its samples.
    fn add_node(&mut self, span: Range<usize>, depth: u32, seed: u64) -> Result<()> {
        let node = self.tree.nodes.len();
        let first = self.tree.classes.len();
        let statistics = self.count(span.clone());
        let classes = first..self.tree.classes.len();
        let may_divide = classes.len() > 1
            && self.limits.allow(depth, statistics.rows)
            && statistics.rows / 2 >= self.growth.least_rows;
        let mut grown =
            GrownNode { statistics, depth, span: classes, rule: None, decrease: 0.0, left: 0 };
        if may_divide
            && let Some((column, split)) = self.best_split(span.clone(), statistics.weight, seed)?
        {
            grown.decrease = self.search.scorer.gain.max(0.0) * statistics.weight / self.total;
            if self.limits.accept(grown.decrease) {
                let middle = span.start + self.divide(span.clone(), column, &split);
                grown.rule = Some(self.rule_of(&self.data.columns[column], split));
                // Best first if the leaves are limited, with ties rounded. Otherwise depth first,
                // which stays in the cache.
                let limited = self.growth.most_leaves < usize::MAX;
                let priority = if limited { (grown.decrease * 1e13 + 0.3) as u64 } else { 0 };
                let bounds = [span.start, middle, span.end];
                self.pending.push(PendingSplit { priority, node, bounds, seed });
            }
        }
        self.tree.nodes.push(grown);
        Ok(())
    }

    /// Adds the node's classes and their shares to the tree, and starts the scorer on them.
    fn count(&mut self, span: Range<usize>) -> NodeStatistics {
        let GrownTree { classes, shares, .. } = &mut self.tree;
        let rows = span.len() as u32;
        let first = classes.len();
        let weights = &mut self.class_weights[..];
        let samples = &self.samples[span];
        in_batches(samples.iter().copied(), |sample| {
            weights[sample.class as usize] += sample.weight
        });
        classes.resize(first + weights.len(), 0);
        let mut end = first;
        in_batches(weights.iter().map(|&weight| weight > 0.0).enumerate(), |(class, present)| {
            classes[end] = class as u32;
            end += usize::from(present);
        });
        classes.truncate(end);
        let weight: f64 = classes[first..].iter().map(|&class| weights[class as usize]).sum();
        for (&class, place) in classes[first..].iter().zip(0..) {
            shares.push(std::mem::take(&mut weights[class as usize]) / weight);
            self.class_places[class as usize] = place;
        }
        let least_weight = self.growth.least_share * self.total / weight;
        self.search.scorer.start(&shares[first..], rows, least_weight);
        NodeStatistics { rows, weight, impurity: self.search.scorer.impurity }
    }

    fn best_split(
        &mut self,
        span: Range<usize>,
        weight: f64,
        seed: u64,
    ) -> Result<Option<(usize, BinSplit)>> {
        let samples = &self.samples[span.clone()];
        let unit = 1.0 / weight.max(f64::MIN_POSITIVE);
        self.search.samples.clear();
        self.search.samples.extend(samples.iter().map(|sample| Sample {
            row: sample.row,
            class: self.class_places[sample.class as usize],
            weight: (sample.weight * unit).max(f64::MIN_POSITIVE),
        }));
        let by_row = self.node_entries.start(self.data, samples, span.start, self.growth.draws);
        // Only the columns that the rows have can divide them.
        let touched_only = by_row && !self.growth.shuffles;
        if touched_only {
            self.node_entries.touched.sort_unstable();
        }
        let best = dispatch!(self.cx.simd, |_simd| self.try_columns(touched_only, seed));
        for (at, other) in self.swaps.drain(..).enumerate().rev() {
            self.order.swap(at, other);
        }
        best
    }

    /// Searches the drawn columns. If all are constant in the node, it draws more until one is not.
    #[inline(always)]
    fn try_columns(&mut self, touched_only: bool, seed: u64) -> Result<Option<(usize, BinSplit)>> {
        let count = if touched_only { self.node_entries.touched.len() } else { self.order.len() };
        let mut best = None;
        let mut varies = false;
        let row_major = self.data.row_major_for(self.search.samples.len());
        for drawn in 0..count {
            if (varies && drawn >= self.growth.draws) || self.search.scorer.is_perfect() {
                break;
            }
            if self.growth.shuffles {
                let random = mix(seed, drawn as u64 + 1) >> 32;
                let other = drawn + ((random * (count - drawn) as u64) >> 32) as usize;
                self.order.swap(drawn, other);
                self.swaps.push(other);
            }
            let at = if touched_only { self.node_entries.touched[drawn] } else { self.order[drawn] }
                as usize;
            if self.node_entries.lacks(at) {
                continue;
            }
            self.cx.check()?;
            let column = &self.data.columns[at];
            let gathered = match &column.codes {
                Codes::Narrow(codes) => {
                    let cells =
                        row_major.map_or((&codes[..], 1), |all| (&all[at..], self.order.len()));
                    self.search.gather(column, cells)
                }
                Codes::Wide(codes) => self.search.gather(column, (&codes[..], 1usize)),
                Codes::Sparse { entries, zero } => match self.node_entries.of(at, entries) {
                    [] => continue,
                    listed => self.search.gather(column, (listed, *zero)),
                },
            };
            varies |= self.search.try_column(column, gathered);
            if let Some(split) = self.search.best_split.take() {
                best = Some((at, split));
            }
        }
        Ok(best)
    }

    /// Moves the samples that go left to the front, in their order, and returns their number.
    fn divide(&mut self, span: Range<usize>, at: usize, split: &BinSplit) -> usize {
        let missing = self.data.columns[at].bins.missing();
        match split {
            BinSplit::Below { last, missing_left, .. } => {
                let also = if *missing_left == Some(true) { missing } else { *last };
                self.mark(at, |code| (code <= *last) | (code == also));
            }
            BinSplit::Among { codes, .. } => {
                self.mark(at, |code| codes.binary_search(&code).is_ok())
            }
        }
        let samples = &mut self.samples[span.clone()];
        let spare = &mut self.search.samples[..];
        let (mut left, mut right) = (0, 0);
        let shared = Cell::from_mut(&mut *samples).as_slice_of_cells();
        let marked = shared.iter().map(Cell::get).zip(self.goes_left.iter().copied());
        in_batches(marked, |(sample, goes_left)| {
            shared[left].set(sample);
            spare[right] = sample;
            (left, right) = (left + usize::from(goes_left), right + usize::from(!goes_left));
        });
        samples[left..].copy_from_slice(&spare[..right]);
        self.node_entries.place(samples, span.start);
        left
    }

    fn mark(&mut self, at: usize, is_left: impl Fn(u32) -> bool) {
        let marks = &mut self.goes_left;
        let rows = self.search.samples.iter().map(|sample| sample.row as usize);
        marks.clear();
        match &self.data.columns[at].codes {
            Codes::Narrow(codes) => marks.extend(rows.map(|row| is_left(codes[row].into()))),
            Codes::Wide(codes) => marks.extend(rows.map(|row| is_left(codes[row]))),
            Codes::Sparse { entries, zero } => {
                marks.resize(rows.len(), is_left(*zero));
                let listed = self.node_entries.of(at, entries);
                listed.iter().for_each(|entry| marks[entry.at as usize] = is_left(entry.code));
            }
        }
    }

    /// Where training had no missing value, one goes with most of the weight.
    fn rule_of(&self, column: &BinnedColumn, split: BinSplit) -> SplitRule {
        let (condition, missing_left, saw_missing) = match split {
            BinSplit::Below { last, next, missing_left } => (
                Condition::AtMost(column.bins.between(last, next)),
                missing_left.unwrap_or(self.search.scorer.left_is_heavier()),
                missing_left.is_some(),
            ),
            BinSplit::Among { mut codes, saw_missing } => {
                let missing_left = codes.pop_if(|last| *last == column.bins.missing()).is_some();
                let values = codes.iter().map(|&code| column.bins.low(code) as u32);
                (Condition::Among(values.collect()), missing_left, saw_missing)
            }
        };
        SplitRule { feature: column.feature, condition, missing_left, saw_missing }
    }
}
