"""Threads, memory and seeds, from scikit-learn's parameters."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from multiprocessing import parent_process
from numbers import Integral
from typing import Any

from sklearn.utils import check_random_state

from . import _native

_MOST_THREADS = 1024
_search_jobs: ContextVar[int | None] = ContextVar("search_jobs", default=None)


def thread_count(n_jobs: int | None) -> int:
    """Threads for `n_jobs`: None and -1 are all that are allowed, -2 is one fewer, and so on."""
    allowed = _allowed_threads()
    if n_jobs is None:
        n_jobs = _search_jobs.get()
        if n_jobs is None:
            return allowed
    if not isinstance(n_jobs, int | Integral) or n_jobs == 0 or n_jobs > _MOST_THREADS:
        allowed_values = f"None, or a whole number up to {_MOST_THREADS} but 0"
        raise ValueError(f"n_jobs cannot be {n_jobs!r}; it takes {allowed_values}")
    if n_jobs < 0:
        return max(allowed + 1 + int(n_jobs), 1)
    return int(n_jobs) if parent_process() is None else min(int(n_jobs), allowed)


def _allowed_threads() -> int:
    # joblib tells each worker process its share of the cores through this variable.
    limit = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
    cores = _native.cores()
    return min(int(limit) or cores, cores) if limit.isdecimal() else cores


@contextmanager
def default_jobs(n_jobs: int | None) -> Iterator[None]:
    """Gives `n_jobs` to the estimators inside that have none of their own."""
    token = _search_jobs.set(_search_jobs.get() if n_jobs is None else n_jobs)
    try:
        yield
    finally:
        _search_jobs.reset(token)


def default_memory() -> int | None:
    """None for the engine's own budget, which a worker process must share with its siblings."""
    return None if parent_process() is None else _share_of_memory(_allowed_threads())


@cache
def _share_of_memory(threads: int) -> int:
    return _native.default_memory() * threads // _native.cores()


def seed_from(random_state: Any) -> int:
    """A whole number is the seed itself; None and generators are drawn from."""
    if isinstance(random_state, int | Integral) and 0 <= int(random_state) < 2**64:
        return int(random_state)
    return int(check_random_state(random_state).randint(2**31 - 1))
