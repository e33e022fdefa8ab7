"""What programs that were written for scikit-learn's SVMs rely on, beyond the numbers."""

import pickle
import warnings

import numpy as np
import pytest
import scipy.sparse
import sklearn.svm
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.exceptions import ConvergenceWarning, NotFittedError

import widest

X4, Y4 = np.array([[0.0], [1], [3], [4]]), [0, 0, 1, 1]


@pytest.mark.parametrize("unit", [1, 1e6])
def test_regression_with_infinite_c_is_the_flattest_line_through_the_tube(unit):
    model = widest.SVR(kernel="linear", C=np.inf, epsilon=unit, tol=1e-9 * unit)
    model = pickle.loads(pickle.dumps(model.fit(X4, unit * (2 * X4.ravel() + 5))))
    # It runs from the top of the first row's tube to the bottom of the last's.
    assert_allclose([model.coef_[0, 0], model.intercept_[0]], [1.5 * unit, 6 * unit])


def test_regression_with_infinite_c_keeps_every_row_in_the_tube(blobs):
    X, _ = blobs()
    y = np.sin(3 * X[:, 0])
    ours = widest.SVR(C=np.inf, gamma=1, tol=1e-8).fit(X, y).predict(X)
    assert np.abs(ours - y).max() < 0.1 + 1e-7
    assert_allclose(ours, sklearn.svm.SVR(C=1e9, gamma=1, tol=1e-8).fit(X, y).predict(X), atol=1e-4)
    search = widest.GridSearchCV(widest.SVR(gamma=1), {"C": [1e9, np.inf]}).fit(X, y)
    assert_allclose(*search.cv_results_["mean_test_score"], atol=1e-2)


@pytest.mark.parametrize(("kernel", "rows"), [("linear", X4), ("rbf", [[0], [0], [1], [2]])])
def test_a_tube_that_cannot_hold_the_rows_is_an_error(kernel, rows):
    with pytest.raises(ValueError, match="finite C, or raise epsilon"):
        widest.SVR(kernel=kernel, C=np.inf).fit(rows, [0, 5, 0, 5])


@pytest.mark.parametrize("fitted_with", [False, True])
def test_break_ties_is_read_at_prediction(fitted_with):
    X, y = [[0, 0], [1, 3], [4, 0], [5, 1], [2, 4], [6, 5]], [0, 0, 1, 1, 2, 2]
    model = widest.SVC(kernel="linear", C=10, tol=1e-8, break_ties=fitted_with).fit(X, y)
    for break_ties, winner in (False, 0), (True, 2):
        model.set_params(break_ties=break_ties)
        assert model.predict([[2.73, 2.29]]) == model.to_sklearn().predict([[2.73, 2.29]]) == winner


def test_break_ties_with_scores_by_pairs_fails_only_to_predict(blobs):
    X, y = blobs(classes=4)
    model = widest.NuSVC(break_ties=True, decision_function_shape="ovo").fit(X, y)
    assert model.decision_function(X).shape == (len(X), 6)
    with pytest.raises(ValueError, match="break_ties must be False"):
        model.predict(X)
    with pytest.raises(ValueError, match="break_ties must be False"):
        widest.cross_val_score(model, X, y, scoring="accuracy", error_score="raise")


@pytest.mark.parametrize(
    ("model", "rows", "weights", "words"),
    [
        (widest.SVC(), X4, [0, 0, 0, 0], "all samples have zero or negative weights"),
        (widest.SVR(), X4, [0, -1, 0, -1], "all samples have zero or negative weights"),
        (widest.OneClassSVM(), X4, -1, "all samples have zero or negative weights"),
        (widest.SVC(), X4, [1, 2, 0, 0], "positive weights belong to the same class"),
        (widest.NuSVC(), X4, [0, -1, 1, 1], "^specified nu is infeasible"),
        (widest.SVC(), X4, [1, -1, 1, 1], "^weights must be finite and not negative"),
        (widest.SVC(), X4, [1, 1], "^there are 4 rows but 2 weights"),
        (widest.SVC(), X4 * 1e307, None, "are not finite: .*scale the features"),
    ],
)
def test_errors_have_the_words_that_programs_match(model, rows, weights, words):
    with pytest.raises(ValueError, match=words):
        model.fit(rows, Y4, sample_weight=weights)


def test_errors_of_other_types_have_them_too():
    with pytest.raises(TypeError, match=r"^Sparse precomputed"):
        widest.SVC(kernel="precomputed").fit(scipy.sparse.csr_array(X4 @ X4.T), Y4)
    with pytest.raises(NotFittedError, match="fitted with probability=False"):
        widest.SVC().fit(X4, Y4).set_params(probability=True).predict_proba(X4)


def test_a_filter_for_scikit_learns_step_limit_warning_holds(blobs):
    with pytest.warns(ConvergenceWarning, match=r"max_iter=3\).*did not converge"):
        widest.SVC(max_iter=3).fit(*blobs())
    with warnings.catch_warnings(action="error"):
        warnings.filterwarnings("ignore", message="Solver terminated early")
        assert_array_equal(widest.SVC(max_iter=3).fit(*blobs()).n_iter_, [3])
