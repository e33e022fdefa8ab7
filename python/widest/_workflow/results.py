"""What the results of all workflows have: figures, warnings, a report and often a model."""

import json
import math
import shutil
from collections.abc import Callable, Mapping
from pathlib import Path
from traceback import walk_stack
from typing import Any, ClassVar, Self

import numpy as np

from .. import _native
from .._inputs import Answers, Array
from .._model import lazy, warn
from . import options as keywords
from .options import FilePath
from .tables import to_table, typed_labels


def reported(key: str, doc: str, convert: Callable[[Any], Any] = lambda value: value) -> Any:
    """A read-only attribute that is one entry of a result's `to_dict`."""
    return property(lambda result: convert(result._facts[key]), doc=doc)


class Result:
    """A result. It prints as the command's output, and in a notebook it shows its report."""

    def __init__(self, findings: _native.Findings, call: str | None, kind: str = "text") -> None:
        """`call` repeats the work, and `kind` is the type that the labels came in."""
        self._findings, self._call, self._label_kind = findings, call, kind

    def to_dict(self) -> dict[str, Any]:
        """Everything, as the command's `--json` prints it."""
        return dict(json.loads(self._findings.json()))

    @lazy
    def _facts(self) -> dict[str, Any]:
        return self.to_dict()

    @property
    def warnings(self) -> list[str]:
        """What may mislead, a sentence each."""
        return [warning["message"] for warning in self._facts["warnings"]]

    def report(
        self, path: FilePath | None = None, *, plots: FilePath | None = None, no_rows: bool = False
    ) -> Self:
        """Writes the report to `path` as one HTML page, and its figures to the folder `plots` as
        SVG. With `no_rows` they show no single row. It returns the result, for a notebook."""
        if path is not None:
            self._findings.write_page(path, self._call, not no_rows)
        if plots is not None:
            Path(plots).mkdir(parents=True, exist_ok=True)
            self._findings.write_figures(plots, not no_rows)
        return self

    def summary(self) -> str:
        """All of the result as text, as the command prints it with `--verbose`."""
        return self._findings.text(shutil.get_terminal_size().columns, True).rstrip()

    def __repr__(self) -> str:
        return self._findings.text(shutil.get_terminal_size().columns, False).rstrip()

    def _repr_html_(self) -> str:
        return self._findings.fragment(self._call)

    def _deliver(self, options: Mapping[str, Any]) -> Self:
        """Writes what the options ask for, and then issues the warnings."""
        no_rows = bool(options.get("no_rows"))
        self.report(options.get("report"), plots=options.get("plots"), no_rows=no_rows)
        notes = [(w["message"], w["kind"] == "convergence") for w in self._facts["warnings"]]
        if (path := options.get("held_out")) is not None:
            notes += self._findings.write_held_out(path, bool(options.get("verbatim")))
        if not options.get("quiet"):
            warn(notes, stacklevel=3)
        return self


class Measurement(Result):
    """A result that rests on predictions for labelled rows."""

    @property
    def held_out(self) -> dict[str, Array] | None:
        """The predictions behind the estimate, as columns for a frame: `row` (from 0), `split`,
        `truth`, `predicted`, and `p_<class>` if there are probabilities."""
        if (found := self._findings.held_out()) is None:
            return None
        rows, splits, truth, (predicted, _, probabilities) = found
        names = self._facts["classes"]
        labels = typed_labels(names, self._label_kind)
        columns = {"row": rows.astype(np.intp), "split": splits.astype(np.intp)}
        columns |= {"truth": labels[truth], "predicted": labels[predicted]}
        if probabilities is not None:
            columns |= {f"p_{name}": p for name, p in zip(names, probabilities.T, strict=False)}
        return columns


class Assessment(Measurement):
    """How a model did on labelled rows."""

    evaluation: dict[str, Any] = reported(
        "evaluation", "The metrics with their intervals and baselines.", dict
    )


class Scorecard(Assessment):
    """How the predictions of one or several systems do. `evaluation` is the first one's."""

    models: list[dict[str, Any]] = reported(
        "models", "Each system's `name` and `evaluation`, in the order given.", list
    )
    tests: list[dict[str, Any]] = reported("tests", "The paired tests of each two systems.", list)
    verdict: str | None = reported(
        "verdict", "Whether the best of several is really better, in a sentence."
    )


class StoredModel(Result):
    """A model with the columns and preparation of its table."""

    _engine: _native.TableModel | _native.ClusterModel
    # The TypedDict of the keywords that predicting takes.
    _predict_options: ClassVar[Any]

    name: str = reported("model", 'The kind of model, such as "svm" or "kmeans".')

    @property
    def best(self) -> dict[str, Any]:
        """The parameters that the search chose or the caller fixed."""
        return {k: math.inf if v == "inf" else v for k, v in self._facts["best"].items()}

    def inspect(self) -> dict[str, Any]:
        """All that the model can tell about itself, as `widest inspect --json` prints it."""
        return Result(self._engine.inspect(), None).to_dict()

    def save(self, path: FilePath) -> None:
        """Writes the model file, which `widest.load` and the command read."""
        self._engine.save(path)

    def _saved(self, options: Mapping[str, Any]) -> Self:
        if (out := options.get("out")) is not None:
            self.save(out)
        return self

    @lazy
    def _schema(self) -> _native.Schema:
        return self._engine.schema()

    def _answers(self, data: Any, options: Mapping[str, Any]) -> Answers:
        answers: Answers = self._ask("predict", self._predict_options, data, options)
        return answers

    def _ask(
        self, method: str, allowed: Any, data: Any, options: Mapping[str, Any], *arguments: Any
    ) -> Any:
        """Calls a method of the engine on the data, with the keywords that `allowed` has."""
        engine: Any = self._engine
        is_row = method == "predict" and type(data) is dict and not options
        if is_row and not self._schema.is_format_1() and (row := _native.Table.of_row(data)):
            found, notes = engine.predict(row, {}, (1, None, 0, None))
        else:
            chosen = keywords.engine_options(options, allowed, data)
            if (rows := options.get("background")) is not None:
                engine = engine.with_background(to_table(rows, options, schema=self._schema))
            table = to_table(data, options, schema=self._schema)
            with keywords.control(method, options) as control:
                found, notes = getattr(engine, method)(table, *arguments, chosen, control)
        if notes and not options.get("quiet"):
            # Partial dependence makes up rows on purpose, which would be reported as drift.
            callers = " ".join(frame.f_code.co_name for frame, _ in walk_stack(None))
            warn([] if "partial_dependence" in callers else notes, 3 + (method == "predict"))
        return found
