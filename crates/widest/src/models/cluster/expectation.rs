//! The expectation step: each row's log density, and each component's responsibility for it.
//!
//! A strip of rows lies across the SIMD lanes, one line for each feature. Every mean is subtracted
//! before anything is squared, so an offset costs no precision.

use std::f64::consts::LOG2_E;
use std::ops::Range;

use super::covariance::{Covariance, Gaussians};
use crate::compute::linalg::{View, add_product, transpose_into};
use crate::compute::simd::{Level, Real, Simd, dispatch};
use crate::compute::vector::dot;
use crate::models::shared::rows::{copy_row, known_part};
use crate::{Context, Features, Result};

/// The rows in a strip.
pub(super) const STRIP: usize = 64;
/// Lines of a triangular matrix that are multiplied together.
const BAND: usize = 6;
/// A squared distance is cut off here, so that a row far from everything still gets an answer.
const FARTHEST: f64 = 1e300;

/// What the components make of the rows.
pub(super) struct Responsibilities {
    /// Strip by strip, then component by component, then row by row.
    pub(super) values: Vec<f64>,
    pub(super) count: usize,
    pub(super) log_densities: Vec<f64>,
}

impl Responsibilities {
    pub(super) fn zeros(rows: usize, count: usize) -> Self {
        let values = vec![0.0; rows.next_multiple_of(STRIP) * count];
        Self { values, count, log_densities: vec![0.0; rows] }
    }

    #[inline(always)]
    pub(super) fn place(&self, row: usize, component: usize) -> usize {
        (row / STRIP * self.count + component) * STRIP + row % STRIP
    }

    /// Replaces them with those of `gaussians`.
    pub(super) fn update(
        &mut self,
        gaussians: &Gaussians,
        features: &Features,
        cx: &Context,
    ) -> Result<()> {
        let count = self.count;
        let width = gaussians.means.columns();
        let cost = STRIP * (gaussians.covariances.len() / 2 + count * (width + 16));
        let rows = STRIP * (2_000_000 / cost).clamp(1, 64);
        let tied_means = whitened_means(gaussians, cx.simd);
        let pieces = self.values.chunks_mut(rows * count).zip(self.log_densities.chunks_mut(rows));
        cx.for_each_chunk(&mut Vec::from_iter(pieces), 1, |piece, outputs| {
            let (values, densities) = &mut outputs[0];
            let mut strip = RowStrip::new(width, cx.simd);
            let strips = values.chunks_mut(STRIP * count).zip(densities.chunks_mut(STRIP));
            for (first, (values, densities)) in (piece * rows..).step_by(STRIP).zip(strips) {
                if cx.check().is_ok() {
                    strip.load(features, first..first + densities.len());
                    strip.measure(gaussians, &tied_means, values);
                    dispatch!(cx.simd, |simd| normalise(
                        simd,
                        &gaussians.log_peaks,
                        values,
                        densities
                    ));
                }
            }
        });
        cx.check()
    }
}

/// Writes the rows, `width` values each. Sparse features that training lacked are left out.
pub(super) fn copy_run(features: &Features, rows: Range<usize>, width: usize, out: &mut [f64]) {
    for (row, out) in rows.zip(out.chunks_exact_mut(width)) {
        copy_row(known_part(features.row(row), width), out);
    }
}

/// With a tied covariance the rows are whitened once, about the first mean, and so are the means.
fn whitened_means(gaussians: &Gaussians, level: Level) -> Vec<f64> {
    let means = &gaussians.means;
    let mut whitened = Vec::new();
    for component in (0..means.rows()).filter(|_| gaussians.kind == Covariance::Tied) {
        let offset =
            Vec::from_iter(means.row(component).iter().zip(means.row(0)).map(|(a, b)| a - b));
        let lines = gaussians.whiteners[0].chunks(offset.len());
        whitened.extend(lines.map(|line| dispatch!(level, |simd| dot(simd, line, &offset))));
    }
    whitened
}

/// Each buffer has a line of `STRIP` values for each feature.
struct RowStrip {
    level: Level,
    width: usize,
    lines: Vec<f64>,
    centred: Vec<f64>,
    whitened: Vec<f64>,
}

impl RowStrip {
    fn new(width: usize, level: Level) -> Self {
        let [lines, centred, whitened] = [(); 3].map(|()| vec![0.0; width * STRIP]);
        Self { level, width, lines, centred, whitened }
    }

    fn load(&mut self, features: &Features, rows: Range<usize>) {
        self.centred[rows.len() * self.width..].fill(0.0);
        copy_run(features, rows, self.width, &mut self.centred);
        transpose_into(&self.centred, self.width, &mut self.lines);
    }

