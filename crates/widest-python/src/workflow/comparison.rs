//! Comparisons, in which Python estimators may take part.

use std::sync::Arc;

use numpy::IntoPyArray;
use pyo3::exceptions::PyException;
use pyo3::prelude::*;
use pyo3::types::PyDict;
use widest::data::{Labels, Schema, Target};
use widest::internal::compare_on;
use widest::learn::{Fold, Split};
use widest::workflow::{self, Contender};
use widest::{Error, Examples, Matrix, Prediction};

use super::findings::Found;
use super::model::{spelled, trained};
use super::options::{GivenTables, options};
use super::workers::JoblibWorkers;
use super::{Findings, Recipe, TableModel};
use crate::arrays::{copy, exported};
use crate::control::{Caller, Control};
use crate::error::{exception, warning_list};
use crate::table::Table;

enum Model {
    Listed(workflow::Recipe),
    /// A callable that takes a fold, and returns class codes, scores and probabilities.
    Outside(Arc<Py<PyAny>>),
}

/// The findings, the winner's position among those given, that model if it is in the catalog, the
/// preparation fitted on all rows, and the winner's rule if it is from outside.
type Compared = (Findings, usize, Option<(TableModel, Findings)>, Encoder, Option<Rule>);

#[pyfunction]
pub(crate) fn compare(
    tables: GivenTables,
    models: Vec<(String, Bound<'_, PyAny>)>,
    keywords: &Bound<'_, PyDict>,
    control: Control,
    dispatch: Option<Py<PyAny>>,
) -> PyResult<Compared> {
    let (tables, options) = (tables.tables(), options(keywords)?);
    let given = |model: Bound<'_, PyAny>| match model.cast::<Recipe>() {
        Ok(recipe) => Model::Listed(recipe.borrow().0.clone()),
        Err(_) => Model::Outside(Arc::new(model.clone().unbind())),
    };
    let models: Vec<_> = models.into_iter().map(|(name, model)| (name, given(model))).collect();
    let work = |cx: &_, caller: &Caller| {
        let contenders = models.iter().map(|(name, given)| match given {
            Model::Listed(recipe) => Contender::from(recipe.clone()).named(name),
            Model::Outside(predict) => {
                Contender::outside(name, |fold, split| ask(caller, predict.clone(), fold, split))
            }
        });
        let contenders: Vec<_> = contenders.collect();
        match dispatch {
            Some(dispatch) => {
                compare_on(&JoblibWorkers::new(caller, dispatch), tables, &contenders, &options, cx)
            }
            None => workflow::compare(tables, &contenders, &options, cx),
        }
    };
    let found = control.run_attended(keywords.py(), work, || Ok(()))?;
    let (winner, encoder) = (found.winner.clone().map(trained), Encoder(found.encoder.clone()));
    let position = found.models[0].contender;
    let classes = found.encoder.schema().classes();
    let rule = found.outside_rule.clone().map(|rule| Rule(rule, classes.clone()));
    Ok((Findings(Found::Comparison(found.into())), position, winner, encoder, rule))
}

/// The decision rule that an outside estimator was measured under, with the classes.
#[pyclass(frozen, module = "widest._native")]
pub(crate) struct Rule(workflow::Rule, Labels);

#[pymethods]
impl Rule {
    /// The class codes by this rule, from an estimator's own codes, scores and probabilities.
    fn decide(&self, said: &Bound<'_, PyAny>, rows: usize) -> PyResult<Vec<u32>> {
        let mut prediction = prediction(said, rows)?;
        self.0.apply(&self.1, &mut prediction).map_err(exception)?;
        Ok(prediction.classes)
    }
}

