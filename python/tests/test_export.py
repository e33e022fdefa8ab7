"""ONNX files against onnxruntime."""

import json
import subprocess
import sys

import numpy as np
import onnx
import onnxruntime
import pandas as pd
import pytest
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal

import widest

pytestmark = pytest.mark.filterwarnings("ignore")
RBF = {"C": 2, "gamma": 0.2}
TREE = "tree", {"max_depth": 6, "min_samples_leaf": 2, "ccp_alpha": 0}
FOREST = "forest", {"n_estimators": 15, "max_features": 0.5, "min_samples_leaf": 2}
BOOSTING = "boosting", {"max_iter": 15, "max_leaf_nodes": 6}
KNN = "knn", {"n_neighbors": 5, "metric": "manhattan", "weights": "gaussian", "bandwidth": 2}
KINDS = [
    ("svm", RBF),
    ("svm", RBF | {"probability": False}),
    ("svm", RBF | {"probability": False, "break_ties": True}),
    ("svm", {"C": 1, "kernel": "linear", "probability": False}),
    ("svm", RBF | {"kernel": "poly", "degree": 3, "coef0": 1, "probability": False}),
    ("svm", {"C": 1, "gamma": 0.02, "kernel": "sigmoid"}),
    ("nu-svm", {"nu": 0.3, "gamma": 0.2}),
    ("approximate-svm", RBF | {"n_components": 40}),
    ("svm", RBF | {"kernel": "exponential"}),
    ("approximate-svm", RBF | {"kernel": "exponential", "n_components": 40}),
    ("linear-svm", {"C": 1}),
    ("logistic", {"C": 1}),
    ("perceptron", {}),
    *[
        ("mlp", {"hidden_layer_sizes": "7x5", "activation": name, "alpha": 0.1, "max_iter": 20})
        for name in ("relu", "tanh", "logistic", "identity")
    ],
    TREE,
    FOREST,
    KNN,
    BOOSTING,
    ("boosting", BOOSTING[1] | {"shared_trees": False}),
]


def mixed_table(rows, classes, seed):
    """A column of every kind, with blanks, each of which says something of the class."""
    random = np.random.default_rng(seed)
    y = np.arange(rows) % classes
    words = np.array(
        ["red", "Élan", "fox", "über", "42", "naïve", "Привет", "don't", "hen", "zebra"]
    )
    marks = np.array([" ", ", ", "... ", "\t", " — ", "/", " “"])

    def hint(count):
        return (y + random.integers(0, count, rows) * (random.random(rows) < 0.6)) % count

    def holed(values):
        return pd.Series(values).mask(random.random(rows) < 0.1)

    def phrase(first):
        chosen = [words[first], *random.choice(words, 3), f"w{random.integers(300)}"]
        return "".join(word + random.choice(marks) for word in chosen)

    days = pd.to_timedelta(300 * y + random.integers(0, 900, rows), "D")
    columns = {
        "size": holed(1e6 + y + random.normal(size=rows)),
        "flag": holed(hint(2).astype(float)),
        "colour": holed(np.array(["Red", "green", "dark blue", "Écru"])[hint(4)]),
        "side": np.array(["left", "right"])[hint(2)],
        "remark": holed([phrase(first) for first in hint(10)]),
        "shop": [f"shop {code}" for code in hint(12)],
        "grade": holed(hint(5) * 1.5),
        "day": holed((pd.Timestamp("2019-12-25") + days).strftime("%d/%m/%Y")),
        "hour": [f"{hour}:15" for hour in hint(24)],
    }
    return pd.DataFrame(columns | {"y": [f"class {code}" for code in y]})


def later_rows(classes):
    rows = mixed_table(60, classes, seed=1)
    rows.loc[:3, "colour"] = [" RED ", "mauve", "ÉCRU.", "N/A"]
    rows.loc[2:4, "side"] = ["middle", None, "Left"]
    rows.loc[5:7, "remark"] = ["ÜBER привет élan", "nothing known", "?!"]
    rows.loc[8, ["shop", "grade"]] = ["new shop", 99.0]
    return rows


