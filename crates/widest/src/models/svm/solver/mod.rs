//! The one problem behind every formulation: maximise pᵀβ − ½βᵀKβ, with each βᵢ between two bounds
//! and Σβ fixed within each of one or two groups.
//!
//! It is solved by decomposition into working sets (Joachims, 1999), with SMO inside a block and
//! an active-set method (Scheinberg, 2006) where SMO is slow. β and the gradient are `f64`. Kernel
//! values are `f32` until their measured rounding could hide a gap of the tolerance's size.
//!
//! βᵢ is yᵢαᵢ, so the labels show only in the bounds. A variable is *free* if it lies strictly
//! between them. The *gap* is the largest violation of the KKT conditions: the largest gradient
//! that can rise less the least that can fall. The *noise* is a kernel value's rounding error.

mod active_set;
mod decomposition;
mod gram;
mod projected;
mod selection;
mod smo;
mod variables;
mod whole_rows;

pub(super) use decomposition::{BYTES_PER_PAIR, Stop, TYPICAL_WORKING_SET};
use decomposition::{Decomposition, SolveState};
pub(super) use gram::Gram;
pub(super) use variables::Variables;

use crate::{Context, Result};

/// Without `max_iter`, the steps allowed for each variable, and in all however few they are. Only
/// badly scaled data needs so many.
const STEPS_PER_VARIABLE: u64 = 500;
const LEAST_STEP_LIMIT: u64 = 10_000_000;
/// That limit is there to bound the time, so a Newton step counts as this many SMO steps.
const NEWTON_STEP_COST: u64 = 20;
/// Once βK is this many times the size of p, `f64` keeps five digits of the gradient, and a hard
/// margin is taken to have no solution.
const DIVERGENCE: f64 = 1e11;
/// Aiming this share of the tolerance lets the first certificate pass in spite of rounding.
const CERTIFIED_TARGET: f64 = 0.9;
/// The share of the target for each attempt in `f32`. Aiming lower leaves more room for rounding.
const SINGLE_ATTEMPTS: [f64; 3] = [1.0, 0.8, 0.6];
/// How often a solve in `f64` goes on from a fresh gradient before rounding is said to stop it.
const DOUBLE_ATTEMPTS: usize = 3;
/// The errors of many updates add up in the gradient, to at most about this many times one's.
const ACCUMULATED_ERROR: f64 = 1e3;
/// A certificate recomputes the gradients within this many expected errors of violating.
const RECHECKED_ERRORS: f64 = 50.0;
/// Where the gap is well below the tolerance, this many errors from either of its ends will do.
const END_ERRORS: f64 = 12.0;
/// It trusts the other gradients if that band is this many times the largest error that it finds.
const TRUSTED_BAND: f64 = 8.0;
/// A warm start scales β unless there are this many free variables for each bounded one.
const MOST_FREE_PER_BOUNDED: usize = 8;
/// A warm start computes the gradient afresh once it may have drifted by the tolerance over this.
const TOLERANCE_PER_DRIFT: f64 = 1000.0;

/// How to solve.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct SolverOptions {
    pub(super) tolerance: f64,
    pub(super) most_steps: Option<u64>,
    /// Whether the kernel is positive semidefinite, so that the optimum is the only stationary
    /// point.
    pub(super) definite: bool,
    pub(super) shrinking: bool,
    pub(super) projected_gradient: bool,
}

/// A problem with its present solution.
pub(super) struct Solver<'a> {
    gram: &'a Gram<'a>,
    pub(super) variables: Variables,
    /// p, less `offset`. That changes no step, and spares the digits that a large mean would take.
    linear: Vec<f64>,
    offset: f64,
    /// The rounding error of the largest p.
    rounding: f64,
    /// The error that warm starts have scaled into the gradient since it was last computed afresh.
    drift: f64,
    precision: Precision,
}

enum Precision {
    Single { decomposition: Decomposition<f32>, noise: f64 },
    Double(Decomposition<f64>),
}

/// How a solve ended.
#[derive(Clone, Copy)]
pub(super) struct Solution {
    pub(super) stop: Stop,
    pub(super) steps: u64,
    pub(super) gap: f64,
    /// Each group's Lagrange multiplier.
    pub(super) multipliers: [f64; 2],
    /// What was taken from p, and is missing from the multipliers.
    pub(super) offset: f64,
    /// The value that was maximised, and the primal problem's value at the same point.
    pub(super) dual: f64,
    pub(super) primal: f64,
    /// βᵀKβ.
    pub(super) squared_norm: f64,
}

