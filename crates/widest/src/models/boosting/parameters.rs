//! The parameters of boosting, and what they come to on some data.

use serde::{Deserialize, Serialize};

use super::gain::LeafLimits;
use super::training_set::TrainingSet;
use crate::error::ensure;
use crate::learn::{CLASS_WEIGHT, Parameter, Range, Settings, Value};
use crate::models::trees::tree::INDEX_LIMIT;
use crate::{Features, Result};

const AUTO: Range = Range::Words(&["auto"]);
const SHARE: Range = Range::Fraction { zero: false, one: true };

/// A leaf needs this much curvature, or its Newton step could be enormous.
const LEAST_CURVATURE: f64 = 1e-3;

/// Codes are bytes, and one stands for a blank.
const MOST_BINS: usize = 255;

/// Past this many features, searching the bins takes most of the time.
const MANY_FEATURES: usize = 256;

pub(super) static BOOSTING: &[Parameter] = &[
    Parameter::new(
        "max_iter",
        "the number of rounds; auto chooses it by cross-validation",
        &[AUTO, Range::Whole(1)],
        Value::word("auto"),
    ),
    Parameter::new(
        "learning_rate",
        "multiplies each tree's values",
        &[AUTO, Range::Positive],
        Value::word("auto"),
    ),
    Parameter::new(
        "max_leaf_nodes",
        "the most leaves in a tree; auto tries small trees and large ones",
        &[AUTO, Range::None, Range::Whole(2)],
        Value::word("auto"),
    ),
    Parameter::new(
        "max_depth",
        "the most splits from the root to a leaf",
        &[Range::None, Range::Whole(1)],
        Value::None,
    ),
    Parameter::new(
        "min_samples_leaf",
        "the fewest rows in a leaf",
        &[Range::Whole(1)],
        Value::Number(3.0),
    ),
    Parameter::new(
        "l2_regularization",
        "the penalty on the square of each leaf's value",
        &[Range::NotNegative],
        Value::Number(1.0),
    ),
    Parameter::new(
        "max_features",
        "the share of the features that is drawn for each split",
        &[AUTO, SHARE],
        Value::word("auto"),
    ),
    Parameter::new(
        "subsample",
        "the share of the rows that is drawn to choose each round's splits",
        &[SHARE],
        Value::Number(0.7),
    ),
    Parameter::new(
        "extra_trees",
        "whether a split tries one random edge of each feature, and not all; auto tries both ways",
        &[AUTO, Range::Flag],
        Value::word("auto"),
    ),
    Parameter::new(
        "category_penalty",
        "how much of the gain that chance gives a column of many categories is held against it",
        &[Range::NotNegative],
        Value::Number(1.0),
    ),
    Parameter::new(
        "shared_trees",
        "whether one tree in each round serves all classes, in place of one for each",
        &[Range::Flag],
        Value::Flag(true),
    ),
    Parameter::new(
        "max_bins",
        "the most bins that a column's numbers are sorted into, up to 255",
        &[AUTO, Range::Whole(2)],
        Value::word("auto"),
    ),
    Parameter::new(
        "monotonic_cst",
        "for each feature, 1 if the second class's probability may only rise with it, -1 if it may \
         only fall, and else 0",
        &[Range::None, Range::Signs],
        Value::None,
    ),
    Parameter::new(
        "interaction_cst",
        "the features that may meet on a path from a root to a leaf",
        &[Range::None, Range::Words(&["pairwise", "no_interactions"]), Range::Sets],
        Value::None,
    ),
    Parameter::new(
        "early_stopping",
        "whether a given max_iter is cut short once the loss stops falling; auto means above \
         10,000 rows",
        &[AUTO, Range::Flag],
        Value::word("auto"),
    ),
    Parameter::new(
        "validation_fraction",
        "the rows held out for early_stopping: a share, a number, or none to watch the training loss",
        &[Range::None, Range::Fraction { zero: false, one: false }, Range::Whole(1)],
        Value::Number(0.1),
    ),
    Parameter::new(
        "n_iter_no_change",
        "the rounds without progress after which early_stopping stops",
        &[Range::Whole(1)],
        Value::Number(10.0),
    ),
    Parameter::new(
        "tol",
        "the least fall in loss that early_stopping counts as progress",
        &[Range::NotNegative],
        Value::Number(1e-7),
    ),
    CLASS_WEIGHT,
];

/// The values of the parameters that may be `auto`, in which the members of a mixture differ.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(super) struct Style {
    pub(super) leaves: usize,
    pub(super) is_random: bool,
    pub(super) column_share: f64,
    pub(super) rate: f64,
}

impl Style {
    /// For a given number of rounds.
    pub(super) const PLAIN: Self =
        Self { leaves: 31, is_random: false, column_share: 0.5, rate: 0.1 };

    /// The same, but for what the settings give a value.
    pub(super) fn overridden_by(self, settings: &Settings) -> Self {
        let is_auto = |name| settings.word(name) == "auto";
        Self {
            leaves: if is_auto("max_leaf_nodes") {
                self.leaves
            } else {
                limit(settings, "max_leaf_nodes")
            },
            is_random: if is_auto("extra_trees") {
                self.is_random
            } else {
                settings.flag("extra_trees")
            },
            column_share: settings.optional_number("max_features").unwrap_or(self.column_share),
            rate: settings.optional_number("learning_rate").unwrap_or(self.rate),
        }
    }
}

