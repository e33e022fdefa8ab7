//! Models whose scores are linear in the features.

mod curvature;
mod dense;
mod design;
mod dual;
pub(super) mod labels;
pub(super) mod layer;
mod logistic;
pub(super) mod loss;
mod model;
mod path;
mod plan;
mod primal;
mod sparse;
mod svm;

pub use logistic::Logistic;
pub use model::LinearModel;
pub use svm::{LinearSvm, MarginLoss, Penalty};
