"""One fit of an RBF SVM, and its predictions on a batch."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from harness import THREADS
from harness.clock import Clock
from harness.workload import Group, Runs, Table, Verdict, Workload

from . import datasets, svm_answers
from .datasets import Dataset
from .svm_answers import Problem, Solution

KERNEL_VALUES = "kernel values ÷ (SVs × rows)"
HUGE_C = 32768
SLOWER = "slower by"


def _skin(folder: Path, rows: int) -> Dataset:
    return datasets.skin(folder).first(rows)


# Name: its data, C and γ.
PROBLEMS: dict[str, tuple[Callable[[Path], Dataset], float, float]] = {
    "magic": (lambda folder: datasets.magic(folder).standardised(), 8, 0.1),
    "letter": (lambda folder: datasets.libsvm(folder, "letter").dense().standardised(), 16, 0.25),
    "a9a": (lambda folder: datasets.libsvm(folder, "a9a").dense(), 1, 0.05),
    "w8a": (lambda folder: datasets.libsvm(folder, "w8a").dense(), 8, 0.05),
    "ijcnn1": (lambda folder: datasets.libsvm(folder, "ijcnn1").dense(), 32, 2),
    "Fashion-MNIST": (datasets.fashion_mnist, 10, 0.02),
    "reuters": (lambda folder: datasets.libsvm(folder, "reuters"), 1, 1),
    "magic-large-c": (lambda folder: datasets.magic(folder).standardised(), 1024, 0.05),
    "skin-tenth": (partial(_skin, rows=24_506), 8, 8),
    "skin": (partial(_skin, rows=245_057), 8, 8),
}


def load(name: str, folder: Path) -> Problem:
    """Rounded to float32, so that every contender and the reference solve the same problem."""
    read, c, gamma = PROBLEMS[name]
    return Problem(name, read(folder).float32(), c, gamma)


def _fit_and_predict(make: Callable[[], Any], problem: Problem, clock: Clock) -> tuple:
    data = problem.data
    # Some libraries load most of themselves on first use.
    make().fit(data.x[:64], np.arange(64) % 2).predict(data.x[:64])
    model = make()
    with clock("fit"):
        model.fit(data.x, data.y)
    with clock("predict"):
        predicted = model.predict(data.test_x)
    return model, predicted


def ours(problem: Problem, clock: Clock, **overrides: Any) -> dict:
    from widest import SVC

    settings = problem.settings() | {"n_jobs": THREADS} | overrides
    model, predicted = _fit_and_predict(partial(SVC, **settings), problem, clock)
    computed = model.describe()["kernel_values"]
    return {"solution": Solution.of(model), "predicted": predicted, "kernel_values": computed}


def aocl(problem: Problem, clock: Clock) -> np.ndarray:
    from aoclda.svm import SVC

    return _fit_and_predict(partial(SVC, **problem.settings()), problem, clock)[1]


def onedal(problem: Problem, clock: Clock) -> np.ndarray:
    from sklearnex.svm import SVC

    make = partial(SVC, **problem.settings(), n_jobs=THREADS)
    model, predicted = _fit_and_predict(make, problem, clock)
    if not hasattr(model, "_onedal_estimator"):
        raise RuntimeError("oneDAL passed this fit on to scikit-learn")
    return predicted


def scikit_learn(problem: Problem, clock: Clock) -> np.ndarray:
    from sklearn.svm import SVC

    return _fit_and_predict(partial(SVC, **problem.settings()), problem, clock)[1]


def check(problem: Problem, runs: dict[str, Runs]) -> Verdict:
    answer = next(iter(runs.values())).answer
    verdict = svm_answers.check(problem, answer["solution"], answer["predicted"])
    least = len(answer["solution"].support) * len(problem.data.y)
    verdict.figures[KERNEL_VALUES] = f"{answer['kernel_values'] / least:.2f}"
    for name, peer in list(runs.items())[1:]:
        if isinstance(peer.answer, np.ndarray):
            accuracy = np.mean(peer.answer == problem.data.test_y)
            if abs(accuracy - svm_answers.reference(problem)["accuracy"]) > 1e-3:
                verdict.evidence += f"; {name}'s accuracy is {accuracy:.4f}"
    return verdict


def workload(name: str, title: str, contenders: dict, **more: Any) -> Workload:
    more = {"check": check, "reference": svm_answers.reference} | more
    return Workload(name.lower(), title, partial(load, name), contenders, **more)


def _check_memory(problem: Problem, runs: dict[str, Runs]) -> Verdict:
    verdict = check(problem, runs)
    if runs["widest"].peak_mb >= 500:
        return Verdict(False, f"{verdict.evidence}; 500 MB or more", verdict.figures)
    return verdict


def _at_huge_c(problem: Problem, clock: Clock) -> dict:
    return ours(replace(problem, c=HUGE_C), clock)


def _check_huge_c(problem: Problem, runs: dict[str, Runs]) -> Verdict:
    """LIBSVM takes too long at this C, so the gap alone shows that the answer is the optimum."""
    huge, usual = runs[f"C = {HUGE_C}"], runs.get("C = 8", Runs())
    _, gap = svm_answers.objective_and_gap(replace(problem, c=HUGE_C), huge.answer["solution"])
    figures = (
        {SLOWER: f"**{huge.median('fit') / usual.median('fit'):.0f}×**"} if usual.answer else {}
    )
    return Verdict(gap <= svm_answers.TOLERANCE, f"gap {gap:.5f}", figures)


VENDORS = {"widest": ours, "AOCL-DA": aocl, "oneDAL": onedal}
# AOCL-DA takes no sparse input.
SPARSE = {"widest": ours, "oneDAL": onedal, "scikit-learn": scikit_learn}
COSTS = {f"C = {HUGE_C}": _at_huge_c, "C = 8": ours}
BUDGETED = {"widest": partial(ours, cache_size=250)}

GROUPS = [
    Group(
        "fit",
        [
            Table(
                "fit",
                "One fit, against the fastest peer",
                "fit",
                mean=True,
                chart=True,
            ),
            Table(
                "predict",
                "Batch prediction, against the fastest peer",
                "predict",
                mean=True,
                chart=True,
                describes=False,
            ),
        ],
        [
            workload("magic", "magic, 15,000 × 10", VENDORS, quick=True),
            workload("letter", "letter, 15,000 × 16, 26 classes", VENDORS, quick=True),
            workload("a9a", "a9a, 32,561 × 123", VENDORS),
            workload("w8a", "w8a, 49,749 × 300", VENDORS),
            workload("ijcnn1", "ijcnn1, 49,990 × 22", VENDORS, quick=True),
            workload("Fashion-MNIST", "Fashion-MNIST, 20,000 × 784, 10 classes", VENDORS),
            workload("reuters", "reuters, 7,770 × 8,315, sparse", SPARSE),
        ],
    ),
    Group(
        "large-c",
        [Table("large-c", "One fit at large C", "fit")],
        [workload("magic-large-c", "magic, C = 1024, γ = 0.05", VENDORS)],
        cap=60,
    ),
    Group(
        "huge-c",
        [Table("huge-c", "One fit at a huge C", "fit", figures=(SLOWER,), ratio=False)],
        [workload("magic", "magic", COSTS, check=_check_huge_c)],
    ),
    Group(
        "memory",
        [Table("memory", "Time and memory with a 250 MB budget", "fit", memory=True)],
        [
            workload("skin-tenth", "Skin_NonSkin, 24,506 rows", BUDGETED, check=_check_memory),
            workload("skin", "Skin_NonSkin, 245,057 rows", BUDGETED, check=_check_memory),
        ],
    ),
]
