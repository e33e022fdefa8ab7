//! Sweeps. One search serves every count and vote rule, and every split that leaves out one row.

use std::time::Instant;

use super::model::warnings;
use super::vote::{Ballot, Poll, Rule, prediction};
use super::{Knn, KnnModel};
use crate::learn::{Fold, Folds, Outcome, Report, Split, Sweep, Trial, class_weights};
use crate::{Context, Error, Examples, Features, Prediction, Result};

/// With fewer splits that leave out one row, searching for those rows beats searching for all.
const FEW_SPLITS: usize = 3;

pub(super) fn run(request: &Sweep<Knn>, cx: &Context, report: Report) -> Result<()> {
    let mut left = Vec::from_iter((0..request.splits()).map(|at| request.candidates_on(at)));
    if let Folds::Shared { data, splits } = request.folds
        && !request.wants_training
    {
        let finished = leave_one_out(request, (data, splits), &mut left, cx, report);
        if finished.is_err() {
            return Trial::end_of_sweep(finished, cx);
        }
    }
    let pairs = left.iter().enumerate().flat_map(|(at, own)| own.iter().map(move |&c| (c, at)));
    let request = request.with_candidates(request.candidates).only(pairs);
    request.for_each_group(cx, report, |fold, group, cx, finish| {
        let shared = search_once(&request, fold, group, cx);
        group.iter().try_for_each(|&candidate| {
            let outcome = request.candidates[candidate].0.check().and_then(|()| {
                let rule = Rule::new(&request.candidates[candidate].0);
                shared.as_ref().map_err(Error::clone)?.outcome(rule, fold, cx)
            });
            finish(candidate, outcome)
        })
    })
}

/// A group's model, and the ballots of a fold's test and training rows if memory holds them.
struct Searched {
    model: KnnModel,
    test: Option<Vec<Poll>>,
    train: Option<Option<Vec<Poll>>>,
}

/// The member that wants the most neighbours, of those whose settings are valid.
fn widest<'a>(request: &Sweep<'a, Knn>, group: &[usize]) -> &'a Knn {
    let members = group.iter().map(|&candidate| &request.candidates[candidate]);
    let count = |knn: &&Knn| knn.0.check().ok().map(|()| Rule::new(&knn.0).count);
    members.max_by_key(count).expect("a group has members")
}

/// The ballots of these rows, or of the stored ones, unless they would not fit in memory.
fn polls(model: &KnnModel, rows: Option<&Features>, cx: &Context) -> Result<Option<Vec<Poll>>> {
    let (stored, total) = (model.stored_rows() as f64, model.stock.totals.iter().sum::<f64>());
    let each = (model.rule.count as f64 * stored / total).min(stored);
    let bytes = each * rows.map_or(stored, |rows| rows.rows() as f64) * size_of::<Ballot>() as f64;
    let fits = cx.could_hold((4.0 * bytes) as usize);
    fits.then(|| model.poll(rows, model.rule.count, cx, |poll| poll)).transpose()
}

fn search_once(
    request: &Sweep<Knn>,
    fold: &Fold,
    group: &[usize],
    cx: &Context,
) -> Result<Searched> {
    let model = KnnModel::fit(&widest(request, group).0, &fold.train, cx)?;
    let train = request.wants_training.then(|| polls(&model, Some(fold.train.features()), cx));
    Ok(Searched { train: train.transpose()?, test: polls(&model, Some(&fold.test), cx)?, model })
}

impl Searched {
    fn outcome(&self, rule: Rule, fold: &Fold, cx: &Context) -> Result<Outcome> {
        let stock = &self.model.stock;
        let train =
            self.train.as_ref().map(|own| self.predict(rule, own, fold.train.features(), cx));
        Ok(Outcome {
            pair_scores: None,
            test: self.predict(rule, &self.test, &fold.test, cx)?,
            train: train.transpose()?,
            warnings: warnings(rule.count, stock.codes.len(), stock.totals.iter().sum()),
        })
    }

