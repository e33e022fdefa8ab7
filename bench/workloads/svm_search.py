"""LIBSVM's usual grid of 110 points with five folds: 550 fits, none skipped."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from harness import THREADS
from harness.clock import Clock
from harness.workload import Group, Runs, Table, Verdict, Workload

from . import datasets
from .svm_answers import CACHE_MB

GRID = {"C": 2.0 ** np.arange(-5, 16, 2), "gamma": 2.0 ** np.arange(-15, 4, 2)}
# How many of our best points scikit-learn scores when its own search did not finish.
RESCORED = 3
TITLES = {
    "svmguide1": "svmguide1, 3,089 × 4",
    "spam": "spam, 3,601 × 57",
    "satellite": "satellite, 4,435 × 36, 6 classes",
}


@dataclass
class Search:
    x: np.ndarray
    y: np.ndarray
    scales: bool  # behind a StandardScaler that each fold fits

    def run(self, searcher: type, svc: Any, grid: list[dict], jobs: int) -> dict:
        from sklearn.model_selection import PredefinedSplit
        from sklearn.pipeline import make_pipeline
        from sklearn.preprocessing import StandardScaler

        estimator, prefix = (
            (make_pipeline(StandardScaler(), svc), "svc__") if self.scales else (svc, "")
        )
        grid = [{prefix + name: values for name, values in part.items()} for part in grid]
        folds = PredefinedSplit(np.arange(len(self.y)) % 5)
        search = searcher(estimator, grid, cv=folds, n_jobs=jobs, refit=False, error_score="raise")
        results = search.fit(self.x, self.y).cv_results_
        points = [(point[prefix + "C"], point[prefix + "gamma"]) for point in results["params"]]
        return dict(zip(points, results["mean_test_score"], strict=True))


def load(name: str, scales: bool, folder: Path) -> Search:
    if name == "svmguide1":
        data = datasets.libsvm(folder, name).dense()
        data = data if scales else data.within_one()
    else:
        data = datasets.table(folder, name)
        data = data if scales else data.standardised()
    return Search(data.x, data.y, scales)


def ours(search: Search, clock: Clock, n_jobs: int = THREADS) -> dict:
    from widest import SVC, GridSearchCV

    with clock("fit"):
        return search.run(GridSearchCV, SVC(cache_size=CACHE_MB, n_jobs=n_jobs), [GRID], n_jobs)


def scikit_learn(search: Search, clock: Clock) -> dict:
    from sklearn.model_selection import GridSearchCV
    from sklearn.svm import SVC

    with clock("fit"):
        return search.run(GridSearchCV, SVC(cache_size=CACHE_MB), [GRID], THREADS)


def check(search: Search, runs: dict[str, Runs]) -> Verdict:
    from sklearn.model_selection import GridSearchCV
    from sklearn.svm import SVC

    scores = next(iter(runs.values())).answer
    theirs, source = runs.get("scikit-learn", Runs()).answer, "scikit-learn"
    if theirs is None:
        best_points = sorted(scores, key=scores.get)[-RESCORED:]
        grid = [{"C": [c], "gamma": [gamma]} for c, gamma in best_points]
        theirs = search.run(GridSearchCV, SVC(), grid, jobs=1)
        source = f"scikit-learn at our {RESCORED} best points"
    best, their_best = max(scores.values()), max(theirs.values())
    complete = np.isfinite(list(scores.values())).sum() == len(GRID["C"]) * len(GRID["gamma"])
    return Verdict(
        complete and round(abs(best - their_best) * len(search.y)) <= 2,
        f"best score {best:.4f} ({source} {their_best:.4f})",
    )


def _workloads(scales: bool) -> list[Workload]:
    contenders = {"widest": ours, "scikit-learn": scikit_learn}
    return [
        Workload(name, title, partial(load, name, scales), contenders, check, quick=at == 0)
        for at, (name, title) in enumerate(TITLES.items())
    ]


def _group(name: str, title: str, scales: bool, cap: float) -> Group:
    return Group(name, [Table(name, title, "fit", mean=True, chart=True)], _workloads(scales), cap)


GROUPS = [
    _group("search", "The 550-fit search, against scikit-learn", scales=False, cap=400),
    _group("scaled-search", "The same with a scaler in each fold", scales=True, cap=150),
]
