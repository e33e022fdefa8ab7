//! Decision trees and random forests.
//!
//! Both [take raw features](crate::Features::raw): NaN is a missing value, and columns may be
//! [categories](crate::Features::with_categories).

mod bag;
pub(super) mod bins;
mod categories;
mod columns;
mod fit;
mod gain;
mod grow;
pub(super) mod importances;
mod learners;
mod model;
mod parameters;
mod prune;
pub(super) mod record;
mod rules;
mod search;
mod sparse;
mod sparse_walk;
pub(crate) mod tree;
pub(super) mod vote;

pub use learners::{DecisionTree, RandomForest};
pub use model::TreeModel;
pub use parameters::Criterion;
pub use rules::{Branch, Rules};
