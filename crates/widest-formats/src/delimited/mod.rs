//! CSV and its relatives.
//!
//! The text is cut into blocks of whole rows, which are read in parallel and joined in order.

mod annotations;
mod expected;
mod layout;
mod plain;
mod quotes;
mod records;
mod rows;

use std::collections::HashSet;
use std::sync::{Mutex, PoisonError};

use widest::data::{Column, Schema, Table};
use widest::internal::{ColumnBuilder, Lines, Origin, counted, for_each, listed, name_key, quoted};
use widest::{Context, Result, Warning, WarningKind};

use crate::Reader;
use crate::formulas::{ErrorCells, unescaped};
use crate::limits::{MAX_COLUMNS, check_columns};
use crate::names::unique_names;
use crate::reader::{Amount, Format};
use crate::text::{BLOCK, Text};
use layout::TableLayout;
use rows::{Cleaning, ParsedBlock, PendingRows};

/// The blocks that each thread gets at once.
const BLOCKS_PER_THREAD: usize = 4;
/// A block of a wide table has this many bytes to a column, so that joining it costs little.
const BYTES_PER_COLUMN: usize = 512;
/// So many rows of several cells above the header may be a table, and not titles.
const ROWS_OF_A_TABLE: usize = 5;

pub(crate) struct Delimited {
    text: Text,
    layout: TableLayout,
    cleaning: Cleaning,
    names: Vec<String>,
    /// The columns without a name that the model does not know. They go if they are empty.
    unnamed: Vec<bool>,
    /// The columns that a workbook stores as text, in rising order.
    pub(crate) text_columns: Vec<usize>,
    /// Whether it stores every cell as text, which then says nothing about its numbers.
    pub(crate) is_all_text: bool,
    pub(crate) origin: Origin,
    parts: Vec<ParsedBlock>,
    pending: PendingRows,
    repeats: usize,
    errors: ErrorCells,
    /// The first empty line among the rows, and whether to warn of it.
    gap: Option<usize>,
    for_model: bool,
}

impl Delimited {
    pub(crate) fn open(mut text: Text, reader: &Reader) -> Result<Self> {
        let schema = reader.schema.as_ref();
        // Finding the layout takes memory for each cell.
        for line in text.head().lines().filter(|line| line.len() >= MAX_COLUMNS) {
            let counts = b",;\t|".map(|mark| memchr::memchr_iter(mark, line.as_bytes()).count());
            check_columns(text.name(), 1 + counts.into_iter().max().unwrap_or_default())?;
        }
        let layout = TableLayout::detect(&mut text, reader);
        check_columns(text.name(), layout.width)?;
        text.skip(layout.data_start);
        let mut notes = layout_notes(&layout);
        let given = layout.names.as_deref();
        let mut names = unique_names(given, layout.width, &mut notes);
        let wanted = reader.wanted_keys();
        if reader.unescapes_formulas {
            unescape_names(&mut names, &wanted);
        }
        let mut warnings = layout_warnings(&layout, text.name());
        if schema.is_none() {
            warnings.extend(unheeded_roles(&layout, &names, &wanted, text.name()));
        }
        let fields = schema.map_or(&[][..], Schema::fields);
        let known: HashSet<_> = fields.iter().map(|field| &field.name).collect();
        let is_unnamed =
            |at: usize| given.is_some_and(|g| g[at].is_empty()) && !known.contains(&names[at]);
        let unnamed = (0..layout.width).map(is_unnamed).collect();
        let file = Some(text.name().into());
        let headerless = given.is_none();
        let semicolons = layout.dialect.separator == b';';
        let origin = Origin { file, headerless, semicolons, notes, warnings, ..Origin::default() };
        let pending = PendingRows { footer: Vec::new(), next_line: text.line() };
        let parts = Vec::new();
        let for_model = schema.is_some();
        Ok(Self {
            text,
            layout,
            cleaning: Cleaning {
                unescapes_formulas: reader.unescapes_formulas,
                model_values: reader.model_values(),
            },
            names,
            unnamed,
            text_columns: Vec::new(),
            is_all_text: false,
            origin,
            parts,
            pending,
            repeats: 0,
            errors: ErrorCells::default(),
            gap: None,
            for_model,
        })
    }

    /// The columns' names, or none if the file has no header.
    #[cfg(feature = "spreadsheets")]
    pub(crate) fn header(&self) -> &[String] {
        if self.origin.headerless { &[] } else { &self.names }
    }

    /// The line of the first row that has not been read, from 1.
    #[cfg(feature = "spreadsheets")]
    pub(crate) fn next_line(&self) -> usize {
        self.pending.next_line
    }

