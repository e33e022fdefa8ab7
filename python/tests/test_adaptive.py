"""The exponential kernel, and the SVM that learns its columns' weights."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
import sklearn.model_selection
import sklearn.svm
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist
from scipy.special import expit
from sklearn.metrics import log_loss, roc_auc_score
from test_export import assert_agrees, later_rows, on_mixed_table

import widest


def ring(rows, seed, idle=8, offset=0.0):
    """Two columns set the odds, and the others are idle. Also returns each row's probability."""
    random = np.random.default_rng(seed)
    X = random.normal(size=(rows, 2 + idle))
    chance = expit(3 * (np.hypot(X[:, 0], X[:, 1]) - 1.2 - offset))
    return X, random.random(rows) < chance, chance


@pytest.mark.parametrize("density", [1, 0.1])
@pytest.mark.parametrize("kind", ["SVC", "NuSVC", "SVR", "NuSVR", "OneClassSVM"])
def test_the_exponential_kernel_agrees_with_libsvm_on_its_matrix(kind, density):
    random = np.random.default_rng(0)
    X = random.normal(size=(120, 50)) * (random.random((120, 50)) < density)
    X[:20] = X[20:40] * (1 + 10.0 ** -np.arange(20)[:, None])
    y = (X[:, :10].sum(1) > 0).astype(int)
    # Later rows have a column that training lacked, and are otherwise the training rows.
    later = X.copy()
    X[:, -1] = 0
    layout = np.asarray if density == 1 else scipy.sparse.csr_matrix
    ours = getattr(widest, kind)(kernel="exponential", gamma=0.3, tol=1e-9).fit(layout(X), y)
    theirs = getattr(sklearn.svm, kind)(kernel="precomputed", tol=1e-6, max_iter=10**5)
    theirs.fit(np.exp(-0.3 * cdist(X, X)), y)
    method = "predict" if kind.endswith("SVR") else "decision_function"
    expected = getattr(theirs, method)(np.exp(-0.3 * cdist(later, X)))
    assert_allclose(getattr(ours, method)(layout(later)), expected, atol=1e-4)


def test_the_exponential_kernels_default_gamma_follows_the_unit():
    X, y, _ = ring(100, seed=0)
    scores = [
        widest.SVC(kernel="exponential", tol=1e-9).fit(unit * X, y).decision_function(unit * X)
        for unit in (1, 1000)
    ]
    assert_allclose(*scores, atol=1e-6)
    with pytest.raises(ValueError, match="no exponential kernel"):
        widest.SVC(kernel="exponential").fit(X, y).to_sklearn()


def test_a_sweep_of_the_exponential_kernel_equals_refitting():
    X, y, _ = ring(150, seed=0)
    grid = {"gamma": [0.1, 1], "C": [1, 10]}
    searches = widest.GridSearchCV, sklearn.model_selection.GridSearchCV
    ours, refitted = (
        search(widest.SVC(kernel="exponential", tol=1e-9), grid, scoring="roc_auc").fit(X, y)
        for search in searches
    )
    assert_allclose(ours.cv_results_["mean_test_score"], refitted.cv_results_["mean_test_score"])


def test_idle_columns_get_small_weights_and_the_loss_nears_the_least_possible():
    (X, y, _), (later, truth, chance) = ring(1000, seed=0), ring(4000, seed=1)
    model = widest.AdaptiveSVC(random_state=0).fit(X, y)
    equal = widest.AdaptiveSVC(weight_power=0, random_state=0).fit(X, y)
    assert model.feature_weights_[2:].max() < model.feature_weights_[:2].min() / 2
    assert_array_equal(equal.feature_weights_, 1)
    excess = [
        log_loss(truth, m.predict_proba(later)) - log_loss(truth, chance) for m in (model, equal)
    ]
    assert excess[0] < excess[1] / 2
    assert_allclose(expit(model.decision_function(later)), model.predict_proba(later)[:, 1])


