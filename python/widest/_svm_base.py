"""What the support vector machines share: kernels, the memory budget and fitted attributes."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from numbers import Real
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
import scipy.sparse
from sklearn.utils import assert_all_finite, check_array

from . import _native
from ._base import Classifier, Estimator
from ._inputs import FLOATS, Array, csr, imported, packed, shape_of
from ._model import fitted
from ._svm_messages import error_prefix, warning_prefix
from ._to_sklearn import of_estimator

if TYPE_CHECKING:
    from ._native import Control, Labels, Notes, Rows

Kernel: TypeAlias = str | Callable[[Any, Any], Any]

# scikit-learn's default, which here leaves the budget to the engine.
AUTOMATIC_CACHE = 200


class KernelMachine(Estimator):
    """A support vector machine of any formulation."""

    kernel: Kernel
    cache_size: float
    max_iter: int
    shape_fit_: tuple[int, ...]

    def to_sklearn(self) -> Any:
        """The same fitted model as scikit-learn's estimator, for converters and explainers."""
        return of_estimator(self)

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
            if prefix := error_prefix(str(error), labels, has_nu=hasattr(self, "nu")):
                raise ValueError(f"{prefix}{error}") from None
            raise
        return model, [(warning_prefix(text, self.max_iter) + text, kind) for text, kind in notes]

    def _training_rows(self, X: Any) -> Rows:
        for stale in ("_kernel_rows", "shape_fit_"):
            self.__dict__.pop(stale, None)
        if callable(self.kernel):
            for stale in ("n_features_in_", "feature_names_in_"):
                self.__dict__.pop(stale, None)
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

    @fitted
    def support_(self) -> Array:
        """The training rows that are support vectors."""
        return self._model.arrays["support_rows"].astype(np.int32)

    @fitted
    def support_vectors_(self) -> Any:
        """The support vectors, sparse if training was; empty with a kernel matrix or callable."""
        stored = _native.support_vectors(self._model.native)
        return np.empty((0, 0)) if stored is None else imported(stored)

    @fitted
    def n_support_(self) -> Array:
        """The number of support vectors of each class."""
        return self._model.arrays["support_counts"].astype(np.int32)

    @fitted
    def dual_coef_(self) -> Any:
        """Each support vector's signed α, in scikit-learn's layout."""
        coefficients = self._model.arrays["coefficients"]
        return csr(coefficients) if scipy.sparse.issparse(self.support_vectors_) else coefficients

    @fitted
    def intercept_(self) -> Array:
        """The constant b of each decision function."""
        return self._model.arrays["intercepts"]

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
    def fit_status_(self) -> int:
        """0 if the solver reached its tolerance, else 1."""
        return int(not self._model.facts["converged"])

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

    @fitted
    def slacks_(self) -> Array:
        """How far each support vector is past its margin, shaped like `dual_coef_`."""
        return self._model.arrays["slacks"]

    @fitted
    def margin_(self) -> Array:
        """The width of the margin, 2/‖w‖, for each value of `intercept_`."""
        return self._model.arrays["margins"]

    @fitted
    def primal_objective_(self) -> Array:
        """The primal objective, for each value of `intercept_`."""
        return self._model.arrays["primal_objectives"]

    @fitted
    def dual_objective_(self) -> Array:
        """The dual objective as LIBSVM signs it, for each value of `intercept_`."""
        return self._model.arrays["dual_objectives"]

    @fitted
    def gap_(self) -> Array:
        """The violation of optimality that `tol` bounds, for each value of `intercept_`."""
        return self._model.arrays["gaps"]

    @fitted
    def n_kernel_values_(self) -> int:
        """How many kernel values the fit computed."""
        return int(self._model.facts["kernel_values"])


class KernelClassifier(KernelMachine, Classifier):
    """A support vector classifier: one machine for each pair of classes."""

    probability: bool
    decision_function_shape: str
    break_ties: bool

    def _has_probabilities(self) -> bool:
        return bool(self.probability)

    def _settings(self) -> dict[str, Any]:
        shape = self.decision_function_shape
        if shape not in ("ovr", "ovo"):
            raise ValueError(f"decision_function_shape cannot be {shape!r}; it takes ovr, ovo")
        return super()._settings()

    def predict(self, X: Any) -> Array:
        """The class of each row. A change of `break_ties` needs no new fit."""
        self._fitted()
        if not self._sweep_answers("predict"):
            raise ValueError("break_ties must be False when decision_function_shape is 'ovo'")
        codes, scores, probabilities = self._answers(X)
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

    @fitted
    def n_support_(self) -> Array:
        """The number of support vectors of each class."""
        counts = np.zeros(len(self.classes_), np.int32)
        present = _native.present_classes(self._model.native)
        counts[present] = self._model.arrays["support_counts"]
        return counts

    @fitted
    def class_weight_(self) -> Array:
        """The multiplier of C for each class."""
        return self._model.arrays["class_weights"]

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