/// An estimator's failure ranks it last, while Ctrl-C ends the comparison.
fn ask(
    caller: &Caller,
    predict: Arc<Py<PyAny>>,
    fold: &Fold,
    split: &Split,
) -> widest::Result<Prediction> {
    let (train, test, split) = (fold.train.clone(), fold.test.clone(), split.clone());
    caller.call(move |py| {
        let rows = (split.train.into_pyarray(py), split.test.into_pyarray(py));
        let said = predict.bind(py).call1((training(py, &train)?, exported(py, &test)?, rows));
        match said.and_then(|said| prediction(&said, test.rows())) {
            Ok(prediction) => Ok(Ok(prediction)),
            Err(error) if error.is_instance_of::<PyException>(py) => {
                Ok(Err(Error::Input(error.to_string())))
            }
            Err(interruption) => Err(interruption),
        }
    })?
}

fn prediction(said: &Bound<'_, PyAny>, rows: usize) -> PyResult<Prediction> {
    type Array<'py> = Option<Bound<'py, PyAny>>;
    let (codes, scores, probabilities): (Bound<'_, PyAny>, Array, Array) = said.extract()?;
    let matrix = |flat: Bound<'_, PyAny>| {
        let values = copy::<f64>(&flat)?;
        Matrix::new(rows, values.len() / rows.max(1), values).map_err(exception)
    };
    let mut prediction = Prediction::default();
    prediction.classes = copy(&codes)?;
    prediction.scores = scores.map(matrix).transpose()?.unwrap_or_default();
    prediction.probabilities = probabilities.map(matrix).transpose()?;
    Ok(prediction)
}

/// Features, class codes, the number of classes, and weights.
fn training<'py>(
    py: Python<'py>,
    examples: &Examples,
) -> PyResult<impl IntoPyObject<'py> + use<'py>> {
    let (codes, count) = match examples.target() {
        Target::Classes { codes, count } => (codes.clone(), *count),
        _ => (Vec::new(), 0),
    };
    let weights = examples.weights().map(|weights| weights.to_vec().into_pyarray(py));
    Ok((exported(py, examples.features())?, codes.into_pyarray(py), count, weights))
}

/// The labels, the columns that are no features, and each table's labelled rows.
type Outline = ((Vec<String>, &'static str), Vec<String>, Vec<Vec<usize>>);

/// What an outside estimator must know before the comparison starts.
#[pyfunction]
pub(crate) fn outline(tables: GivenTables, keywords: &Bound<'_, PyDict>) -> PyResult<Outline> {
    let (tables, options) = (tables.tables(), options(keywords)?);
    let outline = || {
        let schema = Schema::infer(tables.data, &options.roles())?;
        let apart = schema.fields().iter().filter(|field| field.role.is_set_apart());
        let labelled = |table| {
            let labels = schema.target_column(table)?;
            Ok((0..labels.rows()).filter(|&row| !labels.is_missing(row)).collect())
        };
        let all = [Some(tables.data), tables.validation, tables.test].into_iter().flatten();
        let rows = all.map(labelled).collect::<widest::Result<_>>()?;
        Ok((spelled(schema.classes()), apart.map(|field| field.name.clone()).collect(), rows))
    };
    keywords.py().detach(outline).map_err(exception)
}

/// The preparation that was fitted on a training table.
#[pyclass(frozen, module = "widest._native")]
pub(crate) struct Encoder(pub(super) workflow::Encoder);

#[pymethods]
impl Encoder {
    fn examples<'py>(&self, py: Python<'py>, table: &Table) -> PyResult<Py<PyAny>> {
        let examples = py.detach(|| self.0.examples(&table.0)).map_err(exception)?;
        pyo3::IntoPyObjectExt::into_py_any(training(py, &examples)?, py)
    }

    fn features<'py>(
        &self,
        py: Python<'py>,
        table: &Table,
    ) -> PyResult<(Py<PyAny>, Bound<'py, PyAny>)> {
        let (features, warnings) =
            py.detach(|| self.0.features(&table.0, false)).map_err(exception)?;
        Ok((exported(py, &features)?, warning_list(&warnings).into_pyobject(py)?))
    }
}
