//! Text, SVG and HTML from the results of `widest`.

mod figures;
mod page;
mod phrases;
pub mod text;
mod trees;

pub use page::Report;
