//! Solves one task for many candidates, in order of rising C, each from the last one's solution.

use super::Formulation;
use super::formulation::{PairFit, Prices, Task};
use super::probability::calibrate;
use super::solver::{Gram, Solution, Solver, Stop};
use crate::{Context, Error, Result};

/// What stays the same for every solve on one kernel matrix.
pub(super) struct Path<'a> {
    pub(super) task: Task<'a>,
    pub(super) gram: &'a Gram<'a>,
    pub(super) definite: bool,
}

impl<'a> Path<'a> {
    /// What `read` makes of each candidate's solution. Only a cancellation fails the whole walk.
    pub(super) fn walk<R>(
        &self,
        candidates: &[&Prices],
        weights: &[f64],
        certify: bool,
        cx: &Context,
        read: impl Fn(&Prices, &Solver<'a>, &Solution) -> Result<R>,
    ) -> Result<Vec<Result<R>>> {
        let mut order: Vec<usize> = (0..candidates.len()).collect();
        let family = |at: usize| {
            candidates.iter().position(|c| c.machine.differs_only_in_cost(candidates[at].machine))
        };
        order.sort_by_cached_key(|&at| (family(at), candidates[at].cost.to_bits()));
        let mut results: Vec<Result<R>> =
            candidates.iter().map(|_| Err(Error::Cancelled)).collect();
        let mut last: Option<(&Prices, Solver, Solution)> = None;
        for at in order {
            let prices = candidates[at];
            let controls = prices.machine.controls(self.definite);
            // A step limit, or several optima, would make the answer depend on the start.
            let repeatable =
                self.definite && controls.most_steps.is_none() && !controls.projected_gradient;
            let warm = last.take().filter(|(earlier, _, solution)| {
                let related =
                    earlier.machine.differs_only_in_cost(prices.machine) && prices.cost.is_finite();
                repeatable && related && solution.stop == Stop::Converged
            });
            let variables = self.task.variables(prices, weights);
            let start = match warm {
                Some((earlier, mut solver, solution)) => {
                    let sums_scale = prices.machine.formulation == Formulation::NuSvr;
                    let ratio = prices.cost / earlier.cost;
                    solver
                        .widen(variables, ratio, sums_scale, &solution, controls.tolerance, cx)
                        .map(|()| solver)
                }
                None => Solver::new(self.gram, variables, cx),
            };
            results[at] = start.and_then(|mut solver| {
                let solution = solver.solve(&controls, certify, cx)?;
                let result = read(prices, &solver, &solution);
                last = Some((prices, solver, solution));
                result
            });
            cx.check()?;
        }
        Ok(results)
    }

    /// Each candidate's fit. With `calibrates`, those that ask for probabilities get them.
    pub(super) fn fit(
        &self,
        candidates: &[&Prices],
        weights: &[f64],
        calibrates: bool,
        cx: &Context,
    ) -> Result<Vec<Result<PairFit>>> {
        let mut fits = self.walk(candidates, weights, false, cx, PairFit::read)?;
        if calibrates {
            calibrate(self, candidates, weights, &mut fits, cx)?;
        }
        Ok(fits)
    }

    /// Each candidate's fit without each of the `left_out` positions (or with all, for `None`).
    /// Each starts from the solution on all rows, which is the answer unless the row is in it.
    pub(super) fn fit_leaving_one_out(
        &self,
        candidates: &[&Prices],
        weights: &[f64],
        left_out: &[Option<u32>],
        cx: &Context,
    ) -> Result<Vec<Result<Vec<Result<PairFit>>>>> {
        self.walk(candidates, weights, false, cx, |prices, whole, solution| {
            let controls = prices.machine.controls(self.definite);
            cx.run_jobs(left_out.len(), usize::MAX, |split| {
                let variable = left_out[split]
                    .and_then(|position| whole.variables.at.binary_search(&position).ok());
                let Some(variable) = variable else {
                    return Ok(PairFit::read(prices, whole, solution));
                };
                let mut solver = whole.without(variable, cx)?;
                let solution = solver.solve(&controls, false, cx)?;
                Ok(PairFit::read(prices, &solver, &solution))
            })
        })
    }
}
