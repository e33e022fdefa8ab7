//! One round of boosting after another.

use std::ops::Range;
use std::sync::Mutex;

use super::columns::Coding;
use super::gain::{Bounds, LeafLimits};
use super::grow::{Grower, GrownNode};
use super::loss::{SEGMENT, Segment, Totals};
use super::packing::Packing;
use super::parameters::TreeSettings;
use super::row_set::CodeRule;
use super::search::Candidate;
use super::training_set::TrainingSet;
use crate::compute::Order;
use crate::compute::lock;
use crate::compute::random::{Rng, RngExt, generator};
use crate::compute::simd::dispatch;
use crate::models::trees::tree::{Condition, SplitRule, Tree};
use crate::{Context, Result};

/// A tree that all classes share chooses its splits by at most this many of them, drawn in
/// proportion to their squared gradients. Its leaves still have a value for each.
const MOST_PLANES: usize = 8;

/// A pass over fewer scores than this is not worth handing to another thread.
const LEAST_TASK: usize = 1 << 12;

pub(super) struct Booster<'a> {
    data: &'a TrainingSet,
    settings: &'a TreeSettings,
    packing: Packing,
    segments: Vec<Segment>,
    /// A bit for each row that is not held out.
    training: Vec<u64>,
    /// The total weight of those rows, and of the others.
    weights: [f64; 2],
    /// Buffers for packed gradients, each with a plane for every output that a tree looks at.
    packed: Mutex<Vec<Vec<Vec<u64>>>>,
    seed: u64,
    pub(super) rounds: usize,
}

/// The trees of some rounds.
pub(super) struct Ensemble {
    /// Multiplies their values and gains.
    pub(super) weight: f64,
    pub(super) bytes: usize,
    pub(super) trees: Vec<Tree>,
    /// The feature and the gain of each split.
    pub(super) gains: Vec<(u32, f64)>,
}

impl Ensemble {
    pub(super) fn weighing(weight: f64) -> Self {
        Self { weight, bytes: 0, trees: Vec::new(), gains: Vec::new() }
    }

    /// Keeps the first trees.
    pub(super) fn truncate(&mut self, trees: usize) {
        self.trees.truncate(trees);
        self.gains.truncate(self.trees.iter().map(|tree| tree.leaves() - 1).sum());
    }
}

impl<'a> Booster<'a> {
    /// The `held_out` rows, which rise, are scored but not learned from. `score(row, output)` is
    /// where boosting starts from.
    pub(super) fn new(
        data: &'a TrainingSet,
        settings: &'a TreeSettings,
        held_out: &[usize],
        score: &(dyn Fn(usize, usize) -> f64 + Sync),
        cx: &Context,
    ) -> Self {
        let rows = data.rows();
        let word = |first: usize| u64::MAX >> (first + 64).saturating_sub(rows);
        let mut training = Vec::from_iter((0..rows).step_by(64).map(word));
        held_out.iter().for_each(|&row| training[row / 64] &= !(1 << (row % 64)));
        let is_held_out = |row: usize| training[row / 64] >> (row % 64) & 1 == 0;
        let segments = cx.map(rows.div_ceil(SEGMENT), |at| {
            let labels = (&data.classes[..], &data.weights[..]);
            let mut segment =
                Segment::new(at * SEGMENT, labels, data.outputs(), is_held_out, score);
            dispatch!(cx.simd, |simd| segment.differentiate(simd));
            segment
        });
        let mut weights = [0.0; 2];
        for (row, &weight) in data.weights.iter().enumerate() {
            weights[usize::from(is_held_out(row))] += f64::from(weight);
        }
        Self {
            data,
            settings,
            packing: Packing::new(rows, data.copies, settings.leaf.least_rows),
            segments,
            training,
            weights,
            packed: Mutex::default(),
            seed: cx.seed(),
            rounds: 0,
        }
    }

    /// The mean loss of the training rows, and of the held-out ones.
    pub(super) fn losses(&self) -> [f64; 2] {
        let sum = |part: usize| self.segments.iter().map(|s| s.losses[part]).sum::<f64>();
        [0, 1].map(|part| sum(part) / self.weights[part].max(f64::MIN_POSITIVE))
    }

    pub(super) fn held_out_weight(&self) -> f64 {
        self.weights[1]
    }

    pub(super) fn score(&self, row: usize, output: usize) -> f32 {
        self.segments[row / SEGMENT].score(row, output)
    }

