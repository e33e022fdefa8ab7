"""The approximate SVM against scikit-learn's Nyström map, and the warning that names it."""

import numpy as np
import pytest
from scipy.sparse import csr_matrix, issparse
from sklearn.datasets import make_classification
from sklearn.kernel_approximation import Nystroem
from sklearn.metrics.pairwise import pairwise_kernels
from sklearn.svm import LinearSVC

import widest

KERNELS = [
    {"kernel": "rbf", "gamma": 0.1},
    {"kernel": "poly", "gamma": 0.2, "coef0": 1.0, "degree": 3},
]


@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize("kernel", KERNELS)
def test_it_is_a_linear_svm_on_the_nystroem_map(kernel, classes):
    X, y = make_classification(400, 8, n_informative=6, n_classes=classes, random_state=0)
    model = widest.ApproximateSVC(n_components=30, tol=1e-10, random_state=0, **kernel).fit(X, y)
    assert all((landmark == X).all(axis=1).any() for landmark in model.components_)
    mapped = Nystroem(n_components=30, **kernel).fit(model.components_).transform(X)
    # So large a constant feature leaves the intercept all but free.
    peer = LinearSVC(tol=1e-12, intercept_scaling=300, max_iter=100_000).fit(mapped, y)
    scores = model.decision_function(X)
    np.testing.assert_allclose(scores, peer.decision_function(mapped), atol=2e-3)

    others = {name: value for name, value in kernel.items() if name != "kernel"}
    values = pairwise_kernels(X, model.components_, metric=kernel["kernel"], **others)
    by_hand = values @ model.dual_coef_.T + model.intercept_
    np.testing.assert_allclose(scores, by_hand.squeeze(), atol=1e-8)


def test_the_rank_can_be_tuned_on_sparse_rows():
    X, y = make_classification(300, 8, n_informative=6, random_state=1)
    grid = {"n_components": [1, 60], "C": [1, 10]}
    search = widest.GridSearchCV(widest.ApproximateSVC(random_state=0), grid).fit(csr_matrix(X), y)
    best = search.best_estimator_
    assert issparse(best.components_)
    assert best.components_.shape == (60, 8)
    assert best.describe()["approximate"] is True


@pytest.mark.filterwarnings("error")
def test_a_very_long_exact_fit_warns_at_once():
    random = np.random.default_rng(0)
    X, y = random.normal(size=(500_000, 2)), random.integers(2, size=500_000)
    with pytest.raises(UserWarning, match=r"500000 rows is projected .* ApproximateSVC"):
        widest.SVC(n_jobs=1).fit(X, y)
    with pytest.raises(UserWarning, match="approximate-svm"):
        widest.train(X, y, threads=1)
