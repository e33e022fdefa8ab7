//! Losses. Each replaces a run of scores by the weighted loss's derivatives, and returns its sum.

use std::f64::consts::LOG2_E;

use crate::Matrix;
use crate::compute::simd::{Level, Real, Simd, dispatch};

/// A loss with its targets. `signed` is each row's weight, negated for the first class.
#[derive(Clone, Copy)]
pub(crate) enum Loss<'a> {
    Logistic {
        signed: &'a [f64],
    },
    Softmax {
        codes: &'a [u32],
        weights: &'a [f64],
        classes: usize,
    },
    SquaredHinge {
        signed: &'a [f64],
    },
    /// The hinge's augmented Lagrangian: the largest a·(1 − y·f) − (a − multiplier)² / (2ρ)
    /// over a in [0, 1].
    SmoothHinge {
        signed: &'a [f64],
        multipliers: &'a [f64],
        rho: f64,
    },
}

impl Loss<'_> {
    /// The number of scores in a row.
    pub(crate) fn outputs(self) -> usize {
        if let Self::Softmax { classes, .. } = self { classes } else { 1 }
    }

    /// Works on the rows from `first` on that `scores` holds.
    pub(crate) fn differentiate(self, level: Level, first: usize, scores: &mut [f64]) -> f64 {
        dispatch!(level, |simd| match self {
            Self::Logistic { signed } => logistic(simd, &signed[first..], scores),
            Self::Softmax { codes, weights, classes } => {
                softmax(simd, &codes[first..], &weights[first..], classes, scores)
            }
            Self::SquaredHinge { signed } => squared_hinge(&signed[first..], scores),
            Self::SmoothHinge { signed, multipliers, rho } => {
                smooth_hinge(&signed[first..], &multipliers[first..], rho, scores)
            }
        })
    }

    /// The second derivative of a row's loss in one of its scores, given the first.
    #[inline]
    pub(crate) fn curvature(self, row: usize, derivative: f64) -> f64 {
        let size = derivative.abs();
        match self {
            Self::Logistic { signed: weights } | Self::Softmax { weights, .. } => {
                size * (1.0 - size / weights[row].abs()).max(0.0)
            }
            Self::SquaredHinge { signed } if size > 0.0 => 2.0 * signed[row].abs(),
            Self::SmoothHinge { signed, rho, .. } if size > 0.0 && size < signed[row].abs() => {
                rho * signed[row].abs()
            }
            _ => 0.0,
        }
    }
}

/// The widest vector, in `f64`.
const MOST_LANES: usize = 8;

#[inline(always)]
fn logistic<S: Simd>(simd: S, signed: &[f64], scores: &mut [f64]) -> f64 {
    let lanes = f64::lanes::<S>();
    let signed = &signed[..scores.len()];
    let whole = scores.len() / lanes * lanes;
    let mut total = simd.splat_f64s(0.0);
    for (scores, signed) in scores.chunks_exact_mut(lanes).zip(signed.chunks_exact(lanes)) {
        total = simd.add_f64s(total, logistic_vector(simd, signed, scores));
    }
    let mut last_scores = [0.0; MOST_LANES];
    let mut last_signed = [0.0; MOST_LANES];
    let rest = scores.len() - whole;
    last_scores[..rest].copy_from_slice(&scores[whole..]);
    last_signed[..rest].copy_from_slice(&signed[whole..]);
    total = simd.add_f64s(total, logistic_vector(simd, &last_signed, &mut last_scores));
    scores[whole..].copy_from_slice(&last_scores[..rest]);
    f64::sum(simd, total)
}

#[inline(always)]
fn logistic_vector<S: Simd>(simd: S, signed: &[f64], scores: &mut [f64]) -> S::f64s {
    let (zero, one) = (simd.splat_f64s(0.0), simd.splat_f64s(1.0));
    let signed = f64::load(simd, signed);
    let score = f64::load(simd, scores);
    let error = f64::if_greater(simd, signed, zero, simd.neg_f64s(score), score);
    let odds =
        <f64 as Real>::exp2(simd, simd.mul_f64s(simd.abs_f64s(score), simd.splat_f64s(-LOG2_E)));
    let wrong = f64::if_greater(simd, error, zero, one, odds);
    let wrong = simd.div_f64s(wrong, simd.add_f64s(one, odds));
    f64::store(simd, scores, simd.mul_f64s(simd.neg_f64s(signed), wrong));
    // Written so that a score that is not a number gives a loss that is not one either.
    let excess = f64::if_greater(simd, zero, error, zero, error);
    simd.mul_f64s(simd.abs_f64s(signed), simd.add_f64s(excess, ln_1p(simd, odds)))
}

