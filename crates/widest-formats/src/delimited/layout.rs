//! Finds a delimited file's separator, and where its title, header and data are.

use std::collections::{BTreeMap, HashSet};

use widest::internal::{formatted_number, is_missing};

use super::records::{Dialect, Record, Records};
use crate::ReadOptions;
use crate::source::Source;

pub(super) struct Layout {
    pub(super) dialect: Dialect,
    /// The number of rows above the table.
    pub(super) titles: usize,
    /// The columns' names, if there is a header.
    pub(super) names: Option<Vec<String>>,
    /// Whether a row of units follows the header.
    pub(super) units: bool,
    pub(super) width: usize,
}

impl Layout {
    pub(super) fn detect(source: &Source, options: &ReadOptions) -> Self {
        let dialect_of = |separator: u8| {
            let quoted = Dialect { separator, quoting: true };
            // Many programs write tab-separated text without any quoting.
            let bare = separator == b'\t'
                && source.text.contains('\t')
                && source.text.contains('"')
                && !Records::new(source, quoted).all_well_quoted();
            Dialect { separator, quoting: !bare }
        };
        let separator = options.separator.unwrap_or_else(|| separator(source));
        let dialect = dialect_of(separator);
        let sample = Records::new(source, dialect).sample();
        let (mut width, _) = usual_width(&sample);
        // Separators at the end of every line make no column.
        let reach = sample.iter().filter(|record| record.len() == width).map(Record::reach).max();
        width = reach.unwrap_or(width);

        let is_full = |record: &Record| {
            record.len() >= width && record.filled() >= width.min(2) && record.filled() * 2 > width
        };
        let is_remark = |at: usize| {
            let is_header_next =
                |next: &Record| is_full(next) && is_header(next, &sample[at + 2..]);
            sample[at].is_comment()
                && sample.get(at + 1).is_some_and(|n| n.is_comment() || is_header_next(n))
        };
        let first =
            (0..sample.len()).find(|&at| is_full(&sample[at]) && !is_remark(at)).unwrap_or(0);
        let Some((top, below)) = sample[first..].split_first() else {
            return Self { dialect, titles: 0, names: None, units: false, width };
        };
        let names = |record: &Record, count| (0..count).map(|at| record.cell(at).into()).collect();
        let above = first.checked_sub(1).map(|at| &sample[at]);
        // R leaves the column of row names without a name.
        let row_names = above.filter(|above| {
            let distinct: HashSet<_> = sample[first..].iter().map(|row| row.cell(0)).collect();
            let only_words = above.texts().all(|text| number(text).is_none());
            let one_short = width > 2 && above.len() == width - 1 && !above.is_comment();
            one_short && only_words && distinct.len() == sample.len() - first
        });
        match (options.header, is_header(top, below), row_names) {
            (None | Some(true), false, Some(header)) => {
                let names = Some([vec![String::new()], names(header, width - 1)].concat());
                Self { dialect, titles: first - 1, names, units: false, width }
            }
            (Some(true), ..) | (None, true, _) => {
                width = width.max(top.reach());
                Self {
                    dialect,
                    titles: first,
                    names: Some(names(top, width)),
                    units: starts_with_units(below),
                    width,
                }
            }
            _ => {
                let titles = sample[..first].iter().take_while(|r| is_title(r, top, width)).count();
                Self { dialect, titles, names: None, units: false, width }
            }
        }
    }
}

/// The separator that cuts the most rows into equally many cells. Of equals the rarest in cells
/// wins: `1,5;2,5` has two numbers.
fn separator(source: &Source) -> u8 {
    let declared = source.text.get(..4).filter(|start| start.eq_ignore_ascii_case("sep="));
    if let Some(&byte) = declared.and(source.text.as_bytes().get(4)).filter(|b| b.is_ascii()) {
        return byte;
    }
    let evenness = |separator: u8| {
        let sample = |quoting| Records::new(source, Dialect { separator, quoting }).sample();
        let mut sample = sample(separator != b'\t' || source.text.starts_with('"'));
        sample.retain(|record| !record.is_comment());
        let (width, rows) = usual_width(&sample);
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
        if score > best.1 + 0.02 {
            best = (separator, score);
        }
    }
    // One column of phrases is not a table, but lines of numbers are.
    let has_numbers = || {
        let sample = Records::new(source, Dialect { separator: b' ', quoting: true }).sample();
        let has_one = |record: &&Record| record.texts().any(|text| text.parse::<f64>().is_ok());
        sample.iter().filter(has_one).count() * 2 >= sample.len()
    };
    if best.1 == 0.0 && evenness(b' ') > 1.0 && has_numbers() { b' ' } else { best.0 }
}

