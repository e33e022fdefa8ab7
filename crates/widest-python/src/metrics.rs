//! Metrics, curves and tests. Results that the command line also prints cross as its JSON.

use numpy::IntoPyArray;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::{IntoPyDict, PyDict};
use widest::evaluate::{self as kit, Answers, Curves, Evaluation, Metric, Scoring, ThresholdGoal};

use crate::arrays::copy;
use crate::control::Control;
use crate::error::exception;

type Array<'py> = Option<Bound<'py, PyAny>>;

/// The kind of curve, its class, and its arrays by name.
type Curve<'py> = (&'static str, Option<u32>, Bound<'py, PyDict>);

#[pyclass(frozen, module = "widest._native")]
pub(crate) struct Predictions(Answers<'static>);

#[pymethods]
impl Predictions {
    /// `scoring` is (classes, positive, costs), and `said` is (classes, scores, probabilities).
    #[new]
    fn new(
        scoring: (usize, Option<u32>, Option<Vec<f64>>),
        truth: &Bound<'_, PyAny>,
        said: (Array, Array, Array),
        weights: Array,
        groups: Array,
    ) -> PyResult<Self> {
        let (classes, positive, costs) = scoring;
        let mut scoring = Scoring::new(classes);
        if let Some(class) = positive {
            scoring = scoring.with_positive(class).map_err(exception)?;
        }
        if let Some(costs) = costs {
            scoring = scoring.with_costs(costs).map_err(exception)?;
        }
        let mut answers = Answers::of_truth(&scoring, copy::<u32>(truth)?).map_err(exception)?;
        answers = with(answers, said.0, Answers::with_predicted)?;
        answers = with(answers, said.1, Answers::with_scores)?;
        answers = with(answers, said.2, Answers::with_probabilities)?;
        answers = with(answers, weights, Answers::with_weights)?;
        with(answers, groups, Answers::with_groups).map(Self)
    }

    fn metric(&self, py: Python<'_>, name: &str) -> PyResult<Option<f64>> {
        let metric: Metric = name.parse().map_err(exception)?;
        Ok(py.detach(|| metric.value(&self.0)))
    }

    fn confusion(&self) -> Vec<Vec<f64>> {
        self.0.confusion()
    }

    fn curves<'py>(&self, py: Python<'py>, bins: u16) -> PyResult<Vec<Curve<'py>>> {
        let Curves { roc, precision_recall, calibration, .. } =
            py.detach(|| Curves::new(&self.0, bins));
        let curve = |kind, class, arrays: Vec<(&str, Vec<f64>)>| {
            let arrays = arrays.into_iter().map(|(name, values)| (name, values.into_pyarray(py)));
            Ok((kind, class, arrays.into_py_dict(py)?))
        };
        let roc = roc.into_iter().map(|c| {
            let arrays = vec![
                ("false_positive_rate", c.false_positive_rate),
                ("true_positive_rate", c.true_positive_rate),
                ("thresholds", c.thresholds),
            ];
            curve("roc", Some(c.class), arrays)
        });
        let precision_recall = precision_recall.into_iter().map(|c| {
            let arrays = vec![
                ("recall", c.recall),
                ("precision", c.precision),
                ("f1", c.f1),
                ("thresholds", c.thresholds),
            ];
            curve("precision_recall", Some(c.class), arrays)
        });
        let calibration = calibration.map(|c| {
            let arrays =
                vec![("predicted", c.predicted), ("observed", c.observed), ("weight", c.weight)];
            curve("calibration", c.class, arrays)
        });
        roc.chain(precision_recall).chain(calibration).collect()
    }

    fn best_threshold(&self, py: Python<'_>, for_f1: bool) -> Option<f64> {
        let goal = if for_f1 { ThresholdGoal::F1 } else { ThresholdGoal::Cost };
        py.detach(|| kit::best_threshold(&self.0, goal))
    }
}

fn with<T: numpy::Element + Copy>(
    answers: Answers<'static>,
    array: Array,
    set: fn(Answers<'static>, Vec<T>) -> widest::Result<Answers<'static>>,
) -> PyResult<Answers<'static>> {
    match array {
        Some(array) => set(answers, copy(&array)?).map_err(exception),
        None => Ok(answers),
    }
}

fn json(result: serde_json::Result<String>) -> PyResult<String> {
    result.map_err(|error| PyValueError::new_err(error.to_string()))
}

#[pyfunction]
pub(crate) fn evaluate(
    py: Python<'_>,
    splits: Vec<PyRef<Predictions>>,
    training_rows: f64,
    control: Control,
) -> PyResult<String> {
    let splits: Vec<_> = splits.iter().map(|split| split.0.clone()).collect();
    let method = if splits.len() == 1 { "test" } else { "splits" };
    let found = control.run(py, |cx| Evaluation::of_splits(method, &splits, training_rows, cx))?;
    json(serde_json::to_string(&found))
}

#[pyfunction]
pub(crate) fn paired_test(
    py: Python<'_>,
    name: &str,
    metric: &str,
    first: &Predictions,
    second: &Predictions,
    control: Control,
) -> PyResult<String> {
    let test = control.run(py, |cx| match name {
        "mcnemar" => kit::mcnemar(&first.0, &second.0),
        "delong" => kit::delong(&first.0, &second.0),
        _ => kit::paired_bootstrap(metric.parse()?, &first.0, &second.0, cx),
    })?;
    json(serde_json::to_string(&test))
}

#[pyfunction]
pub(crate) fn corrected_t_test(differences: Vec<f64>, test_to_training: f64) -> PyResult<String> {
    let test = kit::corrected_t_test(&differences, test_to_training).map_err(exception)?;
    json(serde_json::to_string(&test))
}

#[pyfunction]
pub(crate) fn five_by_two(differences: [[f64; 2]; 5]) -> PyResult<String> {
    json(serde_json::to_string(&kit::five_by_two(&differences).map_err(exception)?))
}

#[pyfunction]
pub(crate) fn holm(p_values: Vec<f64>) -> Vec<f64> {
    kit::holm(&p_values)
}
