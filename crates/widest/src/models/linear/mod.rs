//! Models whose scores are linear in the features.

mod curvature;
pub(super) mod dense;
pub(super) mod design;
mod dual;
pub(super) mod labels;
pub(super) mod layer;
mod logistic;
pub(super) mod loss;
mod model;
pub(super) mod path;
mod perceptron;
pub(super) mod plan;
pub(super) mod plateau;
mod primal;
mod rows;
mod sparse;
mod svm;
pub(super) mod sweep;

pub use logistic::Logistic;
pub use model::LinearModel;
pub use perceptron::{Perceptron, Start};
pub use svm::{LinearSvm, MarginLoss, Penalty};