def trained(data, model, settings, weights=None, **options):
    """As an estimator, which spares the time of a report's insights."""
    X = pd.DataFrame(data).copy()
    estimator = widest.TableClassifier(model, set=settings, folds=2, **options)
    return estimator.fit(X, X.pop("y"), weights).model_


def on_mixed_table(model, settings, classes, **options):
    table = mixed_table(120, classes, seed=0)
    return trained(table, model, settings, categorical="grade", max_categories=6, **options)


def session_of(model, folder):
    model.export(folder / "model.onnx")
    onnx.checker.check_model(folder / "model.onnx", full_check=True)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    return onnxruntime.InferenceSession(folder / "model.onnx", options)


def feeds(session, rows):
    def column(tensor):
        if tensor.name == "features":
            return rows.toarray()
        if tensor.type == "tensor(string)":
            return rows[[tensor.name]].fillna("").to_numpy(object)
        return rows[[tensor.name]].to_numpy(float)

    return {tensor.name: column(tensor) for tensor in session.get_inputs()}


def assert_agrees(model, rows, folder, tolerance=1e-6):
    session = session_of(model, folder)
    labels, values = session.run(None, feeds(session, rows))
    if session.get_outputs()[1].name == "probabilities":
        ours = model.predict_proba(rows)
    else:
        ours = model.decision_function(rows).reshape(rows.shape[0], -1)
        with pytest.raises(ValueError, match="no probabilities"):
            model.predict_proba(rows)
    assert_allclose(values, ours, atol=tolerance, rtol=0)
    assert_array_equal(labels, model.predict(rows))
    return session


@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize(("model", "settings"), KINDS)
def test_every_kind_of_model_agrees(model, settings, classes, tmp_path):
    fitted = on_mixed_table(model, settings, classes, ignore=["remark", "day", "hour"])
    assert_agrees(fitted, later_rows(classes), tmp_path)


@pytest.mark.parametrize(
    ("model", "settings"), [KINDS[0], ("logistic", {"C": 1}), FOREST, BOOSTING]
)
def test_every_kind_of_column_agrees(model, settings, tmp_path):
    rows, fitted = later_rows(3), on_mixed_table(model, settings, 3)
    kinds = [column["kind"] for column in fitted.inspect()["columns"]]
    assert set(kinds) == {"number", "binary", "category", "text", "date", "time", "target"}
    session = assert_agrees(fitted, rows, tmp_path)
    assert [(i.name, i.shape) for i in session.get_inputs()] == [
        (name, ["rows", 1]) for name in rows.columns[:-1]
    ]
    blank = rows[:1].map(lambda _: None)
    assert session.run(["label"], feeds(session, blank))[0] == fitted.predict(blank)


@pytest.mark.parametrize(
    ("kind", "classes", "options"),
    [
        (KINDS[0], 2, {"threshold": 0.9, "positive": "class 0"}),
        (KINDS[1], 2, {"threshold": 0.7, "positive": "class 0"}),
        (KINDS[1], 2, {"threshold": 0.7, "positive": "class 1"}),
        (("logistic", {"C": 1}), 3, {"cost": {"class 1": 9}}),
        (("logistic", {"C": 1}), 3, {"metric": "f1", "positive": "class 1"}),
        (("linear-svm", {"C": 1}), 3, {"metric": "f1", "positive": "class 0"}),
    ],
)
def test_the_decision_rule_goes_along(kind, classes, options, tmp_path):
    rows, left_out = later_rows(classes), {"ignore": ["remark", "day", "hour"]}
    model = on_mixed_table(*kind, classes, **options, **left_out)
    assert (model.predict(rows) != on_mixed_table(*kind, classes, **left_out).predict(rows)).any()
    assert_agrees(model, rows, tmp_path)


@pytest.mark.parametrize(
    "options", [{"lift": "poly3"}, {"lift": "norm", "scale": "range"}, {"scale": "standard"}]
)
def test_scales_and_lifts_agree(options, tmp_path):
    left_out = ["remark", "shop", "day", "hour"]
    model = on_mixed_table("logistic", {"C": 1}, 2, ignore=left_out, **options)
    assert_agrees(model, later_rows(2), tmp_path)


