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

/// How the outer splits relate to the model that is saved.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Design {
    /// One holdout, whose search also chooses for the saved model.
    Holdout,
    /// Several splits, each with a search of its own.
    Nested,
    /// A table that the saved model itself predicts.
    TestTable,
    Unmeasured,
}

pub(super) struct OuterSplits {
    /// None, if nothing is measured.
    pub(super) splits: Vec<Split>,
    /// Absent for a test table.
    pub(super) splitter: Option<Splitter>,
    scoring: Scoring,
}

impl OuterSplits {
    pub(super) fn new(job: &Job, sizes: Sizes, seed: u64) -> Result<Self> {
        let splitter = splitter(job, sizes)?;
        let rows = job.data.all();
        let splits = match (&splitter, &job.test) {
            (Some(splitter), _) => job.dataset.split(splitter, &rows, seed)?,
            (None, Some(test)) => {
                let start = job.tested_start();
                vec![Split::new(rows, (start..start + test.count()).collect())]
            }
            (None, None) => Vec::new(),
        };
        ensure!(splitter.is_none() || !splits.is_empty(), Input, "no held-out row has any weight");
        Ok(Self { splits, splitter, scoring: job.test_scoring()? })
    }

    pub(super) fn design(&self) -> Design {
        match (self.splitter, self.splits.len()) {
            (None, 0) => Design::Unmeasured,
            (None, _) => Design::TestTable,
            (Some(splitter), 1) if !splitter.is_bootstrap() => Design::Holdout,
            (Some(_), _) => Design::Nested,
        }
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
    let rows = job.data.all();
    let groups = job.data.labels.groups.as_deref();
    let auto_repeats =
        sizes.iter().find(|(most, _)| rows.len() <= *most).map(|(_, repeats)| *repeats);
    if evaluate == Resampling::Auto {
        let few_groups = groups.is_some_and(|groups| groups.iter().all(|&g| g < FEW_GROUPS));
        let crosses = test_size.is_none() && (auto_repeats.is_some() || few_groups);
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
            None => Splitter::folds(5)
                .repeats(auto_repeats.unwrap_or(1))
                .within(&rows, groups)
                .ok_or_else(|| {
                    Error::Input("all rows are in one group, so none can be held out".into())
                })?,
        },
    };
    Ok(Some(splitter.repeats(repeats.unwrap_or(splitter.repeats)).stratified(!no_stratify)))
}
