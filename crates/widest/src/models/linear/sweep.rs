//! Sweeps along the regularisation path: from the strongest penalty down, each fit starting from
//! the one before.

use std::collections::VecDeque;
use std::sync::Mutex;
use std::time::Instant;

use super::path::{LinearInBasis, Penalised, PenaltyPath, PreparedData};
use super::spec::FitSpec;
use crate::compute::lock;
use crate::learn::{Report, Sweep, Trial};
use crate::{Context, Result};

/// The candidates of one path on one split, in the order in which to fit them.
struct PathJob {
    split: usize,
    steps: Vec<(usize, FitSpec)>,
}

pub(crate) fn sweep<L: Penalised>(request: &Sweep<L>, cx: &Context, report: Report) -> Result<()> {
    let threads = cx.threads();
    let silent = cx.silent();
    let finished = jobs(request, report).and_then(|jobs| {
        // Whole paths would leave threads idle at the end, as five would on two threads. So the
        // last paths share the threads a fit at a time.
        let (early, last) = jobs.split_at((jobs.len() / threads).saturating_sub(1) * threads);
        let alone = |at: usize| take_turns(request, &early[at..=at], &silent, report);
        cx.run_jobs(early.len(), usize::MAX, alone)?;
        take_turns(request, last, &silent, report)
    });
    Trial::end_of_sweep(finished, cx)
}

/// Reports the candidates whose settings are at fault, and sorts the others into jobs.
fn jobs<L: Penalised>(request: &Sweep<L>, report: Report) -> Result<Vec<PathJob>> {
    let mut jobs = Vec::new();
    for split in 0..request.splits() {
        for group in request.groups(&request.candidates_on(split)) {
            let mut steps: Vec<(usize, FitSpec)> = Vec::new();
            for candidate in group {
                match request.candidates[candidate].spec() {
                    Ok(spec) => {
                        let place = steps.partition_point(|step| step.1.strength >= spec.strength);
                        steps.insert(place, (candidate, spec));
                    }
                    Err(error) => Trial { candidate, split, seconds: 0.0, outcome: Err(error) }
                        .send(report)?,
                }
            }
            jobs.extend((!steps.is_empty()).then_some(PathJob { split, steps }));
        }
    }
    Ok(jobs)
}

/// Runs the jobs a candidate at a time: each thread goes on with the one that has waited longest.
fn take_turns<L: Penalised>(
    request: &Sweep<L>,
    jobs: &[PathJob],
    cx: &Context,
    report: Report,
) -> Result<()> {
    let started = Instant::now();
    let folds = cx.run_jobs(jobs.len(), usize::MAX, |at| Ok(request.fold(jobs[at].split)))?;
    let prepare = |at: usize| {
        let fold = folds[at].as_ref().map_err(Clone::clone)?;
        let (first, spec) = &jobs[at].steps[0];
        Ok((fold, PreparedData::new(&request.candidates[*first], &fold.train, spec, cx)?))
    };
    let prepared: Vec<Result<_>> = cx.run_jobs(jobs.len(), usize::MAX, |at| Ok(prepare(at)))?;
    let preparing = started.elapsed().as_secs_f64();

    let queue = Mutex::new(VecDeque::from_iter((0..jobs.len()).map(|at| (at, 0, None))));
    let next = || lock(&queue).pop_front();
    let work = |_| {
        while let Some((at, step, mut path)) = next() {
            let PathJob { split, steps } = &jobs[at];
            let clock = Instant::now();
            let (candidate, spec) = &steps[step];
            let outcome = prepared[at].as_ref().map_err(Clone::clone).and_then(
                |(fold, (prepared, basis))| {
                    // Without a penalty the optimum may be many points or none, so the start
                    // matters.
                    path.take_if(|_| spec.strength == 0.0);
                    let linear = path
                        .get_or_insert_with(|| PenaltyPath::new(prepared))
                        .fit(spec, true, cx)?;
                    request.outcome(&L::Model::from_basis(basis, linear), fold, cx)
                },
            );
            let seconds = clock.elapsed().as_secs_f64() + preparing / steps.len() as f64;
            let trial = Trial { candidate: *candidate, split: *split, seconds, outcome };
            trial.send(report).inspect_err(|_| lock(&queue).clear())?;
            lock(&queue).extend((step + 1 < steps.len()).then_some((at, step + 1, path)));
        }
        Ok(())
    };
    cx.run_jobs(jobs.len(), usize::MAX, work).map(drop)
}
