//! Text, SVG and HTML from the results of `widest`.
//!
//! It serves the command and the Python package. It is not a supported API, and may change in any
//! release.

mod column_weights;
mod figures;
mod findings;
mod page;
mod phrases;
pub mod text;
mod trees;

pub use page::Report;
