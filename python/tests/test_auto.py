"""The blend: what it takes, what it saves, and whether its estimate is honest."""

import pickle

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from command import as_json, run, saved
from customers import customers
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit
from sklearn.metrics import log_loss
from test_export import assert_agrees, later_rows, mixed_table

import widest

pytestmark = pytest.mark.filterwarnings("ignore")


def auto(table, target="y", **options):
    return widest.train(table, target, model="auto", **{"evaluate": "none"} | options)


def weights(model):
    return {member["name"]: member["weight"] for member in model.to_dict()["members"]}


def smooth_and_sharp(rows, seed):
    """A ring, which suits a kernel, and a step, which suits trees."""
    random = np.random.default_rng(seed)
    X = random.normal(size=(rows, 5))
    odds = 3 * np.sin(1.5 * (X[:, 0] + X[:, 1] - X[:, 2])) + 3 * np.sign(X[:, 3] - 0.3)
    return pd.DataFrame(X, columns=list("abcde")).assign(y=random.random(rows) < expit(odds))


def test_the_blend_beats_each_family_where_each_has_a_part():
    table, later = smooth_and_sharp(1200, seed=0), smooth_and_sharp(6000, seed=1)
    blend = auto(table)
    loss = log_loss(later.y, blend.predict_proba(later))
    for name in "boosting", "adaptive-svm", "logistic":
        alone = widest.train(table, "y", model=name, evaluate="none")
        assert loss < log_loss(later.y, alone.predict_proba(later)), name
    assert sum(weights(blend).values()) == pytest.approx(1)
    assert all(member["seconds"] > 0 for member in blend.to_dict()["members"])


def test_one_plain_model_is_saved_where_it_is_as_good(tmp_path):
    random = np.random.default_rng(0)
    X = random.uniform(-1, 1, size=(3000, 10))
    table = pd.DataFrame(X).add_prefix("x").assign(y=random.random(3000) < expit(X.sum(axis=1)))
    model = auto(table)
    assert weights(model)["logistic"] == 1
    assert "logistic alone, which is as good as the blend" in repr(model)
    assert model.inspect()["description"]["facts"]["members"] == 1


@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize("effort", ["quick", "normal", "thorough"])
def test_every_kind_of_column_reloads_and_exports(effort, classes, tmp_path):
    model = auto(mixed_table(240, classes, seed=0), set={"effort": effort})
    later = later_rows(classes)
    model.save(tmp_path / "m.widest")
    for copy in widest.load(tmp_path / "m.widest"), pickle.loads(pickle.dumps(model)):
        assert_array_equal(copy.predict_proba(later), model.predict_proba(later))
    assert_agrees(model, later, tmp_path, 1e-3)


def test_threads_change_no_byte_of_the_file(tmp_path):
    table = smooth_and_sharp(400, seed=0)
    for threads in 1, 3:
        auto(table, threads=threads, out=tmp_path / f"{threads}.widest")
    assert (tmp_path / "1.widest").read_bytes() == (tmp_path / "3.widest").read_bytes()


def test_held_out_labels_cannot_change_a_prediction():
    table = smooth_and_sharp(300, seed=0)
    cv = [(np.arange(0, 300, 2), np.arange(1, 300, 2))]
    flipped = table.assign(y=table.y ^ (np.arange(300) % 4 == 1))
    first, second = (
        widest.train(rows, "y", model="auto", cv=cv, threshold="f1", positive=True).held_out
        for rows in (table, flipped)
    )
    assert_array_equal(first["p_True"], second["p_True"])
    assert_array_equal(first["predicted"], second["predicted"])


def test_the_rule_is_tuned_for_costs_and_for_the_metric():
    table, later = customers(1500), customers(4000, seed=1)
    costly = auto(table, "churn", cost={"yes": 5})
    # Calibrated probabilities make 1 / (1 + 5) the cheapest threshold.
    assert costly.inspect()["rule"]["threshold"] == pytest.approx(1 / 6, abs=0.08)
    balanced = auto(table, "churn", metric="balanced_accuracy")
    assert_array_equal(balanced.predict_proba(later), costly.predict_proba(later))
    share = (table.churn == "yes").mean()
    assert balanced.inspect()["rule"]["threshold"] == pytest.approx(share, abs=0.12)


