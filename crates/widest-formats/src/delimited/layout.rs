//! Finds a delimited file's separator, and where its title, header and data are.

use std::collections::{BTreeMap, HashSet};

use widest::internal::{ColumnBuilder, formatted_number, is_missing};

use super::annotations::Annotations;
use super::expected::ModelHints;
use super::quotes::Dialect;
use super::records::{Record, Records};
use crate::Reader;
use crate::formulas::is_error_value;
use crate::text::Text;

/// A model's header is looked for in this many rows.
const HEADER_SEARCH_ROWS: usize = 50;
/// The first cells of a column that say whether it holds numbers.
const CELLS_JUDGED: usize = 50;
/// How much more evenly a separator must cut the rows to beat one that was tried before it.
const SEPARATOR_MARGIN: f64 = 0.02;
/// ASCII's unit separator, which text does not hold. It keeps the commas in a file of one column
/// from separating cells.
const NO_SEPARATOR: u8 = 0x1f;

pub(super) struct TableLayout {
    pub(super) dialect: Dialect,
    /// Whether the sample of a tab-separated file leaves open if it has quoting.
    may_be_unquoted: bool,
    /// The rows above the table.
    pub(super) titles: Vec<Record>,
    /// The columns' names, if there is a header.
    pub(super) names: Option<Vec<String>>,
    header: Option<Record>,
    /// Whether the header lacks a name, and nothing shows that it is the first column's.
    pub(super) names_in_doubt: bool,
    pub(super) annotations: Annotations,
    /// The first cells of the titles, the header and the annotations, which a later section repeats.
    heading_starts: Vec<String>,
    pub(super) width: usize,
    /// Each column's decimal mark.
    pub(super) marks: Vec<u8>,
    /// Whether each column has mostly numbers in the sample.
    pub(super) numeric: Vec<bool>,
    /// The length of the text before the first row of data.
    pub(super) data_start: usize,
}

/// The rows at the top of a table.
#[derive(Default)]
struct TableTop {
    titles: usize,
    names: Option<Vec<String>>,
    names_in_doubt: bool,
    width: usize,
}

impl TableLayout {
    pub(super) fn detect(text: &mut Text, reader: &Reader) -> Self {
        let options = &reader.options;
        let expected = ModelHints::of(reader);
        let first_line = text.head().lines().next().unwrap_or("");
        let one_column = expected.as_ref().is_some_and(|model| model.is_only_name(first_line));
        let given = options.separator.or(one_column.then_some(NO_SEPARATOR));
        let separator = given.unwrap_or_else(|| separator(text.head()));
        if separator == b' ' {
            text.read_tabs_as_spaces();
        }
        let head = text.head();
        let dialect = Dialect::detect(head, separator, text.is_complete());
        let mut sample = Records::sample(head, dialect);
        sample.retain(|record| !is_rule(record));
        let TableTop { titles, names, names_in_doubt, width } =
            TableTop::find(&sample, options.header, expected.as_ref(), separator);
        let header = names.as_ref().map(|_| sample[titles].clone());
        let annotations =
            header.as_ref().map(|_| Annotations::find(&sample[titles + 1..])).unwrap_or_default();
        let (above, data) =
            sample.split_at(titles + usize::from(header.is_some()) + annotations.rows.len());
        let mark = |at: usize| {
            let needs_comma = |text: &str| {
                text.contains(',')
                    && formatted_number(text, '.').is_none()
                    && formatted_number(text, ',').is_some()
            };
            let allowed = separator != b',' && options.decimal != Some('.');
            if allowed && data.iter().any(|row| needs_comma(row.cell(at))) { b',' } else { b'.' }
        };
        let is_numeric = |at: usize| {
            let cells = data.iter().map(|row| row.cell(at));
            is_mostly_numbers(cells.filter(|cell| !is_missing(cell) && !is_error_value(cell)))
        };
        // Every row is compared with these, so a long preamble gives only its first.
        let repeatable = above[..titles.min(4)].iter().chain(&above[titles..]);
        Self {
            dialect,
            may_be_unquoted: separator == b'\t' && !dialect.has_quotes(head),
            titles: above[..titles].to_vec(),
            heading_starts: repeatable.map(|record| record.cell(0).into()).collect(),
            header,
            names,
            names_in_doubt,
            annotations,
            width,
            marks: (0..width).map(mark).collect(),
            numeric: (0..width).map(is_numeric).collect(),
            data_start: above.last().map_or(0, |record| record.end),
        }
    }

