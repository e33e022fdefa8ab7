//! Sparse training rows, kept by rows and by columns so that threads never add to the same place.

use super::design::{DesignMatrix, Differentiate, add_up, map_chunks};
use crate::compute::piece_length;
use crate::compute::simd::dispatch;
use crate::models::shared::rows::sparse_times_matrix;
use crate::{Context, Features, Result};

/// Lines of [X 1]: its rows, or its columns.
struct CompressedMatrix {
    starts: Vec<usize>,
    indices: Vec<u32>,
    values: Vec<f64>,
}

impl CompressedMatrix {
    fn count(&self) -> usize {
        self.starts.len() - 1
    }

    #[inline(always)]
    fn line(&self, line: usize) -> (&[u32], &[f64]) {
        let span = self.starts[line]..self.starts[line + 1];
        (&self.indices[span.clone()], &self.values[span])
    }

    fn transpose(&self, count: usize) -> Self {
        let mut starts = vec![0; count + 1];
        self.indices.iter().for_each(|&index| starts[index as usize + 1] += 1);
        (0..count).for_each(|line| starts[line + 1] += starts[line]);
        let mut next = starts.clone();
        let mut indices = vec![0; self.values.len()];
        let mut values = vec![0.0; self.values.len()];
        for line in 0..self.count() {
            let (old_indices, old_values) = self.line(line);
            for (&index, &value) in old_indices.iter().zip(old_values) {
                let at = &mut next[index as usize];
                indices[*at] = line as u32;
                values[*at] = value;
                *at += 1;
            }
        }
        Self { starts, indices, values }
    }

    /// out = lines · matrix. Returns the sum of `then(first line, its piece of out)`.
    fn multiply(&self, matrix: &[f64], out: &mut [f64], then: Differentiate, cx: &Context) -> f64 {
        let width = out.len() / self.count();
        let cost = (self.values.len() / self.count() + 4) * (width + 3);
        let run = piece_length(self.count(), cost, 256);
        let parts = map_chunks(out, run * width, cx, |piece, out| {
            dispatch!(cx.simd, |simd| {
                for (line, out) in (piece * run..).zip(out.chunks_exact_mut(width)) {
                    let (indices, values) = self.line(line);
                    if width == 1 {
                        // A length that the compiler can see takes the stride out of the loop.
                        sparse_times_matrix(simd, indices, values, matrix, &mut out[..1]);
                    } else {
                        sparse_times_matrix(simd, indices, values, matrix, out);
                    }
                }
            });
            then(piece * run, out)
        });
        parts.iter().sum()
    }
}

pub(super) struct Sparse {
    rows: CompressedMatrix,
    columns: CompressedMatrix,
}

impl Sparse {
    pub(super) fn new(features: &Features, rows: &[usize], nonzeros: usize) -> Self {
        let entries = nonzeros + rows.len();
        let mut starts = vec![0];
        let mut indices = Vec::with_capacity(entries);
        let mut values = Vec::with_capacity(entries);
        for &row in rows {
            let mut push = |column: usize, value: f64| {
                indices.push(column as u32);
                values.push(value);
            };
            features.row(row).for_each_nonzero(&mut push);
            push(features.columns(), 1.0);
            starts.push(values.len());
        }
        let rows = CompressedMatrix { starts, indices, values };
        Self { columns: rows.transpose(features.columns() + 1), rows }
    }
}

impl DesignMatrix for Sparse {
    fn pass(
        &self,
        point: &[f64],
        differentiate: Differentiate,
        derivatives: &mut [f64],
        gradient: &mut [f64],
        cx: &Context,
    ) -> f64 {
        let loss = self.rows.multiply(point, derivatives, differentiate, cx);
        self.columns.multiply(derivatives, gradient, &|_, _| 0.0, cx);
        loss
    }

    fn gram(&self, weights: &[f64], cx: &Context) -> Result<Vec<f64>> {
        let (count, width) = (self.rows.count(), self.columns.count());
        let run = piece_length(count, (self.rows.values.len() / count).pow(2), 8).max(8 * width);
        let parts = cx.run_jobs(count.div_ceil(run), usize::MAX, |piece| {
            let mut part = vec![0.0; width * width];
            for row in (piece * run..count).take(run).filter(|&row| weights[row] > 0.0) {
                cx.check()?;
                let (indices, values) = self.rows.line(row);
                for (at, (&index, value)) in indices.iter().zip(values).enumerate() {
                    let out = &mut part[index as usize * width..][..width];
                    let scale = weights[row] * value;
                    for (&other, value) in indices[..=at].iter().zip(values) {
                        out[other as usize] += scale * value;
                    }
                }
            }
            Ok(part)
        })?;
        let mut gram = vec![0.0; width * width];
        parts.iter().for_each(|part| add_up(&mut gram, part));
        Ok(gram)
    }

    fn moments(&self, weights: &[f64], _: &Context) -> Vec<[f64; 2]> {
        let column = |column| {
            let (rows, values) = self.columns.line(column);
            rows.iter().zip(values).fold([0.0; 2], |[first, second], (&row, value)| {
                let weighted = weights[row as usize] * value;
                [first + weighted, second + weighted * value]
            })
        };
        (0..self.columns.count() - 1).map(column).collect()
    }

    fn costs(&self, outputs: usize) -> (f64, f64) {
        let rows = self.rows.count() as f64;
        let entries = self.rows.values.len() as f64;
        let pairs: f64 = self.rows.starts.windows(2).map(|s| ((s[1] - s[0]) as f64).powi(2)).sum();
        let outputs = outputs as f64;
        (entries * (30.0 + 10.0 * outputs) + 200.0 * rows * outputs, 12.0 * pairs + 100.0 * entries)
    }
}
