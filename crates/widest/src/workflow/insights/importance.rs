//! Permutation importance, by the table's own columns.

use std::ops::Range;

use super::{Classifier, Importance};
use crate::compute::Order;
use crate::compute::random::{SliceRandom, generator};
use crate::evaluate::{Metric, Scoring};
use crate::tune::{concatenate, widen};
use crate::workflow::rows::{LabelledRows, sample};
use crate::{Context, Result};

const SHUFFLES: usize = 3;

/// Of a wider table, only the columns that differ most between the classes are shuffled.
const MOST_COLUMNS: usize = 60;

/// The rows by which that is judged.
const JUDGED_ROWS: usize = 20_000;

/// Each part is a model with rows of `data` that it has not seen.
pub(super) fn of(
    parts: &[(Classifier, Vec<usize>)],
    data: &LabelledRows,
    (metric, scoring): (Metric, &Scoring),
    cx: &Context,
) -> Result<Vec<Importance>> {
    let Some((first, _)) = parts.first() else { return Ok(Vec::new()) };
    let rows: Vec<usize> = parts.iter().flat_map(|(_, rows)| rows).copied().collect();
    let score = |features: Range<usize>, stream: usize| {
        let mut random = generator(cx.seed(), stream as u64);
        let predictions = parts.iter().map(|(classifier, rows)| {
            let mut donors = rows.clone();
            donors.shuffle(&mut random);
            classifier.predict(&data.encoded.mixed(rows, features.clone(), &donors)?, cx)
        });
        let mut prediction = concatenate(&predictions.collect::<Result<Vec<_>>>()?)?;
        widen(&mut prediction, data.labels.class_count, data.classes.len());
        let sign = metric.sign();
        Ok::<_, crate::Error>(
            metric.value(&data.labels.answers(scoring, &rows, &prediction)?).map(|v| sign * v),
        )
    };
    let Some(intact) = score(0..0, 0)? else { return Ok(Vec::new()) };

    let inputs = first.pipeline.schema().inputs();
    let columns = Vec::from_iter(promising(data, MOST_COLUMNS).into_iter().map(|at| &inputs[at]));
    let mut importance = Vec::new();
    for (at, (column, features)) in columns.iter().enumerate() {
        let scores =
            cx.run_jobs(SHUFFLES, SHUFFLES, |n| score(features.clone(), at * SHUFFLES + n))?;
        // A metric such as precision is undefined once the model gives one answer to every row.
        let drops = scores.iter().map(|score| intact - score.unwrap_or(0.0));
        let drop = drops.clone().sum::<f64>() / SHUFFLES as f64;
        let variance = drops.map(|one| (one - drop).powi(2)).sum::<f64>() / (SHUFFLES - 1) as f64;
        importance.push(Importance { column: column.clone(), drop, spread: variance.sqrt() });
        cx.report((at + 1) as f64 / columns.len() as f64);
    }
    importance.order_by(|a, b| b.drop.total_cmp(&a.drop));
    Ok(importance)
}

/// The `most` inputs, by position, with a feature whose variance lies most between the classes.
pub(in crate::workflow) fn promising(data: &LabelledRows, most: usize) -> Vec<usize> {
    let inputs = data.encoded.schema.inputs();
    let mut columns = Vec::from_iter(0..inputs.len());
    if columns.len() <= most {
        return columns;
    }
    let (codes, width) = (&data.labels.codes, data.encoded.width);
    let mut rows = sample(data.all(), JUDGED_ROWS, 0);
    rows.order_by_key(|&row| codes[row]);
    let [mut sums, mut squares, mut between, mut in_class] = [(); 4].map(|()| vec![0.0; width]);
    for class in rows.chunk_by(|&a, &b| codes[a] == codes[b]) {
        for &row in class {
            data.encoded.row(row).for_each_nonzero(|feature, value| {
                let value = if value.is_nan() { 0.0 } else { value };
                in_class[feature] += value;
                squares[feature] += value * value;
            });
        }
        for (feature, sum) in in_class.iter_mut().map(std::mem::take).enumerate() {
            sums[feature] += sum;
            between[feature] += sum * sum / class.len() as f64;
        }
    }
    let explained = |feature: usize| {
        let by_mean = sums[feature].powi(2) / rows.len() as f64;
        (between[feature] - by_mean) / (squares[feature] - by_mean)
    };
    let merit = |input: &(String, Range<usize>)| input.1.clone().map(explained).fold(0.0, f64::max);
    let merits = Vec::from_iter(inputs.iter().map(merit));
    columns.order_by(|&a, &b| merits[b].total_cmp(&merits[a]));
    columns.truncate(most);
    columns
}
