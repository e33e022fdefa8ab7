//! Search and resampling for any classifier, on top of [`Learner::sweep`](crate::Learner::sweep).
//!
//! [`Search::run`] chooses parameters, [`Search::measure`] nests that choice inside outer splits to
//! estimate how well it does, and [`cross_validate`] measures a learner as it stands.

mod dataset;
mod decision;
mod grid;
mod measure;
mod results;
mod search;

pub use dataset::Dataset;
pub(crate) use dataset::Labels;
pub use decision::Threshold;
pub(crate) use decision::{Decision, Policy};
pub use measure::cross_validate;
pub(crate) use measure::{Resampled, concatenate, method_name, training_rows, widen};
pub use results::{Candidate, HeldOut, Measurement, Parameters, Tuned, Tuning};
pub use search::Search;
pub(crate) use search::{Choice, PROBABILITY, four_digits};
