//! The models, one module for each family.

#[macro_use]
mod builders;

pub mod approximate;
pub mod cluster;
pub mod linear;
pub mod neighbors;
pub mod neural;
pub mod svm;
pub mod trees;
