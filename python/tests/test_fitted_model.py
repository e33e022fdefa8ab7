"""A model from `train` or `load` in scikit-learn's tools, and on rows given as dicts."""

import pickle

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
import sklearn.linear_model
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone, is_classifier
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import VotingClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.inspection import partial_dependence, permutation_importance
from sklearn.metrics import get_scorer, log_loss, roc_auc_score
from sklearn.model_selection import FixedThresholdClassifier, cross_val_score
from sklearn.utils.validation import check_is_fitted

import widest

QUICK = {"set": {"C": 1}, "evaluate": "none", "quiet": True}


@pytest.fixture(scope="module")
def table():
    """The label follows `age` and `city`, and not `noise`."""
    random = np.random.default_rng(0)
    X = pd.DataFrame(
        {
            "age": random.normal(40, 10, 300),
            "city": pd.Categorical(random.choice(["Oslo", "Bergen", "Bodø"], 300)),
            "noise": random.normal(size=300),
            "visits": random.integers(0, 30, 300),
            "member": random.random(300) < 0.5,
            "code": random.choice(["007", "07", "12"], 300),
            "joined": pd.Timestamp("2020-01-01") + pd.to_timedelta(random.random(300) * 900, "D"),
        }
    )
    signal = (X["age"] - 40) / 5 + 3 * (X["city"] == "Oslo") - 1 + random.logistic(size=300)
    return X, pd.Series(np.where(signal > 0, "yes", "no"), name="bought")


@pytest.fixture(scope="module", params=["train", "load"])
def model(request, table, tmp_path_factory):
    trained = widest.train(*table, model="logistic", **QUICK)
    if request.param == "train":
        return trained
    path = tmp_path_factory.mktemp("model") / "model.widest"
    trained.save(path)
    return widest.load(path)


@pytest.fixture(scope="module")
def without_probabilities(table):
    return widest.train(*table, model="linear-svm", **QUICK)


def test_it_is_a_fitted_classifier(model, table):
    X, y = table
    check_is_fitted(model)
    assert is_classifier(model)
    assert model.classes_.tolist() == ["no", "yes"]
    assert model.feature_names_in_.tolist() == list(X) and model.n_features_in_ == X.shape[1]
    right, weights = model.predict(X) == y, np.arange(len(y))
    assert model.score(X, y) == right.mean()
    assert_allclose(model.score(X, y, sample_weight=weights), np.average(right, weights=weights))


def test_weights_and_groups_are_no_features_but_ignored_columns_are(table):
    X, y = table
    frame = X.assign(bought=y, weight=2.0, shop=np.arange(len(y)) % 20)
    roles = {"weight": "weight", "group": "shop", "ignore": "noise"}
    model = widest.train(frame, "bought", model="logistic", **roles, **QUICK)
    assert model.feature_names_in_.tolist() == list(X)


@pytest.mark.parametrize("container", [np.asarray, scipy.sparse.csr_array])
def test_columns_without_names_have_a_number_only(container, blobs):
    X, y = blobs()
    model = widest.train(container(X), y, model="logistic", **QUICK)
    assert model.n_features_in_ == 4 and not hasattr(model, "feature_names_in_")
    assert get_scorer("roc_auc")(model, container(X), y) > 0.6


def test_scorers_agree_with_their_metrics(model, table):
    X, y = table
    shares = model.predict_proba(X)
    assert_allclose(get_scorer("roc_auc")(model, X, y), roc_auc_score(y, shares[:, 1]))
    assert_allclose(get_scorer("neg_log_loss")(model, X, y), -log_loss(y, shares))
    assert get_scorer("accuracy")(model, X, y) == model.score(X, y)


def test_permutation_importance_finds_the_columns_that_matter(model, table):
    found = permutation_importance(model, *table, n_repeats=2, random_state=0).importances_mean
    assert set(model.feature_names_in_[found.argsort()[-2:]]) == {"age", "city"}


@pytest.mark.parametrize("column", ["age", "city"])
def test_partial_dependence_is_the_mean_probability(model, table, column):
    X, _ = table
    found = partial_dependence(model, X, [column], categorical_features=["city"], grid_resolution=3)
    each = [model.predict_proba(X.assign(**{column: value})) for value in found.grid_values[0]]
    assert_allclose(found.average[0], np.mean(each, axis=1)[:, 1])


def test_tools_fall_back_on_scores_without_probabilities(without_probabilities, table):
    model, (X, y) = without_probabilities, table
    assert not hasattr(model, "predict_proba")
    with pytest.raises(ValueError, match="no probabilities: use decision_function"):
        model.predict_proba(X)
    assert (np.diff(partial_dependence(model, X, ["age"], grid_resolution=3).average) > 0).all()
    calibrated = CalibratedClassifierCV(FrozenEstimator(model)).fit(X, y)
    assert roc_auc_score(y, calibrated.predict_proba(X)[:, 1]) > 0.8


