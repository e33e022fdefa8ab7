//! `svm-scale`.

use std::path::Path;

use widest::Features;
use widest_formats::libsvm::{Interval, Ranges, feature_zero, read_data, spans};

use super::arguments::Arguments;
use super::features_of;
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
    let labels_from = Interval::around(labels.iter().copied()).unwrap_or(Interval::at(0.0));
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
        ranges.write_scaled(out, features, &labels, zero_span).map(|all| counts = all)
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

/// LIBSVM saves no range for feature 0. It scales that one by the values that each file gives.
fn unsaved_zero_span(features: &Features, file: &Path, range_file: &Path) -> Option<Interval> {
    let span =
        Interval::around((0..features.rows()).filter_map(|row| feature_zero(features, row)))?;
    output::note(format_args!(
        "WARNING: feature 0 has no range in {}, so it is scaled by its range in {}; number the \
         features from 1 to scale all files alike",
        range_file.display(),
        file.display()
    ));
    (span.low < span.high).then_some(span)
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
