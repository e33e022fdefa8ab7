//! A fitted tree or forest.

use super::grow::NodeStatistics;
use super::importances::Importances;
use super::prune::pruning_path;
use super::tree::{Node, Tree};
use super::vote::add_votes;
use crate::learn::Description;
use crate::models::shared::rows::check_width;
use crate::{Context, Features, Matrix, Prediction, Predictor, Result, Warning};

/// A fitted decision tree or random forest. A row's probabilities are the classes' shares of its
/// leaf, averaged over the trees. They are also its scores; with two classes, their difference is.
///
/// Its [description](Predictor::describe) has the array `feature_importances`. A forest's may have
/// the fact `oob_score` and the array `oob_probabilities`. A single tree's has the pruning path,
/// `ccp_alphas` and `ccp_impurities`, and an array for each property of its nodes.
#[derive(Clone, Debug)]
pub struct TreeModel {
    pub(super) trees: Vec<Tree>,
    /// For each node of a single tree. A forest has none.
    pub(super) node_statistics: Vec<NodeStatistics>,
    /// Whether each class had any weight.
    pub(super) present: Vec<bool>,
    pub(super) importances: Importances,
    pub(super) out_of_bag: Option<OutOfBag>,
    pub(super) warnings: Vec<Warning>,
}

#[derive(Clone, Debug)]
pub(super) struct OutOfBag {
    /// The accuracy, unless every tree drew every row.
    pub(super) score: Option<f64>,
    /// Zeros for a row that every tree drew.
    pub(super) probabilities: Matrix,
}

/// The answers, from the sums of so many trees' shares.
pub(super) fn prediction(mut sums: Matrix, trees: usize, present: &[bool]) -> Prediction {
    sums.values_mut().iter_mut().for_each(|sum| *sum /= trees as f64);
    Prediction::of_shares(sums, |class| present[class])
}

impl TreeModel {
    #[doc(hidden)]
    pub fn trees(&self) -> &[Tree] {
        &self.trees
    }

    /// The arrays of a single tree, named and marked at the leaves as scikit-learn's are.
    fn describe_nodes(&self, description: &mut Description) {
        let tree = &self.trees[0];
        let node_statistics = &self.node_statistics;
        let mut add = |name: &str, of: &dyn Fn(usize) -> f64| {
            description.add_array(name, &[tree.len()], (0..tree.len()).map(of).collect());
        };
        let test = |at: usize| match tree.node(at) {
            Node::Leaf { .. } => (-2.0, -2.0, false),
            Node::Number { feature, threshold, missing_left, .. } => {
                (feature as f64, threshold, missing_left)
            }
            Node::Category { feature, missing_left, .. } => {
                (feature as f64, f64::NAN, missing_left)
            }
        };
        add("children_left", &|at| tree.left(at).map_or(-1.0, |left| left as f64));
        add("children_right", &|at| tree.left(at).map_or(-1.0, |left| left as f64 + 1.0));
        add("feature", &|at| test(at).0);
        add("threshold", &|at| test(at).1);
        add("missing_go_to_left", &|at| test(at).2.into());
        add("n_node_samples", &|at| node_statistics[at].rows.into());
        add("weighted_n_node_samples", &|at| node_statistics[at].weight);
        add("impurity", &|at| node_statistics[at].impurity);
        let mut value = Matrix::zeros(tree.len(), self.present.len());
        for at in 0..tree.len() {
            let (classes, shares) = tree.shares(at);
            classes
                .iter()
                .zip(shares)
                .for_each(|(&c, &share)| value.row_mut(at)[c as usize] = share);
        }
        description.add_array("value", &[value.rows(), value.columns()], value.into_values());
        let (alphas, impurities) = pruning_path(tree, node_statistics);
        description.add_array("ccp_alphas", &[alphas.len()], alphas);
        description.add_array("ccp_impurities", &[impurities.len()], impurities);
    }
}

impl Predictor for TreeModel {
    fn predict(&self, features: &Features, cx: &Context) -> Result<Prediction> {
        check_width(features, self.importances.features)?;
        let mut sums = Matrix::zeros(features.rows(), self.present.len());
        add_votes(&self.trees, features, |_, _| true, &mut sums, cx)?;
        Ok(prediction(sums, self.trees.len(), &self.present))
    }

    fn describe(&self) -> Description {
        let mut description = Description::default();
        let trees = self.trees.iter();
        self.importances.describe(&mut description);
        if self.node_statistics.is_empty() {
            description.add_fact("trees", trees.len());
        } else {
            self.describe_nodes(&mut description);
        }
        description.add_fact("leaves", trees.clone().map(Tree::leaves).sum::<usize>());
        description.add_fact("depth", trees.map(Tree::depth).fold(0, usize::max));
        if let Some(OutOfBag { score, probabilities }) = &self.out_of_bag {
            score.iter().for_each(|&score| description.add_fact("oob_score", score));
            let shape = [probabilities.rows(), probabilities.columns()];
            description.add_array("oob_probabilities", &shape, probabilities.values().into());
        }
        description
    }

    fn warnings(&self) -> &[Warning] {
        &self.warnings
    }
}
