//! The parameters of trees and forests, and what they come to on some data.

use crate::Result;
use crate::error::ensure;
use crate::learn::{CLASS_WEIGHT, Parameter, Range, Settings, Value};

choices! {
    /// How the impurity of a node is measured.
    Criterion {
        /// 1 − Σ p².
        Gini = "gini",
        /// −Σ p log₂ p.
        Entropy = "entropy",
    }
}

const SHARE: Range = Range::Fraction { zero: false, one: false };

/// A table with the parameters that a tree and a forest share, between those given.
macro_rules! table {
    ([$($first:expr),*], max_features: $max_features:expr, [$($last:expr),*]) => {&[
        $($first,)*
        Parameter::new(
            "criterion",
            "the impurity that a split lowers; log_loss is entropy",
            &[Range::Words(&["gini", "entropy", "log_loss"])],
            Value::word("gini"),
        ),
        Parameter::new(
            "max_depth",
            "the most splits from the root to a leaf",
            &[Range::None, Range::Whole(1)],
            Value::None,
        ),
        Parameter::new(
            "min_samples_split",
            "the fewest rows that are split further, or their share of all",
            &[Range::Whole(2), SHARE],
            Value::Number(2.0),
        ),
        Parameter::new(
            "min_samples_leaf",
            "the fewest rows in a leaf, or their share of all",
            &[Range::Whole(1), SHARE],
            Value::Number(1.0),
        ),
        Parameter::new(
            "min_weight_fraction_leaf",
            "the least share of all weight in a leaf, up to a half",
            &[Range::Fraction { zero: true, one: false }],
            Value::Number(0.0),
        ),
        Parameter::new(
            "max_features",
            "the features drawn for each split: a number, a share, or none for all",
            &[Range::None, Range::Words(&["sqrt", "log2"]), Range::Whole(1), SHARE],
            $max_features,
        ),
        Parameter::new(
            "max_leaf_nodes",
            "the most leaves; the best splits are made first",
            &[Range::None, Range::Whole(2)],
            Value::None,
        ),
        Parameter::new(
            "min_impurity_decrease",
            "the least fall in impurity, times the node's share of all weight, that earns a split",
            &[Range::NotNegative],
            Value::Number(0.0),
        ),
        Parameter::new(
            "ccp_alpha",
            "the impurity that each leaf must save to survive pruning",
            &[Range::NotNegative],
            Value::Number(0.0),
        ),
        $($last,)*
    ]};
}

pub(super) static TREE: &[Parameter] = table!([], max_features: Value::None, [CLASS_WEIGHT]);

pub(super) static FOREST: &[Parameter] = table!(
    [Parameter::new(
        "n_estimators",
        "the number of trees",
        &[Range::Whole(1)],
        Value::Number(100.0)
    )],
    max_features: Value::word("sqrt"),
    [
        Parameter::new(
            "bootstrap",
            "whether each tree draws its own rows, with replacement",
            &[Range::Flag],
            Value::Flag(true)
        ),
        Parameter::new(
            "max_samples",
            "the rows that each tree draws: a number, a share, or none for as many as there are",
            &[Range::None, Range::Whole(1), SHARE],
            Value::None
        ),
        Parameter::new(
            "oob_score",
            "whether to predict each training row by the trees that did not draw it",
            &[Range::Flag],
            Value::Flag(false)
        ),
        Parameter::new(
            "max_bins",
            "the most bins that a column's numbers are sorted into; none splits exactly",
            &[Range::None, Range::Whole(2)],
            Value::Number(256.0)
        ),
        Parameter::new(
            "class_weight",
            "multiplies the weight of each class's rows; balanced gives every class the same \
             total, and balanced_subsample does so within each tree's rows",
            &[Range::None, Range::Words(&["balanced", "balanced_subsample"]), Range::Weights],
            Value::None
        )
    ]
);

/// What decides each node's split.
pub(super) struct GrowthSettings {
    pub(super) criterion: Criterion,
    pub(super) classes: usize,
    /// For a leaf: the fewest rows, and the least share of all weight.
    pub(super) least_rows: u32,
    pub(super) least_share: f64,
    /// The columns to try, and whether in a random order.
    pub(super) draws: usize,
    pub(super) shuffles: bool,
    pub(super) most_leaves: usize,
}

