//! Classification, from a labelled table to a tuned model and an honest measure of it.
//!
//! A [`Learner`] holds settings, and [`Learner::fit`] turns [`Examples`] into a [`Predictor`].
//! Cross-validation and search are callers of [`Learner::sweep`], where a learner shares work
//! between candidates.
//!
//! ```
//! use widest::models::svm::{Kernel, Svm};
//! use widest::{Context, Examples, Features, Learner, Predictor};
//!
//! // The corners of a square, with opposite ones in the same class.
//! let corners = Features::dense(vec![0.0, 0.0, 0.0, 1.0, 1.0, 0.0, 1.0, 1.0], 2)?;
//! let (examples, cx) = (Examples::classified(corners, [0, 1, 1, 0])?, Context::new());
//! let model = Svm::new().kernel(Kernel::rbf(1.0)).c(10.0).fit(&examples, &cx)?;
//!
//! let rows = Features::dense(vec![0.1, 0.9, 0.9, 0.9], 2)?;
//! assert_eq!(model.predict(&rows, &cx)?.classes, [1, 0]);
//! # Ok::<(), widest::Error>(())
//! ```
//!
//! For a table of named columns, [`workflow::train`] prepares, tunes, measures and refits in one
//! call. The crate `widest-formats` reads tables from files.

pub mod catalog;
mod compute;
pub mod data;
mod error;
pub mod evaluate;
mod kernel;
pub mod learn;
pub mod models;
pub mod prepare;
mod store;
pub mod tune;
mod wording;
pub mod workflow;

pub use compute::{Cancel, Context, Progress};
pub use data::{Examples, Features, Matrix};
pub use error::{Error, Result, Warning, WarningKind};
pub use learn::{Learner, Prediction, Predictor};

/// What the sibling crates need and users do not. It may change in any release.
#[doc(hidden)]
pub mod internal {
    pub use crate::data::builder::ColumnBuilder;
    pub use crate::data::cell::{is_missing, number};
    pub use crate::data::class_limit::check_class_count;
    pub use crate::data::date::{FIRST_SHORT_YEAR, MONTHS};
    pub use crate::data::formatted::{DecimalMarks, formatted_number};
    pub use crate::data::lines::Lines;
    pub use crate::data::missing::MissingWords;
    pub use crate::data::numeral::Numeral;
    pub use crate::data::schema::{NO_DATES, WORD_ENDS, category_codes, pooled_positions};
    pub use crate::data::table::{Origin, name_key};
    pub use crate::error::merge_warnings;
    pub use crate::models::adaptive::columns::Curve;
    pub use crate::models::adaptive::machine::Machine as AdaptiveMachine;
    pub use crate::models::trees::tree::{Node, Tree};
    pub use crate::prepare::calendar::DatePart;
    pub use crate::prepare::derived::{Key, LookUp};
    pub use crate::prepare::scale::ROBUST_LIMIT;
    pub use crate::store::{Destination, write_atomically};
    pub use crate::tune::external::{ExternalBatch, ExternalRace, GridPosition, work_units};
    pub use crate::wording::{counted, did_you_mean, listed, quoted};
    pub use crate::workflow::remote::{Workers, compare_on, run_task, train_on};

    /// Calls `work` on each item, in parallel on the context's threads.
    pub fn for_each<T: Send>(cx: &crate::Context, items: &mut [T], work: impl Fn(&mut T) + Sync) {
        cx.for_each_chunk(items, 1, |_, one| work(&mut one[0]));
    }
}
