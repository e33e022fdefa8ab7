//! How a job's progress is divided among its stages.

use super::job::Job;
use super::plan::Plan;
use crate::catalog::AnyLearner;
use crate::tune::Search;
use crate::{Context, Result};

/// The costs that progress goes by, in fits of all rows with probabilities. A candidate shares most
/// of its work with the others, and fits no probabilities.
const CANDIDATE_COST: f64 = 0.25;
const RACE_COST: f64 = 4.0;

/// Of choosing parameters and a threshold on all rows.
pub(super) fn search_cost(search: &Search<AnyLearner>, job: &Job) -> Result<f64> {
    let (size, tunes_threshold) = (search.size(&job.dataset)?, job.policy().goal().is_some());
    if search.races(&job.dataset, size) {
        return Ok(RACE_COST + f64::from(tunes_threshold));
    }
    let candidates = if size > 1 { size as f64 * CANDIDATE_COST } else { 0.0 };
    let splits =
        if job.validation.is_some() { 0.3 } else { job.options.folds.unwrap_or(5) as f64 / 5.0 };
    Ok(splits * (candidates + 3.0 * f64::from(tunes_threshold)))
}

/// Of one fit on each split, whose time grows with the square of the rows.
pub(super) fn plan_cost(plan: &Plan, job: &Job) -> f64 {
    let share = |rows: usize| rows as f64 / job.data.count() as f64;
    plan.splits.iter().map(|split| share(split.train.len()).powi(2)).sum()
}

/// Divides a context's progress among stages, by their estimated costs.
pub(super) struct Stages<'a> {
    cx: &'a Context,
    total: f64,
    spent: f64,
}

impl<'a> Stages<'a> {
    pub(super) fn new(cx: &'a Context, total: f64) -> Self {
        Self { cx, total, spent: 0.0 }
    }

    pub(super) fn next(&mut self, name: &str, cost: f64) -> Context {
        self.spent += cost;
        self.cx.stage(name, (self.spent - cost) / self.total, self.spent / self.total)
    }
}
