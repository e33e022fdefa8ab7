//! How a network's parameters lie in one vector.

use std::ops::Range;

use super::Activation;
use crate::compute::random::{RngExt, generator};
use crate::compute::simd::Real;
use crate::error::ensure;
use crate::models::shared::layer::Layer;
use crate::{Context, Result};

/// For each weight: itself, its gradient, the optimiser's state and the best value so far.
const BYTES_TO_TRAIN: usize = 40;
/// For each weight: itself, and the two copies that saving the model makes.
pub(super) const BYTES_TO_STORE: usize = 24;

/// Refuses `count` weights that need `bytes` each, unless they are few or the budget holds them.
pub(super) fn check_size(count: usize, bytes: usize, cx: &Context) -> Result<()> {
    ensure!(
        count <= 1 << 20 || cx.could_hold(count.saturating_mul(bytes)),
        Parameter,
        "a network of {count} weights does not fit in the memory budget: raise it, or make \
         hidden_layer_sizes smaller"
    );
    Ok(())
}

/// Layer after layer, each a matrix with a row for each input and then a row of intercepts.
pub(super) struct NetworkShape {
    /// The width of the input, of each hidden layer, and of the output.
    pub(super) widths: Vec<usize>,
    starts: Vec<usize>,
    pub(super) activation: Activation,
}

/// Some rows of one layer's matrix: the unit in which gradients are summed and applied.
pub(super) struct WeightStrip {
    pub(super) layer: usize,
    /// The inputs whose weights it holds. The layer's last strip also holds the intercepts.
    pub(super) inputs: Range<usize>,
    /// Its place in the vector.
    pub(super) span: Range<usize>,
    /// How many of its values are weights.
    pub(super) weights: usize,
}

impl NetworkShape {
    pub(super) fn new(widths: Vec<usize>, activation: Activation, cx: &Context) -> Result<Self> {
        let mut starts = vec![0usize];
        for pair in widths.windows(2) {
            let size = pair[0].saturating_add(1).saturating_mul(pair[1]);
            starts.push(starts[starts.len() - 1].saturating_add(size));
        }
        check_size(starts[starts.len() - 1], BYTES_TO_TRAIN, cx)?;
        Ok(Self { widths, starts, activation })
    }

    pub(super) fn layers(&self) -> usize {
        self.widths.len() - 1
    }

    pub(super) fn parameters(&self) -> usize {
        self.starts[self.layers()]
    }

    /// One layer's weights and its intercepts.
    pub(super) fn layer<'a, T>(&self, parameters: &'a [T], layer: usize) -> (&'a [T], &'a [T]) {
        let values = &parameters[self.starts[layer]..self.starts[layer + 1]];
        values.split_at(self.widths[layer] * self.widths[layer + 1])
    }

    /// Strips that cover the vector in order, each large enough to be worth a thread.
    pub(super) fn strips(&self) -> Vec<WeightStrip> {
        let mut strips = Vec::new();
        for (layer, pair) in self.widths.windows(2).enumerate() {
            let (inputs, outputs) = (pair[0], pair[1]);
            let height = 6144usize.div_ceil(outputs).max(inputs.div_ceil(64)).next_multiple_of(12);
            for top in (0..inputs).step_by(height) {
                let bottom = inputs.min(top + height);
                let start = self.starts[layer] + top * outputs;
                let weights = (bottom - top) * outputs;
                let end = start + weights + if bottom == inputs { outputs } else { 0 };
                strips.push(WeightStrip { layer, inputs: top..bottom, span: start..end, weights });
            }
        }
        strips
    }

    /// Uniform draws that keep signals the same size from layer to layer (Glorot and Bengio, 2010).
    pub(super) fn initial<T: Real>(&self, seed: u64) -> Vec<T> {
        let mut random = generator(seed, 1);
        let mut parameters = Vec::with_capacity(self.parameters());
        let gain = if self.activation == Activation::Logistic { 2.0 } else { 6.0 };
        for pair in self.widths.windows(2) {
            let bound = (gain / (pair[0] + pair[1]) as f64).sqrt();
            let draws = (0..(pair[0] + 1) * pair[1]).map(|_| random.random_range(-bound..bound));
            parameters.extend(draws.map(T::narrow));
        }
        parameters
    }

    pub(super) fn to_layers<T: Real>(&self, parameters: &[T]) -> Vec<Layer> {
        let widen = |values: &[T]| values.iter().map(|value| value.widen()).collect();
        let layers = (0..self.layers()).map(|layer| self.layer(parameters, layer));
        layers.map(|(weights, b)| Layer { weights: widen(weights), intercepts: widen(b) }).collect()
    }
}
