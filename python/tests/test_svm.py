"""The support vector machines against scikit-learn's, and against their definitions."""

import inspect

import numpy as np
import pytest
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import svm as theirs
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from sklearn.metrics.pairwise import rbf_kernel

import widest

KERNELS = [
    {"kernel": "linear"},
    {"kernel": "rbf"},
    {"kernel": "rbf", "gamma": "auto"},
    {"kernel": "poly", "degree": 2, "coef0": 1.0},
    {"kernel": "sigmoid", "gamma": 0.01},
]
NAMES = ["SVC", "NuSVC", "OneClassSVM", "SVR", "NuSVR"]


def both(name, X, y, weights=None, **parameters):
    kinds = getattr(widest, name), getattr(theirs, name)
    return [kind(tol=1e-9, **parameters).fit(X, y, weights) for kind in kinds]


def response(model, X):
    return getattr(model, "decision_function", model.predict)(X)


def dense(array):
    return array.toarray() if scipy.sparse.issparse(array) else array


@pytest.mark.parametrize("name", NAMES)
def test_parameters_and_defaults_are_scikit_learns(name):
    ours = inspect.signature(getattr(widest, name)).parameters
    for key, parameter in inspect.signature(getattr(theirs, name)).parameters.items():
        assert ours[key].default == (False if key == "probability" else parameter.default)


@pytest.mark.filterwarnings("ignore:.*(definite|Mercer)")
@pytest.mark.parametrize("kernel", KERNELS, ids=str)
@pytest.mark.parametrize("classes", [2, 3, 5])
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("layout", [np.asarray, scipy.sparse.csr_matrix])
def test_decision_values_agree(kernel, classes, weighted, layout, blobs):
    X, y = blobs(200, classes)
    X[np.abs(X) < 0.5] = 0
    (X, queries), y = (layout(X[:150]), layout(X[150:])), y[:150]
    parameters, weights = {"decision_function_shape": "ovo", **kernel}, None
    if weighted:
        # "scale" follows the weights here and not there.
        parameters = {"gamma": 0.2, "class_weight": {0: 2.5}} | parameters
        weights = np.random.default_rng(1).uniform(0.2, 3, len(y))
    ours, reference = both("SVC", X, y, weights, **parameters)
    assert_allclose(
        ours.decision_function(queries), reference.decision_function(queries), atol=1e-4
    )
    assert_array_equal(ours.predict(queries), reference.predict(queries))
    for model in (ours, reference):
        model.set_params(decision_function_shape="ovr")
    assert_allclose(
        ours.decision_function(queries), reference.decision_function(queries), atol=1e-4
    )


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize("layout", [np.asarray, scipy.sparse.csr_matrix])
def test_fitted_attributes_agree(name, classes, layout, blobs):
    X, y = blobs(80, classes)
    ours, reference = both(name, layout(X), y, gamma=0.5)
    assert_allclose(response(ours, layout(X)), response(reference, layout(X)), atol=1e-4)
    names = "support_ support_vectors_ n_support_ dual_coef_ intercept_ class_weight_ classes_"
    for attribute in [*names.split(), "offset_", "fit_status_", "shape_fit_", "n_features_in_"]:
        assert hasattr(ours, attribute) == hasattr(reference, attribute), attribute
        if hasattr(reference, attribute):
            found, expected = getattr(ours, attribute), getattr(reference, attribute)
            assert type(found) is type(expected), attribute
            assert np.shape(found) == np.shape(expected), attribute
            assert_allclose(dense(found), dense(expected), atol=1e-3, err_msg=attribute)
    assert np.shape(ours.n_iter_) == np.shape(reference.n_iter_)
    assert not hasattr(ours, "coef_")


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("classes", [2, 4])
def test_linear_weights_agree(name, classes, blobs):
    X, y = blobs(80, classes)
    ours, reference = both(name, X + 2, y, kernel="linear")
    assert ours.coef_.shape == reference.coef_.shape
    assert_allclose(ours.coef_, reference.coef_, atol=1e-3, rtol=1e-4)


def test_balanced_classes_agree(blobs):
    X, y = blobs(120, 4)
    ours, reference = both("SVC", X, np.minimum(y, 1), class_weight="balanced")
    assert_allclose(ours.class_weight_, reference.class_weight_)
    assert_allclose(ours.decision_function(X), reference.decision_function(X), atol=1e-4)


@pytest.mark.parametrize("name", NAMES)
def test_a_kernel_may_be_a_matrix_or_a_callable(name, blobs):
    X, y = blobs(90, 3)
    X, queries, y, kind = X[:60], X[60:], y[:60], getattr(widest, name)
    expected = response(kind(gamma=0.25, tol=1e-9).fit(X, y), queries)
    by_callable = kind(kernel=rbf_kernel, tol=1e-9).fit(X, y)
    by_matrix = kind(kernel="precomputed", tol=1e-9).fit(rbf_kernel(X), y)
    assert_allclose(response(by_callable, queries), expected, atol=1e-6)
    assert_allclose(response(by_matrix, rbf_kernel(queries, X)), expected, atol=1e-6)
    assert by_matrix.support_vectors_.shape == (0, 0)


