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
# The two draw different landmarks, which alone moves the accuracy this much.
ACCURACY_SLACK = 0.002
MOST_MB = 4000
PER_ROW = "µs a row"


def curved(_: Path, rows: int) -> Dataset:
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


def ours(data: Dataset, clock: Clock) -> float:
    from widest import ApproximateSVC

    model = ApproximateSVC(C=C, gamma=GAMMA, n_components=RANK, random_state=0, n_jobs=THREADS)
    with clock("fit"):
        model.fit(data.x, data.y)
    return model.score(data.test_x, data.test_y)


def scikit(data: Dataset, clock: Clock) -> float:
    from sklearn.kernel_approximation import Nystroem
    from sklearn.pipeline import make_pipeline
    from sklearn.svm import LinearSVC

    model = make_pipeline(Nystroem(gamma=GAMMA, n_components=RANK, random_state=0), LinearSVC(C=C))
    with clock("fit"):
        model.fit(data.x, data.y)
    return model.score(data.test_x, data.test_y)


def check(data: Dataset, runs: dict[str, Runs]) -> Verdict:
    own = runs["widest"]
    accuracies = [each.answer for each in runs.values() if each.answer is not None]
    return Verdict(
        own.answer >= max(accuracies) - ACCURACY_SLACK and (own.peak_mb or 0) < MOST_MB,
        f"accuracy {' / '.join(f'{accuracy:.4f}' for accuracy in accuracies)}",
        {PER_ROW: f"{1e6 * own.median('fit') / len(data.y):.1f}"},
    )


def _workload(rows: int, **peers: object) -> Workload:
    title = f"{rows:,} × {FEATURES}"
    return Workload(str(rows), title, partial(curved, rows=rows), {"widest": ours, **peers}, check)


PEER = {"scikit-learn": scikit}
GROUPS = [
    Group(
        "approximate",
        [Table("approximate", "The approximate SVM", "fit", figures=(PER_ROW,))],
        [_workload(100_000, **PEER), _workload(300_000), _workload(1_000_000, **PEER)],
        cap=300,
    )
]
