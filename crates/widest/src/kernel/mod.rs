//! Kernel functions, and the engine that evaluates them in blocks.
//!
//! A [`Space`] decides how rows are laid out, and gives each column in use a *slot*.
//! [`Points`](points::Points) are rows in that layout. [`Panels`](panels::Panels) are points packed
//! as in a matrix product, one to a SIMD *lane*. The one primitive, in `tiles`, computes the kernel
//! between some points and some panels. [`KernelMatrix`] serves the solver with it, and
//! [`Expansion`] serves prediction.

mod block;
mod cache;
mod cancellation;
mod columns;
mod distances;
mod expansion;
mod function;
mod indicators;
mod landmarks;
mod matrix;
mod mercer;
mod panels;
mod points;
mod products;
mod radial;
mod rows;
mod space;
#[cfg(test)]
mod tests;
mod tiles;

pub(crate) use block::KernelBlock;
pub(crate) use columns::UsedColumns;
pub(crate) use distances::{ConvertedRows, Distances, PackedRows};
pub(crate) use expansion::{Expansion, Terms};
pub use function::{CustomKernel, Kernel};
pub(crate) use landmarks::Landmarks;
pub(crate) use matrix::{FINISH_COST, KernelMatrix, KernelSource};
pub(crate) use mercer::mercer_violation;
pub(crate) use rows::{ROW_PADDING, RowReader, RowValues};
pub(crate) use space::Space;
