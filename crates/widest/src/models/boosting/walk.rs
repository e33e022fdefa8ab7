//! Prediction without branches.
//!
//! A block of rows is coded as bytes, by the thresholds that the trees use. Every node of a tree is
//! then tested on all rows, a vector at a time. That is five times the tests of a walk from the
//! root, at a thirtieth of the cost each.

use std::collections::BTreeMap;

use bytemuck::cast;

use super::columns::Coding;
use crate::compute::bytes::{ByteSet, ByteTests, Bytes};
use crate::compute::piece_length;
use crate::compute::prefetch::{LINE, prefetch};
use crate::compute::simd::{Real, Simd, dispatch};
use crate::data::Row;
use crate::models::trees::tree::{Node, Tree};
use crate::{Context, Features, Matrix, Result};

/// The rows that are coded at once. Their leaves stay in registers through a tree.
const BLOCK: usize = 256;

/// Dense rows are coded so many at a time, which stay in the cache while their columns are read.
const PART: usize = 64;

/// The vectors of values that are compared with an edge in one step.
const VECTORS: usize = 4;

/// The trees whose leaves are added in one pass over the scores.
const BATCH: usize = 4;

/// What a byte can number.
const MOST_LEAVES: usize = 256;

/// One byte for each row of a block.
type Run = [u8; BLOCK];

/// Trees in terms of byte codes.
pub(super) struct Walker {
    /// By rising feature.
    inputs: Vec<Input>,
    /// The trees that add to one column of the scores, for each column. Then the others.
    batches: Vec<(Target, Vec<CodedTree>)>,
    /// It ends in spare values, so that any byte can index any tree's without a check.
    values: Vec<f64>,
    score_columns: usize,
    nodes: usize,
    most_sets: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Target {
    Column(u32),
    /// Each leaf has a value for every column, padded to a multiple of four.
    All,
}

struct Input {
    feature: usize,
    coding: Coding,
    /// Each edge, rounded down. An `f32` is above that exactly if it is above the edge.
    single_edges: Vec<f32>,
    /// The codes of the first few categories.
    table: Vec<u8>,
}

struct CodedTree {
    /// (input, the codes that go left). The answers go in the runs after the inputs'.
    sets: Vec<(u32, ByteSet)>,
    tests: Vec<Test>,
    first_value: usize,
}

/// An inner node. A row starts at leaf 0, and a left child keeps its parent's number. A row at
/// `from` moves to `to`, which is greater, if its code less `shift` is above `limit`.
#[derive(Clone, Copy, Debug)]
struct Test {
    run: u32,
    shift: u8,
    limit: u8,
    from: u8,
    to: u8,
}

impl Walker {
    /// `None` if a tree has too many leaves for a byte, or a feature too many thresholds.
    pub(super) fn new(trees: &[Tree], score_columns: usize) -> Option<Self> {
        let mut walker = Self {
            inputs: inputs(trees)?,
            batches: Vec::new(),
            values: Vec::new(),
            score_columns,
            nodes: trees.iter().map(Tree::len).sum(),
            most_sets: 0,
        };
        let targets = Vec::from_iter(trees.iter().map(target));
        let are_single = !targets.contains(&Target::All);
        let mut batches = BTreeMap::<_, Vec<_>>::new();
        for (tree, target) in trees.iter().zip(targets) {
            let target = if are_single { target } else { Target::All };
            batches.entry(target).or_default().push(walker.code(tree, target)?);
        }
        walker.batches.extend(batches);
        walker.values.extend([0.0; MOST_LEAVES]);
        Some(walker)
    }

