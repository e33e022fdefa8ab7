//! Dense training rows in blocks that stay in cache between a pass's two products.

use super::design::{Differentiate, Layout, add_up, map_chunks, piece_length};
use crate::compute::aligned::Aligned;
use crate::compute::linalg::{View, add_product, copy_row, transpose};
use crate::compute::simd::{Real, dispatch};
use crate::compute::vector::dot;
use crate::{Context, Features, Result};

/// Rows in a block.
const BLOCK: usize = 128;
/// Rows of a Gram matrix that one product fills, up to the diagonal.
const PANEL: usize = 48;

/// Each block of [X 1] is stored by columns, so vectors run along rows however few the columns.
/// The last is filled up with zeros.
pub(super) struct Dense<T> {
    rows: usize,
    /// The columns of [X 1].
    width: usize,
    values: Aligned<T>,
}

impl<T: Real> Dense<T> {
    pub(super) fn new(features: &Features, rows: &[usize], centre: &[f64], cx: &Context) -> Self {
        const BAND: usize = 16;
        let (columns, width) = (features.columns(), features.columns() + 1);
        let blocks = rows.len().div_ceil(BLOCK);
        let mut values = Aligned::zeros(blocks * BLOCK * width);
        let run = piece_length(blocks, BLOCK * width, 32);
        cx.for_each_chunk(&mut values, run * BLOCK * width, |piece, values| {
            let mut band = vec![0.0; BAND * columns];
            let rows = rows[piece * run * BLOCK..].chunks(BLOCK);
            for (block, rows) in values.chunks_exact_mut(BLOCK * width).zip(rows) {
                for (index, rows) in rows.chunks(BAND).enumerate() {
                    for (&row, out) in rows.iter().zip(band.chunks_exact_mut(columns)) {
                        copy_row(features.row(row), out);
                    }
                    for (column, centre) in centre.iter().enumerate() {
                        let out = &mut block[column * BLOCK + index * BAND..][..rows.len()];
                        for (row, out) in out.iter_mut().enumerate() {
                            *out = T::narrow(band[row * columns + column] - centre);
                        }
                    }
                }
                block[columns * BLOCK..][..rows.len()].fill(T::ONE);
            }
        });
        Self { rows: rows.len(), width, values }
    }

    fn block(&self, index: usize) -> &[T] {
        &self.values[index * BLOCK * self.width..][..BLOCK * self.width]
    }

    fn blocks(&self) -> usize {
        self.rows.div_ceil(BLOCK)
    }
}

impl<T: Real + Into<f64>> Layout for Dense<T> {
    fn pass(
        &self,
        point: &[f64],
        differentiate: Differentiate,
        derivatives: &mut [f64],
        gradient: &mut [f64],
        cx: &Context,
    ) -> f64 {
        let outputs = point.len() / self.width;
        let weights: Vec<T> = transpose(point, outputs).into_iter().map(T::narrow).collect();
        let run = piece_length(self.blocks(), BLOCK * (self.width + 32) * outputs, 32);
        let parts = map_chunks(derivatives, run * BLOCK * outputs, cx, |piece, derivatives| {
            let (mut loss, mut part) = (0.0, vec![T::ZERO; point.len()]);
            let mut scores = Aligned::<T>::zeros(outputs * BLOCK);
            for (index, derivatives) in (piece * run..).zip(derivatives.chunks_mut(BLOCK * outputs))
            {
                let block = View::new(self.block(index), BLOCK);
                scores.fill(T::ZERO);
                add_product(cx.simd, &mut scores, BLOCK, View::new(&weights, self.width), block);
                exchange(&mut scores, derivatives, |score, other| *other = score.widen());
                loss += differentiate(index * BLOCK, derivatives);
                exchange(&mut scores, derivatives, |score, other| *score = T::narrow(*other));
                let derivatives = View::new(&scores, BLOCK).transpose();
                add_product(cx.simd, &mut part, outputs, block, derivatives);
            }
            (loss, part)
        });
        gradient.fill(0.0);
        parts.iter().for_each(|(_, part)| add_up(gradient, part));
        parts.iter().map(|(loss, _)| loss).sum()
    }

