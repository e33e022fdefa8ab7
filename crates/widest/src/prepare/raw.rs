//! Features for learners that take categories and missing values as they are.

use crate::data::{Cells, Encoded, Role, Schema};
use crate::{Features, Result};

/// Narrower rows are dense, however many indicators their categories would make.
const SPARSE_WIDTH: usize = 64;

/// Where one encoded feature goes among the raw ones.
#[derive(Clone, Copy)]
enum Source {
    /// Its value stays.
    Number,
    /// It is 0 or 1 for two categories, and a half for neither.
    Pair,
    /// Where it is 1, the column has this code, which is NaN for a blank.
    Level(f64),
}

/// How a schema's features fold into raw ones: each category's indicators become one code.
pub(super) struct RawColumns<'a> {
    /// For each encoded feature, its raw feature and its part there.
    sources: Vec<(usize, Source)>,
    /// The raw features that are categories, each with its column's name and its categories.
    pub(super) categories: Vec<(usize, &'a str, &'a [String])>,
    pub(super) width: usize,
}

impl<'a> RawColumns<'a> {
    pub(super) fn of(schema: &'a Schema) -> Self {
        let mut columns = Self { sources: Vec::new(), categories: Vec::new(), width: 0 };
        for field in schema.fields() {
            let Role::Category { levels, .. } = &field.role else {
                columns.add_numbers(field.role.width());
                continue;
            };
            let (at, count) = (columns.width, levels.names().len());
            let level = |code| Source::Level(if code < count { code as f64 } else { f64::NAN });
            match field.role.width() {
                0 => continue,
                width if width < count => columns.sources.push((at, Source::Pair)),
                width => columns.sources.extend((0..width).map(|code| (at, level(code)))),
            }
            columns.categories.push((at, &field.name, levels.names()));
            columns.width += 1;
        }
        // The features of a sparse table have no fields.
        columns.add_numbers(schema.width() - columns.sources.len());
        columns
    }

    fn add_numbers(&mut self, count: usize) {
        self.sources.extend((self.width..self.width + count).map(|at| (at, Source::Number)));
        self.width += count;
    }

    /// From a value for each encoded feature, one for each raw feature: that of its last source.
    pub(super) fn fold<T: Clone + Default>(&self, encoded: Vec<T>) -> Vec<T> {
        let mut folded = vec![T::default(); self.width];
        self.sources.iter().zip(encoded).for_each(|(&(at, _), value)| folded[at] = value);
        folded
    }

    /// The raw features' names, given those of the encoded ones.
    pub(super) fn names(&self, encoded: Vec<String>) -> Vec<String> {
        let mut names = self.fold(encoded);
        self.categories.iter().for_each(|&(at, name, _)| names[at] = name.into());
        names
    }

    /// A category that training lacked gets the code after the last. Features of a sparse table
    /// that training lacked are left out.
    pub(super) fn features(&self, data: &Encoded, rows: &[usize]) -> Result<Features<'static>> {
        let mut blank = vec![0.0; self.width];
        for &(at, _, levels) in &self.categories {
            blank[at] = levels.len() as f64;
        }
        let mut one_hot = Vec::new();
        for &(at, source) in &self.sources {
            match source {
                Source::Level(_) if one_hot.last() != Some(&at) => one_hot.push(at),
                Source::Pair => blank[at] = 0.0,
                _ => {}
            }
        }
        let sparse = matches!(data.cells, Cells::Sparse { .. }) && self.width >= SPARSE_WIDTH;
        let (mut starts, mut indices, mut values) = (vec![0], Vec::new(), Vec::new());
        let mut entries = Vec::new();
        for &row in rows {
            entries.clear();
            data.row(row).for_each_nonzero(|feature, value| match self.sources.get(feature) {
                Some(&(at, Source::Number)) => entries.push((at, value)),
                Some(&(at, Source::Pair)) if value == 0.5 => entries.push((at, 2.0)),
                Some(&(at, Source::Pair)) => entries.push((at, f64::from(value > 0.5))),
                Some(&(at, Source::Level(code))) if value > 0.5 => entries.push((at, code)),
                _ => {}
            });
            if sparse {
                entries.extend(one_hot.iter().map(|&at| (at, blank[at])));
                entries.sort_by_key(|&(at, _)| at);
                entries.dedup_by_key(|&mut (at, _)| at);
                entries.retain(|&(_, value)| value != 0.0);
                indices.extend(entries.iter().map(|&(at, _)| at as u32));
                values.extend(entries.iter().map(|&(_, value)| value));
                starts.push(values.len());
            } else {
                let start = values.len();
                values.extend_from_slice(&blank);
                entries.iter().for_each(|&(at, value)| values[start + at] = value);
            }
        }
        let features = match sparse {
            true => Features::raw_sparse(starts, indices, values, self.width)?,
            false => Features::raw(values, self.width)?,
        };
        features.with_categories(self.categories.iter().map(|&(at, ..)| at))
    }
}
