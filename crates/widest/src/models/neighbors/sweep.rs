//! Sweeps. One search serves every count and vote rule, and every split that leaves out one row.

use std::time::Instant;

use super::model::warnings;
use super::vote::{Ballot, Neighborhoods, VoteRule, prediction};
use super::{Knn, KnnModel};
use crate::learn::{Fold, Folds, Outcome, Report, Split, Sweep, Trial, class_weights};
use crate::{Context, Error, Examples, Features, Prediction, Result};

/// With fewer splits that leave out one row, searching for those rows beats searching for all.
const FEW_SPLITS: usize = 3;

pub(super) fn run(request: &Sweep<Knn>, cx: &Context, report: Report) -> Result<()> {
    let mut pending = Vec::from_iter((0..request.splits()).map(|at| request.candidates_on(at)));
    if let Folds::Shared { data, splits } = request.folds
        && !request.wants_training
    {
        let finished = leave_one_out(request, (data, splits), &mut pending, cx, report);
        if finished.is_err() {
            return Trial::end_of_sweep(finished, cx);
        }
    }
    let pairs = pending
        .iter()
        .enumerate()
        .flat_map(|(at, candidates)| candidates.iter().map(move |&c| (c, at)));
    let request = request.with_candidates(request.candidates).only(pairs);
    request.for_each_group(cx, report, |fold, group, cx, finish| {
        let shared = search_once(&request, fold, group, cx);
        group.iter().try_for_each(|&candidate| {
            let outcome = request.candidates[candidate].0.check().and_then(|()| {
                let rule = VoteRule::new(&request.candidates[candidate].0);
                shared.as_ref().map_err(Error::clone)?.outcome(rule, fold, cx)
            });
            finish(candidate, outcome)
        })
    })
}

/// A group's model, and the ballots of a fold's test and training rows if memory holds them.
struct SharedSearch {
    model: KnnModel,
    test: Option<Vec<Neighborhoods>>,
    train: Option<Option<Vec<Neighborhoods>>>,
}

/// The member that wants the most neighbours, of those whose settings are valid.
fn with_most_neighbors<'a>(request: &Sweep<'a, Knn>, group: &[usize]) -> &'a Knn {
    let members = group.iter().map(|&candidate| &request.candidates[candidate]);
    let count = |knn: &&Knn| knn.0.check().ok().map(|()| VoteRule::new(&knn.0).count);
    members.max_by_key(count).expect("a group has members")
}

/// The ballots of these rows, or of the stored ones, unless they would not fit in memory.
fn neighborhood_blocks(
    model: &KnnModel,
    rows: Option<&Features>,
    cx: &Context,
) -> Result<Option<Vec<Neighborhoods>>> {
    let stored = model.stored_rows() as f64;
    let total = model.training.totals.iter().sum::<f64>();
    let each = (model.rule.count as f64 * stored / total).min(stored);
    let bytes = each * rows.map_or(stored, |rows| rows.rows() as f64) * size_of::<Ballot>() as f64;
    let fits = cx.could_hold((4.0 * bytes) as usize);
    fits.then(|| model.neighborhoods(rows, model.rule.count, cx, |neighborhoods| neighborhoods))
        .transpose()
}

fn search_once(
    request: &Sweep<Knn>,
    fold: &Fold,
    group: &[usize],
    cx: &Context,
) -> Result<SharedSearch> {
    let model = KnnModel::fit(&with_most_neighbors(request, group).0, &fold.train, cx)?;
    let train = request
        .wants_training
        .then(|| neighborhood_blocks(&model, Some(fold.train.features()), cx));
    Ok(SharedSearch {
        train: train.transpose()?,
        test: neighborhood_blocks(&model, Some(&fold.test), cx)?,
        model,
    })
}

impl SharedSearch {
    fn outcome(&self, rule: VoteRule, fold: &Fold, cx: &Context) -> Result<Outcome> {
        let training = &self.model.training;
        let train =
            self.train.as_ref().map(|blocks| self.predict(rule, blocks, fold.train.features(), cx));
        Ok(Outcome {
            pair_scores: None,
            validation: None,
            test: self.predict(rule, &self.test, &fold.test, cx)?,
            train: train.transpose()?,
            warnings: warnings(rule.count, training.codes.len(), training.totals.iter().sum()),
        })
    }