    fn predict(
        &self,
        rule: Rule,
        polls: &Option<Vec<Poll>>,
        rows: &Features,
        cx: &Context,
    ) -> Result<Prediction> {
        let (model, Some(polls)) = (&self.model, polls) else {
            return self.model.predict_by(rule, rows, cx);
        };
        cx.check()?;
        let mut shares = Vec::with_capacity(rows.rows() * model.class_weights.len());
        polls.iter().for_each(|poll| rule.count_poll(poll, &model.class_weights, &mut shares));
        Ok(prediction(shares, &model.stock.totals))
    }
}

/// The row that a split tests, if it trains on each of the others once.
fn left_out(split: &Split, rows: usize) -> Option<usize> {
    let &[row] = &split.test[..] else { return None };
    split.train.iter().copied().eq((0..row).chain(row + 1..rows)).then_some(row)
}

/// Answers splits that leave out one row from one search of all rows, and takes those candidates
/// off each split's list in `left`. A learned metric changes with the row, so it is not for those.
fn leave_one_out(
    request: &Sweep<Knn>,
    (data, splits): (&Examples, &[Split]),
    left: &mut [Vec<usize>],
    cx: &Context,
    report: Report,
) -> Result<()> {
    let asked = splits.iter().enumerate().filter(|(at, _)| !left[*at].is_empty());
    let lone = asked.filter_map(|(at, split)| Some((at, left_out(split, data.rows())?)));
    let lone = Vec::from_iter(lone);
    if lone.len() < FEW_SPLITS.max(data.rows() / 256) {
        return Ok(());
    }
    let suits = |candidate: &usize| {
        let settings = &request.candidates[*candidate].0;
        settings.check().is_ok() && !matches!(settings.word("metric"), "mahalanobis" | "lda")
    };
    let suited = Vec::from_iter((0..request.candidates.len()).filter(suits));
    for group in request.groups(&suited) {
        if !lone.iter().any(|(split, _)| left[*split].iter().any(|own| group.contains(own))) {
            continue;
        }
        let (started, settings, inner) = (Instant::now(), &widest(request, &group).0, cx.silent());
        let searched = KnnModel::fit(settings, data, &inner)
            .and_then(|model| Ok((polls(&model, None, &inner)?, model)));
        // Any other failure is met again, and reported, split by split.
        cx.check()?;
        let Ok((Some(polls), model)) = searched else { continue };
        let seconds = started.elapsed().as_secs_f64() / (lone.len() * group.len()) as f64;
        let (stock, ballots) = (&model.stock, Vec::from_iter(polls.iter().flat_map(Poll::rows)));
        let rules = Vec::from_iter(group.iter().map(|&c| Rule::new(&request.candidates[c].0)));
        for &(split, row) in &lone {
            cx.check()?;
            // Rows without weight, and those that carry most of their class, get their own search.
            let Ok(at) = stock.positions.binary_search(&row) else { continue };
            let (mut totals, class) = (stock.totals.clone(), stock.codes[at] as usize);
            if stock.weights[at] > 0.9 * totals[class] {
                continue;
            }
            totals[class] -= stock.weights[at];
            let class_weights = class_weights(settings, &totals)?;
            for (&candidate, rule) in group.iter().zip(&rules) {
                let Ok(place) = left[split].binary_search(&candidate) else { continue };
                left[split].remove(place);
                let mut shares = Vec::new();
                rule.count_row(ballots[at], &class_weights, &mut shares);
                let warnings = warnings(rule.count, stock.codes.len() - 1, totals.iter().sum());
                let outcome = Outcome {
                    test: prediction(shares, &totals),
                    train: None,
                    warnings,
                    pair_scores: None,
                };
                Trial { candidate, split, seconds, outcome: Ok(outcome) }.send(report)?;
            }
        }
    }
    Ok(())
}
