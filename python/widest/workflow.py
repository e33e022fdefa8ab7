"""From a raw table to a tuned and measured model, as on the command line."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import field
from typing import Any, Self, Unpack

import numpy as np
import scipy.sparse
from sklearn.base import ClassifierMixin
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from . import _native
from ._base import Durable
from ._inputs import Answers, Array, encoded_classes
from ._parameters import with_parameters
from ._search.workers import dispatcher
from ._workflow import options as keywords
from ._workflow.clustering import ClusterModel, cluster
from ._workflow.columns import GivenColumn, to_labels
from ._workflow.comparison import Comparison, compare
from ._workflow.model import Explanation, TableModel
from ._workflow.options import FilePath, ScoreOptions, TrainOptions
from ._workflow.outside import OutsideModel
from ._workflow.results import Assessment, Scorecard
from ._workflow.tables import column_name, read_keywords, to_columns, to_table

__all__ = [
    "Assessment",
    "ClusterModel",
    "Comparison",
    "Explanation",
    "OutsideModel",
    "Scorecard",
    "TableClassifier",
    "TableModel",
    "cluster",
    "compare",
    "load",
    "score",
    "train",
]


def train(
    data: Any, target: Any = None, *, model: str = "svm", **options: Unpack[TrainOptions]
) -> TableModel:
    """Prepares, tunes, measures on rows that tuning never saw, and refits on all rows.

    `data` is a pandas or Polars frame, a dict of columns, an array, a sparse matrix or a file's
    path. `target` names the column of labels, or is the labels themselves. The keywords are the
    options of `widest train`:

        train(frame, "Churn", cost={"Yes": 5}, set={"C": [1, 10]}, evaluate="cv", folds=10)

    `model="auto"` finds the best model. `cv` takes any scikit-learn splitter, to measure on.
    `test` and `validation` are given like `data`, or as a pair of features and labels. `verbose`
    shows progress. With `quiet`, warnings are not issued, and are only in the result. Under
    a joblib back end such as Dask's, the search and the estimate run on its workers.
    """
    chosen = keywords.engine_options(options, TrainOptions, data)
    (recipe,) = keywords.recipes([model], options.get("set"))
    # A report's importances take further fits, which would double the time of an unmeasured blend.
    is_spared = str(recipe).startswith("auto") and options.get("evaluate") == "none"
    chosen["insights"] = not is_spared or bool(options.get("report") or options.get("plots"))
    tables = keywords.tables(data, target, options, chosen)
    workers = dispatcher(options.get("threads") or None)
    with keywords.control("train", options) as control:
        native, findings = _native.train(tables, recipe, chosen, control, workers)
    call = keywords.spelled_call("widest.train", data, target=target, model=model, **options)
    return TableModel(native, findings, call)._saved(options)._deliver(options)


def load(path: FilePath) -> TableModel | ClusterModel:
    """Reads a model file of `train` or `cluster`. It runs no code from the file."""
    native = _native.load(path)
    return TableModel(native) if isinstance(native, _native.TableModel) else ClusterModel(native)


def score(
    data: Any,
    truth: str,
    *,
    predicted: str | Sequence[str] = (),
    score: str | Sequence[str] = (),
    **options: Unpack[ScoreOptions],
) -> Scorecard:
    """Measures any system's predictions, and tests the differences between several.

    `truth`, `predicted` and `score` name columns of `data`: the last two one for each system. A
    system with a score for each class, such as `p_cat` and `p_dog`, is named by the prefix, `p`.
    """
    chosen = keywords.engine_options(options, ScoreOptions, data)
    systems = keywords.column_names(data, predicted), keywords.column_names(data, score)
    columns = column_name(data, truth), *systems
    wanted = [columns[0], *columns[1], *columns[2], *keywords.named_columns(chosen)]
    table = to_table(data, options, wanted=wanted, unescape=True)
    with keywords.control("score", options) as control:
        findings = _native.score(table, columns, chosen, control)
    named = {"truth": truth, "predicted": columns[1] or None, "score": columns[2] or None}
    call = keywords.spelled_call("widest.score", data, **named, **options)
    return Scorecard(findings, call)._deliver(options)


# Names for the columns that `fit` adds, which no frame is likely to have.
_WEIGHT, _GROUP = "(weight)", "(group)"


@with_parameters
class TableClassifier(ClassifierMixin, Durable):
    """`train` as a clonable estimator for raw frames: it prepares, tunes and fits.

    The parameters are `train`'s keywords. It measures nothing unless `evaluate` asks, since
    whatever cross-validates it does that. After `fit`, `model_` is the `TableModel` and
    `best_params_` its parameters.
    """

    _takes = ("allow_nan", "categorical", "string", "sparse")

    classes_: Array = field(init=False)
    model_: TableModel = field(init=False)
    best_params_: dict[str, Any] = field(init=False)

    model: str = field(default="svm", kw_only=False)
    set: Mapping[str, object] | None = None
    ignore: str | Sequence[str] | None = None
    categorical: str | Sequence[str] | None = None
    numeric: str | Sequence[str] | None = None
    date: str | Sequence[str] | None = None
    text: str | Sequence[str] | None = None
    date_order: str | None = None
    max_categories: int | None = None
    scale: str = "auto"
    lift: str | None = None
    metric: str | None = None
    positive: object = None
    cost: Mapping[Any, float] | None = None
    threshold: float | str | None = None
    folds: int | None = None
    evaluate: str = "none"
    strict: bool = False
    random_state: Any = 0
    n_jobs: int | None = None
    memory: float | str | None = None
    verbose: bool = False
    search: str = "auto"
    time_limit: float | None = None
    missing: str | Sequence[str | float] | None = None
    derive: str | None = None
    time: str | None = None

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Tunes and fits. Rows of equal `groups` stay on one side of every inner split."""
        classes, codes = encoded_classes(y)
        options = self.get_params(deep=False)
        (recipe,) = keywords.recipes([options.pop("model")], self.set)
        options |= {"seed": options.pop("random_state"), "threads": options.pop("n_jobs")}
        chosen = keywords.engine_options(options, TrainOptions, X)
        labels = classes[codes]
        if scipy.sparse.issparse(X):
            if sample_weight is not None or groups is not None:
                raise ValueError("weights and groups are columns, which sparse rows cannot have")
            table, names, named = to_table((X, labels), {}), [""] * X.shape[1], False
        else:
            columns, named = to_columns(X)
            names = [str(column.name) for column in columns]
            target = getattr(y, "name", None)
            if not isinstance(target, str) or target in ("", *names):
                target = "(target)"
            added = {"weight": (_WEIGHT, sample_weight), "group": (_GROUP, groups)}
            for role, (name, values) in (added | {"target": (target, labels)}).items():
                if values is not None:
                    columns.append(to_labels(name, values))
                    chosen[role] = name
            table = _native.Table.of_columns(columns, True, read_keywords(options))
            table = to_table(table, options)
        tables, workers = (table, None, None), dispatcher(self.n_jobs or None)
        with keywords.control(type(self).__name__, options) as control:
            model = TableModel(*_native.train(tables, recipe, chosen, control, workers))

        self._order = _positions(classes, model.classes_)
        self.classes_, self.model_, self.best_params_ = classes, model, model.best
        self.n_features_in_ = len(names)
        self.__dict__.pop("feature_names_in_", None)
        if named:
            self.feature_names_in_ = np.array(names, object)
        model._deliver({})
        return self

    def predict(self, X: Any) -> Array:
        """The class of each row."""
        codes = self._answers(X)[0]
        return self.classes_.take(self._order.argsort().take(codes))

    def _has_probabilities(self) -> bool:
        recipe = keywords.recipes([self.model], self.set)[0]
        name, *settings = str(recipe).split(":")
        if recipe.has("probability"):
            return "probability=false" not in settings
        return _native.Learner(name, {}).has_probabilities()

    @available_if(_has_probabilities)
    def predict_proba(self, X: Any) -> Array:
        """The probability of each class, in the order of `classes_`."""
        return np.asarray(self._answers(X)[2])[:, self._order]

    def decision_function(self, X: Any) -> Array:
        """A score for each class, or with two classes one score, positive for the second."""
        scores = self._answers(X)[1]
        if scores.shape[1] == 1:
            return scores.ravel() if self._order[0] == 0 else -scores.ravel()
        return scores[:, self._order]

    def _answers(self, X: Any) -> Answers:
        check_is_fitted(self)
        if not scipy.sparse.issparse(X):
            columns, named = to_columns(X, self.model_._schema.is_format_1())
            if not (named and hasattr(self, "feature_names_in_")):
                columns = self._by_position(columns)
            X = _native.Table.of_columns(columns, True, read_keywords({}))
        options = {"strict": self.strict, "threads": self.n_jobs, "memory": self.memory}
        return self.model_._answers(X, options | {"date_order": self.date_order})

    def _by_position(self, columns: list[GivenColumn]) -> list[GivenColumn]:
        found, expected = len(columns), self.n_features_in_
        if found != expected:
            raise ValueError(
                f"X has {found} features, but TableClassifier is expecting {expected} features"
                " as input."
            )
        names = getattr(self, "feature_names_in_", [f"column{at + 1}" for at in range(found)])
        names = self.model_.feature_names_in_ if names is None else names  # SHAP blanks ours.
        return [column._replace(name=name) for name, column in zip(names, columns, strict=True)]


def _positions(classes: Array, engines: Array) -> Array:
    """Where each class is among the engine's, which sorts "9" before "10" and trims spaces."""
    known = {label: code for code, label in enumerate(engines.tolist())}
    labels = [label.strip() if isinstance(label, str) else label for label in classes.tolist()]
    if len(known) != len(labels) or any(label not in known for label in labels):
        raise ValueError(
            f"the labels {classes.tolist()} read as {engines.tolist()} in a table, which trims "
            "spaces, and leaves out blanks and the words in `missing`; rename them"
        )
    return np.array([known[label] for label in labels])