@pytest.mark.parametrize("probability", [False, True])
def test_an_svm_has_probabilities_as_it_was_told(probability, blobs):
    settings = {"C": 1, "gamma": 0.2, "probability": probability}
    model = widest.train(*blobs(), set=settings, evaluate="none", quiet=True)
    assert hasattr(pickle.loads(pickle.dumps(model)), "predict_proba") == probability


def test_frozen_it_serves_in_other_estimators(model, table):
    X, y = table
    frozen, shares = FrozenEstimator(model), model.predict_proba(X)
    assert_array_equal(clone(frozen).fit(X, y).predict(X), model.predict(X))
    calibrated = CalibratedClassifierCV(frozen).fit(X, y)
    assert_allclose(calibrated.predict_proba(X), shares, atol=0.1)
    voting = VotingClassifier([("one", frozen), ("other", frozen)], voting="soft").fit(X, y)
    assert_array_equal(voting.predict(X), model.classes_[shares.argmax(axis=1)])
    strict = FixedThresholdClassifier(frozen, threshold=0.9).fit(X, y)
    assert_array_equal(strict.predict(X) == "yes", shares[:, 1] >= 0.9)


def test_cross_validation_cannot_test_it_on_its_own_training_rows(model, table):
    with pytest.raises(TypeError, match=r"TableClassifier.*FrozenEstimator"):
        cross_val_score(model, *table, error_score="raise")
    with pytest.raises(TypeError, match="a model is a name or a scikit-learn classifier"):
        widest.compare(*table, models=[model])


@pytest.mark.parametrize("method", ["predict", "predict_proba", "decision_function"])
def test_dicts_get_the_answers_of_a_frame(model, table, method):
    X, answer = table[0][:12], getattr(model, method)
    rows = X.to_dict("records")
    assert_array_equal(answer(rows), answer(X))
    for at, row in enumerate(rows):
        assert_array_equal(answer(row), answer(X[at : at + 1]))
        assert_array_equal(answer([row]), answer(X[at : at + 1]))
        # This one has NumPy's scalars.
        assert_array_equal(answer({name: X[name].iloc[at] for name in X}), answer(X[at : at + 1]))


@pytest.mark.parametrize("blank", [None, np.nan, pd.NA])
@pytest.mark.parametrize("column", ["age", "city", "visits", "member", "code", "joined"])
def test_none_and_nan_are_blanks(model, table, column, blank):
    X = table[0][:2].copy()
    rows = X.to_dict("records")
    rows[0][column] = blank
    X[column] = X[column].convert_dtypes().where([False, True])
    expected = model.predict_proba(X, quiet=True)
    assert_allclose(model.predict_proba(rows, quiet=True), expected, rtol=1e-12)
    assert_allclose(model.predict_proba(rows[0], quiet=True), expected[:1], rtol=1e-12)


def test_a_dict_that_lacks_a_column_is_told_which(model, table):
    row = table[0][:1].drop(columns="age").to_dict("records")[0]
    with pytest.raises(ValueError, match="age"):
        model.predict(row)


@pytest.mark.filterwarnings("ignore:.*count as different")
def test_the_estimator_and_clusters_take_a_dict_too(table):
    X, y = table
    estimator = widest.TableClassifier("logistic", set={"C": 1}).fit(X, y)
    for model in estimator, widest.cluster(X, clusters=2, quiet=True):
        assert_array_equal(model.predict(X[:1].to_dict("records")[0]), model.predict(X[:1]))


@pytest.mark.parametrize("container", [list, np.array, pd.Series])
def test_a_list_of_texts_is_told_to_become_a_column(container):
    texts = [f"{word} film {at} of the year" for at in range(20) for word in ("good", "bad")]
    labels = ["up", "down"] * 20
    with pytest.raises(ValueError, match=r"\{'text': texts\}"):
        widest.train(container(texts), labels)
    model = widest.train({"text": container(texts)}, labels, text="text", model="logistic", **QUICK)
    assert model.predict({"text": "a good film"}).tolist() == ["up"]


@pytest.mark.parametrize("foreign", [sklearn.linear_model.LogisticRegression(), widest.SVC])
def test_an_estimator_as_the_model_is_sent_to_compare(foreign, table):
    with pytest.raises(TypeError, match=r"widest\.compare\(data, target, models=\[estimator\]\)"):
        widest.train(*table, model=foreign)
    with pytest.raises(TypeError, match="model takes a name"):
        widest.TableClassifier(foreign).fit(*table)
