"""k-means and Gaussian mixtures, with scikit-learn's parameters and attributes."""

from dataclasses import field
from typing import Any, Self

import numpy as np
import scipy.linalg
import scipy.sparse
from sklearn.base import (
    ClassNamePrefixFeaturesOutMixin,
    ClusterMixin,
    DensityMixin,
    TransformerMixin,
)
from sklearn.utils import check_random_state

from . import _inputs, _native
from ._base import Estimator
from ._inputs import Array, Points, Rows
from ._model import fitted, fitted_array, fitted_fact
from ._parameters import catalog_model

__all__ = ["GaussianMixture", "KMeans"]


def _points(name: str, given: Any) -> Points:
    points = np.asarray(given, np.float64)
    if points.ndim != 2:
        raise ValueError(f"{name} needs a row for each cluster, not the shape {points.shape}")
    return points.shape[0], points.shape[1], points.ravel().tolist()


def _score_weights(sample_weight: Any, rows: int) -> Array:
    weights = np.asarray(1 if sample_weight is None else sample_weight, np.float64)
    if weights.shape not in ((), (rows,)) or not (np.isfinite(weights) & (weights >= 0)).all():
        raise ValueError(f"sample_weight needs one finite value from 0 up for each of {rows} rows")
    return np.broadcast_to(weights, rows)


class _Clusterer(Estimator):
    def predict(self, X: Any) -> Array:
        """The cluster of each row."""
        return self._answers(X)[0].astype(np.int32)

    def _training_rows(self, X: Any) -> Rows:
        rows = super()._training_rows(X)
        name = "n_clusters" if isinstance(self, KMeans) else "n_components"
        count, (found, _) = vars(self)[name], _inputs.shape_of(rows)
        if isinstance(count, int) and found < count:
            raise ValueError(f"{name} is {count}, but X has only n_samples={found} rows")
        return rows

    def _sweep_group(self) -> None:
        """Candidates share no work, and are scored by the estimator's own `score`."""

    n_iter_ = fitted_fact("iterations", "The number of rounds of the best start.", int)


@catalog_model("kmeans")
class KMeans(ClassNamePrefixFeaturesOutMixin, TransformerMixin, ClusterMixin, _Clusterer):
    """k-means: the centres that leave the least sum of squared distances to their nearest rows.

    `init` is "k-means++", "random", an array of centres, or a function
    `init(X, n_clusters, random_state=...)` that returns one; given centres are tried once. Every
    `algorithm` gives the same result by the same route, and X is never changed, whatever `copy_x`.
    """

    _choices = (("algorithm", ("lloyd", "elkan")),)
    labels_: Array = field(init=False)

    n_clusters: int = field(default=8, kw_only=False)
    init: Any = "k-means++"
    n_init: int | str = "auto"
    max_iter: int = 300
    tol: float = 1e-4
    verbose: int = 0
    random_state: Any = None
    copy_x: bool = True
    algorithm: str = "lloyd"

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Finds the centres. From the same start, a weight of 2 is two copies of the row."""
        self._start = self.init
        if callable(self.init):
            random = check_random_state(self.random_state)
            self._start = self.init(X, self.n_clusters, random_state=random)
        try:
            super().fit(X, y, sample_weight)
        finally:
            del self._start
        self.labels_ = _native.training_clusters(self._model.native).astype(np.int32)
        return self

    def _learner(self) -> _native.Learner:
        if isinstance(self._start, str):
            return super()._learner()
        learner = _native.Learner(self._model_name, self._settings() | {"init": "k-means++"})
        return _native.kmeans_from(learner, _points("init", self._start))

    def transform(self, X: Any) -> Array:
        """The distance from each row to each centre."""
        model, rows = self._fitted().native, self._query_rows(X)
        distances = _native.centre_distances(model, rows, self._control())
        return distances.astype(rows[0].dtype, copy=False) if len(rows) == 2 else distances

    def fit_predict(self, X: Any, y: Any = None, sample_weight: Any = None) -> Array:
        """Finds the centres, and returns the cluster of each row."""
        return self.fit(X, y, sample_weight).labels_

    def fit_transform(self, X: Any, y: Any = None, sample_weight: Any = None) -> Array:
        """Finds the centres, and returns each row's distance to each."""
        return self.fit(X, y, sample_weight).transform(X)

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """Minus the inertia of X."""
        scores = self._answers(X)[1].ravel()
        return float(scores @ _score_weights(sample_weight, len(scores)))

    cluster_centers_ = fitted_array("centres", "A row for each cluster.")
    inertia_ = fitted_fact(
        "inertia",
        "The weighted sum of the training rows' squared distances to their centres.",
        float,
    )

    @fitted
    def _n_features_out(self) -> int:
        return len(self.cluster_centers_)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags


