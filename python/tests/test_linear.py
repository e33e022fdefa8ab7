"""The linear models and the network, against scikit-learn and SciPy."""

import numpy as np
import pytest
from scipy import optimize, sparse, special
from sklearn import linear_model, model_selection, neural_network, svm
from sklearn.exceptions import ConvergenceWarning

import widest

# scikit-learn 1.10 has deprecated C.
pytestmark = pytest.mark.filterwarnings("ignore::FutureWarning")
CONVERGES = pytest.mark.filterwarnings("error::sklearn.exceptions.ConvergenceWarning")


@pytest.fixture(params=[(2, "dense"), (4, "dense"), (2, "sparse"), (3, "sparse")], ids=str)
def problem(request, blobs):
    classes, layout = request.param
    random = np.random.default_rng(1)
    X, y = blobs(rows=90, classes=classes, columns=5 if layout == "dense" else 200)
    if layout == "sparse":
        X = sparse.csr_matrix(X * (random.random(X.shape) < 0.04))
    return X, y, random.uniform(0.2, 2, len(y))


def signs(y):
    one_hot = np.where(y[:, None] == np.unique(y), 1, -1)
    return one_hot[:, 1:] if one_hot.shape[1] == 2 else one_hot


def penalty(weights, l1_ratio):
    return l1_ratio * np.abs(weights).sum() + (1 - l1_ratio) * (weights**2).sum() / 2


@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize("l1_ratio", [0.0, 0.4, 1.0])
@CONVERGES
def test_logistic_regression_reaches_scikit_learns_optimum(problem, l1_ratio, fit_intercept):
    X, y, weights = problem

    def objective(model):
        scores = X @ model.coef_.T + model.intercept_
        scores = np.hstack([0 * scores, scores]) if scores.shape[1] == 1 else scores
        losses = special.logsumexp(scores, axis=1) - scores[np.arange(len(y)), y]
        return 0.7 * (weights * np.where(y == 1, 2, 1)) @ losses + penalty(model.coef_, l1_ratio)

    settings = {"C": 0.7, "l1_ratio": l1_ratio, "fit_intercept": fit_intercept, "tol": 1e-9}
    settings |= {"class_weight": {1: 2}, "max_iter": 100_000, "random_state": 0}
    ours = widest.LogisticRegression(**settings).fit(X, y, weights)
    theirs = linear_model.LogisticRegression(solver="saga" if l1_ratio else "lbfgs", **settings)
    # On sparse rows saga damps the intercept's steps, and stops before it has arrived.
    theirs.fit(X.toarray() if sparse.issparse(X) else X, y, weights)
    assert objective(ours) == pytest.approx(objective(theirs), rel=1e-6)
    assert ours.describe()["objective"] == pytest.approx(objective(ours), rel=1e-9)
    np.testing.assert_allclose(ours.predict_proba(X), theirs.predict_proba(X), atol=1e-4)
    assert (ours.coef_.shape, ours.n_iter_.shape) == (theirs.coef_.shape, theirs.n_iter_.shape)


def margin_objective(model, X, y, weights):
    slacks = np.maximum(0, 1 - signs(y) * (X @ model.coef_.T + model.intercept_))
    losses = slacks if model.loss == "hinge" else slacks**2
    constants = model.intercept_ / (model.intercept_scaling or np.inf)
    size = penalty(np.append(model.coef_, constants), float(model.penalty == "l1"))
    return model.C * (weights @ losses).sum() + size


@pytest.mark.parametrize(
    ("loss", "norm", "dual"),
    [
        ("squared_hinge", "l2", True),
        ("squared_hinge", "l2", False),
        ("squared_hinge", "l1", False),
        ("hinge", "l2", True),
        ("hinge", "l2", False),
    ],
)
@CONVERGES
def test_the_linear_svm_reaches_liblinears_optimum(problem, loss, norm, dual):
    X, y, weights = problem
    settings = {"loss": loss, "penalty": norm, "C": 0.3, "intercept_scaling": 2, "tol": 1e-8}
    settings |= {"max_iter": 1_000_000, "random_state": 0}
    ours = widest.LinearSVC(dual=dual, **settings).fit(X, y, weights)
    theirs = svm.LinearSVC(**settings).fit(X, y, weights)
    found = margin_objective(ours, *problem)
    assert found == pytest.approx(margin_objective(theirs, *problem), rel=1e-6)
    assert ours.describe()["objective"] == pytest.approx(found, rel=1e-9)


@CONVERGES
def test_the_l1_hinge_reaches_the_linear_programmes_optimum(problem):
    X, y, weights = problem
    ours = widest.LinearSVC("l1", "hinge", intercept_scaling=None, tol=1e-8, max_iter=100_000)
    optimum, rows = 0, X.toarray() if sparse.issparse(X) else X
    for sign in signs(y).T:
        signed = sign[:, None] * np.column_stack([rows, np.ones(len(y))])
        costs = np.append(np.ones(rows.shape[1]), 0)
        margins = np.hstack([signed, -signed, np.eye(len(y))])
        optimum += optimize.linprog(np.r_[costs, costs, weights], -margins, -np.ones(len(y))).fun
    assert margin_objective(ours.fit(X, y, weights), *problem) == pytest.approx(optimum, rel=1e-6)


def test_class_weights_against_the_rest_follow_liblinear(blobs):
    X, y = blobs(classes=3)
    settings = {"class_weight": {0: 4, 2: 0.5}, "tol": 1e-10}
    ours, theirs = widest.LinearSVC(**settings).fit(X, y), svm.LinearSVC(**settings).fit(X, y)
    np.testing.assert_allclose(ours.coef_, theirs.coef_, atol=1e-6)


