"""Searches and cross-validation, against scikit-learn's own refitting of the same estimators."""

import inspect
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse
import scipy.stats
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import model_selection as theirs
from sklearn.decomposition import PCA
from sklearn.exceptions import ConvergenceWarning, FitFailedWarning
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.metrics import fbeta_score, make_scorer
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler, TargetEncoder
from sklearn.tree import DecisionTreeClassifier

import widest
from widest import _native

GRID = {"C": [0.5, 8], "gamma": [0.1, "scale"]}


def svc(**parameters):
    return widest.SVC(tol=1e-9, **parameters)


@pytest.fixture
def sweeps(monkeypatch):
    """The number of candidates in each call of the engine's sweep."""
    calls = []

    def counted(sweep):
        return lambda request, *rest: calls.append(len(request[0])) or sweep(request, *rest)

    for name in ("sweep_splits", "sweep_folds"):
        monkeypatch.setattr(_native, name, counted(getattr(_native, name)))
    return calls


def assert_same_results(found, expected):
    assert list(found) == list(expected)
    for key, values in expected.items():
        if key == "params":
            assert found[key] == values
        elif key.startswith("param_"):
            assert found[key].dtype == values.dtype
            assert found[key].tolist() == values.tolist()
        elif "time" in key:
            assert np.shape(found[key]) == np.shape(values)
        elif key != "indices":
            assert found[key].dtype == values.dtype
            assert_allclose(found[key], values, atol=1e-6, err_msg=key)


def search_both(estimator, grid, X, y, fit=None, kind="GridSearchCV", **options):
    ours, reference = (
        getattr(module, kind)(estimator, grid, **{"cv": 3} | options).fit(X, y, **fit or {})
        for module in (widest, theirs)
    )
    assert_same_results(ours.cv_results_, reference.cv_results_)
    public = [{k for k in vars(s) if not k.startswith("_")} for s in (ours, reference)]
    assert public[0] == public[1]
    assert getattr(ours, "best_index_", None) == getattr(reference, "best_index_", None)
    return ours, reference


@pytest.mark.parametrize("name", sorted({*widest.model_selection.__all__} - {"RaceSearchCV"}))
def test_signatures_are_scikit_learns(name):
    ours, expected = (inspect.signature(getattr(m, name)).parameters for m in (widest, theirs))
    spelled = [[(p.name, p.kind, repr(p.default)) for p in s.values()] for s in (ours, expected)]
    assert spelled[0] == spelled[1]


@pytest.mark.parametrize(
    "layout", [np.asarray, scipy.sparse.coo_matrix, pd.DataFrame, pl.DataFrame]
)
def test_a_search_is_one_sweep(layout, blobs, sweeps):
    X, y = blobs(90, 3)
    X, y = layout(X), np.array(["c", "a", "b"])[y]
    ours, reference = search_both(svc(), GRID, X, y, return_train_score=True)
    assert sweeps == [4]
    assert ours.score(X, y) == reference.score(X, y)
    assert_array_equal(pickle.loads(pickle.dumps(ours)).predict(X), reference.predict(X))


def test_a_search_finds_what_scikit_learns_svc_finds(blobs):
    X, y = blobs(150, 3)
    ours = widest.GridSearchCV(svc(), GRID).fit(X, y)
    reference = theirs.GridSearchCV(sklearn.svm.SVC(tol=1e-9), GRID).fit(X, y)
    assert_same_results(ours.cv_results_, reference.cv_results_)


def test_the_same_seed_draws_the_same_candidates(blobs, sweeps):
    space = {"C": scipy.stats.loguniform(0.1, 10), "kernel": ["rbf", "linear"]}
    search_both(svc(), space, *blobs(), kind="RandomizedSearchCV", n_iter=5, random_state=1)
    assert sweeps == [5]


