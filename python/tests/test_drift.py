"""New rows that are unlike the training rows."""

import warnings

import numpy as np
import pandas as pd
import pytest
from command import as_json, run, saved
from customers import customers

import widest


def alarms(model, rows):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        model.predict(rows)
    return [str(one.message) for one in caught if "check the column" in str(one.message)]


def trained(table, target="churn", **options):
    options = {"model": "logistic", "set": {"C": 1}, "evaluate": "none", "quiet": True} | options
    return widest.train(table, target, **options)


@pytest.fixture(scope="module")
def model():
    return trained(customers(2000))


@pytest.mark.parametrize("rows", [1, 20, 1500])
def test_another_unit_is_named(model, rows):
    later = customers(rows, seed=1)
    (alarm,) = alarms(model, later.assign(charges=100 * later.charges))
    assert alarm.startswith("column 'charges'") and "in training" in alarm


@pytest.mark.parametrize(
    ("column", "change", "words"),
    [
        ("tenure", lambda values: np.nan, "is blank in 100%"),
        ("contract", lambda values: None, "is blank or unknown in 100%"),
        ("contract", lambda values: "yearly", "is 'yearly' in 100%"),
        ("idle", lambda values: values + 1, "is above"),
        ("charges", lambda values: values / 100, "runs from 0.2"),
        ("tenure", lambda values: 0, "is below all training values"),
    ],
)
def test_what_changed_is_named(model, column, change, words):
    later = customers(300, seed=1)
    (alarm,) = alarms(model, later.assign(**{column: change(later[column])}))
    assert alarm.startswith(f"column '{column}'") and words in alarm


def awkward(rows, random):
    """Heavy tails, rare values, blanks, many categories and dates."""
    columns = {f"tail{at}": random.standard_cauchy(rows) for at in range(6)}
    columns |= {
        "rare": random.lognormal(0, 3, rows) * (random.random(rows) < 0.03),
        "holes": np.where(random.random(rows) < 0.01, np.nan, random.normal(size=rows)),
        "shop": [f"s{code}" for code in random.zipf(1.5, rows) % 40],
        "y": random.random(rows) < 0.5,
    }
    return pd.DataFrame(columns)


@pytest.mark.parametrize("training", [60, 1000])
def test_false_alarms_are_under_one_in_a_hundred(training):
    random = np.random.default_rng(0)
    later, raised = awkward(50_000, random), []
    for _ in range(40):
        model = trained(awkward(training, random), "y")
        for rows in [1] * 6 + [2, 3, 10, 30, 300, 50_000]:
            start = random.integers(0, 50_001 - rows)
            raised.append(bool(alarms(model, later[start : start + rows])))
    assert np.mean(raised) < 0.01


def test_the_command_judges_the_whole_stream(model, tmp_path):
    path, out = tmp_path / "m.widest", tmp_path / "out.csv"
    model.save(path)
    later = customers(150_000, seed=1)
    data = saved(later.sort_values("charges"), tmp_path / "a.csv")
    assert run("predict", path, data, "--strict", "--out", out).stderr == ""
    before = out.read_bytes()
    data = saved(later.assign(charges=100 * later.charges), tmp_path / "a.csv")
    assert "'charges'" in run("predict", path, data, "--strict", "--out", out, code=2).stderr
    assert out.read_bytes() == before
    for command in ["predict", "--out", out], ["evaluate"]:
        assert [one["kind"] for one in as_json(*command, path, data)["warnings"]] == ["drift"]
    run("evaluate", path, data, "--strict", code=2)


def test_later_dates_are_no_drift():
    table = customers(500).assign(day=pd.date_range("2020-01-01", periods=500).astype(str))
    assert alarms(trained(table), table.assign(day="2031-05-05")) == []
