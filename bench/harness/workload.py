"""What a file in bench/workloads declares: a list `GROUPS`."""

import importlib
import pkgutil
import statistics
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from . import BENCH
from .clock import Clock


@dataclass
class Runs:
    """What one contender did in its runs of a workload."""

    seconds: dict[str, list[float]] = field(default_factory=dict)
    cpu_seconds: dict[str, list[float]] = field(default_factory=dict)
    peak_mb: float | None = None
    stopped_in: str | None = None  # the phase that reached the cap
    error: str | None = None
    answer: Any = None  # what the contender returned; None if it never finished

    def median(self, phase: str) -> float:
        return statistics.median(self.seconds[phase])


@dataclass
class Verdict:
    """Whether our answer is right, the evidence in a few words, and further table cells."""

    passed: bool
    evidence: str
    figures: dict[str, str] = field(default_factory=dict)


@dataclass
class Workload:
    """One row of a table.

    `load` makes the problem from the data folder. Each contender then gets a copy of it in a
    process of its own, times its work with `with clock(phase):`, and returns its answer. The first
    contender is ours. `check` gets the problem and the runs by contender; a peer may be absent, or
    have no answer. `reference` fills what `check` will ask of `references.cached`.
    """

    name: str
    title: str
    load: Callable[[Path], Any]
    contenders: dict[str, Callable[[Any, Clock], Any]]
    check: Callable[[Any, dict[str, Runs]], Verdict]
    reference: Callable[[Any], Any] | None = None
    quick: bool = False


@dataclass
class Table:
    """One phase of a group's workloads, written at `<!-- bench:name -->` in the docs."""

    name: str
    title: str
    phase: str
    figures: tuple[str, ...] = ()  # keys of Verdict.figures to show as columns
    ratio: bool = True  # the fastest peer's time over ours
    mean: bool = False  # a last row with the geometric mean of the ratios
    chart: bool = False
    memory: bool = False  # a column of our peak memory
    describes: bool = True  # whether rows keep their titles' details, which another table may have


@dataclass
class Group:
    name: str
    tables: list[Table]
    workloads: list[Workload]
    cap: float = 120.0  # seconds, for each phase

    def key(self, workload: Workload) -> str:
        return f"{self.name}/{workload.name}"


def discover() -> list[Group]:
    """The groups of every file in bench/workloads, the SVM's first."""
    names = [module.name for module in pkgutil.iter_modules([str(BENCH / "workloads")])]
    names.sort(key=lambda name: not name.startswith("svm"))
    modules = [importlib.import_module(f"workloads.{name}") for name in names]
    return [group for module in modules for group in getattr(module, "GROUPS", [])]