@pytest.mark.parametrize(
    "cv",
    [
        theirs.GroupKFold(3),
        theirs.ShuffleSplit(2, random_state=0),
        theirs.LeaveOneOut(),
        theirs.TimeSeriesSplit(2),
        [(np.arange(24) < 16, np.arange(24) >= 16)],
        [([*range(12), 0, 0, 5], [-1, -2, -3, 0])],
    ],
    ids=["groups", "shuffle", "leave-one-out", "time", "masks", "repeats"],
)
@pytest.mark.filterwarnings("ignore:The groups parameter")
def test_any_splitter(cv, blobs, sweeps):
    search_both(svc(), GRID, *blobs(24), fit={"groups": np.arange(24) // 4}, cv=cv)
    assert sweeps == [4]


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(
    ("model", "classes", "scoring"),
    [
        (svc(), 2, "accuracy balanced_accuracy f1 precision recall roc_auc average_precision"),
        (svc(), 3, "f1_macro f1_micro precision_weighted matthews_corrcoef jaccard_macro"),
        (svc(probability=True, random_state=0), 2, "accuracy neg_log_loss neg_brier_score"),
        (svc(probability=True, random_state=0), 3, "neg_log_loss roc_auc_ovr"),
        (widest.SVR(tol=1e-9), 3, "r2 neg_mean_absolute_error neg_root_mean_squared_error"),
    ],
)
def test_named_scorers(model, classes, scoring, weighted, blobs, sweeps):
    X, y = blobs(90, classes)
    fit = {"sample_weight": np.random.default_rng(0).uniform(0.5, 2, 90)} if weighted else {}
    search_both(model, {"C": [0.5, 8]}, X, y, fit, scoring=scoring.split(), refit=False)
    assert sweeps == [2]


def test_made_scorers_and_a_callable_refit(blobs, sweeps):
    scoring = {"f2": make_scorer(fbeta_score, beta=2, pos_label=0), "plain": "accuracy"}
    search_both(svc(), GRID, *blobs(), scoring=scoring, refit="f2")
    search_both(svc(), GRID, *blobs(), scoring=scoring, refit=lambda results: 2)
    assert sweeps == [4, 4]
    with pytest.raises(ValueError, match="refit must be set"):
        widest.GridSearchCV(svc(), GRID, scoring=scoring).fit(*blobs())


def test_class_weights_and_lists_of_grids(blobs):
    grids = [{"class_weight": [None, "balanced", {0: 3}]}, {"lam": [0.01], "degree": [2]}]
    search_both(svc(), grids, *blobs(100, 3))


def test_one_class_models(blobs, sweeps):
    X, y = blobs()
    model = widest.OneClassSVM(tol=1e-9)
    search_both(model, {"nu": [0.2, 0.6]}, X, 2 * y - 1, scoring=["f1", "roc_auc"], refit="f1")
    assert sweeps == [2]


def test_kernel_matrices_are_split_on_both_axes(blobs, sweeps):
    X, y = blobs()
    search_both(svc(kernel="precomputed"), {"C": [1, 4]}, rbf_kernel(X), y)
    search_both(svc(), {"C": [1, 4], "kernel": [rbf_kernel, "linear"]}, X, y)
    assert sweeps == [2, 2, 2]


class CountingScaler(StandardScaler):
    fits = 0

    def fit(self, X, y=None, sample_weight=None):
        CountingScaler.fits += 1
        return super().fit(X, y, sample_weight)


def test_earlier_steps_are_fitted_once_for_each_fold_and_setting(blobs, sweeps):
    pipeline = Pipeline([("scale", CountingScaler()), ("pca", PCA()), ("svc", svc())])
    grid = {"pca__n_components": [2, 3], "svc__C": [0.5, 2, 8]}
    CountingScaler.fits = 0
    widest.GridSearchCV(pipeline, grid, cv=4, refit=False).fit(*blobs())
    assert (CountingScaler.fits, sweeps) == (2 * 4, [3, 3])
    weights = np.linspace(0.5, 2, 120)
    fit = {"svc__sample_weight": weights, "scale__sample_weight": weights}
    search_both(pipeline, grid, *blobs(), fit, return_train_score=True)


def test_folds_past_the_memory_limit_are_swept_in_turn(blobs, sweeps, monkeypatch):
    monkeypatch.setattr("widest._search.trials._BATCH_BYTES", 1)
    search_both(make_pipeline(StandardScaler(), svc()), {"svc__C": [1, 4]}, *blobs())
    assert sweeps == [2, 2, 2]


def test_training_scores_come_from_transform_and_not_fit_transform(blobs):
    X, y = blobs()
    pipeline = make_pipeline(TargetEncoder(cv=theirs.KFold(2)), svc())
    search_both(pipeline, {"svc__C": [1, 4]}, (X * 4).round(), y, return_train_score=True)


def test_texts_through_a_vectoriser(sweeps):
    texts = [f"{word} number{at % 5}" for at, word in enumerate(["good day", "bad day"] * 9)]
    search_both(make_pipeline(TfidfVectorizer(), svc()), {"svc__C": [1, 4]}, texts, [0, 1] * 9)
    assert sweeps == [2]


def test_a_grid_may_replace_steps(blobs, sweeps):
    pipeline = Pipeline([("scale", StandardScaler()), ("model", svc())])
    models = [svc(C=3), DecisionTreeClassifier(random_state=0)]
    search_both(pipeline, {"scale": ["passthrough", PCA(2)], "model": models}, *blobs())
    assert sweeps == [1, 1]


class Contrary(widest.SVC):
    def predict(self, X):
        return 1 - super().predict(X)


@pytest.mark.parametrize(
    ("model", "grid", "scoring"),
    [
        (DecisionTreeClassifier(random_state=0), {"max_depth": [1, 2]}, None),
        (svc(), GRID, lambda model, X, y: -len(model.support_)),
        (Contrary(), GRID, None),
    ],
    ids=["another estimator", "an opaque scorer", "a subclass"],
)
def test_what_cannot_be_swept_is_refitted(model, grid, scoring, blobs, sweeps):
    search_both(model, grid, *blobs(), scoring=scoring)
    assert sweeps == []


def test_routed_metadata_reaches_its_consumers(blobs):
    with sklearn.config_context(enable_metadata_routing=True):
        model = svc().set_fit_request(sample_weight=True).set_score_request(sample_weight=False)
        search_both(model, GRID, *blobs(), {"sample_weight": np.linspace(0.1, 3, 120)})


@pytest.mark.filterwarnings("ignore:One or more")
@pytest.mark.parametrize("bad", [-1, 0.9], ids=["out of range", "infeasible"])
def test_a_failed_candidate_is_reported_and_ranked_last(bad, blobs):
    X, y = blobs(90, 3)
    y, grid = np.minimum(y, 1), {"nu": [bad, 0.3, 0.5]}
    with pytest.warns(FitFailedWarning):
        search_both(widest.NuSVC(tol=1e-9), grid, X, y)
    with pytest.warns(FitFailedWarning, match=f"5 fits failed out of a total of 15.*{bad}"):
        search = widest.GridSearchCV(widest.NuSVC(), grid, error_score=2).fit(X, y)
    assert search.cv_results_["mean_test_score"][0] == 2
    assert search.cv_results_["rank_test_score"][0] == 3
    with pytest.raises(ValueError, match="nu"):
        widest.GridSearchCV(widest.NuSVC(), grid, error_score="raise").fit(X, y)


@pytest.mark.parametrize("model", [svc(), make_pipeline(StandardScaler(), svc())])
def test_bad_input_is_an_error(model, blobs):
    X, y = blobs()
    with pytest.raises(ValueError, match="Invalid parameter 'c'"):
        widest.GridSearchCV(model, {"c": [1]}).fit(X, y)
    X[:, 0] = np.nan
    with (
        pytest.raises(ValueError, match=r"(?s)All the 5 fits failed.*NaN"),
        np.errstate(all="ignore"),
    ):
        widest.cross_val_score(model, X, y)


def test_unconverged_fits_give_one_warning(blobs):
    with pytest.warns(ConvergenceWarning, match="of 20 fits") as caught:
        widest.GridSearchCV(widest.SVC(max_iter=1), GRID, refit=False).fit(*blobs())
    assert len(caught) == 1


@pytest.mark.parametrize("model", [svc(), make_pipeline(StandardScaler(), svc())])
def test_cross_validation(model, blobs, sweeps):
    X, y = blobs(90, 3)
    options = {"scoring": ["accuracy", "f1_macro"], "return_train_score": True}
    ours, expected = (
        m.cross_validate(model, X, y, return_indices=True, **options) for m in (widest, theirs)
    )
    assert_same_results(ours, expected)
    assert_array_equal(ours["indices"]["test"], expected["indices"]["test"])
    assert_array_equal(widest.cross_val_score(model, X, y), expected["test_accuracy"])
    assert sweeps == [1, 1]
    assert len(widest.cross_validate(model, X, y, return_estimator=True)["estimator"]) == 5


def test_cross_validation_weights_the_fit_and_not_the_score(blobs):
    options = {"params": {"sample_weight": np.linspace(0.1, 3, 120)}}
    assert_array_equal(*(m.cross_val_score(svc(), *blobs(), **options) for m in (widest, theirs)))


@pytest.mark.parametrize("method", ["predict", "decision_function", "predict_log_proba"])
@pytest.mark.parametrize(("classes", "shape"), [(2, "ovr"), (3, "ovr"), (3, "ovo")])
def test_held_out_predictions(method, classes, shape, blobs):
    X, y = blobs(90, classes)
    model = svc(probability=True, random_state=0, decision_function_shape=shape)
    cv = theirs.KFold(3, shuffle=True, random_state=0)
    ours, expected = (
        m.cross_val_predict(model, X, y + 5, cv=cv, method=method) for m in (widest, theirs)
    )
    assert ours.dtype == expected.dtype
    assert_allclose(ours, expected, atol=1e-6)
    with pytest.raises(ValueError, match="partitions"):
        widest.cross_val_predict(model, X, y, cv=theirs.ShuffleSplit())
