"""Files, frames and arrays as the engine's tables, and labels on their way back."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from datetime import timedelta
from numbers import Integral, Real
from typing import TYPE_CHECKING, Any

import narwhals.stable.v2 as nw
import numpy as np
import scipy.sparse

from .. import _native
from .._inputs import Array, packed, sparse_rows
from .._resources import thread_count

if TYPE_CHECKING:
    from .._native import Column


def to_table(
    data: Any,
    options: Mapping[str, Any],
    target: str | None = None,
    schema: _native.Schema | None = None,
    wanted: Sequence[str] = (),
    unescape: bool = False,
) -> _native.Table:
    """`data` is a path, a frame, a dict of columns, an array or a sparse matrix, or a pair of one
    of those and its labels, which become a last column named `target`. A file is read as
    `schema` expects, from the sheet that has the `wanted` columns. With `unescape`, its labels
    lose the apostrophe that keeps a spreadsheet from running them."""
    options = {**options, "wanted": list(wanted), "unescape": unescape}
    table, order = _read(data, options, target, schema), options.get("date_order")
    return table if order is None else table.with_date_order(order)


def _read(
    data: Any, options: Mapping[str, Any], target: str | None, schema: _native.Schema | None
) -> _native.Table:
    if isinstance(data, _native.Table):
        return data
    if isinstance(data, str | os.PathLike):
        names = "header", "separator", "decimal", "sheet", "wanted", "unescape"
        layout = {name: options.get(name) for name in names}
        if isinstance(layout["sheet"], int | np.integer):
            raise TypeError("give the sheet as text: its name, or its number from 1")
        control = thread_count(options.get("threads") or None), None, 0, None
        return _native.Table.read(data, layout, schema, control)
    X, y = data if isinstance(data, tuple) and len(data) == 2 else (data, None)
    if scipy.sparse.issparse(X):
        labels = None if y is None else to_column("label", y)
        return _native.Table.of_sparse_rows(sparse_rows(X.tocsr()), labels)
    columns, named = to_columns(X)
    if y is not None:
        own = getattr(y, "name", None) or "target"
        if target is None and any(column[0] == own for column in columns):
            raise ValueError(f"the labels' column, {own!r}, is among the features too: drop it")
        columns.append(to_column(target or str(own), y))
        rows, labelled = len(columns[0][2]), len(columns[-1][2])
        if rows != labelled:
            raise ValueError(f"there are {rows} rows but {labelled} labels")
    return _native.Table.of_columns(columns, named)


def column_name(data: Any, column: Any) -> str:
    """A whole number that labels no column counts from 0, where the engine's count from 1."""
    if not isinstance(column, int | np.integer):
        return str(column)
    X = data[0] if isinstance(data, tuple) else data
    names: Any = getattr(X, "columns", X if isinstance(X, Mapping) else None)
    if names is None:
        if not hasattr(X, "shape"):
            raise TypeError(f"give column {column} as text: its name, or its number from 1")
        names = [f"column{at + 1}" for at in range(X.shape[-1])]
    names = list(names)
    if column in names:
        return str(column)
    if not -len(names) <= column < len(names):
        raise ValueError(f"there is no column {column}: the data has {len(names)}, counted from 0")
    return str(names[column])


def as_frame(data: Any) -> nw.DataFrame[Any] | None:
    frame = nw.from_native(data, pass_through=True)
    frame = frame.collect() if isinstance(frame, nw.LazyFrame) else frame
    return frame if isinstance(frame, nw.DataFrame) else None