    /// Grows the trees of one round, and adds them to the scores and to `kept`.
    pub(super) fn add_round(&mut self, kept: Option<&mut Ensemble>, cx: &Context) -> Result<()> {
        cx.check()?;
        let mut random = generator(self.seed, self.rounds as u64);
        let sample = self.draw_rows(&mut random);
        let outputs = self.data.outputs();
        let total = |output: usize| {
            self.segments.iter().map(|s| s.totals[output]).fold(Totals::default(), Totals::plus)
        };
        let totals = Vec::from_iter((0..outputs).map(total));
        let trees = if self.settings.shares_trees { 1 } else { outputs };
        let outputs_of = |tree: usize| if trees == 1 { 0..outputs } else { tree..tree + 1 };
        let seeds = Vec::from_iter((0..trees).map(|_| random.random::<u64>()));

        // Whole trees make better tasks than the parts of one, if there are enough of them.
        let serial = (trees >= cx.threads()).then(|| cx.clone().with_threads(1));
        let grown = cx.run_jobs(trees, usize::MAX, |tree| {
            let cx = serial.as_ref().unwrap_or(cx);
            self.grow(outputs_of(tree), &totals, &sample, seeds[tree], cx)
        })?;

        // (tree, output) pairs, and for each the sums and then the values of the tree's nodes.
        let fitted = (0..trees).flat_map(|tree| outputs_of(tree).map(move |output| (tree, output)));
        let fitted = Vec::from_iter(fitted);
        let mut sums = self.sum_leaves(&grown, &fitted, cx);
        let mut rest = &mut sums[..];
        let values = Vec::from_iter(fitted.iter().map(|&(tree, _)| {
            let sums = rest.split_off_mut(..grown[tree].len()).expect("a sum for each node");
            self.values(&grown[tree], sums)
        }));
        let at_once = self.segments_per_task();
        cx.for_each_chunk(&mut self.segments, at_once, |_, segments| {
            for segment in segments {
                for (&(tree, output), values) in fitted.iter().zip(&values) {
                    segment.add_leaves(tree, output, values);
                }
                dispatch!(cx.simd, |simd| segment.differentiate(simd));
            }
        });
        if let Some(kept) = kept {
            for (tree, nodes) in grown.iter().enumerate() {
                self.keep(nodes, outputs_of(tree), &values[outputs_of(tree)], kept);
            }
        }
        grown.into_iter().for_each(|nodes| self.data.spares.take_back(nodes));
        self.rounds += 1;
        Ok(())
    }

    fn segments_per_task(&self) -> usize {
        let is_large = self.data.rows() * self.data.outputs() >= 2 * LEAST_TASK;
        if is_large { self.segments.len().div_ceil(32) } else { self.segments.len() }
    }

    /// A bit for each row that chooses this round's splits.
    fn draw_rows(&self, random: &mut Rng) -> Vec<u64> {
        let mut sample = self.training.clone();
        if self.settings.row_share < 1.0 {
            // Each binary digit of the share, from the last, halves the chance of a 0 or of a 1.
            let digits = (self.settings.row_share * 4096.0).max(1.0) as u32;
            for word in &mut sample {
                *word &= (digits.trailing_zeros()..12).fold(0, |bits, digit| {
                    let coins: u64 = random.random();
                    if digits >> digit & 1 == 1 { bits | coins } else { bits & coins }
                });
            }
        }
        sample
    }

    fn grow(
        &self,
        outputs: Range<usize>,
        totals: &[Totals],
        sample: &[u64],
        seed: u64,
        cx: &Context,
    ) -> Result<Vec<GrownNode>> {
        let mut random = generator(seed, 0);
        let mut planes = Vec::from_iter(outputs);
        if planes.len() > MOST_PLANES {
            // The earliest of exponential clocks are a weighted draw without replacement.
            let clock = |total: &Totals| -random.random::<f64>().ln() / total.square;
            let clocks = Vec::from_iter(totals.iter().map(clock));
            planes.order_by(|&a, &b| clocks[a].total_cmp(&clocks[b]));
            planes.truncate(MOST_PLANES);
        }
        let scales = Vec::from_iter(planes.iter().map(|&at| self.packing.scales(&totals[at])));
        let mut packed = lock(&self.packed).pop().unwrap_or_default();
        packed.resize(planes.len(), Vec::new());
        let at_once = self.segments_per_task();
        for ((packed, &output), &scales) in packed.iter_mut().zip(&planes).zip(&scales) {
            let dither: u32 = random.random();
            packed.resize(self.data.rows(), 0);
            cx.for_each_chunk(packed, at_once * SEGMENT, |task, packed| {
                for (packed, at) in packed.chunks_mut(SEGMENT).zip(task * at_once..) {
                    let rows = self.segments[at].derivatives(output);
                    let dither = dither.wrapping_add((at * SEGMENT) as u32);
                    dispatch!(cx.simd, |_simd| self.packing.pack(scales, rows, dither, packed));
                }
            });
        }
        let chance_gain = |&at: &usize| totals[at].square / totals[at].curvature.max(1e-12);
        let grower = Grower {
            columns: &self.data.columns,
            panels: &self.data.panels,
            settings: self.settings,
            // A leaf of a shared tree may well be sure of some classes.
            limits: match planes.len() {
                1 => self.settings.leaf,
                _ => LeafLimits {
                    least_curvature: 0.0,
                    penalty: self.settings.leaf.penalty.max(self.settings.leaf.least_curvature),
                    ..self.settings.leaf
                },
            },
            packing: self.packing,
            scales: &scales,
            packed: &packed,
            chance_gain: planes.iter().map(chance_gain).sum::<f64>() as f32,
            sample,
            spares: &self.data.spares,
            cx,
        };
        let nodes = grower.grow(self.data.rows(), random.random());
        lock(&self.packed).push(packed);
        nodes
    }