/// What decides the trees of a fit.
#[derive(Clone)]
pub(super) struct TreeSettings {
    pub(super) rate: f64,
    pub(super) most_leaves: usize,
    pub(super) most_depth: usize,
    /// In the training set's units of weight.
    pub(super) leaf: LeafLimits,
    pub(super) column_share: f32,
    pub(super) row_share: f64,
    pub(super) draws_edges: bool,
    pub(super) category_penalty: f32,
    pub(super) shares_trees: bool,
    /// Each feature's monotonic constraint, or nothing if none has one.
    pub(super) signs: Vec<i8>,
    pub(super) interactions: Interactions,
}

/// Which features may meet on a path from the root.
#[derive(Clone)]
pub(super) enum Interactions {
    Any,
    AtMost(usize),
    /// Those of one set. The features that no set has make one more.
    Within(Vec<Vec<u32>>),
}

impl Interactions {
    pub(super) fn are_limited(&self) -> bool {
        !matches!(self, Self::Any)
    }

    /// Whether a node may split on `feature`, below splits on the distinct features of `path`.
    #[inline]
    pub(super) fn allow(&self, path: &[u32], feature: u32) -> bool {
        match self {
            Self::Any => true,
            Self::AtMost(most) => path.len() < *most || path.contains(&feature),
            Self::Within(sets) => {
                let features = || path.iter().chain([&feature]);
                sets.iter().any(|set| features().all(|feature| set.contains(feature)))
                    || features().all(|feature| sets.iter().all(|set| !set.contains(feature)))
            }
        }
    }
}

impl TreeSettings {
    /// From checked settings. A row of weight `unit`, in the training set's units, counts as one.
    pub(super) fn new(settings: &Settings, style: Style, data: &TrainingSet, unit: f64) -> Self {
        let mut signs = Vec::from_iter(list(settings, "monotonic_cst").iter().map(|&s| s as i8));
        if signs.iter().all(|&sign| sign == 0) {
            signs.clear();
        }
        let sets = list(settings, "interaction_cst").split(|&number| number == 0.0);
        let sets = sets.map(|set| Vec::from_iter(set.iter().map(|&number| number as u32 - 1)));
        let sets = Vec::from_iter(sets.filter(|set| !set.is_empty()));
        Self {
            rate: style.rate,
            most_leaves: style.leaves,
            most_depth: limit(settings, "max_depth"),
            leaf: LeafLimits {
                least_rows: limit(settings, "min_samples_leaf"),
                least_curvature: (LEAST_CURVATURE * unit).max(1e-12),
                penalty: settings.number("l2_regularization") * unit,
            },
            column_share: style.column_share as f32,
            row_share: settings.number("subsample"),
            draws_edges: style.is_random,
            category_penalty: settings.number("category_penalty").min(1e9) as f32,
            shares_trees: settings.flag("shared_trees") && data.outputs() > 1,
            signs,
            interactions: match settings.word("interaction_cst") {
                "pairwise" => Interactions::AtMost(2),
                "no_interactions" => Interactions::AtMost(1),
                _ if sets.is_empty() => Interactions::Any,
                _ => Interactions::Within(sets),
            },
        }
    }

    /// A feature's monotonic constraint.
    #[inline(always)]
    pub(super) fn sign(&self, feature: u32) -> i8 {
        self.signs.get(feature as usize).copied().unwrap_or(0)
    }
}

/// A parameter's numbers, of which there may be one or none.
fn list<'a>(settings: &'a Settings, name: &str) -> &'a [f64] {
    match settings.get(name) {
        Some(Value::List(numbers)) => numbers,
        Some(Value::Number(number)) => std::slice::from_ref(number),
        _ => &[],
    }
}

/// A parameter that is a count, or none for no limit.
pub(super) fn limit(settings: &Settings, name: &str) -> usize {
    settings.optional_number(name).map_or(INDEX_LIMIT, |most| most as usize)
}

/// On few rows or many features, more bins than `auto` gives would cost time and gain nothing.
pub(super) fn most_bins(settings: &Settings, rows: usize, features: usize) -> usize {
    let most = if features > MANY_FEATURES { 64 } else { MOST_BINS };
    let auto = (2 * rows.isqrt()).clamp(64, most);
    settings.optional_number("max_bins").map_or(auto, |bins| bins as usize)
}

/// Checks the settings, and that they suit these features and so many classes.
pub(super) fn check(settings: &Settings, features: &Features, classes: usize) -> Result<()> {
    settings.check()?;
    let bins = most_bins(settings, features.rows(), features.columns());
    ensure!(bins <= MOST_BINS, Parameter, "max_bins cannot be {bins}; the most is {MOST_BINS}");
    let width = features.columns();
    let signs = list(settings, "monotonic_cst");
    ensure!(
        signs.is_empty() || signs.len() == width,
        Parameter,
        "monotonic_cst has {} values, but the data has {width} features",
        signs.len()
    );
    ensure!(
        classes == 2 || signs.iter().all(|&sign| sign == 0.0),
        Parameter,
        "monotonic constraints are not supported for multiclass classification: monotonic_cst needs \
         two classes, and the data has {classes}"
    );
    let is_ordered = |&at: &usize| signs.get(at).is_some_and(|&sign| sign != 0.0);
    ensure!(
        !features.categories().iter().any(is_ordered),
        Parameter,
        "categorical features cannot have monotonic constraints: give them 0 in monotonic_cst"
    );
    ensure!(
        list(settings, "interaction_cst").iter().all(|&number| number <= width as f64),
        Parameter,
        "interaction_cst names a feature past the data's {width}"
    );
    Ok(())
}
