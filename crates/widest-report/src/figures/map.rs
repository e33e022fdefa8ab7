//! The rows in a plane: over the decision regions with two features, and projected with more.

use std::collections::BTreeSet;

use widest::workflow::{Boundary, Map};

use super::contour::zero_level;
use super::palette::{DISTINCT_COUNT, INK, MUTED, series, solid, tint};
use super::plot::{Axis, LegendEntry, Mark, Plot};
use super::svg::{Point, Stroke, TextStyle};
use super::{FULL, Figure, HALF};
use crate::phrases::shorten;

/// A boundary in more pieces than this is noise, and is left to the shading.
const MAX_SEGMENTS: usize = 6000;

pub(crate) fn map(map: &Map, classes: &[String], wide: bool) -> Figure {
    let (x, y) = match &map.grid {
        Some(grid) => (Axis::exactly(&map.x_label, grid.x), Axis::exactly(&map.y_label, grid.y)),
        None => (
            Axis::around(&map.x_label, map.points.iter().map(|point| point.x)),
            Axis::around(&map.y_label, map.points.iter().map(|point| point.y)),
        ),
    };
    let crowded = classes.len() > DISTINCT_COUNT;
    let size = if crowded || wide { [FULL, 460.0] } else { [HALF, 340.0] };
    let (name, title, caption) = match map.grid {
        Some(_) => (
            "boundary",
            "Decision boundary",
            "The shading is the predicted class. Probabilities or a threshold can move its edge \
             off the line where the score is 0.",
        ),
        None if !map.projected => ("rows", "The rows", ""),
        None => (
            "projection",
            "Projection of the rows",
            "A flat shadow of many features: classes that overlap here may still be separable.",
        ),
    };
    let mut plot = Plot::new(title, size, x, y, &legend(map, classes));
    if let Some(grid) = &map.grid {
        draw_regions(&mut plot, grid);
    }
    let radius = if map.points.len() > 600 && size[0] < FULL { 2.2 } else { 3.2 };
    for point in &map.points {
        let fill = solid(series(point.class as usize));
        match point.support && map.grid.is_some() {
            true => plot.dot([point.x, point.y], radius + 0.7, &fill, Some(INK)),
            false => plot.dot([point.x, point.y], radius, &(fill + "b0"), None),
        }
    }
    if map.grid.is_none() || crowded {
        label_classes(&mut plot, map, classes);
    }
    Figure { shows_rows: true, ..plot.finish(name, caption) }
}

fn boundary_stroke() -> Stroke {
    Stroke::solid(INK, 1.6)
}

fn margin_stroke() -> Stroke {
    Stroke::solid(MUTED, 0.7)
}

fn legend(map: &Map, classes: &[String]) -> Vec<LegendEntry> {
    let key = |(class, name): (usize, &String)| {
        (Mark::Dot { fill: solid(series(class)), outline: None }, shorten(name, 26))
    };
    let mut keys: Vec<_> =
        classes.iter().enumerate().filter(|_| classes.len() <= 40).map(key).collect();
    if let Some(grid) = &map.grid {
        if map.points.iter().any(|point| point.support) {
            let mark = Mark::Dot { fill: "none".into(), outline: Some(INK) };
            keys.push((mark, "support vector".into()));
        }
        if grid.margins && !grid.scores.is_empty() {
            keys.push((Mark::Line(boundary_stroke()), "score 0".into()));
            keys.push((Mark::Line(margin_stroke()), "margins".into()));
        }
    }
    keys
}

fn draw_regions(plot: &mut Plot, grid: &Boundary) {
    let side = grid.side.max(2);
    let pixel = |plot: &Plot, [x, y]: Point| {
        let along = |[low, high]: [f64; 2], at: f64| low + (high - low) * at / (side - 1) as f64;
        plot.at([along(grid.x, x), along(grid.y, y)])
    };
    let present: BTreeSet<_> = grid.classes.iter().copied().collect();
    for &class in &present {
        let mut runs = Vec::new();
        for (y, row) in grid.classes.chunks(side).enumerate() {
            let (mut x, y) = (-0.5, y as f64);
            for run in row.chunk_by(|a, b| a == b) {
                let end = x + run.len() as f64;
                if run[0] == class {
                    runs.push([pixel(plot, [x, y - 0.5]), pixel(plot, [end, y + 0.5])]);
                }
                x = end;
            }
        }
        plot.svg.boxes(runs, &tint(series(class as usize), 0.17));
    }
    if grid.scores.len() != side * side {
        return;
    }
    let levels = if grid.margins { &[-1.0, 1.0, 0.0][..] } else { &[0.0] };
    for &level in levels {
        let segments = zero_level(side, |at| grid.scores[at] - level);
        if segments.len() <= MAX_SEGMENTS {
            let lines: Vec<_> =
                segments.iter().map(|s| s.map(|end| pixel(plot, end)).into()).collect();
            plot.svg.lines(lines, &if level == 0.0 { boundary_stroke() } else { margin_stroke() });
        }
    }
}

/// Writes each class's name at its median, unless another name is in the way.
fn label_classes(plot: &mut Plot, map: &Map, classes: &[String]) {
    let mut taken: Vec<(Point, f64)> = Vec::new();
    for (class, name) in classes.iter().enumerate().take(120) {
        let median = |coordinate: fn(&widest::workflow::Point) -> f64| {
            let members = map.points.iter().filter(|point| point.class as usize == class);
            let mut values: Vec<_> = members.map(coordinate).collect();
            values.sort_by(f64::total_cmp);
            values.get(values.len() / 2).copied()
        };
        let Some((x, y)) = median(|point| point.x).zip(median(|point| point.y)) else { continue };
        let (name, [x, y]) = (shorten(name, 20), plot.at([x, y]));
        let reach = super::svg::text_width(&name) / 2.0 + 2.0;
        let is_free = |&y: &f64| {
            taken
                .iter()
                .all(|(at, other)| (at[0] - x).abs() > reach + other || (at[1] - y).abs() > 13.0)
        };
        if let Some(y) = [y, y - 14.0, y + 14.0].into_iter().find(is_free) {
            plot.svg.text(
                [x, y],
                &name,
                TextStyle { size: 13.0, bold: true, halo: true, ..TextStyle::CENTRED },
            );
            taken.push(([x, y], reach));
        }
    }
}
