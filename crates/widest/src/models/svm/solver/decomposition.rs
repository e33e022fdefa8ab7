//! The outer loop: choose a working set, solve its block, and apply what moved.
//!
//! Applying a change costs a kernel value for every variable, and most variables move several
//! times before they settle. So a large problem is *shrunk* to its free variables and worst
//! violators. Those are solved as a problem of their own, which may shrink again, and only their
//! net change is applied to the rest.

use super::active_set::{ActiveSet, BlockLimits, refresh};
use super::selection::{keep_slots, select};
use super::variables::{KktStatistics, Variables};
use super::{smo, whole_rows};
use crate::compute::Reservation;
use crate::compute::simd::{Real, TAGS};
use crate::kernel::{KernelBlock, KernelMatrix};
use crate::{Context, Result};

/// A problem this small is one working set.
pub(super) const SINGLE_BLOCK_SIZE: usize = 256;
/// The most free variables that all go into the working set, for SMO.
const MOST_FOR_SMO: usize = 1280;
/// The most violators that enter a working set beside all the free variables.
const MOST_ENTERING: usize = 512;
/// The largest working set of SMO: two rounds' violators, where the free variables are too many.
/// Newton steps may take more.
pub(crate) const TYPICAL_WORKING_SET: usize = 4 * MOST_ENTERING;
/// Bytes for each pair of a working set's variables: the block and the factor, with room to grow.
pub(crate) const BYTES_PER_PAIR: usize = 20;
/// A block serves its own gradients if it holds at least one in this many variables.
const VARIABLES_PER_BLOCK: usize = 8;
/// Shrinking repays its copies only in a problem with more variables than this.
pub(super) const SHRINK_ABOVE: usize = 2048;
/// A shrunk problem takes one in this many variables as a violator, but at least so many. It is
/// worth making if it is then under this share of the whole.
const VARIABLES_PER_KEPT: usize = 4;
const LEAST_KEPT: usize = 1024;
const MOST_KEPT_SHARE: f64 = 0.7;
/// A shrunk problem is solved until its gap has fallen this many times: a little if violators were
/// left out, which will undo its work, and far if none was.
const PARTIAL_GAP_FALL: f64 = 6.0;
const COMPLETE_GAP_FALL: f64 = 1000.0;
/// The same of one round's working set, by which variables it holds.
pub(super) const GAP_FALL_WITH_ALL_MOVABLE: f64 = 500.0;
pub(super) const GAP_FALL_WITH_ALL_FREE: f64 = 12.0;
/// Solving for f free variables by Newton's method takes as long as f³ over this many SMO steps.
const NEWTON_WORK_PER_SMO_STEP: f64 = 5e4;
/// `f32` gives way to `f64` when the gap is within this many expected errors of the gradient.
const SINGLE_GAP_ERRORS: f64 = 8.0;
/// A gap within this many expected errors that has not fallen for so many rounds is rounding.
const STALLED_GAP_ERRORS: f64 = 100.0;
const MOST_STALLED_ROUNDS: usize = 10;
/// Beside the free variables, one in this many of all enters as a violator, but at least so many.
const VARIABLES_PER_ENTERING: usize = 24;
const LEAST_ENTERING: usize = 128;
/// A block of all the free variables may take up to one part in this many of the memory budget.
const BUDGET_PER_BLOCK: usize = 8;
/// Steps in one block, for each of its variables: of SMO where Newton steps are no way out, and of
/// Newton's method. After that a new working set is more use than further steps.
const INDEFINITE_STEPS: u64 = 100;
const NEWTON_STEPS: u64 = 20;

/// Why the solver stopped.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Stop {
    Converged,
    /// Rounding hides any further progress.
    Rounding,
    /// The steps ran out.
    Limit,
    /// β grows without bound.
    Unbounded,
}

/// What holds for a whole solve, through every level of shrinking.
pub(super) struct SolveState<'a> {
    pub(super) cx: &'a Context,
    pub(super) tolerance: f64,
    /// The rounding error of a kernel value.
    pub(super) noise: f64,
    /// Whether Newton steps are sound.
    pub(super) definite: bool,
    pub(super) shrinking: bool,
    /// From this Σβ² on, the problem is taken to be unbounded.
    pub(super) max_beta_squares: f64,
    /// The rounding error of a gradient before any kernel value is in it.
    pub(super) linear_rounding: f64,
    pub(super) steps: u64,
    pub(super) steps_left: u64,
    /// What a Newton step takes from the steps left.
    pub(super) newton_step_cost: u64,
}

