//! What learners read: tables, numeric features, and examples with their targets.

mod classes;
mod examples;
mod features;
mod matrix;

pub use classes::Classes;
pub use examples::{Examples, Target};
pub use features::{Features, Row};
pub use matrix::Matrix;
