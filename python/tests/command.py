"""Runs the installed command."""

import io
import json
import subprocess
import sys

import pandas as pd


def run(*arguments, code=0):
    words = [sys.executable, "-m", "widest", *map(str, arguments)]
    done = subprocess.run(words, capture_output=True, text=True)
    assert done.returncode == code, done.stderr
    return done


def as_json(*arguments):
    return json.loads(run(*arguments, "--json").stdout)


def as_frame(*arguments):
    return pd.read_csv(io.StringIO(run(*arguments).stdout), float_precision="round_trip")


def saved(frame, path):
    frame.to_csv(path, index=False)
    return path
