#!/usr/bin/env python3
"""Prints the quality of `widest train` on a suite of tables, beside its peers'.

Arguments that it does not know go to `widest train`, such as `--model boosting`.
"""

import argparse
import csv
import gzip
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from sklearn.metrics import roc_auc_score

YARDSTICK = "catboost"
LEAST_PROBABILITY = 1e-6


@dataclass
class Score:
    log_loss: float
    auc: float
    accuracy: float


def peers_in(folder: Path) -> dict[str, dict[str, Score]]:
    """Each peer's score on each table."""
    peers: dict[str, dict[str, Score]] = {}
    with (folder / "peers.csv").open(newline="") as file:
        for row in csv.DictReader(file):
            score = Score(*(float(row[name]) for name in ("log_loss", "auc", "accuracy")))
            peers.setdefault(row["peer"], {})[row["table"]] = score
    return peers


def measure(table: Path, command: list[str], flags: list[str]) -> tuple[Score, float]:
    """The score on every third row, of a model trained on the others, and the seconds to train."""
    with gzip.open(table, "rt", newline="") as file:
        header, *rows = csv.reader(file)
    parts = {"train.csv": [row for at, row in enumerate(rows) if at % 3], "test.csv": rows[::3]}
    with tempfile.TemporaryDirectory() as scratch:
        train, test, model = (str(Path(scratch) / name) for name in [*parts, "model.widest"])
        for path, part in zip((train, test), parts.values(), strict=True):
            with open(path, "w", newline="") as file:
                csv.writer(file).writerows([header, *part])
        start = time.perf_counter()
        is_measured = any(flag.startswith("--evaluate") for flag in flags)
        flags = flags if is_measured else ["--evaluate=none", *flags]
        run([*command, "train", train, "--target=target", "--out", model, *flags])
        seconds = time.perf_counter() - start
        names, *answers = csv.reader(run([*command, "predict", model, test, "--probabilities"]))
    truth = [row[-1] for row in parts["test.csv"]]
    classes = [name.removeprefix("p_") for name in names[1:]]
    probabilities = np.array([answer[1:] for answer in answers], dtype=float)
    is_true = np.array(truth)[:, None] == np.array(classes)
    losses = -np.log((probabilities * is_true).sum(axis=1).clip(LEAST_PROBABILITY))
    present = is_true.any(axis=0)
    auc = roc_auc_score(is_true[:, present], probabilities[:, present])
    right = [answer[0] == label for answer, label in zip(answers, truth, strict=True)]
    return Score(losses.mean(), auc, statistics.mean(right)), seconds


def run(arguments: list[str]) -> list[str]:
    done = subprocess.run(arguments, capture_output=True, text=True)
    if done.returncode:
        sys.exit(done.stderr)
    return done.stdout.splitlines()


def show(*cells: object) -> None:
    print(f"| {' | '.join(map(str, cells))} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("data", type=Path, help="the data folder, which has suite/")
    parser.add_argument("--tables", help="some of the tables, with commas between")
    parser.add_argument("--command", help="the widest program (default: this interpreter's)")
    options, flags = parser.parse_known_args()
    folder = options.data / "suite"
    if not (folder / "peers.csv").is_file():
        parser.error(f"{folder} has no peers.csv; see bench/README.md")
    command = [options.command] if options.command else [sys.executable, "-m", "widest"]
    peers = peers_in(folder)
    yardstick = peers.pop(YARDSTICK)
    tables = options.tables.split(",") if options.tables else list(yardstick)
    if unknown := set(tables) - set(yardstick):
        parser.error(f"the suite has no table {', '.join(sorted(unknown))}")

    scores: dict[str, dict[str, Score]] = {"widest": {}} | peers
    print(f"Test log loss over {YARDSTICK}'s:\n")
    show("table", *scores, "widest's seconds")
    show(*["---"] * (len(scores) + 2))
    for table in tables:
        scores["widest"][table], seconds = measure(folder / f"{table}.csv.gz", command, flags)
        ratios = [each[table].log_loss / yardstick[table].log_loss for each in scores.values()]
        show(table, *(f"{ratio:.3f}" for ratio in ratios), f"{seconds:.2f}")

    print()
    show("model", "log loss, geometric mean", "lower on", "highest", "AUC", "accuracy")
    show(*["---"] * 6)
    for name, each in scores.items():
        pairs = [(each[table], yardstick[table]) for table in tables]
        ratios = [score.log_loss / other.log_loss for score, other in pairs]
        show(
            name,
            f"{statistics.geometric_mean(ratios):.3f}",
            f"{sum(ratio < 1 for ratio in ratios)} of {len(ratios)}",
            f"{max(ratios):.3f}",
            f"{statistics.mean(score.auc - other.auc for score, other in pairs):+.4f}",
            f"{statistics.mean(score.accuracy - other.accuracy for score, other in pairs):+.4f}",
        )


if __name__ == "__main__":
    main()
