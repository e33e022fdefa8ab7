//! Metrics √((x − z) A (x − z)ᵀ), found and kept as a factor P with A = P Pᵀ.

use super::duplicates::Duplicates;
use super::model::TrainingRows;
use super::projection::{Projection, write_centred};
use crate::compute::cholesky::{Cholesky, pivoted_factor};
use crate::compute::linalg::{View, add_product, transpose};
use crate::compute::simd::dispatch;
use crate::compute::vector::dot;
use crate::error::ensure;
use crate::models::shared::rows::copy_row;
use crate::{Context, Error, Result};

/// The matrices have this number squared of cells, and cost its cube.
const MOST_COLUMNS: usize = 4096;
/// A column that the others explain but for this share of its variance makes a matrix singular.
const SINGULAR: f64 = 1e-10;
/// The shrinkage of a singular covariance that has plenty of rows behind it.
const LEAST_SHRINKAGE: f64 = 1e-4;
/// The error that a given matrix may have beside a unit diagonal, such as from being `f32`.
const GIVEN_ROUNDING: f64 = 1e-5;
/// The rows of data, and of the covariance, in one product.
const BLOCK: usize = 512;
const BAND: usize = 48;

pub(super) fn check_columns(columns: usize) -> Result<()> {
    ensure!(
        columns <= MOST_COLUMNS,
        Input,
        "the data has {columns} features, and a metric with a matrix takes {MOST_COLUMNS} at most: \
         use metric=cosine or euclidean"
    );
    Ok(())
}

/// A given A.
pub(super) fn given(matrix: &[f64], training: &TrainingRows, cx: &Context) -> Result<Projection> {
    let columns = training.features.columns();
    let size = matrix.len().isqrt();
    check_columns(columns)?;
    ensure!(
        size == columns,
        Parameter,
        "metric_matrix is {size} by {size}, but the data has {columns} features"
    );
    let centre = Groups::new(training, false).mean;
    Ok(Projection { centre, matrix: factor(matrix, size, cx)?, shrinkage: None })
}

/// A = Σ⁻¹.
pub(super) fn mahalanobis(
    training: &TrainingRows,
    shrink: Option<f64>,
    cx: &Context,
) -> Result<Projection> {
    check_columns(training.features.columns())?;
    whitening(training, &Groups::new(training, false), shrink, cx)
}

/// A = S_w⁻¹ S_b S_w⁻¹ + ε S_w⁻¹.
pub(super) fn discriminant(
    training: &TrainingRows,
    shrinkage: Option<f64>,
    epsilon: f64,
    cx: &Context,
) -> Result<Projection> {
    let size = training.features.columns();
    check_columns(size)?;
    let groups = Groups::new(training, true);
    let within = whitening(training, &groups, shrinkage, cx)?;
    // With S_w⁻¹ = W Wᵀ and S_b = Mᵀ M, the factor's columns are the rows of M W Wᵀ and of √ε Wᵀ.
    let between = groups.between();
    let whiten = View::new(&within.matrix, size);
    let mut whitened = vec![0.0; between.len()];
    let mut rows = vec![0.0; between.len()];
    add_product(cx.simd, &mut whitened, size, View::new(&between, size), whiten);
    add_product(cx.simd, &mut rows, size, View::new(&whitened, size), whiten.transpose());
    if epsilon > 0.0 {
        rows.extend(transpose(&within.matrix, size).iter().map(|value| epsilon.sqrt() * value));
    }
    let mut projection = Projection { matrix: transpose(&rows, size), ..within };
    let finite = projection.matrix.iter().all(|value| value.abs() < 1e150);
    ensure!(finite, Numerical, "the lda metric overflows on this data: scale the features");
    if projection.width() > size && size <= 256 {
        projection.matrix = factor(&projection.metric_matrix(cx.simd), size, cx)?;
    }
    Ok(projection)
}

/// The means of the classes, or of all rows as one group.
struct Groups {
    by_class: bool,
    shares: Vec<f64>,
    means: Vec<Vec<f64>>,
    mean: Vec<f64>,
}

impl Groups {
    fn new(training: &TrainingRows, by_class: bool) -> Self {
        let size = training.features.columns();
        let total = training.totals.iter().sum::<f64>();
        let totals = if by_class { training.totals.clone() } else { vec![total] };
        // Measured from one of the rows, a constant column has exactly its value as its mean.
        let mut origin = vec![0.0; size];
        let mut offset = vec![0.0; size];
        copy_row(training.features.row(0), &mut origin);
        let mut means = vec![vec![0.0; size]; totals.len()];
        let mut mean = vec![0.0; size];
        for (row, (&code, weight)) in training.codes.iter().zip(&training.weights).enumerate() {
            let group = if by_class { code as usize } else { 0 };
            write_centred(training.features.row(row), &origin, &mut offset);
            let share = weight / totals[group];
            means[group].iter_mut().zip(&offset).for_each(|(sum, value)| *sum += share * value);
        }
        let shares = Vec::from_iter(totals.iter().map(|part| part / total));
        for (group_mean, share) in means.iter().zip(&shares) {
            mean.iter_mut().zip(group_mean).for_each(|(sum, value)| *sum += share * value);
        }
        for group_mean in means.iter_mut().chain([&mut mean]) {
            group_mean.iter_mut().zip(&origin).for_each(|(value, origin)| *value += origin);
        }
        Self { by_class, shares, means, mean }
    }

    /// A row √pᵢ (μᵢ − μ) for each group that has weight.
    fn between(&self) -> Vec<f64> {
        let groups = self.means.iter().zip(&self.shares).filter(|(_, share)| **share > 0.0);
        let rows = groups.flat_map(|(group_mean, share)| {
            group_mean
                .iter()
                .zip(&self.mean)
                .map(|(group_mean, mean)| share.sqrt() * (group_mean - mean))
        });
        rows.collect()
    }

