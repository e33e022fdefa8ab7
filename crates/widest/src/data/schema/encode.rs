//! A table's feature columns as numbers, made once and then shared by every fold.

use std::ops::Range;
use std::sync::Arc;

use super::text::WordCounts;
use super::{Field, Kind, Role, Schema, days_in};
use crate::data::{Column, Features, Labels, Row, Table};
use crate::error::ensure;
use crate::wording::{counted, listed, quoted};
use crate::{Result, Warning};

/// A table's features in its schema's order, with categories expanded, before any imputing or
/// scaling. [`Pipeline`](crate::prepare::Pipeline) is fitted on some of its rows.
#[derive(Clone, Debug)]
pub struct Encoded {
    pub(crate) schema: Arc<Schema>,
    rows: usize,
    /// The schema's width, or more if a sparse table has features that training lacked.
    pub(crate) width: usize,
    pub(crate) cells: Cells,
    /// Whether each feature has a missing value.
    pub(crate) incomplete: Vec<bool>,
    /// The columns whose rare categories share a feature.
    pub(crate) pooled: Vec<PooledColumn>,
    warnings: Vec<Warning>,
}

/// Tells apart the rare categories of a column, for class shares.
#[derive(Clone, Debug)]
pub(crate) struct PooledColumn {
    /// The column's first feature.
    pub(crate) feature: usize,
    /// Each row's position among the pooled categories, or `u32::MAX` if it has another.
    pub(crate) positions: Vec<u32>,
}

/// Rows in which NaN is missing. Sparse rows hold a zero too if its feature may be centred.
#[derive(Clone, Debug)]
pub(crate) enum Cells {
    Dense(Vec<f64>),
    Sparse { starts: Vec<usize>, indices: Vec<u32>, values: Vec<f64> },
}

/// One column's part in each row.
enum EncodedColumn<'t> {
    /// The table's own numbers, which a copy would double.
    Borrowed(&'t [f64]),
    Value(Vec<f64>),
    /// The feature that is 1, counted from the column's first.
    OneHot(Vec<Option<u32>>),
    Words(WordCounts),
}

impl Schema {
    /// Encodes the training table, or a later one with the same columns in any order. A category
    /// that training lacked is counted in a warning, or is an error if `strict`.
    pub fn encode(&self, table: &Table, strict: bool) -> Result<Encoded> {
        Encoded::new(Arc::new(self.clone()), table, strict)
    }

    /// Whether a feature is stored in every row, so that centring it costs nothing.
    pub(crate) fn is_always_stored(&self, feature: usize) -> bool {
        !self.sparse || self.kinds[feature] == Kind::Dense
    }
}

impl Encoded {
    pub(crate) fn new(schema: Arc<Schema>, table: &Table, strict: bool) -> Result<Self> {
        let table = &*schema.conform(table);
        let columns = schema.locate(table)?;
        if let (Some(_), Some(features)) = (schema.first_index, table.sparse_features()) {
            return Self::of_sparse_rows(schema, table, features, strict);
        }
        let used = || schema.fields.iter().zip(&columns).filter(|(f, _)| f.role.width() > 0);
        let absent: Vec<_> = used().filter(|(_, c)| c.is_none()).map(|(f, _)| &*f.name).collect();
        ensure!(
            absent.is_empty(),
            Input,
            "{} lacks the column{} {}, which the model needs; it has {}",
            table.title(),
            if absent.len() == 1 { "" } else { "s" },
            listed(absent),
            listed(table.columns().iter().map(Column::name))
        );
        let mut inputs = Vec::new();
        let mut warnings = Vec::new();
        let mut pooled_columns = Vec::new();
        let mut start = 0;
        for (Field { role, is_duration, .. }, column) in
            used().filter_map(|(f, c)| Some((f, (*c)?)))
        {
            let input = match role {
                Role::Date { .. } | Role::Time => {
                    EncodedColumn::Value(days_in(table, column, role)?)
                }
                Role::Text { words } => EncodedColumn::Words(WordCounts::new(column, words)),
                Role::Category { levels, missing, pooled } => {
                    let known = (levels, &pooled[..]);
                    let codes = categories(table, column, known, *missing, strict, &mut warnings)?;
                    if !pooled.is_empty() {
                        let cells = column.levels();
                        let of_level = levels.pooled_positions(pooled, Some(column), &cells.names);
                        let of_level =
                            Vec::from_iter(of_level.iter().map(|at| at.unwrap_or(u32::MAX)));
                        let positions = cells.spread(&of_level, u32::MAX);
                        pooled_columns.push(PooledColumn { feature: start, positions });
                    }
                    if role.width() < levels.names().len() {
                        // Halfway is as far from one of two categories as from the other.
                        EncodedColumn::Value(
                            codes.iter().map(|c| c.map_or(0.5, f64::from)).collect(),
                        )
                    } else {
                        EncodedColumn::OneHot(codes)
                    }
                }
                _ => match column.as_numbers().filter(|all| !all.iter().any(|n| n.is_infinite())) {
                    Some(numbers) => EncodedColumn::Borrowed(numbers),
                    None if *is_duration => EncodedColumn::Value(table.numbers_or_days(column)?),
                    None => EncodedColumn::Value(table.finite_numbers(column)?),
                },
            };
            inputs.push((start, input));
            start += role.width();
        }
        let encoded = Self::from_rows(schema.clone(), table.rows(), start, |row, entries| {
            for (start, input) in &inputs {
                let at = |feature: u32| start + feature as usize;
                match input {
                    EncodedColumn::Borrowed(values) => entries.push((*start, values[row])),
                    EncodedColumn::Value(values) => entries.push((*start, values[row])),
                    EncodedColumn::OneHot(codes) => {
                        entries.extend(codes[row].map(|code| (at(code), 1.0)))
                    }
                    EncodedColumn::Words(counts) => entries
                        .extend(counts.row(row).iter().map(|&(word, n)| (at(word), f64::from(n)))),
                }
            }
        });
        Ok(Self { warnings, pooled: pooled_columns, ..encoded })
    }