    fn predict(
        &self,
        rule: VoteRule,
        neighborhood_blocks: &Option<Vec<Neighborhoods>>,
        rows: &Features,
        cx: &Context,
    ) -> Result<Prediction> {
        let (model, Some(neighborhood_blocks)) = (&self.model, neighborhood_blocks) else {
            return self.model.predict_by(rule, rows, cx);
        };
        cx.check()?;
        let mut shares = Vec::with_capacity(rows.rows() * model.class_weights.len());
        neighborhood_blocks.iter().for_each(|neighborhoods| {
            rule.count_votes(neighborhoods, &model.class_weights, &mut shares)
        });
        Ok(prediction(shares, &model.training.totals))
    }
}

/// The row that a split tests, if it trains on each of the others once.
fn left_out(split: &Split, rows: usize) -> Option<usize> {
    let &[row] = &split.test[..] else { return None };
    split.train.iter().copied().eq((0..row).chain(row + 1..rows)).then_some(row)
}

/// Answers splits that leave out one row from one search of all rows, and takes those candidates
/// off each split's list in `pending`. A learned metric changes with the row, so it is not for
/// those.
fn leave_one_out(
    request: &Sweep<Knn>,
    (data, splits): (&Examples, &[Split]),
    pending: &mut [Vec<usize>],
    cx: &Context,
    report: Report,
) -> Result<()> {
    let asked = splits.iter().enumerate().filter(|(at, _)| !pending[*at].is_empty());
    let single_row_splits =
        asked.filter_map(|(at, split)| Some((at, left_out(split, data.rows())?)));
    let single_row_splits = Vec::from_iter(single_row_splits);
    if single_row_splits.len() < FEW_SPLITS.max(data.rows() / 256) {
        return Ok(());
    }
    let suits = |candidate: &usize| {
        let settings = &request.candidates[*candidate].0;
        settings.check().is_ok() && !matches!(settings.word("metric"), "mahalanobis" | "lda")
    };
    let suited = Vec::from_iter((0..request.candidates.len()).filter(suits));
    for group in request.groups(&suited) {
        if !single_row_splits
            .iter()
            .any(|(split, _)| pending[*split].iter().any(|candidate| group.contains(candidate)))
        {
            continue;
        }
        let started = Instant::now();
        let settings = &with_most_neighbors(request, &group).0;
        let inner = cx.silent();
        let searched = KnnModel::fit(settings, data, &inner)
            .and_then(|model| Ok((neighborhood_blocks(&model, None, &inner)?, model)));
        // Any other failure is met again, and reported, split by split.
        cx.check()?;
        let Ok((Some(neighborhood_blocks), model)) = searched else { continue };
        let seconds =
            started.elapsed().as_secs_f64() / (single_row_splits.len() * group.len()) as f64;
        let training = &model.training;
        let ballots = Vec::from_iter(neighborhood_blocks.iter().flat_map(Neighborhoods::rows));
        let rules = Vec::from_iter(group.iter().map(|&c| VoteRule::new(&request.candidates[c].0)));
        for &(split, row) in &single_row_splits {
            cx.check()?;
            // Rows without weight, and those that carry most of their class, get their own search.
            let Ok(at) = training.positions.binary_search(&row) else { continue };
            let mut totals = training.totals.clone();
            let class = training.codes[at] as usize;
            if training.weights[at] > 0.9 * totals[class] {
                continue;
            }
            totals[class] -= training.weights[at];
            let class_weights = class_weights(settings, &totals)?;
            for (&candidate, rule) in group.iter().zip(&rules) {
                let Ok(place) = pending[split].binary_search(&candidate) else { continue };
                pending[split].remove(place);
                let mut shares = Vec::new();
                rule.count_row(ballots[at], &class_weights, &mut shares);
                let warnings = warnings(rule.count, training.codes.len() - 1, totals.iter().sum());
                let outcome = Outcome {
                    test: prediction(shares, &totals),
                    train: None,
                    warnings,
                    pair_scores: None,
                    validation: None,
                };
                Trial { candidate, split, seconds, outcome: Ok(outcome) }.send(report)?;
            }
        }
    }
    Ok(())
}
