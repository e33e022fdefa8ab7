//! The outer loop: choose a working set, solve its block, apply what moved, and shrink.

use super::active_set::{ActiveSet, Limits, refresh};
use super::selection::{keep_slots, movable, select};
use super::smo;
use super::variables::{Survey, Variables};
use crate::compute::Reservation;
use crate::compute::simd::{Real, TAGS};
use crate::kernel::{Block, KernelMatrix};
use crate::{Context, Result};

/// A problem this small is one working set.
pub(super) const WHOLE: usize = 256;
/// The most free variables that all go into the working set, for SMO.
const MOST_FOR_SMO: usize = 768;
/// The most violators that enter a working set.
const MOST_ENTERING: usize = 512;
/// Bytes for each pair of a working set's variables: the block and the factor, with room to grow.
pub(crate) const BYTES_PER_PAIR: usize = 20;
/// A shrunk problem this small keeps its kernel rows.
const SMALL_SUBPROBLEM: usize = 3072;

/// Why a descent ended.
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
pub(super) struct Run<'a> {
    pub(super) cx: &'a Context,
    pub(super) tolerance: f64,
    /// The rounding error of a kernel value.
    pub(super) noise: f64,
    /// Whether Newton steps are sound.
    pub(super) definite: bool,
    pub(super) shrinking: bool,
    pub(super) most_squares: f64,
    /// The rounding error of a gradient before any kernel value is in it.
    pub(super) floor: f64,
    pub(super) steps: u64,
    pub(super) steps_left: u64,
    /// What a Newton step takes from the steps left.
    pub(super) newton_price: u64,
}

impl Run<'_> {
    pub(super) fn spend(&mut self, steps: u64, price: u64) {
        self.steps += steps;
        self.steps_left = self.steps_left.saturating_sub(steps * price);
    }

    /// The largest error to expect in the gradient when Σβ² is `squares`.
    pub(super) fn gradient_error(noise: f64, squares: f64) -> f64 {
        4.0 * noise * squares.sqrt()
    }
}

/// What one round passes to the next.
pub(super) struct Descent<T> {
    block: Block<T>,
    active_set: ActiveSet,
    /// The variable in each slot of the block.
    slots: Vec<u32>,
    /// A flag for each variable, for passing use; false in between.
    marks: Vec<bool>,
    /// The variables that last entered the working set.
    newest: Vec<u32>,
    /// Whether the last block needed Newton steps.
    pub(super) stiff: bool,
    memory: Reservation,
}

impl<T: Real> Descent<T> {
    pub(super) fn new(cx: &Context) -> Self {
        Self {
            block: Block::default(),
            active_set: ActiveSet::new(cx),
            slots: Vec::new(),
            marks: Vec::new(),
            newest: Vec::new(),
            stiff: false,
            memory: cx.reserve(0),
        }
    }

    /// Improves `variables` until their gap is below `target`.
    pub(super) fn run(
        &mut self,
        matrix: &KernelMatrix<T>,
        variables: &mut Variables,
        target: f64,
        run: &mut Run,
    ) -> Result<Stop> {
        let (mut least_gap, mut idle_rounds, mut first_gap) = (f64::INFINITY, 0, None);
        let mut may_shrink = false;
        loop {
            run.cx.check()?;
            let survey = variables.survey(run.cx);
            let (gap, error) = (survey.gap(), Run::gradient_error(run.noise, survey.squares));
            if survey.is_past(run.most_squares) {
                return Ok(Stop::Unbounded);
            } else if T::IS_SINGLE && error > run.tolerance / 2.0 && gap < 8.0 * error {
                return Ok(Stop::Rounding);
            } else if gap < target {
                return Ok(Stop::Converged);
            } else if run.steps_left == 0 {
                return Ok(Stop::Limit);
            }
            if gap < least_gap {
                (least_gap, idle_rounds) = (gap, 0);
                let first = *first_gap.get_or_insert(gap);
                if target <= run.tolerance {
                    run.cx.report((first / gap).ln() / (first / target).ln());
                }
            } else if gap < 100.0 * (error + run.floor) {
                idle_rounds += 1;
                if idle_rounds > 10 {
                    return Ok(Stop::Rounding);
                }
            }

            let (chosen, movable) = self.choose(variables, &survey, matrix.is_cached(), run.cx);
            let sparse = 2 * movable < variables.len() && variables.len() > 4 * WHOLE;
            if may_shrink && sparse && !matrix.is_cached() {
                may_shrink = false;
                let target = target.max(gap / 100.0);
                match self.run_shrunk(matrix, variables, &survey, target, run)? {
                    Stop::Converged | Stop::Rounding => continue,
                    stop => return Ok(stop),
                }
            }
            may_shrink = run.shrinking;
            // Precision is wasted on a block whose gradient the next blocks will change.
            let local_target = match chosen.len() {
                size if size == variables.len() && !T::IS_SINGLE => (gap * 1e-6).max(0.7 * target),
                size if size >= movable => (gap / 500.0).max(0.3 * target),
                _ if survey.free <= MOST_FOR_SMO => (gap / 12.0).max(0.5 * target),
                _ => (gap / 5.0).max(0.7 * target),
            };
            if !self.round(matrix, variables, &chosen, local_target, run)? {
                return Ok(if run.steps_left == 0 { Stop::Limit } else { Stop::Rounding });
            }
        }
    }

