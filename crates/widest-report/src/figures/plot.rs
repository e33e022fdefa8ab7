//! The frame that every figure shares: a title, two axes and a legend.

use super::palette::{FAINT, GRID, MUTED};
use super::svg::{Point, Stroke, Svg, TextStyle, text_width};
use super::{FULL, Figure};
use crate::phrases::{number, shorten};

pub(super) struct Axis {
    label: String,
    range: [f64; 2],
    ticks: Vec<(f64, String)>,
    gridlines: bool,
}

impl Axis {
    /// From 0 to 1.
    pub fn unit(label: &str) -> Self {
        Self::exactly(label, [-0.015, 1.015])
    }

    /// Wide enough for all finite `values`, with a little room.
    pub fn around(label: &str, values: impl IntoIterator<Item = f64>) -> Self {
        let [low, high] = extent(values);
        let room = if high > low { 0.05 * (high - low) } else { 0.05 * high.abs().max(0.2) };
        Self::exactly(label, [low - room, high + room])
    }

    /// With ticks at round numbers.
    pub fn exactly(label: &str, range @ [low, high]: [f64; 2]) -> Self {
        let rough = (high - low) / 6.5;
        let power = 10f64.powf(rough.log10().floor());
        let step = power * [1.0, 2.0, 5.0].into_iter().find(|m| m * power >= rough).unwrap_or(10.0);
        let decimals = (-step.log10().floor()).max(0.0) as usize;
        let write = |value: f64| match decimals {
            0..6 if step < 1e6 => format!("{value:.decimals$}").replace('-', "−"),
            _ => number(value),
        };
        let values = (0..8).map(|at| ((low / step).ceil() + f64::from(at)) * step + 0.0);
        let ticks = values.filter(|&value| value <= high).map(|value| (value, write(value)));
        Self { label: label.into(), range, ticks: ticks.collect(), gridlines: true }
    }

    /// A slot for each name, at 0, 1, 2 …
    pub fn slots<T: AsRef<str>>(label: &str, names: impl IntoIterator<Item = T>) -> Self {
        let tick = |(at, name): (usize, T)| (at as f64, shorten(name.as_ref(), 26));
        let ticks: Vec<_> = names.into_iter().enumerate().map(tick).collect();
        let range = [-0.5, ticks.len() as f64 - 0.5];
        Self { label: label.into(), range, ticks, gridlines: false }
    }

    /// Running from the top down.
    pub fn reversed(self) -> Self {
        Self { range: [self.range[1], self.range[0]], ..self }
    }

    fn share(&self, value: f64) -> f64 {
        let share = (value - self.range[0]) / (self.range[1] - self.range[0]);
        if share.is_nan() { 0.5 } else { share.clamp(0.0, 1.0) }
    }

    fn widest_tick(&self) -> f64 {
        self.ticks.iter().map(|(_, text)| text_width(text)).fold(0.0, f64::max)
    }
}

/// The least and greatest finite value; zeros if there is none.
pub(super) fn extent(values: impl IntoIterator<Item = f64>) -> [f64; 2] {
    let finite = values.into_iter().filter(|value| value.is_finite());
    let ends = finite.map(|v| [v, v]).reduce(|[low, high], [v, _]| [low.min(v), high.max(v)]);
    ends.unwrap_or_default()
}

/// How an entry of the legend is marked.
pub(super) enum Mark {
    Line(Stroke),
    Dot { fill: String, outline: Option<&'static str> },
}

pub(super) type LegendEntry = (Mark, String);

/// A frame that takes marks in the units of its axes.
pub(super) struct Plot {
    pub svg: Svg,
    width: f64,
    x: Axis,
    y: Axis,
    corner: Point,
    /// The size of the area inside the axes.
    pub area: Point,
}

impl Plot {
    /// The figure is `width` wide, and as tall as an area `height` high and its labels need.
    pub fn new(
        title: &str,
        [width, height]: Point,
        x: Axis,
        y: Axis,
        legend: &[LegendEntry],
    ) -> Self {
        let left = y.widest_tick() + if y.label.is_empty() { 12.0 } else { 32.0 };
        let corner = [left, 34.0];
        let area = [width - left - 12.0, height];
        let bottom = corner[1] + height;
        let slanted = x.widest_tick() + 3.0 > area[0] / x.ticks.len() as f64;
        let ticks_end = bottom + if slanted { 12.0 + 0.77 * x.widest_tick() } else { 14.0 };
        let label_level = ticks_end + if x.label.is_empty() { 0.0 } else { 20.0 };
        let places = flow(legend, [left.min(54.0), label_level + 24.0], width);
        let full_height = places.last().map_or(label_level, |place| place[1]) + 12.0;

        let mut svg = Svg::new(title, [width, full_height]);
        svg.text([0.0, 12.0], title, TextStyle { size: 14.0, bold: true, ..TextStyle::LEFT });
        let label = TextStyle { colour: MUTED, ..TextStyle::CENTRED };
        svg.text([left + area[0] / 2.0, label_level], &shorten(&x.label, 70), label);
        let upright = TextStyle { angle: -90.0, ..label };
        svg.text([8.0, corner[1] + height / 2.0], &shorten(&y.label, 48), upright);
        for ((mark, text), [x, y]) in legend.iter().zip(places) {
            match mark {
                Mark::Line(stroke) => svg.lines([vec![[x, y], [x + 16.0, y]]], stroke),
                Mark::Dot { fill, outline } => svg.dot([x + 10.0, y], 4.0, fill, *outline),
            }
            svg.text([x + 21.0, y], text, TextStyle::LEFT);
        }
        let mut plot = Self { svg, width, x, y, corner, area };
        plot.draw_axes(slanted);
        plot
    }