    /// Writes a line of squared Mahalanobis distances for each component.
    fn measure(&mut self, gaussians: &Gaussians, tied_means: &[f64], out: &mut [f64]) {
        let Gaussians { kind, means, whiteners, .. } = gaussians;
        let level = self.level;
        for (component, out) in out.chunks_exact_mut(STRIP).enumerate() {
            if *kind == Covariance::Full || (*kind == Covariance::Tied && component == 0) {
                self.whiten(means.row(component), &whiteners[component]);
            }
            let (lines, mean, scales) = match kind {
                Covariance::Full => (&self.whitened, &[][..], &[][..]),
                Covariance::Tied => {
                    (&self.whitened, &tied_means[component * self.width..], &[][..])
                }
                _ => (&self.lines, means.row(component), &whiteners[component][..]),
            };
            dispatch!(level, |simd| sum_squares(simd, lines, mean, scales, out));
        }
    }

    fn whiten(&mut self, mean: &[f64], whitener: &[f64]) {
        let width = self.width;
        dispatch!(self.level, |_simd| {
            let lines = self.centred.as_chunks_mut::<STRIP>().0.iter_mut();
            for ((out, line), mean) in lines.zip(self.lines.as_chunks::<STRIP>().0).zip(mean) {
                for lane in 0..STRIP {
                    out[lane] = line[lane] - mean;
                }
            }
        });
        self.whitened.fill(0.0);
        for top in (0..width).step_by(BAND) {
            let end = width.min(top + BAND);
            let band = View::strided(&whitener[top * width..], end - top, end, width);
            let centred = View::new(&self.centred[..end * STRIP], STRIP);
            add_product(self.level, &mut self.whitened[top * STRIP..], STRIP, band, centred);
        }
    }
}

/// Σ ((line − mean) × scale)² in each lane. Without means they are 0, and without scales 1.
#[inline(always)]
fn sum_squares<S: Simd>(simd: S, lines: &[f64], mean: &[f64], scales: &[f64], out: &mut [f64]) {
    let lanes = f64::lanes::<S>();
    for first in (0..STRIP).step_by(8 * lanes) {
        let mut sums = [f64::splat(simd, 0.0); 8];
        for (at, line) in lines.chunks_exact(STRIP).enumerate() {
            let mean = f64::splat(simd, mean.get(at).copied().unwrap_or(0.0));
            let scale = f64::splat(simd, scales.get(at).copied().unwrap_or(1.0));
            let line = &line[first..][..8 * lanes];
            for (part, sum) in sums.iter_mut().enumerate() {
                let offset = f64::minus(simd, f64::load(simd, &line[part * lanes..]), mean);
                let scaled = f64::times(simd, offset, scale);
                *sum = f64::fma(simd, scaled, scaled, *sum);
            }
        }
        for (part, sum) in sums.into_iter().enumerate() {
            f64::store(simd, &mut out[first + part * lanes..], sum);
        }
    }
}

/// Turns a strip's squared distances into responsibilities, in log space until the last step.
#[inline(always)]
fn normalise<S: Simd>(simd: S, log_peaks: &[f64], values: &mut [f64], log_densities: &mut [f64]) {
    let lines = values.as_chunks_mut::<STRIP>().0;
    let lanes = f64::lanes::<S>();
    let mut largest = [f64::NEG_INFINITY; STRIP];
    let mut totals = [0.0; STRIP];
    for (line, log_peak) in lines.iter_mut().zip(log_peaks) {
        for lane in 0..STRIP {
            line[lane] = log_peak - 0.5 * if line[lane] < FARTHEST { line[lane] } else { FARTHEST };
            largest[lane] = if line[lane] > largest[lane] { line[lane] } else { largest[lane] };
        }
    }
    for line in lines.iter_mut() {
        for at in (0..STRIP).step_by(lanes) {
            let below =
                f64::minus(simd, f64::load(simd, &line[at..]), f64::load(simd, &largest[at..]));
            let ratio =
                <f64 as Real>::exp2(simd, f64::times(simd, below, f64::splat(simd, LOG2_E)));
            f64::store(simd, &mut line[at..], ratio);
        }
        for lane in 0..STRIP {
            totals[lane] += line[lane];
        }
    }
    for (lane, density) in log_densities.iter_mut().enumerate() {
        *density = largest[lane] + totals[lane].ln();
    }
    for total in &mut totals {
        *total = total.recip();
    }
    for line in lines {
        for lane in 0..STRIP {
            line[lane] *= totals[lane];
        }
    }
}
