"""k-means and Gaussian mixtures, from the same start for the same number of rounds."""

import warnings
from dataclasses import dataclass
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

from harness import THREADS
from harness.clock import Clock
from harness.workload import Group, Runs, Table, Verdict, Workload

from . import datasets

KMEANS_ROUNDS, MIXTURE_ROUNDS = 20, 30
# Our inertia may exceed the best peer's by this share: in float32 near ties fall either way.
INERTIA_SLACK = 1e-4
LIKELIHOOD_SLACK = 1e-6


@dataclass
class Problem:
    """Rows, of which the first `count` are the starting centres."""

    x: np.ndarray
    count: int


def fashion(folder: Path) -> Problem:
    return Problem(datasets.fashion_mnist(folder).float32().x, 100)


def letter(folder: Path, dtype: type = np.float64) -> Problem:
    return Problem(datasets.libsvm(folder, "letter").dense().standardised().x.astype(dtype), 26)


def skin(folder: Path) -> Problem:
    x = datasets.skin(folder).float32().x
    # Equal centres would leave a cluster empty, which each library mends in its own way.
    first = np.sort(np.unique(x[:100], axis=0, return_index=True)[1])[:16]
    return Problem(np.vstack([x[first], np.delete(x, first, axis=0)]), 16)


def _fit(module: str, name: str, settings: dict, problem: Problem, clock: Clock) -> Any:
    warnings.simplefilter("ignore")
    kind = getattr(import_module(module), name)
    settings = settings | ({"n_jobs": THREADS} if module == "widest" else {})
    # Some libraries load most of themselves on first use.
    kind(problem.count, **settings).fit(problem.x[: 2 * problem.count])
    model = kind(problem.count, **settings)
    with clock("fit"):
        return model.fit(problem.x)


def kmeans(module: str, problem: Problem, clock: Clock, **more: Any) -> np.ndarray:
    start = problem.x[: problem.count].copy()
    settings = {"init": start, "n_init": 1, "max_iter": KMEANS_ROUNDS, "tol": 0, **more}
    return np.array(_fit(module, "KMeans", settings, problem, clock).cluster_centers_, float)


def aocl_kmeans(problem: Problem, clock: Clock) -> np.ndarray:
    from aoclda.clustering import kmeans

    def make() -> Any:
        settings = {"max_iter": KMEANS_ROUNDS, "tol": 0.0, "algorithm": "lloyd"}
        return kmeans(problem.count, "supplied", problem.x[: problem.count].copy(), 1, **settings)

    make().fit(problem.x[: 2 * problem.count])
    model = make()
    with clock("fit"):
        model.fit(problem.x)
    return np.array(model.cluster_centres, float)


def check_inertia(problem: Problem, runs: dict[str, Runs]) -> Verdict:
    x = problem.x.astype(float)

    def inertia(centres: np.ndarray) -> float:
        nearest = ((centres**2).sum(axis=1) - 2 * x @ centres.T).min(axis=1)
        return float(nearest.sum() + (x**2).sum())

    found = [inertia(run.answer) for run in runs.values() if run.answer is not None]
    evidence = " / ".join(f"{value:,.6g}" for value in found)
    return Verdict(found[0] <= min(found) * (1 + INERTIA_SLACK), f"inertia {evidence}")


def mixture(module: str, problem: Problem, clock: Clock) -> tuple:
    count, width = problem.count, problem.x.shape[1]
    settings = {
        "weights_init": np.full(count, 1 / count),
        "means_init": problem.x[:count],
        "precisions_init": np.tile(np.eye(width), (count, 1, 1)),
        "max_iter": MIXTURE_ROUNDS,
        "tol": 0,
    }
    model = _fit(module, "GaussianMixture", settings, problem, clock)
    return model.n_iter_, np.array(model.weights_), np.array(model.means_), model.covariances_


def check_likelihood(problem: Problem, runs: dict[str, Runs]) -> Verdict:
    from scipy.special import logsumexp
    from scipy.stats import multivariate_normal

    def likelihood(_rounds: int, *parameters: np.ndarray) -> float:
        terms = [
            np.log(share) + multivariate_normal.logpdf(problem.x, mean, covariance)
            for share, mean, covariance in zip(*parameters, strict=True)
        ]
        return float(logsumexp(terms, axis=0).mean())

    answers = [run.answer for run in runs.values() if run.answer is not None]
    found = [likelihood(*answer) for answer in answers]
    return Verdict(
        answers[0][0] == MIXTURE_ROUNDS and found[0] >= max(found) - LIKELIHOOD_SLACK,
        f"mean log likelihood {' / '.join(f'{value:.6f}' for value in found)}",
    )


KMEANS = {
    "widest": partial(kmeans, "widest"),
    "oneDAL": partial(kmeans, "sklearnex.cluster"),
    "AOCL-DA": aocl_kmeans,
    "scikit-learn": partial(kmeans, "sklearn.cluster"),
    "scikit-learn, Elkan": partial(kmeans, "sklearn.cluster", algorithm="elkan"),
}

GROUPS = [
    Group(
        "kmeans",
        [Table("kmeans", "k-means, 20 rounds from the first rows", "fit")],
        [
            Workload(
                "fashion-mnist",
                "Fashion-MNIST, 20,000 × 784, k = 100",
                fashion,
                KMEANS,
                check_inertia,
            ),
            Workload(
                "letter",
                "letter, 15,000 × 16, k = 26",
                partial(letter, dtype=np.float32),
                KMEANS,
                check_inertia,
                quick=True,
            ),
            Workload("skin", "skin, 245,057 × 3, k = 16", skin, KMEANS, check_inertia),
        ],
        cap=30,
    ),
    Group(
        "mixture",
        [Table("mixture", "A Gaussian mixture, 30 rounds", "fit")],
        [
            Workload(
                "letter",
                "letter, 15,000 × 16, 26 full components",
                letter,
                {
                    "widest": partial(mixture, "widest"),
                    "scikit-learn": partial(mixture, "sklearn.mixture"),
                },
                check_likelihood,
            )
        ],
        cap=30,
    ),
]
