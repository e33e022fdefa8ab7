"""The searches' short cuts for common metrics give scikit-learn's values, or no value."""

import numpy as np
import pytest
from sklearn import metrics

from widest._search.quick_metrics import quick_metric

OF_CLASSES = [
    (metrics.accuracy_score, {}),
    (metrics.balanced_accuracy_score, {}),
    (metrics.matthews_corrcoef, {}),
    *(
        (function, {"average": average})
        for function in (metrics.f1_score, metrics.precision_score, metrics.recall_score)
        for average in ("micro", "macro", "weighted")
    ),
]
OF_TWO = [(metrics.f1_score, {}), (metrics.precision_score, {"pos_label": 0})]
OF_VALUES = ["r2_score", "mean_squared_error", "root_mean_squared_error", "mean_absolute_error"]
CASES = [
    *((function, options, "predict", 3) for function, options in OF_CLASSES),
    *((function, options, "predict", 2) for function, options in OF_TWO),
    (metrics.log_loss, {}, "predict_proba", 3),
    (metrics.roc_auc_score, {}, "decision_function", 2),
    (metrics.average_precision_score, {}, "decision_function", 2),
    *((getattr(metrics, name), {}, "predict", None) for name in OF_VALUES),
]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(("function", "options", "method", "classes"), CASES)
def test_a_quick_value_is_scikit_learns(function, options, method, classes):
    quick = quick_metric(function, options, method, np.arange(classes) if classes else None)
    random, answered = np.random.default_rng(0), 0
    for case in range(24):
        rows = random.integers(4, 16)
        truth = random.integers(classes or 9, size=rows).astype(np.uint32 if classes else float)
        response = random.integers(classes or 9, size=rows).astype(truth.dtype)
        if method == "predict_proba":
            response = random.dirichlet([0.05] * classes, rows)
        elif method == "decision_function":
            response = random.integers(4, size=rows) / 2
        weights = random.integers(4, size=rows) / 3 if case % 2 else None
        if (value := quick(truth, response, weights)) is not None:
            extra = {"labels": range(classes)} if method == "predict_proba" else options
            expected = function(truth, response, sample_weight=weights, **extra)
            assert value == pytest.approx(expected, abs=1e-12)
            answered += 1
    assert answered >= 12


def test_tied_scores():
    truth, scores = np.array([1, 0, 1, 0, 1], np.uint32), np.array([0.3, 0.7, 0.7, 0.3, 0.9])
    expected = {metrics.roc_auc_score: 2 / 3, metrics.average_precision_score: 34 / 45}
    for function, value in expected.items():
        quick = quick_metric(function, {}, "decision_function", np.arange(2))
        assert quick(truth, scores, None) == pytest.approx(value)
        assert quick(truth[::-1], scores[::-1], None) == pytest.approx(value)
