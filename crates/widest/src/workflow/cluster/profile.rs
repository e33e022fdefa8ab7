//! What the clusters are like, in the table's own terms.

use std::collections::BTreeMap;

use super::{Centre, Majority};
use crate::catalog::AnyModel;
use crate::data::date::shown;
use crate::data::{Kind, Labels, Role, Schema, Table};
use crate::workflow::insights::{MOST_POINTS, projection};
use crate::workflow::rows::sample;
use crate::workflow::{Encoder, Map, Point};
use crate::{Context, Examples, Predictor, Result};

const MOST_FEATURES: usize = 500;

/// The features are ranked by the variance of the prepared centres, which is what the model saw.
pub(super) fn centres(encoder: &Encoder, model: &AnyModel, sizes: &[f64]) -> Vec<Centre> {
    let (description, names) = (model.describe(), encoder.feature_names());
    let Some(prepared) = description.array("centres") else { return Vec::new() };
    let along = |feature: usize| prepared.values[feature..].iter().step_by(names.len()).copied();
    let total: f64 = sizes.iter().sum();
    let mean = |feature: usize, of: &dyn Fn(f64) -> f64| {
        along(feature).zip(sizes).map(|(value, size)| of(value) * (size / total)).sum::<f64>()
    };
    let rank = |feature: usize| {
        let middle = mean(feature, &|value| value);
        // The bits of numbers that are not negative are in the numbers' order.
        (!mean(feature, &|value| (value - middle).powi(2)).abs().to_bits(), feature)
    };
    let mut order = Vec::from_iter((0..names.len()).map(rank));
    order.sort_unstable();
    let centre = |&(_, feature): &(u64, usize)| {
        let values =
            Vec::from_iter(along(feature).map(|value| encoder.pipeline.unscaled(feature, value)));
        let overall = encoder.pipeline.unscaled(feature, mean(feature, &|value| value));
        let (schema, name) = (encoder.schema(), &names[feature]);
        let role =
            schema.fields().iter().find(|field| field.name == *name).map(|field| &field.role);
        let written = |&days: &f64| shown(days, role == Some(&Role::Time));
        let dates = match role {
            Some(Role::Date { .. } | Role::Time) => {
                values.iter().chain([&overall]).map(written).collect()
            }
            _ => Vec::new(),
        };
        let is_share = schema.kinds[feature] == Kind::Indicator;
        Centre { feature: name.clone(), is_share, values, overall, dates }
    };
    order.iter().take(MOST_FEATURES).map(centre).collect()
}

/// The number of known labels, and the commonest in each of `count` clusters.
pub(super) fn majorities(
    schema: &Schema,
    table: &Table,
    data: &Examples,
    clusters: &[u32],
    count: usize,
) -> Result<(usize, Vec<Option<Majority>>)> {
    let Some(column) = schema.column_with(&Role::Target, table)? else {
        return Ok((0, Vec::new()));
    };
    let mut tallies = vec![BTreeMap::new(); count];
    for row in (0..table.rows()).filter(|&row| !column.is_missing(row) && data.weight(row) > 0.0) {
        *tallies[clusters[row] as usize].entry(column.cell(row)).or_insert(0.0) += data.weight(row);
    }
    let majorities = tallies.iter().map(|tally| {
        let (label, weight) = tally.iter().rev().max_by(|a, b| f64::total_cmp(a.1, b.1))?;
        Some(Majority { label: label.to_string(), share: weight / tally.values().sum::<f64>() })
    });
    Ok((Labels::of(column).names().len(), majorities.collect()))
}

/// One feature is drawn against the cluster, two against each other, and more are projected.
pub(super) fn map(
    encoder: &Encoder,
    data: &Examples,
    clusters: &[u32],
    cx: &Context,
) -> Result<Map> {
    let rows = sample((0..data.rows()).collect(), MOST_POINTS, cx.seed());
    let cell =
        |row: usize, at: usize| encoder.pipeline.unscaled(at, data.features().row(row).get(at));
    let names = encoder.feature_names();
    let ([x_label, y_label], positions): (_, Vec<_>) = match &names[..] {
        [x] => {
            let position = |&row: &usize| [cell(row, 0), clusters[row].into()];
            ([x.clone(), "cluster".into()], rows.iter().map(position).collect())
        }
        [x, y] => {
            ([x.clone(), y.clone()], rows.iter().map(|&row| [cell(row, 0), cell(row, 1)]).collect())
        }
        _ => projection(&data.features().select(&rows), cx)?,
    };
    let point =
        |(&row, [x, y]): (&usize, [f64; 2])| Point { x, y, class: clusters[row], support: false };
    let points = rows.iter().zip(positions).map(point).collect();
    Ok(Map { x_label, y_label, projected: names.len() > 2, points, grid: None })
}
