//! Backpropagation over a batch of rows, in buffers that every batch uses again.
//!
//! Threads first take shards of the rows, forward and back, and then strips of the weights, whose
//! gradients they sum over the shards in order. No two threads ever add to the same place.

use rand::Rng as _;

use super::shape::{NetworkShape, WeightStrip};
use crate::compute::aligned::Aligned;
use crate::compute::linalg::{View, add_product, transpose_into};
use crate::compute::random::generator;
use crate::compute::simd::{Level, Real, dispatch};
use crate::compute::vector::add_scaled;
use crate::data::Row;
use crate::models::shared::labels::WeightedLabels;
use crate::models::shared::loss::Loss;
use crate::models::shared::rows::{copy_rows, sparse_times_matrix};
use crate::{Context, Features};

/// What a network is trained on.
#[derive(Clone, Copy)]
pub(super) struct NetworkTask<'a> {
    pub(super) shape: &'a NetworkShape,
    pub(super) features: &'a Features<'a>,
    pub(super) labels: &'a WeightedLabels,
    /// The share of hidden units that each row goes without.
    pub(super) dropout: f64,
}

pub(super) struct Batch<'a, T> {
    task: NetworkTask<'a>,
    shards: Vec<Shard<T>>,
    shard_rows: usize,
    /// Each layer's weights as outputs × inputs, for the backward pass. The first needs none.
    transposed: Vec<Aligned<T>>,
    /// The shards processed so far, which numbers the random streams of dropout.
    count: u64,
}

#[derive(Default)]
struct Shard<T> {
    rows: Vec<usize>,
    /// What enters each layer. Sparse features are read in place.
    inputs: Vec<Aligned<T>>,
    /// What multiplied each layer's inputs: 0 where dropped.
    masks: Vec<Aligned<T>>,
    /// The loss's derivatives by each layer's sums.
    deltas: Vec<Aligned<T>>,
    scores: Vec<f64>,
    codes: Vec<u32>,
    weights: Vec<f64>,
    loss: f64,
}

impl<'a, T: Real> Batch<'a, T> {
    /// For batches of up to `rows` rows.
    pub(super) fn new(task: NetworkTask<'a>, rows: usize) -> Self {
        let layers = task.shape.layers();
        // Enough rows to pay for reading the weights, and enough work to pay for a thread.
        let least = 48.max((1 << 18) / task.shape.parameters());
        let count = 1 << (rows / least).clamp(1, 64).ilog2();
        let buffers = || Vec::from_iter((0..layers).map(|_| Aligned::default()));
        let shard = |_| Shard {
            inputs: buffers(),
            masks: buffers(),
            deltas: buffers(),
            ..Shard::default()
        };
        let shards = (0..count).map(shard).collect();
        Self { task, shards, shard_rows: rows.div_ceil(count), transposed: buffers(), count: 0 }
    }

    /// Finds the deltas of the rows at these positions of the labels. Returns their loss, with each
    /// row's weight multiplied by `scale`.
    pub(super) fn backpropagate(
        &mut self,
        parameters: &[T],
        positions: &[usize],
        scale: f64,
        cx: &Context,
    ) -> f64 {
        let Self { task, shards, shard_rows, transposed, count } = self;
        for (layer, transposed) in transposed.iter_mut().enumerate().skip(1) {
            let weights = task.shape.layer(parameters, layer).0;
            transposed.reuse(weights.len());
            transpose_into(weights, task.shape.widths[layer + 1], transposed);
        }
        *count += shards.len() as u64;
        cx.for_each_chunk(shards, 1, |index, shard| {
            let shard = &mut shard[0];
            let stream = *count + index as u64 + 2;
            shard.load(
                task,
                positions.chunks(*shard_rows).nth(index).unwrap_or_default(),
                scale,
                cx.simd,
            );
            shard.forward(task, parameters, stream, cx);
            shard.backward(task, transposed, cx.simd);
        });
        shards.iter().map(|shard| shard.loss).sum()
    }

