"""Boosted trees: 200 rounds of 31 leaves, and their predictions."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from harness import THREADS
from harness.clock import Clock
from harness.workload import Group, Runs, Table, Verdict, Workload

from . import datasets
from .datasets import Dataset

ROUNDS, LEAVES, LEAST_ROWS, BINS = 200, 31, 20, 255
RATE, PENALTY, LEAST_CURVATURE = 0.1, 1.0, 1e-3
LOSS_SLACK = 1.01


@dataclass
class Problem:
    data: Dataset
    categories: list[int] = field(default_factory=list)
    rounds: int = ROUNDS

    @property
    def classes(self) -> int:
        return int(self.data.y.max()) + 1


def _log_loss(make: Callable[[int], Any], problem: Problem, clock: Clock, **fitting: Any) -> float:
    warnings.simplefilter("ignore")
    data = problem.data
    # Some libraries load most of themselves on first use.
    make(1).fit(data.x[:500], data.y[:500], **fitting).predict_proba(data.x[:64])
    model = make(problem.rounds)
    with clock("fit"):
        model.fit(data.x, data.y, **fitting)
    with clock("predict"):
        probabilities = model.predict_proba(data.test_x)
    of_truth = probabilities[np.arange(len(data.test_y)), data.test_y]
    return float(-np.log(of_truth.astype(float).clip(1e-6)).mean())


def ours(problem: Problem, clock: Clock) -> float:
    from widest import HistGradientBoostingClassifier

    def make(rounds: int) -> Any:
        return HistGradientBoostingClassifier(
            max_iter=rounds,
            learning_rate=RATE,
            max_leaf_nodes=LEAVES,
            min_samples_leaf=LEAST_ROWS,
            l2_regularization=PENALTY,
            max_bins=BINS,
            categorical_features=problem.categories or None,
            early_stopping=False,
            n_jobs=THREADS,
        )

    return _log_loss(make, problem, clock)


def lightgbm(problem: Problem, clock: Clock) -> float:
    from lightgbm import LGBMClassifier

    # With more than two classes it multiplies the curvature by this, which the settings undo.
    factor = 1 if problem.classes == 2 else problem.classes / (problem.classes - 1)

    def make(rounds: int) -> Any:
        return LGBMClassifier(
            n_estimators=rounds,
            learning_rate=RATE * factor,
            num_leaves=LEAVES,
            min_child_samples=LEAST_ROWS,
            min_child_weight=LEAST_CURVATURE * factor,
            reg_lambda=PENALTY * factor,
            max_bin=BINS,
            # Categories get no penalty beyond the others'.
            cat_l2=0,
            min_data_per_group=LEAST_ROWS,
            n_jobs=THREADS,
            verbose=-1,
        )

    return _log_loss(make, problem, clock, categorical_feature=problem.categories)


def xgboost(problem: Problem, clock: Clock) -> float:
    from xgboost import XGBClassifier

    # With more than two classes it doubles the curvature.
    factor = 1 if problem.classes == 2 else 2
    kinds = ["c" if at in problem.categories else "q" for at in range(problem.data.x.shape[1])]

    def make(rounds: int) -> Any:
        return XGBClassifier(
            n_estimators=rounds,
            learning_rate=RATE * factor,
            tree_method="hist",
            grow_policy="lossguide",
            max_leaves=LEAVES,
            max_depth=0,
            min_child_weight=LEAST_CURVATURE * factor,
            reg_lambda=PENALTY * factor,
            max_bin=BINS,
            enable_categorical=True,
            feature_types=kinds,
            n_jobs=THREADS,
        )

    return _log_loss(make, problem, clock)


def check(_: Problem, runs: dict[str, Runs]) -> Verdict:
    """Our loss is held against that of the peer that fits faster."""
    finished = {name: each for name, each in runs.items() if each.answer is not None}
    _, *peers = finished.values()
    fastest = min(peers, key=lambda peer: peer.median("fit"), default=runs["widest"])
    return Verdict(
        runs["widest"].answer <= LOSS_SLACK * fastest.answer,
        f"log loss {' / '.join(f'{each.answer:.4f}' for each in finished.values())}",
    )


def of_suite(name: str, folder: Path) -> Problem:
    data, categories = datasets.suite(folder, name)
    return Problem(data.float32(), categories)


def ijcnn1(folder: Path) -> Problem:
    return Problem(datasets.libsvm(folder, "ijcnn1").dense().float32())


def fashion_mnist(folder: Path) -> Problem:
    return Problem(datasets.fashion_mnist(folder).float32(), rounds=ROUNDS // 10)


def million(_: Path) -> Problem:
    """Normal columns, of which 11 set the odds, and 100,000 more rows to test on."""
    random, rows = np.random.RandomState(0), 1_000_000
    x = random.standard_normal((rows + rows // 10, 20)).astype(np.float32)
    smooth = x[:, 0] * x[:, 1] + np.sin(2 * x[:, 2]) + np.abs(x[:, 3]) - 0.8
    log_odds = 2 * smooth + x[:, 4:10].sum(axis=1) * (x[:, 10] > 0)
    y = (random.logistic(size=len(x)) < log_odds).astype(np.int32)
    return Problem(Dataset(x[:rows], y[:rows], x[rows:], y[rows:]))


CONTENDERS = {"widest": ours, "LightGBM": lightgbm, "XGBoost": xgboost}
PROBLEMS: list[tuple[str, str, Callable[[Path], Problem]]] = [
    ("adult", "adult, 21,707 × 13, 8 of categories", partial(of_suite, "adult")),
    ("magic", "magic, 12,680 × 10", partial(of_suite, "magic")),
    ("satellite", "satellite, 2,956 × 36, 6 classes", partial(of_suite, "satellite")),
    ("splice", "splice, 2,126 × 60 of categories, 3 classes", partial(of_suite, "splice")),
    ("ijcnn1", "ijcnn1, 49,990 × 22", ijcnn1),
    ("fashion-mnist", "Fashion-MNIST, 20,000 × 784, 10 classes, 20 rounds", fashion_mnist),
    ("million", "generated, 1,000,000 × 20", million),
]

GROUPS = [
    Group(
        "boosting",
        [
            Table("boosting", "Boosted trees", "fit", mean=True),
            Table("boosting-predict", "Their predictions", "predict", mean=True, describes=False),
        ],
        [
            Workload(name, title, load, CONTENDERS, check, quick=name == "magic")
            for name, title, load in PROBLEMS
        ],
    )
]
