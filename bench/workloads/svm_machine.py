"""How well the SVM uses the machine, beside a plain float32 matrix product."""

from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from harness import THREADS
from harness.clock import Clock
from harness.workload import Group, Runs, Table, Verdict, Workload

from . import svm_answers, svm_fit, svm_search
from .svm_answers import Problem, Solution

SIDE = 3072
SERIAL, BUSY = "serial share", "cores busy"
VALUES, RATE, PRODUCT, SHARE = "kernel values/s", "GFLOP/s", "product's GFLOP/s", "share"


def product(_problem: object, clock: Clock, n_jobs: int = THREADS) -> bool:
    """Times NumPy's product of two square matrices, and says whether it was right."""
    from threadpoolctl import threadpool_limits

    a, b = np.random.default_rng(0).random((2, SIDE, SIDE), dtype=np.float32)
    with threadpool_limits(n_jobs):
        result = a @ b
        with clock("fit", calls=3):
            for _ in range(3):
                np.matmul(a, b, out=result)
    return np.allclose(result[0], a[0].astype(np.float64) @ b, rtol=1e-4)


def _check_product(_problem: object, runs: dict[str, Runs]) -> Verdict:
    return Verdict(all(each.answer for each in runs.values()), "a row checked in float64")


def _scaling(workload: Workload) -> Workload:
    """Our side of a workload, on all threads and on one."""
    ours = next(iter(workload.contenders.values()))

    def check(problem: object, runs: dict[str, Runs]) -> Verdict:
        verdict = workload.check(problem, runs)
        many, *others = runs.values()
        busy = sum(many.cpu_seconds["fit"]) / sum(many.seconds["fit"])
        verdict.figures[BUSY] = f"{busy:.2f}"
        for one in (each for each in others if "fit" in each.seconds):
            # Amdahl's law, solved for the serial share. Contention counts as serial too.
            serial = (THREADS * many.median("fit") / one.median("fit") - 1) / (THREADS - 1)
            verdict.figures[SERIAL] = f"{max(serial, 0):.0%}"
        return verdict

    contenders = {f"{THREADS} threads": ours, "1 thread": partial(ours, n_jobs=1)}
    return replace(workload, contenders=contenders, check=check)


def _load_engine(name: str, folder: Path) -> Problem:
    problem = svm_fit.load(name, folder)
    return replace(problem, data=problem.data.first(5000))


def engine(problem: Problem, clock: Clock) -> tuple:
    """A batch prediction, which is one kernel value for each row and support vector."""
    from widest import SVC

    model = SVC(**problem.settings(), n_jobs=THREADS).fit(problem.data.x, problem.data.y)
    with clock("predict", calls=3):
        for _ in range(3):
            predicted = model.predict(problem.data.test_x)
    return Solution.of(model), predicted


def _check_engine(problem: Problem, runs: dict[str, Runs]) -> Verdict:
    solution, predicted = runs["widest"].answer
    agreement = np.mean(predicted == svm_answers.predict(problem, solution))
    values = len(solution.support) * len(predicted) / runs["widest"].median("predict") / 1e9
    rate = 2 * problem.data.x.shape[1] * values
    figures = {VALUES: f"{values:.2f} billion", RATE: f"{rate:.0f}"}
    if runs.get("product", Runs()).answer:
        best = 2 * SIDE**3 / runs["product"].median("fit") / 1e9
        figures |= {PRODUCT: f"{best:.0f}", SHARE: f"**{rate / best:.0%}**"}
    return Verdict(agreement >= 0.999, f"{agreement:.2%} as in float64", figures)


def _engine(name: str, title: str) -> Workload:
    contenders = {"widest": engine, "product": product}
    return Workload(name.lower(), title, partial(_load_engine, name), contenders, _check_engine)


SCALED = [
    Workload("product", "matrix product (NumPy)", lambda _: None, {"": product}, _check_product),
    svm_fit.workload("w8a", "fit w8a", {"": svm_fit.ours}),
    svm_fit.workload("ijcnn1", "fit ijcnn1", {"": svm_fit.ours}),
    svm_fit.workload("Fashion-MNIST", "fit Fashion-MNIST", {"": svm_fit.ours}),
    Workload(
        "spam",
        "search spam",
        partial(svm_search.load, "spam", False),
        {"": svm_search.ours},
        svm_search.check,
    ),
]

GROUPS = [
    Group(
        "threads",
        [Table("threads", "Two threads against one", "fit")],
        [_scaling(workload) for workload in SCALED],
    ),
    Group(
        "engine",
        [
            Table(
                "engine",
                "The kernel engine against a matrix product",
                "predict",
                figures=(RATE, SHARE),
                ratio=False,
            )
        ],
        [_engine("Fashion-MNIST", "784 features"), _engine("ijcnn1", "22 features")],
    ),
]
