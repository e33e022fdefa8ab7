"""What a new user sees: a short result, and help with slips."""

import pytest
from command import as_json, run, saved
from customers import customers

import widest


@pytest.fixture
def train(tmp_path):
    data = saved(customers(300), tmp_path / "a.csv")
    return ["train", data, "--out", tmp_path / "m.widest"]


@pytest.mark.parametrize("model", ["svm", "auto"])
def test_the_result_fits_one_screen(train, model):
    done = run(*train, "--model", model, "--cost", "yes=5")
    assert len((done.stdout + done.stderr).splitlines()) <= 30
    assert all(
        word in done.stdout for word in ("300 labelled rows", "interval", "contract", "Next")
    )
    assert "Nadeau" not in done.stdout
    assert "Confusion matrix" in run(*train, "--model", model, "--verbose").stdout


@pytest.mark.parametrize(
    ("slip", "meant"),
    [
        (["--target", "Chrun"], "churn"),
        (["--ignore", "tenrue"], "tenure"),
        (["--model", "logistc"], "logistic"),
        (["--metric", "acuracy"], "accuracy"),
        (["--set", "gama=1"], "gamma"),
        (["--set", "kernel=polynomial"], "poly"),
        (["--cost", "yess=5"], "yes"),
    ],
)
def test_a_slip_gets_the_nearest_name(train, slip, meant):
    assert f"did you mean '{meant}'?" in run(*train, *slip, code=2).stderr


def test_a_mistyped_keyword_gets_the_nearest_name():
    with pytest.raises(TypeError, match="did you mean 'metric'"):
        widest.train(customers(50), metrc="auc")


def test_auc_is_a_metric(train):
    assert as_json(*train, "--model", "logistic", "--metric", "AUC")["metric"] == "roc_auc"


@pytest.mark.parametrize(
    ("model", "idle"),
    [
        ("svm:C=1:kernel=linear:gamma=2", "gamma"),
        ("svm:C=1:gamma=1:degree=2", "degree"),
        ("mlp:alpha=1:max_iter=3:momentum=0.5", "momentum"),
        ("boosting:n_iter_no_change=3", "n_iter_no_change"),
        ("svm:C=1:kernel=linear,rbf:gamma=2", None),
    ],
)
def test_a_parameter_that_does_not_apply(train, model, idle):
    text = run(*train, "--model", model, "--evaluate", "none").stderr
    assert f"{idle} has no effect" in text if idle else "no effect" not in text


def test_a_quantity_as_the_target(train, tmp_path):
    assert "SVR" in run(*train, "--target", "charges", code=2).stderr
    flags = ["--target", "tenure", "--model", "tree", "--evaluate", "none"]
    classes = customers(300).tenure.nunique()
    assert f"taken as {classes} classes" in run(*train, *flags).stderr
    assert "taken as" not in run(*train, *flags, "--categorical", "tenure").stderr
