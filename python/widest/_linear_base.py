"""What the linear classifiers share."""

from __future__ import annotations

from typing import Any

from ._base import Classifier
from ._inputs import Array
from ._model import fitted
from ._to_sklearn import of_estimator


class LinearClassifier(Classifier):
    """A classifier whose scores are `X @ coef_.T + intercept_`."""

    def to_sklearn(self) -> Any:
        """The same fitted model as scikit-learn's estimator, for converters and explainers."""
        return of_estimator(self)

    @fitted
    def coef_(self) -> Array:
        """The weights: a row for each class, or one row for two classes."""
        return self._model.arrays["weights"]

    @fitted
    def intercept_(self) -> Array:
        """The constant for each row of `coef_`."""
        return self._model.arrays["intercepts"]

    @fitted
    def n_iter_(self) -> Array | int:
        """The iterations taken, by the class that needed most."""
        return int(self._model.facts["iterations"])
