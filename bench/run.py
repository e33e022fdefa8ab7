#!/usr/bin/env python3
"""Measures widest against its peers, in an environment of its own. See bench/README.md."""

import os
import subprocess
import sys
import venv
from pathlib import Path

from harness import BENCH, ROOT
from harness.options import parse

ENVIRONMENT = ROOT / ".venv-bench"


def install(with_widest: bool) -> Path:
    """Installs the peers and the checkout as a user would, and returns the interpreter."""
    python = ENVIRONMENT / "bin" / "python"
    if not python.exists():
        venv.create(ENVIRONMENT, with_pip=True)
    packages = ["-r", str(BENCH / "requirements.txt"), *([str(ROOT)] if with_widest else [])]
    if subprocess.run([python, "-m", "pip", "install", "--quiet", *packages]).returncode:
        sys.exit("error: the benchmark's environment could not be installed")
    return python


if __name__ == "__main__":
    options = parse()
    measures = not (options.list or options.rewrite or options.references)
    python = options.python or install(with_widest=measures)
    environment = os.environ | {"PYTHONPATH": str(BENCH)}
    os.execvpe(python, [python, "-m", "harness", *sys.argv[1:]], environment)
