"""Frames with a column of every type, and a way to see the table that the engine makes of one."""

import datetime as dt
import uuid
from decimal import Decimal

import numpy as np
import pandas as pd

import widest

ROWS = 24
QUICK = {"model": "logistic", "set": {"C": 1}, "evaluate": "none", "quiet": True}
LABELS = ["a", "b", "b"] * (ROWS // 3)


def cycle(*values):
    return [values[row % len(values)] for row in range(ROWS)]


def pandas_columns():
    moments = pd.Series(
        pd.to_datetime(cycle("1969-12-31 10:30:00.25", "2024-02-29", None), format="ISO8601")
    )
    spans = pd.Series(pd.to_timedelta(cycle("36h", "-90min", None, "400 days 00:00:01")))
    months = pd.Series(pd.PeriodIndex(cycle("2024-01", "1969-11", None), freq="M"))
    columns = {
        **{name: pd.Series(cycle(3, 0, 120), dtype=name) for name in ("int8", "int32", "uint16")},
        "uint64": pd.Series(cycle(2**64 - 1, 2**63, 5), dtype="uint64"),
        "nullable": pd.Series(cycle(-7, None, 9), dtype="Int64"),
        "float16": pd.Series(cycle(0.1, -2, None), dtype="float16"),
        "float32": pd.Series(cycle(5.1, -0.3, None, 1e-20), dtype="float32"),
        "nullable float": pd.Series(cycle(5.1, None, 2), dtype="Float32"),
        "float64": pd.Series(cycle(0.1, None, -3e300 / 1e299)),
        "bool": pd.Series(cycle(True, False)),
        "nullable bool": pd.Series(cycle(True, None, False), dtype="boolean"),
        "text": pd.Series(cycle("NA", "EU", None, "null", "?"), dtype="string"),
        "objects": pd.Series(cycle("071", "0071", "V12", None), dtype=object),
        "versions": pd.Series(cycle("4.1", "4.10", "4.2")),
        "prices as text": pd.Series([f"${row}.50" for row in range(ROWS)]),
        "bytes": pd.Series(cycle(b"p", b"\xff", None)),
        "category": pd.Series(cycle("NA", "x", None), dtype="category"),
        "category of integers": pd.Series(cycle(30, 10, 20), dtype="category"),
        "category of floats": pd.Series(cycle(0.5, 1.5, None), dtype="category"),
        "category of truths": pd.Series(cycle(True, False), dtype="category"),
        "decimal": pd.Series(cycle(Decimal("-12.34"), Decimal("0.10"), None)),
        "date": pd.Series(cycle(dt.date(2024, 2, 29), dt.date(1900, 1, 2), None)),
        "time": pd.Series(cycle(dt.time(9, 5), dt.time(23, 59, 59, 500000), None)),
        **{f"moment in {unit}": moments.dt.as_unit(unit) for unit in ("s", "ms", "us", "ns")},
        "zoned": moments.dt.tz_localize("Asia/Kolkata"),
        **{f"span in {unit}": spans.dt.as_unit(unit) for unit in ("s", "ms", "us", "ns")},
        **{
            f"period {f}": months.dt.asfreq(f)
            for f in ("M", "Q-MAR", "Y-JUN", "W", "W-WED", "D", "h")
        },
        "nothing": pd.Series(cycle(None)),
    }
    return pd.DataFrame(columns)


def arrow_columns():
    import pyarrow as pa

    decimals = cycle(Decimal("-1.25"), None, Decimal("3.10"))
    return pa.table(
        {
            **{
                f"decimal{bits}": pa.array(decimals, getattr(pa, f"decimal{bits}")(9, 2))
                for bits in (128, 256)
            },
            **{
                kind: pa.array(cycle("NA", "01", None), kind)
                for kind in ("large_string", "string_view")
            },
            "fixed": pa.array(cycle(b"ab", b"\xff\xfe"), pa.binary(2)),
            "key": pa.array(cycle(uuid.UUID(int=255).bytes, uuid.UUID(int=1).bytes), pa.uuid()),
            "date64": pa.array(cycle(dt.date(2024, 2, 29), dt.date(1960, 1, 1)), pa.date64()),
            "time32": pa.array(cycle(dt.time(9, 5), dt.time(0, 0, 1)), pa.time32("s")),
            "home": cycle({"town": "NA", "at": {"x": 1.5}}, None, {"town": "Bern", "at": None}),
            "tags": cycle([1], []),
            "pairs": pa.array(cycle([("k", 1)], []), pa.map_(pa.string(), pa.int8())),
        }
    )


def seen(data, **options):
    """What training makes of a table: its columns' descriptions, and its features."""
    model = widest.train(data, **QUICK, **options)
    features = model.to_sklearn()[0].transform(data)
    return model.inspect()["columns"], np.asarray(features).tolist()
