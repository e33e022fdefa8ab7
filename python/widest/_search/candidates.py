"""Sorts a search's candidates by the work that they can share."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from sklearn.base import clone
from sklearn.pipeline import Pipeline

from .._base import Estimator


@dataclass
class Preparation:
    """The steps before a Pipeline's last in one setting, and the candidates behind them."""

    steps: Pipeline | None
    # Each group is one sweep: its candidates' last steps, by position in the search.
    groups: dict[Hashable, dict[int, Estimator]] = field(default_factory=dict)


def last_step(estimator: Any) -> tuple[str, Any]:
    """The prefix of the predicting step's parameters, and that step."""
    if type(estimator) is Pipeline and estimator.steps:
        name, step = estimator.steps[-1]
        return f"{name}__", step
    return "", estimator


def is_ours(step: Any) -> bool:
    """A user's subclass does not count: a sweep would bypass the methods that it overrides."""
    return isinstance(step, Estimator) and type(step).__module__.startswith("widest.")


def configured(estimator: Any, parameters: Mapping[str, Any]) -> Any:
    return clone(estimator).set_params(**clone(dict(parameters), safe=False))


def arrange(estimator: Any, candidates: Sequence[Mapping[str, Any]]) -> list[Preparation]:
    """The candidates that sweeps can try, by the steps that come before them."""
    prefix, usual_step = last_step(clone(estimator))
    preparations: dict[Hashable, Preparation] = {}
    for position, parameters in enumerate(candidates):
        own = {k.removeprefix(prefix): v for k, v in parameters.items() if k.startswith(prefix)}
        earlier = {k: v for k, v in parameters.items() if not k.startswith(prefix)}
        step = earlier.pop(prefix.removesuffix("__"), usual_step)
        sweepable = is_ours(step) and own.keys() <= step._defaults().keys()
        if not sweepable or "steps" in earlier:
            continue
        step = twin(step, own)
        group = step._sweep_group()
        if group is None or not _hashable(group):
            continue
        key = frozenset((name, _identity(value)) for name, value in earlier.items())
        if key not in preparations:
            whole = configured(estimator, earlier)
            preparations[key] = Preparation(whole[:-1] if prefix and len(whole) > 1 else None)
        preparations[key].groups.setdefault(group, {})[position] = step
    return list(preparations.values())


def twin(step: Estimator, parameters: Mapping[str, Any]) -> Estimator:
    """An unfitted copy with other parameters, at a hundredth of the cost of `clone`."""
    copy = object.__new__(type(step))
    state = step.__dict__
    copy.__dict__ = {name: state[name] for name in step._defaults()} | dict(parameters)
    return copy


def _identity(value: Any) -> Hashable:
    return (value.__class__.__name__, value) if _hashable(value) else id(value)


def _hashable(value: Any) -> bool:
    try:
        hash(value)
    except TypeError:
        return False
    return True
