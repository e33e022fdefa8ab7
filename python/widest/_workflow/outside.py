"""scikit-learn estimators in a comparison."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, Unpack

import narwhals.stable.v2 as nw
import numpy as np
import scipy.sparse
from sklearn.base import BaseEstimator, clone
from sklearn.compose import ColumnTransformer
from sklearn.pipeline import Pipeline
from sklearn.utils import _safe_indexing, get_tags

from .. import _native
from .._inputs import Array, Exported, imported, packed
from .._model import warn
from .._search.scorers import finite
from .options import RunOptions, engine_options
from .tables import as_frame, to_table, typed_labels


def reads_frames(estimator: Any) -> bool:
    """Whether it picks or encodes columns itself, and so wants them as they were given."""
    parts = [estimator, *estimator.get_params().values()]
    return any(
        isinstance(part, ColumnTransformer)
        or (isinstance(part, BaseEstimator) and get_tags(part).input_tags.categorical)
        for part in parts
    )


class Material:
    """The labels of a comparison, and on request its labelled rows as one raw frame."""

    def __init__(
        self, given: Sequence[Any], tables: _native.Tables, keywords: dict[str, Any]
    ) -> None:
        (self.names, self.kind), self._apart, self.rows = _native.outline(tables, keywords)
        self._given = [data for data in given if data is not None]
        self.labels = typed_labels(self.names, self.kind)

    def raw(self) -> Any:
        frames = [self.features_of(data) for data in self._given]
        pieces = [f[rows][frames[0].columns] for f, rows in zip(frames, self.rows, strict=True)]
        return nw.concat(pieces).to_native()

    def features_of(self, data: Any) -> nw.DataFrame[Any]:
        frame = as_frame(data[0] if isinstance(data, tuple) else data)
        if frame is None:
            raise TypeError("an estimator that picks or encodes columns needs the data as a frame")
        return frame[[name for name in frame.columns if str(name) not in self._apart]]


class Outsider:
    """Fits an estimator on a fold, and answers as the engine's own models do."""

    def __init__(self, estimator: Any, material: Material) -> None:
        self._estimator, self._material = clone(estimator), material
        self._raw = material.raw() if reads_frames(estimator) else None

    def __call__(
        self, training: _native.Examples, queries: Exported, split: tuple[Array, Array]
    ) -> tuple[Array, Array | None, Array | None]:
        model = self.fitted(training, split[0])
        return self._answers(model, self._rows(queries, split[1]))

    def _answers(self, model: Any, X: Any) -> tuple[Array, Array | None, Array | None]:
        count = len(self._material.labels)
        present = self._codes(model.classes_)
        scores = probabilities = None
        if hasattr(model, "predict_proba"):
            probabilities = _spread(model.predict_proba(X), present, count, 0)
        if hasattr(model, "decision_function"):
            scores = np.asarray(model.decision_function(X), np.float64)
            if scores.ndim == 1:
                scores = np.column_stack([-scores, scores]) / 2
            by_class = scores.shape[1] == len(present)
            scores = _spread(scores, present, count, -np.inf) if by_class else None
        if scores is None and probabilities is not None:
            with np.errstate(divide="ignore"):
                scores = np.maximum(np.log(probabilities), np.log(np.finfo(np.float64).tiny))
        if scores is not None and count == 2:
            scores = np.diff(finite(scores))
        flat = [None if part is None else packed(part).ravel() for part in (scores, probabilities)]
        return self._codes(model.predict(X)), flat[0], flat[1]

    def fitted(self, training: _native.Examples, rows: Array) -> Any:
        features, codes, _, weights = training
        model = clone(self._estimator)
        arguments = {} if weights is None else {_weight_argument(model): weights}
        return model.fit(self._rows(features, rows), self._material.labels[codes], **arguments)

    def _rows(self, features: Exported, rows: Array) -> Any:
        if self._raw is not None:
            return _safe_indexing(self._raw, rows.astype(np.intp))
        return self.prepared(features)

    def prepared(self, features: Exported) -> Any:
        X = imported(features)
        wants_dense = scipy.sparse.issparse(X) and not get_tags(self._estimator).input_tags.sparse
        return X.toarray() if wants_dense else X

    def _codes(self, labels: Any) -> Array:
        known = {label: code for code, label in enumerate(self._material.labels.tolist())}
        return np.array([known[label] for label in np.ravel(labels).tolist()], np.uint32)

    def refitted(
        self, name: str, table: _native.Table, encoder: _native.Encoder, rule: _native.Rule
    ) -> OutsideModel:
        model = self.fitted(encoder.examples(table), np.arange(len(self._material.rows[0])))

        def decide(X: Any) -> Array:
            said = self._answers(model, X)
            return self._material.labels[rule.decide(said, len(said[0]))]

        def read(data: Any, options: Mapping[str, Any]) -> Any:
            engine_options(options, RunOptions, data)
            if self._raw is not None:
                columns = nw.from_native(self._raw, eager_only=True).columns
                return self._material.features_of(data)[columns].to_native()
            features, notes = encoder.features(to_table(data, options))
            if not options.get("quiet"):
                warn(notes, stacklevel=4)
            return self.prepared(features)

        return OutsideModel(name, model, read, decide)


class OutsideModel:
    """A scikit-learn estimator that won a comparison, refitted on all rows as `estimator`. It
    predicts from raw tables, with the preparation and the decision rule that it was measured under.
    """

    name: str
    estimator: Any
    classes_: Array

    def __init__(self, name: str, estimator: Any, read: Any, decide: Any) -> None:
        self.name, self.estimator, self.classes_ = name, estimator, estimator.classes_
        self._read, self._decide = read, decide

    def predict(self, data: Any, **options: Unpack[RunOptions]) -> Any:
        """The label of each row."""
        return self._decide(self._read(data, options))

    def predict_proba(self, data: Any, **options: Unpack[RunOptions]) -> Any:
        """The probability of each class, in the order of `classes_`."""
        return self.estimator.predict_proba(self._read(data, options))

    def __repr__(self) -> str:
        return f"<OutsideModel {self.estimator!r}>"


def _spread(columns: Any, present: Array, count: int, absent: float) -> Array:
    spread = np.full((len(columns), count), absent, np.float64)
    spread[:, present] = columns
    return spread


def _weight_argument(model: Any) -> str:
    if isinstance(model, Pipeline):
        name, last = model.steps[-1]
        return f"{name}__{_weight_argument(last)}"
    return "sample_weight"
