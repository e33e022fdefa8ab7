//! The command line's workflows. Results that it also prints cross as its JSON.

mod clustering;
mod comparison;
mod findings;
mod model;
mod options;
mod scorecard;
mod workers;

pub(crate) use clustering::{ClusterModel, cluster, load};
pub(crate) use comparison::{Encoder, Rule, compare, outline};
pub(crate) use findings::Findings;
pub(crate) use model::{TableModel, train};
pub(crate) use options::{Recipe, parse_size};
pub(crate) use scorecard::score;
pub(crate) use workers::run_task;
