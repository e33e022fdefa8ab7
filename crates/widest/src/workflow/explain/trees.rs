//! Exact Shapley values of a sum of trees against background rows (Lundberg and others, 2020), for
//! 64 background rows at once.
//!
//! A mixture of the row and a background row reaches a leaf if each column on the path comes from
//! one that passes its tests. So `a` columns must come from the row, and `b` from the background.
//! Each of the first earns (a − 1)! b! / (a + b)! of the leaf's value, and each of the second loses
//! a! (b − 1)! / (a + b)! of it.

use crate::Features;
use crate::data::Row;
use crate::models::trees::tree::{Node, Tree};

/// Paths with fewer columns than this find their shares in a table.
const TABLED: usize = 32;

pub(super) struct TreeExplainer<'a> {
    trees: &'a [Tree],
    /// For each tree and node, a bit for each background row that its test sends left.
    lefts: Vec<Vec<u64>>,
    all: u64,
    /// The column that each feature comes from.
    columns: Vec<usize>,
    shares: Vec<f64>,
}

/// One column's tests on the path so far.
#[derive(Clone, Copy)]
struct Tested {
    column: usize,
    row_passes: bool,
    /// The background rows that pass them.
    passing: u64,
}

/// p! q! / (p + q + 1)!, the share of all orders in which a column comes after p and before q others.
pub(super) fn share_of_orders(p: usize, q: usize) -> f64 {
    let (few, many) = (p.min(q), p.max(q));
    (1..=few).map(|i| i as f64 / (many + i) as f64).product::<f64>() / (p + q + 1) as f64
}

impl<'a> TreeExplainer<'a> {
    /// `background` has at most 64 rows.
    pub(super) fn new(trees: &'a [Tree], background: &Features, columns: Vec<usize>) -> Self {
        let rows = background.rows();
        let lefts = |tree: &Tree| {
            let bit = |at, row| u64::from(tree.goes_left(at, background.row(row))) << row;
            (0..tree.len()).map(|at| (0..rows).map(|row| bit(at, row)).sum()).collect()
        };
        Self {
            trees,
            lefts: trees.iter().map(lefts).collect(),
            all: u64::MAX >> (64 - rows),
            columns,
            shares: (0..TABLED * TABLED)
                .map(|at| share_of_orders(at / TABLED, at % TABLED))
                .collect(),
        }
    }

    /// Adds `factor` times each column's contribution to the leaves' values for one `output`.
    pub(super) fn add(&self, row: Row, output: u32, factor: f64, sums: &mut [f64]) {
        let factor = factor / f64::from(self.all.count_ones());
        let mut walk = Walk {
            explainer: self,
            row,
            output,
            factor,
            sums,
            path: Vec::new(),
            needing: Vec::new(),
        };
        (0..self.trees.len()).for_each(|tree| walk.visit(tree, 0, self.all));
    }

    fn share(&self, p: usize, q: usize) -> f64 {
        if p.max(q) < TABLED { self.shares[p * TABLED + q] } else { share_of_orders(p, q) }
    }
}

struct Walk<'a> {
    explainer: &'a TreeExplainer<'a>,
    row: Row<'a>,
    output: u32,
    factor: f64,
    sums: &'a mut [f64],
    path: Vec<Tested>,
    /// At a leaf, the background rows that need 0, 1, 2 … columns from the row.
    needing: Vec<u64>,
}

impl Walk<'_> {
    /// `reaching` are the background rows of which some mixture with the row comes to this node.
    fn visit(&mut self, number: usize, at: usize, reaching: u64) {
        let tree = &self.explainer.trees[number];
        let (feature, left, right) = match tree.node(at) {
            Node::Leaf { classes, shares } => {
                let place = classes.iter().position(|&class| class == self.output);
                return place.map_or((), |place| self.credit(shares[place], reaching));
            }
            Node::Number { feature, left, right, .. }
            | Node::Category { feature, left, right, .. } => (feature, left, right),
        };
        let column = self.explainer.columns[feature];
        let known = self.path.iter().position(|tested| tested.column == column);
        let place = known.unwrap_or(self.path.len());
        self.path.extend(known.is_none().then_some(Tested {
            column,
            row_passes: true,
            passing: u64::MAX,
        }));
        let before = self.path[place];
        let (goes_left, lefts) = (tree.goes_left(at, self.row), self.explainer.lefts[number][at]);
        for (child, passes, passing) in [(left, goes_left, lefts), (right, !goes_left, !lefts)] {
            let (row_passes, passing) = (before.row_passes && passes, before.passing & passing);
            let reaching = if row_passes { reaching } else { reaching & passing };
            if reaching != 0 {
                self.path[place] = Tested { column, row_passes, passing };
                self.visit(number, child, reaching);
            }
        }
        self.path[place] = before;
        self.path.truncate(self.path.len() - usize::from(known.is_none()));
    }

    fn credit(&mut self, value: f64, reaching: u64) {
        let Self { explainer, path, needing, sums, .. } = self;
        let from_row =
            || path.iter().filter(|tested| tested.row_passes && reaching & !tested.passing != 0);
        needing.clear();
        needing.push(reaching);
        for tested in from_row() {
            let mut carried = 0;
            for rows in needing.iter_mut() {
                (*rows, carried) = ((*rows & tested.passing) | carried, *rows & !tested.passing);
            }
            needing.extend((carried != 0).then_some(carried));
        }
        let from_background = path.iter().filter(|tested| !tested.row_passes).count();
        let value = self.factor * value;
        let mut loss = 0.0;
        for (count, &rows) in needing.iter().enumerate().filter(|(_, rows)| **rows != 0) {
            if from_background > 0 {
                loss += f64::from(rows.count_ones()) * explainer.share(count, from_background - 1);
            }
            if count > 0 {
                let gain = value * explainer.share(count - 1, from_background);
                for tested in from_row() {
                    sums[tested.column] += gain * f64::from((rows & !tested.passing).count_ones());
                }
            }
        }
        path.iter()
            .filter(|tested| !tested.row_passes)
            .for_each(|t| sums[t.column] -= value * loss);
    }
}
