"""Answers of slow reference solvers, kept between runs. Timings are never kept here."""

import hashlib
import json
from collections.abc import Callable

import numpy as np

from . import BENCH

FILE = BENCH / "references.json"


def cached(name: str, inputs: list, compute: Callable[[], dict]) -> dict:
    """What `compute` returns, computed again only if the arrays and numbers in `inputs` change."""
    digest = hashlib.sha256()
    for item in inputs:
        for part in (item.data, item.indices, item.indptr) if hasattr(item, "indptr") else [item]:
            digest.update(np.ascontiguousarray(part))
    fingerprint = digest.hexdigest()[:16]
    entry = _read().get(name, {})
    if entry.get("inputs") != fingerprint:
        entry = {"inputs": fingerprint, **compute()}
        FILE.write_text(json.dumps(_read() | {name: entry}, indent=1, sort_keys=True) + "\n")
    return entry


def _read() -> dict:
    return json.loads(FILE.read_text()) if FILE.exists() else {}
