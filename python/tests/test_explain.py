"""Shapley values against their definition, and against the `shap` package."""

import itertools
import math
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
import shap
from command import as_frame, as_json, run, saved
from customers import customers
from numpy.testing import assert_allclose, assert_array_equal
from test_export import KINDS, later_rows, mixed_table

import widest

pytestmark = pytest.mark.filterwarnings("ignore")
FORMAT_1 = Path(__file__).parents[2] / "crates/widest-cli/tests/format-1"
MODELS = [KINDS[at] for at in (0, 1, 7, 10, 11, 13, -5, -4, -3, -2, -1)] + [
    ("adaptive-svm", {}),
    ("auto", {}),
]


def trained(table, model, settings, target="y", **options):
    return widest.train(table, target, model=model, set=settings, evaluate="none", **options)


def answers(model, rows, unit, label):
    at = list(model.classes_).index(label)
    if unit == "probability":
        return model.predict_proba(rows)[:, at]
    scores = model.decision_function(rows)
    return scores[:, at] if scores.ndim == 2 else scores * (2 * at - 1)


def by_definition(answer, row, background, columns):
    """Each column's mean gain over all orders, from the answers for every mixture."""
    sets = [
        frozenset(s) for n in range(len(columns) + 1) for s in itertools.combinations(columns, n)
    ]
    mixtures = pd.concat([background.assign(**{c: row[c] for c in own}) for own in sets])
    worth = dict(zip(sets, answer(mixtures).reshape(len(sets), -1).mean(axis=1), strict=True))
    count = len(columns)
    return [
        sum(
            (worth[own | {column}] - worth[own]) / (count * math.comb(count - 1, len(own)))
            for own in sets
            if column not in own
        )
        for column in columns
    ]


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize(("model", "settings"), MODELS)
def test_few_columns_match_the_definition(model, settings, classes):
    columns = ["size", "colour", "remark", "shop", "day", "y"]
    table = mixed_table(150, classes, seed=0)[columns]
    fitted = trained(table, model, settings, text="remark", max_categories=8)
    label = fitted.classes_[0]
    rows, background = table[:3], table[20:27]
    found = fitted.explain(rows, background=background, positive=label)
    assert found.exact

    def answer(rows):
        return answers(fitted, rows, found.unit, label)

    assert found.base == pytest.approx(answer(background).mean(), abs=1e-5)
    for at in range(3):
        expected = by_definition(answer, rows.iloc[at], background, found.columns)
        assert_allclose(found.contributions[at], expected, atol=1e-4)


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize(("model", "settings"), MODELS)
def test_contributions_add_up_on_many_columns(model, settings, classes):
    fitted = trained(mixed_table(150, classes, seed=0), model, settings)
    rows = later_rows(classes)[:12]
    found = fitted.explain(rows)
    labels = [found.explained[at] for at in range(12)]
    expected = [answers(fitted, rows[at : at + 1], found.unit, labels[at])[0] for at in range(12)]
    assert_allclose(found.base + found.contributions.sum(axis=1), expected, atol=1e-4)
    if classes == 3:
        assert_array_equal(labels, fitted.predict(rows))
    # A row's reasons do not depend on its company or on the threads.
    alone = fitted.explain(rows[5:6], threads=1).contributions
    assert_allclose(alone[0], found.contributions[5], atol=1e-5)


@pytest.mark.parametrize(
    ("model", "settings", "options", "tolerance"),
    [
        ("forest", {"n_estimators": 10, "max_features": 0.5, "min_samples_leaf": 1}, {}, 1e-9),
        ("boosting", {"max_iter": 20}, {}, 1e-4),
        ("logistic", {"C": 1}, {}, 1e-9),
        ("logistic", {"C": 1}, {"lift": "poly2"}, 1e-9),
        ("svm", {"C": 4, "gamma": 0.1}, {}, 0.03),
    ],
)
def test_they_agree_with_shap(model, settings, options, tolerance):
    random = np.random.default_rng(0)
    X = random.normal(size=(400, 8))
    y = X[:, 0] * X[:, 1] + X[:, 2] * X[:, 3] * X[:, 4] + X[:, 5] > 0.2
    fitted = trained(X, model, settings, y, **options)
    found = fitted.explain(X[:4], background=X[-64:], positive=True)
    peer = shap.KernelExplainer(lambda rows: answers(fitted, rows, found.unit, True), X[-64:])
    expected = peer.shap_values(X[:4], nsamples=256, l1_reg=False, silent=True)
    assert_allclose(found.contributions, expected, atol=tolerance)
    assert found.base == pytest.approx(peer.expected_value, abs=1e-5)


