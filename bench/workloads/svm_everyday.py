"""One fit of an RBF SVM on everyday tables: a few thousand rows, with numbers and categories."""

from functools import partial
from pathlib import Path

import numpy as np

from harness.workload import Group, Table, Workload

from . import svm_answers, svm_fit
from .datasets import Dataset
from .svm_answers import Problem

C = 4
# Each table's name, with its rows and its columns after one-hot encoding.
TABLES = {
    "adult": (32_561, 104),
    "attrition": (1_470, 71),
    "bank": (4_521, 51),
    "cells": (2_019, 56),
    "churn": (5_000, 73),
    "credit": (4_454, 26),
    "hpc": (4_331, 26),
    "kc1": (2_109, 21),
    "magic": (19_020, 10),
    "parkinson": (252, 751),
    "raisin": (900, 7),
    "satellite": (4_435, 36),
    "segment": (2_310, 19),
    "spam": (3_601, 57),
    "splice": (3_190, 287),
    "taxi": (10_000, 22),
    "telco": (7_043, 45),
    "titanic": (891, 10),
    "wine": (4_893, 11),
    "yeast": (1_479, 8),
    "one-hot": (9_800, 605),
}


def _suite(name: str, folder: Path) -> tuple[np.ndarray, np.ndarray]:
    """Numbers standardised, with the median for a blank, and a 0/1 column for each category."""
    import pandas as pd

    table = pd.read_csv(folder / "suite" / f"{name}.csv.gz")
    codes = pd.factorize(table.pop("target"), sort=True)[0]
    numbers = table.select_dtypes("number")
    categories = table.drop(columns=numbers.columns)
    numbers = numbers.fillna(numbers.median())
    parts = [(numbers - numbers.mean()) / numbers.std().replace(0, 1)]
    if categories.shape[1]:
        parts.append(pd.get_dummies(categories))
    return pd.concat(parts, axis=1).to_numpy(float), codes


def _one_hot() -> tuple[np.ndarray, np.ndarray]:
    """55 random categories of 11 values each, and the sign of a noisy linear function of them."""
    random = np.random.RandomState(0)
    x = np.eye(11)[random.randint(11, size=(9_800, 55))].reshape(9_800, -1)
    scores = x @ random.normal(size=x.shape[1]) + 3 * random.normal(size=len(x))
    return x, (scores > np.median(scores)).astype(int)


def load(name: str, folder: Path) -> Problem:
    """Fitted and checked on all rows, with γ one over the columns' total variance."""
    x, y = _one_hot() if name == "one-hot" else _suite(name, folder)
    gamma = float(f"{1 / x.var(axis=0).sum():.3g}")
    return Problem(f"everyday-{name}", Dataset(x, y, x, y).float32(), C, gamma)


GROUPS = [
    Group(
        "everyday",
        [Table("everyday", "One fit on everyday tables", "fit", mean=True)],
        [
            Workload(
                name,
                f"{name}, {rows:,} × {columns}",
                partial(load, name),
                svm_fit.VENDORS,
                svm_fit.check,
                svm_answers.reference,
            )
            for name, (rows, columns) in TABLES.items()
        ],
    )
]
