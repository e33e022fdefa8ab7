"""An estimator's constructor and the reference of its parameters, from one declaration."""

import inspect
import re
import textwrap
from collections.abc import Callable
from dataclasses import field, make_dataclass
from typing import Any, ClassVar, TypeVar, dataclass_transform

Class = TypeVar("Class")

# An entry under "Args:" is `name: meaning` or `name (values): meaning`, and may run on below.
_ENTRY = re.compile(r"^ {4}(\w+)(?: \((.+?)\))?:(.*(?:\n {8}.*)*)", re.MULTILINE)

# The values and the meaning of a parameter, unless a class describes it in its own way.
_COMMON = {
    "class_weight": ('dict or "balanced"', "Multiplies the weight of each class's rows."),
    "fit_intercept": ("", "Whether scores have a constant term."),
    "n_jobs": ("", "Threads; None means all cores. The model does not depend on it."),
    "random_state": ("int or RandomState", "Seeds all that is drawn at random."),
    "shuffle": ("", "Whether each pass takes the rows in a new order."),
    "tol": ("", "How close to the optimum the solver must come."),
    "verbose": ("", "Whether to show progress."),
}


@dataclass_transform(eq_default=False, kw_only_default=True, field_specifiers=(field,))
def with_parameters(cls: type[Class]) -> type[Class]:
    """Gives a class a constructor that stores its fields, and its parents' keywords.

    Fields are written as in a dataclass. They are keywords unless `field(kw_only=False)` gives them
    a place, and `field(init=False)` marks what `fit` sets. The class does not become a dataclass,
    because Dask would then copy and compare it by its fields alone, without its fitted model.
    """
    _add_constructor(cls)
    _document(cls)
    return cls


@dataclass_transform(eq_default=False, kw_only_default=True, field_specifiers=(field,))
def catalog_model(name: str) -> Callable[[type[Class]], type[Class]]:
    """`with_parameters`, for an estimator that stands for the catalog's model of this name."""

    def declare(cls: Any) -> Any:
        cls._model_name = name
        return with_parameters(cls)

    return declare


def _add_constructor(cls: Any) -> None:
    declared = {}
    for name, kind in inspect.get_annotations(cls).items():
        if getattr(kind, "__origin__", None) is not ClassVar:
            declared[name] = name, kind, vars(cls)[name]
            delattr(cls, name)
    for parent in cls.__bases__:
        for name, known in inspect.signature(parent.__init__).parameters.items():
            if known.kind is known.KEYWORD_ONLY and name not in declared:
                declared[name] = name, known.annotation, known.default
    taken = [entry for entry in declared.values() if getattr(entry[2], "init", True)]
    template: Any = make_dataclass(cls.__name__, taken, eq=False, kw_only=True)
    cls.__init__ = template.__init__
    cls.__init__.__module__ = cls.__module__


def _document(cls: Any) -> None:
    """Replaces the docstring's "Args:" with a section in scikit-learn's format, which its tools
    read. That has the inherited parameters too, and the signature's types and defaults."""
    summary, _, entries = inspect.cleandoc(cls.__doc__ or "").partition("\n\nArgs:")
    if not entries:
        return
    cls._descriptions = known = dict(getattr(cls, "_descriptions", _COMMON))
    for name, values, meaning in _ENTRY.findall(entries):
        known[name] = values or known.get(name, ("", ""))[0], meaning
    lines = [summary, "", "Parameters", "----------"]
    for name, parameter in inspect.signature(cls).parameters.items():
        values, meaning = known[name]
        values = values or inspect.formatannotation(parameter.annotation).replace("|", "or")
        lines.append(f"{name} : {values}, default={parameter.default!r}".replace("'", '"'))
        wrapped = textwrap.fill(" ".join(meaning.split()), 92, break_on_hyphens=False)
        lines.append(textwrap.indent(wrapped, "    "))
    cls.__doc__ = "\n".join(lines)
