"""The caller's arrays, checked and in the layouts that the engine borrows. None is changed."""

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
import scipy.sparse
from numpy.typing import NDArray
from sklearn import get_config
from sklearn.utils import check_array, column_or_1d
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import validate_data

Array: TypeAlias = NDArray[Any]
# (array, is_gram), (array that may hold NaN, its columns of categories), or CSR as
# (starts, indices, values, columns).
Rows: TypeAlias = tuple[Array, bool | list[int]] | tuple[Array, Array, Array, int]
# An array, or CSR as (starts, indices, values, columns).
Exported: TypeAlias = Array | tuple[Array, Array, Array, int]
# (class codes or numbers or None, the number of classes, weights).
Labels: TypeAlias = tuple[Array | None, int, Array | None]
# (threads, memory budget in bytes, seed, progress).
Control: TypeAlias = tuple[int, int | None, int, Callable[[str, float], None] | None]
# (class codes, scores, probabilities).
Answers: TypeAlias = tuple[Array, Array, Array | None]
# (rows, columns, the values row after row).
Points: TypeAlias = tuple[int, int, list[float]]
# (message, whether it concerns convergence).
Notes: TypeAlias = list[tuple[str, bool]]

FLOATS = (np.dtype(np.float64), np.dtype(np.float32))


def packed(values: Any, dtype: Any = None) -> Array:
    """`values` as the engine can borrow them, copied only if they must be."""
    array = np.asarray(values, dtype, order="C")
    return array if array.flags.aligned else array.copy()


def checked_rows(estimator: Any, X: Any, *, fitting: bool) -> Rows:
    """`X` for the engine. Fitting records its width and names on `estimator`; later calls check
    them. A plain array is left for the engine to scan for values that are not finite."""
    state = vars(estimator)
    if is_plain(X) and "feature_names_in_" not in state:
        if fitting:
            state["n_features_in_"] = X.shape[1]
        if X.shape[1] == state["n_features_in_"]:
            return packed(X), False
    X = validate_data(estimator, X, reset=fitting, accept_sparse="csr", dtype=FLOATS, order="C")
    return sparse_rows(X) if scipy.sparse.issparse(X) else (packed(X), False)


def is_plain(X: Any) -> bool:
    return type(X) is np.ndarray and X.ndim == 2 and X.dtype in FLOATS and X.size > 0


def sparse_rows(X: Any) -> Rows:
    if X.shape[1] >= 2**32:
        raise ValueError(f"X has {X.shape[1]} columns; the most is {2**32 - 1}")
    # A new object over the same arrays: SciPy notes on a matrix whether it was in order once.
    X = scipy.sparse.csr_array((X.data, X.indices, X.indptr), shape=X.shape)
    if not X.has_canonical_format:
        X = X.copy()
        X.sum_duplicates()
    indices = X.indices.view(np.uint32) if X.indices.itemsize == 4 else X.indices
    return (
        packed(X.indptr, np.uintp),
        packed(indices, np.uint32),
        packed(X.data, np.float64),
        X.shape[1],
    )


def _target_column(y: Any) -> Any:
    if y is None:
        raise ValueError("this estimator requires y to be passed, but the target y is None")
    return column_or_1d(y, warn=True)


def encoded_classes(y: Any) -> tuple[Array, Array]:
    """The sorted distinct labels, and each row's position among them."""
    if not (type(y) is np.ndarray and y.ndim == 1 and _holds_plain_labels(y)):
        y = check_array(_target_column(y), ensure_2d=False, dtype=None, input_name="y")
        check_classification_targets(y)
    classes = np.unique(y)
    return classes, classes.searchsorted(y).astype(np.uint32)


def _holds_plain_labels(y: Array) -> bool:
    if y.dtype.kind == "f":
        return bool(np.isfinite(y).all() and (np.trunc(y) == y).all())
    return y.dtype.kind in "biuU"


def checked_values(y: Any) -> Array:
    """Regression targets."""
    if not (type(y) is np.ndarray and y.ndim == 1):
        y = _target_column(y)
    if y.dtype.kind == "c":
        raise ValueError("Complex data not supported")
    return packed(y, np.float64)


def checked_weights(sample_weight: Any, rows: Rows) -> Array | None:
    """A weight for each row. The engine checks their count and range."""
    if sample_weight is None:
        return None
    weights = np.asarray(sample_weight, dtype=np.float64)
    if weights.ndim == 0:
        return np.full(shape_of(rows)[0], weights)
    if weights.ndim != 1:
        raise ValueError(f"sample_weight needs one value for each row, not shape {weights.shape}")
    return packed(weights)


def shape_of(rows: Rows) -> tuple[int, int]:
    if len(rows) == 2:
        return rows[0].shape[0], rows[0].shape[1]
    return len(rows[0]) - 1, rows[3]


def imported(features: Exported) -> Any:
    """Features that the engine made, as an array or a sparse matrix."""
    if isinstance(features, np.ndarray):
        return features
    starts, indices, values, columns = features
    # Most of scikit-learn's estimators take only 32-bit indices.
    if max(len(values), columns) < 2**31:
        starts, indices = starts.astype(np.int32), indices.astype(np.int32)
    return csr((values, indices, starts), shape=(len(starts) - 1, columns))


def csr(*arguments: Any, **options: Any) -> Any:
    wants_arrays = get_config().get("sparse_interface") == "sparray"
    kind = scipy.sparse.csr_array if wants_arrays else scipy.sparse.csr_matrix
    return kind(*arguments, **options)
