"""The benchmark's arguments. They are read before anything is installed."""

import argparse
from pathlib import Path


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="bench/run.py", description="Measure widest against its peers."
    )
    add = parser.add_argument
    add("data", nargs="?", type=Path, help="the data folder; bench/README.md gives its layout")
    add("names", nargs="*", help="groups or workloads, such as fit or fit/a9a (default: all)")
    add("--quick", action="store_true", help="small workloads, once, capped at 30 s; saves nothing")
    add("--repeats", type=int, help="runs of each contender (default: 3)")
    add("--cap", type=float, help="seconds after which a run is stopped (default: by group)")
    add("--no-save", action="store_true", help="only print the tables")
    add("--no-peers", action="store_true", help="run and check widest alone; saves nothing")
    add("--python", type=Path, help="use this interpreter's environment and install nothing")
    add("--list", action="store_true", help="list the workloads")
    add("--references", action="store_true", help="only compute missing reference answers")
    add("--rewrite", action="store_true", help="only rewrite the tables and chart from results")
    options = parser.parse_intermixed_args()
    if not (options.list or options.rewrite or (options.data and options.data.is_dir())):
        parser.error("the first argument must be the data folder; see bench/README.md")
    if any(value is not None and value <= 0 for value in (options.repeats, options.cap)):
        parser.error("--repeats and --cap must be above 0")
    return options
