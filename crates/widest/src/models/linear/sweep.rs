//! Walks each group's path from the strongest penalty down.

use std::collections::VecDeque;
use std::sync::Mutex;
use std::time::Instant;

use super::path::{Linear, Path, Penalised, Prepared};
use super::plan::Plan;
use crate::compute::lock;
use crate::learn::{Report, Sweep, Trial};
use crate::{Context, Result};

/// The candidates of one path on one split, in the order in which to fit them.
struct Walk {
    split: usize,
    steps: Vec<(usize, Plan)>,
}

pub(crate) fn sweep<L: Penalised>(request: &Sweep<L>, cx: &Context, report: Report) -> Result<()> {
    let (threads, silent) = (cx.threads(), cx.silent());
    let walked = walks(request, report).and_then(|walks| {
        // Five paths would leave one of two threads idle for the last, so the last ones take turns.
        let (early, last) = walks.split_at((walks.len() / threads).saturating_sub(1) * threads);
        let alone = |at: usize| take_turns(request, &early[at..=at], &silent, report);
        cx.run_jobs(early.len(), usize::MAX, alone)?;
        take_turns(request, last, &silent, report)
    });
    Trial::end_of_sweep(walked, cx)
}

/// Reports the candidates whose settings are at fault, and sorts the others into walks.
fn walks<L: Penalised>(request: &Sweep<L>, report: Report) -> Result<Vec<Walk>> {
    let mut walks = Vec::new();
    for split in 0..request.splits() {
        for group in request.groups(&request.candidates_on(split)) {
            let mut steps: Vec<(usize, Plan)> = Vec::new();
            for candidate in group {
                match request.candidates[candidate].plan() {
                    Ok(plan) => {
                        let place = steps.partition_point(|step| step.1.strength >= plan.strength);
                        steps.insert(place, (candidate, plan));
                    }
                    Err(error) => Trial { candidate, split, seconds: 0.0, outcome: Err(error) }
                        .send(report)?,
                }
            }
            walks.extend((!steps.is_empty()).then_some(Walk { split, steps }));
        }
    }
    Ok(walks)
}

/// Each thread takes one step of the walk that has waited longest.
fn take_turns<L: Penalised>(
    request: &Sweep<L>,
    walks: &[Walk],
    cx: &Context,
    report: Report,
) -> Result<()> {
    let started = Instant::now();
    let folds = cx.run_jobs(walks.len(), usize::MAX, |at| Ok(request.fold(walks[at].split)))?;
    let prepare = |at: usize| {
        let (fold, (first, plan)) =
            (folds[at].as_ref().map_err(Clone::clone)?, &walks[at].steps[0]);
        Ok((fold, Prepared::new(&request.candidates[*first], &fold.train, plan, cx)?))
    };
    let prepared: Vec<Result<_>> = cx.run_jobs(walks.len(), usize::MAX, |at| Ok(prepare(at)))?;
    let preparing = started.elapsed().as_secs_f64();

    let queue = Mutex::new(VecDeque::from_iter((0..walks.len()).map(|at| (at, 0, None))));
    let next = || lock(&queue).pop_front();
    let work = |_| {
        while let Some((at, step, mut path)) = next() {
            let (Walk { split, steps }, clock) = (&walks[at], Instant::now());
            let (candidate, plan) = &steps[step];
            let outcome = prepared[at].as_ref().map_err(Clone::clone).and_then(
                |(fold, (prepared, basis))| {
                    // Without a penalty the optimum may be many points or none, so the start matters.
                    path.take_if(|_| plan.strength == 0.0);
                    let linear =
                        path.get_or_insert_with(|| Path::new(prepared)).fit(plan, true, cx)?;
                    request.outcome(&L::Model::on(basis, linear), fold, cx)
                },
            );
            let seconds = clock.elapsed().as_secs_f64() + preparing / steps.len() as f64;
            let trial = Trial { candidate: *candidate, split: *split, seconds, outcome };
            trial.send(report).inspect_err(|_| lock(&queue).clear())?;
            lock(&queue).extend((step + 1 < steps.len()).then_some((at, step + 1, path)));
        }
        Ok(())
    };
    cx.run_jobs(walks.len(), usize::MAX, work).map(drop)
}
