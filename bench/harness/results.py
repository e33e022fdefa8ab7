"""The measured results, a record for each workload, as bench/results.json keeps them."""

import datetime
import importlib.metadata
import json
import platform
import re
import statistics
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from . import BENCH
from .workload import Runs, Verdict

FILE = BENCH / "results.json"


@dataclass
class Ratio:
    value: float
    at_least: bool  # the peer was stopped, so the true ratio is larger

    def __str__(self) -> str:
        digits = 0 if self.value >= 20 else 1 if self.value >= 2 else 2
        return f"{'more than ' if self.at_least else ''}{self.value:.{digits}f}×"


def geometric_mean(ratios: list[Ratio]) -> Ratio:
    mean = statistics.geometric_mean(ratio.value for ratio in ratios)
    return Ratio(mean, any(ratio.at_least for ratio in ratios))


@dataclass
class Record:
    runs: dict[str, Runs]  # ours first
    verdict: Verdict
    cap: float
    date: str
    setting: str

    @classmethod
    def now(cls, runs: dict[str, Runs], verdict: Verdict, cap: float) -> "Record":
        kept = {name: replace(each, answer=None) for name, each in runs.items()}
        verdict = replace(verdict, passed=bool(verdict.passed))
        return cls(kept, verdict, cap, datetime.date.today().isoformat(), _setting())

    def ratio(self, phase: str) -> Ratio | None:
        """The fastest peer's median time over ours. A wrong answer has none."""
        ours, *peers = self.runs.values()
        times = [(peer.median(phase), False) for peer in peers if phase in peer.seconds]
        times += [(self.cap, True) for peer in peers if peer.stopped_in == phase]
        if not (times and self.verdict.passed and phase in ours.seconds):
            return None
        seconds, stopped = min(times)
        return Ratio(seconds / ours.median(phase), stopped)


def load() -> dict[str, Record]:
    records = {}
    for key, stored in (json.loads(FILE.read_text()) if FILE.exists() else {}).items():
        stored["runs"] = {name: Runs(**runs) for name, runs in stored["runs"].items()}
        stored["verdict"] = Verdict(**stored["verdict"])
        records[key] = Record(**stored)
    return records


def save(key: str, record: Record) -> None:
    """Replaces one workload's record, and keeps the others."""
    records = sorted((load() | {key: record}).items())
    lines = [f"{json.dumps(name)}: {json.dumps(asdict(each))}" for name, each in records]
    FILE.write_text("{\n" + ",\n".join(lines) + "\n}\n")


def _setting() -> str:
    """The processor, and the versions of the packages that were measured."""
    cpu = Path("/proc/cpuinfo").read_text()
    name = next(iter(re.findall(r"model name\s*: (.*)", cpu)), platform.machine())
    simd = "AVX-512" if "avx512f" in cpu else "AVX2" if "avx2" in cpu else platform.machine()
    required = re.findall(r"^\w[\w-]*", (BENCH / "requirements.txt").read_text(), re.MULTILINE)
    versions = [
        f"{package} {found.version}"
        for package in ["widest", "numpy", *required]
        if package != "matplotlib"
        for found in importlib.metadata.distributions(name=package)
    ]
    return f"{name} ({simd}), Python {platform.python_version()}, {', '.join(versions)}"
