//! The log loss and its derivatives, on a segment of rows that fits in the cache.

use std::f32::consts::{LN_2, LOG2_E, SQRT_2};

use super::grow::GrownNode;
use super::row_set::list_rows;
use crate::compute::simd::{Real, Simd};

/// The rows of a segment. Segments are the units of parallel work, and fix the order of sums.
pub(super) const SEGMENT: usize = 4096;

/// Sums run in this many lanes, whatever the instruction set.
const LANES: usize = 16;

/// Weighted sums over the training rows, for one output.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Totals {
    pub(super) gradient: f64,
    /// Of the gradients' absolute values, and of their squares.
    pub(super) magnitude: f64,
    pub(super) square: f64,
    pub(super) curvature: f64,
}

impl Totals {
    pub(super) fn plus(self, other: Self) -> Self {
        Self {
            gradient: self.gradient + other.gradient,
            magnitude: self.magnitude + other.magnitude,
            square: self.square + other.square,
            curvature: self.curvature + other.curvature,
        }
    }
}

/// Some consecutive rows, padded to a multiple of 64 with rows of no weight.
pub(super) struct Segment {
    first: usize,
    classes: Vec<u32>,
    /// Zero for a row that is held out.
    weights: Vec<f32>,
    /// Zero for a row that is not, and empty if none is.
    held_out_weights: Vec<f32>,
    /// A run of all rows for each output. Gradients and curvatures are not weighted.
    scores: Vec<f32>,
    gradients: Vec<f32>,
    curvatures: Vec<f32>,
    pub(super) totals: Vec<Totals>,
    /// The weighted loss of the training rows, and of the held-out ones.
    pub(super) losses: [f64; 2],
    /// For each tree of a round, the rows by node, and where each node's rows end.
    members: Vec<(Vec<u32>, Vec<usize>)>,
}

impl Segment {
    /// `score(row, output)` is where boosting starts from.
    pub(super) fn new(
        first: usize,
        (classes, weights): (&[u32], &[f32]),
        outputs: usize,
        is_held_out: impl Fn(usize) -> bool,
        score: impl Fn(usize, usize) -> f64,
    ) -> Self {
        let rows = first..classes.len().min(first + SEGMENT);
        let length = rows.len().next_multiple_of(64);
        let mut segment = Self {
            first,
            classes: vec![0; length],
            weights: vec![0.0; length],
            held_out_weights: Vec::new(),
            scores: vec![0.0; outputs * length],
            gradients: vec![0.0; outputs * length],
            curvatures: vec![0.0; outputs * length],
            totals: vec![Totals::default(); outputs],
            losses: [0.0; 2],
            members: Vec::new(),
        };
        for (at, row) in rows.enumerate() {
            segment.classes[at] = classes[row];
            match is_held_out(row) {
                true => {
                    segment.held_out_weights.resize(length, 0.0);
                    segment.held_out_weights[at] = weights[row];
                }
                false => segment.weights[at] = weights[row],
            }
            for output in 0..outputs {
                segment.scores[output * length + at] = score(row, output) as f32;
            }
        }
        segment
    }

    fn run(&self, output: usize) -> std::ops::Range<usize> {
        output * self.classes.len()..(output + 1) * self.classes.len()
    }

    pub(super) fn score(&self, row: usize, output: usize) -> f32 {
        self.scores[self.run(output)][row - self.first]
    }

    /// One output's gradients and curvatures, and the weights.
    pub(super) fn derivatives(&self, output: usize) -> [&[f32]; 3] {
        [&self.gradients[self.run(output)], &self.curvatures[self.run(output)], &self.weights]
    }

    /// Renews the derivatives, their totals and the losses from the scores.
    #[inline(always)]
    pub(super) fn differentiate(&mut self, simd: impl Simd) {
        let mut losses = vec![0.0; self.classes.len()];
        match self.totals.len() {
            1 => self.logistic(simd, &mut losses),
            _ => self.softmax(simd, &mut losses),
        }
        self.losses[0] = weighted_sum(&self.weights, &losses, Moment::Value);
        self.losses[1] = weighted_sum(&self.held_out_weights, &losses, Moment::Value);
        for output in 0..self.totals.len() {
            let [gradients, curvatures, weights] = self.derivatives(output);
            self.totals[output] = Totals {
                gradient: weighted_sum(weights, gradients, Moment::Value),
                magnitude: weighted_sum(weights, gradients, Moment::Magnitude),
                square: weighted_sum(weights, gradients, Moment::Square),
                curvature: weighted_sum(weights, curvatures, Moment::Value),
            };
        }
    }

    #[inline(always)]
    fn logistic(&mut self, simd: impl Simd, losses: &mut [f32]) {
        let length = losses.len();
        let (scores, classes) = (&self.scores[..length], &self.classes[..length]);
        let (gradients, curvatures) =
            (&mut self.gradients[..length], &mut self.curvatures[..length]);
        for at in 0..length {
            gradients[at] = -scores[at].abs();
        }
        exponentiate(simd, gradients);
        for at in 0..length {
            // Both probabilities come from the odds of the less likely class, which keep their digits.
            let odds = gradients[at];
            let likelier = 1.0 / (1.0 + odds);
            let sign = if classes[at] == 0 { 1.0 } else { -1.0 };
            let error = sign * scores[at];
            gradients[at] = sign * if error > 0.0 { likelier } else { odds * likelier };
            curvatures[at] = odds * likelier * likelier;
            losses[at] = ln(1.0 + odds) + if error > 0.0 { error } else { 0.0 };
        }
    }

