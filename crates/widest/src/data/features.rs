//! Numeric rows, borrowed or owned.

use std::borrow::Cow;

use crate::error::ensure;
use crate::{Error, Result};

/// Every whole number up to this one is exact in `f32`.
const LAST_CODE: f64 = (1 << 24) as f64;

/// Rows of finite numbers: dense `f32` or `f64`, sparse, or a Gram matrix. [Raw](Self::raw) rows,
/// which trees take, may also have missing values and categories.
#[derive(Clone, Debug, PartialEq)]
pub struct Features<'a> {
    rows: usize,
    columns: usize,
    storage: Storage<'a>,
    gram: bool,
    /// Whether a value is missing, here or in the rows that these were selected from.
    incomplete: bool,
    categories: Vec<usize>,
    /// The same rows imputed and scaled, beside raw ones, for a learner that wants both.
    scaled: Option<Box<Features<'a>>>,
}

#[derive(Clone, Debug, PartialEq)]
enum Storage<'a> {
    Single(Cow<'a, [f32]>),
    Double(Cow<'a, [f64]>),
    Sparse { starts: Cow<'a, [usize]>, indices: Cow<'a, [u32]>, values: Cow<'a, [f64]> },
}

/// One row of [`Features`], as it is stored.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Row<'a> {
    /// Every column, in `f32`.
    Single(&'a [f32]),
    /// Every column, in `f64`.
    Double(&'a [f64]),
    /// Rising column indices and their values.
    Sparse(&'a [u32], &'a [f64]),
}

impl Row<'_> {
    /// Calls `visit(column, value)` for each value that is not zero, by rising column.
    #[inline]
    pub fn for_each_nonzero(self, mut visit: impl FnMut(usize, f64)) {
        let mut entry = |column: usize, value: f64| {
            if value != 0.0 {
                visit(column, value);
            }
        };
        match self {
            Self::Single(row) => row.iter().enumerate().for_each(|(c, &v)| entry(c, v.into())),
            Self::Double(row) => row.iter().enumerate().for_each(|(c, &v)| entry(c, v)),
            Self::Sparse(columns, values) => {
                columns.iter().zip(values).for_each(|(&c, &v)| entry(c as usize, v));
            }
        }
    }

    /// The first of these columns whose value is not zero.
    pub(crate) fn first_nonzero(self, mut columns: std::ops::Range<usize>) -> Option<usize> {
        let Self::Sparse(stored, values) = self else {
            return columns.find(|&column| self.get(column) != 0.0);
        };
        let from = stored.partition_point(|&column| (column as usize) < columns.start);
        let entries = stored[from..].iter().map(|&column| column as usize).zip(&values[from..]);
        entries.take_while(|entry| entry.0 < columns.end).find(|entry| *entry.1 != 0.0).map(|e| e.0)
    }

    /// The value in one column, which is zero past the row's end.
    #[inline]
    pub fn get(self, column: usize) -> f64 {
        match self {
            Self::Single(row) => row.get(column).map_or(0.0, |&value| value.into()),
            Self::Double(row) => row.get(column).copied().unwrap_or(0.0),
            Self::Sparse(columns, values) => {
                columns.binary_search_by_key(&column, |&c| c as usize).map_or(0.0, |at| values[at])
            }
        }
    }
}

impl<'a> Features<'a> {
    /// Dense rows of `columns` values each, one after another.
    pub fn dense(values: impl Into<Cow<'a, [f64]>>, columns: usize) -> Result<Self> {
        Self::new(Storage::Double(values.into()), columns, false)
    }

    /// Like [`Self::dense`], in `f32`.
    pub fn dense_f32(values: impl Into<Cow<'a, [f32]>>, columns: usize) -> Result<Self> {
        Self::new(Storage::Single(values.into()), columns, false)
    }

    /// Compressed sparse rows: row `i` has the entries `starts[i]..starts[i + 1]`, whose column
    /// indices must rise.
    pub fn sparse(
        starts: impl Into<Cow<'a, [usize]>>,
        indices: impl Into<Cow<'a, [u32]>>,
        values: impl Into<Cow<'a, [f64]>>,
        columns: usize,
    ) -> Result<Self> {
        let (starts, indices, values) = (starts.into(), indices.into(), values.into());
        Self::new(Storage::Sparse { starts, indices, values }, columns, false)
    }

    /// Like [`Self::dense`], with NaN for a missing value. Only a learner that
    /// [takes raw features](crate::Learner::takes_raw_features) accepts one.
    pub fn raw(values: impl Into<Cow<'a, [f64]>>, columns: usize) -> Result<Self> {
        Self::new(Storage::Double(values.into()), columns, true)
    }

    /// Like [`Self::raw`], in `f32`.
    pub fn raw_f32(values: impl Into<Cow<'a, [f32]>>, columns: usize) -> Result<Self> {
        Self::new(Storage::Single(values.into()), columns, true)
    }

    /// Like [`Self::sparse`], with a stored NaN for a missing value.
    pub fn raw_sparse(
        starts: impl Into<Cow<'a, [usize]>>,
        indices: impl Into<Cow<'a, [u32]>>,
        values: impl Into<Cow<'a, [f64]>>,
        columns: usize,
    ) -> Result<Self> {
        let (starts, indices, values) = (starts.into(), indices.into(), values.into());
        Self::new(Storage::Sparse { starts, indices, values }, columns, true)
    }

    fn new(storage: Storage<'a>, columns: usize, raw: bool) -> Result<Self> {
        let (rows, incomplete) = match &storage {
            Storage::Single(values) => check_dense(values, columns, raw)?,
            Storage::Double(values) => check_dense(values, columns, raw)?,
            Storage::Sparse { starts, indices, values } => {
                check_sparse(starts, indices, values, columns, raw)?
            }
        };
        let categories = Vec::new();
        Ok(Self { rows, columns, storage, gram: false, incomplete, categories, scaled: None })
    }

    /// Marks these columns as categories: their values are codes, whole numbers from 0 up to 2²⁴
    /// that have no order. Only a learner that
    /// [takes raw features](crate::Learner::takes_raw_features) accepts them.
    pub fn with_categories(self, columns: impl IntoIterator<Item = usize>) -> Result<Self> {
        let mut categories = Vec::from_iter(columns);
        categories.sort_unstable();
        categories.dedup();
        if let Some(last) = categories.last().filter(|&&last| last >= self.columns) {
            let count = self.columns;
            return Err(Error::Input(format!("column {last} is not among the {count} features")));
        }
        for row in 0..self.rows {
            for &column in &categories {
                let code = self.row(row).get(column);
                ensure!(
                    code.is_nan() || (code.fract() == 0.0 && (0.0..=LAST_CODE).contains(&code)),
                    Input,
                    "row {row}, column {column} is {code}, but the codes of a category are whole \
                     numbers from 0 to {LAST_CODE}"
                );
            }
        }
        Ok(Self { categories, ..self })
    }

    /// The columns that are categories, in rising order.
    pub fn categories(&self) -> &[usize] {
        &self.categories
    }

    pub(crate) fn is_incomplete(&self) -> bool {
        self.incomplete
    }

    pub(crate) fn with_scaled(self, scaled: Option<Self>) -> Self {
        Self { scaled: scaled.map(Box::new), ..self }
    }

    /// The rows for a model that needs plain numbers: their scaled form, or else themselves.
    pub(crate) fn scaled(&self) -> &Self {
        self.scaled.as_deref().unwrap_or(self)
    }

    /// Refuses missing values and categories, for a model that needs plain numbers.
    pub(crate) fn check_plain(&self) -> Result<()> {
        let remedy = "or use a tree, a forest or boosting";
        ensure!(!self.incomplete, Input, "this model takes no NaN: impute or drop it, {remedy}");
        let plain = self.categories.is_empty();
        ensure!(plain, Input, "this model takes no category codes: encode them, {remedy}");
        Ok(())
    }

    /// Other rows with the same columns.
    fn with_rows<'b>(&self, rows: usize, storage: Storage<'b>) -> Features<'b> {
        let Self { columns, gram, incomplete, .. } = *self;
        let categories = self.categories.clone();
        Features { rows, columns, storage, gram, incomplete, categories, scaled: None }
    }

    /// Marks the values as a Gram matrix: column `j` is the kernel value against training row `j`.
    /// Splitting it then selects on both axes.
    pub fn into_gram(self) -> Self {
        Self { gram: true, ..self }
    }

    /// The number of rows.
    pub fn rows(&self) -> usize {
        self.rows
    }

    /// The number of columns.
    pub fn columns(&self) -> usize {
        self.columns
    }

    /// Whether the rows are stored sparsely.
    pub fn is_sparse(&self) -> bool {
        matches!(self.storage, Storage::Sparse { .. })
    }

    /// Whether the values are a Gram matrix.
    pub fn is_gram(&self) -> bool {
        self.gram
    }

    /// One row. Panics if there is no such row.
    #[inline]
    pub fn row(&self, row: usize) -> Row<'_> {
        match &self.storage {
            Storage::Single(values) => Row::Single(&values[row * self.columns..][..self.columns]),
            Storage::Double(values) => Row::Double(&values[row * self.columns..][..self.columns]),
            Storage::Sparse { starts, indices, values } => {
                let span = starts[row]..starts[row + 1];
                Row::Sparse(&indices[span.clone()], &values[span])
            }
        }
    }

    /// The values of all rows from `first` on, end to end, unless they are sparse.
    pub(crate) fn dense_from(&self, first: usize) -> Option<Row<'_>> {
        match &self.storage {
            Storage::Single(values) => Some(Row::Single(&values[first * self.columns..])),
            Storage::Double(values) => Some(Row::Double(&values[first * self.columns..])),
            Storage::Sparse { .. } => None,
        }
    }

    /// The same rows, borrowed.
    pub fn view(&self) -> Features<'_> {
        let storage = match &self.storage {
            Storage::Single(values) => Storage::Single(Cow::Borrowed(values)),
            Storage::Double(values) => Storage::Double(Cow::Borrowed(values)),
            Storage::Sparse { starts, indices, values } => Storage::Sparse {
                starts: Cow::Borrowed(starts),
                indices: Cow::Borrowed(indices),
                values: Cow::Borrowed(values),
            },
        };
        self.with_rows(self.rows, storage).with_scaled(self.scaled.as_deref().map(Self::view))
    }

    /// A copy of the given rows. Panics if one does not exist.
    pub(crate) fn select(&self, rows: &[usize]) -> Features<'static> {
        fn gather<T: Copy>(values: &[T], width: usize, rows: &[usize]) -> Cow<'static, [T]> {
            let mut chosen = Vec::with_capacity(rows.len() * width);
            rows.iter().for_each(|&row| chosen.extend_from_slice(&values[row * width..][..width]));
            chosen.into()
        }
        let storage = match &self.storage {
            Storage::Single(values) => Storage::Single(gather(values, self.columns, rows)),
            Storage::Double(values) => Storage::Double(gather(values, self.columns, rows)),
            Storage::Sparse { starts, indices, values } => {
                let (mut new_starts, mut new_indices, mut new_values) = (vec![0], vec![], vec![]);
                for &row in rows {
                    new_indices.extend_from_slice(&indices[starts[row]..starts[row + 1]]);
                    new_values.extend_from_slice(&values[starts[row]..starts[row + 1]]);
                    new_starts.push(new_values.len());
                }
                let (starts, indices) = (new_starts.into(), new_indices.into());
                Storage::Sparse { starts, indices, values: new_values.into() }
            }
        };
        let scaled = self.scaled.as_ref().map(|scaled| scaled.select(rows));
        self.with_rows(rows.len(), storage).with_scaled(scaled)
    }

    /// A copy of `rows` as a model fitted on `training` must see them: a Gram matrix keeps only
    /// the training rows' columns.
    pub(crate) fn select_against(&self, rows: &[usize], training: &[usize]) -> Features<'static> {
        if !self.gram {
            return self.select(rows);
        }
        let cells = rows.iter().flat_map(|&i| training.iter().map(move |&j| self.row(i).get(j)));
        let storage = Storage::Double(cells.collect());
        Features { columns: training.len(), ..self.with_rows(rows.len(), storage) }
    }
}

