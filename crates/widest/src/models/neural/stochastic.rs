//! Training by small batches, in single precision.

use super::batch::{Batch, NetworkTask, cut};
use super::model::{NetworkHistory, diverged};
use super::shape::WeightStrip;
use super::update::{Moments, Optimiser};
use crate::compute::aligned::Aligned;
use crate::compute::random::{SliceRandom, generator};
use crate::compute::simd::dispatch;
use crate::compute::vector::{add_scaled, dot};
use crate::learn::{Settings, Splitter};
use crate::models::shared::layer::{Layer, predict};
use crate::models::shared::plateau::Plateau;
use crate::{Context, Error, Examples, Features, Result};

pub(super) fn train(
    task: NetworkTask,
    data: &Examples,
    settings: &Settings,
    cx: &Context,
) -> Result<(Vec<Layer>, NetworkHistory)> {
    let mut positions: Vec<usize> = (0..task.labels.rows.len()).collect();
    let validation = settings
        .flag("early_stopping")
        .then(|| Validation::set_aside(task, &mut positions, data, settings, cx));
    let validation = validation.transpose()?;
    let size = settings.optional_number("batch_size").map_or(200, |size| size as usize);
    let mut trainer = Trainer::new(task, size.min(positions.len()), settings, cx.seed());
    let _memory = cx.reserve(12 * task.shape.parameters());

    let first_rate = settings.number("learning_rate_init");
    let max_iter = settings.number("max_iter");
    let schedule =
        if settings.word("solver") == "sgd" { settings.word("learning_rate") } else { "" };
    // As in scikit-learn, the fit ends one pass after `n_iter_no_change` without progress.
    let mut plateau =
        Plateau::new(settings.number("tol"), settings.number("n_iter_no_change") + 1.0);
    let mut history = NetworkHistory::default();
    let mut rate = first_rate;
    let mut order = generator(cx.seed(), 2);
    let mut best: Option<(f64, Vec<Layer>)> = None;
    while !history.converged && (history.iterations as f64) < max_iter {
        if settings.flag("shuffle") {
            positions.shuffle(&mut order);
        }
        let loss = trainer.pass(&positions, rate, cx)?;
        history.iterations += 1;
        history.loss_curve.push(loss);
        if !(loss.is_finite() && trainer.parameters.iter().fold(true, |all, p| all & p.is_finite()))
        {
            return Err(Error::Numerical(diverged(&format!(
                "overflowed in pass {}",
                history.iterations
            ))));
        }
        let mut monitored = loss;
        if let Some(validation) = &validation {
            let layers = task.shape.to_layers(&trainer.parameters);
            let score = validation.accuracy(task, &layers, cx)?;
            history.validation_scores.push(score);
            if best.as_ref().is_none_or(|(highest, _)| score > *highest) {
                best = Some((score, layers));
            }
            monitored = -score;
        }
        if schedule == "invscaling" {
            let seen = (history.iterations * positions.len()) as f64;
            rate = first_rate / (seen + 1.0).powf(settings.number("power_t"));
        }
        if plateau.is_reached(monitored) {
            history.converged = schedule != "adaptive" || rate <= 1e-6;
            rate /= 5.0;
        }
        cx.report(history.iterations as f64 / max_iter);
    }
    history.add_warnings(task.labels, trainer.first_loss, "passes");
    Ok((best.map_or_else(|| task.shape.to_layers(&trainer.parameters), |best| best.1), history))
}

struct Trainer<'a> {
    task: NetworkTask<'a>,
    batch: Batch<'a, f32>,
    size: usize,
    alpha: f64,
    optimiser: Optimiser,
    parameters: Aligned<f32>,
    strips: Vec<WeightStrip>,
    moments: Vec<Moments>,
    steps: f64,
    /// Of the first batch, before any update.
    first_loss: f64,
}

impl<'a> Trainer<'a> {
    fn new(task: NetworkTask<'a>, size: usize, settings: &Settings, seed: u64) -> Self {
        let optimiser = Optimiser::new(settings);
        let strips = task.shape.strips();
        let mut parameters = Aligned::zeros(task.shape.parameters());
        parameters.copy_from_slice(&task.shape.initial(seed));
        Self {
            task,
            batch: Batch::new(task, size),
            size,
            alpha: settings.number("alpha"),
            optimiser,
            parameters,
            moments: strips.iter().map(|strip| optimiser.moments(strip.span.len())).collect(),
            strips,
            steps: 0.0,
            first_loss: 0.0,
        }
    }

