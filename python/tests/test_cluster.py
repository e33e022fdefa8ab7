"""k-means, mixtures and `widest.cluster`, against scikit-learn."""

import pickle

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import cluster, mixture
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import adjusted_rand_score, silhouette_score

import widest

KINDS = ["full", "tied", "diag", "spherical"]
MEASURES = ["bill_length_mm", "bill_depth_mm", "flipper_length_mm", "body_mass_g"]


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("settings", [{}, {"tol": 0}, {"tol": 0.05}, {"max_iter": 3}])
@pytest.mark.parametrize(("columns", "count"), [(2, 4), (40, 19)])
@pytest.mark.parametrize("container", [np.asarray, scipy.sparse.csr_array])
def test_k_means_equals_scikit_learns_from_the_same_start(
    settings, columns, count, container, blobs
):
    X, _ = blobs(rows=900, classes=3, columns=columns)
    settings, rows = settings | {"init": X[:count], "n_init": 1}, container(X)
    for weights in [None] if settings.get("tol") else [None, np.arange(900) % 3 + 0.5]:
        ours = widest.KMeans(count, **settings).fit(rows, sample_weight=weights)
        peer = cluster.KMeans(count, **settings).fit(rows, sample_weight=weights)
        assert_array_equal(ours.labels_, peer.labels_)
        assert_allclose(ours.cluster_centers_, peer.cluster_centers_, atol=1e-12)
        assert ours.inertia_ == pytest.approx(peer.inertia_, rel=1e-12)
        assert ours.n_iter_ == peer.n_iter_
        assert_allclose(ours.transform(rows[:9]), peer.transform(rows[:9]), atol=1e-6)
        assert ours.score(rows, None, weights) == pytest.approx(peer.score(rows, None, weights))


def test_empty_clusters_are_filled_as_scikit_learn_fills_them(blobs):
    X, _ = blobs(rows=300, classes=3)
    start = np.vstack([X[:3], np.full((1, 4), 1e3)])
    ours, peer = (own.KMeans(4, init=start, n_init=1).fit(X) for own in (widest, cluster))
    assert_array_equal(ours.labels_, peer.labels_)


def test_seeds_are_as_good_as_scikit_learns(blobs):
    X, _ = blobs(rows=600, classes=25, columns=12)
    ours, peer = (
        [own.KMeans(25, random_state=seed).fit(X).inertia_ for seed in range(20)]
        for own in (widest, cluster)
    )
    assert np.mean(ours) < np.mean(peer) + 3 * np.std(peer) * np.sqrt(2 / 20)


def start_of(kind, X, count):
    first = mixture.GaussianMixture(count, covariance_type=kind, max_iter=0, random_state=0).fit(X)
    factors = first.precisions_cholesky_
    precisions = factors @ factors.swapaxes(-1, -2) if kind in ("full", "tied") else factors**2
    start = {"weights_init": first.weights_, "means_init": first.means_}
    return start | {"precisions_init": precisions, "covariance_type": kind, "n_components": count}


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("settings", [{}, {"tol": 0, "max_iter": 6}])
@pytest.mark.parametrize("columns", [1, 3, 29])
@pytest.mark.parametrize("kind", KINDS)
def test_a_mixture_equals_scikit_learns_from_the_same_start(kind, columns, settings, blobs):
    X, _ = blobs(rows=700, classes=2, columns=columns)
    settings = settings | start_of(kind, X, 4)
    ours, peer = (own.GaussianMixture(**settings).fit(X) for own in (widest, mixture))
    assert (ours.n_iter_, ours.converged_) == (peer.n_iter_, peer.converged_)
    for name in ("weights", "means", "covariances", "precisions", "precisions_cholesky"):
        assert_allclose(getattr(ours, f"{name}_"), getattr(peer, f"{name}_"), atol=1e-9)
    assert_allclose(ours.lower_bounds_, peer.lower_bounds_, rtol=1e-12)
    for method in ("predict", "predict_proba", "score_samples", "score", "bic", "aic"):
        assert_allclose(getattr(ours, method)(X), getattr(peer, method)(X), atol=1e-9)


@pytest.mark.parametrize("kind", KINDS)
def test_a_mixtures_weights_are_repeats_and_its_samples_have_its_moments(kind, blobs):
    X, _ = blobs(rows=200, classes=2, columns=3)
    copies, settings = np.arange(200) % 3, start_of(kind, X, 2)
    ours = widest.GaussianMixture(**settings, random_state=0).fit(X, sample_weight=copies)
    peer = mixture.GaussianMixture(**settings).fit(X.repeat(copies, axis=0))
    assert_allclose(ours.covariances_, peer.covariances_, atol=1e-9)
    assert ours.describe()["bic"] == pytest.approx(peer.bic(X.repeat(copies, axis=0)))
    (rows, components), (others, _) = ours.sample(40_000), peer.sample(40_000)
    assert_allclose(rows[components == 1].mean(axis=0), ours.means_[1], atol=0.06)
    assert_allclose(np.cov(rows.T), np.cov(others.T), atol=0.15)


