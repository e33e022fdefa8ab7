//! Nyström's feature map (Williams and Seeger, 2001).
//!
//! If the landmarks' kernel matrix is L·Lᵀ, a row x becomes L⁻¹·K(landmarks, x). A linear SVM on
//! those columns is the kernel SVM whose functions are confined to the landmarks' span.

use super::ApproximateModel;
use crate::compute::aligned::Aligned;
use crate::compute::cholesky::Cholesky;
use crate::compute::linalg::{View, add_product, transpose};
use crate::compute::random::{SliceRandom, generator};
use crate::compute::simd::Real;
use crate::error::ensure;
use crate::kernel::{Kernel, KernelSource, Landmarks};
use crate::learn::Settings;
use crate::models::linear::{
    BLOCK, Design, Fill, FitSpec, LinearInBasis, LinearModel, PrimalOrDual, SINGLE_FROM,
};
use crate::models::shared::kernel_parameters::kernel_of;
use crate::{Context, Error, Examples, Features, Result};

/// Rows of L⁻¹ that one product takes, as far as the diagonal.
const BAND: usize = 48;
/// The factor, its inverse, and a Hessian with its parts and factor all grow with the rank squared.
const BYTES_PER_PAIR: usize = 96;

pub(crate) struct Basis {
    kernel: Kernel,
    landmarks: Features<'static>,
    factor: Cholesky,
}

impl LinearInBasis for ApproximateModel {
    type Basis = Basis;

    fn columns<'a>(
        data: &'a Examples,
        rows: &[usize],
        settings: &Settings,
        spec: &FitSpec,
        cx: &'a Context,
    ) -> Result<(PrimalOrDual<'a>, Basis)> {
        let rank = rows.len().min(settings.number("n_components") as usize);
        ensure!(
            rank <= 1024 || cx.could_hold(BYTES_PER_PAIR.saturating_mul(rank * rank)),
            Parameter,
            "a rank of {rank} does not fit in the memory budget: raise it, or lower n_components"
        );
        let mut landmarks = rows.to_vec();
        let landmarks = landmarks.partial_shuffle(&mut generator(cx.seed(), 0), rank).0;
        landmarks.sort_unstable();

        let source = KernelSource::new(data.features(), rows, kernel_of(settings, data)?, cx)?;
        let single = spec.may_round()
            && rows.len() * rank >= SINGLE_FROM
            && source.space.fits_single(&source.kernel);
        // Without the jitter, directions in which the landmarks barely differ would magnify
        // rounding.
        let factor = factor(&source, landmarks, if single { 1e-6 } else { 1e-10 })?;
        let shape = (rows.len(), rank);
        let inverse = factor.inverse(cx)?;
        let design = match single {
            true => Design::computed(shape, map::<f32>(&source, landmarks, rows, inverse), cx),
            false => Design::computed(shape, map::<f64>(&source, landmarks, rows, inverse), cx),
        };
        let landmarks = data.features().select(landmarks);
        Ok((PrimalOrDual::Primal(design), Basis { kernel: source.kernel, landmarks, factor }))
    }

    /// Folds the map into the weights, so that they multiply kernel values.
    fn from_basis(basis: &Basis, mut linear: LinearModel) -> Self {
        let rank = basis.landmarks.rows();
        let layer = &mut linear.layer;
        let mut weights = transpose(&layer.weights, layer.outputs());
        weights.chunks_exact_mut(rank).for_each(|weights| basis.factor.solve_backward(weights));
        layer.weights = transpose(&weights, rank);
        Self::new(basis.kernel.clone(), basis.landmarks.clone(), linear)
    }
}

/// Factors the landmarks' kernel matrix, with its diagonal raised by the share `jitter` of its
/// mean.
fn factor(source: &KernelSource, landmarks: &[usize], jitter: f64) -> Result<Cholesky> {
    let rank = landmarks.len();
    let cx = source.cx;
    let mut matrix = vec![0.0; rank * rank];
    cx.for_each_chunk(&mut matrix, BLOCK * rank, |piece, out| {
        let band = &landmarks[piece * BLOCK..][..out.len() / rank];
        Landmarks::new(source, band).write(landmarks, out, rank);
    });
    let mean = matrix.iter().step_by(rank + 1).sum::<f64>() / rank as f64;
    let jitter = jitter * if mean > 0.0 { mean } else { 1.0 };
    matrix.iter_mut().step_by(rank + 1).for_each(|value| *value += jitter);
    let fill =
        |slot: usize, row: &mut [f64]| row.copy_from_slice(&matrix[slot * rank..][..row.len()]);
    Cholesky::of(rank, 0.1 * jitter, &fill, cx)?.ok_or_else(|| {
        let remedy = "scale the features, or lower gamma or the degree";
        Error::Numerical(format!("rounding spoils the kernel on this data: {remedy}"))
    })
}

fn map<'a, T: Real>(
    source: &KernelSource<'a>,
    landmarks: &[usize],
    rows: &[usize],
    inverse: Vec<f64>,
) -> Fill<'a, T> {
    let rank = landmarks.len();
    let level = source.cx.simd;
    let rows = rows.to_vec();
    let landmarks = Landmarks::new(source, landmarks);
    // Products with anything smaller could be denormal, and slow.
    let least = 1e-12 * inverse.iter().fold(0.0, |most: f64, value| most.max(value.abs()));
    let flush = |value: f64| T::narrow(if value.abs() < least { 0.0 } else { value });
    let inverse: Vec<T> = inverse.into_iter().map(flush).collect();
    Box::new(move |span, out| {
        let mut values = Aligned::zeros(rank * BLOCK);
        landmarks.write(&rows[span], &mut values, BLOCK);
        for top in (0..rank).step_by(BAND) {
            let bottom = rank.min(top + BAND);
            let band = View::strided(&inverse[top * rank..], bottom - top, bottom, rank);
            let values = View::new(&values[..bottom * BLOCK], BLOCK);
            add_product(level, &mut out[top * BLOCK..], BLOCK, band, values);
        }
    })
}
