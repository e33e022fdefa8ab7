"""Scores every candidate on every split, here or on a cluster."""

from __future__ import annotations

import copy
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

from .._inputs import Array
from .._progress import progress
from .folds import Folds
from .scoreboard import Marks, Scoreboard
from .scorers import Scorer
from .trials import Notes, Trials, Unit
from .workers import active_jobs, is_scattered, on_cluster, run_on_workers


@dataclass(eq=False)
class Task:
    """All that a worker needs, but which unit is its own."""

    estimator: Any
    candidates: Sequence[Mapping[str, Any]]
    folds: Folds
    scorers: Mapping[str, Scorer]
    with_training: bool
    error_score: float | str
    weights: Any = None

    def __sizeof__(self) -> int:
        return sys.getsizeof(self.folds)

    def score(self, n_jobs: int | None, pre_dispatch: int | str | None, verbose: int) -> Scoreboard:
        if not isinstance(self.error_score, Real) and self.error_score != "raise":
            allowed = "it takes 'raise' or a number"
            raise ValueError(f"error_score cannot be {self.error_score!r}; {allowed}")
        n_jobs = active_jobs(n_jobs)
        with progress(f"{len(self.candidates) * len(self.folds.splits)} fits", verbose) as show:
            board, trials = self._start(n_jobs, show)
            if on_cluster(n_jobs):
                X = self.folds.X
                shared = (self._with_rows(None), X) if is_scattered(X) else (self, None)
                results = run_on_workers(Task._sweep, shared, trials.units(), n_jobs, pre_dispatch)
                for unit, (marks, done, notes) in results:
                    board.absorb(unit, marks)
                    trials.absorb(unit, done, notes)
            else:
                trials.sweep()
            if not trials.conclude():
                trials.refit_the_rest(pre_dispatch)
        board.report_failures()
        return board

    def _with_rows(self, X: Any) -> Task:
        folds = copy.copy(self.folds)
        folds.X = X
        return replace(self, folds=folds)

    def _sweep(self, X: Any, unit: Unit) -> tuple[Marks, Array, Notes]:
        """Runs on a worker, and scores there, so that only numbers travel back."""
        whole = self if X is None else self._with_rows(X)
        part = replace(whole, candidates=[self.candidates[at] for at in unit.candidates])
        board, trials = part._start(None, None, unit.splits)
        trials.sweep()
        return board.marks(), trials.done, trials.notes

    def _start(
        self,
        n_jobs: int | None,
        show: Callable[[str, float], None] | None,
        only: Sequence[int] | None = None,
    ) -> tuple[Scoreboard, Trials]:
        board = Scoreboard(
            self.candidates,
            self.folds,
            self.scorers,
            weights=self.weights,
            with_training=self.with_training,
            error_score=self.error_score,
        )
        return board, Trials(
            self.estimator,
            self.candidates,
            self.folds,
            receive=board.record,
            answerable=board.answerable,
            with_training=self.with_training,
            n_jobs=n_jobs,
            show=show,
            only=only,
        )
