"""The scores and times of a search's trials, and the table that scikit-learn makes of them."""

import re
import time
import warnings
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
from sklearn.exceptions import FitFailedWarning

from .._base import Estimator
from .._inputs import Array
from .._progress import progress
from .trials import Notes, Task, Trial, Trials, Unit
from .workers import active_jobs, is_scattered, on_cluster, run_on_workers


def score_all(
    task: Task, n_jobs: int | None, pre_dispatch: int | str | None, verbose: int
) -> "Scoreboard":
    """Scores every candidate on every split, here or on a cluster."""
    if not isinstance(task.error_score, Real) and task.error_score != "raise":
        allowed = "it takes 'raise' or a number"
        raise ValueError(f"error_score cannot be {task.error_score!r}; {allowed}")
    n_jobs = active_jobs(n_jobs)
    board = Scoreboard(task)
    with progress(f"{len(task.candidates) * len(task.folds.splits)} fits", verbose) as show:
        trials = Trials(task, board.record, board.answerable, n_jobs, show)
        if on_cluster(n_jobs):
            X = task.folds.X
            shared = (task.with_rows(None), X) if is_scattered(X) else (task, None)
            results = run_on_workers(_score_unit, shared, trials.units(), n_jobs, pre_dispatch)
            for unit, (marks, done, notes) in results:
                board.absorb(unit, marks)
                trials.absorb(unit, done, notes)
        else:
            trials.sweep()
        if not trials.conclude():
            trials.refit_the_rest(pre_dispatch)
    board.report_failures()
    return board


class Marks(NamedTuple):
    """What a board has recorded, without its data."""

    columns: dict[str, Array]
    failed: Array
    fit_errors: Counter[str]
    scoring_errors: Counter[str]


def _score_unit(task: Task, X: Any, unit: Unit) -> tuple[Marks, Array, Notes]:
    """Runs on a worker, and scores there, so that only numbers travel back."""
    whole = task if X is None else task.with_rows(X)
    part = replace(whole, candidates=[task.candidates[at] for at in unit.candidates])
    board = Scoreboard(part)
    trials = Trials(part, board.record, board.answerable, None, None, unit.splits)
    trials.sweep()
    return board.marks, trials.done, trials.notes


