"""Search and cross-validation, in place of `sklearn.model_selection`.

For this package's estimators, alone or at the end of a Pipeline, all the fits go to the engine
as one sweep, which shares work between them. Anything else goes to scikit-learn.
"""

from __future__ import annotations

import time
from collections.abc import Iterable, Mapping, Sequence
from numbers import Real
from typing import Any

import numpy as np
from sklearn import get_config
from sklearn import model_selection as ordinary
from sklearn.base import is_classifier
from sklearn.utils import indexable

from ._inputs import Array
from ._progress import progress
from ._resources import default_jobs
from ._search.candidates import configured, is_ours, last_step
from ._search.folds import Folds
from ._search.scoreboard import Scoreboard
from ._search.scorers import Scorer, finite, is_multimetric, transparent_scorers
from ._search.trials import Trial, Trials

__all__ = [
    "GridSearchCV",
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


def _score(
    estimator: Any,
    candidates: Sequence[Mapping[str, Any]],
    folds: Folds,
    scorers: Mapping[str, Scorer],
    *,
    weights: Any = None,
    with_training: bool,
    error_score: float | str,
    n_jobs: int | None,
    pre_dispatch: int | str | None,
    verbose: int,
) -> Scoreboard:
    if not isinstance(error_score, Real) and error_score != "raise":
        raise ValueError(f"error_score cannot be {error_score!r}; it takes 'raise' or a number")
    board = Scoreboard(
        candidates,
        folds,
        scorers,
        weights=weights,
        with_training=with_training,
        error_score=error_score,
    )
    with progress(f"{len(candidates) * len(folds.splits)} fits", verbose) as show:
        trials = Trials(
            estimator,
            candidates,
            folds,
            receive=board.record,
            answerable=board.answerable,
            with_training=with_training,
            n_jobs=n_jobs,
            show=show,
        )
        if not trials.sweep():
            trials.refit_the_rest(pre_dispatch)
    board.report_failures()
    return board


class _SweptSearch:
    """`fit` for scikit-learn's searches, which supply everything else."""

    def _candidates(self) -> Iterable[dict[str, Any]]:
        raise NotImplementedError

    def fit(self: Any, X: Any, y: Any = None, **params: Any) -> Any:
        """Tries every candidate on every split, and refits the best if `refit` is set."""
        self._validate_params()
        with default_jobs(self.n_jobs):
            if not self._fit_by_sweep(X, y, **params):
                super().fit(X, y, **params)  # type: ignore[misc]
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
        candidates = list(self._candidates())
        if not candidates:
            raise ValueError("No fits were performed: there are no candidates")
        folds = _folds(self.estimator, X, y, groups, self.cv, params)
        results = _score(
            self.estimator,
            candidates,
            folds,
            scorers,
            weights=weights,
            with_training=self.return_train_score,
            error_score=self.error_score,
            n_jobs=self.n_jobs,
            pre_dispatch=self.pre_dispatch,
            verbose=self.verbose,
        ).cv_results()

        found = {"cv_results_": results, "n_splits_": len(folds.splits)}
        given = {name: scorer.given for name, scorer in scorers.items()}
        found |= {"multimetric_": multimetric, "scorer_": given if multimetric else given["score"]}
        if self.refit or not multimetric:
            best = self._select_best_index(self.refit, decider, results)
            found |= {"best_index_": best, "best_params_": candidates[best]}
            if not callable(self.refit):
                found["best_score_"] = results[f"mean_test_{decider}"][best]
        if self.refit:
            start = time.perf_counter()
            model = configured(self.estimator, candidates[best]).fit(folds.X, folds.y, **params)
            found |= {"best_estimator_": model, "refit_time_": time.perf_counter() - start}
            if hasattr(model, "feature_names_in_"):
                found["feature_names_in_"] = model.feature_names_in_
        self.__dict__ = {k: v for k, v in vars(self).items() if not k.endswith("_")} | found
        return True


class GridSearchCV(_SweptSearch, ordinary.GridSearchCV):
    """Tries every combination in `param_grid` by cross-validation.

    The parameters and attributes are those of `sklearn.model_selection.GridSearchCV`. In a sweep,
    `n_jobs` counts threads, and None means all cores.
    """

    def _candidates(self) -> Iterable[dict[str, Any]]:
        return list(ordinary.ParameterGrid(self.param_grid))


class RandomizedSearchCV(_SweptSearch, ordinary.RandomizedSearchCV):
    """Tries `n_iter` draws from `param_distributions` by cross-validation.

    The parameters and attributes are those of `sklearn.model_selection.RandomizedSearchCV`, and
    the same `random_state` draws the same candidates.
    """

    def _candidates(self) -> Iterable[dict[str, Any]]:
        draws = self.param_distributions, self.n_iter
        return list(ordinary.ParameterSampler(*draws, random_state=self.random_state))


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
    shared: dict[str, Any] = {"n_jobs": n_jobs, "verbose": verbose, "pre_dispatch": pre_dispatch}
    sweeps = not return_estimator and _can_sweep(estimator, params or {}, groups)
    scorers = transparent_scorers(estimator, scoring) if sweeps else None
    with default_jobs(n_jobs):
        if not scorers:
            return dict(
                ordinary.cross_validate(
                    estimator,
                    X,
                    y,
                    groups=groups,
                    scoring=scoring,
                    cv=cv,
                    params=params,
                    return_train_score=return_train_score,
                    return_estimator=return_estimator,
                    return_indices=return_indices,
                    error_score=error_score,
                    **shared,
                )
            )
        folds = _folds(estimator, X, y, groups, cv, params or {})
        shared |= {"with_training": return_train_score, "error_score": error_score}
        board = _score(estimator, [{}], folds, scorers, **shared)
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
    if is_multimetric(scoring):
        raise ValueError("cross_val_score takes one metric; cross_validate takes several")
    results = cross_validate(
        estimator,
        X,
        y,
        groups=groups,
        scoring=scoring,
        cv=cv,
        n_jobs=n_jobs,
        verbose=verbose,
        params=params,
        pre_dispatch=pre_dispatch,
        error_score=error_score,
    )
    return np.asarray(results["test_score"])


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
    known = method in ("predict", "predict_proba", "predict_log_proba", "decision_function")
    if known and _can_sweep(estimator, params or {}, groups):
        folds = _folds(estimator, X, y, groups, cv, params or {})
        if (predictions := _predict(estimator, folds, method, n_jobs, verbose)) is not None:
            return predictions
        cv = [(train.astype(np.intp), test.astype(np.intp)) for train, test in folds.splits]
    with default_jobs(n_jobs):
        return ordinary.cross_val_predict(
            estimator,
            X,
            y,
            groups=groups,
            cv=cv,
            n_jobs=n_jobs,
            verbose=verbose,
            params=params,
            pre_dispatch=pre_dispatch,
            method=method,
        )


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
        trials = Trials(
            estimator,
            [{}],
            folds,
            receive=receive,
            answerable=lambda step: step._sweep_answers(method),
            with_training=False,
            n_jobs=n_jobs,
            show=show,
        )
        if not trials.sweep():
            return None
    return finite(np.concatenate([responses[at] for at in sorted(responses)])[tested.argsort()])