def to_columns(X: Any) -> tuple[list[Column], bool]:
    """The columns, and whether their names are their own."""
    if (frame := as_frame(X)) is not None:
        return [to_column(str(series.name), series) for series in frame.iter_columns()], True
    if isinstance(X, list) and X and all(isinstance(row, Mapping) for row in X):
        names = dict.fromkeys(name for row in X for name in row)
        X = {name: [row.get(name) for row in X] for name in names}
    if isinstance(X, Mapping):
        return [to_column(str(name), values) for name, values in X.items()], True
    array = X if isinstance(X, np.ndarray) else np.array(X, dtype=object)
    if array.dtype.names:
        return [to_column(name, array[name]) for name in array.dtype.names], True
    if array.ndim != 2:
        raise ValueError(
            "the data must be a path, a frame, a dict of columns or a 2D array, "
            f"not {type(X).__name__} of shape {array.shape}. Reshape your data if it is one row"
        )
    if not array.shape[1]:
        raise ValueError(f"0 feature(s) (shape={array.shape}) while a minimum of 1 is required.")
    return [to_column(f"column{at}", values) for at, values in enumerate(array.T, 1)], False


def to_column(name: str, values: Any) -> Column:
    series = nw.from_native(values, series_only=True, pass_through=True)
    if isinstance(series, nw.Series):
        missing = series.is_null().to_numpy()
        if series.dtype.is_float():
            values = series.cast(nw.Float64).to_numpy()
        elif series.dtype == nw.Duration:
            values = series.to_numpy()
        elif series.dtype.is_integer() or series.dtype == nw.Boolean:
            values = series.fill_null(0 if series.dtype.is_integer() else False).to_numpy()
        else:
            categorical = isinstance(series.dtype, nw.Categorical | nw.Enum)
            return _of_objects(name, series.to_list(), missing, categorical)
    else:
        values = np.asarray(values, dtype=None if hasattr(values, "dtype") else object)
        values = values[:, 0] if values.shape[1:] == (1,) else values
        if values.ndim != 1:
            raise ValueError(f"{name} needs one value for each row, not shape {values.shape}")
        missing = np.zeros(len(values), bool)
    kind = values.dtype.kind
    if kind == "c":
        raise ValueError(f"Complex data not supported: {name}")
    if kind == "m":
        return name, "float", packed(values / np.timedelta64(1, "D"), np.float64), missing, False
    if kind == "f":
        return name, "float", packed(values, np.float64), missing, False
    if kind == "b":
        return name, "boolean", packed(values), packed(missing), False
    if kind in "iu" and values.max(initial=0) < 2**63:
        return name, "integer", packed(values, np.int64), packed(missing), False
    missing = np.isnat(values) if kind == "M" else missing
    values = values.astype(str) if kind in "SM" else values
    return _of_objects(name, values.tolist(), missing, False)


def _of_objects(name: str, values: list[Any], missing: Array, categorical: bool) -> Column:
    """A column of Python objects, of the narrowest kind that holds them all."""
    absent = [
        gone or value is None or (isinstance(value, float) and value != value)
        for value, gone in zip(values, missing.tolist(), strict=True)
    ]
    mask = np.array(absent, bool)
    types = {type(value) for value, gone in zip(values, absent, strict=True) if not gone}

    def filled(blank: object) -> list[Any]:
        return [blank if gone else value for value, gone in zip(values, absent, strict=True)]

    if types and all(issubclass(kind, bool | np.bool_) for kind in types):
        return name, "boolean", np.array(filled(False), bool), mask, categorical
    if all(issubclass(kind, Integral) for kind in types):
        if all(abs(int(value)) < 2**63 for value in filled(0)):
            return name, "integer", np.array(filled(0), np.int64), mask, categorical
    elif all(issubclass(kind, Real) for kind in types):
        return name, "float", np.array(filled(np.nan), np.float64), mask, categorical
    elif all(issubclass(kind, timedelta) for kind in types):
        days = [span / timedelta(days=1) for span in filled(timedelta())]
        return name, "float", np.where(mask, np.nan, days), mask, categorical
    return name, "text", [str(value) for value in filled("")], mask, categorical


def typed_labels(names: Sequence[str], kind: str) -> Array:
    """Labels, which the engine keeps as text, in the type that they went in with."""
    try:
        if kind == "integer":
            return np.array([int(name) for name in names])
        if kind == "float":
            return np.array([float(name.replace(",", ".")) for name in names])
    except ValueError:
        pass
    if kind == "boolean":
        return np.array([name.lower() == "true" for name in names])
    return np.array(names, dtype=object)
