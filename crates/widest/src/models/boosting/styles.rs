//! Styles of tree on one coded training set: each is cross-validated for its rounds, then grown.

use std::sync::Mutex;
use std::time::Instant;

use super::booster::{Booster, Ensemble};
use super::model::{BoostingModel, History, Member};
use super::parameters::{Style, TreeSettings};
use super::training_set::TrainingSet;
use crate::compute::lock;
use crate::learn::Settings;
use crate::models::shared::held_out::MANY_ROWS;
use crate::models::shared::labels::WeightedLabels;
use crate::{Context, Examples, Result};

/// Past this many features, or [`MANY_ROWS`], random edges take too many rounds to pay.
const MANY_FEATURES: usize = 1000;

/// The loss is looked at after every so many rounds.
const STRIDE: usize = 10;

/// A stride makes progress if the loss falls by this share, and its sum over the rows by this much.
const LEAST_SHARE: f64 = 3e-4;
const LEAST_FALL: f64 = 0.03;

/// The search ends this many rounds, and an eighth more, after the last progress.
const PATIENCE: usize = 20;
const MOST_ROUNDS: usize = 3000;

/// The progress report stands at a half after this many rounds.
const TYPICAL_ROUNDS: usize = 100;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum TreeStyle {
    /// Large trees with random edges, which suit smooth boundaries.
    Large,
    /// Trees with the best edges, which suit sharp thresholds.
    Greedy,
    /// Small trees with random edges, which suit noisy labels.
    Small,
}

impl TreeStyle {
    /// Those that are worth their time on a table of this size, with the slowest first.
    pub(crate) fn suited_to(rows: usize, features: usize) -> &'static [Self] {
        match rows > MANY_ROWS || features > MANY_FEATURES {
            true => &[Self::Greedy],
            false => &[Self::Large, Self::Greedy, Self::Small],
        }
    }

    /// More rows fill more leaves, and bear a higher rate, which `pace` multiplies.
    fn on(self, rows: usize, pace: f64) -> Style {
        let root = rows.isqrt();
        let rate = pace * (0.06 * (rows as f64 / 3000.0).powf(0.25)).clamp(0.03, 0.12);
        let (leaves, is_random, column_share, rate) = match self {
            Self::Large => (root.clamp(16, 255), true, 0.4, rate),
            Self::Greedy => ((root / 4).clamp(8, 127), false, 0.7, rate),
            Self::Small => ((root / 10).max(5), true, 0.7, 1.6 * rate),
        };
        Style { leaves, is_random, column_share, rate }
    }
}

pub(crate) struct Styles {
    set: TrainingSet,
    features: usize,
    /// The held-out rows of each fold.
    folds: Vec<Vec<usize>>,
    styles: Vec<(Style, TreeSettings)>,
    /// Whether so few rows are held out that the validated trees serve as they are.
    keeps_trees: bool,
    kept: Vec<Mutex<Option<Ensemble>>>,
}

/// What cross-validation found for one style.
pub(crate) struct Validated {
    pub(crate) rounds: usize,
    /// After those rounds, the scores of the folds' held-out rows, one row after another.
    pub(crate) scores: Vec<f32>,
    /// Whether time ran out before the loss stopped falling.
    pub(crate) is_cut_short: bool,
}

/// One style's trees.
pub(crate) struct Grown {
    member: Member,
    ensemble: Ensemble,
}

fn has_passed(end: Option<Instant>) -> bool {
    end.is_some_and(|end| Instant::now() >= end)
}

impl Styles {
    /// Styles that the `settings` make alike are merged.
    pub(crate) fn new(
        settings: &Settings,
        data: &Examples,
        labels: WeightedLabels,
        folds: Vec<Vec<usize>>,
        wanted: &[TreeStyle],
        pace: f64,
        cx: &Context,
    ) -> Result<Self> {
        let set = TrainingSet::new(settings, data.features(), labels, &[], cx)?;
        set.check_memory(folds.len(), cx)?;
        // The penalty must suit weights on any scale, so the mean row counts as one.
        let unit =
            set.weights.iter().map(|&weight| f64::from(weight)).sum::<f64>() / set.rows() as f64;
        let mut styles: Vec<(Style, TreeSettings)> = Vec::new();
        for style in wanted {
            let style = style.on(set.rows(), pace).overridden_by(settings);
            let shape = |style: &Style| (style.leaves, style.is_random);
            if styles.iter().all(|(other, _)| shape(other) != shape(&style)) {
                styles.push((style, TreeSettings::new(settings, style, &set, unit)));
            }
        }
        Ok(Self {
            // With times, the held-out rows are the latest, which a model needs most.
            keeps_trees: set.rows() > MANY_ROWS && data.times().is_none() && styles.len() == 1,
            kept: styles.iter().map(|_| Mutex::default()).collect(),
            features: data.features().columns(),
            set,
            folds,
            styles,
        })
    }

    pub(crate) fn count(&self) -> usize {
        self.styles.len()
    }

    /// How many styles the memory budget holds side by side.
    pub(super) fn most_at_once(&self, cx: &Context) -> usize {
        let fit = |&count: &usize| self.set.check_memory(count * self.folds.len(), cx).is_ok();
        (1..=self.count()).rfind(fit).unwrap_or(1)
    }