    /// The covariance of the rows about their groups' means.
    fn within(&self, training: &TrainingRows, cx: &Context) -> Result<Vec<f64>> {
        let size = self.mean.len();
        let total = training.totals.iter().sum::<f64>();
        let mut matrix = vec![0.0; size * size];
        let mut block = Vec::new();
        for first in (0..training.codes.len()).step_by(BLOCK) {
            cx.check()?;
            let count = BLOCK.min(training.codes.len() - first);
            block.resize(count * size, 0.0);
            for (row, out) in (first..).zip(block.chunks_exact_mut(size)) {
                let group = if self.by_class { training.codes[row] as usize } else { 0 };
                write_centred(training.features.row(row), &self.means[group], out);
                let scale = (training.weights[row] / total).sqrt();
                out.iter_mut().for_each(|value| *value *= scale);
            }
            cx.for_each_chunk(&mut matrix, BAND * size, |band, out| {
                let top = band * BAND;
                let height = out.len() / size;
                let band_columns = View::strided(&block[top..], count, height, size).transpose();
                add_product(
                    cx.simd,
                    out,
                    size,
                    band_columns,
                    View::strided(&block, count, top + height, size),
                );
            });
        }
        for row in 0..size {
            (0..row).for_each(|column| matrix[column * size + row] = matrix[row * size + column]);
        }
        Ok(matrix)
    }
}

/// The factor of the inverse of the covariance within `groups`. It is shrunk with the columns
/// standardised, so that their units have no effect.
fn whitening(
    training: &TrainingRows,
    groups: &Groups,
    shrinkage: Option<f64>,
    cx: &Context,
) -> Result<Projection> {
    let size = groups.mean.len();
    let between = groups.between();
    let mut matrix = groups.within(training, cx)?;
    let scale = |column: usize| {
        let apart: f64 = between.iter().skip(column).step_by(size).map(|gap| gap * gap).sum();
        let variance = matrix[column * size + column] + apart;
        if variance > 0.0 { variance.sqrt().recip() } else { 1.0 }
    };
    let scales = Vec::from_iter((0..size).map(scale));
    for (row, row_scale) in matrix.chunks_exact_mut(size).zip(&scales) {
        row.iter_mut().zip(&scales).for_each(|(value, other)| *value = *value * row_scale * other);
    }
    let trace: f64 = matrix.iter().step_by(size + 1).sum();
    let target = (trace / size as f64).max(1e-4);
    let factor = |shrinkage: f64| {
        let fill = |slot: usize, row: &mut [f64]| {
            let values = &matrix[slot * size..];
            row.iter_mut().zip(values).for_each(|(out, value)| *out = (1.0 - shrinkage) * value);
            row[slot] += shrinkage * target;
        };
        Cholesky::of(size, SINGULAR, &fill, cx)
    };
    let mut used = shrinkage.unwrap_or(0.0);
    let mut cholesky = factor(used)?;
    if cholesky.is_none() && shrinkage.is_none() {
        used = automatic_shrinkage(&matrix, trace, Duplicates::new(&training.features).count());
        cholesky = factor(used)?;
    }
    let singular =
        "the covariance of the features is singular: raise shrinkage, or leave it at auto";
    let cholesky = cholesky.ok_or_else(|| Error::Numerical(singular.into()))?;
    let matrix = cholesky.solve_diagonal(&scales, cx)?;
    Ok(Projection { centre: groups.mean.clone(), matrix, shrinkage: Some(used) })
}

/// With plenty of rows a singular covariance is a fact about the columns, and needs the least
/// change that inverts it. With few it is an accident of the sample, and gets the oracle
/// approximating shrinkage of Chen, Wiesel, Eldar and Hero (2010).
fn automatic_shrinkage(matrix: &[f64], trace: f64, rows: usize) -> f64 {
    let size = matrix.len().isqrt() as f64;
    let rows = rows as f64;
    let squares: f64 = matrix.iter().map(|value| value * value).sum();
    let spread = squares - trace * trace / size;
    if rows > 2.0 * size || spread <= 0.0 {
        return LEAST_SHRINKAGE;
    }
    ((squares + trace * trace) / ((rows + 1.0) * spread)).clamp(LEAST_SHRINKAGE, 1.0)
}

/// P with A = P Pᵀ and as many columns as A's rank. A must be positive semidefinite.
fn factor(matrix: &[f64], size: usize, cx: &Context) -> Result<Vec<f64>> {
    let diagonal = matrix.iter().step_by(size + 1);
    let scales =
        Vec::from_iter(diagonal.map(|&entry| if entry == 0.0 { 1.0 } else { entry.abs().sqrt() }));
    let scaled = |at: usize| matrix[at] / scales[at / size] / scales[at % size];
    let mirrored = |at: usize| scaled(at % size * size + at / size);
    let symmetric = (0..matrix.len()).all(|at| (scaled(at) - mirrored(at)).abs() <= GIVEN_ROUNDING);
    ensure!(symmetric, Parameter, "metric_matrix must be symmetric");
    let mut rest = Vec::from_iter((0..matrix.len()).map(|at| scaled(at).midpoint(mirrored(at))));
    let mut columns = pivoted_factor(&mut rest, size, cx)?;
    columns.iter_mut().zip(scales.iter().cycle()).for_each(|(value, scale)| *value *= scale);
    let left = dispatch!(cx.simd, |simd| dot(simd, &rest, &rest)).sqrt();
    let semidefinite = left <= GIVEN_ROUNDING * size as f64;
    ensure!(semidefinite, Parameter, "metric_matrix must be positive semidefinite");
    columns.resize(columns.len().max(size), 0.0);
    Ok(transpose(&columns, size))
}
