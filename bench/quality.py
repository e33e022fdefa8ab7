#!/usr/bin/env python3
"""Times `--model auto` and its peers on the suite, and draws quality against time.

It merges what it measures into quality.json, and from that writes the table in docs/auto.md and
docs/quality.svg.
"""

import argparse
import json
import statistics
import sys
import time
from dataclasses import asdict
from pathlib import Path

import matplotlib
import pandas as pd
from matplotlib.figure import Figure

from harness import ROOT, THREADS
from harness.tables import filled
from suite import YARDSTICK, Score, measure, peers_in

RESULTS = ROOT / "bench" / "quality.json"
PAGE, CHART = ROOT / "docs" / "auto.md", ROOT / "docs" / "quality.svg"
OURS = {
    "auto, quick": ["--model=auto", "--set=effort=quick"],
    "auto": ["--model=auto"],
    "auto, with its estimate": ["--model=auto", "--evaluate=auto"],
    "auto, thorough": ["--model=auto", "--set=effort=thorough"],
    "boosting": ["--model=boosting"],
    "adaptive-svm": ["--model=adaptive-svm"],
}
PEERS = {"catboost": "CatBoost", "lightgbm": "LightGBM", "autogluon": "AutoGluon"}
# AutoGluon is not run here. Its scores come from runs that were given this long on one core.
AUTOGLUON_LIMIT = 90.0
OUR_COLOUR, PEER_COLOUR = "#2a6fb0", "#c4572b"

Results = dict[str, dict[str, dict[str, float]]]


def peer_seconds(peer: str, table: Path) -> float:
    """The time of one default fit to the training rows, which are already in a frame."""
    rows = pd.read_csv(table)
    rows = rows[rows.index % 3 > 0]
    labels = rows.pop("target")
    words = [name for name in rows if not pd.api.types.is_numeric_dtype(rows[name])]
    if peer == "catboost":
        from catboost import CatBoostClassifier

        rows[words] = rows[words].fillna("").astype(str)
        quiet = {"verbose": 0, "allow_writing_files": False}
        model = CatBoostClassifier(thread_count=THREADS, cat_features=words, **quiet)
    else:
        from lightgbm import LGBMClassifier

        rows[words] = rows[words].astype("category")
        rows.columns = [f"x{at}" for at in range(rows.shape[1])]
        model = LGBMClassifier(n_jobs=THREADS, verbose=-1)
    start = time.perf_counter()
    model.fit(rows, labels)
    return time.perf_counter() - start


def summarise(results: Results) -> dict[str, dict[str, float]]:
    """Each contender beside the yardstick, over all tables."""
    summaries = {}
    for name, each in results.items():
        pairs = [(each[table], other) for table, other in results[YARDSTICK].items()]
        ratios = [ours["log_loss"] / other["log_loss"] for ours, other in pairs]
        summaries[name] = {
            "loss": statistics.geometric_mean(ratios),
            "lower": sum(ratio < 1 for ratio in ratios),
            "highest": max(ratios),
            "seconds": statistics.geometric_mean(ours["seconds"] for ours, _ in pairs),
        } | {
            key: statistics.mean(ours[key] - other[key] for ours, other in pairs)
            for key in ("auc", "accuracy")
        }
    return {name: summaries[name] for name in [*OURS, *PEERS] if name in summaries}


def write_table(summaries: dict[str, dict[str, float]]) -> None:
    header = "model | log loss | lower on | highest | AUC | accuracy | seconds | faster by"
    lines = [f"| {header} |", "|---" * 8 + "|"]
    for name, one in summaries.items():
        speed = summaries[YARDSTICK]["seconds"] / one["seconds"]
        times = "not timed |" if name == "autogluon" else f"{one['seconds']:.2f} | {speed:.1f}×"
        lines.append(
            f"| {PEERS.get(name, name)} | {one['loss']:.3f} | {one['lower']} "
            f"| {one['highest']:.2f} | {one['auc']:+.4f} | {one['accuracy']:+.4f} | {times} |"
        )
    PAGE.write_text(filled(PAGE.read_text(), "quality", "\n".join(lines)))


def write_chart(summaries: dict[str, dict[str, float]]) -> None:
    # Text stays text, and the same results give the same file.
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "widest", "font.size": 10}):
        figure = Figure(figsize=(7.5, 3.8), layout="constrained")
        axes = figure.subplots()
        for name, one in summaries.items():
            if name not in PEERS and name not in ("auto, quick", "auto", "auto, thorough"):
                continue
            colour = PEER_COLOUR if name in PEERS else OUR_COLOUR
            is_timed = name != "autogluon"
            point = one["seconds"], one["loss"]
            axes.plot(*point, "o", color=colour, markerfacecolor=colour if is_timed else "white")
            label = PEERS.get(name, name) + ("" if is_timed else "\n(at its time limit)")
            axes.annotate(
                label, point, (0, 7), textcoords="offset points", ha="center", color=colour
            )
        axes.set_xscale("log")
        ticks = [0.1, 0.3, 1, 3, 10, 30, 100]
        axes.set_xticks(ticks, [f"{tick:g}" for tick in ticks])
        axes.minorticks_off()
        axes.margins(0.1, 0.12)
        axes.set_xlabel("seconds to train, geometric mean over 20 tables")
        axes.set_ylabel("test log loss over CatBoost's (lower is better)")
        axes.grid(color="#e6e6e6")
        axes.spines[:].set_visible(False)
        axes.tick_params(length=0)
        figure.savefig(CHART, metadata={"Date": None, "Creator": None})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the data folder, which has suite/")
    parser.add_argument("names", nargs="*", help=f"some of {[*OURS, *PEERS]} (default: all)")
    parser.add_argument("--command", help="the widest program (default: this interpreter's)")
    options = parser.parse_args()
    command = [options.command] if options.command else [sys.executable, "-m", "widest"]
    folder = options.data / "suite"
    peers = peers_in(folder)

    def run(name: str, table: str) -> tuple[Score, float]:
        path = folder / f"{table}.csv.gz"
        if name in OURS:
            return measure(path, command, [f"--threads={THREADS}", *OURS[name]])
        seconds = AUTOGLUON_LIMIT if name == "autogluon" else peer_seconds(name, path)
        return peers[name][table], seconds

    results: Results = json.loads(RESULTS.read_text()) if RESULTS.exists() else {}
    for name in options.names or [*PEERS, *OURS]:
        results[name] = {}
        for table in peers[YARDSTICK]:
            score, seconds = run(name, table)
            figures = asdict(score) | {"seconds": seconds}
            results[name][table] = {key: round(float(value), 5) for key, value in figures.items()}
        lines = [f"{json.dumps(key)}: {json.dumps(each)}" for key, each in results.items()]
        RESULTS.write_text("{\n" + ",\n".join(lines) + "\n}\n")
    if YARDSTICK not in results:
        parser.error(f"measure {YARDSTICK} too: all figures are relative to it")
    summaries = summarise(results)
    write_table(summaries)
    write_chart(summaries)
    print(*(f"{name}: {one}" for name, one in summaries.items()), sep="\n")


if __name__ == "__main__":
    main()
