"""Files, frames and arrays as the engine's tables, and labels on their way back."""

import os
from collections.abc import Mapping, Sequence
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
import scipy.sparse

from .. import _native
from .._inputs import Array, sparse_rows
from .._resources import thread_count
from .columns import GivenColumn, is_cell, to_column, to_labels


def to_table(
    data: Any,
    options: Mapping[str, Any],
    target: str | None = None,
    schema: _native.Schema | None = None,
    wanted: Sequence[str] = (),
    unescape: bool = False,
) -> _native.Table:
    """`data` is a path, a frame, a dict of columns, rows as dicts, an array or a sparse matrix, or
    a pair of one of those and its labels, which become a last column named `target`. It is read as
    `schema` expects, from the sheet that has the `wanted` columns. With `unescape`, its labels
    lose the apostrophe that keeps a spreadsheet from running them."""
    keywords = read_keywords(options, wanted, unescape)
    if isinstance(data, _native.Table):
        table = data
    elif isinstance(data, str | os.PathLike):
        if isinstance(options.get("sheet"), int | np.integer):
            raise TypeError("give the sheet as text: its name, or its number from 1")
        control = thread_count(options.get("threads") or None), None, 0, None
        table = _native.Table.read(data, keywords, schema, control)
    else:
        table = _of_values(data, keywords, target, schema is not None and schema.is_format_1())
    order = options.get("date_order")
    return table if order is None else table.with_date_order(order)


def _of_values(
    data: Any, keywords: dict[str, Any], target: str | None, format_1: bool
) -> _native.Table:
    X, y = data if isinstance(data, tuple) and len(data) == 2 else (data, None)
    if scipy.sparse.issparse(X):
        labels = None if y is None else to_labels("label", y)
        return _native.Table.of_sparse_rows(sparse_rows(X.tocsr()), labels, keywords)
    if y is None and not format_1 and _is_plain_arrow(X):
        columns, named = [GivenColumn(None, "arrow", X)], True
    else:
        columns, named = to_columns(X, format_1)
    if y is not None:
        label_name = getattr(y, "name", None) or "target"
        if target is None and any(column.name == label_name for column in columns):
            raise ValueError(
                f"the labels' column, {label_name!r}, is among the features too: drop it"
            )
        columns.append(to_labels(target or str(label_name), y))
        rows, labelled = len(columns[0].values), len(columns[-1].values)
        if rows != labelled:
            raise ValueError(f"there are {rows} rows but {labelled} labels")
    if not format_1:
        columns += _named_index(X, {column.name for column in columns})
    return _native.Table.of_columns(columns, named, keywords)


def read_keywords(
    options: Mapping[str, Any], wanted: Sequence[str] = (), unescape: bool = False
) -> dict[str, Any]:
    keywords = {name: options.get(name) for name in ("header", "separator", "decimal", "sheet")}
    words = options.get("missing")
    if words is not None:
        words = words.split(",") if isinstance(words, str) else np.atleast_1d(words).tolist()
        words = [str(word) for word in words]
    return keywords | {"missing": words, "wanted": list(wanted), "unescape": unescape}


def _is_plain_arrow(X: Any) -> bool:
    """Whether it is best read as one stream. pandas and Polars have types that Arrow lacks, so
    they go column by column."""
    if not hasattr(X, "__arrow_c_stream__") or getattr(X, "ndim", 2) != 2:
        return False
    wrapped = nw.from_native(X, pass_through=True, allow_series=True)
    if isinstance(wrapped, nw.DataFrame):
        return wrapped.implementation.is_pyarrow()
    return not isinstance(wrapped, nw.Series | nw.LazyFrame)


def _named_index(X: Any, taken: set[str | None]) -> list[GivenColumn]:
    """The levels of a pandas index that its Parquet file would hold under their names."""
    if not nw.dependencies.is_pandas_dataframe(X) or type(X.index).__name__ == "RangeIndex":
        return []
    levels = []
    for at, name in enumerate(X.index.names):
        if name is not None and str(name) not in taken:
            taken.add(str(name))
            values = X.index.get_level_values(at).to_series()
            levels.append(to_column(str(name), values)._replace(is_index=True))
    return levels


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


def to_columns(X: Any, format_1: bool = False) -> tuple[list[GivenColumn], bool]:
    """The columns, and whether their names came with them."""
    if isinstance(X, Mapping) and X and all(map(is_cell, X.values())):
        X = [X]
    pairs, named = _named_values(X)
    columns = [to_column(name, values, format_1) for name, values in pairs]
    if nw.dependencies.is_pyarrow_table(X) and not format_1:
        index = (X.schema.pandas_metadata or {}).get("index_columns", [])
        columns = [column._replace(is_index=column.name in index) for column in columns]
    return columns, named


def _named_values(X: Any) -> tuple[list[tuple[str, Any]], bool]:
    if (frame := as_frame(X)) is not None:
        return [(str(series.name), series) for series in frame.iter_columns()], True
    if isinstance(X, list) and X and all(isinstance(row, Mapping) for row in X):
        names = dict.fromkeys(name for row in X for name in row)
        X = {name: [row.get(name) for row in X] for name in names}
    if isinstance(X, Mapping):
        return [(str(name), values) for name, values in X.items()], True
    array = X if isinstance(X, np.ndarray) else np.array(X, dtype=object)
    if array.dtype.names:
        return [(name, array[name]) for name in array.dtype.names], True
    if array.ndim == 1 and any(isinstance(value, str) for value in array):
        raise ValueError(
            "the data is one list of texts: give it as a column, {'text': texts}, which "
            "text='text' reads as words. Reshape your data if it is one row: [values], "
            "or a pandas Series' to_dict()"
        )
    if array.ndim != 2:
        raise ValueError(
            "the data must be a path, a frame, a dict of columns or a 2D array, "
            f"not {type(X).__name__} of shape {array.shape}. Reshape your data if it is one row"
        )
    if not array.shape[1]:
        raise ValueError(f"0 feature(s) (shape={array.shape}) while a minimum of 1 is required.")
    return [(f"column{at}", values) for at, values in enumerate(array.T, 1)], False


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