    /// Features that training lacked follow the others, so that they still count in a distance.
    fn of_sparse_rows(
        schema: Arc<Schema>,
        table: &Table,
        features: &Features,
        strict: bool,
    ) -> Result<Self> {
        let mut unseen = Vec::new();
        let mut first_unseen = None;
        let mut rows = 0;
        for row in 0..features.rows() {
            let before = unseen.len();
            features.row(row).for_each_nonzero(|index, _| {
                if schema.feature_at(index).is_none() {
                    first_unseen.get_or_insert((row, index));
                    unseen.push(index);
                }
            });
            rows += usize::from(unseen.len() > before);
        }
        unseen.sort_unstable();
        unseen.dedup();
        let mut warnings = Vec::new();
        // Hashed indices are new in nearly every row, which is no sign of a wrong file.
        if let Some((row, index)) = first_unseen.filter(|_| strict || schema.used_indices.is_none())
        {
            let place = table.place(row);
            ensure!(!strict, Input, "{place}: the training data had no feature {index}");
            let before = "found a feature that the training data lacked in ".into();
            let after = format!(" (the first: {place}, index {index})");
            warnings.push(Warning::about_rows(before, rows, after));
        }
        let width = schema.width() + unseen.len();
        let encoded = Self::from_rows(schema.clone(), table.rows(), width, |row, entries| {
            features.row(row).for_each_nonzero(|index, value| {
                let new = || schema.width() + unseen.partition_point(|&other| other < index);
                entries.push((schema.feature_at(index).unwrap_or_else(new), value));
            });
        });
        Ok(Self { warnings, ..encoded })
    }

    /// Builds the rows from their (feature, value) entries, which `fill` gives in any order.
    pub(crate) fn from_rows(
        schema: Arc<Schema>,
        rows: usize,
        width: usize,
        fill: impl Fn(usize, &mut Vec<(usize, f64)>),
    ) -> Self {
        let known = schema.width();
        let always: Vec<_> = (0..known).filter(|&at| schema.is_always_stored(at)).collect();
        let mut cells = if schema.sparse || width > known {
            Cells::Sparse { starts: vec![0], indices: Vec::new(), values: Vec::new() }
        } else {
            Cells::Dense(vec![0.0; rows * width])
        };
        let mut incomplete = vec![false; width];
        let mut entries = Vec::new();
        for row in 0..rows {
            entries.clear();
            fill(row, &mut entries);
            entries.iter().for_each(|&(at, value)| incomplete[at] |= value.is_nan());
            match &mut cells {
                Cells::Dense(cells) => {
                    entries.iter().for_each(|&(at, value)| cells[row * width + at] = value);
                }
                Cells::Sparse { starts, indices, values } => {
                    entries.retain(|&(_, value)| value != 0.0);
                    entries.extend(always.iter().map(|&at| (at, 0.0)));
                    entries.sort_by_key(|&(at, _)| at);
                    entries.dedup_by_key(|&mut (at, _)| at);
                    indices.extend(entries.iter().map(|&(at, _)| at as u32));
                    values.extend(entries.iter().map(|&(_, value)| value));
                    starts.push(values.len());
                }
            }
        }
        Self { schema, rows, width, cells, incomplete, pooled: Vec::new(), warnings: Vec::new() }
    }

    /// The number of rows.
    pub fn rows(&self) -> usize {
        self.rows
    }

    /// What the table has that training lacked.
    pub fn warnings(&self) -> &[Warning] {
        &self.warnings
    }

