//! The frame that every model fits: learners, their settings, predictions and sweeps.

mod calibration;
mod class_weight;
mod description;
mod fingerprint;
mod forward;
mod learner;
mod memo;
mod parameter;
mod prediction;
mod progress;
mod settings;
mod split;
mod splitter;
mod sweep;
mod value;
mod vectors;

pub(crate) use crate::data::record::{Record, Stored, Tensor};
pub(crate) use calibration::{
    Coupling, LabelledScore, PairScores, calibrate_across_splits, fit_sigmoid, pairs,
};
pub(crate) use class_weight::{CLASS_WEIGHT, class_weights};
pub use description::{Array, Description, Fact};
pub(crate) use fingerprint::Fingerprint;
pub(crate) use forward::period_starts;
pub(crate) use learner::Validation;
pub use learner::{Learner, Predictor};
pub(crate) use memo::Memo;
pub(crate) use parameter::Range;
pub use parameter::{Axis, Parameter};
pub use prediction::Prediction;
pub(crate) use prediction::first_largest;
pub(crate) use progress::SharedProgress;
pub(crate) use settings::MAX_SECONDS;
pub use settings::Settings;
pub use split::Split;
pub(crate) use splitter::Scheme;
pub use splitter::Splitter;
pub use sweep::{Fold, Outcome, Report, Sweep, Trial};
pub(crate) use sweep::{Folds, refit_each, sharing_groups};
pub use value::Value;
pub(crate) use vectors::VectorLayout;
