"""The engine's metrics stand in for scikit-learn's only where they give its value."""

import numpy as np
import pytest
from sklearn import metrics

from widest._search.scorers import engine_score

CASES = [
    (metrics.accuracy_score, {}, "predict", 3),
    (metrics.balanced_accuracy_score, {}, "predict", 3),
    (metrics.matthews_corrcoef, {}, "predict", 3),
    (metrics.f1_score, {"average": "macro", "pos_label": None}, "predict", 3),
    (metrics.recall_score, {"average": "macro", "pos_label": None}, "predict", 3),
    (metrics.f1_score, {"average": "binary"}, "predict", 2),
    (metrics.precision_score, {}, "predict", 2),
    (metrics.recall_score, {}, "predict", 2),
    (metrics.log_loss, {}, "predict_proba", 3),
    (metrics.roc_auc_score, {}, "decision_function", 2),
    (metrics.average_precision_score, {}, "decision_function", 2),
]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(("function", "options", "method", "classes"), CASES)
def test_the_engines_value_is_scikit_learns(function, options, method, classes):
    random, answered = np.random.default_rng(0), 0
    for case in range(24):
        rows = random.integers(4, 16)
        truth = random.integers(classes, size=rows).astype(np.uint32)
        response = random.integers(classes, size=rows).astype(truth.dtype)
        if method == "predict_proba":
            response = random.dirichlet([0.05] * classes, rows)
        elif method == "decision_function":
            response = random.integers(4, size=rows) / 2
        weights = random.integers(4, size=rows) / 3 if case % 2 else None
        value = engine_score(
            function, options, method, np.arange(classes), truth, response, weights
        )
        if value is not None:
            extra = {"labels": range(classes)} if method == "predict_proba" else options
            expected = function(truth, response, sample_weight=weights, **extra)
            assert value == pytest.approx(expected, abs=1e-12)
            answered += 1
    assert answered >= 12


@pytest.mark.parametrize(
    ("function", "options", "labels"),
    [
        (metrics.f1_score, {"average": "weighted"}, [0, 1]),
        (metrics.f1_score, {"pos_label": 0}, [0, 1]),
        (metrics.f1_score, {}, ["no", "yes"]),
        (metrics.f1_score, {"zero_division": 1}, [0, 1]),
        (metrics.accuracy_score, {"normalize": False}, [0, 1]),
        (metrics.jaccard_score, {}, [0, 1]),
    ],
)
def test_other_conventions_are_left_to_scikit_learn(function, options, labels):
    codes = np.array([0, 1, 1], np.uint32)
    assert engine_score(function, options, "predict", np.array(labels), codes, codes, None) is None


def test_tied_scores():
    truth, scores = np.array([1, 0, 1, 0, 1], np.uint32), np.array([0.3, 0.7, 0.7, 0.3, 0.9])
    expected = {metrics.roc_auc_score: 2 / 3, metrics.average_precision_score: 34 / 45}
    for function, value in expected.items():
        for order in (slice(None), slice(None, None, -1)):
            asked = function, {}, "decision_function", np.arange(2)
            found = engine_score(*asked, truth[order].copy(), scores[order].copy(), None)
            assert found == pytest.approx(value)
