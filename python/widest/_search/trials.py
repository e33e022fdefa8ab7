"""Tries every candidate on every split: by sweeps where it can, by refitting where it cannot."""

from __future__ import annotations

import re
import time
import warnings
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from joblib.parallel import get_active_backend
from sklearn.base import clone
from sklearn.utils.parallel import Parallel, delayed

from .. import _native
from .._base import Classifier, Estimator
from .._inputs import Array, checked_weights
from .._model import warn
from .._resources import thread_count
from .candidates import Preparation, arrange, configured, last_step, twin
from .folds import Folds

if TYPE_CHECKING:
    from .._native import Answers, Control, Labels, Outcome, Request, Rows

# Prepared folds wait in memory for their sweep. Past this many bytes, it starts with those ready.
_BATCH_BYTES = 512 << 20


@dataclass(slots=True)
class Trial:
    """One candidate on one split.

    From a sweep, `model` is the unfitted last step, `answers` has the test rows and then any
    training rows, and `target` the whole data's class codes or values. From a refit, `model` is
    the fitted estimator.
    """

    candidate: int
    split: int
    seconds: float
    error: Exception | None = None
    model: Any = None
    answers: Answers | None = None
    target: Array | None = None


@dataclass
class _Group:
    """Candidates that go into one sweep, with their learners and the data's labels."""

    positions: list[int]
    steps: list[Estimator]
    learners: list[_native.Learner]
    target: Array | None
    classes: int
    control: Control


