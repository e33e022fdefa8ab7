//! Figures with a row for each column, feature or model.

use widest::evaluate::{Evaluation, Metric};
use widest::workflow::Insights;

use super::palette::{BLUE, FAINT, INK, RED, series, solid, text_on, tint};
use super::plot::{Axis, Mark, Plot};
use super::svg::{Stroke, TextStyle};
use super::{FULL, Figure, HALF};
use crate::phrases::{number, shorten};

const MAX_ROWS: usize = 15;

fn rows_height(rows: usize) -> f64 {
    (34.0 * rows as f64).min(330.0).max(20.0 * rows as f64)
}

/// Bars from zero, each with a name, a length and a spread.
pub(super) fn bars(
    title: &str,
    label: &str,
    bars: &[(&str, f64, f64)],
    negative: [f64; 3],
) -> Plot {
    let ends = bars.iter().flat_map(|(_, length, spread)| [length - spread, length + spread]);
    let x = Axis::around(label, ends.chain([0.0]));
    let y = Axis::slots("", bars.iter().map(|bar| bar.0)).reversed();
    let mut plot = Plot::new(title, [HALF, rows_height(bars.len())], x, y, &[]);
    for (row, &(_, length, spread)) in bars.iter().enumerate() {
        let y = row as f64;
        let colour = if length < 0.0 { negative } else { BLUE };
        plot.rectangle([[0.0, y - 0.32], [length, y + 0.32]], &tint(colour, 0.8));
        if spread > 0.0 {
            plot.line([[length - spread, y], [length + spread, y]], &Stroke::solid(INK, 1.2));
        }
    }
    plot.line([[0.0, -0.5], [0.0, bars.len() as f64]], &Stroke::solid(FAINT, 1.0));
    plot
}

pub(crate) fn importance(insights: &Insights) -> Option<Figure> {
    let shown = insights.importance.iter().take(MAX_ROWS);
    let rows: Vec<_> = shown.map(|one| (one.column.as_str(), one.drop, one.spread)).collect();
    let label = format!("worsening of {} when shuffled", insights.metric.title());
    let caption = "Measured on held-out rows; the lines are one standard deviation over shuffles. \
                   Columns that repeat each other hide each other's worth.";
    (!rows.is_empty())
        .then(|| bars("Permutation importance", &label, &rows, BLUE).finish("importance", caption))
}

/// A linear model's largest weights. `values` has a run of one weight per feature for each score.
pub(crate) fn weights(values: &[f64], features: &[String], classes: &[String]) -> Option<Figure> {
    if features.is_empty() || values.is_empty() || !values.len().is_multiple_of(features.len()) {
        return None;
    }
    let scores: Vec<_> = values.chunks(features.len()).collect();
    let sizes: Vec<_> = (0..features.len())
        .map(|feature| scores.iter().map(|row| row[feature].abs()).fold(0.0, f64::max))
        .collect();
    let mut order: Vec<_> = (0..features.len()).collect();
    order.sort_by(|&a, &b| sizes[b].total_cmp(&sizes[a]));
    order.truncate(MAX_ROWS);
    let title = if order.len() < features.len() { "Largest weights" } else { "Weights" };
    if let ([weights], [against, towards]) = (&scores[..], classes) {
        let rows: Vec<_> = order.iter().map(|&at| (&*features[at], weights[at], 0.0)).collect();
        let label = format!("← {}   |   {} →", shorten(against, 20), shorten(towards, 20));
        let caption = "Weights of the prepared features, which are scaled and encoded.";
        return Some(bars(title, &label, &rows, RED).finish("weights", caption));
    }
    if scores.len() != classes.len() || classes.len() > 45 {
        return None;
    }
    let width = if classes.len() > 7 { FULL } else { HALF };
    let y = Axis::slots("", order.iter().map(|&at| &features[at])).reversed();
    let size = [width, rows_height(order.len())];
    let mut plot = Plot::new(title, size, Axis::slots("", classes), y, &[]);
    for (y, &feature) in order.iter().enumerate() {
        for (x, row) in scores.iter().enumerate() {
            let at = [x as f64, y as f64];
            let weight = row[feature];
            let strength = weight.abs() / sizes[order[0]].max(f64::MIN_POSITIVE);
            plot.cell(at, &tint(if weight < 0.0 { RED } else { BLUE }, strength));
            if classes.len() <= 20 {
                let style =
                    TextStyle { size: 10.0, colour: text_on(strength), ..TextStyle::CENTRED };
                plot.text(at, &number((weight * 100.0).round() / 100.0), style);
            }
        }
    }
    Some(plot.finish("weights", "Blue speaks for a class and red against it. Features are scaled."))
}

/// Each model's estimate of one metric, with its interval.
pub(crate) fn intervals(metric: Metric, systems: &[(&str, &Evaluation)]) -> Option<Figure> {
    let estimates: Vec<_> = systems.iter().map(|(_, one)| one.estimate(metric)).collect();
    estimates.iter().find(|estimate| estimate.value.is_some())?;
    let baseline = systems.first()?.1.baseline.get(&metric).copied().flatten();
    let figures =
        estimates.iter().flat_map(|estimate| [estimate.value, estimate.low, estimate.high]);
    let x = Axis::around(metric.title(), figures.chain([baseline]).flatten());
    let y = Axis::slots("", systems.iter().map(|system| system.0)).reversed();
    let constant = Stroke::solid(FAINT, 1.3).dashed("5 5");
    let legend = [(Mark::Line(constant.clone()), "best constant answer".into())];
    let size = [FULL, rows_height(systems.len())];
    let mut plot = Plot::new("Estimates and 95% intervals", size, x, y, &legend);
    if let Some(baseline) = baseline {
        plot.line([[baseline, -0.5], [baseline, systems.len() as f64]], &constant);
    }
    for (row, estimate) in estimates.iter().enumerate() {
        let y = row as f64;
        let colour = series(row);
        let ends = [estimate.low, estimate.high].into_iter().flatten();
        plot.line(ends.map(|end| [end, y]), &Stroke::solid(tint(colour, 0.45), 6.0));
        if let Some(value) = estimate.value {
            plot.dot([value, y], 5.5, &solid(colour), Some("#fff"));
        }
    }
    let caption = "Intervals that overlap can hide a real difference: the tests pair the models on \
                   the same rows, and so see more.";
    Some(plot.finish("comparison", caption))
}
