//! Nearest neighbours: the training rows that lie nearest to a row vote on its class.
//!
//! A `metric` maps rows to where distance is Euclidean or Manhattan. Equal rows become one *point*
//! (`duplicates`), and an `index` finds the nearest points exactly: in a k-d `tree`, or by a
//! brute-force `scan`. The scan rules out most points by cheap lower bounds, and keeps the rest in
//! a `shortlist` to be measured. It skips far `cells` of narrow rows, and reads a low-dimensional
//! `sketch` of wide ones. `vote` turns the neighbours into the shares of the classes.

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