    fn code(&mut self, tree: &Tree, target: Target) -> Option<CodedTree> {
        (tree.leaves() <= MOST_LEAVES).then_some(())?;
        let width = if target == Target::All { self.score_columns.next_multiple_of(4) } else { 1 };
        let first_value = self.values.len();
        self.values.resize(first_value + width * tree.leaves(), 0.0);
        let mut coded = CodedTree { sets: Vec::new(), tests: Vec::new(), first_value };
        let mut numbers = vec![0u8; tree.len()];
        for at in 0..tree.len() {
            let input = |feature| self.inputs.partition_point(|input| input.feature < feature);
            let (run, shift, last, left) = match tree.node(at) {
                Node::Leaf { classes, shares } => {
                    let leaf = &mut self.values[first_value + width * usize::from(numbers[at])..];
                    for (&column, &value) in classes.iter().zip(shares) {
                        leaf[if width == 1 { 0 } else { column as usize }] = value;
                    }
                    continue;
                }
                Node::Number { feature, threshold, missing_left, left, .. } => {
                    let last = self.inputs[input(feature)].coding.code(threshold);
                    // Taking 1 off makes a blank the largest code.
                    (input(feature), u8::from(!missing_left), last, left)
                }
                Node::Category { feature, codes, left, .. } => {
                    let coding = &self.inputs[input(feature)].coding;
                    let set = codes.iter().map(|&category| coding.code(category.into())).collect();
                    coded.sets.push((input(feature) as u32, set));
                    (self.inputs.len() + coded.sets.len() - 1, 0, 0, left)
                }
            };
            let (from, to) = (numbers[at], coded.tests.len() as u8 + 1);
            numbers[left..][..2].copy_from_slice(&[from, to]);
            coded.tests.push(Test { run: run as u32, shift, limit: last - shift, from, to });
        }
        self.most_sets = self.most_sets.max(coded.sets.len());
        Some(coded)
    }

    /// Adds each tree's leaf to each row of `scores`, in the trees' order.
    pub(super) fn add_leaves(
        &self,
        features: &Features,
        scores: &mut Matrix,
        cx: &Context,
    ) -> Result<()> {
        let cost = BLOCK * (self.nodes / 16 + self.inputs.len());
        let piece = BLOCK * piece_length(scores.rows().div_ceil(BLOCK), cost, 64);
        cx.for_each_chunk(scores.values_mut(), piece * self.score_columns, |at, scores| {
            let mut runs = vec![[0; BLOCK]; self.inputs.len() + self.most_sets];
            let blocks = scores.chunks_mut(BLOCK * self.score_columns);
            for (scores, first) in blocks.zip((at * piece..).step_by(BLOCK)) {
                if cx.check().is_err() {
                    return;
                }
                let rows = first..first + scores.len() / self.score_columns;
                dispatch!(cx.simd, |simd| self.code_rows(simd, features, rows, &mut runs));
                dispatch!(cx.simd, |simd| self.add_block(simd, &mut runs, scores));
            }
        });
        cx.check()
    }

    #[inline(always)]
    fn code_rows(
        &self,
        simd: impl Simd,
        features: &Features,
        rows: std::ops::Range<usize>,
        runs: &mut [Run],
    ) {
        let width = features.columns();
        match features.dense_from(rows.start) {
            Some(Row::Single(values)) => {
                let values = &values[..rows.len() * width];
                self.code_dense(simd, values, width, |input| &input.single_edges, runs);
            }
            Some(Row::Double(values)) => {
                self.code_dense(simd, &values[..rows.len() * width], width, Input::edges, runs);
            }
            _ => {
                let inputs = self.inputs.iter().zip(&mut *runs);
                inputs.for_each(|(input, run)| run.fill(input.coding.code(0.0)));
                for (at, row) in rows.enumerate() {
                    features.row(row).for_each_nonzero(|feature, value| {
                        if let Ok(input) = self.inputs.binary_search_by_key(&feature, |i| i.feature)
                        {
                            runs[input][at] = self.inputs[input].coding.code(value);
                        }
                    });
                }
            }
        }
    }

    #[inline(always)]
    fn code_dense<T: Real>(
        &self,
        simd: impl Simd,
        values: &[T],
        width: usize,
        edges: impl Fn(&Input) -> &[T],
        runs: &mut [Run],
    ) {
        for (part, rows) in values.chunks(PART * width.max(1)).enumerate() {
            let count = rows.len() / width;
            // Asking for every cache line in order loads them far sooner than the columns would.
            if self.inputs.len() * LINE >= size_of::<T>() * width {
                prefetch(rows, size_of_val(rows).div_ceil(LINE));
            }
            for (input, run) in self.inputs.iter().zip(&mut *runs) {
                let column = &rows[input.feature..];
                let values = std::array::from_fn(|at| column[at.min(count - 1) * width]);
                input.code(simd, values, edges(input), &mut run.as_chunks_mut().0[part]);
            }
        }
    }

