"""What all estimators share.

A new model is a subclass under `@catalog_model`, with its parameters as fields and its `fitted`
attributes. The parameters that the catalog also has go to the engine, which checks them; `n_jobs`,
`verbose` and `random_state` work by being there.
"""

import inspect
from collections.abc import Hashable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import field, replace
from functools import cache
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.exceptions import NotFittedError
from sklearn.utils.metaestimators import available_if

from . import _inputs, _native, _resources
from ._inputs import Answers, Array, Control, Labels, Notes, Rows
from ._model import Model, warn
from ._parameters import with_parameters
from ._progress import progress


class Durable(BaseEstimator):
    """An estimator whose pickles later releases can read."""

    # The input tags that are true of it.
    _takes: ClassVar[tuple[str, ...]] = ()

    @classmethod
    @cache
    def _defaults(cls) -> dict[str, Any]:
        return {name: p.default for name, p in inspect.signature(cls).parameters.items()}

    def __setstate__(self, state: dict[str, Any]) -> None:
        # An older pickle lacks the parameters that were added since.
        defaults = {k: v for k, v in self._defaults().items() if v is not inspect.Parameter.empty}
        super().__setstate__(defaults | state)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags = replace(tags.input_tags, **dict.fromkeys(self._takes, True))
        return tags


@with_parameters
class Estimator(Durable):
    """An estimator whose work is done by one of the catalog's models."""

    _model_name: ClassVar[str]
    _takes: ClassVar[tuple[str, ...]] = ("sparse",)
    # The values allowed for those parameters that the engine does not check.
    _choices: ClassVar[tuple[tuple[str, tuple[Any, ...]], ...]] = ()

    n_jobs: int | None = None
    _model: Model = field(init=False)
    n_features_in_: int = field(init=False)

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fits the model. A weight of 2 gives the model that two copies of the row would."""
        with self._undone_on_failure():
            rows = self._training_rows(X)
            target, classes = self._target(y)
            labels = target, classes, _inputs.checked_weights(sample_weight, rows)
            learner = self._learner()
            with progress(type(self).__name__, getattr(self, "verbose", False)) as show:
                model, notes = self._train(learner, rows, labels, self._control(self._seed(), show))
        self._model = Model(model)
        warn(notes, stacklevel=2)
        return self

    @contextmanager
    def _undone_on_failure(self) -> Iterator[None]:
        """A fit that fails or is interrupted leaves the previous one usable."""
        before = vars(self).copy()
        try:
            yield
        except BaseException:
            self.__dict__ = before
            raise

    def _train(
        self, learner: _native.Learner, rows: Rows, labels: Labels, control: Control
    ) -> tuple[_native.Model, Notes]:
        """The engine's model and its warnings."""
        model = learner.fit(rows, labels, control)
        return model, model.warnings()

    def describe(self) -> dict[str, Any]:
        """All that the fitted model tells about itself: figures and arrays, by name."""
        model = self._fitted()
        return model.facts | {name: array.copy() for name, array in model.arrays.items()}

    @classmethod
    @cache
    def _engine_parameters(cls) -> list[str]:
        # A user's subclass may fix some of its parents' parameters, and name only the rest.
        parents = [parent for parent in cls.__mro__ if issubclass(parent, Estimator)]
        named = {name for parent in parents for name in parent._defaults()}
        return [name for name in _native.parameter_names(cls._model_name) if name in named]

    def _settings(self) -> dict[str, Any]:
        """The engine's parameters. A subclass translates those that differ from its own."""
        for name, choices in self._choices:
            if (value := getattr(self, name)) not in choices:
                allowed = ", ".join(map(repr, choices))
                raise ValueError(f"{name} cannot be {value!r}; it takes {allowed}")
        state = vars(self)
        return {name: state[name] for name in self._engine_parameters()}

    def _learner(self) -> _native.Learner:
        return _native.Learner(self._model_name, self._settings())

    def _training_rows(self, X: Any) -> Rows:
        return _inputs.checked_rows(self, X, fitting=True)

    def _query_rows(self, X: Any) -> Rows:
        return _inputs.checked_rows(self, X, fitting=False)

    def _target(self, y: Any) -> tuple[Array | None, int]:
        """The target as the engine takes it, and the number of classes."""
        return None, 0

    def _seed(self) -> int:
        return _resources.seed_from(getattr(self, "random_state", 0))

    def _memory(self) -> int | None:
        return _resources.default_memory()

    def _control(self, seed: int = 0, show: Any = None) -> Control:
        return _resources.thread_count(getattr(self, "n_jobs", None)), self._memory(), seed, show

    def _sweep_group(self) -> Hashable | None:
        """Equal for candidates that read the same rows and run under the same control, and so
        can share a sweep. None for a candidate that a sweep cannot stand in for."""
        state = vars(self)
        if state.get("warm_start"):
            return None
        return self._model_name, state.get("random_state"), state.get("n_jobs")

    def _sweep_answers(self, method: str) -> bool:
        """Whether `_response` can give what the public `method` returns."""
        return hasattr(self, method)

    def _fitted(self) -> Model:
        try:
            return self._model
        except AttributeError:
            name = type(self).__name__
            raise NotFittedError(f"This {name} is not fitted yet: call 'fit' first.") from None

    def _answers(self, X: Any) -> Answers:
        native, rows = self._fitted().native, self._query_rows(X)
        # Counting the allowed threads would be a tenth of one row's time.
        if len(rows) == 2 and len(rows[0]) == 1 and getattr(self, "n_jobs", None) is None:
            return native.predict(rows, (1, self._memory(), 0, None))
        return native.predict(rows, self._control())

    def _response(self, method: str, answers: Answers) -> Array:
        """What the public `method` returns, given the engine's answers: by default, the scores."""
        return answers[1].ravel()

    def __sklearn_is_fitted__(self) -> bool:
        return "_model" in vars(self)


