//! The rows on which a learner validates its own choices.

use super::labels::WeightedLabels;
use crate::data::pick;
use crate::learn::Splitter;
use crate::{Examples, Result};

/// From this many rows, a small holdout is enough to validate on.
pub(crate) const MANY_ROWS: usize = 100_000;
pub(crate) const SMALL_HOLDOUT: f64 = 0.05;

/// Folds are run until they hold this many rows outside the largest class.
const ENOUGH_OTHERS: usize = 200;

/// Rows with times validate on this latest share.
pub(crate) const LATEST_SHARE: f64 = 0.25;

/// The rising positions in `labels` that each of up to `folds` folds holds out, while it trains on
/// all others. There are only as many folds as it takes to hold out `enough` rows. A group stays on
/// one side, unless it has all the rows.
pub(crate) fn held_out_folds(
    data: &Examples,
    labels: &WeightedLabels,
    (folds, enough): (usize, usize),
    seed: u64,
) -> Result<Vec<Vec<usize>>> {
    let positions = Vec::from_iter(0..labels.rows.len());
    let groups = data.groups().map(|groups| pick(groups, &labels.rows));
    let splits = match Splitter::folds(folds).within(&positions, groups.as_deref()) {
        None => Splitter::folds(folds.min(positions.len())).split_rows(
            &positions,
            Some(&labels.codes),
            None,
            None,
            seed,
        )?,
        Some(_) if positions.len() > MANY_ROWS => {
            labels.splits(data, Splitter::holdout(SMALL_HOLDOUT), seed)?
        }
        Some(_) if data.times().is_some() => {
            labels.splits(data, Splitter::holdout(LATEST_SHARE), seed)?
        }
        Some(splitter) => labels.splits(data, splitter, seed)?,
    };
    let mut counts = vec![0; labels.present.len()];
    let mut held_out = Vec::new();
    for split in splits {
        let all: usize = counts.iter().sum();
        if all >= enough && all - counts.iter().max().unwrap_or(&0) >= ENOUGH_OTHERS {
            break;
        }
        split.test.iter().for_each(|&row| counts[labels.codes[row] as usize] += 1);
        held_out.push(split.test);
    }
    Ok(held_out)
}
