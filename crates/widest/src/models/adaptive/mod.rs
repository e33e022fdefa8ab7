//! An SVM that learns how much each column matters, and tunes and calibrates itself.
//!
//! A fit merges repeated rows (`rows`), puts the columns on one scale (`columns`), learns their
//! weights in each fold (`weights`), chooses among a few kernels and values of C by held-out log
//! loss (`search`), and turns the winner's scores into probabilities (`calibration`).

mod calibration;
pub(crate) mod columns;
mod fit;
mod learner;
pub(crate) mod machine;
mod model;
mod rows;
mod search;
mod weights;

pub(crate) use fit::AdaptiveFit;
pub use learner::AdaptiveSvm;
pub use model::AdaptiveModel;
