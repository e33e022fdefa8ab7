//! The blend's settings.

use std::sync::Arc;

use super::{AutoModel, fit};
use crate::learn::{CLASS_WEIGHT, MAX_SECONDS, Memo, Parameter, Range, Settings, Value};
use crate::models::boosting::GradientBoosting;
use crate::{Context, Examples, Learner, Result};

choices! {
    /// How much time [`Auto`] spends on a better model.
    Effort {
        /// Fewer members, and fewer rounds.
        Quick = "quick",
        /// The default.
        Normal = "normal",
        /// More members, folds and rounds.
        Thorough = "thorough",
    }
}

static PARAMETERS: &[Parameter] = &[
    Parameter::new(
        "effort",
        "trades time for quality",
        &[Range::Words(Effort::NAMES)],
        Value::word("normal"),
    ),
    Parameter::new(
        MAX_SECONDS,
        "ends each fit after about this long, with the members that are ready",
        &[Range::None, Range::NotNegative],
        Value::None,
    ),
    CLASS_WEIGHT,
];

/// A blend of boosted trees, the adaptive SVM and logistic regression, weighted by their log loss
/// in a cross-validation. Use it when you want the best model for a table, of whatever family.
///
/// [`workflow::train`](crate::workflow::train) gives each member the preparation that suits it.
/// Called directly, all members get the same features, and only the trees take
/// [raw](crate::Features::raw) ones.
///
/// ```
/// use widest::models::auto::Auto;
/// use widest::{Context, Examples, Features, Learner, Predictor};
///
/// let sizes = Features::dense(Vec::from_iter((0..60).map(|size| f64::from(size) / 30.0)), 1)?;
/// let examples = Examples::classified(sizes, Vec::from_iter((0..60).map(|size| size / 30)))?;
/// let cx = Context::new();
/// let model = Auto::new().fit(&examples, &cx)?;
/// assert_eq!(model.predict(&Features::dense(vec![0.4, 1.6], 1)?, &cx)?.classes, [0, 1]);
/// # Ok::<(), widest::Error>(())
/// ```
#[derive(Clone)]
pub struct Auto {
    settings: Settings,
    /// Keeps each member's validation, for a fit that is run again.
    pub(crate) memo: Option<Arc<dyn Memo>>,
}

constructor!(Auto, Self { settings: Settings::new(PARAMETERS), memo: None });

impl Auto {
    setters! {
        /// Trades time for quality.
        effort("effort": Effort);
        /// Ends the fit after about this long, with the members that are ready.
        max_seconds("max_seconds": f64);
    }
    class_weight_setters!();
}

impl std::fmt::Debug for Auto {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("Auto").field(&self.settings).finish()
    }
}

impl Learner for Auto {
    type Model = AutoModel;

    settings_in!(settings);

    fn fit(&self, data: &Examples, cx: &Context) -> Result<AutoModel> {
        self.settings.check()?;
        cx.check()?;
        fit::fit(&self.settings, self.memo.as_deref(), data, cx)
    }

    fn least_memory(&self, rows: usize, classes: usize) -> usize {
        GradientBoosting::new().least_memory(rows, classes)
    }

    fn takes_raw_features(&self) -> bool {
        true
    }

    fn takes_scaled_features_too(&self) -> bool {
        true
    }

    fn validates_itself(&self) -> bool {
        true
    }

    fn prefers_full_preparation(&self) -> bool {
        true
    }
}
