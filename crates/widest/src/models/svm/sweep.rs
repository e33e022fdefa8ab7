//! Many candidates on many splits. Candidates with one kernel function form a group. Within it,
//! each pair of classes has one kernel matrix, which every split and every C reads: a split is
//! just a set of row weights, and each C starts from the solution of the one below.

use std::time::Instant;

use super::fit::KernelData;
use super::formulation::{PairFit, Penalties, pairs};
use super::probability::solves_of;
use super::scoring::{CandidateFit, outcomes};
use super::{Formulation, Machine};
use crate::learn::{Folds, Outcome, Report, Split, Sweep, Trial, refit_each};
use crate::{Context, Error, Examples, Features, Result};

/// Splits are fitted in batches, so that splits × candidates × rows stays under about this.
const MOST_COEFFICIENTS: usize = 1 << 22;

/// The candidates of a group that one split asks for.
struct SplitJob<'a> {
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
        let job = SplitJob {
            candidates: group.into(),
            train: &train,
            test_features: &fold.test,
            test: &test,
        };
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
            SplitJob { candidates: candidates.clone(), train, test_features: data.features(), test }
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
type OptionalFit = Option<Result<PairFit>>;

/// The outcome of each job's candidates, which all have the same kernel.
fn run(
    request: &Sweep<Machine>,
    data: &Examples,
    jobs: &[SplitJob],
    cx: &Context,
) -> Result<Vec<Vec<Result<Outcome>>>> {
    let machines = request.candidates;
    let all = || jobs.iter().flat_map(|job| &job.candidates).map(|&candidate| &machines[candidate]);
    let valid = all().find(|machine| machine.settings.check().is_ok()).or(all().next());
    let outcomes =
        KernelData::new(valid.ok_or(Error::Cancelled)?, data, cx).and_then(|kernel_data| {
            let weights: Vec<Vec<f64>> =
                jobs.iter().map(|job| row_weights(data, job.train)).collect();
            let penalties_of = |(job, weights): (&SplitJob, &Vec<f64>)| {
                let totals = kernel_data.totals(|row| weights[row]);
                job.candidates
                    .iter()
                    .map(|&candidate| Penalties::new(&machines[candidate], &totals))
                    .collect()
            };
            let penalties: Vec<Vec<Result<Penalties>>> =
                jobs.iter().zip(&weights).map(penalties_of).collect();
            let mut class_pairs = pairs(kernel_data.classes.len());
            class_pairs.retain(|&(i, j)| {
                !kernel_data.classes[i].is_empty() && !kernel_data.classes[j].is_empty()
            });
            let fits = cx.run_jobs(class_pairs.len(), kernel_data.problems_at_once(), |pair| {
                fit_pair(
                    &kernel_data,
                    class_pairs[pair],
                    &weights,
                    &penalties,
                    !request.wants_pair_scores,
                    cx,
                )
            })?;
            cx.run_jobs(jobs.len(), usize::MAX, |at| {
                let fitted = penalties[at].iter().enumerate().map(|(candidate, penalties)| {
                    let pair_fits = class_pairs
                        .iter()
                        .zip(&fits)
                        .filter_map(|(&pair, fits)| Some((pair, fits[at][candidate].as_ref()?)));
                    let pair_fits = pair_fits
                        .map(|(pair, fit)| Ok((pair, fit.as_ref().map_err(Clone::clone)?)));
                    Ok(CandidateFit {
                        penalties: penalties.as_ref().map_err(Clone::clone)?,
                        fits: pair_fits.collect::<Result<_>>()?,
                    })
                });
                let SplitJob { train, test_features, test, .. } = jobs[at];
                let train = request.wants_training.then_some(train);
                outcomes(
                    &kernel_data,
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
    kernel_data: &KernelData,
    pair: (usize, usize),
    weights: &[Vec<f64>],
    penalties: &[Vec<Result<Penalties>>],
    calibrates: bool,
    cx: &Context,
) -> Result<Vec<Vec<OptionalFit>>> {
    let has_pair = |penalties: &&Penalties| {
        [pair.0, pair.1].iter().all(|&class| penalties.present.contains(&(class as u32)))
    };
    let taking_part = |job: usize| {
        penalties[job].iter().map(move |penalties| penalties.as_ref().ok().filter(has_pair))
    };
    let by_candidate =
        |job: usize, fits: &mut dyn Iterator<Item = Result<PairFit>>| -> Vec<OptionalFit> {
            taking_part(job).map(|penalties| penalties.and_then(|_| fits.next())).collect()
        };
    let solves = |penalties: &Penalties| if calibrates { solves_of(penalties.machine) } else { 1 };
    let solves = (0..weights.len()).flat_map(taking_part).flatten().map(solves).sum();
    kernel_data.with_path(pair, solves, |path| {
        let at_positions =
            |weights: &[f64]| path.problem.rows.iter().map(|&row| weights[row]).collect::<Vec<_>>();
        let full_weights: Vec<f64> =
            path.problem.rows.iter().map(|&row| kernel_data.data.weight(row)).collect();
        let first: Vec<&Penalties> = taking_part(0).flatten().collect();
        // `Some` if the job trains on all rows but at most one, and then that row's position.
        let left_out = |job: usize| {
            let same_bounds = taking_part(job).flatten().count() == first.len()
                && taking_part(job).flatten().zip(&first).all(|(a, b)| a.allows_leaving_out(b));
            let job_weights = at_positions(&weights[job]);
            let mut differing = (0..full_weights.len())
                .filter(|&position| job_weights[position] != full_weights[position]);
            let only = differing.next();
            let dropped = only.is_none_or(|position| job_weights[position] == 0.0)
                && differing.next().is_none();
            (same_bounds && dropped).then_some(only.map(|position| position as u32))
        };
        let several = path.definite && weights.len() > 1;
        if let Some(left_out) =
            several.then(|| (0..weights.len()).map(left_out).collect::<Option<Vec<_>>>()).flatten()
        {
            let fits = path.fit_leaving_one_out(&first, &full_weights, &left_out, cx)?;
            let of_job = |job: usize| {
                by_candidate(
                    job,
                    &mut fits.iter().map(|all| all.as_ref().map_err(Clone::clone)?[job].clone()),
                )
            };
            return Ok((0..weights.len()).map(of_job).collect());
        }
        cx.run_jobs(weights.len(), kernel_data.problems_at_once(), |job| {
            let fits = path.fit(
                &taking_part(job).flatten().collect::<Vec<_>>(),
                &at_positions(&weights[job]),
                calibrates,
                cx,
            )?;
            Ok(by_candidate(job, &mut fits.into_iter()))
        })
    })
}
