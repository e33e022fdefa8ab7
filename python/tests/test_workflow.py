"""`train`, `load`, `compare` and `TableClassifier`."""

import json
import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import widest

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
QUICK = {"set": {"C": [1, 8], "gamma": 0.1}, "folds": 3}


@pytest.fixture(scope="module")
def frame(penguins):
    return pd.read_csv(penguins)


@pytest.fixture(scope="module")
def model(frame):
    return widest.train(frame, target="species", **QUICK)


def command(*arguments):
    line = [sys.executable, "-m", "widest", *map(str, arguments)]
    return subprocess.run(line, capture_output=True, text=True, check=True).stdout


def test_python_and_the_command_share_results_and_files(model, frame, penguins, tmp_path):
    flags = ["--target=species", "--set=C=1,8", "--set=gamma=0.1", "--folds=3", "--json"]
    printed = json.loads(command("train", penguins, *flags, "--out", tmp_path / "theirs.widest"))
    assert (printed["best"], printed["evaluation"]) == (model.best, model.evaluation)
    theirs = widest.load(tmp_path / "theirs.widest")
    assert_array_equal(theirs.predict_proba(frame), model.predict_proba(frame))
    model.save(tmp_path / "ours.widest")
    predicted = command("predict", tmp_path / "ours.widest", penguins).split()
    assert predicted == ["predicted", *model.predict(frame)]


@pytest.mark.parametrize(
    "read",
    [
        lambda path: path,
        lambda path: pl.read_csv(path, null_values="NA"),
        lambda path: pl.scan_csv(path, null_values="NA"),
        lambda path: pd.read_csv(path).convert_dtypes(),
        lambda path: pd.read_csv(path).astype(object),
        lambda path: pd.read_csv(path, dtype={"island": "category", "sex": "category"}),
        lambda path: pd.read_csv(path).to_dict("list"),
        lambda path: pd.read_csv(path).to_dict("records"),
    ],
    ids=["path", "polars", "lazy", "nullable", "objects", "categories", "dict", "records"],
)
def test_every_kind_of_table_gives_the_same_model(read, model, frame, penguins):
    other = widest.train(read(penguins), "species", **QUICK)
    assert other.evaluation == model.evaluation
    assert_array_equal(other.predict_proba(frame), model.predict_proba(read(penguins)))


@pytest.mark.parametrize("layout", [np.asarray, scipy.sparse.csr_array, pd.DataFrame])
@pytest.mark.parametrize("labels", [[False, True], [3, 2**60 + 1], [0.2, 0.7], ["a", "b"]], ids=str)
def test_labels_may_come_apart_and_return_as_they_went_in(layout, labels, blobs):
    X, y = blobs(60)
    X, y = X + 9 * y[:, None], np.array(labels)[y]
    trained = widest.train(layout(X[:40]), y[:40], test=(layout(X[40:]), y[40:]), **QUICK)
    assert [(v, type(v)) for v in trained.classes_.tolist()] == [(v, type(v)) for v in labels]
    assert_array_equal(trained.predict(layout(X)), y)
    assert trained.evaluate(layout(X), y).evaluation["metrics"]["accuracy"]["value"] == 1


@pytest.mark.parametrize("target", [1, -3])
@pytest.mark.parametrize("names", [None, list("abcd")])
def test_column_numbers_count_from_zero(target, names, blobs):
    X, y = blobs(40, columns=3)
    data = np.insert(X, 1, y + 7, axis=1)
    data = data if names is None else pd.DataFrame(data, columns=names)
    trained = widest.train(data, target, ignore=0, evaluate="none", **QUICK)
    assert trained.classes_.tolist() == [7, 8]
    kinds = [column["kind"] for column in trained.to_dict()["columns"]]
    assert kinds == ["dropped", "target", "number", "number"]


def test_columns_are_matched_by_name(model, frame):
    assert_array_equal(model.predict(frame.iloc[:, :0:-1]), model.predict(frame))
    with pytest.warns(UserWarning, match="Atlantis"):
        model.predict(frame.assign(island="Atlantis"))
    with pytest.raises(ValueError, match="Atlantis"):
        model.predict(frame.assign(island="Atlantis"), strict=True)
    with pytest.raises(ValueError, match="island"):
        model.predict(frame.drop(columns="island"))


