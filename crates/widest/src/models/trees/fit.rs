//! Fitting a tree or a forest, and sweeps in which candidates share the grown trees.

use std::sync::atomic::{AtomicUsize, Ordering};

use super::bag::RowSampler;
use super::columns::{BinnedColumns, ColumnBinner};
use super::grow::{GrownTree, grow};
use super::importances::Importances;
use super::model::{OutOfBag, TreeModel, prediction};
use super::parameters::{self, GrowthSettings, Limits, forest_size};
use super::tree::{INDEX_LIMIT, Tree};
use super::vote::add_votes;
use crate::compute::Order;
use crate::compute::random::{RngExt, generator};
use crate::error::ensure;
use crate::learn::{Fold, Outcome, Report, Settings, Sweep, first_largest};
use crate::models::shared::labels::WeightedLabels;
use crate::models::shared::rows::check_width;
use crate::{Context, Examples, Features, Learner, Matrix, Result, Warning, WarningKind};

/// All that the trees of one fit have in common.
struct TreeInputs<'a> {
    data: &'a Examples<'a>,
    /// The rows that have weight.
    rows: Vec<usize>,
    present: Vec<bool>,
    columns: BinnedColumns,
    sampler: RowSampler,
    growth: GrowthSettings,
}

impl<'a> TreeInputs<'a> {
    fn new(settings: &Settings, data: &'a Examples<'a>, cx: &Context) -> Result<Self> {
        parameters::check(settings)?;
        let labels = WeightedLabels::of_raw(data, settings)?;
        let features = data.features();
        let (rows, width) = (labels.rows.len(), features.columns());
        let classes = labels.class_weights.len();
        ensure!(
            rows < INDEX_LIMIT / 2 && width < INDEX_LIMIT,
            Input,
            "{rows} rows of {width} features are too many for a tree; it takes under {} rows and \
             under {INDEX_LIMIT} features",
            INDEX_LIMIT / 2
        );
        let total: f64 = labels.weights.iter().sum();
        ensure!(total.is_finite(), Input, "the weights are too large to add up; scale them down");
        let most_bins = settings.optional_number("max_bins").map_or(usize::MAX, |n| n as usize);
        let source =
            ColumnBinner { features, rows: &labels.rows, weights: &labels.weights, most_bins };
        Ok(Self {
            data,
            present: (0..classes)
                .map(|class| labels.present.binary_search(&class).is_ok())
                .collect(),
            columns: source.coded(cx)?,
            sampler: RowSampler::new(data, &labels, settings),
            growth: parameters::growth(settings, rows, width, classes),
            rows: labels.rows,
        })
    }

    /// Grows `count` trees. `keep` gets each one with a function that marks the rows that it drew, a
    /// bit for each, and returns what to keep of it and that thing's size in bytes. A tree depends
    /// only on the seed and its number.
    fn grow_each<R: Send>(
        &self,
        count: usize,
        limits: &Limits,
        cx: &Context,
        keep: impl Fn(GrownTree, &dyn Fn() -> Vec<u64>) -> (R, usize) + Sync,
    ) -> Result<Vec<R>> {
        let done = AtomicUsize::new(0);
        let bytes = AtomicUsize::new(0);
        let charge = |size: usize| {
            ensure!(
                cx.could_hold(bytes.fetch_add(size, Ordering::Relaxed) + size),
                Input,
                "the trees do not fit in the memory budget: raise it, or make them fewer or \
                 smaller with n_estimators or min_samples_leaf"
            );
            Ok(())
        };
        charge(2 * count * size_of::<R>())?;
        let inner = if count > 1 { cx.silent() } else { cx.clone() };
        cx.run_jobs(count, usize::MAX, |tree| {
            let mut random = generator(cx.seed(), tree as u64);
            let samples = self.sampler.draw(&mut random, cx)?;
            let drawn = Vec::from_iter(samples.iter().map(|sample| sample.row));
            let grown =
                grow(&self.columns, samples, (&self.growth, limits), random.random(), &inner)?;
            let (kept, size) = keep(grown, &|| {
                let mut bits = vec![0; self.data.rows().div_ceil(64)];
                let rows = drawn.iter().map(|&at| self.rows[at as usize]);
                rows.for_each(|row| bits[row / 64] |= 1 << (row % 64));
                bits
            });
            charge(size)?;
            cx.report((done.fetch_add(1, Ordering::Relaxed) + 1) as f64 / count as f64);
            Ok(kept)
        })
    }

    /// Each row as predicted by the trees that did not draw it.
    fn out_of_bag(
        &self,
        trees: &[Tree],
        bags: &[Vec<u64>],
        cx: &Context,
    ) -> Result<(OutOfBag, Option<Warning>)> {
        let data = self.data;
        let (codes, _) = data.classes()?;
        let mut probabilities = Matrix::zeros(data.rows(), self.present.len());
        let left_out = |tree: usize, row: usize| bags[tree][row / 64] >> (row % 64) & 1 == 0;
        add_votes(trees, data.features(), left_out, &mut probabilities, cx)?;
        let (mut right, mut all) = (0.0, 0.0);
        let mut unseen = 0;
        for (row, &class) in codes.iter().enumerate() {
            let shares = probabilities.row_mut(row);
            let votes: f64 = shares.iter().sum();
            if votes == 0.0 {
                unseen += 1;
                continue;
            }
            shares.iter_mut().for_each(|share| *share /= votes);
            all += data.weight(row);
            right += data.weight(row) * f64::from(first_largest(shares) == class as usize);
        }
        let warning = (unseen > 0).then(|| {
            let message = format!(
                "every tree drew {unseen} of the {} rows, so the out-of-bag score leaves them out; \
                 raise n_estimators",
                data.rows()
            );
            Warning::new(WarningKind::Settings, message)
        });
        let score = Some(right / all).filter(|score| score.is_finite());
        Ok((OutOfBag { score, probabilities }, warning))
    }
}

