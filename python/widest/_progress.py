"""The progress line that `verbose` turns on."""

import math
import shutil
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

_BAR = 24


class _Line:
    """Redraws one line in a terminal or a notebook, and writes a line per tenth to a log."""

    def __init__(self, title: str, time_limit: float) -> None:
        self._title, self._time_limit = title, time_limit
        self.start = time.monotonic()
        self._redraws = sys.stdout.isatty() or "ipykernel" in sys.modules
        self._drawn_at = self.start
        self.width = 0
        self._tenths = 0

    def __call__(self, stage: str, done: float) -> None:
        now = time.monotonic()
        due = now - self._drawn_at >= 0.1 if self._redraws else int(done * 10) > self._tenths
        if not due or done >= 1:
            return
        self._drawn_at, self._tenths = now, int(done * 10)
        elapsed = now - self.start
        left = ""
        if done >= 0.02:
            seconds = min(elapsed * (1 - done) / done, max(self._time_limit - elapsed, 0))
            left = f", about {_duration(seconds)} left"
        self.draw(done, f"{_duration(elapsed)}{left}" + (f" ({stage})" if stage else ""))

    def draw(self, done: float, note: str) -> None:
        text = f"{self._title} [{'#' * int(done * _BAR):-<{_BAR}}] {done:4.0%} {note}"
        if not self._redraws:
            print(text, flush=True)
            return
        if sys.stdout.isatty():
            text = text[: shutil.get_terminal_size().columns - 1]
        print(f"\r{text:{self.width}}", end="", flush=True)
        self.width = len(text)


def _duration(seconds: float) -> str:
    if seconds < 100:
        return f"{seconds:.1f} s"
    return f"{seconds / 60:.0f} min" if seconds < 6000 else f"{seconds / 3600:.1f} h"


@contextmanager
def progress(
    title: str, verbose: object, time_limit: float = math.inf
) -> Iterator[Callable[[str, float], None] | None]:
    """Yields a callable that takes a stage and the share done, or None unless `verbose`."""
    if not verbose:
        yield None
        return
    line = _Line(title, time_limit)
    try:
        yield line
        line.draw(1, f"in {_duration(time.monotonic() - line.start)}")
    finally:
        if line.width:
            print(flush=True)
