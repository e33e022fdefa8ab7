"""The common metrics without scikit-learn's input checks, which take longer than a swept fit.

Each takes the truth (class codes, or values), the engine's response and the weights. It returns
None in any case where scikit-learn warns, fails or has a convention, and is then asked instead.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, TypeAlias

import numpy as np
from sklearn import metrics

from .._inputs import Array

Quick: TypeAlias = Callable[[Array, Array, Array | None], float | None]


def quick_metric(
    function: Any, options: Mapping[str, Any], method: str, classes: Array | None
) -> Quick | None:
    """The stand-in for `function(truth, estimator.method(X), **options)`, if there is one."""
    if classes is None:
        return _OF_VALUES.get(function) if method == "predict" and not options else None
    if method == "predict" and function in _F_PARTS:
        return _f_measure(_F_PARTS[function], options, classes)
    if options:
        return None
    if method == "predict":
        if function is metrics.accuracy_score:
            return _accuracy
        summary = _OF_CONFUSION.get(function)
        return summary and partial(_summarise, summary, len(classes))
    if function is metrics.log_loss and method == "predict_proba":
        return _log_loss
    if len(classes) == 2 and method in ("decision_function", "predict_proba"):
        if function is metrics.roc_auc_score:
            return _roc_auc
        if function is metrics.average_precision_score and classes.tolist()[1] == 1:
            return _average_precision
    return None


def _mean(values: Array, weights: Array | None) -> float | None:
    if weights is None:
        return float(values.sum()) / len(values)
    total = weights.sum()
    return float((values * weights).sum() / total) if total > 0 else None


def _accuracy(truth: Array, predicted: Array, weights: Array | None) -> float | None:
    if weights is None:
        return int(np.count_nonzero(truth == predicted)) / len(truth)
    return _mean(truth == predicted, weights)


def _summarise(
    summary: Callable[[Array, Array, Array], float | None],
    count: int,
    truth: Array,
    predicted: Array,
    weights: Array | None,
) -> float | None:
    """Calls `summary` with each class's hits, true rows and predicted rows."""
    actual = np.bincount(truth, weights, count)
    if np.count_nonzero(actual) < count:
        return None
    right = truth == predicted
    hits = np.bincount(truth, right if weights is None else weights * right, count)
    return summary(hits, actual, np.bincount(predicted, weights, count))


def _balanced_accuracy(hits: Array, actual: Array, called: Array) -> float | None:
    return _mean(hits / actual, None)


def _matthews(hits: Array, actual: Array, called: Array) -> float | None:
    if np.count_nonzero(called) < 2:
        return 0.0
    actual, called, total = actual.astype(float), called.astype(float), float(actual.sum())
    spread = (total**2 - called @ called) * (total**2 - actual @ actual)
    return float((hits.sum() * total - actual @ called) / np.sqrt(spread))


def _f_measure(
    parts: tuple[float, float], options: Mapping[str, Any], classes: Array
) -> Quick | None:
    """Precision, recall or F1: hits over a blend of the true and the predicted rows."""
    average, positive = options.get("average", "binary"), options.get("pos_label", 1)
    labels = classes.tolist()
    if options.keys() - {"average", "pos_label"}:
        return None
    if average == "binary":
        plain = len(labels) == 2 and positive in labels
    else:
        # With two classes, a scorer checks `pos_label` even where the average ignores it.
        unused = positive is None or (positive == 1 and (len(labels) > 2 or 1 in labels))
        plain = average in ("micro", "macro", "weighted") and unused
    if not plain:
        return None

    def summary(hits: Array, actual: Array, called: Array) -> float | None:
        rows = parts[0] * actual + parts[1] * called
        if average == "micro":
            return float(hits.sum() / rows.sum())
        if average == "binary":
            at = labels.index(positive)
            return float(hits[at] / rows[at]) if rows[at] else None
        if np.count_nonzero(rows) < len(rows):
            return None
        return _mean(hits / rows, actual if average == "weighted" else None)

    return partial(_summarise, summary, len(labels))


def _log_loss(truth: Array, probabilities: Array, weights: Array | None) -> float | None:
    least = np.finfo(np.float64).eps
    given = probabilities[np.arange(len(truth)), truth].clip(least, 1 - least)
    return _mean(-np.log(given), weights)


def _counts_above(truth: Array, scores: Array, weights: Array | None) -> tuple[Array, Array] | None:
    """The positives and the negatives at or above each distinct score, from the highest."""
    scores = scores if scores.ndim == 1 else scores[:, 1]
    order = scores.argsort()[::-1]
    scores, positive = scores[order], truth[order]
    ends = np.ones(len(scores), bool)
    np.not_equal(scores[:-1], scores[1:], out=ends[:-1])
    weight = 1.0 if weights is None else weights[order]
    positives = (positive * weight).cumsum()[ends]
    negatives = ((1 - positive) * weight).cumsum()[ends]
    defined = positives[-1] > 0 and negatives[-1] > 0 and positives[0] + negatives[0] > 0
    return (positives, negatives) if defined else None


def _steps(rising: Array) -> Array:
    steps = rising.copy()
    steps[1:] -= rising[:-1]
    return steps


def _roc_auc(truth: Array, scores: Array, weights: Array | None) -> float | None:
    if (counts := _counts_above(truth, scores, weights)) is None:
        return None
    positives, negatives = counts
    area = (_steps(negatives) * (positives - _steps(positives) / 2)).sum()
    return float(area / (positives[-1] * negatives[-1]))


def _average_precision(truth: Array, scores: Array, weights: Array | None) -> float | None:
    if (counts := _counts_above(truth, scores, weights)) is None:
        return None
    positives, negatives = counts
    return float((_steps(positives) * positives / (positives + negatives)).sum() / positives[-1])


def _squared_error(truth: Array, predicted: Array, weights: Array | None) -> float | None:
    return _mean((truth - predicted) ** 2, weights)


def _root_squared_error(truth: Array, predicted: Array, weights: Array | None) -> float | None:
    error = _squared_error(truth, predicted, weights)
    return error and float(np.sqrt(error))


def _absolute_error(truth: Array, predicted: Array, weights: Array | None) -> float | None:
    return _mean(np.abs(truth - predicted), weights)


def _r2(truth: Array, predicted: Array, weights: Array | None) -> float | None:
    error, centre = _squared_error(truth, predicted, weights), _mean(truth, weights)
    if error is None or centre is None:
        return None
    variance = _mean((truth - centre) ** 2, weights)
    return 1 - error / variance if variance else None


_F_PARTS = {
    metrics.precision_score: (0.0, 1.0),
    metrics.recall_score: (1.0, 0.0),
    metrics.f1_score: (0.5, 0.5),
}
_OF_CONFUSION = {
    metrics.balanced_accuracy_score: _balanced_accuracy,
    metrics.matthews_corrcoef: _matthews,
}
_OF_VALUES: dict[Any, Quick] = {
    metrics.mean_squared_error: _squared_error,
    metrics.root_mean_squared_error: _root_squared_error,
    metrics.mean_absolute_error: _absolute_error,
    metrics.r2_score: _r2,
}
