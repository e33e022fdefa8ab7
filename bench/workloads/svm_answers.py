"""Checks an RBF SVM's answer in float64, with no code from any contender."""

from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np

from harness import references
from harness.workload import Verdict

from .datasets import Dataset

TOLERANCE = 1e-3
CACHE_MB = 2000


@dataclass
class Problem:
    name: str
    data: Dataset
    c: float
    gamma: float

    def settings(self) -> dict:
        return {"C": self.c, "gamma": self.gamma, "tol": TOLERANCE, "cache_size": CACHE_MB}


@dataclass
class Solution:
    """In LIBSVM's layout and signs: support rows by class, and a coefficient per other class."""

    support: np.ndarray
    coefficients: np.ndarray
    intercepts: np.ndarray

    @classmethod
    def of(cls, model: Any) -> "Solution":
        sign = -1 if len(model.classes_) == 2 else 1
        return cls(model.support_, sign * _dense(model.dual_coef_), sign * model.intercept_)


def _dense(matrix: Any) -> np.ndarray:
    return matrix.toarray() if hasattr(matrix, "toarray") else np.asarray(matrix)


def kernel_times(x: Any, vectors: Any, gamma: float, weights: np.ndarray) -> np.ndarray:
    """K(x, vectors) @ weights."""
    from sklearn.metrics.pairwise import rbf_kernel

    x, vectors = x.astype(np.float64), vectors.astype(np.float64)
    blocks = (x[start : start + 1000] for start in range(0, x.shape[0], 1000))
    return np.concatenate([rbf_kernel(block, vectors, gamma) @ weights for block in blocks])


def _pairs(problem: Problem) -> list[tuple[int, int]]:
    return list(combinations(range(problem.data.y.max() + 1), 2))


def _signed_alphas(problem: Problem, solution: Solution) -> np.ndarray:
    """y·α, a row for each support vector and a column for each pair of classes."""
    classes, coefficients = problem.data.y[solution.support], solution.coefficients
    columns = [
        np.where(classes == a, coefficients[b - 1], 0) + np.where(classes == b, coefficients[a], 0)
        for a, b in _pairs(problem)
    ]
    return np.column_stack(columns).astype(np.float64)


def objective_and_gap(problem: Problem, solution: Solution) -> tuple[float, float]:
    """The dual objectives added over pairs, with LIBSVM's sign, and the largest pair's gap."""
    x, y, c = problem.data.x, problem.data.y, problem.c
    alphas = _signed_alphas(problem, solution)
    if np.abs(alphas).max() > c * (1 + 1e-9) or np.abs(alphas.sum(axis=0)).max() > 1e-6 * c:
        return np.nan, np.inf
    sums = kernel_times(x, x[solution.support], problem.gamma, alphas)
    objective = 0.5 * np.sum(alphas * sums[solution.support]) - np.abs(alphas).sum()
    gaps = []
    for pair, (a, b) in enumerate(_pairs(problem)):
        beta = np.zeros(len(y))
        beta[solution.support] = alphas[:, pair]
        gradient = np.where(y == a, 1, -1) - sums[:, pair]
        can_rise = ((y == a) & (beta < c)) | ((y == b) & (beta < 0))
        can_fall = ((y == a) & (beta > 0)) | ((y == b) & (beta > -c))
        gaps.append(gradient[can_rise].max() - gradient[can_fall].min())
    return float(objective), float(max(gaps))


def predict(problem: Problem, solution: Solution) -> np.ndarray:
    """The test rows' classes, by the pairs' votes."""
    data, alphas = problem.data, _signed_alphas(problem, solution)
    sums = kernel_times(data.test_x, data.x[solution.support], problem.gamma, alphas)
    votes = np.zeros((len(sums), data.y.max() + 1), int)
    for scores, (a, b) in zip((sums + solution.intercepts).T, _pairs(problem), strict=True):
        votes[:, a] += scores > 0
        votes[:, b] += scores <= 0
    return votes.argmax(axis=1)


def reference(problem: Problem) -> dict:
    """The objective and test accuracy of LIBSVM, as scikit-learn builds it."""
    data = problem.data

    def solve() -> dict:
        from scipy.sparse import csr_matrix
        from sklearn.svm import SVC

        # LIBSVM is quicker on mostly empty rows if it is told that they are.
        mostly_empty = isinstance(data.x, np.ndarray) and np.mean(data.x != 0) < 0.2
        model = SVC(**problem.settings())
        solution = Solution.of(model.fit(csr_matrix(data.x) if mostly_empty else data.x, data.y))
        accuracy = float(np.mean(predict(problem, solution) == data.test_y))
        return {"objective": objective_and_gap(problem, solution)[0], "accuracy": accuracy}

    inputs = [data.x, data.y, data.test_x, data.test_y, float(problem.c), float(problem.gamma)]
    return references.cached(f"svm/{problem.name}", inputs, solve)


def against_libsvm(problem: Problem, objective: float, accuracy: float) -> Verdict:
    libsvm = reference(problem)
    error = abs(objective / libsvm["objective"] - 1)
    return Verdict(
        error <= 1e-4 and abs(accuracy - libsvm["accuracy"]) <= 1e-3,
        f"accuracy {accuracy:.4f} (LIBSVM {libsvm['accuracy']:.4f}), objective off by {error:.0e}",
    )


def check(problem: Problem, solution: Solution, predicted: np.ndarray) -> Verdict:
    objective, gap = objective_and_gap(problem, solution)
    verdict = against_libsvm(problem, objective, float(np.mean(predicted == problem.data.test_y)))
    return Verdict(verdict.passed and gap <= TOLERANCE, f"{verdict.evidence}, gap {gap:.5f}")
