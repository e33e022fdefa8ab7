//! Tests of the library through its public interface.

mod evaluate;
mod linear;
mod score;
