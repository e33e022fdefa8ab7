//! Which rows a job holds out to measure its models.

use super::job::Job;
use super::{Options, Resampling};
use crate::error::ensure;
use crate::evaluate::{Answers, Evaluation, Scoring};
use crate::learn::{Split, Splitter};
use crate::tune::{Choice, Resampled, method_name};
use crate::{Context, Error, Result};

/// How many times `auto` repeats five folds for up to so many rows. Above the last, it holds out.
pub(super) type Sizes = &'static [(usize, usize)];

pub(super) const FOR_TRAINING: Sizes = &[(2_000, 1)];

/// Telling two models apart takes more evidence than measuring one: a t-test on five folds has too
/// few degrees of freedom, and a holdout too few rows.
pub(super) const FOR_COMPARING: Sizes = &[(3_000, 3), (6_000, 2), (10_000, 1)];

/// A holdout of fewer groups than this would measure only a handful.
const FEW_GROUPS: u32 = 50;

pub(super) struct Plan {
    /// None, if nothing is measured.
    pub(super) splits: Vec<Split>,
    /// Absent for a test table.
    pub(super) splitter: Option<Splitter>,
    scoring: Scoring,
}

impl Plan {
    pub(super) fn new(job: &Job, sizes: Sizes, seed: u64) -> Result<Self> {
        let (splitter, rows) = (splitter(job, sizes)?, job.data.all());
        let splits = match (&splitter, &job.test) {
            (Some(splitter), _) => job.dataset.split(splitter, &rows, seed)?,
            (None, Some(test)) => {
                let start = job.tested_start();
                vec![Split::new(rows, (start..start + test.count()).collect())]
            }
            (None, None) => Vec::new(),
        };
        Ok(Self { splits, splitter, scoring: job.test_scoring()? })
    }

    pub(super) fn is_bootstrap(&self) -> bool {
        self.splitter.is_some_and(|splitter| splitter.is_bootstrap())
    }

    pub(super) fn is_five_by_two(&self) -> bool {
        self.splitter == Some(Splitter::five_by_two())
            || self.splitter == Some(Splitter::five_by_two().stratified(false))
    }

    pub(super) fn evaluation<L>(
        &self,
        job: &Job,
        resampled: &Resampled,
        choices: &[Choice<L>],
        cx: &Context,
    ) -> Result<Evaluation> {
        let nested = choices.iter().any(|choice| choice.tuning.is_some());
        let method = self.splitter.map_or("test", |splitter| method_name(&splitter, nested));
        resampled.evaluation(&job.dataset, &self.splits, method, &self.scoring, cx)
    }

    pub(super) fn answers<'p>(&self, job: &Job, of: &'p Resampled) -> Result<Vec<Answers<'p>>> {
        of.answers(&job.dataset, &self.splits, &self.scoring)
    }
}

fn splitter(job: &Job, sizes: Sizes) -> Result<Option<Splitter>> {
    let Options { mut evaluate, folds, repeats, test_size, no_stratify, .. } = *job.options;
    ensure!(
        folds.is_none_or(|folds| folds >= 2),
        Parameter,
        "the number of folds must be 2 or more"
    );
    ensure!(repeats != Some(0), Parameter, "the number of repeats must be 1 or more");
    if job.test.is_some() {
        let reason = "a test table measures the model, so no rows need holding out";
        let alone = evaluate == Resampling::Auto && test_size.is_none();
        ensure!(alone, Parameter, "{reason}: leave out the evaluation method and the test size");
        return Ok(None);
    }
    let (rows, groups) = (job.data.all(), job.data.labels.groups.as_deref());
    let usual = sizes.iter().find(|(most, _)| rows.len() <= *most).map(|(_, repeats)| *repeats);
    if evaluate == Resampling::Auto {
        let few_groups = groups.is_some_and(|groups| groups.iter().all(|&g| g < FEW_GROUPS));
        let crosses = test_size.is_none() && (usual.is_some() || few_groups);
        evaluate = if crosses { Resampling::CrossValidation } else { Resampling::Holdout };
    }
    let holds_out = evaluate == Resampling::Holdout;
    ensure!(holds_out || test_size.is_none(), Parameter, "only a holdout has a test size");
    let once = matches!(evaluate, Resampling::LeaveOneOut | Resampling::FiveByTwo);
    ensure!(!once || repeats.is_none(), Parameter, "loo and 5x2 take no repeats");
    let splitter = match evaluate {
        Resampling::None => return Ok(None),
        Resampling::Holdout => Splitter::holdout(test_size.unwrap_or(0.2)),
        Resampling::LeaveOneOut => Splitter::leave_one_out(),
        Resampling::Bootstrap => Splitter::bootstrap(50),
        Resampling::FiveByTwo => Splitter::five_by_two(),
        Resampling::Auto | Resampling::CrossValidation => match folds {
            Some(folds) => Splitter::folds(folds),
            None => {
                Splitter::folds(5).repeats(usual.unwrap_or(1)).within(&rows, groups).ok_or_else(
                    || Error::Input("all rows are in one group, so none can be held out".into()),
                )?
            }
        },
    };
    Ok(Some(splitter.repeats(repeats.unwrap_or(splitter.repeats)).stratified(!no_stratify)))
}
