//! Keywords as the workflows' options.

use std::str::FromStr;

use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::PyDict;
use widest::learn::{Split, Value};
use widest::workflow::{self, Options, Tables};

use crate::error::exception;
use crate::table::Table;
use crate::values::value;

pub(super) fn options(keywords: &Bound<'_, PyDict>) -> PyResult<Options> {
    let mut options = Options::default();
    for (name, given) in keywords {
        let name: String = name.extract()?;
        set(&mut options, &name, &given).map_err(|error| {
            if error.is_instance_of::<PyValueError>(keywords.py()) {
                return error;
            }
            PyValueError::new_err(format!(
                "{name} cannot be {given:?}: {}",
                error.value(given.py())
            ))
        })?;
    }
    Ok(options)
}

fn set(options: &mut Options, name: &str, given: &Bound<'_, PyAny>) -> PyResult<()> {
    match name {
        "target" => options.target = Some(text(given)?),
        "weight" => options.weight = Some(text(given)?),
        "group" => options.group = Some(text(given)?),
        "time" => options.time = Some(text(given)?),
        "cv" => {
            let splits = given.extract::<Vec<(Vec<usize>, Vec<usize>)>>()?.into_iter();
            options.splits = Some(splits.map(|(train, test)| Split::new(train, test)).collect());
        }
        "positive" => options.positive = Some(text(given)?),
        "ignore" => options.ignore = given.extract()?,
        "categorical" => options.categorical = given.extract()?,
        "numeric" => options.numeric = given.extract()?,
        "date" => options.date = given.extract()?,
        "text" => options.text = given.extract()?,
        "max_categories" => options.max_categories = given.extract()?,
        "scale" => options.scale = parsed(given)?,
        "lift" => options.lift = Some(parsed(given)?),
        "derive" => options.derive = Some(parsed(given)?),
        "evaluate" => options.evaluate = parsed(given)?,
        "metric" => options.metric = Some(parsed(given)?),
        "threshold" => options.threshold = Some(parsed(given)?),
        "search" => options.search = parsed(given)?,
        "time_limit" => {
            let limit = widest_cli::parse_seconds(&text(given)?);
            options.time_limit = Some(limit.map_err(PyTypeError::new_err)?);
        }
        "checkpoint" => options.checkpoint = given.extract()?,
        "folds" => options.folds = given.extract()?,
        "repeats" => options.repeats = given.extract()?,
        "test_size" => options.test_size = given.extract()?,
        "stratify" => options.no_stratify = !given.extract::<bool>()?,
        "cost" => options.costs = given.extract()?,
        "strict" => options.strict = given.extract()?,
        "insights" => options.insights = given.extract()?,
        "refit" => options.refit = given.extract()?,
        _ => return Err(PyTypeError::new_err("there is no such option")),
    }
    Ok(())
}

fn text(given: &Bound<'_, PyAny>) -> PyResult<String> {
    given.str()?.extract()
}

fn parsed<T: FromStr<Err = widest::Error>>(given: &Bound<'_, PyAny>) -> PyResult<T> {
    text(given)?.parse().map_err(exception)
}

/// The bytes in a size such as `2G`.
#[pyfunction]
pub(crate) fn parse_size(text: &str) -> PyResult<usize> {
    let refuse = |remedy| PyValueError::new_err(format!("memory cannot be {text}: {remedy}"));
    widest_cli::parse_size(text).map_err(refuse)
}

/// The data, validation and test tables.
#[derive(FromPyObject)]
pub(crate) struct GivenTables<'py>(
    Bound<'py, Table>,
    Option<Bound<'py, Table>>,
    Option<Bound<'py, Table>>,
);

impl GivenTables<'_> {
    pub(super) fn tables(&self) -> Tables<'_> {
        let mut tables = Tables::from(&self.0.get().0);
        tables.validation = self.1.as_ref().map(|table| &table.get().0);
        tables.test = self.2.as_ref().map(|table| &table.get().0);
        tables
    }
}

/// A model of the catalog, with parameters to fix or search.
#[pyclass(module = "widest._native")]
pub(crate) struct Recipe(pub(super) workflow::Recipe);

#[pymethods]
impl Recipe {
    #[new]
    fn new(model: &str) -> PyResult<Self> {
        model.parse().map(Self).map_err(exception)
    }

    fn has(&self, name: &str) -> bool {
        self.0.has(name)
    }

    fn set(&mut self, name: &str, values: Vec<Bound<'_, PyAny>>) -> PyResult<()> {
        self.0.set(name, parameter_values(name, &values)?).map_err(exception)
    }

    fn __str__(&self) -> String {
        self.0.to_string()
    }
}

/// Text is read as on the command line, where layers are "128x64".
pub(super) fn parameter_values(name: &str, values: &[Bound<'_, PyAny>]) -> PyResult<Vec<Value>> {
    let read = |given: &Bound<'_, PyAny>| match given.extract::<String>() {
        Ok(text) => Ok(Value::parse(&text)),
        Err(_) => value(name, given),
    };
    values.iter().map(read).collect()
}
