"""Random forests and boosted trees, in place of `sklearn.ensemble`."""

from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import field
from numbers import Integral
from typing import Any, Self, TypeAlias

import numpy as np
from scipy.special import softmax
from sklearn.metrics import check_scoring
from sklearn.model_selection import GroupShuffleSplit, StratifiedShuffleSplit
from sklearn.utils import _safe_indexing, check_consistent_length

from . import _inputs, _native
from ._inputs import Array
from ._model import Model, fitted, fitted_fact
from ._parameters import catalog_model
from ._progress import progress
from ._tree_base import ImpurityClassifier, TreeClassifier

__all__ = ["HistGradientBoostingClassifier", "RandomForestClassifier"]

# (X, y, sample_weight), as they were given.
Part: TypeAlias = tuple[Any, Any, Any]

# Above this many rows, `early_stopping="auto"` is on.
_MANY_ROWS = 10_000


@catalog_model("forest")
class RandomForestClassifier(ImpurityClassifier):
    """A random forest, which takes categories and NaN as they are.

    Args:
        n_estimators: The number of trees.
        bootstrap: Whether each tree draws its own rows, with replacement and in proportion to their
            weights.
        max_samples (int or float): The rows that each tree draws, or their share of all.
        oob_score (bool or callable): Whether to predict each training row by the trees that did not
            draw it. A callable `metric(y_true, y_pred)` replaces accuracy in `oob_score_`.
        max_bins: The most bins that a column's numbers are sorted into. None splits exactly.
        class_weight (dict, "balanced" or "balanced_subsample"): Multiplies the weight of each
            class's rows. The last balances each tree's own rows.
    """

    n_estimators: int = field(default=100, kw_only=False)
    max_features: float | str | None = "sqrt"
    bootstrap: bool = True
    max_samples: float | None = None
    oob_score: bool | Callable[[Array, Array], float] = False
    max_bins: int | None = 256
    verbose: bool | int = False

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fits the forest. A row is drawn in proportion to its weight."""
        super().fit(X, y, sample_weight)
        self.__dict__.pop("_own_oob_score", None)
        if callable(self.oob_score):
            shares = self.oob_decision_function_
            left_out, predicted = shares.any(axis=1), self.classes_[shares.argmax(axis=1)]
            self._own_oob_score = self.oob_score(np.ravel(y)[left_out], predicted[left_out])
        return self

    def _settings(self) -> dict[str, Any]:
        return super()._settings() | ({"oob_score": True} if callable(self.oob_score) else {})

    @fitted
    def oob_decision_function_(self) -> Array:
        """Each training row's probabilities, by the trees that did not draw it, or zeros."""
        if "oob_probabilities" not in self._model.arrays:
            raise AttributeError("out-of-bag results need a fit with oob_score=True")
        return self._model.arrays["oob_probabilities"]

    @fitted
    def oob_score_(self) -> float:
        """The accuracy of those probabilities, with rows weighted by `sample_weight`."""
        if not self.oob_decision_function_.any():
            return np.nan
        return float(vars(self).get("_own_oob_score", self._model.facts["oob_score"]))