@pytest.mark.parametrize(
    ("model", "settings"), [KINDS[0], KINDS[3], KINDS[4], KINDS[7], FOREST, KNN]
)
def test_sparse_rows_are_one_input(model, settings, tmp_path):
    X = scipy.sparse.random(300, 700, density=0.03, format="csr", random_state=0) * 3
    fitted = widest.TableClassifier(model, set=settings, folds=2).fit(X, np.arange(300) % 3).model_
    assert_agrees(fitted, X[:40], tmp_path)


def test_hashed_indices_keep_their_places_in_the_input(tmp_path):
    X = scipy.sparse.random(60, 50_000, density=1e-4, format="csr", random_state=0)
    fitted = widest.TableClassifier(set=RBF, folds=2).fit(X, np.arange(60) % 2).model_
    assert fitted.inspect()["features"] <= X.nnz
    # Index 0 is unused, so the graph's input starts at 1.
    rows = X[:10, : X.indices.max() + 1]
    (probabilities,) = session_of(fitted, tmp_path).run(
        ["probabilities"], {"features": rows[:, 1:].toarray()}
    )
    assert_allclose(probabilities, fitted.predict_proba(rows), atol=1e-6, rtol=0)


@pytest.mark.parametrize("vote", ["uniform", "distance", "gaussian"])
@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "cosine", "mahalanobis", "lda"])
def test_neighbours_agree_with_weights_ties_and_duplicates(metric, vote, tmp_path):
    random = np.random.default_rng(0)
    table = pd.DataFrame(random.integers(0, 4, (110, 4)), columns=list("abcy"))
    table.loc[[0, 109], list("abc")] = 0
    settings = {"n_neighbors": 4, "metric": metric, "weights": vote, "class_weight": "balanced"}
    model = trained(table[:70], "knn", settings, random.uniform(0.3, 2, 70), scale="none")
    assert_agrees(model, table[50:], tmp_path)


def test_a_precomputed_kernel_and_a_class_without_weight(blobs, tmp_path):
    X, y = blobs(rows=40, classes=3)
    gram = pd.DataFrame(X @ X.T).add_prefix("k").assign(y=y)
    assert_agrees(trained(gram, "svm", {"kernel": "precomputed", "C": 1}), gram, tmp_path)
    table = pd.DataFrame(X).add_prefix("x").assign(y=y)
    for model, settings in KINDS[0], KINDS[1], ("logistic", {"C": 1}):
        assert_agrees(trained(table, model, settings, (y != 1) * 1.0), table, tmp_path)


@pytest.mark.parametrize("labels", [[-1, 7], [0.5, 2.0], [False, True]])
def test_labels_keep_their_type_and_names_stay_apart(labels, tmp_path):
    x = np.array([0.0, 1.5, 3.0, 4.5])
    table = {"label": x, "label_": x**2, "t3": x**3, "y": np.repeat(labels, 2)}
    model = widest.train(table, "y", model="logistic", set={"C": 9}, evaluate="none")
    session = session_of(model, tmp_path)
    inputs = {"label__": x[:, None], "label_": x[:, None] ** 2, "t3": x[:, None] ** 3}
    found = session.run(["label"], inputs)[0]
    assert (found.dtype, found.tolist()) == (table["y"].dtype, table["y"].tolist())


@pytest.mark.parametrize("order", [None, "dmy", "mdy", "ymd"])
def test_a_date_is_read_as_widest_reads_it_or_stops_the_run(order, tmp_path):
    table = {"x": ["1950-01-01", "1990-01-01", "2010-01-01", "2050-01-01"], "y": [0, 0, 1, 1]}
    table["x"][2] = "10/10/10" if order else table["x"][2]
    model = trained(table, "linear-svm", {"C": 1}, date_order=order)
    session = session_of(model, tmp_path)
    always = [
        *("2024-02-29", "1900/3/1", "20240305", "2024-03", "03/2024", "Mar 2024", "", "NaT"),
        *("5-Mar-24", "March 5, 2024", "Tue, 5th Sept. 2023", "2024-Aug-05", "Oct 5, 65"),
        *("2024-03-05T14:05:09.25Z", "2024-03-05 14:05+05:30", "2024-03-05T01:05:09-0800"),
        *("5 Oct 2024 12:30 AM", "5 August 2024, 1:02:03pm", "2024-03-05 14:05:09 -03 UTC"),
    ]
    by_order = {None: [], "ymd": ["24/03/05"]}.get(order, ["05/03/2024 7:05", "5.3.24"])
    rows = pd.DataFrame({"x": always + by_order})
    scores = session.run(["scores"], feeds(session, rows))[0]
    assert_allclose(scores.ravel(), model.decision_function(rows), rtol=0, atol=1e-7)
    misfit = {None: "05/03/2024", "dmy": "12/31/2024"}.get(order, "31/12/2024")
    for text in misfit, "soon", "2023-02-29", "2024-13-01", "5 Foo 2024", "2024-03-05 25:00", "3-4":
        with pytest.raises(Exception, match="column 'x' has a date or time that cannot be read"):
            session.run(None, {"x": np.array([[text]], object)})


