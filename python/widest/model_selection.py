"""Search and cross-validation, in place of `sklearn.model_selection`.

For this package's estimators, alone or at the end of a Pipeline, all the fits go to the engine
as one sweep, which shares work between them. Anything else goes to scikit-learn. Under a joblib
back end such as Dask's, each group of candidates that share work goes to a worker.
"""

import time
import warnings
from collections.abc import Mapping
from dataclasses import field
from numbers import Real
from typing import Any, Self

import numpy as np
from sklearn import get_config
from sklearn import model_selection as ordinary
from sklearn.base import is_classifier
from sklearn.exceptions import FitFailedWarning
from sklearn.utils import indexable

from . import _native
from ._base import Durable
from ._inputs import Array
from ._parameters import with_parameters
from ._progress import progress
from ._resources import default_jobs, seed_from
from ._search.candidates import configured, is_ours, last_step
from ._search.folds import Folds
from ._search.scoreboard import joined_results, score_all
from ._search.scorers import finite, is_multimetric, transparent_scorers
from ._search.trials import Task, Trial, Trials
from ._search.workers import active_jobs

__all__ = [
    "GridSearchCV",
    "RaceSearchCV",
    "RandomizedSearchCV",
    "cross_val_predict",
    "cross_val_score",
    "cross_validate",
]


def _can_sweep(estimator: Any, params: Mapping[str, Any], groups: Any) -> bool:
    prefix, step = last_step(estimator)
    if not is_ours(step):
        return False
    if get_config()["enable_metadata_routing"]:
        return not params and groups is None
    # The last step takes weights; the steps before it may take anything.
    earlier = tuple(f"{name}__" for name, _ in estimator.steps[:-1]) if prefix else ()
    return all(name == f"{prefix}sample_weight" or name.startswith(earlier) for name in params)


def _folds(estimator: Any, X: Any, y: Any, groups: Any, cv: Any, params: Any) -> Folds:
    X, y = indexable(X, y)
    splitter = ordinary.check_cv(cv, y, classifier=is_classifier(estimator))
    folds = Folds(X, y, params, splitter.split(X, y, groups))
    if not folds.splits:
        raise ValueError("No fits were performed: cv gave no splits")
    return folds


def _number(value: Any) -> float | None:
    return float(value) if isinstance(value, Real) else None


class _SweptSearch(Durable):
    """`fit` for scikit-learn's searches, which supply everything else but `_candidates`."""

    def fit(self: Any, X: Any, y: Any = None, **params: Any) -> Any:
        """Tries every candidate on every split, and refits the best if `refit` is set."""
        self._validate_params()
        with default_jobs(self.n_jobs):
            if not self._fit_by_sweep(X, y, **params):
                super().fit(X, y, **params)
        return self

    def _fit_by_sweep(self: Any, X: Any, y: Any, /, groups: Any = None, **params: Any) -> bool:
        # Callbacks are told of each fit as it starts and ends, which a sweep does not have.
        if not _can_sweep(self.estimator, params, groups) or getattr(self, "_skl_callbacks", None):
            return False
        scorers = transparent_scorers(self.estimator, self.scoring)
        multimetric, weights = is_multimetric(self.scoring), params.get("sample_weight")
        if not scorers or not (weights is None or all(s.takes_weights() for s in scorers.values())):
            return False
        decider = self.refit if multimetric else "score"
        if not (decider is False or callable(decider) or decider in scorers):
            raise ValueError(
                "For multi-metric scoring, the parameter refit must be set to a scorer key "
                f"({', '.join(scorers)}), a callable or False, not {self.refit!r}"
            )
        candidates = self._candidates()
        if not candidates:
            raise ValueError("No fits were performed: there are no candidates")
        folds = _folds(self.estimator, X, y, groups, self.cv, params)
        scoring = scorers, self.return_train_score, self.error_score, weights
        task = Task(self.estimator, candidates, folds, *scoring)
        results = score_all(task, self.n_jobs, self.pre_dispatch, self.verbose).cv_results()

        found = {"cv_results_": results, "n_splits_": len(folds.splits)}
        given = {name: scorer.given for name, scorer in scorers.items()}
        found |= {"multimetric_": multimetric, "scorer_": given if multimetric else given["score"]}
        if self.refit or not multimetric:
            found["best_index_"] = self._select_best_index(self.refit, decider, results)
        self._conclude(found, decider, folds)
        return True

    def _conclude(self: Any, found: dict[str, Any], metric: Any, folds: Folds) -> None:
        """Looks up the best, refits it if that is wanted, and replaces the fitted attributes."""
        if "best_index_" in found:
            results, best = found["cv_results_"], found["best_index_"]
            found["best_params_"] = results["params"][best]
            if not callable(self.refit):
                found["best_score_"] = results[f"mean_test_{metric}"][best]
        if self.refit:
            start = time.perf_counter()
            model = configured(self.estimator, found["best_params_"])
            model = model.fit(folds.X, folds.y, **folds.fit_params)
            found |= {"best_estimator_": model, "refit_time_": time.perf_counter() - start}
            if hasattr(model, "feature_names_in_"):
                found["feature_names_in_"] = model.feature_names_in_
        self.__dict__ = {k: v for k, v in vars(self).items() if not k.endswith("_")} | found


