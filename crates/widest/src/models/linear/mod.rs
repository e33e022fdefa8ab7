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
mod perceptron;
mod plan;
pub(super) mod plateau;
mod primal;
mod sparse;
mod svm;

pub use logistic::Logistic;
pub use model::LinearModel;
pub use perceptron::{Perceptron, Start};
pub use svm::{LinearSvm, MarginLoss, Penalty};