def test_held_out_predictions_give_the_estimate(model, frame):
    held_out = pd.DataFrame(model.held_out)
    assert_array_equal(held_out.truth, frame.species[held_out.row])
    accuracy = (held_out.truth == held_out.predicted).mean()
    assert accuracy == pytest.approx(model.evaluation["metrics"]["accuracy"]["value"], abs=1e-3)


@pytest.mark.parametrize(
    ("options", "splits"),
    [
        ({"evaluate": "holdout", "repeats": 2, "test_size": 0.3, "stratify": False}, 2),
        ({"evaluate": "cv", "folds": 4, "repeats": 2}, 8),
        ({"evaluate": "loo"}, 43),
        ({"evaluate": "loo", "group": "year"}, 3),
        ({"evaluate": "bootstrap", "repeats": 6}, 6),
        ({"evaluate": "5x2"}, 10),
    ],
    ids=str,
)
def test_every_resampling_method(options, splits, frame):
    trained = widest.train(frame[::8], "species", model="svm:C=1:gamma=0.1", **options)
    assert trained.evaluation["splits"] == splits


def test_held_out_predictions_can_be_scored(frame, tmp_path):
    path = tmp_path / "held-out.csv"
    trained = widest.train(frame, "species", held_out=path, evaluate="holdout", **QUICK)
    for data in (path, trained.held_out):
        card = widest.score(data, truth="truth", predicted="predicted", score="p")
        for metric in ("accuracy", "log_loss"):
            found, expected = (r.evaluation["metrics"][metric]["value"] for r in (card, trained))
            assert found == pytest.approx(expected)


def test_costs_and_thresholds_are_kept_and_obeyed(frame):
    trained = widest.train(frame, "sex", cost={"female": 5}, positive="female", **QUICK)
    female = trained.predict_proba(frame)[:, 0]
    stored = trained.to_dict()["rule"]["threshold"]
    assert stored < 0.5
    for copy in (trained, pickle.loads(pickle.dumps(trained))):
        assert_array_equal(copy.predict(frame) == "female", female >= stored)
    assert_array_equal(trained.predict(frame, threshold=0.9) == "female", female >= 0.9)


def test_reports(model, frame, tmp_path):
    assert model.report(tmp_path / "report.html", plots=tmp_path / "plots") is model
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "widest.train(data, target=" in page
    assert "<svg" in page
    assert any((tmp_path / "plots").glob("*.svg"))
    renamed = frame.replace({"Adelie": "<script>"})
    shown = widest.train(renamed, "species", **QUICK)._repr_html_()
    assert "&lt;script&gt;" in shown
    assert "<script>" not in shown
    assert "<svg" in pickle.loads(pickle.dumps(model))._repr_html_()


@pytest.mark.parametrize(
    ("options", "error", "words"),
    [
        ({"target": "kind"}, ValueError, "no column 'kind'"),
        ({"C": 1}, TypeError, "goes in set="),
        ({"set": {"c": 1}}, ValueError, "unknown parameter 'c'"),
        ({"model": "svn"}, ValueError, "unknown model"),
        ({"folds": -1}, ValueError, "folds"),
        ({"cost": 5}, TypeError, "cost maps"),
        ({"weight": [1] * 344}, TypeError, "names a column"),
        ({"memory": "much"}, ValueError, "memory"),
        ({"out": "no/such/folder/model.widest"}, FileNotFoundError, "folder"),
    ],
)
def test_bad_options_are_named(options, error, words, frame):
    with pytest.raises(error, match=words):
        widest.train(frame, **{"target": "species"} | options)


def test_bad_files(penguins, tmp_path):
    with pytest.raises(ValueError, match="not a usable widest model"):
        widest.load(penguins)
    with pytest.raises(FileNotFoundError):
        widest.load(tmp_path / "absent")
    data = tmp_path / "data.csv"
    data.write_bytes(penguins.read_bytes())
    with pytest.raises(ValueError, match="overwrite"):
        widest.train(data, "species", out=data)


def test_an_outside_estimator_meets_the_same_splits_and_features(frame):
    models = {"ours": "logistic:C=1:tol=1e-10", "theirs": LogisticRegression(tol=1e-10)}
    result = widest.compare(frame, "sex", models=models, metric="log_loss", folds=3, repeats=1)
    first, second = (m["evaluation"]["metrics"]["log_loss"]["value"] for m in result.models)
    assert first == pytest.approx(second, rel=1e-5)


class Broken(GaussianNB):
    def fit(self, X, y):
        raise RuntimeError("out of order")


