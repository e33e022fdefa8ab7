"""Feature lifts: extra columns that let a linear model draw a curved boundary."""

from numbers import Integral
from typing import Any, Self

import numpy as np
from sklearn.base import OneToOneFeatureMixin, TransformerMixin
from sklearn.utils import assert_all_finite
from sklearn.utils.validation import check_is_fitted

from . import _native
from ._base import Durable
from ._inputs import Array, checked_rows, imported

__all__ = ["PolynomialLift", "SquaredNormLift"]


class _Lift(OneToOneFeatureMixin, TransformerMixin, Durable):
    _takes = ("sparse",)

    def _lift(self) -> str:
        raise NotImplementedError

    def fit(self, X: Any, y: Any = None) -> Self:
        """Notes the columns of `X`. A lift learns nothing from the values."""
        rows = checked_rows(self, X, fitting=True)
        assert_all_finite(rows[0] if len(rows) == 2 else rows[2], input_name="X")
        return self

    def transform(self, X: Any) -> Any:
        """The columns of `X`, then the new ones. Sparse rows stay sparse."""
        check_is_fitted(self)
        return imported(_native.lifted(self._lift(), checked_rows(self, X, fitting=False)))

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        """The names of the lifted columns, such as `a^2` and `a*b`."""
        names = super().get_feature_names_out(input_features)
        return np.array(_native.lift_names(self._lift(), [str(name) for name in names]), object)


class PolynomialLift(_Lift):
    """Adds every product of up to `degree` features: a, b becomes a, b, a², ab, b²."""

    def __init__(self, degree: int = 2) -> None:
        self.degree = degree

    def _lift(self) -> str:
        if not isinstance(self.degree, Integral) or self.degree < 1:
            raise ValueError(f"degree cannot be {self.degree!r}; it takes a whole number from 1 up")
        return f"poly{self.degree}"


class SquaredNormLift(_Lift):
    """Adds x₁² + … + x_d², which turns a sphere into a plane."""

    def _lift(self) -> str:
        return "norm"
