"""What the models that a model file can hold have in common."""

from __future__ import annotations

import math
from collections.abc import Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar

from .._model import warn
from . import options as keywords
from .options import FilePath
from .results import Result
from .tables import to_table

if TYPE_CHECKING:
    from .._native import Answers, ClusterModel, Schema, TableModel


class StoredModel(Result):
    """A model with the columns and preparation of its table."""

    _engine: TableModel | ClusterModel
    # The TypedDict of the keywords that predicting takes.
    _predict_options: ClassVar[Any]

    @property
    def name(self) -> str:
        """The kind of model, such as "svm" or "kmeans"."""
        return str(self._facts["model"])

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

    @cached_property
    def _schema(self) -> Schema:
        return self._engine.schema()

    def _answers(self, data: Any, options: Mapping[str, Any]) -> Answers:
        chosen = keywords.engine_options(options, self._predict_options, data)
        table = to_table(data, options, schema=self._schema)
        with keywords.control("predict", options) as control:
            answers, notes = self._engine.predict(table, chosen, control)
        if not options.get("quiet"):
            warn(notes, stacklevel=3)
        return answers
