"""Small inputs of kinds that other tools get wrong, with results worked out by hand."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.model_selection import GroupKFold, KFold
from sklearn.neighbors import KNeighborsClassifier

import widest
from widest.metrics import Predictions

X4, Y4 = np.array([[0.0], [1], [3], [4]]), [0, 0, 1, 1]
X6, Y6 = np.array([[0.0], [1], [4], [5], [8], [9]]), [0, 0, 1, 1, 2, 2]


def linear(**parameters):
    return widest.SVC(**{"kernel": "linear", "C": 10, "tol": 1e-8} | parameters)


def assert_plane(model, w, b):
    weights = model.coef_.toarray() if scipy.sparse.issparse(model.coef_) else model.coef_
    assert_allclose(weights, [w], rtol=1e-6)
    assert_allclose(model.intercept_, [b], rtol=1e-6)


def test_probability_never_falls_as_the_score_rises():
    model = widest.SVC(gamma=10, probability=True, random_state=0).fit(X4, Y4)
    queries = np.linspace(-1, 5, 61)[:, None]
    probabilities = model.predict_proba(queries)
    assert (np.diff(probabilities[model.decision_function(queries).argsort(), 1]) >= 0).all()
    assert_array_equal(model.predict(queries), probabilities.argmax(axis=1))


def test_a_row_without_weight_keeps_its_place_in_the_numbering():
    model = linear().fit([[9], *X4], [0, *Y4], sample_weight=[0, 1, 1, 1, 1])
    assert_plane(model, [1], -2)
    assert model.support_.tolist() == [2, 3]


def test_a_weight_is_a_repeat():
    weighted, repeated = (widest.SVC(class_weight="balanced", tol=1e-10) for _ in range(2))
    weighted.fit(X4, Y4, sample_weight=[3, 1, 1, 1])
    repeated.fit([X4[0], X4[0], *X4], [0, 0, *Y4])
    assert_allclose(weighted.class_weight_, [0.75, 1.5])
    assert_allclose(weighted.decision_function(X6), repeated.decision_function(X6), atol=1e-8)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("scale", [1e3, 1e5])
def test_unscaled_data_does_not_stall(scale):
    model = widest.SVC(kernel="linear").fit(scale * np.arange(1, 5)[:, None], [0, 1, 0, 1])
    assert_allclose(model.coef_, [[2 / (3 * scale)]], rtol=1e-3)
    assert_allclose(model.intercept_, [-5 / 3], rtol=1e-3)


@pytest.mark.parametrize("offset", [0, 1e8])
def test_a_large_offset_does_not_cancel(offset):
    model = widest.SVC(gamma=1, C=10).fit([[offset], [offset + 1]], [0, 1])
    assert_allclose(model.decision_function([[offset + 0.25]]), [-0.584746], atol=2e-6)


def test_the_intercept_is_not_penalised():
    assert_plane(linear().fit(X4 + 1000, Y4), [1], -1002)


def test_a_three_way_tie():
    X = [[0, 0], [1, 3], [4, 0], [5, 1], [2, 4], [6, 5]]
    assert linear().fit(X, Y6).predict([[2.73, 2.29]]) == [0]
    assert linear(break_ties=True).fit(X, Y6).predict([[2.73, 2.29]]) == [2]


def test_an_infeasible_nu_names_the_limit():
    with pytest.raises(ValueError, match=r"0\.4"):
        widest.NuSVC(nu=0.5).fit([[0], [1], [2], [3], [9]], [0, 0, 0, 0, 1])


@pytest.mark.parametrize("step", [1, -1])
def test_classes_are_sorted_whatever_the_row_order(step):
    model = linear().fit(X4[::step], ["a", "a", "z", "z"][::step])
    assert model.classes_.tolist() == ["a", "z"]
    assert_plane(model, [1], -2)


@pytest.mark.parametrize("container", [list, np.array, pd.Series])
def test_fractional_labels_are_refused(container):
    with pytest.raises(ValueError, match="continuous"):
        widest.SVC().fit(X4, container([0.2, 0.2, 0.7, 0.7]))


@pytest.mark.parametrize("labels", [[False, True], [-7, 2**62], ["b", "é"], [1.0, 2.0]], ids=str)
@pytest.mark.parametrize("container", [list, np.array, pd.Series, pl.Series])
def test_labels_come_back_as_they_went_in(labels, container):
    predicted = linear().fit(X4[1:3], container(labels)).predict(X4[1:3]).tolist()
    assert [(label, type(label)) for label in predicted] == [(x, type(x)) for x in labels]


def read_only(array):
    array.flags.writeable = False
    return array


def misaligned(X):
    return np.frombuffer(b"." + X.tobytes(), offset=1).reshape(X.shape)


def wide_indices(X):
    X = scipy.sparse.csr_array(X)
    X.indices, X.indptr = X.indices.astype(np.int64), X.indptr.astype(np.int64)
    return X


LAYOUTS = {
    "read-only": read_only,
    "fortran": np.asfortranarray,
    "strided": lambda X: np.repeat(X, 2, axis=1)[:, ::2],
    "reversed": lambda X: X[::-1].copy()[::-1],
    "misaligned": misaligned,
    "big-endian": lambda X: X.astype(">f8"),
    "half": lambda X: X.astype(np.float16),
    "single": lambda X: X.astype(np.float32),
    "long": lambda X: X.astype(np.longdouble),
    "integer": lambda X: X.astype(np.int8),
    "list": np.ndarray.tolist,
    "pandas": lambda X: pd.DataFrame(X, columns=["a", "b"]).convert_dtypes(),
    "polars": lambda X: pl.DataFrame(X, schema=["a", "b"], orient="row"),
    "csc": scipy.sparse.csc_matrix,
    "coo": lambda X: scipy.sparse.coo_array(X.astype(np.float32)),
    "64-bit indices": wide_indices,
}


@pytest.mark.parametrize("layout", LAYOUTS.values(), ids=LAYOUTS)
def test_any_layout_gives_the_same_model(layout):
    X = layout(np.array([[2.0, 1], [4, 3]]))
    model = linear().fit(X, [0, 1])
    assert_plane(model, [0.5, 0.5], -2.5)
    assert_allclose(model.decision_function(X), [-1, 1], rtol=1e-6)


@pytest.mark.parametrize(
    ("data", "indices", "starts"),
    [([1.0, 2, 3, 4], [1, 0, 1, 0], [0, 2, 4]), ([1.0, 2, 1, 4, 2], [1, 0, 1, 0, 1], [0, 2, 5])],
    ids=["unsorted", "repeated"],
)
def test_disorderly_sparse_rows_are_read_and_left_untouched(data, indices, starts):
    X = scipy.sparse.csr_matrix((data, indices, starts))
    model = linear().fit(X, [0, 1])
    assert_plane(model, [0.5, 0.5], -2.5)
    assert model.predict(X).tolist() == [0, 1]
    assert (X.data.tolist(), X.indices.tolist(), X.indptr.tolist()) == (data, indices, starts)


def test_a_model_keeps_no_view_of_the_callers_array():
    X = X4.copy()
    model = widest.SVC().fit(X, Y4)
    expected = model.decision_function(X6)
    X[:] = 0
    assert_array_equal(model.decision_function(X6), expected)


def test_sparse_and_dense_rows_may_be_mixed(blobs):
    X, y = blobs()
    sparse = scipy.sparse.csr_array(X)
    first, second = (widest.SVC(tol=1e-9).fit(rows, y) for rows in (X, sparse))
    assert_allclose(first.decision_function(sparse), second.decision_function(X), atol=1e-6)


@pytest.mark.parametrize(
    "model", [KNeighborsClassifier(1), widest.SVC(probability=True, random_state=0)]
)
def test_probabilities_stay_aligned_when_a_fold_lacks_a_class(model):
    with pytest.warns(RuntimeWarning, match="class"):
        found = widest.cross_val_predict(model, X6, Y6, cv=KFold(3), method="predict_proba")
    assert found.shape == (6, 3)
    assert_array_equal(found[np.arange(6), Y6], 0)
    assert_allclose(found.sum(axis=1), 1)


@pytest.mark.parametrize("model", [KNeighborsClassifier(1), linear()])
@pytest.mark.filterwarnings("ignore:.*lack a class")
def test_predictions_when_a_fold_lacks_a_class(model):
    assert widest.cross_val_predict(model, X6, Y6, cv=KFold(3)).tolist() == [1, 1, 0, 2, 1, 1]


def test_groups_stay_on_one_side_of_nested_splits():
    groups = np.repeat(np.arange(6), 2)
    X, y, seen = np.c_[groups, np.arange(12) % 2], np.arange(12) % 2, []

    class Recording(GroupKFold):
        def split(self, X, y, groups):
            for train, test in super().split(X, y, groups):
                seen.append(set(X[train, 0]) & set(X[test, 0]))
                yield train, test

    search = widest.GridSearchCV(linear(), {"C": [1, 10]}, cv=Recording(2))
    widest.cross_val_score(search, X, y, groups=groups, cv=Recording(3), params={"groups": groups})
    assert seen == [set()] * (3 + 3 * 2)


CLASSIFIERS = [
    widest.SVC(tol=1e-9),
    widest.NuSVC(nu=0.3, tol=1e-9),
    widest.AdaptiveSVC(tol=1e-9, random_state=0),
    widest.ApproximateSVC(tol=1e-9, random_state=0),
    widest.LinearSVC(tol=1e-9, random_state=0),
    widest.LogisticRegression(tol=1e-9),
    widest.Perceptron(),
    widest.MLPClassifier(3, max_iter=5, random_state=0),
    widest.KNeighborsClassifier(3),
    widest.DecisionTreeClassifier(),
    widest.RandomForestClassifier(3, random_state=0),
    widest.HistGradientBoostingClassifier(max_iter=5, min_samples_leaf=1),
]
MODELS = [
    *CLASSIFIERS,
    *(kind(tol=1e-9) for kind in (widest.SVR, widest.NuSVR, widest.OneClassSVM)),
    *(kind(2, random_state=0) for kind in (widest.KMeans, widest.GaussianMixture)),
    widest.PolynomialLift(),
    widest.SquaredNormLift(),
]
X8 = np.array([[2.0, 1], [0, 3], [1, 1], [4, 0], [4, 3], [6, 5], [3, 7], [7, 2]])
Y8 = np.repeat([0, 1], 4)


def named(model):
    return type(model).__name__


def finest_answer(model, X):
    methods = "score_samples", "decision_function", "predict_proba", "transform", "predict"
    answer = next(getattr(model, name) for name in methods if hasattr(model, name))(X)
    return answer.toarray() if scipy.sparse.issparse(answer) else answer


def unsorted(X):
    starts = np.arange(0, X.size + 1, 2)
    return scipy.sparse.csr_matrix((X[:, ::-1].ravel(), [1, 0] * len(X), starts))


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("model", MODELS, ids=named)
def test_every_model_reads_every_layout_and_leaves_it_untouched(model):
    expected = finest_answer(clone(model).fit(X8, Y8), X8)
    for name, layout in (LAYOUTS | {"unsorted": unsorted}).items():
        X = layout(X8.copy())
        before = pickle.dumps(X)
        if isinstance(model, widest.GaussianMixture) and scipy.sparse.issparse(X):
            with pytest.raises(TypeError, match="toarray"):
                clone(model).fit(X, Y8)
            continue
        found = finest_answer(clone(model).fit(X, Y8), X)
        assert_allclose(found, expected, atol=1e-5, err_msg=name)
        assert name == "pandas" or pickle.dumps(X) == before, name


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("model", MODELS, ids=named)
def test_every_model_owns_its_numbers_and_keeps_their_digits(model):
    X, queries = X8 + 1e-9, X8 + 0.1
    model = clone(model).fit(X, Y8)
    expected = finest_answer(model, queries)
    X[:] = 0
    assert_array_equal(finest_answer(model, queries), expected)
    assert_array_equal(finest_answer(pickle.loads(pickle.dumps(model)), queries), expected)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("model", CLASSIFIERS, ids=named)
def test_every_classifier_sorts_its_classes_and_refuses_fractions(model):
    assert clone(model).fit(X8, np.array(["z", "a"])[Y8]).classes_.tolist() == ["a", "z"]
    with pytest.raises(ValueError, match="continuous"):
        clone(model).fit(X8, 0.2 + Y8 / 2)


@pytest.mark.parametrize("kind", [widest.KMeans, widest.GaussianMixture])
def test_a_clusterings_score_checks_its_weights(kind):
    model = kind(2, random_state=0).fit(X8)
    repeated = model.score(X8[[0, *range(8)]])
    assert_allclose(model.score(X8, sample_weight=[2] + [1] * 7), repeated)
    for weights in np.ones((8, 1)), [1], [-1] + [1] * 7, [np.nan] * 8:
        with pytest.raises(ValueError, match="sample_weight"):
            model.score(X8, sample_weight=weights)


def test_the_logistic_intercept_is_not_penalised():
    model = widest.LogisticRegression(C=1e-9).fit(X4, [0, 1, 1, 1])
    assert_allclose(model.intercept_, [np.log(3)], rtol=1e-4)


def test_one_class_in_the_test_rows():
    said = Predictions(["yes"] * 3, ["yes"] * 3, y_score=[1, 2, 3], labels=["no", "yes"])
    assert said.confusion_matrix().tolist() == [[0, 0], [0, 3]]
    assert said.metric("roc_auc") is None and said.metric("mcc") is None


def trained_on(text, folder, **settings):
    (folder / "train.svm").write_text(text)
    settings = {"kernel": "rbf", "probability": False} | settings
    options = {"set": settings, "scale": "none", "evaluate": "none", "quiet": True}
    return widest.train(folder / "train.svm", **options)


def scores_for(model, text, folder):
    (folder / "test.svm").write_text(text)
    return model.decision_function(folder / "test.svm", quiet=True)


def test_an_unseen_sparse_feature_counts_in_the_distance(tmp_path):
    model = trained_on("1 1:1\n-1\n", tmp_path, gamma=1, C=10)
    assert_allclose(scores_for(model, "1 1:1\n1 1:1 2:1\n", tmp_path), [1, 0.367879], atol=1e-6)


def test_an_index_means_the_same_in_a_file_without_index_0(tmp_path):
    model = trained_on("1 0:2 1:1\n-1 1:3\n", tmp_path, gamma=0.1, C=10)
    alone = scores_for(model, "1 1:1\n", tmp_path)
    assert_allclose(alone, scores_for(model, "1 1:1\n1 0:1\n", tmp_path)[:1])


def test_a_decimal_comma_in_a_sparse_file_names_its_line(tmp_path):
    with pytest.raises(ValueError, match="line 2"):
        trained_on("-1 1:1\n1 1:0,25\n", tmp_path, gamma=1, C=1)


def test_saving_loses_no_digits(tmp_path):
    text = "1 1:1000.00001\n-1 1:1000.00004\n"
    model = trained_on(text, tmp_path, gamma=1e8, C=100)
    model.save(tmp_path / "model")
    for one in model, widest.load(tmp_path / "model"):
        assert_allclose(scores_for(one, text, tmp_path), [1, -1], atol=1e-5)