    /// Reads up to `count` blocks into the parts, and returns how many there were. Only the first,
    /// and only if `exact`, keeps the digits that a number cannot hold.
    fn read_parts(&mut self, count: usize, exact: bool, cx: &Context) -> Result<usize> {
        let Self { text, layout, cleaning, parts, .. } = self;
        let size = (layout.width * BYTES_PER_COLUMN).clamp(BLOCK, Amount::BATCH_BYTES);
        // A small file starts no threads.
        parts.resize_with(if text.is_complete() { 1 } else { count }, ParsedBlock::default);
        // Each thread fetches its own blocks, so that fetching overlaps with the others' work.
        let shared = Mutex::new((&mut *text, 0, Ok(())));
        for_each(cx, parts, |part| {
            let mut turn = shared.lock().unwrap_or_else(PoisonError::into_inner);
            let (text, found, outcome) = &mut *turn;
            part.order = usize::MAX;
            if outcome.is_err() {
                return;
            }
            match text.next_block(&mut part.block, size, |text| layout.dialect.whole_rows(text)) {
                Ok(true) => (part.order, *found) = (*found, *found + 1),
                other => return *outcome = other.map(drop),
            }
            drop(turn);
            if part.columns.is_empty() {
                part.columns = layout.builders();
            }
            part.exact = exact && part.order == 0;
            part.read(
                layout,
                cleaning,
                PendingRows { footer: Vec::new(), next_line: part.block.line },
            );
        });
        let (_, found, outcome) = shared.into_inner().unwrap_or_else(PoisonError::into_inner);
        parts.sort_unstable_by_key(|part| part.order);
        for part in &mut parts[..found] {
            let after_gap = self.pending.next_line != part.block.line;
            let before = after_gap.then_some(self.pending.next_line);
            if !self.pending.footer.is_empty() || (after_gap && part.has_text_line) {
                part.columns = layout.builders();
                part.read(layout, cleaning, std::mem::take(&mut self.pending));
            }
            if let Some(fault) = part.fault.take() {
                return Err(text.error(fault.line, fault.problem));
            }
            self.pending = std::mem::take(&mut part.pending);
            self.repeats += part.repeats;
            self.errors.append(std::mem::take(&mut part.errors));
            self.gap = self.gap.or(before.filter(|_| part.lines.rows() > 0)).or(part.gap);
        }
        outcome.map(|()| found)
    }

    fn table(&mut self, columns: Vec<ColumnBuilder>, lines: Lines) -> Result<Table> {
        let mut origin = self.origin.clone();
        origin.notes.splice(..0, self.text.encoding_note());
        if self.repeats > 0 {
            origin.notes.push(format!("skipped {} of the header", counted(self.repeats, "repeat")));
        }
        if let Some(first) = self.pending.footer.first() {
            origin.notes.push(format!("skipped a footer from line {}", first.line));
        }
        if let Some(line) = self.gap.filter(|_| self.for_model) {
            let message = format!(
                "{}, line {line} is empty, and empty rows get no prediction; do not match the \
                 answers to the file's rows by position, but carry a column through with --keep",
                self.text.name()
            );
            origin.warnings.push(Warning::new(WarningKind::Data, message));
        }
        origin.warnings.extend(std::mem::take(&mut self.errors).warning(self.text.name()));
        let finish = |(at, builder): (usize, ColumnBuilder)| {
            let is_categorical = self.layout.annotations.categorical.binary_search(&at).is_ok();
            let mut column = builder.finish();
            let is_text = self.text_columns.binary_search(&at).is_ok();
            if is_text && !(self.is_all_text && column.holds_quoted_numbers()) {
                // In a workbook this one is the error of a formula, and not text.
                let cells =
                    (0..column.rows()).map(|row| Some(column.cell(row)).filter(|c| c != "#N/A"));
                column = Column::strings(column.name(), cells);
            }
            if is_categorical { column.into_categorical() } else { column }
        };
        let columns = columns.into_iter().enumerate().map(finish).zip(&self.unnamed);
        let is_used =
            |(column, unnamed): &(Column, &bool)| !**unnamed || column.missing() < column.rows();
        let columns = columns.filter(is_used).map(|(column, _)| column).collect();
        Ok(Table::new(columns)?.read_from(origin, lines))
    }
}

