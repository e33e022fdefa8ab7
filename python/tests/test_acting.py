"""From a model to a list of whom to act on: top rows, thresholds, gains and kept columns."""

import numpy as np
import pandas as pd
import pytest
from command import as_frame, as_json, run, saved
from customers import customers
from numpy.testing import assert_allclose, assert_array_equal

import widest

pytestmark = pytest.mark.filterwarnings("ignore")


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "m.widest"
    widest.train(customers(500), "churn", model="logistic", out=path)
    return path


def test_the_top_rows_of_many_batches(model, tmp_path):
    table = customers(150_000, seed=1)
    data = saved(table, tmp_path / "a.csv")
    flags = ["predict", model, data, "--top", 50, "--probabilities", "--keep", "id", "--explain", 1]
    top, listed = as_frame(*flags), as_json(*flags)
    fitted = widest.load(model)
    probabilities = fitted.predict_proba(table)[:, 1]
    order = np.argsort(-probabilities, kind="stable")[:50]
    assert_array_equal(top.row - 1, order)
    assert_array_equal(fitted.top(table, 50), order)
    assert_allclose(top.p_yes, probabilities[order])
    assert_array_equal(top.id, table.id[order])
    assert (listed["row"], listed["kept"]["id"]) == (list(top.row), list(top.id))
    assert [row[0]["column"] for row in listed["reasons"]] == list(top.reason_1)
    lowest = as_frame("predict", model, data, "--top", 1, "--positive", "no")
    assert lowest.row[0] - 1 == probabilities.argmin()


def test_many_classes_need_a_named_one(penguins, tmp_path):
    widest.train(penguins, "species", model="tree", out=tmp_path / "m")
    flags = ["predict", tmp_path / "m", penguins, "--top", 1000]
    assert "--positive" in run(*flags, code=2).stderr
    top = as_frame(*flags, "--positive", "Gentoo")
    assert (len(top), top.predicted[0]) == (344, "Gentoo")


@pytest.mark.parametrize("name", ["logistic", "linear-svm", "auto"])
@pytest.mark.parametrize(("goal", "wanted"), [("recall", 0.8), ("precision", 0.65), ("share", 0.1)])
def test_a_threshold_reaches_its_goal_on_new_rows(name, goal, wanted):
    fitted = widest.train(
        customers(3000), "churn", model=name, threshold=f"{goal}={wanted}", evaluate="none"
    )
    later = customers(20_000, seed=1)
    called, true = fitted.predict(later) == "yes", later.churn == "yes"
    found = {
        "recall": called[true].mean(),
        "precision": true[called].mean(),
        "share": called.mean(),
    }
    assert found[goal] == pytest.approx(wanted, abs=0.05)


def test_goals_that_cannot_be_met_are_named():
    noise = customers(400).assign(churn=["yes", "no", "no", "no"] * 100, tenure=1, charges=1)
    fitted = widest.train(noise[["contract", "churn"]], model="logistic", threshold="precision=0.9")
    assert "no threshold reaches precision=0.9" in str(fitted.warnings)
    with pytest.raises(ValueError, match="up to 1"):
        widest.train(noise, threshold="recall=80")


def test_gains_count_ties_in_proportion():
    scores = [9, 8, 5, 5, 5, 5, 2, 1, 1, 0]
    truth = [1, 0, 1, 1, 0, 0, 1, 0, 0, 0]
    gains = widest.score({"t": truth, "s": scores}, "t", score="s", positive=1).evaluation["gains"]
    hits = np.array([1, 1, 1.5, 2, 2.5, 3, 4, 4, 4, 4])
    assert_allclose([gain["recall"] for gain in gains], hits / 4)
    assert_allclose([gain["precision"] for gain in gains], hits / np.arange(1, 11))
    assert_allclose([gain["lift"] for gain in gains], hits / np.arange(1, 11) / 0.4)


def test_keep_takes_patterns_and_lists_for_every_file(model, tmp_path):
    table = customers(200, seed=2)
    table.loc[3, "churn"] = None
    data, out = saved(table, tmp_path / "a.csv"), tmp_path / "h.csv"
    kept = as_frame("predict", model, data, "--keep", "tenure,i*", "--keep", "id")
    assert list(kept) == ["predicted", "tenure", "id", "idle"]
    for command in (
        ["train", data, "--model", "tree", "--out", tmp_path / "m"],
        ["compare", data, "--model", "tree,logistic"],
        ["evaluate", model, data],
    ):
        run(*command, "--held-out", out, "--keep", "id,ch*")
        found = pd.read_csv(out)
        assert_array_equal(found.id, table.id[found.row - 1])
        assert_array_equal(found.churn, found.truth)
    assert (
        "did you mean 'tenure'"
        in run(*command, "--held-out", out, "--keep", "tenur", code=2).stderr
    )


def test_the_report_opens_plainly_and_can_quote_no_row(tmp_path):
    data, page = saved(customers(400), tmp_path / "a.csv"), tmp_path / "r.html"
    flags = ["train", data, "--cost", "yes=5", "--out", tmp_path / "m", "--report", page]
    run(*flags)
    text = page.read_text()
    parts = [
        "What was found",
        "What drives it",
        "What it catches",
        "its threshold",
        "Worst mistakes",
    ]
    places = [
        text.index(part, text.index("</header>")) for part in [*parts[:3], parts[4], "The model<"]
    ]
    assert places == sorted(places)
    assert ">its threshold<" in text and "C0-00" in text
    run(*flags, "--no-rows")
    text = page.read_text()
    assert "What drives it" in text and "C0-00" not in text and "principal component" not in text