@catalog_model("mixture")
class GaussianMixture(DensityMixin, _Clusterer):
    """A mixture of Gaussians, fitted for the greatest likelihood by expectation maximisation.

    Unlike scikit-learn's it takes weights, and it stops rather than take a step that lowers the
    likelihood, as `reg_covar` can. Given means are tried once.
    """

    _takes = ()

    n_components: int = field(default=1, kw_only=False)
    covariance_type: str = "full"
    tol: float = 1e-3
    reg_covar: float = 1e-6
    max_iter: int = 100
    n_init: int = 1
    init_params: str = "kmeans"
    weights_init: Any = None
    means_init: Any = None
    precisions_init: Any = None
    random_state: Any = None
    warm_start: bool = False
    verbose: int = 0
    verbose_interval: int = 10

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Fits the mixture. From the same start, a weight of 2 is two copies of the row."""
        if scipy.sparse.issparse(X):
            raise TypeError("a mixture gains nothing from sparse data: pass X.toarray()")
        return super().fit(X, y, sample_weight)

    def _learner(self) -> _native.Learner:
        weights, means, precisions = self.weights_init, self.means_init, self.precisions_init
        if self.warm_start and self.__sklearn_is_fitted__():
            weights, means, precisions = self.weights_, self.means_, self.precisions_
        weights, precisions = (
            None if given is None else np.asarray(given, np.float64).ravel().tolist()
            for given in (weights, precisions)
        )
        means = None if means is None else _points("means_init", means)
        return _native.mixture_from(super()._learner(), weights, means, precisions)

    def fit_predict(self, X: Any, y: Any = None, sample_weight: Any = None) -> Array:
        """Fits the mixture, and returns the most responsible component for each row."""
        return self.fit(X, y, sample_weight).predict(X)

    def predict_proba(self, X: Any) -> Array:
        """Each component's responsibility for each row."""
        return np.asarray(self._answers(X)[2])

    def score_samples(self, X: Any) -> Array:
        """The log density at each row."""
        return self._answers(X)[1].ravel()

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """The mean log density of the rows."""
        scores = self.score_samples(X)
        return float(np.average(scores, weights=_score_weights(sample_weight, len(scores))))

    def bic(self, X: Any) -> float:
        """The Bayesian information criterion on X. Lower is better."""
        scores = self.score_samples(X)
        return float(self._model.facts["free_parameters"] * np.log(len(scores)) - 2 * scores.sum())

    def aic(self, X: Any) -> float:
        """Akaike's information criterion on X. Lower is better."""
        total = self.score_samples(X).sum()
        return float(2 * self._model.facts["free_parameters"] - 2 * total)

    def sample(self, n_samples: int = 1) -> tuple[Array, Array]:
        """Rows drawn from the mixture, and the component of each, in the components' order."""
        if n_samples < 1:
            raise ValueError(f"n_samples cannot be {n_samples}; it takes a whole number from 1 up")
        means, random = self.means_, check_random_state(self.random_state)
        components = np.arange(len(means)).repeat(random.multinomial(n_samples, self.weights_))
        rows = random.standard_normal((n_samples, means.shape[1]))
        for at, mean in enumerate(means):
            members = components == at
            shape = self.covariances_ if self._kind == "tied" else self.covariances_[at]
            if self._kind in ("full", "tied"):
                rows[members] = mean + rows[members] @ np.linalg.cholesky(shape).T
            else:
                rows[members] = mean + rows[members] * np.sqrt(shape)
        return rows, components

    _kind = fitted_fact("covariance_type", "The type of covariance that was fitted.", str)
    weights_ = fitted_array("shares", "Each component's share.")
    means_ = fitted_array("centres", "A row for each component.")
    covariances_ = fitted_array(
        "covariances",
        "Components × features × features if full, less the axes that the type does without.",
    )
    converged_ = fitted_fact(
        "converged", "Whether the best start stopped before `max_iter` made it.", bool
    )

    @fitted
    def precisions_cholesky_(self) -> Array:
        """Upper triangular factors U of the precisions, which are UUᵀ."""
        if self._kind not in ("full", "tied"):
            return np.asarray(self.covariances_**-0.5)
        identity = np.eye(self.means_.shape[1])
        lowers = np.linalg.cholesky(self.covariances_).reshape(-1, *identity.shape)
        uppers = [scipy.linalg.solve_triangular(lower, identity, lower=True).T for lower in lowers]
        return np.reshape(uppers, self.covariances_.shape)

    @fitted
    def precisions_(self) -> Array:
        """The inverses of the covariances."""
        factors = self.precisions_cholesky_
        matrices = self._kind in ("full", "tied")
        return np.asarray(factors @ factors.swapaxes(-1, -2) if matrices else factors**2)

    @fitted
    def lower_bounds_(self) -> list[float]:
        """The mean log likelihood of the training rows before each round."""
        return list(self._model.arrays["likelihood_curve"][:-1].tolist())

    @fitted
    def lower_bound_(self) -> float:
        """The last of `lower_bounds_`."""
        return self.lower_bounds_[-1] if self.lower_bounds_ else -np.inf
