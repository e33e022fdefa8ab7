"""`to_sklearn` gives scikit-learn's own estimators, which answer as ours do."""

import pickle

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.tree import export_graphviz, export_text

import widest

pytestmark = pytest.mark.filterwarnings("ignore")
CLASSIFIERS = [
    widest.SVC(),
    widest.SVC(kernel="linear", lam=0.01),
    widest.SVC(kernel="poly", coef0=1, decision_function_shape="ovo"),
    widest.SVC(sigma=2, break_ties=True, class_weight="balanced"),
    widest.NuSVC(nu=0.3),
    widest.ApproximateSVC(n_components=30, random_state=0),
    widest.ApproximateSVC(n_components=30, kernel="poly", coef0=1, random_state=0),
    widest.LinearSVC(intercept_scaling=None),
    widest.LogisticRegression(alpha=0.5),
    widest.Perceptron(),
]


def assert_same_answers(ours, twin, X):
    for method in "predict", "decision_function", "predict_proba":
        assert hasattr(ours, method) == hasattr(twin, method)
        if hasattr(ours, method):
            assert_allclose(getattr(twin, method)(X), getattr(ours, method)(X), atol=1e-7)


@pytest.mark.parametrize("form", [np.asarray, scipy.sparse.csr_array, pd.DataFrame])
@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize("estimator", CLASSIFIERS, ids=repr)
def test_classifiers(estimator, classes, form, blobs):
    X, y = blobs(classes=classes)
    ours = clone(estimator).fit(form(X), 3 * y - 1)
    stored = pickle.dumps(ours.to_sklearn())
    assert b"widest" not in stored
    twin = pickle.loads(stored)
    assert_same_answers(ours, twin, form(X + 0.1))
    assert clone(twin).fit(form(X), y).predict(form(X)).shape == y.shape


@pytest.mark.parametrize("form", [np.asarray, np.float32, scipy.sparse.csr_array])
@pytest.mark.parametrize("kind", [widest.SVR, widest.NuSVR, widest.OneClassSVM])
def test_regression_and_novelty(kind, form, blobs):
    X, _ = blobs()
    ours = kind().fit(form(X), X[:, 0] ** 2)
    assert_same_answers(ours, ours.to_sklearn(), form(X + 0.1))


@pytest.mark.parametrize(("classes", "tolerance"), [(2, 0.005), (4, 1e-7)])
def test_probabilities(classes, tolerance, blobs):
    """With two classes scikit-learn iterates towards the probability, and stops short of it."""
    X, y = blobs(classes=classes)
    ours = widest.SVC(probability=True, random_state=0).fit(X, y)
    assert_allclose(ours.to_sklearn().predict_proba(X), ours.predict_proba(X), atol=tolerance)


def test_attributes_and_other_kernels(blobs):
    X, y = blobs()
    ours = widest.SVC(kernel="linear").fit(pd.DataFrame(X, columns=list("abcd")), y)
    twin = ours.to_sklearn()
    for name in "coef_", "intercept_", "dual_coef_", "support_", "n_support_", "support_vectors_":
        assert_allclose(getattr(twin, name), getattr(ours, name))
    assert list(twin.feature_names_in_) == list("abcd")
    for kernel, rows in ("precomputed", X @ X.T), (lambda a, b: a @ b.T, X):
        ours = widest.SVC(kernel=kernel).fit(rows, y)
        assert_same_answers(ours, ours.to_sklearn(), rows[:9])
    with pytest.raises(NotFittedError):
        widest.SVC().to_sklearn()


@pytest.mark.parametrize(
    ("model", "settings", "options"),
    [
        ("svm", {"C": 1, "gamma": 0.1, "probability": False}, {}),
        ("svm", {"C": 1, "gamma": 0.1, "probability": False}, {"threshold": 0.8, "text": "island"}),
        ("approximate-svm", {"C": 1, "gamma": 0.1, "n_components": 20}, {}),
        ("linear-svm", {"C": 1}, {"threshold": 0.8, "positive": "male"}),
        ("logistic", {"C": 1}, {"cost": {"male": 5}}),
    ],
)
def test_a_table_model_becomes_a_pipeline(model, settings, options, penguins):
    frame = pd.read_csv(penguins)
    ours = widest.train(frame, "sex", model=model, set=settings, evaluate="none", **options)
    pipeline = pickle.loads(pickle.dumps(ours.to_sklearn()))
    assert type(pipeline[-1]).__module__.startswith("sklearn.")
    assert_array_equal(pipeline.predict(frame), ours.predict(frame))
    assert_allclose(pipeline.decision_function(frame), ours.decision_function(frame), atol=1e-7)
    assert len(pipeline[0].get_feature_names_out()) == pipeline[0].transform(frame).shape[1]


