"""Robust scaling and derived features, on tables whose labels need them."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit
from sklearn.metrics import roc_auc_score
from test_export import assert_agrees, later_rows, on_mixed_table, trained

import widest

pytestmark = pytest.mark.filterwarnings("ignore")
LOGISTIC = "logistic", {"C": 1}
# Each model with the options under which it gets derived features.
DERIVING = [
    ("adaptive-svm", {}, {}),
    ("boosting", {}, {}),
    (*LOGISTIC, {"derive": "all"}),
]


def prepared(model, rows):
    """The features of a linear model, by name."""
    features = model.to_sklearn()[0].transform(rows)
    features = features.toarray() if scipy.sparse.issparse(features) else features
    return pd.DataFrame(features, columns=model.inspect()["feature_names"])


def shifts(rows, seed):
    """The label is set by weekends and nights."""
    random = np.random.default_rng(seed)
    when = pd.Timestamp("2021-01-01") + pd.to_timedelta(random.integers(0, 10**6, rows), "min")
    y = (when.dayofweek >= 5) | (when.hour < 6) | (when.hour >= 22)
    return pd.DataFrame({"when": when.astype(str), "x": random.normal(size=rows), "y": y})


def parcels(rows, seed):
    """Each of 600 postal codes has odds of its own. Also returns each row's log odds."""
    codes = np.random.default_rng(0).choice(np.arange(10_000, 100_000), 600, replace=False)
    effects = np.random.default_rng(1).normal(0, 1.3, 600)
    random = np.random.default_rng(seed)
    at, x = random.integers(0, 600, rows), random.normal(size=rows)
    odds = effects[at] + 0.3 * x
    return pd.DataFrame(
        {"postcode": codes[at], "x": x, "y": random.random(rows) < expit(odds)}
    ), odds


def forms(rows, seed):
    """Only whether the income was given says anything of the label."""
    random = np.random.default_rng(seed)
    y = random.random(rows) < 0.4
    is_blank = random.random(rows) < np.where(y, 0.8, 0.1)
    income = np.where(is_blank, np.nan, random.normal(50, 10, rows))
    return pd.DataFrame({"income": income, "x": random.normal(size=rows), "y": y})


def auc(model, rows):
    return roc_auc_score(rows.y, model.predict_proba(rows)[:, 1])


def test_robust_scaling_follows_its_formula():
    random = np.random.default_rng(0)
    table = pd.DataFrame(
        {
            "tail": np.r_[random.lognormal(size=100), 1e300],
            "spike": np.r_[np.full(90, 5.0), np.arange(11.0) * 3],
            "flag": np.arange(101) % 2,
            "y": np.arange(101) % 3 == 0,
        }
    )
    features = prepared(trained(table, *LOGISTIC, scale="robust"), table)
    lower, median, upper = table["tail"].quantile([0.25, 0.5, 0.75])
    z = ((table["tail"] - median) / (upper - lower))[:100]
    assert_allclose(features["tail"], np.r_[z / np.sqrt(1 + (z / 3) ** 2), 3])
    z = (table.spike - 5) / 15
    assert_allclose(features.spike, z / np.sqrt(1 + (z / 3) ** 2))
    assert_array_equal(features.flag, table.flag)

    copies = random.integers(1, 4, 101)
    weighted = trained(table, *LOGISTIC, copies, scale="robust")
    repeated = trained(
        table.loc[table.index.repeat(copies)].reset_index(drop=True), *LOGISTIC, scale="robust"
    )
    assert_allclose(prepared(weighted, table), prepared(repeated, table))


def test_the_parts_of_a_date_are_the_calendars(tmp_path):
    table = shifts(200, seed=0)
    edges = [
        "1969-12-31 23:59:59",
        "2000-02-29 07:00:00",
        "1900-03-01 00:00:00",
        "2100-02-28 13:00:00",
    ]
    table.loc[:3, "when"] = edges
    model = trained(table, *LOGISTIC, derive="dates")
    features, when = prepared(model, table), pd.to_datetime(table.when).dt
    for name in set(when.day_name()):
        assert_array_equal(features[f"when ({name})"], when.day_name() == name)
    for name, turn in [("hour", when.hour / 24), ("month", (when.month - 1) / 12)]:
        assert_allclose(features[f"when (sine of {name})"], np.sin(2 * np.pi * turn), atol=1e-12)
        assert_allclose(features[f"when (cosine of {name})"], np.cos(2 * np.pi * turn), atol=1e-12)
    assert_agrees(model, table, tmp_path)

    days = trained(table.assign(when=table.when.str[:10]), *LOGISTIC, derive="dates")
    assert not any("hour" in name for name in days.inspect()["feature_names"])


@pytest.mark.parametrize(("model", "settings", "options"), DERIVING)
def test_weekends_and_nights_are_learnt(model, settings, options):
    later = shifts(500, seed=1)
    fitted = trained(shifts(1200, seed=0), model, settings, **options)
    # The rule has no noise, so a mistake is a row at its edge.
    assert (fitted.predict(later) != later.y).mean() < 0.05


