"""Large jobs: the default command at size, a race against the grid, and a search through Dask."""

import sys
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from harness import THREADS
from harness.clock import Clock
from harness.workload import Group, Runs, Table, Verdict, Workload

from . import datasets, svm_fit, svm_search
from .svm_answers import CACHE_MB, Problem
from .svm_search import GRID, Search

# LIBSVM's test accuracy at each problem's C and γ, and how far a search may fall short.
ACCURACIES = {"a9a": 0.8509, "w8a": 0.9912, "ijcnn1": 0.9870, "letter": 0.9748}
SHORTFALL = 0.003

Job = tuple[Problem, Path, Path]


def load_files(name: str, folder: Path) -> Job:
    train, test = ((folder / "libsvm" / file).resolve() for file in datasets.LIBSVM_FILES[name])
    return svm_fit.load(name, folder), train, test


def default_command(job: Job, clock: Clock) -> float:
    import widest

    clock.command("fit", [Path(sys.executable).with_name("widest"), "train", job[1]])
    (model,) = Path().glob("*.widest")
    assessment = widest.load(model).evaluate(job[2], quiet=True)
    return assessment.evaluation["metrics"]["accuracy"]["value"]


def one_fit(job: Job, clock: Clock) -> None:
    from sklearn.svm import SVC

    with clock("fit"):
        SVC(**job[0].settings()).fit(job[0].data.x, job[0].data.y)


def check_accuracy(job: Job, runs: dict[str, Runs]) -> Verdict:
    found, known = runs["widest train"].answer, ACCURACIES[job[0].name]
    return Verdict(found >= known - SHORTFALL, f"test accuracy {found:.4f} (one fit {known:.4f})")


def race(search: Search, clock: Clock) -> tuple[float, float]:
    from sklearn.model_selection import PredefinedSplit

    from widest import SVC, RaceSearchCV

    folds = PredefinedSplit(np.arange(len(search.y)) % 5)
    racer = RaceSearchCV(SVC(cache_size=CACHE_MB), GRID, cv=folds, n_jobs=THREADS, refit=False)
    with clock("fit"):
        racer.fit(search.x, search.y)
    return racer.best_params_["C"], racer.best_params_["gamma"]


def check_race(search: Search, runs: dict[str, Runs]) -> Verdict:
    scores = runs["full grid"].answer
    found, best = scores[runs["race"].answer], max(scores.values())
    return Verdict(found >= best - SHORTFALL, f"winner scores {found:.4f} (best {best:.4f})")


def through_dask(search: Search, clock: Clock) -> dict:
    """The workers are running and have imported widest before the clock starts."""
    import joblib
    from distributed import Client, LocalCluster

    from widest import SVC, GridSearchCV

    loopback: dict[str, Any] = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    with (
        LocalCluster(
            n_workers=THREADS,
            threads_per_worker=1,
            host="127.0.0.1",
            scheduler_kwargs=loopback,
        ) as cluster,
        Client(cluster) as client,
        joblib.parallel_config(backend="dask"),
    ):
        client.run(lambda: GridSearchCV.__name__)
        with clock("fit"):
            return search.run(GridSearchCV, SVC(cache_size=CACHE_MB, n_jobs=1), [GRID], -1)


def check_same(search: Search, runs: dict[str, Runs]) -> Verdict:
    spread, alone = (each.answer for each in runs.values())
    same = sum(spread[point] == score for point, score in alone.items())
    return Verdict(same == len(alone), f"{same} of {len(alone)} scores identical")


def few_rows(folder: Path) -> Search:
    search = svm_search.load("spam", False, folder)
    return Search(search.x[:100], search.y[:100], False)


def _searches(contenders: dict, check: Any) -> list[Workload]:
    return [
        Workload(name, title, partial(svm_search.load, name, False), contenders, check)
        for name, title in svm_search.TITLES.items()
    ]


COMMANDS = {"widest train": default_command, "one scikit-learn fit": one_fit}
SPREAD = {f"Dask, {THREADS} workers": through_dask, f"{THREADS} threads": svm_search.ours}

GROUPS = [
    Group(
        "default-train",
        [Table("default-train", "The default command at size", "fit")],
        [
            Workload(name, name, partial(load_files, name), COMMANDS, check_accuracy)
            for name in ACCURACIES
        ],
        cap=40,
    ),
    Group(
        "race",
        [Table("race", "A race against the full grid", "fit")],
        _searches({"race": race, "full grid": svm_search.ours}, check_race),
    ),
    Group(
        "dask",
        [Table("dask", "A search through Dask", "fit")],
        [
            Workload("tiny", "100 rows of spam", few_rows, SPREAD, check_same),
            *_searches(SPREAD, check_same)[1:],
        ],
    ),
]
