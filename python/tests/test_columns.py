"""Dates, free text and rare categories, from frames and from the command."""

import json
import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose
from sklearn.feature_extraction.text import TfidfVectorizer

import widest

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
QUICK = {"model": "logistic", "set": {"C": 1}, "evaluate": "none"}
Y = np.arange(40) // 20


def prepared(data, **options):
    return widest.train(data, Y, scale="none", **QUICK, **options).to_sklearn()[0]


def test_dates_are_the_same_days_from_any_container():
    moments = pd.Series(pd.date_range("2023-12-01", periods=40, freq="30h"))
    moments[[0, 39]] = pd.NaT
    days = (moments - pd.Timestamp(0)) / pd.Timedelta(days=1)
    zoned = moments.dt.tz_localize("UTC").dt.tz_convert("Asia/Kolkata")
    forms = [moments, zoned, moments.to_numpy(), moments.dt.strftime("%m/%d/%Y %I:%M %p")]
    forms += [
        pl.Series(moments.to_numpy()),
        pl.Series(moments.to_numpy()).dt.replace_time_zone("UTC"),
    ]
    spans = moments - pd.Timestamp(0)
    for form in [*forms, spans, spans.to_numpy(), pl.Series(spans.to_numpy())]:
        found = prepared({"x": form}).transform({"x": form})
        assert_allclose(found.ravel(), days.fillna(days.median()), rtol=0, atol=1e-9)
    dates = pl.DataFrame({"x": moments.to_numpy()}).cast(pl.Date)
    assert_allclose(prepared(dates).transform(dates)[1:-1, 0], np.floor(days[1:-1]))


def test_text_is_scikit_learns_tf_idf():
    random = np.random.default_rng(0)
    words = ["Red", "fox,", "über", "ÜBER!", "a", "42", "hen-house", "(zebra)", "ox"]
    texts = [" ".join(random.choice(words, 6)) for _ in range(40)]
    step, later = prepared({"note": texts}), ["fox fox and hen", "unknown"]
    theirs = TfidfVectorizer(token_pattern=r"\w+").fit(texts)
    assert list(step.get_feature_names_out()) == list("note:" + theirs.get_feature_names_out())
    found = step.transform({"note": texts + later}).toarray()
    assert_allclose(found, theirs.transform(texts + later).toarray(), atol=1e-14)


def test_flags_and_keywords_override_each_guess(tmp_path):
    table = pd.DataFrame(
        {
            "when": [f"0{row % 9 + 1}/03/2024" for row in range(40)],
            "entry_id": pd.date_range("2020-01-01", periods=40).strftime("%Y%m%d"),
            "tags": ["new cheap", "old"] * 20,
            "shop": list("aaaabbbcde") * 4,
            "y": Y,
        }
    )
    table.to_csv(tmp_path / "t.csv", index=False)
    line = [sys.executable, "-m", "widest", "inspect", tmp_path / "t.csv", "--json"]
    refused = subprocess.run(line, capture_output=True, text=True)
    assert (refused.returncode, "line 2, column 'when'" in refused.stderr) == (2, True)

    options = {"date_order": "dmy", "date": "entry_id", "text": "tags", "max_categories": 3}
    flags = [f"--{name.replace('_', '-')}={value}" for name, value in options.items()]
    shown = json.loads(subprocess.check_output([*line, *flags]))["columns"]
    assert [(column["kind"], column["detail"]) for column in shown[:4]] == [
        ("date", "2024-03-01 to 2024-03-09, read day first"),
        ("date", "2020-01-01 to 2020-02-09"),
        ("text", "3 words"),
        ("category", "the 3 rarest pooled as one; 'a', 'b', '(other)'"),
    ]
    model = widest.train(table, "y", **QUICK, **options, out=tmp_path / "m.widest")
    assert model.inspect()["columns"] == shown
    reloaded = widest.load(tmp_path / "m.widest")
    assert (reloaded.predict_proba(table) == model.predict_proba(table)).all()
    estimator = widest.TableClassifier("logistic", set={"C": 1}, **options)
    estimator.fit(table.drop(columns="y"), table["y"])
    assert_allclose(estimator.predict_proba(table), model.predict_proba(table))
