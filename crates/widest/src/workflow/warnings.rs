//! Properties of a table that make a good result misleading.

use std::collections::{HashMap, HashSet};

use super::Encoder;
use super::job::Job;
use super::leaks::leaks;
use super::rows::LabelledRows;
use super::sketch::row_hashes;
use super::subjects::repeated_subjects;
use super::trend::drifting_relation;
use crate::data::class_limit::TO_REGRESSION;
use crate::data::schema::{matched, times_in};
use crate::data::{Labels, Role};
use crate::evaluate::{Evaluation, Metric};
use crate::learn::Split;
use crate::prepare::code_columns;
use crate::wording::{counted, listed, quoted};
use crate::{Context, Result, Warning, WarningKind};

/// A class with fewer rows has too few to be measured on.
pub(super) const FEW_ROWS: usize = 10;

/// A target of more different whole numbers than this may well be a quantity.
const MANY_NUMBERS: usize = 20;

/// Duplicates are worth a warning from this share of the rows up.
const DUPLICATES: f64 = 0.01;

/// What the tables' readers said, and what the checks here find.
pub(super) fn of_job(job: &Job, splits: &[Split], cx: &Context) -> Result<Vec<Warning>> {
    let tables = [Some(&job.data), job.validation.as_ref(), job.test.as_ref()];
    let read = tables.into_iter().flatten().flat_map(|rows| &rows.warnings);
    let mut warnings: Vec<_> = read.chain(job.encoder.schema().warnings()).cloned().collect();
    let mut found = Vec::from_iter(quantity(job).into_iter().chain(rare_classes(job)));
    found
        .extend(job.validation.iter().chain(&job.test).filter_map(|rows| shared_groups(job, rows)));
    found.extend(job.validation.iter().chain(&job.test).filter_map(|rows| earlier_rows(job, rows)));
    if job.encoder.gram.is_none() {
        found.extend(leaks(job).into_iter().chain(duplicates(job, splits)));
        found.extend(repeated_subjects(job, cx)?.into_iter().chain(drifting_relation(job, cx)?));
    }
    warnings.extend(found.into_iter().map(|message| Warning::new(WarningKind::Data, message)));
    Ok(warnings)
}

fn quantity(job: &Job) -> Option<String> {
    let LabelledRows { table, classes, .. } = &job.data;
    let at = table.position(job.encoder.schema().target()).ok()?;
    let target = &table.columns()[at];
    // A sparse file's labels are numbers whatever they stand for.
    let may_be_quantity = target.as_numbers().is_some()
        && !target.categorical
        && table.sparse_features().is_none()
        && !matched(table, &job.options.categorical).ok()?[at];
    (may_be_quantity && classes.len() > MANY_NUMBERS).then(|| {
        format!(
            "the target, column {}, is taken as {} classes without any order, but may be a \
             quantity; if they are classes, say so with --categorical{TO_REGRESSION}",
            quoted(target.name()),
            classes.len()
        )
    })
}

/// For the columns of whole numbers that behave like codes, unless the user has called them numbers
/// or this encoder gives them class shares.
pub(super) fn codes_as_numbers(job: &Job, encoder: &Encoder) -> Option<Warning> {
    let has_shares = encoder.pipeline.preparation().derive.is_some_and(|derive| derive.categories);
    if has_shares || encoder.gram.is_some() {
        return None;
    }
    let LabelledRows { table, encoded, labels, .. } = &job.data;
    let mut columns = code_columns(encoded, &job.data.all(), labels.supervision(encoded.rows()));
    let are_numbers = matched(table, &job.options.numeric).ok()?;
    columns.retain(|(name, _)| table.position(name).is_ok_and(|at| !are_numbers[at]));
    let subject = match &columns[..] {
        [] => return None,
        [(name, _)] => format!("column {} behaves", quoted(name)),
        _ => format!("the columns {} behave", listed(columns.iter().map(|(name, _)| &**name))),
    };
    let message = format!(
        "{subject} like codes: the class follows the exact number, and not its size; use that \
         with --derive categories, or settle it with --numeric"
    );
    Some(Warning::new(WarningKind::Data, message))
}

/// For a model that does no better than one answer for all rows.
pub(super) fn no_better_than_constant(
    subject: &str,
    evaluation: &Evaluation,
    metric: Metric,
) -> Option<Warning> {
    let value = evaluation.estimate(metric).value?;
    let constant = (*evaluation.baseline.get(&metric)?)?;
    let advice = match metric {
        // Nothing can beat the answer that is always positive.
        Metric::Recall => return None,
        Metric::Accuracy => "; if a rare class matters, tune for the metric balanced_accuracy",
        _ => "",
    };
    let title = metric.title();
    let message =
        format!("by {title}, {subject} does no better than one answer for all rows{advice}");
    (metric.sign() * (value - constant) <= 0.0).then(|| Warning::new(WarningKind::Data, message))
}

