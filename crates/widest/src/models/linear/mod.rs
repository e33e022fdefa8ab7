//! Models whose scores are linear in the features.

mod dense;
mod design;
mod dual;
mod logistic;
mod model;
mod path;
mod perceptron;
mod preconditioner;
mod primal;
mod rows;
mod sparse;
mod spec;
mod svm;
mod sweep;

pub use logistic::Logistic;
pub use model::LinearModel;
pub use perceptron::{Perceptron, Start};
pub use svm::{LinearSvm, MarginLoss, Penalty};

// For a family that fits a linear model to columns of its own making.
pub(super) use self::{
    dense::{BLOCK, Fill},
    design::{Design, SINGLE_FROM},
    path::{LinearInBasis, Penalised, PrimalOrDual, fit},
    spec::{FitSpec, Intercept, LossKind, MAX_ITER, TOL},
    sweep::sweep,
};
