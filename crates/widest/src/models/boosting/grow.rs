//! Growing one tree, leaf by leaf: the split that gains most is made next.

use std::collections::BinaryHeap;
use std::sync::Mutex;

use super::columns::CodedColumn;
use super::gain::{Bounds, GainScorer, LeafLimits};
use super::histogram::{Gathered, Histogram};
use super::packing::{Packing, Scales, mix};
use super::panels::{Panel, PanelCodes};
use super::parameters::TreeSettings;
use super::row_set::{RowSet, Word, divide};
use super::search::{Candidate, NodeFacts, NodeSearch, SearchScratch};
use crate::compute::simd::dispatch;
use crate::compute::{Reservation, lock};
use crate::{Context, Result};

/// Work of fewer additions than this is not worth handing to another thread.
const LEAST_TASK: usize = 1 << 15;

/// Searching a histogram line takes about as long as this many additions.
const LINE_COST: usize = 24;

/// A tree's structure. The right child follows the left, and both follow their parent.
pub(super) struct GrownNode {
    /// The split and the left child, unless it is a leaf.
    pub(super) split: Option<(Candidate, usize)>,
    /// A leaf's rows, whether in the sample or not.
    pub(super) rows: RowSet,
}

/// Storage that one tree hands on to the next.
#[derive(Default)]
pub(super) struct Spares {
    histograms: Mutex<Vec<NodeHistograms>>,
    scratch: Mutex<Vec<Scratch>>,
    row_sets: Mutex<Vec<RowSet>>,
}

#[derive(Default)]
struct Scratch {
    gathered: Gathered,
    search: SearchScratch,
    partial: Histogram,
}

/// A node's histogram for each panel.
struct NodeHistograms {
    panels: Vec<Histogram>,
    /// Absent if the memory budget is spent. They are then dropped after the node's search.
    reservation: Option<Reservation>,
}

impl Spares {
    pub(super) fn take_back(&self, nodes: Vec<GrownNode>) {
        let leaves = nodes.into_iter().filter(|node| node.split.is_none());
        lock(&self.row_sets).extend(leaves.map(|leaf| leaf.rows));
    }

    fn row_set(&self) -> RowSet {
        lock(&self.row_sets).pop().unwrap_or_default()
    }

    fn scratch(&self) -> Scratch {
        lock(&self.scratch).pop().unwrap_or_default()
    }
}

/// All that one tree is grown from.
pub(super) struct Grower<'a> {
    pub(super) columns: &'a [CodedColumn],
    pub(super) panels: &'a [Panel],
    pub(super) settings: &'a TreeSettings,
    pub(super) limits: LeafLimits,
    pub(super) packing: Packing,
    /// For each plane, its scales and every row's packed gradient.
    pub(super) scales: &'a [Scales],
    pub(super) packed: &'a [Vec<u64>],
    pub(super) chance_gain: f32,
    /// A bit for each row that chooses the splits.
    pub(super) sample: &'a [u64],
    pub(super) spares: &'a Spares,
    pub(super) cx: &'a Context,
}

/// A leaf that has a split to make.
struct OpenLeaf {
    facts: NodeFacts,
    split: Candidate,
    histograms: Option<NodeHistograms>,
}

/// The work on one panel: a node's histogram is filled, and its sibling's follows by subtraction.
struct PanelTask<'a> {
    panel: &'a Panel,
    filled: &'a mut Histogram,
    parent: Option<&'a mut Histogram>,
    best: [Option<Candidate>; 2],
}

