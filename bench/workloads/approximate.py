"""The approximate SVM on generated rows, up to a million."""

from functools import partial
from pathlib import Path

import numpy as np

from harness import THREADS
from harness.clock import Clock
from harness.workload import Group, Runs, Table, Verdict, Workload

from .datasets import Dataset

FEATURES, SOURCES, TEST_ROWS = 50, 10, 100_000
RANK, GAMMA, C = 500, 0.02, 1.0
ACCURACY_SLACK = 0.0005
MOST_MB = 4000
PER_ROW = "µs a row"
SETTINGS = {"C": C, "gamma": GAMMA, "n_components": RANK, "random_state": 0, "n_jobs": THREADS}

# The data, and the landmarks that our seed draws from it.
Problem = tuple[Dataset, np.ndarray]


def curved(rows: int) -> Dataset:
    """Features that mix a few hidden sources with noise, and a noisy curved function of those."""
    random = np.random.RandomState(0)
    mixing = random.normal(size=(SOURCES, FEATURES)) / np.sqrt(SOURCES)

    def draw(count: int) -> tuple[np.ndarray, np.ndarray]:
        s = random.normal(size=(count, SOURCES))
        x = s @ mixing + 0.2 * random.normal(size=(count, FEATURES))
        curve = s[:, 0] ** 2 + s[:, 1] * s[:, 2] + np.sin(2 * s[:, 3]) - 0.8
        return x.astype(np.float32), (curve + 0.3 * random.normal(size=count) > 0).astype(int)

    test = draw(TEST_ROWS)
    return Dataset(*draw(rows), *test)


def load(_: Path, rows: int) -> Problem:
    """Another draw of landmarks moves the accuracy by some tenths of a point, so both get one."""
    from widest import ApproximateSVC

    data = curved(rows)
    landmarks = ApproximateSVC(**SETTINGS, tol=0.1).fit(data.x, data.y).components_
    return data, landmarks.astype(np.float32)


def ours(problem: Problem, clock: Clock) -> float:
    from widest import ApproximateSVC

    data, model = problem[0], ApproximateSVC(**SETTINGS)
    with clock("fit"):
        model.fit(data.x, data.y)
    return model.score(data.test_x, data.test_y)


def scikit(problem: Problem, clock: Clock) -> float:
    from sklearn.kernel_approximation import Nystroem
    from sklearn.svm import LinearSVC

    data, landmarks = problem
    with clock("fit"):
        lift = Nystroem(gamma=GAMMA, n_components=RANK).fit(landmarks)
        model = LinearSVC(C=C).fit(lift.transform(data.x), data.y)
    return model.score(lift.transform(data.test_x), data.test_y)


def check(problem: Problem, runs: dict[str, Runs]) -> Verdict:
    own = runs["widest"]
    accuracies = [each.answer for each in runs.values() if each.answer is not None]
    return Verdict(
        own.answer >= max(accuracies) - ACCURACY_SLACK and (own.peak_mb or 0) < MOST_MB,
        f"accuracy {' / '.join(f'{accuracy:.4f}' for accuracy in accuracies)}",
        {PER_ROW: f"{1e6 * own.median('fit') / len(problem[0].y):.1f}"},
    )


def _workload(rows: int, **peers: object) -> Workload:
    title = f"{rows:,} × {FEATURES}"
    return Workload(str(rows), title, partial(load, rows=rows), {"widest": ours, **peers}, check)


PEER = {"scikit-learn": scikit}
GROUPS = [
    Group(
        "approximate",
        [Table("approximate", "The approximate SVM", "fit", figures=(PER_ROW,))],
        [_workload(100_000, **PEER), _workload(300_000), _workload(1_000_000, **PEER)],
        cap=420,
    )
]
