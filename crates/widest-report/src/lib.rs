//! Text, SVG and HTML from the results of `widest`.

mod figures;
mod page;
mod phrases;

pub use page::Report;