@with_parameters
class Classifier(ClassifierMixin, Estimator):
    """A classifier. `_has_scores` and `_has_probabilities` say which methods it offers."""

    _has_scores = True
    _has_probabilities = False

    class_weight: Mapping[Any, float] | str | None = None
    classes_: Array = field(init=False)

    def predict(self, X: Any) -> Array:
        """The class of each row."""
        return self._response("predict", self._answers(X))

    @available_if(lambda self: self._has_scores)
    def decision_function(self, X: Any) -> Array:
        """A score for each class, or with two classes one score, positive for the second."""
        return self._response("decision_function", self._answers(X))

    @available_if(lambda self: self._has_probabilities)
    def predict_proba(self, X: Any) -> Array:
        """The probability of each class, in the order of `classes_`."""
        return self._response("predict_proba", self._answers(X))

    @available_if(lambda self: self._has_probabilities)
    def predict_log_proba(self, X: Any) -> Array:
        """The logarithm of `predict_proba`."""
        return self._response("predict_log_proba", self._answers(X))

    def _response(self, method: str, answers: Answers) -> Array:
        codes, scores, probabilities = answers
        if method == "predict":
            return self.classes_.take(codes)
        if method == "decision_function":
            return scores.ravel() if scores.shape[1] == 1 else scores
        if probabilities is None:
            raise NotFittedError(
                "predict_proba is not available when fitted with probability=False: fit it again"
            )
        if method == "predict_proba":
            return probabilities
        with np.errstate(divide="ignore"):
            return np.asarray(np.log(probabilities))

    def _target(self, y: Any) -> tuple[Array, int]:
        self.classes_, codes = _inputs.encoded_classes(y)
        if len(self.classes_) == 1:
            raise ValueError("a classifier needs two classes or more, but y has only 1 class")
        return codes, len(self.classes_)

    def _settings(self) -> dict[str, Any]:
        settings = super()._settings()
        weights = settings.get("class_weight")
        if isinstance(weights, Mapping):
            labels = self.classes_.tolist()
            unknown = [label for label in weights if label not in labels]
            # A fold may lack a class, so a spare key is a mistake only if a class has none.
            if unknown and any(label not in weights for label in labels):
                raise ValueError(f"class_weight names {unknown}, but the classes are {labels}")
            settings["class_weight"] = [weights.get(label, 1.0) for label in labels]
        return settings


class Regressor(RegressorMixin, Estimator):
    """A model of one numeric target."""

    def predict(self, X: Any) -> Array:
        """The predicted value of each row."""
        return self._response("predict", self._answers(X))

    def _target(self, y: Any) -> tuple[Array, int]:
        return _inputs.checked_values(y), 0