/// What only decides where a tree ends, and so can be applied to one that was grown further.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub(super) struct Limits {
    depth: u32,
    least_rows: u32,
    least_decrease: f64,
    pub(super) alpha: f64,
}

impl Limits {
    /// Whether a node may be divided.
    pub(super) fn allow(&self, depth: u32, rows: u32) -> bool {
        depth < self.depth && rows >= self.least_rows
    }

    /// Whether a split is worth making.
    pub(super) fn accept(&self, decrease: f64) -> bool {
        decrease >= self.least_decrease * (1.0 - 1e-10)
    }

    /// Limits that stop a tree only where both do.
    pub(super) fn loosest(self, other: Self) -> Self {
        Self {
            depth: self.depth.max(other.depth),
            least_rows: self.least_rows.min(other.least_rows),
            least_decrease: self.least_decrease.min(other.least_decrease),
            alpha: 0.0,
        }
    }
}

/// Whether one set of grown trees serves both settings.
pub(super) fn share_growth(a: &Settings, b: &Settings) -> bool {
    let cuts = [
        "n_estimators",
        "oob_score",
        "ccp_alpha",
        "max_depth",
        "min_samples_split",
        "min_impurity_decrease",
    ];
    // With a limit on the leaves, a branch that stops early frees them for others.
    let free = if a.optional_number("max_leaf_nodes").is_some() { 3 } else { cuts.len() };
    a.equal_except(b, &cuts[..free])
}

/// The number of trees, unless the settings are those of a single one.
pub(super) fn forest_size(settings: &Settings) -> Option<usize> {
    settings.optional_number("n_estimators").map(|trees| trees as usize)
}

pub(super) fn check(settings: &Settings) -> Result<()> {
    settings.check()?;
    let share = settings.number("min_weight_fraction_leaf");
    ensure!(share <= 0.5, Parameter, "min_weight_fraction_leaf cannot be {share}; the most is 0.5");
    let needs = settings.flag("oob_score") || settings.optional_number("max_samples").is_some();
    let reason = "oob_score and max_samples need bootstrap=true";
    ensure!(!needs || settings.flag("bootstrap"), Parameter, "{reason}");
    Ok(())
}

/// A number of rows, or a share of them rounded up.
fn rows_in(settings: &Settings, name: &str, rows: usize) -> u32 {
    let given = settings.number(name);
    (if given < 1.0 { (given * rows as f64).ceil() } else { given }) as u32
}

/// The checked settings' limits on so many rows.
pub(super) fn limits(settings: &Settings, rows: usize) -> Limits {
    Limits {
        depth: settings.optional_number("max_depth").map_or(u32::MAX, |depth| depth as u32),
        least_rows: rows_in(settings, "min_samples_split", rows),
        least_decrease: settings.number("min_impurity_decrease"),
        alpha: settings.number("ccp_alpha"),
    }
}

pub(super) fn growth(
    settings: &Settings,
    rows: usize,
    columns: usize,
    classes: usize,
) -> GrowthSettings {
    let draws = match (settings.word("max_features"), settings.optional_number("max_features")) {
        ("sqrt", _) => columns.isqrt(),
        ("log2", _) => columns.ilog2() as usize,
        (_, Some(share)) if share < 1.0 => (share * columns as f64) as usize,
        (_, given) => given.map_or(columns, |count| columns.min(count as usize)),
    };
    let leaves = settings.optional_number("max_leaf_nodes");
    GrowthSettings {
        criterion: if settings.word("criterion") == "gini" {
            Criterion::Gini
        } else {
            Criterion::Entropy
        },
        classes,
        least_rows: rows_in(settings, "min_samples_leaf", rows),
        least_share: settings.number("min_weight_fraction_leaf"),
        draws: draws.max(1),
        shuffles: draws < columns || forest_size(settings).is_some(),
        most_leaves: leaves.map_or(usize::MAX, |leaves| leaves as usize),
    }
}
