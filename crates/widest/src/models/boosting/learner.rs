//! The learner.

use super::BoostingModel;
use super::fit::{self, Resumption};
use super::parameters::BOOSTING;
use super::training_set::BYTES_PER_SCORE;
use crate::learn::{Report, Settings, Sweep};
use crate::{Context, Examples, Learner, Result};

/// Gradient-boosted trees: each tree takes a Newton step on the log loss of those before it.
///
/// Use it on tables that mix numbers, categories and missing values. Unless it is given a
/// [number of rounds](Self::max_iter), it chooses the rounds and a mixture of trees by the log
/// loss in a cross-validation of its own, which keeps [groups](Examples::with_groups) together.
///
/// ```
/// use widest::models::boosting::GradientBoosting;
/// use widest::{Context, Examples, Features, Learner, Predictor};
///
/// let ages = Features::raw(Vec::from_iter((0..60).map(f64::from)), 1)?;
/// let examples = Examples::classified(ages, Vec::from_iter((0..60).map(|age| age / 30)))?;
/// let cx = Context::new();
/// let model = GradientBoosting::new().fit(&examples, &cx)?;
/// assert_eq!(model.predict(&Features::raw(vec![12.0, 48.0], 1)?, &cx)?.classes, [0, 1]);
/// # Ok::<(), widest::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct GradientBoosting(Settings);

builders! {
    GradientBoosting, BOOSTING;
    /// The number of rounds.
    max_iter("max_iter": usize);
    /// Multiplies each tree's values.
    learning_rate("learning_rate": f64);
    /// The most leaves in a tree. The best splits are made first.
    max_leaf_nodes("max_leaf_nodes": usize);
    /// The most splits from the root to a leaf.
    max_depth("max_depth": usize);
    /// The fewest rows in a leaf.
    min_samples_leaf("min_samples_leaf": usize);
    /// The penalty on the square of each leaf's value.
    l2_regularization("l2_regularization": f64);
    /// The share of the features that is drawn for each split.
    max_features("max_features": f64);
    /// The share of the rows that is drawn to choose each round's splits.
    subsample("subsample": f64);
    /// Whether a split tries one random edge of each feature, and not all.
    extra_trees("extra_trees": bool);
    /// How much of the gain that chance gives a column of many categories is held against it.
    category_penalty("category_penalty": f64);
    /// Whether one tree in each round serves all classes, in place of one for each.
    shared_trees("shared_trees": bool);
    /// The most bins that a column's numbers are sorted into, up to 255.
    max_bins("max_bins": usize);
    /// For each feature, 1 if the second class's probability may only rise with it, −1 if it may
    /// only fall, and else 0.
    monotonic_cst("monotonic_cst": Vec<f64>);
    /// Whether a given number of rounds is cut short once the loss stops falling.
    early_stopping("early_stopping": bool);
    /// The share of the rows that early stopping holds out.
    validation_fraction("validation_fraction": f64);
    /// The rounds without progress after which early stopping stops.
    n_iter_no_change("n_iter_no_change": usize);
    /// The least fall in loss that early stopping counts as progress.
    tol("tol": f64);
}

impl GradientBoosting {
    /// Like `fit`, but it may add to a `previous` model, and early stopping watches the last
    /// `held_out` rows if there are any.
    #[doc(hidden)]
    pub fn resume(
        settings: &Settings,
        data: &Examples,
        previous: Option<&BoostingModel>,
        held_out: usize,
        cx: &Context,
    ) -> Result<BoostingModel> {
        let model = fit::fit(settings, data, Resumption { previous, held_out }, cx)?;
        // The first prediction is then as quick as any other.
        model.walker();
        Ok(model)
    }
}

impl Learner for GradientBoosting {
    type Model = BoostingModel;

    settings_in!(0);

    fn fit(&self, data: &Examples, cx: &Context) -> Result<BoostingModel> {
        fit::fit(&self.0, data, Resumption::default(), cx)
    }

    fn least_memory(&self, rows: usize, classes: usize) -> usize {
        BYTES_PER_SCORE * rows * if classes == 2 { 1 } else { classes }
    }

    fn takes_raw_features(&self) -> bool {
        true
    }

    fn prefers_full_preparation(&self) -> bool {
        true
    }

    fn shares_work_with(&self, other: &Self) -> bool {
        let are_counted = [self, other].iter().all(|learner| fit::rounds(&learner.0).is_some());
        are_counted && self.0.equal_except(&other.0, &["max_iter"])
    }

    fn sweep(request: &Sweep<Self>, cx: &Context, report: Report) -> Result<()> {
        fit::sweep(request, cx, report)
    }
}
