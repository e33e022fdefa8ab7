"""Column indices in the millions, and values at the ends of the floating-point range."""

import pickle
import subprocess
import sys

import numpy as np
import pytest
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone

import widest

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
LARGEST = np.finfo(float).max


def hashed(width, used=40, rows=60, classes=3):
    """Rows whose columns are scattered over `width`, the same rows without gaps, and labels."""
    random = np.random.default_rng(0)
    values = random.normal(size=(rows, used)) * (random.random((rows, used)) < 0.2)
    values[0] = 1
    narrow = scipy.sparse.csr_array(values)
    columns = np.sort(random.choice(width, used, replace=False))
    parts = narrow.data, columns[narrow.indices], narrow.indptr
    return scipy.sparse.csr_array(parts, shape=(rows, width)), narrow, np.arange(rows) % classes


def answers(model, X):
    for method in "decision_function", "predict_proba", "predict":
        if hasattr(model, method):
            return getattr(model, method)(X)


@pytest.mark.parametrize(
    "model",
    [
        widest.SVC(gamma=0.1),
        widest.SVC(kernel="linear"),
        widest.NuSVC(kernel="poly", gamma=0.1),
        widest.SVR(gamma=0.1),
        widest.OneClassSVM(gamma=0.1),
        widest.ApproximateSVC(gamma=0.1, n_components=20, random_state=0),
        widest.KNeighborsClassifier(),
        widest.KNeighborsClassifier(metric="cosine"),
        widest.KNeighborsClassifier(metric="manhattan"),
    ],
    ids=repr,
)
def test_kernels_and_neighbours_take_any_index(model):
    wide, narrow, y = hashed(2**32 - 2)
    stored = pickle.dumps(clone(model).fit(wide, y))
    assert len(stored) < 50_000
    expected = answers(clone(model).fit(narrow, y), narrow)
    assert_allclose(answers(pickle.loads(stored), wide), expected, atol=1e-9)


@pytest.mark.parametrize(
    "model",
    [
        widest.LogisticRegression(),
        widest.LinearSVC(dual=True, random_state=0),
        widest.LinearSVC(dual=False),
        widest.Perceptron(),
        widest.MLPClassifier(4, solver="lbfgs", max_iter=2000, alpha=5, random_state=0),
    ],
    ids=repr,
)
def test_weights_are_those_of_the_columns_in_use(model):
    wide, narrow, y = hashed(2**17)
    found, expected = clone(model).fit(wide, y), clone(model).fit(narrow, y)
    assert_allclose(answers(found, wide), answers(expected, narrow), atol=1e-12)
    weights = [m.coef_ if hasattr(m, "coef_") else m.coefs_[0].T for m in (found, expected)]
    assert weights[0].shape[1] == 2**17
    assert_array_equal(weights[0][:, np.unique(wide.indices)], weights[1])
    assert np.count_nonzero(weights[0]) == np.count_nonzero(weights[1])


@pytest.mark.parametrize("classes", [2, 4])
def test_gamma_and_coef_count_the_unused_columns(classes):
    wide, narrow, y = hashed(2**30, classes=classes)
    cells = wide.shape[0] * wide.shape[1]
    variance = np.sum(wide.data**2) / cells - (wide.data.sum() / cells) ** 2
    assert widest.SVC().fit(wide, y).gamma_ == pytest.approx(1 / (2**30 * variance), rel=1e-12)
    found = widest.SVC(kernel="linear", tol=1e-9).fit(wide, y).coef_
    expected = widest.SVC(kernel="linear", tol=1e-9).fit(narrow.toarray(), y).coef_
    assert found.shape == (len(expected), 2**30)
    positions = np.unique(wide.indices).searchsorted(found.indices)
    found = scipy.sparse.csr_array((found.data, positions, found.indptr), shape=expected.shape)
    assert_allclose(found.toarray(), expected, atol=1e-7)


def test_the_libsvm_tools_take_any_index(tmp_path):
    (tmp_path / "data").write_text("1 1:1\n-1 2000000000:1\n")
    for arguments in "svm-train -g 1 data model", "svm-predict data model out":
        command = [sys.executable, "-m", "widest", *arguments.split()]
        subprocess.run(command, cwd=tmp_path, check=True, capture_output=True)
    assert (tmp_path / "out").read_text().split() == ["1", "-1"]


@pytest.mark.parametrize("scale", ["auto", "standard", "range"])
@pytest.mark.parametrize("model", ["svm", "logistic", "knn", "tree"])
def test_a_column_may_span_the_whole_range(model, scale):
    y = np.arange(60) % 4 == 0
    table = {"x": np.where(y, LARGEST, -LARGEST), "y": y}
    options = {"model": model, "scale": scale, "numeric": ["x"], "evaluate": "holdout"}
    assert_array_equal(widest.train(table, "y", **options).predict(table), y)


def test_cluster_centres_may_span_the_whole_range():
    table = {"x": np.where(np.arange(60) % 4 == 0, 1.79e308, -1.79e308)}
    (centre,) = widest.cluster(table, clusters=[2], numeric=["x"]).to_dict()["centres"]
    assert_allclose(sorted(centre["values"]), [-1.79e308, 1.79e308])


def test_a_value_that_scaling_takes_out_of_range_is_named():
    table = {"x": np.linspace(0, 1, 40), "y": np.arange(40) < 20}
    model = widest.train(table, "y", model="logistic", evaluate="none")
    with pytest.raises(ValueError, match=r"column 'x' has the value 1\.79.*overflows"):
        model.predict({"x": [0.5, LARGEST]})
