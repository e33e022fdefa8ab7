"""Metrics, curves, intervals and significance tests, for predictions from any model."""

import json
from collections.abc import Mapping, Sequence
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from . import _native
from ._inputs import Array, Control, packed
from ._resources import seed_from, thread_count

__all__ = [
    "Predictions",
    "corrected_t_test",
    "delong",
    "evaluate",
    "five_by_two",
    "holm",
    "mcnemar",
    "paired_bootstrap",
]


class Predictions:
    """True labels, and what a model said about them: any of labels, scores and probabilities.

    `y_score` and `y_proba` have a column for each of `labels`, which by default are the sorted
    labels of `y_true` and `y_pred`. With two classes either may be one column, for `pos_label`:
    by default the second. With more classes and no `pos_label`, the metrics that concern one class
    are plain means over all. `cost` maps labels to the cost of getting such a row wrong, and rows
    of equal `groups` are resampled together.

    >>> Predictions([1, 0, 1, 0], y_score=[0.9, 0.7, 0.6, 0.1]).metric("roc_auc")
    0.75
    """

    labels: Array

    def __init__(
        self,
        y_true: ArrayLike,
        y_pred: ArrayLike | None = None,
        *,
        y_score: ArrayLike | None = None,
        y_proba: ArrayLike | None = None,
        labels: ArrayLike | None = None,
        pos_label: object = None,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
        cost: Mapping[Any, float] | None = None,
    ) -> None:
        truth = _labels(y_true, "y_true")
        predicted = None if y_pred is None else _labels(y_pred, "y_pred")
        if labels is not None:
            self.labels = _labels(labels, "labels")
            if len(np.unique(self.labels)) < len(self.labels):
                raise ValueError("labels lists a label twice")
        elif predicted is None:
            self.labels = np.unique(truth)
        else:
            self.labels = np.union1d(np.unique(truth), np.unique(predicted))
        self._positive = None if pos_label is None else self._code(pos_label, "pos_label")
        costs = [1.0] * len(self.labels)
        for label, amount in (cost or {}).items():
            costs[self._code(label, "cost")] = amount
        self._native = _native.Predictions(
            (len(self.labels), self._positive, costs if cost else None),
            self._codes(truth, "y_true"),
            (
                None if predicted is None else self._codes(predicted, "y_pred"),
                None if y_score is None else self._scores(y_score),
                None if y_proba is None else self._probabilities(y_proba),
            ),
            None if sample_weight is None else packed(np.ravel(sample_weight), np.float64),
            None if groups is None else _group_codes(groups),
        )

    def metric(self, name: str) -> float | None:
        """The metric with this key, such as "f1" or "roc_auc", or None where it is undefined."""
        return self._native.metric(name)

    def confusion_matrix(self) -> Array:
        """The weight of the rows of each true class (down) and predicted class (across)."""
        matrix = self._native.confusion()
        if not matrix:
            raise ValueError("a confusion matrix needs y_pred")
        return np.array(matrix)

    def curves(self, bins: int = 10) -> dict[str, dict[Any, dict[str, Array]]]:
        """The "roc", "precision_recall" and "calibration" curves, each by label, with a point at
        every distinct score. Calibration of each row's likeliest class is under None."""
        if not 1 <= bins <= 10_000:
            raise ValueError(f"bins must be from 1 to 10,000, not {bins}")
        curves: dict[str, dict[Any, Any]] = {"roc": {}, "precision_recall": {}, "calibration": {}}
        labels = self.labels.tolist()
        for kind, code, arrays in self._native.curves(bins):
            curves[kind][None if code is None else labels[code]] = arrays
        return curves

    def best_threshold(self, goal: Literal["f1", "cost"]) -> float | None:
        """The probability or score from which to predict the positive class of two, for the highest
        F1 or the least cost. Choose it on validation rows, never on test rows."""
        if goal not in ("f1", "cost"):
            raise ValueError(f"the goal is 'f1' or 'cost', not {goal!r}")
        return self._native.best_threshold(goal == "f1")

    def _codes(self, values: Array, name: str) -> Array:
        if _is_text(values) != _is_text(self.labels):
            raise ValueError(f"{name} and the other labels mix text with numbers")
        order = np.argsort(self.labels).astype(np.uint32)
        codes: Array = order.take(self.labels[order].searchsorted(values), mode="clip")
        unknown = self.labels[codes] != values
        if unknown.any():
            label, known = values[unknown].tolist()[0], self.labels[:20].tolist()
            raise ValueError(f"{name} has the label {label!r}, which is not among {known}")
        return codes

    def _code(self, label: object, name: str) -> int:
        return int(self._codes(np.array([label]), name)[0])

    def _columns(self, values: ArrayLike, name: str) -> Array:
        """One column as a vector, or else a column for each class."""
        array, classes = np.asarray(values, np.float64), len(self.labels)
        if array.ndim == 2 and array.shape[1] == classes:
            return array
        if classes <= 2 and array.size == len(np.atleast_1d(array)):
            return array.ravel()
        raise ValueError(f"{name} needs a column for each of {classes} labels, not {array.shape}")

    def _scores(self, values: ArrayLike) -> Array:
        scores = self._columns(values, "y_score")
        if len(self.labels) == 2 and scores.ndim == 2:
            scores = scores[:, 1] - scores[:, 0]
        elif len(self.labels) == 2 and self._positive == 0:
            scores = -scores
        return packed(scores).ravel()

    def _probabilities(self, values: ArrayLike) -> Array:
        shares = self._columns(values, "y_proba")
        if len(self.labels) == 2 and shares.ndim == 1:
            pair = [shares, 1 - shares] if self._positive == 0 else [1 - shares, shares]
            shares = np.column_stack(pair)
        if shares.ndim == 1 or not np.allclose(shares.sum(axis=1), 1, atol=0.02):
            raise ValueError("each row of y_proba must sum to 1; if a class is absent, give labels")
        return packed(shares).ravel()


