//! Multilayer networks with a softmax output.

mod activation;
mod batch;
mod full_batch;
mod mlp;
mod model;
mod shape;
mod stochastic;
mod update;

pub use activation::Activation;
pub use mlp::{LearningRate, Mlp, Solver};
pub use model::MlpModel;
