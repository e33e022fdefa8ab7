//! Choosing the working set.

use super::variables::{Survey, Variables};
use crate::Context;
use crate::compute::random::scramble;

/// The variables that may still move, in rising order.
pub(super) fn movable(
    variables: &Variables,
    survey: &Survey,
    slack: f64,
    cx: &Context,
) -> Vec<u32> {
    let pieces = variables.map_pieces(cx, |group, span| {
        let movable =
            span.filter(|&variable| variables.may_move(variable, survey.groups[group], slack));
        movable.map(|variable| variable as u32).collect::<Vec<_>>()
    });
    pieces.concat()
}

/// Who stays in the working set without competing for a place.
pub(super) enum Keep<'a> {
    AllFree,
    /// These variables, in rising order.
    Only(&'a [u32]),
}

pub(super) struct Selection {
    pub(super) kept: Vec<u32>,
    /// The worst violators among the others, from both ends of each group.
    pub(super) violators: Vec<u32>,
    /// How many variables were free or violating.
    pub(super) movable: usize,
}

pub(super) fn select(
    variables: &Variables,
    survey: &Survey,
    keep: &Keep,
    count: usize,
    cx: &Context,
) -> Selection {
    let groups = variables.groups().count();
    let each = count / (2 * groups);
    let pieces = variables.map_pieces(cx, |group, span| {
        let (extremes, middle) = (survey.groups[group], survey.groups[group].middle());
        let (mut kept, mut ends, mut movable) = (Vec::new(), [Vec::new(), Vec::new()], 0);
        for variable in span.filter(|&variable| variables.may_move(variable, extremes, 0.0)) {
            movable += 1;
            let free = variables.is_free(variable);
            let stays = free
                && match keep {
                    Keep::AllFree => true,
                    Keep::Only(these) => these.binary_search(&(variable as u32)).is_ok(),
                };
            if stays {
                kept.push(variable as u32);
                continue;
            }
            let gradient = variables.gradient[variable];
            let rises = if free { gradient > middle } else { variables.can_rise(variable) };
            let violation =
                if rises { gradient - extremes.falling } else { extremes.rising - gradient };
            // Ties, as at the start, are broken in a scattered order: rows often come sorted.
            let rank = u64::from(!(violation.max(0.0) as f32).to_bits()) << 32
                | scramble(variable as u64) >> 32;
            ends[usize::from(rises)].push((rank, variable as u32));
        }
        ends.iter_mut().for_each(|end| keep_first(end, each));
        (group, kept, ends, movable)
    });
    let mut selection = Selection { kept: Vec::new(), violators: Vec::new(), movable: 0 };
    let mut all_ends = vec![Vec::new(); 2 * groups];
    for (group, kept, ends, movable) in pieces {
        selection.kept.extend(kept);
        selection.movable += movable;
        all_ends[2 * group..].iter_mut().zip(ends).for_each(|(all, end)| all.extend(end));
    }
    for mut end in all_ends {
        keep_first(&mut end, each);
        selection.violators.extend(end.iter().map(|&(_, variable)| variable));
    }
    selection.violators.sort_unstable();
    selection
}

fn keep_first(ranked: &mut Vec<(u64, u32)>, count: usize) {
    if ranked.len() > count {
        ranked.select_nth_unstable(count);
        ranked.truncate(count);
    }
}
