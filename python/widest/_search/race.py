"""A race between a grid's candidates, on the engine's schedule."""

from __future__ import annotations

import itertools
import re
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from numbers import Real
from typing import Any, TypeAlias

import numpy as np
from sklearn.exceptions import FitFailedWarning

from .._inputs import Array
from .scoreboard import parameter_columns

Splits: TypeAlias = Sequence[Sequence[Array]]
Results: TypeAlias = dict[str, Any]
# One of the grids, and a position on each of its axes.
Place: TypeAlias = tuple[int, tuple[int, ...]]

_TIE = 1e-12


class Race:
    """`search` gives the `cv_results_` of some candidates on some splits."""

    def __init__(
        self,
        grids: Sequence[Mapping[str, Any]],
        search: Callable[[list[dict[str, Any]], Splits], Results],
        metric: str,
        tolerates_failure: bool,
    ) -> None:
        self._axes = [sorted(grid.items()) for grid in grids]
        self._search, self._metric, self._tolerates_failure = search, metric, tolerates_failure
        # In ParameterGrid's order, which settles ties.
        self.places: list[Place] = [
            (grid, steps)
            for grid, axes in enumerate(self._axes)
            for steps in itertools.product(*(range(len(values)) for _, values in axes))
        ]
        self._parts: list[Results] = []
        self._tried: list[Place] = []
        # The mean score of each candidate in the present round.
        self._scores: dict[Place, float] = {}

    def run(self, schedule: Sequence[tuple[int, Splits]]) -> tuple[Results, int]:
        """A row of results for each candidate in each of its rounds, and the winner's row."""
        entrants, last = self.places, len(schedule) - 1
        for number, (room, splits) in enumerate(schedule):
            if number:
                entrants = self._survivors(room, ties=number < last)
            self._scores = {}
            self._enter(entrants, number, splits)
        while fresh := [at for at in self._neighbours(self._best()) if at not in self._scores]:
            try:
                self._enter(fresh, last, splits)
            except ValueError as error:
                # A search refuses to end with failures alone, but the race has its winner.
                if not self._tolerates_failure:
                    raise
                warnings.warn(f"Next to the best: {error}", FitFailedWarning, stacklevel=3)
                break
        return self._results(), len(self._tried) - 1 - self._tried[::-1].index(self._best())

    def _enter(self, places: list[Place], number: int, splits: Splits) -> None:
        results = self._search([self._candidate(place) for place in places], splits)
        rows = sum(len(train) for train, _ in splits) // len(splits)
        extra = {"iter": number, "n_resources": rows}
        self._parts.append(results | {k: np.full(len(places), v) for k, v in extra.items()})
        self._tried += places
        self._scores |= zip(places, results[f"mean_test_{self._metric}"], strict=True)

    def _candidate(self, place: Place) -> dict[str, Any]:
        axes = zip(self._axes[place[0]], place[1], strict=True)
        return {name: values[step] for (name, values), step in axes}

    def _ranking(self) -> list[Place]:
        scored = [place for place, score in self._scores.items() if not np.isnan(score)]
        return sorted(scored, key=lambda place: (-self._scores[place], place))

    def _best(self) -> Place:
        return (self._ranking() or sorted(self._scores))[0]

    def _survivors(self, room: int, ties: bool) -> list[Place]:
        """A sample that cannot score a candidate says nothing against it, and nor does one on
        which it `ties` for the lead."""
        lead = self._scores[self._best()] - _TIE
        beaten = {at for at in self._ranking()[room:] if not ties or self._scores[at] < lead}
        return [place for place in self._scores if place not in beaten]

    def _neighbours(self, place: Place) -> Iterator[Place]:
        """One step away along one axis of numbers."""
        grid, steps = place
        for axis, ((_, values), own) in enumerate(zip(self._axes[grid], steps, strict=True)):
            numbers = [step for step, value in enumerate(values) if isinstance(value, Real)]
            for pair in itertools.pairwise(sorted(numbers, key=values.__getitem__)):
                if own in pair:
                    yield grid, (*steps[:axis], sum(pair) - own, *steps[axis + 1 :])

    def _results(self) -> Results:
        candidates = [self._candidate(place) for place in self._tried]
        results: Results = parameter_columns(candidates) | {"params": candidates}
        for name in self._parts[-1]:
            if not re.match("param|rank_", name):
                # An early round has fewer splits.
                columns = [p.get(name, np.full(len(p["iter"]), np.nan)) for p in self._parts]
                results[name] = np.concatenate(columns)
        for name in self._parts[-1]:
            if name.startswith("rank_"):
                losses = -np.nan_to_num(results[name.replace("rank", "mean", 1)], nan=-np.inf)
                keys = np.rec.fromarrays([-results["iter"], losses])
                results[name] = (1 + np.sort(keys).searchsorted(keys)).astype(np.int32)
        return results
