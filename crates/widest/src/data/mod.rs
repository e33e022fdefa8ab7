//! What learners read: tables, numeric features, and examples with their targets.

pub(crate) mod builder;
pub(crate) mod cell;
pub(crate) mod class_limit;
mod classes;
pub(crate) mod column;
pub(crate) mod date;
mod declared;
mod duration;
mod examples;
mod features;
pub(crate) mod formatted;
mod labels;
pub(crate) mod lines;
mod matrix;
pub(crate) mod missing;
mod numbers;
pub(crate) mod numeral;
pub(crate) mod record;
pub(crate) mod schema;
pub(crate) mod table;

pub use classes::Classes;
pub use column::{Column, ValueType};
pub use date::DateOrder;
pub(crate) use examples::pick;
pub use examples::{Examples, Target};
pub use features::{Features, Row};
pub use labels::Labels;
pub use matrix::Matrix;
pub(crate) use schema::{Cells, Kind, PooledColumn, groups_in, weights_in, without_unlabelled};
pub use schema::{Encoded, Field, Reason, Role, Roles, Schema};
pub use table::Table;
