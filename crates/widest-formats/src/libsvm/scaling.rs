//! `svm-scale`'s two passes over the data.

use std::collections::{BTreeMap, HashMap};
use std::io::{self, Write};

use widest::Features;

use super::{Interval, Ranges, feature_zero, significant};

/// The span of each feature that varies, counting the zeros that rows leave out.
pub fn spans(features: &Features) -> BTreeMap<usize, Interval> {
    let mut seen = HashMap::new();
    for row in 0..features.rows() {
        features.row(row).for_each_nonzero(|index, value| {
            let (span, rows) = seen.entry(index).or_insert((Interval::at(value), 0));
            (*span, *rows) = (span.widened(value), *rows + 1);
        });
    }
    let whole = |(index, (span, rows)): (usize, (Interval, usize))| {
        (index, if rows < features.rows() { span.widened(0.0) } else { span })
    };
    seen.into_iter().map(whole).filter(|(_, span)| span.low < span.high).collect()
}

impl Ranges {
    /// Writes the scaled rows. Returns the number of values that are not zero, before and after.
    /// Feature 0 is scaled from `zero_span`, if these ranges lack it.
    pub fn write_scaled(
        &self,
        out: &mut dyn Write,
        features: &Features,
        labels: &[f64],
        zero_span: Option<Interval>,
    ) -> io::Result<(usize, usize)> {
        let moved = self.features.iter().map(|(&index, span)| (index, span.map(0.0, self.target)));
        let moved_zeros: Vec<_> = moved.filter(|&(_, value)| value != 0.0).collect();
        let mut entries = Vec::new();
        let mut before = 0;
        let mut after = 0;
        for (row, &label) in labels.iter().enumerate() {
            entries.clear();
            let zero = zero_span.zip(feature_zero(features, row));
            entries.extend(zero.map(|(span, value)| (0, span.map(value, self.target))));
            features.row(row).for_each_nonzero(|index, value| {
                before += 1;
                let span = self.features.get(&index);
                entries.extend(span.map(|span| (index, span.map(value, self.target))));
            });
            entries.extend_from_slice(&moved_zeros);
            entries.sort_by_key(|&(index, _)| index);
            entries.dedup_by_key(|&mut (index, _)| index);
            entries.retain(|&(_, value)| value != 0.0);
            after += entries.len();
            let label = self.labels.map_or(label, |(to, from)| from.map(label, to));
            write!(out, "{} ", significant(label, 17))?;
            for &(index, value) in &entries {
                write!(out, "{index}:{} ", significant(value, 6))?;
            }
            writeln!(out)?;
        }
        Ok((before, after))
    }
}
