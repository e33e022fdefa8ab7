"""Reading a CSV of numbers, which the workload writes itself."""

import io
from functools import partial
from pathlib import Path

import numpy as np

from harness.clock import Clock
from harness.workload import Group, Runs, Table, Verdict, Workload

COLUMNS = 50
PIECE_BYTES = 10_000_000

# Some rows as text, and how often the file repeats them.
Problem = tuple[bytes, int]
# Each column's sum over all rows, and the last row.
Answer = tuple[np.ndarray, np.ndarray]


def load(style: str, repeats: int, _folder: Path) -> Problem:
    text = io.BytesIO()
    np.savetxt(text, np.random.default_rng(0).normal(size=(25_000, COLUMNS)), style, ",")
    return text.getvalue()[: text.getvalue().index(b"\n", PIECE_BYTES) + 1], repeats


def write(problem: Problem) -> Path:
    piece, repeats = problem
    with open("numbers.csv", "wb") as file:
        file.write(",".join(f"x{at}" for at in range(COLUMNS)).encode() + b"\n")
        file.writelines([piece] * repeats)
    return Path("numbers.csv")


def ours(problem: Problem, clock: Clock) -> Answer:
    from widest._workflow.tables import to_table

    path = write(problem)
    with clock("read"):
        table = to_table(path, {})
    path.unlink()
    sums, last = np.transpose([(c.sum(), c[-1]) for c in map(table.numbers, range(COLUMNS))])
    return sums, last


def pandas(problem: Problem, clock: Clock) -> None:
    from pandas import read_csv

    path = write(problem)
    with clock("read"):
        read_csv(path)
    path.unlink()


def check(problem: Problem, runs: dict[str, Runs]) -> Verdict:
    (piece, repeats), (sums, last) = problem, runs["widest"].answer
    rows = np.loadtxt(io.BytesIO(piece), delimiter=",")
    right = np.array_equal(last, rows[-1]) and np.allclose(sums, rows.sum(0) * repeats, 1e-10, 1e-7)
    matrix_mb = rows.nbytes * repeats / 1e6
    figures = {
        "MB/s": f"{len(piece) * repeats / 1e6 / runs['widest'].median('read'):,.0f}",
        "f64 matrix, MB": f"{matrix_mb:,.0f}",
    }
    return Verdict(bool(right), "NumPy's column sums and last row", figures)


def _workload(name: str, title: str, style: str, repeats: int) -> Workload:
    contenders = {"widest": ours, "pandas": pandas}
    return Workload(name, title, partial(load, style, repeats), contenders, check)


GROUPS = [
    Group(
        "reading",
        [Table("reading", "Reading a CSV", "read", figures=("MB/s",), memory=True)],
        [
            _workload("100mb", "100 MB, 6 decimals", "%.6f", 10),
            _workload("1gb", "1 GB, 6 decimals", "%.6f", 100),
            _workload("1gb-long", "1 GB, 17 digits", "%.17g", 100),
        ],
    )
]
