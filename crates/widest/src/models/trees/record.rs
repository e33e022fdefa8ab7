//! Trees in a model file.
//!
//! The nodes of one tree after another stand in level order, from which their children follow. No
//! file can therefore hold a cycle, or a child that does not exist.

use super::grow::NodeStatistics;
use super::importances::Importances;
use super::model::{OutOfBag, TreeModel};
use super::tree::{Condition, INDEX_LIMIT, Node, SplitRule, Tree};
use crate::error::ensure;
use crate::learn::{Record, Stored};
use crate::{Error, Matrix, Result};

/// Any other node is its feature above three flags.
const LEAF: u32 = u32::MAX;

#[derive(Default)]
pub(crate) struct StoredNodes {
    nodes: Vec<u32>,
    /// One for each test of a number.
    thresholds: Vec<f64>,
    /// For each test of a category, the number of its codes and then the codes.
    sets: Vec<u32>,
    /// For each leaf, and each node of a single tree, the number of its classes and then those.
    classes: Vec<u32>,
    shares: Vec<f64>,
}

fn put_list(lists: &mut Vec<u32>, list: &[u32]) {
    lists.push(list.len() as u32);
    lists.extend(list);
}

/// Takes a list, which must rise, off the front.
fn take_list<'a>(lists: &mut &'a [u32]) -> Option<&'a [u32]> {
    let length = *lists.split_off_first()? as usize;
    lists.split_off(..length).filter(|list| list.is_sorted_by(|a, b| a < b))
}

impl StoredNodes {
    pub(crate) fn of(trees: &[Tree]) -> Self {
        let mut nodes = Self::default();
        trees.iter().for_each(|tree| nodes.add(tree));
        nodes
    }

    pub(crate) fn store(self, record: &mut Record) {
        record.put_array("nodes", self.nodes);
        record.put_array("thresholds", self.thresholds);
        record.put_array("sets", self.sets);
        record.put_array("classes", self.classes);
        record.put_array("shares", self.shares);
    }

    pub(crate) fn load(record: &mut Record) -> Result<Self> {
        Ok(Self {
            nodes: record.take_array("nodes")?,
            thresholds: record.take_array("thresholds")?,
            sets: record.take_array("sets")?,
            classes: record.take_array("classes")?,
            shares: record.take_array("shares")?,
        })
    }

    fn add(&mut self, tree: &Tree) {
        for (at, packed) in tree.nodes.iter().enumerate() {
            self.nodes.push(tree.left(at).map_or(LEAF, |_| packed.feature << 3 | packed.flags()));
            match tree.node(at) {
                Node::Leaf { .. } => {}
                Node::Number { threshold, .. } => self.thresholds.push(threshold),
                Node::Category { codes, .. } => put_list(&mut self.sets, codes),
            }
            let (classes, shares) = tree.shares(at);
            if !classes.is_empty() {
                put_list(&mut self.classes, classes);
                self.shares.extend(shares);
            }
        }
    }

    /// The trees, unless the nodes make none or `is_sound(classes, shares)` refuses one.
    pub(crate) fn trees(
        &self,
        is_single_tree: bool,
        features: usize,
        is_sound: impl Fn(&[u32], &[f64]) -> bool,
    ) -> Option<Vec<Tree>> {
        let (mut thresholds, mut sets) = (&self.thresholds[..], &self.sets[..]);
        let (mut all_classes, mut all_shares) = (&self.classes[..], &self.shares[..]);
        let mut trees = Vec::new();
        let mut tree = Tree::default();
        for &node in &self.nodes {
            let condition = |is_category| match is_category {
                true => take_list(&mut sets).map(|codes| Condition::Among(codes.into())),
                false => thresholds
                    .split_off_first()
                    .filter(|t| !t.is_nan())
                    .map(|&t| Condition::AtMost(t)),
            };
            let rule = match node {
                LEAF => None,
                _ if (node >> 3) as usize >= features || tree.len() >= INDEX_LIMIT / 2 => {
                    return None;
                }
                _ => Some(SplitRule::from_flags(node >> 3, node & 7, condition)?),
            };
            if is_single_tree || rule.is_none() {
                let classes = take_list(&mut all_classes)?;
                let shares = all_shares.split_off(..classes.len())?;
                is_sound(classes, shares).then_some(())?;
                tree.push(rule, classes, shares);
            } else {
                tree.push(rule, &[], &[]);
            }
            if tree.is_complete() {
                trees.push(std::mem::take(&mut tree));
            }
        }
        let spare =
            tree.len() + thresholds.len() + sets.len() + all_classes.len() + all_shares.len();
        Some(trees).filter(|trees| spare == 0 && !trees.is_empty())
    }
}

