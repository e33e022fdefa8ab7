//! From a table's columns to features: impute, encode, scale, lift and derive.
//!
//! A [`Schema`](crate::data::Schema) encodes a table once. A [`Pipeline`] is then fitted on the
//! training rows of each fold, so that no statistic of a held-out row reaches a model.

pub(crate) mod calendar;
mod codes;
mod derive;
pub(crate) mod derived;
mod lift;
mod pipeline;
mod raw;
pub(crate) mod scale;
mod shares;
mod words;

pub(crate) use codes::code_columns;
pub use derive::Derive;
pub use lift::Lift;
pub use pipeline::{Pipeline, Preparation};
pub use scale::Scale;
pub(crate) use shares::Supervision;
