//! Rows in a plane: two features with the decision boundary, or a projection of more.

use super::{Boundary, Classifier, Map, Point};
use crate::compute::Order;
use crate::data::Encoded;
use crate::models::PrincipalComponents;
use crate::prepare::Preparation;
use crate::workflow::rows::{LabelledRows, sample};
use crate::{Context, Features, Predictor, Result};

pub(crate) const MOST_POINTS: usize = 2_000;
const SIDE: usize = 120;

/// Enough for a picture: where the iteration is slow, the directions show about as much.
const POWER_STEPS: usize = 40;

/// `trained` says whether these are the model's training rows, which its support vectors are among.
pub(super) fn of(
    classifier: &Classifier,
    data: &LabelledRows,
    trained: bool,
    cx: &Context,
) -> Result<Option<Map>> {
    let (schema, description) = (classifier.pipeline.schema(), classifier.model.describe());
    let mut is_support = vec![false; data.count()];
    for &row in description.array("support_rows").filter(|_| trained).iter().flat_map(|a| &a.values)
    {
        is_support[row as usize] = true;
    }
    let rows = sample(data.all(), MOST_POINTS, cx.seed());
    let points = |positions: Vec<[f64; 2]>| {
        let placed =
            rows.iter().zip(positions).filter(|(_, [x, y])| x.is_finite() && y.is_finite());
        let point = |(&row, [x, y]): (&usize, [f64; 2])| Point {
            x,
            y,
            class: data.labels.codes[row],
            support: is_support[row],
        };
        placed.map(point).collect::<Vec<_>>()
    };
    match &schema.feature_names()[..] {
        [] | [_] => Ok(None),
        [x_label, y_label] => {
            let position = |&row: &usize| [0, 1].map(|feature| data.encoded.row(row).get(feature));
            let points = points(rows.iter().map(position).collect());
            let margins = description.fact("margin").is_some();
            let grid = boundary(classifier, data, &points, margins, cx)?;
            let (x_label, y_label) = (x_label.clone(), y_label.clone());
            Ok(Some(Map { x_label, y_label, projected: false, points, grid }))
        }
        _ => {
            // Components need numbers on one scale, without blanks.
            let raw = classifier.pipeline.preparation().raw;
            let scaled = raw.then(|| Preparation::default().fit(&data.encoded, &rows, None));
            let scaled = scaled.transpose()?;
            let features =
                scaled.as_ref().unwrap_or(&classifier.pipeline).transform(&data.encoded, &rows)?;
            let ([x_label, y_label], positions) = projection(&features, cx)?;
            Ok(Some(Map {
                x_label,
                y_label,
                projected: true,
                points: points(positions),
                grid: None,
            }))
        }
    }
}

/// The names of the first two principal components, and each row's position along them.
pub(crate) fn projection(
    features: &Features,
    cx: &Context,
) -> Result<([String; 2], Vec<[f64; 2]>)> {
    let [(xs, x_share), (ys, y_share)] = components(features, cx)?;
    let labels = [("first", x_share), ("second", y_share)].map(|(which, share)| {
        format!("{which} principal component ({:.0}% of the variance)", 100.0 * share)
    });
    Ok((labels, xs.into_iter().zip(ys).map(<[f64; 2]>::from).collect()))
}

fn boundary(
    classifier: &Classifier,
    data: &LabelledRows,
    points: &[Point],
    margins: bool,
    cx: &Context,
) -> Result<Option<Boundary>> {
    let span = |of: fn(&Point) -> f64| {
        let low = points.iter().map(of).reduce(f64::min)?;
        let high = points.iter().map(of).reduce(f64::max)?;
        let border = if high > low { 0.05 * (high - low) } else { 0.5 };
        Some([low - border, high + border]).filter(|[low, high]| (high - low).is_finite())
    };
    let Some((x, y)) = span(|point| point.x).zip(span(|point| point.y)) else { return Ok(None) };
    let along =
        |[low, high]: [f64; 2], step: usize| low + (high - low) * (step as f64 / (SIDE - 1) as f64);
    let grid = Encoded::from_rows(data.encoded.schema.clone(), SIDE * SIDE, 2, |at, entries| {
        entries.extend([(0, along(x, at % SIDE)), (1, along(y, at / SIDE))]);
    });
    let prediction = classifier.predict(&grid, cx)?;
    let two_classes = prediction.scores.columns() == 1;
    let scores = if two_classes { prediction.scores.into_values() } else { Vec::new() };
    let (classes, margins) = (prediction.classes, margins && two_classes);
    Ok(Some(Boundary { x, y, side: SIDE, classes, scores, margins }))
}

/// The rows' positions along the first two principal components, each with its share of the
/// variance.
fn components(features: &Features, cx: &Context) -> Result<[(Vec<f64>, f64); 2]> {
    let rows = Vec::from_iter(0..features.rows());
    let components = PrincipalComponents::new(features, &rows, 2, POWER_STEPS, cx)?;
    let squares = |values: &[f64]| values.iter().map(|value| value * value).sum::<f64>();
    let mut total = -(rows.len() as f64) * squares(&components.mean);
    for &row in &rows {
        features.row(row).for_each_nonzero(|_, value| total += value * value);
    }
    let mut found = [0, 1].map(|direction| {
        let positions = components.positions(features, direction, cx.simd);
        let share = if total > 0.0 { squares(&positions) / total } else { 0.0 };
        (positions, share)
    });
    // The iteration is slow to order two components of nearly equal variance.
    found.order_by(|a, b| b.1.total_cmp(&a.1));
    Ok(found)
}
