"""Tries every candidate on every split: by sweeps where it can, by refitting where it cannot."""

from __future__ import annotations

import copy
import re
import sys
import time
import warnings
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from sklearn.base import clone

from .. import _native
from .._base import Classifier, Estimator
from .._inputs import Answers, Array, Control, Labels, Rows, checked_weights
from .._model import warn
from .._resources import thread_count
from .._svm_base import KernelMachine
from .candidates import Preparation, arrange, configured, last_step, twin
from .folds import Folds
from .workers import run_on_workers

if TYPE_CHECKING:
    from .scorers import Scorer

# Prepared folds wait in memory for their sweep. Past this many bytes, it starts with those ready.
_BATCH_BYTES = 512 << 20


@dataclass(eq=False)
class Task:
    """Candidates to try on folds, and how to score them: all that a worker needs but its unit."""

    estimator: Any
    candidates: Sequence[Mapping[str, Any]]
    folds: Folds
    scorers: Mapping[str, Scorer] = field(default_factory=dict)
    with_training: bool = False
    error_score: float | str = "raise"
    weights: Any = None

    def __sizeof__(self) -> int:
        return sys.getsizeof(self.folds)

    def with_rows(self, X: Any) -> Task:
        folds = copy.copy(self.folds)
        folds.X = X
        return replace(self, folds=folds)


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


@dataclass(frozen=True)
class Unit:
    """Candidates that share work, and splits to try them on, by their positions in the search."""

    candidates: list[int]
    splits: list[int]


@dataclass
class Notes:
    """The warnings of fits by kind: how many there were, and the first with its candidate."""

    counts: Counter[str] = field(default_factory=Counter)
    firsts: dict[str, tuple[str, bool, Mapping[str, Any]]] = field(default_factory=dict)


