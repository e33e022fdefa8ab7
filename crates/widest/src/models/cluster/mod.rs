//! Clustering: k-means, and Gaussian mixtures by expectation maximisation.
//!
//! Both ignore the target. In a [`Prediction`](crate::Prediction), `classes` holds each row's
//! cluster, and the one column of `scores` says how well the row fits the model.

/// Typed setters for a learner that has `settings` beside a start.
macro_rules! setters {
    ($($(#[$doc:meta])+ $method:ident($name:literal: $value:ty);)+) => {$(
        $(#[$doc])+
        pub fn $method(mut self, value: $value) -> Self {
            self.settings.put($name, value);
            self
        }
    )+};
}

mod assignment;
mod centres;
mod covariance;
mod expectation;
mod kmeans;
mod lloyd;
mod maximisation;
mod mixture;
mod mixture_model;
mod seeds;
mod silhouette;
mod sums;

pub use covariance::Covariance;
pub use kmeans::{KMeans, KMeansModel, Seeding};
pub use mixture::{Mixture, MixtureStart};
pub use mixture_model::MixtureModel;
pub(crate) use silhouette::silhouettes;

use crate::error::ensure;
use crate::learn::{Axis, Record, Settings};
use crate::wording::counted;
use crate::{Context, Examples, Features, Matrix, Result, Warning, WarningKind};

/// A centre's number must be exact in `f32`.
const MOST_CLUSTERS: usize = 1 << 24;

/// Each row's weight, once it is known that the rows can make `count` clusters.
fn checked_weights(data: &Examples, name: &str, count: usize) -> Result<Vec<f64>> {
    ensure!(!data.features().is_gram(), Input, "clustering needs features, not a kernel matrix");
    data.features().check_plain()?;
    ensure!(data.features().columns() > 0, Input, "the data has no feature columns");
    let rows = counted(data.rows(), "row");
    ensure!(count <= data.rows(), Input, "{name} is {count}, but the data has only {rows}");
    ensure!(count <= MOST_CLUSTERS, Parameter, "{name} is {count}; the limit is {MOST_CLUSTERS}");
    let weights = Vec::from_iter((0..data.rows()).map(|row| data.weight(row)));
    let total: f64 = weights.iter().sum();
    ensure!(total.is_finite(), Input, "the weights are too large to add up; scale them down");
    Ok(weights)
}

/// Checks a point for each cluster that the user gave.
fn check_start(what: &str, start: &Matrix, count: usize, width: usize) -> Result<()> {
    let (rows, columns) = (start.rows(), start.columns());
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

fn check_width(features: &Features, width: usize) -> Result<()> {
    features.check_plain()?;
    let found = features.columns();
    ensure!(
        found == width || (features.is_sparse() && found > width),
        Input,
        "the data has {found} features, but the model was fitted on {width}"
    );
    Ok(())
}

/// `sizes` holds each cluster's weight.
fn empty_clusters(sizes: &[f64]) -> Option<Warning> {
    let (count, filled) = (sizes.len(), sizes.iter().filter(|&&size| size > 0.0).count());
    (filled < count).then(|| {
        let message = format!(
            "only {filled} of the {count} clusters have rows, as when the data has fewer distinct \
             rows than clusters; ask for fewer"
        );
        Warning::new(WarningKind::Convergence, message)
    })
}

/// The default numbers of clusters that are below the number of rows.
fn counts_grid(settings: &Settings, data: &Examples) -> Vec<Axis> {
    let mut axes = settings.default_grid();
    for axis in &mut axes {
        let fewer = axis.values.partition_point(|k| k.as_number() < Some(data.rows() as f64));
        axis.values.truncate(fewer.max(1));
        axis.grows = false;
    }
    axes
}

/// The result of the start with the least cost, the earliest among equals. Starts run side by side
/// where one, of `pieces` parallel pieces, would leave threads idle.
fn best_start<R: Send>(
    starts: usize,
    pieces: usize,
    cx: &Context,
    run: impl Fn(usize, &Context) -> Result<(f64, R)> + Sync,
) -> Result<R> {
    let together = if pieces < 4 * cx.threads() { cx.threads() } else { 1 };
    let share = |index: usize| index as f64 / starts as f64;
    let one = |index: usize| run(index, &cx.part(share(index), share(index + 1)));
    let search = || {
        let mut best: Option<(f64, R)> = None;
        for first in (0..starts).step_by(together) {
            for found in cx.map(together.min(starts - first), |at| one(first + at)) {
                // The margin keeps rounding from choosing between two numberings of one result.
                let (cost, result) = found?;
                if best.as_ref().is_none_or(|(least, _)| cost < least - 1e-12 * least.abs()) {
                    best = Some((cost, result));
                }
            }
        }
        Ok(best.expect("n_init is at least 1").1)
    };
    if pieces > 1 { cx.install(search) } else { search() }
}

/// A stored point for each of `count` clusters.
fn stored_points(record: &mut Record, name: &str, count: usize) -> Result<Matrix> {
    let values: Vec<f64> = record.take_array(name)?;
    let whole = count > 0 && !values.is_empty() && values.len().is_multiple_of(count);
    let usable = whole && values.iter().all(|value| value.is_finite());
    ensure!(usable, Model, "its array '{name}' needs a finite point for each cluster");
    Matrix::new(count, values.len() / count, values)
}
