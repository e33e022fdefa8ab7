"""Files that are made from the code and kept beside it, so that a change to them is seen."""

import difflib
import sys
from collections.abc import Callable
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]


def check_or_write(makers: dict[str, Callable[[], str]], advice: str) -> None:
    """Compares each file with what its maker gives now. With `--write`, replaces it."""
    if sys.argv[1:] not in ([], ["--write"]):
        sys.exit(f"usage: {sys.argv[0]} [--write]")
    changes: list[str] = []
    for name, make in makers.items():
        path, now = ROOT / name, make()
        if sys.argv[1:]:
            path.write_text(now, encoding="utf-8")
        kept = path.read_text(encoding="utf-8").splitlines()
        changes += difflib.unified_diff(kept, now.splitlines(), name, "now", n=0, lineterm="")
    if changes:
        sys.exit("\n".join([*changes, "", f"error: {advice}"]))
