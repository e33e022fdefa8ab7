"""Support vector machines, in place of `sklearn.svm`."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from sklearn.base import OutlierMixin

from . import _native
from ._base import Classifier, Regressor
from ._inputs import Array, imported
from ._linear_base import LinearClassifier
from ._model import fitted
from ._svm_base import AUTOMATIC_CACHE, Kernel, KernelClassifier, KernelMachine
from ._to_sklearn import of_estimator

if TYPE_CHECKING:
    from ._native import Answers

__all__ = [
    "SVC",
    "SVR",
    "AdaptiveSVC",
    "ApproximateSVC",
    "LinearSVC",
    "NuSVC",
    "NuSVR",
    "OneClassSVM",
]

# A one-class score this close to 0 is on the boundary, but for rounding.
_BOUNDARY_TOLERANCE = 1e-10


class SVC(KernelClassifier):
    """The support vector classifier: minimises ½‖w‖² + C Σ hinge loss, for each pair of classes.

    Parameters
    ----------
    C : float, default=1.0
        The price of a margin violation. `inf` asks for a hard margin.
    kernel : {"linear", "poly", "rbf", "exponential", "sigmoid", "precomputed"} or callable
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
    class_weight : dict, "balanced" or "balanced_margin", default=None
        Multiplies C for each class. With "balanced_margin", probabilities keep the true shares.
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

    `C=inf` allows no excess. The other parameters are `SVC`'s.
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
        scores = np.where(np.abs(scores) < _BOUNDARY_TOLERANCE, 0.0, scores)
        return np.where(scores >= 0, 1, -1) if method == "predict" else scores

    @fitted
    def offset_(self) -> Array:
        """The value of `score_samples` on the region's edge."""
        return -self.intercept_


class LinearSVC(LinearClassifier):
    """A linear SVM in time linear in the non-zeros, with each class set against the rest.

    Parameters
    ----------
    penalty : {"l2", "l1"}, default="l2"
        ½‖w‖², or ‖w‖₁, which sets many weights to zero.
    loss : {"squared_hinge", "hinge"}, default="squared_hinge"
        What a row inside the margin costs.
    dual : "auto" or bool, default="auto"
        Whether to solve the dual problem. It changes only the time.
    tol : float, default=1e-4
        How close to the optimum the solver must come.
    C : float, default=1.0
        The weight of the loss against the penalty.
    multi_class : "ovr", default="ovr"
        Crammer and Singer's joint form is not offered.
    fit_intercept : bool, default=True
        Whether scores have a constant term.
    intercept_scaling : float or None, default=1
        The intercept is penalised as the weight of a constant feature of this value. None leaves
        it free, which suits features that are far from zero.
    class_weight : dict or "balanced", default=None
        Multiplies C for each class.
    verbose : bool, default=0
        Whether to show progress.
    random_state : int or RandomState, default=None
        Seeds the order in which the dual solver takes the rows.
    max_iter : int, default=1000
        The most iterations, or for the dual solver the work of that many passes over the rows.
    n_jobs : int, default=None
        Threads; None means all cores. The model does not depend on it.
    """

    _model_name = "linear-svm"

    def __init__(
        self,
        penalty: str = "l2",
        loss: str = "squared_hinge",
        *,
        dual: bool | str = "auto",
        tol: float = 1e-4,
        C: float = 1.0,
        multi_class: str = "ovr",
        fit_intercept: bool = True,
        intercept_scaling: float | None = 1,
        class_weight: Mapping[Any, float] | str | None = None,
        verbose: bool | int = 0,
        random_state: Any = None,
        max_iter: int = 1000,
        n_jobs: int | None = None,
    ) -> None:
        self.penalty = penalty
        self.loss = loss
        self.dual = dual
        self.tol = tol
        self.C = C
        self.multi_class = multi_class
        self.fit_intercept = fit_intercept
        self.intercept_scaling = intercept_scaling
        self.class_weight = class_weight
        self.verbose = verbose
        self.random_state = random_state
        self.max_iter = max_iter
        self.n_jobs = n_jobs

    def _settings(self) -> dict[str, Any]:
        if self.multi_class != "ovr":
            raise ValueError(f"multi_class cannot be {self.multi_class!r}; it takes 'ovr'")
        return super()._settings()


class AdaptiveSVC(Classifier):
    """An SVM with the kernel exp(-‖w ∘ (x - z)‖), which learns the column weights w.

    `fit` puts the columns on one scale, chooses what is left at "auto" by cross-validated log loss,
    and calibrates, so it needs neither a scaler nor a search. Its scores are log odds.

    Parameters
    ----------
    C : float or "auto", default="auto"
        The price of missing the margin, for a row of average weight.
    width : float or "auto", default="auto"
        The kernel's width, in typical distances between rows.
    weight_power : float or "auto", default="auto"
        The power of the learned weights: 1 takes them whole, and 0 makes them equal.
    max_exact_rows : int, default=50000
        With more distinct rows than this, the approximate SVM takes over, with a warning.
    n_components : int, default=1000
        The rank of the approximate SVM.
    tol : float, default=1e-3
        The optimality gap at which the exact solver stops.
    class_weight : dict or "balanced", default=None
        Multiplies the weight of each class's rows, and so moves the probabilities. Rare classes
        are handled without it.
    verbose : bool, default=False
        Whether to show progress.
    random_state : int or RandomState, default=None
        Seeds the folds and the samples.
    n_jobs : int, default=None
        Threads; None means all cores. The model does not depend on it.
    """

    _model_name = "adaptive-svm"

    def __init__(
        self,
        *,
        C: float | str = "auto",
        width: float | str = "auto",
        weight_power: float | str = "auto",
        max_exact_rows: int = 50_000,
        n_components: int = 1000,
        tol: float = 1e-3,
        class_weight: Mapping[Any, float] | str | None = None,
        verbose: bool | int = False,
        random_state: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self.C = C
        self.width = width
        self.weight_power = weight_power
        self.max_exact_rows = max_exact_rows
        self.n_components = n_components
        self.tol = tol
        self.class_weight = class_weight
        self.verbose = verbose
        self.random_state = random_state
        self.n_jobs = n_jobs

    def _has_probabilities(self) -> bool:
        return True

    @fitted
    def feature_weights_(self) -> Array:
        """How much each column counts, once the columns are on one scale. The largest is 1."""
        return self._model.arrays["feature_weights"]

    @fitted
    def best_params_(self) -> dict[str, float]:
        """The `C`, `width` and `weight_power` in use, whether given or chosen."""
        return {name: float(self._model.facts[name]) for name in ("C", "width", "weight_power")}


class ApproximateSVC(Classifier):
    """An approximate kernel SVM, in time linear in the rows: Nyström's map, then a linear SVM.

    Its loss is the squared hinge, and each class is set against the rest.

    Parameters
    ----------
    C : float, default=1.0
        The weight of the loss against the penalty.
    n_components : int, default=500
        The rank of the approximation: how many random rows, the landmarks, stand for all.
    kernel : {"rbf", "exponential", "poly"}, default="rbf"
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
