"""Linear classifiers, in place of those in `sklearn.linear_model`."""

from dataclasses import field
from typing import Any

import numpy as np

from ._base import Classifier
from ._inputs import Array
from ._model import fitted, fitted_array, fitted_fact
from ._parameters import catalog_model
from ._to_sklearn import Convertible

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


class LinearClassifier(Convertible, Classifier):
    """A classifier whose scores are `X @ coef_.T + intercept_`."""

    coef_ = fitted_array(
        "weights", "The weights: a row for each class, or one row for two classes."
    )
    intercept_ = fitted_array("intercepts", "The constant for each row of `coef_`.")

    n_iter_: fitted[Any] = fitted_fact(
        "iterations", "The iterations taken, by the class that needed most.", int
    )


@catalog_model("logistic")
class LogisticRegression(LinearClassifier):
    """Minimises ½‖w‖² + C Σ log loss; multinomial for many classes.

    Args:
        penalty ({"l2", "l1", "elasticnet"} or None): The older spelling of `l1_ratio` and of
            `C=inf`, which it overrides.
        C: The weight of the loss against the penalty. `inf` is plain maximum likelihood.
        alpha: The weight of the penalty, 1 / C, in place of C.
        l1_ratio: The L1 share of the penalty: 0 is ridge, 1 is lasso, and between is the elastic
            net.
        dual: Has no effect, since both forms have one optimum.
        intercept_scaling: With `solver="liblinear"`, the value of the constant feature that carries
            the intercept.
        random_state: Has no effect, since the solver draws nothing.
        solver: Any of scikit-learn's names. One solver serves them all; "liblinear" makes it
            penalise the intercept, as that library does.
        max_iter: The most iterations.
        warm_start: Has no effect: `fit` starts afresh, and searches warm-start by themselves.
    """

    _choices = (("solver", _SOLVERS), ("penalty", tuple(_PENALTIES)))
    _has_probabilities = True

    penalty: str | None = field(default="deprecated", kw_only=False)
    C: float = 1.0
    alpha: float | None = None
    l1_ratio: float | None = 0.0
    dual: bool = False
    tol: float = 1e-4
    fit_intercept: bool = True
    intercept_scaling: float = 1
    random_state: Any = None
    solver: str = "lbfgs"
    max_iter: int = 100
    verbose: bool | int = 0
    warm_start: bool = False

    def _settings(self) -> dict[str, Any]:
        settings = super()._settings()
        if self.l1_ratio is None and self.penalty != "elasticnet":
            settings["l1_ratio"] = 0.0
        if self.solver != "liblinear":
            settings["intercept_scaling"] = None
        return settings | _PENALTIES[self.penalty]

    @fitted
    def n_iter_(self) -> Array | int:
        """The iterations taken, as an array of one."""
        return np.array([self._model.facts["iterations"]], dtype=np.int32)


@catalog_model("perceptron")
class Perceptron(LinearClassifier):
    """The perceptron: each mistake adds `eta0` · y · x to the weights.

    Args:
        max_iter: The most passes over the rows.
        tol: The fall in mean loss that counts as progress. None goes on until no mistake is made.
        eta0: The size of an update: 2η in the rule w ← w + η(y − z)x.
        random_state: Seeds the order of the rows and a random start.
        n_iter_no_change: The passes without progress after which to stop.
        class_weight: Multiplies the updates for each class's rows.
        average: Whether to keep the mean of the weights over all steps, which is steadier.
        init ({"zero", "random"}): The starting weights.
    """

    fit_intercept: bool = True
    max_iter: int = 1000
    tol: float | None = 1e-3
    shuffle: bool = True
    verbose: bool | int = 0
    eta0: float = 1.0
    random_state: Any = 0
    n_iter_no_change: int = 5
    average: bool = False
    init: str = "zero"

    mistakes_ = fitted_array(
        "mistakes",
        "The number of mistakes in each pass, summed over the classes' problems.",
        np.int64,
    )