    /// For each (tree, output), the weighted (gradient, curvature) of each leaf, among its nodes.
    fn sum_leaves(
        &mut self,
        grown: &[Vec<GrownNode>],
        fitted: &[(usize, usize)],
        cx: &Context,
    ) -> Vec<[f64; 2]> {
        let length = fitted.iter().map(|&(tree, _)| grown[tree].len()).sum();
        let add = |sums: &mut [[f64; 2]], more: &[[f64; 2]]| {
            sums.iter_mut().zip(more).for_each(|(a, b)| *a = [a[0] + b[0], a[1] + b[1]]);
        };
        let at_once = self.segments_per_task();
        let tasks = self.segments.chunks_mut(at_once).map(|part| (part, vec![[0.0; 2]; length]));
        let mut tasks = Vec::from_iter(tasks);
        cx.for_each_chunk(&mut tasks, 1, |_, task| {
            let (segments, sums) = &mut task[0];
            let mut more = Vec::with_capacity(length);
            for segment in &mut **segments {
                for (tree, nodes) in grown.iter().enumerate() {
                    dispatch!(cx.simd, |_simd| segment.sort_into_leaves(tree, nodes));
                }
                more.clear();
                fitted
                    .iter()
                    .for_each(|&(tree, output)| segment.sum_leaves(tree, output, &mut more));
                add(sums, &more);
            }
        });
        let mut sums = vec![[0.0; 2]; length];
        tasks.iter().for_each(|(_, more)| add(&mut sums, more));
        sums
    }

    /// Each node's Newton step, within the monotonic constraints, times the learning rate.
    fn values(&self, nodes: &[GrownNode], sums: &mut [[f64; 2]]) -> Vec<f64> {
        let splits = || nodes.iter().enumerate().filter_map(|(at, node)| Some((at, node.split?)));
        for (at, (_, left)) in splits().rev() {
            sums[at] = [0, 1].map(|part| sums[left][part] + sums[left + 1][part]);
        }
        let LeafLimits { penalty, least_curvature, .. } = self.settings.leaf;
        let step = |[gradient, curvature]: &[f64; 2]| {
            -gradient / (curvature + penalty).max(least_curvature)
        };
        let mut steps = Vec::from_iter(sums.iter().map(step));
        if !self.settings.signs.is_empty() {
            let mut bounds = vec![Bounds::NONE; nodes.len()];
            for (at, (split, left)) in splits() {
                let sign = self.settings.sign(self.data.columns[split.column].feature);
                let wanted = [left, left + 1].map(|child| bounds[at].clamp(steps[child]));
                for (child, range) in (left..).zip(bounds[at].divide(wanted, sign)) {
                    bounds[child] = range;
                    steps[child] = range.clamp(steps[child]);
                }
            }
        }
        // No sum of values this size overflows the scores, whatever the rate.
        steps.iter().map(|step| (self.settings.rate * step).clamp(-1e20, 1e20)).collect()
    }

    /// Adds a tree, in level order and in terms of features. `values` has a list for each output.
    fn keep(
        &self,
        nodes: &[GrownNode],
        outputs: Range<usize>,
        values: &[Vec<f64>],
        kept: &mut Ensemble,
    ) {
        let mut tree = Tree::default();
        let mut queue = vec![0];
        let mut leaf = Vec::new();
        while let Some(&at) = queue.get(tree.len()) {
            if let Some((split, left)) = &nodes[at].split {
                queue.extend([*left, left + 1]);
                kept.gains.push((
                    self.data.columns[split.column].feature,
                    kept.weight * f64::from(split.gain),
                ));
                tree.push(Some(self.rule_of(split)), &[], &[]);
            } else {
                leaf.clear();
                leaf.extend(values.iter().map(|values| kept.weight * values[at]));
                tree.push(None, &self.data.output_columns[outputs.clone()], &leaf);
            }
        }
        kept.bytes += tree.bytes();
        kept.trees.push(tree);
    }

    fn rule_of(&self, split: &Candidate) -> SplitRule {
        let column = &self.data.columns[split.column];
        let (condition, missing_left) = match (&column.coding, split.rule) {
            (Coding::Edges(edges), CodeRule::UpTo { last, missing_left }) => {
                let edge = edges.get(usize::from(last) - 1).copied().unwrap_or(f64::INFINITY);
                (Condition::AtMost(edge), missing_left)
            }
            (Coding::Categories(categories), CodeRule::Among(set)) => {
                let members =
                    categories.iter().zip(1..=u8::MAX).filter(|pair| set.contains(pair.1));
                (Condition::Among(members.map(|(&category, _)| category).collect()), false)
            }
            _ => unreachable!("a column is split by the rule of its kind"),
        };
        SplitRule { feature: column.feature, condition, missing_left, saw_missing: false }
    }
}
