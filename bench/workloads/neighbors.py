"""Nearest neighbours: fitting and predicting, and a search over their number."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

from harness import THREADS
from harness.clock import Clock
from harness.workload import Group, Runs, Table, Verdict, Workload

from . import datasets
from .datasets import Dataset

NEIGHBORS = 5
COUNTS = list(range(1, 51))
# The queries whose distances are recomputed with NumPy.
CHECKED = 100
# Peers round distances to float32 and settle ties by row order, which moves a few votes.
ACCURACY_SLACK = 0.001


def _predict(make: Callable[[], Any], data: Dataset, clock: Clock) -> tuple[Any, np.ndarray]:
    # Some libraries load most of themselves on first use.
    make().fit(data.x[:64], np.arange(64) % 3).predict(data.x[:8])
    model = make()
    with clock("predict"):
        return model, model.fit(data.x, data.y).predict(data.test_x)


def ours(data: Dataset, clock: Clock) -> dict:
    from widest import KNeighborsClassifier

    make = partial(KNeighborsClassifier, NEIGHBORS, n_jobs=THREADS)
    model, predicted = _predict(make, data, clock)
    return {"predicted": predicted, "distances": model.kneighbors(data.test_x[:CHECKED])[0]}


def peer(module: str, data: Dataset, clock: Clock) -> dict:
    make = partial(import_module(module).KNeighborsClassifier, NEIGHBORS, n_jobs=THREADS)
    return {"predicted": _predict(make, data, clock)[1]}


def aocl(data: Dataset, clock: Clock) -> dict:
    from aoclda.sklearn._neighbors import KNeighborsClassifier

    return {"predicted": _predict(partial(KNeighborsClassifier, NEIGHBORS), data, clock)[1]}


def faiss_flat(data: Dataset, clock: Clock) -> dict:
    import faiss

    faiss.omp_set_num_threads(THREADS)
    with clock("predict"):
        index = faiss.IndexFlatL2(data.x.shape[1])
        index.add(data.x)
        votes = np.eye(data.y.max() + 1)[data.y[index.search(data.test_x, NEIGHBORS)[1]]]
        return {"predicted": votes.sum(axis=1).argmax(axis=1)}


def check_prediction(data: Dataset, runs: dict[str, Runs]) -> Verdict:
    from scipy.spatial.distance import cdist

    answers = {name: each.answer for name, each in runs.items() if each.answer is not None}
    accuracies = [np.mean(each["predicted"] == data.test_y) for each in answers.values()]
    least = np.sort(cdist(data.test_x[:CHECKED], data.x), axis=1)[:, :NEIGHBORS]
    exact = np.allclose(answers["widest"]["distances"], least, rtol=1e-9, atol=0)
    return Verdict(
        bool(exact and accuracies[0] >= max(accuracies) - ACCURACY_SLACK),
        f"accuracy {' / '.join(f'{each:.4f}' for each in accuracies)}",
    )


def _search(searcher: type, model: Any, data: Dataset, clock: Clock) -> np.ndarray:
    from sklearn.model_selection import PredefinedSplit

    folds = PredefinedSplit(np.arange(len(data.y)) % 5)
    search = searcher(model, {"n_neighbors": COUNTS}, cv=folds, n_jobs=THREADS, refit=False)
    with clock("fit"):
        return search.fit(data.x, data.y).cv_results_["mean_test_score"]


def our_search(data: Dataset, clock: Clock) -> np.ndarray:
    from widest import GridSearchCV, KNeighborsClassifier

    return _search(GridSearchCV, KNeighborsClassifier(), data, clock)


def scikit_search(data: Dataset, clock: Clock) -> np.ndarray:
    from sklearn.model_selection import GridSearchCV
    from sklearn.neighbors import KNeighborsClassifier

    return _search(GridSearchCV, KNeighborsClassifier(), data, clock)


def check_search(data: Dataset, runs: dict[str, Runs]) -> Verdict:
    scores, theirs = runs["widest"].answer, runs.get("scikit-learn", Runs()).answer
    if theirs is None:
        return Verdict(False, f"best score {scores.max():.4f}; scikit-learn did not finish")
    return Verdict(
        round(abs(scores.max() - theirs.max()) * len(data.y)) <= 2,
        f"best score {scores.max():.4f} (scikit-learn {theirs.max():.4f})",
    )


def fashion(folder: Path) -> Dataset:
    return datasets.fashion_mnist(folder).float32()


def ijcnn1(folder: Path) -> Dataset:
    data = datasets.libsvm(folder, "ijcnn1").dense().float32()
    return replace(data, test_x=data.test_x[:20_000], test_y=data.test_y[:20_000])


def satellite(folder: Path) -> Dataset:
    return datasets.table(folder, "satellite").standardised().float32()


def magic(folder: Path) -> Dataset:
    return datasets.magic(folder).standardised().float32()


PREDICTORS = {
    "widest": ours,
    "oneDAL": partial(peer, "sklearnex.neighbors"),
    "AOCL-DA": aocl,
    "faiss": faiss_flat,
    "scikit-learn": partial(peer, "sklearn.neighbors"),
}
SEARCHERS = {"widest": our_search, "scikit-learn": scikit_search}

GROUPS = [
    Group(
        "neighbors",
        [Table("neighbors", "Five nearest neighbours: fit and predict", "predict", chart=True)],
        [
            Workload(name, title, load, PREDICTORS, check_prediction, quick=name == "ijcnn1")
            for name, title, load in [
                ("fashion", "Fashion-MNIST, 20,000 × 784, 10,000 queries", fashion),
                ("ijcnn1", "ijcnn1, 49,990 × 22, 20,000 queries", ijcnn1),
            ]
        ],
    ),
    Group(
        "neighbors-search",
        [Table("neighbors-search", "Tuning k from 1 to 50 with five folds", "fit", chart=True)],
        [
            Workload(name, title, load, SEARCHERS, check_search, quick=name == "satellite")
            for name, title, load in [
                ("satellite", "satellite, 4,435 × 36, 6 classes", satellite),
                ("magic", "magic, 15,000 × 10", magic),
            ]
        ],
    ),
]
