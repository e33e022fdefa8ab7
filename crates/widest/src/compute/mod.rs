//! Threads, memory, randomness and SIMD: what every model computes with.

pub(crate) mod aligned;
pub(crate) mod bytes;
pub(crate) mod cholesky;
mod context;
pub(crate) mod exponential;
mod lazy;
pub(crate) mod linalg;
mod memory;
mod order;
mod parallel;
pub(crate) mod prefetch;
pub(crate) mod quasi_newton;
pub(crate) mod random;
pub(crate) mod simd;
mod team;
pub(crate) mod vector;

pub use context::{Cancel, Context, Progress};
pub(crate) use lazy::Lazy;
pub(crate) use memory::Reservation;
pub(crate) use order::Order;
pub(crate) use parallel::{for_each_chunk_on, lock, piece_length};
