//! A blend of the models that suit a table.
//!
//! A fit chooses a few members by the table's size (`portfolio`), cross-validates them on the same
//! folds (`members`), weighs them by their predictions of the held-out rows (`blend`), and fits
//! those that have weight to all rows (`fit`).

mod blend;
mod fit;
mod learner;
mod members;
mod model;
mod portfolio;

pub use learner::{Auto, Effort};
#[doc(hidden)]
pub use model::Part;
pub use model::{AutoModel, Member};
