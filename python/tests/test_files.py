"""Workbooks and Parquet files, as the libraries that people use write them."""

import datetime as dt
import gzip
import io
import subprocess
import sys
import uuid
from decimal import Decimal
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import widest

CHEAP = {"model": "logistic", "set": {"C": 1}, "evaluate": "none", "quiet": True}


def command(*arguments, stdin=None):
    program = Path(sys.executable).with_name("widest")
    return subprocess.run([program, *map(str, arguments)], input=stdin, capture_output=True)


@pytest.fixture(scope="module")
def frame(penguins):
    frame = pd.read_csv(penguins)
    frame["seen"] = pd.Timestamp("2024-01-05") + pd.to_timedelta(frame.index * 37 % 400, "D")
    frame["tagged"] = frame.index % 3 == 0
    return frame


@pytest.fixture(scope="module")
def cells(tmp_path_factory):
    """Reads the named columns of a file with a column x, as `predict --keep` writes them."""
    model = tmp_path_factory.mktemp("model") / "x.widest"
    widest.train({"x": [0.5, 1.5, 2.5, 3.5], "y": list("aabb")}, "y", **CHEAP).save(model)

    def read(path, names, *flags):
        done = command("predict", model, path, *(f"--keep={name}" for name in names), *flags)
        assert done.returncode == 0, done.stderr
        kept = pd.read_csv(io.BytesIO(done.stdout), dtype=str, keep_default_na=False)
        return kept[names].to_dict("list")

    return read


def floats_of_32_bits(frame, path):
    frame.astype({"bill_length_mm": "float32", "island": "category"}).to_parquet(path)


WRITERS = {
    "xlsx": lambda frame, path: frame.to_excel(path, index=False),
    "xlsx, indented": lambda frame, path: frame.to_excel(path, index=False, startrow=3, startcol=2),
    "parquet": lambda frame, path: frame.to_parquet(path, row_group_size=100),
    "parquet, an index": lambda frame, path: frame.set_index(frame.index.values**2).to_parquet(
        path
    ),
    "parquet, narrow types": floats_of_32_bits,
    "parquet, Spark's times": lambda frame, path: frame.to_parquet(
        path, use_deprecated_int96_timestamps=True, compression="gzip"
    ),
    "parquet, polars": lambda frame, path: pl.from_pandas(frame).write_parquet(path),
    "jsonl": lambda frame, path: frame.to_json(
        path, orient="records", lines=True, date_format="iso"
    ),
}


@pytest.mark.parametrize("form", WRITERS)
def test_other_forms_of_a_table_give_the_predictions_of_its_csv(frame, tmp_path, form):
    csv, other = tmp_path / "table.csv", tmp_path / f"table.{form.split(',')[0]}"
    frame.to_csv(csv, index=False)
    WRITERS[form](frame, other)
    of_csv, of_other = (widest.train(path, "species", **CHEAP) for path in (csv, other))
    expected = of_csv.predict_proba(csv)
    np.testing.assert_array_equal(of_other.predict_proba(csv), expected)
    np.testing.assert_array_equal(of_csv.predict_proba(other), expected)


def test_any_format_may_be_compressed_or_piped(frame, tmp_path):
    frame.to_csv(tmp_path / "t.csv", index=False)
    widest.train(tmp_path / "t.csv", "species", **CHEAP).save(tmp_path / "m.widest")
    expected = command("predict", tmp_path / "m.widest", tmp_path / "t.csv", "--scores").stdout
    assert expected.count(b"\n") == len(frame) + 1
    for form in ("xlsx", "parquet"):
        WRITERS[form](frame, tmp_path / f"t.{form}")
        content = (tmp_path / f"t.{form}").read_bytes()
        for piped in (content, gzip.compress(content)):
            done = command("predict", tmp_path / "m.widest", "-", "--scores", stdin=piped)
            assert done.stdout == expected
        cut = command("predict", tmp_path / "m.widest", "-", stdin=content[:-40])
        assert cut.returncode == 2 and b"cut short" in cut.stderr


