//! Which rows a job holds out to measure its models.

use std::collections::HashSet;

use super::job::Job;
use super::{Options, Resampling};
use crate::compute::Order;
use crate::data::pick;
use crate::error::ensure;
use crate::evaluate::{Answers, Evaluation, Scoring};
use crate::learn::{Split, Splitter, period_starts};
use crate::tune::{Choice, Resampled, method_name};
use crate::{Context, Error, Result};

/// Pairs of (most rows, repeats of five folds) for `evaluate=auto`. A larger table gets a holdout.
pub(super) type RepeatsByRows = &'static [(usize, usize)];

pub(super) const FOR_TRAINING: RepeatsByRows = &[(2_000, 1)];

/// Telling two models apart takes more evidence than measuring one: a t-test on five folds has too
/// few degrees of freedom, and a holdout too few rows.
pub(super) const FOR_COMPARING: RepeatsByRows = &[(3_000, 3), (6_000, 2), (10_000, 1)];

/// A holdout of fewer groups than this would measure only a handful.
const FEW_GROUPS: u32 = 50;

/// A holdout in time is divided into this many periods, to see how much the figures vary.
const PERIODS: usize = 5;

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
    pub(super) fn new(job: &Job, sizes: RepeatsByRows, seed: u64) -> Result<Self> {
        let scoring = job.test_scoring()?;
        if let Some(given) = &job.options.splits {
            // The splitter only says what kind of splits they are.
            let kind = if given.len() == 1 { Splitter::holdout(0.2) } else { Splitter::folds(2) };
            return Ok(Self { splits: checked(job, given)?, splitter: Some(kind), scoring });
        }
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
        let why = match job.options.time.is_some() && job.options.group.is_some() {
            true => "every later row is of a group that earlier rows have; drop --group or --time",
            false => "no held-out row has any weight",
        };
        ensure!(splitter.is_none() || !splits.is_empty(), Input, "{why}");
        Ok(Self { splits, splitter, scoring })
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
        if let (Some(times), Some(_)) = (&job.data.labels.times, self.splitter) {
            return self.evaluation_over_time(job, times, resampled, cx);
        }
        let nested = choices.iter().any(|choice| choice.tuning.is_some());
        let method = self.splitter.map_or("test", |splitter| method_name(&splitter, nested));
        resampled.evaluation(&job.dataset, &self.splits, method, &self.scoring, cx)
    }

    /// The splits are the periods. A single one is divided into several.
    fn evaluation_over_time(
        &self,
        job: &Job,
        times: &[f64],
        resampled: &Resampled,
        cx: &Context,
    ) -> Result<Evaluation> {
        let ([Split { test, .. }], [said]) = (&self.splits[..], &resampled.predictions[..]) else {
            let start =
                |split: &Split| split.test.iter().map(|&row| times[row]).fold(f64::MAX, f64::min);
            let periods = self.splits.iter().map(start).zip(self.answers(job, resampled)?);
            let mut periods = Vec::from_iter(periods);
            periods.order_by(|a, b| a.0.total_cmp(&b.0));
            let periods = Vec::from_iter(periods.into_iter().map(|(_, answers)| answers));
            return Evaluation::of_periods("forward-cv", periods.len(), &periods, cx);
        };
        let starts = period_starts(test.iter().map(|&row| times[row]), 1.0, PERIODS);
        let mut periods = vec![Vec::new(); starts.len()];
        for (at, &row) in test.iter().enumerate() {
            periods[starts.partition_point(|&start| start <= times[row]) - 1].push(at);
        }
        let predictions = Vec::from_iter(periods.iter().map(|period| said.select(period)));
        let answers = periods.iter().zip(&predictions).map(|(period, said)| {
            job.dataset.labels.answers(&self.scoring, &pick(test, period), said)
        });
        Evaluation::of_periods("forward-holdout", 1, &answers.collect::<Result<Vec<_>>>()?, cx)
    }

    pub(super) fn answers<'p>(&self, job: &Job, of: &'p Resampled) -> Result<Vec<Answers<'p>>> {
        of.answers(&job.dataset, &self.splits, &self.scoring)
    }
}

/// The user's splits, as splits of the labelled rows.
fn checked(job: &Job, given: &[Split]) -> Result<Vec<Split>> {
    let Options { evaluate, repeats, test_size, .. } = *job.options;
    let alone = job.test.is_none() && evaluate == Resampling::Auto;
    let reason = "the given splits measure the model, so leave out the other ways to measure it";
    ensure!(alone && repeats.is_none() && test_size.is_none(), Parameter, "{reason}");
    ensure!(!given.is_empty(), Parameter, "no splits were given");
    let labelled = |rows: &[usize]| {
        let found = rows.iter().filter_map(|row| job.data.positions.binary_search(row).ok());
        let mut rows = Vec::from_iter(found);
        rows.sort_unstable();
        rows
    };
    let check = |split: &Split| {
        let inside = split.train.iter().chain(&split.test).all(|&row| row < job.data.given_rows);
        ensure!(inside, Parameter, "a split names a row past the data's {}", job.data.given_rows);
        let (train, test) = (labelled(&split.train), labelled(&split.test));
        let weighs = |rows: &[usize]| job.data.labels.weight_of(rows) > 0.0;
        ensure!(weighs(&train) && weighs(&test), Parameter, "a split has a side without rows");
        let is_apart = test.iter().all(|row| train.binary_search(row).is_err());
        ensure!(is_apart, Parameter, "a split tests on rows that it trains on, which flatters");
        if let Some(groups) = &job.data.labels.groups {
            let seen = HashSet::<u32>::from_iter(pick(groups, &train));
            let is_apart = test.iter().all(|&row| !seen.contains(&groups[row]));
            let advice = "use a splitter that keeps groups together, such as GroupKFold";
            ensure!(is_apart, Parameter, "a split has a group on both sides: {advice}");
        }
        if let Some(times) = &job.data.labels.times {
            let latest = train.iter().map(|&row| times[row]).fold(f64::MIN, f64::max);
            let is_forward = test.iter().all(|&row| times[row] >= latest);
            let advice = "give the time column or the splits, but not both";
            ensure!(is_forward, Parameter, "a split trains on later rows than it tests: {advice}");
        }
        Ok(Split::new(train, test))
    };
    given.iter().map(check).collect()
}

fn splitter(job: &Job, sizes: RepeatsByRows) -> Result<Option<Splitter>> {
    let Options { mut evaluate, folds, repeats, test_size, no_stratify, .. } = *job.options;
    ensure!(
        folds.is_none_or(|folds| folds >= 2),
        Parameter,
        "the number of folds must be 2 or more"
    );
    ensure!(repeats != Some(0), Parameter, "the number of repeats must be 1 or more");
    let is_plain = repeats.is_none()
        && !matches!(
            evaluate,
            Resampling::LeaveOneOut | Resampling::Bootstrap | Resampling::FiveByTwo
        );
    let reason = "splits in time are a holdout or cv, and are the same in every repeat";
    ensure!(is_plain || job.options.time.is_none(), Parameter, "{reason}");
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