class _Ready(NamedTuple):
    """A prepared fold: its time for each candidate, and its data for each group."""

    split: int
    seconds: float
    inputs: list[tuple[Rows, Labels, Rows]]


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
        task: Task,
        receive: Callable[[Trial], None],
        answerable: Callable[[Estimator], bool],
        n_jobs: int | None,
        show: Callable[[str, float], None] | None,
        only: Sequence[int] | None = None,
    ) -> None:
        self._estimator, self._candidates, self._folds = task.estimator, task.candidates, task.folds
        self._receive, self._answerable, self._show = receive, answerable, show
        self._n_jobs = n_jobs
        self._weight_name = last_step(task.estimator)[0] + "sample_weight"
        chosen = {at: task.folds.splits[at] for at in only or range(len(task.folds.splits))}
        self._splits = {
            at: (train, np.concatenate([test, train]) if task.with_training else test)
            for at, (train, test) in chosen.items()
        }
        self.done = np.zeros((len(task.candidates), len(task.folds.splits)), bool)
        self._count = 0
        self.notes = Notes()
        self._lack_a_class: set[int] = set()

    def sweep(self) -> None:
        """Runs the trials that sweeps can.

        Whatever is amiss with a candidate or the data is left for a refit to meet, which then
        fails as it does in scikit-learn.
        """
        for preparation in arrange(self._estimator, self._candidates):
            ready = list(filter(None, map(self._group, preparation.groups.values())))
            if preparation.steps is None:
                for group in ready:
                    self._sweep_shared(group)
            elif ready:
                for batch in self._prepared(preparation, ready):
                    for at, group in enumerate(ready):
                        request = self._request(group, [(f.split, f.seconds) for f in batch])
                        _native.sweep_folds(request, [f.inputs[at] for f in batch], group.control)

    def units(self) -> list[Unit]:
        """The trials that sweeps can run, in parts that lose no shared work by running apart."""
        units = []
        for preparation in arrange(self._estimator, self._candidates):
            for group in filter(None, map(self._group, preparation.groups.values())):
                # A kernel matrix serves every split, unless each prepares features of its own.
                shared = preparation.steps is None and isinstance(group.steps[0], KernelMachine)
                parts = _native.work_units(group.learners, len(self._splits), shared)
                for members, splits in parts:
                    units.append(Unit([group.positions[at] for at in members], splits))
        return units

    def absorb(self, unit: Unit, done: Array, notes: Notes) -> None:
        """Counts the trials of a unit that ran elsewhere."""
        self.done[unit.candidates] |= done
        self._count += int(done.sum())
        self.notes = Notes(self.notes.counts + notes.counts, notes.firsts | self.notes.firsts)
        self._tick()

    def refit_the_rest(self, pre_dispatch: int | str | None) -> None:
        pairs = np.argwhere(~self.done).tolist()
        fits = [(self._estimator, self._candidates[c], c, split) for c, split in pairs]
        for _, trial in run_on_workers(_refit, (self._folds,), fits, self._n_jobs, pre_dispatch):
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
            for split, (train, _) in self._splits.items():
                if not np.bincount(target[train], minlength=classes).all():
                    self._lack_a_class.add(split)
        return group if group.learners else None

    def _sweep_shared(self, group: _Group) -> None:
        before = self._count
        try:
            rows = twin(group.steps[0], {})._training_rows(self._folds.X)
            weights = checked_weights(self._folds.fit_params.get(self._weight_name), rows)
            request = self._request(group, [(split, 0.0) for split in self._splits])
            labels = group.target, group.classes, weights
            _native.sweep_splits(request, rows, labels, list(self._splits.values()), group.control)
        except (ValueError, TypeError):
            # Before the first trial it is the data's fault; after it, `receive` raised.
            if self._count > before:
                raise

    def _prepared(self, preparation: Preparation, groups: list[_Group]) -> Iterator[list[_Ready]]:
        """Fits the earlier steps once on each fold, and yields the folds in batches."""
        batch: list[_Ready] = []
        size, candidates = 0, sum(len(group.learners) for group in groups)
        for split in self._splits:
            start = time.perf_counter()
            try:
                inputs = self._prepare(clone(preparation.steps), split, groups)
            except Exception:
                continue
            batch.append(_Ready(split, (time.perf_counter() - start) / candidates, inputs))
            size += sum(getattr(a, "nbytes", 0) for train, _, test in inputs for a in train + test)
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

    def _request(self, group: _Group, splits: Sequence[tuple[int, float]]) -> _native.Request:
        """Each of `splits` comes with the seconds that its preparation adds to a trial."""

        def receive(member: int, fold: int, seconds: float, outcome: _native.Outcome) -> None:
            split, preparing = splits[fold]
            trial = Trial(group.positions[member], split, seconds + preparing)
            if isinstance(outcome, Exception):
                trial.error = outcome
            else:
                trial.model, trial.target = group.steps[member], group.target
                trial.answers, notes = outcome
                for message, convergence in notes:
                    kind = re.sub(r"[-+\d.e]*\d", "", message)
                    self.notes.counts[kind] += 1
                    candidate = self._candidates[trial.candidate]
                    self.notes.firsts.setdefault(kind, (message, convergence, candidate))
            self._deliver(trial)

        return group.learners, receive

    def _deliver(self, trial: Trial) -> None:
        self.done[trial.candidate, trial.split] = True
        self._count += 1
        self._receive(trial)

    def _tick(self, *_: object) -> None:
        if self._show is not None:
            self._show("", self._count / self.done.size)

    def conclude(self) -> bool:
        """Whether the sweeps ran all the trials. It issues one warning of each kind, where each
        fit would have given its own."""
        for kind, (message, convergence, candidate) in self.notes.firsts.items():
            example = f", as with {candidate}" * (len(self._candidates) > 1)
            count = f"{self.notes.counts[kind]} of {self.done.size} fits"
            warn([(f"In {count}{example}: {message}", convergence)], stacklevel=4)
        if self._lack_a_class:
            warnings.warn(
                f"In {len(self._lack_a_class)} of {len(self._splits)} splits the training rows "
                "lack a class, which then has probability 0. Stratified folds avoid this.",
                RuntimeWarning,
                stacklevel=4,
            )
        return bool(self.done.all())


def _refit(folds: Folds, fit: tuple[Any, Mapping[str, Any], int, int]) -> Trial:
    estimator, parameters, candidate, split = fit
    model, (train, _) = configured(estimator, parameters), folds.splits[split]
    start = time.perf_counter()
    X, y = folds.features(model, train, train), folds.target(train)
    try:
        model.fit(X, y, **folds.fit_arguments(train))
    except Exception as error:
        return Trial(candidate, split, time.perf_counter() - start, error=error)
    return Trial(candidate, split, time.perf_counter() - start, model=model)
