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

/// The dense rows that go down a tree side by side, so that none waits for its own last step.
const ABREAST: usize = 8;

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
                if let Some(class) = tree.nodes[leaf as usize].pure_class() {
                    sums[class] += 1.0;
                } else {
                    let (classes, shares) = tree.shares(leaf as usize);
                    let each = classes.iter().zip(shares);
                    each.for_each(|(&class, share)| sums[class as usize] += share);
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
            Some(Row::Single(values)) => Self::Single(DenseBlock::new(features, values)),
            Some(Row::Double(values)) => Self::Double(DenseBlock::new(features, values)),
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
}

impl<'a, T: Copy + Into<f64>> DenseBlock<'a, T> {
    fn new(features: &Features, values: &'a [T]) -> Self {
        Self { values, width: features.columns(), has_missing: features.is_incomplete() }
    }

    fn descend(&self, tree: &Tree, leaves: &mut [u32]) {
        // Many rows will read most of a tree, which arrives faster in order than node by node.
        if 8 * leaves.len() >= tree.len() {
            prefetch(&tree.nodes, size_of_val(&tree.nodes[..]).div_ceil(64));
        }
        match self.has_missing || tree.has_categories() {
            true => self.descend_as::<false>(tree, leaves),
            false => self.descend_as::<true>(tree, leaves),
        }
    }

    /// No branch depends on the data but the one that ends a batch, once no row has moved.
    #[inline(never)]
    fn descend_as<const PLAIN: bool>(&self, tree: &Tree, leaves: &mut [u32]) {
        let nodes = &tree.nodes[..];
        let last = leaves.len() - 1;
        for (batch, leaves) in leaves.chunks_mut(ABREAST).enumerate() {
            // A short batch repeats its last row.
            let start = |at: usize| last.min(batch * ABREAST + at) * self.width;
            let rows: [&[T]; ABREAST] =
                std::array::from_fn(|at| &self.values[start(at)..][..self.width]);
            let mut places = [0; ABREAST];
            let mut before = 0;
            loop {
                for (place, row) in places.iter_mut().zip(rows) {
                    let node = nodes[*place];
                    *place = tree.child::<PLAIN>(node, row[node.feature as usize].into());
                }
                // Children follow their parents, so the sum rises with every move.
                let sum = places.iter().sum();
                if std::mem::replace(&mut before, sum) == sum {
                    break;
                }
            }
            leaves.iter_mut().zip(places).for_each(|(leaf, place)| *leaf = place as u32);
        }
    }
}
