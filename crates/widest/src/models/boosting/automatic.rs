//! The fit when no number of rounds is given.
//!
//! Three styles of tree are each cross-validated, which gives their rounds and their predictions of
//! unseen rows. The mixture with the lowest log loss on those rows is then refitted on all. Since
//! the scores of a mixture are a weighted sum of trees, it is one model like any other.

use std::sync::atomic::{AtomicUsize, Ordering};

use super::booster::{Booster, Ensemble};
use super::fit::held_out_rows;
use super::model::{BoostingModel, History, Member};
use super::parameters::{Style, TreeSettings};
use super::training_set::TrainingSet;
use crate::data::pick;
use crate::learn::{Settings, Splitter};
use crate::models::shared::labels::WeightedLabels;
use crate::{Context, Examples, Result};

const FOLDS: usize = 4;

/// Only as many folds are run as it takes to validate on this many rows.
const ENOUGH_ROWS: usize = 4000;

/// Past either size, random edges take too many rounds to pay, and only greedy trees are grown.
const MANY_ROWS: usize = 100_000;
const MANY_FEATURES: usize = 1000;

/// The loss is looked at after every so many rounds.
const STRIDE: usize = 10;

/// A stride makes progress if the loss falls by this share, and its sum over the rows by this much.
const LEAST_SHARE: f64 = 3e-4;
const LEAST_FALL: f64 = 0.03;

/// The search ends this many rounds, and an eighth more, after the last progress.
const PATIENCE: usize = 20;
const MOST_ROUNDS: usize = 3000;

/// The weights of the mixture are multiples of 1 over this.
const PARTS: usize = 4;

/// For the progress report: the rounds of a typical style, and the share of cross-validation.
const TYPICAL_ROUNDS: usize = 300;
const VALIDATING: f64 = 0.8;

/// What cross-validation found for one style.
struct Validated {
    rounds: usize,
    /// After those rounds, the scores of the folds' held-out rows, one row after another.
    scores: Vec<f32>,
}

pub(super) fn fit(
    settings: &Settings,
    data: &Examples,
    labels: WeightedLabels,
    cx: &Context,
) -> Result<BoostingModel> {
    let folds = folds(data, &labels, cx)?;
    let set = TrainingSet::new(settings, data.features(), labels, &[], cx)?;
    set.check_memory(folds.len(), cx)?;
    // The penalty must suit weights on any scale, so the mean row counts as one.
    let unit = set.weights.iter().map(|&weight| f64::from(weight)).sum::<f64>() / set.rows() as f64;
    let mut styles = Vec::new();
    for style in default_styles(set.rows(), data.features().columns()) {
        let style = style.overridden_by(settings);
        let is_like =
            |other: &Style| (other.leaves, other.is_random) == (style.leaves, style.is_random);
        if !styles.iter().any(is_like) {
            styles.push(style);
        }
    }
    let trees =
        Vec::from_iter(styles.iter().map(|&style| TreeSettings::new(settings, style, &set, unit)));
    let seeded = |style: usize| cx.silent().with_seed(cx.seed().wrapping_add(style as u64));

    let done = AtomicUsize::new(0);
    let advance = || {
        let rounds = done.fetch_add(STRIDE, Ordering::Relaxed) as f64;
        cx.report(VALIDATING * rounds / (rounds + (TYPICAL_ROUNDS * styles.len() / 3) as f64));
    };
    let fitting = (1..=styles.len()).rfind(|&n| set.check_memory(n * folds.len(), cx).is_ok());
    let validated = cx.run_jobs(styles.len(), fitting.unwrap_or(1), |style| {
        cross_validate(&set, &trees[style], &folds, &advance, &seeded(style))
    })?;
    let (parts, loss) = mixture(&set, &folds.concat(), &validated);

    // All rows bear more rounds than the folds' did.
    let rounds = |style: usize| validated[style].rounds + validated[style].rounds / 8;
    let chosen = Vec::from_iter((0..styles.len()).filter(|&style| parts[style] > 0));
    let all_rounds: usize = chosen.iter().map(|&style| rounds(style)).sum();
    let baseline = set.baseline(&[]);
    let done = AtomicUsize::new(0);
    let refitted = cx.run_jobs(chosen.len(), fitting.unwrap_or(1), |at| {
        let style = chosen[at];
        let inner = seeded(style);
        let mut booster = Booster::new(&set, &trees[style], &[], &|_, at| baseline[at], &inner);
        let mut ensemble = Ensemble::weighing(parts[style] as f64 / PARTS as f64);
        for _ in 0..rounds(style) {
            booster.add_round(Some(&mut ensemble), &inner)?;
            let share = (done.fetch_add(1, Ordering::Relaxed) + 1) as f64 / all_rounds as f64;
            cx.report(VALIDATING + (1.0 - VALIDATING) * share);
        }
        Ok(ensemble)
    })?;
    let member = |(&style, ensemble): (&usize, &Ensemble)| Member {
        style: styles[style],
        rounds: rounds(style),
        weight: ensemble.weight,
    };
    let members = chosen.iter().zip(&refitted).map(member).collect();
    let history = History { members, validation_loss: Some(loss), ..History::default() };
    let model = BoostingModel::constant(data.features().columns(), &set, &baseline, &trees[0]);
    Ok(model.extended(refitted, history))
}

