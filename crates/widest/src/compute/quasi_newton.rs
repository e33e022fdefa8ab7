//! Minimises f(x) + Σ λⱼ|xⱼ| for a smooth f.
//!
//! The method is L-BFGS (Liu and Nocedal, 1989) around a preconditioner that the objective
//! supplies; with the exact Hessian there, it is Newton's method. The L1 term is met by staying in
//! one orthant for each step (Andrew and Gao, 2007).

use std::collections::VecDeque;

use super::simd::dispatch;
use super::{Context, vector};
use crate::Result;

/// Wolfe's c₁ and c₂, at the values that Nocedal and Wright give for quasi-Newton methods.
const SUFFICIENT_DECREASE: f64 = 1e-4;
const CURVATURE_CONDITION: f64 = 0.9;
/// Where rounding hides the decrease, the slope may rise to this share of its size at the start.
const APPROXIMATE_WOLFE: f64 = 0.8;

/// What is minimised.
pub(crate) trait Objective {
    /// f at `point`. Its gradient is written to `gradient`.
    fn evaluate(&mut self, point: &[f64], gradient: &mut [f64], cx: &Context) -> Result<f64>;

    /// Whether to stop at the point last evaluated.
    fn is_solved(&mut self, iterate: &Iterate, cx: &Context) -> bool;

    /// Called before each step, with the coordinates that it holds at zero, if any. Returns whether
    /// the preconditioner is now the Hessian itself, which earlier steps can only spoil.
    fn prepare_step(&mut self, _held: &[bool], _cx: &Context) -> Result<bool> {
        Ok(false)
    }

    /// Multiplies by an approximation of the inverse Hessian.
    fn precondition(&self, _vector: &mut [f64], _cx: &Context) {}
}

/// The present point of the search, for the test of whether to stop.
pub(crate) struct Iterate<'a> {
    pub(crate) value: f64,
    /// The smallest subgradient.
    pub(crate) slope: &'a [f64],
    /// The fall that the next step promises, to first order.
    pub(crate) gain: f64,
}

pub(crate) struct MinimizeOptions<'a> {
    /// λ for each coordinate; empty without an L1 term.
    pub(crate) l1: &'a [f64],
    /// How many earlier steps shape the next.
    pub(crate) memory: usize,
    pub(crate) max_steps: usize,
    /// The relative rounding error of f.
    pub(crate) noise: f64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Stop {
    Solved,
    OutOfSteps,
    /// No step goes downhill, though one should.
    Stalled,
    /// The objective or its gradient is not finite.
    Overflow,
}

/// How a minimisation went.
pub(crate) struct Minimum {
    pub(crate) stop: Stop,
    /// The objective at the start and after each step.
    pub(crate) values: Vec<f64>,
    /// The step that would have come next.
    pub(crate) direction: Vec<f64>,
}

/// A step, the change of the gradient over it, and their product.
struct CorrectionPair {
    step: Vec<f64>,
    change: Vec<f64>,
    curvature: f64,
}

