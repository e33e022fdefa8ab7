"""Boosted trees, against scikit-learn's where the bins coincide."""

import inspect

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import ensemble, model_selection
from sklearn.metrics import log_loss

import widest
from widest import HistGradientBoostingClassifier as Boosting


def table(classes=2, rows=700, seed=0):
    """Few distinct values, so that each has a bin. Column 0 has blanks, and 4 has categories."""
    random = np.random.default_rng(seed)
    X = random.integers(0, 30, (rows, 5)).astype(float)
    X[:, 4] %= 7
    signal = X[:, 0] - X[:, 1] + X[:, 2] * (X[:, 3] > 15) + 9 * (X[:, 4] % 3)
    signal += random.normal(0, 8, rows)
    X[random.random(rows) < 0.1, 0] = np.nan
    y = np.searchsorted(np.quantile(signal, np.arange(1, classes) / classes), signal)
    return X, y, random.uniform(0.5, 2, rows)


@pytest.mark.parametrize(
    ("classes", "settings"),
    [
        (2, {}),
        (3, {}),
        (2, {"max_depth": 3, "l2_regularization": 2.0, "learning_rate": 0.4}),
        (3, {"max_leaf_nodes": None, "min_samples_leaf": 45, "class_weight": "balanced"}),
        (2, {"categorical_features": [4]}),
        (3, {"categorical_features": [4], "max_leaf_nodes": 8}),
        (2, {"interaction_cst": [[0, 1], [1, 2]], "max_leaf_nodes": 8}),
        (2, {"interaction_cst": "pairwise", "max_leaf_nodes": 8}),
        (2, {"monotonic_cst": [0, -1, 1, 0, 0], "max_leaf_nodes": 3}),
    ],
)
def test_scores_are_scikit_learns(classes, settings):
    X, y, weights = table(classes)
    weights = None if "class_weight" in settings else weights
    ours = Boosting(max_iter=10, **settings).fit(X, y, weights)
    theirs = ensemble.HistGradientBoostingClassifier(max_iter=10, **settings).fit(X, y, weights)
    assert_allclose(ours.decision_function(X), theirs.decision_function(X), atol=1e-5)
    for name in ("n_iter_", "n_trees_per_iteration_", "do_early_stopping_", "is_categorical_"):
        assert_array_equal(getattr(ours, name), getattr(theirs, name))
    for method in ("staged_decision_function", "staged_predict_proba", "staged_predict"):
        stages = [list(getattr(model, method)(X)) for model in (ours, theirs)]
        assert_allclose(*stages, atol=1e-5)


def test_the_parameters_and_defaults_are_scikit_learns():
    theirs = inspect.signature(ensemble.HistGradientBoostingClassifier).parameters
    assert {
        name: p.default for name, p in theirs.items()
    }.items() <= Boosting().get_params().items()


@pytest.mark.parametrize("scoring", ["loss", "roc_auc", None])
@pytest.mark.parametrize("kind", [np.asarray, scipy.sparse.csr_array])
def test_early_stopping_on_given_rows_is_scikit_learns(scoring, kind):
    (X, y, weights), (X_val, y_val, _) = table(), table(rows=200, seed=1)
    X, X_val = np.nan_to_num(X), np.nan_to_num(X_val)
    settings = {"early_stopping": True, "n_iter_no_change": 3, "max_depth": 2, "scoring": scoring}
    settings["learning_rate"] = 0.5
    ours = Boosting(**settings).fit(kind(X), y, weights, X_val=kind(X_val), y_val=y_val)
    theirs = ensemble.HistGradientBoostingClassifier(**settings)
    theirs.fit(X, y, weights, X_val=X_val, y_val=y_val)
    assert ours.n_iter_ == theirs.n_iter_ < 100
    assert_allclose(ours.validation_score_, theirs.validation_score_, atol=1e-4)
    assert_allclose(ours.train_score_, theirs.train_score_, atol=1e-4)


@pytest.mark.parametrize("scoring", ["loss", "neg_log_loss"])
def test_early_stopping_keeps_groups_together(scoring):
    groups = np.arange(1500) // 10
    X, y = np.random.default_rng(0).random((150, 3))[groups], groups % 2
    model = Boosting(max_iter=40, early_stopping=True, scoring=scoring, random_state=0)
    assert model.fit(X, y).validation_score_[-1] > -0.3
    assert model.fit(X, y, groups=[f"g{group}" for group in groups]).validation_score_[-1] < -0.6


