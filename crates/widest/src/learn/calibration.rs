//! Probabilities from the scores of pairs of classes: a sigmoid on held-out scores (Platt, 1999,
//! with the targets of Lin, Lin and Weng, 2007), and pairwise coupling (Wu, Lin and Weng, 2004).

use super::{Outcome, first_largest};
use crate::Matrix;

/// Pairwise probabilities stay this far from 0 and 1.
const LEAST_PROBABILITY: f64 = 1e-7;

/// Newton's method ends after a step this short, on scores that are scaled to lie within ±1.
const SHORTEST_STEP: f64 = 1e-8;
const MOST_STEPS: usize = 200;

/// A step is halved while the loss rises at its end by more than this share of its first fall.
const OVERSHOOT: f64 = 0.1;

/// A held-out row's score for a pair of classes.
#[derive(Clone, Copy)]
pub(crate) struct LabelledScore {
    pub(crate) score: f64,
    pub(crate) is_first_class: bool,
    /// In rows, since the targets are smoothed as if by one more row of each class.
    pub(crate) weight: f64,
}

/// What a model says before it is calibrated.
#[derive(Clone, Debug)]
pub(crate) struct PairScores {
    /// The classes that training had.
    pub(crate) classes: Vec<u32>,
    /// How much a row of each class counts in calibration.
    pub(crate) class_weights: Vec<f64>,
    /// For each row, a score for each of the [`pairs`] of `classes`, positive for the first.
    pub(crate) values: Vec<f64>,
}

/// The pairs (0, 1), (0, 2) … (1, 2) … of `count` classes, or (0, 0) alone for a single one.
pub(crate) fn pairs(count: usize) -> Vec<(usize, usize)> {
    if count == 1 {
        return vec![(0, 0)];
    }
    (0..count).flat_map(|first| (first + 1..count).map(move |second| (first, second))).collect()
}

/// The position of `(first, second)` among the [`pairs`] of `count` classes.
fn pair_position(first: usize, second: usize, count: usize) -> usize {
    first * (2 * count - first - 1) / 2 + second - first - 1
}

/// Gives probabilities, and the most probable classes, to one candidate's outcomes on the splits
/// of a cross-validation. A model calibrates itself on the scores of just such splits, so these
/// scores serve as well, and spare each trial a cross-validation of its own.
///
/// `truth[split]` has the class and weight of the split's first test rows, which are held out.
pub(crate) fn calibrate_across_splits(
    outcomes: &mut [Outcome],
    truth: &[Vec<(u32, f64)>],
    class_count: usize,
) {
    let mut held_out = vec![Vec::new(); class_count * (class_count - 1) / 2];
    for (outcome, truth) in outcomes.iter().zip(truth) {
        let Some(PairScores { classes, class_weights, values }) = &outcome.pair_scores else {
            return;
        };
        let width = classes.len() * (classes.len() - 1) / 2;
        for (scores, &(class, weight)) in values.chunks_exact(width).zip(truth) {
            let Ok(place) = classes.binary_search(&class) else { continue };
            for other in (0..classes.len()).filter(|&other| other != place) {
                let (first, second) = (place.min(other), place.max(other));
                let (low, high) = (classes[first] as usize, classes[second] as usize);
                held_out[pair_position(low, high, class_count)].push(LabelledScore {
                    score: scores[pair_position(first, second, classes.len())],
                    is_first_class: place == first,
                    weight: weight * class_weights[class as usize],
                });
            }
        }
    }
    let all_sigmoids: Vec<_> = held_out.iter().map(|rows| fit_sigmoid(rows)).collect();
    for outcome in outcomes {
        let Some(PairScores { classes, values, .. }) = outcome.pair_scores.take() else { continue };
        let sigmoid_of = |(first, second): (usize, usize)| {
            let (low, high) = (classes[first] as usize, classes[second] as usize);
            all_sigmoids[pair_position(low, high, class_count)]
        };
        let sigmoids: Vec<_> = pairs(classes.len()).into_iter().map(sigmoid_of).collect();
        let mut coupling = Coupling::new(classes.len());
        let mut probabilities = Matrix::zeros(outcome.test.classes.len(), class_count);
        for (row, scores) in values.chunks_exact(sigmoids.len()).enumerate() {
            let coupled = coupling.probabilities(scores, &sigmoids);
            for (&class, &probability) in classes.iter().zip(coupled) {
                probabilities.row_mut(row)[class as usize] = probability;
            }
            outcome.test.classes[row] = classes[first_largest(coupled)];
        }
        outcome.test.probabilities = Some(probabilities);
    }
}

