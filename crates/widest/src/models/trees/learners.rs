//! The decision tree and the random forest.

use super::parameters::{FOREST, TREE, share_growth};
use super::{Criterion, TreeModel, fit};
use crate::learn::{Axis, Report, Settings, Sweep, Value};
use crate::{Context, Examples, Learner, Result};

/// A decision tree (CART), whose splits on numbers are exact.
///
/// Use it when people must be able to read the rules.
///
/// ```
/// use widest::models::trees::DecisionTree;
/// use widest::{Context, Examples, Features, Learner};
///
/// let ages = Features::raw(vec![20.0, 30.0, f64::NAN, 50.0], 1)?;
/// let model = DecisionTree::new().fit(&Examples::classified(ages, [0, 0, 1, 1])?, &Context::new())?;
/// let rules = model.rules(&["age".into()], &[], &["no".into(), "yes".into()]).unwrap();
/// assert!(rules.to_string().ends_with("age > 40 or missing: yes (100% of 2 rows)"));
/// # Ok::<(), widest::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct DecisionTree(Settings);

/// A random forest: trees on bootstrap samples, with features drawn for each split. It sorts the
/// numbers of a column into at most 256 bins unless told otherwise.
///
/// Use it on tables that mix numbers, categories and missing values. It needs no scaling and
/// little tuning.
#[derive(Clone, Debug)]
pub struct RandomForest(Settings);

macro_rules! learner {
    ($learner:ident, $table:ident, $grid:ident; $($setters:tt)*) => {
        builders! {
            $learner, $table;
            /// The impurity that a split lowers.
            criterion("criterion": Criterion);
            /// The most splits from the root to a leaf.
            max_depth("max_depth": usize);
            /// The fewest rows that are split further.
            min_samples_split("min_samples_split": usize);
            /// The fewest rows in a leaf.
            min_samples_leaf("min_samples_leaf": usize);
            /// The least share of all weight in a leaf, up to a half.
            min_weight_fraction_leaf("min_weight_fraction_leaf": f64);
            /// The number of features that are drawn for each split.
            max_features("max_features": usize);
            /// The most leaves. The best splits are made first.
            max_leaf_nodes("max_leaf_nodes": usize);
            /// The least fall in impurity, times the node's share of all weight, that earns a split.
            min_impurity_decrease("min_impurity_decrease": f64);
            /// The impurity that each leaf must save to survive pruning.
            ccp_alpha("ccp_alpha": f64);
            $($setters)*
        }

        impl Learner for $learner {
            type Model = TreeModel;

            settings_in!(0);

            fn fit(&self, data: &Examples, cx: &Context) -> Result<TreeModel> {
                fit::fit(&self.0, data, cx)
            }

            fn default_grid(&self, data: &Examples) -> Vec<Axis> {
                let open = |axis: &Axis| axis.values.len() > 1 && !self.0.is_set(&axis.name);
                Some($grid(data)).filter(open).into_iter().collect()
            }

            fn takes_raw_features(&self) -> bool {
                true
            }

            fn shares_work_with(&self, other: &Self) -> bool {
                share_growth(&self.0, &other.0)
            }

            fn sweep(request: &Sweep<Self>, cx: &Context, report: Report) -> Result<()> {
                fit::sweep(request, cx, report)
            }
        }
    };
}

learner!(DecisionTree, TREE, pruning_grid;);

learner! {
    RandomForest, FOREST, draws_grid;
    /// The number of trees.
    n_estimators("n_estimators": usize);
    /// Whether each tree draws its own rows, with replacement.
    bootstrap("bootstrap": bool);
    /// The number of rows that each tree draws.
    max_samples("max_samples": usize);
    /// Whether to predict each training row by the trees that did not draw it.
    oob_score("oob_score": bool);
    /// The most bins that a column's numbers are sorted into.
    max_bins("max_bins": usize);
}

impl RandomForest {
    /// Splits exactly, without bins.
    pub fn exact(mut self) -> Self {
        self.0.put("max_bins", Value::None);
        self
    }
}

/// An α well below one row's share of the weight prunes nothing.
fn pruning_grid(data: &Examples) -> Axis {
    let alphas = [0.03, 0.01, 0.003, 0.001, 3e-4, 1e-4, 3e-5, 1e-5, 3e-6, 1e-6];
    let effective = alphas.into_iter().filter(|alpha| alpha * data.rows() as f64 > 0.25);
    Axis::new("ccp_alpha", effective.chain([0.0]))
}

/// The square root of the number of features, which wins ties, then half and twice that.
fn draws_grid(data: &Examples) -> Axis {
    let columns = data.features().columns().max(1);
    let mut draws = vec![columns.isqrt(), columns.isqrt().div_ceil(2)];
    draws.dedup();
    draws.extend(Some((2 * draws[0]).min(columns)).filter(|&twice| twice > draws[0]));
    Axis::new("max_features", draws)
}
