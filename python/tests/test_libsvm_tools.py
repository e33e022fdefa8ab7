"""The drop-in tools and `export`, against LIBSVM itself."""

import re
import subprocess
import sys
from ctypes import c_double
from itertools import product

import numpy as np
import pytest
from libsvm import svmutil
from libsvm.svm import gen_svm_nodearray, libsvm

CLASSIFIERS = ("0", "1")
ONE_CLASS = "2"


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def widest(line):
    command = [sys.executable, "-m", "widest", *line.split()]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    return done.stdout


def write(name, y, X, first=1):
    with open(name, "w") as file:
        for label, row in zip(y.tolist(), X.tolist(), strict=True):
            entries = (f"{at}:{x!r}" for at, x in enumerate(row, first) if x or not first)
            print(label, *entries, file=file)


def write_problem(blobs, kind, kernel, classes=3):
    X, codes = blobs(rows=120, classes=classes)
    X[np.abs(X) < 0.2] = 0
    y = np.array([7, -2, 3] if classes == 3 else [-1, 1])[codes]
    if kind == ONE_CLASS:
        y = np.ones_like(y)
    elif kind not in CLASSIFIERS:
        y = np.sin(X[:, 0]) + X[:, 1] / 2
    if kernel == "4":
        # Serial numbers need not follow the rows' order.
        order = np.random.default_rng(1).permutation(80)
        gram = np.exp(-((X[:, None] - X[order]) ** 2).sum(axis=2) / 4)
        X = np.column_stack([np.r_[np.argsort(order) + 1, np.zeros(40)], gram])
    write("train", y[:80], X[:80], first=int(kernel != "4"))
    write("test", y[80:], X[80:], first=int(kernel != "4"))


def their_training(options):
    y, X = svmutil.svm_read_problem("train")
    problem = svmutil.svm_problem(y, X, isKernel="-t 4" in options)
    svmutil.svm_save_model("theirs", svmutil.svm_train(problem, options))


def their_prediction(path, probabilities=False, data="test"):
    """The labels, and the scores or probabilities.

    This calls the C library, because `svm_predict` overruns a buffer on a nu-SVC of three classes.
    """
    model = svmutil.svm_load_model(path)
    predict = libsvm.svm_predict_probability if probabilities else libsvm.svm_predict_values
    classes = model.get_nr_class()
    count = classes if probabilities else classes * (classes - 1) // 2
    rows = []
    for row in svmutil.svm_read_problem(data)[1]:
        nodes, _ = gen_svm_nodearray(row, isKernel=model.param.kernel_type == 4)
        values = (c_double * count)()
        rows.append([predict(model, nodes, values), *values])
    return np.array(rows)[:, 0], np.array(rows)[:, 1:]


def header(model):
    with open(model) as file:
        lines = file.read().split("\nSV\n")[0].splitlines()
    return {key: values for key, *values in map(str.split, lines)}


@pytest.mark.parametrize(("kind", "kernel"), list(product("01234", "01234")))
def test_each_predicts_from_the_others_model(blobs, kind, kernel):
    write_problem(blobs, kind, kernel)
    shape = "-g 0.02 -r -0.3" if kernel == "3" else "-d 2 -r 0.5"
    # With a smaller nu the classes' reduced hulls overlap, and a linear w is rounding noise.
    options = f"-q -s {kind} -t {kernel} {shape} -c 2 -n 0.7 -p 0.2 -e 1e-6 -b 1"
    widest(f"svm-train {options} train ours")
    their_training(options)

    for model in ("ours", "theirs"):
        widest(f"svm-predict test {model} plain")
        np.testing.assert_allclose(np.loadtxt("plain"), their_prediction(model)[0], 0, 1e-11)
        widest(f"svm-predict -b 1 test {model} probable")
        labels, probabilities = their_prediction(model, probabilities=True)
        if kind in (*CLASSIFIERS, ONE_CLASS):
            expected = np.column_stack([labels, probabilities])
            np.testing.assert_allclose(np.loadtxt("probable", skiprows=1), expected, atol=1e-6)
        else:
            np.testing.assert_allclose(np.loadtxt("probable"), labels, 0, 1e-11)

    ours, theirs = header("ours"), header("theirs")
    assert list(ours) == list(theirs)
    assert ours.get("label") == theirs.get("label")
    # An indefinite kernel has no single optimum.
    if kernel != "3":
        scores = [their_prediction(model)[1] for model in ("ours", "theirs")]
        np.testing.assert_allclose(*scores, atol=2e-3)