def evaluate(
    predictions: Predictions | Sequence[Predictions],
    *,
    training_rows: float | None = None,
    random_state: Any = 0,
) -> dict[str, Any]:
    """Every metric with its 95% interval and baseline: the command line's `evaluation` object.

    Give the predictions for one test set, or those for each split together with the mean number of
    distinct rows that a split trains on. Classes appear as their positions in `labels`.
    """
    splits = [predictions] if isinstance(predictions, Predictions) else list(predictions)
    if len(splits) > 1 and training_rows is None:
        raise ValueError("the intervals of several splits need training_rows")
    if not all(np.array_equal(split.labels, splits[0].labels) for split in splits):
        raise ValueError("the splits have different labels; give each the same `labels`")
    natives = [split._native for split in splits]
    return _parsed(_native.evaluate(natives, training_rows or 1, _control(random_state)))


def mcnemar(first: Predictions, second: Predictions) -> dict[str, Any]:
    """McNemar's exact test of two accuracies on the same rows.

    Like every test here it is two-sided, and returns `name`, `difference` (the first less the
    second), `statistic`, `p_value`, and the difference's 95% interval as `low` and `high`.
    """
    return _paired("mcnemar", "accuracy", first, second, 0)


def delong(first: Predictions, second: Predictions) -> dict[str, Any]:
    """DeLong's test of two AUCs on the same rows."""
    return _paired("delong", "roc_auc", first, second, 0)


def paired_bootstrap(
    first: Predictions, second: Predictions, metric: str = "accuracy", *, random_state: Any = 0
) -> dict[str, Any]:
    """The paired bootstrap of any metric on the same rows, which may have weights and groups."""
    return _paired("bootstrap", metric, first, second, random_state)


def corrected_t_test(differences: ArrayLike, test_to_training: float) -> dict[str, Any]:
    """Nadeau and Bengio's corrected resampled t-test, from the difference on each split and the
    ratio of a split's test rows to its training rows: 1/4 for five folds."""
    return _parsed(_native.corrected_t_test(np.ravel(differences).tolist(), test_to_training))


def five_by_two(differences: ArrayLike) -> dict[str, Any]:
    """Dietterich's 5×2 test, from the differences on the two folds of each of five shuffles."""
    if np.shape(differences) not in ((5, 2), (10,)):
        raise ValueError(f"the test needs 5 × 2 differences, not {np.shape(differences)}")
    return _parsed(_native.five_by_two(np.reshape(differences, (5, 2)).tolist()))


def holm(p_values: ArrayLike) -> Array:
    """Holm's correction: the p-values, in their order, allowing for there being several."""
    values = np.asarray(p_values, np.float64).ravel()
    if not ((values >= 0) & (values <= 1)).all():
        raise ValueError("p-values must lie between 0 and 1")
    return np.array(_native.holm(values.tolist()))


def _paired(
    test: str, metric: str, first: Predictions, second: Predictions, random_state: Any
) -> dict[str, Any]:
    control = _control(random_state)
    return _parsed(_native.paired_test(test, metric, first._native, second._native, control))


def _control(random_state: Any) -> Control:
    return thread_count(None), None, seed_from(random_state), None


def _parsed(text: str) -> dict[str, Any]:
    return dict(json.loads(text))


def _labels(values: ArrayLike, name: str) -> Array:
    array = np.asarray(values)
    if array.ndim == 2 and array.shape[1] == 1:
        array = array[:, 0]
    if array.ndim != 1 or array.size == 0:
        raise ValueError(f"{name} needs one label for each row, not the shape {array.shape}")
    if array.dtype == object:
        items = array.tolist()
        array = np.array(items)
        is_mixed = _is_text(array) and not all(isinstance(v, str) for v in items)
        if array.dtype == object or is_mixed:
            raise ValueError(f"{name} has a missing label, or mixes text with numbers")
    if array.dtype.kind == "f" and not (np.isfinite(array) & (np.trunc(array) == array)).all():
        raise ValueError(f"{name} has fractions or missing values; scores belong in y_score")
    return array


def _is_text(values: Array) -> bool:
    return values.dtype.kind in "UST"


def _group_codes(groups: ArrayLike) -> Array:
    return packed(np.unique(np.ravel(groups), return_inverse=True)[1], np.uint32)