    /// Adds the last batch's gradient for one strip.
    pub(super) fn add_gradient(&self, strip: &WeightStrip, gradient: &mut [T], level: Level) {
        let NetworkTask { shape, features, .. } = self.task;
        let (inputs, outputs) = (shape.widths[strip.layer], shape.widths[strip.layer + 1]);
        let (weights, intercepts) = gradient.split_at_mut(strip.weights);
        for shard in self.shards.iter().filter(|shard| !shard.rows.is_empty()) {
            let deltas = &shard.deltas[strip.layer];
            if strip.layer > 0 || !features.is_sparse() {
                let values = &shard.inputs[strip.layer][strip.inputs.start..];
                let values = View::strided(values, shard.rows.len(), strip.inputs.len(), inputs);
                add_product(
                    level,
                    weights,
                    outputs,
                    values.transpose(),
                    View::new(deltas, outputs),
                );
            } else {
                dispatch!(level, |simd| {
                    for (&row, deltas) in shard.rows.iter().zip(deltas.chunks_exact(outputs)) {
                        let (columns, values) = entries(features, row);
                        let [from, to] = [strip.inputs.start, strip.inputs.end].map(|bound| {
                            columns.partition_point(|&column| (column as usize) < bound)
                        });
                        for (&column, &value) in columns[from..to].iter().zip(&values[from..to]) {
                            let at = (column as usize - strip.inputs.start) * outputs;
                            add_scaled(
                                simd,
                                &mut weights[at..][..outputs],
                                T::narrow(value),
                                deltas,
                            );
                        }
                    }
                });
            }
            if !intercepts.is_empty() {
                dispatch!(level, |simd| {
                    for deltas in deltas.chunks_exact(outputs) {
                        add_scaled(simd, intercepts, T::ONE, deltas);
                    }
                });
            }
        }
    }
}

fn entries<'a>(features: &'a Features, row: usize) -> (&'a [u32], &'a [f64]) {
    if let Row::Sparse(columns, values) = features.row(row) {
        (columns, values)
    } else {
        (&[], &[])
    }
}

impl<T: Real> Shard<T> {
    fn load(&mut self, task: &NetworkTask, positions: &[usize], scale: f64, level: Level) {
        let NetworkTask { labels, features, .. } = task;
        self.rows.clear();
        self.codes.clear();
        self.weights.clear();
        for &at in positions {
            let sign = if labels.outputs() == 1 && labels.codes[at] == 0 { -1.0 } else { 1.0 };
            self.rows.push(labels.rows[at]);
            self.codes.push(labels.codes[at]);
            self.weights.push(sign * scale * labels.weights[at]);
        }
        if !features.is_sparse() {
            self.inputs[0].reuse(positions.len() * features.columns());
            copy_rows(level, features, &self.rows, &mut self.inputs[0]);
        }
    }

    /// Leaves the scores in the last layer's deltas.
    fn forward(&mut self, task: &NetworkTask, parameters: &[T], stream: u64, cx: &Context) {
        let NetworkTask { shape, features, dropout, .. } = *task;
        let mut random = generator(cx.seed(), stream);
        for layer in 0..shape.layers() {
            let (weights, intercepts) = shape.layer(parameters, layer);
            let inputs = shape.widths[layer];
            let outputs = intercepts.len();
            let (earlier, later) = self.inputs.split_at_mut(layer + 1);
            let sums = later.first_mut().unwrap_or(&mut self.deltas[layer]);
            sums.reuse(self.rows.len() * outputs);
            if layer == 0 && features.is_sparse() {
                dispatch!(cx.simd, |simd| {
                    for (&row, sums) in self.rows.iter().zip(sums.chunks_exact_mut(outputs)) {
                        let (columns, values) = entries(features, row);
                        sparse_times_matrix(simd, columns, values, weights, sums);
                        add_scaled(simd, sums, T::ONE, intercepts);
                    }
                });
            } else {
                sums.chunks_exact_mut(outputs).for_each(|sums| sums.copy_from_slice(intercepts));
                add_product(
                    cx.simd,
                    sums,
                    outputs,
                    View::new(&earlier[layer], inputs),
                    View::new(weights, outputs),
                );
            }
            let Some(mask) = self.masks.get_mut(layer + 1) else { break };
            shape.activation.apply(cx.simd, sums);
            if dropout > 0.0 {
                // Units that stay are scaled up, so prediction needs no correction.
                let kept = T::narrow(1.0 / (1.0 - dropout));
                let limit = (dropout * 65536.0) as u16;
                mask.reuse(sums.len().next_multiple_of(4));
                for four in mask.as_chunks_mut::<4>().0 {
                    let draws: [u16; 4] = bytemuck::cast(random.next_u64());
                    *four = draws.map(|draw| if draw < limit { T::ZERO } else { kept });
                }
                sums.iter_mut().zip(&**mask).for_each(|(value, mask)| *value *= *mask);
            }
        }
    }

    fn backward(&mut self, task: &NetworkTask, transposed: &[Aligned<T>], level: Level) {
        let shape = task.shape;
        let last = task.shape.layers() - 1;
        let loss = match task.labels.outputs() {
            1 => Loss::Logistic { signed: &self.weights },
            classes => Loss::Softmax { codes: &self.codes, weights: &self.weights, classes },
        };
        self.scores.clear();
        self.scores.extend(self.deltas[last].iter().map(|score| score.widen()));
        self.loss = loss.differentiate(level, 0, &mut self.scores);
        for (delta, &derivative) in self.deltas[last].iter_mut().zip(&self.scores) {
            // Products with anything smaller would be denormal, and slow.
            *delta = if derivative.abs() < 1e-24 { T::ZERO } else { T::narrow(derivative) };
        }
        for layer in (1..=last).rev() {
            let width = shape.widths[layer];
            let (earlier, later) = self.deltas.split_at_mut(layer);
            let deltas = &mut earlier[layer - 1];
            let above = View::new(&later[0], shape.widths[layer + 1]);
            deltas.reuse(self.rows.len() * width);
            deltas.fill(T::ZERO);
            add_product(level, deltas, width, above, View::new(&transposed[layer], width));
            deltas.iter_mut().zip(&*self.masks[layer]).for_each(|(delta, mask)| *delta *= *mask);
            let scale = T::narrow(1.0 / (1.0 - task.dropout));
            shape.activation.backward(level, &self.inputs[layer], scale, deltas);
        }
    }
}