    #[inline(always)]
    fn add_block(&self, simd: impl ByteTests, runs: &mut [Run], scores: &mut [f64]) {
        let rows = scores.len() / self.score_columns;
        let mut leaves = [[0; BLOCK]; BATCH];
        let mut sums = [0.0; BLOCK];
        let sums = &mut sums[..rows];
        for (target, trees) in &self.batches {
            let Target::Column(column) = *target else {
                self.add_vectors(simd, trees, runs, scores);
                continue;
            };
            let column = || (column as usize..).step_by(self.score_columns);
            sums.iter_mut().zip(column()).for_each(|(sum, at)| *sum = scores[at]);
            for batch in trees.chunks(BATCH) {
                // A short batch is filled up with the spare zeros.
                let mut values = [self.leaf_values(self.values.len() - MOST_LEAVES); BATCH];
                for ((tree, leaves), values) in batch.iter().zip(&mut leaves).zip(&mut values) {
                    self.find_leaves(simd, tree, runs, leaves);
                    *values = self.leaf_values(tree.first_value);
                }
                add_values(&leaves, values, sums);
            }
            sums.iter().zip(column()).for_each(|(&sum, at)| scores[at] = sum);
        }
    }

    #[inline(always)]
    fn leaf_values(&self, first: usize) -> &[f64; MOST_LEAVES] {
        self.values[first..].first_chunk().expect("the spare values follow the last tree")
    }

    /// Adds trees whose leaves have a value for every column.
    #[inline(always)]
    fn add_vectors(
        &self,
        simd: impl ByteTests,
        trees: &[CodedTree],
        runs: &mut [Run],
        scores: &mut [f64],
    ) {
        let columns = self.score_columns;
        let (rows, quads) = (scores.len() / columns, columns.div_ceil(4));
        // Four columns of all rows, then the next four.
        let mut sums = vec![[0.0; 4]; quads * rows];
        let place = |at: usize| (at % columns / 4 * rows + at / columns, at % columns % 4);
        for (at, &score) in scores.iter().enumerate() {
            sums[place(at).0][place(at).1] = score;
        }
        let mut leaves = [0; BLOCK];
        for tree in trees {
            self.find_leaves(simd, tree, runs, &mut leaves);
            let values = self.values[tree.first_value..].as_chunks::<4>().0;
            for (quad, sums) in sums.chunks_exact_mut(rows).enumerate() {
                for (sum, &leaf) in sums.iter_mut().zip(&leaves) {
                    let value = values[usize::from(leaf) * quads + quad];
                    *sum = [
                        sum[0] + value[0],
                        sum[1] + value[1],
                        sum[2] + value[2],
                        sum[3] + value[3],
                    ];
                }
            }
        }
        for (at, score) in scores.iter_mut().enumerate() {
            *score = sums[place(at).0][place(at).1];
        }
    }

    /// Writes the leaf that each row reaches.
    #[inline(always)]
    fn find_leaves(
        &self,
        simd: impl ByteTests,
        tree: &CodedTree,
        runs: &mut [Run],
        leaves: &mut Run,
    ) {
        let (inputs, answers) = runs.split_at_mut(self.inputs.len());
        for ((input, set), answers) in tree.sets.iter().zip(answers) {
            let codes: &[Bytes] = inputs[*input as usize].as_chunks().0;
            for (answers, codes) in answers.as_chunks_mut().0.iter_mut().zip(codes) {
                *answers = simd.outside(codes, set);
            }
        }
        let mut places = [[0; 64]; BLOCK / 64];
        for &Test { run, shift, limit, from, to } in &tree.tests {
            for (places, codes) in places.iter_mut().zip(runs[run as usize].as_chunks().0) {
                *places = simd.raise(*places, simd.above(codes, shift, limit), from, to);
            }
        }
        leaves.copy_from_slice(places.as_flattened());
    }
}

#[inline(never)]
fn add_values(leaves: &[Run; BATCH], values: [&[f64; MOST_LEAVES]; BATCH], sums: &mut [f64]) {
    for (at, sum) in sums.iter_mut().enumerate().take(BLOCK) {
        for tree in 0..BATCH {
            *sum += values[tree][usize::from(leaves[tree][at])];
        }
    }
}

impl Input {
    fn new(feature: usize, coding: Coding) -> Self {
        let round_down = |&edge: &f64| match edge as f32 {
            single if f64::from(single) > edge => single.next_down(),
            single => single,
        };
        let (single_edges, table) = match &coding {
            Coding::Edges(edges) => (edges.iter().map(round_down).collect(), Vec::new()),
            Coding::Categories(categories) => {
                let listed = 0..=categories.last().map_or(0, |&last| last.min(1023));
                (Vec::new(), listed.map(|category| coding.code(category.into())).collect())
            }
        };
        Self { feature, coding, single_edges, table }
    }