/// Moves `point` towards a minimum. The objective never rises by more than its rounding error.
pub(crate) fn minimize(
    objective: &mut dyn Objective,
    point: &mut Vec<f64>,
    options: &MinimizeOptions,
    cx: &Context,
) -> Result<Minimum> {
    let size = point.len();
    let l1 = options.l1;
    let mut gradient = vec![0.0; size];
    let mut direction = vec![0.0; size];
    let mut trial = vec![0.0; size];
    let mut trial_gradient = vec![0.0; size];
    let mut subgradient = vec![0.0; l1.len()];
    let mut held = vec![false; l1.len()];
    let mut history: VecDeque<CorrectionPair> = VecDeque::new();
    let mut value = objective.evaluate(point, &mut gradient, cx)? + l1_norm(l1, point);
    let mut values = vec![value];
    let stop = loop {
        cx.check()?;
        for (at, &lambda) in l1.iter().enumerate() {
            subgradient[at] = least_subgradient(point[at], gradient[at], lambda);
            held[at] = lambda > 0.0 && point[at] == 0.0 && subgradient[at] == 0.0;
        }
        let slope = if l1.is_empty() { &gradient } else { &subgradient };
        if objective.prepare_step(&held, cx)? {
            history.clear();
        }
        direction.iter_mut().zip(slope).for_each(|(d, g)| *d = -g);
        apply_inverse_hessian(objective, &history, &held, &mut direction, &mut trial, cx);
        let gain = -dot(slope, &direction, cx);
        for (at, &lambda) in l1.iter().enumerate() {
            if lambda > 0.0 && point[at] == 0.0 && direction[at] * slope[at] >= 0.0 {
                direction[at] = 0.0;
            }
        }
        if !(value.is_finite() && gain.is_finite()) {
            break Stop::Overflow;
        } else if gain >= 0.0 && objective.is_solved(&Iterate { value, slope, gain }, cx) {
            break Stop::Solved;
        } else if values.len() > options.max_steps {
            break Stop::OutOfSteps;
        }

        let line = LineSearch { point, direction: &direction, slope, value, options };
        let Some(lower) = line.search(objective, &mut trial, &mut trial_gradient, cx)? else {
            objective.evaluate(point, &mut gradient, cx)?;
            if history.is_empty() {
                break if gain <= options.noise * value { Stop::Solved } else { Stop::Stalled };
            }
            history.clear();
            continue;
        };
        value = lower;
        values.push(value);

        // The old point and gradient become the pair, and the oldest pair's storage is used again.
        let oldest = (history.len() >= options.memory).then(|| history.pop_front()).flatten();
        let spare =
            oldest.map_or_else(|| (vec![0.0; size], vec![0.0; size]), |p| (p.step, p.change));
        let mut step = std::mem::replace(point, std::mem::replace(&mut trial, spare.0));
        let mut change =
            std::mem::replace(&mut gradient, std::mem::replace(&mut trial_gradient, spare.1));
        step.iter_mut().zip(&*point).for_each(|(old, new)| *old = new - *old);
        change.iter_mut().zip(&gradient).for_each(|(old, new)| *old = new - *old);
        zero_held(&mut change, &held);
        let curvature = dot(&step, &change, cx);
        // A pair without clearly positive curvature would make the Hessian indefinite.
        if curvature.is_normal() && curvature > 1e-10 * gain {
            history.push_back(CorrectionPair { step, change, curvature });
        }
    };
    Ok(Minimum { stop, values, direction })
}

fn l1_norm(l1: &[f64], point: &[f64]) -> f64 {
    l1.iter().zip(point).map(|(lambda, x)| lambda * x.abs()).sum()
}

fn least_subgradient(x: f64, gradient: f64, lambda: f64) -> f64 {
    if x == 0.0 {
        gradient - gradient.clamp(-lambda, lambda)
    } else {
        gradient + lambda.copysign(x)
    }
}

fn zero_held(vector: &mut [f64], held: &[bool]) {
    vector.iter_mut().zip(held).for_each(|(value, &held)| *value = if held { 0.0 } else { *value });
}

/// The two-loop recursion, with the preconditioner scaled to fit the latest pair.
fn apply_inverse_hessian(
    objective: &dyn Objective,
    history: &VecDeque<CorrectionPair>,
    held: &[bool],
    vector: &mut [f64],
    scratch: &mut [f64],
    cx: &Context,
) {
    let precondition = |vector: &mut [f64]| {
        zero_held(vector, held);
        objective.precondition(vector, cx);
        zero_held(vector, held);
    };
    let mut shares = Vec::with_capacity(history.len());
    for pair in history.iter().rev() {
        let share = dot(&pair.step, vector, cx) / pair.curvature;
        add_scaled(vector, -share, &pair.change, cx);
        shares.push(share);
    }
    precondition(vector);
    if let Some(latest) = history.back() {
        scratch.copy_from_slice(&latest.change);
        precondition(scratch);
        let scale = latest.curvature / dot(scratch, &latest.change, cx);
        if scale.is_finite() {
            vector.iter_mut().for_each(|value| *value *= scale);
        }
    }
    for (pair, share) in history.iter().zip(shares.into_iter().rev()) {
        let overshoot = dot(&pair.change, vector, cx) / pair.curvature;
        add_scaled(vector, share - overshoot, &pair.step, cx);
    }
    zero_held(vector, held);
}

struct LineSearch<'a> {
    point: &'a [f64],
    direction: &'a [f64],
    slope: &'a [f64],
    value: f64,
    options: &'a MinimizeOptions<'a>,
}

