//! Tables from files and from the columns of a frame.

use std::collections::HashMap;
use std::path::PathBuf;

use numpy::PyArray1;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyDict, PyFloat, PyInt, PyString};
use widest::data::{self, Column};
use widest::internal::{Lines, Origin};
use widest_formats::arrow::index_note;
use widest_formats::{ReadOptions, Reader};

use crate::arrays::Rows;
use crate::control::Control;
use crate::error::exception;
use crate::frame::GivenColumn;

/// The keywords that say how a table is read.
#[derive(FromPyObject)]
#[pyo3(from_item_all)]
struct ReadKeywords {
    header: Option<bool>,
    separator: Option<char>,
    decimal: Option<char>,
    sheet: Option<String>,
    wanted: Vec<String>,
    unescape: bool,
    missing: Option<Vec<String>>,
}

impl ReadKeywords {
    fn with_missing(self, table: data::Table) -> data::Table {
        match self.missing {
            Some(words) => table.with_missing(words),
            None => table,
        }
    }
}

/// What a model expects of a file.
#[pyclass(frozen, module = "widest._native")]
pub(crate) struct Schema(pub(crate) data::Schema);

#[pymethods]
impl Schema {
    fn is_format_1(&self) -> bool {
        self.0.is_format_1()
    }
}

#[pyclass(frozen, module = "widest._native")]
pub(crate) struct Table(pub(crate) data::Table);

#[pymethods]
impl Table {
    #[staticmethod]
    fn read(
        py: Python<'_>,
        path: PathBuf,
        keywords: ReadKeywords,
        schema: Option<&Schema>,
        control: Control,
    ) -> PyResult<Self> {
        let ReadKeywords { header, separator, decimal, sheet, wanted, unescape, missing } =
            keywords;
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
        if let Some(words) = missing {
            reader = reader.with_missing(words);
        }
        if let Some(schema) = schema {
            reader = reader.with_schema(&schema.0);
        }
        control.run(py, |cx| reader.with_context(cx).read(path)).map(Self)
    }

    #[staticmethod]
    fn of_columns(given: Vec<GivenColumn>, named: bool, keywords: ReadKeywords) -> PyResult<Self> {
        let mut origin = Origin { headerless: !named, typed: true, ..Origin::default() };
        let mut columns = Vec::new();
        for column in given {
            columns.extend(column.read(&mut origin.warnings)?);
        }
        columns.sort_by_key(Column::is_index);
        origin.notes.extend(index_note(&columns));
        origin.decimal_mark = keywords.decimal;
        let table = if named { data::Table::new(columns) } else { data::Table::unnamed(columns) };
        let table = table.map_err(exception)?.read_from(origin, Lines::default());
        Ok(Self(keywords.with_missing(table)))
    }

    /// One row, unless a value is of another type than text, a plain number or `None`.
    #[staticmethod]
    fn of_row(row: &Bound<'_, PyDict>) -> Option<Self> {
        let column = |(name, value): (Bound<'_, PyAny>, Bound<'_, PyAny>)| {
            let name = name.cast_into::<PyString>().ok()?;
            let name = name.to_str().ok()?;
            Some(match value {
                _ if value.is_none() => Column::numbers(name, [f64::NAN]),
                _ if value.is_instance_of::<PyBool>() => {
                    Column::booleans(name, [value.extract().ok()])
                }
                _ if value.is_instance_of::<PyInt>() => {
                    Column::integers(name, [Some(value.extract().ok()?)])
                }
                _ if value.is_instance_of::<PyFloat>() => {
                    Column::numbers(name, [value.extract().ok()?])
                }
                _ => Column::strings(name, [Some(value.cast::<PyString>().ok()?.to_str().ok()?)]),
            })
        };
        let columns: Vec<_> = row.iter().map(column).collect::<Option<_>>()?;
        let origin = Origin { typed: true, ..Origin::default() };
        let table = data::Table::new(columns).ok().filter(|table| table.rows() == 1)?;
        Some(Self(table.read_from(origin, Lines::default())))
    }

    #[staticmethod]
    fn of_sparse_rows(
        rows: Rows,
        labels: Option<GivenColumn>,
        keywords: ReadKeywords,
    ) -> PyResult<Self> {
        let features = rows.slices()?.copied_features().map_err(exception)?;
        let labels = labels.map(|labels| labels.read(&mut Vec::new())).transpose()?;
        let labels = labels.and_then(|mut columns| columns.pop());
        Ok(Self(keywords.with_missing(data::Table::sparse(features, labels).map_err(exception)?)))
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

    /// Each row's class and group as codes, for a splitter. A row without a label has a code too.
    fn labels_and_groups(
        &self,
        target: Option<String>,
        group: Option<String>,
    ) -> PyResult<(Vec<usize>, Option<Vec<usize>>)> {
        let codes = |column: &Column| {
            let mut seen = HashMap::new();
            let code = |row: usize| {
                let next = seen.len();
                *seen.entry(column.cell(row)).or_insert(next)
            };
            (0..column.rows()).map(code).collect()
        };
        let find = || {
            let mut roles = data::Roles::default();
            roles.group.clone_from(&group);
            let guess = || data::Schema::infer(&self.0, &roles).map(|found| found.target().into());
            let labels = codes(self.0.column(&target.map_or_else(guess, Ok)?)?);
            Ok((labels, group.map(|name| self.0.column(&name).map(codes)).transpose()?))
        };
        find().map_err(exception)
    }

    fn last_column(&self) -> Option<&str> {
        self.0.columns().iter().rfind(|column| !column.is_index()).map(Column::name)
    }
}
