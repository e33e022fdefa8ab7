//! Matrix products and factorisations. Each call is sequential: callers run them side by side on
//! fixed pieces.

mod product;
mod rows;

use faer::linalg::solvers::{Llt, Solve};
use faer::{MatMut, MatRef, Side};

pub(crate) use product::{View, add_product, transpose, transpose_into};
pub(crate) use rows::{add_row, copy_row, row_dot, sparse_times_matrix};

/// The factor of a symmetric positive definite matrix.
pub(crate) struct Cholesky(Llt<f64>);

impl Cholesky {
    /// Reads the lower triangle of a matrix stored by rows. `None` if it is not positive definite.
    pub(crate) fn new(matrix: &[f64], size: usize) -> Option<Self> {
        MatRef::from_row_major_slice(matrix, size, size).llt(Side::Lower).ok().map(Self)
    }

    /// Replaces each right-hand side, stored one after another, by its solution.
    pub(crate) fn solve(&self, sides: &mut [f64]) {
        let size = self.0.L().nrows();
        let count = sides.len() / size.max(1);
        self.0.solve_in_place(MatMut::from_column_major_slice_mut(sides, size, count));
    }
}
