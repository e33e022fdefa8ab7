"""scikit-learn's arguments for boosting, as the engine takes them."""

from collections.abc import Mapping, Sequence
from numbers import Integral
from typing import Any

import numpy as np

from ._inputs import Array


def monotonic_signs(given: Any, names: Array | None) -> Any:
    """A sign for each feature, where `given` may have them by name."""
    if not isinstance(given, Mapping):
        return given
    if names is None:
        raise ValueError("monotonic_cst is a dict, but X has no feature names: pass a data frame")
    if unexpected := [name for name in given if name not in names]:
        raise ValueError(f"monotonic_cst contains unexpected feature names: {unexpected}")
    return [given.get(name, 0) for name in names]


def interaction_sets(given: Any) -> Any:
    """The sets in one list, with features counted from 1 and a 0 after each set."""
    if given is None or isinstance(given, str):
        return given
    try:
        sets = [list(features) for features in given]
    except TypeError:
        raise ValueError(f"interaction_cst must be lists of features, not {given!r}") from None
    if not all(isinstance(at, Integral) and int(at) >= 0 for features in sets for at in features):
        raise ValueError(f"interaction_cst must hold positions of features, not {given!r}")
    return [at + 1 for features in sets for at in (*features, -1)]


def stacked(first: Any, second: Any) -> Any:
    """The rows of both, which are stored alike."""
    if len(first) != len(second):
        raise ValueError("X and X_val must both be dense, or both sparse")
    if len(first) == 2:
        return np.concatenate([first[0], second[0]]), first[1]
    starts = np.concatenate([first[0], second[0][1:] + first[0][-1]])
    return starts, *(np.concatenate([first[at], second[at]]) for at in (1, 2)), first[3]


def codes_among(classes: Array, y: Any) -> Array:
    """The position of each label among the classes."""
    labels = np.ravel(y)
    if not np.isin(labels, classes).all():
        raise ValueError("y_val has a label that y lacks")
    return np.searchsorted(classes, labels).astype(np.uint32)


def has_stalled(scores: Sequence[float], patience: int, tol: float) -> bool:
    """Whether none of the last scores is higher, by `tol`, than the one before them."""
    return len(scores) > patience and not max(scores[-patience:]) > scores[-patience - 1] + tol
