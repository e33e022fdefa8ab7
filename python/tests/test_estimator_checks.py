"""scikit-learn's own conformance checks, with no expected failures."""

import pytest
from sklearn.base import clone
from sklearn.utils import estimator_checks
from sklearn.utils.estimator_checks import parametrize_with_checks

import widest

ESTIMATORS = [
    widest.SVC(),
    widest.SVC(kernel="linear", probability=True),
    widest.SVC(kernel="precomputed"),
    widest.NuSVC(nu=0.1),
    widest.OneClassSVM(),
    widest.SVR(),
    widest.NuSVR(),
    widest.PolynomialLift(),
    widest.SquaredNormLift(),
    widest.GridSearchCV(widest.SVC(), {"C": [0.5, 2]}, cv=2, error_score="raise"),
]


@pytest.mark.filterwarnings("ignore")
@parametrize_with_checks(ESTIMATORS)
def test_conformance(estimator, check):
    if "sample_weight_equivalence" in check.func.__name__ and "tol" in estimator.get_params():
        estimator = clone(estimator).set_params(tol=1e-12)
    check(estimator)


@pytest.mark.parametrize("estimator", [widest.SVC(), widest.SVR(), widest.PolynomialLift()])
def test_column_names_are_checked(estimator):
    estimator_checks.check_dataframe_column_names_consistency("estimator", estimator)
