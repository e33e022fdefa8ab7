"""One column of a frame or an array, in a form that the engine reads with its type."""

import sys
from datetime import datetime, timedelta
from numbers import Integral, Real
from types import ModuleType
from typing import Any, NamedTuple

import narwhals.stable.v2 as nw
import numpy as np

from .._inputs import Array, packed


class GivenColumn(NamedTuple):
    """`kind` says what `values` is.

    arrow     an object with `__arrow_c_stream__`: one column, or a whole frame if `name` is None
    strings   a list of declared text, with None for a blank
    quoted    the same, from a container in which text may stand for numbers
    mixed     the same, for values of several types, whose text is read as a CSV's cells are
    a dtype   an array, with times as their ticks; `missing` marks its blanks
    """

    name: str | None
    kind: str
    values: Any
    missing: Array | None = None
    categorical: bool = False
    is_index: bool = False


def to_column(name: str, values: Any, format_1: bool = False) -> GivenColumn:
    """With `format_1`, the values are those that a model of that format was trained on."""
    series = nw.from_native(values, series_only=True, pass_through=True)
    if not isinstance(series, nw.Series):
        array = np.asarray(values, dtype=None if hasattr(values, "dtype") else object)
        array = array[:, 0] if array.shape[1:] == (1,) else array
        if array.ndim != 1:
            raise ValueError(f"{name} needs one value for each row, not shape {array.shape}")
        return _of_array(name, array, None, "quoted", format_1)
    dtype = series.dtype
    if format_1 and dtype.is_float():
        series = series.cast(nw.Float64)
    elif format_1 and not (dtype.is_integer() or dtype in (nw.Boolean, nw.Duration, nw.String)):
        return _of_objects(name, list(series), series.is_null().to_numpy(), "mixed", format_1)
    if series.implementation.is_pandas_like():
        return _of_pandas(name, series.to_native())
    if dtype in (nw.Object, nw.Int128, nw.UInt128):
        # Arrow has no such types.
        return _of_objects(name, list(series), None, "strings")
    if series.implementation.is_polars() and (exportable := _without_null(dtype)) is not None:
        series = series.cast(exportable)
    return GivenColumn(name, "arrow", series.to_frame().to_native())


def is_cell(value: object) -> bool:
    """Whether it is one value, and not a column of them."""
    return isinstance(value, str | bytes) or not hasattr(value, "__len__")


def _without_null(dtype: Any) -> Any:
    """The type with floats for Polars's Null, or None if it has no Null. Polars exports that type
    with a buffer, which the Arrow reader refuses."""
    if dtype == nw.Unknown:
        return nw.Float64()
    if isinstance(dtype, nw.List | nw.Array) and (inner := _without_null(dtype.inner)):
        return nw.List(inner)
    if isinstance(dtype, nw.Struct) and any(_without_null(f.dtype) for f in dtype.fields):
        return nw.Struct({f.name: _without_null(f.dtype) or f.dtype for f in dtype.fields})
    return None


def to_labels(name: str, values: Any) -> GivenColumn:
    """Labels that are text are classes as they stand, in whatever container."""
    column = to_column(name, values)
    return column._replace(kind="strings") if column.kind == "quoted" else column


def _pyarrow() -> ModuleType | None:
    """pandas loads PyArrow if it is installed, and has no Arrow stream without it."""
    return sys.modules.get("pyarrow")


def _of_pandas(name: str, series: Any) -> GivenColumn:
    categorical = series.dtype.name == "category"
    if categorical and series.cat.categories.dtype.name.startswith(("interval", "period")):
        # Such as the bins of `cut`. A dictionary in Arrow would hold their bounds, not their names.
        series = series.cat.rename_categories(str)
    if (pyarrow := _pyarrow()) is not None:
        try:
            table = pyarrow.table({name: series})
            # Among objects PyArrow goes by the first date, and would cut the times off the rest.
            may_lose_times = series.dtype == object and pyarrow.types.is_date(table.field(0).type)
            if not (may_lose_times and any(isinstance(value, datetime) for value in series)):
                return GivenColumn(name, "arrow", table)
        except (pyarrow.ArrowException, OverflowError, TypeError):
            pass  # Objects of several types, or a type that Arrow lacks.
    if series.dtype.name.startswith("period"):
        series = series.dt.start_time
    elif getattr(series.dtype, "tz", None) is not None:
        series = series.dt.tz_convert(None)
    missing = series.isna().to_numpy()
    if categorical:
        categories = series.cat.categories.to_numpy()
        array = categories[series.cat.codes] if len(categories) else np.full(len(series), np.nan)
    elif hasattr(series.dtype, "numpy_dtype") and series.dtype.kind in "biuf":
        array = series.to_numpy(series.dtype.numpy_dtype, na_value=0)
    else:
        array = series.to_numpy()
    return _of_array(name, array, missing, "strings")._replace(categorical=categorical)


def _of_array(
    name: str, array: Array, missing: Array | None, text_kind: str, format_1: bool = False
) -> GivenColumn:
    kind = array.dtype.kind
    if kind == "c":
        raise ValueError(f"Complex data not supported: {name}")
    if kind == "m" or (kind == "M" and not format_1):
        unit = "ns" if np.datetime_data(array.dtype)[0] == "ns" else "us"
        times = packed(array, f"{kind}8[{unit}]")
        return GivenColumn(name, times.dtype.name, times.view(np.int64), np.isnat(times))
    if kind in "biuf":
        dtype = {"b": "bool", "i": "int64", "u": "uint64", "f": "float64"}[kind]
        dtype = "float32" if array.dtype == np.float32 and not format_1 else dtype
        mask = None if missing is None else packed(missing, bool)
        return GivenColumn(name, dtype, packed(array, dtype), mask)
    if kind == "M":
        return _of_objects(name, array.astype(str).tolist(), np.isnat(array), text_kind)
    values = (array.astype(str) if kind == "S" else array).tolist()
    return _of_objects(name, values, missing, text_kind, format_1)


def _of_objects(
    name: str, values: list[Any], missing: Array | None, text_kind: str, format_1: bool = False
) -> GivenColumn:
    """A column of Python objects, of the narrowest kind that holds them all."""
    mask = np.array([v is None or (isinstance(v, float) and v != v) for v in values], bool)
    mask = mask if missing is None else mask | missing
    absent = mask.tolist()
    types = {type(value) for value, gone in zip(values, absent, strict=True) if not gone}

    def filled(blank: object) -> list[Any]:
        return [blank if gone else value for value, gone in zip(values, absent, strict=True)]

    def are_all(kinds: Any) -> bool:
        return all(issubclass(kind, kinds) for kind in types)

    if types and are_all(bool | np.bool_):
        return GivenColumn(name, "bool", np.array(filled(False), bool), mask)
    if types and are_all(timedelta):
        return _of_array(name, np.array(filled(None), "m8[us]"), None, text_kind)
    if are_all(Integral):
        if all(abs(int(value)) < 2**63 for value in filled(0)):
            return GivenColumn(name, "int64", np.array(filled(0), np.int64), mask)
    elif are_all(Real):
        return GivenColumn(name, "float64", np.array(filled(np.nan), np.float64))
    spell = str if format_1 else _as_text
    texts = [None if value is None else spell(value) for value in filled(None)]
    return GivenColumn(name, text_kind if are_all(str | bytes) else "mixed", texts)


def _as_text(value: object) -> str:
    """Bytes are read as Arrow's are: as UTF-8, or else as their hexadecimal digits."""
    if not isinstance(value, bytes):
        return str(value)
    try:
        return value.decode()
    except UnicodeDecodeError:
        return f"0x{value.hex()}"