@catalog_model("boosting")
class HistGradientBoostingClassifier(TreeClassifier):
    """Gradient-boosted trees, which take categories, NaN and sparse rows as they are.

    The defaults are scikit-learn's. `TableClassifier(model="boosting")` chooses better ones.

    Args:
        loss ("log_loss"): The loss that is minimised.
        learning_rate: Multiplies each tree's values.
        max_iter: The most rounds.
        max_leaf_nodes: The most leaves in a tree. The best splits are made first.
        min_samples_leaf: The fewest rows in a leaf.
        l2_regularization: The penalty on the square of each leaf's value.
        max_features: The share of the features that is drawn for each split.
        max_bins: The most bins that a column's numbers are sorted into.
        monotonic_cst (list or dict): For each feature, 1 if the second of two classes may only grow
            likelier with it, -1 if only less likely, and else 0. A dict has them by column name.
        interaction_cst ("pairwise", "no_interactions" or lists of positions): The features that may
            meet on a path from a root to a leaf.
        warm_start: Whether `fit` adds rounds to the previous fit.
        early_stopping ("auto" or bool): Whether to stop once the score stops rising. "auto" means
            above 10,000 rows.
        scoring (str, callable or None): What early stopping watches. None is accuracy, and "loss"
            is much the fastest.
        validation_fraction (float, int or None): The share or the number of the rows that early
            stopping holds out. With None it watches the training rows.
        n_iter_no_change: The rounds without progress after which to stop.
        tol: The least rise in the score that counts as progress.
        subsample: The share of the rows that is drawn to choose each round's splits.
        extra_trees: Whether a split tries one random edge of each feature, and not all.
        shared_trees: Whether one tree in each round serves all classes, in place of one for each.
        category_penalty: How much of the gain that chance gives a column of many categories is held
            against it.
    """

    _choices = (("loss", ("log_loss",)),)
    _has_scores = True

    loss: str = field(default="log_loss", kw_only=False)
    learning_rate: float = 0.1
    max_iter: int = 100
    max_leaf_nodes: int | None = 31
    min_samples_leaf: int = 20
    l2_regularization: float = 0.0
    max_features: float = 1.0
    max_bins: int = 255
    monotonic_cst: Any = None
    interaction_cst: Any = None
    warm_start: bool = False
    early_stopping: bool | str = "auto"
    scoring: str | Callable[..., float] | None = "loss"
    validation_fraction: float | None = 0.1
    n_iter_no_change: int = 10
    tol: float = 1e-7
    verbose: bool | int = 0
    subsample: float = 1.0
    extra_trees: bool = False
    shared_trees: bool = False
    category_penalty: float = 0.0

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        X_val: Any = None,
        y_val: Any = None,
        sample_weight_val: Any = None,
        groups: Any = None,
    ) -> Self:
        """Fits the trees. Early stopping watches `X_val` if it is given. Otherwise it holds out
        some of the rows, and then keeps each of the `groups` on one side."""
        if (X_val is None) != (y_val is None):
            raise ValueError("X_val and y_val must be given together")
        if X_val is not None and not self.early_stopping:
            raise ValueError("X_val and y_val are for early stopping, but early_stopping is False")
        if groups is not None:
            check_consistent_length(X, groups)
        validation = None if X_val is None else (X_val, y_val, sample_weight_val)
        with self._undone_on_failure():
            self._fit((X, y, sample_weight), validation, groups)
        return self

    def _fit(self, training: Part, validation: Part | None, groups: Any) -> None:
        X, y, sample_weight = training
        previous = self._model if self.warm_start and self.__sklearn_is_fitted__() else None
        if previous is None:
            self._random_seed = self._seed()
            rows = self._training_rows(X)
            codes, classes = self._target(y)
        else:
            if self.max_iter < self.n_iter_:
                raise ValueError(
                    f"max_iter={self.max_iter} must be larger than or equal to "
                    f"n_iter_={self.n_iter_} when warm_start==True"
                )
            rows, known = self._query_rows(X), self.classes_
            codes, classes = self._target(y)
            if not np.array_equal(known, self.classes_):
                raise ValueError("a warm start needs the same classes as the fit before it")
        weights = _inputs.checked_weights(sample_weight, rows)
        self._scores: list[list[float]] | None = None
        stops = len(codes) > _MANY_ROWS if self.early_stopping == "auto" else self.early_stopping
        if stops and self.scoring != "loss":
            self._fit_by_scorer(training, validation, groups, previous)
            return

        held_out = 0
        if validation is not None:
            check_consistent_length(*validation)
            more = self._query_rows(validation[0])
            held_out = _inputs.shape_of(more)[0]
            both = weights, _inputs.checked_weights(validation[2], more)
            sizes = len(codes), held_out
            each = (np.ones(n) if w is None else w for w, n in zip(both, sizes, strict=True))
            rows, weights = _stacked(rows, more), np.concatenate(list(each))
            codes = np.concatenate([codes, _codes_among(self.classes_, validation[1])])
            groups = None
        if groups is not None:
            groups = np.unique(groups, return_inverse=True)[1].ravel().tolist()
        self._boost((rows, (codes, classes, weights)), (groups, held_out), previous)

    def _boost(self, data: Any, watched: Any, previous: Model | None, **changes: Any) -> None:
        learner = _native.Learner(self._model_name, self._settings() | changes)
        start = None if previous is None else previous.native
        with progress(type(self).__name__, self.verbose) as show:
            control = self._control(self._random_seed, show)
            self._model = Model(_native.boost(learner, data, watched, start, control))

    def _fit_by_scorer(
        self, training: Part, validation: Part | None, groups: Any, previous: Model | None
    ) -> None:
        """The engine watches only the loss. For another score, this fits twice as many rounds until
        one of them is the place to stop, and then fits that many."""
        scorer = check_scoring(self, self.scoring)
        if validation is None and self.validation_fraction is not None:
            kind = StratifiedShuffleSplit if groups is None else GroupShuffleSplit
            seed = self._random_seed % 2**32
            splitter = kind(1, test_size=self.validation_fraction, random_state=seed)
            training, validation = [
                _rows_of(training, side) for side in next(splitter.split(*training[:2], groups))
            ]
        rows = self._query_rows(training[0])
        codes = _codes_among(self.classes_, training[1])
        data = rows, (codes, len(self.classes_), _inputs.checked_weights(training[2], rows))
        parts = [training] if validation is None else [training, validation]
        scores: list[list[float]] = [[] for _ in parts]
        grown = None
        first = 0 if previous is None else int(previous.facts["rounds"])
        for rounds in range(first, self.max_iter + 1):
            if grown is None or rounds > grown.facts["rounds"]:
                most = min(self.max_iter, 2 * rounds + 32)
                self._boost(data, (None, 0), previous, max_iter=most, early_stopping=False)
                grown = self._model
            self._model = Model(_native.first_rounds(grown.native, rounds))
            for found, (X, y, weights) in zip(scores, parts, strict=True):
                weighted = {} if weights is None else {"sample_weight": weights}
                found.append(scorer(self, X, y, **weighted))
            if _has_stalled(scores[-1], self.n_iter_no_change, self.tol):
                break
        self._boost(data, (None, 0), previous, max_iter=rounds, early_stopping=False)
        self._scores = [*scores, []][:2]

    def _settings(self) -> dict[str, Any]:
        if isinstance(self.validation_fraction, float) and self.validation_fraction >= 1:
            raise ValueError("validation_fraction must be a share below 1, or an int")
        names = getattr(self, "feature_names_in_", None)
        return super()._settings() | {
            "monotonic_cst": _monotonic_signs(self.monotonic_cst, names),
            "interaction_cst": _interaction_sets(self.interaction_cst),
        }

    def _sweep_group(self) -> Hashable | None:
        needs_fit = self.scoring != "loss" or isinstance(self.monotonic_cst, Mapping)
        return None if needs_fit or self.warm_start else super()._sweep_group()

    def staged_decision_function(self, X: Any) -> Iterator[Array]:
        """`decision_function` after each round."""
        model = self._fitted()
        rows = self._query_rows(X)
        scores = model.arrays["baseline"]
        for number in range(self.n_iter_):
            scores = scores + _native.round_scores(model.native, number, rows, self._control())
            yield scores.ravel().copy() if scores.shape[1] == 1 else scores.copy()

    def staged_predict_proba(self, X: Any) -> Iterator[Array]:
        """`predict_proba` after each round."""
        for scores in self.staged_decision_function(X):
            by_class = np.c_[np.zeros_like(scores), scores] if scores.ndim == 1 else scores
            yield softmax(by_class, axis=1)

    def staged_predict(self, X: Any) -> Iterator[Array]:
        """`predict` after each round."""
        for scores in self.staged_decision_function(X):
            yield self.classes_.take(scores > 0 if scores.ndim == 1 else scores.argmax(axis=1))

    def _score_curve(self, part: int, name: str) -> Array:
        if self._scores is not None:
            return np.array(self._scores[part])
        losses = self._model.arrays.get(name) if self.do_early_stopping_ else None
        return np.array([]) if losses is None else -losses

    n_iter_ = fitted_fact("rounds", "The number of rounds that were made.", int)

    @fitted
    def n_trees_per_iteration_(self) -> int:
        """The number of trees in a round."""
        return int(self._model.facts["trees"]) // self.n_iter_

    @fitted
    def do_early_stopping_(self) -> bool:
        """Whether early stopping was on."""
        return self._scores is not None or "early_stopping" in self._model.facts

    @fitted
    def train_score_(self) -> Array:
        """The training rows' score before the first round and after each, if early stopping was
        on. For `scoring="loss"` it is the negated loss."""
        return self._score_curve(0, "loss_curve")

    @fitted
    def validation_score_(self) -> Array:
        """The same for the rows that early stopping held out."""
        return self._score_curve(1, "validation_curve")

    @fitted
    def is_categorical_(self) -> Array | None:
        """Whether each feature holds categories, or None if none does."""
        marks = np.isin(np.arange(self.n_features_in_), list(self.categories_))
        return marks if marks.any() else None


