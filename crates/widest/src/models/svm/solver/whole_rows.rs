//! A round of SMO straight on the cached rows of the kernel matrix.
//!
//! A narrow kernel leaves most variables free. A block of them would be a second copy of most of
//! the matrix, and smaller blocks would be rebuilt every hundred steps.

use super::decomposition::{GAP_FALL_WITH_ALL_FREE, GAP_FALL_WITH_ALL_MOVABLE, SolveState};
use super::selection::select;
use super::smo;
use super::variables::{KktStatistics, Variables};
use crate::Result;
use crate::compute::simd::{Real, TAGS};
use crate::kernel::KernelMatrix;

/// A step reads whole rows, which pays once so many variables are free, and one in this many.
const LEAST_FREE: usize = 256;
const POSITIONS_PER_FREE: usize = 4;
/// Beside the free variables, one in this many of all takes part as a violator.
const VARIABLES_PER_ENTERING: usize = 4;
/// The steps of a round, after which the gradient is brought up to date in `f64`.
const STEPS_PER_VARIABLE: usize = 4;

/// Whether such rounds are quicker than blocks.
pub(super) fn suit<T: Real>(
    matrix: &KernelMatrix<T>,
    variables: &Variables,
    kkt: &KktStatistics,
) -> bool {
    matrix.is_cached()
        && matrix.size() <= TAGS
        && kkt.free >= LEAST_FREE
        && POSITIONS_PER_FREE * kkt.free >= matrix.size()
        && variables.second_group.is_none()
        // Regression has two variables at a position.
        && variables.positions.is_sorted_by(|a, b| a < b)
}

/// Moves the free variables and the worst violators towards `target`. Returns whether any moved.
pub(super) fn round<T: Real>(
    matrix: &KernelMatrix<T>,
    variables: &mut Variables,
    kkt: &KktStatistics,
    target: f64,
    state: &mut SolveState,
) -> Result<bool> {
    let cx = state.cx;
    let selection = select(variables, kkt, true, variables.len() / VARIABLES_PER_ENTERING, cx);
    let chosen = [selection.free, selection.violators].concat();
    // SMO gets a variable at every position. Those that were not chosen have no room to move.
    let mut spread = Variables::fixed(matrix.size());
    for variable in chosen.iter().map(|&variable| variable as usize) {
        let position = variables.positions[variable] as usize;
        spread.low[position] = variables.low[variable];
        spread.high[position] = variables.high[variable];
        spread.beta[position] = variables.beta[variable];
        spread.gradient[position] = variables.gradient[variable];
    }
    // As in a block, precision is wasted while violators are left out.
    let holds_all_movable = chosen.len() >= selection.movable;
    let fall = if holds_all_movable { GAP_FALL_WITH_ALL_MOVABLE } else { GAP_FALL_WITH_ALL_FREE };
    let target = (kkt.gap() / fall).max(0.7 * target);
    let limit = state.steps_left.min((STEPS_PER_VARIABLE * chosen.len()) as u64);
    let positions = Vec::from_iter(chosen.iter().map(|&v| variables.positions[v as usize]));
    let (steps, _) = matrix.with_rows(&positions, |rows, magnitude| {
        smo::run(cx.simd, rows, magnitude, &mut spread, kkt, target, limit)
    })?;
    state.count_steps(steps, 1);
    let old = variables.beta.clone();
    for (&variable, &position) in chosen.iter().zip(&positions) {
        variables.beta[variable as usize] = spread.beta[position as usize];
    }
    let changes = variables.changes(|variable| old[variable]);
    variables.subtract(&matrix.product(&changes)?, cx);
    Ok(!changes.is_empty())
}