@pytest.mark.parametrize("how", ["kmeans", "k-means++", "random", "random_from_data"])
def test_a_warm_start_continues_from_any_first_start(how, blobs):
    X, _ = blobs(rows=300, classes=3)
    settings = {"n_components": 3, "tol": 0, "init_params": how, "random_state": 1}
    with pytest.warns(ConvergenceWarning, match="max_iter"):
        whole = widest.GaussianMixture(max_iter=6, **settings).fit(X)
        halves = widest.GaussianMixture(max_iter=3, warm_start=True, **settings).fit(X).fit(X)
    assert_allclose(halves.means_, whole.means_, atol=1e-9)


@pytest.mark.parametrize(
    ("estimator", "words"),
    [
        (widest.KMeans(2, init=np.zeros((3, 4))), "3 × 4"),
        (widest.KMeans(2, init=np.full((2, 4), np.nan)), "finite"),
        (widest.KMeans(2, init="far"), "init cannot be far"),
        (widest.KMeans(500), "only n_samples=120"),
        (widest.GaussianMixture(2, weights_init=[0.5, 0.6]), "add up to 1"),
        (widest.GaussianMixture(precisions_init=-np.eye(4)[None]), "positive definite"),
        (widest.GaussianMixture(precisions_init=np.ones(3)), "shape"),
    ],
)
def test_a_bad_start_is_refused(estimator, words, blobs):
    with pytest.raises(ValueError, match=words):
        estimator.fit(blobs()[0])


def test_a_search_scores_by_the_estimators_own_score(blobs):
    X, _ = blobs(rows=300, classes=2)
    model = widest.GaussianMixture(random_state=0)
    search = widest.GridSearchCV(model, {"n_components": [1, 2]}, cv=3).fit(10 * (X[:, :1] > 0) + X)
    assert search.best_params_ == {"n_components": 2}


@pytest.mark.parametrize("model", ["kmeans", "mixture"])
def test_a_table_is_clustered_in_its_own_units(model, penguins, tmp_path):
    frame = pd.read_csv(penguins).dropna()[["species", *MEASURES]]
    files = {name: tmp_path / name for name in ("out", "assignments", "report")}
    found = widest.cluster(frame, model=model, clusters=range(1, 7), target="species", **files)
    X = (frame[MEASURES] - frame[MEASURES].mean()) / frame[MEASURES].std(ddof=0)
    assert found.silhouette == pytest.approx(silhouette_score(X, found.labels_), abs=1e-5)
    if model == "kmeans":
        assert found.silhouette == max(own["silhouette"] or -1 for own in found.candidates)
        expected = frame[MEASURES].groupby(found.labels_).mean()
        assert_allclose(pd.DataFrame(found.centres)[MEASURES], expected)
    else:
        peer = mixture.GaussianMixture(3, n_init=3, random_state=0).fit(X)
        assert min(own["bic"] for own in found.candidates) == pytest.approx(peer.bic(X), abs=0.5)
        assert found.clusters == 3 and adjusted_rand_score(frame["species"], found.labels_) > 0.9
        assert_array_equal(found.responsibilities_, found.predict_proba(frame))
    assert_array_equal(found.sizes, np.bincount(found.labels_))
    assert_array_equal(pd.read_csv(files["assignments"])["cluster"], found.labels_)
    for copy in (widest.load(files["out"]), pickle.loads(pickle.dumps(found))):
        assert_array_equal(copy.predict(frame[MEASURES[::-1]]), found.labels_)
        assert copy.inspect() == found.inspect()
        assert "Sizes and centres" in repr(copy) and "Sizes and centres" in copy._repr_html_()
    assert files["report"].read_text().count("<svg") == 3


def test_the_silhouette_takes_weights_as_repeats_and_survives_an_offset(blobs):
    X, y = blobs(rows=90, classes=3, columns=2)
    X, copies = X + 1e7 * (y[:, None] == 0), np.arange(90) % 3
    columns = {"a": X[:, 0], "b": X[:, 1], "copies": copies}
    found = widest.cluster(columns, clusters=4, weight="copies", scale="none")
    rows, labels = X.repeat(copies, axis=0), found.labels_.repeat(copies)
    distances = np.linalg.norm(rows[:, None] - rows, axis=2)
    expected = silhouette_score(distances, labels, metric="precomputed")
    assert found.silhouette == pytest.approx(expected, abs=1e-6)


def test_arrays_and_sparse_rows_need_no_labels(blobs):
    X, y = blobs(rows=60, classes=2)
    X = X + 20 * y[:, None]
    for rows in (X, scipy.sparse.csr_array(X)):
        found = pickle.loads(pickle.dumps(widest.cluster(rows)))
        assert adjusted_rand_score(y, found.predict(rows)) == 1
    with pytest.raises(ValueError, match="whole numbers"):
        widest.cluster(X, clusters=[0, 2])
