"""What the support vector machines share: kernels, the memory budget and fitted attributes."""

from collections.abc import Callable, Hashable
from dataclasses import field
from numbers import Real
from typing import Any, TypeAlias

import numpy as np
import scipy.sparse
from sklearn.utils import assert_all_finite, check_array

from . import _native
from ._base import Classifier, Estimator
from ._inputs import FLOATS, Array, Control, Labels, Notes, Rows, csr, imported, packed, shape_of
from ._model import fitted, fitted_array, fitted_fact
from ._parameters import with_parameters
from ._to_sklearn import Convertible

Kernel: TypeAlias = str | Callable[[Any, Any], Any]

# scikit-learn's default, which here leaves the budget to the engine.
AUTOMATIC_CACHE = 200


@with_parameters
class KernelMachine(Convertible, Estimator):
    """A support vector machine of any formulation.

    Args:
        kernel ({"linear", "poly", "rbf", "exponential", "sigmoid", "precomputed"} or callable): A
            callable takes two sets of rows, and returns the matrix of kernel values between them.
        degree: The power in (γ x·z + coef0)^degree.
        gamma (float, "scale" or "auto"): γ in the kernel. "scale" is 1 / (features × the variance
            of X), "auto" 1 / features.
        coef0: The constant in the polynomial and sigmoid kernels.
        shrinking: Whether the solver sets settled rows aside. It changes only the time.
        tol: The violation of optimality at which the solver stops.
        cache_size: The memory budget in MB. The default, 200, stands for half of the free memory.
        max_iter: The most steps, in a classifier for each pair of classes; -1 sets no limit.
        sigma: Replaces gamma: γ = 1 / (2 sigma²).
    """

    kernel: Kernel = "rbf"
    degree: int = 3
    gamma: float | str = "scale"
    coef0: float = 0.0
    shrinking: bool = True
    tol: float = 1e-3
    cache_size: float = AUTOMATIC_CACHE
    verbose: bool | int = False
    max_iter: int = -1
    sigma: float | None = None
    shape_fit_: tuple[int, ...] = field(init=False)

    def _settings(self) -> dict[str, Any]:
        settings = super()._settings()
        if callable(self.kernel):
            settings["kernel"] = "precomputed"
        return settings

    def _train(
        self, learner: _native.Learner, rows: Rows, labels: Labels, control: Control
    ) -> tuple[_native.Model, Notes]:
        try:
            model, notes = super()._train(learner, rows, labels, control)
        except ValueError as error:
            if prefix := _error_prefix(str(error), labels, has_nu=hasattr(self, "nu")):
                raise ValueError(f"{prefix}{error}") from None
            raise
        return model, [(_warning_prefix(text, self.max_iter) + text, kind) for text, kind in notes]

    def _training_rows(self, X: Any) -> Rows:
        for stale in ("_kernel_rows", "n_features_in_", "feature_names_in_"):
            self.__dict__.pop(stale, None)
        if callable(self.kernel):
            self._kernel_rows = X
            rows = self._query_rows(X)
            self.shape_fit_ = getattr(X, "shape", shape_of(rows)[:1])
        else:
            rows = self._as_kernel_reads(super()._training_rows(X))
            self.shape_fit_ = shape_of(rows)
        count, columns = shape_of(rows)
        if len(rows) == 2 and rows[1] and count != columns:
            assert_all_finite(rows[0], input_name="X")
            raise ValueError(f"a kernel matrix to train on must be square, not {count}x{columns}")
        return rows

    def _query_rows(self, X: Any) -> Rows:
        if not callable(self.kernel):
            return self._as_kernel_reads(super()._query_rows(X))
        gram = self.kernel(X, self._kernel_rows)
        gram = gram.toarray() if scipy.sparse.issparse(gram) else gram
        gram = check_array(gram, dtype=FLOATS, input_name="kernel(X, Y)")
        return packed(gram), True

    def _as_kernel_reads(self, rows: Rows) -> Rows:
        if self.kernel != "precomputed":
            return rows
        if len(rows) != 2:
            raise TypeError("Sparse precomputed kernels are not supported: pass X.toarray()")
        return rows[0], True

    def _seed(self) -> int:
        # Only the folds behind probabilities are drawn at random.
        return super()._seed() if getattr(self, "probability", False) else 0

    def _memory(self) -> int | None:
        size = self.cache_size
        if size == AUTOMATIC_CACHE:
            return super()._memory()
        if not (isinstance(size, Real) and 0 < size < 2**40):
            raise ValueError(f"cache_size cannot be {size!r}; it takes megabytes, above 0")
        return int(size * 2**20)

    def _sweep_group(self) -> Hashable | None:
        reads_gram = callable(self.kernel) or self.kernel == "precomputed"
        draws = bool(getattr(self, "probability", False))
        return super()._sweep_group(), reads_gram and self.kernel, self.cache_size, draws

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = self.kernel == "precomputed"
        tags.input_tags.sparse = self.kernel != "precomputed"
        return tags

    support_ = fitted_array("support_rows", "The training rows that are support vectors.", np.int32)
    n_support_ = fitted_array(
        "support_counts", "The number of support vectors of each class.", np.int32
    )
    intercept_ = fitted_array("intercepts", "The constant b of each decision function.")
    slacks_ = fitted_array(
        "slacks", "How far each support vector is past its margin, shaped like `dual_coef_`."
    )
    margin_ = fitted_array(
        "margins", "The width of the margin, 2/‖w‖, for each value of `intercept_`."
    )
    primal_objective_ = fitted_array(
        "primal_objectives", "The primal objective, for each value of `intercept_`."
    )
    dual_objective_ = fitted_array(
        "dual_objectives", "The dual objective as LIBSVM signs it, for each value of `intercept_`."
    )
    gap_ = fitted_array(
        "gaps", "The violation of optimality that `tol` bounds, for each value of `intercept_`."
    )
    n_kernel_values_ = fitted_fact("kernel_values", "How many kernel values the fit computed.", int)
    fit_status_ = fitted_fact(
        "converged", "0 if the solver reached its tolerance, else 1.", lambda done: int(not done)
    )

    @fitted
    def support_vectors_(self) -> Any:
        """The support vectors, sparse if training was; empty with a kernel matrix or callable."""
        stored = _native.support_vectors(self._model.native)
        return np.empty((0, 0)) if stored is None else imported(stored)

    @fitted
    def dual_coef_(self) -> Any:
        """Each support vector's signed α, in scikit-learn's layout."""
        coefficients = self._model.arrays["coefficients"]
        return csr(coefficients) if scipy.sparse.issparse(self.support_vectors_) else coefficients

    @fitted
    def coef_(self) -> Any:
        """The weights w of each decision function, with a linear kernel."""
        if self._model.facts["kernel"] != "linear":
            raise AttributeError("coef_ exists only with a linear kernel")
        vectors = self.support_vectors_
        if scipy.sparse.issparse(vectors):
            return _sparse_product(self._pair_coefficients(), vectors)
        weights = self._model.arrays.get("weights")
        return self._pair_coefficients() @ vectors if weights is None else weights

    def _pair_coefficients(self) -> Any:
        """`dual_coef_` as a sparse matrix with a row for each decision function."""
        coefficients = self._model.arrays["coefficients"]
        counts = self._model.arrays["support_counts"].astype(np.intp)
        # Row r holds a vector's α against class r, or from its own class on against class r + 1.
        rows, vectors = coefficients.nonzero()
        classes = np.repeat(np.arange(len(counts)), counts)[vectors]
        first, second = np.minimum(classes, rows), np.maximum(classes, rows + 1)
        pairs = first * (2 * len(counts) - first - 3) // 2 + second - 1
        shape = len(self.intercept_), coefficients.shape[1]
        return scipy.sparse.csr_array((coefficients[rows, vectors], (pairs, vectors)), shape=shape)

    @fitted
    def n_iter_(self) -> Any:
        """The solver's steps: for a classifier, one count for each pair of classes."""
        steps = self._model.arrays["iterations"].astype(np.int64)
        return steps if isinstance(self, Classifier) else int(steps[0])

    @fitted
    def gamma_(self) -> float:
        """The kernel's γ, once "scale", "auto" or `sigma` is worked out; 0 if it has none."""
        return float(self._model.facts.get("gamma") or 0.0)

    @property
    def _gamma(self) -> float:
        # Much code reads this from scikit-learn's models, which have no public name for it.
        return self.gamma_