def test_a_callable_kernel_may_take_any_objects():
    def shared_letters(these, those):
        return [[len(set(a) & set(b)) for b in those] for a in these]

    model = widest.SVC(kernel=shared_letters).fit(["aa", "ab", "yz", "zz"], [0, 0, 1, 1])
    assert model.predict(["cab", "zoo"]).tolist() == [0, 1]


def test_an_indefinite_kernel_is_warned_of(blobs):
    X, y = blobs(40)
    with pytest.warns(UserWarning, match="definite"):
        widest.SVC(kernel="precomputed").fit(1.2 * np.eye(40) - rbf_kernel(X), y)


@pytest.mark.parametrize(
    ("spelling", "usual"),
    [
        ({"lam": 0.01}, {"C": 1 / (2 * 0.01 * 40)}),
        ({"sigma": 2.0}, {"gamma": 0.125}),
        ({"solver": "projected-gradient"}, {}),
        ({"cache_size": 1, "shrinking": False}, {}),
    ],
    ids=str,
)
def test_other_spellings_give_the_same_model(spelling, usual, blobs):
    X, y = blobs(40)
    first, second = (widest.SVC(tol=1e-8, **p).fit(X, y) for p in (spelling, usual))
    assert_allclose(first.decision_function(X), second.decision_function(X), atol=1e-5)


def test_a_model_tells_its_objectives_margin_and_slacks(blobs):
    X, y = blobs(60)
    model = widest.SVC(kernel="linear", C=2, tol=1e-9).fit(X, y)
    w = model.coef_[0]
    slacks = np.maximum(0, 1 - (2 * y - 1) * (X @ w + model.intercept_))
    assert_allclose(model.margin_, [2 / np.linalg.norm(w)])
    assert_allclose(model.slacks_, [slacks[model.support_]], atol=1e-7)
    assert_allclose(model.primal_objective_, [w @ w / 2 + 2 * slacks.sum()])
    assert_allclose(model.dual_objective_, [w @ w / 2 - np.abs(model.dual_coef_).sum()])
    assert model.gap_ <= 1e-9
    assert model.describe()["kernel_values"] == model.n_kernel_values_ > 0


def test_a_hard_margin_needs_separable_classes():
    X = [[0], [1], [3], [4]]
    model = widest.SVC(kernel="linear", C=np.inf, tol=1e-9)
    assert_allclose(model.fit(X, [0, 0, 1, 1]).margin_, [2])
    with pytest.raises(ValueError, match="finite C"):
        model.fit(X, [0, 1, 0, 1])


@pytest.mark.parametrize("name", ["SVC", "NuSVC"])
@pytest.mark.parametrize("classes", [2, 3])
def test_the_prediction_is_the_most_probable_class(name, classes, blobs):
    X, y = blobs(90, classes)
    kind = getattr(widest, name)
    model, again = (kind(probability=True, random_state=3).fit(X, y) for _ in range(2))
    probabilities = model.predict_proba(X)
    assert_allclose(probabilities.sum(axis=1), 1)
    assert_array_equal(model.predict(X), probabilities.argmax(axis=1))
    assert_array_equal(again.predict_proba(X), probabilities)
    assert model.probA_.shape == model.probB_.shape == model.intercept_.shape
    assert not hasattr(kind(), "predict_proba")
    with pytest.raises(NotFittedError):
        kind().fit(X, y).set_params(probability=True).predict_proba(X)


def test_stopping_early_is_a_convergence_warning(blobs):
    with pytest.warns(ConvergenceWarning) as caught:
        model = widest.SVC(max_iter=2).fit(*blobs())
    assert model.fit_status_ == 1
    assert caught[0].filename == __file__


@pytest.mark.parametrize(
    "bad",
    [
        {"C": 0},
        {"C": "large"},
        {"C": object()},
        {"gamma": -1},
        {"kernel": "cubic"},
        {"cache_size": 0},
        {"n_jobs": 0},
        {"class_weight": {7: 1}},
        {"decision_function_shape": "ova"},
    ],
    ids=lambda bad: next(iter(bad)),
)
def test_a_bad_parameter_is_named_and_the_last_fit_survives(bad, blobs):
    X, y = blobs()
    model = widest.SVC().fit(X, y)
    expected, good = model.predict(X), model.get_params()
    with pytest.raises(ValueError, match=next(iter(bad))):
        model.set_params(**bad).fit(X[:, :2], y + 1)
    assert_array_equal(model.set_params(**good).predict(X), expected)


def test_fitted_attributes_cannot_drift_from_the_model(blobs):
    model = widest.SVC(kernel="linear").fit(*blobs())
    with pytest.raises(AttributeError):
        model.intercept_ = np.zeros(1)
    with pytest.raises(ValueError, match="read-only"):
        model.coef_[0, 0] = 0
    assert model.fit(*blobs(columns=2)).coef_.shape == (1, 2)
