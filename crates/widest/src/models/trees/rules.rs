//! A tree in words.

use std::fmt;

use serde::Serialize;

use super::TreeModel;
use super::tree::Node;
use crate::learn::first_largest;
use crate::wording::counted;

/// Deeper branches are indented no further, and say their depth.
const MOST_INDENTS: usize = 40;

/// A tree as an outline: each branch is followed by those below it. It prints a line for each.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(transparent)]
pub struct Rules {
    branches: Vec<Branch>,
}

/// One node of a tree, and the condition that leads to it from its parent.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Branch {
    /// The number of conditions from the root, which has depth 0.
    pub depth: usize,
    /// Such as `age <= 30.5` or `colour is red or blue`; for the root, `all rows`.
    pub condition: String,
    /// The number of training rows that reached it.
    pub rows: usize,
    /// The class with the most weight among them.
    pub class: String,
    /// That class's share of their weight.
    pub share: f64,
    /// Whether the tree ends here.
    pub leaf: bool,
}

impl Rules {
    /// The branches, each followed by those below it.
    pub fn branches(&self) -> &[Branch] {
        &self.branches
    }

    /// The branches down to this depth.
    pub fn to_depth(&self, depth: usize) -> Self {
        Self {
            branches: self
                .branches
                .iter()
                .filter(|branch| branch.depth <= depth)
                .cloned()
                .collect(),
        }
    }

    /// Each branch's indented condition, and its verdict if the outline ends there.
    pub fn lines(&self) -> impl Iterator<Item = String> {
        self.branches
            .iter()
            .enumerate()
            .map(|(at, branch)| {
                let Branch { depth, condition, rows, class, share, leaf } = branch;
                let indent = "|  ".repeat(depth.saturating_sub(1).min(MOST_INDENTS));
                let level =
                    if *depth > MOST_INDENTS + 1 { format!("[{depth}] ") } else { String::new() };
                let ends = self.branches.get(at + 1).is_none_or(|next| next.depth <= *depth);
                // Rounding down keeps 100% for a leaf that is pure.
                let percent = (share * 100.0 + 1e-9).floor();
                let rows = counted(*rows, "row");
                let further = if *leaf { "" } else { ", divided further" };
                let verdict = format!(": {class} ({percent}% of {rows}{further})");
                let line =
                    format!("{indent}{level}{condition}{}", if ends { &verdict } else { "" });
                line.replace(char::is_control, " ")
            })
            .skip(usize::from(self.branches.len() > 1))
    }
}

impl fmt::Display for Rules {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.lines().collect::<Vec<_>>().join("\n"))
    }
}

fn name(names: &[String], at: usize, what: &str) -> String {
    names.get(at).cloned().unwrap_or_else(|| format!("{what} {at}"))
}

/// Seven significant digits, or more where the whole part has them.
fn number(exact: f64) -> String {
    let rounded =
        if exact.abs() < 1e6 { format!("{exact:.6e}").parse().unwrap_or(exact) } else { exact };
    let plain = rounded == 0.0 || (1e-5..1e16).contains(&rounded.abs());
    if plain { rounded.to_string() } else { format!("{rounded:e}") }
}

impl TreeModel {
    /// A single tree's rules; a forest has none. `categories` pairs a feature with the names of its
    /// codes. Whatever has no name is numbered.
    pub fn rules(
        &self,
        features: &[String],
        categories: &[(usize, &[String])],
        classes: &[String],
    ) -> Option<Rules> {
        self.rules_in_units(features, categories, classes, |_, _| None)
    }

    /// The same, where `in_units` may spell a threshold on the feature of a name.
    pub(crate) fn rules_in_units(
        &self,
        features: &[String],
        categories: &[(usize, &[String])],
        classes: &[String],
        in_units: impl Fn(&str, f64) -> Option<String>,
    ) -> Option<Rules> {
        let tree = self.trees.first().filter(|_| !self.node_statistics.is_empty())?;
        let conditions = |at: usize| {
            // The side of a missing value is told only where training had one.
            let blank = |left: bool| [left, !left].map(|side| side && tree.saw_missing(at));
            match tree.node(at) {
                Node::Leaf { .. } => None,
                Node::Number { feature, threshold, missing_left, .. } => {
                    let column = name(features, feature, "feature");
                    let spelled =
                        || in_units(&column, threshold).unwrap_or_else(|| number(threshold));
                    let threshold = (threshold != f64::INFINITY).then(spelled);
                    Some(of_number(&column, threshold, blank(missing_left)))
                }
                Node::Category { feature, codes, missing_left, .. } => {
                    let levels =
                        categories.iter().find(|pair| pair.0 == feature).map(|pair| pair.1);
                    let level =
                        |&code: &u32| name(levels.unwrap_or(&[]), code as usize, "category");
                    let mut listed = Vec::from_iter(codes.iter().map(level));
                    listed.extend(missing_left.then(|| "missing".into()));
                    Some(of_category(&name(features, feature, "feature"), &listed))
                }
            }
        };
        let mut branches = Vec::new();
        let mut waiting = vec![(0, 0, "all rows".to_owned())];
        while let Some((at, depth, condition)) = waiting.pop() {
            let below = tree.left(at).zip(conditions(at));
            let leaf = below.is_none();
            let (node_classes, shares) = tree.shares(at);
            let best = first_largest(shares);
            let rows = self.node_statistics[at].rows as usize;
            let class = name(classes, node_classes[best] as usize, "class");
            branches.push(Branch { depth, condition, rows, class, share: shares[best], leaf });
            if let Some((left, [yes, no])) = below {
                waiting.extend([(left + 1, depth + 1, no), (left, depth + 1, yes)]);
            }
        }
        Some(Rules { branches })
    }
}

/// Without a threshold, the split asks only whether there is a value.
fn of_number(column: &str, threshold: Option<String>, missing: [bool; 2]) -> [String; 2] {
    let Some(threshold) = threshold else {
        return [format!("{column} is not missing"), format!("{column} is missing")];
    };
    let [left, right] = missing.map(|side| if side { " or missing" } else { "" });
    [format!("{column} <= {threshold}{left}"), format!("{column} > {threshold}{right}")]
}

fn of_category(column: &str, listed: &[String]) -> [String; 2] {
    let list = match listed {
        [first @ .., last] if !first.is_empty() => format!("{} or {last}", first.join(", ")),
        _ => listed.concat(),
    };
    [format!("{column} is {list}"), format!("{column} is not {list}")]
}