/// The commonest number of cells in a row, and the rows that have it. Lone cells count only if
/// they are most rows, since titles are such.
fn usual_width(sample: &[Record]) -> (usize, usize) {
    let mut counts = BTreeMap::new();
    sample.iter().for_each(|record| *counts.entry(record.len()).or_insert(0) += 1);
    let lone = counts.remove(&1).unwrap_or(0);
    let ends_cut = sample.last().is_some_and(|last| last.len() > 1);
    let usual = counts.into_iter().max_by_key(|&(_, rows)| rows);
    usual.filter(|_| ends_cut || lone * 2 <= sample.len()).unwrap_or((1, lone))
}

fn number(text: &str) -> Option<f64> {
    let value = text.parse().ok().or_else(|| formatted_number(text, '.'));
    value.or_else(|| formatted_number(text, ',')).filter(|value: &f64| !value.is_nan())
}

/// Whether a thin row above headerless data is a title, and not data with blanks or a fault.
fn is_title(record: &Record, data: &Record, width: usize) -> bool {
    let is_word = |text: &str| !is_missing(text) && number(text).is_none();
    let word_over_number = (0..width).any(|at| is_word(record.cell(at)) && !is_word(data.cell(at)));
    let lone_word = record.filled() == 1 && record.texts().any(is_word);
    record.is_comment() || (lone_word && (record.len() < width || word_over_number))
}

/// Whether the first row has only short words such as `kg`, and only above numbers.
fn starts_with_units(rows: &[Record]) -> bool {
    let [first, below @ ..] = rows else { return false };
    let is_unit = |(at, text): (usize, &str)| {
        let mut cells = below.iter().map(|row| row.cell(at)).filter(|cell| !is_missing(cell));
        let word = !is_missing(text) && number(text).is_none() && text.chars().count() <= 12;
        word && cells.next().and_then(number).is_some() && cells.all(|cell| number(cell).is_some())
    };
    below.len() > 1 && first.texts().enumerate().filter(|(_, text)| !text.is_empty()).all(is_unit)
}

/// Whether a row is the word `Total` with nothing but numbers and at least one gap beside it.
pub(super) fn is_total(record: &Record) -> bool {
    let is_heading = |word: &&str| record.cell(0).trim_end_matches(':').eq_ignore_ascii_case(word);
    ["total", "totals", "grand total", "sum"].iter().any(is_heading)
        && record.filled() < record.len()
        && record.texts().skip(1).all(|text| text.is_empty() || number(text).is_some())
}

/// Whether `top` names the columns of the rows below it.
fn is_header(top: &Record, below: &[Record]) -> bool {
    let (copies, below): (Vec<_>, Vec<_>) =
        below.iter().partition(|row| row.texts().eq(top.texts()));
    let (mut words_over_numbers, mut numbers) = (0, Vec::new());
    let (mut recurring, mut outsiders) = (0, 0);
    for (at, name) in top.texts().enumerate().filter(|(_, name)| !is_missing(name)) {
        let cells = || below.iter().map(|row| row.cell(at)).filter(|cell| !is_missing(cell));
        let (judged, numeric) =
            (cells().take(50).count(), cells().take(50).filter_map(number).count());
        match number(name) {
            Some(value) => numbers.push(value),
            None if numeric * 2 > judged => words_over_numbers += 1,
            None if cells().any(|cell| cell == name) => recurring += 1,
            None => {
                let distinct = cells().collect::<HashSet<_>>().len();
                outsiders += usize::from(judged >= 10 && distinct * 3 <= cells().count());
            }
        }
    }
    if numbers.is_empty() {
        // A header can be repeated, but so can a row of data.
        let unique = copies.is_empty() || outsiders > 0;
        return words_over_numbers > 0 || (unique && recurring * 2 < top.filled());
    }
    // Numbers can be names too: years, wavelengths, or a data frame's 0, 1, 2.
    let rising = numbers.len() >= 2 && numbers.is_sorted_by(|a, b| a < b) && recurring == 0;
    let counting = numbers.iter().zip(0..).all(|(&value, at)| value == f64::from(at));
    words_over_numbers > numbers.len()
        || (rising && words_over_numbers + outsiders > 0 && below.len() >= 5)
        || (rising && counting && numbers.len() >= 3 && below.len() >= 5)
}
