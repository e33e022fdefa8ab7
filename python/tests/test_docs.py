"""The examples in the README and the manual run, and their links lead somewhere."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from dask.distributed import LocalCluster
from scipy.special import expit
from sklearn.datasets import dump_svmlight_file

import widest

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted(ROOT.glob("docs/**/*.md"))]
RUST_EXAMPLES = [
    *sorted(ROOT.glob("crates/widest-formats/examples/*.rs")),
    ROOT / "crates/widest/examples/learner.rs",
]
# These install, test or start servers, which is not for a test to do.
NOT_RUN = ("pip ", "cargo install ", "./test", "./fuzz", "JOBS=", "bench/", "dask ", "OMP_")


def blocks(page):
    """Each fenced block's language and text."""
    return re.findall(r"^```(\w*)\n(.*?)^```", page.read_text("utf-8"), re.DOTALL | re.MULTILINE)


def pages_with(*languages):
    found = [page for page in PAGES if any(block[0] in languages for block in blocks(page))]
    return pytest.mark.parametrize("page", found, ids=lambda page: page.name)


def made_up_telco(rows=300):
    """A table with the columns of IBM's Telco sample, which is not ours to distribute."""
    random = np.random.default_rng(0)
    yes_or_no = ["Yes", "No"]
    extras = "OnlineSecurity OnlineBackup DeviceProtection TechSupport StreamingTV StreamingMovies"
    values = {
        "gender": ["Female", "Male"],
        "SeniorCitizen": [0, 1],
        "Partner": yes_or_no,
        "Dependents": yes_or_no,
        "tenure": range(73),
        "PhoneService": yes_or_no,
        "MultipleLines": [*yes_or_no, "No phone service"],
        "InternetService": ["DSL", "Fiber optic", "No"],
        **{name: [*yes_or_no, "No internet service"] for name in extras.split()},
        "Contract": ["Month-to-month", "One year", "Two year"],
        "PaperlessBilling": yes_or_no,
        "PaymentMethod": ["Electronic check", "Mailed check", "Credit card (automatic)"],
        "MonthlyCharges": np.arange(400, 2400) / 20,
    }
    table = pd.DataFrame({name: random.choice(some, rows) for name, some in values.items()})
    table.insert(0, "customerID", [f"{row:04}-MADEUP" for row in range(rows)])
    # As in the real file, a new customer's total is a space.
    totals = (table.tenure * table.MonthlyCharges).round(2).astype(str)
    table["TotalCharges"] = totals.where(table.tenure > 0, " ")
    odds = 2 * (table.Contract == "Month-to-month") - 0.06 * table.tenure
    return table.assign(Churn=np.where(random.random(rows) < expit(odds), "Yes", "No"))


@pytest.fixture
def folder(tmp_path, monkeypatch, blobs):
    """A working folder with `examples`, a churn file, and the LIBSVM files `train` and `test`."""
    made_up_telco().to_csv(tmp_path / "Telco-Customer-Churn.csv", index=False)
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    for name in ["train", "test"]:
        dump_svmlight_file(*blobs(), str(tmp_path / name), zero_based=False)
    monkeypatch.chdir(tmp_path)
    return tmp_path


def run_shell(text, home):
    text = text.replace("cargo run --release --", "widest")
    script = "\n".join(line for line in text.splitlines() if not line.startswith(NOT_RUN))
    links = home / ".local" / "bin"
    links.mkdir(parents=True, exist_ok=True)
    path = os.pathsep.join([str(links), str(Path(sys.executable).parent), os.environ["PATH"]])
    environment = os.environ | {"HOME": str(home), "PATH": path}
    done = subprocess.run(["sh", "-ec", script], env=environment, capture_output=True, text=True)
    assert done.returncode == 0, f"{script}\n{done.stderr}"


@pages_with("sh", "python")
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_the_examples_run(page, folder, blobs, request):
    X, y = blobs()
    names = {"widest": widest, "X": X, "y": y}
    for language, text in blocks(page):
        if language == "sh":
            run_shell(text, folder)
        elif language == "python":
            if "Client(address)" in text:
                cluster = LocalCluster(n_workers=1, processes=False, dashboard_address=None)
                request.addfinalizer(cluster.close)
                names["address"] = cluster.scheduler_address
            exec(compile(text, page.name, "exec"), names)


@pages_with("rust")
def test_rust_examples_are_the_crates_own(page):
    programs = [example.read_text("utf-8") for example in RUST_EXAMPLES]
    for language, text in blocks(page):
        assert language != "rust" or any(text in program for program in programs), text


@pytest.mark.parametrize("example", RUST_EXAMPLES, ids=lambda path: path.stem)
def test_the_crates_examples_run(example, folder):
    # Unlike `cargo run`, this reuses what `./test` has built.
    build = ["cargo", "build", "--locked", "--workspace", "--example", example.stem]
    messages = subprocess.check_output([*build, "--message-format", "json"], cwd=ROOT, text=True)
    (program,) = filter(None, (json.loads(m).get("executable") for m in messages.splitlines()))
    assert re.search(r"accuracy \d", subprocess.check_output([program], text=True))


def anchors(page):
    titles = re.findall(r"^#+ (.*)", page.read_text("utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for link in re.findall(r"\]\((?!https?:)([^)]+)\)", page.read_text("utf-8")):
        name, _, anchor = link.partition("#")
        target = page.parent / name if name else page
        assert target.exists(), link
        assert not anchor or anchor in anchors(target), link