pub(super) fn fit(settings: &Settings, data: &Examples, cx: &Context) -> Result<TreeModel> {
    let inputs = TreeInputs::new(settings, data, cx)?;
    let size = forest_size(settings);
    let keeps_bags = settings.flag("oob_score");
    let limits = parameters::limits(settings, inputs.rows.len());
    let grown = inputs.grow_each(size.unwrap_or(1), &limits, cx, |grown, bag| {
        let pruned = grown.pruned(&limits, size.is_none());
        let bytes = pruned.tree.bytes();
        ((pruned, keeps_bags.then(bag).unwrap_or_default()), bytes)
    })?;
    let mut trees = Vec::new();
    let mut node_statistics = Vec::new();
    let mut bags = Vec::new();
    let gains = grown.iter().flat_map(|(pruned, _)| pruned.importances.iter().copied());
    let importances = Importances::new(data.features().columns(), gains);
    for (pruned, bag) in grown {
        trees.push(pruned.tree);
        node_statistics.extend(pruned.node_statistics);
        bags.push(bag);
    }
    let (out_of_bag, warning) =
        keeps_bags.then(|| inputs.out_of_bag(&trees, &bags, cx)).transpose()?.unzip();
    let present = inputs.present;
    let warnings = warning.flatten().into_iter().collect();
    Ok(TreeModel { trees, node_statistics, present, importances, out_of_bag, warnings })
}

/// Grows each group's trees once, as many and as far as any of its candidates needs.
pub(super) fn sweep<L: Learner>(request: &Sweep<L>, cx: &Context, report: Report) -> Result<()> {
    request.for_each_group(cx, report, |fold, group, cx, finish| {
        let mut valid = Vec::new();
        for &candidate in group {
            let settings = request.candidates[candidate].settings();
            match parameters::check(settings) {
                Ok(()) => valid.push((candidate, settings)),
                Err(error) => finish(candidate, Err(error))?,
            }
        }
        if valid.is_empty() {
            return Ok(());
        }
        match SharedTrees::new(&valid, fold, cx) {
            Ok(shared) => shared.score(fold, request.wants_training, cx, finish),
            Err(error) => valid.iter().try_for_each(|&(at, _)| finish(at, Err(error.clone()))),
        }
    })
}

/// The trees of a group of candidates.
struct SharedTrees {
    /// (limits, number of trees, candidate), in order.
    wanted: Vec<(Limits, usize, usize)>,
    grown: Vec<GrownTree>,
    present: Vec<bool>,
}

impl SharedTrees {
    fn new(group: &[(usize, &Settings)], fold: &Fold, cx: &Context) -> Result<Self> {
        let inputs = TreeInputs::new(group[0].1, &fold.train, cx)?;
        let want = |&(candidate, settings): &(usize, &Settings)| {
            let limits = parameters::limits(settings, inputs.rows.len());
            (limits, forest_size(settings).unwrap_or(1), candidate)
        };
        let mut wanted = Vec::from_iter(group.iter().map(want));
        wanted.order_by(|a, b| a.partial_cmp(b).expect("checked limits are numbers"));
        let loosest = wanted.iter().map(|&(limits, ..)| limits).fold(wanted[0].0, Limits::loosest);
        let count = wanted.iter().map(|&(_, count, _)| count).fold(1, usize::max);
        let grown = inputs.grow_each(count, &loosest, cx, |grown, _| {
            let bytes = size_of_val(&grown.nodes[..]) + 12 * grown.shares.len();
            (grown, bytes)
        })?;
        Ok(Self { wanted, grown, present: inputs.present })
    }

    /// A larger forest adds the votes of its further trees to those of a smaller one.
    fn score(
        &self,
        fold: &Fold,
        wants_training: bool,
        cx: &Context,
        finish: &mut dyn FnMut(usize, Result<Outcome>) -> Result<()>,
    ) -> Result<()> {
        let mut parts = vec![&fold.test];
        parts.extend(wants_training.then_some(fold.train.features()));
        for alike in self.wanted.chunk_by(|a, b| a.0 == b.0) {
            let zeros = parts.iter().map(|part| Matrix::zeros(part.rows(), self.present.len()));
            let mut sums = Vec::from_iter(zeros);
            let mut voted = 0;
            for &(limits, count, candidate) in alike {
                let more = &self.grown[std::mem::replace(&mut voted, count)..count];
                let trees = cx.map(more.len(), |at| more[at].pruned(&limits, false).tree);
                let predict = |(features, sums): (&&Features, &mut Matrix)| {
                    check_width(features, fold.train.features().columns())?;
                    add_votes(&trees, features, |_, _| true, sums, cx)?;
                    Ok(prediction(sums.clone(), count, &self.present))
                };
                let predictions: Result<Vec<_>> =
                    parts.iter().zip(&mut sums).map(predict).collect();
                let outcome = predictions.map(|mut predictions| {
                    let test = predictions.remove(0);
                    Outcome {
                        test,
                        train: predictions.pop(),
                        warnings: Vec::new(),
                        pair_scores: None,
                        validation: None,
                    }
                });
                finish(candidate, outcome)?;
            }
        }
        Ok(())
    }
}
