//! SVG shapes. They carry no ids, classes or style sheets, so that any number can share a page.

use minijinja::HtmlEscape;

use super::palette::INK;
use crate::phrases::shorten;

pub(super) type Point = [f64; 2];

/// A document being drawn, in pixels from the top left.
pub(super) struct Svg(String);

/// How a line is drawn.
#[derive(Clone)]
pub(super) struct Stroke {
    pub colour: String,
    pub width: f64,
    pub dashes: &'static str,
}

impl Stroke {
    pub fn solid(colour: impl Into<String>, width: f64) -> Self {
        Self { colour: colour.into(), width, dashes: "none" }
    }

    pub fn dashed(self, dashes: &'static str) -> Self {
        Self { dashes, ..self }
    }
}

/// How text is set.
#[derive(Clone, Copy)]
pub(super) struct TextStyle {
    pub size: f64,
    pub colour: &'static str,
    pub anchor: &'static str,
    pub angle: f64,
    pub bold: bool,
    /// A white outline, for text over other marks.
    pub halo: bool,
}

impl TextStyle {
    pub const CENTRED: Self =
        Self { size: 12.0, colour: INK, anchor: "middle", angle: 0.0, bold: false, halo: false };
    pub const LEFT: Self = Self { anchor: "start", ..Self::CENTRED };
    pub const RIGHT: Self = Self { anchor: "end", ..Self::CENTRED };
}

/// About how wide the text is at 12 pixels. Nothing here can measure a font.
pub(super) fn text_width(text: &str) -> f64 {
    let width = |letter: char| match letter {
        '\u{2e80}'.. => 12.0,
        'm' | 'w' | 'M' | 'W' | '%' | '…' => 10.5,
        'f' | 'i' | 'j' | 'l' | 'r' | 't' | ' ' | '.' | ',' | ':' | '(' | ')' | '-' | '/' => 4.0,
        _ if letter.is_uppercase() => 8.6,
        _ => 6.8,
    };
    text.chars().map(width).sum()
}

/// XML has no way to write control characters, so shortening also replaces them.
fn escaped(text: &str) -> String {
    HtmlEscape(&shorten(text, 120)).to_string()
}

impl Svg {
    pub fn new(title: &str, [width, height]: Point) -> Self {
        Self(format!(
            "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"{width:.0}\" height=\"{height:.0}\" \
             viewBox=\"0 0 {width:.0} {height:.0}\" role=\"img\" aria-label=\"{}\" \
             font-family=\"Helvetica Neue,Arial,sans-serif\">\
             <rect width=\"100%\" height=\"100%\" fill=\"#fff\"/>",
            escaped(title)
        ))
    }

    /// Text whose middle height is at the point.
    pub fn text(&mut self, [x, y]: Point, text: &str, style: TextStyle) {
        let TextStyle { size, colour, anchor, angle, bold, halo } = style;
        self.0 += &format!(
            r#"<text x="{x:.1}" y="{:.1}" font-size="{size}" fill="{colour}" text-anchor="{anchor}""#,
            y + 0.35 * size
        );
        if angle != 0.0 {
            self.0 += &format!(r#" transform="rotate({angle} {x:.1} {y:.1})""#);
        }
        if bold {
            self.0 += r#" font-weight="600""#;
        }
        if halo {
            self.0 +=
                r##" stroke="#fff" stroke-width="3" stroke-linejoin="round" paint-order="stroke""##;
        }
        self.0 += &format!(">{}</text>", escaped(text));
    }

    /// Lines, each through its own points.
    pub fn lines(&mut self, lines: impl IntoIterator<Item = Vec<Point>>, stroke: &Stroke) {
        let Stroke { colour, width, dashes } = stroke;
        self.0 += "<path d=\"";
        for line in lines {
            for (at, [x, y]) in line.into_iter().enumerate() {
                self.0 += &format!("{}{x:.1} {y:.1}", if at == 0 { 'M' } else { ' ' });
            }
        }
        self.0 += &format!(
            "\" fill=\"none\" stroke=\"{colour}\" stroke-width=\"{width}\" \
             stroke-dasharray=\"{dashes}\" stroke-linejoin=\"round\" stroke-linecap=\"round\"/>"
        );
    }

    /// Rectangles by opposite corners, as one shape, so that no seams show between them.
    pub fn boxes(&mut self, boxes: impl IntoIterator<Item = [Point; 2]>, fill: &str) {
        self.0 += "<path d=\"";
        for [[x0, y0], [x1, y1]] in boxes {
            self.0 += &format!("M{x0:.1} {y0:.1}H{x1:.1}V{y1:.1}H{x0:.1}z");
        }
        self.0 += &format!("\" fill=\"{fill}\"/>");
    }

    pub fn dot(&mut self, [x, y]: Point, radius: f64, fill: &str, outline: Option<&str>) {
        self.0 += &format!(r#"<circle cx="{x:.1}" cy="{y:.1}" r="{radius:.1}" fill="{fill}""#);
        if let Some(outline) = outline {
            self.0 += &format!(r#" stroke="{outline}""#);
        }
        self.0 += "/>";
    }

    pub fn finish(self) -> String {
        self.0 + "</svg>"
    }
}