def test_the_command_writes_the_same_file(penguins, tmp_path):
    model = widest.train(penguins, "species", set=RBF, evaluate="none", out=tmp_path / "m.widest")
    session = assert_agrees(model, pd.read_csv(penguins), tmp_path)
    classes = session.get_modelmeta().custom_metadata_map["classes"]
    assert json.loads(classes) == model.classes_.tolist()
    line = [sys.executable, "-m", "widest", "export", "m.widest", "--format=onnx", "--out=m.onnx"]
    printed = subprocess.check_output(line, cwd=tmp_path, text=True)
    assert "string [rows, 1]   island" in printed
    assert (tmp_path / "m.onnx").read_bytes() == (tmp_path / "model.onnx").read_bytes()
    piped = subprocess.check_output([*line[:-1], "--out=/dev/stdout"], cwd=tmp_path)
    assert piped == (tmp_path / "m.onnx").read_bytes()


@pytest.mark.parametrize(("model", "settings"), KINDS)
def test_no_rows_give_no_answers(model, settings, tmp_path):
    session = session_of(on_mixed_table(model, settings, 3), tmp_path)
    labels, values = session.run(None, feeds(session, later_rows(3)[:0]))
    assert (labels.shape, values.shape) == ((0,), (0, 3))


def test_white_space_and_unicode_forms_are_read_as_widest_reads_them(tmp_path):
    table = {
        "town": ["New York", "São\u00a0Paulo", "Rio de Janeiro", "Bern"] * 3,
        "seen": [f"2021-01-{day + 10}-09:00:00" for day in range(12)],
        "note": ["a café n", "tea for two", "a b c"] * 4,
        "y": list("abcd") * 3,
    }
    model = trained(table, "logistic", {"C": 9}, text="note")
    towns = ["New\tYork", "new\u00a0york.", "\tNew   York\n", "Sa\u0303o Paulo", "Rio\tde\tJaneiro"]
    seen = ["2021-01-14-09:00:00", "2021.01.14.09:00", "2021/1/14/9:00\u202fPM", "2021-01-14\t9:00"]
    rows = {"town": [*towns, "\u3000"], "seen": [*seen, "", "\t"]}
    rows["note"] = ["N/A", "cafe\u0301", "tea\tfor\u00a0two"] * 2
    assert_agrees(model, pd.DataFrame(rows), tmp_path)
    with pytest.warns(UserWarning) as caught:
        model.export(tmp_path / "model.onnx")
    named = [str(warning.message).partition(", the ONNX")[0] for warning in caught]
    assert named == ["in 'seen'", "in 'town', 'note'"]


@pytest.mark.parametrize("missing", [None, "-999,Unknown"])
def test_declared_values_and_the_words_for_a_blank_go_along(missing, tmp_path):
    rows = pd.DataFrame(
        {
            "size": [1.5, -999, 4, 2, np.nan] * 8,
            "region": ["NA", "EU", "unknown", None] * 10,
            "code": ["4.1", "4.10", "071", "71", "V1"] * 8,
            "month": ["Mar-14", "Dec-99", "Jan-00", "Jul-49"] * 10,
            "y": np.arange(40) % 3,
        }
    )
    model = trained(rows, "logistic", {"C": 1}, missing=missing)
    rows.loc[:3, "region"] = ["na", "null", " UNKNOWN ", "NA"]
    rows.loc[:2, "code"] = ["4.100", "71.0", "0071"]
    assert_agrees(model, rows, tmp_path)
