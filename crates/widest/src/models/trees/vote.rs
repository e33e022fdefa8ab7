//! Sending rows down trees, and adding up the leaves that they reach.

use super::tree::Tree;
use crate::data::Row;
use crate::{Context, Features, Matrix, Result};

/// A tree is read into the cache once for this many rows.
const BLOCK: usize = 512;

/// This many rows descend side by side, so that their loads overlap.
const ABREAST: usize = 8;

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
            let ((own, shares), sums) = (tree.shares(leaf), &mut sums[at * classes..]);
            own.iter().zip(shares).for_each(|(&class, share)| sums[class as usize] += share);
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
        let mut chosen = Vec::new();
        for (number, tree) in trees.iter().enumerate().take_while(|_| cx.check().is_ok()) {
            chosen.clear();
            chosen
                .extend((0..singles.len() + doubles.len()).filter(|at| votes(number, first + at)));
            let reach = |at, leaf| add(tree, at, leaf);
            match (doubles.is_empty(), plain) {
                (true, true) => descend::<_, true>(tree, &singles, &chosen, reach),
                (true, false) => descend::<_, false>(tree, &singles, &chosen, reach),
                (false, true) => descend::<_, true>(tree, &doubles, &chosen, reach),
                (false, false) => descend::<_, false>(tree, &doubles, &chosen, reach),
            }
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

fn leaf_of<T: Copy + Into<f64>>(tree: &Tree, row: &[T]) -> usize {
    let mut at = 0;
    while tree.left(at).is_some() {
        let step = tree.steps[at];
        at = tree.child::<false>(step, row.get(step.feature as usize).map_or(0.0, |&x| x.into()));
    }
    at
}

/// Calls `reach(row, leaf)` for each of the `chosen` rows.
fn descend<T: Copy + Into<f64>, const PLAIN: bool>(
    tree: &Tree,
    rows: &[&[T]],
    chosen: &[usize],
    mut reach: impl FnMut(usize, usize),
) {
    let (groups, rest) = chosen.as_chunks::<ABREAST>();
    for group in groups {
        let (values, mut nodes, mut moved) = (group.map(|row| rows[row]), [0; ABREAST], true);
        while std::mem::take(&mut moved) {
            for (node, values) in nodes.iter_mut().zip(values) {
                let step = tree.steps[*node];
                let child = tree.child::<PLAIN>(step, values[step.feature as usize].into());
                moved |= std::mem::replace(node, child) != child;
            }
        }
        group.iter().zip(nodes).for_each(|(&row, leaf)| reach(row, leaf));
    }
    rest.iter().for_each(|&row| reach(row, leaf_of(tree, rows[row])));
}