impl LineSearch<'_> {
    /// Finds a point that is low enough and flat enough (Wolfe's conditions), and leaves it in
    /// `trial`. Where rounding hides the fall, the slope alone decides (Hager and Zhang, 2005).
    fn search(
        &self,
        objective: &mut dyn Objective,
        trial: &mut [f64],
        gradient: &mut [f64],
        cx: &Context,
    ) -> Result<Option<f64>> {
        const TRIES: usize = 40;
        let start_slope = dot(self.slope, self.direction, cx);
        if start_slope >= 0.0 {
            return Ok(None);
        }
        let mut short = 0.0;
        let mut long = f64::INFINITY;
        let mut length = 1.0;
        for attempt in 1..=TRIES {
            cx.check()?;
            self.step_to(length, trial);
            let value = objective.evaluate(trial, gradient, cx)? + l1_norm(self.options.l1, trial);
            let rise = value - self.value;
            let slope = self.slope_at(trial, gradient, cx);
            let hidden = rise.abs() <= self.options.noise * self.value.abs();
            let low = if hidden {
                slope <= -APPROXIMATE_WOLFE * start_slope
            } else {
                rise <= SUFFICIENT_DECREASE * length * start_slope
            };
            // A kink of the L1 term can lie where the slope is still steep.
            let kinked = long.is_finite() && !self.options.l1.is_empty();
            if low
                && (slope >= CURVATURE_CONDITION * start_slope
                    || kinked
                    || (!hidden && attempt > TRIES / 2))
            {
                return Ok(Some(value));
            }
            *(if low { &mut short } else { &mut long }) = length;
            length = if long.is_infinite() {
                4.0 * length
            } else if short > 0.0 {
                0.5 * (short + long)
            } else {
                // The lowest point of the parabola through what is known.
                let share = 0.5 * start_slope / (start_slope - rise / length);
                let shorter = length * if share.is_nan() { 0.1 } else { share.clamp(0.1, 0.5) };
                // Stopping just short of zero would leave the coordinate in the next step's way.
                let kink = self.first_kink();
                if (shorter..length).contains(&kink) { kink } else { shorter }
            };
        }
        Ok(None)
    }

    /// The least length that takes a penalised coordinate to zero.
    fn first_kink(&self) -> f64 {
        let penalised = self.options.l1.iter().enumerate().filter(|(_, lambda)| **lambda > 0.0);
        let lengths = penalised.map(|(at, _)| -self.point[at] / self.direction[at]);
        lengths.filter(|&length| length > 0.0).fold(f64::INFINITY, f64::min) * (1.0 + 1e-12)
    }

    /// A penalised coordinate that would cross zero stops there.
    fn step_to(&self, length: f64, trial: &mut [f64]) {
        for ((trial, start), direction) in trial.iter_mut().zip(self.point).zip(self.direction) {
            *trial = start + length * direction;
        }
        for ((trial, start), &lambda) in trial.iter_mut().zip(self.point).zip(self.options.l1) {
            if lambda > 0.0 && *trial * start < 0.0 {
                *trial = 0.0;
            }
        }
    }

    fn slope_at(&self, trial: &[f64], gradient: &[f64], cx: &Context) -> f64 {
        if self.options.l1.is_empty() {
            return dot(gradient, self.direction, cx);
        }
        let moving =
            self.options.l1.iter().enumerate().filter(|&(at, &l)| l == 0.0 || trial[at] != 0.0);
        moving.map(|(at, l)| (gradient[at] + l.copysign(trial[at])) * self.direction[at]).sum()
    }
}

/// The length of a piece of a vector that is worth a parallel task.
const PIECE: usize = 1 << 16;

/// Σ aᵢbᵢ, in parallel if it is long.
pub(crate) fn dot(a: &[f64], b: &[f64], cx: &Context) -> f64 {
    let piece = |index: usize| {
        let a = &a[index * PIECE..a.len().min((index + 1) * PIECE)];
        let b = &b[index * PIECE..];
        dispatch!(cx.simd, |simd| vector::dot(simd, a, b))
    };
    cx.map(a.len().div_ceil(PIECE), piece).iter().sum()
}

fn add_scaled(y: &mut [f64], scale: f64, x: &[f64], cx: &Context) {
    cx.for_each_chunk(y, PIECE, |index, y| {
        dispatch!(cx.simd, |simd| vector::add_scaled(simd, y, scale, &x[index * PIECE..]));
    });
}
