"""What writing a file must spare, and what a panic becomes."""

import pickle
import subprocess
import sys

import pandas as pd
import pytest

import widest
from widest import _native

CHEAP = {"model": "logistic", "set": {"C": 10}, "folds": 2}
TABLE = {"x": [0.5, 1.5, 2.5, 3.5, 7.5, 8.5, 9.5, 10.5], "y": ["+ve"] * 4 + ["-ve"] * 4}


def test_a_read_only_file_is_not_replaced(tmp_path):
    path, model = tmp_path / "kept", widest.train(TABLE, "y", quiet=True, **CHEAP)
    path.write_text("old")
    path.chmod(0o444)
    for write in model.save, model.export, model.report, lambda p: widest.train(TABLE, out=p):
        with pytest.raises(PermissionError, match="read-only"):
            write(path)
    assert path.read_text() == "old"


def test_standard_input_and_output_keep_their_files(tmp_path):
    data, log = tmp_path / "t.csv", tmp_path / "log"
    pd.DataFrame(TABLE).to_csv(data, index=False)
    log.write_text("before\n")
    script = f"""import widest
widest.train({TABLE}, held_out="/dev/stdout", quiet=True, **{CHEAP})
widest.train("-", held_out={str(data)!r})"""
    with data.open() as stdin, log.open("a") as stdout:
        line = [sys.executable, "-c", script]
        done = subprocess.run(line, stdin=stdin, stdout=stdout, stderr=subprocess.PIPE, text=True)
    assert log.read_text().startswith("before\nrow,split,truth")
    assert "would overwrite" in done.stderr and data.read_text().startswith("x,y")


@pytest.mark.filterwarnings("ignore")
def test_altered_labels_are_warned_of_and_read_back(tmp_path):
    path = tmp_path / "held.csv"
    with pytest.warns(UserWarning, match="apostrophe.*verbatim=True"):
        model = widest.train(TABLE, "y", held_out=path, **CHEAP)
    assert set(pd.read_csv(path)["truth"]) == {"'+ve", "'-ve"}
    assert widest.score(path, "truth", score="p").to_dict()["classes"] == ["+ve", "-ve"]
    pd.DataFrame(TABLE | {"y": [f"'{y}" for y in TABLE["y"]]}).to_csv(tmp_path / "t.csv")
    found = model.evaluate(tmp_path / "t.csv", held_out=path, verbatim=True)
    assert found.evaluation["metrics"]["accuracy"]["value"] == 1
    assert pd.read_csv(path)["truth"].tolist() == TABLE["y"]


@pytest.mark.parametrize("control", [None, (1, None, 0, None)])
def test_a_panic_is_an_ordinary_exception_that_a_worker_can_send(control):
    with pytest.raises(RuntimeError, match=r"has a bug \(on .*\); please report it") as caught:
        _native.panic_for_tests(control)
    copy = pickle.loads(pickle.dumps(caught.value))
    assert (type(copy).__name__, str(copy)) == ("InternalError", str(caught.value))
