"""Several models on the same splits."""

from __future__ import annotations

import warnings
from collections.abc import Mapping, Sequence
from typing import Any, Unpack

from .. import _native
from .._resources import default_jobs
from .._search.workers import dispatcher
from . import options as keywords
from .model import TableModel
from .options import TrainOptions
from .outside import Material, OutsideModel, Outsider
from .results import Measurement, reported


class Comparison(Measurement):
    """Models ranked on the same splits. `best` is the winner, refitted on all rows."""

    best: TableModel | OutsideModel

    @property
    def models(self) -> list[dict[str, Any]]:
        """Best first, each with its `name`, `evaluation`, `best` parameters, `seconds`, and the
        corrected `p_value` of its difference from the first; or with its `error`."""
        return list(self._facts["models"])

    significant: bool = reported(
        "significant", "Whether the best is better than every other, at the 5% level."
    )
    verdict: str = reported("verdict", "Whether the best is really better, in a sentence.")


def compare(
    data: Any,
    target: Any = None,
    *,
    models: Sequence[Any] | Mapping[str, Any] | None = None,
    **options: Unpack[TrainOptions],
) -> Comparison:
    """Tunes each model inside the same outer splits, ranks them, and tests the differences.

    A model is a name such as "svm" or "svm:kernel=linear", or any scikit-learn classifier; a dict
    gives them names of your own. The default is every classifier in the catalog. An estimator gets
    the same prepared features as the rest, unless it picks or encodes columns itself. The other
    arguments are `train`'s.
    """
    chosen = keywords.engine_options(options, TrainOptions, data)
    chosen |= {"insights": True, "refit": True}
    names, given = _named(models)
    listed = [model for model in given if isinstance(model, str)]
    if len(listed) < len(given) and options.get("out") is not None:
        raise ValueError("a model file cannot hold a scikit-learn estimator, so leave out `out`")
    if options.get("set") and not listed:
        raise ValueError("set applies to the models that `models` names")
    recipes = iter(keywords.recipes(listed, options.get("set")))
    tables = keywords.tables(data, target, options, chosen)
    material = Material([data, options.get("validation"), options.get("test")], tables, chosen)
    entrants = [next(recipes) if isinstance(m, str) else Outsider(m, material) for m in given]
    titles = [name or str(entrant) for name, entrant in zip(names, entrants, strict=True)]

    workers = dispatcher(options.get("threads") or None)
    with keywords.control("compare", options) as control, default_jobs(control[0]):
        entered = list(zip(titles, entrants, strict=True))
        compared = _native.compare(tables, entered, chosen, control, workers)
    findings, position, winner, encoder, rule = compared
    call = keywords.spelled_call("widest.compare", data, target=target, models=models, **options)
    comparison = Comparison(findings, call, material.kind)
    if winner is not None:
        comparison.best = TableModel(*winner, call)._saved(options)
    elif isinstance(outsider := entrants[position], Outsider) and rule is not None:
        comparison.best = outsider.refitted(titles[position], tables[0], encoder, rule)
        if chosen.keys() & {"cost", "threshold"}:
            message = f"{titles[position]} was measured under the costs or threshold, which `best` "
            message += "applies; `best.estimator` predicts by its own rule"
            warnings.warn(message, stacklevel=2)
    return comparison._deliver(options)


def _named(models: Any) -> tuple[list[str], list[Any]]:
    if isinstance(models, Mapping):
        names, given = [str(name) for name in models], list(models.values())
    else:
        given = list(models or ()) if not isinstance(models, str) else [models]
        names = ["" if isinstance(model, str) else type(model).__name__ for model in given]
    for model in given:
        is_estimator = all(hasattr(model, name) for name in ("fit", "predict", "get_params"))
        if not (isinstance(model, str) or is_estimator):
            raise TypeError(f"a model is a name or a scikit-learn classifier, not {model!r}")
    return names, given
