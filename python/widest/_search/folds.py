"""The caller's data, and its division into splits."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import scipy.sparse
from sklearn.utils import _safe_indexing, get_tags, indexable

from .._inputs import Array


class Folds:
    """Data, the arguments of `fit` that go with it, and `(train, test)` row numbers."""

    def __init__(
        self, X: Any, y: Any, fit_params: Mapping[str, Any], splits: Iterable[tuple[Any, Any]]
    ) -> None:
        self.X, self.y, self.fit_params = X, y, fit_params
        self.rows = _length(X)
        # Indexing turns masks and negative positions into plain row numbers.
        numbers = np.arange(self.rows or 0, dtype=np.uintp)
        self.splits: list[tuple[Array, Array]] = [
            (_safe_indexing(numbers, train), _safe_indexing(numbers, test))
            for train, test in splits
        ]

    def __sizeof__(self) -> int:
        """Roughly. A cluster's back end goes by it, and sends what is large only once."""
        stored = self.X.data if scipy.sparse.issparse(self.X) else self.X
        indices = sum(train.nbytes + test.nbytes for train, test in self.splits)
        return int(getattr(stored, "nbytes", 0) + indices)

    def features(self, estimator: Any, rows: Array, train: Array) -> Any:
        """The given rows, as `estimator` must see them once it is fitted on `train`."""
        if not get_tags(estimator).input_tags.pairwise:
            return _safe_indexing(self.X, rows)
        if getattr(self.X, "shape", None) != (self.rows, self.rows):
            raise ValueError("a precomputed kernel matrix must be a square array to be split")
        return _safe_indexing(_safe_indexing(self.X, rows), train, axis=1)

    def target(self, rows: Array) -> Any:
        return None if self.y is None else _safe_indexing(self.y, rows)

    def fit_arguments(self, rows: Array) -> dict[str, Any]:
        """The arguments of `fit`, with those that have a value for each row cut to `rows`."""
        return {
            name: _safe_indexing(indexable(value)[0], rows)
            if _length(value) == self.rows
            else value
            for name, value in self.fit_params.items()
        }


def _length(value: Any) -> int | None:
    if scipy.sparse.issparse(value) or hasattr(value, "shape"):
        return int(value.shape[0]) if value.shape else None
    return len(value) if isinstance(value, list | tuple | range) else None
