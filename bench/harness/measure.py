"""Runs a workload's contenders in turn, each in a process of its own."""

import json
import os
import pickle
import signal
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import Any

from . import THREADS
from .workload import Runs

# A peer runs only once if it takes this many seconds, or this many times the fastest peer's time.
SLOW_SECONDS = 20.0
OUTCLASSED = 1.5

THREAD_LIMITS = ["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "BLIS_NUM_THREADS"]


def measure(key: str, problem: Any, names: list[str], repeats: int, cap: float) -> dict[str, Runs]:
    """The runs of the named contenders, of which the first is ours."""
    runs = {name: Runs() for name in names}
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        with open(folder / "problem.pickle", "wb") as file:
            pickle.dump(problem, file)
        for _ in range(repeats):
            for name in names:
                _run(key, name, cap, folder, runs[name])
            names = _worth_repeating(names, runs)
    return runs


def _worth_repeating(names: list[str], runs: dict[str, Runs]) -> list[str]:
    finished = [name for name in names if not (runs[name].stopped_in or runs[name].error)]
    if names[:1] != finished[:1]:
        return []
    peers = {name: runs[name] for name in finished[1:]}

    def competes(peer: Runs) -> bool:
        return sum(map(peer.median, peer.seconds)) < SLOW_SECONDS and any(
            peer.median(phase) <= OUTCLASSED * min(other.median(phase) for other in peers.values())
            for phase in peer.seconds
        )

    return finished[:1] + [name for name, peer in peers.items() if competes(peer)]


def _run(key: str, name: str, cap: float, folder: Path, runs: Runs) -> None:
    clock, log = folder / "clock.json", folder / "log.txt"
    clock.write_text("{}")
    with log.open("w") as output:
        worker = subprocess.Popen(
            [sys.executable, "-m", "harness.worker", key, name, str(cap)],
            cwd=folder,
            env=os.environ | dict.fromkeys(THREAD_LIMITS, str(THREADS)),
            stdout=output,
            stderr=output,
            process_group=0,
            preexec_fn=_keep_to_the_same_cores,
        )
    try:
        code = worker.wait()
    finally:
        # A stopped peer's own workers would otherwise disturb the next run.
        with suppress(ProcessLookupError):
            os.killpg(worker.pid, signal.SIGKILL)

    readings = json.loads(clock.read_text())
    for phase, seconds in readings.get("seconds", {}).items():
        runs.seconds.setdefault(phase, []).append(seconds)
        runs.cpu_seconds.setdefault(phase, []).append(readings["cpu_seconds"][phase])
    if readings.get("peak_mb"):
        runs.peak_mb = max(runs.peak_mb or 0, round(readings["peak_mb"]))
    if code == 0:
        runs.answer = pickle.loads((folder / "answer.pickle").read_bytes())
        said = ", ".join(f"{phase} {time:.3g} s" for phase, time in readings["seconds"].items())
    elif code == -signal.SIGALRM:
        runs.stopped_in = readings["phase"]
        said = f"stopped after {cap:g} s"
    else:
        runs.error = f"exit status {code}"
        said = f"failed with {runs.error}\n{log.read_text()}"
    print(f"  {name}: {said}", file=sys.stderr, flush=True)


def _keep_to_the_same_cores() -> None:
    """Holds libraries that ignore every thread setting to as many cores as the rest get."""
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:THREADS])