/// A and B in P(first class) = 1 / (1 + exp(A·score + B)). A is never positive, so the probability
/// never falls as the score rises.
pub(crate) fn fit_sigmoid(rows: &[LabelledScore]) -> [f64; 2] {
    let weight_of = |first: bool| -> f64 {
        rows.iter().filter(|row| row.is_first_class == first).map(|row| row.weight).sum()
    };
    let (firsts, seconds) = (weight_of(true), weight_of(false));
    let total = firsts + seconds;
    if total == 0.0 {
        return [0.0; 2];
    }
    let targets = [1.0 / (seconds + 2.0), (firsts + 1.0) / (firsts + 2.0)];
    let mean_target = (seconds * targets[0] + firsts * targets[1]) / total;
    let mean_target = mean_target.clamp(f64::EPSILON, 1.0 - f64::EPSILON);
    let flat = [0.0, ((1.0 - mean_target) / mean_target).ln()];
    let mean = rows.iter().map(|row| row.score * row.weight).sum::<f64>() / total;
    let spread = rows.iter().map(|row| (row.score - mean).abs()).fold(0.0, f64::max);
    if spread < 1e-9 * (1.0 + mean.abs()) {
        return flat;
    }

    // The gradient of the mean log loss, and its Hessian as (AA, AB, BB).
    let derivatives = |[a, b]: [f64; 2]| {
        let mut gradient = [0.0; 2];
        let mut hessian = [1e-12, 0.0, 1e-12];
        for row in rows {
            let (x, share) = ((row.score - mean) / spread, row.weight / total);
            let p = 1.0 / (1.0 + (a * x + b).exp());
            let slope = share * (targets[usize::from(row.is_first_class)] - p);
            let curvature = share * p * (1.0 - p);
            gradient = [gradient[0] + x * slope, gradient[1] + slope];
            hessian = [
                hessian[0] + x * x * curvature,
                hessian[1] + x * curvature,
                hessian[2] + curvature,
            ];
        }
        (gradient, hessian)
    };
    let newton_step = |gradient: [f64; 2], hessian: [f64; 3]| {
        let determinant = hessian[0] * hessian[2] - hessian[1] * hessian[1];
        [
            (hessian[1] * gradient[1] - hessian[2] * gradient[0]) / determinant,
            (hessian[1] * gradient[0] - hessian[0] * gradient[1]) / determinant,
        ]
    };
    let mut point = flat;
    let (mut gradient, hessian) = derivatives(point);
    let mut step = newton_step(gradient, hessian);
    for _ in 0..MOST_STEPS {
        let length = step[0].abs() + step[1].abs();
        if !length.is_finite() || length < SHORTEST_STEP {
            break;
        }
        let next = [point[0] + step[0], point[1] + step[1]];
        let (next_gradient, hessian) = derivatives(next);
        // The loss is convex, so its slope along the step tells whether the step went too far.
        let along = |gradient: [f64; 2]| gradient[0] * step[0] + gradient[1] * step[1];
        if along(next_gradient) <= -OVERSHOOT * along(gradient) {
            (point, gradient) = (next, next_gradient);
            step = newton_step(gradient, hessian);
        } else {
            step = step.map(|part| part / 2.0);
        }
    }
    // When the minimum has the wrong slope, the best that is allowed is flat.
    if point[0] < 0.0 { [point[0] / spread, point[1] - point[0] * mean / spread] } else { flat }
}

/// Finds the class probabilities that best agree with each pair's. It holds the working storage.
pub(crate) struct Coupling {
    pairs: Vec<(usize, usize)>,
    /// The matrix Q of the objective pᵀQp.
    q: Vec<f64>,
    p: Vec<f64>,
    qp: Vec<f64>,
}

impl Coupling {
    pub(crate) fn new(classes: usize) -> Self {
        let (p, qp) = (vec![0.0; classes], vec![0.0; classes]);
        Self { pairs: pairs(classes), q: vec![0.0; classes * classes], p, qp }
    }

    /// From one row's score for each pair. The iteration stops where LIBSVM's does.
    pub(crate) fn probabilities(&mut self, scores: &[f64], sigmoids: &[[f64; 2]]) -> &[f64] {
        let Self { pairs, q, p, qp } = self;
        let classes = p.len();
        let mut of_pairs = scores.iter().zip(sigmoids).map(|(score, [slope, offset])| {
            let first = 1.0 / (1.0 + (slope * score + offset).exp());
            first.clamp(LEAST_PROBABILITY, 1.0 - LEAST_PROBABILITY)
        });
        if classes == 2 {
            p[0] = of_pairs.next().unwrap_or(0.5);
            p[1] = 1.0 - p[0];
            return p;
        }
        q.iter_mut().step_by(classes + 1).for_each(|diagonal| *diagonal = 0.0);
        for (&(i, j), first) in pairs.iter().zip(of_pairs) {
            let second = 1.0 - first;
            q[i * classes + i] += second * second;
            q[j * classes + j] += first * first;
            (q[i * classes + j], q[j * classes + i]) = (-first * second, -first * second);
        }
        p.fill(1.0 / classes as f64);
        for _pass in 0..classes.max(100) {
            // Q is symmetric, so the product can add up its rows, which vectorises.
            qp.fill(0.0);
            for (row, &p) in q.chunks_exact(classes).zip(&*p) {
                qp.iter_mut().zip(row).for_each(|(qp, q)| *qp += q * p);
            }
            let mut objective: f64 = qp.iter().zip(&*p).map(|(qp, p)| qp * p).sum();
            if qp.iter().all(|qp| (qp - objective).abs() < 0.005 / classes as f64) {
                break;
            }
            for (class, row) in q.chunks_exact(classes).enumerate() {
                let change = (objective - qp[class]) / row[class];
                let shrink = 1.0 / (1.0 + change);
                p[class] += change;
                objective += change * (change * row[class] + 2.0 * qp[class]);
                objective = objective * shrink * shrink;
                qp.iter_mut().zip(row).for_each(|(qp, q)| *qp = (*qp + change * q) * shrink);
                p.iter_mut().for_each(|p| *p *= shrink);
            }
        }
        p
    }
}
