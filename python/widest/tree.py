"""Decision trees, in place of `sklearn.tree`."""

from collections.abc import Sequence
from types import SimpleNamespace
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.utils import Bunch

from . import _native
from ._inputs import Rows
from ._model import fitted
from ._parameters import catalog_model
from ._to_sklearn import Convertible
from ._tree_base import ImpurityClassifier

__all__ = ["DecisionTreeClassifier"]

_RANGE_SAMPLE = 64
_NODE_ARRAYS = {
    **dict.fromkeys(("children_left", "children_right", "feature", "n_node_samples"), np.intp),
    **dict.fromkeys(("threshold", "impurity", "weighted_n_node_samples", "value"), np.float64),
    "missing_go_to_left": np.uint8,
}


@catalog_model("tree")
class DecisionTreeClassifier(Convertible, ImpurityClassifier):
    """A decision tree (CART), which takes categories and NaN as they are.

    Args:
        random_state: Seeds the draws of `max_features`. Without them it has no effect.
        splitter ("best"): There for scikit-learn's sake.
    """

    _choices = (("splitter", ("best",)),)

    splitter: str = "best"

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
        return super().to_sklearn()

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
