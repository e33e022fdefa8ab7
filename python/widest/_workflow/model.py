"""A model that reads tables."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Callable
from functools import cached_property
from types import SimpleNamespace
from typing import Any, Concatenate, Generic, NoReturn, ParamSpec, Self, Unpack

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.utils import ClassifierTags, InputTags, Tags, TargetTags

from .. import _native
from .._inputs import Array
from .._model import lazy, warn
from . import options as keywords
from .options import EvaluateOptions, ExplainOptions, FilePath, PredictOptions
from .pipeline import as_pipeline
from .results import Assessment, Measurement, StoredModel, reported
from .tables import to_table, typed_labels

Parameters = ParamSpec("Parameters")
Columns = dict[str, Array]


class Explanation(SimpleNamespace):
    """Shapley values, with the keys of `widest explain --json` as attributes. `contributions` has a
    row for each row and a column for each of `columns`. A row and `base` add up to its answer."""

    def __repr__(self) -> str:
        return str(self._text)


class _NoProbabilities(AttributeError, ValueError):
    """An AttributeError for `hasattr`, by which scikit-learn chooses a method, and a ValueError
    for programs that call `predict_proba` and catch that."""


class _if_it_has_probabilities(Generic[Parameters]):
    """Like scikit-learn's `available_if`, which can raise nothing but an AttributeError."""

    def __init__(self, method: Callable[Concatenate[Any, Parameters], Array]) -> None:
        self._method = method

    def __get__(self, model: TableModel | None, owner: type) -> Callable[Parameters, Array]:
        if model is not None and not model._has_probabilities:
            raise _NoProbabilities(f"this {model.name} has no probabilities: use decision_function")
        return self._method.__get__(model, owner)  # type: ignore[no-any-return]


