"""Threads, memory and seeds, from scikit-learn's parameters."""

import os
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import lru_cache
from itertools import pairwise
from multiprocessing import parent_process
from numbers import Integral
from typing import Any

from sklearn.utils import check_random_state

from . import _native

_MOST_THREADS = 1024
# Seconds for which a worker process trusts what it has found out about its pool.
_POOL_LIFE = 10
# The least budget in bytes, as in the engine.
_LEAST_MEMORY = 32 << 20
_search_jobs: ContextVar[int | None] = ContextVar("search_jobs", default=None)


def thread_count(n_jobs: int | None) -> int:
    """Threads for `n_jobs`: None and -1 are all that are allowed, -2 is one fewer, and so on."""
    if n_jobs is None:
        n_jobs = _search_jobs.get()
        if n_jobs is None:
            return _allowed_threads()
    if not isinstance(n_jobs, int | Integral) or n_jobs == 0 or n_jobs > _MOST_THREADS:
        allowed_values = f"None, or a whole number up to {_MOST_THREADS} but 0"
        raise ValueError(f"n_jobs cannot be {n_jobs!r}; it takes {allowed_values}")
    if n_jobs < 0:
        return max(_allowed_threads() + 1 + int(n_jobs), 1)
    is_limited_worker = parent_process() is not None and _openmp_limit()
    return min(int(n_jobs), _allowed_threads()) if is_limited_worker else int(n_jobs)


def _allowed_threads() -> int:
    cores = _native.cores()
    if limit := _openmp_limit():
        return min(limit, cores)
    return cores if parent_process() is None else max(cores // _pool()[0], 1)


def _openmp_limit() -> int:
    """OMP_NUM_THREADS, by which joblib and Dask give a worker its share of the cores; else 0."""
    limit = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
    if not limit.isdecimal() or (limit == "1" and _is_left_by_dask()):
        return 0
    return int(limit)


def _is_left_by_dask() -> bool:
    """Whether OMP_NUM_THREADS was meant for the workers of a local cluster, not for this process.

    Dask sets it here for them to inherit, unless the user has set it, and never takes it back. The
    environment keeps its order, and Dask adds it straight after MALLOC_TRIM_THRESHOLD_.
    """
    if "distributed.nanny" not in sys.modules or parent_process() is not None:
        return False
    return ("MALLOC_TRIM_THRESHOLD_", "OMP_NUM_THREADS") in pairwise(os.environ)


def _pool() -> tuple[int, int]:
    """In a worker process: the number of workers, and the memory budget that they share."""
    return _measure_pool(os.getpid(), time.monotonic() // _POOL_LIFE)


@lru_cache(maxsize=1)
def _measure_pool(process: int, period: float) -> tuple[int, int]:
    """The arguments are only the cache's key."""
    return _native.pool_size(), _native.default_memory()


@contextmanager
def default_jobs(n_jobs: int | None) -> Iterator[None]:
    """Gives `n_jobs` to the estimators inside that have none of their own."""
    token = _search_jobs.set(_search_jobs.get() if n_jobs is None else n_jobs)
    try:
        yield
    finally:
        _search_jobs.reset(token)


def default_memory() -> int | None:
    """A worker's share of the memory budget. None elsewhere, which leaves it to the engine."""
    budget = _dask_task_memory()
    if parent_process() is not None:
        workers, whole = _pool()
        share = min(whole // workers, whole * _allowed_threads() // _native.cores())
        budget = share if budget is None else min(budget, share)
    return budget


def _dask_task_memory() -> int | None:
    """Half of what this Dask worker may still take before it is killed, for each task it runs."""
    if "distributed.worker" not in sys.modules:
        return None
    try:
        worker = sys.modules["distributed.worker"].get_worker()
    except ValueError:
        return None
    if not (limit := worker.memory_manager.memory_limit):
        return None
    free: int = limit - worker.monitor.get_process_memory()
    budget: int = max(free // 2 // worker.state.nthreads, _LEAST_MEMORY)
    # A power of two, as the engine's is, so that tasks nearly always agree on it.
    return min(1 << (budget.bit_length() - 1), _pool()[1])


def seed_from(random_state: Any) -> int:
    """A whole number is the seed itself; None and generators are drawn from."""
    if isinstance(random_state, int | Integral) and 0 <= int(random_state) < 2**64:
        return int(random_state)
    return int(check_random_state(random_state).randint(2**31 - 1))