def test_the_columns_units_and_origins_do_not_matter():
    X, y, _ = ring(200, seed=0, idle=2)
    moved = X * [1e-6, 1, 1e9, 3] + [0, 1e3, 0, -50]
    # The folds follow the rows' content, so each model has a calibration of its own.
    settings = {"C": 1, "width": 2, "weight_power": 0, "tol": 1e-9, "random_state": 0}
    first, second = (widest.AdaptiveSVC(**settings).fit(rows, y).describe() for rows in (X, moved))
    assert first["support_vectors"] == second["support_vectors"]
    assert_allclose(first["distance_shares"], second["distance_shares"])


def test_a_rare_class_is_ranked_and_keeps_its_share():
    (X, y, _), (later, truth, chance) = (ring(3000, seed, 3, offset=2) for seed in (0, 1))
    assert y.mean() < 0.05
    found = widest.AdaptiveSVC(random_state=0).fit(X, y).predict_proba(later)[:, 1]
    assert roc_auc_score(truth, found) > roc_auc_score(truth, chance) - 0.05
    assert found.mean() == pytest.approx(y.mean(), rel=0.25)


def test_weights_learnt_from_noise_do_not_make_it_sure():
    """With more columns than rows, weights from all the rows would fit the held-out ones too."""
    random = np.random.default_rng(0)
    X, y = random.normal(size=(2100, 300)), random.random(2100) < 0.5
    model = widest.AdaptiveSVC(weight_power=1, random_state=0).fit(X[:100], y[:100])
    assert log_loss(y[100:], model.predict_proba(X[100:])) < np.log(2) + 0.05


@pytest.mark.filterwarnings("ignore")
def test_held_out_labels_cannot_change_a_prediction(tmp_path):
    X, y, _ = ring(400, seed=0, idle=2)
    shops = [f"shop {row * 7 % 60}" for row in range(400)]
    table = pd.DataFrame(X, columns=list("abcd")).assign(shop=shops, y=y)

    def held_out(labels):
        options = {"evaluate": "cv", "folds": 2, "stratify": False, "held_out": tmp_path / "h.csv"}
        widest.train(table.assign(y=labels), "y", model="adaptive-svm", **options)
        return pd.read_csv(tmp_path / "h.csv").sort_values("row")

    before = held_out(y)
    in_fold = (before.split == before.split.iloc[0]).to_numpy()
    after = held_out(y ^ in_fold)
    assert_array_equal(after.p_True[in_fold], before.p_True[in_fold])
    assert (after.p_True[~in_fold] != before.p_True[~in_fold]).all()


def test_many_rows_go_to_the_approximate_svm_with_a_warning():
    (X, y, _), (later, truth, _) = ring(600, seed=0), ring(2000, seed=1)
    exact = widest.AdaptiveSVC(random_state=0).fit(X, y)
    with pytest.warns(UserWarning, match="600 distinct rows.*approximate, of rank 200"):
        model = widest.AdaptiveSVC(max_exact_rows=599, n_components=200, random_state=0).fit(X, y)
    assert model.describe()["approximate"] and not exact.describe()["approximate"]
    assert (
        log_loss(truth, model.predict_proba(later))
        < log_loss(truth, exact.predict_proba(later)) + 0.03
    )


@pytest.mark.filterwarnings("ignore")
def test_weights_are_shown_by_column(tmp_path):
    X, y, _ = ring(400, seed=0, idle=1)
    colours = np.array(["red", "green", "blue"])[np.arange(400) % 3]
    table = pd.DataFrame(X, columns=["east", "north", "idle"]).assign(colour=colours, y=y)
    table.loc[:20, "idle"] = np.nan
    model = widest.train(table, "y", model="adaptive-svm", evaluate="none")
    weights = model.inspect()["column_weights"]
    assert {one["column"] for one in weights[:2]} == {"east", "north"}
    assert {one["column"] for one in weights[2:]} == {"idle", "colour"}
    assert sum(one["share"] for one in weights) == pytest.approx(1)
    model.report(tmp_path / "report.html")
    assert "Column weights" in (tmp_path / "report.html").read_text()


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize("settings", [{}, {"max_exact_rows": 0, "n_components": 40}])
def test_onnx_agrees_on_every_kind_of_column(settings, classes, tmp_path):
    assert_agrees(on_mixed_table("adaptive-svm", settings, classes), later_rows(classes), tmp_path)