@with_parameters
class KernelClassifier(KernelMachine, Classifier):
    """A support vector classifier: one machine for each pair of classes.

    Args:
        probability: Whether to fit probabilities, by five more fits. `predict` then follows them.
        class_weight (dict, "balanced" or "balanced_margin"): Multiplies C for each class. With
            "balanced_margin", probabilities keep the true shares.
        decision_function_shape ({"ovr", "ovo"}): A score for each class, or for each pair.
        break_ties: Whether scores decide a tied vote. Otherwise the first class wins.
        random_state: Seeds the folds behind probabilities.
    """

    _choices = (("decision_function_shape", ("ovr", "ovo")),)

    probability: bool = False
    decision_function_shape: str = "ovr"
    break_ties: bool = False
    random_state: Any = None

    @property
    def _has_probabilities(self) -> bool:  # type: ignore[override]
        return bool(self.probability)

    def predict(self, X: Any) -> Array:
        """The class of each row. A change of `break_ties` needs no new fit."""
        codes, scores, probabilities = self._answers(X)
        if self.break_ties and not self._sweep_answers("predict"):
            raise ValueError("break_ties must be False when decision_function_shape is 'ovo'")
        if probabilities is None and scores.shape[1] > 1:
            # A class's score is its votes, plus a confidence between −⅓ and ⅓.
            codes = (scores if self.break_ties else np.rint(scores)).argmax(axis=1)
        return self.classes_.take(codes)

    def decision_function(self, X: Any) -> Array:
        """With two classes, one score, positive for the second. With more, a score for each
        class, or for each pair if `decision_function_shape` is "ovo"."""
        model = self._fitted().native
        if self._sweep_answers("decision_function"):
            return self._response("decision_function", self._answers(X))
        return _native.pair_scores(model, self._query_rows(X), self._control())

    def _sweep_answers(self, method: str) -> bool:
        if method == "predict":
            return not (self.decision_function_shape == "ovo" and self.break_ties)
        by_pairs = self.decision_function_shape == "ovo" and len(self.classes_) > 2
        return super()._sweep_answers(method) and not (by_pairs and method == "decision_function")

    class_weight_ = fitted_array("class_weights", "The multiplier of C for each class.")

    @fitted
    def n_support_(self) -> Array:
        """The number of support vectors of each class."""
        counts = np.zeros(len(self.classes_), np.int32)
        present = _native.present_classes(self._model.native)
        counts[present] = self._model.arrays["support_counts"]
        return counts

    @fitted
    def probA_(self) -> Array:
        """The slope of each pair's sigmoid; empty without probabilities."""
        return np.array([slope for slope, _ in _native.sigmoids(self._model.native)])

    @fitted
    def probB_(self) -> Array:
        """The offset of each pair's sigmoid; empty without probabilities."""
        return np.array([offset for _, offset in _native.sigmoids(self._model.native)])