def test_a_comparison_ranks_tests_and_refits(frame, tmp_path):
    models = [Broken(), DummyClassifier(), "svm:C=1:gamma=0.1"]
    result = widest.compare(frame, "species", models=models, report=tmp_path / "report.html")
    assert [m["name"] for m in result.models] == ["svm:C=1:gamma=0.1", "DummyClassifier", "Broken"]
    assert "out of order" in result.models[2]["error"]
    assert result.significant
    assert result.verdict in " ".join(repr(result).split())
    alone = widest.train(frame, "species", model=models[2], evaluate="none")
    assert_array_equal(result.best.predict(frame), alone.predict(frame))
    assert "DummyClassifier" in (tmp_path / "report.html").read_text(encoding="utf-8")


@pytest.mark.parametrize("library", [pd, pl])
def test_an_estimator_that_picks_columns_gets_the_raw_frame(library):
    by_sex = make_pipeline(make_column_transformer((OneHotEncoder(), ["sex"])), GaussianNB())
    known = library.DataFrame(
        {"sex": ["f", "m", "m", "f"] * 10, "label": ["x", "y", None, "x"] * 10, "n": range(40)}
    )
    result = widest.compare(
        known[:28], "label", test=known[28:], models=[DummyClassifier(), by_sex]
    )
    assert result.models[0]["evaluation"]["metrics"]["accuracy"]["value"] == 1
    assert result.best.predict(known[:2]).tolist() == ["x", "y"]


def test_an_outside_winner_predicts_from_raw_frames(frame):
    result = widest.compare(frame, "species", models=[DummyClassifier(), RidgeClassifier()])
    assert result.best.name == "RidgeClassifier"
    assert (result.best.predict(frame) == frame.species).mean() == pytest.approx(
        result.models[0]["evaluation"]["metrics"]["accuracy"]["value"], abs=0.02
    )


class Interrupted(GaussianNB):
    def fit(self, X, y):
        raise KeyboardInterrupt


def test_ctrl_c_in_an_outside_estimator_ends_the_comparison(frame):
    with pytest.raises(KeyboardInterrupt):
        widest.compare(frame, "species", models=[Interrupted(), "logistic"])


def test_the_table_classifier_is_train_as_an_estimator(model, frame):
    X, y = frame.drop(columns="species"), frame.species
    fitted = pickle.loads(pickle.dumps(clone(widest.TableClassifier(**QUICK)).fit(X, y)))
    assert fitted.best_params_ == model.best
    assert_array_equal(fitted.predict_proba(X), model.predict_proba(X))
    assert_array_equal(fitted.predict(X.to_numpy()), model.predict(X))
    assert (
        len(cross_val_score(fitted, X, y, cv=2, scoring="neg_log_loss", error_score="raise")) == 2
    )
    search = GridSearchCV(widest.TableClassifier(set={"C": 1}), {"model": ["logistic"]}, cv=2)
    assert search.fit(X, y).predict(X).shape == y.shape
    assert not hasattr(widest.TableClassifier("perceptron"), "predict_proba")


def test_the_table_classifier_sorts_classes_as_scikit_learn_does(blobs):
    X, y = blobs(60)
    X, labels = X + 9 * y[:, None], np.array(["9", "10"])[y]
    fitted = widest.TableClassifier(**QUICK).fit(X, labels, np.ones(60), groups=np.arange(60) // 2)
    assert fitted.classes_.tolist() == ["10", "9"]
    assert_array_equal(fitted.predict(X), labels)
    assert_array_equal(fitted.decision_function(X) > 0, labels == "9")
    assert_allclose(fitted.predict_proba(X)[:, 1].round(), labels == "9")


def test_an_outside_winner_predicts_by_the_rule_that_it_was_measured_under(blobs):
    X, y = blobs(400, classes=8)
    y = y == 0
    models = ["tree:max_depth=1:ccp_alpha=1", LogisticRegression()]
    found = widest.compare(
        X[:200], y[:200], models=models, metric="balanced_accuracy", evaluate="holdout", quiet=True
    )
    chances, said = found.best.predict_proba(X)[:, 1], found.best.predict(X)
    assert chances[~said].max() < chances[said].min() < 0.4


def test_the_twin_of_a_balanced_margin_gives_the_same_labels(blobs):
    X, y = blobs(400, classes=8)
    settings = {"C": 1, "gamma": 0.1, "class_weight": "balanced_margin"}
    model = widest.train(X, y == 0, set=settings, evaluate="none", quiet=True)
    assert_array_equal(model.to_sklearn().predict(X), model.predict(X))
