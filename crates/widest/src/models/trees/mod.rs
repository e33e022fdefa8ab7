//! Decision trees and random forests.
//!
//! Both [take raw features](crate::Features::raw): NaN is a missing value, and columns may be
//! [categories](crate::Features::with_categories).

mod bag;
mod bins;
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
mod record;
mod rules;
mod search;
mod sparse;
mod sparse_walk;
pub(crate) mod tree;
mod vote;

pub use learners::{DecisionTree, RandomForest};
pub use model::TreeModel;
pub use parameters::Criterion;
pub use rules::{Branch, Rules};
