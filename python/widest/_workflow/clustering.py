"""Clusters of a table's rows."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, Unpack

import numpy as np

from .. import _native
from .._inputs import Answers, Array
from . import options as keywords
from .options import AssignOptions, ClusterOptions
from .results import StoredModel, reported


class ClusterModel(StoredModel):
    """Fitted clusters, with the columns and preparation of their table. They are numbered from 0.

    `labels_` has the cluster of each row that it was fitted on, and for a mixture
    `responsibilities_` has each cluster's share in each row. A model file keeps neither.
    """

    labels_: Array | None
    responsibilities_: Array | None
    _engine: _native.ClusterModel
    _predict_options = AssignOptions

    def __init__(
        self,
        native: _native.ClusterModel,
        findings: _native.Findings | None = None,
        assigned: Answers | None = None,
        call: str | None = None,
    ) -> None:
        super().__init__(findings or native.inspect(), call)
        self._engine = native
        self.labels_ = None if assigned is None else assigned[0].astype(np.intp)
        self.responsibilities_ = None if assigned is None else assigned[2]

    clusters: int = reported("clusters", "The number of clusters.")
    silhouette: float | None = reported(
        "silhouette",
        "From -1 to 1: how much nearer rows are to their own cluster than to the next.",
    )
    sizes: Array = reported(
        "sizes", "The weight of each cluster's rows; without weights, their number.", np.array
    )

    @property
    def centres(self) -> dict[str, Array]:
        """Columns for a frame with a row for each cluster, in the table's own units."""
        return {own["feature"]: np.array(own["values"]) for own in self._facts["centres"]}

    candidates: list[dict[str, Any]] = reported(
        "candidates",
        "All that was tried, each with its `silhouette`, and its `inertia` or `bic`.",
        list,
    )

    def predict(self, data: Any, **options: Unpack[AssignOptions]) -> Array:
        """The cluster of each row. `strict` makes a category that was never seen an error."""
        return self._answers(data, options)[0].astype(np.intp)

    def predict_proba(self, data: Any, **options: Unpack[AssignOptions]) -> Array:
        """Each cluster's responsibility for each row."""
        probabilities = self._answers(data, options)[2]
        if probabilities is None:
            raise ValueError('k-means has no responsibilities: cluster with model="mixture"')
        return probabilities

    def score_samples(self, data: Any, **options: Unpack[AssignOptions]) -> Array:
        """How well each row fits: minus its squared distance to its centre, or its log density."""
        return self._answers(data, options)[1].ravel()

    def __reduce__(self) -> tuple[Any, ...]:
        state = {"labels_": self.labels_, "responsibilities_": self.responsibilities_}
        return restore, (self._engine.to_bytes(),), state


def restore(stored: bytes) -> ClusterModel:
    """Pickles name this function, so it keeps its name, module and argument."""
    native = _native.load(stored)
    if not isinstance(native, _native.ClusterModel):
        raise ValueError("these bytes hold a classifier, not clusters")
    return ClusterModel(native)


def cluster(
    data: Any,
    *,
    model: str = "kmeans",
    clusters: int | Iterable[int] | None = None,
    target: Any = None,
    **options: Unpack[ClusterOptions],
) -> ClusterModel:
    """Prepares a table as `train` does, and finds groups of similar rows.

    Among the numbers of `clusters`, "kmeans" takes the highest silhouette and "mixture" the lowest
    BIC. `target` gives known labels, which are left out and shown beside the clusters. The keywords
    are the options of `widest cluster`:

        cluster(frame, model="mixture", clusters=range(2, 9), ignore="id", report="clusters.html")
    """
    chosen = keywords.engine_options(options, ClusterOptions, data) | {"insights": True}
    counts = None if clusters is None else _values(clusters)
    if any(not isinstance(count, int | np.integer) or count < 1 for count in counts or ()):
        raise ValueError(f"clusters cannot be {clusters!r}; it takes whole numbers from 1 up")
    settings = [(name, _values(given)) for name, given in (options.get("set") or {}).items()]
    request = model, counts, settings, options.get("assignments")
    table = keywords.tables(data, target, options, chosen)[0]
    with keywords.control("cluster", options) as control:
        native, findings, assigned = _native.cluster(table, request, chosen, control)
    named = {"model": model, "clusters": counts, "target": target, **options}
    call = keywords.spelled_call("widest.cluster", data, **named)
    return ClusterModel(native, findings, assigned, call)._saved(options)._deliver(options)


def _values(given: Any) -> list[Any]:
    return list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]
