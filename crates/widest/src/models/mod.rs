//! The models, one module for each family.
//!
//! A learner's setters are named as its parameters, which are scikit-learn's where that has them.
//! They cannot fail: [`fit`](crate::Learner::fit) checks the values.
//! [`settings_mut`](crate::Learner::settings_mut) sets any parameter by name.

#[macro_use]
mod builders;

pub mod adaptive;
pub mod approximate;
pub mod auto;
pub mod boosting;
pub mod cluster;
pub mod linear;
pub mod neighbors;
pub mod neural;
mod shared;
pub mod svm;
pub mod trees;

pub(crate) use shared::principal::PrincipalComponents;
