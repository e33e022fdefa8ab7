//! From the scores of pairs of classes to probabilities, by a small multinomial logistic model of
//! held-out scores.
//!
//! Each class has three margins: its worst score against another class, the same held to ±1, where
//! an SVM's scores bunch, and its mean score. All classes share one slope for each margin, so a
//! rare class borrows from the others. A penalised matrix then lets a class's odds depend on the
//! others' mean margins, which matters where classes are ordered or alike.

use serde::{Deserialize, Serialize};

use crate::compute::quasi_newton::{Iterate, MinimizeOptions, Objective, minimize};
use crate::learn::pairs;
use crate::{Context, Matrix, Result};

pub(super) const MARGINS: usize = 3;
/// The slopes where there are no held-out rows to fit them to.
const PRIOR_SLOPES: [f64; MARGINS] = [1.0, 0.0, 0.0];
/// Ridge penalties, against a sum over the rows.
const SLOPE_PENALTY: f64 = 0.2;
const INTERCEPT_PENALTY: f64 = 0.05;
const MATRIX_PENALTY: f64 = 3.0;
/// With more classes, there is no matrix.
const MOST_CLASSES: usize = 30;
/// The labels are smoothed as if this many rows in all had a random class, so that the slopes stay
/// finite where no held-out row is wrong.
const DOUBTFUL_ROWS: f64 = 1.0;
/// The fit ends when a step promises to lower the mean loss by less than this, and no slope of it
/// is steeper than the next.
const LEAST_GAIN: f64 = 1e-7;
const LEAST_SLOPE: f64 = 1e-4;
const MOST_STEPS: usize = 200;

/// For each row, the classes' worst margins, then those held to ±1, then their mean margins.
pub(super) fn margins(pair_scores: &Matrix, classes: usize) -> Matrix {
    let pairs = pairs(classes);
    let mut margins = Matrix::zeros(pair_scores.rows(), MARGINS * classes);
    for row in 0..pair_scores.rows() {
        let (worst, rest) = margins.row_mut(row).split_at_mut(classes);
        let (held, mean) = rest.split_at_mut(classes);
        worst.fill(f64::INFINITY);
        for (&(first, second), &score) in pairs.iter().zip(pair_scores.row(row)) {
            for (class, margin) in [(first, score), (second, -score)] {
                worst[class] = worst[class].min(margin);
                mean[class] += margin / (classes - 1) as f64;
            }
        }
        held.iter_mut().zip(worst).for_each(|(held, worst)| *held = worst.clamp(-1.0, 1.0));
    }
    margins
}

/// Rows that the model which scored them had not seen.
pub(super) struct HeldOut {
    pub(super) margins: Matrix,
    pub(super) codes: Vec<u32>,
    pub(super) weights: Vec<f64>,
}

/// The slopes, then each class's intercept, then the matrix if there is one.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Calibration {
    classes: usize,
    point: Vec<f64>,
    /// The mean log loss on the held-out rows, with the penalties.
    pub(super) loss: f64,
}

impl Calibration {
    pub(super) fn prior(classes: usize) -> Self {
        Self {
            classes,
            point: [&PRIOR_SLOPES[..], &vec![0.0; classes]].concat(),
            loss: f64::INFINITY,
        }
    }

    /// Fits the slopes and intercepts, which is enough to compare candidates.
    pub(super) fn fit(rows: &HeldOut, cx: &Context) -> Result<Self> {
        Self::prior(rows.margins.columns() / MARGINS).improved(rows, cx)
    }

    /// Fits the matrix too.
    pub(super) fn with_matrix(mut self, rows: &HeldOut, cx: &Context) -> Result<Self> {
        if !(3..=MOST_CLASSES).contains(&self.classes) {
            return Ok(self);
        }
        self.point.extend(vec![0.0; self.classes * self.classes]);
        self.improved(rows, cx)
    }

    fn improved(mut self, rows: &HeldOut, cx: &Context) -> Result<Self> {
        let mut loss = Loss { rows, classes: self.classes };
        let options = MinimizeOptions { l1: &[], memory: 20, max_steps: MOST_STEPS, noise: 1e-13 };
        minimize(&mut loss, &mut self.point, &options, cx)?;
        self.loss = loss.evaluate(&self.point, &mut vec![0.0; self.point.len()], cx)?;
        Ok(self)
    }

