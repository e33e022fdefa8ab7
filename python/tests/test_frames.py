"""Types that a frame or a Parquet file declares are never guessed again."""

import datetime as dt
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from numpy.testing import assert_allclose
from typed_frames import LABELS, QUICK, ROWS, arrow_columns, cycle, pandas_columns, seen

import widest

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def kinds(data, **options):
    return {column["name"]: column["kind"] for column in seen(data, **options)[0]}


def messages(result):
    return " ".join(warning["message"] for warning in result.to_dict()["warnings"])


def test_a_pandas_frame_is_its_parquet_file_with_or_without_pyarrow(tmp_path, monkeypatch):
    frame = pandas_columns().assign(y=LABELS)
    frame.to_parquet(tmp_path / "t", row_group_size=10)
    expected = seen(tmp_path / "t")
    assert seen(frame) == expected
    assert seen(pa.Table.from_pandas(frame)) == expected
    monkeypatch.setattr("widest._workflow.columns._pyarrow", lambda: None)
    assert seen(frame) == expected


def test_an_arrow_table_is_its_parquet_file(tmp_path):
    table = arrow_columns().append_column("y", [LABELS])
    pq.write_table(table, tmp_path / "t")
    assert seen(table) == seen(tmp_path / "t")
    assert seen(pa.concat_tables([table[:5], table[5:]])) == seen(table)
    assert kinds(table)["home.at.x"] == "category"
    assert "lists in 'tags', 'pairs'" in messages(widest.train(table, **QUICK))
    streamed = widest.train(table.to_reader(), **QUICK)
    assert streamed.inspect()["columns"] == seen(table)[0]


def test_a_polars_frame_is_its_parquet_file(tmp_path):
    plain = pandas_columns().filter(regex="^(?!period|category of)")
    frame = pl.from_pandas(plain).with_columns(
        enum=pl.Series(cycle("NA", "1.0", "1"), dtype=pl.Enum(["1", "1.0", "NA"])),
        home=pl.Series(cycle({"x": 1.5}, None, {"x": 2.5})),
        tags=pl.Series(cycle([1], [])),
        nothing=pl.Series(cycle(None)),
        no_tags=pl.Series(cycle([])),
        half_known=pl.Series(cycle({"x": 1.5, "z": None}, {"x": 3.5, "z": None})),
        y=pl.Series(LABELS),
    )
    frame.write_parquet(tmp_path / "t")
    assert seen(frame) == seen(tmp_path / "t") == seen(frame.lazy())


def test_each_type_has_the_value_that_pandas_gives_it():
    frame = pandas_columns()
    day, epoch = pd.Timedelta(days=1), pd.Timestamp(0)
    expected = {
        "float32": pd.Series(cycle(5.1, -0.3, None, 1e-20)),
        "decimal": frame["decimal"].astype(float),
        "prices as text": pd.Series(np.arange(ROWS) + 0.5),
        "zoned": (frame["zoned"].dt.tz_convert(None) - epoch) / day,
        **{name: frame[name] / day for name in frame.filter(like="span")},
        **{name: (frame[name] - epoch) / day for name in frame.filter(like="moment")},
        **{name: (frame[name].dt.start_time - epoch) / day for name in frame.filter(like="period")},
    }
    for name, values in expected.items():
        found = seen(frame[[name]].assign(y=LABELS), scale="none")[1]
        assert_allclose(np.ravel(found), values.fillna(values.median()), rtol=1e-14, err_msg=name)


def test_dates_among_objects_keep_their_times():
    moments = pd.Series(cycle(dt.date(1970, 1, 2), dt.datetime(1970, 1, 2, 12)), dtype=object)
    assert seen(pd.DataFrame({"x": moments, "y": LABELS}), scale="none")[1][:2] == [[1], [1.5]]


def test_pandas_needs_no_pyarrow():
    program = """import sys
sys.modules["pyarrow"] = None
import pandas as pd, widest
frame = pd.DataFrame({"x": ["071", "0071"] * 4, "y": ["NA", "EU"] * 4})
print(*widest.train(frame, model="logistic", evaluate="none", quiet=True).predict(frame[:2]))"""
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "NA EU\n"


CONTAINERS = {
    "pandas": lambda columns, path: pd.DataFrame(columns),
    "categories": lambda columns, path: pd.DataFrame(columns).astype("category"),
    "polars": lambda columns, path: pl.DataFrame(columns),
    "lists": lambda columns, path: columns,
    "parquet": lambda columns, path: pd.DataFrame(columns).to_parquet(path) or path,
    "xlsx": lambda columns, path: (
        pd.DataFrame(columns).to_excel(path, index=False, startrow=2, startcol=1, engine="openpyxl")
        or path
    ),
    "jsonl": lambda columns, path: (
        pd.DataFrame(columns).to_json(path, orient="records", lines=True) or path
    ),
}