/// ln(1 + x) on [0, 1], as the series of 2·artanh(x / (2 + x)).
#[inline(always)]
fn ln_1p<S: Simd>(simd: S, x: S::f64s) -> S::f64s {
    let ratio = simd.div_f64s(x, simd.add_f64s(simd.splat_f64s(2.0), x));
    let square = simd.mul_f64s(ratio, ratio);
    let mut series = simd.splat_f64s(0.0);
    for term in (0..16).rev() {
        series = f64::fma(simd, series, square, simd.splat_f64s(2.0 / f64::from(2 * term + 1)));
    }
    simd.mul_f64s(series, ratio)
}

#[inline(always)]
fn softmax<S: Simd>(
    simd: S,
    codes: &[u32],
    weights: &[f64],
    classes: usize,
    scores: &mut [f64],
) -> f64 {
    let mut total = 0.0;
    for ((row, &code), weight) in scores.chunks_exact_mut(classes).zip(codes).zip(weights) {
        subtract_largest(row);
        total -= weight * row[code as usize];
    }
    exponentiate(simd, scores);
    for ((row, &code), weight) in scores.chunks_exact_mut(classes).zip(codes).zip(weights) {
        // Summed apart from the true class's share, a small error keeps its digits.
        let true_class = std::mem::take(&mut row[code as usize]);
        let others: f64 = row.iter().sum();
        total += weight * (others + (true_class - 1.0)).ln_1p();
        let scale = weight / (true_class + others);
        row[code as usize] = -others;
        row.iter_mut().for_each(|value| *value *= scale);
    }
    total
}

#[inline(always)]
fn subtract_largest(row: &mut [f64]) {
    let largest = row.iter().fold(row[0], |largest, &v| if v > largest { v } else { largest });
    row.iter_mut().for_each(|value| *value -= largest);
}

#[inline(always)]
fn exponentiate<S: Simd>(simd: S, values: &mut [f64]) {
    let factor = simd.splat_f64s(LOG2_E);
    let mut vectors = values.chunks_exact_mut(f64::lanes::<S>());
    for values in &mut vectors {
        f64::store(
            simd,
            values,
            <f64 as Real>::exp2(simd, simd.mul_f64s(f64::load(simd, values), factor)),
        );
    }
    let rest = vectors.into_remainder();
    let mut last = [0.0; MOST_LANES];
    last[..rest.len()].copy_from_slice(rest);
    let powers = <f64 as Real>::exp2(simd, simd.mul_f64s(f64::load(simd, &last), factor));
    f64::store(simd, &mut last, powers);
    rest.copy_from_slice(&last[..rest.len()]);
}

#[inline(always)]
fn squared_hinge(signed: &[f64], scores: &mut [f64]) -> f64 {
    let mut total = 0.0;
    for (score, signed) in scores.iter_mut().zip(signed) {
        let slack = (1.0 - *score * 1f64.copysign(*signed)).clamp(0.0, f64::INFINITY);
        total += signed.abs() * slack * slack;
        *score = -2.0 * signed * slack;
    }
    total
}

#[inline(always)]
fn smooth_hinge(signed: &[f64], multipliers: &[f64], rho: f64, scores: &mut [f64]) -> f64 {
    let mut total = 0.0;
    let half_inverse_rho = 0.5 / rho;
    for ((score, signed), multiplier) in scores.iter_mut().zip(signed).zip(multipliers) {
        let slack = 1.0 - *score * 1f64.copysign(*signed);
        let share = (multiplier + rho * slack).clamp(0.0, 1.0);
        // Adding the constant multiplier² / (2ρ) keeps the loss from going below zero.
        total += signed.abs() * share * (slack + (2.0 * multiplier - share) * half_inverse_rho);
        *score = -signed * share;
    }
    total
}

/// The class probabilities for scores that are log odds: one column for two classes.
pub(crate) fn probabilities(level: Level, scores: &Matrix) -> Matrix {
    let classes = scores.columns().max(2);
    let mut probabilities = Matrix::zeros(scores.rows(), classes);
    dispatch!(level, |simd| {
        for row in 0..scores.rows() {
            probabilities.row_mut(row)[classes - scores.columns()..]
                .copy_from_slice(scores.row(row));
            subtract_largest(probabilities.row_mut(row));
        }
        exponentiate(simd, probabilities.values_mut());
        for row in probabilities.values_mut().chunks_exact_mut(classes) {
            let total: f64 = row.iter().sum();
            row.iter_mut().for_each(|value| *value /= total);
        }
    });
    probabilities
}