def test_without_held_out_rows_the_training_loss_is_watched():
    X, y, _ = table(3)
    model = Boosting(early_stopping=True, validation_fraction=None, tol=0.2).fit(X, y)
    assert model.n_iter_ < 100 and model.validation_score_.size == 0
    assert_allclose(-model.train_score_[-1], log_loss(y, model.predict_proba(X)), rtol=1e-5)


def test_a_warm_start_continues_the_fit():
    X, y, _ = table(3)
    settings = {"max_features": 0.5, "subsample": 0.8, "random_state": 0}
    cold = Boosting(max_iter=12, **settings).fit(X, y)
    warm = Boosting(max_iter=5, warm_start=True, **settings).fit(X, y)
    warm.set_params(max_iter=12).fit(X, y)
    assert_allclose(warm.decision_function(X), cold.decision_function(X), atol=1e-5)
    assert_allclose(warm.feature_importances_, cold.feature_importances_, atol=1e-5)
    with pytest.raises(ValueError, match="max_iter=3 must be larger"):
        warm.set_params(max_iter=3).fit(X, y)
    with pytest.raises(ValueError, match="same classes"):
        warm.set_params(max_iter=20).fit(X, y + 1)
    assert warm.n_iter_ == 12 and warm.classes_.tolist() == [0, 1, 2]


def test_a_frame_has_constraints_by_name_and_an_unknown_category_is_a_blank():
    X, y, _ = table()
    frame = pd.DataFrame(X, columns=list("abcde")).assign(e=[f"kind {x}" for x in X[:, 4]])
    named = Boosting(max_iter=20, monotonic_cst={"b": -1}).fit(frame, y)
    listed = Boosting(max_iter=20, monotonic_cst=[0, -1, 0, 0, 0]).fit(frame, y)
    assert_array_equal(named.predict_proba(frame), listed.predict_proba(frame))
    unknown, blank = (named.predict_proba(frame.assign(e=value)) for value in ("new", None))
    assert_array_equal(unknown, blank)


@pytest.mark.parametrize("levels", [np.arange(7), 2.5 * np.arange(7) - 3])
def test_categories_mean_the_same_in_any_container(levels):
    X, y, _ = table()
    X[:, 4] = levels[X[:, 4].astype(int)]
    X[::9, 4] = np.nan
    new = X.copy()
    new[::5, 4] = np.resize([99, 0.25, -1], 140)

    def frame(rows):
        return pd.DataFrame(rows).astype({4: "category"})

    model = Boosting(max_iter=10, categorical_features=[4])
    expected = model.fit(X.astype(object), y).predict_proba(new.astype(object))
    for kind in (np.asarray, np.float32, frame):
        assert_array_equal(model.fit(kind(X), y).predict_proba(kind(new)), expected)
        assert_array_equal(model.predict_proba(kind(new[:1])), expected[:1])


def test_a_search_over_the_rounds_equals_scikit_learns_search():
    X, y, _ = table(3, 200)
    grid = {"max_iter": [2, 9, 20], "max_leaf_nodes": [3, 6]}
    ours, theirs = (
        search(Boosting(random_state=0), grid, scoring="neg_log_loss", cv=3).fit(X, y).cv_results_
        for search in (widest.GridSearchCV, model_selection.GridSearchCV)
    )
    assert_allclose(ours["mean_test_score"], theirs["mean_test_score"], rtol=1e-12)


@pytest.mark.parametrize(
    "settings",
    [
        {"loss": "hinge"},
        {"learning_rate": 0},
        {"max_iter": 0},
        {"max_leaf_nodes": 1},
        {"max_features": 1.5},
        {"max_bins": 256},
        {"validation_fraction": 1.0},
        {"monotonic_cst": [0, 2, 0, 0, 0]},
        {"monotonic_cst": {"a": 1}},
        {"interaction_cst": [0, 1]},
        {"interaction_cst": [[-1]]},
        {"interaction_cst": [[5]]},
    ],
    ids=str,
)
def test_a_bad_parameter_is_named(settings):
    with pytest.raises(ValueError, match=next(iter(settings))):
        Boosting(**settings).fit(*table(rows=50))
