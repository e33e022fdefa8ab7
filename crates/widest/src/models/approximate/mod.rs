//! An approximate kernel SVM, whose time is linear in the rows: a linear SVM on a map of them.

mod learner;
mod map;
mod model;

pub use learner::ApproximateSvm;
pub use model::ApproximateModel;