class Scoreboard:
    """Scores trials as they arrive. Every array is candidates × splits."""

    def __init__(self, task: Task) -> None:
        self._candidates, self._folds, self._scorers = task.candidates, task.folds, task.scorers
        self._weights = None if task.weights is None else np.asarray(task.weights, np.float64)
        self._error_score = task.error_score
        shape = len(task.candidates), len(task.folds.splits)
        self.times = {"fit_time": np.zeros(shape), "score_time": np.zeros(shape)}
        self.scores: dict[str, Array] = {}
        self._columns = []
        for name, scorer in task.scorers.items():
            for part in ("test", "train") if task.with_training else ("test",):
                self.scores[f"{part}_{name}"] = column = np.zeros(shape)
                self._columns.append((column, scorer, part == "train"))
        self.marks = Marks(self.times | self.scores, np.zeros(shape, bool), Counter(), Counter())

    def answerable(self, step: Estimator) -> bool:
        return all(scorer.answerable(step) for scorer in self._scorers.values())

    def record(self, trial: Trial) -> None:
        at = trial.candidate, trial.split
        self.times["fit_time"][at] = trial.seconds
        if trial.error is not None:
            self.marks.failed[at] = True
            score = self._note(trial.error, self.marks.fit_errors)
            for column in self.scores.values():
                column[at] = score
            return
        start = time.perf_counter()
        for column, scorer, training in self._columns:
            try:
                column[at] = scorer(trial, self._folds, training, self._weights)
            except Exception as error:
                column[at] = self._note(error, self.marks.scoring_errors)
        self.times["score_time"][at] = time.perf_counter() - start

    def absorb(self, unit: Unit, marks: Marks) -> None:
        """Takes over the marks of a board that had only the unit's candidates."""
        cells = np.ix_(unit.candidates, unit.splits)
        for name, column in self.marks.columns.items():
            column[cells] = marks.columns[name][:, unit.splits]
        self.marks.failed[cells] = marks.failed[:, unit.splits]
        self.marks.fit_errors.update(marks.fit_errors)
        self.marks.scoring_errors.update(marks.scoring_errors)

    def _note(self, error: Exception, errors: Counter[str]) -> float:
        if isinstance(self._error_score, str):
            raise error
        errors[f"{type(error).__name__}: {error}"] += 1
        return self._error_score

    def report_failures(self) -> None:
        _, has_failed, fit_errors, scoring_errors = self.marks
        failed, total = fit_errors.total(), has_failed.size
        if failed == total:
            raise ValueError(f"All the {total} fits failed:{_listed(fit_errors)}")
        outcome = f"Each scores {self._error_score}; error_score='raise' stops at the first."
        if failed:
            message = f"{failed} fits failed out of a total of {total}. {outcome}"
            if len(self._candidates) > 1:
                first = self._candidates[int(has_failed.any(axis=1).argmax())]
                message += f" The first candidate to fail is {first}."
            warnings.warn(message + _listed(fit_errors), FitFailedWarning, stacklevel=5)
        if scoring_errors:
            message = f"Scoring failed. {outcome}{_listed(scoring_errors)}"
            warnings.warn(message, UserWarning, stacklevel=5)

    def cv_results(self) -> dict[str, Any]:
        results: dict[str, Any] = {}
        for name, times in self.times.items():
            results |= {f"mean_{name}": times.mean(axis=1), f"std_{name}": times.std(axis=1)}
        results |= _parameter_columns(self._candidates)
        for name, scores in self.scores.items():
            results |= {f"split{at}_{name}": column for at, column in enumerate(scores.T)}
            results[f"mean_{name}"] = means = scores.mean(axis=1)
            with np.errstate(invalid="ignore"):
                results[f"std_{name}"] = scores.std(axis=1)
            if not np.isfinite(means).all():
                message = f"One or more of the {name.partition('_')[0]} scores are non-finite"
                warnings.warn(f"{message}: {means}", UserWarning, stacklevel=4)
            if name.startswith("test_"):
                # A failure ranks last whatever `error_score` is.
                tiers = np.where(np.isnan(means), 2, self.marks.failed.any(axis=1))
                results[f"rank_{name}"] = _ranks(means, tiers)
        return results


def _listed(errors: Counter[str]) -> str:
    return "".join(f"\n  {count} × {error}" for error, count in errors.most_common(10))


def _ranks(means: Array, tiers: Array) -> Array:
    """Ranks by tier, the lowest first, and then by score. Ties share the better rank."""
    keys = np.rec.fromarrays([tiers, -np.nan_to_num(means, nan=-np.inf)])
    return np.asarray(1 + np.sort(keys).searchsorted(keys), np.int32)


def joined_results(batches: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
    """One table from those of a race's batches, each with its round in `iter`. A later round
    ranks above an earlier one."""
    candidates = [candidate for batch in batches for candidate in batch["params"]]
    results = _parameter_columns(candidates)
    for name in batches[-1]:
        if not re.match("param|rank_", name):
            # An early round has fewer splits.
            columns = [batch.get(name, np.full(len(batch["iter"]), np.nan)) for batch in batches]
            results[name] = np.concatenate(columns)
    for name in batches[-1]:
        if name.startswith("rank_"):
            results[name] = _ranks(results[name.replace("rank", "mean", 1)], -results["iter"])
    return results


def _parameter_columns(candidates: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
    """A column for each parameter, masked where a candidate does not set it, and `params`."""
    columns: dict[str, Any] = {}
    for name in dict.fromkeys(name for candidate in candidates for name in candidate):
        values = {at: c[name] for at, c in enumerate(candidates) if name in c}
        numeric = all(isinstance(v, int | float | np.number | np.bool_) for v in values.values())
        data = np.zeros(len(candidates), np.array([*values.values()]).dtype if numeric else object)
        for at, value in values.items():
            data[at] = value
        mask = [name not in candidate for candidate in candidates]
        columns[f"param_{name}"] = np.ma.MaskedArray(data, mask)
    return columns | {"params": candidates}