class GridSearchCV(_SweptSearch, ordinary.GridSearchCV):
    """Tries every combination in `param_grid` by cross-validation.

    The parameters and attributes are those of `sklearn.model_selection.GridSearchCV`. In a sweep,
    `n_jobs` counts threads, and None means all cores.
    """

    def _candidates(self) -> list[dict[str, Any]]:
        return list(ordinary.ParameterGrid(self.param_grid))


class RandomizedSearchCV(_SweptSearch, ordinary.RandomizedSearchCV):
    """Tries `n_iter` draws from `param_distributions` by cross-validation.

    The parameters and attributes are those of `sklearn.model_selection.RandomizedSearchCV`, and
    the same `random_state` draws the same candidates.
    """

    def _candidates(self) -> list[dict[str, Any]]:
        draws = self.param_distributions, self.n_iter
        return list(ordinary.ParameterSampler(*draws, random_state=self.random_state))


@with_parameters
class RaceSearchCV(GridSearchCV):
    """Races the combinations in `param_grid`: all of them on a small stratified sample of some
    splits, the better ones on larger samples, a few on all rows, and then the best's neighbours.

    The parameters are `GridSearchCV`'s, and `random_state` seeds the samples. `cv_results_` has a
    row for each candidate in each of its rounds, with the round in `iter` and its training rows in
    `n_resources`. Ranks, `best_score_` and `n_splits_` go by the last round.
    """

    _parameter_constraints = GridSearchCV._parameter_constraints | {
        "refit": ["boolean", str],
        "random_state": ["random_state"],
    }

    estimator: Any = field(kw_only=False)
    param_grid: Any = field(kw_only=False)
    scoring: Any = None
    n_jobs: int | None = None
    refit: bool | str = True
    cv: Any = None
    verbose: int = 0
    pre_dispatch: int | str = "2*n_jobs"
    error_score: float | str = np.nan
    return_train_score: bool = False
    random_state: Any = 0

    def fit(self, X: Any, y: Any = None, *, groups: Any = None, **params: Any) -> Self:
        """Runs the race, and refits the winner if `refit` is set."""
        self._validate_params()
        multimetric = is_multimetric(self.scoring)
        if multimetric and self.refit not in self.scoring:
            names = ", ".join(self.scoring)
            raise ValueError(f"A race goes by one metric: set refit to one of {names}")
        metric = self.refit if multimetric else "score"
        folds = _folds(self.estimator, X, y, groups, self.cv, params)
        settings = self.get_params(deep=False)
        seed = seed_from(settings.pop("random_state"))
        search = GridSearchCV(**settings | {"refit": False})
        given = ordinary.ParameterGrid(self.param_grid).param_grid
        grids = [sorted(grid.items()) for grid in given]
        numbers = [[[_number(value) for value in axis] for _, axis in grid] for grid in grids]
        strata = np.zeros(folds.rows or 0, np.intp)
        if is_classifier(self.estimator) and np.ndim(y) == 1:
            strata = np.unique(np.asarray(y), return_inverse=True)[1]
        race = _native.Race(numbers, strata.astype(np.uint32), folds.splits, seed)

        batches: list[dict[str, Any]] = []
        tried: list[_native.GridPosition] = []
        while (asked := race.ask()) is not None:
            number, positions, splits = asked
            search.param_grid = [
                {name: [axis[at]] for (name, axis), at in zip(grids[grid], steps, strict=True)}
                for grid, steps in positions
            ]
            search.cv = [[rows.astype(np.intp) for rows in split] for split in splits]
            try:
                batch = search.fit(folds.X, folds.y, **params).cv_results_
            except ValueError as error:
                # A search refuses to end with failures alone, but this round has its winner.
                if self.error_score == "raise" or not batches or batches[-1]["iter"][0] != number:
                    raise
                warnings.warn(f"Next to the best: {error}", FitFailedWarning, stacklevel=2)
                break
            rows = sum(len(train) for train, _ in splits) // len(splits)
            extra = {"iter": number, "n_resources": rows}
            batches.append(batch | {k: np.full(len(positions), v) for k, v in extra.items()})
            tried += positions
            race.tell(batch[f"mean_test_{metric}"].tolist())

        best = len(tried) - 1 - tried[::-1].index(race.best() or tried[-1])
        found = {"cv_results_": joined_results(batches), "n_splits_": len(search.cv)}
        found |= {"multimetric_": multimetric, "scorer_": search.scorer_, "best_index_": best}
        with default_jobs(self.n_jobs):
            self._conclude(found, metric, folds)
        return self


