//! Tables from files and from the columns of a frame.

use std::path::PathBuf;

use numpy::PyArray1;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedStr;
use widest::data::{self, Column};
use widest_formats::{ReadOptions, Reader};

use crate::arrays::{Rows, copy};
use crate::control::Control;
use crate::error::exception;

/// A name, a kind, the values, which of them are missing, and whether they are categories.
#[derive(FromPyObject)]
struct Given<'py>(String, String, Bound<'py, PyAny>, Bound<'py, PyAny>, bool);

impl Given<'_> {
    fn column(self) -> PyResult<Column> {
        let Self(name, kind, values, missing, categorical) = self;
        fn masked<T>(values: Vec<T>, missing: Vec<bool>) -> impl Iterator<Item = Option<T>> {
            values.into_iter().zip(missing).map(|(value, missing)| (!missing).then_some(value))
        }
        let column = match kind.as_str() {
            "float" => Column::numbers(name, copy::<f64>(&values)?),
            "integer" => Column::integers(name, masked(copy(&values)?, copy(&missing)?)),
            "boolean" => Column::booleans(name, masked(copy(&values)?, copy(&missing)?)),
            _ => Column::text(name, masked::<PyBackedStr>(values.extract()?, copy(&missing)?)),
        };
        Ok(if categorical { column.into_categorical() } else { column })
    }
}

/// The keywords that say how a file is read.
#[derive(FromPyObject)]
#[pyo3(from_item_all)]
struct Layout {
    header: Option<bool>,
    separator: Option<char>,
    decimal: Option<char>,
    sheet: Option<String>,
    wanted: Vec<String>,
    unescape: bool,
}

/// What a model expects of a file.
#[pyclass(frozen, module = "widest._native")]
pub(crate) struct Schema(pub(crate) data::Schema);

#[pyclass(frozen, module = "widest._native")]
pub(crate) struct Table(pub(crate) data::Table);

#[pymethods]
impl Table {
    #[staticmethod]
    fn read(
        py: Python<'_>,
        path: PathBuf,
        layout: Layout,
        schema: Option<&Schema>,
        control: Control,
    ) -> PyResult<Self> {
        let Layout { header, separator, decimal, sheet, wanted, unescape } = layout;
        let mut options = ReadOptions::default();
        let byte = |c: char| c.is_ascii().then_some(c as u8);
        let refuse = || PyValueError::new_err("the separator must be one ASCII character");
        options.separator = separator.map(|c| byte(c).ok_or_else(refuse)).transpose()?;
        (options.header, options.decimal) = (header, decimal);
        let mut reader = Reader::new(options).with_wanted_columns(wanted);
        if unescape {
            reader = reader.with_formulas_unescaped();
        }
        if let Some(sheet) = sheet {
            reader = reader.with_sheet(sheet);
        }
        if let Some(schema) = schema {
            reader = reader.with_schema(&schema.0);
        }
        control.run(py, |cx| reader.with_context(cx).read(path)).map(Self)
    }

    #[staticmethod]
    fn of_columns(columns: Vec<Given>, named: bool) -> PyResult<Self> {
        let columns = columns.into_iter().map(Given::column).collect::<PyResult<_>>()?;
        let table = if named { data::Table::new(columns) } else { data::Table::unnamed(columns) };
        table.map(Self).map_err(exception)
    }

    #[staticmethod]
    fn of_sparse_rows(rows: Rows, labels: Option<Given>) -> PyResult<Self> {
        let features = rows.slices()?.copied_features().map_err(exception)?;
        let labels = labels.map(Given::column).transpose()?;
        data::Table::sparse(features, labels).map(Self).map_err(exception)
    }

    fn with_date_order(&self, order: &str) -> PyResult<Self> {
        Ok(Self(self.0.clone().with_date_order(Some(order.parse().map_err(exception)?))))
    }

    /// A copy of a column, if it holds numbers.
    fn numbers<'py>(&self, py: Python<'py>, at: usize) -> Option<Bound<'py, PyArray1<f64>>> {
        Some(PyArray1::from_slice(py, self.0.columns().get(at)?.as_numbers()?))
    }

    fn names(&self) -> Vec<&str> {
        self.0.columns().iter().map(Column::name).collect()
    }

    fn last_column(&self) -> Option<&str> {
        self.0.columns().last().map(Column::name)
    }
}