impl Format for Delimited {
    fn read(&mut self, amount: Amount, cx: &Context) -> Result<Table> {
        let mut columns: Vec<_> = self.names.iter().map(ColumnBuilder::new).collect();
        let mut lines = Lines::default();
        let mut bytes = 0;
        while !amount.is_met(lines.rows(), bytes) {
            cx.check()?;
            let first = bytes == 0;
            // A batch must not depend on the number of threads.
            let found = match amount {
                Amount::Batch => self.read_parts(1, true, cx)?,
                Amount::All => self.read_parts(BLOCKS_PER_THREAD * cx.threads(), first, cx)?,
            };
            if found == 0 {
                break;
            }
            let parts = &mut self.parts[..found];
            for part in parts.iter_mut() {
                bytes += part.block.text.len();
                lines.append(std::mem::take(&mut part.lines));
            }
            join(&mut columns, parts, cx);
            let length = self.text.input.length().filter(|_| first && amount == Amount::All);
            if let Some(rest) = length.and_then(|length| length.checked_sub(bytes as u64)) {
                // Growing by steps would leave freed memory behind.
                let rows = 1.05 * lines.rows() as f64 * rest as f64 / bytes as f64;
                columns.iter_mut().for_each(|column| column.reserve(rows as usize));
            }
        }
        self.table(columns, lines)
    }
}

/// Moves the cells of the parts to the ends of the columns, in parallel over groups of columns.
fn join(columns: &mut [ColumnBuilder], parts: &mut [ParsedBlock], cx: &Context) {
    let groups = if parts.len() > 1 { BLOCKS_PER_THREAD * cx.threads() } else { 1 };
    let size = columns.len().div_ceil(groups).max(1);
    let mut groups: Vec<_> = columns.chunks_mut(size).map(|group| (group, Vec::new())).collect();
    for part in parts {
        groups.iter_mut().zip(part.columns.chunks_mut(size)).for_each(|(to, more)| to.1.push(more));
    }
    for_each(cx, &mut groups, |(columns, parts)| {
        for (at, column) in columns.iter_mut().enumerate() {
            parts.iter_mut().for_each(|part| column.append(&mut part[at]));
        }
    });
}

fn separator_name(separator: u8) -> String {
    match separator {
        b',' => "commas".into(),
        b';' => "semicolons".into(),
        b'\t' => "tabs".into(),
        b' ' => "spaces".into(),
        other => format!("'{}'", char::from(other)),
    }
}

fn layout_notes(layout: &TableLayout) -> Vec<String> {
    let separator = layout.dialect.separator;
    let titles = layout.titles.len();
    let notes = [
        (separator != b',' && layout.width > 1)
            .then(|| format!("cells are separated by {}", separator_name(separator))),
        (titles > 0).then(|| format!("skipped {}", counted(titles, "title line"))),
        layout.annotations.description.map(|rows| format!("skipped {rows}")),
        layout.names.is_none().then(|| "there is no header, so the columns are numbered".into()),
    ];
    notes.into_iter().flatten().collect()
}

fn layout_warnings(layout: &TableLayout, file: &str) -> Vec<Warning> {
    let rows_above = layout.titles.iter().filter(|row| row.filled() > 1 && !row.is_comment());
    let last_title = layout.titles.last().filter(|_| rows_above.count() >= ROWS_OF_A_TABLE);
    let skipped_table = last_title.map(|last| {
        format!(
            "skipped {file} up to line {}, since those rows are narrower than the rest; if they \
             are a table too, save it as a file of its own",
            last.line
        )
    });
    let short_header = layout.names_in_doubt.then(|| {
        format!(
            "the header of {file} lacks one name, and the first column is taken to be the one \
             without; if it is another, name it"
        )
    });
    let messages = skipped_table.into_iter().chain(short_header);
    messages.map(|message| Warning::new(WarningKind::Data, message)).collect()
}

/// A warning of the roles that a file gives its columns, unless the defaults or the user's options
/// already see to them.
fn unheeded_roles(
    layout: &TableLayout,
    names: &[String],
    wanted: &HashSet<String>,
    file: &str,
) -> Option<Warning> {
    let unnamed = |at: &usize| names.get(*at).filter(|name| !wanted.contains(&name_key(name)));
    let target = layout.annotations.target.filter(|&at| at + 1 < names.len());
    let target = target.as_ref().and_then(unnamed);
    let target = target.map(|name| format!("{} as the class; name it with --target", quoted(name)));
    let set_aside: Vec<_> = layout.annotations.set_aside.iter().filter_map(unnamed).collect();
    let set_aside = (!set_aside.is_empty()).then(|| {
        let names = listed(set_aside.iter().map(|name| name.as_str()));
        format!("{names} as no feature; leave such columns out with --ignore")
    });
    let roles = Vec::from_iter(target.into_iter().chain(set_aside)).join(". It marks ");
    (!roles.is_empty()).then(|| Warning::new(WarningKind::Data, format!("{file} marks {roles}")))
}

/// Takes the apostrophe off a name such as `'=y`, if the column is wanted without it.
fn unescape_names(names: &mut [String], wanted: &HashSet<String>) {
    for at in 0..names.len() {
        let is_free = |name: &&str| !names.iter().any(|other| other == name);
        let original = unescaped(&names[at]).filter(|name| wanted.contains(&name_key(name)));
        if let Some(original) = original.filter(is_free) {
            names[at] = original.into();
        }
    }
}
