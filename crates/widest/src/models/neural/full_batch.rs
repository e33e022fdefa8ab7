//! Training by L-BFGS on all rows at once, in double precision.

use super::batch::{Batch, NetworkTask, cut};
use super::model::NetworkHistory;
use super::shape::WeightStrip;
use crate::compute::quasi_newton::{Iterate, MinimizeOptions, Objective, Stop, dot, minimize};
use crate::error::ensure;
use crate::learn::Settings;
use crate::models::shared::layer::Layer;
use crate::{Context, Result};

/// Rows whose activations are held at a time.
const CHUNK: usize = 1024;

pub(super) fn train(
    task: NetworkTask,
    settings: &Settings,
    cx: &Context,
) -> Result<(Vec<Layer>, NetworkHistory)> {
    let rows = task.labels.rows.len();
    let max_steps = settings.number("max_iter") as usize;
    let mut problem = NetworkObjective {
        batch: Batch::new(task, rows.min(CHUNK)),
        positions: (0..rows).collect(),
        strips: task.shape.strips(),
        scale: 1.0 / task.labels.weights.iter().sum::<f64>(),
        alpha: settings.number("alpha"),
        tol: settings.number("tol"),
        progress: (0.0, 1.0 / max_steps as f64),
    };
    let mut parameters = task.shape.initial(cx.seed());
    let options = MinimizeOptions { l1: &[], memory: 10, max_steps, noise: 1e-14 };
    let _memory = cx.reserve(8 * 26 * parameters.len());
    let minimum = minimize(&mut problem, &mut parameters, &options, cx)?;
    let iterations = minimum.values.len() - 1;
    let stuck =
        minimum.stop == Stop::Overflow || (minimum.stop == Stop::Stalled && iterations == 0);
    ensure!(!stuck, Numerical, "the network's loss overflowed: scale the features");
    // Where ReLU units put a kink in the loss, a minimum has no small gradient, and the search
    // stalls.
    let converged = minimum.stop != Stop::OutOfSteps;
    let first_loss = minimum.values[0];
    let mut history = NetworkHistory {
        iterations,
        converged,
        loss_curve: minimum.values,
        ..NetworkHistory::default()
    };
    history.add_warnings(task.labels, first_loss, "iterations");
    Ok((task.shape.to_layers(&parameters), history))
}

/// (Σ weight · loss + ½ alpha ‖W‖²) / Σ weight.
struct NetworkObjective<'a> {
    batch: Batch<'a, f64>,
    positions: Vec<usize>,
    strips: Vec<WeightStrip>,
    scale: f64,
    alpha: f64,
    tol: f64,
    /// The share of the steps that is done, and that of one step.
    progress: (f64, f64),
}

impl Objective for NetworkObjective<'_> {
    fn evaluate(&mut self, point: &[f64], gradient: &mut [f64], cx: &Context) -> Result<f64> {
        let decay = self.alpha * self.scale;
        let mut value = 0.0;
        gradient.fill(0.0);
        let mut parts = cut(&self.strips, gradient);
        for (strip, gradient) in self.strips.iter().zip(&mut parts) {
            let weights = &point[strip.span.clone()][..strip.weights];
            gradient
                .iter_mut()
                .zip(weights)
                .for_each(|(gradient, weight)| *gradient = decay * weight);
            value += 0.5 * decay * dot(weights, weights, cx);
        }
        for positions in self.positions.chunks(CHUNK) {
            cx.check()?;
            value += self.batch.backpropagate(point, positions, self.scale, cx);
            cx.for_each_chunk(&mut parts, 1, |index, part| {
                self.batch.add_gradient(&self.strips[index], part[0], cx.simd);
            });
        }
        Ok(value)
    }

    fn is_solved(&mut self, iterate: &Iterate, cx: &Context) -> bool {
        cx.report(self.progress.0);
        self.progress.0 += self.progress.1;
        iterate.slope.iter().all(|slope| slope.abs() <= self.tol)
            || iterate.gain <= 0.1 * self.tol * self.tol
    }
}
