"""Nearest neighbours, in place of `sklearn.neighbors`."""

import operator
from collections.abc import Mapping
from dataclasses import field
from typing import Any, Self

import numpy as np

from . import _inputs, _native
from ._base import Classifier
from ._inputs import Array
from ._model import fitted, fitted_fact
from ._parameters import catalog_model

__all__ = ["KNeighborsClassifier"]

_SYNONYMS = {"l2": "euclidean", "l1": "manhattan", "cityblock": "manhattan"}
_MINKOWSKI = {1: "manhattan", 2: "euclidean"}


@catalog_model("knn")
class KNeighborsClassifier(Classifier):
    """A vote of the nearest training rows, which are found exactly.

    Rows that tie for the last place share it, so the order of the training rows has no effect.

    Args:
        n_neighbors: How many of the nearest rows vote. A row of weight 2 counts as two.
        weights ({"uniform", "distance", "gaussian"}): A vote counts 1, or 1/distance, or
            exp(-distance²/bandwidth²).
        algorithm ({"auto", "brute", "kd_tree", "ball_tree"}): How neighbours are found; all find
            the same ones. "ball_tree" means "auto".
        leaf_size: Accepted for compatibility. A leaf's size suits the processor's vectors.
        p ({1, 2}): Makes the "minkowski" metric Manhattan or Euclidean.
        metric ({"minkowski", "euclidean", "manhattan", "cosine", "mahalanobis", "lda"}): The
            distance. The last two are learned from the training rows.
        metric_params (dict): For "mahalanobis", a matrix in place of the learned one: `{"VI": A}`
            for any positive semidefinite A, or `{"V": covariance}` for that one's inverse.
        bandwidth (float or "auto"): The width of Gaussian votes; "auto" is the distance of the
            farthest voter.
        epsilon: Adds this much of the inverse within-class covariance to the "lda" metric.
        shrinkage (float or "auto"): Moves a learned covariance towards the identity; "auto" only
            moves a singular one.
        class_weight: Multiplies the votes of each class.
    """

    _has_scores = False
    _has_probabilities = True

    n_neighbors: int = field(default=5, kw_only=False)
    weights: str | None = "uniform"
    algorithm: str = "auto"
    leaf_size: int = 30
    p: float = 2
    metric: str = "minkowski"
    metric_params: Mapping[str, Any] | None = None
    bandwidth: float | str = "auto"
    epsilon: float = 0.0
    shrinkage: float | str = "auto"

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Keeps the rows, and learns the metric. A weight of 2 counts as two copies of the row."""
        super().fit(X, y, sample_weight)
        self._rows_given = len(np.asarray(y))
        return self

    def kneighbors(
        self, X: Any = None, n_neighbors: int | None = None, return_distance: bool = True
    ) -> tuple[Array, Array] | Array:
        """The distances and the positions of each row's nearest training rows, the nearest first.

        Without `X` it answers for the training rows, each without itself. Of rows at the same
        distance the earliest comes first. Rows of weight zero are neither found nor answered for.
        """
        model = self._fitted()
        count = operator.index(self.n_neighbors if n_neighbors is None else n_neighbors)
        if count < 1:
            raise ValueError(f"n_neighbors must be 1 or more, not {count}")
        rows = None if X is None else self._query_rows(X)
        distances, found, _ = _native.nearest(model.native, rows, count, self._control())
        return (distances, found.view(np.intp)) if return_distance else found.view(np.intp)

    def kneighbors_graph(
        self, X: Any = None, n_neighbors: int | None = None, mode: str = "connectivity"
    ) -> Any:
        """`kneighbors` as a sparse matrix of rows by training rows, which holds ones or, with
        `mode="distance"`, the distances."""
        if mode not in ("connectivity", "distance"):
            raise ValueError(f"mode must be 'connectivity' or 'distance', not {mode!r}")
        distances, found = self.kneighbors(X, n_neighbors)
        values = distances.ravel() if mode == "distance" else np.ones(found.size)
        starts = np.arange(0, found.size + 1, found.shape[1])
        return _inputs.csr((values, found.ravel(), starts), shape=(len(found), self._rows_given))

    n_samples_fit_ = fitted_fact(
        "stored_rows", "The number of training rows that have weight.", int
    )

    @fitted
    def effective_metric_(self) -> str:
        """The metric in use, with "minkowski" resolved."""
        metric = str(self._fitted().facts["metric"])
        return "mahalanobis" if metric == "matrix" else metric

    @fitted
    def metric_matrix_(self) -> Array:
        """A, for the metrics that are √((x - z) A (x - z)ᵀ)."""
        arrays = self._fitted().arrays
        if "metric_matrix" not in arrays:
            raise AttributeError(f"the {self.effective_metric_} metric has no metric_matrix_")
        return arrays["metric_matrix"]

    def _settings(self) -> dict[str, Any]:
        settings = super()._settings()
        if self.weights is None:
            settings["weights"] = "uniform"
        if self.algorithm == "ball_tree":
            settings["algorithm"] = "auto"
        if self.metric == "minkowski":
            if self.p not in _MINKOWSKI:
                raise ValueError(f"p cannot be {self.p}; it takes 1 or 2")
            settings["metric"] = _MINKOWSKI[int(self.p)]
        elif isinstance(self.metric, str):
            settings["metric"] = _SYNONYMS.get(self.metric, self.metric)
        if self.metric_params:
            settings |= {"metric": "matrix", "metric_matrix": self._matrix(self.metric_params)}
        return settings

    def _matrix(self, given: Mapping[str, Any]) -> list[float]:
        if self.metric != "mahalanobis" or set(given) not in ({"VI"}, {"V"}):
            raise ValueError("metric_params takes either 'VI' or 'V', for metric='mahalanobis'")
        ((name, values),) = given.items()
        matrix = np.atleast_2d(np.asarray(values, dtype=np.float64))
        if matrix.shape != (len(matrix), len(matrix)) or not np.isfinite(matrix).all():
            raise ValueError(f"metric_params['{name}'] must be a square matrix of finite numbers")
        return list((np.linalg.inv(matrix) if name == "V" else matrix).ravel().tolist())
