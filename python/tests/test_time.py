"""Splits in time, and the warning that asks for them."""

import numpy as np
import pandas as pd
import pytest
from command import as_json, run, saved
from numpy.testing import assert_array_equal
from scipy.special import expit
from sklearn.model_selection import GroupKFold, KFold, TimeSeriesSplit

import widest

pytestmark = pytest.mark.filterwarnings("ignore")


def turning(rows, turn, seed=0, years=(0, 2)):
    """The direction that decides the class turns by so many radians a year."""
    random = np.random.default_rng(seed)
    year = random.uniform(*years, rows)
    a, b, c = random.normal(size=(3, rows))
    odds = 3 * (a * np.cos(turn * year) + b * np.sin(turn * year))
    day = (pd.Timestamp("2022-01-01") + pd.to_timedelta((365 * year).astype(int), "D")).astype(str)
    return pd.DataFrame(
        {"day": day, "a": a, "b": b, "c": c, "y": random.random(rows) < expit(odds)}
    )


@pytest.mark.parametrize("rows", [600, 2500])
@pytest.mark.parametrize("model", ["logistic", "svm", "boosting", "adaptive-svm", "auto"])
def test_later_labels_cannot_change_earlier_predictions(model, rows):
    table = turning(rows, 0.5)
    options = {"model": model, "time": "day", "threshold": "f1", "positive": True}
    first = widest.train(table, "y", **options).held_out
    days = table.day.to_numpy()[first["row"]]
    earliest = first["split"] == first["split"].max()
    assert days.min() > np.sort(table.day)[int(0.45 * rows)]
    changed = table.assign(y=table.y ^ (table.day >= days.min()) & (table.c > 0))
    second = widest.train(changed, "y", **options).held_out
    assert_array_equal(first["p_True"][earliest], second["p_True"][earliest])
    assert_array_equal(first["predicted"][earliest], second["predicted"][earliest])


def test_the_interval_covers_the_next_months_where_a_random_split_does_not():
    covered = {None: 0, "day": 0}
    for seed in range(10):
        table, later = turning(1800, 0.7, seed), turning(5000, 0.7, 99, years=(2, 2.2))
        for time in covered:
            fitted = widest.train(table, "y", model="logistic", set={"C": 1}, time=time)
            accuracy = fitted.evaluation["metrics"]["accuracy"]
            covered[time] += accuracy["low"] <= fitted.score(later, later.y) <= accuracy["high"]
    assert covered["day"] >= 8 and covered[None] <= 2


def test_only_a_drifting_relation_is_warned_of():
    def warns(table, **options):
        fitted = widest.train(table, "y", model="tree", evaluate="none", **options)
        return "use time='day'" in str(fitted.warnings)

    assert all(warns(turning(1000, 0.7, seed)) for seed in range(5))
    assert not any(warns(turning(1000, 0, seed)) for seed in range(20))
    assert not warns(turning(1000, 0.7), time="day")


def test_the_command_takes_dates_in_any_spelling_and_numbers(tmp_path):
    table = turning(400, 0.5)
    days = pd.to_datetime(table.day)
    spellings = [table.day, days.dt.strftime("%d.%m.%Y"), (days - days.min()).dt.days]
    flags = ["--target", "y", "--time", "day", "--model", "logistic", "--out", tmp_path / "m"]
    found = [
        as_json("train", saved(table.assign(day=d), tmp_path / "a.csv"), *flags) for d in spellings
    ]
    assert found[0]["evaluation"]["method"] == "forward-cv"
    assert found[0]["evaluation"] == found[1]["evaluation"] == found[2]["evaluation"]
    run("predict", tmp_path / "m", saved(table.drop(columns="day"), tmp_path / "b.csv"))
    table.loc[5, "day"] = None
    assert "line 7" in run("train", saved(table, tmp_path / "a.csv"), *flags, code=2).stderr
    data = saved(turning(100, 0), tmp_path / "a.csv")
    assert "holdout or cv" in run("train", data, *flags, "--evaluate", "loo", code=2).stderr


@pytest.mark.parametrize(
    "cv", [KFold(3, shuffle=True, random_state=0), TimeSeriesSplit(4), GroupKFold(3)]
)
def test_any_splitter_gives_the_outer_splits(cv):
    table = turning(200, 0).assign(g=np.arange(200) // 4).drop(columns="day")
    group = "g" if isinstance(cv, GroupKFold) else None
    fitted = widest.train(table, "y", model="logistic", cv=cv, group=group)
    tested = [test for _, test in cv.split(table, table.y, table.g)]
    assert_array_equal(fitted.held_out["row"], np.concatenate(tested))
    assert fitted.evaluation["method"].startswith("forward") == isinstance(cv, TimeSeriesSplit)


def test_splits_that_overlap_are_refused():
    with pytest.raises(ValueError, match="tests on rows that it trains on"):
        widest.train(turning(50, 0), "y", cv=[(range(40), range(30, 50))])


def test_given_splits_must_keep_to_the_time_and_the_groups():
    random = np.random.default_rng(0)
    table = pd.DataFrame({"x": random.normal(size=200), "t": np.arange(200) // 4})
    table["y"] = table.x > 0
    options = {"model": "logistic", "cv": list(KFold(3, shuffle=True, random_state=0).split(table))}
    with pytest.raises(ValueError, match="trains on later rows"):
        widest.train(table, "y", time="t", **options)
    with pytest.raises(ValueError, match="group on both sides"):
        widest.train(table, "y", group="t", **options)
    found = widest.train(table[100:], "y", model="logistic", time="t", test=table[:100])
    assert "100 rows from before the end" in str(found.warnings)


@pytest.mark.parametrize("spelling", ["%m.%Y", "%d%m%Y", "%m%Y"])
def test_numbers_that_end_in_a_year_are_not_taken_in_their_order(spelling):
    days = pd.date_range("2021-01-01", periods=700)
    table = pd.DataFrame({"t": days.strftime(spelling).astype(float), "x": np.sqrt(np.arange(700))})
    table["y"] = np.arange(700) % 2
    with pytest.raises(ValueError, match="year last"):
        widest.train(table, "y", model="logistic", time="t")
    widest.train(table.assign(t=12_000 + np.arange(700) // 10), "y", model="logistic", time="t")


def test_the_interval_follows_a_trend_over_the_periods():
    covered = []
    for seed in range(40):
        random = np.random.default_rng(seed)
        t = np.r_[np.linspace(0, 1, 1500), np.linspace(1, 1.1, 2000)]
        p, q = random.normal(size=(2, 3500))
        y = random.random(3500) < expit(3 * (np.cos(1.2 * t) * p + np.sin(1.2 * t) * q))
        table = pd.DataFrame({"p": p, "q": q, "t": t, "y": y})
        model = widest.train(table[:1500], "y", model="logistic", set={"C": 1}, time="t")
        interval = model.evaluation["metrics"]["accuracy"]
        covered.append(interval["low"] <= model.score(table[1500:], y[1500:]) <= interval["high"])
    assert np.mean(covered) >= 0.8