@pytest.mark.parametrize("container", CONTAINERS)
@pytest.mark.parametrize(
    "codes",
    [
        ["071", "0071", "V12"],
        ["4.1", "4.10", "4.2"],
        ["1", "1.0", "+1"],
        ["NA", "EU", "null"],
        ["yes", "Yes", "no"],
    ],
    ids=" ".join,
)
def test_declared_text_stays_apart_in_labels_and_features(container, codes, tmp_path):
    columns = {
        "x": cycle(*codes),
        "y": cycle(*codes),
        "swapped": cycle(codes[1], codes[0], codes[2]),
    }
    data = CONTAINERS[container](columns, tmp_path / "t")
    widest.train(data, "y", ignore="swapped", **QUICK).save(tmp_path / "m.widest")
    model = widest.load(tmp_path / "m.widest")
    assert model.predict(data).tolist() == columns["y"]
    # The same rows as a CSV, which declares nothing.
    pd.DataFrame(columns).to_csv(tmp_path / "t.csv", index=False)
    for later in (data, tmp_path / "t.csv"):
        assessment = model.evaluate(later).to_dict()
        assert (assessment["rows"], assessment["evaluation"]["metrics"]["accuracy"]["value"]) == (
            ROWS,
            1,
        )
    scored = widest.score(data, "y", predicted="swapped").to_dict()
    assert scored["evaluation"]["metrics"]["accuracy"]["value"] == pytest.approx(1 / 3)
    estimator = widest.TableClassifier("logistic", set={"C": 1}).fit(
        {"x": columns["x"]}, columns["y"]
    )
    assert estimator.predict({"x": codes}).tolist() == codes


def test_numbers_in_declared_text_are_categories_unless_they_are_measurements():
    frame = pd.DataFrame(
        {
            "zip": cycle("10001", "94110", "60601"),
            "charge": [" ", *(f"{n}.5" for n in range(1, ROWS))],
            "y": LABELS,
        }
    )
    assert kinds(frame) == {"zip": "category", "charge": "number", "y": "target"}
    said = messages(widest.train(frame, **QUICK))
    assert "'zip' holds numbers as text" in said and "'charge' is declared as text" in said
    assert kinds(frame, numeric="zip", categorical="charge") == {
        "zip": "number",
        "charge": "category",
        "y": "target",
    }
    assert kinds(frame.to_dict("list"))["zip"] == "number"


def test_text_with_a_decimal_comma_has_points_between_thousands(tmp_path):
    mass = np.arange(ROWS) * 50 + 900
    frame = pd.DataFrame({"mass": [f"{n:,}".replace(",", ".") for n in mass], "y": LABELS})
    frame.to_parquet(tmp_path / "t")
    for data in (frame, tmp_path / "t"):
        with pytest.raises(ValueError, match=r"'1\.000' can be 1 or 1000"):
            seen(data)
        assert np.ravel(seen(data, decimal=",", scale="none")[1]).tolist() == mass.tolist()


def test_a_sheet_of_nothing_but_text_declares_only_its_codes(tmp_path):
    frame = pd.DataFrame({"n": cycle("10", "20", "35"), "zip": cycle("01", "02"), "y": LABELS})
    frame.to_excel(tmp_path / "text.xlsx", index=False)
    frame.assign(x=cycle(0.5, 2)).to_excel(tmp_path / "typed.xlsx", index=False)
    assert kinds(tmp_path / "text.xlsx") == {"n": "number", "zip": "category", "y": "target"}
    assert kinds(tmp_path / "typed.xlsx", target="y")["n"] == "category"


def test_a_model_of_a_csv_finds_its_blanks_in_a_frame_of_text(tmp_path):
    frame = pd.DataFrame(
        {"c": cycle("p", "NA", "q"), "x": cycle("1.5", "?", "4", "2"), "y": LABELS}
    )
    frame.to_csv(tmp_path / "t.csv", index=False)
    model = widest.train(tmp_path / "t.csv", **QUICK)
    assert (
        model.predict_proba(frame, strict=True) == model.predict_proba(tmp_path / "t.csv")
    ).all()


