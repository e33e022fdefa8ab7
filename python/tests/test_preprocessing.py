import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from numpy.testing import assert_allclose
from sklearn.datasets import make_circles
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures

import widest


@pytest.mark.parametrize("degree", [1, 2, 4])
def test_polynomial_terms_are_scikit_learns(degree, blobs):
    X = np.maximum(blobs()[0], 0)
    expected = PolynomialFeatures(degree, include_bias=False).fit_transform(X)
    lift = widest.PolynomialLift(degree)
    assert_allclose(lift.fit_transform(X), expected)
    assert_allclose(lift.fit_transform(scipy.sparse.csc_array(X)).toarray(), expected)


def test_lifted_columns_are_named():
    frame = pd.DataFrame({"a": [2.0], "b": [3.0]})
    lifted = widest.PolynomialLift().set_output(transform="pandas").fit_transform(frame)
    assert lifted.iloc[0].to_dict() == {"a": 2, "b": 3, "a^2": 4, "a*b": 6, "b^2": 9}


def test_the_squared_norm_makes_circles_separable():
    X, y = make_circles(60, factor=0.5, random_state=0)
    hard = widest.SVC(kernel="linear", C=np.inf, tol=1e-9)
    make_pipeline(widest.SquaredNormLift(), hard).fit(X, y)
    assert_allclose(hard.margin_, [1 - 0.5**2], rtol=1e-6)


@pytest.mark.parametrize("degree", [0, 1.5, 33])
def test_a_bad_degree_is_refused(degree):
    with pytest.raises(ValueError, match="degree"):
        widest.PolynomialLift(degree).fit_transform([[1.0]])