/// The number of rows, and whether a value is missing.
fn check_dense<T: Copy + Into<f64>>(
    values: &[T],
    columns: usize,
    raw: bool,
) -> Result<(usize, bool)> {
    let count = values.len();
    ensure!(columns > 0, Input, "the data has no feature columns");
    ensure!(count.is_multiple_of(columns), Input, "{count} values do not make rows of {columns}");
    // Without an early exit this scan is vectorised.
    let finite = values.iter().fold(true, |finite, &value| finite & value.into().is_finite());
    match values.iter().position(|&value| finite || is_refused(value.into(), raw)) {
        Some(at) if !finite => Err(not_finite(at / columns, at % columns, values[at].into())),
        _ => Ok((count / columns, !finite)),
    }
}

fn check_sparse(
    starts: &[usize],
    indices: &[u32],
    values: &[f64],
    columns: usize,
    raw: bool,
) -> Result<(usize, bool)> {
    let spans = starts.first() == Some(&0) && starts.last() == Some(&indices.len());
    let consistent = spans && starts.is_sorted() && indices.len() == values.len();
    ensure!(consistent, Input, "the sparse rows' starts, indices and values do not agree");
    for (row, span) in starts.windows(2).enumerate() {
        let (indices, values) = (&indices[span[0]..span[1]], &values[span[0]..span[1]]);
        let inside = indices.last().is_none_or(|&last| (last as usize) < columns);
        let ordered = inside && indices.is_sorted_by(|a, b| a < b);
        ensure!(ordered, Input, "row {row}: column indices must rise and stay below {columns}");
        if let Some(at) = values.iter().position(|&value| is_refused(value, raw)) {
            return Err(not_finite(row, indices[at] as usize, values[at]));
        }
    }
    Ok((starts.len() - 1, raw && values.iter().any(|value| value.is_nan())))
}

fn is_refused(value: f64, raw: bool) -> bool {
    if raw { value.is_infinite() } else { !value.is_finite() }
}

fn not_finite(row: usize, column: usize, value: f64) -> Error {
    Error::Input(format!(
        "row {row}, column {column} is {value}: features must be finite, so impute or drop it"
    ))
}