impl SolveState<'_> {
    pub(super) fn count_steps(&mut self, steps: u64, step_cost: u64) {
        self.steps += steps;
        self.steps_left = self.steps_left.saturating_sub(steps * step_cost);
    }

    /// The largest error to expect in the gradient when Σβ² is `beta_squares`: four standard
    /// deviations of a sum of independent errors.
    pub(super) fn gradient_error(noise: f64, beta_squares: f64) -> f64 {
        4.0 * noise * beta_squares.sqrt()
    }
}

/// What one round passes to the next.
pub(super) struct Decomposition<T> {
    block: KernelBlock<T>,
    active_set: ActiveSet,
    /// The variable in each slot of the block.
    slots: Vec<u32>,
    /// Scratch space for [`keep_slots`]: a flag for each variable, all false between calls.
    marks: Vec<bool>,
    /// The variables that last entered the working set.
    newest: Vec<u32>,
    /// Whether the last block needed Newton steps.
    pub(super) needs_newton: bool,
    memory: Reservation,
}

impl<T: Real> Decomposition<T> {
    pub(super) fn new(cx: &Context) -> Self {
        Self {
            block: KernelBlock::default(),
            active_set: ActiveSet::new(cx),
            slots: Vec::new(),
            marks: Vec::new(),
            newest: Vec::new(),
            needs_newton: false,
            memory: cx.reserve(0),
        }
    }

    /// Improves `variables` until their gap is below `target`.
    pub(super) fn run(
        &mut self,
        matrix: &KernelMatrix<T>,
        variables: &mut Variables,
        target: f64,
        state: &mut SolveState,
    ) -> Result<Stop> {
        let mut least_gap = f64::INFINITY;
        let mut idle_rounds = 0;
        let mut first_gap = None;
        let first_step = state.steps;
        let shrinks = state.shrinking && variables.len() > SHRINK_ABOVE && !matrix.is_cached();
        let mut may_shrink = shrinks;
        loop {
            state.cx.check()?;
            let kkt = variables.kkt_statistics(state.cx);
            let gap = kkt.gap();
            let error = SolveState::gradient_error(state.noise, kkt.beta_squares);
            if kkt.has_diverged(state.max_beta_squares) {
                return Ok(Stop::Unbounded);
            } else if T::IS_SINGLE
                && error > state.tolerance / 2.0
                && gap < SINGLE_GAP_ERRORS * error
            {
                return Ok(Stop::Rounding);
            } else if gap < target {
                return Ok(Stop::Converged);
            } else if state.steps_left == 0 {
                return Ok(Stop::Limit);
            }
            if gap < least_gap {
                least_gap = gap;
                idle_rounds = 0;
                let first = *first_gap.get_or_insert(gap);
                if target <= state.tolerance {
                    state.cx.report((first / gap).ln() / (first / target).ln());
                }
            } else if gap < STALLED_GAP_ERRORS * (error + state.linear_rounding) {
                idle_rounds += 1;
                if idle_rounds > MOST_STALLED_ROUNDS {
                    return Ok(Stop::Rounding);
                }
            }

            if may_shrink && let Some((active, gap_fall)) = shrink(variables, &kkt, state.cx) {
                let steps = state.steps;
                let target = target.max(gap / gap_fall);
                // If the shrunk problem gets nowhere, an ordinary round comes next.
                may_shrink = match self.run_shrunk(matrix, variables, &active, target, state)? {
                    Stop::Converged => state.steps > steps,
                    Stop::Rounding => false,
                    stop => return Ok(stop),
                };
                continue;
            }
            may_shrink = shrinks;
            // SMO can zigzag from round to round, though each round looks easy.
            let newton_cost = (kkt.free as f64).powi(3) / NEWTON_WORK_PER_SMO_STEP;
            let on_whole_rows = whole_rows::suit(matrix, variables, &kkt);
            let zigzags = (on_whole_rows || kkt.free > MOST_FOR_SMO)
                && (state.steps - first_step) as f64 > newton_cost;
            self.needs_newton |= state.definite && zigzags && gap > 4.0 * target;
            if on_whole_rows
                && !self.needs_newton
                && whole_rows::round(matrix, variables, &kkt, target, state)?
            {
                continue;
            }
            let (working_set, movable) = self.choose(variables, &kkt, matrix.is_cached(), state.cx);
            // Precision is wasted on a block whose gradient the next blocks will change, so the
            // more of the problem a block holds, the further it is solved. It ends somewhat below
            // the target, or the last rounds would each gain very little.
            let is_whole_problem = working_set.len() == variables.len();
            let holds_all_movable = working_set.len() >= movable;
            let holds_all_free = kkt.free <= MOST_FOR_SMO;
            let block_target = if is_whole_problem && !T::IS_SINGLE {
                (gap * 1e-6).max(0.7 * target)
            } else if holds_all_movable {
                (gap / GAP_FALL_WITH_ALL_MOVABLE).max(0.3 * target)
            } else if holds_all_free {
                (gap / GAP_FALL_WITH_ALL_FREE).max(0.5 * target)
            } else {
                (gap / 3.0).max(0.7 * target)
            };
            if !self.round(matrix, variables, &working_set, block_target, state)? {
                return Ok(if state.steps_left == 0 { Stop::Limit } else { Stop::Rounding });
            }
        }
    }

