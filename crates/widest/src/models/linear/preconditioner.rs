//! The preconditioner: as much of the Hessian as the data's shape makes affordable.
//!
//! With few columns it is the whole matrix, so scale and correlation cost the solver nothing. With
//! many it is the diagonal, taken about the columns' means.

use super::design::Design;
use crate::compute::cholesky::Cholesky;
use crate::compute::linalg::transpose;
use crate::compute::random::scramble;
use crate::models::shared::loss::Loss;
use crate::{Context, Result};

/// The most columns for one whole matrix that all outputs share.
const SHARED_UP_TO: usize = 2048;
/// The most columns for a matrix for each output, which is factored at every change.
const SEPARATE_UP_TO: usize = 160;
/// A shared matrix may cost this many passes over the data. Beyond that the diagonal is used.
const MOST_PASSES: f64 = 50.0;
/// Below this many multiplications, the Hessian is computed at every step.
const CHEAP_HESSIAN: f64 = 2e6;

/// The weights of ½w² and of ½b² in the objective. Without an intercept the second is `None`.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Ridge {
    pub(super) weights: f64,
    pub(super) intercept: Option<f64>,
    /// The share by which a whole matrix's diagonal is raised. It is no part of the objective.
    pub(super) damping: f64,
}

pub(super) struct Preconditioner {
    hessian: Hessian,
    /// What computing the Hessian costs, in passes over the data, and the passes since it was.
    update_cost: f64,
    passes: f64,
    /// The ridge, and the coordinates held at zero, that the factors were made for.
    factored: Option<(Ridge, Vec<bool>)>,
}

enum Hessian {
    /// `count` matrices: one for each output, or one that all share.
    Full {
        count: usize,
        grams: Vec<Vec<f64>>,
        factors: Vec<Option<Cholesky>>,
    },
    Diagonal {
        total: f64,
        means: Vec<f64>,
        variances: Vec<f64>,
    },
}

impl Preconditioner {
    pub(super) fn new(design: &Design, outputs: usize, has_l1: bool) -> Self {
        let (pass, gram) = design.matrix.costs(outputs);
        let gram =
            gram * design.hessian_rows.map_or(1.0, |m| (m as f64 / design.rows as f64).min(1.0));
        let width = design.columns + 1;
        let full_cost = gram + (design.columns as f64).powi(3);
        let count = if width <= SEPARATE_UP_TO && outputs * width * width <= 1 << 22 {
            outputs
        } else {
            let affordable = width <= SHARED_UP_TO && full_cost <= MOST_PASSES * pass;
            usize::from(!has_l1 && (affordable || design.hessian_rows.is_some()))
        };
        let (hessian, update_cost) = match count {
            0 => (Hessian::Diagonal { total: 0.0, means: vec![], variances: vec![] }, 4.0),
            _ => (
                Hessian::Full { count, grams: vec![], factors: vec![] },
                // A matrix that classes share is rough even when fresh, so it is kept longer.
                count as f64 * full_cost / pass * if count < outputs { 2.0 } else { 1.0 },
            ),
        };
        // Small problems are quick anyway, and Newton's method needs the fewest iterations.
        let update_cost = if count as f64 * full_cost < CHEAP_HESSIAN { 0.0 } else { update_cost };
        Self { hessian, update_cost, passes: f64::INFINITY, factored: None }
    }

    pub(super) fn count_pass(&mut self) {
        self.passes += 1.0;
    }

    /// Computes the Hessian again once the passes since the last time have cost as much. Returns
    /// whether the result is the exact Hessian.
    pub(super) fn update(
        &mut self,
        design: &Design,
        loss: Loss,
        derivatives: &[f64],
        ridge: Ridge,
        held: &[bool],
        cx: &Context,
    ) -> Result<bool> {
        let outputs = loss.outputs();
        let due = self.passes >= self.update_cost;
        let weights = |chosen: std::ops::Range<usize>| -> Vec<f64> {
            let share = 1.0 / chosen.len() as f64;
            let mean = |(row, derivatives): (usize, &[f64])| {
                share
                    * derivatives[chosen.clone()]
                        .iter()
                        .map(|&d| loss.curvature(row, d))
                        .sum::<f64>()
            };
            derivatives.chunks_exact(outputs).enumerate().map(mean).collect()
        };
        if due {
            self.passes = 0.0;
            match &mut self.hessian {
                Hessian::Full { count, grams, .. } => {
                    let run = outputs / *count;
                    *grams = cx.run_jobs(*count, usize::MAX, |at| {
                        let mut weights = weights(at * run..(at + 1) * run);
                        design.hessian_rows.inspect(|&most| subsample(&mut weights, most));
                        design.matrix.gram(&weights, cx)
                    })?;
                }
                Hessian::Diagonal { total, means, variances } => {
                    let weights = weights(0..outputs);
                    *total = weights.iter().sum();
                    let moments = design.matrix.moments(&weights, cx);
                    let mean = |first: f64| if *total > 0.0 { first / *total } else { 0.0 };
                    *means = moments.iter().map(|&[first, _]| mean(first)).collect();
                    *variances =
                        moments.iter().map(|&[a, b]| (b - a * mean(a)).max(1e-10 * b)).collect();
                }
            }
        }
        if due || self.factored.as_ref().is_none_or(|(old, mask)| *old != ridge || mask != held) {
            if let Hessian::Full { grams, factors, .. } = &mut self.hessian {
                *factors = cx.map(grams.len(), |output| {
                    let is_held =
                        |column: usize| held.get(column * outputs + output) == Some(&true);
                    factor(&grams[output], design, ridge, &is_held, cx)
                });
            }
            self.factored = Some((ridge, held.to_vec()));
        }
        let sampled = design.hessian_rows.is_some_and(|most| most < design.rows);
        Ok(due && !sampled && outputs == 1 && matches!(self.hessian, Hessian::Full { .. }))
    }

