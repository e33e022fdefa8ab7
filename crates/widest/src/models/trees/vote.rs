//! Sending rows down trees, and adding up the leaves that they reach.

use std::cell::Cell;

use super::search::in_batches;
use super::tree::Tree;
use crate::data::Row;
use crate::{Context, Features, Matrix, Result};

/// A tree is read into the cache once for this many rows.
const BLOCK: usize = 1024;

/// Adds each tree's class shares, in order, to the rows of `sums` for which `votes(tree, row)`.
pub(super) fn add_votes(
    trees: &[Tree],
    features: &Features,
    votes: impl Fn(usize, usize) -> bool + Sync,
    sums: &mut Matrix,
    cx: &Context,
) -> Result<()> {
    let classes = sums.columns();
    let plain = !features.is_incomplete() && !trees.iter().any(Tree::has_categories);
    cx.for_each_chunk(sums.values_mut(), BLOCK * classes, |block, sums| {
        let (first, count) = (block * BLOCK, sums.len() / classes);
        let mut add = |tree: &Tree, at: usize, leaf: usize| {
            let (present, shares) = tree.shares(leaf);
            let sums = &mut sums[at * classes..];
            present.iter().zip(shares).for_each(|(&class, share)| sums[class as usize] += share);
        };
        let (mut singles, mut doubles, mut scattered) = (Vec::new(), Vec::new(), Vec::new());
        for at in (0..count).take_while(|_| cx.check().is_ok()) {
            match features.row(first + at) {
                Row::Single(row) => singles.push(row),
                Row::Double(row) => doubles.push(row),
                row => {
                    let voters = trees.iter().enumerate().filter(|(t, _)| votes(*t, first + at));
                    with_scattered(row, &mut scattered, |values| {
                        voters.for_each(|(_, tree)| add(tree, at, leaf_of(tree, values)));
                    });
                }
            }
        }
        let (mut chosen, mut places, mut leaves) = (Vec::new(), Vec::new(), vec![0; count]);
        for (number, tree) in trees.iter().enumerate().take_while(|_| cx.check().is_ok()) {
            chosen.clear();
            chosen
                .extend((0..singles.len() + doubles.len()).filter(|at| votes(number, first + at)));
            places.clear();
            places.extend(chosen.iter().map(|&at| (at as u32, 0)));
            match (doubles.is_empty(), plain) {
                (true, true) => descend::<_, true>(tree, &singles, &mut places, &mut leaves),
                (true, false) => descend::<_, false>(tree, &singles, &mut places, &mut leaves),
                (false, true) => descend::<_, true>(tree, &doubles, &mut places, &mut leaves),
                (false, false) => descend::<_, false>(tree, &doubles, &mut places, &mut leaves),
            }
            chosen.iter().for_each(|&at| add(tree, at, leaves[at] as usize));
        }
    });
    cx.check()
}

/// Calls `read` with a sparse row as a dense one, which ends at its last value or later.
fn with_scattered(row: Row, zeros: &mut Vec<f64>, read: impl FnOnce(&[f64])) {
    row.for_each_nonzero(|column, value| {
        zeros.resize(zeros.len().max(column + 1), 0.0);
        zeros[column] = value;
    });
    read(zeros);
    row.for_each_nonzero(|column, _| zeros[column] = 0.0);
}

fn leaf_of(tree: &Tree, row: &[f64]) -> usize {
    let mut at = 0;
    while tree.left(at).is_some() {
        let packed = tree.nodes[at];
        at = tree.child::<false>(packed, row.get(packed.feature as usize).copied().unwrap_or(0.0));
    }
    at
}

/// Takes each (row, node) to its leaf. All go down a level at a time, so that no step waits for
/// another and no branch depends on the data. Those that have arrived leave every few levels.
fn descend<T: Copy + Into<f64>, const PLAIN: bool>(
    tree: &Tree,
    rows: &[&[T]],
    mut places: &mut [(u32, u32)],
    leaves: &mut [u32],
) {
    let nodes = &tree.nodes[..];
    while !places.is_empty() {
        for _ in 0..4 {
            for (row, node) in &mut *places {
                let packed = nodes[*node as usize];
                let value = rows[*row as usize][packed.feature as usize].into();
                *node = tree.child::<PLAIN>(packed, value) as u32;
            }
        }
        let (shared, mut active) = (Cell::from_mut(&mut *places).as_slice_of_cells(), 0);
        let marked =
            shared.iter().map(|place| (place.get(), tree.left(place.get().1 as usize).is_some()));
        in_batches(marked, |((row, node), goes_on)| {
            leaves[row as usize] = node;
            shared[active].set((row, node));
            active += usize::from(goes_on);
        });
        places = &mut places[..active];
    }
}
