"""However a Parquet file stores its values, they read as the table that was written."""

import datetime as dt
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from typed_frames import LABELS, QUICK, ROWS, arrow_columns, cycle, pandas_columns, seen

import widest

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def table_of(**columns):
    return pa.table({**columns, "y": LABELS})


def saved(table, folder, **options):
    pq.write_table(table, folder / "t.parquet", **options)
    return folder / "t.parquet"


@pytest.fixture(scope="module")
def every_type():
    table = pa.Table.from_pandas(pandas_columns().assign(y=LABELS))
    for field, column in zip(arrow_columns().schema, arrow_columns().columns, strict=True):
        table = table.add_column(0, field, column)
    return table


@pytest.mark.parametrize(
    "options",
    [
        {"use_dictionary": False, "data_page_version": "2.0", "data_page_size": 16},
        {"row_group_size": 7, "write_page_checksum": True},
        {"store_decimal_as_integer": True},
        {"use_deprecated_int96_timestamps": True},
        *({"compression": codec} for codec in ("none", "gzip", "brotli", "lz4", "zstd")),
    ],
    ids=str,
)
def test_pages_and_groups_change_nothing(every_type, options, tmp_path):
    assert seen(saved(every_type, tmp_path, **options)) == seen(every_type)


@pytest.mark.parametrize(
    "encoding, values",
    [
        ("DELTA_BINARY_PACKED", cycle(-(2**40), None, 7, 12)),
        ("DELTA_BYTE_ARRAY", cycle("north", "northwest", None, "")),
        ("DELTA_LENGTH_BYTE_ARRAY", cycle("north", "south", None)),
        ("BYTE_STREAM_SPLIT", cycle(0.1, None, -2.5)),
        ("RLE", cycle(True, None, False)),
    ],
)
def test_each_encoding_gives_the_same_values(encoding, values, tmp_path):
    table = table_of(x=values)
    path = saved(table, tmp_path, use_dictionary=False, column_encoding={"x": encoding})
    assert seen(path) == seen(table)


def test_columns_after_nested_lists_keep_their_values(tmp_path):
    table = table_of(
        points=cycle([{"x": 1, "z": 2}], []),
        home=cycle({"pets": [["cat"]], "floor": 3}, None, {"pets": None, "floor": 5}),
        size=np.arange(ROWS) / 2,
    )
    columns, features = seen(saved(table, tmp_path))
    assert [column["name"] for column in columns[:2]] == ["home.floor", "size"]
    assert (columns, features) == seen(table)


def test_the_widest_numbers_keep_their_size(tmp_path):
    huge = cycle(Decimal("-1" + "0" * 60 + ".25"), Decimal("3.5"), Decimal("7" * 45))
    table = table_of(x=pa.array(huge, pa.decimal256(70, 2)))
    assert seen(saved(table, tmp_path)) == seen(table_of(x=[float(value) for value in huge]))

    whole = cycle(-(2**40), 3, None, 11)
    wide = pl.DataFrame({"x": pl.Series(whole, dtype=pl.Int128), "y": LABELS})
    wide.write_parquet(tmp_path / "wide.parquet")
    assert seen(tmp_path / "wide.parquet") == seen(table_of(x=whole))


def test_text_that_is_not_utf_8_becomes_its_digits(tmp_path):
    broken = pa.array(cycle(b"caf\xe9", b"tea"), pa.binary()).view(pa.string())
    expected = seen(table_of(x=cycle("0x636166e9", "tea")))
    assert seen(saved(table_of(x=broken), tmp_path)) == expected


def test_a_large_dictionary_gives_each_row_its_own_entry(tmp_path):
    codes = np.random.default_rng(0).integers(0, 700, 9000)
    path = saved(pa.table({"x": codes.astype(str), "y": codes < 300}), tmp_path)
    assert seen(path, numeric=["x"])[1] == seen(pa.table({"x": codes, "y": codes < 300}))[1]


def test_an_arrow_schema_of_other_columns_counts_only_where_the_names_agree(tmp_path):
    wait = cycle(dt.timedelta(days=2), dt.timedelta(hours=6), dt.timedelta(0))
    earlier = table_of(gone=wait, wait=wait)
    hints = pq.read_metadata(saved(earlier, tmp_path)).metadata
    now = table_of(count=cycle(5, 8, 13), wait=wait)
    with pq.ParquetWriter(tmp_path / "t.parquet", now.schema, store_schema=False) as writer:
        writer.write_table(now)
        writer.add_key_value_metadata(hints)
    assert seen(tmp_path / "t.parquet") == seen(now)


def test_a_damaged_file_is_read_or_refused_by_name(tmp_path):
    frame = pd.DataFrame({"x": np.arange(ROWS) / 2, "kind": pd.Categorical(cycle("a", "b", None))})
    model = widest.train(frame.assign(y=LABELS), **QUICK)
    path = saved(pa.Table.from_pandas(frame).replace_schema_metadata(), tmp_path)
    whole = path.read_bytes()
    refused = 0
    for at in range(4, len(whole)):
        path.write_bytes(whole[:at] + bytes([whole[at] ^ 1 << at % 8]) + whole[at + 1 :])
        try:
            model.predict(path, quiet=True)
        except ValueError as error:
            assert "t.parquet" in str(error)
            refused += 1
    assert refused > 0