impl<'a> Solver<'a> {
    /// Starts from the feasible β in `variables`, whose gradient field holds p.
    pub(super) fn new(gram: &'a Gram<'a>, mut variables: Variables, cx: &Context) -> Result<Self> {
        let precision = match gram.single_noise {
            Some(noise) => Precision::Single { decomposition: Decomposition::new(cx), noise },
            None => Precision::Double(Decomposition::new(cx)),
        };
        let least = variables.gradient.iter().copied().fold(f64::INFINITY, f64::min);
        let most = variables.gradient.iter().copied().fold(f64::NEG_INFINITY, f64::max);
        let offset = least.midpoint(most);
        let rounding = f64::EPSILON * (most - least);
        variables.gradient.iter_mut().for_each(|linear| *linear -= offset);
        let linear = variables.gradient.clone();
        let mut solver = Self { gram, variables, linear, offset, rounding, drift: 0.0, precision };
        solver.apply(&solver.variables.changes(|_| 0.0), cx)?;
        Ok(solver)
    }

    /// K·Δ at every position, in the present precision.
    fn product(&self, changes: &[(u32, f64)]) -> Result<Vec<f64>> {
        match self.precision {
            Precision::Single { .. } => self.gram.single().product(changes),
            Precision::Double(_) => self.gram.double().product(changes),
        }
    }

    fn apply(&mut self, changes: &[(u32, f64)], cx: &Context) -> Result<()> {
        if !changes.is_empty() {
            let product = self.product(changes)?;
            self.variables.subtract(&product, cx);
        }
        Ok(())
    }

    pub(super) fn is_single(&self) -> bool {
        matches!(self.precision, Precision::Single { .. })
    }

    /// Goes on in `f64`, from a gradient that is computed afresh.
    fn refresh_in_double(&mut self, cx: &Context) -> Result<()> {
        if let Precision::Single { decomposition, .. } = &self.precision {
            let mut double = Decomposition::new(cx);
            double.needs_newton = decomposition.needs_newton;
            self.precision = Precision::Double(double);
        }
        self.refresh(cx)
    }

    fn refresh(&mut self, cx: &Context) -> Result<()> {
        self.drift = 0.0;
        self.variables.gradient.clone_from(&self.linear);
        self.apply(&self.variables.changes(|_| 0.0), cx)
    }

    /// Solves the problem. With `certify`, the gap is then recomputed from the data in `f64`, and
    /// the solve goes on if that finds it too wide.
    pub(super) fn solve(
        &mut self,
        options: &SolverOptions,
        certify: bool,
        cx: &Context,
    ) -> Result<Solution> {
        let default_limit = STEPS_PER_VARIABLE * self.variables.len() as u64;
        let unbounded = self.variables.high.contains(&f64::INFINITY);
        let linear_size = self.linear.iter().fold(1.0, |most: f64, p| most.max(p.abs()));
        let largest_beta = DIVERGENCE * linear_size / self.gram.scale.max(1e-100);
        let mut state = SolveState {
            cx,
            tolerance: options.tolerance,
            noise: 0.0,
            definite: options.definite,
            shrinking: options.shrinking,
            max_beta_squares: if unbounded { largest_beta.powi(2) } else { f64::INFINITY },
            linear_rounding: self.rounding,
            steps: 0,
            steps_left: options.most_steps.unwrap_or(default_limit.max(LEAST_STEP_LIMIT)),
            newton_step_cost: if options.most_steps.is_some() { 1 } else { NEWTON_STEP_COST },
        };
        let target = options.tolerance * if certify { CERTIFIED_TARGET } else { 1.0 };
        let mut stop = Stop::Rounding;
        if !options.projected_gradient {
            stop = self.solve_in_single(target, certify, &mut state)?;
        }
        if stop == Stop::Rounding {
            stop = self.solve_in_double(options, target, certify, &mut state)?;
        }
        Ok(self.solution(stop, state.steps, cx))
    }

    /// Solves with `f32` kernel values. [`Stop::Rounding`] means that they are not precise enough.
    fn solve_in_single(
        &mut self,
        target: f64,
        certify: bool,
        state: &mut SolveState,
    ) -> Result<Stop> {
        let cx = state.cx;
        // A certificate that fails leaves exact gradients near the margin, to go on from.
        for share in SINGLE_ATTEMPTS {
            let Precision::Single { decomposition, noise } = &mut self.precision else { break };
            state.noise = *noise;
            let matrix = self.gram.single();
            let stop = decomposition.run(matrix, &mut self.variables, share * target, state)?;
            if stop == Stop::Rounding || !certify {
                return Ok(stop);
            }
            if !self.confirm_gap(state.noise, state.tolerance, cx)? {
                break;
            }
            if stop != Stop::Converged || self.variables.kkt_statistics(cx).gap() < state.tolerance
            {
                return Ok(stop);
            }
        }
        Ok(Stop::Rounding)
    }

