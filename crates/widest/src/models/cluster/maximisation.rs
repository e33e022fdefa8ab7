//! The maximisation step: the parameters that best fit the rows under given responsibilities.
//!
//! The means come first and the scatter about them second, so that nothing cancels.

use super::covariance::{Covariance, Gaussians};
use super::expectation::{Responsibilities, STRIP, copy_run};
use crate::compute::linalg::{View, add_product};
use crate::compute::simd::dispatch;
use crate::compute::vector::dot;
use crate::models::shared::rows::copy_row;
use crate::{Context, Error, Features, Matrix, Result};

/// About how many parallel pieces a pass is cut into.
const PIECES: usize = 32;
/// A row with less than this share of a component's weight is left out of its scatter.
const NEGLIGIBLE: f64 = 1e-24;
/// Lines of a scatter matrix that are computed together, as far as the diagonal.
const BAND: usize = 24;

/// All that stays the same from one round to the next.
pub(super) struct MixtureProblem<'a> {
    pub(super) features: &'a Features<'a>,
    pub(super) weights: &'a [f64],
    pub(super) kind: Covariance,
    /// What is added to every variance.
    pub(super) ridge: f64,
}

impl MixtureProblem<'_> {
    /// A component without any weight keeps its `former` mean.
    pub(super) fn maximise(
        &self,
        responsibilities: &Responsibilities,
        former: &Matrix,
        cx: &Context,
    ) -> Result<Gaussians> {
        let count = responsibilities.count;
        let width = self.features.columns();
        let (totals, means) = self.means(responsibilities, former, cx);
        let whole: f64 = totals.iter().sum();
        let (parts, strips) = self.pieces(PIECES.div_ceil(count));
        let scatters = cx.map(count * parts, |job| {
            let component = job / parts;
            let first = job % parts * strips;
            let mean = means.row(component);
            let least = NEGLIGIBLE * totals[component];
            self.scatter(responsibilities, component, mean, least, first..first + strips, cx)
        });
        cx.check()?;

        let mut covariances = vec![0.0; self.kind.length(count, width)];
        let size = scatters[0].len();
        for (job, scatter) in scatters.iter().enumerate().filter(|(j, _)| totals[j / parts] > 0.0) {
            let component = job / parts;
            let total = totals[job / parts];
            let (out, total) = match self.kind {
                Covariance::Spherical => {
                    covariances[component] += scatter.iter().sum::<f64>() / total / width as f64;
                    continue;
                }
                Covariance::Tied => (&mut covariances[..], whole),
                _ => (&mut covariances[component * size..], total),
            };
            out.iter_mut().zip(scatter).for_each(|(out, value)| *out += value / total);
        }
        if self.kind.has_matrices() {
            for matrix in covariances.chunks_mut(size) {
                for row in 0..width {
                    matrix[row * width + row] += self.ridge;
                    (0..row).for_each(|at| matrix[at * width + row] = matrix[row * width + at]);
                }
            }
        } else {
            covariances.iter_mut().for_each(|variance| *variance += self.ridge);
        }
        self.gaussians(totals.iter().map(|total| total / whole).collect(), means, covariances, cx)
    }

    pub(super) fn gaussians(
        &self,
        shares: Vec<f64>,
        means: Matrix,
        covariances: Vec<f64>,
        cx: &Context,
    ) -> Result<Gaussians> {
        let gaussians = Gaussians::new(self.kind, shares, means, covariances, cx);
        cx.check()?;
        let message = "a component's covariance is singular or overflows: scale the features, \
                       raise reg_covar or ask for fewer components";
        gaussians.ok_or_else(|| Error::Numerical(message.into()))
    }

    /// Cuts the strips into at most `most` pieces: how many, and how many strips in each.
    pub(super) fn pieces(&self, most: usize) -> (usize, usize) {
        let strips = self.weights.len().div_ceil(STRIP);
        let size = strips.div_ceil(most).max(8);
        (strips.div_ceil(size), size)
    }

    /// The first row and the weights of each of these strips that exists.
    fn strips(&self, strips: std::ops::Range<usize>) -> impl Iterator<Item = (usize, &[f64])> {
        (0..).step_by(STRIP).zip(self.weights.chunks(STRIP)).skip(strips.start).take(strips.len())
    }

    /// Each component's weight and mean.
    fn means(
        &self,
        responsibilities: &Responsibilities,
        former: &Matrix,
        cx: &Context,
    ) -> (Vec<f64>, Matrix) {
        let count = responsibilities.count;
        let width = self.features.columns();
        // Rows are summed as offsets from one of them, which makes a constant column's mean exact.
        let mut origin = vec![0.0; width];
        let anchor = self.weights.iter().position(|&weight| weight > 0.0).unwrap_or(0);
        copy_row(self.features.row(anchor), &mut origin);
        let (parts, strips) = self.pieces(PIECES);
        let pieces = cx.map(parts, |piece| {
            let mut totals = vec![0.0; count];
            let mut sums = vec![0.0; count * width];
            let mut rows = vec![0.0; STRIP * width];
            let piece_strips = self.strips(piece * strips..(piece + 1) * strips);
            for (first, weights) in piece_strips.take_while(|_| cx.check().is_ok()) {
                let lines = &responsibilities.values[first * count..][..STRIP * count];
                let length = weights.len();
                copy_run(self.features, first..first + length, width, &mut rows);
                dispatch!(cx.simd, |simd| {
                    for (row, weight) in rows.chunks_exact_mut(width).zip(weights) {
                        row.iter_mut().zip(&origin).for_each(|(v, o)| *v = weight * (*v - o));
                    }
                    for (total, line) in totals.iter_mut().zip(lines.chunks_exact(STRIP)) {
                        *total += dot(simd, weights, line);
                    }
                });
                let lines = View::strided(lines, count, length, STRIP);
                let rows = &rows[..length * width];
                add_product(cx.simd, &mut sums, width, lines, View::new(rows, width));
            }
            (totals, sums)
        });
        let mut totals = vec![0.0; count];
        let mut sums = vec![0.0; count * width];
        for (piece_totals, piece_sums) in pieces {
            totals.iter_mut().zip(piece_totals).for_each(|(total, part)| *total += part);
            sums.iter_mut().zip(piece_sums).for_each(|(sum, part)| *sum += part);
        }
        let mut means = former.clone();
        for (component, &total) in totals.iter().enumerate().filter(|(_, total)| **total > 0.0) {
            let terms = sums[component * width..].iter().zip(&origin);
            means
                .row_mut(component)
                .iter_mut()
                .zip(terms)
                .for_each(|(m, (s, o))| *m = o + s / total);
        }
        (totals, means)
    }

    /// Σ weight × (row − mean)ᵀ(row − mean) over some strips: its lower triangle, or its diagonal.
    /// Where components are well apart, each reads only its own rows.
    fn scatter(
        &self,
        responsibilities: &Responsibilities,
        component: usize,
        mean: &[f64],
        least: f64,
        strips: std::ops::Range<usize>,
        cx: &Context,
    ) -> Vec<f64> {
        let width = mean.len();
        let matrices = self.kind.has_matrices();
        let mut scatter = vec![0.0; if matrices { width * width } else { width }];
        let mut offsets = vec![0.0; if matrices { 2 * STRIP * width } else { width }];
        let mut held = 0;
        let mut chosen = [(0, 0.0); STRIP];
        for (first, weights) in self.strips(strips).take_while(|_| cx.check().is_ok()) {
            let line = &responsibilities.values[responsibilities.place(first, component)..];
            let mut found = 0;
            for ((row, weight), share) in (first..).zip(weights).zip(line) {
                chosen[found] = (row, weight * share);
                found += usize::from(weight * share > least);
            }
            dispatch!(cx.simd, |_simd| {
                for &(row, weight) in &chosen[..found] {
                    let offset = &mut offsets[held * width..][..width];
                    copy_row(self.features.row(row), offset);
                    if matrices {
                        let root = weight.sqrt();
                        offset.iter_mut().zip(mean).for_each(|(v, m)| *v = root * (*v - m));
                        held += 1;
                    } else {
                        for ((sum, value), mean) in scatter.iter_mut().zip(&*offset).zip(mean) {
                            *sum += weight * (value - mean) * (value - mean);
                        }
                    }
                }
            });
            if held >= STRIP {
                add_lower_triangle(&mut scatter, &offsets, std::mem::take(&mut held), width, cx);
            }
        }
        if held > 0 {
            add_lower_triangle(&mut scatter, &offsets, held, width, cx);
        }
        scatter
    }
}

/// scatter += offsetsᵀ offsets, over the first `rows` of them.
fn add_lower_triangle(
    scatter: &mut [f64],
    offsets: &[f64],
    rows: usize,
    width: usize,
    cx: &Context,
) {
    for top in (0..width).step_by(BAND) {
        let end = width.min(top + BAND);
        let band = View::strided(&offsets[top..], rows, end - top, width).transpose();
        let left = View::strided(offsets, rows, end, width);
        add_product(cx.simd, &mut scatter[top * width..], width, band, left);
    }
}
