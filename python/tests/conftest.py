from pathlib import Path

import numpy as np
import pytest


@pytest.fixture(scope="session")
def penguins():
    """The path of the example table."""
    return Path(__file__).parents[2] / "examples" / "penguins.csv"


@pytest.fixture(scope="session")
def blobs():
    """Makes overlapping Gaussian classes, in shuffled order."""

    def make(rows=120, classes=2, columns=4, seed=0):
        random = np.random.default_rng(seed)
        y = random.permutation(np.arange(rows) % classes)
        return random.normal(size=(classes, columns))[y] + random.normal(size=(rows, columns)), y

    return make
