"""Random forests, in place of `sklearn.ensemble`."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any, Self

import numpy as np

from ._inputs import Array
from ._model import fitted
from ._tree_base import TreeClassifier

__all__ = ["RandomForestClassifier"]


class RandomForestClassifier(TreeClassifier):
    """A random forest, which takes categories and NaN as they are.

    Parameters
    ----------
    n_estimators : int, default=100
        The number of trees.
    criterion : {"gini", "entropy", "log_loss"}, default="gini"
        The impurity that a split lowers. "log_loss" is entropy.
    max_depth : int, default=None
        The most splits from the root to a leaf.
    min_samples_split : int or float, default=2
        The fewest rows that are split further, or their share of all.
    min_samples_leaf : int or float, default=1
        The fewest rows in a leaf, or their share of all.
    min_weight_fraction_leaf : float, default=0.0
        The least share of all weight in a leaf.
    max_features : int, float, "sqrt", "log2" or None, default="sqrt"
        The features drawn for each split, or their share of all.
    max_leaf_nodes : int, default=None
        The most leaves. The best splits are made first.
    min_impurity_decrease : float, default=0.0
        The least fall in impurity, times the node's share of all weight, that earns a split.
    ccp_alpha : float, default=0.0
        The impurity that each leaf must save to survive pruning.
    categorical_features : "from_dtype", list of columns or None, default="from_dtype"
        The columns that hold categories, by position, by name or as a mask. "from_dtype" takes a
        data frame's columns of categories and of text.
    bootstrap : bool, default=True
        Whether each tree draws its own rows, with replacement and in proportion to their weights.
    max_samples : int or float, default=None
        The rows that each tree draws, or their share of all.
    oob_score : bool or callable, default=False
        Whether to predict each training row by the trees that did not draw it. A callable
        `metric(y_true, y_pred)` replaces accuracy in `oob_score_`.
    max_bins : int or None, default=256
        The most bins that a column's numbers are sorted into. None splits exactly.
    class_weight : dict, "balanced" or "balanced_subsample", default=None
        Multiplies the weight of each class's rows. The last balances each tree's own rows.
    random_state : int or RandomState, default=None
        Seeds the draws of rows and features.
    n_jobs : int, default=None
        Threads; None means all cores. The model does not depend on it.
    verbose : bool, default=False
        Whether to show progress.
    """

    _model_name = "forest"

    def __init__(
        self,
        n_estimators: int = 100,
        *,
        criterion: str = "gini",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: float | str | None = "sqrt",
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        ccp_alpha: float = 0.0,
        categorical_features: Any = "from_dtype",
        bootstrap: bool = True,
        max_samples: float | None = None,
        oob_score: bool | Callable[[Array, Array], float] = False,
        max_bins: int | None = 256,
        class_weight: Mapping[Any, float] | str | None = None,
        random_state: Any = None,
        n_jobs: int | None = None,
        verbose: bool | int = False,
    ) -> None:
        self.n_estimators = n_estimators
        self.criterion = criterion
        self.max_depth = max_depth
        self.min_samples_split = min_samples_split
        self.min_samples_leaf = min_samples_leaf
        self.min_weight_fraction_leaf = min_weight_fraction_leaf
        self.max_features = max_features
        self.max_leaf_nodes = max_leaf_nodes
        self.min_impurity_decrease = min_impurity_decrease
        self.ccp_alpha = ccp_alpha
        self.categorical_features = categorical_features
        self.bootstrap = bootstrap
        self.max_samples = max_samples
        self.oob_score = oob_score
        self.max_bins = max_bins
        self.class_weight = class_weight
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose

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