    /// As the weights (margins × outputs) and intercepts of a linear model. Two classes have one
    /// output, the log odds of the second.
    pub(super) fn linear(&self) -> (Vec<f64>, Vec<f64>) {
        let classes = self.classes;
        let (slopes, intercepts, matrix) = parts(&self.point, classes);
        let mut weights = vec![0.0; MARGINS * classes * classes];
        weights[(MARGINS - 1) * classes * classes..][..matrix.len()].copy_from_slice(matrix);
        for input in 0..MARGINS * classes {
            weights[input * classes + input % classes] += slopes[input / classes];
        }
        match classes {
            2 => (
                weights.chunks(2).map(|w| w[1] - w[0]).collect(),
                vec![intercepts[1] - intercepts[0]],
            ),
            _ => (weights, intercepts.into()),
        }
    }
}

fn parts(point: &[f64], classes: usize) -> (&[f64], &[f64], &[f64]) {
    (&point[..MARGINS], &point[MARGINS..][..classes], &point[MARGINS + classes..])
}

struct Loss<'a> {
    rows: &'a HeldOut,
    classes: usize,
}

impl Objective for Loss<'_> {
    fn evaluate(&mut self, point: &[f64], gradient: &mut [f64], _: &Context) -> Result<f64> {
        let Self { rows, classes } = *self;
        let (slopes, intercepts, matrix) = parts(point, classes);
        let mut loss = 0.0;
        for (at, (gradient, value)) in gradient.iter_mut().zip(point).enumerate() {
            let (penalty, prior) = match at {
                _ if at < MARGINS => (SLOPE_PENALTY, PRIOR_SLOPES[at]),
                _ if at < MARGINS + classes => (INTERCEPT_PENALTY, 0.0),
                _ => (MATRIX_PENALTY, 0.0),
            };
            *gradient = penalty * (value - prior);
            loss += 0.5 * penalty * (value - prior).powi(2);
        }
        let total: f64 = rows.weights.iter().sum();
        let doubt = DOUBTFUL_ROWS / (total + 2.0 * DOUBTFUL_ROWS);
        let mut logits = vec![0.0; classes];
        let mut errors = vec![0.0; classes];
        for (row, (&code, &weight)) in rows.codes.iter().zip(&rows.weights).enumerate() {
            let margins = rows.margins.row(row);
            let means = &margins[(MARGINS - 1) * classes..];
            let terms = slopes.iter().zip(margins.chunks_exact(classes));
            logits.copy_from_slice(intercepts);
            for (factor, values) in terms.chain(means.iter().zip(matrix.chunks_exact(classes))) {
                logits.iter_mut().zip(values).for_each(|(logit, value)| *logit += factor * value);
            }
            let largest = logits.iter().copied().fold(f64::NEG_INFINITY, f64::max);
            errors
                .iter_mut()
                .zip(&logits)
                .for_each(|(odds, logit)| *odds = (logit - largest).exp());
            let sum: f64 = errors.iter().sum();
            loss += weight * (largest + sum.ln());
            for (class, (error, logit)) in errors.iter_mut().zip(&logits).enumerate() {
                let target =
                    (1.0 - doubt) * f64::from(class == code as usize) + doubt / classes as f64;
                loss -= weight * target * logit;
                *error = weight * (*error / sum - target);
            }

            let (of_slopes, rest) = gradient.split_at_mut(MARGINS);
            for (slope, values) in of_slopes.iter_mut().zip(margins.chunks_exact(classes)) {
                *slope +=
                    values.iter().zip(&errors).map(|(value, error)| value * error).sum::<f64>();
            }
            // The intercepts are the weights of a constant input.
            for (line, input) in rest.chunks_exact_mut(classes).zip([1.0].iter().chain(means)) {
                line.iter_mut().zip(&errors).for_each(|(sum, error)| *sum += input * error);
            }
        }
        let rows = total.max(1.0);
        gradient.iter_mut().for_each(|sum| *sum /= rows);
        Ok(loss / rows)
    }

    fn is_solved(&mut self, iterate: &Iterate, _: &Context) -> bool {
        iterate.gain < LEAST_GAIN && iterate.slope.iter().all(|slope| slope.abs() < LEAST_SLOPE)
    }
}