    /// Solves with `f64` kernel values, and renews the gradient where its errors could matter.
    fn solve_in_double(
        &mut self,
        options: &SolverOptions,
        target: f64,
        certify: bool,
        state: &mut SolveState,
    ) -> Result<Stop> {
        let cx = state.cx;
        state.noise = self.gram.scale * f64::EPSILON / 4.0;
        if self.is_single() {
            self.refresh_in_double(cx)?;
        }
        for _ in 0..DOUBLE_ATTEMPTS {
            let Precision::Double(decomposition) = &mut self.precision else {
                unreachable!("refreshed in f64")
            };
            let matrix = self.gram.double();
            let stop = match options.projected_gradient {
                true => projected::run(matrix, &mut self.variables, target, state)?,
                false => decomposition.run(matrix, &mut self.variables, target, state)?,
            };
            let beta_squares = self.variables.kkt_statistics(cx).beta_squares;
            let error = ACCUMULATED_ERROR * SolveState::gradient_error(state.noise, beta_squares);
            let in_doubt = certify && stop == Stop::Converged && error > 0.1 * state.tolerance;
            if stop != Stop::Rounding && !in_doubt {
                return Ok(stop);
            }
            self.refresh(cx)?;
            if self.variables.kkt_statistics(cx).gap() < state.tolerance {
                return Ok(Stop::Converged);
            }
        }
        Ok(Stop::Rounding)
    }

    /// Makes the gap exact. Returns whether the errors found are small enough to trust it.
    fn confirm_gap(&mut self, noise: f64, tolerance: f64, cx: &Context) -> Result<bool> {
        let kkt = self.variables.kkt_statistics(cx);
        let error = SolveState::gradient_error(noise, kkt.beta_squares);
        let reach = RECHECKED_ERRORS * error;
        // Only the gradients at the gap's two ends decide it. Those further in are left out if
        // they would need all of `reach` to widen it to the tolerance.
        let depth = (reach - (tolerance - kkt.gap()) / 2.0).max(END_ERRORS * error);
        if 2.0 * depth < kkt.gap() {
            let ends = selection::at_ends(&self.variables, &kkt, depth, cx);
            if TRUSTED_BAND * self.recompute(&ends)? < depth
                && self.variables.kkt_statistics(cx).gap() < tolerance
            {
                return Ok(true);
            }
        }
        let slack = reach.max(2.0 * tolerance);
        let near = selection::movable(&self.variables, &kkt, slack, cx);
        Ok(TRUSTED_BAND * self.recompute(&near)? < slack)
    }

    /// Recomputes some variables' gradients in `f64`, and returns the largest error that they had.
    fn recompute(&mut self, near: &[u32]) -> Result<f64> {
        let positions: Vec<u32> =
            near.iter().map(|&variable| self.variables.positions[variable as usize]).collect();
        let product = self.gram.exact_product(&self.variables.changes(|_| 0.0), &positions)?;
        let mut error: f64 = 0.0;
        for (&variable, product) in near.iter().zip(product) {
            let exact = self.linear[variable as usize] - product;
            let rounded = std::mem::replace(&mut self.variables.gradient[variable as usize], exact);
            error = error.max((rounded - exact).abs());
        }
        Ok(error)
    }

    fn solution(&self, stop: Stop, steps: u64, cx: &Context) -> Solution {
        let variables = &self.variables;
        let kkt = variables.kkt_statistics(cx);
        let multipliers = variables.multipliers(&kkt);
        let mut linear_term = 0.0;
        let mut squared_norm = 0.0;
        let mut duality_gap = 0.0;
        for (variable, (&beta, &linear)) in variables.beta.iter().zip(&self.linear).enumerate() {
            linear_term += beta * linear;
            squared_norm += beta * (linear - variables.gradient[variable]);
            let reduced_gradient =
                variables.gradient[variable] - multipliers[variables.group_of(variable)];
            let bound = if reduced_gradient > 0.0 {
                variables.high[variable]
            } else {
                variables.low[variable]
            };
            duality_gap += if bound.is_finite() {
                (bound - beta) * reduced_gradient
            } else {
                -beta * reduced_gradient
            };
        }
        let dual = linear_term - squared_norm / 2.0;
        Solution {
            stop,
            steps,
            gap: kkt.gap(),
            multipliers,
            offset: self.offset,
            dual,
            primal: dual + duality_gap,
            squared_norm,
        }
    }

