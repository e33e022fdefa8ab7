//! `svm-scale`.

use std::collections::{BTreeMap, HashMap};
use std::io::{self, Write};
use std::path::Path;

use widest::Features;
use widest_formats::libsvm::{Interval, Ranges, read_data, significant};

use super::arguments::Arguments;
use super::features_of;
use super::indices::feature_zero;
use super::summary::short;
use crate::failure::{Failure, Outcome};
use crate::output;

const USAGE: &str = "\
Usage: svm-scale [options] data_file

  -l LOWER        each feature's least value becomes LOWER (default -1)
  -u UPPER        each feature's greatest value becomes UPPER (default 1)
  -y LOWER UPPER  scale the labels too
  -s FILE         save the ranges
  -r FILE         scale by saved ranges, as a test file should be";

pub(crate) fn run(arguments: Arguments) -> Outcome {
    let Some(mut words) = arguments.start(USAGE)? else { return Ok(()) };
    let mut target = Interval { low: -1.0, high: 1.0 };
    let mut labels_to = None;
    let mut save = None;
    let mut restore = None;
    while let Some(option) = words.option() {
        match option.as_str() {
            "-l" => target.low = words.number()?,
            "-u" => target.high = words.number()?,
            "-y" => labels_to = Some(Interval { low: words.number()?, high: words.number()? }),
            "-s" => save = Some(words.path()?),
            "-r" => restore = Some(words.path()?),
            _ => return Err(words.unknown()),
        }
    }
    if [Some(target), labels_to].into_iter().flatten().any(|to| to.low >= to.high) {
        return Err(Failure::usage("a lower limit must be below its upper limit"));
    }
    if save.is_some() && restore.is_some() {
        return Err(Failure::usage("use -s for the training file or -r for a later one, not both"));
    }
    let file = words.files(1, 1)?.remove(0);
    let inputs: Vec<_> = [file.as_path()].into_iter().chain(restore.as_deref()).collect();
    output::check_paths(save.as_deref().as_slice(), &inputs)?;
    output::check_stdout(&inputs)?;

    let (table, labels) = read_data(&file)?;
    let features = features_of(&table);
    let labels_from = span_of(labels.iter().copied()).unwrap_or(at(0.0));
    let labels_range = labels_to.map(|to| (to, labels_from));
    let mut ranges = Ranges { labels: labels_range, target, features: spans(features) };
    let mut zero_span = None;
    if let Some(path) = &restore {
        let mut saved = Ranges::read(path)?;
        if !saved.features.contains_key(&0) {
            zero_span = unsaved_zero_span(features, &file, path);
            ranges.features.remove(&0);
        }
        saved.features.retain(|_, span| span.low < span.high);
        warn_of_unseen(&ranges, &saved, &file, path);
        ranges = Ranges { labels: saved.labels.or(ranges.labels), ..saved };
    }
    if let Some(path) = &save {
        output::to_file(path, |out| ranges.write(out))?;
    }
    let mut counts = (0, 0);
    output::to_stdout(|out| {
        write_scaled(out, features, &labels, &ranges, zero_span).map(|all| counts = all)
    })?;
    if let (before, after) = counts
        && after > before
    {
        output::note(format_args!(
            "WARNING: scaling raised the number of values that are not zero from {before} to \
             {after}; for sparse data that is not negative, -l 0 keeps the zeros"
        ));
    }
    Ok(())
}

fn at(value: f64) -> Interval {
    Interval { low: value, high: value }
}

fn widened(span: Interval, value: f64) -> Interval {
    Interval { low: span.low.min(value), high: span.high.max(value) }
}

fn span_of(values: impl Iterator<Item = f64>) -> Option<Interval> {
    values.map(at).reduce(|span, next| widened(span, next.low))
}

/// LIBSVM saves no range for feature 0. It scales that one by the values that each file gives.
fn unsaved_zero_span(features: &Features, file: &Path, range_file: &Path) -> Option<Interval> {
    let span = span_of((0..features.rows()).filter_map(|row| feature_zero(features, row)))?;
    output::note(format_args!(
        "WARNING: feature 0 has no range in {}, so it is scaled by its range in {}; number the \
         features from 1 to scale all files alike",
        range_file.display(),
        file.display()
    ));
    (span.low < span.high).then_some(span)
}

/// The span of each feature that varies, counting the zeros that rows leave out.
fn spans(features: &Features) -> BTreeMap<usize, Interval> {
    let mut seen = HashMap::new();
    for row in 0..features.rows() {
        features.row(row).for_each_nonzero(|index, value| {
            let (span, rows) = seen.entry(index).or_insert((at(value), 0));
            (*span, *rows) = (widened(*span, value), *rows + 1);
        });
    }
    let whole = |(index, (span, rows))| {
        (index, if rows < features.rows() { widened(span, 0.0) } else { span })
    };
    seen.into_iter().map(whole).filter(|(_, span)| span.low < span.high).collect()
}

fn warn_of_unseen(found: &Ranges, saved: &Ranges, file: &Path, range_file: &Path) {
    let mut unseen = found.features.keys().filter(|index| !saved.features.contains_key(index));
    let Some(first) = unseen.next() else { return };
    let others = match unseen.count() {
        0 => String::new(),
        more => format!(", and so do {more} more"),
    };
    output::note(format_args!(
        "WARNING: feature {first} of {} has no range in {}, so it becomes 0{others}",
        file.display(),
        range_file.display()
    ));
}

/// Returns the number of values that are not zero, before and after.
fn write_scaled(
    out: &mut dyn Write,
    features: &Features,
    labels: &[f64],
    ranges: &Ranges,
    zero_span: Option<Interval>,
) -> io::Result<(usize, usize)> {
    let moved = ranges.features.iter().map(|(&index, span)| (index, span.map(0.0, ranges.target)));
    let moved_zeros: Vec<_> = moved.filter(|&(_, value)| value != 0.0).collect();
    let mut entries = Vec::new();
    let mut before = 0;
    let mut after = 0;
    for (row, &label) in labels.iter().enumerate() {
        entries.clear();
        let zero = zero_span.zip(feature_zero(features, row));
        entries.extend(zero.map(|(span, value)| (0, span.map(value, ranges.target))));
        features.row(row).for_each_nonzero(|index, value| {
            before += 1;
            let span = ranges.features.get(&index);
            entries.extend(span.map(|span| (index, span.map(value, ranges.target))));
        });
        entries.extend_from_slice(&moved_zeros);
        entries.sort_by_key(|&(index, _)| index);
        entries.dedup_by_key(|&mut (index, _)| index);
        entries.retain(|&(_, value)| value != 0.0);
        after += entries.len();
        let label = ranges.labels.map_or(label, |(to, from)| from.map(label, to));
        write!(out, "{} ", significant(label, 17))?;
        entries.iter().try_for_each(|&(index, value)| write!(out, "{index}:{} ", short(value)))?;
        writeln!(out)?;
    }
    Ok((before, after))
}
