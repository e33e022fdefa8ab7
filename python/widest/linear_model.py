"""Linear classifiers, in place of those in `sklearn.linear_model`."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from ._inputs import Array
from ._linear_base import LinearClassifier
from ._model import fitted

__all__ = ["LogisticRegression", "Perceptron"]

_SOLVERS = (
    *("auto", "lbfgs", "liblinear", "sag", "saga"),
    *("newton-cd", "newton-cd-gram", "newton-cg", "newton-cholesky"),
)
_PENALTIES: dict[str | None, dict[str, Any]] = {
    "deprecated": {},
    "elasticnet": {},
    "l1": {"l1_ratio": 1.0},
    "l2": {"l1_ratio": 0.0},
    None: {"C": np.inf, "alpha": None},
}


class LogisticRegression(LinearClassifier):
    """Minimises ½‖w‖² + C Σ log loss; multinomial for many classes.

    Parameters
    ----------
    penalty : {"l2", "l1", "elasticnet"} or None, default="deprecated"
        The older spelling of `l1_ratio` and of `C=inf`, which it overrides.
    C : float, default=1.0
        The weight of the loss against the penalty. `inf` is plain maximum likelihood.
    alpha : float, default=None
        The weight of the penalty, 1 / C, in place of C.
    l1_ratio : float, default=0.0
        The L1 share of the penalty: 0 is ridge, 1 is lasso, and between is the elastic net.
    dual : bool, default=False
        Has no effect, since both forms have one optimum.
    tol : float, default=1e-4
        How close to the optimum the solver must come.
    fit_intercept : bool, default=True
        Whether scores have a constant term.
    intercept_scaling : float, default=1
        With `solver="liblinear"`, the value of the constant feature that carries the intercept.
    class_weight : dict or "balanced", default=None
        Multiplies the weight of each class's rows.
    random_state : int or RandomState, default=None
        Has no effect, since the solver draws nothing.
    solver : str, default="lbfgs"
        Any of scikit-learn's names. One solver serves them all; "liblinear" makes it penalise the
        intercept, as that library does.
    max_iter : int, default=100
        The most iterations.
    verbose : bool, default=0
        Whether to show progress.
    warm_start : bool, default=False
        Has no effect: `fit` starts afresh, and searches warm-start by themselves.
    n_jobs : int, default=None
        Threads; None means all cores. The model does not depend on it.
    """

    _model_name = "logistic"

    def __init__(
        self,
        penalty: str | None = "deprecated",
        *,
        C: float = 1.0,
        alpha: float | None = None,
        l1_ratio: float | None = 0.0,
        dual: bool = False,
        tol: float = 1e-4,
        fit_intercept: bool = True,
        intercept_scaling: float = 1,
        class_weight: Mapping[Any, float] | str | None = None,
        random_state: Any = None,
        solver: str = "lbfgs",
        max_iter: int = 100,
        verbose: bool | int = 0,
        warm_start: bool = False,
        n_jobs: int | None = None,
    ) -> None:
        self.penalty = penalty
        self.C = C
        self.alpha = alpha
        self.l1_ratio = l1_ratio
        self.dual = dual
        self.tol = tol
        self.fit_intercept = fit_intercept
        self.intercept_scaling = intercept_scaling
        self.class_weight = class_weight
        self.random_state = random_state
        self.solver = solver
        self.max_iter = max_iter
        self.verbose = verbose
        self.warm_start = warm_start
        self.n_jobs = n_jobs

    def _settings(self) -> dict[str, Any]:
        for name, choices in ("solver", _SOLVERS), ("penalty", tuple(_PENALTIES)):
            if (value := getattr(self, name)) not in choices:
                raise ValueError(f"{name} cannot be {value!r}; it takes one of {choices}")
        settings = super()._settings()
        if self.l1_ratio is None and self.penalty != "elasticnet":
            settings["l1_ratio"] = 0.0
        if self.solver != "liblinear":
            settings["intercept_scaling"] = None
        return settings | _PENALTIES[self.penalty]

    def _has_probabilities(self) -> bool:
        return True

    @fitted
    def n_iter_(self) -> Array | int:
        """The iterations taken, as an array of one."""
        return np.array([self._model.facts["iterations"]], dtype=np.int32)


class Perceptron(LinearClassifier):
    """The perceptron: each mistake adds `eta0` · y · x to the weights.

    Parameters
    ----------
    fit_intercept : bool, default=True
        Whether scores have a constant term.
    max_iter : int, default=1000
        The most passes over the rows.
    tol : float or None, default=1e-3
        The fall in mean loss that counts as progress. None goes on until no mistake is made.
    shuffle : bool, default=True
        Whether each pass takes the rows in a new order.
    verbose : bool, default=0
        Whether to show progress.
    eta0 : float, default=1.0
        The size of an update: 2η in the rule w ← w + η(y − z)x.
    n_jobs : int, default=None
        Threads; None means all cores. The model does not depend on it.
    random_state : int or RandomState, default=0
        Seeds the order of the rows and a random start.
    n_iter_no_change : int, default=5
        The passes without progress after which to stop.
    class_weight : dict or "balanced", default=None
        Multiplies the updates for each class's rows.
    average : bool, default=False
        Whether to keep the mean of the weights over all steps, which is steadier.
    init : {"zero", "random"}, default="zero"
        The starting weights.
    """

    _model_name = "perceptron"

    def __init__(
        self,
        *,
        fit_intercept: bool = True,
        max_iter: int = 1000,
        tol: float | None = 1e-3,
        shuffle: bool = True,
        verbose: bool | int = 0,
        eta0: float = 1.0,
        n_jobs: int | None = None,
        random_state: Any = 0,
        n_iter_no_change: int = 5,
        class_weight: Mapping[Any, float] | str | None = None,
        average: bool = False,
        init: str = "zero",
    ) -> None:
        self.fit_intercept = fit_intercept
        self.max_iter = max_iter
        self.tol = tol
        self.shuffle = shuffle
        self.verbose = verbose
        self.eta0 = eta0
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.n_iter_no_change = n_iter_no_change
        self.class_weight = class_weight
        self.average = average
        self.init = init

    @fitted
    def mistakes_(self) -> Array:
        """The number of mistakes in each pass, summed over the classes' problems."""
        return self._model.arrays["mistakes"].astype(np.int64)