def cross_validate(
    estimator: Any,
    X: Any,
    y: Any = None,
    *,
    groups: Any = None,
    scoring: Any = None,
    cv: Any = None,
    n_jobs: int | None = None,
    verbose: int = 0,
    params: dict[str, Any] | None = None,
    pre_dispatch: int | str = "2*n_jobs",
    return_train_score: bool = False,
    return_estimator: bool = False,
    return_indices: bool = False,
    error_score: float | str = np.nan,
) -> dict[str, Any]:
    """Scores and times on each split, as `sklearn.model_selection.cross_validate` gives them."""
    arguments = dict(locals())
    sweeps = not return_estimator and _can_sweep(estimator, params or {}, groups)
    scorers = transparent_scorers(estimator, scoring) if sweeps else None
    with default_jobs(n_jobs):
        if not scorers:
            return dict(ordinary.cross_validate(**arguments))
        folds = _folds(estimator, X, y, groups, cv, params or {})
        task = Task(estimator, [{}], folds, scorers, return_train_score, error_score)
        board = score_all(task, n_jobs, pre_dispatch, verbose)
    results: dict[str, Any] = {name: times[0] for name, times in board.times.items()}
    if return_indices:
        results["indices"] = {
            part: tuple(split[at].astype(np.intp) for split in folds.splits)
            for at, part in enumerate(("train", "test"))
        }
    return results | {name: scores[0] for name, scores in board.scores.items()}


def cross_val_score(
    estimator: Any,
    X: Any,
    y: Any = None,
    *,
    groups: Any = None,
    scoring: Any = None,
    cv: Any = None,
    n_jobs: int | None = None,
    verbose: int = 0,
    params: dict[str, Any] | None = None,
    pre_dispatch: int | str = "2*n_jobs",
    error_score: float | str = np.nan,
) -> Array:
    """The score on each split, as `sklearn.model_selection.cross_val_score` gives it."""
    arguments = dict(locals())
    if is_multimetric(scoring):
        raise ValueError("cross_val_score takes one metric; cross_validate takes several")
    return np.asarray(cross_validate(**arguments)["test_score"])


def cross_val_predict(
    estimator: Any,
    X: Any,
    y: Any = None,
    *,
    groups: Any = None,
    cv: Any = None,
    n_jobs: int | None = None,
    verbose: int = 0,
    params: dict[str, Any] | None = None,
    pre_dispatch: int | str = "2*n_jobs",
    method: str = "predict",
) -> Any:
    """Each row's response from the model that did not train on it.

    The parameters are those of `sklearn.model_selection.cross_val_predict`.
    """
    arguments = dict(locals())
    known = method in ("predict", "predict_proba", "predict_log_proba", "decision_function")
    if known and _can_sweep(estimator, params or {}, groups):
        folds = _folds(estimator, X, y, groups, cv, params or {})
        if (predictions := _predict(estimator, folds, method, n_jobs, verbose)) is not None:
            return predictions
        arguments["cv"] = [[rows.astype(np.intp) for rows in split] for split in folds.splits]
    with default_jobs(n_jobs):
        return ordinary.cross_val_predict(**arguments)


def _predict(
    estimator: Any, folds: Folds, method: str, n_jobs: int | None, verbose: int
) -> Array | None:
    tested = np.concatenate([test for _, test in folds.splits])
    if not np.array_equal(np.sort(tested), np.arange(folds.rows or 0)):
        raise ValueError("cross_val_predict only works for partitions: test each row exactly once")
    responses = {}

    def receive(trial: Trial) -> None:
        if trial.error is not None:
            raise trial.error
        responses[trial.split] = trial.model._response(method, trial.answers)

    with progress(f"{len(folds.splits)} fits", verbose) as show:
        task, jobs = Task(estimator, [{}], folds), active_jobs(n_jobs)
        trials = Trials(task, receive, lambda step: step._sweep_answers(method), jobs, show)
        trials.sweep()
        if not trials.conclude():
            return None
    return finite(np.concatenate([responses[at] for at in sorted(responses)])[tested.argsort()])
