"""The public data sets. Each reader takes the data folder."""

import gzip
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

DEBIAN_FASHION_MNIST = Path("/usr/share/datasets/fashion-mnist")

# Training and test files under libsvm/.
LIBSVM_FILES = {
    "a9a": ("a9a.gz", "a9a.t.gz"),
    "ijcnn1": ("ijcnn1.gz", "ijcnn1.t.gz"),
    "letter": ("letter.scale.gz", "letter.scale.t.gz"),
    "reuters": ("reuters.trn.gz", "reuters.tst.gz"),
    "sector": ("sector.scale.gz", "sector.t.scale.gz"),
    "svmguide1": ("svmguide1", "svmguide1.t"),
    "w8a": ("w8a.gz", "w8a.t.gz"),
}


@dataclass
class Dataset:
    """Rows as float64 arrays or CSR, and classes as codes from 0."""

    x: Any
    y: np.ndarray
    test_x: Any
    test_y: np.ndarray

    def map(self, change: Callable[[Any], Any]) -> "Dataset":
        return replace(self, x=change(self.x), test_x=change(self.test_x))

    def dense(self) -> "Dataset":
        return self.map(lambda x: x.toarray())

    def float32(self) -> "Dataset":
        return self.map(lambda x: x.astype(np.float32))

    def standardised(self) -> "Dataset":
        mean, deviation = self.x.mean(axis=0), self.x.std(axis=0)
        return self.map(lambda x: (x - mean) / np.where(deviation > 0, deviation, 1))

    def within_one(self) -> "Dataset":
        """Scaled so that each training column spans [−1, 1]."""
        low, high = self.x.min(axis=0), self.x.max(axis=0)
        return self.map(lambda x: 2 * (x - low) / (high - low) - 1)

    def first(self, rows: int) -> "Dataset":
        return replace(self, x=self.x[:rows], y=self.y[:rows])


def _coded(x: Any, labels: np.ndarray, test_x: Any, test_labels: np.ndarray) -> Dataset:
    codes = np.unique(np.concatenate([labels, test_labels]), return_inverse=True)[1]
    return Dataset(x, codes[: len(labels)], test_x, codes[len(labels) :])


def libsvm(folder: Path, name: str) -> Dataset:
    """One of `LIBSVM_FILES`, as CSR with 32-bit indices."""
    from sklearn.datasets import load_svmlight_files

    files = [str(folder / "libsvm" / file) for file in LIBSVM_FILES[name]]
    data = _coded(*load_svmlight_files(files))
    for x in (data.x, data.test_x):
        x.indices, x.indptr = x.indices.astype(np.int32), x.indptr.astype(np.int32)
    return data


def _table(path: Path, **layout: Any) -> tuple[np.ndarray, np.ndarray]:
    cells = np.loadtxt(path, dtype=str, **layout)
    return cells[:, :-1].astype(float), cells[:, -1]


def table(folder: Path, name: str) -> Dataset:
    """`spam` or `satellite`."""
    paths = [folder / "tables" / f"{name}-{part}.csv" for part in ("train", "test")]
    train, test = (_table(path, delimiter=",", skiprows=1) for path in paths)
    return _coded(*train, *test)


def _shuffled(x: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    # NumPy keeps this generator's stream the same in every version.
    order = np.random.RandomState(0).permutation(len(x))
    return x[order], labels[order]


def magic(folder: Path) -> Dataset:
    """15,000 shuffled rows, and the other 4,020 to test on."""
    x, labels = _shuffled(*_table(folder / "tables" / "magic04.data", delimiter=","))
    return _coded(x[:15_000], labels[:15_000], x[15_000:], labels[15_000:])


def suite(folder: Path, name: str) -> tuple[Dataset, list[int]]:
    """A table of the suite, with every third row to test on, and its columns of categories."""
    import pandas as pd

    frame = pd.read_csv(folder / "suite" / f"{name}.csv.gz")
    labels = frame.pop("target").to_numpy()
    words = frame.select_dtypes(exclude="number").columns
    codes = {word: frame[word].astype("category").cat.codes.replace(-1, np.nan) for word in words}
    x, is_test = frame.assign(**codes).to_numpy(float), np.arange(len(frame)) % 3 == 0
    data = _coded(x[~is_test], labels[~is_test], x[is_test], labels[is_test])
    return data, [frame.columns.get_loc(word) for word in words]


def skin(folder: Path) -> Dataset:
    """All 245,057 rows, shuffled, over 255. It has no test rows, so its last 20,000 stand in."""
    x, labels = _shuffled(*_table(folder / "tables" / "Skin_NonSkin.txt.gz"))
    return _coded(x, labels, x[-20_000:], labels[-20_000:]).map(lambda x: x / 255)


def fashion_mnist(folder: Path) -> Dataset:
    """The first 20,000 training images and the 10,000 test images, over 255."""
    own = folder / "fashion-mnist"
    source = own if own.is_dir() else DEBIAN_FASHION_MNIST

    def read(name: str, header: int) -> np.ndarray:
        content = gzip.decompress((source / f"{name}-ubyte.gz").read_bytes())
        return np.frombuffer(content, np.uint8, offset=header)

    def part(name: str) -> tuple[np.ndarray, np.ndarray]:
        return read(f"{name}-images-idx3", 16).reshape(-1, 784), read(f"{name}-labels-idx1", 8)

    return _coded(*part("train"), *part("t10k")).first(20_000).map(lambda x: x / 255)
