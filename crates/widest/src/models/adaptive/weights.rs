//! Learns a weight for each column, from how steeply a fitted kernel model changes along it. This
//! is the diagonal case of the recursive feature machine (Radhakrishnan and others, 2024).

use super::columns::scaled;
use super::rows::TrainingRows;
use crate::compute::cholesky::Cholesky;
use crate::compute::linalg::{View, add_product};
use crate::kernel::{Kernel, KernelMatrix, KernelSource};
use crate::models::shared::rows::copy_row;
use crate::{Context, Features, Result};

/// Each round fits a model under the last round's weights.
const ROUNDS: usize = 2;
/// Below 1, it draws the weights towards equal, since the gradients are noisy.
const DAMPING: f64 = 0.75;
/// The model is kernel ridge regression on this many rows, whose cost grows with their cube.
const SAMPLE_ROWS: usize = 1_000;
const RIDGE: f64 = 0.1;
/// In typical distances between rows.
const WIDTH: f64 = 2.0;
/// The rows at which gradients are taken.
const GRADIENT_ROWS: usize = 400;
/// With more classes, several share an output of the model.
const MOST_OUTPUTS: usize = 10;
/// The kernel has no gradient at distance 0, so rows this close, in widths, are passed over.
const NEAREST: f32 = 0.005;
/// Wider data keeps equal weights: a sample says too little about each column.
pub(super) const MOST_COLUMNS: usize = 2_000;

/// The training rows with their columns on one scale.
pub(super) struct Problem {
    pub(super) rows: TrainingRows,
    pub(super) features: Features<'static>,
    /// Of each column.
    pub(super) variances: Vec<f64>,
}

impl Problem {
    /// The `weights` to this power, scaled so that the root mean square distance between rows is
    /// 1 / `width`. The kernel's γ is then 1.
    pub(super) fn kernel_weights(&self, weights: &[f64], power: f64, width: f64) -> Vec<f64> {
        let raised = weights.iter().map(|weight| weight.powf(power));
        let spread: f64 = raised.clone().zip(&self.variances).map(|(w, v)| w * w * v).sum();
        let distance = if spread > 0.0 { (2.0 * spread).sqrt() } else { 1.0 };
        raised.map(|weight| weight / (width * distance)).collect()
    }

    /// The weights that these rows give, the largest being 1. Each round reads `draws` samples.
    pub(super) fn learn_weights(
        &self,
        rows: &[usize],
        draws: usize,
        cx: &Context,
    ) -> Result<Vec<f64>> {
        let mut weights = vec![1.0; self.variances.len()];
        let draws = draws.min(rows.len().div_ceil(SAMPLE_ROWS));
        for round in 0..ROUNDS {
            let in_kernel = self.kernel_weights(&weights, 1.0, WIDTH);
            let squares = cx.run_jobs(draws, usize::MAX, |draw| {
                let sample = self.rows.even_sample(rows, SAMPLE_ROWS, round * draws + draw);
                self.squared_gradients(&sample, &in_kernel, cx)
            })?;
            let next = Vec::from_iter(weights.iter().enumerate().map(|(column, weight)| {
                let slope = squares.iter().map(|squares| squares[column]).sum::<f64>().sqrt();
                (weight * slope).powf(DAMPING)
            }));
            let largest = next.iter().copied().fold(0.0, f64::max);
            if largest.is_normal() && next.iter().all(|weight| weight.is_finite()) {
                weights = next.into_iter().map(|weight| weight / largest).collect();
            }
        }
        Ok(weights)
    }

    /// Fits the ridge model to a sample, and sums the squares of its gradient along each weighted
    /// column. With f(x) = Σ aⱼ K(x, zⱼ), the gradient is Σ aⱼ (zⱼ − x) K(x, zⱼ) / ‖x − zⱼ‖.
    fn squared_gradients(
        &self,
        sample: &[usize],
        weights: &[f64],
        cx: &Context,
    ) -> Result<Vec<f64>> {
        let size = sample.len();
        let width = weights.len();
        let features = scaled(&self.features, sample, weights)?;
        let all = Vec::from_iter(0..size);
        let positions = Vec::from_iter(0..size as u32);
        let source = KernelSource::new(&features, &all, Kernel::exponential(1.0), cx)?;
        let kernel =
            KernelMatrix::<f32>::new(&source, &all, 0).rectangle(&positions, &positions)?;

        let points = size.min(GRADIENT_ROWS);
        let pull = |&value: &f32| if -value.ln() > NEAREST { value / -value.ln() } else { 0.0 };
        let pulls = Vec::from_iter(kernel[..points * size].iter().map(pull));
        // A last column of ones makes each product end in the sum of its coefficients.
        let stride = width + 1;
        let mut rows = vec![1f32; size * stride];
        for (row, out) in rows.chunks_exact_mut(stride).enumerate() {
            copy_row(features.row(row), &mut out[..width]);
        }
        let mut squares = vec![0.0; width];
        for coefficients in self.ridge_coefficients(sample, &kernel, cx)? {
            cx.check()?;
            let mut terms = rows.clone();
            for (term, &factor) in terms.chunks_exact_mut(stride).zip(&coefficients) {
                term.iter_mut().for_each(|value| *value *= factor as f32);
            }
            let mut sums = vec![0f32; points * stride];
            add_product(
                cx.simd,
                &mut sums,
                stride,
                View::new(&pulls, size),
                View::new(&terms, stride),
            );
            for (sums, point) in sums.chunks_exact(stride).zip(rows.chunks_exact(stride)) {
                for (square, (sum, x)) in squares.iter_mut().zip(sums.iter().zip(point)) {
                    *square += f64::from(sum - sums[width] * x).powi(2);
                }
            }
        }
        Ok(squares)
    }

    /// (K + ridge)⁻¹y for each output, whose y marks a class and is centred. None if rounding
    /// spoils the matrix.
    fn ridge_coefficients(
        &self,
        sample: &[usize],
        kernel: &[f32],
        cx: &Context,
    ) -> Result<Vec<Vec<f64>>> {
        let size = sample.len();
        let TrainingRows { codes, weights, class_count, .. } = &self.rows;
        let fill = |slot: usize, out: &mut [f64]| {
            out.iter_mut()
                .zip(&kernel[slot * size..])
                .for_each(|(out, &value)| *out = value.into());
            out[slot] += RIDGE / weights[sample[slot]].clamp(1e-6, 10.0);
        };
        let Some(factor) = Cholesky::of(size, 1e-6, &fill, cx)? else { return Ok(Vec::new()) };
        let outputs = if *class_count == 2 { 1 } else { MOST_OUTPUTS.min(*class_count) };
        let target = |output: usize| {
            let marks =
                sample.iter().map(|&row| f64::from(codes[row] as usize % MOST_OUTPUTS == output));
            let mean = marks.clone().sum::<f64>() / size as f64;
            Vec::from_iter(marks.map(|mark| mark - mean))
        };
        let mut solutions = Vec::from_iter((0..outputs).map(target));
        factor.solve_forward(&mut solutions);
        solutions.iter_mut().for_each(|solution| factor.solve_backward(solution));
        Ok(solutions)
    }
}
