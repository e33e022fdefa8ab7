//! Many candidates on many splits. Candidates with one kernel function form a group. Within it,
//! each pair of classes has one kernel matrix, which every split and every C reads: a split is
//! just a set of row weights, and each C starts from the solution of the one below.

use std::time::Instant;

use super::fit::Training;
use super::formulation::{PairFit, Prices, pairs};
use super::scoring::{Fitted, outcomes};
use super::{Formulation, Machine};
use crate::learn::{Folds, Outcome, Report, Split, Sweep, Trial, refit_each};
use crate::{Context, Error, Examples, Features, Result};

/// The coefficients in hand at once, over splits, candidates and rows, stay under about this many.
const MOST_COEFFICIENTS: usize = 1 << 22;

/// One split's share of a group.
struct Job<'a> {
    /// Positions in the request.
    candidates: Vec<usize>,
    train: &'a [usize],
    test_features: &'a Features<'a>,
    test: &'a [usize],
}

pub(super) fn sweep(request: &Sweep<Machine>, cx: &Context, report: Report) -> Result<()> {
    let machines = request.candidates;
    // A one-class model's probabilities come from its own training scores.
    if machines
        .iter()
        .any(|m| m.formulation == Formulation::OneClass && m.settings.flag("probability"))
    {
        return refit_each(request, cx, report);
    }
    let mut on_shared_rows = vec![false; machines.len()];
    // A matrix of all rows pays only if the splits reread it, which a holdout or samples do not.
    if let Folds::Shared { data, splits } = request.folds
        && splits.iter().map(|split| split.train.len()).sum::<usize>() >= 2 * data.rows()
    {
        let splittable = |machine: &Machine| {
            machine.settings.word("kernel") != "precomputed"
                || data.features().is_gram()
                || machine.has_custom_kernel()
        };
        let shares = |&at: &usize| !machines[at].kernel_follows_data() && splittable(&machines[at]);
        let groups = request.groups(&(0..machines.len()).filter(shares).collect::<Vec<_>>());
        groups.iter().flatten().for_each(|&candidate| on_shared_rows[candidate] = true);
        let quiet = cx.silent();
        let done = cx.run_jobs(groups.len(), usize::MAX, |group| {
            sweep_shared(request, data, splits, &groups[group], &quiet, report)
        });
        if done.is_err() {
            return Trial::end_of_sweep(done.map(drop), cx);
        }
    }
    if on_shared_rows.iter().all(|&done| done) {
        return Ok(());
    }
    let pairs = (0..request.splits())
        .flat_map(|split| request.candidates_on(split).into_iter().map(move |c| (c, split)));
    let rest = request
        .with_candidates(machines)
        .only(pairs.filter(|&(candidate, _)| !on_shared_rows[candidate]));
    rest.for_each_group(cx, report, |fold, group, cx, finish| {
        let (train, test): (Vec<_>, Vec<_>) =
            ((0..fold.train.rows()).collect(), (0..fold.test.rows()).collect());
        let job =
            Job { candidates: group.into(), train: &train, test_features: &fold.test, test: &test };
        let outcomes = run(request, &fold.train, &[job], cx)?.remove(0);
        group.iter().zip(outcomes).try_for_each(|(&candidate, outcome)| finish(candidate, outcome))
    })
}

/// One group on all its splits of one data set.
fn sweep_shared(
    request: &Sweep<Machine>,
    data: &Examples,
    splits: &[Split],
    group: &[usize],
    cx: &Context,
    report: Report,
) -> Result<()> {
    let job = |index: usize| {
        let mut candidates = request.candidates_on(index);
        candidates.retain(|candidate| group.contains(candidate));
        (!candidates.is_empty()).then_some((index, candidates))
    };
    let wanted: Vec<_> = (0..splits.len()).filter_map(job).collect();
    for batch in wanted.chunks((MOST_COEFFICIENTS / (group.len() * data.rows()).max(1)).max(5)) {
        let clock = Instant::now();
        let job = |(split, candidates): &(usize, Vec<usize>)| {
            let Split { train, test } = &splits[*split];
            Job { candidates: candidates.clone(), train, test_features: data.features(), test }
        };
        let outcomes = run(request, data, &batch.iter().map(job).collect::<Vec<_>>(), cx)?;
        let seconds =
            clock.elapsed().as_secs_f64() / outcomes.iter().map(Vec::len).sum::<usize>() as f64;
        for ((split, candidates), outcomes) in batch.iter().zip(outcomes) {
            for (&candidate, outcome) in candidates.iter().zip(outcomes) {
                Trial { candidate, split: *split, seconds, outcome }.send(report)?;
            }
        }
    }
    Ok(())
}

/// A candidate's fit of one pair on one split, if it has that pair.
type Slot = Option<Result<PairFit>>;