    /// The dialect of one block.
    pub(super) fn dialect_of(&self, text: &str) -> Dialect {
        let unquoted = self.may_be_unquoted && !self.dialect.is_well_formed(text);
        Dialect { quoting: self.dialect.quoting && !unquoted, ..self.dialect }
    }

    pub(super) fn builders(&self) -> Vec<ColumnBuilder> {
        self.marks.iter().map(|&mark| ColumnBuilder::new("").with_mark(mark)).collect()
    }

    /// Whether a row that starts with this cell may be one of those above the data again.
    #[inline]
    pub(super) fn may_repeat_heading(&self, first: &str) -> bool {
        self.heading_starts.iter().any(|start| start == first) || first.starts_with(BOM)
    }

    pub(super) fn is_repeated_header(&self, record: &Record) -> bool {
        let texts = record.texts().map(|text| text.trim_start_matches(BOM));
        self.header.as_ref().is_some_and(|header| header.texts().eq(texts))
    }

    pub(super) fn is_repeated_annotation(&self, record: &Record) -> bool {
        self.annotations.rows.iter().any(|row| row.texts().eq(record.texts()))
    }

    /// Whether a row starts as one of the first titles does, and is too empty to be data.
    pub(super) fn is_repeated_title(&self, record: &Record) -> bool {
        let first = record.cell(0).trim_start_matches(BOM);
        let starts_alike = |title: &Record| !first.is_empty() && title.cell(0) == first;
        let is_thin = record.len() < self.width || record.filled() * 2 <= self.width;
        self.header.is_some() && is_thin && self.titles.iter().any(starts_alike)
    }

    /// Whether a row that is not the header reads as one: it has most of the header's names, or it
    /// has no number and a word in each column of numbers.
    pub(super) fn is_other_header(&self, record: &Record) -> bool {
        let Some(header) = &self.header else { return false };
        let is_word =
            |text: &str| widest::internal::number(text).is_none() && number(text).is_none();
        if record.filled() < 2 || !record.texts().all(|text| text.is_empty() || is_word(text)) {
            return false;
        }
        let names: HashSet<_> = header.texts().filter(|name| !name.is_empty()).collect();
        let shared = record.texts().filter(|text| names.contains(text)).count();
        let over_numbers = || (0..self.width).filter(|&at| self.numeric[at]);
        (shared >= 2 && shared * 2 > names.len())
            || (over_numbers().count() >= 2 && over_numbers().all(|at| is_word(record.cell(at))))
    }
}

/// Files that were joined keep their byte-order marks.
const BOM: char = '\u{feff}';

