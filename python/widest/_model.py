"""A fitted model as estimators hold and pickle it."""

import warnings
from collections.abc import Callable
from typing import Any, Generic, Self, TypeVar, overload

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from . import _native
from ._inputs import Array, Notes

T = TypeVar("T")


class lazy(Generic[T]):
    """A property that is worked out once.

    In Python 3.11 `functools.cached_property` holds a lock meanwhile, which a forked child would
    inherit and wait on for ever.
    """

    def __init__(self, read: Callable[[Any], T]) -> None:
        self._read = read

    def __get__(self, instance: object, owner: type) -> T:
        if instance is None:
            return self  # type: ignore[return-value]
        value = vars(instance)[self._read.__name__] = self._read(instance)
        return value


class Model:
    """The engine's model, and what has been read from it so far."""

    def __init__(self, native: _native.Model) -> None:
        self.native = native
        self.attributes: dict[str, Any] = {}

    @lazy
    def _description(self) -> tuple[dict[str, Any], dict[str, Array]]:
        return self.native.describe()

    @property
    def facts(self) -> dict[str, Any]:
        return self._description[0]

    @property
    def arrays(self) -> dict[str, Array]:
        return self._description[1]

    def __reduce__(self) -> tuple[Any, ...]:
        return restore, (self.native.to_bytes(),)


def restore(stored: bytes) -> Model:
    """Pickles name this function, so it keeps its name, module and argument."""
    return Model(_native.Model.from_bytes(stored))


class fitted(Generic[T]):
    """A fitted attribute that is read from the model on first use.

    It cannot be assigned or changed in place, since the model would not follow.
    """

    def __init__(self, read: Callable[[Any], T], doc: str | None = None) -> None:
        self._read = read
        self.__doc__ = doc or read.__doc__

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    @overload
    def __get__(self, estimator: None, owner: type) -> Self: ...
    @overload
    def __get__(self, estimator: object, owner: type) -> T: ...
    def __get__(self, estimator: Any, owner: type) -> Any:
        if estimator is None:
            return self
        known = estimator._fitted().attributes
        if self._name not in known:
            value = known[self._name] = self._read(estimator)
            if isinstance(value, np.ndarray):
                value.flags.writeable = False
        return known[self._name]

    def __set__(self, estimator: object, value: object) -> None:
        raise AttributeError(f"{self._name} is read from the fitted model, and cannot be set")


def fitted_array(key: str, doc: str, dtype: Any = None) -> fitted[Array]:
    """A fitted attribute that is one of the model's arrays."""
    return fitted(lambda estimator: np.asarray(estimator._model.arrays[key], dtype), doc)


def fitted_fact(key: str, doc: str, kind: Callable[[Any], T]) -> fitted[T]:
    """A fitted attribute that is one of the model's figures."""
    return fitted(lambda estimator: kind(estimator._model.facts[key]), doc)


def warn(notes: Notes, stacklevel: int) -> None:
    """Issues the engine's warnings, as from `stacklevel` frames above the caller."""
    for message, convergence in notes:
        category = ConvergenceWarning if convergence else UserWarning
        warnings.warn(message, category, stacklevel=stacklevel + 1)