    fn booster(&self, style: usize, held_out: &[usize], cx: &Context) -> Booster<'_> {
        let baseline = self.set.baseline(held_out);
        let cx = cx.clone().with_seed(cx.seed().wrapping_add(style as u64));
        Booster::new(&self.set, &self.styles[style].1, held_out, &|_, at| baseline[at], &cx)
    }

    /// Boosts all folds in step, until their pooled loss stops falling, or until only the time is
    /// left to [grow](Self::grow) the trees by `end`.
    pub(crate) fn validate(
        &self,
        style: usize,
        end: Option<Instant>,
        cx: &Context,
    ) -> Result<Validated> {
        let Self { set, folds, .. } = self;
        let growing = if self.keeps_trees { 0.0 } else { 2.0 };
        let share = folds.len() as f64 / (folds.len() as f64 + growing);
        let now = Instant::now();
        let end = end.map(|end| now + end.saturating_duration_since(now).mul_f64(share));

        // Whole folds make better tasks than the parts of a tree.
        let is_enough = folds.len() >= cx.threads();
        let inner = if is_enough { cx.silent().with_threads(1) } else { cx.silent() };
        let start = |fold: &Vec<usize>| {
            (self.booster(style, fold, &inner), self.keeps_trees.then(|| Ensemble::weighing(1.0)))
        };
        let mut fits = Vec::from_iter(folds.iter().map(start));
        let mut best = Validated { rounds: 0, scores: Vec::new(), is_cut_short: false };
        let mut lowest = f64::MAX;
        let least_fall = LEAST_FALL / folds.iter().map(Vec::len).sum::<usize>() as f64;
        for rounds in (STRIDE..=MOST_ROUNDS).step_by(STRIDE) {
            cx.for_each_chunk(&mut fits, 1, |_, fit| {
                let (booster, kept) = &mut fit[0];
                // A round fails only if it is cancelled, which the check below sees too.
                _ = (0..STRIDE).try_for_each(|_| booster.add_round(kept.as_mut(), &inner));
            });
            cx.check()?;
            cx.report(rounds as f64 / (rounds + TYPICAL_ROUNDS) as f64);
            let boosters = || fits.iter().map(|(booster, _)| booster);
            let weight: f64 = boosters().map(Booster::held_out_weight).sum();
            let loss =
                boosters().map(|b| b.losses()[1] * b.held_out_weight()).sum::<f64>() / weight;
            if best.rounds == 0 || loss < lowest - least_fall.max(LEAST_SHARE * lowest) {
                lowest = loss;
                best.rounds = rounds;
                best.scores.clear();
                for (booster, fold) in boosters().zip(folds) {
                    for &row in fold {
                        let score = |output: usize| booster.score(row, output);
                        match set.outputs() {
                            // Two classes of more are grown apart, and validated by their log odds.
                            2 => best.scores.push(score(1) - score(0)),
                            outputs => best.scores.extend((0..outputs).map(score)),
                        }
                    }
                }
            } else if rounds >= best.rounds + best.rounds / 8 + PATIENCE {
                break;
            }
            if has_passed(end) {
                best.is_cut_short = true;
                break;
            }
        }
        if let Some((booster, Some(mut kept))) = fits.pop() {
            kept.truncate(kept.trees.len() / booster.rounds * best.rounds);
            *lock(&self.kept[style]) = Some(kept);
        }
        cx.report(1.0);
        Ok(best)
    }

    /// The trees for a style whose validation chose so many `rounds`, or those that there are by
    /// `end`. The `weight` multiplies their values.
    pub(crate) fn grow(
        &self,
        style: usize,
        rounds: usize,
        weight: f64,
        end: Option<Instant>,
        cx: &Context,
    ) -> Result<Grown> {
        let member = |rounds| Member { style: self.styles[style].0, rounds, weight };
        if let Some(ensemble) = lock(&self.kept[style]).take() {
            return Ok(Grown { member: member(rounds), ensemble });
        }
        // All rows bear more rounds than the folds' did.
        let rounds = if self.keeps_trees { rounds } else { rounds + rounds / 8 };
        let inner = cx.silent();
        let mut booster = self.booster(style, self.left_out(), &inner);
        let mut ensemble = Ensemble::weighing(weight);
        while booster.rounds < rounds && (booster.rounds < STRIDE || !has_passed(end)) {
            booster.add_round(Some(&mut ensemble), &inner)?;
            cx.report(booster.rounds as f64 / rounds as f64);
        }
        Ok(Grown { member: member(booster.rounds), ensemble })
    }

    /// The rows that the final trees do not learn from.
    fn left_out(&self) -> &[usize] {
        if self.keeps_trees { &self.folds[0] } else { &[] }
    }

    /// The sum of these trees, whose loss in validation was `loss`.
    pub(crate) fn model(&self, grown: Vec<Grown>, loss: f64) -> BoostingModel {
        let (members, ensembles) = grown.into_iter().map(|one| (one.member, one.ensemble)).unzip();
        let history = History { members, validation_loss: Some(loss), ..History::default() };
        let baseline = self.set.baseline(self.left_out());
        BoostingModel::constant(self.features, &self.set, &baseline, &self.styles[0].1)
            .extended(ensembles, history)
    }
}
