//! Clustering: k-means, and Gaussian mixtures by expectation maximisation.
//!
//! Both ignore the target. In a [`Prediction`](crate::Prediction), `classes` holds each row's
//! cluster, and the one column of `scores` says how well the row fits the model.

mod assignment;
mod centres;
mod checks;
mod covariance;
mod expectation;
mod kmeans;
mod kmeans_model;
mod lloyd;
mod maximisation;
mod mixture;
mod mixture_model;
mod narrow;
mod restarts;
mod seeds;
mod silhouette;
mod sums;

pub use covariance::Covariance;
pub use kmeans::{KMeans, Seeding};
pub use kmeans_model::KMeansModel;
pub use mixture::{Mixture, MixtureSeeding, MixtureStart};
pub use mixture_model::MixtureModel;
pub(crate) use silhouette::silhouettes;
