"""The `svm-train` programs, whole: start, read the file, fit and write the model."""

import gzip
import io
import sys
from functools import partial
from pathlib import Path

import numpy as np

from harness.clock import Clock
from harness.workload import Group, Runs, Table, Verdict, Workload

from . import datasets, svm_answers, svm_fit
from .svm_answers import CACHE_MB, Problem, kernel_times


def load(name: str, folder: Path) -> tuple[Problem, bytes]:
    compressed = folder / "libsvm" / datasets.LIBSVM_FILES[name][0]
    return svm_fit.load(name, folder), gzip.decompress(compressed.read_bytes())


def train(program: list, job: tuple[Problem, bytes], clock: Clock) -> bytes:
    problem, text = job
    Path("rows").write_bytes(text)
    flags = ["-c", str(problem.c), "-g", str(problem.gamma), "-m", str(CACHE_MB)]
    clock.command("fit", [*program, *flags, "rows", "model"])
    return Path("model").read_bytes()


def check(job: tuple[Problem, bytes], runs: dict[str, Runs]) -> Verdict:
    """The objective and test accuracy, recomputed from the two-class model file that we wrote."""
    from sklearn.datasets import load_svmlight_file

    problem, data = job[0], job[0].data
    head, body = runs["widest"].answer.split(b"\nSV\n")
    header = dict(line.split(" ", 1) for line in head.decode().splitlines())
    vectors, alphas = load_svmlight_file(io.BytesIO(body), n_features=data.x.shape[1])
    vectors = vectors.toarray()
    objective = alphas @ kernel_times(vectors, vectors, problem.gamma, alphas) / 2
    scores = kernel_times(data.test_x, vectors, problem.gamma, alphas) - float(header["rho"])
    first, second = map(float, header["label"].split())
    predicted = (scores > 0) == (first > second)
    accuracy = np.mean(predicted == data.test_y)
    return svm_answers.against_libsvm(problem, objective - np.abs(alphas).sum(), accuracy)


CONTENDERS = {
    "widest": partial(train, [Path(sys.executable).with_name("widest"), "svm-train"]),
    "LIBSVM": partial(train, ["svm-train"]),
}

GROUPS = [
    Group(
        "svm-train",
        [Table("svm-train", "The svm-train command", "fit")],
        [
            Workload(name, name, partial(load, name), CONTENDERS, check)
            for name in ("a9a", "ijcnn1")
        ],
        cap=200,
    )
]