def _rows_of(part: Part, rows: Array) -> Part:
    X, y, weights = (None if values is None else _safe_indexing(values, rows) for values in part)
    return X, y, weights


def _monotonic_signs(given: Any, names: Array | None) -> Any:
    """A sign for each feature, where `given` may have them by name."""
    if not isinstance(given, Mapping):
        return given
    if names is None:
        raise ValueError("monotonic_cst is a dict, but X has no feature names: pass a data frame")
    if unexpected := [name for name in given if name not in names]:
        raise ValueError(f"monotonic_cst contains unexpected feature names: {unexpected}")
    return [given.get(name, 0) for name in names]


def _interaction_sets(given: Any) -> Any:
    """The sets in one list, with features counted from 1 and a 0 after each set."""
    if given is None or isinstance(given, str):
        return given
    try:
        sets = [list(features) for features in given]
    except TypeError:
        raise ValueError(f"interaction_cst must be lists of features, not {given!r}") from None
    if not all(isinstance(at, Integral) and int(at) >= 0 for features in sets for at in features):
        raise ValueError(f"interaction_cst must hold positions of features, not {given!r}")
    return [at + 1 for features in sets for at in (*features, -1)]


def _stacked(first: Any, second: Any) -> Any:
    """The rows of both, which are stored alike."""
    if len(first) != len(second):
        raise ValueError("X and X_val must both be dense, or both sparse")
    if len(first) == 2:
        return np.concatenate([first[0], second[0]]), first[1]
    starts = np.concatenate([first[0], second[0][1:] + first[0][-1]])
    return starts, *(np.concatenate([first[at], second[at]]) for at in (1, 2)), first[3]


def _codes_among(classes: Array, y: Any) -> Array:
    """The position of each label among the classes."""
    labels = np.ravel(y)
    if not np.isin(labels, classes).all():
        raise ValueError("y_val has a label that y lacks")
    return np.searchsorted(classes, labels).astype(np.uint32)


def _has_stalled(scores: Sequence[float], patience: int, tol: float) -> bool:
    """Whether none of the last scores is higher, by `tol`, than the one before them."""
    return len(scores) > patience and not max(scores[-patience:]) > scores[-patience - 1] + tol
