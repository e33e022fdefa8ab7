"""Tables whose estimates would mislead: repeated subjects, and columns that give a class away."""

import numpy as np
import pandas as pd
import pytest
from customers import customers

import widest

pytestmark = pytest.mark.filterwarnings("ignore")


def warnings_of(table, target="y", **options):
    options = {"model": "logistic", "set": {"C": 1}, "evaluate": "none"} | options
    return " ".join(widest.train(table, target, **options).warnings)


def patients(noise, seed=0):
    """150 patients of ten rows each, with random labels."""
    random = np.random.default_rng(seed)
    who = random.permutation(np.repeat(np.arange(150), 10))
    X = random.normal(size=(150, 8))[who] + noise * random.normal(size=(1500, 8))
    labels = random.integers(0, 2, 150)[who]
    return pd.DataFrame(X).add_prefix("x").assign(patient=1000 + who, y=labels)


@pytest.mark.parametrize("spelling", [int, "P{}".format])
def test_a_column_of_subjects_is_named(spelling):
    table = patients(0.3)
    table["patient"] = table.patient.map(spelling)
    assert "use group='patient'" in warnings_of(table)
    assert "use group='patient'" in warnings_of(table, ignore="patient")
    assert "subject" not in warnings_of(table, group="patient")


@pytest.mark.parametrize("noise", [0.02, 0.1, 0.3])
def test_subjects_show_without_their_column(noise):
    assert "rows of one subject" in warnings_of(patients(noise).drop(columns="patient"))


@pytest.mark.parametrize("seed", range(5))
def test_honest_tables_are_left_alone(seed):
    table = customers(1500, seed)
    age = np.random.default_rng(seed).integers(18, 80, 1500)
    assert warnings_of(table.assign(age=age), "churn") == ""
    assert "subject" not in warnings_of(
        pd.DataFrame({"age": age, "x": table.idle, "y": age % 30 > 9})
    )


@pytest.mark.parametrize(
    ("unset", "values"),
    [(np.nan, [12.5, 30.0]), (0, [1]), (0, [7.5, 20]), (None, ["price", "moved"]), ("no", ["yes"])],
)
def test_a_column_that_is_set_for_one_class(unset, values):
    table, random = customers(1000), np.random.default_rng(1)
    is_set = (table.churn == "yes") & (random.random(1000) < 0.9)
    table["refund"] = [random.choice(values) if one else unset for one in is_set]
    share = is_set.sum() / (table.churn == "yes").sum()
    assert f"column 'refund' gives away {share:.0%} of class 'yes'" in warnings_of(table, "churn")


@pytest.mark.parametrize("decimals", [0, 1])
def test_subjects_show_in_two_steady_columns_among_noisy_ones(decimals):
    random = np.random.default_rng(0)
    who = random.permutation(np.repeat(np.arange(150), 10))
    table = pd.DataFrame(random.normal(size=(1500, 6))).add_prefix("lab")
    table["age"] = random.integers(20, 85, 150)[who]
    table["height"] = random.normal(170, 9, 150).round(decimals)[who]
    assert "rows of one subject" in warnings_of(table.assign(y=random.integers(0, 2, 150)[who]))
    assert "subject" not in warnings_of(table.assign(y=table.age > 50))
