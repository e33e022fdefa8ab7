"""Time and peak memory, measured inside a contender's own process. It needs Linux's /proc."""

import json
import os
import re
import signal
import subprocess
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO


class Clock:
    """Times phases, and keeps its readings in a file, where they outlive a stop at the cap."""

    def __init__(self, cap: float, readings: Path) -> None:
        self.cap, self.path = cap, readings
        self.readings: dict = {"seconds": {}, "cpu_seconds": {}, "peak_mb": None}

    @contextmanager
    def __call__(self, phase: str, calls: int = 1) -> Iterator[None]:
        """Times the block, which does the work `calls` times."""
        self._save(phase=phase)
        # The alarm's default action ends the process, even inside native code.
        signal.setitimer(signal.ITIMER_REAL, self.cap)
        cpu, start = time.process_time(), time.perf_counter()
        yield
        self.readings["seconds"][phase] = (time.perf_counter() - start) / calls
        self.readings["cpu_seconds"][phase] = (time.process_time() - cpu) / calls
        signal.setitimer(signal.ITIMER_REAL, 0)
        self._save(peak_mb=peak_mb(os.getpid()))

    def command(self, phase: str, arguments: list, output: IO | int = subprocess.DEVNULL) -> None:
        """Times a program. The peak memory is the program's, without this interpreter's."""
        peaks, done = [0.0], threading.Event()

        def watch(pid: int) -> None:
            while not done.wait(0.02):
                peaks.append(peak_mb(pid))

        with self(phase), subprocess.Popen(arguments, stdout=output) as program:
            threading.Thread(target=watch, args=[program.pid], daemon=True).start()
        done.set()
        if program.returncode:
            raise subprocess.CalledProcessError(program.returncode, arguments)
        self._save(peak_mb=max(peaks))

    def _save(self, **readings: object) -> None:
        self.readings.update(readings)
        self.path.write_text(json.dumps(self.readings))


def peak_mb(pid: int) -> float:
    """The peak resident sizes of a process and its living descendants, added up.

    `getrusage` will not do: a new process inherits the peak of the one that started it.
    """
    total, process = 0.0, Path(f"/proc/{pid}")
    with suppress(OSError):
        for kibibytes in re.findall(r"VmHWM:\s+(\d+)", (process / "status").read_text()):
            total += int(kibibytes) * 1024 / 1e6
        for children in process.glob("task/*/children"):
            total += sum(peak_mb(int(child)) for child in children.read_text().split())
    return total