fn rare_classes(job: &Job) -> Option<String> {
    let (counts, rows) = (job.data.class_counts(), job.data.count());
    // Under a tenth of an even share: 5% of the rows, with two classes.
    let is_rare = |count: usize| count < FEW_ROWS || count * counts.len() * 10 < rows;
    let mut rare: Vec<_> = counts.iter().zip(&job.data.classes).filter(|c| is_rare(*c.0)).collect();
    rare.sort();
    let &(&fewest, name) = rare.first()?;
    let subject = match rare.len() {
        1 => format!("class {} is rare, with {} of {rows}", quoted(name), counted(fewest, "row")),
        _ => {
            let names = listed(rare.iter().map(|(_, name)| name.as_str()));
            format!("the classes {names} are rare, with as few as {fewest} of {rows} rows")
        }
    };
    if fewest < FEW_ROWS {
        return Some(format!("{subject}, which is too few to learn from or to measure reliably"));
    }
    (job.metric == Metric::Accuracy).then(|| {
        format!(
            "{subject}, so accuracy hardly notices mistakes there; look at the recall, and \
             consider costs or the metric balanced_accuracy"
        )
    })
}

fn duplicates(job: &Job, splits: &[Split]) -> Option<String> {
    splits.first()?;
    let training_hashes = row_hashes(&job.data);
    let test_hashes = job.test.as_ref().map(row_hashes);
    // Each row is known by the first training row like it, so that many splits cost no more hashing.
    let count = training_hashes.len();
    let firsts: HashMap<u64, usize> = training_hashes.iter().copied().zip(0..count).rev().collect();
    let first_like = |hashes: &[u64]| Vec::from_iter(hashes.iter().map(|h| firsts.get(h).copied()));
    let of_training = first_like(&training_hashes);
    let of_tested = first_like(test_hashes.as_ref().unwrap_or(&training_hashes));
    let start = job.tested_start();
    let (mut seen, mut all) = (0, 0);
    for Split { train, test } in splits {
        let mut trained = vec![false; count];
        train.iter().filter_map(|&row| of_training[row]).for_each(|first| trained[first] = true);
        let has_copy = |row: &&usize| of_tested[**row - start].is_some_and(|first| trained[first]);
        seen += test.iter().filter(has_copy).count();
        all += test.len();
    }
    let share = seen as f64 / all as f64;
    (share >= DUPLICATES).then(|| {
        format!(
            "{:.0}% of the held-out rows have a duplicate among the training rows; if they are \
             copies and not coincidences, the estimate is too high: remove them, or use --group",
            100.0 * share
        )
    })
}

fn shared_groups(job: &Job, other: &LabelledRows) -> Option<String> {
    let groups = |rows: &LabelledRows| {
        let column = job.encoder.schema().column_with(&Role::Group, &rows.table).ok()??;
        Some(Labels::of(column))
    };
    let (training, others) = (groups(&job.data)?, groups(other)?);
    let [training, others, both] =
        [&training, &others, &training.union(&others)].map(|all| all.names().len());
    (both < training + others).then(|| {
        format!(
            "{} shares {} with the training data, so it flatters how the model does on new groups",
            other.table.title(),
            counted(training + others - both, "group")
        )
    })
}

/// For a test or validation table that does not follow the training rows in time.
fn earlier_rows(job: &Job, other: &LabelledRows) -> Option<String> {
    let column = other.table.column(job.options.time.as_ref()?).ok()?;
    let latest = job.data.labels.times.as_ref()?.iter().copied().reduce(f64::max)?;
    let times = times_in(&other.table, column).ok()?;
    let earlier = times.iter().filter(|&&time| time < latest).count();
    (earlier > 0).then(|| {
        format!(
            "{} has {} from before the end of the training data, so it flatters how the model \
             does on rows to come",
            other.table.title(),
            counted(earlier, "row")
        )
    })
}

/// Duplicate rows within one table, before any split.
pub(super) fn repeated_rows(rows: &LabelledRows) -> Option<Warning> {
    let all = rows.count();
    let repeats = all - HashSet::<u64>::from_iter(row_hashes(rows)).len();
    (repeats as f64 >= DUPLICATES * all as f64).then(|| {
        let message = format!(
            "{repeats} of {all} rows duplicate an earlier one; if they are copies and not \
             coincidences, they will flatter an estimate: remove or group them"
        );
        Warning::new(WarningKind::Data, message)
    })
}
