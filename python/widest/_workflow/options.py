"""The command's options, as keywords."""

from __future__ import annotations

import math
import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from difflib import get_close_matches
from numbers import Real
from pathlib import Path
from typing import Any, TypeAlias, TypedDict

import numpy as np
from sklearn.model_selection import check_cv

from .. import _native
from .._inputs import Control
from .._progress import progress
from .._resources import default_memory, seed_from, thread_count
from .tables import column_name, to_table

FilePath: TypeAlias = str | os.PathLike[str]


class RunOptions(TypedDict, total=False):
    """How a file is read, and what the work may use."""

    header: bool | None
    separator: str | None
    decimal: str | None
    sheet: str | None
    date_order: str | None
    missing: str | Sequence[str | float] | None
    seed: int | None
    threads: int | None
    memory: float | str | None
    verbose: bool
    quiet: bool


class AssignOptions(RunOptions, total=False):
    strict: bool


class RuleOptions(RunOptions, total=False):
    threshold: float | str | None
    positive: object


class PredictOptions(RuleOptions, total=False):
    strict: bool


class ScoreOptions(RuleOptions, total=False):
    weight: str | None
    group: str | None
    metric: str | None
    cost: Mapping[Any, float] | None
    report: FilePath | None
    plots: FilePath | None
    no_rows: bool


class ExplainOptions(AssignOptions, total=False):
    positive: object
    background: Any


class EvaluateOptions(ScoreOptions, PredictOptions, total=False):
    held_out: FilePath | None
    verbatim: bool


class FitOptions(RunOptions, total=False):
    """How a table is prepared, what is fitted to it, and where the model goes."""

    set: Mapping[str, object] | None
    ignore: str | Sequence[str] | None
    categorical: str | Sequence[str] | None
    numeric: str | Sequence[str] | None
    date: str | Sequence[str] | None
    text: str | Sequence[str] | None
    max_categories: int | None
    scale: str
    out: FilePath | None


class TrainOptions(EvaluateOptions, FitOptions, total=False):
    test: Any
    validation: Any
    lift: str | None
    derive: str | None
    evaluate: str
    time: str | None
    cv: Any
    folds: int | None
    repeats: int | None
    test_size: float | None
    stratify: bool
    search: str
    time_limit: float | None
    checkpoint: FilePath | None


class ClusterOptions(FitOptions, total=False):
    weight: str | None
    assignments: FilePath | None
    report: FilePath | None
    plots: FilePath | None


_COLUMN_LISTS = ("ignore", "categorical", "numeric", "date", "text")
_OUTPUTS = ("out", "held_out", "assignments", "report", "plots")
_READ_HERE = {*RunOptions.__optional_keys__, *_OUTPUTS, "set", "test", "validation", "verbatim"}
_READ_HERE |= {"no_rows", "background"}


def engine_options(options: Mapping[str, Any], allowed: Any, data: Any) -> dict[str, Any]:
    """Checks the keywords against the TypedDict `allowed`, and returns those for the engine."""
    if unknown := options.keys() - allowed.__optional_keys__:
        name, known = min(unknown), sorted(allowed.__optional_keys__)
        close = get_close_matches(name, known, 1)
        nearest = f" (did you mean {close[0]!r}?)" if close else ""
        hint = f"; a model's parameter goes in set={{{name!r}: ...}}"
        raise TypeError(
            f"unknown option {name!r}{nearest}; the options are {', '.join(known)}"
            + (hint if allowed is TrainOptions else "")
        )
    chosen = {k: v for k, v in options.items() if v is not None and k not in _READ_HERE}
    for name in chosen.keys() & _COLUMN_LISTS:
        chosen[name] = column_names(data, chosen[name])
    for name in chosen.keys() & {"weight", "group", "time"}:
        if np.ndim(chosen[name]):
            raise TypeError(f"{name} names a column: add the values to the data, and name them")
        chosen[name] = column_name(data, chosen[name])
    if "cost" in chosen:
        if not isinstance(costs := chosen["cost"], Mapping):
            raise TypeError(f"cost maps labels to costs, as in {{'Yes': 5}}, not {costs!r}")
        chosen["cost"] = [(str(label), cost) for label, cost in costs.items()]
    _check_outputs(data, options)
    return chosen


def column_names(data: Any, given: Any) -> list[str]:
    names = [given] if isinstance(given, str | int | np.integer) else given
    return [column_name(data, name) for name in names]


def named_columns(keywords: Mapping[str, Any]) -> list[str]:
    """The columns that the engine's options name."""
    single = [keywords[name] for name in ("target", "weight", "group", "time") if name in keywords]
    return single + [column for name in _COLUMN_LISTS for column in keywords.get(name, ())]


