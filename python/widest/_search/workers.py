"""joblib's back ends."""

from __future__ import annotations

import asyncio
import concurrent.futures
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar

from joblib.parallel import (
    LokyBackend,
    MultiprocessingBackend,
    SequentialBackend,
    ThreadingBackend,
    get_active_backend,
)
from sklearn.utils.parallel import Parallel, delayed

from .. import _native
from .._resources import default_memory, thread_count

T = TypeVar("T")
R = TypeVar("R")

# Subclasses do not count: Ray's back end is one.
_LOCAL = (LokyBackend, MultiprocessingBackend, SequentialBackend, ThreadingBackend)
_CANCELLED = (asyncio.CancelledError, concurrent.futures.CancelledError)
# How often in a row the work may be sent again without any of it ending.
_RETRIES = 3


def active_jobs(n_jobs: int | None) -> int | None:
    """`n_jobs`, or else what `joblib.parallel_config` says."""
    return get_active_backend()[1] if n_jobs is None else n_jobs


def on_cluster(n_jobs: int | None) -> bool:
    """Whether joblib would send work to other machines. On this one, threads are faster."""
    return type(get_active_backend()[0]) not in _LOCAL and n_jobs != 1


def is_scattered(data: Any) -> bool:
    """Whether the user has put `data` on the workers, by the `scatter` of Dask's back end."""
    return id(data) in getattr(get_active_backend()[0], "data_futures", ())


def run_on_workers(
    work: Callable[..., R],
    shared: tuple[Any, ...],
    items: Sequence[T],
    n_jobs: int | None,
    pre_dispatch: int | str | None,
) -> Iterator[tuple[T, R]]:
    """Each item with the result of `work(*shared, item)`, in any order.

    Dask and Ray send an argument to each worker only once, if `sys.getsizeof` finds it large. Dask
    reruns a dead worker's tasks, but cancels them if it held the only copy; those are sent again.
    """
    waiting, retries = dict(enumerate(items)), 0
    streams = get_active_backend()[0].supports_return_generator
    options = {"return_as": "generator_unordered"} if streams else {}
    while waiting:
        calls = [delayed(_numbered)(at, work, *shared, item) for at, item in waiting.items()]
        try:
            parallel = Parallel(n_jobs, pre_dispatch=pre_dispatch or "all", **options)
            for at, result in parallel(calls):
                retries = 0
                yield waiting.pop(at), result
        except _CANCELLED:
            if (retries := retries + 1) > _RETRIES:
                raise


def _numbered(at: int, work: Callable[..., R], *arguments: Any) -> tuple[int, R]:
    return at, work(*arguments)


def dispatcher(n_jobs: int | None) -> _native.Dispatch | None:
    """How a workflow's tasks reach joblib's back end, or None if they are to run on threads."""
    n_jobs = active_jobs(n_jobs)

    def dispatch(data: bytes, tasks: list[bytes]) -> Iterator[tuple[int, bytes]]:
        answers = run_on_workers(_run_task, (_Data(data),), list(enumerate(tasks)), n_jobs, None)
        return ((at, answer) for (at, _), answer in answers)

    return dispatch if on_cluster(n_jobs) else None


class _Data:
    """Bytes in a form that a back end sends to each worker only once."""

    def __init__(self, content: bytes) -> None:
        self.content = content

    def __sizeof__(self) -> int:
        return len(self.content)


def _run_task(data: _Data, task: tuple[int, bytes]) -> bytes:
    return _native.run_task(data.content, task[1], (thread_count(None), default_memory(), 0, None))