    fn draw_axes(&mut self, slanted: bool) {
        let ([left, top], [width, height]) = (self.corner, self.area);
        let (right, bottom) = (left + width, top + height);
        let style = |axis: &Axis, base: TextStyle| {
            if axis.gridlines { TextStyle { size: 11.0, colour: MUTED, ..base } } else { base }
        };
        let mut gridlines = Vec::new();
        for (value, text) in &self.x.ticks {
            let x = left + width * self.x.share(*value);
            let base = if slanted {
                TextStyle { angle: -50.0, ..TextStyle::RIGHT }
            } else {
                TextStyle::CENTRED
            };
            self.svg.text(
                [x, bottom + if slanted { 9.0 } else { 13.0 }],
                text,
                style(&self.x, base),
            );
            gridlines.extend(self.x.gridlines.then(|| vec![[x, top], [x, bottom]]));
        }
        for (value, text) in &self.y.ticks {
            let y = bottom - height * self.y.share(*value);
            self.svg.text([left - 7.0, y], text, style(&self.y, TextStyle::RIGHT));
            gridlines.extend(self.y.gridlines.then(|| vec![[left, y], [right, y]]));
        }
        self.svg.lines(gridlines, &Stroke::solid(GRID, 1.0));
        if self.x.gridlines || self.y.gridlines {
            self.svg.lines([vec![[left, bottom], [right, bottom]]], &Stroke::solid(FAINT, 1.0));
        }
    }

    /// The pixel of a point, or of the nearest one inside the axes.
    pub fn at(&self, [x, y]: Point) -> Point {
        let ([left, top], [width, height]) = (self.corner, self.area);
        [left + width * self.x.share(x), top + height * (1.0 - self.y.share(y))]
    }

    pub fn line(&mut self, points: impl IntoIterator<Item = Point>, stroke: &Stroke) {
        let pixels = points.into_iter().map(|point| self.at(point)).collect();
        self.svg.lines([pixels], stroke);
    }

    pub fn dot(&mut self, point: Point, radius: f64, fill: &str, outline: Option<&str>) {
        self.svg.dot(self.at(point), radius, fill, outline);
    }

    pub fn text(&mut self, point: Point, text: &str, style: TextStyle) {
        self.svg.text(self.at(point), text, style);
    }

    pub fn rectangle(&mut self, corners: [Point; 2], fill: &str) {
        self.svg.boxes([corners.map(|corner| self.at(corner))], fill);
    }

    /// Fills the cell where two slots cross, leaving a hairline around it.
    pub fn cell(&mut self, [x, y]: Point, fill: &str) {
        let [[x0, y0], [x1, y1]] = [-0.5, 0.5].map(|half| self.at([x + half, y + half]));
        let corners = [[x0 + 0.5, y0.min(y1) + 0.5], [x1 - 0.5, y0.max(y1) - 0.5]];
        self.svg.boxes([corners], fill);
    }

    pub fn finish(self, name: &'static str, caption: impl Into<String>) -> Figure {
        let wide = self.width == FULL;
        Figure { name, wide, shows_rows: false, svg: self.svg.finish(), caption: caption.into() }
    }
}

/// Where each entry of a legend starts, set like words in lines.
fn flow(legend: &[LegendEntry], start: Point, width: f64) -> Vec<Point> {
    let mut next = start;
    let place = |(_, text): &LegendEntry| {
        let needed = 21.0 + text_width(text);
        if next[0] > start[0] && next[0] + needed > width {
            next = [start[0], next[1] + 18.0];
        }
        let place = next;
        next[0] += needed + 10.0;
        place
    };
    legend.iter().map(place).collect()
}
