//! Gradient-boosted trees on histograms.
//!
//! They [take raw features](crate::Features::raw): NaN is a missing value, and columns may be
//! [categories](crate::Features::with_categories).

// From the data up: `columns` and `panels` code it, `packing` and `histogram` sum gradients over
// it, `gain`, `search` and `categories` find splits, `grow` makes a tree and `booster` a round.
// `fit` runs a given number of rounds. `styles` chooses the number, and `automatic` mixes styles.
mod automatic;
mod booster;
mod categories;
mod columns;
mod fit;
mod gain;
mod grow;
mod histogram;
mod learner;
mod loss;
mod model;
mod packing;
mod panels;
mod parameters;
mod row_set;
mod search;
mod styles;
mod training_set;
mod walk;

pub use learner::GradientBoosting;
pub use model::BoostingModel;
pub(crate) use styles::{Styles, TreeStyle};
