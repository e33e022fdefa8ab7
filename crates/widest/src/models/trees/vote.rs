//! Sending rows down trees, and adding up the leaves that they reach.

use super::sparse_walk::{self, SparseBlock};
use super::tree::Tree;
use crate::compute::prefetch::prefetch;
use crate::compute::simd::dispatch;
use crate::data::Row;
use crate::{Context, Features, Matrix, Result};

/// A tree is read into the cache once for at most this many dense rows.
const DENSE_BLOCK: usize = 1024;

/// Fewer rows than this are not worth a thread.
const LEAST_BLOCK: usize = 128;

/// Rows that have reached their leaves are taken out after this many levels.
const LEVELS: usize = 3;

/// Adds each tree's leaf values, in order, to the rows of `sums` for which `votes(tree, row)`.
pub(crate) fn add_votes(
    trees: &[Tree],
    features: &Features,
    votes: impl Fn(usize, usize) -> bool + Sync,
    sums: &mut Matrix,
    cx: &Context,
) -> Result<()> {
    let (rows, classes) = (sums.rows(), sums.columns());
    let most = if features.is_sparse() { sparse_walk::BLOCK } else { DENSE_BLOCK };
    let blocks = rows.div_ceil(most).max(1).next_multiple_of(cx.threads());
    let size = rows.div_ceil(blocks).max(LEAST_BLOCK);
    cx.for_each_chunk(sums.values_mut(), size * classes, |block, sums| {
        let first = block * size;
        let count = sums.len() / classes;
        let mut walker = Walker::new(features, first, count);
        let mut leaves = vec![0; count];
        for (number, tree) in trees.iter().enumerate().take_while(|_| cx.check().is_ok()) {
            walker.descend(tree, &mut leaves, cx);
            let rows = (first..).zip(sums.chunks_exact_mut(classes)).zip(&leaves);
            for ((_, sums), &leaf) in rows.filter(|((row, _), _)| votes(number, *row)) {
                match tree.shares(leaf as usize) {
                    (&[class], &[share]) => sums[class as usize] += share,
                    (classes, shares) => {
                        let each = classes.iter().zip(shares);
                        each.for_each(|(&class, share)| sums[class as usize] += share);
                    }
                }
            }
        }
    });
    cx.check()
}

/// A block of rows, ready to go down one tree after another.
enum Walker<'a> {
    Single(DenseBlock<'a, f32>),
    Double(DenseBlock<'a, f64>),
    Sparse(SparseBlock),
}

impl<'a> Walker<'a> {
    fn new(features: &'a Features, first: usize, rows: usize) -> Self {
        match features.dense_from(first) {
            Some(Row::Single(values)) => Self::Single(DenseBlock::new(features, values, rows)),
            Some(Row::Double(values)) => Self::Double(DenseBlock::new(features, values, rows)),
            _ => Self::Sparse(SparseBlock::new(features, first, rows)),
        }
    }

    /// Writes the leaf that each row reaches.
    fn descend(&mut self, tree: &Tree, leaves: &mut [u32], cx: &Context) {
        match self {
            Self::Single(block) => block.descend(tree, leaves),
            Self::Double(block) => block.descend(tree, leaves),
            Self::Sparse(block) => dispatch!(cx.simd, |_simd| block.descend(tree, leaves)),
        }
    }
}

struct DenseBlock<'a, T> {
    values: &'a [T],
    width: usize,
    has_missing: bool,
    /// (row, node) of the rows that are still on their way.
    places: Vec<(u32, u32)>,
}

impl<'a, T: Copy + Into<f64>> DenseBlock<'a, T> {
    fn new(features: &Features, values: &'a [T], rows: usize) -> Self {
        let width = features.columns();
        Self { values, width, has_missing: features.is_incomplete(), places: vec![(0, 0); rows] }
    }

    fn descend(&mut self, tree: &Tree, leaves: &mut [u32]) {
        // Many rows will read most of a tree, which arrives faster in order than node by node.
        if 8 * leaves.len() >= tree.len() {
            prefetch(&tree.nodes, size_of_val(&tree.nodes[..]).div_ceil(64));
        }
        match self.has_missing || tree.has_categories() {
            true => self.descend_as::<false>(tree, leaves),
            false => self.descend_as::<true>(tree, leaves),
        }
    }

    /// All rows go down a level at a time, so that no step waits for another and no branch depends
    /// on the data.
    fn descend_as<const PLAIN: bool>(&mut self, tree: &Tree, leaves: &mut [u32]) {
        let (values, width) = (self.values, self.width);
        let nodes = &tree.nodes[..];
        let mut places = &mut self.places[..];
        places.iter_mut().zip(0..).for_each(|(place, row)| *place = (row, 0));
        while !places.is_empty() {
            let mut active = 0;
            for at in 0..places.len() {
                let (row, mut node) = places[at];
                let start = row as usize * width;
                for _ in 0..LEVELS {
                    let packed = nodes[node as usize];
                    let value = values[start + packed.feature as usize].into();
                    node = tree.child::<PLAIN>(packed, value) as u32;
                }
                leaves[row as usize] = node;
                places[active] = (row, node);
                active += usize::from(nodes[node as usize].left() != node as usize);
            }
            places = &mut places[..active];
        }
    }
}