    fn gram(&self, weights: &[f64], cx: &Context) -> Result<Vec<f64>> {
        let width = self.width;
        let run = piece_length(self.blocks(), BLOCK * width * width / 4, 8);
        // Relative to the largest, weights cannot overflow `T`, and negligible ones are left out.
        let largest = weights.iter().fold(0.0, |largest: f64, &weight| largest.max(weight));
        let parts = cx.run_jobs(self.blocks().div_ceil(run), usize::MAX, |piece| {
            let mut part = vec![T::ZERO; width * width];
            let (mut packed, mut filled) = (vec![T::ZERO; 2 * BLOCK * width], 0);
            let end = self.blocks().min((piece + 1) * run);
            for index in piece * run..end {
                cx.check()?;
                let block = self.block(index);
                for (row, weight) in weights[index * BLOCK..].iter().take(BLOCK).enumerate() {
                    if *weight > largest * T::EPSILON * T::EPSILON {
                        let scale = T::narrow((weight / largest).sqrt());
                        let out = &mut packed[filled * width..][..width];
                        for (out, column) in out.iter_mut().zip(block.as_chunks::<BLOCK>().0) {
                            *out = scale * column[row];
                        }
                        filled += 1;
                    }
                }
                if filled >= BLOCK || (filled > 0 && index + 1 == end) {
                    for top in (0..width).step_by(PANEL) {
                        let bottom = width.min(top + PANEL);
                        let panel = View::strided(&packed[top..], filled, bottom - top, width);
                        let left = View::strided(&packed, filled, bottom, width);
                        add_product(
                            cx.simd,
                            &mut part[top * width..],
                            width,
                            panel.transpose(),
                            left,
                        );
                    }
                    filled = 0;
                }
            }
            Ok(part)
        })?;
        let mut gram = vec![0.0; width * width];
        parts.iter().for_each(|part| add_up(&mut gram, part));
        gram.iter_mut().for_each(|value| *value *= largest);
        Ok(gram)
    }

    fn moments(&self, weights: &[f64], cx: &Context) -> Vec<[f64; 2]> {
        let mut moments = vec![[0.0; 2]; self.width - 1];
        let run = piece_length(moments.len(), self.rows, 32);
        cx.for_each_chunk(&mut moments, run, |piece, moments| {
            let (mut values, mut weighted) = ([0.0; BLOCK], [0.0; BLOCK]);
            for (index, weights) in weights.chunks(BLOCK).enumerate() {
                let columns = self.block(index).chunks_exact(BLOCK).skip(piece * run);
                dispatch!(cx.simd, |simd| for (sums, column) in moments.iter_mut().zip(columns) {
                    for (row, weight) in weights.iter().enumerate() {
                        values[row] = column[row].widen();
                        weighted[row] = weight * values[row];
                    }
                    sums[0] += dot(simd, weights, &values);
                    sums[1] += dot(simd, &weighted[..weights.len()], &values);
                });
            }
        });
        moments
    }

    fn costs(&self, outputs: usize) -> (f64, f64) {
        let (rows, width, outputs) = (self.rows as f64, self.width as f64, outputs as f64);
        (
            rows * (2.0 * width * (outputs + 2.0) + 100.0 * outputs),
            rows * width * (0.6 * width + 30.0),
        )
    }
}

/// Pairs a block's scores, stored by outputs, with the same scores stored by rows.
#[inline(always)]
fn exchange<T>(by_output: &mut [T], by_row: &mut [f64], visit: impl Fn(&mut T, &mut f64)) {
    let outputs = by_output.len() / BLOCK;
    if outputs == 1 {
        return by_output.iter_mut().zip(by_row).for_each(|(a, b)| visit(a, b));
    }
    for (row, values) in by_row.chunks_exact_mut(outputs).enumerate() {
        for (scores, value) in by_output.as_chunks_mut::<BLOCK>().0.iter_mut().zip(values) {
            visit(&mut scores[row], value);
        }
    }
}