impl Grower<'_> {
    /// Grows a tree on so many rows.
    pub(super) fn grow(&self, rows: usize, seed: u32) -> Result<Vec<GrownNode>> {
        let mut all = self.spares.row_set();
        let word = |index: usize| Word {
            index: index as u32,
            bits: u64::MAX >> (64 * index + 64).saturating_sub(rows),
        };
        all.clear();
        all.extend((0..rows.div_ceil(64)).map(word));
        let sampled = self.sample.iter().map(|bits| bits.count_ones() as usize).sum();
        let root = NodeFacts { rows: sampled, depth: 0, seed, bounds: Bounds::NONE, path: vec![] };
        let mut open = vec![self.search_alone(&all, root)];
        let mut nodes = vec![GrownNode { split: None, rows: all }];
        // Gains are positive, so their bits order as they do. The earlier node wins a tie.
        let entry = |leaf: &OpenLeaf, at| (leaf.split.gain.to_bits(), std::cmp::Reverse(at));
        let mut queue = BinaryHeap::from_iter(open[0].as_ref().map(|leaf| entry(leaf, 0)));
        while let Some((_, std::cmp::Reverse(at))) = queue.pop() {
            self.cx.check()?;
            let OpenLeaf { facts, split, histograms } = open[at].take().expect("a queued leaf");
            let mut left = std::mem::take(&mut nodes[at].rows);
            let mut right = self.spares.row_set();
            let how = (&self.columns[split.column].codes, &split.rule);
            let right_rows = dispatch!(self.cx.simd, |simd| divide(
                simd,
                &mut left,
                how,
                self.sample,
                &mut right
            ));
            nodes[at].split = Some((split, nodes.len()));
            let is_last = nodes.len() / 2 + 2 >= self.settings.most_leaves;
            let children = match is_last {
                true => {
                    self.recycle(histograms);
                    queue.clear();
                    [None, None]
                }
                false => {
                    let facts = self.facts_of_children(&facts, &split, right_rows);
                    self.search_children([&left, &right], facts, histograms)
                }
            };
            for (child, rows) in children.into_iter().zip([left, right]) {
                queue.extend(child.as_ref().map(|leaf| entry(leaf, nodes.len())));
                open.push(child);
                nodes.push(GrownNode { split: None, rows });
            }
        }
        open.into_iter().flatten().for_each(|leaf| self.recycle(leaf.histograms));
        Ok(nodes)
    }

    fn facts_of_children(
        &self,
        parent: &NodeFacts,
        split: &Candidate,
        right_rows: usize,
    ) -> [NodeFacts; 2] {
        let feature = self.columns[split.column].feature;
        let bounds = parent.bounds.divide(split.steps, self.settings.sign(feature));
        let mut path = parent.path.clone();
        if self.settings.interactions.are_limited() && !path.contains(&feature) {
            path.push(feature);
        }
        [0, 1].map(|side| NodeFacts {
            rows: [parent.rows - right_rows, right_rows][side],
            depth: parent.depth + 1,
            seed: mix(parent.seed.wrapping_add(1 + side as u32)),
            bounds: bounds[side],
            path: path.clone(),
        })
    }

    fn may_split(&self, node: &NodeFacts) -> bool {
        node.depth < self.settings.most_depth && node.rows / 2 >= self.limits.least_rows
    }

    fn search_alone(&self, rows: &[Word], facts: NodeFacts) -> Option<OpenLeaf> {
        if !self.may_split(&facts) {
            return None;
        }
        let mut histograms = self.histograms();
        let [best, _] = self.search(rows, (&facts, &mut histograms), None);
        self.open(facts, best, histograms)
    }

    /// Only the smaller child's rows are read, if the parent's histograms were kept.
    fn search_children(
        &self,
        rows: [&[Word]; 2],
        [left, right]: [NodeFacts; 2],
        parent: Option<NodeHistograms>,
    ) -> [Option<OpenLeaf>; 2] {
        let any_splits = self.may_split(&left) || self.may_split(&right);
        let mut parent = match parent {
            Some(parent) if any_splits => parent,
            unused => {
                self.recycle(unused);
                return [self.search_alone(rows[0], left), self.search_alone(rows[1], right)];
            }
        };
        let side = usize::from(right.rows < left.rows);
        let (smaller, larger) = if side == 0 { (left, right) } else { (right, left) };
        let mut filled = self.histograms();
        let best = self.search(rows[side], (&smaller, &mut filled), Some((&larger, &mut parent)));
        let mut children =
            [self.open(smaller, best[0], filled), self.open(larger, best[1], parent)];
        children.swap(0, side);
        children
    }

    fn open(
        &self,
        facts: NodeFacts,
        best: Option<Candidate>,
        histograms: NodeHistograms,
    ) -> Option<OpenLeaf> {
        let histograms = Some(histograms).filter(|kept| kept.reservation.is_some());
        match best {
            Some(split) => Some(OpenLeaf { facts, split, histograms }),
            None => {
                self.recycle(histograms);
                None
            }
        }
    }

    fn histograms(&self) -> NodeHistograms {
        lock(&self.spares.histograms).pop().unwrap_or_else(|| {
            let bytes = self.panels.iter().map(|panel| Histogram::bytes(panel, self.packed.len()));
            NodeHistograms {
                panels: self.panels.iter().map(|_| Histogram::default()).collect(),
                reservation: self.cx.try_reserve(bytes.sum()),
            }
        })
    }

    fn recycle(&self, histograms: Option<NodeHistograms>) {
        lock(&self.spares.histograms).extend(histograms);
    }

    /// Fills a node's histograms from its rows. If its sibling comes with their parent's
    /// histograms, those become the sibling's. Returns the best split of each.
    fn search(
        &self,
        rows: &[Word],
        (node, filled): (&NodeFacts, &mut NodeHistograms),
        sibling: Option<(&NodeFacts, &mut NodeHistograms)>,
    ) -> [Option<Candidate>; 2] {
        let (sibling, parent) = sibling.unzip();
        let mut parents = parent.into_iter().flat_map(|parent| &mut parent.panels);
        let task =
            |(panel, filled)| PanelTask { panel, filled, parent: parents.next(), best: [None; 2] };
        let mut tasks = Vec::from_iter(self.panels.iter().zip(&mut filled.panels).map(task));
        let cost = |panel| self.additions(panel, node.rows) + LINE_COST * panel.lines;
        let is_large = self.panels.iter().map(cost).sum::<usize>() >= 2 * LEAST_TASK;
        let at_once = if is_large { 1 } else { tasks.len() };
        self.cx.for_each_chunk(&mut tasks, at_once, |_, tasks| {
            let mut scratch = self.spares.scratch();
            for task in tasks {
                self.fill(task.panel, rows, node.rows, task.filled, &mut scratch.gathered);
                self.search_panel(task, [Some(node), sibling], &mut scratch.search);
            }
            lock(&self.spares.scratch).push(scratch);
        });
        [0, 1].map(|side| tasks.iter().map(|task| task.best[side]).fold(None, Candidate::better))
    }

    /// About how many additions so many rows take in a panel.
    fn additions(&self, panel: &Panel, rows: usize) -> usize {
        let per_row = match &panel.codes {
            PanelCodes::Dense(_) => 8 * panel.groups.len(),
            PanelCodes::Sparse { starts, entries } => 16 + entries.len() / starts.len(),
        };
        rows * per_row * self.packed.len()
    }

    /// If there are more threads than panels, they share the rows.
    fn fill(
        &self,
        panel: &Panel,
        words: &[Word],
        rows: usize,
        histogram: &mut Histogram,
        gathered: &mut Gathered,
    ) {
        let add = |histogram: &mut Histogram, words: &[Word], gathered: &mut Gathered| {
            histogram.clear(panel, self.packed.len());
            let rows = (words, self.sample);
            dispatch!(self.cx.simd, |_simd| histogram.add_rows(panel, rows, self.packed, gathered));
        };
        let worthwhile = self.additions(panel, rows) / (LEAST_TASK + LINE_COST * panel.lines);
        let pieces = self.cx.threads().div_ceil(self.panels.len()).min(worthwhile);
        if pieces < 2 {
            return add(histogram, words, gathered);
        }
        let parts = Vec::from_iter(words.chunks(words.len().div_ceil(pieces)));
        let first = Mutex::new((&mut *histogram, gathered));
        let others = self.cx.map(parts.len(), |piece| {
            if piece == 0 {
                let (histogram, gathered) = &mut *lock(&first);
                add(histogram, parts[0], gathered);
                return None;
            }
            let mut scratch = self.spares.scratch();
            add(&mut scratch.partial, parts[piece], &mut scratch.gathered);
            Some(scratch)
        });
        for scratch in others.into_iter().flatten() {
            dispatch!(self.cx.simd, |_simd| histogram.add(&scratch.partial));
            lock(&self.spares.scratch).push(scratch);
        }
    }

    fn search_panel(
        &self,
        task: &mut PanelTask,
        nodes: [Option<&NodeFacts>; 2],
        scratch: &mut SearchScratch,
    ) {
        let PanelTask { panel, filled, parent, .. } = task;
        if let Some(parent) = parent {
            let totals = parent.totals.iter_mut().zip(&filled.totals);
            totals.for_each(|(total, &taken)| *total = total.wrapping_sub(taken));
        }
        let start = |side: usize, histogram: Option<&Histogram>| {
            let node = nodes[side].filter(|node| self.may_split(node))?;
            let scorer =
                |(&scales, &total)| GainScorer::new(self.packing, scales, total, &self.limits);
            let scorers = self.scales.iter().zip(&histogram?.totals).map(scorer).collect();
            let Self { columns, settings, chance_gain, .. } = *self;
            Some(NodeSearch { columns, settings, node, scorers, chance_gain, best: None })
        };
        let mut searches = [start(0, Some(filled)), start(1, parent.as_deref())];
        // Group by group, so that the lines are searched while they are in the cache.
        dispatch!(self.cx.simd, |_simd| for group in &panel.groups {
            filled.cumulate(group, self.columns, parent.as_deref_mut());
            for (search, histogram) in searches.iter_mut().zip([Some(&**filled), parent.as_deref()])
            {
                if let (Some(search), Some(histogram)) = (search, histogram) {
                    search.try_group(histogram, group, scratch);
                }
            }
        });
        task.best = searches.map(|search| search.and_then(|search| search.best));
    }
}
