"""Compares the public interface with its record in interface/. `--write` renews the record.

It needs cargo, and widest installed from this checkout.
"""

import inspect
import json
import pkgutil
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from importlib import import_module
from typing import Any

import rust_api
import widest
from records import ROOT, check_or_write

ADVICE = """the interface differs from its record.
A line with - breaks users' programs, unless only its wording changed: see docs/compatibility.md.
If the change is meant to be supported for good, record it with tools/interface.py --write."""

QUICK = "penguins.csv --target sex --folds 2 --evaluate holdout"
# Between them these runs print every key. Later ones read the files of earlier ones.
RUNS = [
    f"train {QUICK} --cost male=2 --held-out held.csv --report page.html -o model",
    f"train {QUICK} --search race --checkpoint scores",
    "train penguins.csv --target species --model logistic --evaluate bootstrap --repeats 3",
    "train penguins.csv --target sex --ignore species,island,year,bill* --report page.html",
    f"train {QUICK} --model knn -o knn",
    "predict knn penguins.csv --probabilities --scores --keep island --neighbors 1",
    "predict model penguins.csv --top 2 --explain 1",
    "explain model penguins.csv",
    "evaluate model penguins.csv --report page.html",
    f"compare {QUICK} --model logistic,tree --report page.html",
    "score held.csv --truth truth --predicted predicted --predicted truth",
    "cluster penguins.csv --target species --clusters 2,3 --report page.html -o kmeans",
    "cluster penguins.csv --model mixture --clusters 2 -o mixture",
    *(f"inspect {name}" for name in ["penguins.csv", "model", "kmeans", "mixture"]),
]


def command(line: str, folder: str | None = None) -> str:
    words = [sys.executable, "-m", "widest", *shlex.split(line)]
    return subprocess.check_output(words, cwd=folder, encoding="utf-8")


def help_texts() -> str:
    overview = command("--help")
    names = re.findall(r"^  ([a-z-]+)  ", overview, re.MULTILINE)
    texts = [f"$ widest {name} --help\n{command(f'{name} --help')}" for name in names[:-1]]
    whole = "\n".join([f"$ widest --help\n{overview}", *texts])
    return re.sub(r" +$", "", whole, flags=re.MULTILINE)


def json_keys() -> str:
    runs = list(RUNS)
    for model in re.findall(r"^  ([a-z-]+): ", command("train --help"), re.MULTILINE):
        runs += [f"train {QUICK} --model {model} -o {model}", f"inspect {model}"]
    runs.append("inspect tree --rules")
    lines: set[str] = set()
    with tempfile.TemporaryDirectory() as folder:
        shutil.copy(ROOT / "examples" / "penguins.csv", folder)
        for run in runs:
            printed = json.loads(command(f"{run} --json --quiet", folder))
            lines |= {f"{run.split()[0]} {path}" for path in _paths(printed, "")}
    return "".join(f"{line}\n" for line in sorted(lines))


def _paths(value: Any, path: str) -> Iterator[str]:
    if isinstance(value, dict):
        for key, inner in value.items():
            yield from _paths(inner, f"{path}.{key}")
    elif isinstance(value, list):
        yield f"{path}[]"
        for item in value:
            if isinstance(item, dict | list):
                yield from _paths(item, f"{path}[]")
    else:
        yield path


def python_api() -> str:
    lines = [f"widest.{name}" for name in widest.__all__]
    for found in pkgutil.iter_modules(widest.__path__):
        if not found.name.startswith("_"):
            module = import_module(f"widest.{found.name}")
            for name in module.__all__:
                lines += _described(f"{module.__name__}.{name}", getattr(module, name))
    return "".join(f"{line}\n" for line in sorted(lines))


def _described(name: str, item: Any) -> Iterator[str]:
    """A line for the item, for each of its parameters and for each member that widest wrote."""
    yield name
    if (inspect.isclass(item) or inspect.isroutine(item)) and not inspect.getdoc(item):
        sys.exit(f"error: {name} has no docstring")
    # The workflow's results come from its functions, and users never construct them.
    is_result = inspect.isclass(item) and item.__module__.startswith("widest._workflow")
    if inspect.isfunction(item) or (inspect.isclass(item) and not is_result):
        yield from (f"{name}({parameter})" for parameter in _parameters(item))
    if inspect.isclass(item):
        ours = [base for base in item.__mro__ if base.__module__.startswith("widest")]
        members = {key for base in ours for key in [*vars(base), *inspect.get_annotations(base)]}
        for member in members:
            if not member.startswith("_") and not re.fullmatch(r"set_\w+_request", member):
                yield from _described(f"{name}.{member}", getattr(item, member, None))


def _parameters(function: Any) -> Iterator[str]:
    parameters = [p for p in inspect.signature(function).parameters.values() if p.name != "self"]
    for place, parameter in enumerate(parameters):
        if typed := re.fullmatch(r"Unpack\[(\w+)\]", str(parameter.annotation)):
            yield from (f"{key}=..." for key in function.__globals__[typed[1]].__optional_keys__)
        else:
            by_place = f"{place}: " if parameter.kind <= parameter.POSITIONAL_OR_KEYWORD else ""
            yield f"{by_place}{parameter.replace(annotation=parameter.empty)}"


if __name__ == "__main__":
    makers = {
        "interface/rust.txt": rust_api.listing,
        "interface/python.txt": python_api,
        "interface/help.txt": help_texts,
        "interface/json.txt": json_keys,
    }
    check_or_write(makers, ADVICE)
