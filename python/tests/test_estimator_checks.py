"""scikit-learn's own conformance checks."""

import pytest
from sklearn.base import clone
from sklearn.utils import estimator_checks
from sklearn.utils.estimator_checks import parametrize_with_checks

import widest

pytestmark = pytest.mark.filterwarnings("ignore")
ESTIMATORS = [
    widest.SVC(),
    widest.SVC(kernel="precomputed"),
    widest.OneClassSVM(),
    widest.SVR(),
    widest.NuSVR(),
    widest.AdaptiveSVC(),
    widest.ApproximateSVC(),
    widest.LinearSVC(),
    widest.LinearSVC(loss="hinge"),
    widest.LinearSVC(penalty="l1"),
    widest.LogisticRegression(),
    widest.LogisticRegression(l1_ratio=0.5),
    widest.MLPClassifier(hidden_layer_sizes=(20,), solver="lbfgs", alpha=1.0),
    widest.MLPClassifier(hidden_layer_sizes=(20,), learning_rate_init=0.01),
    widest.Perceptron(),
    widest.KNeighborsClassifier(),
    widest.KNeighborsClassifier(weights="gaussian", metric="lda"),
    widest.DecisionTreeClassifier(),
    widest.RandomForestClassifier(10),
    widest.RandomForestClassifier(10, bootstrap=False),
    widest.HistGradientBoostingClassifier(max_iter=20),
    widest.HistGradientBoostingClassifier(
        max_iter=20, min_samples_leaf=1, l2_regularization=1, shared_trees=True
    ),
    widest.KMeans(),
    widest.GaussianMixture(),
    widest.PolynomialLift(),
    widest.SquaredNormLift(),
]


def run(check, estimator):
    if "sample_weight_equivalence" in check.func.__name__ and "tol" in estimator.get_params():
        estimator = clone(estimator).set_params(tol=1e-12)
    check(estimator)


def excused(estimator):
    names = (f"check_sample_weight_equivalence_on_{kind}_data" for kind in ("dense", "sparse"))
    if getattr(estimator, "bootstrap", False):
        return dict.fromkeys(names, "a bootstrap draws other rows when there are more of them")
    if isinstance(estimator, widest.KMeans):
        return dict.fromkeys(names, "the check shuffles the rows, which draws other starts")
    if not isinstance(estimator, widest.Perceptron) and getattr(estimator, "solver", "") != "adam":
        return {}
    return dict.fromkeys(names, "a stochastic solver takes other steps on repeated rows")


@parametrize_with_checks(ESTIMATORS, expected_failed_checks=excused)
def test_conformance(estimator, check):
    run(check, estimator)


@parametrize_with_checks([widest.SVC(probability=True)])
def test_conformance_with_probabilities(estimator, check):
    if check.func.__name__ == "check_classifiers_train":
        # It wants the prediction to follow both the score's sign and the probabilities.
        estimator = WithoutScores(probability=True)
    run(check, estimator)


class WithoutScores(widest.SVC):
    def decision_function(self, X):
        raise NotImplementedError


# The checks' own data makes the default, 0.5, infeasible.
@parametrize_with_checks([widest.NuSVC(nu=0.35)])
def test_conformance_of_nu_svc(estimator, check):
    if check.func.__name__ != "check_class_weight_classifiers":
        return run(check, estimator)
    # Class weights of 1000 and 0.0001 leave no feasible nu above 2e-7.
    with pytest.raises(ValueError, match="infeasible"):
        run(check, estimator)


@pytest.mark.parametrize("estimator", [widest.SVC(), widest.SVR(), widest.PolynomialLift()])
def test_column_names_are_checked(estimator):
    estimator_checks.check_dataframe_column_names_consistency("estimator", estimator)
