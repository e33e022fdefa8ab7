"""The default search with the exponential kernel, against the same with RBF."""

import json
import sys
from functools import partial
from pathlib import Path

from harness.clock import Clock
from harness.workload import Group, Runs, Table, Verdict, Workload

# The exponential kernel's cross-validated accuracy may be this far below RBF's.
SHORTFALL = 0.02
TITLES = {
    "spam": "spam, numbers",
    "telco": "telco, mostly categories",
    "splice": "splice, categories",
}


def load(name: str, folder: Path) -> Path:
    return (folder / "suite" / f"{name}.csv.gz").resolve(strict=True)


def search(kernel: str, table: Path, clock: Clock) -> float:
    """Returns the winner's cross-validated accuracy."""
    program = Path(sys.executable).with_name("widest")
    flags = ["--target=target", "--evaluate=none", "--json", f"--set=kernel={kernel}"]
    with Path("training.json").open("w+") as output:
        clock.command("fit", [program, "train", table, *flags], output)
        output.seek(0)
        return json.load(output)["search"]["candidates"][0]["score"]


def check(_table: Path, runs: dict[str, Runs]) -> Verdict:
    found, rbf = runs["exponential"].answer, runs.get("RBF", Runs()).answer or 0.0
    return Verdict(found >= rbf - SHORTFALL, f"best score {found:.4f} (RBF {rbf:.4f})")


KERNELS = {"exponential": partial(search, "exponential"), "RBF": partial(search, "rbf")}

GROUPS = [
    Group(
        "kernels",
        [Table("kernels", "The exponential kernel against RBF", "fit")],
        [
            Workload(name, title, partial(load, name), KERNELS, check)
            for name, title in TITLES.items()
        ],
    )
]
