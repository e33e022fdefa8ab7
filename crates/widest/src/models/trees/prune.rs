//! Cutting a grown tree back: to limits, and by cost and complexity.

use std::collections::BinaryHeap;

use super::grow::{GrownTree, NodeStatistics};
use super::parameters::Limits;
use super::tree::Tree;

/// A finished tree, with what training knew of it.
pub(super) struct PrunedTree {
    pub(super) tree: Tree,
    /// For each node, unless the tree is part of a forest.
    pub(super) node_statistics: Vec<NodeStatistics>,
    /// Each split's feature, and its share of the tree's fall in impurity.
    pub(super) importances: Vec<(u32, f64)>,
}

impl GrownTree {
    /// The tree within `limits`. A single tree keeps what its inner nodes held, and a forest's does not.
    pub(super) fn pruned(&self, limits: &Limits, is_single_tree: bool) -> PrunedTree {
        // From the leaves up: by how much a subtree's splits outweigh α for each.
        let mut profits = vec![None; self.nodes.len()];
        for (at, node) in self.nodes.iter().enumerate().rev().filter(|(_, node)| node.left > 0) {
            let below: f64 = profits[node.left..][..2].iter().flatten().sum();
            let profit = node.decrease - limits.alpha + below;
            let kept = limits.allow(node.depth, node.statistics.rows)
                && limits.accept(node.decrease)
                && (limits.alpha == 0.0 || profit > 1e-10 * limits.alpha);
            profits[at] = kept.then_some(profit);
        }
        let mut tree = Tree::default();
        let mut node_statistics = Vec::new();
        let mut importances = Vec::new();
        let mut queue = vec![0];
        while let Some(&at) = queue.get(tree.len()) {
            let node = &self.nodes[at];
            let rule = node.rule.clone().filter(|_| profits[at].is_some());
            if let Some(rule) = &rule {
                queue.extend([node.left, node.left + 1]);
                importances.push((rule.feature, node.decrease));
            }
            let span = if is_single_tree || rule.is_none() { node.span.clone() } else { 0..0 };
            tree.push(rule, &self.classes[span.clone()], &self.shares[span]);
            node_statistics.extend(is_single_tree.then_some(node.statistics));
        }
        let total: f64 = importances.iter().map(|importance| importance.1).sum();
        importances.iter_mut().for_each(|importance| importance.1 /= total.max(f64::MIN_POSITIVE));
        PrunedTree { tree, node_statistics, importances }
    }
}

/// Each α at which pruning takes another subtree away, from 0 up, and the leaves' impurity then.
pub(super) fn pruning_path(
    tree: &Tree,
    node_statistics: &[NodeStatistics],
) -> (Vec<f64>, Vec<f64>) {
    let risk = |at: usize| {
        node_statistics[at].impurity * node_statistics[at].weight / node_statistics[0].weight
    };
    // A subtree's collapses as (α, rise in impurity, leaves lost). Floats are held as bits,
    // which have the same order.
    let mut collapses = vec![BinaryHeap::<(u64, u64, u32)>::new(); tree.len()];
    let mut impurity = 0.0;
    for at in (0..tree.len()).rev() {
        let Some(left) = tree.left(at) else {
            impurity += risk(at);
            continue;
        };
        let [mut below, mut other] = [left, left + 1].map(|at| std::mem::take(&mut collapses[at]));
        below.append(&mut other);
        let (mut rise, mut lost) = ((risk(at) - risk(left) - risk(left + 1)).max(0.0), 1);
        // What would collapse later than this node goes with it.
        while let Some(&(alpha, more, leaves)) = below.peek()
            && f64::from_bits(alpha) >= rise / f64::from(lost)
        {
            (rise, lost) = (rise + f64::from_bits(more), lost + leaves);
            below.pop();
        }
        below.push(((rise / f64::from(lost)).to_bits(), rise.to_bits(), lost));
        collapses[at] = below;
    }
    let steps = collapses.swap_remove(0).into_sorted_vec().into_iter();
    let each = [(0, 0, 0)].into_iter().chain(steps).map(|(alpha, rise, _)| {
        impurity += f64::from_bits(rise);
        (f64::from_bits(alpha), impurity)
    });
    each.unzip()
}