impl TableTop {
    fn find(
        sample: &[Record],
        header: Option<bool>,
        expected: Option<&ModelHints>,
        separator: u8,
    ) -> Self {
        let (cells, _) = commonest_width(sample);
        // Separators at the end of every line make no column.
        let reach =
            sample.iter().filter(|record| record.len() == cells).map(Record::used_len).max();
        let width = reach.unwrap_or(cells);

        let is_full = |record: &Record| {
            record.len() >= width && record.filled() >= width.min(2) && record.filled() * 2 > width
        };
        let is_remark = |at: usize| {
            let is_header_next =
                |next: &Record| is_full(next) && is_header(next, &sample[at + 2..]);
            sample[at].is_comment()
                && sample.get(at + 1).is_some_and(|n| n.is_comment() || is_header_next(n))
        };
        let named = expected.filter(|_| header != Some(false)).and_then(|expected| {
            let fits = |record: &Record| record.len() >= width && expected.is_header(record);
            sample.iter().take(HEADER_SEARCH_ROWS).position(fits)
        });
        let first = || (0..sample.len()).find(|&at| is_full(&sample[at]) && !is_remark(at));
        let first = named.or_else(first).unwrap_or(0);
        let Some((top, below)) = sample[first..].split_first() else {
            return Self { width, ..Self::default() };
        };
        let names = |record: &Record, count| (0..count).map(|at| record.cell(at).into()).collect();
        let above = first.checked_sub(1).map(|at| &sample[at]);
        let is_data = || expected.is_some_and(|expected| expected.is_data(top));
        let top_is_header = named.is_some() || (is_header(top, below) && !is_data());
        let short_header = above.filter(|_| !top_is_header && header != Some(false));
        let rows = &sample[first..];
        let is_given = header == Some(true);
        // R leaves the column of row names without a name.
        if let Some(short) = short_header.filter(|short| width > 2 && short.len() == width - 1) {
            let only_words = short.texts().all(|text| number(text).is_none());
            let row_names = || rows.iter().map(|row| row.cell(0));
            // A doubled tab in every row also leaves the header short.
            let is_empty = |at| rows.iter().all(|row| row.cell(at).is_empty());
            let doubled_tabs = separator == b'\t' && (0..width).any(is_empty);
            let mut shifted = short.clone();
            shifted.cells = [""].into_iter().chain(&short.cells).collect();
            let distinct = row_names().collect::<HashSet<_>>().len() == rows.len();
            let fits = is_given || (only_words && (distinct || is_header(&shifted, rows)));
            if fits && !short.is_comment() && !doubled_tabs {
                let names_in_doubt = !distinct && is_mostly_numbers(row_names());
                let names = Some(names(&shifted, width));
                return Self { titles: first - 1, names, names_in_doubt, width };
            }
        }
        // With a header that is too short for them, the rows are at fault, and none is the header.
        let repeats_below = |at: usize| {
            let cell = top.cell(at);
            !cell.is_empty() && below.iter().any(|row| row.cell(at) == cell)
        };
        if let Some(short) = short_header.filter(|short| short.len() < width && short.filled() > 1)
            && is_given
            && !short.is_comment()
            && (0..width).filter(|&at| number(top.cell(at)).is_none()).any(repeats_below)
        {
            let width = short.len();
            return Self {
                titles: first - 1,
                names: Some(names(short, width)),
                width,
                ..Self::default()
            };
        }
        match (header, top_is_header) {
            (Some(true), _) | (None, true) => {
                let width = width.max(top.used_len());
                Self { titles: first, names: Some(names(top, width)), width, ..Self::default() }
            }
            _ => {
                let titles = sample[..first].iter().take_while(|r| is_title(r, top, width)).count();
                // The last columns of the rows to predict may all be blank.
                let fits =
                    |width| expected.is_some_and(|expected| expected.widths.contains(&width));
                let width = if fits(cells) && !fits(width) { cells } else { width };
                Self { titles, width, ..Self::default() }
            }
        }
    }
}

/// The separator that cuts the most rows into equally many cells. On a tie the comma loses, since
/// it is the likeliest to be part of a cell: `1,5;2,5` has two numbers.
fn separator(text: &str) -> u8 {
    let declared = text.get(..4).filter(|start| start.eq_ignore_ascii_case("sep="));
    if let Some(&byte) =
        declared.and(text.as_bytes().get(4)).filter(|b| b.is_ascii() && !b"\"\r\n".contains(b))
    {
        return byte;
    }
    let evenness = |separator: u8| {
        let sample = |quoting| Records::sample(text, Dialect::of(separator, quoting));
        let mut sample = sample(separator != b'\t' || text.starts_with('"'));
        sample.retain(|record| !record.is_comment());
        let (width, rows) = commonest_width(&sample);
        let cut = sample.iter().filter(|record| record.len() > 1).count();
        if width > 1 && cut * 2 >= sample.len() {
            (rows + cut) as f64 / sample.len() as f64
        } else {
            0.0
        }
    };
    let mut best = (b',', 0.0);
    for separator in *b"\t;|," {
        let score = evenness(separator);
        if score > best.1 + SEPARATOR_MARGIN {
            best = (separator, score);
        }
    }
    // One column of phrases is not a table, but lines of numbers are.
    let has_numbers = || {
        let sample = Records::sample(text, Dialect::of(b' ', true));
        let has_one = |record: &&Record| record.texts().any(|text| text.parse::<f64>().is_ok());
        sample.iter().filter(has_one).count() * 2 >= sample.len()
    };
    if best.1 == 0.0 && evenness(b' ') > 1.0 && has_numbers() { b' ' } else { best.0 }
}

/// The commonest number of cells in a row, and the rows that have it. Rows of one cell are taken
/// for titles, unless they are the majority and the sample ends in one.
fn commonest_width(sample: &[Record]) -> (usize, usize) {
    let mut counts = BTreeMap::new();
    sample.iter().for_each(|record| *counts.entry(record.len()).or_insert(0) += 1);
    let single_cells = counts.remove(&1).unwrap_or(0);
    let ends_cut = sample.last().is_some_and(|last| last.len() > 1);
    let commonest = counts.into_iter().max_by_key(|&(_, rows)| rows);
    commonest.filter(|_| ends_cut || single_cells * 2 <= sample.len()).unwrap_or((1, single_cells))
}

