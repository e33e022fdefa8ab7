"""Random forests: 100 trees grown in full, and their predictions."""

import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from harness import THREADS
from harness.clock import Clock
from harness.workload import Group, Runs, Table, Verdict, Workload

from . import datasets
from .datasets import Dataset

TREES = 100
FOREST = {"n_estimators": TREES, "random_state": 0, "n_jobs": THREADS}
# Seeds alone move a forest's accuracy on these test sets this much.
ACCURACY_SLACK = 0.005


def _accuracy(make: Callable[[], Any], data: Dataset, clock: Clock) -> float:
    warnings.simplefilter("ignore")
    # Some libraries load most of themselves on first use.
    small = make()
    small.fit(data.x[:64], np.arange(64) % 3)
    small.predict(data.x[:64])
    model = make()
    with clock("fit"):
        model.fit(data.x, data.y)
    with clock("predict"):
        predicted = model.predict(data.test_x)
    return float(np.mean(predicted == data.test_y))


def ours(data: Dataset, clock: Clock) -> float:
    from widest import RandomForestClassifier

    return _accuracy(partial(RandomForestClassifier, **FOREST), data, clock)


def onedal(data: Dataset, clock: Clock) -> float:
    from sklearnex.ensemble import RandomForestClassifier

    return _accuracy(partial(RandomForestClassifier, **FOREST), data, clock)


def aocl(data: Dataset, clock: Clock) -> float:
    from aoclda.decision_forest import decision_forest

    return _accuracy(partial(decision_forest, TREES, seed=0, histogram=True), data, clock)


def scikit_learn(data: Dataset, clock: Clock) -> float:
    from sklearn.ensemble import RandomForestClassifier

    return _accuracy(partial(RandomForestClassifier, **FOREST), data, clock)


def check(_: Dataset, runs: dict[str, Runs]) -> Verdict:
    found = {name: each.answer for name, each in runs.items() if each.answer is not None}
    return Verdict(
        found["widest"] >= max(found.values()) - ACCURACY_SLACK,
        f"accuracy {' / '.join(f'{accuracy:.4f}' for accuracy in found.values())}",
    )


def letter(folder: Path) -> Dataset:
    return datasets.libsvm(folder, "letter").dense().float32()


DENSE = {"widest": ours, "oneDAL": onedal, "AOCL-DA": aocl, "scikit-learn": scikit_learn}

GROUPS = [
    Group(
        "forest",
        [
            Table("forest", "A forest of 100 trees", "fit"),
            Table("forest-predict", "Its predictions of the test rows", "predict", describes=False),
        ],
        [
            Workload(
                "fashion-mnist",
                "Fashion-MNIST, 20,000 × 784, 10 classes",
                lambda folder: datasets.fashion_mnist(folder).float32(),
                DENSE,
                check,
            ),
            Workload("letter", "letter, 15,000 × 16, 26 classes", letter, DENSE, check, quick=True),
            Workload(
                "magic",
                "magic, 15,000 × 10, continuous",
                lambda folder: datasets.magic(folder).float32(),
                DENSE,
                check,
            ),
            Workload(
                "reuters",
                "reuters, 7,770 × 8,315, sparse",
                lambda folder: datasets.libsvm(folder, "reuters").float32(),
                {"widest": ours, "scikit-learn": scikit_learn},
                check,
            ),
        ],
    )
]