class TableModel(ClassifierMixin, StoredModel, Measurement):
    """A fitted model with its columns, preparation, labels, decision rule and evaluation.

    It takes a frame, an array, a file's path or rows as dicts, and matches columns by name.
    `classes_` has its labels. It serves wherever a fitted scikit-learn classifier does.
    """

    classes_: Array
    _engine: _native.TableModel
    _predict_options = PredictOptions

    def __init__(
        self,
        native: _native.TableModel,
        findings: _native.Findings | None = None,
        call: str | None = None,
    ) -> None:
        names, kind = native.labels()
        super().__init__(findings or native.inspect(), call, kind)
        self._engine = native
        self.classes_ = typed_labels(names, kind)

    evaluation: dict[str, Any] | None = reported(
        "evaluation",
        "The metrics with their intervals and baselines, from rows that tuning never saw.",
    )

    def predict(self, data: Any, **options: Unpack[PredictOptions]) -> Array:
        """The label of each row. `threshold` replaces the stored one, and `strict` makes
        drift, or a category that training never saw, an error."""
        return self.classes_.take(self._answers(data, options)[0])

    @_if_it_has_probabilities
    def predict_proba(self, data: Any, **options: Unpack[PredictOptions]) -> Array:
        """The probability of each class, in the order of `classes_`, if the model has them."""
        return np.asarray(self._answers(data, options)[2])

    @lazy
    def _has_probabilities(self) -> bool:
        settings = {k: v for k, v in self.inspect()["parameters"].items() if k == "probability"}
        return _native.Learner(self.name, settings).has_probabilities()

    def decision_function(self, data: Any, **options: Unpack[PredictOptions]) -> Array:
        """A score for each class, or with two classes one score, positive for the second."""
        scores = self._answers(data, options)[1]
        return scores.ravel() if scores.shape[1] == 1 else scores

    def neighbors(
        self, data: Any, n_neighbors: int | None = None, **options: Unpack[PredictOptions]
    ) -> dict[str, Array]:
        """For a knn model, each row's nearest training rows: by default as many as vote.

        `row` (from 0, in the training table), `class` and `distance` each have a row for each row
        of `data`, with the nearest first. Distances are between prepared features.
        """
        if n_neighbors is not None and n_neighbors < 1:
            raise ValueError(f"n_neighbors must be 1 or more, not {n_neighbors}")
        distances, rows, codes = self._ask("neighbors", PredictOptions, data, options, n_neighbors)
        classes = self.classes_.take(codes)
        return {"row": rows.view(np.intp), "class": classes, "distance": distances}

    def evaluate(
        self, data: Any, target: Any = None, **options: Unpack[EvaluateOptions]
    ) -> Assessment:
        """Measures the model on labelled rows. `target` is the labels, or their column if its name
        is not the one from training."""
        chosen = keywords.engine_options(options, EvaluateOptions, data) | {"insights": True}
        labelled = keywords.with_labels(data, target, chosen)
        # The schema does not know that a newly named column of weights holds numbers.
        is_file = isinstance(data, str | os.PathLike)
        schema = None if "weight" in chosen and is_file else self._schema
        wanted = [chosen.get("target", self._facts["target"]), *keywords.named_columns(chosen)]
        if schema is None:
            wanted += [column["name"] for column in self._facts["columns"]]
        table = to_table(labelled, options, self._facts["target"], schema, wanted, unescape=True)
        with keywords.control("evaluate", options) as control:
            findings = self._engine.evaluate(table, chosen, control)
        call = keywords.spelled_call("model.evaluate", data, target=target, **options)
        return Assessment(findings, call, self._label_kind)._deliver(options)

    def explain(self, data: Any, **options: Unpack[ExplainOptions]) -> Explanation:
        """Each column's Shapley value in each row's answer, and what drives the answers.

        They concern the class `positive`: by default the model's, or among many classes each row's
        predicted one. `background` rows replace the model's summary of its training rows."""
        facts, values, text = self._ask("explain", ExplainOptions, data, options)
        return Explanation(**json.loads(facts) | {"contributions": values}, _text=text)

    def reasons(self, data: Any, count: int = 3, **options: Unpack[ExplainOptions]) -> Columns:
        """Each row's largest contributions, as columns for a frame: `reason_1`, `reason_1_value`,
        `reason_1_contribution` and so on."""
        by_row = self._ask("reasons", ExplainOptions, data, options, count)
        return {
            f"reason_{rank}{part}": np.array([reason[at] for reason in reasons])
            for rank, reasons in enumerate(zip(*by_row, strict=True), 1)
            for at, part in enumerate(["", "_value", "_contribution"])
        }

    def top(self, data: Any, count: int, **options: Unpack[PredictOptions]) -> Array:
        """The positions of the `count` rows likeliest to be of the class `positive`, in order."""
        return np.array(self._ask("top", PredictOptions, data, options, count), np.intp)

    def rules(self, max_depth: int | None = None) -> str:
        """A decision tree's rules as an outline to print, down to `max_depth`."""
        return self._engine.rules(max_depth)

    def export(self, path: FilePath, format: str = "onnx") -> None:
        """Writes the model as "onnx" or for "libsvm", as `widest export` does."""
        writers = {"onnx": self._engine.export_onnx, "libsvm": self._engine.export_libsvm}
        if format not in writers:
            raise ValueError(f"format cannot be {format!r}; it takes 'onnx' or 'libsvm'")
        warn(writers[format](path), stacklevel=2)

    def to_sklearn(self) -> Any:
        """An SVM or a linear model as a fitted scikit-learn pipeline: this model's preparation,
        and then scikit-learn's own estimator."""
        return as_pipeline(self)

    @lazy
    def _inputs(self) -> list[str]:
        """The columns that are read to predict. Sparse rows and kernel matrices have none."""
        columns = self._facts["columns"]
        # Their summary ends with one entry that stands for all the features.
        if re.match(r"indices \d+ to |against [\d,]+ row", columns[-1]["detail"]):
            return []
        return [c["name"] for c in columns if c["kind"] not in ("target", "weight", "group")]

    @property
    def n_features_in_(self) -> int:
        """The number of columns in training, without the target, the weights and the groups."""
        return len(self._inputs) or int(self._facts["features"])

    @cached_property  # SHAP sets it on a copy of the model.
    def feature_names_in_(self) -> Array:
        """The names of those columns, if they had any."""
        if all(re.fullmatch(r"column\d+", name) for name in self._inputs):
            raise AttributeError("the model was trained on columns without names")
        return np.array(self._inputs, object)

    def fit(self, X: Any, y: Any = None, **params: Any) -> NoReturn:
        """Refuses: to keep the model would let cross-validation test it on its training rows."""
        raise TypeError(
            "a TableModel is fitted for good: use widest.TableClassifier to train on other rows, "
            "or sklearn.frozen.FrozenEstimator(model) to keep this one as it is"
        )

    def __sklearn_clone__(self) -> Self:
        return self

    def __sklearn_tags__(self) -> Tags:
        inputs = InputTags(allow_nan=True, categorical=True, string=True, sparse=True)
        return Tags("classifier", TargetTags(True), None, ClassifierTags(), input_tags=inputs)

    def __reduce__(self) -> tuple[Any, ...]:
        return restore, (self._engine.to_bytes(),)


def restore(stored: bytes) -> TableModel:
    """Pickles name this function, so it keeps its name, module and argument."""
    return TableModel(_native.TableModel.from_bytes(stored))
