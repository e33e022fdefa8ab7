//! The command line's workflows. Results that it also prints cross as its JSON.

mod comparison;
mod findings;
mod model;
mod options;

pub(crate) use comparison::{Encoder, compare, outline};
pub(crate) use findings::Findings;
pub(crate) use model::{TableModel, train};
pub(crate) use options::Recipe;