/// The outcome of each job's candidates, which all have the same kernel.
fn run(
    request: &Sweep<Machine>,
    data: &Examples,
    jobs: &[Job],
    cx: &Context,
) -> Result<Vec<Vec<Result<Outcome>>>> {
    let machines = request.candidates;
    let all = || jobs.iter().flat_map(|job| &job.candidates).map(|&candidate| &machines[candidate]);
    let valid = all().find(|machine| machine.settings.check().is_ok()).or(all().next());
    let outcomes = Training::new(valid.ok_or(Error::Cancelled)?, data, cx).and_then(|training| {
        let weights: Vec<Vec<f64>> = jobs.iter().map(|job| row_weights(data, job.train)).collect();
        let price = |(job, weights): (&Job, &Vec<f64>)| {
            let totals = training.totals(|row| weights[row]);
            job.candidates
                .iter()
                .map(|&candidate| Prices::new(&machines[candidate], &totals))
                .collect()
        };
        let prices: Vec<Vec<Result<Prices>>> = jobs.iter().zip(&weights).map(price).collect();
        let mut class_pairs = pairs(training.classes.len());
        class_pairs
            .retain(|&(i, j)| !training.classes[i].is_empty() && !training.classes[j].is_empty());
        let fits = cx.run_jobs(class_pairs.len(), training.problems_at_once(), |pair| {
            fit_pair(
                &training,
                class_pairs[pair],
                &weights,
                &prices,
                !request.wants_pair_scores,
                cx,
            )
        })?;
        cx.run_jobs(jobs.len(), usize::MAX, |at| {
            let fitted = prices[at].iter().enumerate().map(|(candidate, prices)| {
                let own = class_pairs
                    .iter()
                    .zip(&fits)
                    .filter_map(|(&pair, fits)| Some((pair, fits[at][candidate].as_ref()?)));
                let own = own.map(|(pair, fit)| Ok((pair, fit.as_ref().map_err(Clone::clone)?)));
                Ok(Fitted {
                    prices: prices.as_ref().map_err(Clone::clone)?,
                    fits: own.collect::<Result<_>>()?,
                })
            });
            let Job { train, test_features, test, .. } = jobs[at];
            let train = request.wants_training.then_some(train);
            outcomes(
                &training,
                fitted.collect(),
                (test_features, test),
                train,
                request.wants_pair_scores,
                cx,
            )
        })
    });
    cx.check()?;
    Ok(outcomes.unwrap_or_else(|error| {
        jobs.iter().map(|job| vec![Err(error.clone()); job.candidates.len()]).collect()
    }))
}

/// Each row's weight, times how often the split trains on it.
fn row_weights(data: &Examples, train: &[usize]) -> Vec<f64> {
    let mut weights = vec![0.0; data.rows()];
    train.iter().for_each(|&row| weights[row] += data.weight(row));
    weights
}

/// One pair of classes, for each job and each of its candidates.
fn fit_pair(
    training: &Training,
    pair: (usize, usize),
    weights: &[Vec<f64>],
    prices: &[Vec<Result<Prices>>],
    calibrates: bool,
    cx: &Context,
) -> Result<Vec<Vec<Slot>>> {
    let has_pair = |prices: &&Prices| {
        [pair.0, pair.1].iter().all(|&class| prices.present.contains(&(class as u32)))
    };
    let taking_part =
        |job: usize| prices[job].iter().map(move |prices| prices.as_ref().ok().filter(has_pair));
    let into_slots = |job: usize, fits: &mut dyn Iterator<Item = Result<PairFit>>| -> Vec<Slot> {
        taking_part(job).map(|prices| prices.and_then(|_| fits.next())).collect()
    };
    training.with_path(pair, true, |path| {
        let at_positions =
            |weights: &[f64]| path.task.rows.iter().map(|&row| weights[row]).collect::<Vec<_>>();
        let whole: Vec<f64> = path.task.rows.iter().map(|&row| training.data.weight(row)).collect();
        let first: Vec<&Prices> = taking_part(0).flatten().collect();
        let left_out = |job: usize| {
            let same_bounds = taking_part(job).flatten().count() == first.len()
                && taking_part(job).flatten().zip(&first).all(|(a, b)| a.allows_leaving_out(b));
            let own = at_positions(&weights[job]);
            let mut differing =
                (0..whole.len()).filter(|&position| own[position] != whole[position]);
            let only = differing.next();
            let dropped =
                only.is_none_or(|position| own[position] == 0.0) && differing.next().is_none();
            (same_bounds && dropped).then_some(only.map(|position| position as u32))
        };
        let several = path.definite && weights.len() > 1;
        if let Some(left_out) =
            several.then(|| (0..weights.len()).map(left_out).collect::<Option<Vec<_>>>()).flatten()
        {
            let fits = path.fit_leaving_one_out(&first, &whole, &left_out, cx)?;
            let of_job = |job: usize| {
                into_slots(
                    job,
                    &mut fits.iter().map(|all| all.as_ref().map_err(Clone::clone)?[job].clone()),
                )
            };
            return Ok((0..weights.len()).map(of_job).collect());
        }
        cx.run_jobs(weights.len(), training.problems_at_once(), |job| {
            let fits = path.fit(
                &taking_part(job).flatten().collect::<Vec<_>>(),
                &at_positions(&weights[job]),
                calibrates,
                cx,
            )?;
            Ok(into_slots(job, &mut fits.into_iter()))
        })
    })
}
