//! Whether the relation between the columns and the class changes with a date.
//!
//! Quick models are fitted to the earlier half of the rows and to the later half. If the relation
//! is steady, it does not matter which of the two predicts a held-out row.

use super::job::Job;
use super::rows::sample;
use crate::compute::Order;
use crate::compute::random::scramble;
use crate::data::{Encoded, Role, Target, pick};
use crate::models::boosting::GradientBoosting;
use crate::models::linear::Logistic;
use crate::prepare::Preparation;
use crate::wording::quoted;
use crate::{Context, Error, Examples, Learner, Predictor, Result};

const LEAST_ROWS: usize = 200;
const MOST_ROWS: usize = 4_000;
const MOST_CLASSES: usize = 20;
const MOST_COLUMNS: usize = 3;

/// The other half's model must lose this share more, and by this many standard errors.
const LEAST_SHARE: f64 = 0.03;
const LEAST_STANDARD_ERRORS: f64 = 3.0;

/// One surprising row must not decide.
const LEAST_PROBABILITY: f64 = 0.01;

pub(super) fn drifting_relation(job: &Job, cx: &Context) -> Result<Option<String>> {
    let schema = job.encoder.schema();
    let fields = schema.input_fields().into_iter();
    let mut dates = fields.enumerate().filter(|(_, field)| matches!(field.role, Role::Date { .. }));
    let Some(first) = dates.next() else { return Ok(None) };
    if job.data.labels.times.is_some() || job.data.classes.len() > MOST_CLASSES {
        return Ok(None);
    }
    let inputs = schema.inputs();
    let dates = [first].into_iter().chain(dates).map(|(at, field)| (field, inputs[at].1.start));
    let dates = Vec::from_iter(dates);
    let encoded = &job.data.encoded;
    for &(field, feature) in dates.iter().take(MOST_COLUMNS) {
        let day = |row: usize| encoded.row(row).get(feature);
        let mut rows = sample(job.data.all(), MOST_ROWS, 0);
        rows.retain(|&row| !day(row).is_nan());
        if rows.len() < LEAST_ROWS {
            continue;
        }
        // Rows of one day come in a random order, since a table may be sorted by its classes.
        rows.order_by_key(|&row| scramble(row as u64));
        rows.order_by(|&a, &b| day(a).total_cmp(&day(b)));
        let is_kept = |_, feature| dates.iter().all(|date| date.1 != feature);
        let undated = encoded.spliced(encoded, rows.len(), &|at| (rows[at], rows[0]), &is_kept);
        let halves = Halves { job, rows: &rows, undated: &undated };
        let cx = cx.silent();
        let trees = GradientBoosting::new().max_iter(40).max_leaf_nodes(8).min_samples_leaf(10);
        if halves.differ(&Logistic::new().c(0.3), &cx)? || halves.differ(&trees, &cx)? {
            return Ok(Some(format!(
                "the relation to the target drifts with column {0}: a model of the earlier rows \
                 does worse on the later ones, so an estimate from random splits is too high for \
                 rows to come; use --time {0}",
                quoted(&field.name)
            )));
        }
    }
    Ok(None)
}

struct Halves<'a> {
    job: &'a Job<'a>,
    /// In order of time.
    rows: &'a [usize],
    /// Those rows, with the same dates in all.
    undated: &'a Encoded,
}

impl Halves<'_> {
    fn differ(&self, learner: &impl Learner, cx: &Context) -> Result<bool> {
        let losses = match self.losses(learner, cx) {
            Err(Error::Cancelled) => return Err(Error::Cancelled),
            // A quarter of the rows may well have only one class.
            Err(_) => return Ok(false),
            Ok(losses) => losses,
        };
        let count = losses.len() as f64;
        let gains = || losses.iter().map(|(own, other)| other - own);
        let gain = gains().sum::<f64>() / count;
        let variance = gains().map(|one| (one - gain).powi(2)).sum::<f64>() / count;
        let own = losses.iter().map(|(own, _)| own).sum::<f64>() / count;
        // Each row is both tested and trained on, which may double the variance of the mean.
        let standard_error = (2.0 * variance / count).sqrt();
        Ok(gain > LEAST_SHARE * own && gain > LEAST_STANDARD_ERRORS * standard_error)
    }

    /// Each row's log loss by a model of its own half, and by one of the other. Neither saw it.
    fn losses(&self, learner: &impl Learner, cx: &Context) -> Result<Vec<(f64, f64)>> {
        let Self { job, rows, undated } = *self;
        let labels = &job.data.labels;
        let all = Vec::from_iter(0..rows.len());
        let preparation = Preparation { raw: learner.takes_raw_features(), ..Default::default() };
        let features = preparation.fit(undated, &all, None)?.transform(undated, &all)?;
        let codes = pick(&labels.codes, rows);
        let target = Target::Classes { codes: codes.clone(), count: labels.class_count };
        let examples = Examples::new(features, target)?;
        let half = |at: usize| 2 * at / rows.len();
        let fold = |at: usize| {
            let unit = labels.groups.as_ref().map_or(rows[at] as u64, |all| all[rows[at]].into());
            scramble(!unit) as usize % 2
        };
        let by_model = cx.run_jobs(4, usize::MAX, |model| {
            let train = all.iter().copied().filter(|&at| 2 * half(at) + fold(at) == model);
            let train = Vec::from_iter(train);
            if train.is_empty() {
                return Err(Error::Input("a half is one group".into()));
            }
            let said =
                learner.fit(&examples.select(&train), cx)?.predict(examples.features(), cx)?;
            Ok(said.probabilities.unwrap_or_default())
        })?;
        let loss = |at: usize, half: usize| {
            let probabilities = by_model[2 * half + 1 - fold(at)].row(at);
            -probabilities[codes[at] as usize].max(LEAST_PROBABILITY).ln()
        };
        Ok(all.iter().map(|&at| (loss(at, half(at)), loss(at, 1 - half(at)))).collect())
    }
}
