"""Nearest neighbours, against scikit-learn and SciPy."""

import pickle

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from scipy.spatial.distance import cdist
from sklearn import model_selection, neighbors

import widest
from widest import KNeighborsClassifier

SPREAD = np.cov(np.random.RandomState(0).normal(size=(4, 9)))


@pytest.mark.parametrize("weights", ["uniform", "distance"])
@pytest.mark.parametrize(
    "metric",
    [
        {},
        {"p": 1},
        {"metric": "cosine"},
        {"metric": "mahalanobis", "metric_params": {"VI": SPREAD}},
        {"metric": "mahalanobis", "metric_params": {"V": SPREAD}, "algorithm": "ball_tree"},
    ],
)
def test_without_ties_it_equals_scikit_learn(metric, weights, blobs):
    X, y = blobs(rows=160, classes=3, columns=4)
    ours, theirs = (
        kind(6, weights=weights, **metric).fit(X[:120], y[:120])
        for kind in (KNeighborsClassifier, neighbors.KNeighborsClassifier)
    )
    np.testing.assert_allclose(ours.predict_proba(X[120:]), theirs.predict_proba(X[120:]))
    np.testing.assert_array_equal(ours.predict(X[120:]), theirs.predict(X[120:]))
    for rows in (X[120:], None):
        for own, right in zip(ours.kneighbors(rows, 3), theirs.kneighbors(rows, 3), strict=True):
            np.testing.assert_allclose(own, right)
        graphs = [each.kneighbors_graph(rows, mode="distance") for each in (ours, theirs)]
        np.testing.assert_allclose(graphs[0].toarray(), graphs[1].toarray())
    assert ours.effective_metric_ == theirs.effective_metric_


@pytest.mark.parametrize("metric", ["euclidean", "cityblock", "cosine"])
@pytest.mark.parametrize("container", [np.asarray, scipy.sparse.csr_array])
def test_single_precision_rows_get_double_precision_distances(metric, container):
    X = (100 + np.random.RandomState(0).normal(size=(300, 40))).astype(np.float32)
    model = KNeighborsClassifier(metric=metric).fit(container(X[20:]), np.arange(280) % 2)
    right = np.sort(cdist(X[:20], X[20:], metric), axis=1)[:, :5]
    np.testing.assert_allclose(model.kneighbors(X[:20].astype(float))[0], right, rtol=1e-9)


def test_a_learned_matrix_survives_a_pickle(blobs):
    X, y = blobs(rows=90, classes=3, columns=4)
    model = pickle.loads(pickle.dumps(KNeighborsClassifier(metric="mahalanobis").fit(X, y)))
    np.testing.assert_allclose(model.metric_matrix_, np.linalg.inv(np.cov(X.T, bias=True)))
    assert not hasattr(KNeighborsClassifier().fit(X, y), "metric_matrix_")


def test_rows_of_no_weight_keep_the_others_positions():
    model = KNeighborsClassifier(1).fit([[9], [0], [1], [3]], [0, 0, 1, 1], [0, 1, 1, 1])
    assert model.kneighbors([[8]], 2, return_distance=False).tolist() == [[3, 2]]
    assert model.kneighbors_graph([[8]]).toarray().tolist() == [[0, 0, 0, 1]]


@pytest.mark.parametrize("folds", [4, model_selection.LeaveOneOut()])
def test_a_search_equals_scikit_learns(folds, blobs):
    X, y = blobs(rows=36, classes=3, columns=4)
    grid = {"n_neighbors": [1, 4, 9], "weights": ["uniform", "distance"]}
    ours = widest.GridSearchCV(KNeighborsClassifier(), grid, cv=folds).fit(X, y)
    theirs = model_selection.GridSearchCV(neighbors.KNeighborsClassifier(), grid, cv=folds)
    right = theirs.fit(X, y).cv_results_["mean_test_score"]
    np.testing.assert_allclose(ours.cv_results_["mean_test_score"], right)


def test_a_fold_that_lacks_a_class_keeps_its_column():
    X, y = np.array([[0.0], [1], [4], [5], [8], [9]]), [0, 0, 1, 1, 2, 2]
    model, folds = KNeighborsClassifier(1), model_selection.KFold(3)
    with pytest.warns(RuntimeWarning, match="lack a class"):
        shares = widest.cross_val_predict(model, X, y, cv=folds, method="predict_proba")
    np.testing.assert_array_equal(shares, np.eye(3)[[1, 1, 0, 2, 1, 1]])


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"p": 3}, "p cannot be 3"),
        ({"n_neighbors": 2.5}, "n_neighbors"),
        ({"metric": "chebyshev"}, "metric"),
        ({"weights": np.exp}, "weights"),
        ({"metric_params": {"VI": np.eye(2)}}, "mahalanobis"),
        ({"metric": "mahalanobis", "metric_params": {"VI": np.ones((1, 4))}}, "square"),
        ({"metric": "mahalanobis", "metric_params": {"VI": -np.eye(2)}}, "semidefinite"),
    ],
)
def test_bad_settings_are_named(settings, cause):
    with pytest.raises(ValueError, match=cause):
        KNeighborsClassifier(**settings).fit(np.eye(2), [0, 1])


def test_a_table_model_names_rows_as_the_training_table_has_them(tmp_path):
    frame = pd.DataFrame({"x": [0.5, 1.5, 2.5, 4.5, 8.5, 9.5]})
    frame["y"] = ["a", None, None, "a", "b", "b"]
    options = {"scale": "none", "evaluate": "none", "quiet": True}
    fixed = {"n_neighbors": 3, "weights": "uniform", "metric": "euclidean"}
    widest.train(frame, "y", model="knn", set=fixed, **options).save(tmp_path / "knn.widest")
    found = widest.load(tmp_path / "knn.widest").neighbors(pd.DataFrame({"x": [4.75]}))
    assert {name: each.tolist() for name, each in found.items()} == {
        "row": [[3, 4, 0]],
        "class": [["a", "b", "a"]],
        "distance": [[0.25, 3.75, 4.25]],
    }
    with pytest.raises(ValueError, match="only a knn model"):
        widest.train(frame, "y", model="logistic", **options).neighbors(frame)
