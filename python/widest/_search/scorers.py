"""scikit-learn's scorers, applied to a sweep's answers."""

import inspect
from collections.abc import Callable, Hashable, Mapping
from typing import Any

import numpy as np
from sklearn import metrics
from sklearn.base import is_classifier
from sklearn.metrics import check_scoring, get_scorer

from .. import _native
from .._base import Estimator
from .._inputs import Answers, Array
from .folds import Folds
from .trials import Trial

# What `make_scorer` returns. It reads nothing from a model but one method's response.
_TRANSPARENT = type(get_scorer("accuracy"))
_PARTS = ("_score_func", "_kwargs", "_sign", "_response_method")

# The engine's names for scikit-learn's metrics, by the method that they read.
_ENGINE_METRICS = {
    (metrics.accuracy_score, "predict"): "accuracy",
    (metrics.balanced_accuracy_score, "predict"): "balanced_accuracy",
    (metrics.matthews_corrcoef, "predict"): "mcc",
    (metrics.f1_score, "predict"): "f1",
    (metrics.precision_score, "predict"): "precision",
    (metrics.recall_score, "predict"): "recall",
    (metrics.log_loss, "predict_proba"): "log_loss",
    (metrics.roc_auc_score, "decision_function"): "roc_auc",
    (metrics.roc_auc_score, "predict_proba"): "roc_auc",
    (metrics.average_precision_score, "decision_function"): "average_precision",
    (metrics.average_precision_score, "predict_proba"): "average_precision",
}


def engine_score(
    function: Any,
    options: Mapping[str, Any],
    method: str,
    classes: Array,
    truth: Array,
    response: Array,
    weights: Array | None,
) -> float | None:
    """`function(truth, response, **options)` on class codes, without scikit-learn's input checks,
    which take longer than a swept fit. None wherever scikit-learn would warn, fail or have a
    convention of its own, so that it is asked instead."""
    name, count = _ENGINE_METRICS.get((function, method)), len(classes)
    if name in ("f1", "precision", "recall", "average_precision"):
        macro = count > 2 and name in ("f1", "recall") and options.get("pos_label") in (None, 1)
        binary = count == 2 and classes[1] == options.get("pos_label", 1)
        plain = {"macro": macro, "binary": binary}.get(options.get("average", "binary"), False)
        plain = plain and options.keys() <= {"average", "pos_label"}
    else:
        plain = not options and (name != "roc_auc" or count == 2)
    if name is None or not plain:
        return None
    if name not in ("accuracy", "log_loss") and not np.bincount(truth, weights, count).all():
        return None
    methods = "predict", "decision_function", "predict_proba"
    said: Any = tuple(response.ravel() if method == m else None for m in methods)
    return _native.Predictions((count, None, None), truth, said, weights, None).metric(name)


class Scorer:
    """A scorer whose parts are known. `given` is the scorer itself."""

    def __init__(self, given: Any, equivalent: Any) -> None:
        self.given, self._equivalent = given, equivalent
        self._function, self._options, self._sign, methods = (
            getattr(equivalent, part) for part in _PARTS
        )
        self._methods = (methods,) if isinstance(methods, str) else methods
        self._remembered: dict[Hashable, float] = {}

    def takes_weights(self) -> bool:
        return "sample_weight" in inspect.signature(self._function).parameters

    def answerable(self, step: Estimator) -> bool:
        return step._sweep_answers(self._method(step))

    def _method(self, step: Estimator) -> str:
        if len(self._methods) == 1:
            return str(self._methods[0])
        return next((m for m in self._methods if hasattr(step, m)), "predict_proba")

    def __call__(self, trial: Trial, folds: Folds, training: bool, weights: Array | None) -> float:
        train, test = folds.splits[trial.split]
        rows = train if training else test
        weights = None if weights is None else weights[rows]
        extra = {} if weights is None else {"sample_weight": weights}
        if trial.answers is None:
            X = folds.features(trial.model, rows, train)
            return float(self.given(trial.model, X, folds.target(rows), **extra))

        part = slice(len(test), None) if training else slice(len(test))
        codes, scores, probabilities = trial.answers
        chances = None if probabilities is None else probabilities[part]
        answers = codes[part], scores[part], chances
        step, method = trial.model, self._method(trial.model)
        classes = step.__dict__.get("classes_")
        by_codes = method == "predict" and classes is not None
        if trial.target is not None and classes is not None and len(rows):
            response = answers[0] if by_codes else step._response(method, answers)
            asked = self._function, self._options, method, classes
            if (value := engine_score(*asked, trial.target[rows], response, weights)) is not None:
                return float(self._sign * value)

        # Candidates at the edges of a grid often predict exactly alike.
        alike = (trial.split, training, answers[0].tobytes()) if by_codes else None
        if alike in self._remembered:
            return self._remembered[alike]
        replay = _Replay(step, method, answers)
        value = float(self._equivalent(replay, None, folds.target(rows), **extra))
        if alike is not None:
            self._remembered[alike] = value
        return value


class _Replay:
    """Stands in for a fitted model, and gives the response that the sweep got from it."""

    def __init__(self, step: Estimator, method: str, answers: Answers) -> None:
        def respond(X: None) -> Array:
            return finite(step._response(method, answers))

        respond.__name__ = method
        setattr(self, method, respond)
        self.classes_ = step.__dict__.get("classes_")
        self.__sklearn_tags__: Callable[[], Any] = step.__sklearn_tags__


def finite(response: Array) -> Array:
    """A class that training lacked scores −∞, which scikit-learn writes as the least number."""
    if response.ndim < 2:
        return response
    return np.asarray(np.maximum(response, np.finfo(response.dtype).min))


def is_multimetric(scoring: Any) -> bool:
    return isinstance(scoring, list | tuple | set | dict)


def transparent_scorers(estimator: Any, scoring: Any) -> dict[str, Scorer] | None:
    """The scorers by name, or None if one of them needs a fitted model to look at."""
    check_scoring(estimator, scoring)
    if not is_multimetric(scoring):
        scoring = {"score": scoring}
    elif not isinstance(scoring, Mapping):
        scoring = {name: name for name in scoring}
    scorers = {}
    for name, wanted in scoring.items():
        given = equivalent = check_scoring(estimator, wanted)
        if wanted is None:
            equivalent = get_scorer("accuracy" if is_classifier(estimator) else "r2")
        if type(equivalent) is not _TRANSPARENT or not all(hasattr(equivalent, p) for p in _PARTS):
            return None
        scorers[name] = Scorer(given, equivalent)
    return scorers