@CONVERGES
def test_linear_svc_penalises_its_intercept_unless_told_not_to():
    X, y = np.array([[1000.0], [1001], [1003], [1004]]), np.array([0, 0, 1, 1])
    model = widest.LinearSVC(loss="hinge", C=10, tol=1e-8)
    # With every row inside the margin, (w, b) = C Σ y (x, 1) would be (60, 0). So the first stop
    # is the margin of x = 1004, on the line 1004 w + b = 1, where the loss is 10 (4 − 6 w).
    w = (60 + 1004) / (1 + 1004**2)
    model.fit(X, y)
    assert (model.coef_.item(), model.intercept_.item()) == pytest.approx((w, 1 - 1004 * w))
    model.set_params(intercept_scaling=None).fit(X, y)
    assert (model.coef_.item(), model.intercept_.item()) == pytest.approx((1, -1002))


def test_every_spelling_of_the_logistic_penalty(blobs):
    X, y = blobs(columns=2)

    def weights(**settings):
        return widest.LogisticRegression(tol=1e-10, **settings).fit(X, y).coef_.tolist()

    assert weights(alpha=4) == weights(C=0.25) != weights()
    assert weights(alpha=0) == weights(C=np.inf) == weights(penalty=None)
    assert weights(penalty="l1") == weights(l1_ratio=1) != weights()
    theirs = linear_model.LogisticRegression(solver="liblinear", tol=1e-10).fit(X, y)
    np.testing.assert_allclose(weights(solver="liblinear"), theirs.coef_, rtol=1e-6)
    for wrong in {"alpha": 2, "C": 2}, {"solver": "simplex"}, {"penalty": "l3"}:
        with pytest.raises(ValueError, match=next(iter(wrong))):
            weights(**wrong)


def test_the_perceptron_takes_scikit_learns_steps(blobs):
    X, y = blobs(classes=3)
    weights = np.linspace(0.5, 2, len(y))
    settings = {"shuffle": False, "tol": None, "max_iter": 7, "eta0": 0.5, "class_weight": {1: 3}}
    plain = linear_model.Perceptron(**settings)
    averaged = linear_model.SGDClassifier(
        "perceptron", penalty=None, learning_rate="constant", average=True, **settings
    )
    for theirs in plain, averaged:
        ours = widest.Perceptron(average=theirs is averaged, **settings).fit(X, y, weights)
        theirs.fit(X, y, sample_weight=weights)
        np.testing.assert_allclose(ours.coef_, theirs.coef_, rtol=1e-9)
        np.testing.assert_allclose(ours.intercept_, theirs.intercept_, rtol=1e-9)
        assert len(ours.mistakes_) == ours.n_iter_ == 7


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("activation", ["relu", "tanh", "logistic", "identity"])
@pytest.mark.parametrize("solver", ["adam", "sgd"])
def test_the_network_takes_scikit_learns_steps(problem, solver, activation):
    X, y, weights = problem
    settings = {"hidden_layer_sizes": (7, 5), "activation": activation, "solver": solver}
    settings |= {"alpha": 0.3, "batch_size": 32, "shuffle": False, "max_iter": 4, "random_state": 0}
    # A step too small to change a weight leaves the start to be read.
    start = widest.MLPClassifier(learning_rate_init=1e-30, **settings).fit(X, y)
    layers = iter(zip(start.coefs_, start.intercepts_, strict=True))

    class FromOurStart(neural_network.MLPClassifier):
        def _init_coef(self, *_):
            return [part.copy() for part in next(layers)]

    ours = widest.MLPClassifier(learning_rate_init=0.01, **settings).fit(X, y, weights)
    theirs = FromOurStart(learning_rate_init=0.01, **settings).fit(X, y, weights)
    np.testing.assert_allclose(ours.loss_curve_, theirs.loss_curve_, rtol=1e-5)
    np.testing.assert_allclose(ours.predict_proba(X), theirs.predict_proba(X), atol=1e-5)
    for name in "n_layers_", "n_outputs_", "out_activation_", "n_iter_", "validation_scores_":
        assert getattr(ours, name) == getattr(theirs, name)


@pytest.mark.parametrize("model", [widest.LogisticRegression, widest.LinearSVC])
def test_a_warm_path_scores_as_refits_do(problem, model):
    X, y, _ = problem
    arguments = model(tol=1e-9, max_iter=10_000), {"C": np.logspace(-2, 1, 5)}
    ours, theirs = (
        search(*arguments, cv=3, scoring="roc_auc" if y.max() == 1 else "accuracy").fit(X, y)
        for search in (widest.GridSearchCV, model_selection.GridSearchCV)
    )
    np.testing.assert_allclose(*(s.cv_results_["mean_test_score"] for s in (ours, theirs)))


def test_trouble_is_a_warning_or_an_error(blobs):
    X, y = blobs()
    for model in widest.LogisticRegression, widest.LinearSVC, widest.MLPClassifier:
        with pytest.warns(ConvergenceWarning, match="raise max_iter"):
            model(max_iter=1).fit(X, y)
    with pytest.warns(ConvergenceWarning, match="separable"):
        widest.LogisticRegression(C=np.inf).fit(X, X[:, 0] > 0)
    with pytest.raises(ValueError, match="Lower learning_rate_init"):
        widest.MLPClassifier(solver="sgd", learning_rate_init=1e30).fit(X, y)
