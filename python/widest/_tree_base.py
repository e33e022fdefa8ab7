"""What the models of trees share: categories, missing values and shares."""

import math
from collections.abc import Hashable
from dataclasses import field
from numbers import Integral, Real
from typing import Any

import numpy as np
import scipy.sparse
from sklearn.utils import _safe_indexing, check_array
from sklearn.utils.validation import validate_data

from . import _inputs
from ._base import Classifier
from ._inputs import FLOATS, Array, Rows
from ._model import fitted, fitted_array
from ._parameters import with_parameters

# Text with more distinct numbers than this, and fewer words, is a column of numbers with slips.
_FEW_NUMBERS = 10

# The engine takes codes of categories up to this one.
_LAST_CODE = 2**24


@with_parameters
class TreeClassifier(Classifier):
    """A classifier that takes NaN and categories as they are.

    Args:
        max_depth: The most splits from the root to a leaf.
        categorical_features ("from_dtype", list of columns or None): The columns that hold
            categories, by position, by name or as a mask. "from_dtype" takes a data frame's columns
            of categories and of text.
        random_state: Seeds the draws of rows and features.
    """

    _takes = ("sparse", "allow_nan")
    _has_scores = False
    _has_probabilities = True

    max_depth: int | None = None
    categorical_features: Any = "from_dtype"
    random_state: Any = None
    # The sorted categories of each column that has them, by the column's position.
    categories_: dict[int, list[Any]] = field(init=False)

    def _training_rows(self, X: Any) -> Rows:
        self.categories_ = {}
        if self._may_have_categories(X):
            X = self._checked_table(X, fitting=True)
            self.categories_ = {at: _categories(_column(X, at), at) for at in self._categorical(X)}
        return self._rows(X, fitting=True)

    def _query_rows(self, X: Any) -> Rows:
        if self.categories_:
            X = self._checked_table(X, fitting=False)
        return self._rows(X, fitting=False)

    def _rows(self, X: Any, *, fitting: bool) -> Rows:
        if self.categories_:
            return _coded(X, self.categories_), list(self.categories_)
        if scipy.sparse.issparse(X):
            return _inputs.checked_rows(self, X, fitting=fitting)
        if _inputs.is_plain(X) and "feature_names_in_" not in vars(self):
            return _inputs.checked_rows(self, X, fitting=fitting)[0], []
        X = validate_data(self, X, reset=fitting, dtype=FLOATS, ensure_all_finite="allow-nan")
        return _inputs.packed(X), []

    def _may_have_categories(self, X: Any) -> bool:
        given = self.categorical_features
        if isinstance(given, str):
            if given != "from_dtype":
                allowed = "'from_dtype', None, or a list of columns"
                raise ValueError(f"categorical_features cannot be {given!r}; it takes {allowed}")
            return hasattr(X, "dtypes") and hasattr(X, "columns")
        return given is not None

    def _checked_table(self, X: Any, *, fitting: bool) -> Any:
        if scipy.sparse.issparse(X):
            raise ValueError("categorical features need dense X or a data frame")
        if not hasattr(X, "columns"):
            # A list may mix numbers and text, which NumPy would otherwise make all text.
            X = X if isinstance(X, np.ndarray) else np.asarray(X, dtype=object)
            X = check_array(X, dtype=None, ensure_all_finite=False)
        return validate_data(self, X, reset=fitting, skip_check_array=True)

    def _categorical(self, X: Any) -> list[int]:
        """The positions of the columns that hold categories."""
        given, width = self.categorical_features, X.shape[1]
        if isinstance(given, str):
            return [at for at, dtype in enumerate(X.dtypes) if _holds_categories(X, at, dtype)]
        columns = np.atleast_1d(np.asarray(given, dtype=object)).tolist()
        if len(columns) == width and all(isinstance(item, bool | np.bool_) for item in columns):
            return [at for at, marked in enumerate(columns) if marked]
        positions: dict[Any, int] = {at: at for at in range(width)}
        positions |= {name: at for at, name in enumerate(getattr(self, "feature_names_in_", ()))}
        for column in columns:
            if isinstance(column, bool | np.bool_) or column not in positions:
                raise ValueError(f"categorical_features has {column!r}, which is no column of X")
        return sorted({positions[column] for column in columns})

    def _sweep_group(self) -> Hashable | None:
        columns = np.atleast_1d(np.asarray(self.categorical_features, dtype=object)).tolist()
        return super()._sweep_group(), repr(columns)

    feature_importances_ = fitted_array(
        "feature_importances", "Each feature's share of the fall in impurity."
    )

    @fitted
    def n_classes_(self) -> int:
        """The number of classes."""
        return len(self.classes_)


