//! Cutting a grown tree back: to limits, and by cost and complexity.

use std::collections::BinaryHeap;

use super::grow::{Census, Grown};
use super::parameters::Limits;
use super::tree::Tree;

/// A finished tree, with what training knew of it.
pub(super) struct Pruned {
    pub(super) tree: Tree,
    /// For each node, if the tree stands alone.
    pub(super) censuses: Vec<Census>,
    /// Each split's feature, and its share of the tree's fall in impurity.
    pub(super) credits: Vec<(u32, f64)>,
}

impl Grown {
    /// The tree within `limits`. Only one that stands `alone` keeps what its inner nodes held.
    pub(super) fn pruned(&self, limits: &Limits, alone: bool) -> Pruned {
        // From the leaves up: by how much a subtree's splits outweigh α for each.
        let mut profits = vec![None; self.nodes.len()];
        for (at, node) in self.nodes.iter().enumerate().rev().filter(|(_, node)| node.left > 0) {
            let below: f64 = profits[node.left..][..2].iter().flatten().sum();
            let profit = node.decrease - limits.alpha + below;
            let kept = limits.allow(node.depth, node.census.rows)
                && limits.accept(node.decrease)
                && (limits.alpha == 0.0 || profit > 1e-10 * limits.alpha);
            profits[at] = kept.then_some(profit);
        }
        let (mut tree, mut censuses, mut credits) = (Tree::default(), Vec::new(), Vec::new());
        let mut queue = vec![0];
        while let Some(&at) = queue.get(tree.len()) {
            let node = &self.nodes[at];
            let test = node.test.clone().filter(|_| profits[at].is_some());
            if let Some(test) = &test {
                queue.extend([node.left, node.left + 1]);
                credits.push((test.feature, node.decrease));
            }
            let span = if alone || test.is_none() { node.span.clone() } else { 0..0 };
            tree.push(test, &self.classes[span.clone()], &self.shares[span]);
            censuses.extend(alone.then_some(node.census));
        }
        let total: f64 = credits.iter().map(|credit| credit.1).sum();
        credits.iter_mut().for_each(|credit| credit.1 /= total.max(f64::MIN_POSITIVE));
        Pruned { tree, censuses, credits }
    }
}

/// Each α at which pruning takes another subtree away, from 0 up, and the leaves' impurity then.
pub(super) fn pruning_path(tree: &Tree, censuses: &[Census]) -> (Vec<f64>, Vec<f64>) {
    let risk = |at: usize| censuses[at].impurity * censuses[at].weight / censuses[0].weight;
    // A subtree's collapses as (α, rise in impurity, leaves lost). Bits order as the numbers do.
    let mut collapses = vec![BinaryHeap::<(u64, u64, u32)>::new(); tree.len()];
    let mut impurity = 0.0;
    for at in (0..tree.len()).rev() {
        let Some(left) = tree.left(at) else {
            impurity += risk(at);
            continue;
        };
        let [mut own, mut other] = [left, left + 1].map(|at| std::mem::take(&mut collapses[at]));
        own.append(&mut other);
        let (mut rise, mut lost) = ((risk(at) - risk(left) - risk(left + 1)).max(0.0), 1);
        // What would collapse later than this node goes with it.
        while let Some(&(alpha, more, leaves)) = own.peek()
            && f64::from_bits(alpha) >= rise / f64::from(lost)
        {
            (rise, lost) = (rise + f64::from_bits(more), lost + leaves);
            own.pop();
        }
        own.push(((rise / f64::from(lost)).to_bits(), rise.to_bits(), lost));
        collapses[at] = own;
    }
    let steps = collapses.swap_remove(0).into_sorted_vec().into_iter();
    let each = [(0, 0, 0)].into_iter().chain(steps).map(|(alpha, rise, _)| {
        impurity += f64::from_bits(rise);
        (f64::from_bits(alpha), impurity)
    });
    each.unzip()
}
