"""Decision trees, in place of `sklearn.tree`."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any

import numpy as np
from sklearn.base import clone
from sklearn.utils import Bunch

from . import _native
from ._model import fitted
from ._to_sklearn import of_tree
from ._tree_base import TreeClassifier

if TYPE_CHECKING:
    from ._native import Rows

__all__ = ["DecisionTreeClassifier"]

_RANGE_SAMPLE = 64
_NODE_ARRAYS = {
    **dict.fromkeys(("children_left", "children_right", "feature", "n_node_samples"), np.intp),
    **dict.fromkeys(("threshold", "impurity", "weighted_n_node_samples", "value"), np.float64),
    "missing_go_to_left": np.uint8,
}


class DecisionTreeClassifier(TreeClassifier):
    """A decision tree (CART), which takes categories and NaN as they are.

    Parameters
    ----------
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
    max_features : int, float, "sqrt", "log2" or None, default=None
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
    class_weight : dict or "balanced", default=None
        Multiplies the weight of each class's rows.
    random_state : int or RandomState, default=None
        Seeds the draws of `max_features`. Without them the tree does not depend on it.
    n_jobs : int, default=None
        Threads; None means all cores. The model does not depend on it.
    splitter : "best", default="best"
        There for scikit-learn's sake.
    """

    _model_name = "tree"

    def __init__(
        self,
        *,
        criterion: str = "gini",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: float | str | None = None,
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        ccp_alpha: float = 0.0,
        categorical_features: Any = "from_dtype",
        class_weight: Mapping[Any, float] | str | None = None,
        random_state: Any = None,
        n_jobs: int | None = None,
        splitter: str = "best",
    ) -> None:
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
        self.class_weight = class_weight
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.splitter = splitter

    def _settings(self) -> dict[str, Any]:
        if self.splitter != "best":
            raise ValueError(f"splitter cannot be {self.splitter!r}; it takes 'best'")
        return super()._settings()

    def _training_rows(self, X: Any) -> Rows:
        rows = super()._training_rows(X)
        # `to_sklearn` judges by these whether float32 is fine enough. A sample of rows will do.
        self._column_ranges = None
        if len(rows) == 2:
            sample = rows[0][:: max(len(rows[0]) // _RANGE_SAMPLE, 1)]
            with np.errstate(over="ignore", invalid="ignore"):
                self._column_ranges = np.fmax.reduce(sample) - np.fmin.reduce(sample)
        return rows

    def rules(
        self, feature_names: Sequence[str] | None = None, max_depth: int | None = None
    ) -> str:
        """The tree as an outline to print, down to `max_depth`. The names of features default to
        those of the data frame that it was fitted on."""
        model = self._fitted().native
        names = getattr(self, "feature_names_in_", []) if feature_names is None else feature_names
        if feature_names is not None and len(names) != self.n_features_in_:
            raise ValueError(f"there are {self.n_features_in_} features but {len(names)} names")
        categories = [(at, list(map(str, known))) for at, known in self.categories_.items()]
        classes = list(map(str, self.classes_))
        return _native.tree_rules(model, list(map(str, names)), categories, classes, max_depth)

    def to_sklearn(self) -> Any:
        """The same fitted tree as scikit-learn's, for `plot_tree`, `export_text`, `apply` and
        `decision_path`. That tree rounds its input to `float32`, so a tree that needs finer values
        is refused, as is one that was fitted on categories."""
        return of_tree(self)

    def cost_complexity_pruning_path(self, X: Any, y: Any, sample_weight: Any = None) -> Bunch:
        """`ccp_alphas`, at which the unpruned tree of these rows loses a subtree, and the
        `impurities` of its leaves then."""
        arrays = clone(self).set_params(ccp_alpha=0.0).fit(X, y, sample_weight)._model.arrays
        return Bunch(ccp_alphas=arrays["ccp_alphas"], impurities=arrays["ccp_impurities"])

    def get_depth(self) -> int:
        """The most splits from the root to a leaf."""
        return int(self._fitted().facts["depth"])

    def get_n_leaves(self) -> int:
        """The number of leaves."""
        return int(self._fitted().facts["leaves"])

    @fitted
    def tree_(self) -> SimpleNamespace:
        """The nodes level by level, in arrays named as scikit-learn's. A split on categories has
        the threshold NaN."""
        arrays = {name: self._model.arrays[name].astype(t) for name, t in _NODE_ARRAYS.items()}
        arrays["value"] = arrays["value"][:, np.newaxis]
        for array in arrays.values():
            array.flags.writeable = False
        count, leaves = len(arrays["feature"]), self.get_n_leaves()
        return SimpleNamespace(
            node_count=count, n_leaves=leaves, max_depth=self.get_depth(), **arrays
        )
