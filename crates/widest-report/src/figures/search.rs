//! What a parameter search found: a heat map of two parameters, or a validation curve of one.

use widest::learn::Value;
use widest::tune::{Candidate, Tuning};

use super::palette::{BLUE, FAINT, GRID, INK, MUTED, series, solid, text_on, tint};
use super::plot::{Axis, Mark, Plot, extent};
use super::svg::{Stroke, TextStyle};
use super::{Figure, HALF};
use crate::phrases::value;

pub(crate) fn search(tuning: &Tuning) -> Option<Figure> {
    let mut axes: Vec<_> =
        tuning.axes.iter().map(|name| ParameterValues::of(tuning, name)).collect();
    axes.retain(|axis| axis.values.len() > 1);
    // Only the two parameters with the most values are drawn, in their original order.
    while axes.len() > 2 {
        let fewest = (0..axes.len()).rev().min_by_key(|&at| axes[at].values.len())?;
        axes.remove(fewest);
    }
    match &axes[..] {
        [only] => Some(validation_curve(tuning, only)),
        [y, x] => Some(heat_map(tuning, x, y)),
        _ => None,
    }
}

/// The values that one parameter took, in order.
struct ParameterValues<'a> {
    name: &'a str,
    values: Vec<&'a Value>,
}

impl<'a> ParameterValues<'a> {
    fn of(tuning: &'a Tuning, name: &'a str) -> Self {
        let mut values: Vec<_> =
            tuning.candidates.iter().filter_map(|one| one.parameters.get(name)).collect();
        let size = |value: &Value| match value {
            Value::List(sizes) => sizes.iter().sum(),
            _ => value.as_number().unwrap_or(f64::INFINITY),
        };
        values.sort_by(|a, b| size(a).total_cmp(&size(b)).then(a.to_string().cmp(&b.to_string())));
        values.dedup();
        Self { name, values }
    }

    fn slot(&self, candidate: &Candidate) -> Option<usize> {
        let taken = candidate.parameters.get(self.name)?;
        self.values.iter().position(|&value| value == taken)
    }

    fn axis(&self) -> Axis {
        Axis::slots(self.name, self.values.iter().map(|&one| value(one)))
    }
}

const OPTIMISM: &str = "The chosen score was picked for being the best, so it is no estimate.";

/// Earlier rounds of a race train on fewer rows, so only the last round's scores are shown.
fn is_finalist(tuning: &Tuning, candidate: &Candidate) -> bool {
    candidate.round + 1 == tuning.rounds.len()
}

fn finalists(tuning: &Tuning) -> impl Iterator<Item = &Candidate> {
    tuning.candidates.iter().filter(|one| is_finalist(tuning, one))
}

fn heat_map(tuning: &Tuning, x: &ParameterValues, y: &ParameterValues) -> Figure {
    let title = format!("Validation {} in the search", tuning.metric.title());
    let mut plot = Plot::new(&title, [HALF, 300.0], x.axis(), y.axis(), &[]);
    let [low, high] = extent(finalists(tuning).filter_map(|one| one.score));
    let fits = plot.area[0] / x.values.len() as f64 >= 30.0 && y.values.len() <= 24;
    // The palest finalist must still stand out from the grey of those that dropped out.
    let range = if tuning.rounds.len() > 1 { 0.7 } else { 0.94 };
    let mut filled = std::collections::BTreeSet::new();
    // Candidates come best first, so a cell shows its best over any other parameters.
    for candidate in &tuning.candidates {
        let slots = x.slot(candidate).zip(y.slot(candidate));
        let Some((column, row)) = slots.filter(|&slots| filled.insert(slots)) else { continue };
        let at = [column as f64, row as f64];
        if !is_finalist(tuning, candidate) {
            let round = format!("{}{}", if fits { "out in " } else { "" }, candidate.round + 1);
            plot.cell(at, GRID);
            plot.text(at, &round, TextStyle { size: 9.5, colour: MUTED, ..TextStyle::CENTRED });
            continue;
        }
        let Some(score) = candidate.score else {
            plot.text(at, "×", TextStyle { colour: FAINT, ..TextStyle::CENTRED });
            continue;
        };
        let shortfall = if tuning.metric.higher_is_better() { high - score } else { score - low };
        // The root stretches the colour scale near the best score, where differences are small.
        let strength = 1.0 - range * (shortfall / (high - low).max(f64::MIN_POSITIVE)).sqrt();
        plot.cell(at, &tint(BLUE, strength));
        if fits {
            let style = TextStyle { size: 10.5, colour: text_on(strength), ..TextStyle::CENTRED };
            plot.text(at, &format!("{score:.3}"), style);
        }
    }
    if let Some((column, row)) = tuning.candidates.first().and_then(|c| x.slot(c).zip(y.slot(c))) {
        let corners = [[-0.5, -0.5], [0.5, -0.5], [0.5, 0.5], [-0.5, 0.5], [-0.5, -0.5]];
        let frame = corners.map(|[x, y]| [column as f64 + x, row as f64 + y]);
        plot.line(frame, &Stroke::solid(solid(series(1)), 3.0));
    }
    let others = if filled.len() < tuning.candidates.len() {
        " Each cell is the best over the other parameters."
    } else {
        ""
    };
    let race = match tuning.rounds.len() {
        1 => "",
        _ => " A grey cell gives the round in which it dropped out of the race.",
    };
    plot.finish(
        "search",
        format!("Darker is better, and the frame is the choice.{race}{others} {OPTIMISM}"),
    )
}

fn validation_curve(tuning: &Tuning, x: &ParameterValues) -> Figure {
    let curve = |score: fn(&Candidate) -> Option<f64>| -> Vec<_> {
        let best_at = |slot| finalists(tuning).find(|one| x.slot(one) == Some(slot));
        (0..x.values.len()).filter_map(|slot| Some([slot as f64, score(best_at(slot)?)?])).collect()
    };
    let mut curves = vec![
        ("validation rows", solid(series(0)), curve(|one| one.score)),
        ("training rows", solid(series(1)), curve(|one| one.training_score)),
    ];
    curves.retain(|curve| !curve.2.is_empty());
    let keys = curves
        .iter()
        .map(|(name, colour, _)| (Mark::Line(Stroke::solid(colour, 2.0)), name.to_string()));
    let chosen = (Mark::Dot { fill: "none".into(), outline: Some(INK) }, "chosen".into());
    let legend: Vec<_> = keys.chain([chosen]).collect();
    let scores = curves.iter().flat_map(|curve| &curve.2).map(|point| point[1]);
    let y = Axis::around(tuning.metric.title(), scores);
    let mut plot = Plot::new("Validation curve", [HALF, 280.0], x.axis(), y, &legend);
    for (_, colour, points) in curves.iter().rev() {
        plot.line(points.iter().copied(), &Stroke::solid(colour, 2.0));
        points.iter().for_each(|&point| plot.dot(point, 4.0, colour, Some("#fff")));
    }
    if let Some((slot, score)) = tuning.candidates.first().and_then(|c| x.slot(c).zip(c.score)) {
        plot.dot([slot as f64, score], 8.0, "none", Some(INK));
    }
    let gap = if curves.len() > 1 { "Where the lines part, the model overfits. " } else { "" };
    let dropped = finalists(tuning).count() < tuning.candidates.len();
    let race = if dropped { "Values without a dot dropped out of the race. " } else { "" };
    plot.finish("validation-curve", format!("{gap}{race}{OPTIMISM}"))
}