    /// The next working set, and how many variables could have been in it.
    fn choose(
        &mut self,
        variables: &Variables,
        survey: &Survey,
        cached: bool,
        cx: &Context,
    ) -> (Vec<u32>, usize) {
        if variables.len() <= WHOLE {
            return ((0..variables.len() as u32).collect(), variables.len());
        }
        // Newton steps gain most with every free variable in the block, if memory allows.
        let size = survey.free + MOST_ENTERING;
        let affordable = || size <= TAGS && cx.could_hold(8 * BYTES_PER_PAIR * size * size);
        let all_free = survey.free <= MOST_FOR_SMO || (self.stiff && affordable());
        let count = match (all_free, cached) {
            (true, _) => (variables.len() / 24).clamp(64, MOST_ENTERING),
            (false, true) => MOST_ENTERING / 2,
            (false, false) => MOST_ENTERING,
        };
        let selection = select(variables, survey, all_free, count, cx);
        let mut chosen = [selection.free, selection.violators.clone()].concat();
        if !all_free {
            chosen.extend(
                self.newest.iter().filter(|&&variable| variables.is_free(variable as usize)),
            );
        }
        chosen.sort_unstable();
        chosen.dedup();
        self.newest = selection.violators;
        if variables.second.is_none() {
            self.marks.resize(variables.len(), false);
            chosen = keep_slots(&self.slots, &chosen, &mut self.marks);
        }
        (chosen, selection.movable)
    }

    /// Solves one block and applies its changes. Returns whether anything moved.
    fn round(
        &mut self,
        matrix: &KernelMatrix<T>,
        variables: &mut Variables,
        chosen: &[u32],
        target: f64,
        run: &mut Run,
    ) -> Result<bool> {
        let mut local = variables.subset(chosen);
        self.memory = run.cx.reserve(BYTES_PER_PAIR * chosen.len() * chosen.len());
        self.block.update(matrix, &local.at)?;
        self.slots = chosen.into();
        self.solve_block(&mut local, chosen, target, run)?;
        let changes = local.changes(|place| variables.beta[chosen[place] as usize]);
        let mut moved = false;
        for (&variable, &beta) in chosen.iter().zip(&local.beta) {
            moved |= std::mem::replace(&mut variables.beta[variable as usize], beta) != beta;
        }
        variables.subtract(&matrix.product(&changes)?, run.cx);
        Ok(moved)
    }

    fn solve_block(
        &mut self,
        local: &mut Variables,
        chosen: &[u32],
        target: f64,
        run: &mut Run,
    ) -> Result<()> {
        let (cx, size, mut old) = (run.cx, local.len() as u64, local.beta.clone());
        // SMO gets about as long as the Newton steps would take, and less once it has lost to them.
        let patience = match (run.definite, self.stiff) {
            (false, _) => 100 * size,
            (true, false) => 4 * size + size * size / 50,
            (true, true) => 2 * size,
        };
        let survey = local.survey(cx);
        let (steps, reached) =
            smo::run(cx.simd, &self.block, local, &survey, target, patience.min(run.steps_left));
        run.spend(steps, 1);
        if reached || !run.definite || run.steps_left == 0 {
            return Ok(());
        }
        self.stiff = true;
        refresh(&self.block, local, &mut old, cx);
        let limits = Limits {
            target,
            steps: run.steps_left.min(20 * size),
            squares: run.most_squares,
            noise: run.noise,
        };
        match self.active_set.run(&self.block, local, chosen, limits, cx)? {
            Some(steps) => run.spend(steps, run.newton_price),
            None => (run.definite, self.stiff) = (false, false),
        }
        Ok(())
    }

    /// Solves the variables that can still violate as a problem of their own, then applies their
    /// net change to the rest.
    fn run_shrunk(
        &mut self,
        matrix: &KernelMatrix<T>,
        variables: &mut Variables,
        survey: &Survey,
        target: f64,
        run: &mut Run,
    ) -> Result<Stop> {
        let active = movable(variables, survey, 0.0, run.cx);
        let mut part = variables.subset(&active);
        let mut positions = part.at.clone();
        positions.sort();
        positions.dedup();
        let renumbered =
            part.at.iter().map(|at| positions.partition_point(|p| p < at) as u32).collect();
        let at = std::mem::replace(&mut part.at, renumbered);

        self.block.clear();
        let mut inner =
            Self { block: std::mem::take(&mut self.block), stiff: self.stiff, ..Self::new(run.cx) };
        let stop =
            inner.run(&matrix.restrict(&positions, SMALL_SUBPROBLEM), &mut part, target, run)?;
        (self.block, self.stiff) = (inner.block, inner.stiff);
        self.block.clear();
        part.at = at;
        let changes = part.changes(|place| variables.beta[active[place] as usize]);
        let mut is_active = vec![false; variables.len()];
        for (place, &variable) in active.iter().enumerate() {
            let variable = variable as usize;
            (variables.beta[variable], variables.gradient[variable]) =
                (part.beta[place], part.gradient[place]);
            is_active[variable] = true;
        }
        let rest: Vec<usize> =
            (0..variables.len()).filter(|&variable| !is_active[variable]).collect();
        let product = matrix
            .product_at(&changes, &rest.iter().map(|&v| variables.at[v]).collect::<Vec<_>>())?;
        rest.iter()
            .zip(product)
            .for_each(|(&variable, change)| variables.gradient[variable] -= change);
        Ok(stop)
    }
}
