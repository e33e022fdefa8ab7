//! One problem's kernel matrix, in whichever precision its solvers need.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering};

use super::decomposition::{SHRINK_ABOVE, SINGLE_BLOCK_SIZE};
use crate::compute::simd::Real;
use crate::kernel::{Expansion, FINISH_COST, Kernel, KernelMatrix, KernelSource, Terms};
use crate::{Matrix, Result};

/// A matrix that several solves share is kept whole up to this many rows, if computing a value for
/// each later solve would take this many multiply-adds. Keeping it costs a page fault's share.
const SHARED_ROWS: usize = 8192;
const LEAST_REREAD_COST: f64 = 100.0;
/// A single solve that is too small to shrink keeps values that take this many.
const LEAST_UNSHARED_COST: f64 = 24.0;
/// The rounding of `f32` is measured on about this many rows, against every eighth of them.
const SAMPLE_ROWS: usize = 96;
/// The noise is at least an outlier's rounding divided by this. A certificate rechecks a band of
/// many more times the noise, and so still covers that row.
const OUTLIER_ALLOWANCE: f64 = 48.0;
/// Rows that are packed together for an exact product, which bounds its memory.
const ROWS_AT_ONCE: usize = 1024;

pub(crate) struct Gram<'a> {
    pub(crate) source: &'a KernelSource<'a>,
    /// The row of the data at each position.
    pub(crate) rows: Vec<usize>,
    /// The largest magnitude among a sample of kernel values.
    pub(super) scale: f64,
    /// The measured rounding error of a value in `f32`; `None` if `f32` is not to be used.
    pub(super) single_noise: Option<f64>,
    cache_up_to: usize,
    single: OnceLock<KernelMatrix<'a, f32>>,
    double: OnceLock<KernelMatrix<'a, f64>>,
    exact_values: AtomicU64,
}

impl<'a> Gram<'a> {
    /// The matrix of `rows`, which so many `solves` will read.
    pub(crate) fn new(
        source: &'a KernelSource<'a>,
        rows: Vec<usize>,
        solves: usize,
    ) -> Result<Self> {
        let is_one_block = rows.len() <= SINGLE_BLOCK_SIZE;
        let tries_single = !is_one_block && source.space.fits_single(&source.kernel);
        let mut scale = source.space.largest_value(&source.kernel);
        let mut single_noise = None;
        // A radial kernel's scale is known without a sample.
        if tries_single || !source.kernel.is_radial() {
            let step = rows.len().div_ceil(SAMPLE_ROWS).max(1);
            let sample = Vec::from_iter(rows.iter().copied().step_by(step));
            let exact = sample_values::<f64>(source, &sample)?;
            scale = exact.iter().fold(scale, |most, value| value.abs().max(most));
            if tries_single {
                let rounded = sample_values::<f32>(source, &sample)?;
                let squares: f64 = exact.iter().zip(rounded).map(|(a, b)| (a - b).powi(2)).sum();
                // Without its baseline an outlier's values are the largest, and the sample may
                // miss them.
                let outlier = source.baseline::<f32>() * source.space.largest_fall(&source.kernel);
                let least = outlier * f64::from(f32::EPSILON) / OUTLIER_ALLOWANCE;
                single_noise = Some((squares / exact.len() as f64).sqrt().max(least));
            }
        }
        let reread_cost = (solves - 1) as f64 * (source.space.cost() + FINISH_COST);
        let cache_up_to = match &source.kernel {
            _ if reread_cost >= LEAST_REREAD_COST => SHARED_ROWS,
            // Its product is one pass over the data, which is quicker than reading rows.
            Kernel::Linear => 0,
            _ if is_one_block || source.space.cost() < LEAST_UNSHARED_COST => 0,
            _ => SHRINK_ABOVE,
        };
        let (single, double) = (OnceLock::new(), OnceLock::new());
        Ok(Self {
            source,
            rows,
            scale,
            single_noise,
            cache_up_to,
            single,
            double,
            exact_values: 0.into(),
        })
    }

    pub(super) fn single(&self) -> &KernelMatrix<'a, f32> {
        self.single.get_or_init(|| KernelMatrix::new(self.source, &self.rows, self.cache_up_to))
    }

    pub(super) fn double(&self) -> &KernelMatrix<'a, f64> {
        self.double.get_or_init(|| KernelMatrix::new(self.source, &self.rows, self.cache_up_to))
    }

    /// Σ coefficient × K(position, ·) over `terms` at `positions`, in `f64`, straight from the
    /// data.
    pub(super) fn exact_product(
        &self,
        terms: &[(u32, f64)],
        positions: &[u32],
    ) -> Result<Vec<f64>> {
        let rows: Vec<usize> =
            positions.iter().map(|&position| self.rows[position as usize]).collect();
        self.exact_values.fetch_add((terms.len() * rows.len()) as u64, Ordering::Relaxed);
        let terms = [Terms {
            rows: terms.iter().map(|term| self.rows[term.0 as usize]).collect(),
            coefficients: Matrix::new(1, terms.len(), terms.iter().map(|term| term.1).collect())?,
            targets: vec![0],
        }];
        let mut sums = Vec::with_capacity(rows.len());
        for rows in rows.chunks(ROWS_AT_ONCE) {
            sums.extend(Expansion::evaluate_once(self.source, &terms, 1, rows)?.into_values());
        }
        Ok(sums)
    }

    /// A decision function's values at `positions`.
    pub(crate) fn scores(
        &self,
        terms: &[(u32, f64)],
        intercept: f64,
        positions: &[u32],
        single: bool,
    ) -> Result<Vec<f64>> {
        let sums = if single {
            self.single().product_at(terms, positions)
        } else {
            self.double().product_at(terms, positions)
        };
        Ok(sums?.into_iter().map(|sum| sum + intercept).collect())
    }

    /// The number of kernel values computed so far.
    pub(crate) fn computed(&self) -> u64 {
        let matrices = self.single.get().map_or(0, KernelMatrix::computed)
            + self.double.get().map_or(0, KernelMatrix::computed);
        matrices + self.exact_values.load(Ordering::Relaxed)
    }
}

/// The kernel values between every eighth of `rows` and all of them, as computed in `T`.
fn sample_values<T: Real>(source: &KernelSource, rows: &[usize]) -> Result<Vec<f64>> {
    let all = Vec::from_iter(0..rows.len() as u32);
    let some = Vec::from_iter(all.iter().copied().step_by(8));
    let values = KernelMatrix::<T>::new(source, rows, 0).rectangle(&all, &some)?;
    Ok(values.into_iter().map(|value| value.widen() + source.baseline::<T>()).collect())
}
