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
from ._to_sklearn import of_estimator

if TYPE_CHECKING:
    from ._native import Rows

Kernel: TypeAlias = str | Callable[[Any, Any], Any]

# scikit-learn's default, which here leaves the budget to the engine.
AUTOMATIC_CACHE = 200


class KernelMachine(Estimator):
    """A support vector machine of any formulation."""

    kernel: Kernel
    cache_size: float
    shape_fit_: tuple[int, ...]

    def to_sklearn(self) -> Any:
        """The same fitted model as scikit-learn's estimator, for converters and explainers."""
        return of_estimator(self)

    def _settings(self) -> dict[str, Any]:
        settings = super()._settings()
        if callable(self.kernel):
            settings["kernel"] = "precomputed"
        return settings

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
            raise TypeError("a precomputed kernel cannot be sparse: pass X.toarray()")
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
        return self._stored_like_training(self._model.arrays["coefficients"])

    @fitted
    def intercept_(self) -> Array:
        """The constant b of each decision function."""
        return self._model.arrays["intercepts"]

    @fitted
    def coef_(self) -> Any:
        """The weights w of each decision function, with a linear kernel."""
        if "weights" not in self._model.arrays:
            raise AttributeError("coef_ exists only with a linear kernel")
        return self._stored_like_training(self._model.arrays["weights"])

    def _stored_like_training(self, array: Array) -> Any:
        return csr(array) if scipy.sparse.issparse(self.support_vectors_) else array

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
        if shape == "ovo" and self.break_ties:
            raise ValueError("break_ties must be False when decision_function_shape is 'ovo'")
        return super()._settings()

    def decision_function(self, X: Any) -> Array:
        """With two classes, one score, positive for the second. With more, a score for each
        class, or for each pair if `decision_function_shape` is "ovo"."""
        model = self._fitted().native
        if self._sweep_answers("decision_function"):
            return self._response("decision_function", self._answers(X))
        return _native.pair_scores(model, self._query_rows(X), self._control())

    def _sweep_answers(self, method: str) -> bool:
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
