#!/usr/bin/env python3
"""Times the explanation of 100 Telco rows by an SVM, beside `shap.KernelExplainer`.

Both get the same model and background. Errors are root mean squares, from the mean of many seeds.
"""

import argparse
import time
from pathlib import Path

import numpy as np
import pandas as pd
import shap

import widest
from harness import THREADS

ROWS, BACKGROUND_ROWS, REFERENCE_SEEDS = 100, 64, 16
# shap is timed on these few rows, since its time is the same for each.
PEER_ROWS = 8
PEER_SAMPLES = [128, 512, 2048]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the data folder, which has suite/")
    table = pd.read_csv(parser.parse_args().data / "suite" / "telco.csv.gz")
    model = widest.train(table, "target", evaluate="none", threads=THREADS, quiet=True)
    table = table.drop(columns="target")
    rows, background = table[:ROWS], table[-BACKGROUND_ROWS:]

    def ours(rows: pd.DataFrame, seed: int) -> np.ndarray:
        options = {"positive": model.classes_[1], "threads": THREADS, "seed": seed}
        return model.explain(rows, background=background, **options).contributions

    def score(cells: np.ndarray) -> np.ndarray:
        frame = pd.DataFrame(cells, columns=table.columns).astype(table.dtypes)
        return model.decision_function(frame, threads=THREADS, quiet=True)

    few = rows[:PEER_ROWS]
    reference = np.mean([ours(few, seed + 1) for seed in range(REFERENCE_SEEDS)], axis=0)

    def show(name: str, seconds: float, found: np.ndarray) -> None:
        error = np.sqrt(np.mean((found[:PEER_ROWS] - reference) ** 2))
        print(f"{name}: {seconds:.2f} s for {ROWS} rows, error {error:.2g}")

    start = time.perf_counter()
    found = ours(rows, 0)
    show("widest", time.perf_counter() - start, found)
    peer = shap.KernelExplainer(score, background.to_numpy())
    for samples in PEER_SAMPLES:
        start = time.perf_counter()
        found = peer.shap_values(few.to_numpy(), nsamples=samples, l1_reg=False, silent=True)
        show(f"shap, {samples} samples", (time.perf_counter() - start) * ROWS / PEER_ROWS, found)


if __name__ == "__main__":
    main()
