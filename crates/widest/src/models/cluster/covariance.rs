//! The shapes of a mixture's components, and the factors that whiten them.

use crate::compute::cholesky::Cholesky;
use crate::compute::simd::dispatch;
use crate::compute::vector::add_scaled;
use crate::{Context, Matrix};

choices! {
    /// The covariances that a mixture's components may have.
    Covariance {
        /// Each has its own matrix.
        Full = "full",
        /// All share one matrix.
        Tied = "tied",
        /// Each has its own variance in each feature.
        Diagonal = "diag",
        /// Each has one variance.
        Spherical = "spherical",
    }
}

impl Covariance {
    pub(super) fn has_matrices(self) -> bool {
        matches!(self, Self::Full | Self::Tied)
    }

    /// The shape of the array that holds all the covariances.
    pub(super) fn shape(self, count: usize, width: usize) -> Vec<usize> {
        match self {
            Self::Full => vec![count, width, width],
            Self::Tied => vec![width, width],
            Self::Diagonal => vec![count, width],
            Self::Spherical => vec![count],
        }
    }

    /// The length of that array.
    pub(super) fn length(self, count: usize, width: usize) -> usize {
        self.shape(count, width).into_iter().fold(1, usize::saturating_mul)
    }

    /// The inverses of covariances or precisions, if all are positive definite.
    pub(super) fn inverses(self, values: &[f64], width: usize, cx: &Context) -> Option<Vec<f64>> {
        if !self.has_matrices() {
            return values.iter().map(|&value| (value > 0.0).then(|| value.recip())).collect();
        }
        let mut inverses = vec![0.0; values.len()];
        let area = width * width;
        for (matrix, inverse) in values.chunks(area).zip(inverses.chunks_mut(area)) {
            let factor = whitener(matrix, width, cx)?;
            dispatch!(cx.simd, |simd| {
                for line in factor.chunks(width) {
                    for (out, &scale) in inverse.chunks_mut(width).zip(line) {
                        add_scaled(simd, out, scale, line);
                    }
                }
            });
        }
        Some(inverses)
    }
}

/// A mixture's parameters, with what its densities are computed from.
#[derive(Clone, Debug)]
pub(super) struct Gaussians {
    pub(super) kind: Covariance,
    pub(super) shares: Vec<f64>,
    pub(super) means: Matrix,
    pub(super) covariances: Vec<f64>,
    /// L⁻¹ for each covariance matrix LLᵀ. Without matrices, each component's inverse standard
    /// deviation in each feature.
    pub(super) whiteners: Vec<Vec<f64>>,
    /// The logarithm of each component's share times its density at its mean.
    pub(super) log_peaks: Vec<f64>,
}

impl Gaussians {
    /// `None` unless every covariance is finite and positive definite.
    pub(super) fn new(
        kind: Covariance,
        shares: Vec<f64>,
        means: Matrix,
        covariances: Vec<f64>,
        cx: &Context,
    ) -> Option<Self> {
        let count = means.rows();
        let width = means.columns();
        let pieces = if kind == Covariance::Tied { 1 } else { count };
        let size = covariances.len() / pieces;
        let whiten = |piece: usize| {
            cx.check().ok()?;
            let covariance = &covariances[piece * size..][..size];
            if kind.has_matrices() {
                return whitener(covariance, width, cx);
            }
            let scale = |&v: &f64| (v > 0.0 && v.is_finite()).then(|| v.sqrt().recip());
            covariance.iter().cycle().take(width).map(scale).collect()
        };
        let whiteners: Option<Vec<_>> = match size > 1 << 10 {
            true => cx.map(pieces, whiten).into_iter().collect(),
            false => (0..pieces).map(whiten).collect(),
        };
        let whiteners = whiteners?;
        let step = if kind.has_matrices() { width + 1 } else { 1 };
        let log_peak = |(component, share): (usize, &f64)| {
            let diagonal = whiteners[component % pieces].iter().step_by(step);
            let volume = diagonal.map(|scale| scale.ln()).sum::<f64>();
            share.ln() + volume - 0.5 * width as f64 * std::f64::consts::TAU.ln()
        };
        let log_peaks = shares.iter().enumerate().map(log_peak).collect();
        Some(Self { kind, shares, means, covariances, whiteners, log_peaks })
    }

    /// The number of free parameters.
    pub(super) fn parameter_count(&self) -> usize {
        let (count, width) = (self.means.rows(), self.means.columns());
        let shapes = match self.kind.has_matrices() {
            true => self.whiteners.len() * width * (width + 1) / 2,
            false => self.covariances.len(),
        };
        count - 1 + count * width + shapes
    }
}

/// L⁻¹ for the Cholesky factor L of a matrix, of which it reads the lower triangle.
fn whitener(matrix: &[f64], width: usize, cx: &Context) -> Option<Vec<f64>> {
    let fill = |slot: usize, row: &mut [f64]| {
        for (other, value) in row.iter_mut().enumerate() {
            *value = matrix[slot.max(other) * width + slot.min(other)];
        }
    };
    let inverse = Cholesky::of(width, f64::MIN_POSITIVE, &fill, cx).ok()??.inverse(cx).ok()?;
    // A squared pivot below this share of its variance is only rounding.
    let is_resolved = |at: usize| inverse[at].recip().powi(2) > f64::EPSILON * matrix[at];
    (0..matrix.len()).step_by(width + 1).all(is_resolved).then_some(inverse)
}
