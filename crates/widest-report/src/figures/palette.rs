//! Colours.

pub(super) const INK: &str = "#1d2733";
pub(super) const MUTED: &str = "#5f6b7a";
pub(super) const FAINT: &str = "#a9b2be";
pub(super) const GRID: &str = "#e7eaef";

type Rgb = [f64; 3];

pub(super) const BLUE: Rgb = [23.0, 98.0, 171.0];
pub(super) const RED: Rgb = [208.0, 84.0, 28.0];

/// They differ in lightness too, for readers who confuse hues.
const DISTINCT: [Rgb; 8] = [
    BLUE,
    [226.0, 124.0, 22.0],
    [16.0, 150.0, 112.0],
    [190.0, 84.0, 156.0],
    [86.0, 176.0, 228.0],
    [122.0, 78.0, 44.0],
    [176.0, 168.0, 28.0],
    [84.0, 62.0, 160.0],
];

/// How many series a legend's colours can tell apart.
pub(super) const DISTINCT_COUNT: usize = DISTINCT.len();

/// The colour of a series or class. Past the distinct ones, hues turn by the golden angle.
pub(super) fn series(index: usize) -> Rgb {
    DISTINCT.get(index).copied().unwrap_or_else(|| {
        let (hue, lightness) = (index as f64 * 2.399_963, [105.0, 135.0, 160.0][index % 3]);
        [0.0, 1.0, 2.0].map(|third| lightness + 85.0 * (hue - third * 2.094_395).cos())
    })
}

pub(super) fn solid(colour: Rgb) -> String {
    tint(colour, 1.0)
}

/// White at a strength of 0, and the colour itself at 1.
pub(super) fn tint(colour: Rgb, strength: f64) -> String {
    let [r, g, b] = colour.map(|channel| (255.0 + (channel - 255.0) * strength).round() as u8);
    format!("#{r:02x}{g:02x}{b:02x}")
}

/// The colour of text that can be read on a tint of this strength.
pub(super) fn text_on(strength: f64) -> &'static str {
    if strength > 0.68 { "#fff" } else { INK }
}
