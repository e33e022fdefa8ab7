//! The file in which `svm-scale` keeps its scaling.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::path::Path;

use widest::{Error, Result};

use super::{finite, significant};
use crate::text::Source;

/// The numbers from `low` to `high`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Interval {
    /// The least.
    pub low: f64,
    /// The greatest.
    pub high: f64,
}

impl Interval {
    /// Of one number.
    pub fn at(value: f64) -> Self {
        Self { low: value, high: value }
    }

    /// The least one that holds all of `values`, if there are any.
    pub fn around(values: impl Iterator<Item = f64>) -> Option<Self> {
        values.map(Self::at).reduce(|span, next| span.widened(next.low))
    }

    pub(super) fn widened(self, value: f64) -> Self {
        Self { low: self.low.min(value), high: self.high.max(value) }
    }

    /// The value that stands in `to` where `value` stands in this interval. Ends map exactly.
    pub fn map(self, value: f64, to: Self) -> f64 {
        if value == self.low {
            to.low
        } else if value == self.high {
            to.high
        } else {
            to.low + (to.high - to.low) * (value - self.low) / (self.high - self.low)
        }
    }
}

impl std::fmt::Display for Interval {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} {}", significant(self.low, 17), significant(self.high, 17))
    }
}

/// A linear map for each feature, and perhaps for the labels.
#[derive(Clone, Debug, PartialEq)]
pub struct Ranges {
    /// What the labels are scaled to, and from.
    pub labels: Option<(Interval, Interval)>,
    /// What every feature is scaled to.
    pub target: Interval,
    /// What each feature is scaled from, by its index. A feature that is not here becomes 0.
    pub features: BTreeMap<usize, Interval>,
}

impl Ranges {
    /// Reads a range file.
    pub fn read(path: &Path) -> Result<Self> {
        let source = Source::open(path)?;
        let numbered = (1..).zip(source.text.lines().map(str::trim));
        let mut lines = numbered.filter(|(_, text)| !text.is_empty()).peekable();
        let wrong = |found: Option<(usize, &str)>, expected: &str| {
            let problem = format!("expected {expected}; give a range file that svm-scale -s wrote");
            match found {
                Some((line, _)) => source.error(line, problem),
                None => Error::Input(format!("{} ends early: {problem}", source.name)),
            }
        };
        let interval = |found: Option<(usize, &str)>| {
            let numbers: Option<Vec<f64>> =
                found.and_then(|(_, text)| text.split_whitespace().map(finite).collect());
            match numbers.as_deref() {
                Some(&[low, high]) if low <= high => Ok(Interval { low, high }),
                _ => Err(wrong(found, "a lower and an upper limit")),
            }
        };
        let labels = match lines.next_if(|(_, text)| *text == "y") {
            Some(_) => Some((interval(lines.next())?, interval(lines.next())?)),
            None => None,
        };
        lines.next_if(|(_, text)| *text == "x").ok_or_else(|| wrong(lines.next(), "x"))?;
        let target = interval(lines.next())?;
        let feature = |(line, text): (usize, &str)| {
            let (index, limits) = text.split_once([' ', '\t']).unwrap_or_default();
            let index =
                index.parse().map_err(|_| wrong(Some((line, text)), "an index and limits"))?;
            Ok((index, interval(Some((line, limits)))?))
        };
        Ok(Self { labels, target, features: lines.map(feature).collect::<Result<_>>()? })
    }

    /// Writes a range file.
    pub fn write(&self, out: &mut dyn Write) -> io::Result<()> {
        if let Some((to, from)) = self.labels {
            writeln!(out, "y\n{to}\n{from}")?;
        }
        writeln!(out, "x\n{}", self.target)?;
        self.features.iter().try_for_each(|(index, from)| writeln!(out, "{index} {from}"))
    }
}
