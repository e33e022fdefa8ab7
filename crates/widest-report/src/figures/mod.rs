//! The figures of a report, each a whole SVG document that also stands inline in a page.

mod bars;
mod clusters;
mod confusion;
mod contour;
mod curves;
mod drivers;
mod map;
mod palette;
mod plot;
mod search;
mod svg;

pub(crate) use bars::{importance, intervals, weights};
pub(crate) use clusters::{cluster_choice, cluster_map, cluster_sizes};
pub(crate) use confusion::confusion;
pub(crate) use curves::{curves, loss_curve};
pub(crate) use drivers::{driver, driver_sizes};
pub(crate) use map::map;
pub(crate) use search::search;

/// A drawing, with the sentence that says how to read it.
#[derive(Clone, Debug, serde::Serialize)]
pub(crate) struct Figure {
    /// The stem of its file.
    pub name: &'static str,
    /// Whether it takes a row of the page to itself.
    pub wide: bool,
    /// Whether it has a mark for each of some rows of the data.
    #[serde(skip)]
    pub shows_rows: bool,
    pub svg: String,
    pub caption: String,
}

/// The widths at which figures stand three, two and one to a row.
const THIRD: f64 = 340.0;
const HALF: f64 = 520.0;
const FULL: f64 = 1064.0;