class Trials:
    """Runs trials, and hands each to `receive` as it ends."""

    def __init__(
        self,
        estimator: Any,
        candidates: Sequence[Mapping[str, Any]],
        folds: Folds,
        *,
        receive: Callable[[Trial], None],
        answerable: Callable[[Estimator], bool],
        with_training: bool,
        n_jobs: int | None,
        show: Callable[[str, float], None] | None,
    ) -> None:
        self._estimator, self._candidates, self._folds = estimator, candidates, folds
        self._receive, self._answerable, self._show = receive, answerable, show
        self._n_jobs = get_active_backend()[1] if n_jobs is None else n_jobs
        self._weight_name = last_step(estimator)[0] + "sample_weight"
        self._splits = [
            (train, np.concatenate([test, train]) if with_training else test)
            for train, test in folds.splits
        ]
        self._done = np.zeros((len(candidates), len(folds.splits)), bool)
        self._count = 0
        self._warning_counts: Counter[str] = Counter()
        self._first_warnings: dict[str, tuple[str, bool, int]] = {}
        self._lack_a_class: set[int] = set()

    def sweep(self) -> bool:
        """Runs the trials that sweeps can, and says whether that was all of them.

        Whatever is amiss with a candidate or the data is left for a refit to meet, which then
        fails as it does in scikit-learn.
        """
        for preparation in arrange(self._estimator, self._candidates):
            groups = [self._group(members) for members in preparation.groups.values()]
            ready = [group for group in groups if group is not None]
            if preparation.steps is None:
                for group in ready:
                    self._sweep_shared(group)
            elif ready:
                for batch in self._prepared(preparation, ready):
                    for at, group in enumerate(ready):
                        self._sweep_prepared(group, at, batch)
        self._warn()
        return bool(self._done.all())

    def refit_the_rest(self, pre_dispatch: int | str | None) -> None:
        pairs = np.argwhere(~self._done).tolist()
        parallel = Parallel(self._n_jobs, pre_dispatch=pre_dispatch, return_as="generator")
        for trial in parallel(
            delayed(_refit)(configured(self._estimator, self._candidates[c]), self._folds, c, s)
            for c, s in pairs
        ):
            self._deliver(trial)
            self._tick()

    def _group(self, members: dict[int, Estimator]) -> _Group | None:
        reader = twin(next(iter(members.values())), {})
        try:
            target, classes = reader._target(self._folds.y)
            threads, memory, seed, _ = reader._control(clone(reader)._seed())
        except (ValueError, TypeError):
            return None
        threads = threads if self._n_jobs is None else thread_count(self._n_jobs)
        tick = None if self._show is None else self._tick
        group = _Group([], [], [], target, classes, (threads, memory, seed, tick))
        for position, step in members.items():
            if isinstance(reader, Classifier):
                step.__dict__["classes_"] = reader.classes_
            try:
                learner = step._learner()
            except (ValueError, TypeError):
                continue
            if self._answerable(step):
                group.positions.append(position)
                group.steps.append(step)
                group.learners.append(learner)
        if target is not None and classes:
            for split, (train, _) in enumerate(self._splits):
                if not np.bincount(target[train], minlength=classes).all():
                    self._lack_a_class.add(split)
        return group if group.learners else None

    def _sweep_shared(self, group: _Group) -> None:
        before = self._count
        try:
            rows = twin(group.steps[0], {})._training_rows(self._folds.X)
            weights = checked_weights(self._folds.fit_params.get(self._weight_name), rows)
            request = self._request(group, range(len(self._splits)), [0.0] * len(self._splits))
            labels = group.target, group.classes, weights
            _native.sweep_splits(request, rows, labels, self._splits, group.control)
        except (ValueError, TypeError):
            # Before the first trial it is the data's fault; after it, `receive` raised.
            if self._count > before:
                raise

    def _prepared(self, preparation: Preparation, groups: list[_Group]) -> Iterator[list[_Ready]]:
        """Fits the earlier steps once on each fold, and yields the folds in batches."""
        batch: list[_Ready] = []
        size, candidates = 0, sum(len(group.learners) for group in groups)
        for split in range(len(self._splits)):
            start = time.perf_counter()
            try:
                inputs = self._prepare(clone(preparation.steps), split, groups)
            except Exception:
                continue
            batch.append(_Ready(split, (time.perf_counter() - start) / candidates, inputs))
            size += sum(_bytes(train) + _bytes(test) for train, _, test in inputs)
            self._tick()
            if size > _BATCH_BYTES:
                yield batch
                batch, size = [], 0
        if batch:
            yield batch

    def _prepare(
        self, steps: Any, split: int, groups: list[_Group]
    ) -> list[tuple[Rows, Labels, Rows]]:
        folds, (train, test) = self._folds, self._splits[split]
        arguments = folds.fit_arguments(train)
        weights = arguments.pop(self._weight_name, None)
        X = folds.features(steps, train, train)
        X = steps.fit_transform(X, folds.target(train), **arguments)
        queries = steps.transform(folds.features(steps, test, train))
        inputs = []
        for group in groups:
            reader = twin(group.steps[0], {})
            rows = reader._training_rows(X)
            target = None if group.target is None else group.target[train]
            labels = target, group.classes, checked_weights(weights, rows)
            inputs.append((rows, labels, reader._query_rows(queries)))
        return inputs

    def _sweep_prepared(self, group: _Group, at: int, batch: list[_Ready]) -> None:
        request = self._request(group, [f.split for f in batch], [f.seconds for f in batch])
        _native.sweep_folds(request, [fold.inputs[at] for fold in batch], group.control)

    def _request(self, group: _Group, splits: Sequence[int], extra: Sequence[float]) -> Request:
        def receive(member: int, fold: int, seconds: float, outcome: Outcome) -> None:
            trial = Trial(group.positions[member], splits[fold], seconds + extra[fold])
            if isinstance(outcome, Exception):
                trial.error = outcome
            else:
                trial.model, trial.target = group.steps[member], group.target
                trial.answers, notes = outcome
                for message, convergence in notes:
                    kind = re.sub(r"[-+\d.e]*\d", "", message)
                    self._warning_counts[kind] += 1
                    self._first_warnings.setdefault(kind, (message, convergence, trial.candidate))
            self._deliver(trial)

        return group.learners, receive

    def _deliver(self, trial: Trial) -> None:
        self._done[trial.candidate, trial.split] = True
        self._count += 1
        self._receive(trial)

    def _tick(self, *_: object) -> None:
        if self._show is not None:
            self._show("", self._count / self._done.size)

    def _warn(self) -> None:
        """One warning of each kind, where each fit would have given its own."""
        for kind, (message, convergence, candidate) in self._first_warnings.items():
            example = f", as with {self._candidates[candidate]}" * (len(self._candidates) > 1)
            count = f"{self._warning_counts[kind]} of {self._done.size} fits"
            warn([(f"In {count}{example}: {message}", convergence)], stacklevel=5)
        if self._lack_a_class:
            warnings.warn(
                f"In {len(self._lack_a_class)} of {len(self._splits)} splits the training rows "
                "lack a class, which then has probability 0. Stratified folds avoid this.",
                RuntimeWarning,
                stacklevel=5,
            )


@dataclass
class _Ready:
    """A prepared fold: its time for each candidate, and its data for each group."""

    split: int
    seconds: float
    inputs: list[tuple[Rows, Labels, Rows]]


def _bytes(rows: Rows) -> int:
    return sum(getattr(part, "nbytes", 0) for part in rows)


def _refit(model: Any, folds: Folds, candidate: int, split: int) -> Trial:
    train, _ = folds.splits[split]
    start = time.perf_counter()
    X, y = folds.features(model, train, train), folds.target(train)
    try:
        model.fit(X, y, **folds.fit_arguments(train))
    except Exception as error:
        return Trial(candidate, split, time.perf_counter() - start, error=error)
    return Trial(candidate, split, time.perf_counter() - start, model=model)