pub(super) fn number(text: &str) -> Option<f64> {
    let value = text.parse().ok().or_else(|| formatted_number(text, '.'));
    value.or_else(|| formatted_number(text, ',')).filter(|value: &f64| !value.is_nan())
}

/// Whether a thin row above headerless data is a title, and not data with blanks or a fault.
fn is_title(record: &Record, data: &Record, width: usize) -> bool {
    let is_word = |text: &str| !is_missing(text) && number(text).is_none();
    let word_over_number = (0..width).any(|at| is_word(record.cell(at)) && !is_word(data.cell(at)));
    let is_one_word = record.filled() == 1 && record.texts().any(is_word);
    record.is_comment() || (is_one_word && (record.len() < width || word_over_number))
}

fn is_mostly_numbers<'a>(cells: impl Iterator<Item = &'a str>) -> bool {
    let vote = |cell| if number(cell).is_some() { 1 } else { -1 };
    cells.take(CELLS_JUDGED).map(vote).sum::<i32>() > 0
}

/// Whether a row is the line that a database draws under its header, or a Markdown fence.
pub(super) fn is_rule(record: &Record) -> bool {
    let drawn = record.texts().all(|text| text.bytes().all(|byte| b"-+=:".contains(&byte)))
        && record.texts().any(|text| text.contains("---") || text.contains("==="));
    drawn || (record.len() == 1 && record.cell(0).starts_with("```"))
}

pub(super) fn is_total_heading(text: &str) -> bool {
    let is_heading = |word: &&str| text.trim_end_matches(':').eq_ignore_ascii_case(word);
    ["total", "totals", "grand total", "sum"].iter().any(is_heading)
}

/// Whether a row is the word `Total` with nothing but numbers and at least one gap beside it.
pub(super) fn is_total(record: &Record) -> bool {
    // In a workbook the word may be merged across cells.
    let is_gap = |text: &str| text.is_empty() || text == record.cell(0);
    is_total_heading(record.cell(0))
        && record.texts().skip(1).any(is_gap)
        && record.texts().skip(1).all(|text| is_gap(text) || number(text).is_some())
}

/// Whether `top` names the columns of the rows below it.
fn is_header(top: &Record, below: &[Record]) -> bool {
    // A row of one cell is the title of a later section.
    let below = below.iter().filter(|row| row.len() > 1 || top.len() == 1);
    let (copies, below): (Vec<_>, Vec<_>) = below.partition(|row| row.texts().eq(top.texts()));
    let mut words_over_numbers = 0;
    let mut numbers = Vec::new();
    let mut recurring = 0;
    let mut words_over_categories = 0;
    for (at, name) in top.texts().enumerate().filter(|(_, name)| !is_missing(name)) {
        let cells = || below.iter().map(|row| row.cell(at)).filter(|cell| !is_missing(cell));
        let judged = cells().take(CELLS_JUDGED).count();
        match number(name) {
            Some(value) => numbers.push(value),
            None if is_mostly_numbers(cells()) => words_over_numbers += 1,
            None if cells().any(|cell| cell == name) => recurring += 1,
            None => {
                let distinct = cells().collect::<HashSet<_>>().len();
                words_over_categories +=
                    usize::from(judged >= 10 && distinct * 3 <= cells().count());
            }
        }
    }
    if numbers.is_empty() {
        // A header can be repeated, but so can a row of data.
        let unique = copies.is_empty() || words_over_categories > 0;
        return words_over_numbers > 0 || (unique && recurring * 2 < top.filled());
    }
    // Numbers can be names too: years, wavelengths, or a data frame's 0, 1, 2.
    let rising = numbers.len() >= 2 && numbers.is_sorted_by(|a, b| a < b) && recurring == 0;
    let counting = numbers.iter().zip(0..).all(|(&value, at)| value == f64::from(at));
    words_over_numbers > numbers.len()
        || (rising && words_over_numbers + words_over_categories > 0 && below.len() >= 5)
        || (rising && counting && numbers.len() >= 3 && below.len() >= 5)
}
