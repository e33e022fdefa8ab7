//! Choosing the working set.

use super::variables::{GradientExtremes, KktStatistics, Variables};
use crate::Context;

/// Multiplying by this scatters the order of variables, and multiplying by its inverse undoes it.
const SCATTER: u32 = 0x9E37_79B1;
const GATHER: u32 = 0x0E8B_2F51;

/// The variables that are free or in a violating pair, or would be if gradients moved by `slack`.
pub(super) fn movable(
    variables: &Variables,
    kkt: &KktStatistics,
    slack: f64,
    cx: &Context,
) -> Vec<u32> {
    variables
        .map_pieces(cx, |group, span| variables.movable(span, kkt.groups[group], slack))
        .concat()
}

/// The variables whose gradients lie within `depth` of an end of their group's gap.
pub(super) fn at_ends(
    variables: &Variables,
    kkt: &KktStatistics,
    depth: f64,
    cx: &Context,
) -> Vec<u32> {
    // With the ends swapped, rising is measured against rising, and falling against falling.
    let swapped =
        |ends: GradientExtremes| GradientExtremes { rising: ends.falling, falling: ends.rising };
    movable(variables, &KktStatistics { groups: kkt.groups.map(swapped), ..*kkt }, depth, cx)
}

pub(super) struct Selection {
    pub(super) free: Vec<u32>,
    /// The worst violators among the others, from both ends of each group.
    pub(super) violators: Vec<u32>,
    /// How many variables were free or violating.
    pub(super) movable: usize,
}

/// Up to `count` violators, and with `all_free`, the free variables besides.
pub(super) fn select(
    variables: &Variables,
    kkt: &KktStatistics,
    all_free: bool,
    count: usize,
    cx: &Context,
) -> Selection {
    let groups = variables.groups().count();
    let each = count / (2 * groups);
    let pieces = variables.map_pieces(cx, |group, span| {
        let extremes = kkt.groups[group];
        let middle = kkt.groups[group].middle();
        let movable = variables.movable(span, extremes, 0.0);
        // Three bins: the variables that would fall, those that would rise, and the free ones. The
        // bin is found by arithmetic, since branches would be mispredicted.
        let mut bins = [(); 3].map(|()| vec![0u64; movable.len()]);
        let mut filled = [0; 3];
        for &variable in &movable {
            let at = variable as usize;
            let free = variables.is_free(at);
            let gradient = variables.gradient[at];
            let rises = variables.can_rise(at) & (!free | (gradient > middle));
            let violation =
                [extremes.rising - gradient, gradient - extremes.falling][usize::from(rises)];
            let bin = usize::from(rises).max(2 * usize::from(free & all_free));
            // A key sorts the worst violation first, and has the variable in its low half.
            // Ties, as at the start, are broken in a scattered order: rows often come sorted.
            let rank = u64::from(!(violation.abs() as f32).to_bits());
            bins[bin][filled[bin]] = (rank << 32) | u64::from(variable.wrapping_mul(SCATTER));
            filled[bin] += 1;
        }
        bins.iter_mut().zip(filled).for_each(|(bin, filled)| bin.truncate(filled));
        bins[..2].iter_mut().for_each(|end| keep_first(end, each));
        (group, bins, movable.len())
    });
    let variable = |&key: &u64| (key as u32).wrapping_mul(GATHER);
    let mut selection = Selection { free: Vec::new(), violators: Vec::new(), movable: 0 };
    let mut ends = vec![Vec::new(); 2 * groups];
    for (group, [falling, rising, free], movable) in pieces {
        selection.free.extend(free.iter().map(variable));
        selection.movable += movable;
        ends[2 * group].extend(falling);
        ends[2 * group + 1].extend(rising);
    }
    for mut end in ends {
        keep_first(&mut end, each);
        selection.violators.extend(end.iter().map(variable));
    }
    selection
}

fn keep_first(ranked: &mut Vec<u64>, count: usize) {
    if ranked.len() > count {
        ranked.select_nth_unstable(count);
        ranked.truncate(count);
    }
}

/// `working_set`, ordered so that a variable keeps its place in `slots` if it can. The
/// kernel block then keeps that variable's values.
pub(super) fn keep_slots(slots: &[u32], working_set: &[u32], marks: &mut [bool]) -> Vec<u32> {
    working_set.iter().for_each(|&variable| marks[variable as usize] = true);
    let stays = |slot: usize| {
        slots.get(slot).copied().filter(|&variable| std::mem::take(&mut marks[variable as usize]))
    };
    let staying: Vec<Option<u32>> = (0..working_set.len()).map(stays).collect();
    let mut others = working_set
        .iter()
        .copied()
        .filter(|&variable| std::mem::take(&mut marks[variable as usize]));
    staying.into_iter().filter_map(|variable| variable.or_else(|| others.next())).collect()
}

const _: () = assert!(SCATTER.wrapping_mul(GATHER) == 1);
