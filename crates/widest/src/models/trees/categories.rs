//! The best way to divide a node's categories in two. A missing value is one more category.

use super::gain::{Lanes, SplitScorer, add};
use super::search::Histogram;

/// Of this many categories or fewer, every division is tried.
const EXHAUSTIVE_CATEGORIES: usize = 8;

/// More categories are sorted by one class's share, and each cut of that order is tried. This many
/// of the largest classes get a turn.
const ORDERS: usize = 8;

/// The codes on the lighter side of a better split, if there is one. A category that the node
/// never saw thus goes with most of its weight.
pub(super) fn best_set(
    histogram: &Histogram,
    codes: &[u32],
    scorer: &mut SplitScorer,
    left: &mut [Lanes],
) -> Option<Vec<u32>> {
    // With two classes and no limit on the leaves, the best division is a cut of the order.
    let mut set = match codes.len() <= EXHAUSTIVE_CATEGORIES
        && (scorer.classes > 2 || scorer.limits_leaves())
    {
        true => of_all_sets(histogram, codes, scorer, left)?,
        false => of_orders(histogram, codes, scorer, left)?,
    };
    set.sort_unstable();
    if scorer.left_is_heavier() {
        set = codes.iter().copied().filter(|code| set.binary_search(code).is_err()).collect();
    }
    Some(set)
}

fn of_all_sets(
    histogram: &Histogram,
    codes: &[u32],
    scorer: &mut SplitScorer,
    left: &mut [Lanes],
) -> Option<Vec<u32>> {
    let width = left.len();
    let mut rows = 0;
    let mut best = None;
    left.fill([0.0; 4]);
    // In Gray's order one category changes sides at each step. The last stays on the right.
    for step in 1..1u32 << (codes.len() - 1) {
        let set = step ^ step >> 1;
        let moved = step.trailing_zeros();
        let code = codes[moved as usize] as usize;
        let sign = if set >> moved & 1 == 1 { 1 } else { -1 };
        let weights = histogram.sums[code * width..][..width].as_flattened();
        left.as_flattened_mut()
            .iter_mut()
            .zip(weights)
            .for_each(|(sum, x)| *sum += f64::from(sign) * x);
        rows += sign * histogram.counts[code] as i32;
        if scorer.accepts(left, rows as u32) {
            best = Some(set);
        }
    }
    let members = |set: u32| codes.iter().enumerate().filter(move |(at, _)| set >> at & 1 == 1);
    best.map(|set| members(set).map(|(_, &code)| code).collect())
}

fn of_orders(
    histogram: &Histogram,
    codes: &[u32],
    scorer: &mut SplitScorer,
    left: &mut [Lanes],
) -> Option<Vec<u32>> {
    let width = left.len();
    let sums = |code: u32| &histogram.sums[code as usize * width..][..width];
    // Shares are rounded so that equal ones stay in the order of their codes.
    let rounded = |share: f64| (share * 1e9 + 0.3) as u32;
    let mut classes = Vec::from_iter(0..scorer.classes);
    classes.sort_by_key(|&class| !rounded(scorer.totals.as_flattened()[class]));
    classes.truncate(if scorer.classes == 2 { 1 } else { ORDERS });
    let mut order = Vec::new();
    let mut best = None;
    for class in classes {
        let share = |weights: &[f64]| rounded(weights[class] / weights.iter().sum::<f64>());
        order.clear();
        order.extend(codes.iter().map(|&code| (share(sums(code).as_flattened()), code)));
        order.sort_unstable();
        left.fill([0.0; 4]);
        let mut rows = 0;
        let mut length = None;
        for (at, &(_, code)) in order[..order.len() - 1].iter().enumerate() {
            add(left, sums(code));
            rows += histogram.counts[code as usize];
            if scorer.accepts(left, rows) {
                length = Some(at + 1);
            }
        }
        best =
            length.map(|length| order[..length].iter().map(|&(_, code)| code).collect()).or(best);
    }
    best
}
