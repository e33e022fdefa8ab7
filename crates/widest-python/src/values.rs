//! Parameter values and descriptions, to and from Python.

use numpy::prelude::*;
use pyo3::IntoPyObjectExt;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyDict, PyFloat, PyInt, PyString};
use widest::learn::{Description, Value};

/// The value of the parameter `name`.
pub(crate) fn value(name: &str, object: &Bound<'_, PyAny>) -> PyResult<Value> {
    if object.is_none() {
        return Ok(Value::None);
    }
    if let Ok(word) = object.cast::<PyString>() {
        return Ok(word.to_str()?.into());
    }
    let plain_number = object.is_instance_of::<PyFloat>()
        || (object.is_instance_of::<PyInt>() && !object.is_instance_of::<PyBool>());
    if plain_number {
        return object.extract().map(Value::Number);
    }
    // A list comes before a number, because an array of one value converts to both.
    let converted = (object.extract().map(Value::Flag))
        .or_else(|_| object.extract().map(Value::List))
        .or_else(|_| object.extract().map(Value::Number));
    converted.map_err(|_: PyErr| PyValueError::new_err(format!("{name} cannot be {object:?}")))
}

pub(crate) fn object<'py>(py: Python<'py>, value: &Value) -> PyResult<Bound<'py, PyAny>> {
    match value {
        Value::Flag(flag) => flag.into_bound_py_any(py),
        Value::Number(number) => number.into_bound_py_any(py),
        Value::Word(word) => word.into_bound_py_any(py),
        Value::List(list) => list.into_bound_py_any(py),
        _ => Ok(py.None().into_bound(py)),
    }
}

/// Facts and arrays by name, in two dicts.
pub(crate) type Described<'py> = (Bound<'py, PyDict>, Bound<'py, PyDict>);

pub(crate) fn described(py: Python<'_>, description: Description) -> PyResult<Described<'_>> {
    let (facts, arrays) = (PyDict::new(py), PyDict::new(py));
    for fact in &description.facts {
        facts.set_item(fact.name, object(py, &fact.value)?)?;
    }
    for array in description.arrays {
        arrays.set_item(array.name, array.values.into_pyarray(py).reshape(array.shape)?)?;
    }
    Ok((facts, arrays))
}
