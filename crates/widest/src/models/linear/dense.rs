//! Dense training rows in blocks that stay in cache between a pass's two products.

use std::ops::Range;

use super::design::{DesignMatrix, Differentiate, add_up, map_chunks};
use crate::compute::aligned::Aligned;
use crate::compute::linalg::{View, add_product, transpose};
use crate::compute::piece_length;
use crate::compute::simd::{Real, dispatch};
use crate::compute::vector::dot;
use crate::models::shared::rows::copy_row;
use crate::{Context, Features, Result};

/// Rows in a block.
pub(crate) const BLOCK: usize = 128;
/// Rows of a Gram matrix that one product fills, up to the diagonal.
const PANEL: usize = 48;

/// Writes the columns of X for the rows in a range, `BLOCK` apart, over zeros.
pub(crate) type Fill<'a, T> = Box<dyn Fn(Range<usize>, &mut [T]) + Send + Sync + 'a>;

/// Each block of [X 1] is stored by columns, so vectors run along rows however few the columns.
/// The last is filled up with zeros.
pub(super) struct Dense<'a, T> {
    rows: usize,
    /// The columns of [X 1].
    width: usize,
    /// The first blocks. Any others are made again whenever they are read.
    kept: Aligned<T>,
    fill: Fill<'a, T>,
}

/// The given rows of `features`, less `centre`.
pub(super) fn centred<'a, T: Real>(
    features: Features<'a>,
    rows: Vec<usize>,
    centre: Vec<f64>,
) -> Fill<'a, T> {
    const BAND: usize = 16;
    let columns = features.columns();
    Box::new(move |span, block| {
        let mut band = vec![0.0; BAND * columns];
        for (index, rows) in rows[span].chunks(BAND).enumerate() {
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
    })
}

impl<'a, T: Real> Dense<'a, T> {
    /// Keeps the blocks that hold the first `kept` rows.
    pub(super) fn new(
        (rows, columns): (usize, usize),
        fill: Fill<'a, T>,
        kept: usize,
        cx: &Context,
    ) -> Self {
        let mut dense = Self { rows, width: columns + 1, kept: Aligned::default(), fill };
        let blocks = kept.div_ceil(BLOCK);
        let size = BLOCK * dense.width;
        let mut values = Aligned::zeros(blocks * size);
        let run = piece_length(blocks, size, 32);
        cx.for_each_chunk(&mut values, run * size, |piece, values| {
            let blocks = (piece * run..).zip(values.chunks_exact_mut(size));
            blocks.take_while(|_| cx.check().is_ok()).for_each(|(at, out)| dense.make(at, out));
        });
        dense.kept = values;
        dense
    }

    fn make(&self, index: usize, out: &mut [T]) {
        let rows = index * BLOCK..self.rows.min((index + 1) * BLOCK);
        let (columns, ones) = out.split_at_mut((self.width - 1) * BLOCK);
        ones[..rows.len()].fill(T::ONE);
        (self.fill)(rows, columns);
    }

    fn block<'b>(&'b self, index: usize, spare: &'b mut Aligned<T>) -> &'b [T] {
        let size = BLOCK * self.width;
        self.kept.get(index * size..(index + 1) * size).unwrap_or_else(|| {
            *spare = Aligned::zeros(size);
            self.make(index, spare);
            spare
        })
    }

    fn blocks(&self) -> usize {
        self.rows.div_ceil(BLOCK)
    }
}

impl<T: Real + Into<f64>> DesignMatrix for Dense<'_, T> {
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
            let mut loss = 0.0;
            let mut part = vec![T::ZERO; point.len()];
            let mut scores = Aligned::<T>::zeros(outputs * BLOCK);
            let mut spare = Aligned::default();
            let blocks = (piece * run..).zip(derivatives.chunks_mut(BLOCK * outputs));
            for (index, derivatives) in blocks.take_while(|_| cx.check().is_ok()) {
                let block = View::new(self.block(index, &mut spare), BLOCK);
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
            let mut spare = Aligned::default();
            let mut packed = vec![T::ZERO; 2 * BLOCK * width];
            let mut filled = 0;
            let end = self.blocks().min((piece + 1) * run);
            for index in piece * run..end {
                cx.check()?;
                let block = self.block(index, &mut spare);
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
            let mut values = [0.0; BLOCK];
            let mut weighted = [0.0; BLOCK];
            let mut spare = Aligned::default();
            for (index, weights) in weights.chunks(BLOCK).enumerate() {
                let columns = self.block(index, &mut spare).chunks_exact(BLOCK).skip(piece * run);
                dispatch!(cx.simd, |simd| {
                    for (sums, column) in moments.iter_mut().zip(columns) {
                        for (row, weight) in weights.iter().enumerate() {
                            values[row] = column[row].widen();
                            weighted[row] = weight * values[row];
                        }
                        sums[0] += dot(simd, weights, &values);
                        sums[1] += dot(simd, &weighted[..weights.len()], &values);
                    }
                });
            }
        });
        moments
    }

    fn costs(&self, outputs: usize) -> (f64, f64) {
        let rows = self.rows as f64;
        let width = self.width as f64;
        let outputs = outputs as f64;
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
