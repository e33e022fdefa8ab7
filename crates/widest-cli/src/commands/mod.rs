//! The subcommands that work on tables. Each reads its files, calls one workflow, writes its
//! outputs and only then prints, so that a closed pipe loses no file.

mod cluster;
pub(crate) mod compare;
mod completions;
mod evaluate;
mod explain;
mod export;
mod inspect;
mod models;
mod predict;
mod score;
mod train;

pub(crate) use cluster::Cluster;
pub(crate) use compare::Compare;
pub(crate) use completions::Completions;
pub(crate) use evaluate::Evaluate;
pub(crate) use explain::Explain;
pub(crate) use export::Export;
pub(crate) use inspect::Inspect;
pub(crate) use predict::Predict;
pub(crate) use score::Score;
pub(crate) use train::Train;
