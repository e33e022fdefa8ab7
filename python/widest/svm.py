"""Support vector machines, in place of `sklearn.svm`."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from sklearn.base import OutlierMixin

from ._approximate_svc import ApproximateSVC
from ._base import Regressor
from ._inputs import Array
from ._linear_svc import LinearSVC
from ._model import fitted
from ._svm_base import AUTOMATIC_CACHE, Kernel, KernelClassifier, KernelMachine

if TYPE_CHECKING:
    from ._native import Answers

__all__ = ["SVC", "SVR", "ApproximateSVC", "LinearSVC", "NuSVC", "NuSVR", "OneClassSVM"]

_ON_THE_EDGE = 1e-10


class SVC(KernelClassifier):
    """The support vector classifier: minimises ½‖w‖² + C Σ hinge loss, for each pair of classes.

    Parameters
    ----------
    C : float, default=1.0
        The price of a margin violation. `inf` asks for a hard margin.
    kernel : {"linear", "poly", "rbf", "sigmoid", "precomputed"} or callable, default="rbf"
        A callable takes two sets of rows, and returns the matrix of kernel values between them.
    degree : int, default=3
        The power in (γ x·z + coef0)^degree.
    gamma : float, "scale" or "auto", default="scale"
        γ in the kernel. "scale" is 1 / (features × the variance of X), "auto" 1 / features.
    coef0 : float, default=0.0
        The constant in the polynomial and sigmoid kernels.
    shrinking : bool, default=True
        Whether the solver sets settled rows aside. It changes only the time.
    probability : bool, default=False
        Whether to fit probabilities, by five more fits. `predict` then follows them.
    tol : float, default=1e-3
        The violation of optimality at which the solver stops.
    cache_size : float, default=200
        The memory budget in MB. The default, 200, stands for half of the free memory.
    class_weight : dict or "balanced", default=None
        Multiplies C for each class.
    verbose : bool, default=False
        Whether to show progress.
    max_iter : int, default=-1
        The most steps for each pair of classes; -1 sets no limit.
    decision_function_shape : {"ovr", "ovo"}, default="ovr"
        A score for each class, or for each pair.
    break_ties : bool, default=False
        Whether scores decide a tied vote. Otherwise the first class wins.
    random_state : int or RandomState, default=None
        Seeds the folds behind probabilities.
    lam : float, default=None
        Replaces C: minimises the mean hinge loss + lam ‖w‖², so C = 1 / (2 lam × total weight).
    sigma : float, default=None
        Replaces gamma: γ = 1 / (2 sigma²).
    solver : {"smo", "projected-gradient"}, default="smo"
        The second is for small problems, and as a check of the first.
    n_jobs : int, default=None
        Threads; None means all cores. The model does not depend on it.
    """

    _model_name = "svm"

    def __init__(
        self,
        *,
        C: float = 1.0,
        kernel: Kernel = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        shrinking: bool = True,
        probability: bool = False,
        tol: float = 1e-3,
        cache_size: float = AUTOMATIC_CACHE,
        class_weight: Mapping[Any, float] | str | None = None,
        verbose: bool | int = False,
        max_iter: int = -1,
        decision_function_shape: str = "ovr",
        break_ties: bool = False,
        random_state: Any = None,
        lam: float | None = None,
        sigma: float | None = None,
        solver: str = "smo",
        n_jobs: int | None = None,
    ) -> None:
        self.C = C
        self.kernel = kernel
        self.degree = degree
        self.gamma = gamma
        self.coef0 = coef0
        self.shrinking = shrinking
        self.probability = probability
        self.tol = tol
        self.cache_size = cache_size
        self.class_weight = class_weight
        self.verbose = verbose
        self.max_iter = max_iter
        self.decision_function_shape = decision_function_shape
        self.break_ties = break_ties
        self.random_state = random_state
        self.lam = lam
        self.sigma = sigma
        self.solver = solver
        self.n_jobs = n_jobs


class NuSVC(KernelClassifier):
    """The support vector classifier, with `nu` in place of C.

    `nu`, in (0, 1], is at least the share of margin errors and at most the share of support
    vectors. The other parameters are `SVC`'s.
    """

    _model_name = "nu-svm"

    def __init__(
        self,
        *,
        nu: float = 0.5,
        kernel: Kernel = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        shrinking: bool = True,
        probability: bool = False,
        tol: float = 1e-3,
        cache_size: float = AUTOMATIC_CACHE,
        class_weight: Mapping[Any, float] | str | None = None,
        verbose: bool | int = False,
        max_iter: int = -1,
        decision_function_shape: str = "ovr",
        break_ties: bool = False,
        random_state: Any = None,
        sigma: float | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.nu = nu
        self.kernel = kernel
        self.degree = degree
        self.gamma = gamma
        self.coef0 = coef0
        self.shrinking = shrinking
        self.probability = probability
        self.tol = tol
        self.cache_size = cache_size
        self.class_weight = class_weight
        self.verbose = verbose
        self.max_iter = max_iter
        self.decision_function_shape = decision_function_shape
        self.break_ties = break_ties
        self.random_state = random_state
        self.sigma = sigma
        self.n_jobs = n_jobs


class SVR(KernelMachine, Regressor):
    """Support vector regression: errors within `epsilon` are free, and the excess costs C.

    The other parameters are `SVC`'s.
    """

    _model_name = "svr"

    def __init__(
        self,
        *,
        kernel: Kernel = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        tol: float = 1e-3,
        C: float = 1.0,
        epsilon: float = 0.1,
        shrinking: bool = True,
        cache_size: float = AUTOMATIC_CACHE,
        verbose: bool | int = False,
        max_iter: int = -1,
        sigma: float | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.kernel = kernel
        self.degree = degree
        self.gamma = gamma
        self.coef0 = coef0
        self.tol = tol
        self.C = C
        self.epsilon = epsilon
        self.shrinking = shrinking
        self.cache_size = cache_size
        self.verbose = verbose
        self.max_iter = max_iter
        self.sigma = sigma
        self.n_jobs = n_jobs


class NuSVR(KernelMachine, Regressor):
    """Support vector regression that finds its own epsilon.

    `nu`, in (0, 1], is at least the share of rows outside the tube and at most the share of
    support vectors. The other parameters are `SVC`'s.
    """

    _model_name = "nu-svr"

    def __init__(
        self,
        *,
        nu: float = 0.5,
        C: float = 1.0,
        kernel: Kernel = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        shrinking: bool = True,
        tol: float = 1e-3,
        cache_size: float = AUTOMATIC_CACHE,
        verbose: bool | int = False,
        max_iter: int = -1,
        sigma: float | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.nu = nu
        self.C = C
        self.kernel = kernel
        self.degree = degree
        self.gamma = gamma
        self.coef0 = coef0
        self.shrinking = shrinking
        self.tol = tol
        self.cache_size = cache_size
        self.verbose = verbose
        self.max_iter = max_iter
        self.sigma = sigma
        self.n_jobs = n_jobs


class OneClassSVM(OutlierMixin, KernelMachine):
    """Finds the region where the training rows lie, to tell new rows that do not belong.

    `nu`, in (0, 1], is at least the share of training rows left outside and at most the share of
    support vectors. The other parameters are `SVC`'s.
    """

    _model_name = "one-class-svm"

    def __init__(
        self,
        *,
        kernel: Kernel = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        tol: float = 1e-3,
        nu: float = 0.5,
        shrinking: bool = True,
        cache_size: float = AUTOMATIC_CACHE,
        verbose: bool | int = False,
        max_iter: int = -1,
        sigma: float | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.kernel = kernel
        self.degree = degree
        self.gamma = gamma
        self.coef0 = coef0
        self.tol = tol
        self.nu = nu
        self.shrinking = shrinking
        self.cache_size = cache_size
        self.verbose = verbose
        self.max_iter = max_iter
        self.sigma = sigma
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Fits the model; `y` is ignored."""
        return super().fit(X, y, sample_weight)

    def predict(self, X: Any) -> Array:
        """1 for a row inside the region or on its edge, and -1 for a row outside."""
        return self._response("predict", self._answers(X))

    def decision_function(self, X: Any) -> Array:
        """A score that is positive inside the region."""
        return self._response("decision_function", self._answers(X))

    def score_samples(self, X: Any) -> Array:
        """`decision_function` without its constant."""
        return np.asarray(self.decision_function(X) + self.offset_)

    def _response(self, method: str, answers: Answers) -> Array:
        # Support vectors lie on the edge, where rounding would otherwise pick their side.
        scores = answers[1].ravel()
        scores = np.where(np.abs(scores) < _ON_THE_EDGE, 0.0, scores)
        return np.where(scores >= 0, 1, -1) if method == "predict" else scores

    @fitted
    def offset_(self) -> Array:
        """The value of `score_samples` on the region's edge."""
        return -self.intercept_
