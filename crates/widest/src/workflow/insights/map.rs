//! Rows in a plane: two features with the decision boundary, or a projection of more.

use super::{Boundary, Classifier, Map, Point};
use crate::compute::random::{RngExt, generator};
use crate::data::Encoded;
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
/// variance. Power iteration on the positions never centres the rows, so sparse ones stay sparse.
fn components(features: &Features, cx: &Context) -> Result<[(Vec<f64>, f64); 2]> {
    let (rows, mut random) = (features.rows(), generator(cx.seed(), 1));
    let dot = |a: &[f64], b: &[f64]| a.iter().zip(b).map(|(a, b)| a * b).sum::<f64>();
    let remove = |from: &mut [f64], other: &[f64]| {
        let share = dot(from, other) / dot(other, other).max(f64::MIN_POSITIVE);
        from.iter_mut().zip(other).for_each(|(own, other)| *own -= share * other);
    };
    let weighted_sum = |weights: &[f64]| {
        let mut sum = vec![0.0; features.columns()];
        for (row, weight) in weights.iter().enumerate() {
            features.row(row).for_each_nonzero(|at, value| sum[at] += weight * value);
        }
        sum
    };
    let ones = vec![1.0; rows];
    let (sums, mut squares) = (weighted_sum(&ones), 0.0);
    (0..rows)
        .for_each(|row| features.row(row).for_each_nonzero(|_, value| squares += value * value));
    let total = squares - dot(&sums, &sums) / rows as f64;

    let mut found = [(); 2].map(|()| (vec![0.0; rows], 0.0));
    for component in 0..2 {
        let mut positions: Vec<f64> = (0..rows).map(|_| random.random_range(-1.0..1.0)).collect();
        for step in 0..=POWER_STEPS {
            cx.check()?;
            if step > 0 {
                let direction = weighted_sum(&positions);
                let length = dot(&direction, &direction).sqrt().max(f64::MIN_POSITIVE);
                for (row, position) in positions.iter_mut().enumerate() {
                    *position = 0.0;
                    features
                        .row(row)
                        .for_each_nonzero(|at, value| *position += value * direction[at]);
                    *position /= length;
                }
            }
            remove(&mut positions, &ones);
            remove(&mut positions, &found[0].0);
        }
        let share = if total > 0.0 { dot(&positions, &positions) / total } else { 0.0 };
        found[component] = (positions, share);
    }
    Ok(found)
}