impl Stored for TreeModel {
    fn to_record(&self) -> Result<Record> {
        let mut record = Record::default();
        let node_statistics = &self.node_statistics;
        StoredNodes::of(&self.trees).store(&mut record);
        record.put("present", &self.present);
        record.put("warnings", &self.warnings);
        self.importances.store(&mut record);
        record.put_array("node_rows", Vec::from_iter(node_statistics.iter().map(|node| node.rows)));
        record.put_array(
            "node_weights",
            Vec::from_iter(node_statistics.iter().map(|node| node.weight)),
        );
        record.put_array(
            "node_impurities",
            Vec::from_iter(node_statistics.iter().map(|node| node.impurity)),
        );
        let out_of_bag = self.out_of_bag.as_ref();
        record.put("oob_score", out_of_bag.and_then(|bag| bag.score));
        let probabilities = out_of_bag.map_or(&[][..], |bag| bag.probabilities.values());
        record.put_array("oob_probabilities", probabilities.to_vec());
        Ok(record)
    }

    fn from_record(mut record: Record) -> Result<Self> {
        let present: Vec<bool> = record.take("present")?;
        let importances = Importances::load(&mut record)?;
        let mut amounts = |name: &str| {
            let values: Vec<f64> = record.take_array(name)?;
            let proper = values.iter().all(|value| value.is_finite() && *value >= 0.0);
            ensure!(proper, Model, "its array '{name}' has a value out of range");
            Ok(values)
        };
        let out_of_bag = amounts("oob_probabilities")?;
        let (weights, impurities) = (amounts("node_weights")?, amounts("node_impurities")?);
        ensure!(present.len() >= 2, Model, "its trees have no classes");
        let rows: Vec<u32> = record.take_array("node_rows")?;
        let is_sound = |classes: &[u32], shares: &[f64]| {
            classes.iter().all(|&class| present.get(class as usize) == Some(&true))
                && (shares.iter().sum::<f64>() - 1.0).abs() < 1e-6
                && shares.iter().all(|&share| share >= 0.0)
        };
        let nodes = StoredNodes::load(&mut record)?;
        let trees = nodes.trees(!rows.is_empty(), importances.features, is_sound);
        let trees = trees.ok_or_else(|| Error::Model("its nodes do not make trees".into()))?;
        let counted = (rows.is_empty() || (trees.len() == 1 && rows.len() == trees[0].len()))
            && [weights.len(), impurities.len()] == [rows.len(); 2];
        ensure!(counted, Model, "its nodes and their counts do not agree");
        let each = rows.into_iter().zip(weights).zip(impurities);
        let node_statistics =
            each.map(|((rows, weight), impurity)| NodeStatistics { rows, weight, impurity });
        let probabilities =
            Matrix::new(out_of_bag.len() / present.len(), present.len(), out_of_bag).map_err(
                |_| Error::Model("its out-of-bag rows and its classes do not agree".into()),
            )?;
        let out_of_bag = OutOfBag { score: record.take("oob_score")?, probabilities };
        Ok(Self {
            trees,
            node_statistics: node_statistics.collect(),
            present,
            importances,
            out_of_bag: Some(out_of_bag).filter(|bag| bag.probabilities.rows() > 0),
            warnings: record.take("warnings")?,
        })
    }
}