@pytest.mark.parametrize(("model", "settings", "options"), DERIVING)
def test_informative_blanks_are_learnt(model, settings, options):
    later = forms(2000, seed=1)
    fitted = trained(forms(600, seed=0), model, settings, **options)
    assert auc(fitted, later) > roc_auc_score(later.y, later.income.isna()) - 0.02


@pytest.mark.parametrize("spelling", [int, "P{}".format])
@pytest.mark.parametrize(("model", "settings", "options"), DERIVING)
def test_postal_codes_are_learnt(model, settings, options, spelling, tmp_path):
    table, (later, odds) = parcels(5000, seed=2)[0], parcels(2000, seed=3)
    later.loc[:1, "postcode"] = [5, 99_999_999]
    for rows in table, later:
        rows["postcode"] = rows.postcode.map(spelling)
    fitted = trained(table, model, settings, **options)
    assert_agrees(fitted, later[:300], tmp_path, 1e-3 if model == "adaptive-svm" else 1e-6)
    # Eight rows a code leave its odds uncertain, which costs about 0.05.
    assert auc(fitted, later) > roc_auc_score(later.y, odds) - 0.08


def warns_of_codes(table, **options):
    model = widest.train(table, "y", model="logistic", set={"C": 1}, evaluate="none", **options)
    return "like codes" in str(model.inspect()["warnings"])


def test_numbers_that_behave_like_codes_are_warned_of_and_quantities_are_not():
    table = parcels(3000, seed=2)[0]
    assert warns_of_codes(table)
    assert not warns_of_codes(table, numeric="postcode")
    assert not warns_of_codes(table, derive="categories")
    random = np.random.default_rng(0)
    age = random.integers(18, 90, 3000)
    for chance in 0.3, expit((age - 50) / 5), (age > 30) & (age < 65):
        people = pd.DataFrame({"age": age, "x": table.x, "y": random.random(3000) < chance})
        assert not warns_of_codes(people)
        assert not warns_of_codes(pd.concat([people] * 3, ignore_index=True))


def test_no_row_sees_its_own_label():
    """Were it otherwise, a tree would fit noise by the class shares, and trust them."""
    random = np.random.default_rng(0)
    codes = random.integers(0, 700, 2000)
    # Half of the codes decide the label, so the shares are hardly smoothed. The rest are noise.
    y = np.where(codes % 2, codes % 4 == 1, random.random(2000) < 0.5)
    table = pd.DataFrame({"code": [f"c{code}" for code in codes], "y": y})
    options = {"model": "logistic", "set": {"C": 100}, "derive": "categories", "max_categories": 2}
    metrics = widest.train(table, "y", evaluate="cv", **options).inspect()["evaluation"]["metrics"]
    # No rule gets over three rows in four right, and a constant has a log loss of log 2.
    assert metrics["accuracy"]["value"] < 0.75
    assert metrics["log_loss"]["value"] < np.log(2)


def test_released_models_keep_their_features():
    names = on_mixed_table(*LOGISTIC, 2).inspect()["feature_names"]
    more = on_mixed_table(*LOGISTIC, 2, derive="all").inspect()["feature_names"]
    assert more[: len(names)] == names
    assert {"size (is blank)", "day (Monday)", "hour (sine of hour)"} <= set(more[len(names) :])
    plain = on_mixed_table("adaptive-svm", {}, 2, derive="none")
    assert plain.inspect()["feature_names"] == names


@pytest.mark.parametrize(
    ("kind", "options"),
    [
        (LOGISTIC, {"scale": "robust"}),
        (LOGISTIC, {"lift": "norm", "ignore": "remark"}),
        (("forest", {"n_estimators": 9, "max_features": 0.9, "min_samples_leaf": 2}), {}),
    ],
)
def test_derived_features_are_stored_and_exported(kind, options, tmp_path):
    model, rows = on_mixed_table(*kind, 3, derive="all", **options), later_rows(3)
    model.save(tmp_path / "model.widest")
    reloaded = widest.load(tmp_path / "model.widest")
    assert_array_equal(reloaded.predict_proba(rows), model.predict_proba(rows))
    assert_agrees(reloaded, rows, tmp_path)


@pytest.mark.parametrize(
    ("settings", "options", "cause"),
    [
        ({}, {"scale": "robust"}, "robust scaling"),
        ({}, {"derive": "categories"}, "derived features"),
        ({"kernel": "exponential"}, {}, "exponential kernel"),
    ],
)
def test_libsvm_export_refuses_by_name(settings, options, cause, tmp_path):
    settings = settings | {"C": 1, "gamma": 1, "probability": False}
    model = trained(parcels(3000, seed=2)[0], "svm", settings, **options)
    model.save(tmp_path / "model.widest")
    export = [
        sys.executable,
        "-m",
        "widest",
        "export",
        "model.widest",
        "--format=libsvm",
        "--out=m",
    ]
    done = subprocess.run(export, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 2 and cause in done.stderr
