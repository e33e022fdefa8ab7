//! How a job's time limit and its progress are divided among its steps.

use std::time::Duration;

use super::job::{Job, ModelSetup};
use super::outer_splits::{Design, OuterSplits};
use crate::tune::Deadline;
use crate::{Context, Result};

/// How long past the time limit the fits that a result depends on may run.
pub(super) const GRACE: Duration = Duration::from_millis(1500);

/// The costs that progress goes by, in fits of all rows with probabilities. A candidate shares most
/// of its work with the others.
const CANDIDATE_COST: f64 = 0.25;
const RACE_COST: f64 = 4.0;
/// Of tuning a decision rule on five folds.
const RULE_COST: f64 = 3.0;
/// Of a search on a validation table, as a share of one on five folds.
const VALIDATION_TABLE_SHARE: f64 = 0.3;
/// Of logistic regression, as a share of the model's own fits.
const BASELINE_SHARE: f64 = 0.1;
const INSIGHTS_COST: f64 = 2.0;

/// The steps of training, in order. The model comes before its estimate, so that a time limit
/// takes from the estimate first.
#[derive(Clone, Copy)]
pub(super) enum Step {
    Tune,
    Fit,
    Measure,
    Baseline,
    Explain,
}

/// Gives each step of training its part of the progress bar and of the time.
pub(super) struct Schedule<'a> {
    stages: Stages<'a>,
    deadline: Deadline,
    design: Design,
    /// By [`Step`].
    costs: [f64; 5],
}

impl<'a> Schedule<'a> {
    pub(super) fn new(
        job: &Job,
        outer: &OuterSplits,
        setup: &ModelSetup,
        deadline: Deadline,
        cx: &'a Context,
    ) -> Result<Self> {
        let search = search_cost(job, setup)?;
        let fits = outer_fits_cost(job, outer);
        let (tune, measure) = match outer.design() {
            Design::Holdout => (fits * search, fits),
            Design::Nested => (search, fits * (search + 1.0)),
            Design::TestTable | Design::Unmeasured => (search, 0.0),
        };
        let explain = if job.options.insights { INSIGHTS_COST } else { 0.0 };
        let costs = [tune, 1.0, measure, BASELINE_SHARE * fits, explain];
        let stages = Stages::new(cx, costs.iter().sum());
        Ok(Self { stages, deadline, design: outer.design(), costs })
    }

    /// The step's context, and its share of the time that is left now.
    pub(super) fn begin(&mut self, step: Step) -> (Context, Deadline) {
        let (name, share_of_time) = match (step, self.design) {
            (Step::Tune, Design::Holdout) => ("tuning", 0.5),
            (Step::Tune, Design::Nested) => ("tuning", 0.35),
            (Step::Tune, _) => ("tuning", 0.6),
            (Step::Fit, Design::Holdout) => ("fitting", 0.55),
            (Step::Fit, Design::Nested) => ("fitting", 0.25),
            (Step::Fit, _) => ("fitting", 0.8),
            (Step::Measure, _) => ("measuring", 0.9),
            // What is left after these is for saving the results.
            (Step::Baseline, _) => ("measuring", 0.7),
            (Step::Explain, _) => ("explaining", 0.8),
        };
        (self.stages.next(name, self.costs[step as usize]), self.deadline.share(share_of_time))
    }
}

/// Of choosing parameters and a rule on all rows.
pub(super) fn search_cost(job: &Job, setup: &ModelSetup) -> Result<f64> {
    let size = setup.search.size(&setup.dataset)?;
    let tunes_rule = f64::from(setup.search.tunes_rule_on_splits(&setup.dataset));
    if setup.search.races(&setup.dataset, size) {
        return Ok(RACE_COST + tunes_rule);
    }
    let candidates = if size > 1 { size as f64 * CANDIDATE_COST } else { 0.0 };
    let share_of_five_folds = match job.validation {
        Some(_) => VALIDATION_TABLE_SHARE,
        None => job.options.folds.unwrap_or(5) as f64 / 5.0,
    };
    Ok(share_of_five_folds * (candidates + RULE_COST * tunes_rule))
}

/// Of one fit on each outer split, whose time grows with the square of the rows.
pub(super) fn outer_fits_cost(job: &Job, outer: &OuterSplits) -> f64 {
    let share = |rows: usize| rows as f64 / job.data.count() as f64;
    outer.splits.iter().map(|split| share(split.train.len()).powi(2)).sum()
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