    /// The next working set, and how many variables could have been in it.
    fn choose(
        &mut self,
        variables: &Variables,
        kkt: &KktStatistics,
        cached: bool,
        cx: &Context,
    ) -> (Vec<u32>, usize) {
        if variables.len() <= SINGLE_BLOCK_SIZE {
            return ((0..variables.len() as u32).collect(), variables.len());
        }
        // Newton steps gain most with every free variable in the block, if memory allows.
        let size = kkt.free + MOST_ENTERING;
        let affordable =
            || size <= TAGS && cx.could_hold(BUDGET_PER_BLOCK * BYTES_PER_PAIR * size * size);
        let all_free = kkt.free <= MOST_FOR_SMO || (self.needs_newton && affordable());
        let count = match (all_free, cached) {
            (true, _) => {
                (variables.len() / VARIABLES_PER_ENTERING).clamp(LEAST_ENTERING, MOST_ENTERING)
            }
            (false, true) => MOST_ENTERING / 2,
            (false, false) => 2 * MOST_ENTERING,
        };
        let selection = select(variables, kkt, all_free, count, cx);
        let mut working_set = [selection.free, selection.violators.clone()].concat();
        if !all_free {
            working_set.extend(
                self.newest.iter().filter(|&&variable| variables.is_free(variable as usize)),
            );
        }
        working_set.sort_unstable();
        working_set.dedup();
        self.newest = selection.violators;
        if variables.second_group.is_none() {
            self.marks.resize(variables.len(), false);
            working_set = keep_slots(&self.slots, &working_set, &mut self.marks);
        }
        (working_set, selection.movable)
    }

    /// Solves one block and applies its changes. Returns whether anything moved.
    fn round(
        &mut self,
        matrix: &KernelMatrix<T>,
        variables: &mut Variables,
        working_set: &[u32],
        target: f64,
        state: &mut SolveState,
    ) -> Result<bool> {
        let mut subproblem = variables.subset(working_set);
        self.memory = state.cx.reserve(BYTES_PER_PAIR * working_set.len() * working_set.len());
        self.block.update(matrix, &subproblem.positions)?;
        self.slots = working_set.into();
        self.solve_block(&mut subproblem, working_set, target, state)?;
        let mut old = Vec::from_iter(working_set.iter().map(|&v| variables.beta[v as usize]));
        let moved = old != subproblem.beta;
        let changes = subproblem.changes(|place| old[place]);
        if !matrix.is_cached() && VARIABLES_PER_BLOCK * working_set.len() >= variables.len() {
            // The block holds the values for its own gradients. The changes sum to zero, so its
            // baseline adds nothing.
            let gradients = working_set.iter().map(|&v| variables.gradient[v as usize]);
            subproblem.gradient = gradients.collect();
            refresh(&self.block, &mut subproblem, &mut old, state.cx);
            take_back(matrix, variables, (working_set, &subproblem), &changes)?;
            return Ok(moved);
        }
        for (&variable, &beta) in working_set.iter().zip(&subproblem.beta) {
            variables.beta[variable as usize] = beta;
        }
        variables.subtract(&matrix.product(&changes)?, state.cx);
        Ok(moved)
    }

