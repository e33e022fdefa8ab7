//! ROC, precision-recall, calibration and loss curves.

use widest::evaluate::{ClassFigures, Evaluation, Metric};

use super::palette::{BLUE, DISTINCT_COUNT, FAINT, MUTED, RED, series, solid};
use super::plot::{Axis, LegendEntry, Mark, Plot};
use super::svg::{Point, Stroke};
use super::{Figure, HALF, THIRD};
use crate::phrases::{figure, shorten};

const SIZE: Point = [THIRD, 262.0];

/// One or more named evaluations of the same rows.
type Systems<'a> = &'a [(&'a str, &'a Evaluation)];

/// The curves that the evaluations have. One gets a line for each class; several get a line each.
pub(crate) fn curves(systems: Systems, classes: &[String]) -> Vec<Figure> {
    let figures = [
        ranking(Metric::RocAuc, systems, classes),
        ranking(Metric::AveragePrecision, systems, classes),
        calibration(systems, classes),
    ];
    figures.into_iter().flatten().collect()
}

struct Line {
    name: String,
    area: Option<f64>,
    points: Vec<Point>,
    colour: usize,
}

/// The curve of each class that has one.
fn class_lines(metric: Metric, evaluation: &Evaluation, classes: &[String]) -> Vec<Line> {
    let curves = &evaluation.curves;
    let line = |class: u32, area: fn(&ClassFigures) -> Option<f64>, points| Line {
        name: classes[class as usize].clone(),
        area: area(&evaluation.per_class[class as usize]),
        points,
        colour: class as usize,
    };
    if metric == Metric::RocAuc {
        let roc = curves.roc.iter();
        roc.map(|c| {
            line(c.class, |f| f.roc_auc, pair(&c.false_positive_rate, &c.true_positive_rate))
        })
        .collect()
    } else {
        let stairs = |recall: &[f64], precision: &[f64]| {
            let starts = std::iter::once(&0.0).chain(recall);
            starts.zip(pair(recall, precision)).flat_map(|(&x, end)| [[x, end[1]], end]).collect()
        };
        let all = curves.precision_recall.iter();
        all.map(|c| line(c.class, |f| f.average_precision, stairs(&c.recall, &c.precision)))
            .collect()
    }
}

fn pair(xs: &[f64], ys: &[f64]) -> Vec<Point> {
    xs.iter().zip(ys).map(|(&x, &y)| [x, y]).collect()
}

/// The mean height of several curves, at steps fine enough to draw.
fn mean_curve(lines: &[Line]) -> Vec<Point> {
    let height = |points: &[Point], x: f64| {
        let after = points.partition_point(|point| point[0] < x);
        match (points[..after].last(), points.get(after)) {
            (Some([x0, y0]), Some([x1, y1])) => y0 + (y1 - y0) * (x - x0) / (x1 - x0),
            (before, after) => before.or(after).map_or(0.0, |point| point[1]),
        }
    };
    let mean = |x| lines.iter().map(|l| height(&l.points, x)).sum::<f64>() / lines.len() as f64;
    (0..=250).map(|step| f64::from(step) / 250.0).map(|x| [x, mean(x)]).collect()
}

fn ranking(metric: Metric, systems: Systems, classes: &[String]) -> Option<Figure> {
    let first = systems.first()?.1;
    let of_system = |(colour, &(name, evaluation)): (usize, &(&str, &Evaluation))| {
        let mut lines = class_lines(metric, evaluation, classes);
        let name = if systems.len() > 1 { name.into() } else { lines.first()?.name.clone() };
        let points = if lines.len() > 1 { mean_curve(&lines) } else { lines.pop()?.points };
        Some(Line { name, area: evaluation.estimate(metric).value, points, colour })
    };
    let by_class = systems.len() == 1 && first.positive.is_none();
    let mut lines = match by_class {
        true => class_lines(metric, first, classes),
        false => systems.iter().enumerate().filter_map(of_system).collect(),
    };
    if lines.is_empty() {
        return None;
    }
    let mut subject = match first.positive {
        Some(class) => format!("The positive class is {}.", shorten(&classes[class as usize], 40)),
        None if by_class => "Each class against the rest.".into(),
        None => "The mean of each class against the rest.".into(),
    };
    let mut unnamed = Vec::new();
    if by_class && lines.len() > DISTINCT_COUNT {
        lines.sort_by(|a, b| a.area.unwrap_or(1.0).total_cmp(&b.area.unwrap_or(1.0)));
        unnamed = lines.split_off(4);
        lines.iter_mut().enumerate().for_each(|(at, line)| line.colour = at);
        subject += " The four weakest are named.";
    }

    let chance = first.baseline.get(&metric).copied().flatten().unwrap_or(0.0);
    let ([name, title, x, y, area], random, perfect) = match metric {
        Metric::RocAuc => (
            ["roc", "ROC", "false-positive rate", "true-positive rate", "the area under the curve"],
            [[0.0, 0.0], [1.0, 1.0]],
            [[0.0, 0.0], [0.0, 1.0], [1.0, 1.0]],
        ),
        _ => (
            [
                "precision-recall",
                "Precision and recall",
                "recall",
                "precision",
                "average precision",
            ],
            [[0.0, chance], [1.0, chance]],
            [[0.0, 1.0], [1.0, 1.0], [1.0, chance]],
        ),
    };
    let stroke = |line: &Line| Stroke::solid(solid(series(line.colour)), 2.0);
    let key = |line: &Line| {
        let area =
            line.area.map(|area| format!(" ({})", figure(metric, Some(area)))).unwrap_or_default();
        (Mark::Line(stroke(line)), shorten(&line.name, 30) + &area)
    };
    let decided = operating_point(metric, first).filter(|_| systems.len() == 1);
    let dot = || (Mark::Dot { fill: solid(RED), outline: Some("#fff") }, "its threshold".into());
    let keys = lines.iter().map(key).chain(decided.map(|_| dot()));
    let legend: Vec<_> = keys.chain(reference_keys(true)).collect();
    let mut plot = Plot::new(title, SIZE, Axis::unit(x), Axis::unit(y), &legend);
    plot.line(random, &random_stroke());
    plot.line(perfect, &perfect_stroke());
    for line in unnamed.iter().take(200) {
        plot.line(line.points.iter().copied(), &Stroke::solid(FAINT, 0.7));
    }
    for line in lines.iter().rev() {
        plot.line(line.points.iter().copied(), &stroke(line));
    }
    decided.into_iter().for_each(|point| plot.dot(point, 5.5, &solid(RED), Some("#fff")));
    Some(plot.finish(name, format!("{subject} In brackets is {area}.")))
}

