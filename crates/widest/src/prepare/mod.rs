//! From a table's columns to features: impute, encode, scale and lift.
//!
//! A [`Schema`](crate::data::Schema) encodes a table once. A [`Pipeline`] is then fitted on the
//! training rows of each fold, so that no statistic of a held-out row reaches a model.

mod lift;
mod pipeline;
mod raw;
mod scale;
mod words;

pub use lift::Lift;
pub use pipeline::{Pipeline, Preparation};
pub use scale::Scale;
