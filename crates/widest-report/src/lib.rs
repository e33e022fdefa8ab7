//! Text, SVG and HTML from the results of `widest`.