@pytest.mark.parametrize(("model", "settings"), [("logistic", {"C": 10}), KINDS[0], KINDS[-2]])
def test_sparse_rows_with_features_that_training_lacked(model, settings):
    X = scipy.sparse.random(200, 90, density=0.05, random_state=0, format="csr")
    y = X[:, :20].getnnz(axis=1) > 0
    fitted = trained(X[:, :80], model, settings, y)
    found = fitted.explain(X[:20], positive=True)
    assert found.columns[-1] == "(features that training lacked)"
    total = found.base + found.contributions.sum(axis=1)
    assert_allclose(total, answers(fitted, X[:20], found.unit, True), atol=1e-4)


@pytest.mark.parametrize("model", ["auto", "svm", "forest"])
def test_drivers_have_the_true_order_and_direction(model):
    table = customers(1500)
    fitted = widest.train(table, "churn", model=model, evaluate="holdout")
    facts = fitted.to_dict()
    for drivers in (
        fitted.explain(table[:300]).drivers,
        facts["drivers"],
        facts["insights"]["drivers"],
    ):
        found = {driver["column"]: driver for driver in drivers[:2]}
        assert found["contract"]["raises"] == "monthly"
        assert found["tenure"]["raises"].startswith("below")
    assert facts["insights"]["metric"] == "log_loss"
    assert {one["column"] for one in facts["insights"]["importance"][:2]} == {"contract", "tenure"}


def test_the_file_holds_no_training_row(tmp_path):
    from safetensors.numpy import load_file

    X = np.random.default_rng(0).normal(size=(500, 6))
    trained(X, "logistic", {"C": 1}, X[:, 0] > 0, out=tmp_path / "m")
    background = load_file(tmp_path / "m")["background.values"].reshape(-1, 6)
    shared_cells = (background[:, None] == X).sum(axis=2)
    assert len(background) == 64
    assert shared_cells.max() == 1


def test_the_command_gives_the_same_reasons_everywhere(tmp_path):
    table, model = customers(300), tmp_path / "m.widest"
    data = saved(table, tmp_path / "a.csv")
    run("train", data, "--model", "auto", "--evaluate", "none", "--out", model)
    every = as_json("explain", model, data)
    assert every["unit"] == "log_odds"
    contributions = np.array(every["contributions"])
    said = as_frame("predict", model, data, "--probabilities", "--explain", 2)
    assert_allclose(every["base"] + contributions.sum(1), np.log(said.p_yes / said.p_no), atol=1e-4)
    largest = np.abs(contributions).argmax(axis=1)
    assert_array_equal(said.reason_1, np.array(every["columns"])[largest])
    assert_allclose(said.reason_1_contribution, contributions[np.arange(300), largest], atol=1e-5)
    assert str(said.reason_1_value[6]) == str(table[said.reason_1[6]][6])
    assert_array_equal(widest.load(model).reasons(table, 2)["reason_1"], said.reason_1)
    one = as_json("explain", model, data, "--row", 7)
    assert_allclose(one["contributions"], contributions[6:7], atol=1e-5)
    assert "from 1 to 300" in run("explain", model, data, "--row", 301, code=2).stderr


def test_an_older_model_asks_for_a_background(penguins):
    model = next(FORMAT_1.glob("*.widest"))
    assert "--background" in run("explain", model, penguins, "--row", 1, code=2).stderr
    found = as_json("explain", model, penguins, "--row", 1, "--background", penguins)
    assert found["base"] + sum(found["contributions"][0]) == pytest.approx(found["answers"][0])


def test_a_u_shape_is_told_with_both_arms():
    u = np.random.default_rng(0).normal(size=2000)
    table = pd.DataFrame({"u": u, "y": np.where(abs(u) > 1.2, "bad", "good")})
    (driver,) = widest.train(table, "y", model="boosting", evaluate="none").explain(table).drivers
    word, low, _, high = driver["raises"].split()
    assert word == "outside" and -1.6 < float(low) < -0.6 and 0.6 < float(high) < 1.6


def test_shap_takes_a_model_with_named_columns():
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(200, 3)), columns=list("abc"))
    y = X.a > X.b
    for model in widest.train(X, y, model="logistic"), widest.TableClassifier("logistic").fit(X, y):
        peer = shap.KernelExplainer(model.predict_proba, X[:5])
        found = peer.shap_values(X[5:6], silent=True).sum(axis=1) + peer.expected_value
        assert_allclose(found, model.predict_proba(X[5:6]), atol=1e-6)