/// Large random trees suit smooth boundaries, greedy ones sharp thresholds, and small random ones
/// noisy labels. The slowest comes first. More rows fill more leaves, and bear a higher rate.
fn default_styles(rows: usize, features: usize) -> Vec<Style> {
    let root = rows.isqrt();
    let rate = (0.06 * (rows as f64 / 3000.0).powf(0.25)).clamp(0.03, 0.12);
    let large = Style { leaves: root.clamp(16, 255), is_random: true, column_share: 0.4, rate };
    let greedy =
        Style { leaves: (root / 4).clamp(8, 127), is_random: false, column_share: 0.7, rate };
    let small =
        Style { leaves: (root / 10).max(5), is_random: true, column_share: 0.7, rate: 1.6 * rate };
    match rows > MANY_ROWS || features > MANY_FEATURES {
        true => vec![greedy],
        false => vec![large, greedy, small],
    }
}

/// The held-out rows of each fold to run. A group stays on one side, unless it has all the rows.
fn folds(data: &Examples, labels: &WeightedLabels, cx: &Context) -> Result<Vec<Vec<usize>>> {
    let rows = labels.rows.len();
    let groups = data.groups().map(|groups| pick(groups, &labels.rows));
    let groups = groups.filter(|groups| groups.iter().any(|&group| group != groups[0]));
    let splitter = match rows > MANY_ROWS {
        true => Splitter::holdout(0.1),
        false => {
            let fillable =
                Splitter::folds(FOLDS).within(&Vec::from_iter(0..rows), groups.as_deref());
            fillable.expect("two classes have two rows")
        }
    };
    let mut folds = held_out_rows(splitter, &labels.codes, groups.as_deref(), cx)?;
    let mut validated = 0;
    folds.retain(|fold| {
        validated += fold.len();
        validated - fold.len() < ENOUGH_ROWS
    });
    Ok(folds)
}

/// Boosts all folds in step, until their pooled loss stops falling.
fn cross_validate(
    set: &TrainingSet,
    settings: &TreeSettings,
    folds: &[Vec<usize>],
    advance: &(dyn Fn() + Sync),
    cx: &Context,
) -> Result<Validated> {
    // Whole folds make better tasks than the parts of a tree.
    let inner = if folds.len() >= cx.threads() { cx.clone().with_threads(1) } else { cx.clone() };
    let start = |fold: &Vec<usize>| {
        let baseline = set.baseline(fold);
        Booster::new(set, settings, fold, &|_, output| baseline[output], &inner)
    };
    let mut boosters = Vec::from_iter(folds.iter().map(start));
    let mut best = Validated { rounds: 0, scores: Vec::new() };
    let mut lowest = f64::MAX;
    let least_fall = LEAST_FALL / folds.iter().map(Vec::len).sum::<usize>() as f64;
    for rounds in (STRIDE..=MOST_ROUNDS).step_by(STRIDE) {
        cx.for_each_chunk(&mut boosters, 1, |_, booster| {
            // A round fails only if it is cancelled, which the check below sees too.
            _ = (0..STRIDE).try_for_each(|_| booster[0].add_round(None, &inner));
        });
        cx.check()?;
        advance();
        let weight: f64 = boosters.iter().map(Booster::held_out_weight).sum();
        let loss =
            boosters.iter().map(|b| b.losses()[1] * b.held_out_weight()).sum::<f64>() / weight;
        if best.rounds == 0 || loss < lowest - least_fall.max(LEAST_SHARE * lowest) {
            lowest = loss;
            best.rounds = rounds;
            best.scores.clear();
            for (booster, fold) in boosters.iter().zip(folds) {
                for &row in fold {
                    best.scores.extend((0..set.outputs()).map(|output| booster.score(row, output)));
                }
            }
        } else if rounds >= best.rounds + best.rounds / 8 + PATIENCE {
            break;
        }
    }
    Ok(best)
}

/// Each style's parts in the mixture, and the mixture's loss on the validated `rows`. One part after
/// another goes to the style that then gives the lowest loss (Caruana and others, 2004).
fn mixture(set: &TrainingSet, rows: &[usize], styles: &[Validated]) -> (Vec<usize>, f64) {
    let mut parts = vec![0; styles.len()];
    let mut sums = vec![0.0; styles[0].scores.len()];
    let mut lowest = 0.0;
    for count in 1..=PARTS {
        let loss_with = |style: &Validated| {
            let sums = sums.iter().zip(&style.scores);
            let means = sums.map(|(&sum, &score)| f64::from(sum + score) / count as f64);
            log_loss(set, rows, &Vec::from_iter(means))
        };
        let losses = styles.iter().map(loss_with).enumerate();
        let (best, loss) = losses.min_by(|a, b| a.1.total_cmp(&b.1)).expect("there is a style");
        sums.iter_mut().zip(&styles[best].scores).for_each(|(sum, score)| *sum += score);
        parts[best] += 1;
        lowest = loss;
    }
    (parts, lowest)
}

fn log_loss(set: &TrainingSet, rows: &[usize], scores: &[f64]) -> f64 {
    let (mut total, mut weight) = (0.0, 0.0);
    for (&row, scores) in rows.iter().zip(scores.chunks_exact(set.outputs())) {
        let pair = [0.0, scores[0]];
        let scores = if set.outputs() == 1 { &pair[..] } else { scores };
        let largest = scores.iter().copied().fold(f64::MIN, f64::max);
        let odds: f64 = scores.iter().map(|score| (score - largest).exp()).sum();
        let loss = odds.ln() + largest - scores[set.classes[row] as usize];
        total += f64::from(set.weights[row]) * loss;
        weight += f64::from(set.weights[row]);
    }
    total / weight
}
