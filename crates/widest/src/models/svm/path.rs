//! Solves one pair's problem for many candidates, in order of rising C, each from the last one's
//! solution.

use super::Formulation;
use super::formulation::{PairFit, PairProblem, Penalties};
use super::probability::calibrated;
use super::solver::{Gram, Solution, Solver, SolverOptions, Stop};
use crate::compute::Order;
use crate::{Context, Error, Result};

/// What stays the same for every solve on one kernel matrix.
pub(super) struct CostPath<'a> {
    pub(super) problem: PairProblem<'a>,
    pub(super) gram: &'a Gram<'a>,
    pub(super) definite: bool,
}

impl<'a> CostPath<'a> {
    /// What `read` makes of each candidate's solution. Only a cancellation fails them all.
    pub(super) fn solve_each<R>(
        &self,
        candidates: &[&Penalties],
        weights: &[f64],
        certify: bool,
        cx: &Context,
        read: impl Fn(&Penalties, &Solver<'a>, &Solution) -> Result<R>,
    ) -> Result<Vec<Result<R>>> {
        // Candidates that differ only in C come together, by rising C.
        let mut order: Vec<usize> = (0..candidates.len()).collect();
        let family = |at: usize| {
            candidates.iter().position(|c| c.machine.differs_only_in_cost(candidates[at].machine))
        };
        let families = Vec::from_iter((0..candidates.len()).map(family));
        order.order_by_key(|&at| (families[at], candidates[at].cost.to_bits()));
        let mut results: Vec<Result<R>> =
            candidates.iter().map(|_| Err(Error::Cancelled)).collect();
        let mut last: Option<(&Penalties, Solver, Solution)> = None;
        for at in order {
            let penalties = candidates[at];
            let options = penalties.machine.options(self.definite);
            let warm = last.take().filter(|(earlier, _, solution)| {
                let related = earlier.machine.differs_only_in_cost(penalties.machine)
                    && penalties.cost.is_finite();
                related && can_start_from(solution, &options)
            });
            let variables = self.problem.variables(penalties, weights);
            let start = match warm {
                Some((earlier, mut solver, solution)) => {
                    let sums_scale = penalties.machine.formulation == Formulation::NuSvr;
                    let ratio = penalties.cost / earlier.cost;
                    solver
                        .warm_start(variables, ratio, sums_scale, &solution, options.tolerance, cx)
                        .map(|()| solver)
                }
                None => Solver::new(self.gram, variables, cx),
            };
            results[at] = start.and_then(|mut solver| {
                let solution = solver.solve(&options, certify, cx)?;
                let result = read(penalties, &solver, &solution);
                last = Some((penalties, solver, solution));
                result
            });
            cx.check()?;
        }
        Ok(results)
    }

    /// Each candidate's fit. With `calibrates`, those that ask for probabilities get them.
    pub(super) fn fit(
        &self,
        candidates: &[&Penalties],
        weights: &[f64],
        calibrates: bool,
        cx: &Context,
    ) -> Result<Vec<Result<PairFit>>> {
        self.solve_each(candidates, weights, false, cx, |penalties, solver, solution| {
            match calibrates {
                true => calibrated(self, penalties, weights, (solver, solution), cx),
                false => PairFit::read(penalties, solver, solution),
            }
        })
    }

    /// The scores at the positions `held_out`, of a fit without them. `whole` is the fit with them.
    pub(super) fn held_out_scores(
        &self,
        penalties: &Penalties,
        weights: &[f64],
        (whole, solution): (&Solver, &Solution),
        held_out: &[u32],
        cx: &Context,
    ) -> Result<Vec<f64>> {
        let options = penalties.machine.options(self.definite);
        let mut weights = weights.to_vec();
        held_out.iter().for_each(|&position| weights[position as usize] = 0.0);
        // Under ν, leaving rows out changes what the others must sum to.
        if whole.variables.second_group.is_some() || !can_start_from(solution, &options) {
            let mut solver =
                Solver::new(self.gram, self.problem.variables(penalties, &weights), cx)?;
            let solution = solver.solve(&options, false, cx)?;
            let fit = PairFit::read(penalties, &solver, &solution)?;
            return self.gram.scores(&fit.terms, fit.intercept, held_out, fit.single);
        }
        let position = |variable: usize| whole.variables.positions[variable] as usize;
        let dropped =
            Vec::from_iter((0..whole.variables.len()).filter(|&v| weights[position(v)] == 0.0));
        let mut solver = whole.without(&dropped, cx)?;
        let solution = solver.solve(&options, false, cx)?;
        let intercept = PairFit::read(penalties, &solver, &solution)?.intercept;
        // The dropped variables stay at zero, and their gradients hold their scores.
        let mut scores = vec![0.0; weights.len()];
        dropped.iter().for_each(|&v| scores[position(v)] = solver.kernel_sum(v) + intercept);
        Ok(held_out.iter().map(|&position| scores[position as usize]).collect())
    }

    /// Each candidate's fit without each of the `left_out` positions (or with all, for `None`).
    /// Each starts from the solution on all rows, which is the answer unless the row is in it.
    pub(super) fn fit_leaving_one_out(
        &self,
        candidates: &[&Penalties],
        weights: &[f64],
        left_out: &[Option<u32>],
        cx: &Context,
    ) -> Result<Vec<Result<Vec<Result<PairFit>>>>> {
        self.solve_each(candidates, weights, false, cx, |penalties, whole, solution| {
            let options = penalties.machine.options(self.definite);
            cx.run_jobs(left_out.len(), usize::MAX, |split| {
                let variable = left_out[split]
                    .and_then(|position| whole.variables.positions.binary_search(&position).ok());
                let Some(variable) = variable else {
                    return Ok(PairFit::read(penalties, whole, solution));
                };
                let mut solver = whole.without(&[variable], cx)?;
                let solution = solver.solve(&options, false, cx)?;
                Ok(PairFit::read(penalties, &solver, &solution))
            })
        })
    }
}

/// Whether a related problem may start from this solution. A step limit, or several optima, would
/// make its answer depend on the start.
fn can_start_from(solution: &Solution, options: &SolverOptions) -> bool {
    let is_repeatable =
        options.definite && options.most_steps.is_none() && !options.projected_gradient;
    is_repeatable && solution.stop == Stop::Converged
}
