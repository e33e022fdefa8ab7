//! The one problem behind every formulation: maximise pᵀβ − ½βᵀKβ, with each βᵢ between two bounds
//! and Σβ fixed within each of one or two groups.
//!
//! It is solved by decomposition into working sets (Joachims, 1999), with SMO inside a block and
//! an active-set method (Scheinberg, 2006) where SMO is slow. β and the gradient are `f64`. Kernel
//! values are `f32` until their measured rounding could hide a gap of the tolerance's size.

mod active_set;
mod decomposition;
mod gram;
mod projected;
mod selection;
mod smo;
mod variables;

pub(super) use decomposition::{BYTES_PER_PAIR, Stop};
use decomposition::{Decomposition, SolveState};
pub(super) use gram::Gram;
pub(super) use variables::Variables;

use crate::{Context, Result};

/// How to solve.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Controls {
    pub(super) tolerance: f64,
    pub(super) most_steps: Option<u64>,
    /// Whether the kernel is positive semidefinite, so that the optimum is the only stationary point.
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
    /// The rounding error of the largest p, and what scaling the gradient has made of it.
    rounding: f64,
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
    pub(super) levels: [f64; 2],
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
        controls: &Controls,
        certify: bool,
        cx: &Context,
    ) -> Result<Solution> {
        let tolerance = controls.tolerance;
        let most_steps =
            controls.most_steps.unwrap_or((500 * self.variables.len() as u64).max(10_000_000));
        let unbounded = self.variables.high.contains(&f64::INFINITY);
        // Past this size of β, rounding in f64 is a thousandth of the targets' size.
        let target_size = self.linear.iter().fold(1.0, |most: f64, p| most.max(p.abs()));
        let largest_beta = 1e11 * target_size / self.gram.scale.max(1e-100);
        let max_beta_squares = if unbounded { largest_beta.powi(2) } else { f64::INFINITY };
        let mut state = SolveState {
            cx,
            tolerance,
            noise: 0.0,
            definite: controls.definite,
            shrinking: controls.shrinking,
            max_beta_squares,
            floor: self.rounding,
            steps: 0,
            steps_left: most_steps,
            // Our own limit is meant to bound the time, and a Newton step takes much longer.
            newton_step_cost: if controls.most_steps.is_some() { 1 } else { 20 },
        };
        // Aiming a little low lets the first certificate pass in spite of rounding.
        let target = if certify { 0.9 * tolerance } else { tolerance };
        let mut stop = Stop::Rounding;
        // A certificate that fails leaves exact gradients near the margin, to go on from.
        for share in [1.0, 0.8, 0.6].into_iter().filter(|_| !controls.projected_gradient) {
            let Precision::Single { decomposition, noise } = &mut self.precision else { break };
            state.noise = *noise;
            stop = decomposition.run(
                self.gram.single(),
                &mut self.variables,
                share * target,
                &mut state,
            )?;
            if stop == Stop::Rounding || !certify {
                break;
            }
            let trusted = self.confirm_near_margin(state.noise, tolerance, cx)?;
            if trusted
                && (stop != Stop::Converged || self.variables.kkt_statistics(cx).gap() < tolerance)
            {
                break;
            }
            stop = Stop::Rounding;
            if !trusted {
                break;
            }
        }
        state.noise = self.gram.scale * f64::EPSILON / 4.0;
        for _attempt in 0..3 {
            if stop != Stop::Rounding {
                break;
            }
            if self.is_single() {
                self.refresh_in_double(cx)?;
            }
            let Precision::Double(decomposition) = &mut self.precision else {
                unreachable!("refreshed in f64")
            };
            stop = match controls.projected_gradient {
                true => {
                    projected::run(self.gram.double(), &mut self.variables, target, &mut state)?
                }
                false => decomposition.run(
                    self.gram.double(),
                    &mut self.variables,
                    target,
                    &mut state,
                )?,
            };
            let drift = 1e3
                * SolveState::gradient_error(
                    state.noise,
                    self.variables.kkt_statistics(cx).beta_squares,
                );
            if stop == Stop::Rounding
                || (certify && stop == Stop::Converged && drift > 0.1 * tolerance)
            {
                self.refresh_in_double(cx)?;
                stop = if self.variables.kkt_statistics(cx).gap() < tolerance {
                    Stop::Converged
                } else {
                    Stop::Rounding
                };
            }
        }
        Ok(self.solution(stop, state.steps, cx))
    }

    /// Recomputes in `f64` the gradients that rounding could put into a violating pair. Returns
    /// whether the errors found are small enough to trust the others.
    fn confirm_near_margin(&mut self, noise: f64, tolerance: f64, cx: &Context) -> Result<bool> {
        let kkt = self.variables.kkt_statistics(cx);
        let slack =
            (50.0 * SolveState::gradient_error(noise, kkt.beta_squares)).max(2.0 * tolerance);
        let near = selection::movable(&self.variables, &kkt, slack, cx);
        let positions: Vec<u32> =
            near.iter().map(|&variable| self.variables.at[variable as usize]).collect();
        let product = self.gram.exact_product(&self.variables.changes(|_| 0.0), &positions)?;
        let mut error: f64 = 0.0;
        for (&variable, product) in near.iter().zip(product) {
            let exact = self.linear[variable as usize] - product;
            error = error.max(
                (std::mem::replace(&mut self.variables.gradient[variable as usize], exact) - exact)
                    .abs(),
            );
        }
        Ok(8.0 * error < slack)
    }

    fn solution(&self, stop: Stop, steps: u64, cx: &Context) -> Solution {
        let variables = &self.variables;
        let kkt = variables.kkt_statistics(cx);
        let levels = variables.multipliers(&kkt);
        let mut gain = 0.0;
        let mut squared_norm = 0.0;
        let mut duality_gap = 0.0;
        for (variable, (&beta, &linear)) in variables.beta.iter().zip(&self.linear).enumerate() {
            gain += beta * linear;
            squared_norm += beta * (linear - variables.gradient[variable]);
            let reduced_gradient =
                variables.gradient[variable] - levels[variables.group_of(variable)];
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
        let dual = gain - squared_norm / 2.0;
        Solution {
            stop,
            steps,
            gap: kkt.gap(),
            levels,
            offset: self.offset,
            dual,
            primal: dual + duality_gap,
            squared_norm,
        }
    }

    /// Takes the bounds of `wider`, which are `ratio` times the present ones, as a warm start.
    /// β is scaled with them if that is better, or if the groups' sums scale (`must_scale`).
    pub(super) fn widen(
        &mut self,
        wider: Variables,
        ratio: f64,
        must_scale: bool,
        last: &Solution,
        tolerance: f64,
        cx: &Context,
    ) -> Result<()> {
        let variables = &mut self.variables;
        let gain = last.dual + last.squared_norm / 2.0;
        let scaled = ratio * gain - ratio * ratio * last.squared_norm / 2.0;
        let needs_newton = match &self.precision {
            Precision::Single { decomposition, .. } => decomposition.needs_newton,
            Precision::Double(d) => d.needs_newton,
        };
        let free = variables.kkt_statistics(cx).free;
        let bounded = variables.beta.iter().filter(|&&beta| beta != 0.0).count() - free;
        // Scaling keeps the bounded variables at their bounds, and so keeps the factor's members.
        // But it unsettles every free one, which a handful at their bounds is not worth.
        if must_scale || (8 * bounded > free && (needs_newton || scaled > last.dual)) {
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
        } else if self.drift > tolerance / 1000.0 {
            self.refresh(cx)?;
        }
        Ok(())
    }

    /// A warm start for the same problem without one variable, which has to be in a group whose
    /// sum is zero.
    pub(super) fn without(&self, variable: usize, cx: &Context) -> Result<Self> {
        let precision = match self.precision {
            Precision::Single { noise, .. } => {
                Precision::Single { decomposition: Decomposition::new(cx), noise }
            }
            Precision::Double(_) => Precision::Double(Decomposition::new(cx)),
        };
        let mut variables = self.variables.clone();
        let mut excess = std::mem::take(&mut variables.beta[variable]);
        variables.low[variable] = 0.0;
        variables.high[variable] = 0.0;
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

    /// Each variable at its outer bound, and by how much its row misses its margin or its tube.
    pub(super) fn slacks(&self, solution: &Solution) -> impl Iterator<Item = (usize, f64)> {
        let variables = &self.variables;
        (0..variables.len()).filter(|&v| variables.beta[v] != 0.0 && !variables.is_free(v)).map(
            move |v| {
                let reduced_gradient =
                    variables.gradient[v] - solution.levels[variables.group_of(v)];
                (v, (reduced_gradient * variables.beta[v].signum()).max(0.0))
            },
        )
    }
}
