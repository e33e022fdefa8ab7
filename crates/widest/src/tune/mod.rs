//! Search and resampling for any classifier, on top of [`Learner::sweep`](crate::Learner::sweep).
//!
//! [`Search::run`] chooses parameters, [`Search::measure`] nests that choice inside outer splits to
//! estimate how well it does, and [`cross_validate`] measures a learner as it stands.

// To read the code, start at `study`, which decides what to try. `choose` runs many studies side by
// side, and `measure` puts one inside each outer split. Both give their tasks to a `pool`.
mod checkpoint;
mod choose;
mod dataset;
mod deadline;
mod decision;
pub(crate) mod external;
mod grid;
mod labels;
mod leaderboard;
mod measure;
mod pace;
mod pool;
mod race;
mod resampled;
mod results;
mod scorer;
mod search;
mod study;
mod task;
mod wire;

pub(crate) use checkpoint::Checkpoint;
pub(crate) use choose::{Choice, Experiment};
pub use dataset::Dataset;
pub(crate) use dataset::FeatureSource;
pub(crate) use deadline::{Deadline, out_of_time};
pub use decision::Threshold;
pub(crate) use decision::{Decision, Policy};
pub(crate) use labels::RowLabels;
pub use measure::cross_validate;
pub(crate) use measure::{NestedRun, resample_all};
pub(crate) use pool::{Executor, Finished, Pool, Threads};
pub use race::Strategy;
pub(crate) use resampled::{Resampled, concatenate, method_name, training_rows, widen};
pub use results::{Candidate, HeldOut, Measurement, Parameters, Round, Tuned, Tuning};
pub(crate) use search::PROBABILITY;
pub use search::Search;
pub(crate) use task::Task;
pub(crate) use wire::{answer_message, read_answer};
