//! The two traits that every model implements.

use super::{Axis, Description, Prediction, Report, Settings, Sweep, refit_each};
use crate::{Context, Examples, Features, Result, Warning};

/// Settings from which a model can be fitted.
pub trait Learner: Clone + Send + Sync {
    /// What [`Self::fit`] returns.
    type Model: Predictor;

    /// The parameters and their values.
    fn settings(&self) -> &Settings;

    /// The parameters, to set by name.
    fn settings_mut(&mut self) -> &mut Settings;

    /// Fits a model.
    fn fit(&self, data: &Examples, cx: &Context) -> Result<Self::Model>;

    /// The grid to search on this data, over the parameters that are not set. Ties go to the
    /// earliest value of the first axis, then of the second.
    fn default_grid(&self, _data: &Examples) -> Vec<Axis> {
        self.settings().default_grid_on(_data)
    }

    /// Whether its models predict probabilities.
    fn has_probabilities(&self) -> bool {
        self.settings().get("probability").is_none() || self.settings().flag("probability")
    }

    /// Gives the context's early warning if a fit of `rows` rows like `sample` will take very long.
    #[doc(hidden)]
    fn warn_if_slow(&self, _sample: &Examples, _rows: usize, _cx: &Context) {}

    /// About how many bytes a model of so many rows and classes takes to fit and to hold, apart
    /// from the rows themselves and from caches, which follow the budget.
    #[doc(hidden)]
    fn least_memory(&self, _rows: usize, _classes: usize) -> usize {
        0
    }

    /// Whether it takes categories as codes and missing values as NaN, and has no use for scaling.
    /// The workflows then prepare a table [raw](crate::prepare::Preparation::raw) for it.
    fn takes_raw_features(&self) -> bool {
        false
    }

    /// Whether it wants raw features to come with an imputed and scaled form.
    #[doc(hidden)]
    fn takes_scaled_features_too(&self) -> bool {
        false
    }

    /// Whether its models have a [`Predictor::validation`].
    #[doc(hidden)]
    fn validates_itself(&self) -> bool {
        false
    }

    /// Whether the workflows give it robust scaling and every kind of
    /// [derived feature](crate::prepare::Derive), where their options leave that open.
    #[doc(hidden)]
    fn prefers_full_preparation(&self) -> bool {
        false
    }

    /// What tells its scores in a checkpoint from those of other learners.
    #[doc(hidden)]
    fn kind(&self) -> &'static str {
        let path = std::any::type_name::<Self>();
        path.rsplit("::").next().unwrap_or(path)
    }

    /// Whether a sweep does these two candidates faster together than apart.
    fn shares_work_with(&self, _other: &Self) -> bool {
        false
    }

    /// Reports one trial for each requested (candidate, split), in any order and from any thread,
    /// until `report` breaks. A candidate's failure is in its trials, not in the result.
    ///
    /// The default refits each one; a learner overrides it only to go faster.
    fn sweep(request: &Sweep<Self>, cx: &Context, report: Report) -> Result<()> {
        refit_each(request, cx, report)
    }
}

/// A fitted model.
pub trait Predictor: Send + Sync {
    /// Predicts each row, with probabilities if the model has them.
    fn predict(&self, features: &Features, cx: &Context) -> Result<Prediction>;

    /// What the model can tell about itself.
    fn describe(&self) -> Description;

    /// What went less than right in fitting, such as a solver that did not converge.
    fn warnings(&self) -> &[Warning];

    /// What a fresh fit predicted in a cross-validation of its own. A decision rule can be tuned on
    /// that without further fits.
    #[doc(hidden)]
    fn validation(&self) -> Option<&Validation> {
        None
    }
}

/// Predictions of some training rows, by models that had not seen them.
#[doc(hidden)]
#[derive(Clone, Debug)]
pub struct Validation {
    /// Positions among the training rows.
    pub(crate) rows: Vec<usize>,
    pub(crate) prediction: Prediction,
}