    /// Returns the mean of the batches' losses.
    fn pass(&mut self, positions: &[usize], rate: f64, cx: &Context) -> Result<f64> {
        let mut total = 0.0;
        for positions in positions.chunks(self.size) {
            cx.check()?;
            total += self.step(positions, rate, cx) * positions.len() as f64;
        }
        Ok(total / positions.len() as f64)
    }

    /// Lowers (Σ weight · loss + ½ alpha ‖W‖²) / Σ weight over one batch, and returns it.
    fn step(&mut self, positions: &[usize], rate: f64, cx: &Context) -> f64 {
        let scale = 1.0 / positions.iter().map(|&at| self.task.labels.weights[at]).sum::<f64>();
        let loss = self.batch.backpropagate(&self.parameters, positions, scale, cx);
        self.steps += 1.0;
        let decay = self.alpha * scale;
        let rate = self.optimiser.corrected(rate, self.steps);
        let is_small = self.parameters.len() * (positions.len() + 32) < 1 << 19;
        let parts = cut(&self.strips, &mut self.parameters).into_iter().zip(&mut self.moments);
        let mut parts: Vec<_> = self.strips.iter().zip(parts).map(|part| (part, 0.0)).collect();
        cx.for_each_chunk(&mut parts, if is_small { usize::MAX } else { 1 }, |_, parts| {
            for ((strip, (parameters, moments)), square) in parts {
                // The allocator hands back the last strip's buffer, which is still in the cache.
                let mut gradient = Aligned::zeros(parameters.len());
                let weights = &parameters[..strip.weights];
                *square = dispatch!(cx.simd, |simd| {
                    add_scaled(simd, &mut gradient[..strip.weights], decay as f32, weights);
                    dot(simd, weights, weights)
                });
                self.batch.add_gradient(strip, &mut gradient, cx.simd);
                self.optimiser.apply(cx.simd, rate, parameters, &gradient, moments);
            }
        });
        let loss = loss + 0.5 * decay * parts.iter().map(|part| f64::from(part.1)).sum::<f64>();
        if self.steps == 1.0 {
            self.first_loss = loss;
        }
        loss
    }
}

/// The rows that early stopping watches.
struct Validation {
    positions: Vec<usize>,
    features: Features<'static>,
}

impl Validation {
    /// Takes a stratified share out of `positions`, in whole groups.
    fn set_aside(
        task: NetworkTask,
        positions: &mut Vec<usize>,
        data: &Examples,
        settings: &Settings,
        cx: &Context,
    ) -> Result<Self> {
        let labels = task.labels;
        let splitter = Splitter::holdout(settings.number("validation_fraction"));
        let split = (labels.splits(data, splitter, cx.seed()))
            .ok()
            .and_then(|mut splits| splits.pop())
            .filter(|s| s.train.len().min(s.test.len()) > 1);
        let split = split.ok_or_else(|| {
            Error::Input(format!(
                "early_stopping cannot split {} rows into training and validation: turn it off, \
                 or change validation_fraction",
                positions.len()
            ))
        })?;
        *positions = split.train;
        let rows: Vec<usize> = split.test.iter().map(|&at| labels.rows[at]).collect();
        Ok(Self { positions: split.test, features: task.features.select(&rows) })
    }

    fn accuracy(&self, task: NetworkTask, layers: &[Layer], cx: &Context) -> Result<f64> {
        let activate = |values: &mut [f64]| task.shape.activation.apply(cx.simd, values);
        let predicted = predict(layers, &activate, false, &self.features, cx)?.classes;
        let mut right = 0.0;
        let mut total = 0.0;
        for (&at, class) in self.positions.iter().zip(predicted) {
            right += task.labels.weights[at] * f64::from(class == task.labels.codes[at]);
            total += task.labels.weights[at];
        }
        Ok(right / total)
    }
}