def _sparse_product(left: Any, right: Any) -> Any:
    """`left @ right`, without the array over all of `right`'s columns that SciPy would make."""
    used, positions = np.unique(right.indices, return_inverse=True)
    shape = right.shape[0], max(len(used), 1)
    product = left @ scipy.sparse.csr_array((right.data, positions, right.indptr), shape=shape)
    product.sort_indices()
    starts = product.indptr.astype(used.dtype)
    return csr((product.data, used[product.indices], starts), shape=(left.shape[0], right.shape[1]))


def _error_prefix(message: str, labels: Labels, *, has_nu: bool) -> str:
    """The words, if any, by which programs know this error from scikit-learn's SVMs."""
    target, classes, weights = labels
    if "overflows" in message:
        return "The dual coefficients or intercepts are not finite: "
    if weights is None or not np.isfinite(weights).all():
        return ""
    if not (weights > 0).any():
        return "Invalid input - all samples have zero or negative weights: "
    if classes and target is not None and len(target) == len(weights):
        has_one_class = np.ptp(target[weights > 0]) == 0
        if has_one_class and has_nu:
            return "specified nu is infeasible, as only one class has positive weights: "
        if has_one_class:
            return "Invalid input - all samples with positive weights belong to the same class: "
    return ""


def _warning_prefix(message: str, max_iter: int) -> str:
    """The same for a warning. They go first, as `warnings.filterwarnings` matches from there."""
    if max_iter < 0 or "raise max_iter" not in message:
        return ""
    return (
        f"Solver terminated early (max_iter={max_iter}).  Consider pre-processing your data with "
        "StandardScaler or MinMaxScaler. In detail: "
    )
