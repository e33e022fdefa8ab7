"""Calls so small that overhead decides: one row's prediction, and a fit of 200 rows."""

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from harness.clock import Clock
from harness.workload import Group, Runs, Table, Verdict, Workload

from . import datasets, svm_answers
from .svm_answers import Problem, Solution

CALLS = 500


def load(rows: int, folder: Path) -> Problem:
    data = datasets.table(folder, "spam").first(rows).standardised()
    return Problem(f"spam-{rows}", data, 8, 1 / 128)


def _svc(library: str, problem: Problem) -> Any:
    """With default threads and cache, as a caller of small fits would leave them."""
    if library == "widest":
        from widest import SVC
    else:
        from sklearn.svm import SVC
    return SVC(C=problem.c, gamma=problem.gamma).fit(problem.data.x, problem.data.y)


def fit(library: str, problem: Problem, clock: Clock) -> tuple:
    model, data = _svc(library, problem), problem.data
    with clock("call", calls=CALLS):
        for _ in range(CALLS):
            model.fit(data.x, data.y)
    return Solution.of(model), model.predict(data.test_x)


def predict_each(library: str, problem: Problem, clock: Clock) -> tuple:
    model, rows = _svc(library, problem), problem.data.test_x[:, np.newaxis]
    with clock("call", calls=len(rows)):
        predicted = [model.predict(row) for row in rows]
    return Solution.of(model), np.concatenate(predicted)


def check(problem: Problem, runs: dict[str, Runs]) -> Verdict:
    return svm_answers.check(problem, *runs["widest"].answer)


def _workload(name: str, title: str, rows: int, work: Any) -> Workload:
    contenders = {library: partial(work, library) for library in ("widest", "scikit-learn")}
    reference = svm_answers.reference
    return Workload(name, title, partial(load, rows), contenders, check, reference, quick=True)


GROUPS = [
    Group(
        "small",
        [Table("small", "Small calls from Python", "call")],
        [
            _workload("one-row", "predict one row of spam", 3601, predict_each),
            _workload("200-rows", "fit 200 rows of spam", 200, fit),
        ],
    )
]
