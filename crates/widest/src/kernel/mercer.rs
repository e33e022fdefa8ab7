//! A check, on a sample, that a kernel is symmetric and positive semidefinite.

use super::{KernelMatrix, KernelSource};
use crate::Result;
use crate::compute::cholesky::Cholesky;
use crate::error::ensure;

const SAMPLE: usize = 256;
/// Relative to the largest value. A matrix that was computed in `f32` passes.
const TOLERANCE: f64 = 1e-4;

/// What is clearly wrong with the Gram matrix of a sample of `rows`, if anything.
pub(crate) fn mercer_violation(
    source: &KernelSource,
    rows: &[usize],
) -> Result<Option<&'static str>> {
    let sample: Vec<usize> =
        rows.iter().copied().step_by(rows.len().div_ceil(SAMPLE).max(1)).collect();
    let size = sample.len();
    let all: Vec<u32> = (0..size as u32).collect();
    let gram = KernelMatrix::<f64>::new(source, &sample, 0).rectangle(&all, &all)?;
    ensure!(
        gram.iter().all(|value| value.is_finite()),
        Numerical,
        "the kernel gave a value that is not finite"
    );
    let slack =
        TOLERANCE * gram.iter().fold(f64::MIN_POSITIVE, |largest, value| value.abs().max(largest));
    if (0..size).any(|i| (0..i).any(|j| (gram[i * size + j] - gram[j * size + i]).abs() > slack)) {
        return Ok(Some("not symmetric"));
    }
    let shifted = |slot: usize, row: &mut [f64]| {
        row.copy_from_slice(&gram[slot * size..][..row.len()]);
        row[slot] += slack;
    };
    let definite = Cholesky::of(size, slack / 100.0, &shifted, source.cx)?.is_some();
    Ok((!definite).then_some("not positive semidefinite"))
}
