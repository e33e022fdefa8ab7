"""Support vector machines, in place of `sklearn.svm`."""

from dataclasses import field
from typing import Any, Self

import numpy as np
from sklearn.base import OutlierMixin

from . import _native
from ._base import Classifier, Regressor
from ._inputs import Answers, Array, imported
from ._model import fitted, fitted_array, fitted_fact
from ._parameters import catalog_model
from ._svm_base import KernelClassifier, KernelMachine
from ._to_sklearn import Convertible
from .linear_model import LinearClassifier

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


@catalog_model("svm")
class SVC(KernelClassifier):
    """The support vector classifier: minimises ½‖w‖² + C Σ hinge loss, for each pair of classes.

    Args:
        C: The price of a margin violation. `inf` asks for a hard margin.
        lam: Replaces C: minimises the mean hinge loss + lam ‖w‖², so C = 1 / (2 lam × total
            weight).
        solver ({"smo", "projected-gradient"}): The second is for small problems, and as a check of
            the first.
    """

    C: float = 1.0
    lam: float | None = None
    solver: str = "smo"


@catalog_model("nu-svm")
class NuSVC(KernelClassifier):
    """The support vector classifier, with `nu` in place of C.

    Args:
        nu: In (0, 1]: at least the share of margin errors, and at most that of support vectors.
    """

    nu: float = 0.5


@catalog_model("svr")
class SVR(KernelMachine, Regressor):
    """Support vector regression: errors within `epsilon` are free, and the excess costs C.

    Args:
        C: The price of the excess. `inf` allows none.
        epsilon: The largest error that is free.
    """

    C: float = 1.0
    epsilon: float = 0.1


@catalog_model("nu-svr")
class NuSVR(KernelMachine, Regressor):
    """Support vector regression that finds its own epsilon.

    Args:
        nu: In (0, 1]: at least the share of rows outside the tube, at most that of support vectors.
        C: The price of an error beyond the tube.
    """

    nu: float = 0.5
    C: float = 1.0


@catalog_model("one-class-svm")
class OneClassSVM(OutlierMixin, KernelMachine):
    """Finds the region where the training rows lie, to tell new rows that do not belong.

    Args:
        nu: In (0, 1]: at least the share of rows left outside, and at most that of support vectors.
    """

    nu: float = 0.5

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
        scores = super()._response(method, answers)
        scores = np.where(np.abs(scores) < _BOUNDARY_TOLERANCE, 0.0, scores)
        return np.where(scores >= 0, 1, -1) if method == "predict" else scores

    @fitted
    def offset_(self) -> Array:
        """The value of `score_samples` on the region's edge."""
        return -self.intercept_


@catalog_model("linear-svm")
class LinearSVC(LinearClassifier):
    """A linear SVM in time linear in the non-zeros, with each class set against the rest.

    Args:
        penalty ({"l2", "l1"}): ½‖w‖², or ‖w‖₁, which sets many weights to zero.
        loss ({"squared_hinge", "hinge"}): What a row inside the margin costs.
        dual ("auto" or bool): Whether to solve the dual problem. It changes only the time.
        C: The weight of the loss against the penalty.
        multi_class ("ovr"): Crammer and Singer's joint form is not offered.
        intercept_scaling: The intercept is penalised as the weight of a constant feature of this
            value. None leaves it free, which suits features that are far from zero.
        class_weight: Multiplies C for each class.
        random_state: Seeds the order in which the dual solver takes the rows.
        max_iter: The most iterations, or for the dual solver the work of that many passes over the
            rows.
    """

    _choices = (("multi_class", ("ovr",)),)

    penalty: str = field(default="l2", kw_only=False)
    loss: str = field(default="squared_hinge", kw_only=False)
    dual: bool | str = "auto"
    tol: float = 1e-4
    C: float = 1.0
    multi_class: str = "ovr"
    fit_intercept: bool = True
    intercept_scaling: float | None = 1
    verbose: bool | int = 0
    random_state: Any = None
    max_iter: int = 1000


@catalog_model("adaptive-svm")
class AdaptiveSVC(Classifier):
    """An SVM with the kernel exp(-‖w ∘ (x - z)‖), which learns the column weights w.

    `fit` puts the columns on one scale, chooses what is left at "auto" by cross-validated log loss,
    and calibrates, so it needs neither a scaler nor a search. Its scores are log odds.

    Args:
        C (float or "auto"): The price of missing the margin, for a row of average weight.
        width (float or "auto"): The kernel's width, in typical distances between rows.
        weight_power (float or "auto"): The power of the learned weights: 1 takes them whole, and 0
            makes them equal.
        max_exact_rows: With more distinct rows than this, the approximate SVM takes over, with a
            warning.
        n_components: The rank of the approximate SVM.
        tol: The optimality gap at which the exact solver stops.
        class_weight: Multiplies the weight of each class's rows, and so moves the probabilities.
            Rare classes are handled without it.
        random_state: Seeds the folds and the samples.
    """

    _has_probabilities = True

    C: float | str = "auto"
    width: float | str = "auto"
    weight_power: float | str = "auto"
    max_exact_rows: int = 50_000
    n_components: int = 1000
    tol: float = 1e-3
    verbose: bool | int = False
    random_state: Any = None

    feature_weights_ = fitted_array(
        "feature_weights",
        "How much each column counts, once the columns are on one scale. The largest is 1.",
    )

    @fitted
    def best_params_(self) -> dict[str, float]:
        """The `C`, `width` and `weight_power` in use, whether given or chosen."""
        return {name: float(self._model.facts[name]) for name in ("C", "width", "weight_power")}


@catalog_model("approximate-svm")
class ApproximateSVC(Convertible, Classifier):
    """An approximate kernel SVM, in time linear in the rows: Nyström's map, then a linear SVM.

    Its loss is the squared hinge, and each class is set against the rest.

    Args:
        C: The weight of the loss against the penalty.
        n_components: The rank of the approximation: how many random rows, the landmarks, stand for
            all.
        kernel ({"rbf", "exponential", "poly"}): The similarity between rows.
        gamma (float, "scale" or "auto"): As for `SVC`.
        sigma: As for `SVC`.
        degree: As for `SVC`.
        coef0: As for `SVC`, except that it cannot be negative.
        class_weight: Multiplies C for each class.
        max_iter: The most iterations of the solver.
        random_state: Seeds the choice of landmarks.
    """

    C: float = 1.0
    n_components: int = 500
    kernel: str = "rbf"
    gamma: float | str = "scale"
    sigma: float | None = None
    degree: int = 3
    coef0: float = 0.0
    tol: float = 1e-4
    max_iter: int = 1000
    verbose: bool | int = False
    random_state: Any = None

    def to_sklearn(self) -> Any:
        """The same fitted model as scikit-learn's `Nystroem` and `LinearSVC` in a pipeline."""
        return super().to_sklearn()

    dual_coef_ = fitted_array(
        "coefficients",
        "What multiplies each landmark's kernel value: a row for each class, or one for two.",
    )
    intercept_ = fitted_array("intercepts", "The constant for each row of `dual_coef_`.")
    n_iter_ = fitted_fact("iterations", "The iterations taken, by the class that needed most.", int)

    @fitted
    def components_(self) -> Any:
        """The landmarks: training rows, dense or sparse as they were given."""
        return imported(_native.landmarks(self._model.native))
