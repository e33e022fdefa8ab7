"""Ranking metrics on many scores, from labels and scores as a caller has them."""

from functools import partial
from pathlib import Path

import numpy as np

from harness.clock import Clock
from harness.workload import Group, Runs, Table, Verdict, Workload

ROWS = 10_000_000

Problem = tuple[np.ndarray, np.ndarray, np.ndarray | None]


def load(weighted: bool, _folder: Path) -> Problem:
    """Two unit normal classes, one apart; a fifth of the rows are positive."""
    random = np.random.default_rng(0)
    y = (random.random(ROWS) < 0.2).astype(np.int64)
    return y, y + random.normal(size=ROWS), random.exponential(size=ROWS) if weighted else None


def ours(problem: Problem, clock: Clock) -> float | None:
    from widest.metrics import Predictions

    y, scores, weights = problem
    with clock("auc"):
        auc = Predictions(y, y_score=scores, sample_weight=weights).metric("roc_auc")
    return auc


def scikit_learn(problem: Problem, clock: Clock) -> float:
    from sklearn.metrics import roc_auc_score

    y, scores, weights = problem
    with clock("auc"):
        auc = roc_auc_score(y, scores, sample_weight=weights)
    return auc


def check(problem: Problem, runs: dict[str, Runs]) -> Verdict:
    from sklearn.metrics import roc_auc_score

    y, scores, weights = problem
    found, peer = runs["widest"].answer, runs.get("scikit-learn", Runs()).answer
    error = abs(found - (peer or roc_auc_score(y, scores, sample_weight=weights)))
    return Verdict(error <= 1e-9, f"AUC {found:.6f}, {error:.0e} from scikit-learn's")


def _workload(name: str, title: str, weighted: bool) -> Workload:
    contenders = {"widest": ours, "scikit-learn": scikit_learn}
    return Workload(name, title, partial(load, weighted), contenders, check)


GROUPS = [
    Group(
        "metrics",
        [Table("metrics", "ROC AUC from Python", "auc")],
        [
            _workload("auc", "ten million scores", weighted=False),
            _workload("weighted-auc", "the same, with weights", weighted=True),
        ],
    )
]
