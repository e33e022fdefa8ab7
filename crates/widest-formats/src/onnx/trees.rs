//! Trees, forests and boosted trees: in each step of a loop, every row goes one node down every tree.
//!
//! ONNX's own tree ensembles either round thresholds to single precision or have one class to a leaf.

use std::collections::HashMap;

use widest::internal::{Node, Tree};
use widest::models::boosting::BoostingModel;

use super::Answers;
use super::layers::of_scores;
use super::proto::{Element, Tensor};
use super::value::Value;

/// Above every code of a category, so that a node and a code make one key.
const CODES: i64 = 1 << 25;

/// The nodes of all trees, in one list. A leaf is its own child.
#[derive(Default)]
struct Nodes {
    roots: Vec<usize>,
    features: Vec<usize>,
    /// NaN where the node asks for a category.
    thresholds: Vec<f64>,
    /// Three for each node: where a row goes for yes, for no, and for a blank.
    children: Vec<usize>,
    /// The keys of the categories that are a yes.
    members: Vec<i64>,
    /// Each leaf's row of `shares`, which equal leaves have in common.
    answers: Vec<usize>,
    shares: Vec<f64>,
    depth: usize,
}

impl Nodes {
    fn new(trees: &[Tree], class_count: usize) -> Self {
        let (mut all, mut known) = (Self::default(), HashMap::new());
        for tree in trees {
            let (root, mut depths) = (all.features.len(), vec![0; tree.len()]);
            all.roots.push(root);
            for at in 0..tree.len() {
                let (feature, threshold, missing_left, left, right) = match tree.node(at) {
                    Node::Number { feature, threshold, missing_left, left, right } => {
                        (feature, threshold, missing_left, left, right)
                    }
                    Node::Category { feature, codes, missing_left, left, right } => {
                        let key = |&code: &u32| (root + at) as i64 * CODES + i64::from(code);
                        all.members.extend(codes.iter().map(key));
                        (feature, f64::NAN, missing_left, left, right)
                    }
                    Node::Leaf { classes, shares } => {
                        let mut row = vec![0.0; class_count];
                        classes.iter().zip(shares).for_each(|(&c, &share)| row[c as usize] = share);
                        let (bits, next) =
                            (Vec::from_iter(row.iter().map(|s| s.to_bits())), known.len());
                        let answer = *known.entry(bits).or_insert(next);
                        all.shares.extend(row.into_iter().filter(|_| answer == next));
                        all.answers.resize(root + at, 0);
                        all.answers.push(answer);
                        all.depth = all.depth.max(depths[at]);
                        (0, 0.0, true, at, at)
                    }
                };
                (depths[left], depths[right]) = (depths[at] + 1, depths[at] + 1);
                let blank = if missing_left { left } else { right };
                all.children.extend([left, right, blank].map(|child| root + child));
                all.features.push(feature);
                all.thresholds.push(threshold);
            }
        }
        all
    }
}

pub(super) fn answers<'g>(trees: &[Tree], classes: usize, x: Value<'g>) -> Answers<'g> {
    Answers::of_shares(leaf_sums(trees, classes, x) / trees.len() as f64)
}

pub(super) fn boosted<'g>(model: &BoostingModel, x: Value<'g>) -> Answers<'g> {
    let baseline = model.baseline();
    let sums = leaf_sums(model.trees(), baseline.len(), x);
    of_scores(sums + x.graph.doubles(baseline.iter().copied()), baseline.len(), true)
}

/// For each row, the sum of its leaves' values, of which each has one for each of `classes`.
fn leaf_sums<'g>(trees: &[Tree], classes: usize, x: Value<'g>) -> Value<'g> {
    let (graph, nodes) = (x.graph, Nodes::new(trees, classes));
    let (features, children) = (graph.indices(nodes.features), graph.indices(nodes.children));
    let (thresholds, members) = (graph.doubles(nodes.thresholds), nodes.members);
    let roots = graph.indices(nodes.roots) + graph.integers([0]).expand_like(x.column(0));
    let [leaves] = graph.repeat(nodes.depth.max(1), Element::Integer, [roots], |_, [node]| {
        let (value, threshold) =
            (x.gather_in_rows(features.gather(0, node)), thresholds.gather(0, node));
        let (blank, mut yes) = (value.map("IsNaN"), threshold.at_least(value));
        if !members.is_empty() {
            let code = (threshold.map("IsNaN") & !blank).choose(value, 0.0).cast(Element::Integer);
            let ones = vec![1; members.len()];
            yes = yes | (node * CODES + code).look_up(Tensor::integers(members), ones, 0).equals(1);
        }
        ([children.gather(0, node * 3 + blank.choose(2, (!yes).cast(Element::Integer)))], None)
    });
    let shape = [nodes.shares.len() / classes, classes];
    let shares = graph
        .matrix(nodes.shares, &shape)
        .gather(0, graph.indices(nodes.answers).gather(0, leaves));
    shares.reduce("ReduceSum", 1, false)
}