@pytest.mark.parametrize(
    "options",
    ["", "-w1 4 -w-1 0.5 -h 0 -m 1", "-s 1 -n 0.6", "-s 2", "-s 3 -p 0.05", "-s 4 -c 3"],
)
def test_training_prints_libsvms_lines(blobs, capfd, options):
    write_problem(blobs, options[3] if options.startswith("-s") else "0", "2", classes=2)
    ours = widest(f"svm-train -e 1e-7 {options} train")
    their_training(f"-e 1e-7 {options}")
    theirs = capfd.readouterr().out

    def figures(text):
        return {name: float(x) for name, x in re.findall(r"([\w ]+) = (-?[\d.]+)", text)}

    ours, theirs = figures(ours), figures(theirs)
    assert list(ours) == list(theirs)
    del ours["iter"], theirs["iter"]
    assert ours == pytest.approx(theirs, rel=1e-4, abs=1e-5)
    assert header("train.model").get("label") == header("theirs").get("label")


@pytest.mark.parametrize(("kind", "kernel"), [("0", "2"), ("1", "4"), ("2", "2"), ("3", "0")])
def test_leaving_one_out_gives_libsvms_figure(blobs, kind, kernel):
    write_problem(blobs, kind, kernel)
    options = f"-q -s {kind} -t {kernel} -e 1e-6 -v 80"
    y, X = svmutil.svm_read_problem("train")
    theirs = svmutil.svm_train(svmutil.svm_problem(y, X, isKernel=kernel == "4"), options)
    ours = widest(f"svm-train {options} train").splitlines()[0]
    assert float(ours.split()[-1].rstrip("%")) == pytest.approx(theirs, rel=1e-4)


@pytest.mark.parametrize("scale", ["auto", "range", "none"])
def test_libsvm_predicts_as_widest_does_from_an_export(blobs, scale):
    X, codes = blobs(rows=150, classes=3)
    write("train", np.array([7, -2, 3])[codes], X * [1, 10, 0.1, 3] + [0, 50, 0, -4])
    widest(f"train train --set C=2 --set gamma=0.1 --evaluate none --scale {scale} --out native")
    widest("predict native train --probabilities --out native.csv")
    said = widest("export native --format libsvm --out exported")
    assert ("svm-scale" in said) == (scale != "none")
    data = "train"
    if scale != "none":
        with open(data := "scaled", "w") as file:
            file.write(widest("svm-scale -r exported.range train"))
    labels, probabilities = their_prediction("exported", probabilities=True, data=data)
    native = np.loadtxt("native.csv", delimiter=",", skiprows=1)
    np.testing.assert_array_equal(labels, native[:, 0])
    # LIBSVM stops coupling the pairs' probabilities early.
    np.testing.assert_allclose(probabilities, native[:, 1:], atol=5e-3)


@pytest.mark.parametrize("options", ["-s 2 -n 1", "-s 0 -w1 0", "-s 0 -w-1 0"])
def test_their_model_with_an_infinite_offset_predicts_as_it_does_there(blobs, options):
    write_problem(blobs, options.split()[1], "2", classes=2)
    their_training(f"{options} -q")
    with open("theirs") as file:
        assert re.search("rho -?(inf|nan)", file.read())
    widest("svm-predict test theirs out")
    assert np.loadtxt("out").tolist() == their_prediction("theirs")[0].tolist()


def test_indices_may_be_as_high_as_theirs(blobs):
    X, y = blobs(rows=60, classes=2)
    write("train", y[:40], X[:40], first=300_000_000)
    write("test", y[40:], X[40:, 1:], first=300_000_001)
    with open("test", "a") as file:
        print("0 7:1 300000000:1 2147483647:0.5", file=file)
    their_training("-s 3 -g 0.5 -e 1e-8 -q")
    widest("svm-train -s 3 -g 0.5 -e 1e-8 train ours")
    expected = their_prediction("theirs")[0]
    for model in "theirs", "ours":
        widest(f"svm-predict test {model} out")
        np.testing.assert_allclose(np.loadtxt("out"), expected, atol=1e-5)
        np.testing.assert_allclose(their_prediction(model)[0], expected, atol=1e-5)
