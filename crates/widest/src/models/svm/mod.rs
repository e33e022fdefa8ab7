//! Support vector machines: five formulations on one solver.
//!
//! ```
//! use widest::models::svm::{Kernel, Svm};
//! use widest::{Context, Examples, Features, Learner, Predictor};
//!
//! let cx = Context::new();
//! let examples = Examples::classified(Features::dense(vec![0.0, 1.0, 3.0, 4.0], 1)?, [0, 0, 1, 1])?;
//! let model = Svm::new().kernel(Kernel::rbf(0.5)).c(8.0).fit(&examples, &cx)?;
//! assert_eq!(model.predict(&Features::dense(vec![0.5, 3.5], 1)?, &cx)?.classes, [0, 1]);
//! # Ok::<(), widest::Error>(())
//! ```

mod decision;
mod describe;
mod fit;
pub(crate) mod forecast;
mod formulation;
mod learners;
mod machine;
mod model;
mod parameters;
mod parts;
mod path;
mod probability;
mod record;
mod scoring;
mod solver;
mod sweep;

pub use formulation::Formulation;
pub use learners::{DualSolver, NuSvm, NuSvr, OneClassSvm, Svm, Svr};
use machine::Machine;
pub use model::SvmModel;
pub use parts::SvmParts;

pub use crate::kernel::{CustomKernel, Kernel};