def test_parquet_types_become_their_usual_text(cells, tmp_path):
    moment = dt.datetime(1969, 12, 31, 10, 30, 0, 250000)
    columns = {
        "x": (pa.array([1, 2]), ["1", "2"]),
        "long": (pa.array([2**64 - 1, None], pa.uint64()), ["18446744073709551615", ""]),
        "unsigned": (pa.array([2**32 - 1, 0], pa.uint32()), ["4294967295", "0"]),
        "money": (pa.array([Decimal("-12.34"), Decimal("0.10")]), ["-12.34", "0.1"]),
        "half": (pa.array(np.array([-1.5, 2048], np.float16)), ["-1.5", "2048"]),
        "day": (pa.array([dt.date(2024, 2, 29), None]), ["2024-02-29", ""]),
        "nanos": (pa.array([moment, None], pa.timestamp("ns")), ["1969-12-31 10:30:00.250", ""]),
        "time": (pa.array([dt.time(9, 5), None]), ["09:05:00", ""]),
        "key": (pa.array([uuid.UUID(int=255).bytes, None], pa.uuid()), [f"0x{255:032x}", ""]),
        "nothing": (pa.array([None, None]), ["", ""]),
    }
    others = {"home": [{"town": "Bern"}, None], "tags": [[1], []]}
    pq.write_table(pa.table({k: v[0] for k, v in columns.items()} | others), tmp_path / "t")
    expected = {name: texts for name, (_, texts) in columns.items()} | {"home.town": ["Bern", ""]}
    assert cells(tmp_path / "t", list(expected)) == expected
    with pytest.warns(UserWarning, match="lists in 'tags'"):
        widest.train({"x": [0.5, 1.5], "y": ["a", "b"]}, "y", **CHEAP).predict(tmp_path / "t")


def test_a_long_parquet_file_is_read_across_pages_and_groups(cells, tmp_path):
    x = np.arange(40_000)
    table = pa.table({"x": x, "gaps": pa.array(x, mask=x % 7 == 0)})
    pq.write_table(table, tmp_path / "t", row_group_size=25_000, data_page_size=4096)
    assert cells(tmp_path / "t", ["gaps"])["gaps"] == [str(n) if n % 7 else "" for n in x]


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


def test_a_sheet_is_read_as_it_shows(cells, tmp_path):
    rows = [
        ["Survey, spring"],
        [],
        ["x", "when", "note", "done"],
        [1.234, dt.datetime(2024, 1, 5, 10, 30), 'say "hi",\nthen go', True],
        [0.5, dt.date(2024, 2, 29), "007", False],
        [],
        ["#N/A", dt.time(9, 5), None, None],
        ["Total", 7],
    ]
    found = cells(workbook(tmp_path / "t.xlsx", data=rows), rows[2])
    assert found["when"] == ["2024-01-05 10:30:00", "2024-02-29", "09:05:00"]
    assert found["note"] == ['say "hi", then go', "007", ""]
    assert found["done"] == ["TRUE", "FALSE", ""]


def test_text_with_a_comma_among_a_sheets_true_numbers_is_refused_by_row(cells, tmp_path):
    with pytest.raises(AssertionError, match="row 3, column 'x': '0,5' is not a number"):
        cells(workbook(tmp_path / "t.xlsx", data=[["x", "z"], [1.234, 1], ["0,5", 2]]), ["x"])


def test_a_true_number_in_a_sheet_never_has_thousands(tmp_path):
    rows = [["x", "z", "y"], [1.234, "0,5", "a"], [2.125, "1,5", "b"]]
    model = widest.train(workbook(tmp_path / "t.xlsx", data=rows), "y", **CHEAP)
    assert model.inspect()["columns"][0]["detail"] == "1.234 to 2.125"


def test_a_sheet_is_chosen_by_name_or_number(cells, tmp_path):
    numbers = [["x", "y"], *([n + 0.5, "ab"[n % 2]] for n in range(4))]
    path = workbook(
        tmp_path / "t.xlsx", Cover=[["Notes"]], First=[["x", "z"], [9, 1]], Second=numbers
    )
    assert cells(path, ["x"]) == {"x": ["9"]}
    for sheet in ("second", "4"):
        assert cells(path, ["y"], "--sheet", sheet) == {"y": list("abab")}
    model = widest.train(path, "y", sheet="Second", **CHEAP)
    with pytest.warns(UserWarning, match="read sheet 'First' .* not 'Second'"):
        assert len(model.predict(path)) == 1
    with pytest.raises(ValueError, match="no sheet 'Third'; its sheets are 'Sheet', 'Cover', 'Fir"):
        model.predict(path, sheet="Third")


def test_a_fault_in_a_sheet_names_its_row(tmp_path):
    rows = [[], ["x", "y"], *([n + 0.5, "ab"[n % 2]] for n in range(4)), ["soon", "a"]]
    with pytest.raises(ValueError, match="row 7, column 'x': 'soon'"):
        widest.train(workbook(tmp_path / "t.xlsx", data=rows), "y", **CHEAP)