def _check_outputs(data: Any, options: Mapping[str, Any]) -> None:
    """Refuses, before the work, a path that cannot be written or that is in use."""
    if options.get("held_out") is not None and options.get("evaluate") == "none":
        raise ValueError('evaluate="none" holds no rows out, so leave out held_out')
    inputs = (data, options.get("test"), options.get("validation"))
    paths = [os.fspath(path) for path in inputs if isinstance(path, str | os.PathLike)]
    taken = {Path("/dev/stdin" if path == "-" else path).resolve() for path in paths}
    for name in (*_OUTPUTS, "checkpoint"):
        if options.get(name) is None:
            continue
        path = Path(options[name]).resolve()
        if path in taken:
            raise ValueError(f"{name}={str(options[name])!r} would overwrite another of the files")
        if name != "plots" and not path.parent.is_dir():
            raise FileNotFoundError(f"{name}={str(options[name])!r}: there is no such folder")
        if path.is_file() and not (path.stat().st_mode & 0o222 and os.access(path, os.W_OK)):
            raise PermissionError(f"{name}={str(options[name])!r}: it is read-only")
        taken.add(path)


def with_labels(data: Any, target: Any, keywords: dict[str, Any]) -> Any:
    """`target` names a column, which goes to `keywords`, or is the labels, which join the data."""
    if isinstance(target, str | int | np.integer):
        keywords["target"] = column_name(data, target)
    elif target is not None:
        return data, target
    return data


def tables(
    data: Any, target: Any, options: Mapping[str, Any], keywords: dict[str, Any]
) -> _native.Tables:
    data = with_labels(data, target, keywords)
    first = to_table(data, options, wanted=named_columns(keywords))
    if isinstance(data, tuple):
        keywords["target"] = first.last_column()
    named = keywords.get("target")
    if (cv := keywords.get("cv")) is not None:
        y, groups = first.labels_and_groups(named, keywords.get("group"))
        splits = check_cv(cv, y, classifier=True).split(np.zeros(len(y)), y, groups)
        keywords["cv"] = [(list(train), list(test)) for train, test in splits]
    validation, test = (
        None
        if options.get(name) is None
        else to_table(options[name], options, named, wanted=first.names())
        for name in ("validation", "test")
    )
    return first, validation, test


def recipes(models: Sequence[str], settings: Mapping[str, Any] | None) -> list[_native.Recipe]:
    """Each setting goes to every model that has the parameter. A list is searched."""
    if foreign := [model for model in models if not isinstance(model, str)]:
        raise TypeError(
            f"model takes a name such as 'svm', with its parameters in `set`, not {foreign[0]!r}; "
            "to measure an estimator, use widest.compare(data, target, models=[estimator])"
        )
    made = [_native.Recipe(model) for model in models]
    if settings is not None and not isinstance(settings, Mapping):
        raise TypeError(f"set maps parameters to values, as in {{'C': [1, 10]}}, not {settings!r}")
    for name, given in (settings or {}).items():
        several = isinstance(given, list | range | np.ndarray)
        # A tuple is one value only where one value has several numbers.
        several |= isinstance(given, tuple) and name not in ("hidden_layer_sizes", "class_weight")
        for recipe in [recipe for recipe in made if recipe.has(name)] or made[:1]:
            recipe.set(name, list(given) if several else [given])
    return made


@contextmanager
def control(title: str, options: Mapping[str, Any]) -> Iterator[Control]:
    size = options.get("memory")
    memory = default_memory() if size is None else _native.parse_size(str(size))
    threads, seed = thread_count(options.get("threads") or None), seed_from(options.get("seed", 0))
    verbose = options.get("verbose") and not options.get("quiet")
    limit = options.get("time_limit")
    with progress(title, verbose, float(limit) if isinstance(limit, Real) else math.inf) as show:
        yield threads, memory, seed, show


def spelled_call(function: str, data: Any, /, **options: Any) -> str:
    """The call that repeats a result, with a name standing for each piece of data."""

    def spell(name: str, value: Any) -> str:
        if isinstance(value, os.PathLike):
            return repr(os.fspath(value))
        is_data = name in ("data", "target", "test", "validation", "cv")
        return name if is_data and not isinstance(value, str | int) else repr(value)

    given = {k: v for k, v in options.items() if v is not None and k not in _OUTPUTS}
    shown = [spell("data", data), *(f"{k}={spell(k, v)}" for k, v in given.items())]
    return f"{function}({', '.join(shown)})"
