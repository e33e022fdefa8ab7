//! Which members are tried, and how hard. It follows the table's size and types, never the clock.

use super::Effort;
use crate::Examples;
use crate::models::adaptive::AdaptiveSvm;
use crate::models::boosting::TreeStyle;
use crate::models::linear::Logistic;
use crate::models::neural::Mlp;

/// An SVM has a machine for each pair of classes, which takes too long past this many.
const MOST_SVM_CLASSES: usize = 40;

/// With more classes, one style of tree is slow enough.
const MANY_CLASSES: usize = 100;

/// Networks are tried on up to this many rows and features.
const MOST_NETWORK_ROWS: usize = 100_000;
const MOST_NETWORK_FEATURES: usize = 2_000;

/// The values of C for logistic regression. Sparse rows are short, and need larger ones.
const COSTS: [f64; 4] = [0.02, 0.2, 2.0, 20.0];
const SPARSE_FACTOR: f64 = 10.0;

pub(super) struct Portfolio {
    /// The number of folds, and the held-out rows after which no more of them are run.
    pub(super) folds: (usize, usize),
    pub(super) trees: &'static [TreeStyle],
    /// Multiplies the trees' learning rate.
    pub(super) pace: f64,
    pub(super) svm: Option<AdaptiveSvm>,
    /// The candidates of each of these members, of which there may be none.
    pub(super) logistic: Vec<Logistic>,
    pub(super) networks: Vec<Mlp>,
}

impl Portfolio {
    /// For so many `rows` with weight, in so many `classes`.
    pub(super) fn new(effort: Effort, data: &Examples, rows: usize, classes: usize) -> Self {
        let scaled = data.features().scaled();
        let is_plain = scaled.check_plain().is_ok();
        let (folds, pace) = match effort {
            Effort::Quick => ((3, 1_500), 2.0),
            Effort::Normal => ((4, 3_000), 1.0),
            Effort::Thorough => ((8, 10_000), 0.5),
        };
        let trees: &[TreeStyle] =
            match (TreeStyle::suited_to(rows, data.features().columns()), effort) {
                ([_], _) | (_, Effort::Quick) => &[TreeStyle::Greedy],
                _ if classes > MANY_CLASSES => &[TreeStyle::Greedy],
                (_, Effort::Normal) => &[TreeStyle::Large, TreeStyle::Greedy],
                (all, Effort::Thorough) => all,
            };

        // With the most rows that it is tried on.
        let svm = AdaptiveSvm::new();
        let (svm, most) = match effort {
            Effort::Quick => (svm.weight_power(0.5).width(2.0).tol(1e-2), 10_000),
            Effort::Normal => (svm.max_exact_rows(25_000), 200_000),
            Effort::Thorough => (svm.max_exact_rows(60_000), 1_000_000),
        };
        let has_svm = is_plain && rows <= most && classes <= MOST_SVM_CLASSES;

        let unit = if scaled.is_sparse() { SPARSE_FACTOR } else { 1.0 } / data.weight_unit();
        let logistic = COSTS.iter().filter(|_| is_plain).map(|c| Logistic::new().c(c * unit));
        let has_network = is_plain
            && effort == Effort::Thorough
            && rows <= MOST_NETWORK_ROWS
            && scaled.columns() <= MOST_NETWORK_FEATURES;
        let network = |alpha: &f64| Mlp::new().alpha(alpha * data.weight_unit()).tol(1e-3);
        Self {
            folds,
            trees,
            pace,
            svm: has_svm.then_some(svm),
            logistic: logistic.collect(),
            networks: [1.0, 0.1].iter().filter(|_| has_network).map(network).collect(),
        }
    }
}
