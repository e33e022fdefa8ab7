//! Nearest neighbours: the training rows that lie nearest to a row vote on its class.
//!
//! A `metric` maps rows to where distance is Euclidean or Manhattan. An `index` over the distinct
//! rows finds the nearest exactly, by a `scan` or in a `tree`, and `vote` counts them. A scan
//! skips far `cells` of narrow rows, and reads a `sketch` of wide ones.

mod cells;
mod distance;
mod duplicates;
mod index;
mod learned;
mod learner;
mod metric;
mod model;
mod projection;
mod record;
mod scan;
mod shortlist;
mod sketch;
mod sweep;
mod tree;
mod vote;

pub use learner::{Algorithm, Knn, Metric, Vote};
#[doc(hidden)]
pub use model::KnnParts;
pub use model::{KnnModel, Neighbors};