def test_missing_words_hold_in_a_frame_and_stay_with_the_model(tmp_path):
    marked = pd.DataFrame(
        {"x": cycle(1.5, -999, 4, 2), "c": cycle("p", "unknown", "NA"), "y": LABELS}
    )
    blank = marked.replace({-999: np.nan, "unknown": None})
    assert seen(marked, missing="-999,Unknown") == seen(blank)
    widest.train(marked, missing=[-999, "unknown"], **QUICK).save(tmp_path / "m.widest")
    expected = widest.train(blank, **QUICK).predict_proba(blank)
    assert (widest.load(tmp_path / "m.widest").predict_proba(marked) == expected).all()
    estimator = widest.TableClassifier("logistic", set={"C": 1}, missing="-999,unknown")
    assert_allclose(estimator.fit(marked[["x", "c"]], LABELS).predict_proba(marked), expected)


def test_durations_mean_the_same_in_any_unit_and_as_text(tmp_path):
    frame = pandas_columns()[["span in us"]].assign(y=LABELS)
    frame.to_parquet(tmp_path / "us")
    frame.astype({"span in us": "m8[ns]"}).to_parquet(tmp_path / "ns")
    frame.to_csv(tmp_path / "csv", index=False)
    frame.dropna().to_json(tmp_path / "jsonl", orient="records", lines=True, date_format="iso")
    model = widest.train(tmp_path / "us", **QUICK)
    expected = model.predict_proba(frame)
    for name in ("ns", "csv"):
        assert_allclose(model.predict_proba(tmp_path / name), expected, rtol=1e-12)
        assert_allclose(widest.train(tmp_path / name, **QUICK).predict_proba(frame), expected)
    assert_allclose(model.predict_proba(tmp_path / "jsonl"), model.predict_proba(frame.dropna()))


def test_an_index_is_neither_target_nor_feature_unless_it_is_named(tmp_path):
    plain = pd.DataFrame({"x": np.arange(ROWS) / 2, "y": LABELS})
    frame = plain.assign(region=cycle("n", "s"), line=np.arange(ROWS) ** 2).set_index(
        ["region", "line"]
    )
    frame.to_parquet(tmp_path / "t")
    for data in (frame, tmp_path / "t", pa.Table.from_pandas(frame)):
        assert seen(data) == seen(plain)
        assert kinds(data, categorical="region")["region"] == "category"
        assert widest.train(data, "region", **QUICK).classes_.tolist() == ["n", "s"]
        model = widest.train(data, **QUICK)
        assert any("index, 'region', 'line'" in note for note in model.inspect()["assumptions"])
        assert len(model.predict(plain[["x"]].to_numpy())) == ROWS
    assert widest.train(frame[["x"]], LABELS, **QUICK).classes_.tolist() == ["a", "b"]


def test_the_bins_of_cut_are_categories_by_their_names():
    frame = pd.DataFrame({"age": pd.cut(np.arange(ROWS), [-1, 9, 30]), "y": LABELS})
    assert seen(frame)[0][0]["detail"] == "'(-1, 9]', '(9, 30]'"


def test_sparks_timestamps_may_lie_far_ahead(tmp_path):
    table = pa.table(
        {"until": cycle(dt.datetime(9999, 12, 31), dt.datetime(2024, 1, 5)), "y": LABELS}
    )
    pq.write_table(table, tmp_path / "t", use_deprecated_int96_timestamps=True, store_schema=False)
    assert seen(tmp_path / "t")[0][0]["detail"] == "2024-01-05 to 9999-12-31"


@pytest.mark.parametrize("version", ["1.0", "2.0"])
@pytest.mark.parametrize("dictionary", [False, True])
def test_a_page_that_fails_its_checksum_is_refused(tmp_path, version, dictionary):
    table = pa.table({"x": cycle(110.5, 1.5, 2.5), "y": LABELS})
    path = tmp_path / "t"
    layout = {"compression": None, "use_dictionary": dictionary, "write_statistics": False}
    pq.write_table(table, path, write_page_checksum=True, data_page_version=version, **layout)
    assert seen(path) == seen(table)
    path.write_bytes(
        path.read_bytes().replace(np.float64(110.5).tobytes(), np.float64(910.5).tobytes(), 1)
    )
    with pytest.raises(ValueError, match=r"checksum mismatch.*damaged"):
        seen(path)


@pytest.mark.parametrize("source", ["frame", "parquet"])
def test_a_model_of_format_1_reads_typed_columns_as_it_did(source, tmp_path):
    kept = Path(__file__).parent / "format-1"
    data = pandas_columns().assign(y=LABELS, region=cycle("n", "s")).set_index("region")
    if source == "parquet":
        data.to_parquet(tmp_path / "t")
        data = tmp_path / "t"
    model = widest.load(kept / f"typed-{source}.widest")
    model.save(tmp_path / "again.widest")
    then = json.loads((kept / f"typed-{source}.json").read_text())
    for each in (model, widest.load(tmp_path / "again.widest")):
        assert_allclose(each.decision_function(data, strict=True), then, rtol=1e-9)