    /// Multiplies a gradient by the inverse.
    pub(super) fn solve(&self, vector: &mut [f64], outputs: usize) {
        let Some((ridge, _)) = self.factored else { return };
        match &self.hessian {
            Hessian::Full { factors, .. } => {
                let side =
                    |output: usize| vector[output..].iter().step_by(outputs).copied().collect();
                let mut sides: Vec<Vec<f64>> = (0..outputs).map(side).collect();
                for (factor, sides) in factors.iter().zip(sides.chunks_mut(outputs / factors.len()))
                {
                    let Some(factor) = factor else { return vector.fill(f64::NAN) };
                    factor.solve_forward(sides);
                    sides.iter_mut().for_each(|side| factor.solve_backward(side));
                }
                vector.copy_from_slice(&transpose(&sides.concat(), vector.len() / outputs));
            }
            Hessian::Diagonal { total, means, variances } => {
                // The intercept is eliminated first, which centres the columns as far as its
                // penalty lets it.
                let (weights, intercepts) = vector.split_at_mut(means.len() * outputs);
                let intercept_curvature = or_one(total + ridge.intercept.unwrap_or(f64::INFINITY));
                let centred = total / intercept_curvature;
                let mut shifts = vec![0.0; outputs];
                for ((row, mean), variance) in
                    weights.chunks_exact_mut(outputs).zip(means).zip(variances)
                {
                    let uncentred = (1.0 - centred) * total * mean * mean;
                    let scale = 1.0 / or_one(ridge.weights + variance + uncentred);
                    for ((value, intercept), shift) in
                        row.iter_mut().zip(&*intercepts).zip(&mut shifts)
                    {
                        *value = scale * (*value - centred * mean * intercept);
                        *shift += centred * mean * *value;
                    }
                }
                intercepts
                    .iter_mut()
                    .zip(shifts)
                    .for_each(|(b, shift)| *b = *b / intercept_curvature - shift);
            }
        }
    }
}

/// Leaves about `most` of the positive weights, at random, and scales them up to stand for all.
fn subsample(weights: &mut [f64], most: usize) {
    let step = weights.iter().filter(|&&weight| weight > 0.0).count().div_ceil(most).max(1) as u64;
    for (row, weight) in (1..).zip(weights) {
        *weight *= if scramble(row).is_multiple_of(step) { step as f64 } else { 0.0 };
    }
}

/// Stands in for a curvature of zero, where the line search must find the scale.
fn or_one(curvature: f64) -> f64 {
    if curvature > 1e-200 { curvature } else { 1.0 }
}

/// Collinear columns make the matrix singular, so its diagonal is raised until it factors.
/// `None` if it has overflowed.
fn factor(
    gram: &[f64],
    design: &Design,
    ridge: Ridge,
    is_held: &dyn Fn(usize) -> bool,
    cx: &Context,
) -> Option<Cholesky> {
    let (width, last) = (design.columns + 1, design.columns);
    let mut matrix = gram.to_vec();
    for at in 0..width {
        let penalty = if at == last { ridge.intercept } else { Some(ridge.weights) };
        let diagonal = or_one(gram[at * width + at] + penalty.unwrap_or(0.0));
        if penalty.is_none() || is_held(at) {
            matrix[at * width..][..at].fill(0.0);
            (at..width).for_each(|row| matrix[row * width + at] = 0.0);
        }
        matrix[at * width + at] = diagonal;
    }
    let jitters = std::iter::successors(
        Some((16.0 * design.epsilon).max(1e-12).max(ridge.damping)),
        |jitter| Some(30.0 * jitter),
    );
    jitters.take_while(|&jitter| jitter < 10.0).find_map(|jitter| {
        (0..width).for_each(|at| matrix[at * width + at] *= 1.0 + jitter);
        let cell = |a: usize, b: usize| matrix[a.max(b) * width + a.min(b)];
        let fill = |slot: usize, row: &mut [f64]| {
            row.iter_mut().enumerate().for_each(|(at, value)| *value = cell(slot, at))
        };
        // The solver finds a cancellation at its next check.
        Cholesky::of(width, f64::MIN_POSITIVE, &fill, cx).ok()?
    })
}