    fn edges(&self) -> &[f64] {
        if let Coding::Edges(edges) = &self.coding { edges } else { &[] }
    }

    /// Codes values of its feature. Counting the edges below a vector of values is faster than
    /// searching for each value.
    #[inline(always)]
    fn code<T: Real, S: Simd>(
        &self,
        simd: S,
        mut values: [T; PART],
        edges: &[T],
        run: &mut [u8; PART],
    ) {
        if let Coding::Categories(_) = self.coding {
            for (code, value) in run.iter_mut().zip(values) {
                let value: f64 = value.widen();
                *code = match self.table.get(value as u32 as usize) {
                    Some(&code) if f64::from(value as u32) == value => code,
                    _ => self.coding.code(value),
                };
            }
            return;
        }
        // Each value is replaced by its code, as an integer in the same bits.
        let lanes = T::lanes::<S>();
        let (one, zero) = (T::splat(simd, T::from_index(1)), T::splat(simd, T::ZERO));
        let lowest = T::splat(simd, T::narrow(f64::NEG_INFINITY));
        for part in values.chunks_exact_mut(VECTORS * lanes) {
            let mut vectors = [zero; VECTORS];
            let mut counts = [simd.splat_u32s(0); VECTORS];
            for at in 0..VECTORS {
                vectors[at] = T::load(simd, &part[at * lanes..]);
                counts[at] = cast(T::if_greater(simd, vectors[at], lowest, one, zero));
            }
            for &edge in edges {
                for at in 0..VECTORS {
                    let is_above =
                        T::if_greater(simd, vectors[at], T::splat(simd, edge), one, zero);
                    counts[at] = simd.add_u32s(counts[at], cast(is_above));
                }
            }
            for at in 0..VECTORS {
                T::store(simd, &mut part[at * lanes..], cast(counts[at]));
            }
        }
        for (code, value) in run.iter_mut().zip(&values) {
            *code = value.index() as u8;
        }
    }
}

/// The column that all of a tree's leaves add to, if they add to one.
fn target(tree: &Tree) -> Target {
    let mut targets = (0..tree.len()).filter_map(|at| match tree.node(at) {
        Node::Leaf { classes: &[column], .. } => Some(Target::Column(column)),
        Node::Leaf { .. } => Some(Target::All),
        _ => None,
    });
    let first = targets.next().unwrap_or(Target::All);
    if targets.all(|other| other == first) { first } else { Target::All }
}

/// The features that the trees use, each coded by the thresholds or categories that they name.
fn inputs(trees: &[Tree]) -> Option<Vec<Input>> {
    let mut codings = BTreeMap::new();
    for node in trees.iter().flat_map(|tree| (0..tree.len()).map(|at| tree.node(at))) {
        match node {
            Node::Leaf { .. } => {}
            Node::Number { feature, threshold, .. } => {
                let coding = codings.entry(feature).or_insert(Coding::Edges(Vec::new()));
                let Coding::Edges(edges) = coding else { return None };
                if threshold < f64::INFINITY {
                    insert(edges, threshold);
                }
            }
            Node::Category { feature, codes, missing_left, .. } => {
                let coding = codings.entry(feature).or_insert(Coding::Categories(Vec::new()));
                // An unknown category has the code of a blank, and must go right.
                let (Coding::Categories(known), false) = (coding, missing_left) else {
                    return None;
                };
                codes.iter().for_each(|&category| insert(known, category));
            }
        }
    }
    let input = |(feature, coding): (_, Coding)| {
        (coding.bins() <= 256).then(|| Input::new(feature, coding))
    };
    codings.into_iter().map(input).collect()
}

/// Adds a value to a rising list that lacks it. One that is too long to code grows no further.
fn insert<T: Copy + PartialOrd>(list: &mut Vec<T>, value: T) {
    let at = list.partition_point(|&other| other < value);
    if list.get(at) != Some(&value) && list.len() <= 256 {
        list.insert(at, value);
    }
}
