//! Search and resampling for any classifier, on top of [`Learner::sweep`](crate::Learner::sweep).
//!
//! [`Search::run`] chooses parameters, [`Search::measure`] nests that choice inside outer splits to
//! estimate how well it does, and [`cross_validate`] measures a learner as it stands.

mod checkpoint;
mod contest;
mod dataset;
mod deadline;
mod decision;
mod fingerprint;
mod grid;
mod measure;
pub(crate) mod race;
mod resampled;
mod results;
mod sample;
mod search;
mod trials;

pub(crate) use checkpoint::Checkpoint;
pub use dataset::Dataset;
pub(crate) use dataset::RowLabels;
pub(crate) use deadline::{Deadline, out_of_time};
pub use decision::Threshold;
pub(crate) use decision::{Decision, Policy};
pub(crate) use fingerprint::Fingerprint;
pub(crate) use measure::Allowance;
pub use measure::cross_validate;
pub use race::Strategy;
pub(crate) use resampled::{Resampled, concatenate, method_name, training_rows, widen};
pub use results::{Candidate, HeldOut, Measurement, Parameters, Round, Tuned, Tuning};
pub use search::Search;
pub(crate) use search::{Choice, PROBABILITY};
