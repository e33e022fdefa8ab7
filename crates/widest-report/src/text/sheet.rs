//! Paragraphs and tables, laid out for a terminal of a given width.

use comfy_table::presets::NOTHING;
use comfy_table::{CellAlignment, ColumnConstraint, ContentArrangement};

use crate::page::layout::Table;
use crate::phrases::shorten;

/// Longer lines of prose are hard to read, however wide the terminal.
const PROSE_WIDTH: usize = 100;
const MIN_WIDTH: usize = 40;
const LONGEST_CELL: usize = 1000;

/// Blocks of text with an empty line between them. No control character of a user's gets through.
pub(super) struct Sheet {
    pub width: usize,
    blocks: Vec<String>,
}

impl Sheet {
    pub fn new(width: usize) -> Self {
        Self { width: width.clamp(MIN_WIDTH, 1000), blocks: Vec::new() }
    }

    pub fn paragraph(&mut self, text: &str) {
        self.add([self.wrapped(text)]);
    }

    /// Values beside their labels. A label that repeats is shown once.
    pub fn labelled(&mut self, lines: Vec<(&str, String)>) {
        let mut last = "";
        let rows =
            lines.into_iter().filter(|(_, value)| !value.is_empty()).map(|(label, value)| {
                let repeats = std::mem::replace(&mut last, label) == label;
                vec![if repeats { String::new() } else { label.into() }, value]
            });
        self.add([columns(rows, &[Fit::Left, Fit::Wrapped], 2, self.width.min(PROSE_WIDTH))]);
    }

    pub fn table(&mut self, table: &Table) {
        let fit = |(at, numeric)| match (at, numeric) {
            (_, true) => Fit::Right,
            (0, false) => Fit::Left,
            _ => Fit::Wrapped,
        };
        let numeric = table.columns.iter().map(|heading| heading.numeric);
        let fits: Vec<_> = numeric.enumerate().map(fit).collect();
        let header = table.columns.iter().map(|heading| heading.name.clone()).collect();
        let body =
            columns([header].into_iter().chain(table.rows.clone()), &fits, 2, self.width - 2);
        self.titled(&table.title, &body, &table.caption);
    }

    /// Lines that are already laid out, set in between a title and a caption.
    pub fn titled(&mut self, title: &str, body: &str, caption: &str) {
        let indented = body.lines().map(|line| format!("  {line}").trim_end().to_owned());
        let body = indented.collect::<Vec<_>>().join("\n");
        self.add([self.wrapped(title), body, self.wrapped(caption)]);
    }

    /// Takes away the empty line before the last block.
    pub fn close_gap(&mut self) {
        let last_two = self.blocks.split_off(self.blocks.len().saturating_sub(2));
        self.add(last_two);
    }

    fn wrapped(&self, text: &str) -> String {
        columns([vec![text.trim().to_owned()]], &[Fit::Wrapped], 0, self.width.min(PROSE_WIDTH))
    }

    fn add(&mut self, parts: impl IntoIterator<Item = String>) {
        let parts: Vec<_> = parts.into_iter().filter(|part| !part.is_empty()).collect();
        self.blocks.extend((!parts.is_empty()).then(|| parts.join("\n")));
    }

    pub fn finish(self) -> String {
        self.blocks.join("\n\n")
    }
}

/// How a column's cells take their place.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Fit {
    Left,
    Right,
    /// To the left, and broken over lines where the width demands it.
    Wrapped,
}

/// Aligned rows, with `gap` spaces between columns.
pub(super) fn columns(
    rows: impl IntoIterator<Item = Vec<String>>,
    fits: &[Fit],
    gap: u16,
    width: usize,
) -> String {
    let mut table = comfy_table::Table::new();
    table.load_style(NOTHING).set_content_arrangement(ContentArrangement::Dynamic);
    table.set_width(width as u16);
    for row in rows {
        table.add_row(row.iter().map(|cell| shorten(cell, LONGEST_CELL)));
    }
    let contents = table.column_max_content_widths();
    for (at, (column, &fit)) in table.column_iter_mut().zip(fits).enumerate() {
        let padding = if at == 0 { 0 } else { gap };
        column.set_padding((padding, 0));
        if fit == Fit::Right {
            column.set_cell_alignment(CellAlignment::Right);
        }
        // Words broken letter by letter are worse than a line that is too long.
        let least = comfy_table::Width::Fixed(contents[at].min(16) + padding);
        column.set_constraint(match fit {
            Fit::Wrapped => ColumnConstraint::LowerBoundary(least),
            _ => ColumnConstraint::ContentWidth,
        });
    }
    table.trim_fmt()
}