    fn solve_block(
        &mut self,
        subproblem: &mut Variables,
        working_set: &[u32],
        target: f64,
        state: &mut SolveState,
    ) -> Result<()> {
        let cx = state.cx;
        let size = subproblem.len() as u64;
        let mut old = subproblem.beta.clone();
        // SMO gets about as many steps as would pay for Newton's method, whose factorisation grows
        // faster with the size. It gets fewer once an earlier block has needed Newton steps.
        let smo_steps = match (state.definite, self.needs_newton) {
            (false, _) => INDEFINITE_STEPS * size,
            (true, false) => 4 * size + size * size / 50,
            (true, true) => 2 * size,
        };
        let kkt = subproblem.kkt_statistics(cx);
        let limit = smo_steps.min(state.steps_left);
        let (steps, reached) = self.block.with_rows(|rows, magnitude| {
            smo::run(cx.simd, rows, magnitude, subproblem, &kkt, target, limit)
        });
        state.count_steps(steps, 1);
        if reached || !state.definite || state.steps_left == 0 {
            return Ok(());
        }
        self.needs_newton = true;
        refresh(&self.block, subproblem, &mut old, cx);
        let limits = BlockLimits {
            target,
            steps: state.steps_left.min(NEWTON_STEPS * size),
            beta_squares: state.max_beta_squares,
            noise: state.noise,
        };
        match self.active_set.run(&self.block, subproblem, working_set, limits, cx)? {
            Some(steps) => state.count_steps(steps, state.newton_step_cost),
            None => (state.definite, self.needs_newton) = (false, false),
        }
        Ok(())
    }

    /// Solves the `active` variables as a problem of their own, then applies their net change to
    /// the rest.
    fn run_shrunk(
        &mut self,
        matrix: &KernelMatrix<T>,
        variables: &mut Variables,
        active: &[u32],
        target: f64,
        state: &mut SolveState,
    ) -> Result<Stop> {
        let mut part = variables.subset(active);
        let mut positions = part.positions.clone();
        positions.sort();
        positions.dedup();
        let renumbered =
            part.positions.iter().map(|at| positions.partition_point(|p| p < at) as u32).collect();
        let at = std::mem::replace(&mut part.positions, renumbered);

        self.block.clear();
        let mut inner = Self {
            block: std::mem::take(&mut self.block),
            needs_newton: self.needs_newton,
            ..Self::new(state.cx)
        };
        let stop = inner.run(&matrix.restrict(&positions), &mut part, target, state)?;
        self.block = inner.block;
        self.needs_newton = inner.needs_newton;
        self.block.clear();
        part.positions = at;
        let changes = part.changes(|place| variables.beta[active[place] as usize]);
        take_back(matrix, variables, (active, &part), &changes)?;
        Ok(stop)
    }
}

/// Takes β and the gradient of the `chosen` variables from `part`, and applies its `changes` to
/// the other gradients.
fn take_back<T: Real>(
    matrix: &KernelMatrix<T>,
    variables: &mut Variables,
    (chosen, part): (&[u32], &Variables),
    changes: &[(u32, f64)],
) -> Result<()> {
    let mut is_chosen = vec![false; variables.len()];
    for (place, &variable) in chosen.iter().enumerate() {
        let variable = variable as usize;
        variables.beta[variable] = part.beta[place];
        variables.gradient[variable] = part.gradient[place];
        is_chosen[variable] = true;
    }
    let rest = Vec::from_iter((0..variables.len()).filter(|&variable| !is_chosen[variable]));
    if !rest.is_empty() {
        let positions = Vec::from_iter(rest.iter().map(|&variable| variables.positions[variable]));
        for (&variable, change) in rest.iter().zip(matrix.product_at(changes, &positions)?) {
            variables.gradient[variable] -= change;
        }
    }
    Ok(())
}

/// The variables of a shrunk problem, rising, and how many times its gap should fall. `None` if
/// too few would be left out.
fn shrink(variables: &Variables, kkt: &KktStatistics, cx: &Context) -> Option<(Vec<u32>, f64)> {
    let most = (MOST_KEPT_SHARE * variables.len() as f64) as usize;
    if kkt.free >= most {
        return None;
    }
    let count = (variables.len() / VARIABLES_PER_KEPT).max(kkt.free / 2).max(LEAST_KEPT);
    let selection = select(variables, kkt, true, count, cx);
    let mut active = [selection.free, selection.violators].concat();
    active.sort_unstable();
    let gap_fall =
        if active.len() < selection.movable { PARTIAL_GAP_FALL } else { COMPLETE_GAP_FALL };
    (active.len() < most).then_some((active, gap_fall))
}
