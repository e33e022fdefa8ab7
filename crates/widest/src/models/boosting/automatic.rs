//! The fit when no number of rounds is given.
//!
//! Three styles of tree are each cross-validated, which gives their rounds and their predictions of
//! unseen rows. The mixture with the lowest log loss on those rows is then refitted on all. Since
//! the scores of a mixture are a weighted sum of trees, it is one model like any other.

use super::model::BoostingModel;
use super::styles::{Styles, TreeStyle};
use crate::learn::{Settings, SharedProgress};
use crate::models::shared::held_out::held_out_folds;
use crate::models::shared::held_out_loss::HeldOutLoss;
use crate::models::shared::labels::WeightedLabels;
use crate::models::shared::selection::greedy_selection;
use crate::{Context, Examples, Result};

const FOLDS: usize = 4;

/// Only as many folds are run as it takes to validate on this many rows.
const ENOUGH_ROWS: usize = 4000;

/// The weights of the mixture are multiples of 1 over this.
const PARTS: usize = 4;

/// The share of the progress that is cross-validation.
const VALIDATING: f64 = 0.8;

pub(super) fn fit(
    settings: &Settings,
    data: &Examples,
    labels: WeightedLabels,
    cx: &Context,
) -> Result<BoostingModel> {
    let folds = held_out_folds(data, &labels, (FOLDS, ENOUGH_ROWS), cx.seed())?;
    let held_out = HeldOutLoss::new(&labels, &folds.concat());
    let wanted = TreeStyle::suited_to(labels.rows.len(), data.features().columns());
    let styles = Styles::new(settings, data, labels, folds, wanted, 1.0, cx)?;
    let count = styles.count();
    let at_once = styles.most_at_once(cx);

    let progress = SharedProgress::new((0..count).map(|_| 1.0), &cx.part(0.0, VALIDATING));
    let validated =
        cx.run_jobs(count, at_once, |style| styles.validate(style, None, &progress.part(style)))?;
    let scores = Vec::from_iter(validated.iter().map(|found| &found.scores[..]));
    let (weights, loss) = greedy_selection(&held_out, &scores, vec![0; count], PARTS, cx);

    let chosen = Vec::from_iter((0..count).filter(|&style| weights[style] > 0.0));
    let rounds = chosen.iter().map(|&style| validated[style].rounds as f64);
    let progress = SharedProgress::new(rounds, &cx.part(VALIDATING, 1.0));
    let grown = cx.run_jobs(chosen.len(), at_once, |at| {
        let style = chosen[at];
        styles.grow(style, validated[style].rounds, weights[style], None, &progress.part(at))
    })?;
    Ok(styles.model(grown, loss))
}
