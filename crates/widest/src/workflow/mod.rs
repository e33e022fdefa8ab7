//! Whole jobs on tables. The command line and Python both call these.
//!
//! [`train`] prepares, tunes, measures and refits; [`compare`] ranks several models on the same
//! splits; a [`TableModel`] predicts, is explained and evaluated, and is saved.
//! [`cluster`] needs no labels.

mod baseline;
mod cluster;
mod compare;
mod drift;
mod encoder;
mod explain;
mod fitted;
mod idle;
mod insights;
mod job;
mod leaks;
mod limits;
mod model;
mod neighbors;
mod options;
mod outer_splits;
mod paired;
mod recipe;
pub(crate) mod remote;
mod results;
mod rows;
mod saved;
mod schedule;
mod score;
mod sketch;
mod subjects;
mod summary;
mod train;
mod trend;
mod warnings;

pub use cluster::{
    Centre, ClusterCandidate, ClusterInspection, ClusterModel, ClusterRecipe, ClusterSummary,
    Clustering, Majority, cluster,
};
pub use compare::{Contender, compare};
pub use drift::DriftMonitor;
pub use encoder::Encoder;
pub use explain::{Contribution, Driver, Effect, Explanation, Unit};
pub use insights::{Boundary, Importance, Insights, Map, Mistake, Point};
pub use job::dataset;
pub use model::TableModel;
pub use options::{Options, Resampling, Tables};
pub use recipe::Recipe;
pub use results::{
    Assessment, ColumnSummary, ColumnWeight, Comparison, DataInspection, DataSummary,
    ModelInspection, Predictions, Rule, SimplerModel, Standing, Summary, Training,
};
pub use saved::SavedModel;
pub use score::{PairedTest, ScoreOptions, Scorecard, System, score};
pub use summary::inspect;
pub use train::train;

pub use crate::tune::{Strategy, Threshold};