    /// Takes the bounds of `wider`, which are `ratio` times the present ones, as a warm start.
    /// β is scaled with them if that is better, or if the groups' sums scale (`must_scale`).
    pub(super) fn warm_start(
        &mut self,
        wider: Variables,
        ratio: f64,
        must_scale: bool,
        last: &Solution,
        tolerance: f64,
        cx: &Context,
    ) -> Result<()> {
        let variables = &mut self.variables;
        let linear_term = last.dual + last.squared_norm / 2.0;
        let scaled_dual = ratio * linear_term - ratio * ratio * last.squared_norm / 2.0;
        let needs_newton = match &self.precision {
            Precision::Single { decomposition, .. } => decomposition.needs_newton,
            Precision::Double(decomposition) => decomposition.needs_newton,
        };
        let free = variables.kkt_statistics(cx).free;
        let bounded = variables.beta.iter().filter(|&&beta| beta != 0.0).count() - free;
        // Scaling keeps the bounded variables at their bounds, so the Newton steps' factor stays
        // valid. But it moves every free variable off its optimum.
        let many_bounded = MOST_FREE_PER_BOUNDED * bounded > free;
        // Where most are bounded, most stay so, and freeing them all would make huge working sets.
        let is_better = needs_newton || bounded > free || scaled_dual > last.dual;
        if must_scale || (many_bounded && is_better) {
            for variable in 0..variables.len() {
                variables.beta[variable] =
                    match (variables.can_rise(variable), variables.can_fall(variable)) {
                        (false, _) => wider.high[variable],
                        (_, false) => wider.low[variable],
                        _ => (ratio * variables.beta[variable])
                            .clamp(wider.low[variable], wider.high[variable]),
                    };
                let linear = self.linear[variable];
                variables.gradient[variable] =
                    linear - ratio * (linear - variables.gradient[variable]);
            }
            self.drift = ratio * (self.drift + self.rounding);
        }
        variables.low = wider.low;
        variables.high = wider.high;
        if let Precision::Single { noise, .. } = self.precision
            && SolveState::gradient_error(noise, variables.kkt_statistics(cx).beta_squares)
                > tolerance / 2.0
        {
            self.refresh_in_double(cx)?;
        } else if self.drift > tolerance / TOLERANCE_PER_DRIFT {
            self.refresh(cx)?;
        }
        Ok(())
    }

    /// A warm start for the same problem without some variables. They have to be in a group whose
    /// sum is zero.
    pub(super) fn without(&self, dropped: &[usize], cx: &Context) -> Result<Self> {
        let precision = match self.precision {
            Precision::Single { noise, .. } => {
                Precision::Single { decomposition: Decomposition::new(cx), noise }
            }
            Precision::Double(_) => Precision::Double(Decomposition::new(cx)),
        };
        let mut variables = self.variables.clone();
        let mut excess = 0.0;
        for &variable in dropped {
            excess += std::mem::take(&mut variables.beta[variable]);
            variables.low[variable] = 0.0;
            variables.high[variable] = 0.0;
        }
        // Variables of the other sign give up as much.
        for other in 0..variables.len() {
            if excess * variables.beta[other] < 0.0 {
                let step = excess.abs().min(variables.beta[other].abs()).copysign(excess);
                variables.shift(other, step);
                excess -= step;
            }
        }
        let mut solver = Self { variables, linear: self.linear.clone(), precision, ..*self };
        solver.apply(&solver.variables.changes(|other| self.variables.beta[other]), cx)?;
        Ok(solver)
    }

    /// Kβ at a variable's position.
    pub(super) fn kernel_sum(&self, variable: usize) -> f64 {
        self.linear[variable] - self.variables.gradient[variable]
    }

    /// Each variable at its outer bound, and by how much its row misses its margin or its tube.
    pub(super) fn slacks(&self, solution: &Solution) -> impl Iterator<Item = (usize, f64)> {
        let variables = &self.variables;
        (0..variables.len()).filter(|&v| variables.beta[v] != 0.0 && !variables.is_free(v)).map(
            move |v| {
                let reduced_gradient =
                    variables.gradient[v] - solution.multipliers[variables.group_of(v)];
                (v, (reduced_gradient * variables.beta[v].signum()).max(0.0))
            },
        )
    }
}
