//! The search in few dimensions: a k-d tree, whose leaves are measured across SIMD lanes.

use super::cells::gap_to_interval;
use super::distance::{Norm, term};
use super::shortlist::{Hit, Shortlist};
use crate::Features;
use crate::compute::simd::{Level, dispatch};
use crate::data::Row;
use crate::models::shared::rows::copy_row;

/// Points in a leaf. Only the last leaf has fewer.
const LEAF: usize = 32;

pub(super) struct KdTree {
    width: usize,
    /// The point in each place.
    points: Vec<u32>,
    /// Leaf by leaf, then column by column.
    leaves: Vec<[f64; LEAF]>,
    /// For each node and column, the lowest and the highest value. Nodes are in preorder.
    boxes: Vec<[f64; 2]>,
    norm: Norm,
    level: Level,
}

/// A node, with the leaves below it. Its first child has the smaller half of them.
#[derive(Clone, Copy)]
struct Node {
    index: usize,
    first_leaf: usize,
    leaves: usize,
}

impl Node {
    #[inline(always)]
    fn children(self) -> [Self; 2] {
        let Self { index, first_leaf, leaves } = self;
        let half = self.leaves / 2;
        [
            Self { index: index + 1, first_leaf, leaves: half },
            Self { index: index + 2 * half, first_leaf: first_leaf + half, leaves: leaves - half },
        ]
    }
}

impl KdTree {
    /// Whether a tree beats a scan. Each dimension multiplies the leaves that a query visits.
    pub(super) fn suits(points: usize, width: usize) -> bool {
        width <= 8 && points >= 512 << (2 * width.saturating_sub(2))
    }

    /// A tree of the given `rows` of `features`.
    pub(super) fn new(features: &Features, rows: &[usize], norm: Norm, level: Level) -> Self {
        let width = features.columns();
        let count = rows.len().div_ceil(LEAF);
        let mut values = vec![0.0; rows.len() * width];
        for (&row, out) in rows.iter().zip(values.chunks_exact_mut(width)) {
            copy_row(features.row(row), out);
        }
        let of = |point: u32| &values[point as usize * width..][..width];
        let mut points = Vec::from_iter(0..rows.len() as u32);
        let mut boxes = vec![[f64::INFINITY, f64::NEG_INFINITY]; (2 * count - 1) * width];
        let mut open = vec![Node { index: 0, first_leaf: 0, leaves: count }];
        while let Some(node) = open.pop() {
            let end = rows.len().min((node.first_leaf + node.leaves) * LEAF);
            let node_points = &mut points[node.first_leaf * LEAF..end];
            let sides = &mut boxes[node.index * width..][..width];
            for &point in node_points.iter() {
                for ([low, high], &value) in sides.iter_mut().zip(of(point)) {
                    *low = if value < *low { value } else { *low };
                    *high = if value > *high { value } else { *high };
                }
            }
            if node.leaves > 1 {
                let length = |column: &usize| sides[*column][1] - sides[*column][0];
                let longest = (0..width).max_by(|a, b| length(a).total_cmp(&length(b)));
                let value = |point: &u32| of(*point)[longest.unwrap_or(0)];
                let middle = node.leaves / 2 * LEAF;
                node_points.select_nth_unstable_by(middle, |a, b| value(a).total_cmp(&value(b)));
                open.extend(node.children());
            }
        }
        let mut leaves = vec![[0.0; LEAF]; count * width];
        for (leaf, points) in leaves.chunks_exact_mut(width).zip(points.chunks(LEAF)) {
            for (lane, &point) in points.iter().enumerate() {
                leaf.iter_mut().zip(of(point)).for_each(|(column, &value)| column[lane] = value);
            }
        }
        Self { width, points, leaves, boxes, norm, level }
    }

    /// Multiply-adds for one query, roughly.
    pub(super) fn cost(&self) -> f64 {
        (4096 * self.width) as f64
    }

    /// Fills the list of one query with measured points.
    pub(super) fn search(&self, row: Row, list: &mut Shortlist) {
        // A sparse row may have columns that no training row has.
        let mut query = vec![0.0; self.width];
        let mut outside = 0.0;
        row.for_each_nonzero(|column, value| match query.get_mut(column) {
            Some(cell) => *cell = value,
            None => outside += self.norm.term(value),
        });
        match self.norm {
            Norm::Manhattan => {
                dispatch!(self.level, |_simd| self.descend::<true>(&query, outside, list))
            }
            _ => dispatch!(self.level, |_simd| self.descend::<false>(&query, outside, list)),
        }
    }

    #[inline(always)]
    fn descend<const ABSOLUTE: bool>(&self, query: &[f64], outside: f64, list: &mut Shortlist) {
        let root = Node { index: 0, first_leaf: 0, leaves: self.points.len().div_ceil(LEAF) };
        let mut open = Vec::with_capacity(32);
        open.push((0.0, root));
        while let Some((lower_bound, node)) = open.pop() {
            if lower_bound > list.limit {
                continue;
            }
            if node.leaves == 1 {
                self.measure::<ABSOLUTE>(node.first_leaf, query, outside, list);
                continue;
            }
            let [left, right] = node.children();
            let left = (self.lower_bound::<ABSOLUTE>(left, query, outside), left);
            let right = (self.lower_bound::<ABSOLUTE>(right, query, outside), right);
            let (far, near) = if left.0 <= right.0 { (right, left) } else { (left, right) };
            open.push(far);
            open.push(near);
        }
    }

    /// The reduced distance to a node's box. It adds terms as a leaf does, so rounding keeps it a
    /// lower bound.
    #[inline(always)]
    fn lower_bound<const ABSOLUTE: bool>(&self, node: Node, query: &[f64], mut sum: f64) -> f64 {
        for (&value, &side) in query.iter().zip(&self.boxes[node.index * self.width..]) {
            sum += term::<ABSOLUTE>(gap_to_interval(value, side));
        }
        sum
    }

    #[inline(always)]
    fn measure<const ABSOLUTE: bool>(
        &self,
        leaf: usize,
        query: &[f64],
        outside: f64,
        list: &mut Shortlist,
    ) {
        let mut sums = [outside; LEAF];
        for (value, column) in query.iter().zip(&self.leaves[leaf * self.width..]) {
            for lane in 0..LEAF {
                sums[lane] += term::<ABSOLUTE>(value - column[lane]);
            }
        }
        let mut within = 0u32;
        let mut is_full = false;
        for (lane, &sum) in sums.iter().enumerate() {
            within |= u32::from(sum <= list.limit) << lane;
        }
        while within != 0 {
            let lane = within.trailing_zeros() as usize;
            within &= within - 1;
            let Some(&point) = self.points.get(leaf * LEAF + lane) else { break };
            is_full = list.add(Hit { lower_bound: sums[lane], upper_bound: sums[lane], point });
        }
        if is_full {
            list.tighten(&|_| unreachable!("every hit is measured"));
        }
    }
}
