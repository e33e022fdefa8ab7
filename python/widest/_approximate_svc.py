"""The approximate kernel SVM, which `widest.svm` publishes."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from . import _native
from ._base import Classifier
from ._inputs import Array, imported
from ._model import fitted
from ._to_sklearn import of_estimator


class ApproximateSVC(Classifier):
    """An approximate kernel SVM, in time linear in the rows: Nyström's map, then a linear SVM.

    Its loss is the squared hinge, and each class is set against the rest.

    Parameters
    ----------
    C : float, default=1.0
        The weight of the loss against the penalty.
    n_components : int, default=500
        The rank of the approximation: how many random rows, the landmarks, stand for all.
    kernel : {"rbf", "poly"}, default="rbf"
        The similarity between rows.
    gamma, sigma, degree, coef0
        As for `SVC`, except that `coef0` cannot be negative.
    tol : float, default=1e-4
        How close to the optimum the solver must come.
    class_weight : dict or "balanced", default=None
        Multiplies C for each class.
    max_iter : int, default=1000
        The most iterations of the solver.
    verbose : bool, default=False
        Whether to show progress.
    random_state : int or RandomState, default=None
        Seeds the choice of landmarks.
    n_jobs : int, default=None
        Threads; None means all cores. The model does not depend on it.
    """

    _model_name = "approximate-svm"

    def __init__(
        self,
        *,
        C: float = 1.0,
        n_components: int = 500,
        kernel: str = "rbf",
        gamma: float | str = "scale",
        sigma: float | None = None,
        degree: int = 3,
        coef0: float = 0.0,
        tol: float = 1e-4,
        class_weight: Mapping[Any, float] | str | None = None,
        max_iter: int = 1000,
        verbose: bool | int = False,
        random_state: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self.C = C
        self.n_components = n_components
        self.kernel = kernel
        self.gamma = gamma
        self.sigma = sigma
        self.degree = degree
        self.coef0 = coef0
        self.tol = tol
        self.class_weight = class_weight
        self.max_iter = max_iter
        self.verbose = verbose
        self.random_state = random_state
        self.n_jobs = n_jobs

    def to_sklearn(self) -> Any:
        """The same fitted model as scikit-learn's `Nystroem` and `LinearSVC` in a pipeline."""
        return of_estimator(self)

    @fitted
    def components_(self) -> Any:
        """The landmarks: training rows, dense or sparse as they were given."""
        return imported(_native.landmarks(self._model.native))

    @fitted
    def dual_coef_(self) -> Array:
        """What multiplies each landmark's kernel value: a row for each class, or one for two."""
        return self._model.arrays["coefficients"]

    @fitted
    def intercept_(self) -> Array:
        """The constant for each row of `dual_coef_`."""
        return self._model.arrays["intercepts"]

    @fitted
    def n_iter_(self) -> int:
        """The iterations taken, by the class that needed most."""
        return int(self._model.facts["iterations"])