def test_other_table_models_are_refused_by_name(penguins):
    settings = {"hidden_layer_sizes": 2, "alpha": 1, "max_iter": 2}
    model = widest.train(penguins, "sex", model="mlp", set=settings, evaluate="none")
    with pytest.raises(TypeError, match="not mlp"):
        model.to_sklearn()


@pytest.mark.parametrize("blanks", [False, True])
def test_a_tree_can_be_drawn_by_scikit_learn(blanks, blobs):
    X, y = blobs(classes=3)
    X[::7, 0] = np.nan if blanks else 0
    ours = widest.DecisionTreeClassifier(max_depth=4).fit(X, y)
    twin = ours.to_sklearn()
    np.testing.assert_allclose(twin.predict_proba(X), ours.predict_proba(X))
    np.testing.assert_allclose(twin.feature_importances_, ours.feature_importances_)
    assert export_text(twin).count("class:") == len(set(twin.apply(X))) == ours.get_n_leaves()
    assert export_graphviz(twin, filled=True).count("->") == ours.tree_.node_count - 1


def test_a_tree_of_categories_is_refused():
    tree = widest.DecisionTreeClassifier(categorical_features=[0]).fit([["a"], ["b"]], [0, 1])
    with pytest.raises(ValueError, match="rules"):
        tree.to_sklearn()


@pytest.mark.parametrize("pattern", ["one step", "stripes", "stripes, and 0 for unknown"])
@pytest.mark.parametrize(("offset", "unit"), [(1.7e9, 1), (1000, 1e-7), (1e300, 1e290), (0, 1e-50)])
def test_a_tree_that_float32_cannot_follow_is_refused(offset, unit, pattern):
    ticks = np.arange(600)
    y = ticks >= 250 if pattern == "one step" else ticks // 20 % 2
    times = offset + unit * ticks
    if "unknown" in pattern:
        times[:20] = 0
    tree = widest.DecisionTreeClassifier().fit(pd.DataFrame({"time": times}), y)
    with pytest.raises(ValueError, match="float32, which is too coarse for column 'time'"):
        tree.to_sklearn()


@pytest.mark.parametrize("scale", [1e-20, 1, 1e9, 1e30])
@pytest.mark.parametrize("depth", [1, None])
def test_large_values_alone_do_not_keep_a_tree_from_converting(scale, depth, blobs):
    X, y = blobs(2000)
    ours = widest.DecisionTreeClassifier(max_depth=depth).fit(scale * X, y)
    twin = pickle.loads(pickle.dumps(ours.to_sklearn()))
    assert_same_answers(ours, twin, scale * blobs(2000, seed=1)[0])
    assert clone(twin).fit(X, y).get_depth() >= 1


def test_a_tree_without_splits_converts():
    ours = widest.DecisionTreeClassifier().fit([[1.0]] * 3, [0, 1, 1])
    assert_same_answers(ours, ours.to_sklearn(), [[0.0]])


def test_a_tree_of_a_table_becomes_a_pipeline_or_says_why_not(penguins):
    frame = pd.read_csv(penguins)
    options = {"model": "tree", "evaluate": "none"}
    ours = widest.train(frame, "species", ignore=["island", "sex"], **options)
    pipeline = pickle.loads(pickle.dumps(ours.to_sklearn()))
    assert_array_equal(pipeline.predict(frame), ours.predict(frame))
    assert_allclose(pipeline.predict_proba(frame), ours.predict_proba(frame))
    assert clone(pipeline[-1]).fit(pipeline[0].transform(frame), frame["species"]).get_depth() > 1
    with pytest.raises(ValueError, match="categories of column 'island'"):
        widest.train(frame[["island", "species"]], "species", **options).to_sklearn()
    times = {"time": 1.7e9 + 0.5 * np.arange(600), "late": np.arange(600) >= 250}
    with pytest.raises(ValueError, match="too coarse for column 'time'"):
        widest.train(times, "late", **options).to_sklearn()