/// Cuts a vector that is laid out as the parameters are into its strips.
pub(super) fn cut<'a, T>(strips: &[WeightStrip], mut values: &'a mut [T]) -> Vec<&'a mut [T]> {
    strips.iter().filter_map(|strip| values.split_off_mut(..strip.span.len())).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::compute::random::RngExt;
    use crate::models::neural::{Activation, Mlp};
    use crate::{Examples, Learner};

    /// The loss and its gradient. A new batch draws the same dropout masks every time.
    fn differentiate(task: NetworkTask, parameters: &[f64], cx: &Context) -> (f64, Vec<f64>) {
        let positions: Vec<usize> = (0..task.labels.rows.len()).collect();
        let mut batch = Batch::new(task, positions.len());
        let loss = batch.backpropagate(parameters, &positions, 0.5, cx);
        let strips = task.shape.strips();
        let mut gradient = vec![0.0; parameters.len()];
        for (strip, gradient) in strips.iter().zip(cut(&strips, &mut gradient)) {
            batch.add_gradient(strip, gradient, cx.simd);
        }
        (loss, gradient)
    }

    fn check(
        features: &Features,
        hidden: &[usize],
        classes: usize,
        activation: Activation,
        dropout: f64,
        cx: &Context,
    ) {
        let rows = 0..features.rows();
        let codes: Vec<u32> = rows.clone().map(|row| (row % classes) as u32).collect();
        let weights: Vec<f64> = rows.map(|row| 0.5 + (row % 4) as f64).collect();
        let data =
            Examples::classified(features.view(), codes).unwrap().with_weights(weights).unwrap();
        let labels = WeightedLabels::new(&data, Mlp::new().settings()).unwrap();
        let widths = [&[features.columns()], hidden, &[labels.outputs()]].concat();
        let shape = NetworkShape::new(widths, activation, cx).unwrap();
        let task = NetworkTask { shape: &shape, features, labels: &labels, dropout };
        let mut parameters: Vec<f64> = shape.initial(3);
        let gradient = differentiate(task, &parameters, cx).1;
        let sample = (0..parameters.len())
            .rev()
            .step_by(1 + parameters.len() / 60 * usize::from(hidden[0] > 50));
        for at in sample {
            let centre = parameters[at];
            let [above, below] = [1e-6, -1e-6].map(|step| {
                parameters[at] = centre + step;
                differentiate(task, &parameters, cx).0
            });
            parameters[at] = centre;
            let measured = (above - below) / 2e-6;
            assert!(
                (measured - gradient[at]).abs() < 1e-6,
                "{activation:?} {at}: {measured} {}",
                gradient[at]
            );
        }
    }

    fn dense_and_sparse(rows: usize, columns: usize) -> [Features<'static>; 2] {
        let mut random = generator(0, 0);
        let values: Vec<f64> =
            (0..rows * columns).map(|_| random.random_range(-1.0..1.0)).collect();
        let starts: Vec<usize> = (0..=rows).map(|row| row * columns / 2).collect();
        let indices: Vec<u32> = (0..rows * columns / 2)
            .map(|at| (2 * at % columns + at / (columns / 2) % 2) as u32)
            .collect();
        let sparse =
            Features::sparse(starts, indices, values[..rows * columns / 2].to_vec(), columns);
        [Features::dense(values, columns).unwrap(), sparse.unwrap()]
    }

    #[test]
    fn backpropagation_matches_finite_differences() {
        use Activation::{Identity, Logistic, Relu, Tanh};
        for level in Level::available() {
            let mut cx = Context::new();
            cx.simd = level;
            for features in dense_and_sparse(9, 4) {
                for activation in [Relu, Tanh, Logistic, Identity] {
                    check(&features, &[9, 3], 2, activation, 0.0, &cx);
                    check(&features, &[5, 6], 3, activation, 0.3, &cx);
                }
            }
        }
    }

    #[test]
    fn it_does_so_across_shards_and_strips() {
        for features in dense_and_sparse(101, 100) {
            check(&features, &[130], 3, Activation::Tanh, 0.2, &Context::new());
        }
    }
}