def test_weights_groups_and_sparse_rows():
    table = customers(600).drop(columns="id")
    weight = np.where(table.churn == "yes", 4.0, 1.0)
    heavy = auto(table.assign(w=weight, g=np.arange(600) // 3), "churn", weight="w", group="g")
    share = weight[table.churn == "yes"].sum() / weight.sum()
    found = np.average(heavy.predict_proba(table)[:, 1], weights=weight)
    assert found == pytest.approx(share, abs=0.04)

    X = scipy.sparse.random(400, 300, density=0.03, random_state=0, format="csr")
    y = np.asarray(X[:, :60].sum(axis=1) > X[:, 60:120].sum(axis=1)).ravel()
    estimator = widest.TableClassifier("auto").fit(X, y)
    assert_allclose(estimator.predict_proba(X).sum(axis=1), 1)
    assert estimator.score(X, y) > max(y.mean(), 1 - y.mean())


@pytest.mark.parametrize("labels", ["ab", "aab", "aaaaaaab", "abcabc", "aaaabbbbc"])
def test_very_few_rows_give_a_model(labels):
    table = pd.DataFrame({"x": np.sqrt(np.arange(len(labels))) + 0.5, "y": list(labels)})
    assert_allclose(auto(table).predict_proba(table).sum(axis=1), 1)


def test_a_member_that_fails_is_left_out():
    random = np.random.default_rng(0)
    table = pd.DataFrame({"x": random.normal(size=9000), "y": np.arange(9000) % 30})
    table["x"] += table.y
    # The trees' scores for all folds pass this budget.
    model = auto(table, memory="4M", categorical="y", set={"effort": "quick"})
    assert "left out boosting" in str(model.warnings)
    assert sorted(weights(model)) == ["adaptive-svm", "logistic"]


def test_a_checkpoint_spares_the_validations_and_changes_nothing(tmp_path):
    data = saved(smooth_and_sharp(300, seed=0), tmp_path / "a.csv")
    flags = ["train", data, "--model", "auto", "--checkpoint", tmp_path / "c"]
    first = as_json(*flags, "--out", tmp_path / "1")
    lines = (tmp_path / "c").read_text().splitlines(keepends=True)
    (tmp_path / "c").write_text("".join(lines[:3]) + lines[3][:50])
    second = as_json(*flags, "--out", tmp_path / "2")
    third = as_json(*flags, "--out", tmp_path / "3")
    resumed = [sum("resumed" in one for one in run["members"]) for run in (first, second, third)]
    assert resumed == [0, 2, len(first["members"])]
    assert len({(tmp_path / name).read_bytes() for name in "123"}) == 1


def test_time_limits():
    table = smooth_and_sharp(400, seed=0)
    unlimited = auto(table).predict_proba(table)
    assert_array_equal(auto(table, time_limit=3600).predict_proba(table), unlimited)
    assert list(weights(auto(table, set={"max_seconds": 0}))) == ["logistic"]


def test_compare_takes_it_and_a_beaten_svm_points_to_it(tmp_path):
    table = customers(400)
    names = [
        model["name"] for model in widest.compare(table, "churn", models=["auto", "tree"]).models
    ]
    assert sorted(names) == ["auto", "tree"]
    data, out = saved(table, tmp_path / "a.csv"), tmp_path / "m"
    text = run("train", data, "--set", "gamma=50", "--set=C=1", "--out", out).stdout
    assert text.splitlines()[-1].endswith(f"widest train {data} --out {out} --model auto")


def test_new_sparse_rows_get_the_probabilities_that_validation_promised():
    X = scipy.sparse.random(2300, 3000, density=0.01, format="csr", random_state=0)
    y = np.asarray(X[:, :600].sum(axis=1) > 3).ravel()
    model = widest.train(X[:300], y[:300], model="auto", evaluate="none")
    assert model.predict_proba(X[300:])[:, 1].mean() == pytest.approx(y[300:].mean(), abs=0.12)
