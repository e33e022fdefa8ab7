//! Fitting a given number of rounds, and sweeps that score every prefix of one fit.

use super::booster::{Booster, Ensemble};
use super::model::{BoostingModel, History, Member};
use super::parameters::{self, Style, TreeSettings};
use super::training_set::TrainingSet;
use super::{GradientBoosting, automatic};
use crate::error::ensure;
use crate::learn::{Outcome, Report, Settings, Splitter, Sweep};
use crate::models::shared::labels::WeightedLabels;
use crate::{Context, Examples, Learner, Result};

/// `early_stopping=auto` stops early above this many rows, as scikit-learn does.
const MANY_ROWS: usize = 10_000;

/// What a fit starts from, beside the data.
#[derive(Clone, Copy, Default)]
pub(super) struct Resumption<'a> {
    pub(super) previous: Option<&'a BoostingModel>,
    /// So many rows at the end of the data are only for early stopping to watch.
    pub(super) held_out: usize,
}

/// The number of rounds, unless it is to be chosen.
pub(super) fn rounds(settings: &Settings) -> Option<usize> {
    settings.optional_number("max_iter").map(|rounds| rounds as usize)
}

pub(super) fn fit(
    settings: &Settings,
    data: &Examples,
    resumption: Resumption,
    cx: &Context,
) -> Result<BoostingModel> {
    parameters::check(settings, data.features(), data.classes()?.1)?;
    let labels = WeightedLabels::of_raw(data, settings)?;
    match rounds(settings) {
        Some(rounds) => fit_rounds(settings, rounds, (data, labels), resumption, cx),
        None => {
            let is_fresh = resumption.previous.is_none() && resumption.held_out == 0;
            ensure!(
                is_fresh,
                Parameter,
                "a warm start and validation rows need a number as max_iter"
            );
            automatic::fit(settings, data, labels, cx)
        }
    }
}

fn fit_rounds(
    settings: &Settings,
    rounds: usize,
    (data, labels): (&Examples, WeightedLabels),
    Resumption { previous, held_out }: Resumption,
    cx: &Context,
) -> Result<BoostingModel> {
    let count = labels.rows.len();
    let given = labels.rows.partition_point(|&row| row + held_out < data.rows());
    ensure!(given > 0, Input, "no training row has any weight");
    let stops_early = match settings.word("early_stopping") {
        "auto" => given > MANY_ROWS,
        _ => settings.flag("early_stopping"),
    };
    let held_out = match settings.optional_number("validation_fraction") {
        Some(size) if stops_early && given == count => {
            let share = if size < 1.0 { size } else { size / count as f64 };
            ensure!(share < 1.0, Parameter, "validation_fraction leaves none of the {count} rows");
            labels.splits(data, Splitter::holdout(share), cx.seed())?.remove(0).test
        }
        _ => (given..count).collect(),
    };
    let earlier =
        previous.map(|model| Ok((model.scores(data.features(), cx)?, labels.rows.clone())));
    let earlier = earlier.transpose()?;
    let set = TrainingSet::new(settings, data.features(), labels, &held_out, cx)?;
    set.check_memory(1, cx)?;
    let style = Style::PLAIN.overridden_by(settings);
    let trees = TreeSettings::new(settings, style, &set, set.weight_unit.recip());
    let baseline = set.baseline(&held_out);
    let mut model = BoostingModel::constant(data.features().columns(), &set, &baseline, &trees);
    if let Some(previous) = previous {
        let reason = "a warm start needs the same features and classes as the fit before it";
        ensure!(model.has_the_shape_of(previous), Input, "{reason}");
        model = previous.clone();
    }
    let start = |row: usize, output: usize| match &earlier {
        Some((scores, rows)) => scores.row(rows[row])[set.output_columns[output] as usize],
        None => baseline[output],
    };
    let mut booster = Booster::new(&set, &trees, &held_out, &start, cx);
    booster.rounds = model.rounds();

    let mut history = History { stops_early, ..model.history.clone() };
    if history.losses.is_empty() {
        history.add(booster.losses(), !held_out.is_empty());
    }
    let patience = settings.number("n_iter_no_change") as usize;
    let mut added = Ensemble::weighing(1.0);
    while booster.rounds < rounds {
        booster.add_round(Some(&mut added), cx)?;
        history.add(booster.losses(), !held_out.is_empty());
        ensure!(
            cx.could_hold(added.bytes),
            Input,
            "the trees do not fit in the memory budget: raise it, or lower max_iter or max_leaf_nodes"
        );
        cx.report(booster.rounds as f64 / rounds as f64);
        let watched = if held_out.is_empty() { &history.losses } else { &history.held_out_losses };
        if stops_early && has_stalled(watched, patience, settings.number("tol")) {
            break;
        }
    }
    history.members.push(Member { style, rounds: booster.rounds - model.rounds(), weight: 1.0 });
    Ok(model.extended(vec![added], history))
}

/// Whether none of the last `patience` losses is lower, by `tol`, than the one before them.
fn has_stalled(losses: &[f64], patience: usize, tol: f64) -> bool {
    let Some(before) = losses.len().checked_sub(patience + 1) else { return false };
    losses[before + 1..].iter().all(|&loss| loss >= losses[before] - tol)
}

/// Fits the most rounds that a group's candidates want, and adds up its trees from each
/// candidate's number to the next.
pub(super) fn sweep(request: &Sweep<GradientBoosting>, cx: &Context, report: Report) -> Result<()> {
    request.for_each_group(cx, report, |fold, group, cx, finish| {
        let mut wanted = Vec::new();
        for &candidate in group {
            let settings = request.candidates[candidate].settings();
            match settings.check() {
                Ok(()) => wanted.push((rounds(settings).unwrap_or(usize::MAX), candidate)),
                Err(error) => finish(candidate, Err(error))?,
            }
        }
        wanted.sort_unstable();
        let Some(&(_, longest)) = wanted.last() else { return Ok(()) };
        let model = match request.candidates[longest].fit(&fold.train, cx) {
            Ok(model) => model,
            Err(error) => {
                return wanted.iter().try_for_each(|&(_, at)| finish(at, Err(error.clone())));
            }
        };
        let mut parts = vec![&fold.test];
        parts.extend(request.wants_training.then_some(fold.train.features()));
        let mut scores =
            Vec::from_iter(parts.iter().map(|part| model.baseline_scores(part.rows())));
        let mut done = 0;
        for (rounds, candidate) in wanted {
            let more = done..rounds.min(model.rounds());
            done = more.end;
            let predict = |(part, scores): (&&_, &mut _)| {
                model.add_rounds(more.clone(), part, scores, cx)?;
                Ok(BoostingModel::prediction(scores.clone(), cx))
            };
            let predictions: Result<Vec<_>> = parts.iter().zip(&mut scores).map(predict).collect();
            let outcome = predictions.map(|mut predictions| {
                let test = predictions.remove(0);
                Outcome { train: predictions.pop(), ..Outcome::new(test) }
            });
            finish(candidate, outcome)?;
        }
        Ok(())
    })
}