/// Where the predicted classes of two lie on the curve of a metric.
fn operating_point(metric: Metric, evaluation: &Evaluation) -> Option<Point> {
    let positive = evaluation.positive? as usize;
    let [_, _] = evaluation.confusion[..] else { return None };
    let of_positive = &evaluation.per_class[positive];
    Some(match metric {
        Metric::RocAuc => [1.0 - evaluation.per_class[1 - positive].recall?, of_positive.recall?],
        _ => [of_positive.recall?, of_positive.precision?],
    })
}

fn random_stroke() -> Stroke {
    Stroke::solid(FAINT, 1.3).dashed("5 5")
}

fn perfect_stroke() -> Stroke {
    Stroke::solid(MUTED, 1.3).dashed("1 4")
}

fn reference_keys(with_random: bool) -> impl Iterator<Item = LegendEntry> {
    let random = with_random.then(|| (Mark::Line(random_stroke()), "random".into()));
    random.into_iter().chain([(Mark::Line(perfect_stroke()), "perfect".into())])
}

fn calibration(systems: Systems, classes: &[String]) -> Option<Figure> {
    let with_curve = systems.iter().enumerate().filter_map(|(at, (name, evaluation))| {
        Some((*name, solid(series(at)), evaluation.curves.calibration.as_ref()?))
    });
    let lines: Vec<_> = with_curve.collect();
    let x = match lines.first()?.2.class {
        Some(class) => format!("stated probability of {}", shorten(&classes[class as usize], 20)),
        None => "stated probability of the likeliest class".into(),
    };
    let named = lines.iter().filter(|_| systems.len() > 1);
    let keys =
        named.map(|(name, colour, _)| (Mark::Line(Stroke::solid(colour, 2.0)), shorten(name, 36)));
    let legend: Vec<_> = keys.chain(reference_keys(false)).collect();
    let y = Axis::unit("how often it is so");
    let mut plot = Plot::new("Calibration", SIZE, Axis::unit(&x), y, &legend);
    plot.line([[0.0, 0.0], [1.0, 1.0]], &perfect_stroke());
    for (_, colour, curve) in lines.iter().rev() {
        let points = pair(&curve.predicted, &curve.observed);
        let total = curve.weight.iter().sum::<f64>();
        plot.line(points.iter().copied(), &Stroke::solid(colour, 1.4));
        for (&point, weight) in points.iter().zip(&curve.weight) {
            plot.dot(point, 2.5 + 6.0 * (weight / total).sqrt().min(1.0), colour, Some("#fff"));
        }
    }
    let caption = "On the diagonal, probabilities mean what they say. Small dots hold few rows.";
    Some(plot.finish("calibration", caption))
}

/// The training loss after each pass over the data.
pub(crate) fn loss_curve(losses: &[f64]) -> Figure {
    let stride = losses.len().div_ceil(1000).max(1);
    let points = losses.iter().enumerate().step_by(stride).map(|(at, &y)| [at as f64 + 1.0, y]);
    let x = Axis::exactly("passes over the data", [0.0, losses.len().max(5) as f64]);
    let y = Axis::around("training loss", losses.iter().copied().chain([0.0]));
    let mut plot = Plot::new("Loss curve", [HALF, 260.0], x, y, &[]);
    plot.line(points, &Stroke::solid(solid(BLUE), 2.0));
    plot.finish("loss-curve", "If it is still falling at the end, more passes may help.")
}