    #[inline(always)]
    fn softmax(&mut self, simd: impl Simd, losses: &mut [f32]) {
        let length = losses.len();
        let classes = &self.classes[..length];
        let mut largest = vec![f32::NEG_INFINITY; length];
        for scores in self.scores.chunks_exact(length) {
            for (largest, &score) in largest.iter_mut().zip(scores) {
                *largest = if score > *largest { score } else { *largest };
            }
        }
        let mut sums = vec![0.0; length];
        let runs = self.scores.chunks_exact(length).zip(self.gradients.chunks_exact_mut(length));
        for ((scores, odds), class) in runs.zip(0..) {
            for at in 0..length {
                odds[at] = scores[at] - largest[at];
                losses[at] -= if classes[at] == class { odds[at] } else { 0.0 };
            }
            exponentiate(simd, odds);
            for at in 0..length {
                sums[at] += odds[at];
            }
        }
        for at in 0..length {
            losses[at] += ln(sums[at]);
            sums[at] = 1.0 / sums[at];
        }
        let gradients = self.gradients.chunks_exact_mut(length);
        for ((gradients, curvatures), class) in
            gradients.zip(self.curvatures.chunks_exact_mut(length)).zip(0..)
        {
            for at in 0..length {
                let probability = gradients[at] * sums[at];
                curvatures[at] = probability * (1.0 - probability);
                gradients[at] = probability - if classes[at] == class { 1.0 } else { 0.0 };
            }
        }
    }

    /// Notes which of its rows each leaf of the round's tree `number` has.
    #[inline(always)]
    pub(super) fn sort_into_leaves(&mut self, number: usize, nodes: &[GrownNode]) {
        self.members.resize(self.members.len().max(number + 1), Default::default());
        let (rows, ends) = &mut self.members[number];
        rows.resize(self.classes.len() + 8, 0);
        ends.clear();
        let first_word = (self.first / 64) as u32;
        let mut count = 0;
        for node in nodes {
            let start = node.rows.partition_point(|word| word.index < first_word);
            for word in &node.rows[start..] {
                let offset = 64 * (word.index - first_word);
                if offset as usize >= SEGMENT {
                    break;
                }
                count += list_rows(offset, word.bits, &mut rows[count..]);
            }
            ends.push(count);
        }
    }

    /// Appends the weighted (gradient, curvature) of each node of a sorted tree, for one output.
    pub(super) fn sum_leaves(&self, number: usize, output: usize, sums: &mut Vec<[f64; 2]>) {
        let [gradients, curvatures, weights] = self.derivatives(output);
        let (curvatures, weights) = (&curvatures[..gradients.len()], &weights[..gradients.len()]);
        sums.extend(leaves(&self.members[number]).map(|rows| {
            rows.iter().map(|&row| row as usize).fold([0.0; 2], |[gradient, curvature], row| {
                let weight = f64::from(weights[row]);
                let gradient = gradient + weight * f64::from(gradients[row]);
                [gradient, curvature + weight * f64::from(curvatures[row])]
            })
        }));
    }

    /// Adds the value of each node of a sorted tree to the scores of its rows, for one output.
    pub(super) fn add_leaves(&mut self, number: usize, output: usize, values: &[f64]) {
        let run = self.run(output);
        let scores = &mut self.scores[run];
        for (rows, &value) in leaves(&self.members[number]).zip(values) {
            rows.iter().for_each(|&row| scores[row as usize] += value as f32);
        }
    }
}

/// Each node's rows. An inner node has none.
fn leaves((rows, ends): &(Vec<u32>, Vec<usize>)) -> impl Iterator<Item = &[u32]> {
    let starts = std::iter::once(&0).chain(ends);
    starts.zip(ends).map(|(&start, &end)| &rows[start..end])
}

#[derive(Clone, Copy)]
enum Moment {
    Value,
    Magnitude,
    Square,
}

#[inline(always)]
fn weighted_sum(weights: &[f32], values: &[f32], moment: Moment) -> f64 {
    let mut sums = [0.0; LANES];
    let values = values.as_chunks::<LANES>().0;
    for (weights, values) in weights.as_chunks::<LANES>().0.iter().zip(values) {
        for lane in 0..LANES {
            sums[lane] += weights[lane]
                * match moment {
                    Moment::Value => values[lane],
                    Moment::Magnitude => values[lane].abs(),
                    Moment::Square => values[lane] * values[lane],
                };
        }
    }
    sums.iter().map(|&sum| f64::from(sum)).sum()
}

#[inline(always)]
fn exponentiate<S: Simd>(simd: S, values: &mut [f32]) {
    for values in values.chunks_exact_mut(f32::lanes::<S>()) {
        let exponents = simd.mul_f32s(f32::load(simd, values), simd.splat_f32s(LOG2_E));
        f32::store(simd, values, <f32 as Real>::exp2(simd, exponents));
    }
}

/// The logarithm of a number from 1 up, without a call, so that loops over it are vectorised.
#[inline(always)]
fn ln(value: f32) -> f32 {
    // The value is 2ⁿ·m with m between √½ and √2, and ln m = 2 artanh((m − 1) / (m + 1)).
    let exponent = ((value * SQRT_2).to_bits() >> 23) - 127;
    let mantissa = f32::from_bits(value.to_bits() - (exponent << 23));
    let ratio = (mantissa - 1.0) / (mantissa + 1.0);
    let square = ratio * ratio;
    let series = 2.0 + square * (2.0 / 3.0 + square * (2.0 / 5.0 + square * (2.0 / 7.0)));
    exponent as i32 as f32 * LN_2 + ratio * series
}
