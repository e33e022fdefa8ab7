//! What both kinds of clustering ask of their data, their settings and their stored points.

use crate::error::ensure;
use crate::learn::{Axis, Record, Settings};
use crate::wording::counted;
use crate::{Examples, Matrix, Result, Warning, WarningKind};

/// A centre's number must be exact in `f32`.
pub(super) const MOST_CLUSTERS: usize = 1 << 24;

/// Each row's weight, once it is known that the rows can make `count` clusters.
pub(super) fn checked_weights(data: &Examples, name: &str, count: usize) -> Result<Vec<f64>> {
    ensure!(!data.features().is_gram(), Input, "clustering needs features, not a kernel matrix");
    data.features().check_plain()?;
    ensure!(data.features().columns() > 0, Input, "the data has no feature columns");
    let rows = counted(data.rows(), "row");
    ensure!(count <= data.rows(), Input, "{name} is {count}, but the data has only {rows}");
    ensure!(count <= MOST_CLUSTERS, Parameter, "{name} is {count}; the limit is {MOST_CLUSTERS}");
    let weights = Vec::from_iter((0..data.rows()).map(|row| data.weight(row)));
    let total: f64 = weights.iter().sum();
    ensure!(total.is_finite(), Input, "the weights are too large to add up; scale them down");
    ensure!(total > 0.0, Input, "all weights are zero");
    Ok(weights)
}

/// Checks a point for each cluster that the user gave.
pub(super) fn check_start(what: &str, start: &Matrix, count: usize, width: usize) -> Result<()> {
    let rows = start.rows();
    let columns = start.columns();
    ensure!(
        (rows, columns) == (count, width),
        Parameter,
        "the starting {what} are {rows} × {columns}, but there are {count} clusters of {width} \
         features"
    );
    let finite = start.values().iter().all(|value| value.is_finite());
    ensure!(finite, Parameter, "the starting {what} must be finite");
    Ok(())
}

/// `sizes` holds each cluster's weight.
pub(super) fn empty_clusters(sizes: &[f64]) -> Option<Warning> {
    let count = sizes.len();
    let filled = sizes.iter().filter(|&&size| size > 0.0).count();
    (filled < count).then(|| {
        let message = format!(
            "only {filled} of the {count} clusters have rows, as when the data has fewer distinct \
             rows than clusters; ask for fewer"
        );
        Warning::new(WarningKind::Convergence, message)
    })
}

/// The default numbers of clusters that are below the number of rows.
pub(super) fn counts_grid(settings: &Settings, data: &Examples) -> Vec<Axis> {
    let mut axes = settings.default_grid();
    for axis in &mut axes {
        let fewer = axis.values.partition_point(|k| k.as_number() < Some(data.rows() as f64));
        axis.values.truncate(fewer.max(1));
        axis.grows = false;
    }
    axes
}

/// A stored point for each of `count` clusters.
pub(super) fn stored_points(record: &mut Record, name: &str, count: usize) -> Result<Matrix> {
    let values: Vec<f64> = record.take_array(name)?;
    let whole = count > 0 && !values.is_empty() && values.len().is_multiple_of(count);
    let usable = whole && values.iter().all(|value| value.is_finite());
    ensure!(usable, Model, "its array '{name}' needs a finite point for each cluster");
    Matrix::new(count, values.len() / count, values)
}

pub(super) fn are_shares(shares: &[f64]) -> bool {
    shares.iter().all(|&share| share >= 0.0) && (shares.iter().sum::<f64>() - 1.0).abs() < 1e-6
}
