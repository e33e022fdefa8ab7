//! Matrix products. Each call is sequential: callers run them side by side on fixed pieces.

mod product;
mod rows;

pub(crate) use product::{View, add_product, transpose, transpose_into};
pub(crate) use rows::{add_row, copy_row, copy_rows, row_dot, sparse_times_matrix};