    /// One row, in which NaN is missing. Panics if there is no such row.
    #[inline]
    pub(crate) fn row(&self, row: usize) -> Row<'_> {
        match &self.cells {
            Cells::Dense(values) => Row::Double(&values[row * self.width..][..self.width]),
            Cells::Sparse { starts, indices, values } => {
                let span = starts[row]..starts[row + 1];
                Row::Sparse(&indices[span.clone()], &values[span])
            }
        }
    }

    pub(crate) fn check_rows(&self, rows: &[usize]) -> Result<()> {
        let inside = rows.iter().all(|&row| row < self.rows);
        ensure!(inside, Input, "the table has only {}", counted(self.rows, "row"));
        Ok(())
    }

    /// A copy of `rows` in which the `features` of each come from the donor in its place. With
    /// one of [`Schema::inputs`] and the rows shuffled as donors, this permutes one column.
    #[doc(hidden)]
    pub fn mixed(&self, rows: &[usize], features: Range<usize>, donors: &[usize]) -> Result<Self> {
        self.check_rows(rows)?;
        self.check_rows(donors)?;
        ensure!(rows.len() == donors.len(), Input, "each row needs one donor");
        let is_own = |_, feature| !features.contains(&feature);
        Ok(self.spliced(self, rows.len(), &|at| (rows[at], donors[at]), &is_own))
    }

    /// So many rows, each made of a row of this table and a row of `donors`. `sources` gives the
    /// two, and `is_own(at, feature)` whether a feature comes from the first.
    pub(crate) fn spliced(
        &self,
        donors: &Self,
        count: usize,
        sources: &dyn Fn(usize) -> (usize, usize),
        is_own: &impl Fn(usize, usize) -> bool,
    ) -> Self {
        let splice = |(own, other): (&PooledColumn, &PooledColumn)| {
            let position = |at: usize| match is_own(at, own.feature) {
                true => own.positions[sources(at).0],
                false => other.positions[sources(at).1],
            };
            PooledColumn { feature: own.feature, positions: (0..count).map(position).collect() }
        };
        let pooled = self.pooled.iter().zip(&donors.pooled).map(splice).collect();
        let spliced = Self::from_rows(self.schema.clone(), count, self.width, |at, entries| {
            let (row, donor) = sources(at);
            for (source, wanted) in [(self.row(row), true), (donors.row(donor), false)] {
                source.for_each_nonzero(|feature, value| {
                    if is_own(at, feature) == wanted {
                        entries.push((feature, value));
                    }
                });
            }
        });
        Self { pooled, ..spliced }
    }

    /// The same rows without the features of a sparse table that training lacked.
    pub(crate) fn without_unseen(self) -> Self {
        let known = self.schema.width();
        if self.width == known {
            return self;
        }
        Self::from_rows(self.schema.clone(), self.rows, known, |row, entries| {
            self.row(row)
                .for_each_nonzero(|at, value| entries.extend((at < known).then_some((at, value))));
        })
    }

    /// A copy of some rows.
    pub(crate) fn select(&self, rows: &[usize]) -> Self {
        self.spliced(self, rows.len(), &|at| (rows[at], rows[at]), &|_, _| true)
    }
}

/// The position among a column's pooled categories of each text that is a spelling of one.
pub fn pooled_positions(role: &Role, texts: &[String]) -> Vec<Option<u32>> {
    let Role::Category { levels, pooled, .. } = role else { return Vec::new() };
    levels.pooled_positions(pooled, None, texts)
}

/// The category that each text is a spelling of, for a column of categories.
pub fn category_codes(role: &Role, texts: &[String]) -> Vec<Option<u32>> {
    let Role::Category { levels, pooled, .. } = role else { return Vec::new() };
    levels.codes_with(pooled, None, texts)
}

/// Each row's category. A blank is the one after the last if training had blanks. A new category
/// joins the pooled ones if there are any.
fn categories(
    table: &Table,
    column: &Column,
    (known, pooled): (&Labels, &[String]),
    blank_is_known: bool,
    strict: bool,
    warnings: &mut Vec<Warning>,
) -> Result<Vec<Option<u32>>> {
    let levels = column.levels();
    let of_level = known.codes_with(pooled, Some(column), &levels.names);
    let blank = blank_is_known.then_some(known.names().len() as u32);
    let mut codes = levels.spread(&of_level, blank);
    let mut unknown = Vec::new();
    for (row, code) in codes.iter_mut().enumerate().filter(|(_, code)| code.is_none()) {
        if column.is_missing(row) { *code = blank } else { unknown.push(row) }
    }
    let Some(&first) = unknown.first() else { return Ok(codes) };
    if strict {
        let known = listed(known.names().iter().map(String::as_str));
        let problem = format!("is not a category of the training data, which had {known}");
        return Err(table.bad_cell(column, first, &problem));
    }
    let other = (known.names().len() as u32).checked_sub(1).filter(|_| !pooled.is_empty());
    unknown.iter().for_each(|&row| codes[row] = other);
    let what = if other.is_some() { "one of the rare ones" } else { "unknown" };
    let name = quoted(column.name());
    let place = table.place(first);
    let cell = column.cell(first);
    let before = format!("column {name} has a category that the training data lacked in ");
    let after = format!(", and it is treated as {what} (the first: {place}, {})", quoted(&cell));
    warnings.push(Warning::about_rows(before, unknown.len(), after));
    Ok(codes)
}