@with_parameters
class ImpurityClassifier(TreeClassifier):
    """One tree or many, whose splits lower the impurity of the classes.

    Args:
        criterion ({"gini", "entropy", "log_loss"}): The impurity that a split lowers. "log_loss" is
            entropy.
        min_samples_split (int or float): The fewest rows that are split further, or their share of
            all.
        min_samples_leaf (int or float): The fewest rows in a leaf, or their share of all.
        min_weight_fraction_leaf: The least share of all weight in a leaf.
        max_features (int, float, "sqrt", "log2" or None): The features drawn for each split, or
            their share of all.
        max_leaf_nodes: The most leaves. The best splits are made first.
        min_impurity_decrease: The least fall in impurity, times the node's share of all weight,
            that earns a split.
        ccp_alpha: The impurity that each leaf must save to survive pruning.
    """

    criterion: str = "gini"
    min_samples_split: float = 2
    min_samples_leaf: float = 1
    min_weight_fraction_leaf: float = 0.0
    max_features: float | str | None = None
    max_leaf_nodes: int | None = None
    min_impurity_decrease: float = 0.0
    ccp_alpha: float = 0.0

    def _settings(self) -> dict[str, Any]:
        settings = super()._settings()
        # The engine reads 1 as a count, but the float 1.0 is the share of all.
        almost_all = math.nextafter(1, 0)
        whole = dict.fromkeys(("max_features", "max_samples"))
        for name, value in (whole | {"min_samples_split": almost_all}).items():
            given = settings.get(name)
            if isinstance(given, Real) and not isinstance(given, Integral) and given == 1:
                settings[name] = value
        return settings


def _coded(X: Any, known: dict[int, list[Any]]) -> Array:
    """The table as numbers, with codes in the columns whose categories are `known`."""
    if isinstance(X, np.ndarray) and X.dtype in FLOATS:
        coded = np.array(X, order="C")
        for at in _not_yet_codes(X, known):
            coded[:, at] = _codes(X[:, at], known[at])
        return coded
    coded = np.empty(X.shape)
    for at in range(X.shape[1]):
        if at not in known:
            coded[:, at] = _numbers(_column(X, at), at)
        elif (levels := _pandas_levels(X, at)) is not None:
            # A blank has the position -1.
            coded[:, at] = np.append(_codes(levels[0], known[at]), np.nan)[levels[1]]
        else:
            coded[:, at] = _codes(_column(X, at), known[at])
    return coded


def _not_yet_codes(X: Array, known: dict[int, list[Any]]) -> list[int]:
    """A column whose categories are 0, 1, 2 … can stay as it is, if it has only such numbers."""
    values = X[:, list(known)]
    is_code = (values == np.rint(values.clip(0, _LAST_CODE))) | np.isnan(values)
    return [
        at
        for (at, categories), has_codes in zip(known.items(), is_code.all(axis=0), strict=True)
        if not (has_codes and categories == list(range(len(categories))))
    ]


def _pandas_levels(X: Any, at: int) -> tuple[Array, Array] | None:
    """The levels of a pandas column of categories, and each row's position among them."""
    column = X.iloc[:, at].array if hasattr(X, "iloc") else None
    if column is None or str(column.dtype) != "category":
        return None
    return np.asarray(column.categories.astype(object)), column.codes


def _column(X: Any, at: int) -> Array:
    column = X[:, at] if isinstance(X, np.ndarray) else _safe_indexing(X, at, axis=1)
    # With a blank among them, NumPy would round large whole categories to floats.
    is_category = str(column.dtype) == "category"
    return np.asarray(column.astype(object) if is_category else column)


def _is_missing(value: Any) -> bool:
    # pandas' NA is neither equal nor unequal to itself.
    return value is None or str(value == value) != "True"


def _distinct(values: Array) -> list[Any]:
    return [value for value in dict.fromkeys(values.tolist()) if not _is_missing(value)]


def _is_number(value: Any) -> bool:
    try:
        float(value)
    except (TypeError, ValueError):
        return False
    return True


def _holds_categories(X: Any, at: int, dtype: Any) -> bool:
    kind = str(dtype).lower()
    if kind.startswith(("categor", "enum", "dictionary")):
        return True
    if not kind.startswith(("object", "str", "large_string")):
        return False
    values = _distinct(_column(X, at))
    words = [value for value in values if not _is_number(value)]
    if words and len(values) - len(words) > max(len(words), _FEW_NUMBERS):
        raise ValueError(
            f"column {X.columns[at]!r} has {words[0]!r} among its numbers: make that NaN, or name "
            "the column in categorical_features"
        )
    return bool(words)


def _categories(values: Array, at: int) -> list[Any]:
    if values.dtype.kind == "f":
        return list(np.unique(values[~np.isnan(values)]).tolist())
    try:
        return sorted(_distinct(values))
    except TypeError as error:
        raise TypeError(f"the categories of column {at} must be of one type ({error})") from None


def _codes(values: Array, categories: list[Any]) -> Array:
    """A category that training lacked gets the code after the last."""
    if values.dtype.kind == "f" and all(isinstance(category, float) for category in categories):
        places = np.searchsorted(categories, values)
        is_known = np.append(categories, np.nan)[places] == values
        return np.where(np.isnan(values), np.nan, np.where(is_known, places, len(categories)))
    cells, known = values.tolist(), {value: code for code, value in enumerate(categories)}
    codes = {v: np.nan if _is_missing(v) else known.get(v, len(known)) for v in set(cells)}
    return np.array([codes[cell] for cell in cells], float)


def _numbers(values: Array, at: int) -> Array:
    if values.dtype.kind in "mMc":
        raise ValueError(f"column {at} holds {values.dtype}: turn it into plain numbers")
    try:
        if values.dtype.kind == "O":
            return np.array([np.nan if _is_missing(v) else v for v in values.tolist()], float)
        return values.astype(float)
    except (TypeError, ValueError) as error:
        remedy = "name it in categorical_features"
        raise ValueError(f"column {at} is not all numbers ({error}): {remedy}") from None
